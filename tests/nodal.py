"""A plain nodal solve of a wired array: slow, obvious, and sharing no code with the package."""

import numpy as np


def _branches(g, r_row, r_col):
    """(node, node, conductance). A perfect wire is one node with its terminal."""
    rows, columns = g.shape

    def row(i, j):
        return ("row", i, j) if r_row and j >= 0 else ("in", i)

    def column(i, j):
        return ("column", i, j) if r_col and i < rows else ("out", j)

    for i, j in np.ndindex(rows, columns):
        yield row(i, j), column(i, j), g[i, j]
        if r_row:
            yield row(i, j - 1), row(i, j), 1 / r_row
        if r_col:
            yield column(i, j), column(i + 1, j), 1 / r_col


def _solved(held, branches):
    """The volts across each branch, for the volts of some nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import splu

    index = {node: k for k, node in enumerate(held)}
    a, b = (np.array([index.setdefault(x[end], len(index)) for x in branches]) for end in (0, 1))
    c = np.array([x[2] for x in branches], dtype=np.longdouble)
    volts = np.zeros(len(index), dtype=np.longdouble)
    volts[: len(held)] = list(held.values())
    if len(index) > len(held):
        entries = np.r_[c, c, -c, -c].astype(float), (np.r_[a, b, a, b], np.r_[a, b, b, a])
        factors = splu(coo_array(entries).tocsc()[len(held) :, len(held) :])
        for _ in range(4):  # refinement, since the matrix spans many decades
            flow, excess = c * (volts[a] - volts[b]), np.zeros_like(volts)
            np.add.at(excess, a, -flow)
            np.add.at(excess, b, flow)
            volts[len(held) :] += factors.solve(excess[len(held) :].astype(float))
    return volts[a] - volts[b]


def cell_voltages(g, v_rows, v_columns, r_row, r_col):
    """Volts across each cell, (rows, columns), with every terminal held at a given voltage."""
    held = {("in", i): v for i, v in enumerate(v_rows)}
    held |= {("out", j): v for j, v in enumerate(v_columns)}
    across = _solved(held, list(_branches(g, r_row, r_col)))[:: 1 + bool(r_row) + bool(r_col)]
    return across.astype(float).reshape(g.shape)


def inflows(g, v_rows, v_columns, r_row, r_col, row_ends, column_ends):
    """The amperes into the rows and into the columns, from sources behind so many ohms each."""
    terminals = [("in", i) for i in range(len(v_rows))] + [
        ("out", j) for j in range(len(v_columns))
    ]
    ohms = np.r_[row_ends, column_ends]
    sources = [("source", *node) if r else node for node, r in zip(terminals, ohms, strict=True)]
    ends = [(a, b, 1 / r) for a, b, r in zip(sources, terminals, ohms, strict=True) if r]
    branches = list(_branches(g, r_row, r_col))
    across = _solved(dict(zip(sources, np.r_[v_rows, v_columns], strict=True)), branches + ends)
    in_cells = g * across[: len(branches) : 1 + bool(r_row) + bool(r_col)].reshape(g.shape)
    amperes = np.r_[in_cells.sum(axis=1), -in_cells.sum(axis=0)]
    # The cells' currents nearly cancel on a line that floats, and its own resistor's do not.
    in_ends = np.zeros_like(amperes)
    in_ends[ohms > 0] = across[len(branches) :] / ohms[ohms > 0]
    return np.split(np.where(ohms > 1e3, in_ends, amperes).astype(float), [len(v_rows)])


def currents(g, v, r_row, r_col):
    """Amperes into grounded columns, (batch, columns)."""
    grounded = np.zeros(g.shape[1])
    return np.array([(g * cell_voltages(g, each, grounded, r_row, r_col)).sum(0) for each in v])
