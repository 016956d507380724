"""The groups of a convolution, whose weights are equal blocks along the diagonal of a matrix."""

from math import gcd
from numbers import Integral

import numpy as np

from crossbar.tensors import Array, indices_for, namespace


def diagonal_blocks(matrix: Array, count: int) -> Array:
    """So many equal blocks along the diagonal of a matrix, (count, rows, columns)."""
    rows, columns = matrix.shape
    each = indices_for(np.arange(count), matrix)
    return matrix.reshape(count, rows // count, count, columns // count)[each, :, each]


def has_groups(weights: Array, count: int) -> bool:
    """Whether a matrix is zero outside so many equal blocks along its diagonal."""
    if not isinstance(count, Integral) or count < 1 or any(size % count for size in weights.shape):
        return False
    xp = namespace(weights)
    return bool(xp.count_nonzero(diagonal_blocks(weights, count)) == xp.count_nonzero(weights))


def most_groups(weights: Array) -> int:
    """The most groups that weights, (channels, inputs), can have; 1 if they are all zero."""
    if weights[0, -1] != 0 or not weights.any():
        return 1
    counts = range(gcd(*weights.shape), 1, -1)
    return next((count for count in counts if has_groups(weights, count)), 1)
