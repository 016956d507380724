"""Eliminating the inner nodes of a batch of resistor meshes.

Only the conductances *between* nodes are given, and they are all positive; a diagonal is always
rebuilt as their sum. So nothing cancels, even with microohm wires beside gigaohm cells.
"""

import numpy as np

from crossbar.numeric import Floats

_LAPACK_SIZE = 32
_STRIPS = 4


def empty(batch: int, rows: int, columns: int, tiny: bool) -> Floats:
    """A (batch, rows, columns) array. For tiny matrices the batch runs fastest in memory."""
    if tiny:
        return np.empty((rows, columns, batch)).transpose(2, 0, 1)
    return np.empty((batch, rows, columns))


def diagonal(matrices: Floats) -> Floats:
    """A writable view of the diagonals, (batch, size)."""
    return np.einsum("bii->bi", matrices)


def eliminate(among: Floats, spokes: Floats, tiny: bool = False) -> Floats:
    """The conductances between outer nodes that stand in for some inner ones.

    The diagonals of `among` and of the result mean nothing. Both arguments are overwritten.

    Args:
        among: (batch, inner, inner), between the inner nodes.
        spokes: (batch, inner, outer), from the inner nodes to the outer ones.
        tiny: the arrays are laid out as `empty` lays out tiny matrices.
    """
    batch, inner, outer = spokes.shape
    if tiny:
        return np.einsum(
            "bki,bkj->bij", spokes, _star_mesh(among, spokes), out=empty(batch, outer, outer, True)
        )
    diagonal(among)[:] = 0
    diagonal(among)[:] = -(among @ np.ones(inner) + spokes @ np.ones(outer))
    shares = _inverse(-among) @ spokes
    if inner < 64:
        return spokes.transpose(0, 2, 1) @ shares
    # The result is symmetric, so only the strips from its diagonal up are worth computing.
    mesh, step = np.empty((batch, outer, outer)), -(-outer // _STRIPS)
    for start in range(0, outer, step):
        strip, rest = slice(start, start + step), slice(start + step, None)
        np.matmul(
            spokes[:, :, strip].transpose(0, 2, 1), shares[:, :, start:], out=mesh[:, strip, start:]
        )
        mesh[:, rest, strip] = mesh[:, strip, rest].transpose(0, 2, 1)
    return mesh


def _star_mesh(among: Floats, spokes: Floats) -> Floats:
    """Take the inner nodes out one at a time. Returns each one's spokes over its total."""
    shares = np.empty_like(spokes)
    for node in range(spokes.shape[1]):
        later, rest = among[:, node, node + 1 :], slice(node + 1, None)
        total = (later.sum(axis=1) + spokes[:, node].sum(axis=1))[:, None]
        np.divide(spokes[:, node], total, out=shares[:, node])
        if later.size:
            spokes[:, rest] += later[:, :, None] * shares[:, node, None]
            among[:, rest, rest] += later[:, :, None] * (later / total)[:, None]
    return shares


def _inverse(a: Floats) -> Floats:
    """Inverses of admittance matrices, (batch, size, size), which never need pivoting.

    By halves nearly all the work is matrix products, which run far faster than LAPACK does.
    """
    batch, size, _ = a.shape
    if size <= 8 and batch >= 32:
        return _gauss_jordan(a)
    if size <= _LAPACK_SIZE and batch < 32:
        return np.asarray(np.linalg.inv(a), dtype=float)
    first, second, out = slice(size // 2), slice(size // 2, None), np.empty_like(a)
    top = _inverse(a[:, first, first])
    lean = -(a[:, second, first] @ top)
    out[:, second, second] = bottom = _inverse(a[:, second, second] + lean @ a[:, first, second])
    out[:, second, first] = corner = bottom @ lean
    out[:, first, second] = corner.transpose(0, 2, 1)
    out[:, first, first] = top + lean.transpose(0, 2, 1) @ corner
    return out


def _gauss_jordan(a: Floats) -> Floats:
    work = a.transpose(1, 2, 0).copy()
    for k in range(len(work)):
        column = work[:, k].copy()
        work[:, k], work[k, k] = 0, 1
        row = work[k] / column[k]
        work -= column[:, None] * row
        work[k] = row
    return np.ascontiguousarray(work.transpose(2, 0, 1))
