"""Lists of `node node weight`, alone or below rudy's row that counts the nodes and the edges."""

import re
from math import isfinite
from typing import Any, NamedTuple

from crossbar.errors import InputError
from crossbar.files.rows import Row, is_number, number
from crossbar.learning.problems import MAX_VARIABLES

_COLUMNS = (
    r"u|i|from\S*|source\S*|src\S*|(?:node|vertex).?[1a]",
    r"v|j|to|to[_.]\S*|target\S*|dst\S*|dest\S*|(?:node|vertex).?[2b]",
    r"w|weights?",
)
_HEADINGS = 4


class Entry(NamedTuple):
    """An edge, or a term of a QUBO, and the row of the file that has it."""

    i: Any
    j: Any
    value: float
    line: int


def listed_entries(
    rows: list[Row], form: str, source: str, first: int = 1
) -> tuple[str, list[Any], list[Entry]]:
    """The name of the form, all the nodes in order, and the entries. Rudy counts from `first`."""
    try:
        if named := _named_columns(rows):
            rows, form = named, "edges"
        while rows[1:] and _is_title(rows[0].cells, rows, form):
            rows = rows[1:]
        if not rows:
            raise InputError("row 1: no edges; give a row 'node node weight' for each")
        count = _rudy_nodes(rows, form)
        if count is None:
            return "edge list", *_entries(rows, None)
        return "rudy", *_entries(rows[1:], range(first, first + count))
    except InputError as error:
        raise InputError(f"{source}, {error}") from None


def has_named_columns(rows: list[Row]) -> bool:
    return any(_places(row.cells, rows[k + 1 :]) for k, row in enumerate(rows[:_HEADINGS]))


def _places(names: list[str], below: list[Row]) -> list[int]:
    """The columns of the two nodes and of any weight, if `names` is a header that tells."""
    found = [[k for k, name in enumerate(names) if re.fullmatch(c, name, re.I)] for c in _COLUMNS]
    if len(found[0]) != 1 or len(found[1]) != 1 or _are_nodes(names, below):
        return []
    columns = [each[0] for each in found if each]
    # What comes before the nodes is an index; one column after them can only be the weight.
    after = [k for k in range(max(columns) + 1, len(names)) if names[k].lower() != "id"]
    return columns if found[2] else columns + after


def _named_columns(rows: list[Row]) -> list[Row]:
    for top, (line, names, _) in enumerate(rows[:_HEADINGS], 1):
        if columns := _places(names, rows[top:]):
            if len(columns) > 3 or any(len(row.cells) > len(names) for row in rows[top:]):
                raise InputError(f"row {line}: name every column, and one of them 'weight'")
            padded = ((row.line, row.cells + [""] * len(names)) for row in rows[top:])
            return [Row(line, [cells[k] for k in columns]) for line, cells in padded]
    return []


def _are_nodes(cells: list[str], below: list[Row]) -> bool:
    """Whether a row starts with names that come again below it."""
    words = {cell for cell in cells[:2] if cell and not is_number(cell)}
    return any(words & set(row.cells) for row in below)


def _is_title(cells: list[str], rows: list[Row], form: str) -> bool:
    """Whether the first row starts with a word and cannot be an edge like the last row."""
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
            "start it with # if it is no edge, or else give --form edges"
        )
    return False


def _whole(cell: str) -> int | None:
    """The number from 0 up that a cell holds, even as NumPy writes it: 2.000e+00."""
    value = number(cell)
    return int(value) if 0 <= value < 2**53 and value.is_integer() else None


def _rudy_nodes(rows: list[Row], form: str) -> int | None:
    """The number of nodes, if the first row is rudy's."""
    line, cells, _ = rows[0]
    edges = rows[1:]
    counts = [count for count in map(_whole, cells) if count is not None]
    if form == "edges" or not len(cells) == len(counts) == 2:
        if form == "rudy":
            raise InputError(f"row {line}: expected the numbers of nodes and of entries")
        return None
    if form == "auto" and not any(len(row.cells) > 2 for row in edges):
        nodes = (_whole(cell) for row in edges for cell in row.cells)
        if counts[1] == len(edges) > 0 and all(k and k <= counts[0] for k in nodes):
            raise InputError(
                f"row {line}: '{' '.join(cells)}' may be an edge, or the numbers of nodes and "
                "edges; say which with --form edges or --form rudy"
            )
        return None
    if counts[1] != len(edges):
        raise InputError(f"row {line}: it announces {counts[1]} edges, but {len(edges)} follow")
    if counts[0] > MAX_VARIABLES:
        raise InputError(f"row {line}: a problem has at most {MAX_VARIABLES} nodes")
    return counts[0]


def _entries(rows: list[Row], allowed: range | None) -> tuple[list[Any], list[Entry]]:
    ends = [cell for row in rows for cell in row.cells[:2]]
    numbers = {cell: whole for cell in set(ends) if (whole := _whole(cell)) is not None}
    numbered = allowed is not None or 2 * sum(cell in numbers for cell in ends) > len(ends)
    nodes: list[Any] = sorted(set(numbers.values())) if numbered else list(dict.fromkeys(ends))
    nodes = nodes if allowed is None else list(allowed)
    if len(nodes) > MAX_VARIABLES:
        raise InputError(f"row {rows[-1].line}: a problem has at most {MAX_VARIABLES} nodes")
    known = set(nodes) - {""}
    entries = []
    for line, cells, _ in rows:
        if len(cells) not in (2, 3) or len(cells) != len(rows[0].cells):
            raise InputError(
                f"row {line}: {len(cells)} cells; every edge needs two nodes, and all or none a "
                "weight"
            )
        pair = [numbers.get(cell) if numbered else cell for cell in cells[:2]]
        for column, node in enumerate(pair):
            if node not in known:
                among = f"from {allowed[0]} to {allowed[-1]}" if allowed else "like the others"
                problem = f"{cells[column][:40]!r} is not a node {among}"
                problem = problem if cells[column] else "the cell is empty"
                raise InputError(f"row {line}, column {column + 1}: {problem}")
        text = cells[2] if cells[2:] else "1"
        if not isfinite(number(text)):
            raise InputError(
                f"row {line}, column 3: the weight {text[:40]!r} is not a finite number"
            )
        entries.append(Entry(pair[0], pair[1], number(text), line))
    return nodes, entries
