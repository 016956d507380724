"""The currents of a bare array."""

from numpy.typing import ArrayLike

from crossbar.engines.base import Engine, Progress, Solution, quiet
from crossbar.engines.choice import as_engine
from crossbar.engines.native.array import Array


def solve(
    array: Array, v: ArrayLike, *, engine: Engine | str = "native", progress: Progress = quiet
) -> Solution:
    """Drive the rows with `v`, (inputs, rows) in volts, and hold the columns at 0 V."""
    return as_engine(engine).solve(array, array.checked(v), progress)
