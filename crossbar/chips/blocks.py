"""A connection's weights with its biases as further lines, and the block that one array holds."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from crossbar.networks.groups import diagonal_blocks
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.numeric import Bools, Floats, Ints
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, like, namespace, to_numpy


@dataclass(frozen=True, eq=False)
class LineRoles(Stackable):
    """What the physical lines on one side of an array stand for.

    Entry k says that `line[k]` counts for `neuron[k]` with `sign[k]`, which is ±1 except for a
    reference column. On the rows of a convolution the neurons are places in a patch, and on its
    columns they are channels. A number past the last neuron is a line of the bias.
    """

    line: Ints
    neuron: Ints
    sign: Floats

    per_tile = ("line", "neuron", "sign")

    @property
    def channels(self) -> Ints:
        """The neurons of an array's columns, each once and in the order of those columns."""
        is_first = self.sign == self.sign[..., :1]
        return self.neuron[is_first].reshape(*self.neuron.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class WeightBlock(Stackable):
    """The part of a connection's weights that one array holds.

    Attributes:
        number: that of its tile.
        share: (rows, columns), each cell's place in the conductance range, from 0 to 1.
        weight: what a difference of the whole range stands for, as a multiple of the scale.
    """

    number: PerTile
    share: Array
    weight: PerTile
    rows: LineRoles
    columns: LineRoles

    per_tile = ("number", "share", "weight", "rows", "columns")


@dataclass(frozen=True, eq=False)
class BiasedWeights:
    """A connection's weights, with biases as further lines that the reference drives.

    Attributes:
        matrix: (inputs + bias rows, channels + bias columns). Only a two-way connection has bias
            columns, for the field on its rows.
        bias_rows_on: (positions, bias rows), whether each of those is driven at each position.
        largest: the largest magnitude in each column of the matrix.
        link: the connection, with its weights as they were clipped.
    """

    matrix: Array
    bias_rows_on: Bools
    largest: Floats
    link: Connection

    @property
    def by_group(self) -> Array:
        """(groups, rows, columns): the blocks that get cells, each with the bias rows."""
        groups = self.link.groups
        if groups == 1:
            return self.matrix[None]
        xp = namespace(self.matrix)
        channels, inputs = self.link.weights.shape
        bias_rows = xp.reshape(
            self.matrix[inputs:], (len(self.matrix) - inputs, groups, channels // groups)
        )
        blocks = diagonal_blocks(self.matrix[:inputs], groups)
        return xp.concat([blocks, xp.moveaxis(bias_rows, 1, 0)], axis=1)


def with_biases(network: Network, link: Connection, biased: set[str]) -> BiasedWeights:
    """The weights of one connection, which also holds the biases of the fields in `biased`."""
    source = network[link.source]
    target = network[link.target]
    channels, inputs = link.weights.shape
    xp = namespace(link.weights)
    by_channel = np.maximum(
        to_numpy(xp.max(link.weights, axis=1)), -to_numpy(xp.min(link.weights, axis=1))
    )
    largest = float(by_channel.max())

    bias_rows = np.zeros((0, channels))
    bias_rows_on = np.zeros((link.positions, 0), dtype=bool)
    if link.target in biased:
        biases = target.bias.reshape(channels, link.positions) / source.full_scale
        bias_rows, bias_rows_on = _bias_rows(biases, largest, inputs)
    bias_columns = np.zeros((0, inputs))
    if link.bidirectional and link.source in biased:
        bias_columns = _bias_lines(source.bias / target.full_scale, largest, target.size)

    matrix = link.weights.T
    if len(bias_columns):
        matrix = xp.concat([matrix, like(bias_columns.T, matrix)], axis=1)
    bias_rows = np.pad(bias_rows, [(0, 0), (0, len(bias_columns))])
    if len(bias_rows):
        matrix = xp.concat([matrix, like(bias_rows, matrix)])
    by_column = np.r_[by_channel, np.abs(bias_columns).max(axis=1)]
    by_column = np.vstack([by_column, abs(bias_rows)]).max(axis=0)
    return BiasedWeights(matrix, bias_rows_on, by_column, link)


def _bias_rows(biases: Floats, largest_weight: float, most_rows: int) -> tuple[Floats, Bools]:
    """The rows for biases (channels, positions), and whether each is driven at each position.

    Padding can give the edge of a picture a bias of its own, and so rows of its own.
    """
    examples = group_of_position = np.zeros(1, dtype=int)
    if biases.shape[1] > 1:
        rounded = (biases / (np.abs(biases).max() or 1)).round(12) + 0.0  # no −0.0
        _, examples, group_of_position = np.unique(
            rounded, axis=1, return_index=True, return_inverse=True
        )
    groups = [_bias_lines(biases[:, position], largest_weight, most_rows) for position in examples]
    group_of_row = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return np.vstack(groups), group_of_position.reshape(-1, 1) == group_of_row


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
