"""The conductances that cells can be asked for: evenly spaced levels, and stock resistors."""

import numpy as np

from crossbar.circuit.series import stock_conductances
from crossbar.devices.measured import nearest
from crossbar.hardware.cell import CellSettings
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats


def conductance_span(hardware: Hardware) -> tuple[float, float]:
    """The siemens that shares of 0 and of 1 stand for.

    A classic cell has no partner to cancel g_min, so its conductance is proportional to its weight.
    """
    cell = hardware.cell
    return 0.0 if hardware.circuit.is_classic else cell.g_min, cell.g_max


def tile_targets(share: Floats, hardware: Hardware) -> Floats:
    """The conductances to program in the hardware's circuit style, in siemens."""
    cell = hardware.cell
    if not hardware.circuit.is_classic:
        return target_conductances(share, cell)
    floor = cell.g_min if cell.has_floor or hardware.programs_by_pulses else 0.0
    g = share * cell.g_max
    above_floor = np.maximum(g - floor, 0) / (cell.g_max - floor)
    targets = target_conductances(above_floor, cell.model_copy(update={"g_min": floor}))
    # A weight below the floor gets the floor or no cell, whichever is nearer.
    return np.where(g > floor / 2, targets, 0)


def target_conductances(share: Floats, cell: CellSettings) -> Floats:
    """The conductances to program, in siemens, for shares of the range from 0 to 1."""
    if cell.levels:
        steps = cell.levels - 1
        share = np.rint(share * steps) / steps
    g = cell.g_min * (1 - share) + cell.g_max * share
    if cell.level_values:
        levels = np.unique(cell.level_values.values)
        g = levels[nearest(levels, g)]
    return stock_conductances(g, cell.series) if cell.series else g
