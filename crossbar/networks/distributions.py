"""Short tables that stand for the distribution of many values, where their tails matter."""

from math import ceil, gcd, sqrt
from typing import Final

import numpy as np

from crossbar.numeric import Floats
from crossbar.tensors import Array, indices_for, like, namespace, to_numpy

_SHARES_BEYOND: Final = np.r_[0.5 ** np.arange(1, 17), 0]
"""A table of magnitudes has the one that each of these shares of the values lies beyond."""
_LIMITS: Final = np.sinh(np.linspace(-2, 5, 36))
"""In deviations from the mean. A clipping curve has the rms by which values pass each of these."""
_COMPARED_LIMITS: Final = np.array([0.0, 1.0, 3.0])
_SAME_CURVE = 0.05
"""In deviations. A normal distribution's clipping curve moves so far if it spreads by 7 %."""
MOST_VALUES = 2**17
"""Of more values than this, an evenly spaced part is taken."""
NUMBERS_IN_TABLES = len(_SHARES_BEYOND) + 4 * len(_LIMITS)


def magnitude_table(values: Array) -> Floats:
    """The magnitudes of values (rows, inputs), from their median up to the largest."""
    xp = namespace(values)
    rows, inputs = values.shape
    step = ceil(rows * inputs / MOST_VALUES)
    while gcd(step, inputs) > 1:  # or else some inputs would never be picked
        step += 1
    ordered = xp.sort(xp.abs(xp.reshape(values, (-1,))[::step]))
    places = np.ceil((len(ordered) - 1) * (1 - _SHARES_BEYOND)).astype(np.int64)
    table = to_numpy(ordered[indices_for(places, ordered)])
    return np.r_[table[:-1], float(xp.max(xp.abs(values)))]


def covering_magnitude(table: Floats, coverage: float) -> float:
    """The magnitude that the share `coverage` of the values stays within."""
    return float(np.interp(coverage, 1 - _SHARES_BEYOND, table))


def clipping_curves(scores: Array) -> Floats:
    """(2, limits): the rms error of clipping some standard scores below, and above, their mean."""
    xp = namespace(scores)
    rising = xp.astype(xp.sort(scores), xp.float64)  # as the sums below nearly cancel
    limits = like(_LIMITS, rising)
    curves = []
    for ordered in (-xp.flip(rising), rising):
        beyond = len(ordered) - xp.searchsorted(ordered, limits)
        # The zero in front is the sum of no values. NumPy 2.0 has no `cumulative_sum`.
        falling = xp.concat([0 * ordered[:1], xp.flip(ordered)])
        total = falling.cumsum(0)[beyond]
        squares = (falling**2).cumsum(0)[beyond]
        curves.append(to_numpy(squares - 2 * limits * total + limits**2 * beyond))
    return np.sqrt(np.clip(curves, 0, None) / len(scores))


def have_curves(scores: Array, curves: Floats) -> bool:
    """Whether some standard scores have about these `clipping_curves`. It needs no sort."""
    xp = namespace(scores)
    excess = xp.stack([-scores, scores])[:, None] - like(_COMPARED_LIMITS[:, None], scores)
    found = to_numpy(xp.mean(excess.clip(min=0) ** 2, axis=2))
    expected = [clipping_error(curve, _COMPARED_LIMITS) for curve in curves]
    return bool(np.abs(np.sqrt(found) - np.sqrt(expected)).max() <= _SAME_CURVE)


def clipping_error(curve: Floats | None, limits: Floats) -> Floats:
    """The mean square by which standard scores pass some limits.

    Args:
        curve: one of the `clipping_curves`. Without one, the scores have Laplace's distribution,
            whose tails are longer than those of most sums.
    """
    if curve is None:
        tail = np.exp(-sqrt(2) * np.abs(limits)) / 2
        return np.where(limits > 0, tail, 1 + limits**2 - tail)
    return (np.interp(limits, _LIMITS, curve) + (_LIMITS[0] - limits).clip(min=0)) ** 2
