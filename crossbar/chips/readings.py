"""How each tile is read: what drives its lines, and what the current on each other line means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crossbar.chips import current_spans
from crossbar.chips.blocks import LineRoles
from crossbar.chips.choices import Choices
from crossbar.chips.current_spans import Span
from crossbar.chips.plan import TilePlan
from crossbar.chips.schemes import scheme_of
from crossbar.circuit import converters
from crossbar.circuit.drivers import Drivers
from crossbar.circuit.layer import TO_GROUND, TO_REFERENCE, Source
from crossbar.circuit.readouts.plan import Reading
from crossbar.circuit.sensors import Pairs
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.numeric import Floats, Ints


def plan_readings(
    network: Network,
    tiles: Sequence[TilePlan],
    choices: Sequence[Choices],
    samples: Mapping[str, Floats] | None,
) -> list[Reading]:
    """The readings of all tiles, in the order of the tiles.

    Args:
        choices: by connection.
        samples: by field, the states (samples, size) that the ADCs' ranges are calibrated on.
    """
    readings = []
    for link in dict.fromkeys(tile.link for tile in tiles):
        own = {number: tile for number, tile in enumerate(tiles) if tile.link is link}
        plans = list(own.values())
        chosen = choices[plans[0].connection]
        directions = [_Direction(network, link, plans, chosen, samples, backward=False)]
        if link.bidirectional:
            directions.append(_Direction(network, link, plans, chosen, samples, backward=True))
        for number, tile in own.items():
            for direction in directions:
                readings += direction.readings(number, tile)
    return readings


def backward_readings(
    reverse: Network, tiles: Mapping[int, TilePlan], choices: Choices
) -> list[Reading]:
    """The readings with which errors go back through the tiles of one connection, by number.

    Args:
        reverse: has that connection's two fields, with the range of the errors in its target.
    """
    plans = list(tiles.values())
    direction = _Direction(reverse, plans[0].link, plans, choices, None, backward=True)
    return [each for number, tile in tiles.items() for each in direction.readings(number, tile)]


class _Direction:
    """What the tiles of one connection share when they are read in one direction."""

    def __init__(
        self,
        network: Network,
        link: Connection,
        tiles: Sequence[TilePlan],
        choices: Choices,
        samples: Mapping[str, Floats] | None,
        backward: bool,
    ) -> None:
        self._backward = backward
        self._choices = choices
        self._source: Field = network[link.target if backward else link.source]
        self._field: Field = network[link.source if backward else link.target]
        weights = link.weights.T if backward else link.weights
        self._channels, self._inputs = weights.shape
        # They describe the states on the rows.
        self._statistics = None if backward else link.statistics
        v_read = tiles[0].hardware.array.v_read
        self._layer_inputs = Source(
            self._wired_to(link, tiles), v_read / self._source.full_scale, v_read
        )
        self._sample_inputs = None
        if samples is not None and (tiles[0].hardware.adc.bits or choices.gains == "calibrated"):
            volts = samples[self._source.name] * self._layer_inputs.volts_per_state
            self._sample_inputs = self._layer_inputs.inputs(volts)

    def readings(self, number: int, tile: TilePlan) -> list[Reading]:
        """The reading of one tile, or one for each bit. Those share their ADCs."""
        driven = tile.columns if self._backward else tile.rows
        sensed = tile.rows if self._backward else tile.columns
        by_bit = self._drivers(tile, driven)
        # The lines of the other direction's bias feed no channel.
        terms = np.flatnonzero(sensed.neuron < self._channels)
        terms = terms[np.lexsort((sensed.line[terms], sensed.neuron[terms]))]

        g = tile.target.T if self._backward else tile.target
        adc = tile.hardware.adc
        pairs = None
        span = None
        # Backward, each row is a channel of its own.
        if adc.bits and self._choices.differential_adcs and not self._backward:
            subtracted = terms[sensed.sign[terms] < 0]
            terms = terms[sensed.sign[terms] > 0]
            pairs = Pairs(sensed.line[terms], sensed.line[subtracted], -sensed.sign[subtracted])
            span = self._span(pairs.differences(g), driven, by_bit, adc.coverage, of_pairs=True)
        elif adc.bits:
            span = self._span(g, driven, by_bit, adc.coverage, of_pairs=False)
        calibrated_current = None
        if self._choices.gains == "calibrated":
            lowest, highest = self._span(g, driven, by_bit, 1.0, of_pairs=False)
            calibrated_current = max(-lowest, highest)

        g_range = scheme_of(tile.hardware).g_range
        # A two-way connection has one scale for all.
        scales = tile.scales[0] if self._backward else tile.scales[sensed.neuron[terms]]
        amperes_per_net = g_range / (tile.weight * scales) * self._layer_inputs.volts_per_state
        return [
            Reading(
                tile=number,
                source=self._source.name,
                field=self._field.name,
                backward=self._backward,
                inputs=self._layer_inputs,
                drivers=drivers,
                channel=sensed.neuron[terms],
                line=sensed.line[terms],
                net_per_ampere=sensed.sign[terms] / amperes_per_net * _significance(drivers),
                pairs=pairs,
                current_span=span,
                calibrated_current=calibrated_current,
            )
            for drivers in by_bit
        ]

    def _wired_to(self, link: Connection, tiles: Sequence[TilePlan]) -> Ints:
        """(positions, inputs + bias lines), what each is connected to."""
        neurons = np.arange(self._inputs)[None] if link.patches is None else link.patches
        if self._backward:
            lines = max(tile.columns.neuron.max() for tile in tiles) + 1
            bias_on = np.ones((1, lines - self._inputs), dtype=bool)
        else:
            bias_on = tiles[0].bias_rows_on
        states = np.where(neurons < 0, TO_GROUND, neurons)
        return np.hstack([states, np.where(bias_on, TO_REFERENCE, TO_GROUND)])

    def _drivers(self, tile: TilePlan, driven: LineRoles) -> list[Drivers]:
        """The tile's drivers; once for each bit if the inputs are bit-serial."""
        hardware = tile.hardware
        no_dacs = np.zeros(len(driven.neuron), dtype=bool)
        drivers = Drivers(driven.neuron, driven.sign, hardware.array.r_driver, None, no_dacs, None)
        if not hardware.dac.bits or self._source.activation.two_level:
            return [drivers]
        dac = converters.dac(hardware.dac.bits, hardware.array.v_read, self._source.goes_negative)
        carries_a_state = (self._layer_inputs.wiring[:, driven.neuron] >= 0).any(axis=0)
        drivers = replace(drivers, dac=dac, has_dac=np.asarray(carries_a_state))
        if not hardware.dac.serial:
            return [drivers]
        return [replace(drivers, bit=bit) for bit in range(dac.highest.bit_length())]

    def _span(
        self, g: Floats, driven: LineRoles, by_bit: list[Drivers], coverage: float, of_pairs: bool
    ) -> Span:
        """The currents from the samples; or else from statistics; or else the worst case.

        Args:
            g: (driven lines, sensed lines), in siemens; if `of_pairs`, their differences.
        """
        if self._sample_inputs is not None:
            return current_spans.sampled_span(by_bit, g, self._sample_inputs, coverage)

        source = self._source
        per_state = self._layer_inputs.volts_per_state * current_spans.by_input(
            driven, g, self._inputs
        )
        bias_on = self._layer_inputs.wiring[:, driven.neuron] == TO_REFERENCE
        bias = (self._layer_inputs.v_reference * driven.sign * bias_on) @ g
        states = (-source.full_scale if source.goes_negative else 0.0, source.full_scale)
        least, most = current_spans.worst_span(per_state, bias, states)
        # Statistics describe whole states, which say little about the currents of a single bit.
        if self._statistics and by_bit[0].bit is None:
            statistics = self._statistics.for_differences if of_pairs else self._statistics
        elif coverage < 1:
            two_level = source.activation.two_level or by_bit[0].bit is not None
            statistics = current_spans.evenly_spread(states, self._inputs, two_level)
        else:
            return least, most
        low, high = current_spans.expected_span(per_state, bias, statistics, coverage)
        reserve = 0.0
        if coverage == 1:
            reserve = current_spans.reserve_of_a_tile(per_state, source.full_scale)
        return max(low - reserve, least), min(high + reserve, most)


def _significance(drivers: Drivers) -> float:
    """The share of an input's full scale that the drivers' full voltage stands for."""
    if drivers.dac is None or drivers.bit is None:
        return 1.0
    return 2**drivers.bit / drivers.dac.highest
