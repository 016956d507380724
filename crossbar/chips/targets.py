"""The conductances that cells can be asked for: evenly spaced levels, and stock resistors."""

import numpy as np

from crossbar.circuit.series import stock_conductances
from crossbar.devices.measured import nearest
from crossbar.hardware.cell import CellSettings
from crossbar.tensors import Array, like, namespace


def target_conductances(share: Array, cell: CellSettings) -> Array:
    """The conductances to program, in siemens, for shares of the range from 0 to 1."""
    if cell.levels:
        steps = cell.levels - 1
        share = namespace(share).round(share * steps) / steps
    g = cell.g_min * (1 - share) + cell.g_max * share
    if cell.level_values:
        levels = np.unique(cell.level_values.values)
        g = like(levels, g)[nearest(levels, g)]
    return stock_conductances(g, cell.series) if cell.series else g
