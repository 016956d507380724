"""Graphs and QUBOs. Each form of file gives the same thing: entries (i, j, value) of a matrix."""

import re
from collections.abc import Iterable
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import networkx as nx
import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, damaged
from crossbar.files.disk import PathLike, read_text, split_entry
from crossbar.files.edges import Entry, has_named_columns, listed_entries
from crossbar.files.patterns import read_patterns
from crossbar.files.rows import (
    Row,
    is_number,
    margin_of,
    number,
    separator_of,
    text_rows,
    without_margin,
)
from crossbar.files.sheets import WORKBOOKS, read_sheet
from crossbar.learning.problems import MAX_VARIABLES
from crossbar.numeric import Floats, require_choice

GraphForm = Literal["auto", "rudy", "edges", "matrix"]
QuboForm = Literal["auto", "list", "matrix"]

_TOP = 8
"""The rows that tell a matrix from a list."""
_EDGE_DATA = re.compile(r"\{\}|\{'weight': *([^,}]+)\}")
"""How networkx writes an edge's weight."""


class Problem(NamedTuple):
    """A file's entries, all of its nodes or variables in order, and the name of its form."""

    form: str
    nodes: list[Any]
    entries: Iterable[Entry]


def read_graph(path: PathLike, form: GraphForm = "auto") -> "nx.Graph[Any]":
    """An undirected graph from a rudy, DIMACS or MatrixMarket file, an edge list or a matrix.

    Numbered nodes come in order, and named ones as they first appear. The graph's attribute
    `form` says which of those the file was.
    """
    require_choice("form of graph", form, GraphForm)
    problem = _read(path, form, qubo=False)
    if problem.form == "qbsolv":
        raise InputError(f"{path}: this is a QUBO; solve it with 'crossbar qubo'")
    graph: nx.Graph[Any] = nx.Graph(form=problem.form)
    graph.add_nodes_from(problem.nodes)
    for i, j, weight, line in problem.entries:
        if i == j and form == "auto":
            raise InputError(
                f"{path}, row {line}: an entry on the diagonal, as a QUBO has; solve it with "
                "'crossbar qubo', or give --form to take it as a graph with loops"
            )
        if graph.get_edge_data(i, j, {"weight": weight})["weight"] != weight:
            raise InputError(
                f"{path}, row {line}: the edge from {i} to {j} is there already with another weight"
            )
        graph.add_edge(i, j, weight=weight)
    return graph


def read_qubo(path: PathLike, form: QuboForm = "auto") -> Floats:
    """Q of the problem to minimise xᵀQx: qbsolv's or Biq Mac's form, a list, or a matrix."""
    return qubo_in(path, form)[0]


def qubo_in(path: PathLike, form: QuboForm) -> tuple[Floats, str]:
    """The matrix that `read_qubo` gives, and the name of the file's form."""
    require_choice("form of QUBO", form, QuboForm)
    problem = _read(path, form.replace("list", "edges"), qubo=True)
    if problem.form == "DIMACS":
        raise InputError(f"{path}: this is a graph; solve it with 'crossbar maxcut'")
    place = {node: k for k, node in enumerate(problem.nodes)}
    q = np.zeros((len(place), len(place)))
    for i, j, value, line in problem.entries:
        if problem.form != "rudy":
            q[place[i], place[j]] += value
        elif q[place[i], place[j]] in (0, value):  # Biq Mac lists half of a symmetric matrix
            q[place[i], place[j]] = q[place[j], place[i]] = value
        else:
            raise InputError(f"{path}, row {line}: this entry is there already with another value")
    return q, {"rudy": "Biq Mac", "edge list": "list"}.get(problem.form, problem.form)


def _read(path: PathLike, form: str, qubo: bool) -> Problem:
    file, sheet = split_entry(path)
    suffix = file.suffix.lower()
    if form == "matrix" or suffix in (".npy", *ARCHIVES):
        return _matrix(path)
    if suffix in WORKBOOKS:
        found = iter(read_sheet(file, sheet))
    else:
        text = read_text(file)
        if text.lower().startswith("%%matrixmarket"):
            return _matrix_market(text, file)
        if re.search(r"(?m)^p\s+[a-z]+\s+\w+\s+\d", text):
            return _dimacs(text, str(path))
        text = re.sub(r"(?m)^[ \t]*[#%].*$", "", _EDGE_DATA.sub(lambda m: m[1] or "1", text))
        found = text_rows(text, separator_of(text), str(path))
    top = list(islice(found, _TOP))
    margin = margin_of(top)
    top = [without_margin(row, margin) for row in top]
    if form == "auto" and top and not has_named_columns(top) and _is_matrix(top, qubo, path):
        return _matrix(path)
    rows = top + [without_margin(row, margin) for row in found]
    if rows and not rows[0].cells[0] and not has_named_columns(rows):
        rows = [Row(row.line, row.cells[1:]) for row in rows[1:]]  # pandas' or R's header and index
    return Problem(*listed_entries(rows, form, str(path)))


def _is_matrix(top: list[Row], qubo: bool, path: PathLike) -> bool:
    """Whether the first rows are not a list's. Three rows of three numbers could be either."""
    width = len(top[-1].cells)
    if not top[0].cells[0]:  # a header and an index
        return len(top) == width or width > 4
    if width != 3:
        return width > 3 or (qubo and len(top) <= width + 1)
    values = np.array([list(map(number, row.cells)) for row in top if len(row.cells) == 3])
    values = values[np.isfinite(values).any(axis=1)]
    if len(values) != 3 or any(len(row.cells) == 2 and is_number(row.cells[0]) for row in top):
        return False
    symmetric = (values == values.T).all()
    triangular = not (np.tril(values, -1).any() and np.triu(values, 1).any())
    if not qubo:
        return bool(symmetric or triangular) and not np.diag(values).any()
    if not symmetric and np.isin(values[:, :2], range(4)).all():
        raise InputError(
            f"{path}: this may be a matrix, or three entries 'i j value'; say which with "
            "--form matrix or --form list"
        )
    return True


def _matrix(path: PathLike) -> Problem:
    """A square table. Its shape tells whether it has a header and an index."""
    problem = ""
    for header, index in ((None, None), (False, False), (True, False), (True, True)):
        try:
            table = read_patterns(path, header=header, index=index, bits=False)
        except InputError as error:
            problem = problem or str(error).partition(";")[0]
            continue
        if len(table) == table.size <= MAX_VARIABLES:
            break
        problem = problem or f"{path}: {len(table)} rows of {table.size} values"
    else:
        raise InputError(f"{problem}; a matrix is square, with at most {MAX_VARIABLES} rows")
    named = len(set(table.labels)) == len(table)
    nodes: list[Any] = list(table.labels if named else range(1, len(table) + 1))
    columns = table.header if named and set(table.header) == set(nodes) else nodes
    entries = (
        Entry(node, columns[j], float(row[j]), line)
        for line, (node, row) in enumerate(zip(nodes, table.values, strict=True), 1)
        for j in np.flatnonzero(row)
    )
    return Problem("matrix", nodes, entries)


def _matrix_market(text: str, file: Path) -> Problem:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    with damaged(file, "MatrixMarket file"):
        rows, columns, count, _, kind, _ = mminfo(StringIO(text))
        if rows != columns or rows > MAX_VARIABLES or count > len(text) or kind == "complex":
            raise InputError(
                f"{file}: give a whole, square, real matrix of up to {MAX_VARIABLES} rows"
            )
        matrix = coo_array(mmread(StringIO(text)))
    triples = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    entries = [Entry(i + 1, j + 1, float(value), i + 1) for i, j, value in triples if value]
    return Problem("MatrixMarket", list(range(1, rows + 1)), entries)


def _dimacs(text: str, source: str) -> Problem:
    """DIMACS has `p edge NODES EDGES`, then `e i j`. qbsolv's `p qubo` follows it, from 0."""
    lines = ((k, line.split()) for k, line in enumerate(text.splitlines(), 1))
    first, *rows = (Row(k, cells) for k, cells in lines if cells and cells[0][0] not in "cn#")
    if first.cells[:2] == ["p", "qubo"] and len(first.cells) == 6:
        size, *counts = first.cells[3:]
        counted = Row(first.line, [size, f"{sum(map(number, counts)):.0f}"])
        return Problem("qbsolv", *listed_entries([counted, *rows], "rudy", source, first=0)[1:])
    edges = [Row(line, cells[1:]) for line, cells, _ in rows if cells[0] in "ea"]
    if first.cells[0] != "p" or len(first.cells) != 4 or len(edges) < len(rows):
        raise InputError(f"{source}: a DIMACS graph has 'p edge NODES EDGES', then 'e NODE NODE'")
    # Some files list each edge both ways but count it once.
    count = len(edges) if 2 * number(first.cells[3]) == len(edges) else first.cells[3]
    counted = Row(first.line, [first.cells[2], str(count)])
    return Problem("DIMACS", *listed_entries([counted, *edges], "rudy", source)[1:])
