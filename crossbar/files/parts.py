"""A chip's parts list: a row for each cell, into which users may type their measurements."""

import os
import re
from io import BytesIO

import numpy as np

from crossbar.chips.chip import Chip, Tile
from crossbar.errors import InputError
from crossbar.files.disk import PathLike, read_bytes, write_bytes
from crossbar.hardware.parts_list import COLUMNS
from crossbar.numeric import Floats

_OUR_HEADER = re.compile(rb"tile,row,column,([a-z_]+,)*target_S,actual_S")
_AT_TARGET = re.compile(rb"(?:-?\d+,)+([^,]+),\1")


def field_numbers(chip: Chip) -> dict[str, int]:
    """What the columns `layer` and `source` call each field, as a netlist does."""
    return {field.name: number for number, field in enumerate(chip.network.fields, 1)}


def write_parts(chip: Chip, path: PathLike, overwrite: bool) -> None:
    """Write the list. Without `overwrite`, a file that may hold measurements is left alone."""
    listing = BytesIO()
    listing.write(f"{','.join(COLUMNS)}\n".encode())
    row_format = "%d," * (len(COLUMNS) - 2) + "%.12g,%.12g"
    for tile in chip.tiles:
        np.savetxt(listing, _rows(chip, tile), row_format)
    if os.path.isfile(path) and not overwrite:
        existing = read_bytes(path)
        if existing != listing.getvalue() and _may_hold_measurements(existing):
            raise InputError(
                f"{path} exists and may hold your measurements; name another file, or replace it "
                "with --overwrite"
            )
    write_bytes(path, listing.getvalue())


def _rows(chip: Chip, tile: Tile) -> Floats:
    """(cells, columns). A neuron of 0 stands for the line of a bias, or for a reference column."""
    plan = chip.layout.tiles[tile.number]
    numbers = field_numbers(chip)
    channels, inputs = plan.link.weights.shape
    rows, columns = np.indices(tile.target.shape)

    neurons = np.zeros(tile.target.shape[1])
    neurons[plan.columns.line] = np.where(
        plan.columns.neuron < channels, plan.columns.neuron + 1, 0
    )
    if tile.hardware.mapping.scheme == "offset":
        neurons[-1] = 0
    column_signs = np.zeros(tile.target.shape[1])
    column_signs[plan.columns.line] = np.sign(plan.columns.sign)
    values = np.broadcast_arrays(
        tile.number + 1,
        rows + 1,
        columns + 1,
        numbers[plan.link.target],
        neurons,
        numbers[plan.link.source],
        np.where(plan.rows.neuron < inputs, plan.rows.neuron + 1, 0)[:, None],
        np.outer(plan.rows.sign, column_signs),
        0 if tile.pulses is None else tile.pulses,
        tile.target,
        tile.g,
    )
    return np.stack(values, axis=-1).reshape(-1, len(COLUMNS))


def _may_hold_measurements(contents: bytes) -> bool:
    """False only for an empty file, or a parts list in which every cell is at its target."""
    if not contents:
        return False
    header, *rows = contents.splitlines()
    return not (_OUR_HEADER.fullmatch(header) and all(map(_AT_TARGET.fullmatch, rows)))
