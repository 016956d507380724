"""The resistors of an array."""

from collections.abc import Iterator

import numpy as np

from crossbar.engines.native.array import Array
from crossbar.engines.ngspice.syntax import number


def terminals(name: str, shape: tuple[int, ...]) -> tuple[list[str], list[str]]:
    """The nodes at the ends of the rows and of the columns."""
    rows, columns = shape
    return [f"{name}_r{i + 1}" for i in range(rows)], [f"{name}_c{j + 1}" for j in range(columns)]


def array_lines(name: str, array: Array, equivalent: bool) -> Iterator[str]:
    """Every cell and wire segment; or, if `equivalent`, the exact mesh between the terminals."""
    rows, columns = terminals(name, array.g.shape)
    yield f"* Array {name}: {len(rows)} rows by {len(columns)} columns"
    if equivalent and any(array.wires):
        yield "* Terminal equivalent: the nodes along the wires are eliminated, exactly."
        ends, mesh = rows + columns, np.triu(array.mesh)
        for a, b in np.argwhere(mesh > 1e-30).tolist():
            yield f"Req_{name}_{a + 1}_{b + 1} {ends[a]} {ends[b]} {number(1 / mesh[a, b])}"
        return
    yield f"* Rcell_{name}_ROW_COLUMN is a cell. Rrow is the wire before it, Rcol the wire after."
    # ngspice would turn 0 ohms into 1 milliohm, so a perfect wire is a single node.
    r_row, r_col = (number(ohms) if ohms else "" for ohms in array.wires)
    for i, (row, cells) in enumerate(zip(rows, array.g.tolist(), strict=True), 1):
        on_row = row
        for j, (column, g) in enumerate(zip(columns, cells, strict=True), 1):
            place, on_column = f"{name}_{i}_{j}", column
            if r_row:
                yield f"Rrow_{place} {on_row} {row}_{j} {r_row}"
                on_row = f"{row}_{j}"
            if r_col:
                on_column = f"{column}_{i}"
                below = f"{column}_{i + 1}" if i < len(rows) else column
                yield f"Rcol_{place} {on_column} {below} {r_col}"
            if g > 1e-300:
                yield f"Rcell_{place} {on_row} {on_column} {1 / g!r}"
