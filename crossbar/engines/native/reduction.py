"""A wired array reduced exactly to its terminals, by nested dissection.

A block of cells is described by the conductances between its ports, the points where wires
cross its outline. Neighbouring blocks are merged by eliminating the ports that they share.
All blocks of one shape are merged in one batched operation.

Only the conductances *between* ports are kept, and they are all positive; a diagonal is always
rebuilt as their sum. So nothing cancels, even with microohm wires beside gigaohm cells.

Ports run clockwise from the bottom-left corner: left, top, right, bottom. A cell owns the row
segment on its left and the column segment below it.
"""

from typing import NamedTuple

import numpy as np

from crossbar.numeric import Floats, Ints

_SMALL = 4
"""Up to this many shared ports, the batch axis is the fastest in memory and LAPACK is not used."""
_PERFECT = 1e-18
"""A wire that loses less than this share of a voltage is perfect to double precision."""


class _Shape(NamedTuple):
    """A block's size, and whether wires leave its top and right. At the array's edge none do."""

    rows: int
    columns: int
    top: bool
    right: bool

    def halves(self) -> tuple["_Shape", "_Shape"]:
        """Left and right, or lower and upper: the cut crosses the fewest wires."""
        if self.columns >= self.rows:
            left = self.columns // 2
            return self._replace(columns=left, right=True), self._replace(
                columns=self.columns - left
            )
        upper = self.rows // 2
        return self._replace(rows=self.rows - upper, top=True), self._replace(rows=upper)


def terminal_conductances(g: Floats, r_row: float, r_col: float) -> Floats:
    """The mesh of conductances that behaves at its terminals exactly as the array does.

    Args:
        g: (rows, columns), siemens.
        r_row, r_col: ohms a segment.

    Returns:
        (rows + columns, rows + columns), siemens, symmetric with a zero diagonal. The row
        terminals come first.
    """
    rows, columns = g.shape
    if not (r_row or r_col) or not g.any():
        return np.block([[np.zeros((rows, rows)), g], [g.T, np.zeros((columns, columns))]])
    least = _PERFECT / (g.max() * max(rows, columns) ** 2)
    mesh = _reduce(g, 1 / max(r_row, least), 1 / max(r_col, least))
    order = np.r_[rows - 1 : -1 : -1, rows + columns - 1 : rows - 1 : -1]
    return mesh[np.ix_(order, order)]


def behind_resistors(mesh: Floats, terminals: slice, ohms: float) -> Floats:
    """`mesh` as it is seen through a resistor in series with each of some terminals."""
    if not ohms:
        return mesh
    spokes, outside = mesh[terminals].copy(), mesh.copy()
    spokes[:, terminals] = np.eye(len(spokes)) / ohms
    outside[terminals] = outside[:, terminals] = 0
    outside += _eliminate(mesh[None, terminals, terminals], spokes[None], small=False)[0]
    np.fill_diagonal(outside, 0)
    return outside


def _reduce(g: Floats, g_row: float, g_col: float) -> Floats:
    root = _Shape(g.shape[0], g.shape[1], top=False, right=False)
    # Going down, collect the blocks of each shape, by the flat index of their first cell.
    wanted: dict[_Shape, list[Ints]] = {root: [np.zeros(1, dtype=np.int64)]}
    blocks: dict[_Shape, Floats] = {}
    merges: list[tuple[_Shape, list[tuple[_Shape, slice]]]] = []
    while wanted:
        shape = max(wanted, key=lambda each: each.rows * each.columns)
        origins = np.concatenate(wanted.pop(shape))
        if shape.rows == shape.columns == 1:
            blocks[shape] = _cells(g.ravel()[origins], g_row, g_col, shape)
            continue
        first, second = shape.halves()
        across = first.rows == shape.rows
        shifts = (0, first.columns) if across else (second.rows * g.shape[1], 0)
        parts = []
        for half, shift in zip((first, second), shifts, strict=True):
            queue = wanted.setdefault(half, [])
            start = sum(map(len, queue))
            queue.append(origins + shift)
            parts.append((half, slice(start, start + len(origins))))
        merges.append((shape, parts))
    # Coming up, merge them, and let go of each shape after its last use.
    while merges:
        shape, parts = merges.pop()
        blocks[shape] = _merge(shape, *(blocks[half][batch] for half, batch in parts))
        for half in {half for half, batch in parts if batch.start == 0}:
            del blocks[half]
    return np.asarray(blocks[root][0])


def _empty(batch: int, rows: int, columns: int, small: bool) -> Floats:
    """A (batch, rows, columns) array, laid out so that NumPy's inner loops are long."""
    if small:
        return np.empty((rows, columns, batch)).transpose(2, 0, 1)
    return np.empty((batch, rows, columns))


def _cells(g: Floats, g_row: float, g_col: float, shape: _Shape) -> Floats:
    """Single cells. Where a wire ends, its last segment is simply in series with the cell."""
    ports = 2 + shape.top + shape.right
    mesh = _empty(len(g), ports, ports, small=True)
    mesh[:] = 0
    row, column = (ports - 2) * shape.right, 1 if shape.top else ports - 1
    series = (not shape.right) / g_row + (not shape.top) / g_col
    mesh[:, row, column] = mesh[:, column, row] = g / (1 + g * series)
    if shape.right:
        mesh[:, 0, row] = mesh[:, row, 0] = g_row
    if shape.top:
        mesh[:, 1, -1] = mesh[:, -1, 1] = g_col
    return mesh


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

    small = shared <= _SMALL and len(first) > ports
    spokes = _empty(len(first), shared, ports, small)
    for old, new in pieces:
        spokes[:, :, new] = first[:, seam, old]
    spokes[:, :, middle] = second[:, other_seam, other_kept]
    mesh = _eliminate(first[:, seam, seam] + second[:, other_seam, other_seam], spokes, small)
    for old_rows, new_rows in pieces:
        for old, new in pieces:
            mesh[:, new_rows, new] += first[:, old_rows, old]
    mesh[:, middle, middle] += second[:, other_kept, other_kept]
    np.einsum("bii->bi", mesh)[:] = 0
    return mesh


def _eliminate(among: Floats, spokes: Floats, small: bool) -> Floats:
    """The conductances between outer ports that stand in for some inner nodes.

    Args:
        among: (batch, inner, inner), between the inner nodes.
        spokes: (batch, inner, outer), from the inner nodes to the outer ports.
    """
    batch, inner, outer = spokes.shape
    if not small:
        total = among.sum(axis=2) + spokes.sum(axis=2)
        admittance = -among
        np.einsum("bii->bi", admittance)[:] = total
        return spokes.transpose(0, 2, 1) @ (np.linalg.inv(admittance) @ spokes)
    # The star-mesh transform, one node at a time.
    shares = np.empty_like(spokes)
    for node in range(inner):
        later = among[:, node, node + 1 :]
        total = (later.sum(axis=1) + spokes[:, node].sum(axis=1))[:, None]
        shares[:, node] = spokes[:, node] / total
        spokes[:, node + 1 :] += later[:, :, None] * shares[:, node, None]
        among[:, node + 1 :, node + 1 :] += later[:, :, None] * (later / total)[:, None]
    return np.einsum("bki,bkj->bij", spokes, shares, out=_empty(batch, outer, outer, small))
