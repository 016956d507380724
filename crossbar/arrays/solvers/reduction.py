"""Wired arrays reduced exactly to their terminals, by nested dissection.

The work is done by `kernels/reduction.c`, which describes the method. `crossbar/torch/reduction.py`
is the same in plain array operations.
"""

import numpy as np

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.numeric import Floats

_NEGLIGIBLE_DROP = 1e-18
"""A wire that loses less than this share of a voltage is perfect to double precision."""


def terminal_conductances(
    g: Floats, r_row: float, r_col: float, ends: Floats | None = None
) -> Floats:
    """The meshes of conductances that behave at their terminals exactly as the arrays do.

    Args:
        g: (arrays, rows, columns), siemens.
        r_row, r_col: ohms a segment.
        ends: (arrays, rows + columns), the ohms in series with each terminal. On one side of an
            array, either all are 0 or none is.

    Returns:
        (arrays, rows + columns, rows + columns), siemens, symmetric with a zero diagonal. The
        row terminals come first.
    """
    count, rows, columns = g.shape
    shape = (count, rows + columns, rows + columns)
    ends = np.zeros(shape[:2]) if ends is None else np.ascontiguousarray(ends, dtype=float)
    assert ends.shape == shape[:2]
    assert _is_all_or_none(ends[:, :rows]) and _is_all_or_none(ends[:, rows:])
    g_max = float(g.max())
    if not (r_row or r_col) or not g_max:
        mesh = np.zeros(shape)
        mesh[:, :rows, rows:] = g
        mesh[:, rows:, :rows] = g.transpose(0, 2, 1)
        if ends.any():
            mesh = np.stack(
                [behind_ends(bare, rows, ohms) for bare, ohms in zip(mesh, ends, strict=True)]
            )
        return mesh
    # A perfect wire has no finite conductance, so it gets a resistance that changes nothing.
    r_min = _NEGLIGIBLE_DROP / (g_max * max(rows, columns) ** 2)
    segments = (1 / max(r_row, r_min), 1 / max(r_col, r_min))
    mesh = np.empty(shape)
    cells = np.ascontiguousarray(g, dtype=float)
    run_kernel("reduce_arrays", cells, *g.shape, *segments, ends, mesh, cells=g.size)
    return mesh


def behind_ends(mesh: Floats, rows: int, ends: Floats) -> Floats:
    """One such mesh as it is seen through further `ends`, (rows + columns,)."""
    if not ends.any():
        return mesh
    assert mesh.shape == (len(ends), len(ends))
    assert _is_all_or_none(ends[:rows]) and _is_all_or_none(ends[rows:])
    columns = len(mesh) - rows
    behind = np.empty(mesh.shape)
    bare, ohms = (np.ascontiguousarray(each, dtype=float) for each in (mesh, ends))
    run_kernel("behind_ends", bare, rows, columns, ohms, behind, cells=rows * columns)
    return behind


def _is_all_or_none(ohms: Floats) -> bool:
    return bool((ohms.all(axis=-1) == ohms.any(axis=-1)).all())
