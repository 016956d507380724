"""The hysteresis that lets a real comparator hold on a tie and still see every other input.

A tie is a net input of exactly zero. All bands here are in units of net input.
"""

import numpy as np

from crossbar.networks.network import Network
from crossbar.numeric import Bools, Floats

_FINEST = 64
"""A neuron's quantum is looked for down to this fraction of its smallest weight."""
_TOLERANCE = 1e-7
_ONE_PASS_ERROR = 1e-7
_LOOP_ERROR = 1e-6
"""Bounds on an ideal chip's error, as shares of the terms that cancel in a tie. It comes from the
amplifiers' finite gain and, in a loop, from what a latch keeps of its last value."""
_IDLE_LINE_ERROR = 1e-8
"""The same for a line on which a neuron has no weight, as a share of the largest weight."""


def fitted_hysteresis(network: Network, name: str) -> Floats:
    """The hysteresis of each comparator of field `name`, (size,)."""
    if network.schedule.noisy:
        # Noise leaves no ties, and hysteresis would bias its odds.
        return np.zeros(network[name].size)
    errors = _rounding_band(network, name) + _idle_line_band(network, name)
    return np.maximum(tie_band(network, name), errors)


def tie_band(network: Network, name: str) -> Floats:
    """Half the smallest non-zero net input of each neuron of field `name` that can tie, else 0.

    With two-level inputs and weights that are multiples of one quantum, as Hebb's are, net inputs
    lie on a lattice. If zero is on it, half a quantum is as far from both errors as possible.
    Off a lattice, ties have no weight and any hysteresis would only add error.
    """
    field = network[name]
    incoming = network.incoming(name)
    if network.positions(name) > 1 or not all(each.activation.two_level for each, _ in incoming):
        return np.zeros(field.size)
    # What the net input is with every input off, and what each input adds by turning on.
    all_off = field.bias
    by_source = []
    for source, weights in incoming:
        all_off = all_off + weights.sum(axis=1) * source.activation.low
        by_source.append(weights * 2 * source.activation.half_range)
    jumps = np.abs(np.hstack(by_source))
    largest = max(jumps.max(), np.abs(field.bias).max()) or 1.0
    quantum = _quanta(jumps, largest)
    can_tie = _whole(all_off / np.where(quantum, quantum, 1))
    # A neuron with no weights has a net input that never changes: its bias.
    unwired = ~(jumps > _TOLERANCE * largest).any(axis=1)
    can_tie &= ~(unwired & (field.bias != 0))
    return np.where(can_tie, quantum / 2, 0)


def _rounding_band(network: Network, name: str) -> Floats:
    """Just enough to keep an ideal chip's own errors from breaking a tie, (size,)."""
    positions = network.positions(name)
    total = np.abs(network[name].bias)
    largest = total
    for source, weights in network.incoming(name):
        terms = np.abs(weights) * source.full_scale
        if not (source.activation.two_level or source.coding):
            # Graded states may be far below their range, where a band would swallow real net
            # inputs. They tie only through round weights, as a perceptron's of whole numbers.
            terms[_quanta(terms, terms.max() or 1.0) == 0] = 0
        total = total + terms.sum(axis=1).repeat(positions)
        largest = np.maximum(largest, terms.max(axis=1).repeat(positions))
    share = _LOOP_ERROR if network.schedule.is_loop else _ONE_PASS_ERROR
    # What cancels in a tie is at most all the terms but the largest.
    return share * (total - largest)


def _idle_line_band(network: Network, name: str) -> Floats:
    """The same for a neuron with no bias, which ties whenever its own inputs are all zero.

    Lines on which it has no weight still send a current through both cells of its pair, and the
    two amplifiers' gains do not cancel that exactly.
    """
    bias = np.abs(network[name].bias)
    idle = np.full(len(bias), bias.max())
    for source, weights in network.incoming(name):
        one_line = np.abs(weights).max() * source.full_scale
        idle_lines = (weights == 0).sum(axis=1)
        if bias.any():  # the other neurons' bias has a line too
            idle_lines += 1
        idle += one_line * idle_lines.repeat(network.positions(name))
    return _IDLE_LINE_ERROR * idle * (bias == 0)


def _quanta(magnitudes: Floats, largest: float) -> Floats:
    """For each row, the largest number of which all its entries are multiples; 0 for none."""
    smallest = np.where(magnitudes > _TOLERANCE * largest, magnitudes, largest).min(axis=1)
    quantum = np.zeros(len(magnitudes))
    for divisor in range(1, _FINEST + 1):
        rows = np.flatnonzero(quantum == 0)
        if not rows.size:
            break
        # A few entries rule out most candidates, which keeps this cheap for large fields.
        for entries in (magnitudes[:, :8], magnitudes):
            rows = rows[_whole(entries[rows] * divisor / smallest[rows, None]).all(axis=1)]
        quantum[rows] = smallest[rows] / divisor
    return quantum


def _whole(values: Floats) -> Bools:
    return np.asarray(np.abs(values - np.rint(values)) < _TOLERANCE)
