"""Long tables, as CSV. Places are counted from 1, and no cell starts with users' text."""

import csv
from collections.abc import Iterable, Sequence
from io import StringIO

import numpy as np

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, write_text, writing
from crossbar.hardware.chip import Chip
from crossbar.numeric import Floats
from crossbar.studies.cases import Row
from crossbar.studies.solve import Solution


def write_csv(table: Chip | Solution | Sequence[Row], path: PathLike) -> None:
    """Write a row for each of these:

    - a chip's cells: tile, row, column, and target and actual conductance in siemens;
    - a solution's inputs and cells: the volts on its row and its column, and its amperes;
    - a study's `cases` or `points`: each varied key, and each measure.
    """
    if isinstance(table, Chip):
        _write(path, "tile,row,column,target_S,actual_S", ((t.target, t.g) for t in table.tiles))
    elif isinstance(table, Solution):
        _write_nodes(table, path)
    else:
        _write_rows(table, path)


def _write_nodes(solution: Solution, path: PathLike) -> None:
    if (
        solution.row_volts is None
        or solution.column_volts is None
        or solution.cell_currents is None
    ):
        raise InputError("this solution has no node voltages; solve with nodes=True")
    inputs = zip(solution.row_volts, solution.column_volts, solution.cell_currents, strict=True)
    _write(path, "input,row,column,row_V,column_V,cell_A", inputs)


def _write_rows(rows: Sequence[Row], path: PathLike) -> None:
    flat = [row["point"] | {key: row[key] for key in row if key != "point"} for row in rows]
    table = csv.DictWriter(text := StringIO(), list(flat[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(flat)
    write_text(path, text.getvalue())


def _write(path: PathLike, header: str, groups: Iterable[Sequence[Floats]]) -> None:
    with writing(path) as file:
        file.write(f"{header}\n".encode())
        for number, maps in enumerate(groups, 1):
            places = np.indices(maps[0].shape).reshape(2, -1).T + 1
            table = np.c_[places, np.reshape(maps, (len(maps), -1)).T]
            np.savetxt(file, table, f"{number},%d,%d" + ",%.12g" * len(maps))
