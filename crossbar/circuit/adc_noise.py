"""Noise at the inputs of ADCs. Every read and both engines take it from the same counter."""

from dataclasses import dataclass

import numpy as np

from crossbar.arrays.counter import normals
from crossbar.numeric import Ints
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, like, namespace

_STRIDES = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])
"""Odd numbers that make one sequence's number from a read's probe and draw, and its tile."""


def sequence_numbers(reads: Ints) -> Ints:
    """(reads,): the counter's number for each of some `Reads` on tile 0."""
    return reads @ _STRIDES


@dataclass(frozen=True, eq=False)
class AdcNoise(Stackable):
    """That of the ADCs of one signal path.

    Attributes:
        sigma: its standard deviation, in the ADCs' steps.
        adcs: how many a tile has.
        key: tells its draws from those of other chips, and of the other bits of an input.
    """

    sigma: PerTile
    tile: PerTile
    adcs: int
    key: int

    per_tile = ("sigma", "tile")

    def drawn(self, reads: Ints, beside: Array) -> Array:
        """(the ADCs of each tile in turn, reads), in steps, and in the library of another array."""
        tiles = np.atleast_1d(self.tile)
        numbers = tiles[:, None] + sequence_numbers(reads)
        draws = normals(self.key, numbers.ravel(), self.adcs, beside)
        xp = namespace(draws)
        by_tile = xp.moveaxis(xp.reshape(draws, (self.adcs, len(tiles), -1)), 0, 1)
        sigma = like(np.reshape(self.sigma, (-1, 1, 1)), beside)
        return xp.reshape(sigma * by_tile, (-1, len(reads)))
