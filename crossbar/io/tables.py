"""The one reader of tables. It gives named columns, and leaves their roles to whoever asked."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile, zip_longest

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.io.columns import Column
from crossbar.io.disk import MAX_VALUES
from crossbar.io.heading import Heading, find_heading
from crossbar.io.layout import AmbiguousError, TableLayout
from crossbar.io.rows import CELL_END, SAMPLE, Row, is_number, margin_of, numbers_in, without_margin
from crossbar.io.units import parse_unit, unit_in_name
from crossbar.numeric import Floats, counted

_SAMPLED_CELLS = 30_000
_FEWEST_SAMPLED = 20
_POINT = re.compile(r"(?<![^\0])[+-]?\d*\.\d+(?:[eE][+-]?\d+)?\0")
_COMMA = re.compile(_POINT.pattern.replace(r"\.", ","))
_DECIMAL_COMMA = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}\0)" + _COMMA.pattern)
_SPLIT_THOUSANDS = re.compile(r"(?<=\d\0)0\d\d\0")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, in which any cell may be a number, a word or empty.

    Attributes:
        values: (rows, columns), of which each column's are a view.
        has_header: a row is sure to hold the columns' names, and is no remark.
    """

    source: str
    columns: list[Column]
    values: Floats
    has_header: bool = False

    @classmethod
    def of_numbers(cls, values: Floats, source: str) -> "Table":
        """The table of an array (rows, columns), which has no names."""
        lines = np.arange(1, len(values) + 1)
        numbered = enumerate(values.T, 1)
        return cls(source, [Column(source, k, "", "", (), x, lines) for k, x in numbered], values)


def table_of(rows: Iterable[Row], source: str, layout: TableLayout, separator: str = "\t") -> Table:
    """The table in a file's rows. No row below its heading is dropped, whatever it holds."""
    rows = _of_a_b1500(row for row in rows if row.line > layout.skip)
    rows = _without_repeated_heading(rows)
    top = _sampled(rows)
    # A title may stand to the left of the table.
    margin = margin_of([row for row in top if any(row.cells[1:]) or is_number(row.cells[0])])
    sample = [without_margin(row, margin) for row in top]
    heading = find_heading(sample, layout, source, separator)
    below = (without_margin(row, margin) for row in chain(top, rows) if row.line >= heading.start)
    table = _filled(filter(_is_no_remark, below), heading, margin, source, separator)
    _check_decimal_marks(table, separator)
    return table


def _sampled(rows: Iterator[Row]) -> list[Row]:
    """The next rows: enough to pass an instrument's settings, but fewer of a wide table's."""
    sample = []
    cells = 0
    for row in rows:
        sample.append(row)
        cells += len(row.cells)
        if len(sample) >= (SAMPLE if cells < _SAMPLED_CELLS else _FEWEST_SAMPLED):
            break
    return sample


def _of_a_b1500(rows: Iterator[Row]) -> Iterator[Row]:
    """All the rows; or those that Keysight's B1500 marks as its table, without their marks."""
    sample = _sampled(rows)
    if not any(row.cells[0] == "DataName" for row in sample):
        return chain(sample, rows)
    marked = (row for row in chain(sample, rows) if row.cells[0] in ("DataName", "DataValue"))
    return (row._replace(cells=["", *row.cells[1:]]) for row in marked if row.cells[1:])


def _without_repeated_heading(rows: Iterator[Row]) -> Iterator[Row]:
    """Instruments write the heading again before each sweep, and so does joining two files."""
    sample = _sampled(rows)
    top = list(takewhile(lambda row: row.is_comment or not any(map(is_number, row.cells)), sample))
    # In a lone column, a word that stands twice is more likely a label.
    repeats = {tuple(row.cells) for row in top if len(sample[-1].cells) > 1}
    rest = chain(sample[len(top) :], rows)
    return chain(top, (row for row in rest if not repeats or tuple(row.cells) not in repeats))


def _is_no_remark(row: Row) -> bool:
    """A comment with units may be another table's header, and must be refused as one."""
    marked = (cell for cell in row.cells if set(cell) & set("([_"))
    return not row.is_comment or any(parse_unit(unit_in_name(cell)) for cell in marked)


def _filled(
    data: Iterator[Row], heading: Heading, margin: int, source: str, separator: str
) -> Table:
    """The table with the rows of `data`, of which only the numbers and one text each are kept."""
    first = next(data)
    width = len(heading.names or first.cells)
    lines = []
    texts = []
    numbers = array("d")
    for row in chain([first], data):
        missing = width - len(row.cells)
        # Between spaces, nothing shows which of the cells is missing.
        if missing < 0 or (missing and separator == " "):
            raise AmbiguousError(
                f"{source}, row {row.line}: {counted(len(row.cells), 'cell')}, but the table has "
                f"{width}; give every row the same number, and quote a label that has spaces",
                Advice("; or give {skip} if the table starts here", skip=row.line - 1),
            )
        if len(numbers) > MAX_VALUES:
            raise InputError(f"{source}: it holds over {MAX_VALUES} values; split it into parts")
        text = CELL_END.join(row.cells) + CELL_END * missing
        lines.append(row.line)
        texts.append(CELL_END * margin + text + CELL_END)
        numbers.fromlist(numbers_in(text))

    values = np.frombuffer(numbers).reshape(-1, width)
    places = np.array(lines)
    titles = [(" " if separator == " " else "\t").join(row.cells) for row in heading.titles]
    for index, name in enumerate(heading.names):
        if name.lower() in (
            "unit",
            "units",
        ):  # Such a column speaks for the others, as a title does.
            units = dict.fromkeys(text.split(CELL_END)[margin + index] for text in texts)
            titles += [f"({unit})" for unit in units]
    shared = tuple(titles)
    columns = []
    described = zip_longest(heading.names or [""] * width, heading.units[:width], fillvalue="")
    for index, (name, unit) in enumerate(described):
        unit = unit or (name and unit_in_name(name))
        columns.append(
            Column(source, margin + index + 1, name, unit, shared, values[:, index], places, texts)
        )
    return Table(source, columns, values, any(heading.names) and not heading.may_be_prose)


def _check_decimal_marks(table: Table, separator: str) -> None:
    """Refuse commas that may part thousands, which would make a number 1,000 times too small."""
    column = table.columns[0]

    def first_cell(pattern: re.Pattern[str]) -> str:
        for line, text in zip(column.lines, column.texts, strict=True):
            if found := pattern.search(text):
                number = text.count(CELL_END, 0, found.start()) + 1
                return f"row {line}, column {number}: {found[0][:-1]!r}"
        return ""

    # Rows of pixels are longer, and may have leading zeros.
    if separator == "," and len(table.columns) < 4 and (cell := first_cell(_SPLIT_THOUSANDS)):
        raise InputError(f"{table.source}, {cell} looks like thousands; use no thousands separator")
    if not any("," in text for text in column.texts) or not (cell := first_cell(_COMMA)):
        return
    if any("." in text for text in column.texts) and (point := first_cell(_POINT)):
        raise InputError(
            f"{table.source}, {cell} has a comma, but {point} a point; use one decimal mark"
        )
    if separator != ";" and not first_cell(_DECIMAL_COMMA):
        raise InputError(
            f"{table.source}, {cell} has a comma that may mark decimals or thousands; use a "
            "decimal point, and no thousands"
        )
