"""What a user can say about measurements that their files do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from crossbar.errors import InputError, parameter
from crossbar.io.units import Symbol, parse_unit
from crossbar.numeric import require_choice, require_not_negative, require_positive

Kind = Literal["levels", "iv", "pulses"]
ColumnName = str | int
Given = tuple[str, str | None]
"""An option's name, and its value if that tells it from another use of the option."""


@dataclass(frozen=True)
class FitOptions:
    """The options of `crossbar fit`, whose help explains them.

    A column is given by its name in the header, or by its number from 1. Times are in seconds, and
    `g_range` in siemens.
    """

    kind: Kind | None = None
    level: ColumnName | None = None
    value: Sequence[ColumnName] = ()
    time: ColumnName | None = None
    voltage: ColumnName | None = None
    current: ColumnName | None = None
    up: ColumnName | None = None
    down: ColumnName | None = None
    unit: str | None = None
    times: Sequence[float] = ()
    g_range: tuple[float, float] | None = None
    run: int | None = None
    v_read: float | None = None
    max_volts: float | None = None
    symmetric: bool = False
    header: bool | None = None
    skip: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind is not None:
            require_choice("kind of measurement", self.kind, Kind)
        if isinstance(self.value, str | int):
            object.__setattr__(self, "value", (self.value,))
        if isinstance(self.times, int | float):
            object.__setattr__(self, "times", (self.times,))
        optional = {"run": self.run, "v_read": self.v_read, "max_volts": self.max_volts}
        require_positive(**{name: each for name, each in optional.items() if each is not None})
        require_not_negative(skip=self.skip, seed=self.seed)
        for unit in self._units:
            if not (parse_unit(unit) or parse_unit(unit, "s")):
                raise InputError(
                    parameter("unit", unit[:40]), ": give a unit such as kohm, uS, mV, uA or ms"
                )

    @property
    def named_columns(self) -> list[tuple[str, str]]:
        """Each role that has been given a column, with that."""
        roles = ("level", "time", "voltage", "current", "up", "down")
        named = [(role, getattr(self, role)) for role in roles if getattr(self, role) is not None]
        named += [("value", each) for each in self.value]
        return [(role, str(name).strip().lower()) for role, name in named]

    @property
    def to_be_used(self) -> list[Given]:
        """The options that were given to read the files by, each of which must have an effect."""
        given: list[Given] = [*self.named_columns, *(("unit", unit) for unit in self._units)]
        given += [("kind", self.kind)] if self.kind else []
        return given + [(name, None) for name in ("run", "times") if getattr(self, name)]

    def unit_for(self, needed: Symbol) -> str:
        """The one of the given units that is of the kind needed, or nothing."""
        for text in self._units:
            unit = parse_unit(text) or parse_unit(text, "s")
            if unit and unit.serves(needed):
                return text
        return ""

    @property
    def _units(self) -> list[str]:
        return [unit.strip() for unit in self.unit.split(",")] if self.unit else []
