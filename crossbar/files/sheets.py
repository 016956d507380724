"""Excel workbooks, as the rows of text that a table is read from."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from crossbar.errors import InputError, unknown
from crossbar.files.arrays import damaged
from crossbar.files.disk import MAX_TEXT_BYTES, read_bytes
from crossbar.files.rows import Row, is_number, plainly_spelt, trimmed

WORKBOOKS = (".xlsx", ".xlsm")
MAX_CELLS = 2**24


def read_sheet(path: Path, name: str = "", numeric: bool = False) -> list[Row]:
    """The rows of the sheet called `name`, or of the only one that holds anything.

    Args:
        numeric: only numbers are wanted, so a sheet of notes without any does not count.
    """
    from openpyxl import load_workbook

    data = read_bytes(path, MAX_TEXT_BYTES)
    with damaged(path, "workbook (.xlsx)"):
        archive = ZipFile(BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: it unpacks to over {MAX_TEXT_BYTES >> 20} MiB; use .npy")
        values, formulas = (
            load_workbook(BytesIO(data), read_only=True, data_only=stored)
            for stored in (True, False)
        )
        # XlsxWriter stores 0 for every formula, and asks the next program to work them out.
        stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        unknown_values = (None, 0) if stale else (None,)
        titles = [sheet.title for sheet in values.worksheets]
        if name and name not in titles:
            raise InputError(f"{path}: {unknown('sheet', name, titles)}")
        sheets = {
            title: rows
            for title in ([name] if name else titles)
            if (rows := _rows(values[title], formulas[title], unknown_values, path))
        }
    if numeric:
        sheets = {
            k: v for k, v in sheets.items() if any(is_number(c) for row in v for c in row.cells)
        }
    if len(sheets) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, sheets))} all hold something; "
            f"name one, as {path}:{next(iter(sheets))}"
        )
    return next(iter(sheets.values()), [])


def _rows(values: Any, formulas: Any, unknown_values: tuple[object, ...], path: Path) -> list[Row]:
    rows, count = [], 0
    # Some programs write a wrong size, and the rows past it would be lost.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for number, (stored, typed) in enumerate(zip(values.values, formulas.values, strict=True), 1):
        if (count := count + len(stored) + 1) > MAX_CELLS:
            raise InputError(f"{path}: it has over {MAX_CELLS} cells; save it as .npy")
        for column, (value, formula) in enumerate(zip(stored, typed, strict=True), 1):
            if value in unknown_values and formula != value:
                raise InputError(
                    f"{path}, row {number}, column {column}: this formula has no stored value; "
                    "save the workbook from a spreadsheet program, or paste it as values"
                )
        cells = (int(value) if isinstance(value, bool) else value for value in stored)
        texts = trimmed(["" if cell is None else plainly_spelt(str(cell)) for cell in cells])
        if texts and not texts[0].startswith("# "):  # a comment
            rows.append(Row(number, texts))
    return rows
