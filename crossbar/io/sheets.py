"""Excel workbooks, as the rows of text that a table is read from."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from crossbar.errors import InputError, Phrase, unknown
from crossbar.io.arrays import damaged
from crossbar.io.disk import MAX_TEXT_BYTES, read_bytes
from crossbar.io.rows import Row, is_number, plainly_spelt, trimmed

WORKBOOKS = (".xlsx", ".xlsm")
MAX_CELLS = 2**24


def read_sheet(path: Path, name: str = "", numeric: bool = False) -> list[Row]:
    """The rows of the sheet called `name`, or of the only one that holds anything.

    Args:
        numeric: only numbers are wanted, so a sheet of notes without any does not count.
    """
    sheets = _filled_sheets(path, name)
    if numeric:
        sheets = {title: rows for title, rows in sheets.items() if _has_numbers(rows)}
    if len(sheets) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, sheets))} all hold something; ",
            Phrase("name one, as {entry}", entry=f"{path}:{next(iter(sheets))}"),
        )
    return next(iter(sheets.values()), [])


def as_text(rows: list[Row]) -> str:
    """The rows with commas between their cells, each in its own line."""
    by_line = {row.line: ",".join(row.cells) for row in rows if not row.is_comment}
    return "\n".join(by_line.get(line, "") for line in range(1, max(by_line, default=0) + 1))


def _has_numbers(rows: list[Row]) -> bool:
    return any(is_number(cell) for row in rows if not row.is_comment for cell in row.cells)


def _filled_sheets(path: Path, name: str) -> dict[str, list[Row]]:
    """The rows of each sheet that holds anything, by title. With a `name`, only that is read."""
    from openpyxl import load_workbook

    data = read_bytes(path, MAX_TEXT_BYTES)
    with damaged(path, "workbook (.xlsx)"):
        archive = ZipFile(BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: it unpacks to over {MAX_TEXT_BYTES >> 20} MiB; use .npy")
        values = load_workbook(BytesIO(data), read_only=True, data_only=True)
        formulas = load_workbook(BytesIO(data), read_only=True, data_only=False)
        # XlsxWriter stores 0 for every formula, and asks the next program to work them out.
        stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        placeholders = (None, 0) if stale else (None,)
        titles = [sheet.title for sheet in values.worksheets]
        if name:
            if name not in titles:
                raise InputError(f"{path}: {unknown('sheet', name, titles)}")
            titles = [name]
        sheets = {}
        for title in titles:
            if rows := _rows(values[title], formulas[title], placeholders, path):
                sheets[title] = rows
    return sheets


def _rows(values: Any, formulas: Any, placeholders: tuple[object, ...], path: Path) -> list[Row]:
    """The rows of one sheet, without empty ones.

    Args:
        values, formulas: the sheet with its stored values, and as it was typed.
        placeholders: what is stored for a formula that was never worked out.
    """
    # Some programs write a wrong size, and the rows past it would be lost.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows = []
    cell_count = 0
    for line, (stored, typed) in enumerate(zip(values.values, formulas.values, strict=True), 1):
        cell_count += len(stored) + 1  # An empty row counts too.
        if cell_count > MAX_CELLS:
            raise InputError(f"{path}: it has over {MAX_CELLS} cells; save it as .npy")
        for column, (value, formula) in enumerate(zip(stored, typed, strict=True), 1):
            if value in placeholders and formula != value:
                raise InputError(
                    f"{path}, row {line}, column {column}: this formula has no stored value; "
                    "save the workbook from a spreadsheet program, or paste it as values"
                )
        cells = trimmed([_cell_text(value) for value in stored])
        if cells:
            is_comment = cells[0].startswith("# ")
            cells[0] = cells[0].removeprefix("# ")
            rows.append(Row(line, cells, is_comment=is_comment))
    return rows


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(int(value))
    return plainly_spelt(str(value))
