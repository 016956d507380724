"""Graphs and QUBOs. Each form of file gives the same thing: entries (i, j, value) of a matrix."""

import re
from io import StringIO
from pathlib import Path
from typing import Any, Literal, NamedTuple

import networkx as nx
import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, damaged
from crossbar.files.disk import PathLike, read_text, split_entry
from crossbar.files.edges import Entry, has_named_columns, listed_entries
from crossbar.files.patterns import read_patterns
from crossbar.files.rows import Row, margin_of, number, separator_of, text_rows, without_margin
from crossbar.files.sheets import WORKBOOKS, read_sheet
from crossbar.learning.problems import MAX_VARIABLES
from crossbar.numeric import Floats, require_choice

GraphForm = Literal["auto", "rudy", "edges", "matrix"]

_EDGE_DATA = re.compile(r"\{\}|\{'weight': *([^,}]+)\}")
"""How networkx writes an edge's weight."""


class Problem(NamedTuple):
    """A file's entries, all of its nodes or variables in order, and the name of its form."""

    form: str
    nodes: list[Any]
    entries: list[Entry]


def read_graph(path: PathLike, form: GraphForm = "auto") -> "nx.Graph[Any]":
    """An undirected graph from a rudy, DIMACS or MatrixMarket file, an edge list or a matrix.

    Numbered nodes come in order, and named ones as they first appear. The graph's attribute
    `form` says which of those the file was.
    """
    require_choice("form of graph", form, GraphForm)
    problem = _read(path, form)
    has_diagonal = any(each.i == each.j for each in problem.entries)
    if problem.form == "qbsolv":
        raise InputError(f"{path}: this is a QUBO; solve it with 'crossbar qubo'")
    if has_diagonal and form == "auto":
        raise InputError(
            f"{path}: it has entries on the diagonal, as a QUBO has; solve it with "
            "'crossbar qubo', or give --form to take it as a graph with loops"
        )
    graph: nx.Graph[Any] = nx.Graph(form=problem.form)
    graph.add_nodes_from(problem.nodes)
    for i, j, weight, line in problem.entries:
        if graph.get_edge_data(i, j, {"weight": weight})["weight"] != weight:
            raise InputError(
                f"{path}, row {line}: the edge from {i} to {j} is there already with another weight"
            )
        graph.add_edge(i, j, weight=weight)
    return graph


def read_qubo(path: PathLike) -> Floats:
    """Q of the problem to minimise xᵀQx, from qbsolv's or Biq Mac's form, or from a matrix."""
    return qubo_in(path)[0]


def qubo_in(path: PathLike) -> tuple[Floats, str]:
    """The matrix that `read_qubo` gives, and the name of the file's form."""
    problem = _read(path, "qubo")
    if problem.form == "DIMACS":
        raise InputError(f"{path}: this is a graph; solve it with 'crossbar maxcut'")
    place = {node: k for k, node in enumerate(problem.nodes)}
    q = np.zeros((len(place), len(place)))
    for i, j, value, _ in problem.entries:
        if problem.form == "rudy":  # Biq Mac lists one half of a symmetric matrix
            q[place[i], place[j]] = q[place[j], place[i]] = value
        else:
            q[place[i], place[j]] += value
    return q, problem.form.replace("rudy", "Biq Mac")


def _read(path: PathLike, form: str) -> Problem:
    file, sheet = split_entry(path)
    suffix = file.suffix.lower()
    if form == "matrix" or suffix in (".npy", *ARCHIVES):
        return _matrix(path, None)
    if suffix in WORKBOOKS:
        rows = read_sheet(file, sheet)
    else:
        text = read_text(file)
        if text.lower().startswith("%%matrixmarket"):
            return _matrix_market(text, file)
        if re.search(r"(?m)^p\s+[a-z]+\s+\w+\s+\d", text):
            return _dimacs(text, str(path))
        text = re.sub(r"(?m)^[ \t]*[#%].*$", "", _EDGE_DATA.sub(lambda m: m[1] or "1", text))
        rows = list(text_rows(text, separator_of(text), str(path)))
    margin = margin_of(rows)
    rows = [without_margin(row, margin) for row in rows]
    if form in ("auto", "qubo") and _is_matrix(rows, form):
        return _matrix(path, rows)
    return Problem(*listed_entries(rows, "rudy" if form == "qubo" else form, str(path)))


def _is_matrix(rows: list[Row], form: str) -> bool:
    """Whether the rows are too wide for edges, or are a small graph's matrix beyond doubt."""
    width = len(rows[-1].cells) if rows else 0
    if form == "qubo":
        return not (width == 3 and any(len(row.cells) == 2 for row in rows[:-1][:3]))
    if width > 3:
        return not has_named_columns(rows)
    if [len(row.cells) for row in rows] != [width] * width or not width:
        return False
    values = np.array([list(map(number, row.cells)) for row in rows])
    triangular = not (np.tril(values).any() and np.triu(values).any())
    return not np.diag(values).any() and bool(triangular or (values == values.T).all())


def _matrix(path: PathLike, rows: list[Row] | None) -> Problem:
    """A square table. With as many rows as columns, none of them is a header or an index."""
    all_numbers = rows and np.isfinite(list(map(number, rows[0].cells))).all()
    bare = False if rows and all_numbers and len(rows) == len(rows[0].cells) else None
    table = read_patterns(path, header=bare, index=bare)
    if len(table) != table.size or len(table) > MAX_VARIABLES:
        raise InputError(
            f"{path}: {len(table)} rows of {table.size} values; a matrix is square, with at most "
            f"{MAX_VARIABLES} rows"
        )
    names = table.labels if len(set(table.labels)) == len(table) else range(1, len(table) + 1)
    places = np.argwhere(table.values).tolist()
    entries = [Entry(names[i], names[j], float(table.values[i, j]), i + 1) for i, j in places]
    return Problem("matrix", list(names), entries)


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
