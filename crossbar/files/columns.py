"""Where a table's data starts, and which of its columns are an index, labels and values.

These are the rules of docs/files.md, in their order. They see only a sample, the first rows of the
file. The sample's last row is the surest to be data, so the others are compared with it as `last`.
"""

import re
from typing import NamedTuple

from crossbar.errors import InputError
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.rows import Row, is_number, number
from crossbar.files.units import is_units_row

LABEL_NAMES = ("label", "labels", "class", "species", "letter", "category", "name")
INDEX_NAME = re.compile(r"|unnamed: \d+|index|id|row|#", re.I)
_LINES = "([wbs]l|(word|bit|source) ?line|row|col|column)s?"
_LINES_CORNER = re.compile(rf"{_LINES} ?[/\\] ?{_LINES}", re.I)
_MEANT_AS_NUMBER = re.compile(
    r"[-+.\[(]*\d.*|#[A-Z/0]+[!?]?|[-+?]*|n/?a|nan|null|none|open|short|o\.?l|ovfl?|overflow|err(or)?",
    re.I,
)
"""What stands where a number should: 4k7, 10u, #DIV/0!, or an instrument's word for no reading."""
_ENDS_IN_A_VALUE = re.compile(r"[\s:=;][-+]?[\d.]+$")


class Columns(NamedTuple):
    """What a table's columns are, counted from 0, and where its data starts.

    Attributes:
        start: the index, among the rows, of the first row of data.
        names, units: a header's cell for each column; empty if there is no such row.
        titles: the text above the header.
        left_out: the columns that are an index.
        label: the column of labels, if there is one.
    """

    start: int
    names: list[str]
    units: list[str]
    titles: str
    left_out: list[int]
    label: int | None


class _Heading(NamedTuple):
    """The rows above a table's data. The names and the units are empty if it has no such row."""

    titles: list[Row]
    names: list[str]
    units: list[str]


def find_columns(rows: list[Row], layout: TableLayout, source: str, spaced: bool) -> Columns:
    """The columns of the table that starts with `rows`.

    Args:
        spaced: spaces separate the cells, so each word of a title is a cell too.
    """
    with_numbers = [row for row in rows if any(map(is_number, row.cells))]
    if not with_numbers:
        raise InputError(
            f"{source}: no rows of numbers found; give a table, or glyphs drawn in text"
        )
    last = with_numbers[-1].cells
    start = _first_with_values([row.cells for row in rows], last)
    titles, names, units = _heading(rows[:start], rows[start:], layout, source, spaced)
    if not names and start + 1 < len(rows) and _is_numbered_header(rows[start:], layout, source):
        names = rows[start].cells
        start += 1
    if not names:
        for position, row in enumerate(titles):
            if not _is_title(row.cells, last):
                start = position  # It is a row of data with a mistake in it, to be refused later.
                break

    label = _label_column(names, rows[start:], layout, source)
    index = _index_columns(names, rows[start:], layout, source, label)
    if label is None and layout.label is None and index and not is_number(last[index[0]]):
        label = index.pop(0)  # An index of words serves as the labels if there are no others.
    title_text = " ".join(" ".join(row.cells) for row in titles)
    return Columns(start, names, units, title_text, index, label)


def _number_count(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _word_count(cells: list[str]) -> int:
    return len(cells) - _number_count(cells)


def _first_with_values(rows: list[list[str]], last: list[str]) -> int:
    """The index of the first row that is like the last one, but for a label or an index."""
    first_numeric = next((index for index, cells in enumerate(rows) if is_number(cells[0])), 0)
    if _are_preamble_and_header(rows[:first_numeric], last):
        return first_numeric
    expected = _number_count(last)
    last_has_words = expected < len(last)
    for index, cells in enumerate(rows):
        numbers = _number_count(cells)
        over_an_index = 0 if cells[0] else 1  # pandas leaves that cell of its header empty
        as_wide = len(cells) == len(last) and numbers >= max(expected - 1 - over_an_index, 1)
        labelled = last_has_words and numbers >= expected
        if is_number(cells[0]) or as_wide or labelled:
            return index
    return 0


def _are_preamble_and_header(rows: list[list[str]], last: list[str]) -> bool:
    """Whether the rows are a header, below any of an instrument's settings."""
    if not rows or len(last) < 2:
        return False
    *preamble, header = rows
    if len(header) < len(last) or any(map(_MEANT_AS_NUMBER.fullmatch, header)):
        return False
    looks_like_data = (len(cells) == len(last) and _number_count(cells) > 1 for cells in preamble)
    return not any(looks_like_data)


def _are_names(cells: list[str], last: list[str]) -> bool:
    """Whether the cells hold no number, and over the values at least one proper word."""
    if _number_count(cells):
        return False
    if cells[0].lower() in LABEL_NAMES:
        return True
    over_values = [cell for cell, below in zip(cells, last, strict=False) if is_number(below)]
    return not all(map(_MEANT_AS_NUMBER.fullmatch, over_values or cells))


def _is_title(cells: list[str], last: list[str]) -> bool:
    wordy = _word_count(cells) > _word_count(last) and len(cells) != len(last)
    return _are_names(cells, last) or (wordy and not _MEANT_AS_NUMBER.fullmatch(cells[0]))


def _heading(
    top: list[Row], data: list[Row], layout: TableLayout, source: str, spaced: bool
) -> _Heading:
    """The titles, the names and the units, from the rows `top` above the numbers."""
    if not top or layout.header is False:
        return _Heading(top, [], [])
    width = len(data[0].cells)
    units = []
    if _ends_in_units(top, width, layout, source, spaced):
        units = (top[-1].cells + [""] * width)[:width]
        top = top[:-1]
    names = _header_names(top[-1], data, layout, source, spaced)
    if len(names) != width:
        return _Heading(top, [], [])
    return _Heading(top[:-1], names, units)


def _ends_in_units(
    top: list[Row], width: int, layout: TableLayout, source: str, spaced: bool
) -> bool:
    """Whether the last of the rows above the numbers gives units, below a header."""
    if len(top) < 2:
        return False
    upper = top[-2].cells
    lower = top[-1]
    could_be_title = spaced or _number_count(upper) > 0 or " " in "".join(upper)
    upper_is_header = len(upper) == width and width > 1 and not could_be_title
    if not upper_is_header or layout.header:
        return len(upper) >= max(width, 2) and is_units_row(lower.cells)
    # Only units may stand between a header and its numbers.
    if not is_units_row(lower.cells, other_units=True):
        raise InputError(
            f"{source}, row {lower.line}: this is neither numbers nor units; mend it, or if "
            f"it is the header, give --skip {lower.line - 1}"
        )
    return True


def _header_names(
    row: Row, data: list[Row], layout: TableLayout, source: str, spaced: bool
) -> list[str]:
    """The names in a row above the data. It is a header only if there is one for each column."""
    width = len(data[0].cells)
    names = row.cells
    if names[width:] == ["Comment"]:  # LabVIEW adds this column, which is nearly always empty.
        names = names[:-1]
    if not (layout.header or _are_names(names, data[-1].cells)):
        return []
    if len(names) == width - 1:
        if row.quoted or layout.index:
            return ["", *names]  # R gives its row names no cell.
        if layout.index is None and _counts_rows(data, starts=(0, 1), fewest=3):
            raise _two_readings(source, row.line, "the first column may be an index", "index")
    if layout.header and 1 < len(names) < width and not spaced:
        raise InputError(
            f"{source}, row {row.line}: the header has {len(names)} cells, not {width}"
        )
    if len(names) == width + 1 and not spaced:
        raise InputError(
            f"{source}, row {data[0].line}, column {width + 1}: no value under {names[-1]!r}"
        )
    return names


def _is_numbered_header(rows: list[Row], layout: TableLayout, source: str) -> bool:
    """Whether the first row that has numbers names the columns, as pandas' 0, 1, 2 do."""
    if layout.header is not None:
        return layout.header
    line, cells, _ = rows[0]
    second = rows[1].cells
    if len(cells) != len(second) or len(cells) < 2:
        return False
    words = {cell.lower() for cell in cells} - {cell.lower() for cell in second}
    if words & {*LABEL_NAMES, "index", "id", "row"}:
        return True
    numbers = [cell for cell in cells if is_number(cell)]
    from_0 = _counts_from(0, numbers)
    from_1 = _counts_from(1, numbers)
    if not cells[0]:
        return from_0 or not is_number(second[0]) or _counts_rows(rows[1:], starts=(0, 1), fewest=2)
    if (from_0 or from_1) and _has_slash(cells[0]) and not _has_slash(second[0]):  # such as WL/BL
        return True

    below = {number(cell) for row in rows[1:] for cell in row.cells if is_number(cell)}
    fewest = 3 if below <= {-1, 0, 1} else 2  # Above bits, 0,1 is an ordinary row of data.
    like_pandas = from_0 and len(numbers) >= fewest
    has_fractions = any(value % 1 for value in below)
    like_a_lab_book = from_1 and len(cells) > len(numbers) > 2 and has_fractions
    if like_pandas or like_a_lab_book:
        raise _two_readings(source, line, f"{', '.join(cells[:3])}, ... may be a header", "header")
    return False


def _has_slash(cell: str) -> bool:
    return "/" in cell or "\\" in cell


def _has_corner(names: list[str], data: list[Row]) -> bool:
    """Whether the first name is that of rows and columns, and not a quantity and its unit."""
    if _LINES_CORNER.fullmatch(names[0]):
        return True
    is_numbered = any(_counts_from(start, names[1:]) for start in (0, 1))
    return _has_slash(names[0]) and is_numbered and _counts_rows(data, starts=(0, 1), fewest=2)


def _counts_from(start: int, cells: list[str]) -> bool:
    return cells == [str(count) for count in range(start, start + len(cells))]


def _counts_rows(data: list[Row], starts: tuple[int, ...], fewest: int) -> bool:
    """Whether the first column counts up from one of `starts`, over at least `fewest` rows."""
    column = [row.cells[0] for row in data]
    return len(data) >= fewest and any(_counts_from(start, column) for start in starts)


def _label_column(
    names: list[str], data: list[Row], layout: TableLayout, source: str
) -> int | None:
    """The column that is named as the labels, or else a first or last column of words."""
    width = len(data[0].cells)
    if layout.label is not None:
        return layout.label_column(names or [""] * width, source)
    lower_names = [name.lower() for name in names]
    for name in LABEL_NAMES:
        if width > 1 and name in lower_names:
            return lower_names.index(name)
    has_index = layout.index or (names and INDEX_NAME.fullmatch(names[0]))
    first = 1 if has_index else 0
    if width - first < 2:  # Labels would leave no column of values.
        return None
    for column in (first, width - 1):
        cells = [row.cells[column] for row in data if len(row.cells) == width]
        if not _are_labels(cells):
            continue
        if not names and all(map(_ENDS_IN_A_VALUE.search, cells)):
            problem = f"{cells[0][:40]!r} may be a label with a value stuck to it"
            raise AmbiguousError(
                f"{source}, row {data[0].line}, column {column + 1}: {problem}; separate them, or "
                f"give --label {column + 1}"
            )
        return column
    return None


def _are_labels(cells: list[str]) -> bool:
    """Whether a column holds words, and neither numbers nor badly written ones such as 4k7."""
    if _number_count(cells):
        return False
    no_words = len(set(cells)) == 1 or all(re.search(r"\d", cell) for cell in cells)
    return not (no_words and all(map(_MEANT_AS_NUMBER.fullmatch, cells)))


def _index_columns(
    names: list[str], data: list[Row], layout: TableLayout, source: str, label: int | None
) -> list[int]:
    """The columns that only number or name the rows, other than the column `label`."""
    if layout.index is not None or len(data[0].cells) < 2:
        return [0] if layout.index and label != 0 else []
    lower_names = [name.lower() for name in names]
    if "column" in lower_names:  # Rows and columns are addresses here, as in a parts list.
        return []
    if not names and label != 0:
        decimals = all("." in cell for row in data for cell in row.cells[1:] if is_number(cell))
        if _counts_rows(data, starts=(0,), fewest=2 if decimals else 3):
            raise _two_readings(
                source, data[0].line, "0, 1, ... down the first column may be an index", "index"
            )
    index: list[int] = []
    for column, name in enumerate(lower_names):
        if name == "id":  # Id is also a transistor's drain current.
            is_index = _identifies_rows(data, column)
        else:
            is_leading = column == len(index)
            is_corner = column == 0 and _has_corner(names, data)
            names_rows = is_corner or bool(INDEX_NAME.fullmatch(name))
            is_index = name == "name" or (is_leading and names_rows)
        if is_index and column != label:
            index.append(column)
    return index


def _identifies_rows(data: list[Row], column: int) -> bool:
    """Whether a column holds words or whole numbers that are all different."""
    cells = [row.cells[column] for row in data if column < len(row.cells)]
    has_fractions = any(number(cell) % 1 > 0 for cell in cells)
    return len(set(cells)) == len(cells) and not has_fractions


def _two_readings(source: str, line: int, problem: str, option: str) -> AmbiguousError:
    return AmbiguousError(
        f"{source}, row {line}: {problem} or data; say which with --{option} or --no-{option}, "
        "or give each column a name"
    )
