"""The description of one array: its cells and its wires. It never changes, and caches nothing.

A row (word line) has its terminal at the first column, and a column (bit line) at the last row.
Arrays over all terminals have the rows' first.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from crossbar.arrays.cells import (
    MAX_ITERATIONS,
    CellStack,
    CellStates,
    cell_currents,
    nonlinear_states,
)
from crossbar.arrays.solvers.modes import Wires
from crossbar.numeric import Floats
from crossbar.tensors import Array, like, to_numpy


class Side(IntEnum):
    """One of the two sets of lines. Its value is its axis in a matrix of conductances."""

    ROWS = 0
    COLUMNS = 1

    @property
    def opposite(self) -> "Side":
        return Side.COLUMNS if self is Side.ROWS else Side.ROWS


@dataclass(frozen=True, eq=False)
class WiredArray:
    """Cells between resistive lines.

    Attributes:
        g: (1, rows, columns) in siemens; or (batch, rows, columns) if each input of a batch meets
            other conductances, as with read noise. Linear cells may be on any device, and the
            values for their terminals are still NumPy's.
        wires: the lines, and the resistor in series with each terminal.
    """

    g: Array
    wires: Wires
    cell_stack: CellStack

    @property
    def shape(self) -> tuple[int, int]:
        return self.wires.rows, self.wires.columns

    @property
    def has_ir_drop(self) -> bool:
        """Whether the lines themselves have resistance, apart from any at their terminals."""
        return bool(self.wires.r_row or self.wires.r_col)

    @property
    def is_reducible(self) -> bool:
        """Whether one linear map from terminal volts to amperes serves for every input."""
        return self.cell_stack.is_linear and len(self.g) == 1

    def terminals(self, side: Side) -> slice:
        """Where the terminals of one side lie among all of them."""
        return slice(self.wires.rows) if side is Side.ROWS else slice(self.wires.rows, None)

    def r_end(self, side: Side) -> float:
        """The ohms in series with each terminal of one side."""
        return self.wires.row_end if side is Side.ROWS else self.wires.column_end

    def behind(self, row_end: float, column_end: float) -> "WiredArray":
        """The same array behind other terminal resistors, in ohms."""
        return replace(self, wires=replace(self.wires, row_end=row_end, column_end=column_end))

    def for_inputs(self, inputs: slice) -> "WiredArray":
        """The array as some inputs of the batch meet it."""
        return self if len(self.g) == 1 else replace(self, g=self.g[inputs])

    def linearised(self, states: CellStates | None = None) -> "WiredArray":
        """Plain resistors with the cells' slopes in the given states; by default, at no current."""
        slopes = self.cell_stack.small_signal(self.g) if states is None else states.slope
        return WiredArray(slopes, self.wires, CellStack())

    def cell_currents(self, volts: Floats, max_iterations: int = MAX_ITERATIONS) -> Array:
        """Amperes in each cell, (batch, rows, columns), for terminal volts (batch, terminals)."""
        on_rows, on_columns = self._at_each_cell(like(volts, self.g))
        return cell_currents(
            self.cell_stack, self.wires, self.g, on_rows - on_columns, max_iterations
        )

    def nonlinear_states(self, volts: Floats, guess: CellStates | None) -> CellStates:
        """The same with the cells' slopes, by Newton's method from the `guess`."""
        on_rows, on_columns = self._at_each_cell(volts)
        return nonlinear_states(self.cell_stack, self.wires, self.g, on_rows - on_columns, guess)

    def node_volts(self, volts: Floats, amperes: Floats) -> tuple[Floats, Floats]:
        """Volts on the row and on the column at each cell, from terminal volts and cell amperes."""
        on_rows, on_columns = self._at_each_cell(volts)
        return on_rows - self.wires.row_drop(amperes), on_columns + self.wires.column_drop(amperes)

    def _at_each_cell(self, volts: Floats) -> tuple[Floats, Floats]:
        """The rows' and the columns' terminal volts, shaped to broadcast over the cells."""
        rows, columns = self.terminals(Side.ROWS), self.terminals(Side.COLUMNS)
        return volts[:, rows, None], volts[:, None, columns]


def outflows(amperes: Array) -> Floats:
    """The amperes that leave by each terminal, (batch, terminals), from those in the cells."""
    return np.hstack([-to_numpy(amperes.sum(axis=2)), to_numpy(amperes.sum(axis=1))])
