"""A bare array of linear cells with resistive wires."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from crossbar.engines.native.modes import lost_voltage
from crossbar.engines.native.reduction import terminal_conductances
from crossbar.errors import InputError
from crossbar.numeric import Floats, finite, frozen, require_not_negative

MAX_LINES = 16_384


class Array:
    """Conductances `g[row, column]` in siemens, with wires of `r_row` and `r_col` ohms a segment.

    A row is driven at its column-0 end, through one segment before the first cell. A column is
    read at its last-row end, through one segment after the last cell. The far ends are open.
    """

    def __init__(self, g: ArrayLike, r_row: float = 0.0, r_col: float = 0.0) -> None:
        self._g = frozen(g, "the conductances")
        if self._g.ndim != 2 or not self._g.size:
            raise InputError(f"conductances must be (rows, columns), not shape {self._g.shape}")
        if sum(self._g.shape) > MAX_LINES:
            raise InputError(f"an array has at most {MAX_LINES} rows plus columns; split it up")
        if self._g.min() < 0:
            row, column = np.argwhere(self._g < 0)[0]
            raise InputError(
                f"the conductance in row {row + 1}, column {column + 1} is "
                f"{self._g[row, column]:g} S; a cell cannot be negative"
            )
        require_not_negative(r_row=r_row, r_col=r_col)
        self._wires = float(r_row), float(r_col)

    @property
    def g(self) -> Floats:
        return self._g

    @property
    def wires(self) -> tuple[float, float]:
        """(r_row, r_col) in ohms a segment."""
        return self._wires

    @cached_property
    def mesh(self) -> Floats:
        """Conductances between the terminals, rows first: (rows + columns) squared, in S."""
        return terminal_conductances(self.g, *self.wires)

    def currents(self, v: ArrayLike) -> Floats:
        """Amperes into columns held at 0 V, (batch, columns), for row volts (batch, rows)."""
        rows = len(self.g)
        return self.checked(v) @ (self.mesh[:rows, rows:] if any(self.wires) else self.g)

    def lost_voltage(self, v_rows: Floats, v_columns: Floats) -> Floats:
        """Volts that each cell loses to the wires, (rows, columns), for given terminal volts."""
        return lost_voltage(self.g, v_rows[:, None] - v_columns, *self.wires)

    def checked(self, v: ArrayLike) -> Floats:
        """`v` as row voltages, (batch, rows), refused if it does not fit."""
        volts = finite(v, "the voltages")
        if volts.ndim != 2 or volts.shape[1] != len(self.g):
            raise InputError(
                f"the array has {len(self.g)} rows, so voltages must have shape "
                f"(batch, {len(self.g)}), one input a row, not {volts.shape}"
            )
        return volts
