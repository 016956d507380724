"""Where each weight goes: bias lines, bit slices, tiles, and pairs or a reference column."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Connection, Field, Network
from crossbar.numeric import Floats, Ints


@dataclass(frozen=True, eq=False)
class Side:
    """How the physical lines on one side of an array stand for neurons.

    Entry k says that `line[k]` counts for `neuron[k]` with `sign[k]`. A neuron number past the
    field's last is the bias.
    """

    line: Ints
    neuron: Ints
    sign: Floats


@dataclass(frozen=True, eq=False)
class Block:
    """The plan of one array.

    Attributes:
        share: (rows, columns), each cell's place in the conductance range, from 0 to 1.
        weight: the weight that a difference of the whole range stands for.
    """

    share: Floats
    weight: float
    rows: Side
    columns: Side


def blocks(
    network: Network, link: Connection, biased: set[str], hardware: Hardware
) -> Iterator[Block]:
    """The arrays of one connection, which also holds the biases of the fields in `biased`."""
    weights = _with_biases(network, link, biased)
    unit = float(np.abs(weights).max()) or 1.0
    paired = hardware.mapping.scheme == "differential"
    height = hardware.tile.rows or len(weights)
    width = weights.shape[1]
    if hardware.tile.cols:
        width = hardware.tile.cols // 2 if paired else hardware.tile.cols - 1
    for top in range(0, len(weights), height):
        for left in range(0, weights.shape[1], width):
            part = weights[top : top + height, left : left + width] / unit
            lines = np.arange(len(part))
            rows = Side(lines, top + lines, np.ones(len(lines)))
            share, columns = encode(part, paired), _columns(left, part.shape[1], paired)
            for digit, worth in _slices(share, hardware):
                yield Block(digit, unit * worth * (1 if paired else 2), rows, columns)


def _with_biases(network: Network, link: Connection, biased: set[str]) -> Floats:
    """Weights (source neurons + bias rows, target neurons + bias columns)."""
    source, target = network[link.source], network[link.target]
    largest = float(np.abs(link.weights).max())

    def lines(field: Field, feeder: Field, wanted: bool) -> Floats:
        # The reference drives a line as a full-scale state would. A large bias is spread over
        # several lines, so that it does not take the conductance range from the weights.
        bias = field.bias * wanted / feeder.full_scale
        if np.abs(bias).max() <= 1e-12 * largest:
            return np.zeros((0, field.size))
        count = min(ceil(np.abs(bias).max() / largest - 1e-9), feeder.size) if largest else 1
        return np.tile(bias / max(count, 1), (max(count, 1), 1))

    rows = lines(target, source, link.target in biased)
    columns = lines(source, target, link.bidirectional and link.source in biased)
    return np.block([[link.weights.T, columns.T], [rows, np.zeros((len(rows), len(columns)))]])


def encode(weights: Floats, paired: bool) -> Floats:
    """Shares of the range, (rows, physical columns), for weights from −1 to 1.

    Paired, a positive weight raises the first cell of its pair and a negative one the second.
    Otherwise a weight is one cell's distance from the middle, which the last column holds.
    """
    if paired:
        share = np.stack([np.maximum(weights, 0), np.maximum(-weights, 0)], axis=2)
        return share.reshape(len(weights), -1)
    return (np.c_[weights, np.zeros(len(weights))] + 1) / 2


def _columns(first: int, count: int, paired: bool) -> Side:
    if paired:
        lines = np.arange(2 * count)
        return Side(lines, first + lines // 2, np.tile([1.0, -1.0], count))
    own = np.arange(count)
    return Side(
        np.r_[own, np.full(count, count)], first + np.r_[own, own], np.repeat([1.0, -1.0], count)
    )


def _slices(share: Floats, hardware: Hardware) -> Iterator[tuple[Floats, float]]:
    """Each digit of the shares, most significant first, and what its whole range is worth."""
    count, base = hardware.mapping.slices, hardware.cell.levels
    if count == 1:
        yield share, 1.0
        return
    codes = np.rint(share * (base**count - 1))
    for place in reversed(range(count)):
        yield codes // base**place % base / (base - 1), base**place * (base - 1) / (base**count - 1)
