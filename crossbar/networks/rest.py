"""When a loop has come to rest, at any scale of its states.

A graded state is measured against its own movement in that recall, and not against a range: a
loop of microvolts has the same fixed point as a loop of volts.
"""

from collections.abc import Sequence

import numpy as np

from crossbar.networks.network import Network
from crossbar.networks.schedule import Clocked
from crossbar.numeric import Floats, Ints

SAME_STATE = 1e-4
"""Graded states count as equal within this share of how far they have moved."""
_RESOLUTION = 1e-6
"""Graded states also count as equal within this share of their field's largest state, which is
all that a circuit simulator resolves."""


def period(network: Network, history: Sequence[Floats]) -> Ints:
    """Whether a clocked recall is over, from its states after each sweep, each (probes, neurons).

    Returns (probes,): 1 at a fixed point, k for a cycle of k sweeps, 0 to go on.
    """
    assert isinstance(network.schedule, Clocked)
    last = history[-1]
    longest = len(history) - 1 if network.schedule.periodic else 1
    found = np.zeros(len(last), dtype=np.int64)
    if all(field.activation.two_level for field in network.updating):
        for lag in range(longest, 0, -1):
            found[(history[-1 - lag] == last).all(axis=1)] = lag
        return found

    # A few moments tell the scale, and keep a long recall's cost in proportion to its length.
    moments = [0, *(2**k for k in range((len(history) - 1).bit_length())), -1]
    landmarks = np.stack([history[moment] for moment in moments], axis=1)
    resolution = _resolution(network, landmarks)
    found[(np.abs(last - history[-2]) <= same_within(network, landmarks)).all(axis=1)] = 1
    swing = np.abs(last - history[-2])
    for lag in range(2, longest + 1):
        # Against the swing within the cycle: an oscillation that is dying away is not a cycle.
        distance = np.abs(last - history[-1 - lag])
        repeats = (distance <= np.maximum(SAME_STATE * swing, resolution)).all(axis=1)
        found[repeats & (found == 0)] = lag
        swing = np.maximum(swing, distance)
    return found


def same_within(network: Network, states: Floats) -> Floats:
    """The change that counts as none, (probes, neurons), in states (probes, moments, neurons)."""
    return np.maximum(SAME_STATE * np.ptp(states, axis=1), _resolution(network, states))


def excursions(network: Network, states: Floats) -> Floats:
    """The size of each field's signals, (probes, neurons), in states (probes, moments, neurons).

    A graded field's is its largest distance from zero, or from its middle if that is less.
    """
    sizes = np.empty((len(states), network.size))
    for field in network.fields:
        span = network.spans[field.name]
        own = states[..., span].reshape(len(states), -1)
        two_level = field.activation.two_level
        sizes[:, span] = field.full_scale if two_level else field.activation.excursion(own)
    return sizes


def _resolution(network: Network, states: Floats) -> Floats:
    return _RESOLUTION * excursions(network, states)
