"""The steps of a march on a CPU, by `kernels/march.c` and `kernels/quotient.c`."""

from math import acosh, ceil, prod

import numpy as np

from crossbar.arrays.solvers.kernels.library import Argument, Pool, run_kernel
from crossbar.arrays.solvers.steps import Ladders, Pair, Solutions, Steps
from crossbar.errors import SimulationError
from crossbar.tensors import Array, extremes, namespace

_GROWTH_IN_A_RUN = 1.0
"""The logarithm of what rounding errors may grow by along a row; see `march.c`."""


class CompiledSteps(Steps):
    """The steps in C, for NumPy's arrays or PyTorch's, in single or double precision.

    Args:
        pool: the threads to run on; by default as many as the work repays.
    """

    def __init__(self, pool: Pool | None = None) -> None:
        self._pool = pool

    def ladders(self, g: Array, row_ends: Array, r_row: float, r_col: float) -> Ladders:
        cells, ends = _contiguous(g), _contiguous(row_ends)
        arrays, rows, columns = cells.shape
        growth = columns * acosh(1 + extremes(g)[1] * r_row / 2)
        runs = max(ceil(min(growth / _GROWTH_IN_A_RUN, columns)), 1)
        factors = np.empty((arrays, rows, columns + 2 * runs), dtype=cells.dtype)
        admittances = np.empty_like(ends)
        sizes = (ends.size, columns, runs)
        # It is too little work for each cell to repay threads as soon as the other kernels do.
        self._run("solve_ladders", g, cells, ends, *sizes, r_row, factors, admittances, work=1 / 16)
        return Ladders._make([*_beside(g, cells, factors, ends, admittances), r_row, r_col])

    def march(self, ladders: Ladders, rows: range, start: Solutions) -> tuple[Solutions, Array]:
        arrays, _, solutions = start.volts.shape
        given, beyond = _of_solutions(start)
        outflows = np.empty((arrays, len(rows), solutions), dtype=beyond.dtype)
        marched = (*_of_ladders(ladders, rows), solutions, *given, beyond, rows.step < 0, outflows)
        self._run("march", ladders.g, *marched)
        volts, amperes, outflows = _beside(ladders.g, *beyond, outflows)
        return Solutions(volts, amperes), outflows

    def march_pair(self, ladders: Ladders, rows: range, pair: Pair) -> tuple[Pair, Array]:
        arrays, columns, solutions = pair[0].volts.shape
        (first, first_beyond), (second, second_beyond) = map(_of_solutions, pair)
        products = np.empty((arrays, len(rows), columns), dtype=first_beyond.dtype)
        both = (*first, first_beyond, *second, second_beyond)
        self._run("march_pair", ladders.g, *_of_ladders(ladders, rows), solutions, *both, products)
        beyond = [Solutions(*_beside(ladders.g, *each)) for each in (first_beyond, second_beyond)]
        return (beyond[0], beyond[1]), _beside(ladders.g, products)[0]

    def divide(self, numerators: Array, squares: Array) -> Array:
        count, rows, size = numerators.shape
        given = _contiguous(numerators), _contiguous(squares)
        quotients = np.empty_like(given[0])
        try:
            self._run("divide", squares, count, size, rows, *given, quotients)
        except SimulationError:  # it needs pivoting
            return super().divide(numerators, squares)
        return _beside(squares, quotients)[0]

    def _run(self, kernel: str, cells: Array, *arguments: Argument, work: float = 1.0) -> None:
        name = f"{kernel}_{np.asarray(cells).dtype.name}"
        size = 0 if self._pool else int(work * prod(cells.shape))
        run_kernel(name, *arguments, cells=size, pool=self._pool)


def _contiguous(values: Array) -> np.ndarray:
    return np.ascontiguousarray(np.asarray(values))


def _beside(other: Array, *arrays: np.ndarray) -> list[Array]:
    """NumPy's arrays in the library of another, without a copy."""
    xp = namespace(other)
    return [xp.asarray(each, device=other.device) for each in arrays]


def _of_ladders(ladders: Ladders, rows: range) -> tuple[Argument, ...]:
    arrays = map(np.asarray, (ladders.g, ladders.factors, ladders.row_ends))
    runs = (ladders.factors.shape[2] - ladders.g.shape[2]) // 2
    return *arrays, *ladders.g.shape, runs, ladders.r_row, ladders.r_col, min(rows), len(rows)


def _of_solutions(solutions: Solutions) -> tuple[list[np.ndarray | None], np.ndarray]:
    """Their arrays for a kernel, and room for their volts and amperes beyond the rows."""
    given = [None if each is None else _contiguous(each) for each in solutions]
    return given, np.empty((2, *solutions.volts.shape), dtype=np.asarray(solutions.volts).dtype)
