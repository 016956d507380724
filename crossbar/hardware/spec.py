"""The specification of a kind of hardware. Every default is ideal, and every unit is SI."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from crossbar.errors import InputError, unknown
from crossbar.hardware.quantity import Count, Quantity


def _key(default: Any, unit: str, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"unit": unit}, **bounds)


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Cell(_Section):
    """The programmable conductances."""

    g_min: Quantity = _key(10e-6, "S", "Lowest conductance; 0 leaves a cell open", ge=0)
    g_max: Quantity = _key(100e-6, "S", "Highest conductance", ge=1e-12, le=1)
    levels: Count = _key(0, "", "Evenly spaced conductance levels; 0 for any value", ge=0)
    programming_sigma: Quantity = _key(0.0, "", "Relative programming error, 1σ", ge=0, le=1)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.g_min >= self.g_max:
            raise ValueError(f"g_min ({self.g_min:g}) must be below g_max ({self.g_max:g})")
        if self.levels == 1:
            raise ValueError("levels must be 2 or more, or 0 for any value")
        return self


class Wire(_Section):
    """The metal between neighbouring cells."""

    r_row: Quantity = _key(0.0, "Ω", "Resistance of a row segment", ge=0, le=1e9)
    r_col: Quantity = _key(0.0, "Ω", "Resistance of a column segment", ge=0, le=1e9)


class Array(_Section):
    """How the arrays are driven."""

    v_read: Quantity = _key(0.2, "V", "Drive voltage of a full-scale state", ge=1e-6, le=1e3)


class Amplifier(_Section):
    """Every op-amp: one pole, clamped at the rails."""

    gain: Quantity = _key(1e9, "", "Open-loop gain", ge=1, le=1e12)
    bandwidth: Quantity = _key(1e9, "Hz", "Gain-bandwidth product", ge=1, le=1e12)
    rail: Quantity = _key(1.5, "V", "Outputs are clamped at ± this", ge=1e-3, le=1e3)
    swing: Quantity = _key(0.8, "", "Share of the rail that the worst case is scaled to", gt=0)
    offset_sigma: Quantity = _key(0.0, "V", "Input offset of op-amps and activations, 1σ", ge=0)

    @property
    def full_scale(self) -> float:
        """The largest output that the mapping plans for, in volts."""
        return self.swing * self.rail


class Neuron(_Section):
    """The stage after the amplifiers."""

    hysteresis: Quantity | None = _key(
        None, "V", "Comparators switch at ± this; unset, it is fitted to the weights", ge=0
    )
    tau: Quantity = _key(1e-6, "s", "RC time constant in a continuous recall", ge=1e-12, le=1e3)


class Clock(_Section):
    """The timing of a clocked recall."""

    period: Quantity = _key(2e-6, "s", "Length of a tick", ge=1e-12, le=1e3)


class Hardware(_Section):
    """A specification. `program` manufactures a chip from it."""

    cell: Cell = Cell()
    wire: Wire = Wire()
    array: Array = Array()
    amplifier: Amplifier = Amplifier()
    neuron: Neuron = Neuron()
    clock: Clock = Clock()

    def settings(self) -> dict[str, Any]:
        """Every value, by its `section.key`."""
        return {
            f"{section}.{key}": value
            for section, values in self.model_dump().items()
            for key, value in values.items()
        }

    def changes(self) -> dict[str, Any]:
        """The settings that differ from ideal hardware."""
        ideal = Hardware().settings()
        return {key: value for key, value in self.settings().items() if value != ideal[key]}

    def set(self, settings: Mapping[str, object]) -> "Hardware":
        """A copy with some values changed, such as `{"wire.r_row": 2, "cell.g_max": "50u"}`."""
        known, sections = self.settings(), self.model_dump()
        for name, value in settings.items():
            if name.lower() not in known:
                raise unknown("hardware key", name, known)
            section, key = name.lower().split(".")
            sections[section][key] = value
        try:
            return Hardware.model_validate(sections)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][:2]))
            given = "" if isinstance(first["input"], dict) else f" = {first['input']}"
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
            raise InputError(f"{place}{given}: {reason}") from None
