"""What becomes of a target conductance. Each effect has a random stream of its own."""

import numpy as np

from crossbar.hardware.devices import AGEING, DEVICES, DRIFT_ONSET, pcm_drift, pcm_read_sigma
from crossbar.hardware.spec import Cell
from crossbar.numeric import Floats, stream

LARGEST_RESISTOR = 1e7
"""Ohms. A weight that needs more than this gets no resistor."""
_E24 = (
    10,
    11,
    12,
    13,
    15,
    16,
    18,
    20,
    22,
    24,
    27,
    30,
    33,
    36,
    39,
    43,
    47,
    51,
    56,
    62,
    68,
    75,
    82,
    91,
)


def nominal(share: Floats, cell: Cell) -> Floats:
    """The conductances to program, in siemens, for shares of the range from 0 to 1."""
    if cell.levels:
        share = np.rint(share * (cell.levels - 1)) / (cell.levels - 1)
    g = cell.g_min * (1 - share) + cell.g_max * share
    return _preferred(g, cell.series) if cell.series else g


def _preferred(g: Floats, series: int) -> Floats:
    """The nearest resistors of an E series, by ratio."""
    decade = np.array(_E24[:: max(24 // series, 1)]) / 10
    if series > 24:
        decade = np.round(10 ** (np.arange(series) / series), 2)
    stock = 1 / np.outer(10.0 ** np.arange(8), decade).ravel()[::-1]
    stock = stock[stock >= (1 - 1e-9) / LARGEST_RESISTOR]
    nearest = stock[np.searchsorted(np.sqrt(stock[1:] * stock[:-1]), g)]
    return np.where(g < 0.5 / LARGEST_RESISTOR, 0, nearest)


def manufactured(
    target: Floats, cell: Cell, seed: int, tile: int, measured: Floats | None
) -> Floats:
    """The conductances of array number `tile` at the time and temperature of its use.

    Args:
        target: (rows, columns), siemens.
        measured: the conductances just after programming, if they are known.
    """

    def normal(effect: str) -> Floats:
        return stream(seed, effect, tile).standard_normal(target.shape)

    g = target if measured is None else measured
    if cell.tolerance:
        g = g / (1 + cell.tolerance * stream(seed, "tolerance", tile).uniform(-1, 1, g.shape))
    if cell.programming_sigma:
        g = g + cell.programming_sigma * target * normal("programming")
    if cell.device:
        g = g + DEVICES[cell.device].sigma(target) * normal("device")
    if cell.spread:
        points = cell.spread.values[np.argsort(cell.spread.values[:, 0])]
        g = g + np.interp(target, *points.T) * normal("device")
    g = np.maximum(g, 0)
    if cell.time:
        mean, sigma = (
            pcm_drift(target) if cell.device == AGEING else (cell.drift_nu, cell.drift_sigma)
        )
        g = g * (1 + cell.time / DRIFT_ONSET) ** -np.abs(mean + sigma * normal("drift"))
    # The two faults take opposite ends of one draw, so neither moves the other's cells.
    if cell.stuck_on or cell.stuck_off:
        luck = stream(seed, "faults", tile).random(g.shape)
        g = np.select(
            [luck < cell.stuck_on, luck >= 1 - cell.stuck_off], [cell.g_max, cell.g_min], g
        )
    return g / cell.heating


def read_sigma(target: Floats, cell: Cell) -> Floats | float:
    """The relative noise of one read of each cell."""
    return pcm_read_sigma(target, cell.time) if cell.device == AGEING else cell.read_sigma
