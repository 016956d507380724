"""DACs and ADCs: uniform quantisers that have a code for zero."""

from dataclasses import dataclass

import numpy as np

from crossbar.errors import InputError
from crossbar.numeric import Floats

HALF = 0.500001
"""Rounds up from here. Values exactly between two codes are common, and must not depend on
which engine's rounding errors they carry."""


@dataclass(frozen=True)
class Quantiser:
    """Volts rounded to `step` times a whole code from `lowest` to `highest`."""

    step: float
    lowest: int
    highest: int

    def codes(self, volts: Floats) -> Floats:
        return np.clip(np.floor(volts / self.step + HALF), self.lowest, self.highest)

    def __call__(self, volts: Floats) -> Floats:
        return self.step * self.codes(volts)

    def plane(self, volts: Floats, bit: int) -> Floats:
        """One bit of each code's magnitude, with the code's sign, as full-scale volts."""
        codes = self.codes(volts)
        return np.sign(codes) * (np.abs(codes) // 2**bit % 2) * (self.step * self.highest)


def dac(bits: int, v_read: float, signed: bool) -> Quantiser:
    """A converter up to `v_read`. A sign takes one of the bits."""
    highest = 2 ** (bits - signed) - 1
    if not highest:
        raise InputError(
            "dac.bits = 1 leaves no bit beside the sign of states that may be negative; use 2, "
            "or show that they are not with --calibration"
        )
    return Quantiser(v_read / highest, -highest * signed, highest)


def adc(bits: int, low: float, high: float, full_scale: float) -> Quantiser:
    """A converter whose range has zero and the volts from `low` to `high` in it."""
    low, high = min(low, 0.0), max(high, 0.0)
    if high - low < 1e-9 * full_scale:  # the samples never drive this array
        low, high = -full_scale, full_scale
    step = float(high - low) / (2**bits - 1)
    lowest = int(np.floor(low / step + HALF))
    return Quantiser(step, lowest, lowest + 2**bits - 1)
