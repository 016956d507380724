"""Graphs and QUBOs. Each form of file gives the same thing: entries (i, j, value) of a matrix."""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import networkx as nx
import numpy as np

from crossbar.errors import Advice, InputError, Phrase, without_advice_on
from crossbar.io.arrays import ARCHIVES, damaged
from crossbar.io.disk import PathLike, read_text, split_entry
from crossbar.io.rows import (
    Row,
    is_number,
    margin_of,
    number,
    separator_of,
    text_rows,
    without_margin,
)
from crossbar.io.sheets import WORKBOOKS, read_sheet
from crossbar.networks.files.edges import Entry, Problem, has_named_columns, listed_problem
from crossbar.networks.files.patterns import read_patterns
from crossbar.networks.patterns import Patterns
from crossbar.networks.rules.problems import MAX_VARIABLES
from crossbar.numeric import Floats, counted, require_choice

GraphForm = Literal["auto", "rudy", "edges", "matrix"]
QuboForm = Literal["auto", "list", "matrix"]

_TOP = 8
"""The rows that tell a matrix from a list."""
_EDGE_DATA = re.compile(r"\{\}|\{'weight': *([^,}]+)\}")
"""How networkx writes an edge's weight."""
_COMMENT_LINE = re.compile(r"^[ \t]*[#%].*$", re.M)
_DIMACS_PROBLEM_LINE = re.compile(r"^p\s+[a-z]+\s+\w+\s+\d", re.M)
_QUBO_FORM_NAMES = {"rudy": "Biq Mac", "edge list": "list"}
"""What the forms of a graph's file are called when they hold a QUBO."""


def read_graph(path: PathLike, form: GraphForm = "auto") -> "nx.Graph[Any]":
    """An undirected graph from a rudy, DIMACS or MatrixMarket file, an edge list or a matrix.

    Numbered nodes come in order, and named ones as they first appear. The graph's attribute
    `form` says which of those the file was.

    Example:
        >>> graph = crossbar.read_graph("models/petersen.txt")
        >>> graph.number_of_nodes(), graph.number_of_edges(), graph.graph["form"]
        (10, 15, 'rudy')
    """
    require_choice("form of graph", form, GraphForm)
    problem = _read(path, form, qubo=False)
    if problem.form == "qbsolv":
        raise InputError(f"{path}: this is a QUBO", Advice("; solve it with {read_qubo}"))
    graph: nx.Graph[Any] = nx.Graph(form=problem.form)
    graph.add_nodes_from(problem.nodes)
    for i, j, weight, line in problem.entries:
        if i == j and form == "auto":
            raise InputError(
                f"{path}, row {line}: an entry on the diagonal, as a QUBO has; solve it with ",
                Phrase("{read_qubo}, or give {form} to take it as a graph with loops"),
            )
        earlier = graph.get_edge_data(i, j)
        if earlier and earlier["weight"] != weight:
            raise InputError(
                f"{path}, row {line}: the edge from {i} to {j} is there already with another weight"
            )
        graph.add_edge(i, j, weight=weight)
    return graph


def read_qubo(path: PathLike, form: QuboForm = "auto") -> Floats:
    """The matrix Q, (variables, variables), of the problem to minimise xᵀQx.

    The file has qbsolv's or Biq Mac's form, or is a list of entries `i j value`, or a matrix.

    Example:
        >>> np.savetxt("q.csv", [[-1, 2], [0, -1]], delimiter=",")
        >>> crossbar.read_qubo("q.csv").tolist()
        [[-1.0, 2.0], [0.0, -1.0]]
    """
    q, _ = qubo_in(path, form)
    return q


def qubo_in(path: PathLike, form: QuboForm) -> tuple[Floats, str]:
    """The matrix that `read_qubo` gives, and the name of the file's form."""
    require_choice("form of QUBO", form, QuboForm)
    problem = _read(path, form.replace("list", "edges"), qubo=True)
    if problem.form == "DIMACS":
        raise InputError(f"{path}: this is a graph", Advice("; solve it with {read_graph}"))
    index = {node: position for position, node in enumerate(problem.nodes)}
    q = np.zeros((len(index), len(index)))
    for i, j, value, line in problem.entries:
        row = index[i]
        column = index[j]
        if problem.form != "rudy":
            q[row, column] += value
        elif q[row, column] in (0, value):  # Biq Mac lists half of a symmetric matrix.
            q[row, column] = value
            q[column, row] = value
        else:
            raise InputError(f"{path}, row {line}: this entry is there already with another value")
    return q, _QUBO_FORM_NAMES.get(problem.form, problem.form)


def _read(path: PathLike, form: str, qubo: bool) -> Problem:
    file, sheet = split_entry(path)
    suffix = file.suffix.lower()
    if form == "matrix" or suffix in (".npy", *ARCHIVES):
        return _matrix(path)
    if suffix in WORKBOOKS:
        return _list_or_matrix(read_sheet(file, sheet), path, form, qubo)
    text = read_text(file)
    if text.lower().startswith("%%matrixmarket"):
        return _matrix_market(text, file)
    if _DIMACS_PROBLEM_LINE.search(text):
        return _dimacs_or_qbsolv(text, str(path))
    text = _EDGE_DATA.sub(lambda found: found[1] or "1", text)
    text = _COMMENT_LINE.sub("", text)
    return _list_or_matrix(text_rows(text, separator_of(text), str(path)), path, form, qubo)


def _list_or_matrix(all_rows: Iterable[Row], path: PathLike, form: str, qubo: bool) -> Problem:
    """The problem in a table, whose first rows tell a list of entries from a matrix."""
    unread = (row for row in all_rows if not row.is_comment)
    top = list(islice(unread, _TOP))
    margin = margin_of(top)
    top = [without_margin(row, margin) for row in top]
    if form == "auto" and top and not has_named_columns(top) and _is_matrix(top, qubo, path):
        return _matrix(path)
    rows = top + [without_margin(row, margin) for row in unread]
    if rows and not rows[0].cells[0] and not has_named_columns(rows):
        # An empty corner shows the header and the index that pandas and R write.
        rows = [Row(row.line, row.cells[1:]) for row in rows[1:]]
    with without_advice_on("form" if qubo else ""):  # It advises the forms of a graph.
        return listed_problem(rows, form, str(path))


def _is_matrix(top: list[Row], qubo: bool, path: PathLike) -> bool:
    """Whether the first rows are a matrix's. Those of a list have two or three cells."""
    width = len(top[-1].cells)
    has_header_and_index = not top[0].cells[0]
    if has_header_and_index:
        return len(top) == width or width > 4
    if width == 3:
        return _is_3_by_3_matrix(top, qubo, path)
    return width > 3 or (qubo and len(top) <= width + 1)


def _is_3_by_3_matrix(top: list[Row], qubo: bool, path: PathLike) -> bool:
    """Whether rows of three cells are a matrix. Three rows of them could also be three entries."""
    values = np.array([list(map(number, row.cells)) for row in top if len(row.cells) == 3])
    values = values[np.isfinite(values).any(axis=1)]  # This drops a header.
    has_rudy_row = any(len(row.cells) == 2 and is_number(row.cells[0]) for row in top)
    if len(values) != 3 or has_rudy_row:
        return False
    symmetric = (values == values.T).all()
    if not qubo:
        triangular = not (np.tril(values, -1).any() and np.triu(values, 1).any())
        return bool(symmetric or triangular) and not np.diag(values).any()
    starts_with_indices = np.isin(values[:, :2], range(4)).all()
    if starts_with_indices and not symmetric:
        raise InputError(
            f"{path}: this may be a matrix, or three entries 'i j value'",
            Advice("; say which with {form}", form=("matrix", "list")),
        )
    return True


def _matrix(path: PathLike) -> Problem:
    """The non-zero entries of a square table. Its nodes are its labels, or numbers from 1."""
    table = _square_table(path)
    named = len(set(table.labels)) == len(table)
    nodes: list[Any] = list(table.labels if named else range(1, len(table) + 1))
    # A header may have the nodes in another order than the rows do.
    columns = table.header if named and set(table.header) == set(nodes) else nodes

    def entries() -> Iterator[Entry]:
        for line, (node, row) in enumerate(zip(nodes, table.values, strict=True), 1):
            for column in np.flatnonzero(row):
                yield Entry(node, columns[column], float(row[column]), line)

    return Problem("matrix", nodes, entries())


def _square_table(path: PathLike) -> Patterns:
    """The table, read with or without a header and an index, whichever makes it square."""
    first_failure = ""
    for header, index in ((None, None), (False, False), (True, False), (True, True)):
        try:
            table = read_patterns(path, header=header, index=index, bits=False)
        except InputError as error:
            failure, _, _ = str(error).partition(";")  # Its remedy is not for a matrix.
        else:
            if len(table) == table.size and table.size <= MAX_VARIABLES:
                return table
            failure = f"{path}: {counted(len(table), 'row')} of {counted(table.size, 'value')}"
        first_failure = first_failure or failure
    raise InputError(f"{first_failure}; a matrix is square, with at most {MAX_VARIABLES} rows")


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


def _dimacs_or_qbsolv(text: str, source: str) -> Problem:
    """Both forms start with a line `p ...` that gives the sizes, and are read as rudy's is."""
    rows = []
    for line, content in enumerate(text.splitlines(), 1):
        cells = content.split()
        if cells and not cells[0].startswith(("c", "n", "#")):  # comments, and nodes' values
            rows.append(Row(line, cells))
    sizes, *entries = rows
    if sizes.cells[:2] == ["p", "qubo"] and len(sizes.cells) == 6:
        return _qbsolv(sizes, entries, source)
    return _dimacs(sizes, entries, source)


def _qbsolv(sizes: Row, rows: list[Row], source: str) -> Problem:
    """qbsolv has `p qubo TOPOLOGY VARIABLES DIAGONALS COUPLERS`, then `i j value` from 0."""
    variables, diagonals, couplers = sizes.cells[3:]
    entry_count = sum(map(number, (diagonals, couplers)))
    rudy_row = Row(sizes.line, [variables, f"{entry_count:.0f}"])
    problem = listed_problem([rudy_row, *rows], "rudy", source, first_node=0)
    return problem._replace(form="qbsolv")


def _dimacs(sizes: Row, rows: list[Row], source: str) -> Problem:
    """DIMACS has `p edge NODES EDGES`, then `e i j` for an edge or `a i j` for an arc."""
    edges = [Row(row.line, row.cells[1:]) for row in rows if row.cells[0] in "ea"]
    if sizes.cells[0] != "p" or len(sizes.cells) != 4 or len(edges) < len(rows):
        raise InputError(f"{source}: a DIMACS graph has 'p edge NODES EDGES', then 'e NODE NODE'")
    node_count, edge_count = sizes.cells[2:]
    if 2 * number(edge_count) == len(edges):  # Some files list an edge both ways but count it once.
        edge_count = str(len(edges))
    rudy_row = Row(sizes.line, [node_count, edge_count])
    return listed_problem([rudy_row, *edges], "rudy", source)._replace(form="DIMACS")
