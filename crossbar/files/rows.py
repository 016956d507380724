"""Text split into rows of cells, whichever separator it has."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crossbar.errors import InputError

SIGNS = {"+": "1", "-": "-1"}
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.I)
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " "})
# A spreadsheet's #N/A or #DIV/0! is a bad value, not a comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
_SAMPLE = 50


class Row(NamedTuple):
    """The cells of a row, and its number in the file, from 1."""

    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def all_numbers(cells: list[str]) -> bool:
    return bool(cells) and all(map(is_number, cells))


def text_rows(text: str, source: str) -> tuple[list[Row], str]:
    """The rows that hold anything, and the separator that makes most numbers of them."""
    separator = max(_SEPARATORS, key=lambda each: _fit(text, each))
    try:
        return list(split(text, separator)), separator
    except csv.Error as error:
        raise InputError(f"{source}: not a table: {error}") from None


def label_rows(text: str) -> list[Row]:
    """The rows of a text that has a single column, which may hold spaces; else none."""
    rows = []
    try:
        for line, cells in split(text, ","):
            if len(cells) > 1 or re.search(r"[;\t]", cell := cells[0].rstrip(";")):
                return []
            rows.append(Row(line, [cell]))
    except csv.Error:
        return []
    return rows


def without_margin(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows without the columns on the left that are empty in all of them, and how many."""
    starts = (next(k for k, cell in enumerate(row.cells) if cell) for row in rows)
    margin = min(starts, default=0)
    return [Row(line, cells[margin:]) for line, cells in rows] if margin else rows, margin


def tidy(raw: list[str]) -> list[str]:
    """A row's cells in plain spelling, without the empty ones at its end; none for a comment."""
    cells = [(cell if cell.isascii() else cell.translate(_SPELLINGS)).strip() for cell in raw]
    while cells and not cells[-1].strip(",;"):
        cells.pop()
    if cells and cells[-1] in SIGNS and all(cell in SIGNS for cell in cells[1:]):
        cells = [SIGNS.get(cell, cell) for cell in cells]
    elif cells and is_number(bare := cells[-1].rstrip(";")):
        cells[-1] = bare
    return [] if cells and _COMMENT.match(cells[0]) and not all_numbers(cells[1:]) else cells


def split(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything. Raises `csv.Error`."""
    if separator == " ":
        text = text.replace("\t", " ")
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, cells) for cells in map(tidy, reader) if cells)


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How well a separator splits the first rows: into rows of numbers, and into many of them."""
    try:
        rows = [row.cells for row in islice(split(text, separator), _SAMPLE)]
    except csv.Error:
        return 0, 0
    # A cell that holds another separator between digits was not split where it should be.
    unsplit = re.compile(r"\d\s*[;\t|]\s*[-+\d]|\d +[-+]?\d|\d,\s+[-+\d]|\d,[-+]|,\d+,")
    clean = [row for row in rows if not any(not is_number(c) and unsplit.search(c) for c in row)]
    counts = [
        sum(is_number(c) or set(c) in ({"+"}, {"-"}, {"+", "-"}) for c in row) for row in clean
    ]
    return sum(map(bool, counts)), sum(counts)
