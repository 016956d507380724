"""What a user's op-amp was measured to do, in the terms of the built-in one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from crossbar.hardware.own_models import OpampSettings, SupplySettings
from crossbar.hardware.sections import AmplifierSettings

MEASURED = ("gain", "bandwidth", "slew_rate", "r_out", "rail", "saturates")
"""The keys of `AmplifierSettings` that a user's op-amp leaves no room for."""
_NEGLIGIBLE = 0.01
"""The share of full scale that an op-amp's input current may put on a feedback resistor."""


class MeasuredAmplifier(AmplifierSettings):
    """The one-pole op-amp that is nearest to a user's model on its supplies.

    Its `rail` is the nearer of `lowest` and `highest`. Its `swing`, `offset_sigma` and `power` are
    the hardware's own, as no model says what they should be.

    Attributes:
        offset: the volts that every instance adds to its input.
        input_current: the amperes at its inverting input, which the fit leaves out.
        lowest, highest: the volts that its output reaches, from the signal ground.
    """

    offset: float
    input_current: float
    lowest: float
    highest: float

    @property
    def systematic_offset(self) -> float:
        return self.offset

    @property
    def largest_resistor(self) -> float:
        """The most ohms of feedback on which its input current is negligible."""
        return _NEGLIGIBLE * self.full_scale / self.input_current if self.input_current else inf

    def __str__(self) -> str:
        slewing = f"{self.slew_rate * 1e-6:.3g} V/µs" if self.slew_rate else "no slew limit"
        return (
            f"a gain of {self.gain:.3g}, {self.bandwidth * 1e-6:.3g} MHz, {slewing}, "
            f"{self.r_out:.3g} Ω at the output, a swing of ±{self.rail:.3g} V and "
            f"{self.offset * 1e3:.3g} mV of offset"
        )


@dataclass(frozen=True)
class Measurements:
    """What has been measured so far. It follows from the settings, so it is never compared."""

    by_conditions: Mapping[tuple[OpampSettings, SupplySettings], MeasuredAmplifier] = field(
        default_factory=dict, compare=False
    )
