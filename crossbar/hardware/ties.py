"""The hysteresis that lets a real comparator hold on a tie and still see every other input."""

import numpy as np

from crossbar.networks.network import Network
from crossbar.numeric import Floats

_FINEST = 64
"""A neuron's quantum is looked for down to this fraction of its smallest weight."""
_TOLERANCE = 1e-7


def tie_band(network: Network, name: str) -> Floats:
    """Half the smallest non-zero net input of each neuron of field `name` that can tie, else 0.

    With two-level inputs and weights that are multiples of one quantum, as Hebb's are, net inputs
    lie on a lattice. If zero is on it, half a quantum is as far from both errors as possible.
    Off a lattice, ties have no weight and any hysteresis would only add error.
    """
    field, incoming = network[name], network.incoming(name)
    band = np.zeros(field.size)
    if network.positions(name) > 1 or not all(
        source.activation.two_level for source, _ in incoming
    ):
        return band
    jumps = np.abs(np.hstack([w * 2 * source.activation.half_range for source, w in incoming]))
    all_off = sum((w.sum(axis=1) * source.activation.low for source, w in incoming), field.bias)
    largest = max(jumps.max(), np.abs(field.bias).max()) or 1.0
    smallest = np.where(jumps > _TOLERANCE * largest, jumps, largest).min(axis=1)
    unsolved = np.arange(field.size)
    for divisor in range(1, _FINEST + 1):
        # A few weights rule out most candidates, which keeps this cheap for large fields.
        rows = unsolved
        for weights in (jumps[:, :8], jumps):
            rows = rows[_whole(weights[rows] * divisor / smallest[rows, None]).all(axis=1)]
        if not rows.size:
            continue
        quantum = smallest[rows] / divisor
        band[rows] = np.where(_whole(all_off[rows] / quantum), quantum / 2, 0)
        unsolved = np.setdiff1d(unsolved, rows, assume_unique=True)
    # A neuron with no weights has a net input that never changes: its bias.
    unwired = ~(jumps > _TOLERANCE * largest).any(axis=1)
    return np.where(unwired & (field.bias != 0), 0, band)


def _whole(values: Floats) -> np.ndarray:
    return np.asarray(np.abs(values - np.rint(values)) < _TOLERANCE)
