"""What programming makes of a target conductance."""

import numpy as np

from crossbar.hardware.spec import Cell
from crossbar.numeric import Floats, stream


def programmed(target: Floats, cell: Cell, seed: int, tile: int) -> Floats:
    """The conductances that tile number `tile` gets for `target`, both (rows, columns) in S."""
    g = target
    if cell.levels:
        spacing = (cell.g_max - cell.g_min) / (cell.levels - 1)
        g = cell.g_min + np.rint((g - cell.g_min) / spacing) * spacing
    if cell.programming_sigma:
        error = stream(seed, "programming", tile).standard_normal(g.shape)
        g = np.maximum(g * (1 + cell.programming_sigma * error), 0)
    return g
