"""The cells of a die that are stuck, whatever is written to them."""

from dataclasses import dataclass

import numpy as np

from crossbar.chips.draws import TileDraws
from crossbar.hardware.cell import CellSettings
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, namespace


@dataclass(frozen=True, eq=False)
class Faults(Stackable):
    """Whether each cell is stuck at g_max, and at g_min; each (rows, columns)."""

    stuck_on: Array
    stuck_off: Array

    per_tile = ("stuck_on", "stuck_off")

    def applied(self, g: Array, cell: CellSettings) -> Array:
        """The conductances `g`, with the stuck cells at theirs."""
        if not (cell.stuck_on or cell.stuck_off):
            return g
        xp = namespace(g)
        return xp.where(self.stuck_on, cell.g_max, xp.where(self.stuck_off, cell.g_min, g))


def draw_faults(cells: Array, cell: CellSettings, seed: int, number: PerTile) -> Faults:
    """The faults of such cells. They take opposite ends of one draw, so neither moves the other."""
    if not (cell.stuck_on or cell.stuck_off):
        none = np.broadcast_to(False, cells.shape)
        return Faults(none, none)
    draws = (TileDraws(seed, number, cells).uniform("faults") + 1) / 2
    return Faults(draws < cell.stuck_on, draws >= 1 - cell.stuck_off)
