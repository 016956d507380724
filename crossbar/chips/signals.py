"""What is known of the inputs of one connection's tiles, and the spans of signals that follow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from crossbar.chips.current_spans import LineCurrents, evenly_spread
from crossbar.chips.least_error import span_of_moments, span_of_samples
from crossbar.circuit.drivers import Drivers
from crossbar.circuit.layer import TO_REFERENCE, Source
from crossbar.circuit.scaler import InputScaler
from crossbar.networks.field import Field
from crossbar.networks.statistics import Statistics, by_input
from crossbar.numeric import Floats
from crossbar.tensors import Array, like, to_numpy

_ROOM = 1.5
"""Later signals pass those of calibration. A fine ADC can afford to span so many times those."""
_MADE_UP_READS = 256
_BIT_TAIL = 6.0
"""The deviations that the sums of one bit of the inputs are taken to reach."""


class Signals:
    """Its methods give spans, (tiles, 2): from samples; or else from statistics; or else the worst.

    They take `response`, (tiles, driven lines, sensed lines or pairs), the signal for 1 V on each
    line; and `by_bit`, the drivers of each read of a serial input, or else of the one read.

    Args:
        inputs: how many the weights take. The lines of any bias come after those.
        input_range: as in `Choices`.
        statistics: of the inputs; of scaled ones if each read has a range of its own.
        samples: (samples, the source's size), states.
    """

    def __init__(
        self,
        field: Field,
        source: Source,
        inputs: int,
        groups: int,
        input_range: float | None,
        statistics: Statistics | None,
        samples: Floats | None,
    ) -> None:
        self._field = field
        self._source = source
        self._inputs = inputs
        self._groups = groups
        self._input_range = input_range
        self._statistics = statistics
        self._samples = samples
        # In the units of the statistics.
        self._full_scale = input_range * field.full_scale if input_range else 1.0
        self._volts_per_state = source.v_reference / self._full_scale
        self._of_bits: dict[int | None, Statistics] = {}

    def covered(
        self, response: Array, by_bit: Sequence[Drivers], coverage: float, of_pairs: bool
    ) -> Floats:
        """The span of the middle `coverage` of the signals."""
        if not response.shape[2]:  # these tiles have only the other direction's bias
            return np.zeros((len(response), 2))
        if self._samples is not None:
            shares = [(1 - coverage) / 2, (1 + coverage) / 2]
            return np.array([np.quantile(each, shares) for each in self._sampled(response, by_bit)])
        return self._expected(self._currents(response, by_bit[0]), by_bit, coverage, of_pairs)

    def _expected(
        self, currents: LineCurrents, by_bit: Sequence[Drivers], coverage: float, of_pairs: bool
    ) -> Floats:
        """What `covered` gives without samples."""
        is_serial = by_bit[0].bit is not None
        # Statistics describe whole states, which say little about the currents of a single bit.
        if self._statistics and not is_serial:
            statistics = self._statistics.for_differences if of_pairs else self._statistics
        elif coverage < 1:
            two_level = self._field.activation.two_level or is_serial
            statistics = evenly_spread(self._states, self._inputs, two_level)
        else:
            return currents.worst(self._states)
        reserve = currents.reserve(self._full_scale, self._groups) if coverage == 1 else 0.0
        return self._possible(currents, currents.expected(statistics, coverage), reserve)

    def of_least_error(
        self, response: Array, by_bit: Sequence[Drivers], bits: int, of_pairs: bool
    ) -> tuple[Floats, Floats]:
        """The span with which an ADC of so many bits errs least, and the widest one expected."""
        if not response.shape[2] or (self._samples is None and self._statistics is None):
            widest = self.covered(response, by_bit, 1.0, of_pairs)
            return widest, widest
        significances = np.array([drivers.significance for drivers in by_bit])
        currents = self._currents(response, by_bit[0])
        if self._samples is not None:
            widest = self.covered(response, by_bit, 1.0, of_pairs)
            with_room = self._possible(currents, _ROOM * widest, 0.0)
            by_tile = zip(with_room, self._sampled(response, by_bit), strict=True)
            return np.array(
                [span_of_samples(*each, significances, bits) for each in by_tile]
            ), widest
        assert self._statistics
        of_reads = [self._statistics.for_differences if of_pairs else self._statistics]
        if by_bit[0].bit is None:
            widest = self._expected(currents, by_bit, 1.0, of_pairs)
        else:
            of_reads = list(map(self._statistics_of_bits, by_bit))
            spans = np.array([currents.expected(each, 1.0) for each in of_reads])
            widest = np.column_stack([spans[..., 0].min(axis=0), spans[..., 1].max(axis=0)])
        with_room = self._possible(currents, _ROOM * widest, 0.0)
        moments = list(map(currents.moments, of_reads))
        return span_of_moments(with_room, moments, significances, bits), widest

    @property
    def _states(self) -> tuple[float, float]:
        return -self._full_scale if self._field.goes_negative else 0.0, self._full_scale

    def _possible(self, currents: LineCurrents, spans: Floats, reserve: Floats | float) -> Floats:
        """The spans with a reserve at each end, but no wider than the worst case."""
        low, high = spans.T
        least, most = currents.worst(self._states).T
        return np.column_stack([np.maximum(low - reserve, least), np.minimum(high + reserve, most)])

    def _sampled(self, response: Array, by_bit: Sequence[Drivers]) -> Iterator[Floats]:
        """For each tile, the samples' signals, (reads of an input, samples, sensed lines)."""
        of_tiles = zip(*(each.tiles for each in by_bit), strict=True)
        for drivers, own in zip(of_tiles, response, strict=True):
            yield np.array([each.volts(self._sample_volts) @ own for each in drivers])

    @cached_property
    def _sample_volts(self) -> Floats:
        """(reads, the layer's inputs), as they are scaled."""
        assert self._samples is not None
        volts = self._source.inputs(self._samples * self._source.volts_per_state)
        scaler = InputScaler(self._input_range, zero=None)
        scaled, _ = scaler.scaled({self._field.name: volts}, self._source.v_reference)
        return scaled[self._field.name]

    def _statistics_of_bits(self, drivers: Drivers) -> Statistics:
        """Those of some bits of made-up inputs. All the stacks of a connection have the same."""
        assert self._statistics
        assert drivers.dac
        if drivers.bit not in self._of_bits:
            volts = self._statistics.drawn(_MADE_UP_READS) * self._volts_per_state
            states = drivers.dac(volts, drivers.bit, drivers.width) / self._volts_per_state
            statistics = by_input(states, _MADE_UP_READS)
            self._of_bits[drivers.bit] = replace(statistics, tails=np.full(2, _BIT_TAIL))
        return self._of_bits[drivers.bit]

    def _currents(self, response: Array, drivers: Drivers) -> LineCurrents:
        # The lines of one input move together, so they count as one.
        response = drivers.by_input(response)
        inputs = drivers.inputs[:, :: drivers.lines_an_input]
        bias = np.zeros((len(response), 1, 1))
        if (inputs >= self._inputs).any():
            is_on = self._source.wiring[:, inputs].swapaxes(0, 1) == TO_REFERENCE
            bias = to_numpy(like(self._source.v_reference * is_on, response) @ response)
        return LineCurrents(response, inputs, bias, self._inputs, self._volts_per_state)
