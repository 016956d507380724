"""The offset scheme: a weight is one cell's distance from the middle of the range.

A reference column subtracts that middle. With an even number of levels, or with stock resistors,
no cell can hold it, and any error there would add up over all the rows. So the reference cells get
the nearest value that they can hold, and the summing amplifiers make up the difference.
"""

import numpy as np

from crossbar.chips.targets import target_conductances
from crossbar.hardware.cell import CellSettings
from crossbar.tensors import Array, namespace

HALFWAY_NUDGE = 1e-6
"""Share of a step by which a weight halfway between two levels is moved towards one of them."""


def reference_share(cell: CellSettings) -> float:
    """The reference cells' place in the conductance range, from 0 to 1."""
    if not cell.levels:
        return 0.5
    steps = cell.levels - 1
    # The lowest level may be an open cell, which no gain could make up for.
    return max(round(steps / 2), 1) / steps


def reference_conductance(cell: CellSettings, share: float | None = None) -> float:
    """The reference cells' target, in siemens.

    Args:
        share: their place in the range, if that is not the usual one.
    """
    if share is None:
        share = reference_share(cell)
    return float(target_conductances(np.array(share), cell))


def reference_gain(cell: CellSettings, share: float | None = None) -> float:
    """What the reference column's current is multiplied by, to stand for the exact middle."""
    conductance = reference_conductance(cell, share)
    middle = cell.g_min / 2 + cell.g_max / 2
    return middle / conductance if conductance else 1.0


def with_halves_spread(share: Array, steps: int) -> Array:
    """Shares (..., rows, columns), with those halfway between two levels going up and down in turn.

    With an odd number of steps, every zero weight is halfway. If they all went the same way,
    a sparse matrix would gain a weight in every empty place.
    """
    xp = namespace(share)
    is_halfway = xp.abs(share * steps % 1 - 0.5) < HALFWAY_NUDGE / 2
    turn = is_halfway.cumsum(-2) + xp.arange(share.shape[-1], device=share.device)
    direction = xp.astype(is_halfway * (2 * (turn % 2) - 1), share.dtype)
    return share + direction * HALFWAY_NUDGE / steps
