"""The E series: the values in which resistors and capacitors are sold."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from crossbar.numeric import Floats
from crossbar.tensors import Array, intervals_of, like, namespace

LARGEST_RESISTOR = 1e7
"""Ohms. A conductance that needs over twice this gets no resistor."""
Value = TypeVar("Value", float, Floats)

_E24 = "10 11 12 13 15 16 18 20 22 24 27 30 33 36 39 43 47 51 56 62 68 75 82 91"


def nearest_stock(values: ArrayLike, series: int) -> Floats:
    """The nearest value of the series to each, by ratio. Series 0 has every value.

    Example:
        >>> from crossbar.circuit.series import nearest_stock
        >>> nearest_stock([26_000, 9.6e-9], 24).tolist()
        [27000.0, 1e-08]
    """
    wanted = np.asarray(values, dtype=float)
    if not series:
        return wanted
    return np.where(np.isfinite(wanted), _nearest(wanted, series), wanted)


def _nearest(values: Array, series: int) -> Array:
    stock = stock_values(series)
    return like(stock, values)[intervals_of(values, np.sqrt(stock[1:] * stock[:-1]))]


def stock_below(value: Value, series: int) -> Value:
    """The largest value of the series that is not above `value`, or above each of several."""
    if not series:
        return value
    stock = stock_values(series)
    below: Any = stock[np.searchsorted(stock[1:], value * (1 + 1e-9))]
    return below if np.ndim(below) else below.item()


def stock_above(value: float, series: int) -> float:
    """The smallest value of the series that is not below `value`."""
    if not series:
        return value
    stock = stock_values(series)
    return float(stock[np.searchsorted(stock[:-1], value * (1 - 1e-9))])


def stock_conductances(g: Array, series: int) -> Array:
    """The siemens of the nearest resistors; 0 where even the largest would conduct far too much."""
    ohms = 1 / g.clip(min=1 / LARGEST_RESISTOR)
    stocked = 1 / (_nearest(ohms, series) if series else ohms)
    return namespace(g).where(g < 0.5 / LARGEST_RESISTOR, 0.0, stocked)


def stock_values(series: int) -> Floats:
    """Every value of the series, in rising order."""
    if series <= 24:
        # These do not follow the formula below, and E6 and E12 are subsets of E24.
        digits = [10 * int(value) for value in _E24.split()[:: 24 // series]]
    else:
        digits = [round(100 * 10 ** (step / series)) for step in range(series)]
    # Whole powers of ten are exact and their reciprocals are not, so small values are quotients.
    below_100 = np.array(digits) / 10.0 ** np.arange(17, 0, -1)[:, None]
    from_100 = np.array(digits) * 10.0 ** np.arange(14)[:, None]
    return np.r_[below_100.ravel(), from_100.ravel()]
