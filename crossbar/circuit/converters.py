"""DACs and ADCs: uniform quantisers that have a code for zero."""

from dataclasses import dataclass

import numpy as np

from crossbar.circuit.adc_noise import AdcNoise
from crossbar.errors import Advice, InputError
from crossbar.numeric import Floats
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, namespace

HALF = 0.500001
"""Rounds up from here. Values exactly between two codes are common, and must not depend on
which engine's rounding errors they carry."""


@dataclass(frozen=True)
class Quantiser(Stackable):
    """Volts rounded to `step` times a whole code from `lowest` to `highest`.

    Attributes:
        noise: an ADC's, which whatever reads it adds to the volts.
    """

    step: PerTile
    lowest: PerTile
    highest: PerTile
    noise: AdcNoise | None = None

    per_tile = ("step", "lowest", "highest", "noise")

    def __call__(self, volts: Array, bit: int | None = None, width: int = 1) -> Array:
        """The volts of the nearest code in range.

        Args:
            bit, width: give only so many bits of the code's magnitude, from that one up. With all
                of them set, that is the signed full scale.
        """
        return self.of_steps(volts / self.step, bit, width)

    def of_steps(self, steps: Array, bit: int | None, width: int) -> Array:
        """The same for volts that are given in its steps. It overwrites those."""
        codes = round_to_codes(steps, self.lowest, self.highest)
        if bit is not None:
            codes = digit_of(codes, bit, width) * (self.highest / (2**width - 1))
        codes *= self.step
        return codes


def digit_of(codes: Array, bit: int, width: int = 1) -> Array:
    """So many bits of the codes' magnitudes from that one up, with the codes' signs."""
    xp = namespace(codes)
    return xp.trunc(codes / 2**bit) - 2**width * xp.trunc(codes / 2 ** (bit + width))


def round_to_codes(steps: Array, lowest: Array, highest: Array) -> Array:
    """The nearest whole codes in range, for values in a converter's steps. It works in place."""
    xp = namespace(steps)
    steps += HALF
    return xp.clip(xp.floor(steps, out=steps), lowest, highest, out=steps)


def dac(bits: int, v_read: float, signed: bool) -> Quantiser:
    """A converter up to `v_read`. A sign takes one of the bits."""
    magnitude_bits = bits - 1 if signed else bits
    if not magnitude_bits:
        raise InputError(
            "dac.bits = 1 leaves no bit beside the sign of states that may be negative; use 2",
            Advice(", or show that they are not with {calibration}"),
        )
    highest = 2**magnitude_bits - 1
    return Quantiser(v_read / highest, -highest if signed else 0, highest)


def adc(bits: int, low: Floats, high: Floats, full_scale: float) -> Quantiser:
    """The converters of a stack. Each spans zero and the volts `low` to `high`, (tiles,)."""
    low = np.minimum(low, 0.0)
    high = np.maximum(high, 0.0)
    is_idle = high - low < 1e-9 * full_scale  # the samples never drive such an array
    low = np.where(is_idle, -full_scale, low)
    high = np.where(is_idle, full_scale, high)
    step = (high - low) / (2**bits - 1)
    lowest = np.floor(low / step + HALF).astype(np.int64)
    return Quantiser(step, lowest, lowest + 2**bits - 1)
