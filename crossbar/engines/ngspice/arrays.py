"""The cells and wires of an array."""

from collections.abc import Iterator
from math import cosh

import numpy as np

from crossbar.engines.native.cells import CellLaw
from crossbar.engines.native.grid import Grid
from crossbar.engines.ngspice.syntax import by_index, number

_STEEPEST = 40
"""The argument beyond which a cell's sinh goes on as a straight line."""


def terminals(name: str, shape: tuple[int, ...]) -> tuple[list[str], list[str]]:
    """The nodes at the ends of the rows and of the columns."""
    rows, columns = shape[-2:]
    return [f"{name}_r{i + 1}" for i in range(rows)], [f"{name}_c{j + 1}" for j in range(columns)]


def crossings(name: str, grid: Grid) -> tuple[list[list[str]], list[list[str]]]:
    """The node on the row, and the node on the column, at each cell.

    ngspice would turn 0 ohms into 1 milliohm, so a perfect wire is a single node.
    """
    (rows, columns), wires = terminals(name, grid.g.shape), grid.wires
    on_rows = [
        [f"{row}_{j + 1}" if wires.r_row else row for j in range(len(columns))] for row in rows
    ]
    on_columns = [[f"{c}_{i + 1}" if wires.r_col else c for c in columns] for i in range(len(rows))]
    return on_rows, on_columns


def array_lines(
    name: str, grid: Grid, equivalent: bool, farads: tuple[float, float] = (0, 0)
) -> Iterator[str]:
    """Every cell and wire segment; or, if `equivalent`, the exact mesh between the terminals.

    Args:
        farads: the capacitance of a row segment and of a column segment.
    """
    (rows, columns), wires = terminals(name, grid.g.shape), grid.wires
    yield f"* Array {name}: {len(rows)} rows by {len(columns)} columns"
    spread = (bool(wires.r_row and not equivalent), bool(wires.r_col and not equivalent))
    for lines, each, count, along in zip(
        (rows, columns), farads, (len(columns), len(rows)), spread, strict=True
    ):
        if each and not along:
            yield from (f"Cline_{line} {line} 0 {number(each * count)}" for line in lines)
    if equivalent:
        yield "* Terminal equivalent: the nodes along the wires are eliminated, exactly."
        ends, mesh = rows + columns, np.triu(grid.with_ends(0, 0).mesh)
        for a, b in np.argwhere(mesh > 1e-30).tolist():
            yield f"Req_{name}_{a + 1}_{b + 1} {ends[a]} {ends[b]} {number(1 / mesh[a, b])}"
        return
    yield f"* Rcell_{name}_ROW_COLUMN is a cell. Rrow is the wire before it, Rcol the wire after."
    on_rows, on_columns = crossings(name, grid)
    r_row, r_col = number(wires.r_row), number(wires.r_col)
    for i, reads in enumerate(grid.g.transpose(1, 2, 0)):
        before, below = [rows[i], *on_rows[i]], on_columns[i + 1] if i + 1 < len(rows) else columns
        for j, g in enumerate(reads.tolist()):
            place, row, column = f"{name}_{i + 1}_{j + 1}", on_rows[i][j], on_columns[i][j]
            if wires.r_row:
                yield f"Rrow_{place} {before[j]} {row} {r_row}"
            if wires.r_col:
                yield f"Rcol_{place} {column} {below[j]} {r_col}"
            if wires.r_row and farads[0]:
                yield f"Crow_{place} {row} 0 {number(farads[0])}"
            if wires.r_col and farads[1]:
                yield f"Ccol_{place} {column} 0 {number(farads[1])}"
            if max(g) > 1e-300:
                yield from _cell(place, row, column, g, grid.law)


def law_lines(law: CellLaw) -> Iterator[str]:
    """What a netlist needs once, before any array of such cells."""
    if law.linear:
        return
    within = f"min(max(x, -{_STEEPEST}), {_STEEPEST})"
    yield "* sinh, made straight far beyond any real current, so that Newton cannot overflow."
    yield f".func cell_sinh(x) {{sinh({within}) + {number(cosh(_STEEPEST))}*(x - {within})}}"


def _cell(place: str, top: str, bottom: str, g: list[float], law: CellLaw) -> Iterator[str]:
    """A switch, a selector and a cell in series. `g` is its conductance in each read."""
    if law.r_switch:
        yield f"Rswitch_{place} {top} {place}_on {number(law.r_switch)}"
        top = f"{place}_on"
    if law.selector_i0:
        current = (
            f"{number(law.selector_i0)}*cell_sinh(v({top},{place}_sel)/{number(law.selector_v0)})"
        )
        yield f"Bselector_{place} {top} {place}_sel I = {current}"
        top = f"{place}_sel"
    if len(g) == 1 and not law.v0:
        yield f"Rcell_{place} {top} {bottom} {1 / g[0]!r}"
        return
    volts = f"v({top},{bottom})"
    if law.v0:
        volts = f"{number(law.v0)}*cell_sinh({volts}/{number(law.v0)})"
    yield f"Bcell_{place} {top} {bottom} I = {volts}*{by_index(g)}"


def in_series(line: str, kind: str, ohms: float, inner: str | None = None) -> tuple[str, list[str]]:
    """The node behind a resistor at the end of a line, or at `inner`, and that resistor if any."""
    if not ohms:
        return inner or line, []
    return f"{line}_{kind}", [f"R{kind}_{line} {inner or line} {line}_{kind} {number(ohms)}"]
