"""What each channel of each tile gives, over what it should give, as test reads find that.

A chip is read with test inputs, and each channel's outputs are fitted to those
that the targets should give. Over many reads, read noise and the ADCs' rounding average out, and
the fit is that of the tile's response to each input alone. So that response is what is used here.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crossbar.circuit.drivers import Drivers
from crossbar.circuit.layer import Bank, LayerCircuit
from crossbar.circuit.readouts.plan import PathPlan, Reading
from crossbar.circuit.reads.banks import settled_bank
from crossbar.circuit.reads.drawn_arrays import drawn_arrays
from crossbar.circuit.reads.groups import Summing, TileGroup, groups_of, sensor_count, spans_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.linear import is_linear
from crossbar.circuit.reads.transfers import Transfers, has_resistive_lines, solve_groups
from crossbar.circuit.sensors import Pairs
from crossbar.numeric import Floats, Ints, random_stream
from crossbar.tensors import Array, columns_of, like, namespace, on_host, to_numpy, without_gradient

_USUAL_SPREAD = 0.2
"""Of the slopes in a tile. A channel whose own fit is much less sure than this takes the tile's."""
_LEAST_SLOPE = 0.005
"""A channel with less does not follow its weights at all, and is left as it is."""
_TEST_READS = 64
"""For cells that are not linear, of which no single response can be had."""


class Slopes(NamedTuple):
    """What tiles give, over what their targets should give.

    Attributes:
        channels: (tiles, channels of a tile).
        tiles: (tiles, 1), for all of each one's channels together.
    """

    channels: Array
    tiles: Array


class ChannelTerms(NamedTuple):
    """Each channel of a stack as a weighted sum of its lines. Both are (tiles, channels, terms)."""

    line: Ints
    gain: Floats

    @classmethod
    def of(cls, channel: Ints, line: Ints, gain: Floats, pairs: Pairs | None) -> "ChannelTerms":
        """From terms (tiles, terms) by rising channel, which are differences if there are pairs."""
        shape = (len(channel), len(np.unique(channel[0])), -1)
        lines, gains = [line], [gain]
        if pairs:
            lines.append(pairs.partner)
            gains.append(-pairs.gain * gain)
        return cls(np.stack(lines, axis=-1).reshape(shape), np.stack(gains, axis=-1).reshape(shape))

    @classmethod
    def planned(cls, reading: Reading) -> "ChannelTerms":
        """In net inputs for an ampere on each line."""
        return cls.of(reading.channel, reading.line, reading.net_per_ampere, reading.pairs)

    @classmethod
    def built(cls, bank: Bank, volts_per_net: float) -> "ChannelTerms":
        """The same as a bank's sensors and sums have it."""
        terms = bank.terms
        line, gain = cls.of(terms.channel, terms.sensor, terms.gain, bank.sensors.pairs)
        r_output = np.take_along_axis(bank.sensors.linear.r_output[:, None], line, axis=2)
        return cls(line, gain * r_output / volts_per_net)

    def over(self, gains: Floats) -> "ChannelTerms":
        """The terms without some gains, (tiles, channels or 1)."""
        return self._replace(gain=self.gain / gains[..., None])

    def sums(self, by_line: Array) -> Array:
        """(tiles, reads, channels), for values (tiles, reads, lines)."""
        first, *others = (
            like(self.gain[:, None, :, term], by_line) * columns_of(by_line, self.line[..., term])
            for term in range(self.line.shape[2])
        )
        return sum(others, first)


def fitted_slopes(found: Array, wanted: Array) -> Slopes:
    """The least-squares slopes of outputs against the wanted ones, both (tiles, reads, channels).

    Autograd can follow this.
    """
    xp = namespace(found)
    products, squares, own_squares = (
        xp.astype(xp.sum(first * second, axis=1), xp.float64)
        for first, second in ((found, wanted), (wanted, wanted), (found, found))
    )
    tiny = np.finfo(float).tiny ** 0.25
    unexplained = own_squares - products**2 / (squares + tiny)
    # What the fit leaves unexplained pulls a weak channel to its tile's slope, and a tile to 1.
    doubt = unexplained.clip(min=0) / (max(found.shape[1] - 1, 1) * _USUAL_SPREAD**2) + tiny
    tile_doubt = xp.mean(doubt, axis=1, keepdims=True)
    of_tiles = (xp.sum(products, axis=1, keepdims=True) + tile_doubt) / (
        xp.sum(squares, axis=1, keepdims=True) + tile_doubt
    )
    of_channels = (products + doubt * of_tiles) / (squares + doubt)
    # Without any weight there is only a residue to fit, whose derivative says nothing of a step.
    has_weights = squares > 0
    of_channels = xp.where(has_weights, of_channels, without_gradient(of_channels))
    of_tiles = xp.where(
        xp.any(has_weights, axis=1, keepdims=True), of_tiles, without_gradient(of_tiles)
    )
    return Slopes(*(xp.where(each > _LEAST_SLOPE, each, 1.0) for each in (of_channels, of_tiles)))


class Fit(NamedTuple):
    """A stack's channels as they are built and as they were planned, and what drives its rows."""

    built: ChannelTerms
    planned: ChannelTerms
    drivers: Drivers

    @classmethod
    def of(cls, bank: Bank, reading: Reading, volts_per_net: float) -> "Fit":
        return cls(
            ChannelTerms.built(bank, volts_per_net), ChannelTerms.planned(reading), reading.drivers
        )

    def of_response(self, amperes: Array, target: Array) -> Slopes:
        """For the transfer to its sensors, (sensors, rows + 1), and its `PathPlan.target`."""
        tiles, rows, _ = target.shape
        found, wanted = self._sums(amperes[:, :-1].reshape(tiles, -1, rows).mT, target)
        return fitted_slopes(self.drivers.by_input(found), self.drivers.by_input(wanted))

    def of_reads(self, amperes: Floats, wanted: Floats) -> Slopes:
        """For what its lines gave and should have given, both (tiles, reads, lines)."""
        return fitted_slopes(*self._sums(amperes, wanted))

    def _sums(self, found: Array, wanted: Array) -> tuple[Array, Array]:
        # A tile's slope is that of its cells, whatever the scales of its channels.
        scales = np.abs(self.planned.gain[..., 0])
        return self.built.over(scales).sums(found), self.planned.over(scales).sums(wanted)


def measured_slopes(
    layer: LayerCircuit, plans: Sequence[PathPlan], library: ArrayLibrary, metered: bool
) -> tuple[list[Slopes], dict[int, Transfers]]:
    """The slopes of each of a layer's stacks, and any transfers that this took."""
    by_tile: dict[int, Slopes] = {}
    solved: dict[int, Transfers] = {}
    places = {
        number: (plan, index)
        for plan in plans
        if not plan.reading.drivers.bit  # all the bits of a serial input share their gains
        for index, number in enumerate(plan.reading.tile.tolist())
    }

    def record(bank: Bank, amperes: Array | None) -> None:
        numbers = bank.paths[0].array.number.tolist()
        plan, first = places[numbers[0]]
        some = slice(first, first + len(numbers))
        fit = Fit.of(bank, plan.reading.part(some), layer.volts_per_net)
        if amperes is None:
            on_rows, found = _test_reads(bank, layer)
            slopes = fit.of_reads(found, on_rows @ on_host(plan.target[some]))
        else:
            slopes = fit.of_response(amperes, library.cells(plan.target[some]))
        by_tile.update(zip(numbers, map(Slopes, *map(to_numpy, slopes)), strict=True))

    def record_group(group: TileGroup, transfers: Transfers) -> None:
        for bank, sensors in zip(
            group.banks, spans_of(map(sensor_count, group.banks)), strict=True
        ):
            record(bank, transfers.amperes[sensors])
        if keeps:
            solved[group.first_tile] = transfers

    # The loads of arrays without wires take much memory, and little time to find again.
    keeps = not metered or any(map(has_resistive_lines, layer.stacked_banks))
    if is_linear(layer, metered=False):
        groups = [each for each in groups_of(layer, Summing(layer)) if not each.feeds[0].drive.bit]
        solve_groups(groups, metered and keeps, library, record_group)
    else:
        for bank in layer.stacked_banks:
            if bank.paths[0].has_own_parts and bank.terms.channel.size:
                record(bank, None)
    return [_of_stack(plan.reading, by_tile) for plan in plans], solved


def _of_stack(reading: Reading, by_tile: Mapping[int, Slopes]) -> Slopes:
    if not reading.channel.size:  # it has only the other direction's bias
        return Slopes(np.ones(reading.channel.shape), np.ones((len(reading.tile), 1)))
    return Slopes(*map(np.array, zip(*map(by_tile.get, reading.tile.tolist()), strict=True)))


def _test_reads(bank: Bank, layer: LayerCircuit) -> tuple[Floats, Floats]:
    """The driven lines' volts and the sensed lines' amperes, each (tiles, reads, lines)."""
    rng = random_stream(0, "test reads")
    inputs = layer.sources[bank.paths[0].source].wiring.shape[1]
    test_volts = layer.v_reference * rng.uniform(-1, 1, (_TEST_READS, inputs))
    # Inputs of one sign meet only that half of a cell's curve.
    dac = bank.paths[0].drivers.dac
    test_volts = np.abs(test_volts) if dac and not dac.lowest else test_volts
    test_volts[0] = 0
    on_rows, amperes = [], []
    for tile in bank.by_tile():
        (path,) = tile.paths
        arrays = drawn_arrays(tile.paths, None, many_inputs=False)
        on_rows.append(path.driven_volts(test_volts))
        _, volts = settled_bank(tile, arrays, layer.v_reference).unclamped(on_rows[-1:])
        amperes.append((volts - volts[0]) / path.sensors.linear.r_output)
    return np.array(on_rows), np.array(amperes)
