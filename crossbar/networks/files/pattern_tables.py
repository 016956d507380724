"""A table as patterns: which of its columns are an index, labels and values."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from crossbar.errors import Advice, InputError, Phrase
from crossbar.io.columns import Column
from crossbar.io.heading import LABEL_NAMES
from crossbar.io.layout import AmbiguousError, TableLayout
from crossbar.io.rows import (
    Row,
    counts_from,
    counts_up,
    has_fractions,
    is_meant_as_number,
    is_number,
    margin_of,
)
from crossbar.io.tables import Table
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

AS_BITS = "written as bits"
"""What `Patterns.reading` says of a lone column of words such as 0110."""
_INDEX_NAME = re.compile(r"|unnamed: \d+|index|id|row|#", re.I)
_LINES = "([wbs]l|(word|bit|source) ?line|row|col|column)s?"
_LINES_CORNER = re.compile(rf"{_LINES} ?[/\\] ?{_LINES}", re.I)
_ENDS_IN_A_VALUE = re.compile(r"[\s:=;][-+]?[\d.]+$")

Conversion = Callable[[list[Column]], tuple[Floats, str]]
"""Gives the values of columns, (rows, columns), in some unit, and says in words what it did."""


def patterns_of(table: Table, layout: TableLayout, convert: Conversion | None = None) -> Patterns:
    """A pattern from each row. A cell that is no label or index must be a number."""
    label = _label_column(table, layout)
    index = _index_columns(table, layout, label)
    if label is None and layout.label is None and index and not index[0].has_numbers:
        label = index.pop(0)  # An index of words serves as the labels if there are no others.
    # LabVIEW adds a column for comments, which is nearly always empty.
    unused = [each for each in table.columns[-1:] if each.name == "Comment" and not any(each.words)]
    not_values = {label, *index, *unused}
    columns = [each for each in table.columns if each not in not_values]
    if not columns:
        raise InputError(f"{table.source}: it has no column of values beside its labels or index")
    _require_numbers(table, columns, has_labels=bool(label))

    facts = ["titles passed over"] if columns[0].titles else []
    if table.has_header:
        facts.append("a header")
    if index:
        facts.append(f"column {' and '.join(str(x.number) for x in index)} left out as an index")
    if label:
        facts.append(f"labels from column {label.number}")
    names = [each.name for each in columns] if table.has_header else []
    if _holds_bits(table, columns, layout):
        values = np.array([list(word) for word in columns[0].words], dtype=float)
        facts.append(AS_BITS)
        columns *= values.shape[1]
        names = []
    elif convert:
        # The name above an index or the labels may give the unit of the whole table.
        corner = table.columns[0]
        titles = corner.titles if corner is columns[0] else (*corner.titles, corner.name)
        values, conversion = convert([replace(each, titles=titles) for each in columns])
        facts.append(conversion)
    else:
        values = table.values[:, _positions(table, columns)]
    values.flags.writeable = False

    patterns = Patterns(
        values,
        _labels(label, values) if label else (),
        source=table.source,
        header=tuple(names),
        places=(columns[0].lines, np.array([each.number for each in columns])),
        units=tuple("" if convert else each.unit for each in columns),
        reading=", ".join(filter(None, facts)),
    )
    if not (label or table.has_header or layout.shape):
        _refuse_blocks(values, columns[0])
    return patterns


def _positions(table: Table, columns: list[Column]) -> list[int]:
    return [column.number - table.columns[0].number for column in columns]


def _label_column(table: Table, layout: TableLayout) -> Column | None:
    """The column that is named as the labels, or else a first or last column of words."""
    columns = table.columns
    names = [each.name.lower() if table.has_header else "" for each in columns]
    if layout.label is not None:
        position = layout.label_column(names, table.source)
        return None if position is None else columns[position]
    for name in LABEL_NAMES:
        if name in names and len(names) > 1:
            return columns[names.index(name)]
    has_index = layout.index or (table.has_header and _INDEX_NAME.fullmatch(names[0]))
    candidates = columns[1:] if has_index else columns
    for column in (candidates[0], candidates[-1]) if len(candidates) > 1 else ():
        if column.has_numbers or not _are_words(column.words):
            continue
        if not table.has_header and all(map(_ENDS_IN_A_VALUE.search, column.words)):
            raise AmbiguousError(
                f"{column.place(0)}: {column.words[0][:40]!r} may be a label with a value stuck "
                "to it; separate them",
                Advice("; or give {label}", label=columns.index(column) + 1),
            )
        return column
    return None


def _are_words(cells: list[str]) -> bool:
    """Whether cells are not just badly written numbers, such as 4k7, or all one word such as OL."""
    no_words = len(set(cells)) == 1 or all(re.search(r"\d", cell) for cell in cells)
    return not (no_words and all(map(is_meant_as_number, cells)))


def _index_columns(table: Table, layout: TableLayout, label: Column | None) -> list[Column]:
    """The columns that only number or name the rows, other than the `label`."""
    first, *others = table.columns
    if layout.index is not None or not others:
        return [first] if layout.index and first is not label else []
    if not table.has_header:
        fewest = 2 if has_fractions(table.values[:3, 1:]) else 3
        counts = len(first.values) >= fewest and first.texts and counts_from(0, first.words)
        if counts and first is not label:
            raise AmbiguousError(
                f"{first.place(0)}: 0, 1, ... down this column may be an index or data; give each "
                "column a name",
                Advice("; or say which with {index}", index=(True, False)),
            )
        return []
    if any(each.name.lower() == "column" for each in others):
        return []  # Rows and columns are addresses here, as in a parts list.
    index: list[Column] = []
    for position, column in enumerate(table.columns):
        name = column.name.lower()
        if name == "id":  # Id is also a transistor's drain current.
            is_unique = len(set(column.words)) == len(column.words)
            is_index = is_unique and not has_fractions(column.values)
        else:
            names_rows = _INDEX_NAME.fullmatch(name) or (column is first and _has_corner(table))
            is_index = name == "name" or (position == len(index) and bool(names_rows))
        if is_index and column is not label:
            index.append(column)
    return index


def _has_corner(table: Table) -> bool:
    """Whether the first name is that of rows and columns, and not a quantity and its unit."""
    first, *others = table.columns
    both_count = counts_up(first.words) and counts_up([each.name for each in others])
    has_slash = "/" in first.name or "\\" in first.name
    return bool(_LINES_CORNER.fullmatch(first.name)) or (
        has_slash and both_count and len(first.words) > 1
    )


def _require_numbers(table: Table, columns: list[Column], has_labels: bool) -> None:
    """Refuse the first cell that is no number, and say if its column could be the labels."""
    is_bad = ~np.isfinite(table.values)[:, _positions(table, columns)]
    if not is_bad.any():
        return
    _, position = np.argwhere(is_bad)[0]
    column = columns[position]
    bad_cells = list(compress(column.words, is_bad[:, position]))
    may_be_labels = not column.has_numbers or (len(bad_cells) > 1 and _are_words(bad_cells))
    try:
        column.numbers()
    except InputError as error:
        if has_labels or not (may_be_labels and all(column.words)):
            raise
        number = table.columns.index(column) + 1
        advice = Advice("; or give {label} if this column holds labels", label=number)
        raise AmbiguousError(error.args[0], advice) from None


def _holds_bits(table: Table, columns: list[Column], layout: TableLayout) -> bool:
    """Whether a lone column of values holds words of bits."""
    words = columns[0].words if len(columns) == 1 and layout.bits is not False else []
    possible = len(set(map(len, words))) == 1 and set("".join(words)) <= set("01")
    if layout.bits and not possible:
        raise InputError(
            Phrase("{}: {bits} needs a lone column of equal words of 0 and 1", table.source)
        )
    has_leading_zero = any(re.fullmatch("0[01]+", word) for word in words)
    if has_leading_zero and not possible:
        are_unlike = [len(word) != len(words[0]) or not set(word) <= set("01") for word in words]
        if set("".join(words)) <= set("01"):
            columns[0].refuse(np.array(are_unlike), f"expected {len(words[0])} bits")
    is_named = table.has_header and len(table.columns) > 1
    return possible and bool(
        layout.bits or has_leading_zero or (len(words[0]) > 3 and not is_named)
    )


def _labels(column: Column, values: Floats) -> tuple[str, ...]:
    labels = column.words
    if "" in labels:
        raise InputError(f"{column.place(labels.index(''))}: no label")
    is_called_total = len(labels) > 2 and labels[-1].lower().rstrip("s:") in ("total", "sum")
    if is_called_total and np.allclose(values[:-1].sum(axis=0), values[-1]):
        raise InputError(f"{column.source}, row {column.lines[-1]}: a total is not a pattern")
    return tuple(labels)


def _refuse_blocks(values: Floats, column: Column) -> None:
    """Refuse two-level rows in equal blocks between blank lines, which may be pictures."""
    block_ends = np.flatnonzero(np.diff(column.lines) > 1)
    heights = set(np.diff([-1, *block_ends, len(values) - 1]).tolist())
    in_equal_blocks = block_ends.size > 0 and len(heights) == 1 and heights != {1}
    if in_equal_blocks and np.isin(values, (-1, 0, 1)).all():
        width = values.shape[1]
        raise AmbiguousError(
            f"{column.source}: each block of rows may be one picture, or each row a pattern; put "
            "each pattern in one row, with no blank lines",
            Advice("; or say which with {shape}", shape=(f"{width}x{heights.pop()}", f"{width}x1")),
        )


def with_signs_as_numbers(rows: Iterable[Row]) -> Iterator[Row]:
    """Rows such as `A +-+`, which are nothing but signs after any label, as 1 and −1."""
    for row in rows:
        label = row.cells[:1] if row.cells[0].strip("+-") else []
        signs = "".join(row.cells[len(label) :])
        if len(signs) > 1 and not signs.strip("+-"):
            row = row._replace(cells=label + [f"{sign}1" for sign in signs])
        yield row


def labels_of(rows: Iterable[Row]) -> tuple[str, ...]:
    """The labels in a file that holds nothing else; or none, if it holds values.

    They are a lone column, after any index, that is headed as labels or has no number.
    """
    rows = [row for row in rows if not row.is_comment]
    margin = margin_of(rows)
    table = [row.cells[margin:] for row in rows]
    if table and _INDEX_NAME.fullmatch(table[0][0]) and all(len(cells) == 2 for cells in table):
        name, *column = (cells[1] for cells in table)
        are_values = name.lower() not in LABEL_NAMES and all(map(is_number, column))
        return () if are_values else tuple(column)
    if any(len(cells) > 1 for cells in table):
        return ()
    column = [cells[0] for cells in table]
    for index, cell in enumerate(column[:3]):  # The header may be below a title or two.
        if cell.lower() in (*LABEL_NAMES, "target", "targets"):
            return tuple(column[index + 1 :])
    hold_values = (not cell.strip("+- ") or all(map(is_number, cell.split())) for cell in column)
    return () if any(hold_values) else tuple(column)
