"""The cells of a die that are stuck, whatever is written to them."""

from typing import NamedTuple

import numpy as np

from crossbar.hardware.cell import CellSettings
from crossbar.numeric import Bools, Floats, random_stream


class Faults(NamedTuple):
    """Whether each cell is stuck at g_max, and at g_min; each (rows, columns)."""

    stuck_on: Bools
    stuck_off: Bools

    def applied(self, g: Floats, cell: CellSettings) -> Floats:
        """The conductances `g`, with the stuck cells at theirs."""
        if not (cell.stuck_on or cell.stuck_off):
            return g
        return np.select([self.stuck_on, self.stuck_off], [cell.g_max, cell.g_min], g)


def draw_faults(shape: tuple[int, ...], cell: CellSettings, seed: int, tile: int) -> Faults:
    """The faults of one tile. They take opposite ends of one draw, so neither moves the other."""
    if not (cell.stuck_on or cell.stuck_off):
        none = np.broadcast_to(False, shape)
        return Faults(none, none)
    draws = random_stream(seed, "faults", tile).random(shape)
    return Faults(draws < cell.stuck_on, draws >= 1 - cell.stuck_off)
