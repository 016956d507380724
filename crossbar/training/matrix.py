"""One connection's weights as pulsed cells: reading them both ways, and pulsing them.

Its *lines* are its inputs and then any rows of its biases. Its *channels* are its neurons.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.gains import HEADROOM
from crossbar.chips.life import fabricate, write_cells
from crossbar.chips.plan import TilePlan
from crossbar.chips.pulses.array import Placed, PulsedArray, PulsedGrid, WritingCost
from crossbar.chips.pulses.cells import State, Trains
from crossbar.chips.pulses.verify import write_and_verify
from crossbar.chips.writing import fix_stuck_cells, with_cells_of
from crossbar.networks.links import ALL
from crossbar.numeric import Floats, Ints
from crossbar.training.design import Reach, backward_chip, learning_columns
from crossbar.training.reading import LayerReader, ReadingCost, Solvers

_TIE = 1e-8
"""Of the largest that one weight can add to a net input. Less is an ideal circuit's own error."""


class _OnTile(NamedTuple):
    """The part of the matrix on one tile. Its channel k is pulsed in column 2k."""

    tile: Tile
    array: PulsedArray
    lines: slice
    channels: slice

    @property
    def width(self) -> int:
        return self.channels.stop - self.channels.start

    def pulsed(self, cells: np.ndarray) -> np.ndarray:
        """A view of the pulsed columns of values (rows, columns)."""
        return cells[:, 0 : 2 * self.width : 2]

    def references(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, 1 : 2 * self.width : 2]


class PulsedMatrix:
    """The connection with this index, on a `learning_chip`.

    Args:
        balanced: each reference is set to its own cell's balance point, and not to the nominal one.
        occasion: picks the noise of the pulses.

    Attributes:
        shape: (lines, channels).
        bands: the lines that share tiles.
        step: the weight that one nominal pulse adds.
        ends: the lowest and the highest weight that a nominal cell holds.
        bias_per_weight: the bias that a weight of 1 on every bias row gives; 0 if there are none.
        overranges: the reads that reached the range that ADCs or amplifiers were set for.
    """

    def __init__(
        self,
        chip: Chip,
        index: int,
        reach: Reach,
        solvers: Solvers,
        balanced: bool = False,
        occasion: int = 0,
    ) -> None:
        self._chip = chip
        self._index = index
        self._reach = reach
        self._solvers = solvers
        self._balanced = balanced
        self._link = chip.network.connections[index]
        plans = [
            (tile, plan)
            for tile, plan in zip(chip.tiles, chip.layout.tiles, strict=True)
            if plan.connection == index and len(learning_columns(plan))
        ]
        self._parts = [_part(tile, plan, occasion) for tile, plan in plans]
        placed = [Placed(part.array, part.lines, part.channels) for part in self._parts]
        self._grid = PulsedGrid(placed, spacing=2)
        self.shape = self._grid.shape
        self.inputs = self._link.weights.shape[1]
        bands = (range(part.lines.start, part.lines.stop) for part in self._parts)
        self.bands = list(dict.fromkeys(bands))
        tile, plan = plans[0]
        cell = tile.hardware.cell
        self._weight_per_siemens = float(plan.scales[0]) / (cell.g_max - cell.g_min)
        response = self._parts[0].array.cells.response
        self.step = response.step * self._weight_per_siemens
        self.ends = (np.array([cell.g_min, cell.g_max]) - response.zero) * self._weight_per_siemens
        self.full_scale = chip.network[self._link.source].full_scale
        self.bias_per_weight = (self.shape[0] - self.inputs) * self.full_scale
        self.overranges = 0
        self._clips = bool(tile.hardware.adc.bits or chip.hardware.amplifier_in_use.clamps)
        self._disturbs = bool(tile.hardware.pulse.scheme)
        self._readers: dict[str, LayerReader] = {}

    def twin(self, seed: int) -> "PulsedMatrix":
        """The same connection on other arrays of the same design, with its weights at 0."""
        blank = fabricate(self._chip.layout, seed)
        chip = write_cells(blank, [tile.written for tile in self._chip.tiles])
        twin = PulsedMatrix(chip, self._index, self._reach, self._solvers, self._balanced)
        twin.start_at(np.zeros(self.shape))
        return twin

    def start_at(self, weights: Floats, self_connections: bool = True) -> None:
        """Put these weights, (lines, channels), in the cells, as far as the cells' ends allow.

        Args:
            self_connections: False leaves the diagonal unformed, so that no pulse moves it.
        """
        for part in self._parts:
            cells = part.array.cells
            g = part.tile.target.copy()
            if self._balanced:
                part.references(g)[:] = part.pulsed(cells.balance_points)
            own = weights[part.lines, part.channels]
            part.pulsed(g)[:] = part.references(g) + own / self._weight_per_siemens
            is_pulsed = np.zeros(g.shape, dtype=bool)
            part.pulsed(is_pulsed)[:] = True
            is_fixed = np.arange(g.shape[1]) >= 2 * part.width  # the other field's bias in a BAM
            is_fixed = np.tile(is_fixed, (len(g), 1))
            if not self_connections:
                lines, channels = np.ogrid[part.lines, part.channels]
                part.pulsed(is_fixed)[:] = part.references(is_fixed)[:] = lines == channels
            cells.place(g, with_write_noise=is_pulsed)
            # A reference may have to lie where only its partner can go, so its own ends give way.
            cells.stretch_to(g, ~is_pulsed)
            cells.fix(is_fixed, g)
            fix_stuck_cells(part.array, part.tile)
        self._cells_changed(ALL)

    def resume(self, conductances: Sequence[Floats]) -> None:
        """Give each tile the siemens, (rows, columns), at which its cells were left."""
        for part, g in zip(self._parts, conductances, strict=True):
            # Their write noise may have left them a little beyond their ends.
            part.array.cells.stretch_to(g, np.ones(g.shape, dtype=bool))
            fix_stuck_cells(part.array, part.tile)
        self._cells_changed(ALL)

    @property
    def weights(self) -> Floats:
        """(lines, channels): what the conductances stand for."""
        weights = np.empty(self.shape[::-1])
        every_line = np.ones_like(self._grid.has_changed)
        self._grid.copy_differences(every_line, self._weight_per_siemens, weights)
        return weights.T

    def copy_changed_weights(self, gain: float, out: np.ndarray) -> None:
        """Bring `gain` times the weights, (channels, lines), up to date since the last call."""
        self._grid.copy_differences(self._grid.has_changed, gain * self._weight_per_siemens, out)
        self._grid.has_changed.fill(0)

    def forward(self, inputs: Floats) -> Floats:
        """The net inputs, (reads, channels), with any bias rows driven."""
        nets = self._reader("forward")(inputs)
        self._count_overranges(nets, self._reach.net)
        return nets * (np.abs(nets) > _TIE * self._reach.weight * self.full_scale)

    def backward(self, errors: Floats) -> Floats:
        """Errors (reads, channels) times the weights, (reads, inputs).

        Each read's errors are scaled up to the full drive, as they would else drown in the noise.
        """
        scaled, sizes = at_full_drive(errors)
        sums = self._reader("backward")(scaled)
        self._count_overranges(sums, self._reach.backward)
        return sums * sizes

    def pulse(self, lines: Ints, channels: Ints, counts: Floats) -> None:
        """Give the weights at these places so many pulses each, a column at a time."""
        for part in self._parts:
            rows = lines - part.lines.start
            columns = 2 * (channels - part.channels.start)
            height, width = part.tile.target.shape
            own = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < 2 * part.width)
            if own.any():
                part.array.pulse_places(rows[own] * width + columns[own], counts[own])
        if len(counts):
            self._cells_changed(lines)

    def shrink(self, factor: float, rng: np.random.Generator) -> None:
        """Divide every weight by `factor`, with pulses that are verified.

        Args:
            rng: draws the noise of the reads that verify them.
        """
        for part in self._parts:
            g = part.array.g
            target = g.copy()
            references = part.references(g)
            part.pulsed(target)[:] = references + (part.pulsed(g) - references) / factor
            places = part.pulsed(np.arange(g.size).reshape(g.shape)).reshape(1, -1)
            write_and_verify(part.array, g, target, places, rng)
        self._cells_changed(ALL)

    def pulse_trains(self, on_lines: Trains, on_channels: Trains) -> None:
        """Pulse all the weights at once, wherever a line's and a channel's pulses coincide."""
        self._grid.pulse_trains(on_lines, on_channels)
        self._tell_readers()

    def tiles(self) -> Iterator[Tile]:
        """Its tiles, as the pulses so far have left them."""
        return (with_cells_of(part.tile, part.array) for part in self._parts)

    @property
    def writing_cost(self) -> WritingCost:
        return WritingCost.side_by_side(part.array.cost for part in self._parts)

    @property
    def reading_costs(self) -> list[ReadingCost]:
        return [reader.cost for reader in self._readers.values()]

    def state(self) -> State:
        """A copy of all that its pulses and its reads have changed."""
        return {
            "arrays": [part.array.state() for part in self._parts],
            "readers": {way: reader.state() for way, reader in self._readers.items()},
            "overranges": self.overranges,
        }

    def restore(self, state: State) -> None:
        """Go on from the `state` of the same matrix."""
        for part, own in zip(self._parts, state["arrays"], strict=True):
            part.array.restore(own)
        for way, own in state["readers"].items():
            self._reader(way).restore(own)
        self.overranges = state["overranges"]
        self._cells_changed(ALL)

    def _reader(self, way: str) -> LayerReader:
        """That of the `forward` or the `backward` reads, which is made on first use."""
        if way not in self._readers:
            chip, source, field = self._chip, self._link.source, self._link.target
            if way == "backward":
                chip, source, field = backward_chip(chip, self._index, self._reach), field, source
            cells = {part.tile.number: part.array.cells.g for part in self._parts}
            self._readers[way] = LayerReader(chip, source, field, cells, self._solvers)
        return self._readers[way]

    def _cells_changed(self, lines: np.ndarray | slice) -> None:
        self._grid.has_changed[ALL if self._disturbs else lines] = 1
        self._tell_readers()

    def _tell_readers(self) -> None:
        for reader in self._readers.values():
            reader.cells_changed()

    def _count_overranges(self, sums: Floats, expected: float | None) -> None:
        if self._clips and expected:
            is_beyond = np.abs(sums) > 0.99 * HEADROOM * expected
            if np.count_nonzero(is_beyond):
                self.overranges += int(is_beyond.any(axis=1).sum())


def at_full_drive(values: Floats) -> tuple[Floats, Floats]:
    """Values (reads, lines) with each read's largest scaled to ±1; and those sizes, (reads, 1)."""
    sizes = np.abs(values).max(axis=1, keepdims=True)
    return values / (sizes + (sizes == 0)), sizes


def _part(tile: Tile, plan: TilePlan, occasion: int) -> _OnTile:
    channels = plan.columns.neuron[learning_columns(plan)]
    array = PulsedArray(tile.written, tile.hardware, tile.seed, tile=tile.number, occasion=occasion)
    return _OnTile(tile, array, _span(plan.rows.neuron), _span(channels))


def _span(consecutive: Ints) -> slice:
    return slice(int(consecutive[0]), int(consecutive[-1]) + 1)
