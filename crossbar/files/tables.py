"""The numbers of a table, read row by row so that a large one needs no more than its array."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.files.columns import INDEX_NAME, LABEL_NAMES, Columns, find_columns
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.rows import SAMPLE, Row, is_number, margin_of, number, without_margin
from crossbar.files.units import units_of
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats, counted

_SIGNS = {"+": "1", "-": "-1"}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
AS_BITS = "written as bits"
"""What `Patterns.reading` says of a lone column of words such as 0110."""


def table_of(
    rows: Iterator[Row], source: str, layout: TableLayout, separator: str = "\t", comments: str = ""
) -> Patterns:
    """The table in `rows`. A row of data is never dropped: what is not a number is an error.

    Args:
        comments: the comment lines at the top of the file, which may give a unit.
    """
    rows = (row for row in rows if row.line > layout.skip)
    sample = list(islice(rows, SAMPLE))
    margin = margin_of(sample)
    rows = (without_margin(row, margin) for row in chain(sample, rows))
    if sample and _is_signs(sample[-1].cells[margin:]):
        rows = map(_with_signs_as_numbers, rows)
    sample = list(islice(rows, SAMPLE))
    columns = find_columns(sample, layout, source, spaced=separator == " ")
    reader = _RowReader(sample[columns.start :], columns, margin, separator, source, layout.bits)
    if not reader.value_columns:
        raise InputError(f"{source}: it has no column of values beside its labels or its index")
    data = chain(sample[columns.start :], rows)
    size = len(reader.column_of_value)
    values = np.fromiter(map(reader.read, data), (float, (size,)))
    values.flags.writeable = False
    reader.check_table(values, layout)

    names = reader.over_values(columns.names)
    units = reader.over_values(columns.units)
    # The header's cell above an index or the labels may give the unit of the whole table.
    corner = columns.names[0] if columns.names and 0 not in reader.value_columns else ""
    return Patterns(
        values,
        tuple(reader.labels),
        source=source,
        header=tuple(names),
        places=(np.array(reader.lines), np.array(reader.column_of_value) + margin + 1),
        units=units_of(size, names, units, f"{comments} {columns.titles} {corner}"),
        reading=_reading(columns, margin, reader.bits),
    )


def _reading(columns: Columns, margin: int, bits: bool) -> str:
    """How the table was read, in words. Its columns are counted from 1, with the margin."""
    facts = []
    if columns.titles:
        facts.append("titles passed over")
    if columns.names:
        facts.append("a header")
    if columns.left_out:
        left_out = " and ".join(str(margin + column + 1) for column in columns.left_out)
        facts.append(f"column {left_out} left out as an index")
    if columns.label is not None:
        facts.append(f"labels from column {margin + columns.label + 1}")
    if bits:
        facts.append(AS_BITS)
    return ", ".join(facts)


def labels_of(rows: list[Row]) -> tuple[str, ...]:
    """The labels in a table that holds nothing else; or none, if it holds values.

    They are a lone column, after any index, that is headed as labels or has no number.
    """
    margin = margin_of(rows)
    table = [row.cells[margin:] for row in rows]
    if table and INDEX_NAME.fullmatch(table[0][0]) and all(len(cells) == 2 for cells in table):
        name, *column = (cells[1] for cells in table)
        are_values = name.lower() not in LABEL_NAMES and all(map(is_number, column))
        return () if are_values else tuple(column)
    if any(len(cells) > 1 for cells in table):
        return ()
    column = [cells[0] for cells in table]
    for index, cell in enumerate(column[:3]):  # The header may be below a title or two.
        if cell.lower() in (*LABEL_NAMES, "target", "targets"):
            return tuple(column[index + 1 :])
    return () if any(map(_holds_values, column)) else tuple(column)


def _holds_values(cell: str) -> bool:
    """Whether a cell is signs or numbers, perhaps with spaces between them."""
    return set(cell) <= {"+", "-", " "} or all(map(is_number, cell.split()))


def _is_signs(cells: list[str]) -> bool:
    """Whether a row is nothing but + and -, after any label."""
    has_label = not set(cells[0]) <= set(_SIGNS)
    signs = "".join(cells[1:] if has_label else cells)
    return len(signs) > 1 and set(signs) <= set(_SIGNS)


def _with_signs_as_numbers(row: Row) -> Row:
    cells = []
    for cell in row.cells:
        if cell and set(cell) <= set(_SIGNS):
            cells += [_SIGNS[sign] for sign in cell]
        else:
            cells.append(cell)
    return row._replace(cells=cells)


def _holds_bits(words: list[str], headed: bool, given: bool | None, source: str) -> bool:
    """Whether a lone column of values holds words of bits. `given` is the user's answer."""
    possible = len(set(map(len, words))) == 1 and set("".join(words)) <= set("01")
    if given and not possible:
        raise InputError(f"{source}: --bits needs a lone column of equally long words of 0 and 1")
    if given is not None:
        return bool(given)
    if not possible or len(words[0]) == 1:
        return False
    has_leading_zero = any(word[0] == "0" for word in words)
    return has_leading_zero or (len(words[0]) > 3 and not headed)


class _Cell(NamedTuple):
    line: int
    column: int
    text: str


class _RowReader:
    """Turns the rows of data into numbers, and keeps their labels and their places in the file.

    Attributes:
        value_columns: the columns that are neither labels nor an index.
        bits: whether the only such column holds words of bits.
        column_of_value: the column that each value of a pattern comes from.
        labels, lines: the label, if any, and the line number of each row that has been read.
    """

    def __init__(
        self,
        sample: list[Row],
        columns: Columns,
        margin: int,
        separator: str,
        source: str,
        bits: bool | None,
    ) -> None:
        self._first = sample[0]
        self._label = columns.label
        self._headed = bool(columns.names)
        self._margin = margin
        self._separator = separator
        self._source = source
        width = len(self._first.cells)
        not_values = (*columns.left_out, columns.label)
        self.value_columns = [column for column in range(width) if column not in not_values]
        words = []
        if len(self.value_columns) == 1:
            (column,) = self.value_columns
            words = [row.cells[column] for row in sample if column < len(row.cells)]
        self.bits = _holds_bits(words, self._headed and width > 1, bits, source)
        self.column_of_value = self.value_columns
        if self.bits:
            self.column_of_value = self.value_columns * len(words[0])
        self.labels: list[str] = []
        self.lines: list[int] = []
        # The first cell with a "point", with a decimal "comma", and with what may be "thousands".
        self._marks: dict[str, _Cell] = {}

    def over_values(self, header: list[str]) -> list[str]:
        """A header's cell for each value; or none, if there is no header or the values are bits."""
        if not header or self.bits:
            return []
        if len(header) <= self.value_columns[-1]:
            raise InputError(
                f"{self._source}: the first row has {counted(len(header), 'cell')}, but row "
                f"{self._first.line} has {len(self._first.cells)}; every row needs the same number"
            )
        return [header[column] for column in self.value_columns]

    def read(self, row: Row) -> Floats:
        """The values of the next row, (size,)."""
        width = len(self._first.cells)
        if len(row.cells) != width:
            raise InputError(
                f"{self._source}, row {row.line}: {counted(len(row.cells), 'cell')}, but row "
                f"{self._first.line} has {width}; every row needs the same number, so quote a "
                "label that has spaces, and pass over a preamble with --skip"
            )
        self.lines.append(row.line)
        if self._label is not None:
            if not row.cells[self._label]:
                raise self._refusal(row.line, self._label, "no label")
            self.labels.append(row.cells[self._label])
        cells = [row.cells[column] for column in self.value_columns]
        text = "".join(cells)
        if self.bits:
            size = len(self.column_of_value)
            if len(text) != size or not set(text) <= set("01"):
                raise self._refusal(row.line, self.value_columns[0], f"expected {size} bits")
            return np.array(list(text), dtype=float)
        # Going through the cells one by one is slow, so most rows are spared it.
        has_new_mark = "," in text or ("." in text and "point" not in self._marks)
        may_split_thousands = len(cells) < 4  # as 1,000 would, in a row too short to be pixels
        if has_new_mark or may_split_thousands:
            self._note_marks(row)
        try:
            if "_" in text:
                raise ValueError  # Python would read 1_0 as 10
            values = np.array(cells, dtype=float)
        except ValueError:
            values = np.array(list(map(number, cells)))
        if not np.isfinite(values).all():
            raise self._not_a_number(row, self.value_columns[int(np.isfinite(values).argmin())])
        return values

    def _note_marks(self, row: Row) -> None:
        """Keep the first cell with each kind of decimal mark."""
        for column in self.value_columns:
            cell = row.cells[column]
            if self._separator == "," and column and re.fullmatch(r"0\d\d", cell):
                problem = f"{cell!r} looks like thousands; use no thousands separator"
                raise self._refusal(row.line, column, problem)
            if "." in cell:
                mark = "point"
            elif "," in cell:
                mark = "thousands" if _MAYBE_THOUSANDS.fullmatch(cell) else "comma"
            else:
                continue
            if mark not in self._marks:
                self._marks[mark] = _Cell(row.line, column, cell)

    def check_table(self, values: Floats, layout: TableLayout) -> None:
        """Refuse what shows only once all the values, (rows, size), are in."""
        self._check_decimal_marks()
        self._check_no_total(values)
        if not (self.labels or self._headed or layout.shape):
            self._check_not_pictures(values)

    def _check_decimal_marks(self) -> None:
        comma = self._marks.get("comma") or self._marks.get("thousands")
        if not comma:
            return
        if "point" in self._marks:
            problem = f"{comma.text!r} has a comma but {self._marks['point'].text!r} a point"
            raise self._refusal(comma.line, comma.column, f"{problem}; use one decimal mark")
        if "comma" not in self._marks and self._separator != ";":
            problem = f"the comma in {comma.text!r} may mark decimals or thousands"
            remedy = "use a decimal point, and no thousands"
            raise self._refusal(comma.line, comma.column, f"{problem}; {remedy}")

    def _check_no_total(self, values: Floats) -> None:
        if len(self.labels) < 3:
            return
        is_called_total = self.labels[-1].lower().rstrip("s:") in ("total", "sum")
        if is_called_total and np.allclose(values[:-1].sum(axis=0), values[-1]):
            raise InputError(f"{self._source}, row {self.lines[-1]}: a total is not a pattern")

    def _check_not_pictures(self, values: Floats) -> None:
        """Refuse two-level rows in equal blocks between blank lines, which may be pictures."""
        block_ends = np.flatnonzero(np.diff(self.lines) > 1)
        heights = set(np.diff([-1, *block_ends, len(values) - 1]).tolist())
        in_equal_blocks = block_ends.size > 0 and len(heights) == 1 and heights != {1}
        if in_equal_blocks and np.isin(values, (-1, 0, 1)).all():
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
        is_common_factor = cell == "*"  # MATLAB prints "1.0e+03 *" above a matrix.
        if row is self._first and not self._headed and not is_common_factor:
            problem += "; if this row is a header or a preamble, give --header or --skip"
        return self._refusal(row.line, column, problem)

    def _refusal(self, line: int, column: int, problem: str) -> InputError:
        return InputError(
            f"{self._source}, row {line}, column {self._margin + column + 1}: {problem}"
        )
