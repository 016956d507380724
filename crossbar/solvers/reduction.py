"""Wired arrays reduced exactly to their terminals, by nested dissection.

A block of cells is described by the conductances between its ports, the points where wires
cross its outline. Neighbouring blocks are merged by eliminating the ports that they share.
All blocks of one shape are merged in one batched operation.

Ports run clockwise from the bottom-left corner: left, top, right, bottom. A cell owns the row
segment on its left and the column segment below it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crossbar.numeric import Floats, Ints
from crossbar.solvers.elimination import diagonal, eliminate, empty
from crossbar.solvers.threads import keep_freed_memory, threaded

_TINY = 4
"""Up to this many shared ports, a merge runs along the batch and uses no matrix products."""
_UNIFORM = 512
"""Up to this many cells, edge blocks keep their unused ports, and so join the others' batch."""
_PIECE = 32_768
"""Cells that one thread reduces at a time; few enough for the work to stay in the cache."""
_PERFECT = 1e-18
"""A wire that loses less than this share of a voltage is perfect to double precision."""


class _Shape(NamedTuple):
    """A block's size, and whether wires leave its top and right. At the array's edge none do."""

    rows: int
    columns: int
    top: bool = True
    right: bool = True

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def halves(self) -> tuple["_Shape", "_Shape"]:
        """Left and right, or lower and upper: the cut crosses the fewest wires."""
        rows, columns, top, right = self
        if columns >= rows:
            return _Shape(rows, columns // 2, top), _Shape(rows, columns - columns // 2, top, right)
        return _Shape(rows - rows // 2, columns, True, right), _Shape(
            rows // 2, columns, top, right
        )


_Blocks = dict[_Shape, Ints]
"""Blocks by shape, each given by the flat index of its first cell."""
_Meshes = dict[_Shape, Floats]


def terminal_conductances(g: Floats, r_row: float, r_col: float) -> Floats:
    """The meshes of conductances that behave at their terminals exactly as the arrays do.

    Args:
        g: (arrays, rows, columns), siemens.
        r_row, r_col: ohms a segment.

    Returns:
        (arrays, rows + columns, rows + columns), siemens, symmetric with a zero diagonal. The
        row terminals come first.
    """
    count, rows, columns = g.shape
    mesh = np.zeros((count, rows + columns, rows + columns))
    if not (r_row or r_col) or not g.any():
        mesh[:, :rows, rows:], mesh[:, rows:, :rows] = g, g.transpose(0, 2, 1)
        return mesh
    least = _PERFECT / (g.max() * max(rows, columns) ** 2)
    g, wires = np.ascontiguousarray(g), (1 / max(r_row, least), 1 / max(r_col, least))

    def cells(blocks: _Blocks) -> _Meshes:
        return {shape: _cells(g, origins, *wires) for shape, origins in blocks.items()}

    def reduced(work: tuple[_Shape, Ints]) -> Floats:
        """Small blocks go level by level. Large ones go depth first, so that memory is reused."""
        shape, origins = work
        if len(origins) * shape.cells <= _PIECE:
            return _dissect(shape, origins, columns, 1, cells)
        leaf = shape.cells if len(origins) > 1 else shape.cells // 3
        return _dissect(shape, origins, columns, leaf, pieces)

    def pieces(blocks: _Blocks) -> _Meshes:
        work = [
            (shape, part)
            for shape, origins in blocks.items()
            for part in np.array_split(origins, -(-len(origins) // max(_PIECE // shape.cells, 1)))
        ]
        done: dict[_Shape, list[Floats]] = {}
        for (shape, _), meshes in zip(work, threaded(reduced, work), strict=True):
            done.setdefault(shape, []).append(meshes)
        return {
            shape: np.concatenate(parts) if parts[1:] else parts[0] for shape, parts in done.items()
        }

    keep_freed_memory()
    clockwise = reduced((_Shape(rows, columns, False, False), np.arange(count) * rows * columns))
    sides = (slice(rows), slice(rows - 1, None, -1)), (slice(rows, None), slice(None, rows - 1, -1))
    for down, down_from in sides:
        for across, across_from in sides:
            mesh[:, down, across] = clockwise[:, down_from, across_from]
    diagonal(mesh)[:] = 0
    return mesh


def behind_ends(mesh: Floats, rows: int, row_end: float, column_end: float) -> Floats:
    """An array's `mesh` as it is seen through a resistor at the end of every row and column."""
    return _behind_resistors(
        _behind_resistors(mesh, slice(rows), row_end), slice(rows, None), column_end
    )


def _behind_resistors(mesh: Floats, terminals: slice, ohms: float) -> Floats:
    """`mesh` as it is seen through a resistor in series with each of some terminals."""
    if not ohms:
        return mesh
    spokes, outside = mesh[terminals].copy(), mesh.copy()
    spokes[:, terminals] = np.eye(len(spokes)) / ohms
    outside[terminals] = outside[:, terminals] = 0
    outside += eliminate(mesh[None, terminals, terminals].copy(), spokes[None])[0]
    np.fill_diagonal(outside, 0)
    return outside


def _dissect(
    root: _Shape, roots: Ints, width: int, leaf: int, solve: Callable[[_Blocks], _Meshes]
) -> Floats:
    """Meshes of some blocks, from those that `solve` gives for parts of at most `leaf` cells."""
    wanted = {root: [roots]}
    leaves: _Blocks = {}
    steps: list[tuple[_Shape, list[tuple[_Shape, slice]]]] = []
    # Going down, collect the blocks of each shape.
    while wanted:
        shape = max(wanted, key=lambda each: (each.cells, not (each.top and each.right)))
        origins = np.concatenate(wanted.pop(shape))
        needs = [(_Shape(shape.rows, shape.columns), 0)]
        if shape.cells > _UNIFORM or shape == needs[0][0]:
            if shape.cells <= leaf:
                leaves[shape] = origins
                continue
            first, second = shape.halves()
            across = first.rows == shape.rows
            needs = [
                (first, 0 if across else second.rows * width),
                (second, first.columns * across),
            ]
        parts = []
        for part, shift in needs:
            queue = wanted.setdefault(part, [])
            start = sum(map(len, queue))
            queue.append(origins + shift)
            parts.append((part, slice(start, start + len(origins))))
        steps.append((shape, parts))
    # Coming up, merge them, and let go of each shape after its last use.
    meshes = solve(leaves)
    for shape, parts in reversed(steps):
        given = [meshes[part][batch] for part, batch in parts]
        meshes[shape] = _merge(shape, *given) if len(given) == 2 else _trim(shape, *given)
        for part in {part for part, batch in parts if batch.start == 0}:
            del meshes[part]
    return meshes[root]


def _cells(g: Floats, origins: Ints, g_row: float, g_col: float) -> Floats:
    """Single cells. Where a wire ends, its port is left unconnected and its last segment is
    simply in series with the cell."""
    _, rows, columns = g.shape
    top, right = origins % (rows * columns) >= columns, origins % columns < columns - 1
    cell = g.ravel()[origins]
    cell /= 1 + cell * (~right / g_row + ~top / g_col)
    mesh = np.zeros((4, 4, len(cell)))
    mesh[0, 2], mesh[1, 3] = g_row * right, g_col * top
    for row, on_row in ((0, ~right), (2, right)):
        for column, on_column in ((1, top), (3, ~top)):
            mesh[min(row, column), max(row, column)] = cell * (on_row & on_column)
    return (mesh + mesh.transpose(1, 0, 2)).transpose(2, 0, 1)


def _trim(shape: _Shape, full: Floats) -> Floats:
    """Edge blocks without their unconnected ports."""
    sides = [True, shape.top, shape.right, True]
    kept = np.flatnonzero(np.repeat(sides, [shape.rows, shape.columns] * 2))
    return full[:, kept][:, :, kept]


def _merge(shape: _Shape, first: Floats, second: Floats) -> Floats:
    """Blocks of `shape` from their halves, each (batch, ports, ports).

    The ports that `second` keeps take the place of the shared ones in the outline of `first`.
    """
    half = shape.halves()[0]
    across = half.rows == shape.rows
    shared = shape.rows if across else shape.columns
    cut = half.rows + (half.columns * half.top if across else 0)
    kept = second.shape[1] - shared
    ports = first.shape[1] - shared + kept
    seam = slice(cut, cut + shared)
    # The neighbour runs along the seam in the opposite direction.
    other_seam = slice(shared - 1, None, -1) if across else slice(None, kept - 1, -1)
    other_kept = slice(shared, None) if across else slice(kept)
    pieces = [(slice(cut), slice(cut)), (slice(cut + shared, None), slice(cut + kept, None))]
    middle = slice(cut, cut + kept)

    tiny = shared <= _TINY and len(first) > ports
    spokes = empty(len(first), shared, ports, tiny)
    for old, new in pieces:
        spokes[:, :, new] = first[:, seam, old]
    spokes[:, :, middle] = second[:, other_seam, other_kept]
    among = empty(len(first), shared, shared, tiny)
    np.add(first[:, seam, seam], second[:, other_seam, other_seam], out=among)
    mesh = eliminate(among, spokes, tiny)
    for old_rows, new_rows in pieces:
        for old, new in pieces:
            mesh[:, new_rows, new] += first[:, old_rows, old]
    mesh[:, middle, middle] += second[:, other_kept, other_kept]
    return mesh
