"""A rule's synapses for its two runs: exact ones that note its ranges, and those on the chip."""

from math import ceil
from typing import NamedTuple

import numpy as np

from crossbar.networks.links import ALL
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.rules.synapses import ExactSynapses
from crossbar.numeric import Floats, Ints
from crossbar.training.design import Reach
from crossbar.training.matrix import PulsedMatrix
from crossbar.training.updates import Updates

_WATCHED_WEIGHTS = 2000
"""For each update, on average. A large matrix changes slowly, and is looked at more seldom."""


class Encoding(NamedTuple):
    """How a rule's weights become its network's, which are those that a chip holds.

    They are turned into weights for raw inputs, times `gain`, plus the constant `offset`. All
    matrices are (neurons, inputs + 1).
    """

    scaler: InputScaler
    gain: float
    offset: Floats

    def for_network(self, weights: Floats) -> Floats:
        return self.linear_part(weights) + self.offset

    def linear_part(self, weights: Floats) -> Floats:
        return self.gain * self.scaler.weights_for_raw_inputs(weights)

    def for_rule(self, weights: Floats, neurons: Ints | slice = ALL) -> Floats:
        return self.scaler.weights_for_scaled_inputs((weights - self.offset[neurons]) / self.gain)


class WatchedSynapses(ExactSynapses):
    """Exact ones that keep the extremes of their weights and signals, to design a chip by.

    Attributes:
        scaler: what makes the rule's inputs of the raw ones.
        input_peak: the largest raw input that they were read with.
    """

    def __init__(self, weights: Floats, scaler: InputScaler, self_connections: bool) -> None:
        super().__init__(weights, self_connections)
        self.scaler = scaler
        self._lowest = scaler.weights_for_raw_inputs(weights)
        self._highest = self._lowest.copy()
        self._updates = 0
        self.input_peak = 0.0
        self._net_peak = 0.0
        self._backward_peak = 0.0

    def forward(self, inputs: Floats) -> Floats:
        nets = super().forward(inputs)
        self.input_peak = max(self.input_peak, float(np.abs(self.scaler.raw(inputs)).max()))
        self._net_peak = max(self._net_peak, float(np.abs(nets).max()))
        return nets

    def backward(self, errors: Floats) -> Floats:
        sums = super().backward(errors)
        sizes = np.abs(errors).max(axis=1, keepdims=True)
        at_full_drive = np.abs(sums / self.scaler.spread) / np.where(sizes > 0, sizes, 1)
        self._backward_peak = max(self._backward_peak, float(at_full_drive.max()))
        return sums

    def add(self, change: Floats) -> None:
        super().add(change)
        self._updates += 1
        if self._updates % ceil(self.values.size / _WATCHED_WEIGHTS) == 0:
            self._note_extremes()

    def _note_extremes(self) -> None:
        raw = self.scaler.weights_for_raw_inputs(self.values)
        np.minimum(self._lowest, raw, out=self._lowest)
        np.maximum(self._highest, raw, out=self._highest)

    def encoding(self, in_network: Floats) -> Encoding:
        """That by which their last values became these weights of the network."""
        linear = Encoding(self.scaler, self.gain, np.zeros(1)).linear_part(self.values)
        offset = in_network - linear
        offset[np.abs(offset) <= 1e-12 * np.abs(in_network).max()] = 0  # only rounding
        return Encoding(self.scaler, self.gain, offset)

    def reach(
        self, encoding: Encoding, full_scale: float, room: float, weight_range: float | None
    ) -> Reach:
        """What a chip needs to follow them, for inputs up to `full_scale`.

        Args:
            room: the default `weight_range`, as a multiple of the largest weight.
        """
        self._note_extremes()
        extremes = self.gain * np.array([self._lowest, self._highest]) + encoding.offset
        largest = room * np.abs(extremes).max(axis=(0, 1))
        inputs = len(largest) - 1
        bias_in_weights = float(largest[-1]) / full_scale
        # There are never more bias rows than inputs.
        weight = weight_range or max(float(largest[:-1].max()), bias_in_weights / inputs) or 1.0
        offsets = np.abs(encoding.offset) @ np.r_[np.full(inputs, full_scale), 1]
        net = self.gain * self._net_peak + float(offsets.max())
        return Reach(
            weight=weight,
            bias_rows=min(ceil(bias_in_weights / weight), inputs),
            net=net if self._net_peak else None,
            backward=max(self.gain * self._backward_peak, weight),
        )


class ChipSynapses:
    """A rule's weights on a chip. Its biases are exact if the chip has no rows for them.

    Attributes:
        update: pulses the matrix.
    """

    def __init__(
        self,
        matrix: PulsedMatrix,
        encoding: Encoding,
        start: Floats,
        self_connections: bool,
        updates: Updates,
        rng: np.random.Generator,
    ) -> None:
        self._matrix = matrix
        self._encoding = encoding
        self._has_offset_weights = encoding.offset[:, :-1].any()
        self._exact_bias = np.zeros(len(start))
        matrix.start_at(self._split(encoding.for_network(start)), self_connections)
        self.update = updates.of(matrix, rng)

    @property
    def in_network(self) -> Floats:
        """What the cells stand for, (neurons, inputs + 1), in the network's units."""
        matrix = self._matrix
        by_line = matrix.weights
        bias = matrix.full_scale * by_line[matrix.inputs :].sum(axis=0) + self._exact_bias
        return np.c_[by_line[: matrix.inputs].T, bias]

    @property
    def values(self) -> Floats:
        return self._encoding.for_rule(self.in_network)

    def forward(self, inputs: Floats) -> Floats:
        scaler, gain, offset = self._encoding
        raw = scaler.raw(inputs)
        nets = self._matrix.forward(raw) + self._exact_bias
        if self._has_offset_weights:
            nets -= raw @ offset[:, :-1].T
        return (nets - offset[:, -1]) / gain

    def backward(self, errors: Floats) -> Floats:
        scaler, gain, offset = self._encoding
        sums = self._matrix.backward(errors)
        if self._has_offset_weights:
            sums -= errors @ offset[:, :-1]
        return sums * scaler.spread / gain

    def read(self, neurons: Ints | slice = ALL) -> Floats:
        matrix = self._matrix
        weights = matrix.backward(np.eye(len(self._exact_bias))[neurons])
        biases = self._exact_bias
        if matrix.bias_per_weight:
            biases = matrix.forward(np.zeros((1, matrix.inputs)))[0]
        return self._encoding.for_rule(np.c_[weights, biases[neurons]], neurons)

    def add_outer(
        self, post: Floats, pre: Floats, rate: float, on_bias: Floats | float = 1.0
    ) -> None:
        # The encoding acts on each neuron's weights alike, so the change stays an outer product.
        factors = self._encoding.linear_part(np.c_[pre, np.broadcast_to(on_bias, len(pre))])
        if not self._matrix.bias_per_weight:
            self._exact_bias += rate * factors[:, -1] @ post
        self.update.add_outer(self._by_line(factors), rate / self._matrix.step * post)

    def add(self, change: Floats) -> None:
        self.update.add(self._split(self._encoding.linear_part(change)) / self._matrix.step)

    def declare_gain(self, gain: float) -> None:
        """A chip's scale cannot change, so it keeps that of the ideal run."""

    def _split(self, change: Floats) -> Floats:
        """Add what is exact of a change (neurons, inputs + 1); the rest is (lines, channels)."""
        if not self._matrix.bias_per_weight:
            self._exact_bias += change[:, -1]
        return self._by_line(change).T

    def _by_line(self, values: Floats) -> Floats:
        """Values (any, inputs + 1), with the last shared among the bias rows."""
        matrix = self._matrix
        bias_rows = matrix.shape[0] - matrix.inputs
        on_each = values[:, -1:] / (matrix.bias_per_weight or 1)
        return np.hstack([values[:, :-1], np.repeat(on_each, bias_rows, axis=1)])
