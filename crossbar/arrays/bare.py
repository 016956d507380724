"""A bare array of linear cells with resistive wires."""

import numpy as np
from numpy.typing import ArrayLike

from crossbar.arrays.cells import CellStack
from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.model import Side, WiredArray
from crossbar.arrays.solvers.modes import Wires
from crossbar.arrays.solving import solver_for
from crossbar.errors import InputError
from crossbar.numeric import Floats, counted, finite, frozen, require_not_negative

MAX_LINES = 16_384


class Array:
    """Conductances `g[row, column]` in siemens, with wires of `r_row` and `r_col` ohms a segment.

    A row is driven at its column-0 end, through `r_driver` and one segment before the first cell.
    A column is read at its last-row end, through one segment after the last cell and `r_sense`.
    The far ends are open.

    Example:
        >>> array = crossbar.Array([[1e-3]], r_row=400, r_col=600)
        >>> array.currents([[1.0], [2.0]]).round(9).tolist()
        [[0.0005], [0.001]]
    """

    def __init__(
        self,
        g: ArrayLike,
        r_row: float = 0.0,
        r_col: float = 0.0,
        *,
        r_driver: float = 0.0,
        r_sense: float = 0.0,
    ) -> None:
        require_not_negative(r_row=r_row, r_col=r_col, r_driver=r_driver, r_sense=r_sense)
        cells = as_conductances(g)
        wires = Wires(len(cells), cells.shape[1], r_row, r_col, r_driver, r_sense)
        self._array = WiredArray(cells[None], wires, CellStack())
        self._ends = r_driver, r_sense
        self._equivalent = TerminalEquivalent(self._array)
        self._solver = solver_for(self._array, self._equivalent)

    @property
    def mesh(self) -> Floats:
        """Conductances between the terminals, rows first: (rows + columns) squared, in S."""
        return self._equivalent.mesh(*self._ends)

    @property
    def transfer(self) -> Floats:
        """The amperes out of each column for a volt on each row, (rows, columns); read-only."""
        return self._equivalent.transfer(*self._ends)

    def currents(self, v: ArrayLike) -> Floats:
        """Amperes into columns held at 0 V, (batch, columns), for row volts (batch, rows)."""
        rows, columns = self._array.shape
        fits_as_it_is = isinstance(v, np.ndarray) and v.dtype == float and v.shape[1:] == (rows,)
        if fits_as_it_is and self._equivalent.has_transfer(*self._ends):
            # A value that is not finite spoils its whole row of the product, so one column of
            # that is check enough, and the voltages are not read twice.
            with np.errstate(invalid="ignore"):
                currents = np.asarray(v) @ self.transfer
            if np.isfinite(currents[:, 0]).all():
                return currents
        grounded = np.zeros((1, columns))
        return self._solver.outflow(Side.COLUMNS, grounded, as_voltages(v, rows))


def as_conductances(g: ArrayLike) -> Floats:
    """`g` as a read-only (rows, columns) array, refused if no array could have it."""
    cells = frozen(g, "the conductances")
    if cells.ndim != 2 or not cells.size:
        raise InputError(f"conductances must be (rows, columns), not shape {cells.shape}")
    if sum(cells.shape) > MAX_LINES:
        raise InputError(f"an array has at most {MAX_LINES} rows plus columns; split it up")
    if cells.min() < 0:
        row, column = np.argwhere(cells < 0)[0]
        raise InputError(
            f"the conductance in row {row + 1}, column {column + 1} is "
            f"{cells[row, column]:g} S; a cell cannot be negative"
        )
    return cells


def conductances(ohms: ArrayLike) -> Floats:
    """Siemens (rows, columns) from resistances in ohms. An infinite one is an open cell.

    Example:
        >>> crossbar.conductances([[1000, np.inf]]).tolist()
        [[0.001, 0.0]]
    """
    given = np.asarray(ohms)
    is_open = given == np.inf
    if is_open.any():
        given = np.where(is_open, 1, given)
    r = finite(given, "the resistances")
    if r.ndim != 2:
        return as_conductances(r)  # which refuses its shape
    shorted = np.argwhere(r < 1e-300)
    if shorted.size:
        row, column = shorted[0]
        raise InputError(
            f"the resistance in row {row + 1}, column {column + 1} is {r[row, column]:g} Ω; "
            "it must be above 0, and an open cell is a large one, such as 1e30"
        )
    return as_conductances(np.where(is_open, 0, 1 / r))


def as_voltages(v: ArrayLike, rows: int) -> Floats:
    """`v` as row voltages, (batch, rows), refused if it does not fit."""
    volts = finite(v, "the voltages")
    if volts.ndim != 2 or volts.shape[1] != rows or not len(volts):
        raise InputError(
            f"the array has {counted(rows, 'row')}, so voltages must have shape "
            f"(batch, {rows}), one input a row, not {volts.shape}"
        )
    return volts
