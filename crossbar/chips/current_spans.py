"""The span of the currents on an array's sensed lines, which its ADCs have to cover.

A span is the lowest and the highest current in amperes, for cells at their targets.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from crossbar.chips.least_error import Moments
from crossbar.networks.statistics import Statistics
from crossbar.numeric import Floats, Ints
from crossbar.tensors import Array, like, namespace, to_numpy

Span = tuple[float, float]

_GRID_POINTS = 1001
_NORMAL_TAIL = 6.0
"""Deviations beyond which a normal distribution has nothing that matters."""
_RESERVED_INPUTS = 2
"""The inputs at full scale that the smallest tile gets room for, beyond what is expected."""


class LineCurrents:
    """The currents on the sensed lines of a stack, as linear functions of the source's states.

    Spans are (tiles, 2).

    Args:
        g: (tiles, rows, sensed lines), in siemens, with each row's sign.
        inputs: (tiles, rows), the input on each row. A number past the last is a line of the bias.
        bias: (tiles, positions, sensed lines), the amperes from the lines of the bias.
        count: how many inputs the source has.
    """

    def __init__(
        self, g: Array, inputs: Ints, bias: Floats, count: int, volts_per_state: float
    ) -> None:
        self._g = g
        self._inputs = np.minimum(inputs, count)
        self._is_state = inputs < count
        self._bias = bias
        self._count = count
        self._volts_per_state = volts_per_state
        self._magnitudes = abs(g)
        self._last_statistics: Statistics | None = None  # a span of least error takes them twice
        self._last_sums = np.empty(0)

    def worst(self, states: Span) -> Floats:
        """The currents that any states can give, from the lowest to the highest of `states`."""
        totals, magnitudes = self._for_equal_states
        middle = (states[0] + states[1]) / 2 * totals
        swing = (states[1] - states[0]) / 2 * magnitudes
        return self._spanning(middle - swing, middle + swing)

    @cached_property
    def _for_equal_states(self) -> list[Floats]:
        """The amperes, (tiles, lines), for states of 1; and the same if none of them cancelled."""
        volts = like(self._volts_per_state * self._is_state[:, None], self._g)
        return [to_numpy((volts @ g)[:, 0]) for g in (self._g, self._magnitudes)]

    def moments(self, statistics: Statistics) -> Moments:
        """Those of the currents that states with these statistics give, with the mean bias."""
        mean, deviation = self._of_states(statistics)
        return Moments(mean + self._bias.mean(axis=1), deviation, statistics.clipping)

    def _of_states(self, statistics: Statistics) -> Floats:
        if self._last_statistics is not statistics:
            self._last_statistics = statistics
            self._last_sums = self._volts_per_state * np.array(
                statistics.of_sums(self._g, self._inputs)
            )
        return self._last_sums

    def expected(self, statistics: Statistics, coverage: float) -> Floats:
        """The middle `coverage` of the currents that states with these statistics give."""
        mean, deviation = self._of_states(statistics)
        below, above = statistics.tails
        spans = self._spanning(mean - below * deviation, mean + above * deviation)
        if coverage == 1:
            return spans
        by_tile = zip(spans, mean + self._bias.mean(axis=1), deviation, strict=True)
        return np.array([_covered(*each, coverage) for each in by_tile])

    def reserve(self, full_scale: float, groups: int) -> Floats:
        """(tiles,): amperes to add at each end of an expected span, for tiles with some inputs.

        The statistics' tails were fitted on sums over all inputs. A sum over fewer has longer
        tails, as a few large inputs make up more of it, so it gets room for those.
        """
        by_row = to_numpy(namespace(self._g).max(self._magnitudes, axis=2)) * self._is_state
        share_of_inputs = np.count_nonzero(by_row, axis=1) / (self._count // groups)
        one_input = full_scale * self._volts_per_state * by_row.max(axis=1)
        return _RESERVED_INPUTS * (1 - np.sqrt(share_of_inputs)) * one_input

    def _spanning(self, low: Floats, high: Floats) -> Floats:
        """The spans of each line's lowest and highest current, (tiles, lines), with the bias."""
        lowest = (low + self._bias.min(axis=1)).min(axis=1)
        highest = (high + self._bias.max(axis=1)).max(axis=1)
        return np.column_stack([lowest, highest])


def _covered(span: Floats, mean: Floats, deviation: Floats, coverage: float) -> Floats:
    """The middle `coverage` of one tile's currents, which are normal on each line, (lines,)."""
    low, high = span
    if low == high:
        return span
    amperes = np.linspace(low, high, _GRID_POINTS)
    deviation = np.maximum(deviation, (high - low) / _GRID_POINTS)
    share_below = ndtr((amperes[:, None] - mean) / deviation).mean(axis=1)
    return np.interp([(1 - coverage) / 2, (1 + coverage) / 2], share_below, amperes)


def evenly_spread(states: Span, inputs: int, two_level: bool) -> Statistics:
    """What is assumed of states that are unknown: independent, and spread evenly over a range."""
    low, high = states
    deviation = (high - low) / (2 if two_level else np.sqrt(12))
    mean = np.full(inputs, (low + high) / 2)
    tails = np.full(2, _NORMAL_TAIL)
    return Statistics(mean, np.full(inputs, deviation), np.zeros((0, inputs)), tails)
