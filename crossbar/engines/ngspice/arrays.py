"""The netlist lines of an array: its cells and wires, or its terminal equivalent."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from crossbar.arrays.cells import CellStack
from crossbar.arrays.model import Side, WiredArray
from crossbar.arrays.solvers.reduction import terminal_conductances
from crossbar.circuit.names import terminals
from crossbar.engines.ngspice.formulas import current_formula
from crossbar.engines.ngspice.syntax import by_index, number
from crossbar.engines.ngspice.user_models import SUPPLIES
from crossbar.numeric import Bools

_OPEN_CELL = 1e-300
_OPEN_BRANCH = 1e-30
"""Siemens up to which a cell, or a branch of an equivalent, is left out."""


def crossings(name: str, array: WiredArray) -> tuple[list[list[str]], list[list[str]]]:
    """The node on the row, and the node on the column, at each cell.

    ngspice would turn 0 ohms into 1 milliohm, so a perfect wire is a single node.
    """
    rows, columns = terminals(name, array.shape)
    on_rows = [[row] * len(columns) for row in rows]
    on_columns = [columns] * len(rows)
    if array.wires.r_row:
        on_rows = [[f"{row}_{j + 1}" for j in range(len(columns))] for row in rows]
    if array.wires.r_col:
        on_columns = [[f"{column}_{i + 1}" for column in columns] for i in range(len(rows))]
    return on_rows, on_columns


def array_lines(
    name: str,
    array: WiredArray,
    equivalent: bool,
    c_row: float = 0.0,
    c_col: float = 0.0,
    used_lines: tuple[Bools, Bools] | None = None,
    access: bool = False,
) -> Iterator[str]:
    """Every cell and wire segment; or, if `equivalent`, the exact mesh between the terminals.

    Args:
        c_row, c_col: the farads from a segment to ground.
        used_lines: the rows and the columns whose wires are written; by default all.
        access: put the user's access transistor in series with each cell.
    """
    rows, columns = terminals(name, array.shape)
    used_rows, used_columns = used_lines or (np.ones(len(rows), bool), np.ones(len(columns), bool))
    # A line with no nodes along it has all its capacitance at its terminal.
    if c_row and (equivalent or not array.wires.r_row):
        for row in compress(rows, used_rows):
            yield f"Cline_{row} {row} 0 {number(c_row * len(columns))}"
    if c_col and (equivalent or not array.wires.r_col):
        for column in compress(columns, used_columns):
            yield f"Cline_{column} {column} 0 {number(c_col * len(rows))}"
    if equivalent:
        yield from _equivalent_lines(name, array, rows + columns)
    else:
        yield from _full_lines(name, array, c_row, c_col, (used_rows, used_columns), access)


def _equivalent_lines(name: str, array: WiredArray, nodes: list[str]) -> Iterator[str]:
    yield "* Terminal equivalent: the nodes along the wires are eliminated, exactly."
    wires = array.wires
    meshes = np.triu(terminal_conductances(array.linearised().g, wires.r_row, wires.r_col))
    for a, b in np.argwhere(meshes.max(axis=0) > _OPEN_BRANCH).tolist():
        branch = f"eq_{name}_{a + 1}_{b + 1} {nodes[a]} {nodes[b]}"
        if len(meshes) == 1:
            yield f"R{branch} {number(1 / meshes[0, a, b])}"
        else:
            yield f"B{branch} I = v({nodes[a]},{nodes[b]})*{by_index(meshes[:, a, b].tolist())}"


def _full_lines(
    name: str,
    array: WiredArray,
    c_row: float,
    c_col: float,
    used_lines: tuple[Bools, Bools],
    access: bool,
) -> Iterator[str]:
    yield f"* Rcell_{name}_ROW_COLUMN is a cell. Rrow is the wire before it, Rcol the wire after."
    wires = array.wires
    rows, columns = terminals(name, array.shape)
    on_rows, on_columns = crossings(name, array)
    next_down = [*on_columns[1:], columns]
    r_row = number(wires.r_row)
    r_col = number(wires.r_col)
    has_row_wire = (used_lines[Side.ROWS] & bool(wires.r_row)).tolist()
    has_column_wire = (used_lines[Side.COLUMNS] & bool(wires.r_col)).tolist()
    for i, row_of_cells in enumerate(array.g.transpose(1, 2, 0)):
        previous = [rows[i], *on_rows[i]]
        for j, g_by_read in enumerate(row_of_cells.tolist()):
            place = f"{name}_{i + 1}_{j + 1}"
            row = on_rows[i][j]
            column = on_columns[i][j]
            if has_row_wire[i]:
                yield f"Rrow_{place} {previous[j]} {row} {r_row}"
            if has_column_wire[j]:
                yield f"Rcol_{place} {column} {next_down[i][j]} {r_col}"
            if has_row_wire[i] and c_row:
                yield f"Crow_{place} {row} 0 {number(c_row)}"
            if has_column_wire[j] and c_col:
                yield f"Ccol_{place} {column} 0 {number(c_col)}"
            if max(g_by_read) > _OPEN_CELL:
                if access:
                    # On the column's side its source is at the virtual ground, as on a 1T1R chip.
                    yield f"Xaccess_{place} {place}_access {column} {SUPPLIES} user_access"
                    column = f"{place}_access"
                yield from _stack_lines(place, row, column, g_by_read, array.cell_stack)


def _stack_lines(
    place: str, top: str, bottom: str, g_by_read: list[float], stack: CellStack
) -> Iterator[str]:
    """The switch, the selector and the cell, in series from node `top` to node `bottom`."""
    if stack.r_switch:
        yield f"Rswitch_{place} {top} {place}_on {number(stack.r_switch)}"
        top = f"{place}_on"
    if stack.selector:
        law, g = stack.selector
        current = current_formula(law, f"v({top},{place}_sel)", number(g))
        yield f"Bselector_{place} {top} {place}_sel I = {current}"
        top = f"{place}_sel"
    if len(g_by_read) == 1 and stack.law.is_linear:
        yield f"Rcell_{place} {top} {bottom} {1 / g_by_read[0]!r}"
    else:
        current = current_formula(stack.law, f"v({top},{bottom})", by_index(g_by_read))
        yield f"Bcell_{place} {top} {bottom} I = {current}"
