"""Weighted graphs, as rudy files and as edge lists."""

import csv
import re
from itertools import islice
from math import isfinite
from typing import Any, Literal

import networkx as nx

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, read_text, split_entry
from crossbar.files.rows import Row, all_numbers, is_number, split, without_margin
from crossbar.files.sheets import WORKBOOKS, read_sheet
from crossbar.learning.problems import MAX_VARIABLES
from crossbar.numeric import require_choice

GraphForm = Literal["auto", "rudy", "edges"]

_COLUMNS = (
    r"u|i|from\S*|source\S*|src\S*|(?:node|vertex).?[1a]",
    r"v|j|to|to[_.]\S*|target\S*|dst\S*|dest\S*|(?:node|vertex).?[2b]",
    r"w|weights?",
)
_HEADINGS = 4
_DATA = re.compile(r"\{\}|\{'weight': *([^,}]+)\}")


def read_graph(path: PathLike, form: GraphForm = "auto") -> "nx.Graph[Any]":
    """An undirected graph. Numbered nodes come in order, named ones as they first appear.

    A rudy file has a row `nodes edges`, then `i j weight`, counted from 1. An edge list has
    only the rows `u v` or `u v weight`.
    """
    require_choice("form of graph", form, GraphForm)
    file, sheet = split_entry(path)
    rows = read_sheet(file, sheet) if file.suffix.lower() in WORKBOOKS else _text_rows(path)
    try:
        rows = without_margin(rows)[0]
        named = _named_columns(rows)
        rows, form = (_below_headings(rows), form) if named is None else (named, "edges")
        if not rows:
            raise InputError("row 1: no edges; give a row 'node node weight' for each")
        line, cells = rows[0]
        lone = rows[1:] and not (any(map(is_number, cells)) or _has_nodes(rows, 0))
        if form == "auto" and lone:
            raise InputError(
                f"row {line}: {' '.join(cells)[:40]!r} may be an edge, or a title or header; start "
                "it with # if it is no edge, or else give --form edges"
            )
        count = _rudy_nodes(rows, form)
        return _graph(rows if count is None else rows[1:], count)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None


def _text_rows(path: PathLike) -> list[Row]:
    # networkx writes an edge's data as a dictionary; other tools start comments with %.
    text = _DATA.sub(lambda found: found[1] or "1", re.sub(r"(?m)^%", "#", read_text(path)))
    text = re.sub(r"(?m)^[ \t]*#.*$", "", text)

    def fit(separator: str) -> int:
        return sum(len(row.cells) > 1 for row in islice(split(text, separator), 50))

    try:
        return list(split(text, max("\t;, ", key=fit)))
    except csv.Error as error:
        raise InputError(f"{path}: not a list of edges: {error}") from None


def _named_columns(rows: list[Row]) -> list[Row] | None:
    """The two nodes and any weight from each row, if a header says which columns those are."""
    for first, (_, names) in enumerate(rows[:_HEADINGS]):
        found = [
            [k for k, name in enumerate(names) if re.fullmatch(c, name, re.I)] for c in _COLUMNS
        ]
        if not (len(found[0]) == len(found[1]) == 1) or _has_nodes(rows, first):
            continue
        columns = [each[0] for each in found if each]
        # What comes before the nodes is an index; one column after them can only be the weight.
        after = [k for k in range(max(columns) + 1, len(names)) if names[k].lower() != "id"]
        if len(columns) == 2 and len(after) > 1:
            raise InputError(f"row {rows[first].line}: head one of these columns 'weight'")
        columns += after * (len(columns) == 2)
        if wide := [row for row in rows[first + 1 :] if len(row.cells) > len(names)]:
            raise InputError(f"row {wide[0].line}: more cells than the header has")
        padded = (Row(line, cells + [""] * len(names)) for line, cells in rows[first + 1 :])
        return [Row(line, [cells[k] for k in columns]) for line, cells in padded]
    return None


def _below_headings(rows: list[Row]) -> list[Row]:
    """The rows after any titles. A row that may be an edge is never one of those."""
    numbered = bool(rows) and all_numbers(rows[-1].cells[:2])
    for first, (_, cells) in enumerate(rows[:_HEADINGS]):
        weighted = len(cells) == 3 and re.fullmatch(_COLUMNS[2], cells[2], re.I)
        header = (numbered or weighted) and not any(map(is_number, cells[:2]))
        title = not is_number(cells[0]) and len(cells) not in (2, 3, len(rows[-1].cells))
        if not (header or title) or _has_nodes(rows, first):
            return rows[first:]
    return rows[_HEADINGS:]


def _has_nodes(rows: list[Row], first: int) -> bool:
    """Whether a row starts with names that come again below it."""
    words = {cell for cell in rows[first].cells[:2] if cell and not is_number(cell)}
    return any(words & set(row.cells) for row in rows[first + 1 :])


def _whole(cell: str) -> int | None:
    """The number from 0 up that a cell holds, even as NumPy writes it: 2.000e+00."""
    value = float(cell.replace(",", ".")) if is_number(cell) else -1.0
    return int(value) if 0 <= value < 2**53 and value.is_integer() else None


def _rudy_nodes(rows: list[Row], form: GraphForm) -> int | None:
    """The number of nodes, if the first row is rudy's."""
    (line, first), edges = rows[0], rows[1:]
    counts = [count for count in map(_whole, first) if count is not None]
    if form == "edges" or not len(first) == len(counts) == 2:
        if form == "rudy":
            raise InputError(f"row {line}: a rudy file starts with its numbers of nodes and edges")
        return None
    if form == "auto" and not any(len(row.cells) > 2 for row in edges):
        nodes = (_whole(cell) for row in edges for cell in row.cells)
        if counts[1] == len(edges) > 0 and all(k and k <= counts[0] for k in nodes):
            raise InputError(
                f"row {line}: '{' '.join(first)}' may be an edge, or the numbers of nodes and "
                "edges; say which with --form edges or --form rudy"
            )
        return None
    if counts[1] != len(edges):
        raise InputError(
            f"row {line}, column 2: it announces {counts[1]} edges, but {len(edges)} follow; "
            "if this row is an edge, give it a weight as the others have"
        )
    if counts[0] > MAX_VARIABLES:
        raise InputError(f"row {line}, column 1: a problem has at most {MAX_VARIABLES} nodes")
    return counts[0]


def _graph(rows: list[Row], count: int | None) -> "nx.Graph[Any]":
    ends = [cell for row in rows for cell in row.cells[:2]]
    numbers = {cell: number for cell in set(ends) if (number := _whole(cell)) is not None}
    numbered = count is not None or 2 * sum(cell in numbers for cell in ends) > len(ends)
    graph: nx.Graph[Any] = nx.Graph()
    if numbered:
        graph.add_nodes_from(sorted(numbers.values()) if count is None else range(1, count + 1))
    for line, cells in rows:
        if len(cells) not in (2, 3) or len(cells) != len(rows[0].cells):
            raise InputError(
                f"row {line}: {len(cells)} cells; every edge needs two nodes, and all or none a "
                "weight. For an adjacency matrix, use networkx.from_numpy_array"
            )
        for column, cell in enumerate(cells[:2], 1):
            if not cell or (numbered and numbers.get(cell) not in graph):
                among = f" from 1 to {count}" if count else " like the others"
                problem = f"{cell[:40]!r} is not a node{among}" if cell else "the cell is empty"
                raise InputError(f"row {line}, column {column}: {problem}")
        text = cells[2] if cells[2:] else "1"
        if not (is_number(text) and isfinite(weight := float(text.replace(",", ".")))):
            raise InputError(
                f"row {line}, column 3: the weight {text[:40]!r} is not a finite number"
            )
        u, v = (numbers[cell] if numbered else cell for cell in cells[:2])
        if graph.get_edge_data(u, v, {"weight": weight})["weight"] != weight:
            raise InputError(
                f"row {line}, column 3: this edge is there already with another weight"
            )
        graph.add_edge(u, v, weight=weight)
        if len(graph) > MAX_VARIABLES:
            raise InputError(f"row {line}: a problem has at most {MAX_VARIABLES} nodes")
    return graph
