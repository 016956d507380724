"""Lists of `node node weight`, alone or below rudy's row that counts the nodes and the edges.

Rudy is the graph generator whose form of file the usual Max-Cut benchmarks have.
"""

import re
from collections.abc import Iterable
from math import isfinite
from typing import Any, NamedTuple

from crossbar.errors import Advice, InputError, prefixed
from crossbar.io.rows import Row, is_number, number
from crossbar.networks.rules.problems import MAX_VARIABLES

_SOURCE_NAME = re.compile(r"u|i|from\S*|source\S*|src\S*|(?:node|vertex).?[1a]", re.I)
_TARGET_NAME = re.compile(r"v|j|to|to[_.]\S*|target\S*|dst\S*|dest\S*|(?:node|vertex).?[2b]", re.I)
_WEIGHT_NAME = re.compile(r"w|weights?", re.I)
_HEADER_WITHIN = 4
"""A header is looked for in this many rows at the top."""
_EXACT_INTEGERS = 2**53
"""A float holds every whole number below this."""


class Entry(NamedTuple):
    """An edge, or a term of a QUBO, and the row of the file that has it."""

    i: Any
    j: Any
    value: float
    line: int


class Problem(NamedTuple):
    """The name of a file's form, all of its nodes or variables in order, and its entries."""

    form: str
    nodes: list[Any]
    entries: Iterable[Entry]


def listed_problem(rows: list[Row], form: str, source: str, first_node: int = 1) -> Problem:
    """The problem in an edge list or a rudy file.

    Args:
        form: `edges`, `rudy`, or `auto` to tell which from the rows.
        first_node: the number from which a rudy file counts its nodes.
    """
    with prefixed(f"{source}, "):
        if named := _rows_by_header(rows):
            rows = named
            form = "edges"
        while len(rows) > 1 and _starts_with_title(rows, form):
            rows = rows[1:]
        if not rows:
            raise InputError("row 1: no edges; give a row 'node node weight' for each")
        node_count = _rudy_node_count(rows, form)
        if node_count is None:
            return Problem("edge list", *_nodes_and_entries(rows, None))
        declared = range(first_node, first_node + node_count)
        return Problem("rudy", *_nodes_and_entries(rows[1:], declared))


def has_named_columns(rows: list[Row]) -> bool:
    """Whether a header near the top names the columns of the two nodes."""
    candidates = enumerate(rows[:_HEADER_WITHIN])
    return any(_edge_columns(row.cells, rows[index + 1 :]) for index, row in candidates)


def _edge_columns(names: list[str], below: list[Row]) -> list[int]:
    """The columns of the two nodes and of any weight, if `names` is a header that tells."""

    def matching(pattern: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(names) if pattern.fullmatch(name)]

    sources = matching(_SOURCE_NAME)
    targets = matching(_TARGET_NAME)
    if len(sources) != 1 or len(targets) != 1 or _are_nodes(names, below):
        return []
    nodes = sources + targets
    if weights := matching(_WEIGHT_NAME):
        return [*nodes, weights[0]]
    # What comes before the nodes is an index; one column after them can only be the weight.
    later = range(max(nodes) + 1, len(names))
    return nodes + [column for column in later if names[column].lower() != "id"]


def _rows_by_header(rows: list[Row]) -> list[Row]:
    """The rows below a header, as `node node weight`; or none, if no header names the columns."""
    for index, header in enumerate(rows[:_HEADER_WITHIN]):
        below = rows[index + 1 :]
        columns = _edge_columns(header.cells, below)
        if not columns:
            continue
        width = len(header.cells)
        if len(columns) > 3 or any(len(row.cells) > width for row in below):
            raise InputError(f"row {header.line}: name every column, and one of them 'weight'")
        edges = []
        for row in below:
            cells = row.cells + [""] * width
            edges.append(Row(row.line, [cells[column] for column in columns]))
        return edges
    return []


def _are_nodes(cells: list[str], below: list[Row]) -> bool:
    """Whether a row starts with names that come again below it."""
    words = {cell for cell in cells[:2] if cell and not is_number(cell)}
    return any(words & set(row.cells) for row in below)


def _starts_with_title(rows: list[Row], form: str) -> bool:
    """Whether the first row starts with a word and cannot be an edge like the last row."""
    cells = rows[0].cells
    last = rows[-1].cells
    if is_number(cells[0]) or _are_nodes(cells, rows[1:]):
        return False
    if len(cells) not in (2, 3, len(last)):
        return True
    if any(map(is_number, cells)):
        return False
    if any(map(is_number, last)):
        return True
    if form == "auto":
        raise InputError(
            f"row {rows[0].line}: {' '.join(cells)[:40]!r} may be an edge, or a title or header; "
            "start it with # if it is no edge",
            Advice(", or else give {form}", form="edges"),
        )
    return False


def _whole_number(cell: str) -> int | None:
    """The number from 0 up that a cell holds, even as NumPy writes it: 2.000e+00."""
    value = number(cell)
    return int(value) if 0 <= value < _EXACT_INTEGERS and value.is_integer() else None


def _rudy_node_count(rows: list[Row], form: str) -> int | None:
    """The number of nodes, if the first row is rudy's."""
    line, cells = rows[0][:2]
    edges = rows[1:]
    counts = [count for count in map(_whole_number, cells) if count is not None]
    if form == "edges" or len(cells) != 2 or len(counts) != 2:
        if form == "rudy":
            raise InputError(f"row {line}: expected the numbers of nodes and of entries")
        return None
    node_count, edge_count = counts
    has_weights = any(len(row.cells) > 2 for row in edges)
    if form == "auto" and not has_weights:  # The first row looks like any other then.
        nodes = (_whole_number(cell) for row in edges for cell in row.cells)
        counts_edges = edge_count > 0 and edge_count == len(edges)
        if counts_edges and all(node and node <= node_count for node in nodes):
            raise InputError(
                f"row {line}: '{' '.join(cells)}' may be an edge, or the numbers of nodes and "
                "edges",
                Advice("; say which with {form}", form=("edges", "rudy")),
            )
        return None
    if edge_count != len(edges):
        raise InputError(f"row {line}: it announces {edge_count} edges, but {len(edges)} follow")
    if node_count > MAX_VARIABLES:
        raise InputError(f"row {line}: a problem has at most {MAX_VARIABLES} nodes")
    return node_count


def _nodes_and_entries(rows: list[Row], declared: range | None) -> tuple[list[Any], list[Entry]]:
    """The nodes in order, and an entry for each row. A rudy file has `declared` its nodes."""
    nodes, node_in_cell = _nodes(rows, declared)
    if len(nodes) > MAX_VARIABLES:
        raise InputError(f"row {rows[-1].line}: a problem has at most {MAX_VARIABLES} nodes")
    known = set(nodes) - {""}
    entries = []
    for line, cells, *_ in rows:
        if len(cells) not in (2, 3) or len(cells) != len(rows[0].cells):
            raise InputError(
                f"row {line}: {len(cells)} cells; every edge needs two nodes, and all or none a "
                "weight"
            )
        ends = [node_in_cell.get(cell) for cell in cells[:2]]
        for column, node in enumerate(ends):
            if node not in known:
                problem = _why_no_node(cells[column], declared)
                raise InputError(f"row {line}, column {column + 1}: {problem}")
        weight = number(cells[2]) if len(cells) == 3 else 1.0
        if not isfinite(weight):
            raise InputError(
                f"row {line}, column 3: the weight {cells[2][:40]!r} is not a finite number"
            )
        entries.append(Entry(ends[0], ends[1], weight, line))
    return nodes, entries


def _nodes(rows: list[Row], declared: range | None) -> tuple[list[Any], dict[str, Any]]:
    """The nodes in order, and the node that the text of a cell stands for.

    Nodes are numbers if they are declared, or if most of the cells hold one. Otherwise they are
    names, in the order in which they first appear.
    """
    cells = [cell for row in rows for cell in row.cells[:2]]
    numbers = {}
    for cell in set(cells):
        whole = _whole_number(cell)
        if whole is not None:
            numbers[cell] = whole
    if declared is not None:
        return list(declared), numbers
    if 2 * sum(cell in numbers for cell in cells) > len(cells):
        return sorted(set(numbers.values())), numbers
    names = {cell: cell for cell in cells}
    return list(names), names


def _why_no_node(cell: str, declared: range | None) -> str:
    if not cell:
        return "the cell is empty"
    among = f"from {declared[0]} to {declared[-1]}" if declared else "like the others"
    return f"{cell[:40]!r} is not a node {among}"
