"""How each connection is mapped: the settings, with those that are unset chosen for the network.

An imported deep network is mapped as accelerators map one. Any other is all analog.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from crossbar.errors import Advice, InputError
from crossbar.hardware.spec import Hardware
from crossbar.networks.links import Connection
from crossbar.networks.network import Network

BiasPlace = Literal["rows", "resistors", "digital"]
"""Rows of the array; resistors from the reference to the summing amplifiers; or an exact sum."""

_NAMES_LISTED = 3


@dataclass(frozen=True)
class Choices:
    """The mapping of one connection. Most attributes are the `mapping` settings of those names.

    Attributes:
        digital: it has no arrays, and is worked out exactly.
        bias: where it puts any bias that it holds.
        differential_adcs: any ADCs convert the difference of a pair of lines.
        trimmed: its outputs are trimmed by a read at zero input.
    """

    digital: bool
    scale: Literal["layer", "column"]
    clip: float
    bias: BiasPlace
    gains: Literal["calibrated", "worst"]
    differential_adcs: bool
    trimmed: bool


def choices_for(network: Network, link: Connection, hardware: Hardware) -> Choices:
    """The mapping of a connection on its own hardware. An analog bias starts out on rows."""
    mapping = hardware.mapping
    is_loop = network.schedule.is_loop
    accelerator = network.accelerator and not (is_loop or hardware.circuit.readout.all_analog)
    usual_place = "digital" if accelerator else "analog"
    skips_arrays = link.skip and not is_loop and (mapping.skips or usual_place) == "digital"
    if mapping.gains == "calibrated" and link.peak is None:
        raise InputError(
            "mapping.gains = calibrated needs typical inputs", Advice("; give {calibration}")
        )
    is_calibrated = link.peak is not None and not is_loop and mapping.gains != "worst"
    differential = hardware.adc.differential
    # Verifying a pair lifts both its cells, which would take a line's current past its ADC's range.
    verifies_pairs = hardware.programs_by_pulses and hardware.has_pairs and hardware.most_writes > 1
    trimmed = hardware.compensation.offset
    return Choices(
        digital=mapping.digital or skips_arrays,
        scale=mapping.scale or ("column" if accelerator else "layer"),
        clip=mapping.clip,
        bias="digital" if (mapping.bias or usual_place) == "digital" else "rows",
        gains="calibrated" if is_calibrated else "worst",
        differential_adcs=(accelerator or verifies_pairs) if differential is None else differential,
        trimmed=accelerator if trimmed is None else trimmed,
    )


@dataclass(frozen=True)
class LayerMapping:
    """What a result says of one layer. An attribute is None if the layer has no such thing.

    Attributes:
        weights, skips: `analog` or `digital`.
        adc: one for each `line`, or for each `pair`.
    """

    weights: str
    scale: str | None = None
    clip: float | None = None
    bias: str | None = None
    skips: str | None = None
    gains: str | None = None
    adc: str | None = None
    trimmed: bool | None = None

    def phrases(self) -> list[str]:
        """Each choice in words."""
        if self.weights == "digital":
            return ["no arrays"]
        phrases = [f"a scale for each {self.scale}"]
        if self.clip:
            phrases.append(f"{100 * self.clip:g}% of the weights clipped")
        if self.bias:
            phrases.append("digital biases" if self.bias == "digital" else f"biases on {self.bias}")
        if self.skips:
            phrases.append(f"{self.skips} skip connections")
        phrases.append("calibrated gains" if self.gains == "calibrated" else "worst-case gains")
        if self.adc:
            phrases.append(f"an ADC for each {self.adc}")
        if self.trimmed:
            phrases.append("offsets trimmed")
        return phrases


@dataclass(frozen=True)
class NetworkMapping:
    """How a network was mapped, by the name of each layer."""

    layers: Mapping[str, LayerMapping]

    def __str__(self) -> str:
        """The choices in words. One that some layers make otherwise names its own layers."""
        having: dict[str, list[str]] = {}
        for name, layer in self.layers.items():
            for phrase in layer.phrases():
                having.setdefault(phrase, []).append(name)
        on_arrays = [layer for layer in self.layers.values() if layer.weights == "analog"]
        parts = []
        for phrase, names in having.items():
            if len(names) == len(on_arrays) and phrase != "no arrays":
                parts.append(phrase)
            elif len(names) <= _NAMES_LISTED:
                parts.append(f"{phrase} in {', '.join(names)}")
            else:
                parts.append(f"{phrase} in {len(names)} layers")
        return "; ".join(parts)

    def to_dict(self) -> dict[str, dict[str, Any]]:
        return {name: asdict(layer) for name, layer in self.layers.items()}
