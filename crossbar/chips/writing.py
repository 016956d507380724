"""The two ways to program a tile: by its device's programming error, or pulse by pulse."""

from dataclasses import replace

import numpy as np

from crossbar.chips.blocks import LineRoles
from crossbar.chips.chip import Tile
from crossbar.chips.pulses.array import PulsedArray, WritingCost
from crossbar.chips.pulses.verify import write_and_verify
from crossbar.devices.base import Draws
from crossbar.numeric import Ints, random_stream


def written_with_errors(tile: Tile, earlier_writes: int) -> Tile:
    """Write every cell, and write again those that a noisy read finds outside their window."""
    cell = tile.hardware.cell
    device = cell.adjusted_device
    shape = tile.target.shape
    window = tile.hardware.compensation.window * (cell.g_max - cell.g_min)
    occasion = f"{tile.number}, write {earlier_writes}" if earlier_writes else tile.number
    vacant = tile.is_vacant
    # A device is never asked for a conductance outside its range, even where there is no cell.
    target = np.where(vacant, cell.g_max, tile.target) if vacant.any() else tile.target
    g = device.write(target, Draws(tile.seed, shape, occasion))
    failing = ~vacant
    for attempt in range(1, tile.hardware.most_writes):
        draws = Draws(tile.seed, shape, occasion, attempt)
        seen = g * (1 + device.read_noise(g, 0.0) * draws.normal("verify"))
        failing &= np.abs(seen - target) > window
        if not failing.any():
            break
        g = np.where(failing, device.write(target, draws), g)
    if vacant.any():
        g = np.where(vacant, 0, g)
    g.flags.writeable = False
    return replace(tile, written=g, pulses=None)


def written_by_pulses(
    tile: Tile, columns: LineRoles, earlier_writes: int
) -> tuple[Tile, WritingCost]:
    """The same from cells at their lower ends, by pulses."""
    array = PulsedArray(
        np.zeros(tile.target.shape),
        tile.hardware,
        tile.seed,
        tile=tile.number,
        occasion=earlier_writes,
    )
    fix_stuck_cells(array, tile)
    array.cells.fix(tile.is_vacant, 0.0)
    rng = random_stream(tile.seed, "verify", tile.number, earlier_writes)
    lower_ends = np.full(tile.target.shape, tile.hardware.cell.g_min)
    cost = write_and_verify(array, lower_ends, tile.target, _cells_by_weight(tile, columns), rng)
    return with_cells_of(tile, array), cost


def _cells_by_weight(tile: Tile, columns: LineRoles) -> Ints:
    """The cells' flat indices: (2, weights) if they are in pairs, and else (1, cells)."""
    if not tile.hardware.has_pairs:
        return np.flatnonzero(~tile.is_vacant)[None]
    pairs = columns.line[np.lexsort((columns.neuron, -columns.sign))].reshape(2, -1)
    places = np.arange(tile.target.size).reshape(tile.target.shape)
    return np.array([places[:, lines].ravel() for lines in pairs])


def fix_stuck_cells(array: PulsedArray, tile: Tile) -> None:
    """Keep the pulses from changing those."""
    array.cells.fix(tile.faults.stuck_on, tile.hardware.cell.g_max)
    array.cells.fix(tile.faults.stuck_off, tile.hardware.cell.g_min)


def with_cells_of(tile: Tile, array: PulsedArray) -> Tile:
    """The tile as the pulses so far have left it."""
    g = array.g
    pulses = array.pulses.copy()
    g.flags.writeable = False
    pulses.flags.writeable = False
    return replace(tile, written=g, pulses=pulses)
