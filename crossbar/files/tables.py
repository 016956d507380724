"""Tables of numbers, as spreadsheets save them and people type them."""

import re

import numpy as np

from crossbar.errors import InputError
from crossbar.files.rows import SIGNS, Row, all_numbers, is_number, text_rows, without_margin
from crossbar.networks.patterns import Patterns

_MISSING = re.compile(r"n/?a|null|none|open|-+|\?", re.I)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LABEL_HEADERS = ("label", "labels", "name", "class", "species", "letter", "id")
_QUANTITY = re.compile(r"[+-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?\s*(?:[fpnuµμmkg]|meg)?[sv%Ω]?", re.I)
# A number with something stuck to it, or a label with the first value stuck to it.
_MERGED = re.compile(r"^[-+.\[(]*\d|^#N/A|^#[A-Z/0]+[!?]|\w\s*[:=]\s*[-+]?\d|\s[-+]\d")


def parse_table(text: str, source: str, bits: bool = True) -> Patterns:
    """The table in a text, whichever separator it has. With `bits`, 0110 is four values."""
    rows, separator = text_rows(text, source)
    return table_of(rows, source, separator, bits)


def table_of(rows: list[Row], source: str, separator: str = "\t", bits: bool = True) -> Patterns:
    """The numbers of a table, with its label column if it has one.

    Titles and a header are rows above the data that hold no number. Anything else that is not a
    number is an error, so that no row is ever dropped.
    """
    rows, margin = without_margin(rows)
    rows = _split_bit_strings(rows) if bits else rows
    first = next((k for k, row in enumerate(rows) if not _is_heading(row, rows[-1])), None)
    if first is None:
        raise InputError(
            f"{source}: no rows of numbers found; give a table of plain numbers, "
            "or glyphs drawn with # and ."
        )
    header, data = rows[first - 1].cells if first else [], rows[first:]
    headed = len(header) == len(data[0].cells) > 1
    if len(data) > 1 and not headed and _numbers_the_columns(data[0].cells, data[1].cells):
        header, data = ["", *data[0].cells[1:]], data[1:]
    _check_shape(data, source)
    width = len(data[0].cells)
    if len(header) == width + 1 and separator != " ":
        raise InputError(
            f"{source}, row {data[0].line}, column {margin + width + 1}: "
            f"no value under {header[-1]!r}"
        )
    label = _label_column(header if len(header) == width else [], data)
    columns = [column for column in range(width) if column != label]
    labels = () if label is None else tuple(row.cells[label] for row in data)
    places = np.array([row.line for row in data]), np.array(columns) + margin + 1
    values = _numbers(data, columns, margin, separator, source)
    if "" in labels and any(labels):
        row = data[labels.index("")].line
        raise InputError(f"{source}, row {row}, column {margin + (label or 0) + 1}: no label")
    summed = len(data) > 2 and labels and labels[-1].lower().rstrip("s:") in ("total", "sum")
    if summed and np.allclose(values[:-1].sum(axis=0), values[-1]):
        raise InputError(f"{source}, row {data[-1].line}: a total is not a pattern; delete it")
    counts = data[0].cells == list(map(str, range(width))) and width > 2 and not header
    if counts and (values[1:] % 1).any():
        raise InputError(
            f"{source}, row {data[0].line}: 0, 1, 2, ... may be a header or data; "
            "delete it if it is a header, or write 0.0 if it is data"
        )
    names = tuple(header[column] for column in columns) if len(header) == width else ()
    return Patterns(values, labels, source=source, header=names, places=places)


def labels_of(rows: list[Row]) -> tuple[str, ...]:
    """A single column that is headed as labels or has no number in it; empty for other rows."""
    rows = without_margin(rows)[0]
    if any(len(row.cells) > 1 for row in rows):
        return ()
    cells = [row.cells[0] for row in rows]
    for start, cell in enumerate(cells[:3], 1):
        if cell.lower() in (*_LABEL_HEADERS, "target", "targets", "category"):
            return tuple(cells[start:])
    return () if any(all_numbers(cell.split()) for cell in cells) else tuple(cells)


def _split_bit_strings(rows: list[Row]) -> list[Row]:
    """Rows such as `0110` or `A +-+-` with a cell for each bit, if no row is anything else."""
    data = [row for row in rows if re.fullmatch(r"[-+]{2,}|[-+.,\d]+", row.cells[-1])]
    strings = [row.cells[-1] for row in data]
    if (
        len(set(map(len, strings))) != 1
        or any(len(row.cells) > 2 or all_numbers(row.cells[:-1]) for row in data)
        or not all(re.fullmatch(r"[01]{2,}|[-+]{2,}", each) for each in strings)
        or all(each[0] == "1" and len(each) < 4 for each in strings)  # 10 or 101 are just numbers
    ):
        return rows
    split = {
        row.line: row.cells[:-1] + [SIGNS.get(bit, bit) for bit in row.cells[-1]] for row in data
    }
    return [Row(row.line, split.get(row.line, row.cells)) for row in rows]


def _numbers_the_columns(first: list[str], second: list[str]) -> bool:
    """Whether a row is a corner and the columns' numbers, as pandas or a lab book has them."""
    from_0, from_1 = (list(map(str, range(k, k + len(second) - 1))) for k in (0, 1))
    if first == ["", *from_0]:
        return True
    corner = not first[0] or (re.search(r"[/\\]", first[0]) and not re.search(r"[/\\]", second[0]))
    return bool(corner and first[1:] in (from_0, from_1) and not is_number(second[0]))


def _stands_for_a_number(word: str) -> bool:
    fortran = re.sub("[dD]", "e", word)
    return bool(_QUANTITY.fullmatch(fortran) or _MISSING.fullmatch(word) or word[0] == "#")


def _is_heading(row: Row, last: Row) -> bool:
    """Whether a row above the data is a title or a header, not data with a mistake in it."""
    words = [cell for cell in row.cells if cell and not is_number(cell)]
    if len(words) == len(list(filter(None, row.cells))):
        return not all(map(_stands_for_a_number, words))
    # A title with a number in it has more words than the data's one label can account for.
    spare = len(words) - (not all_numbers(last.cells))
    return spare > 0 and len(row.cells) != len(last.cells) and row.cells[0] == words[0]


def _check_shape(data: list[Row], source: str) -> None:
    widths = [len(row.cells) for row in data]
    usual = int(np.bincount(widths).argmax()) if len(data) > 2 else widths[0]
    for row, width in zip(data, widths, strict=True):
        if width != usual:
            raise InputError(
                f"{source}, row {row.line}: {width} cells, but row "
                f"{data[widths.index(usual)].line} has {usual}; every row needs the same number"
            )


def _label_column(header: list[str], data: list[Row]) -> int | None:
    """The column that is headed as labels, or a first or last one with no number in it."""
    width = len(data[0].cells)
    names = [name.lower() for name in header]
    for column, name in enumerate(names):
        counts_rows = column == 0 and name in ("", "index", "row") and "column" not in names
        if name in _LABEL_HEADERS or counts_rows:
            return column if width > 1 else None
    for column in (0, width - 1)[: 2 * (width > 1)]:
        cells = [row.cells[column] for row in data]
        merged = any(map(_MERGED.search, cells)) or all(re.search(r"\s[01]$", c) for c in cells)
        merged = merged or all(map(_MISSING.fullmatch, cells))
        if all(cells) and not merged and not any(map(is_number, cells)):
            return column
    return None


def _numbers(
    data: list[Row], columns: list[int], margin: int, separator: str, source: str
) -> np.ndarray:
    cells = [row.cells[column] for row in data for column in columns]

    def refuse(index: int, problem: str) -> InputError:
        row, place = divmod(index, len(columns))
        return InputError(
            f"{source}, row {data[row].line}, column {margin + columns[place] + 1}: {problem}"
        )

    values = np.array([float(c.replace(",", ".")) if is_number(c) else np.nan for c in cells])
    for index in np.flatnonzero(~np.isfinite(values))[:1]:
        cell = cells[index]
        problem = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
        if _QUANTITY.fullmatch(cell) and not is_number(cell):
            problem += "; write plain numbers in SI units, such as 1e-5"
        elif index % len(columns) == 0 and cell[:1].isalnum() and not is_number(cell):
            problem += "; if this column holds labels, give it the header 'label'"
        raise refuse(index, problem)
    for index, cell in enumerate(cells if separator == "," and len(columns) < 4 else ()):
        if index % len(columns) and re.fullmatch(r"0\d\d", cell):
            raise refuse(index, f"{cell!r} looks like thousands; use no thousands separator")
    if commas := [index for index, cell in enumerate(cells) if "," in cell]:
        cell = cells[commas[0]]
        if point := next((each for each in cells if "." in each), None):
            raise refuse(
                commas[0], f"{cell!r} has a comma but {point!r} a point; use one decimal mark"
            )
        if separator != ";" and all(_GROUPED.fullmatch(cells[index]) for index in commas):
            raise refuse(
                commas[0],
                f"the comma in {cell!r} may mark decimals or thousands; "
                "use a decimal point, and no thousands separator",
            )
    return values.reshape(len(data), len(columns))
