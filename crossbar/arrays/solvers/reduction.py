"""Wired arrays reduced exactly to their terminals, by nested dissection.

The work is done by `kernels/reduction.c`, which describes the method. Nothing in it cancels, so it
serves where a march's rounding would not: for a netlist's resistors, and for floating lines.
"""

import numpy as np

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.numeric import Floats

_NEGLIGIBLE_DROP = 1e-18
"""A wire that loses less than this share of a voltage is perfect to double precision."""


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
    shape = (count, rows + columns, rows + columns)
    g_max = float(g.max())
    if not (r_row or r_col) or not g_max:
        mesh = np.zeros(shape)
        mesh[:, :rows, rows:] = g
        mesh[:, rows:, :rows] = g.transpose(0, 2, 1)
        return mesh
    # A perfect wire has no finite conductance, so it gets a resistance that changes nothing.
    r_min = _NEGLIGIBLE_DROP / (g_max * max(rows, columns) ** 2)
    segments = (1 / max(r_row, r_min), 1 / max(r_col, r_min))
    mesh = np.empty(shape)
    cells = np.ascontiguousarray(g, dtype=float)
    run_kernel("reduce_arrays", cells, *g.shape, *segments, mesh, cells=g.size)
    return mesh


def behind_ends(mesh: Floats, rows: int, row_end: float, column_end: float) -> Floats:
    """One such mesh as it is seen through so many ohms at each row's and column's terminal."""
    if not (row_end or column_end):
        return mesh
    columns = len(mesh) - rows
    behind = np.empty(mesh.shape)
    ohms = np.repeat([float(row_end), float(column_end)], [rows, columns])
    run_kernel("behind_ends", mesh, rows, columns, ohms, behind, cells=rows * columns)
    return behind
