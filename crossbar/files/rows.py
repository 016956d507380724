"""Text split into rows of cells by the `csv` module, and what a single cell is."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crossbar.errors import InputError

SAMPLE = 200
"""The rows at the top of a file that decide how all of it is read."""
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.I)
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " "})
# Neither a spreadsheet's #N/A or #DIV/0!, nor a label such as #1 before its numbers.
_COMMENT = re.compile(
    r"\s*\"?#(?!N/A|[A-Z/0]+[!?]|[^\s,;|]*[,;|\t][-+.,;|\deE\s]+$|\d+ [-+.\d ]+$)"
)


class Row(NamedTuple):
    """The cells of a row, its number in the file from 1, and whether it starts with a quote."""

    line: int
    cells: list[str]
    quoted: bool = False


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number(cell: str) -> float:
    """The value of a cell with a decimal point or comma; NaN if it is no number."""
    return float(cell.replace(",", ".")) if is_number(cell) else float("nan")


def plainly_spelt(text: str) -> str:
    """Text with a typographic minus and no-break spaces as their plain forms."""
    return text if text.isascii() else text.translate(_SPELLINGS)


def trimmed(raw: list[str]) -> list[str]:
    """A row's cells without spaces around them, and without the empty ones at its end."""
    cells = list(map(str.strip, raw))
    while cells and not cells[-1].strip(",;"):
        cells.pop()
    if cells:
        cells[-1] = cells[-1].rstrip(";")
    return cells


def lines(text: str) -> Iterator[str]:
    """The lines one by one, with comments as empty ones."""
    for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text):
        yield "\n" if _COMMENT.match(found[0]) else plainly_spelt(found[0])


def separator_of(text: str, skip: int = 0) -> str:
    """The first of tab, semicolon, bar and comma in the sample's last row of data; else a space."""
    sample = list(islice(filter(str.strip, islice(lines(text), skip, None)), SAMPLE))
    data = [line for line in sample if re.search(r"[-+\d]", line)] or sample
    last = re.sub(r'"[^"]*"', "0", data[-1].strip().rstrip(";")) if data else ""
    separator = next((each for each in "\t;|," if each in last), " ")
    # Spaces win over a decimal comma, or a stray tab, if only they leave nothing but numbers.
    spaced = all(map(is_number, last.split()))
    return " " if spaced and not all(map(is_number, trimmed(last.split(separator)))) else separator


def text_rows(text: str, separator: str, source: str) -> Iterator[Row]:
    """The rows that hold anything, one by one."""
    raw = ""

    def remembered() -> Iterator[str]:
        nonlocal raw
        for raw in lines(text):
            yield raw.replace("\t", " ") if separator == " " else raw

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in filter(None, map(trimmed, reader)):
            yield Row(reader.line_num, cells, raw.startswith('"'))
    except csv.Error as error:
        raise InputError(f"{source}, row {reader.line_num}: not a table: {error}") from None


def margin_of(rows: list[Row]) -> int:
    """The number of columns on the left that are empty in all the rows."""
    return min((next(k for k, cell in enumerate(row.cells) if cell) for row in rows), default=0)


def without_margin(row: Row, margin: int) -> Row:
    return row._replace(cells=row.cells[margin:]) if margin and not any(row.cells[:margin]) else row
