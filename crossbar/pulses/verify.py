"""Programming given conductances by pulses, with or without write-verify."""

from dataclasses import replace

import numpy as np

from crossbar.numeric import Bools, Floats
from crossbar.pulses.array import PulsedArray, WritingCost


def write_and_verify(
    array: PulsedArray, target: Floats, wanted: Bools, rng: np.random.Generator
) -> WritingCost:
    """Take the `wanted` cells from their lower ends to `target`; both are (rows, columns).

    Each round gives a cell the pulses that a nominal one would need. Every round but the first
    starts with a read, a row at a time, and pulses only the cells outside their window.

    Args:
        rng: draws the noise of those reads.
    """
    hardware = array.hardware
    cell = hardware.cell
    window = hardware.compensation.window * (cell.g_max - cell.g_min)
    device = cell.adjusted_device
    response = array.cells.response
    g = array.cells.g
    array.pulse(wanted * np.rint(response.pulses_between(np.full(g.shape, cell.g_min), target)))

    reads = 0
    siemens_read = 0.0
    failing = wanted
    for _ in range(1, hardware.compensation.writes):
        seen = g * (1 + device.read_noise(g, 0.0) * rng.standard_normal(g.shape))
        reads += len(g)
        siemens_read += float(g.sum())
        # In a passive array, the pulses of other cells may since have disturbed one that passed.
        checked = wanted if hardware.pulse.scheme else failing
        failing = checked & (np.abs(seen - target) > window)
        if not failing.any():
            break
        needed = np.abs(response.pulses_between(seen, target))
        array.pulse(failing * np.sign(target - seen) * np.maximum(np.rint(needed), 1))

    cost = array.cost
    return replace(
        cost,
        time=cost.time + reads * hardware.clock.period,
        energy=cost.energy + siemens_read * hardware.array.v_read**2 * hardware.clock.period,
        missed=int((wanted & (np.abs(g - target) > window)).sum()),
    )
