"""When a loop has come to rest, at any scale of its states.

A graded state is measured against its own movement in that recall, and not against a range: a
loop of microvolts has the same fixed point as a loop of volts. The neurons in all these arrays
are those of `fields`, in order.
"""

from collections.abc import Sequence

import numpy as np

from crossbar.networks.field import Field, spans_of
from crossbar.numeric import Floats, Ints

SAME_STATE = 1e-4
"""Graded states count as equal within this share of how far they have moved."""
_RESOLUTION = 1e-6
"""Graded states also count as equal within this share of their field's largest state, which is
all that a circuit simulator resolves."""


def cycle_length(fields: Sequence[Field], history: Sequence[Floats], longest: int) -> Ints:
    """The sweeps since each probe last had its latest state, (probes,); 0 if it never had.

    That is 1 at a fixed point.

    Args:
        history: the first states and those after each sweep, each (probes, neurons).
        longest: the longest cycle to look for.
    """
    latest = history[-1]
    lengths = np.zeros(len(latest), dtype=np.int64)
    if all(field.activation.two_level for field in fields):
        for lag in range(longest, 0, -1):
            lengths[(history[-1 - lag] == latest).all(axis=1)] = lag
        return lengths

    # A few moments tell the scale, and keep a long recall's cost in proportion to its length.
    doublings = (len(history) - 1).bit_length()
    moments = [0, *(2**power for power in range(doublings)), -1]
    landmarks = np.stack([history[moment] for moment in moments], axis=1)
    resolution = _RESOLUTION * signal_sizes(fields, landmarks)
    swing = np.abs(latest - history[-2])
    lengths[(swing <= negligible_change(fields, landmarks)).all(axis=1)] = 1
    for lag in range(2, longest + 1):
        # Against the swing within the cycle: an oscillation that is dying away is not a cycle.
        distance = np.abs(latest - history[-1 - lag])
        repeats = (distance <= np.maximum(SAME_STATE * swing, resolution)).all(axis=1)
        lengths[repeats & (lengths == 0)] = lag
        swing = np.maximum(swing, distance)
    return lengths


def negligible_change(fields: Sequence[Field], states: Floats) -> Floats:
    """The change that counts as none, (probes, neurons), in states (probes, moments, neurons)."""
    movement = np.ptp(states, axis=1)
    return np.maximum(SAME_STATE * movement, _RESOLUTION * signal_sizes(fields, states))


def distance_from_end(fields: Sequence[Field], states: Floats) -> Floats:
    """How far any state is from its last value, over its field's signals: (probes, moments)."""
    sizes = signal_sizes(fields, states)[:, None]
    distance = np.abs(states - states[:, -1:])
    return (distance / np.where(sizes, sizes, 1)).max(axis=2)


def signal_sizes(fields: Sequence[Field], states: Floats) -> Floats:
    """The size of each field's signals, (probes, neurons), in states (probes, moments, neurons)."""
    sizes = np.empty((len(states), states.shape[2]))
    spans = spans_of(fields)
    for field in fields:
        span = spans[field.name]
        if field.activation.two_level:
            sizes[:, span] = field.full_scale
        else:
            sizes[:, span] = field.activation.excursion(states[..., span].reshape(len(states), -1))
    return sizes
