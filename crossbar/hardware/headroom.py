"""Whether probes stay within the range that a chip was made for."""

import numpy as np

from crossbar.hardware.chip import Chip
from crossbar.numeric import Floats


def beyond_range(chip: Chip, probes: Floats) -> int:
    """How many of the probes, (probes, inputs), have a value outside the input's range."""
    entry = chip.network[chip.network.input]
    outside = np.abs(probes) > entry.full_scale * (1 + 1e-9)
    has_converters = any(each.dac or each.adc for each in chip.readings)
    if has_converters and not entry.goes_negative:
        outside |= probes < 0
    return int(outside.any(axis=1).sum())


def notes_on_range(chip: Chip, probes: Floats) -> list[str]:
    """A sentence if some probes are out of range, on hardware that then clips or distorts."""
    hardware = chip.hardware
    limited = (
        hardware.amplifier.clamps
        or hardware.dac.bits
        or hardware.adc.bits
        or hardware.cell.v0
        or hardware.selector.i0
    )
    count = beyond_range(chip, probes) if limited else 0
    if not count:
        return []
    entry = chip.network[chip.network.input]
    lowest = -entry.full_scale if entry.goes_negative else 0
    return [
        f"{count} of the probes go beyond the inputs that this chip is made for, {lowest:.3g} to "
        f"{entry.full_scale:.3g}, so it may clip them; --calibration makes a chip for others."
    ]
