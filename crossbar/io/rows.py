"""Text split into rows of cells by the `csv` module, and what a single cell is."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from math import nan
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError

CELL_END = "\0"
"""Joins the cells of a row, which take far less memory as one text. No file's text has it."""
SAMPLE = 2000
"""The rows at the top of a file that decide how all of it is read."""
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.I)
_MEANT_AS_NUMBER = re.compile(
    r"[-+.\[(]*\d.*|#[A-Z/0]+[!?]?|[-+?]*|n/?a|nan|null|none|open|short|o\.?l|ovfl?|overflow|err(or)?",
    re.I,
)
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " "})
_NOT_A_COMMENT = re.compile(
    r"""\#N/A | \#[A-Z/0]+[!?]                   # a spreadsheet's error
      | \#[,;|\t]                                # the header of an index
      | \#\d+[,;|\t] | \#[^\s,;|]+[,;|\t]\ ?[-+.]?\d  # a label such as #1, before its cells
      | \#\S+\ [-+.\deE\s]*\d\W*$                # or before numbers between spaces
    """,
    re.VERBOSE,
)


class Row(NamedTuple):
    """The cells of a row, its number in the file from 1, and whether it starts with " or #."""

    line: int
    cells: list[str]
    quoted: bool = False
    is_comment: bool = False


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number(cell: str) -> float:
    """The value of a cell with a decimal point or comma; NaN if it is no number."""
    return numbers_in(cell)[0]


def numbers_in(text: str) -> list[float]:
    """The same for cells that are joined by `CELL_END`, many times faster than one by one."""
    cells = text.replace(",", ".").replace("_", "?").split(CELL_END)  # Python reads 1_0 as 10.
    values: list[float] = []
    unread = map(float, cells)
    while len(values) < len(cells):
        try:
            values.extend(unread)
        except ValueError:  # The values so far are kept, and `unread` goes on after this cell.
            values.append(nan)
    return values


def is_meant_as_number(cell: str) -> bool:
    """Whether a cell stands where a number should: 4k7, #DIV/0!, or a word for no reading."""
    return _MEANT_AS_NUMBER.fullmatch(cell) is not None


def has_fractions(values: ArrayLike) -> bool:
    return bool((np.floor(values) < values).any())


def counts_up(cells: list[str]) -> bool:
    return counts_from(0, cells) or counts_from(1, cells)


def counts_from(start: int, cells: list[str]) -> bool:
    return bool(cells) and all(cell == str(count) for count, cell in enumerate(cells, start))


def plainly_spelt(text: str) -> str:
    """Text with a typographic minus and no-break spaces as plain ones, and é in one form."""
    return text if text.isascii() else normalize("NFC", text.translate(_SPELLINGS))


def trimmed(raw: list[str]) -> list[str]:
    """A row's cells without spaces around them, and without the empty ones at its end."""
    cells = list(map(str.strip, raw))
    while cells and not cells[-1].strip(",;"):
        cells.pop()
    if cells:
        cells[-1] = cells[-1].rstrip(";")
    return cells


def _is_comment(line: str) -> bool:
    start = line[:20].lstrip(' \t"')
    return start.startswith("#") and not _NOT_A_COMMENT.match(line.lstrip(' \t"'))


def lines(text: str) -> Iterator[str]:
    """The lines one by one, each with its ending."""
    return (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def separator_of(text: str, skip: int = 0) -> str:
    """The first of tab, semicolon, bar and comma that parts a number off a row; else a space."""
    line = _last_sampled_line(text, skip)

    def are_numbers(separator: str) -> list[bool]:
        return [is_number(cell) for cell in trimmed(line.split(separator))]

    present = [separator for separator in "\t;|," if separator in line] or [" "]
    fitting = [separator for separator in present if any(are_numbers(separator))]
    best = (fitting or present)[0]
    # Spaces win over a decimal comma, or a stray tab, if only they leave nothing but numbers.
    if all(map(is_number, line.split())) and not all(are_numbers(best)):
        return " "
    return best


def _last_sampled_line(text: str, skip: int) -> str:
    """The last line of the sample that looks like data, with each quoted cell replaced by 0."""
    filled = filter(str.strip, islice(lines(text), skip, None))
    sample = list(islice((line for line in filled if not _is_comment(line)), SAMPLE))
    if not sample:
        return ""
    data = [line for line in sample if re.search(r"[-+\d]", line)] or sample
    return re.sub(r'"[^"]*"', "0", plainly_spelt(data[-1]).strip().rstrip(";"))


def text_rows(text: str, separator: str, source: str) -> Iterator[Row]:
    """The rows that hold anything, one by one."""
    # The csv module drops quotes, so what the line that it read last started with is kept here.
    quoted = False
    is_comment = False

    def prepared() -> Iterator[str]:
        nonlocal quoted, is_comment
        for line in map(plainly_spelt, lines(text)):
            quoted = line.startswith('"')
            is_comment = _is_comment(line)
            if is_comment:  # A lone quote in it would take in the following lines.
                line = line.replace('"', "").lstrip(" \t#")
            yield line.replace("\t", " ") if separator == " " else line

    reader = csv.reader(prepared(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in filter(None, map(trimmed, reader)):
            yield Row(reader.line_num, cells, quoted, is_comment)
    except csv.Error as error:
        raise InputError(f"{source}, row {reader.line_num}: not a table: {error}") from None


def margin_of(rows: list[Row]) -> int:
    """The number of columns on the left that are empty in all the rows."""
    return min(map(_first_filled_column, rows), default=0)


def _first_filled_column(row: Row) -> int:
    return next(column for column, cell in enumerate(row.cells) if cell)


def without_margin(row: Row, margin: int) -> Row:
    """The row without its first `margin` cells, unless it has something in them."""
    if margin and not any(row.cells[:margin]):
        return row._replace(cells=row.cells[margin:])
    return row
