"""The span of the currents on an array's sensed lines, which its ADCs have to cover.

Each function returns the lowest and the highest current in amperes, for cells at their targets.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from crossbar.chips.blocks import LineRoles
from crossbar.circuit.drivers import Drivers
from crossbar.networks.statistics import Statistics
from crossbar.numeric import Floats

Span = tuple[float, float]

_GRID_POINTS = 1001
_NORMAL_TAIL = 6.0
"""Deviations beyond which a normal distribution has nothing that matters."""
_RESERVED_INPUTS = 2
"""The inputs at full scale that the smallest tile gets room for, beyond what is expected."""


def sampled_span(drivers: Sequence[Drivers], g: Floats, inputs: Floats, coverage: float) -> Span:
    """The middle `coverage` of the currents that the samples give.

    Args:
        drivers: of the array; once for each bit if it is bit-serial.
        g: (driven lines, sensed lines), in siemens.
        inputs: (samples, the layer's inputs), in volts.
    """
    amperes = np.concatenate([each.volts(inputs) for each in drivers]) @ g
    low, high = np.quantile(amperes, [(1 - coverage) / 2, (1 + coverage) / 2])
    return float(low), float(high)


def by_input(driven: LineRoles, g: Floats, inputs: int) -> Floats:
    """Amperes on each sensed line for a volt of each of the connection's inputs, (inputs, lines).

    The two lines of a pair that is driven backward move together, so they count as one.

    Args:
        g: (driven lines, sensed lines), in siemens.
    """
    own = driven.neuron < inputs  # the others belong to the bias
    siemens = np.zeros((inputs, g.shape[1]))
    np.add.at(siemens, driven.neuron[own], driven.sign[own, None] * g[driven.line[own]])
    return siemens


def worst_span(per_state: Floats, bias: Floats, states: Span) -> Span:
    """The currents that any states in range can give.

    Args:
        per_state: (inputs, sensed lines), amperes for a state of 1.
        bias: (positions, sensed lines), amperes from the lines of the bias.
        states: the lowest and the highest state.
    """
    at_lowest = states[0] * per_state
    at_highest = states[1] * per_state
    low = np.minimum(at_lowest, at_highest).sum(axis=0) + bias.min(axis=0)
    high = np.maximum(at_lowest, at_highest).sum(axis=0) + bias.max(axis=0)
    return float(low.min()), float(high.max())


def evenly_spread(states: Span, inputs: int, two_level: bool) -> Statistics:
    """What is assumed of states that are unknown: independent, and spread evenly over a range."""
    low, high = states
    deviation = (high - low) / (2 if two_level else np.sqrt(12))
    mean = np.full(inputs, (low + high) / 2)
    tails = np.full(2, _NORMAL_TAIL)
    return Statistics(mean, np.full(inputs, deviation), np.zeros((0, inputs)), tails)


def expected_span(per_state: Floats, bias: Floats, statistics: Statistics, coverage: float) -> Span:
    """The middle `coverage` of the currents that states with these statistics give.

    The first two arguments are those of `worst_span`.
    """
    mean, deviation = statistics.of_sums(per_state)
    below, above = statistics.tails
    low = float((mean + bias.min(axis=0) - below * deviation).min())
    high = float((mean + bias.max(axis=0) + above * deviation).max())
    if coverage == 1 or low == high:
        return low, high
    amperes = np.linspace(low, high, _GRID_POINTS)
    deviation = np.maximum(deviation, (high - low) / _GRID_POINTS)
    share_below = ndtr((amperes[:, None] - mean - bias.mean(axis=0)) / deviation).mean(axis=1)
    low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], share_below, amperes)
    return float(low), float(high)


def reserve_of_a_tile(per_state: Floats, full_scale: float) -> float:
    """Amperes to add at each end of an expected span, if the array has only some of the inputs.

    The statistics' tails were fitted on sums over all inputs. A sum over fewer has longer tails,
    as a few large inputs make up more of it, so it gets room for those.
    """
    share_of_inputs = per_state.any(axis=1).mean()
    one_input = full_scale * np.abs(per_state).max()
    return float(_RESERVED_INPUTS * (1 - np.sqrt(share_of_inputs)) * one_input)
