"""The two ways to program a tile: by its device's programming error, or pulse by pulse."""

from dataclasses import replace

import numpy as np

from crossbar.chips.chip import Tile
from crossbar.devices.base import Draws
from crossbar.numeric import random_stream
from crossbar.pulses.array import PulsedArray, WritingCost
from crossbar.pulses.verify import write_and_verify


def written_with_errors(tile: Tile, earlier_writes: int) -> Tile:
    """Write every cell, and write again those that a noisy read finds outside their window."""
    cell = tile.hardware.cell
    device = cell.adjusted_device
    compensation = tile.hardware.compensation
    shape = tile.target.shape
    window = compensation.window * (cell.g_max - cell.g_min)
    occasion = f"{tile.number}, write {earlier_writes}" if earlier_writes else tile.number
    vacant = tile.is_vacant
    # A device is never asked for a conductance outside its range, even where there is no cell.
    target = np.where(vacant, cell.g_max, tile.target) if vacant.any() else tile.target
    g = device.write(target, Draws(tile.seed, shape, occasion))
    failing = ~vacant
    for attempt in range(1, compensation.writes):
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


def written_by_pulses(tile: Tile, earlier_writes: int) -> tuple[Tile, WritingCost]:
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
    cost = write_and_verify(array, tile.target, ~tile.is_vacant, rng)
    return with_cells_of(tile, array), cost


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
