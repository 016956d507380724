"""A bare array of linear cells with resistive wires."""

import numpy as np
from numpy.typing import ArrayLike

from crossbar.engines.native.cells import CellLaw
from crossbar.engines.native.grid import Grid
from crossbar.errors import InputError
from crossbar.numeric import Floats, finite, frozen, require_not_negative
from crossbar.solvers.modes import Wires

MAX_LINES = 16_384


class Array:
    """Conductances `g[row, column]` in siemens, with wires of `r_row` and `r_col` ohms a segment.

    A row is driven at its column-0 end, through `r_driver` and one segment before the first cell.
    A column is read at its last-row end, through one segment after the last cell and `r_sense`.
    The far ends are open.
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
        self._grid = Grid(cells[None], wires, CellLaw())

    @property
    def mesh(self) -> Floats:
        """Conductances between the terminals, rows first: (rows + columns) squared, in S."""
        return self._grid.mesh

    def currents(self, v: ArrayLike) -> Floats:
        """Amperes into columns held at 0 V, (batch, columns), for row volts (batch, rows)."""
        rows, columns = self._grid.g.shape[1:]
        if (
            self._grid.bare_mesh is not None
            and isinstance(v, np.ndarray)
            and v.dtype == float
            and v.shape[1:] == (rows,)
        ):
            # A value that is not finite spoils its whole row of the product, so one column of
            # that is check enough, and the voltages are not read twice.
            with np.errstate(invalid="ignore"):
                currents = v @ self._grid.mesh[:rows, rows:]
            if np.isfinite(currents[:, 0]).all():
                return currents
        return self._grid.outflow(as_voltages(v, rows), np.zeros((1, columns)), 1)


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
    """Siemens (rows, columns) from resistances in ohms. An infinite one is an open cell."""
    r = np.asarray(ohms)
    open_cells = r == np.inf
    r = finite(np.where(open_cells, 1, r) if open_cells.any() else r, "the resistances")
    if r.ndim == 2 and (shorted := np.argwhere(r < 1e-300)).size:
        row, column = shorted[0]
        raise InputError(
            f"the resistance in row {row + 1}, column {column + 1} is {r[row, column]:g} Ω; "
            "it must be above 0, and an open cell is a large one, such as 1e30"
        )
    return as_conductances(~open_cells / r if r.ndim == 2 else r)


def as_voltages(v: ArrayLike, rows: int) -> Floats:
    """`v` as row voltages, (batch, rows), refused if it does not fit."""
    volts = finite(v, "the voltages")
    if volts.ndim != 2 or volts.shape[1] != rows or not len(volts):
        raise InputError(
            f"the array has {rows} rows, so voltages must have shape "
            f"(batch, {rows}), one input a row, not {volts.shape}"
        )
    return volts
