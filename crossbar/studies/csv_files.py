"""Long tables, as CSV. Places are counted from 1, and no cell starts with users' text."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from io import StringIO
from typing import IO

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.parts_file import write_parts
from crossbar.engines.base import Waveforms
from crossbar.errors import InputError
from crossbar.io.disk import PathLike
from crossbar.io.outputs import Contents, write_file
from crossbar.numeric import Floats
from crossbar.studies.points import Row
from crossbar.studies.solve import Solution


def write_csv(
    table: Chip | Solution | Waveforms | Sequence[Row], path: PathLike, *, overwrite: bool = False
) -> None:
    """Write a row for each of these:

    - a chip's cells: its place, its role, its pulses, and its target and actual siemens;
    - a solution's inputs and cells: the volts on its row and its column, and its amperes;
    - the moments of a loop's waveforms: the time, and the volts at each neuron's input and output;
    - a study's `cases` or `points`: each varied key, and each measure.

    Args:
        overwrite: also replace a file that crossbar did not write, or that has changed since.

    Example:
        >>> crossbar.write_csv(crossbar.program(crossbar.hopfield([[1, -1]])), "parts.csv")
        >>> crossbar.read_patterns("parts.csv").header[-4:]
        ('sign', 'pulses', 'target_S', 'actual_S')
    """
    contents: Contents
    if isinstance(table, Chip):
        contents = partial(write_parts, table)
    elif isinstance(table, Solution):
        contents = partial(_write_nodes, table)
    elif isinstance(table, Waveforms):
        contents = partial(write_columns, [table.columns()])
    elif isinstance(table, Sequence) and table:
        contents = rows_text(table)
    else:
        raise InputError(
            "write_csv takes a chip, a solution, waveforms, or a study's cases or points"
        )
    write_file(path, contents, overwrite)


def write_columns(
    tables: Iterable[Mapping[str, Floats]], file: IO[bytes], numbered_by: str | None = None
) -> None:
    """Write tables of numbers one below another, under the headings of the first.

    Args:
        tables: each has the same headings, and under them columns of one length.
        numbered_by: the heading of a first column that counts the tables from 1, such as probe.
    """
    for number, columns in enumerate(tables, 1):
        if number == 1:
            headings = [numbered_by, *columns] if numbered_by else columns
            file.write(f"{','.join(headings)}\n".encode())
        start = f"{number}," if numbered_by else ""
        row_format = start + ",".join(["%.12g"] * len(columns))
        np.savetxt(file, np.column_stack(list(columns.values())), row_format)


def _write_nodes(solution: Solution, file: IO[bytes]) -> None:
    if (
        solution.row_volts is None
        or solution.column_volts is None
        or solution.cell_currents is None
    ):
        raise InputError("this solution has no node voltages; solve with nodes=True")
    inputs = zip(solution.row_volts, solution.column_volts, solution.cell_currents, strict=True)
    _write_cells(file, "input,row,column,row_V,column_V,cell_A", inputs)


def rows_text(rows: Sequence[Row]) -> str:
    flat = [row["point"] | {key: row[key] for key in row if key != "point"} for row in rows]
    text = StringIO()
    table = csv.DictWriter(text, list(flat[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(flat)
    return text.getvalue()


def _write_cells(file: IO[bytes], header: str, groups: Iterable[Sequence[Floats]]) -> None:
    """A line for each cell of each group: their numbers, then its value in each of the maps."""
    file.write(f"{header}\n".encode())
    for number, maps in enumerate(groups, 1):
        places = np.indices(maps[0].shape).reshape(2, -1).T + 1
        table = np.c_[places, np.reshape(maps, (len(maps), -1)).T]
        np.savetxt(file, table, f"{number},%d,%d" + ",%.12g" * len(maps))
