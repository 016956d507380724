"""The numbers of a table, read row by row so that a large one needs no more than its array."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from crossbar.errors import InputError
from crossbar.files.columns import LABEL_NAMES, Columns, find_columns
from crossbar.files.layout import AmbiguousError, Layout
from crossbar.files.rows import SAMPLE, Row, is_number, margin_of, number, without_margin
from crossbar.files.units import unit_of
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

_SIGNS = {"+": "1", "-": "-1"}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def table_of(rows: Iterator[Row], source: str, layout: Layout, separator: str = "\t") -> Patterns:
    """The table in `rows`. A row of data is never dropped: what is not a number is an error."""
    rows = (row for row in rows if row.line > layout.skip)
    sample = list(islice(rows, SAMPLE))
    margin = margin_of(sample)
    rows = (without_margin(row, margin) for row in chain(sample, rows))
    if bits := _holds_bits([without_margin(row, margin) for row in sample], layout):
        rows = map(_with_bits_apart, rows)
    sample = list(islice(rows, SAMPLE))
    columns = find_columns(sample, layout, source, spaced=separator == " ")
    body = _Body(sample[columns.start], columns, margin, separator, source)
    if not body.kept:
        raise InputError(f"{source}: it has no column of values beside its labels or its index")
    data = chain(sample[columns.start :], rows)
    values = np.fromiter(map(body.values, data), (float, (len(body.kept),)))
    values.flags.writeable = False
    body.check_whole(values, layout)
    names = [columns.names[k] for k in body.kept if columns.names]
    units = [columns.units[k] for k in body.kept if columns.units]
    facts = {
        "a header": names,
        "an index left out": columns.left_out,
        f"labels from column {margin + (columns.label or 0) + 1}": body.labels,
        "written as bits": bits,
        "titles passed over": columns.titles,
    }
    return Patterns(
        values,
        tuple(body.labels),
        source=source,
        header=tuple(names),
        places=(np.array(body.lines), np.array(body.kept) + margin + 1),
        units=tuple(unit_of(k, names, units, columns.titles) for k in range(len(body.kept))),
        reading=", ".join(fact for fact, holds in facts.items() if holds),
    )


def labels_of(rows: list[Row]) -> tuple[str, ...]:
    """A lone column, after any index, that is headed as labels or has no number; else nothing."""
    margin = margin_of(rows)
    table = [row.cells[margin:] for row in rows]
    if table and not table[0][0] and all(len(cells) == 2 for cells in table):
        table = [["label"], *(cells[1:] for cells in table[1:])]  # as pandas saves a Series
        if all(is_number(cells[0]) for cells in table[1:]):
            return ()
    if any(len(cells) > 1 for cells in table):
        return ()
    column = [cells[0] for cells in table]
    for start, cell in enumerate(column[:3], 1):
        if cell.lower() in (*LABEL_NAMES, "target", "targets"):
            return tuple(column[start:])
    has_values = any(set(cell) <= {*"+- "} or all(map(is_number, cell.split())) for cell in column)
    return () if has_values else tuple(column)


def _holds_bits(sample: list[Row], layout: Layout) -> bool:
    """Whether the rows are signs, or each is one word of bits, with at most a label before it."""
    data = [row.cells for row in sample if re.fullmatch(r"[-+.,\d]+", row.cells[-1])]
    words = [cells[-1] for cells in data]
    if words and set(words[-1]) <= set(_SIGNS):
        return True
    alone = all(len(cells) == 1 or (len(cells) == 2 and not is_number(cells[0])) for cells in data)
    if not (alone and len(set(map(len, words))) == 1 and set("".join(words)) <= set("01")):
        return False
    if layout.bits is not None:
        return layout.bits
    return len(words[0]) > 3 or any(word[0] == "0" and word[1:] for word in words)


def _with_bits_apart(row: Row) -> Row:
    cells = [
        _SIGNS.get(bit, bit)
        for place, cell in enumerate(row.cells, 1 - len(row.cells))
        for bit in (cell if re.fullmatch(r"[-+]+" if place else r"[-+]+|[01]+", cell) else [cell])
    ]
    return row._replace(cells=cells)


class _Body:
    """Turns the rows of data into numbers, and keeps their labels and their places."""

    def __init__(
        self, first: Row, columns: Columns, margin: int, separator: str, source: str
    ) -> None:
        self._first = first
        self._label = columns.label
        self._headed = bool(columns.names)
        self._margin = margin
        self._separator = separator
        self._source = source
        self.kept = [
            k for k in range(len(first.cells)) if k not in (*columns.left_out, columns.label)
        ]
        self.labels: list[str] = []
        self.lines: list[int] = []
        self._marks: dict[str, tuple[int, int, str]] = {}

    def values(self, row: Row) -> Floats:
        width = len(self._first.cells)
        if len(row.cells) != width:
            raise InputError(
                f"{self._source}, row {row.line}: {len(row.cells)} cells, but row "
                f"{self._first.line} has {width}; every row needs the same number, so quote a "
                "label that has spaces, and pass over a preamble with --skip"
            )
        self.lines.append(row.line)
        if self._label is not None:
            if not row.cells[self._label]:
                raise self._refusal(row.line, self._label, "no label")
            self.labels.append(row.cells[self._label])
        cells = [row.cells[column] for column in self.kept]
        text = "".join(cells)
        if "," in text or ("." in text and "point" not in self._marks) or len(cells) < 4:
            self._note_marks(row)
        try:
            if "_" in text:
                raise ValueError  # Python would read 1_0 as 10
            values = np.array(cells, dtype=float)
        except ValueError:
            values = np.array(list(map(number, cells)))
        if not np.isfinite(values).all():
            raise self._not_a_number(row, self.kept[int(np.isfinite(values).argmin())])
        return values

    def _note_marks(self, row: Row) -> None:
        """Keep the first cell with each kind of decimal mark."""
        for column in self.kept:
            cell = row.cells[column]
            if self._separator == "," and column and re.fullmatch(r"0\d\d", cell):
                problem = f"{cell!r} looks like thousands; use no thousands separator"
                raise self._refusal(row.line, column, problem)
            if "," in cell or "." in cell:
                comma = "thousands" if _MAYBE_THOUSANDS.fullmatch(cell) else "comma"
                self._marks.setdefault("point" if "." in cell else comma, (row.line, column, cell))

    def check_whole(self, values: Floats, layout: Layout) -> None:
        """Refuse what shows only once all the rows are in."""
        marks = self._marks
        if (comma := marks.get("comma") or marks.get("thousands")) and "point" in marks:
            problem = f"{comma[2]!r} has a comma but {marks['point'][2]!r} a point"
            raise self._refusal(*comma[:2], f"{problem}; use one decimal mark")
        if comma and "comma" not in marks and self._separator != ";":
            problem = f"the comma in {comma[2]!r} may mark decimals or thousands"
            raise self._refusal(*comma[:2], f"{problem}; use a decimal point, and no thousands")
        summed = self.labels[2:] and self.labels[-1].lower().rstrip("s:") in ("total", "sum")
        if summed and np.allclose(values[:-1].sum(axis=0), values[-1]):
            raise InputError(f"{self._source}, row {self.lines[-1]}: a total is not a pattern")
        gaps = np.flatnonzero(np.diff(self.lines) > 1)
        heights = set(np.diff([-1, *gaps, len(values) - 1]).tolist())
        in_blocks = gaps.size and len(heights) == 1 and heights != {1} and not self.labels
        if in_blocks and not (self._headed or layout.shape) and np.isin(values, (-1, 0, 1)).all():
            width = values.shape[1]
            raise AmbiguousError(
                f"{self._source}: each block of rows may be one picture, or each row a pattern; "
                f"say which with --shape {width}x{heights.pop()} or --shape {width}x1"
            )

    def _not_a_number(self, row: Row, column: int) -> InputError:
        cell = row.cells[column]
        problem = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
        if re.match(r"[-+.]*\d", cell) and not is_number(cell):
            problem += "; write plain numbers such as 1e-5, and any unit in the header"
        if cell[:1].isalnum() and not is_number(cell) and self._label is None:
            problem += f"; if this column holds labels, give --label {column + 1}"
        elif cell[:1].isalpha() and self._separator == " ":
            problem += "; quote a label that has spaces"
        if row is self._first and not self._headed:
            problem += "; if this row is a header or a preamble, give --header or --skip"
        return self._refusal(row.line, column, problem)

    def _refusal(self, line: int, column: int, problem: str) -> InputError:
        return InputError(
            f"{self._source}, row {line}, column {self._margin + column + 1}: {problem}"
        )
