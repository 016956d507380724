"""How each tile is read: what drives its lines, and what the current on each other line means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from crossbar.chips.blocks import LineRoles
from crossbar.chips.choices import Choices
from crossbar.chips.current_spans import LineCurrents, evenly_spread, sampled_span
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
from crossbar.tensors import Array, like, to_numpy


def plan_readings(
    network: Network,
    stacks: Sequence[TilePlan],
    choices: Sequence[Choices],
    samples: Mapping[str, Floats] | None,
) -> list[Reading]:
    """The readings of all stacks, in the order of the stacks.

    Args:
        choices: by connection.
        samples: by field, the states (samples, size) that the ADCs' ranges are calibrated on.
    """
    readings = []
    for link, same_link in groupby(stacks, lambda stack: stack.link):
        own = list(same_link)
        chosen = choices[own[0].connection]
        directions = [_Direction(network, link, own, chosen, samples, backward=False)]
        if link.bidirectional:
            directions.append(_Direction(network, link, own, chosen, samples, backward=True))
        of_link = [each for stack in own for way in directions for each in way.readings(stack)]
        if link.groups > 1 and link.statistics and samples is None:
            of_link = _with_common_ranges(of_link)
        readings += of_link
    return readings


def _with_common_ranges(readings: list[Reading]) -> list[Reading]:
    """The readings of a grouped convolution, each with the widest ranges that any tile needs.

    The statistics' tails were fitted to span the sums of all the channels together. They do not
    span those of each channel alone, and a group may have only one.
    """
    spans = [each.current_span for each in readings if each.current_span is not None]
    if spans:
        widest = np.array([np.min(np.vstack(spans)), np.max(np.vstack(spans))])
        readings = [
            replace(each, current_span=np.tile(widest, (len(each.tile), 1))) for each in readings
        ]
    currents = [each.calibrated_current for each in readings if each.calibrated_current is not None]
    if currents:
        largest = np.concatenate(currents).max()
        readings = [
            replace(each, calibrated_current=np.full(len(each.tile), largest)) for each in readings
        ]
    return readings


def backward_readings(
    reverse: Network, stacks: Sequence[TilePlan], choices: Choices
) -> list[Reading]:
    """The readings with which errors go back through the stacks of one connection.

    Args:
        reverse: has that connection's two fields, with the range of the errors in its target.
    """
    direction = _Direction(reverse, stacks[0].link, stacks, choices, None, backward=True)
    return [reading for stack in stacks for reading in direction.readings(stack)]


class _Direction:
    """What the tiles of one connection share when they are read in one direction."""

    def __init__(
        self,
        network: Network,
        link: Connection,
        stacks: Sequence[TilePlan],
        choices: Choices,
        samples: Mapping[str, Floats] | None,
        backward: bool,
    ) -> None:
        self._backward = backward
        self._choices = choices
        self._groups = link.groups
        self._source: Field = network[link.target if backward else link.source]
        self._field: Field = network[link.source if backward else link.target]
        weights = link.weights.T if backward else link.weights
        self._channels, self._inputs = weights.shape
        # They describe the states on the rows.
        self._statistics = None if backward else link.statistics
        v_read = stacks[0].hardware.array.v_read
        self._layer_inputs = Source(
            self._wired_to(link, stacks), v_read / self._source.full_scale, v_read
        )
        self._carries_a_state = np.asarray((self._layer_inputs.wiring >= 0).any(axis=0))
        self._sample_inputs = None
        if samples is not None and (stacks[0].hardware.adc.bits or choices.gains == "calibrated"):
            volts = samples[self._source.name] * self._layer_inputs.volts_per_state
            self._sample_inputs = self._layer_inputs.inputs(volts)

    def readings(self, stack: TilePlan) -> list[Reading]:
        """The reading of one stack, or one for each bit. Those share their ADCs."""
        driven = stack.columns if self._backward else stack.rows
        sensed = stack.rows if self._backward else stack.columns
        by_bit = self._drivers(stack, driven)
        # The lines of the other direction's bias feed no channel. They sort last, and are left out.
        terms = np.lexsort((sensed.line, sensed.neuron))
        terms = terms[:, : np.count_nonzero(sensed.neuron[0] < self._channels)]
        channel = np.take_along_axis(sensed.neuron, terms, axis=1)
        line = np.take_along_axis(sensed.line, terms, axis=1)
        sign = np.take_along_axis(sensed.sign, terms, axis=1)
        g = stack.target.mT if self._backward else stack.target
        adc = stack.hardware.adc
        pairs = None
        span = None
        # Backward, each row is a channel of its own.
        if adc.bits and self._choices.differential_adcs and not self._backward:
            pairs = Pairs(line[:, ::2], line[:, 1::2], -sign[:, 1::2])
            channel, line, sign = channel[:, ::2], line[:, ::2], sign[:, ::2]
            span = self._spans(pairs.of_columns(g), driven, by_bit, adc.coverage, of_pairs=True)
        elif adc.bits:
            span = self._spans(g, driven, by_bit, adc.coverage, of_pairs=False)
        calibrated_current = None
        has_own_sensors = not stack.hardware.circuit.readout.shares_amplifiers
        if self._choices.gains == "calibrated" and has_own_sensors:
            lowest, highest = self._spans(g, driven, by_bit, 1.0, of_pairs=False).T
            calibrated_current = np.maximum(-lowest, highest)

        # A two-way connection has one scale for all.
        scales = stack.scales[0] if self._backward else stack.scales[channel]
        g_per_net = scheme_of(stack.hardware).g_range / (stack.weight[:, None] * scales)
        amperes_per_net = g_per_net * self._layer_inputs.volts_per_state
        return [
            Reading(
                tile=stack.number,
                source=self._source.name,
                field=self._field.name,
                backward=self._backward,
                inputs=self._layer_inputs,
                drivers=drivers,
                channel=channel,
                line=line,
                net_per_ampere=sign / amperes_per_net * _significance(drivers),
                pairs=pairs,
                current_span=span,
                calibrated_current=calibrated_current,
            )
            for drivers in by_bit
        ]

    def _wired_to(self, link: Connection, stacks: Sequence[TilePlan]) -> Ints:
        """(positions, inputs + bias lines), what each is connected to."""
        neurons = np.arange(self._inputs)[None] if link.patches is None else link.patches
        if self._backward:
            lines = max(stack.columns.neuron.max() for stack in stacks) + 1
            bias_on = np.ones((1, lines - self._inputs), dtype=bool)
        else:
            bias_on = stacks[0].bias_rows_on
        states = np.where(neurons < 0, TO_GROUND, neurons)
        return np.hstack([states, np.where(bias_on, TO_REFERENCE, TO_GROUND)])

    def _drivers(self, stack: TilePlan, driven: LineRoles) -> list[Drivers]:
        """The stack's drivers; once for each bit if the inputs are bit-serial."""
        hardware = stack.hardware
        no_dacs = np.zeros(driven.neuron.shape, dtype=bool)
        drivers = Drivers(driven.neuron, driven.sign, hardware.array.r_driver, None, no_dacs, None)
        if not hardware.dac.bits or self._source.activation.two_level:
            return [drivers]
        dac = converters.dac(hardware.dac.bits, hardware.array.v_read, self._source.goes_negative)
        carries_a_state = self._carries_a_state[driven.neuron]
        drivers = replace(drivers, dac=dac, has_dac=carries_a_state)
        if not hardware.dac.serial:
            return [drivers]
        return [replace(drivers, bit=bit) for bit in range(dac.highest.bit_length())]

    def _spans(
        self, g: Array, driven: LineRoles, by_bit: list[Drivers], coverage: float, of_pairs: bool
    ) -> Floats:
        """(tiles, 2): the currents from the samples; or else from statistics; or else the worst.

        Args:
            g: (tiles, driven lines, sensed lines), in siemens; if `of_pairs`, their differences.
        """
        if not g.shape[2]:  # these tiles have only the other direction's bias
            return np.zeros((len(g), 2))
        if self._sample_inputs is not None:
            by_tile = zip(zip(*(each.tiles for each in by_bit), strict=True), g, strict=True)
            return np.array(
                [sampled_span(*each, self._sample_inputs, coverage) for each in by_tile]
            )
        source = self._source
        currents = self._currents(g, driven)
        states = (-source.full_scale if source.goes_negative else 0.0, source.full_scale)
        least, most = currents.worst(states).T
        # Statistics describe whole states, which say little about the currents of a single bit.
        if self._statistics and by_bit[0].bit is None:
            statistics = self._statistics.for_differences if of_pairs else self._statistics
        elif coverage < 1:
            two_level = source.activation.two_level or by_bit[0].bit is not None
            statistics = evenly_spread(states, self._inputs, two_level)
        else:
            return np.column_stack([least, most])
        low, high = currents.expected(statistics, coverage).T
        reserve = currents.reserve(source.full_scale, self._groups) if coverage == 1 else 0.0
        return np.column_stack([np.maximum(low - reserve, least), np.minimum(high + reserve, most)])

    def _currents(self, g: Array, driven: LineRoles) -> LineCurrents:
        source = self._layer_inputs
        inputs = driven.neuron
        if self._backward:  # the two lines of a pair move together, so they count as one
            g = g[:, ::2] - g[:, 1::2]
            inputs = inputs[:, ::2]
        elif (driven.sign != 1).any():
            g = g * like(driven.sign[..., None], g)
        bias = np.zeros((len(g), 1, 1))
        if (inputs >= self._inputs).any():
            is_on = source.wiring[:, inputs].swapaxes(0, 1) == TO_REFERENCE
            bias = to_numpy(like(source.v_reference * is_on, g) @ g)
        return LineCurrents(g, inputs, bias, self._inputs, source.volts_per_state)


def _significance(drivers: Drivers) -> float:
    """The share of an input's full scale that the drivers' full voltage stands for."""
    if drivers.dac is None or drivers.bit is None:
        return 1.0
    return 2**drivers.bit / drivers.dac.highest
