"""A chip's parts list: a row for each cell, into which users may type their measurements."""

from typing import IO

import numpy as np

from crossbar.chips.chip import Chip, Tile
from crossbar.hardware.parts_list import COLUMNS
from crossbar.numeric import Floats


def field_numbers(chip: Chip) -> dict[str, int]:
    """What the columns `layer` and `source` call each field, as a netlist does."""
    return {field.name: number for number, field in enumerate(chip.network.fields, 1)}


def write_parts(chip: Chip, file: IO[bytes]) -> None:
    """Write the list to an open file."""
    file.write(f"{','.join(COLUMNS)}\n".encode())
    row_format = "%d," * (len(COLUMNS) - 2) + "%.12g,%.12g"
    for tile in chip.tiles:
        np.savetxt(file, _rows(chip, tile), row_format)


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
