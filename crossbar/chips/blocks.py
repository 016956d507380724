"""A connection's weights with its biases as further lines, and the block that one array holds."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.numeric import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class LineRoles:
    """What the physical lines on one side of an array stand for.

    Entry k says that `line[k]` counts for `neuron[k]` with `sign[k]`, which is ±1 except for a
    reference column. On the rows of a convolution the neurons are places in a patch, and on its
    columns they are channels. A number past the last neuron is a line of the bias.
    """

    line: Ints
    neuron: Ints
    sign: Floats

    @property
    def channels(self) -> Ints:
        """The neurons of an array's columns, each once and in the order of those columns."""
        return self.neuron[self.sign == self.sign[0]]


@dataclass(frozen=True, eq=False)
class WeightBlock:
    """The part of a connection's weights that one array holds.

    Attributes:
        share: (rows, columns), each cell's place in the conductance range, from 0 to 1.
        weight: what a difference of the whole range stands for, as a multiple of the scale.
    """

    share: Floats
    weight: float
    rows: LineRoles
    columns: LineRoles


@dataclass(frozen=True, eq=False)
class BiasedWeights:
    """A connection's weights, with biases as further lines that the reference drives.

    Attributes:
        matrix: (inputs + bias rows, channels + bias columns). Only a two-way connection has bias
            columns, for the field on its rows.
        bias_rows_on: (positions, bias rows), whether each of those is driven at each position.
    """

    matrix: Floats
    bias_rows_on: Bools

    @property
    def largest(self) -> Floats:
        """The largest magnitude in each column of the matrix."""
        return np.maximum(self.matrix.max(axis=0), -self.matrix.min(axis=0))


def with_biases(network: Network, link: Connection, biased: set[str]) -> BiasedWeights:
    """The weights of one connection, which also holds the biases of the fields in `biased`."""
    source = network[link.source]
    target = network[link.target]
    channels, inputs = link.weights.shape
    largest = float(np.abs(link.weights).max())

    # Padding can give the edge of a picture a bias of its own, and so rows of its own.
    biases = np.zeros((channels, link.positions))
    if link.target in biased:
        biases = target.bias.reshape(channels, link.positions) / source.full_scale
    rounded = (biases / (np.abs(biases).max() or 1)).round(12) + 0.0  # no −0.0
    _, examples, group_of_position = np.unique(
        rounded, axis=1, return_index=True, return_inverse=True
    )
    groups = [_bias_lines(biases[:, position], largest, inputs) for position in examples]
    bias_rows = np.vstack(groups)
    group_of_row = np.repeat(np.arange(len(groups)), [len(group) for group in groups])

    bias_columns = np.zeros((0, inputs))
    if link.bidirectional and link.source in biased:
        bias_columns = _bias_lines(source.bias / target.full_scale, largest, target.size)
    corner = np.zeros((len(bias_rows), len(bias_columns)))
    matrix = np.block([[link.weights.T, bias_columns.T], [bias_rows, corner]])
    return BiasedWeights(matrix, group_of_position.reshape(-1, 1) == group_of_row)


def _bias_lines(bias: Floats, largest_weight: float, most_lines: int) -> Floats:
    """The weights, (lines, neurons), that give `bias` when full-scale states drive them.

    A large bias is spread over several lines, so that it does not take the conductance range from
    the weights.
    """
    largest_bias = np.abs(bias).max()
    if largest_bias <= 1e-12 * largest_weight:
        return np.zeros((0, len(bias)))
    lines = ceil(largest_bias / largest_weight - 1e-9) if largest_weight else 1
    lines = max(min(lines, most_lines), 1)
    return np.tile(bias / lines, (lines, 1))
