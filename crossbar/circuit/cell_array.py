"""An array as a circuit has it: the conductances in use, their read noise, and the wires."""

from dataclasses import dataclass
from functools import cached_property
from math import pi, sqrt

import numpy as np
from numpy.typing import ArrayLike

from crossbar.arrays.cells import CellStack
from crossbar.arrays.model import Side, WiredArray
from crossbar.arrays.solvers.modes import Wires
from crossbar.hardware.sections import WireSettings
from crossbar.numeric import Bools, Ints, random_stream
from crossbar.stacks import PerTile, Stackable
from crossbar.tensors import Array, like, namespace, normal_cdf

_NEVER_OPENS = 0.1
"""A relative noise below this takes no cell to zero."""

Reads = Ints
"""(reads, 2): the number of a probe, and which of its draws of the read noise is meant.

A probe has a draw for each position of a convolution, and for each tick of a clocked loop.
"""


def reads_of(probe_numbers: ArrayLike, draws: ArrayLike = 0) -> Reads:
    """Each of those draws for the first probe, then each for the second, and so on."""
    reads = np.empty((np.size(probe_numbers), np.size(draws), 2), dtype=np.int64)
    reads[..., 0] = np.reshape(probe_numbers, (-1, 1))
    reads[..., 1] = draws
    return reads.reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class CellArray(Stackable):
    """One physical array.

    Attributes:
        number: that of its tile, from 0.
        g: (rows, columns), siemens.
        read_sigma: the relative noise of one read; a scalar, or (rows, columns).
        seed: draws that noise.
        two_way: whether switches let it be driven from either side.
        used_lines: by `Side`, whether each line has any cell. The others are left out, with
            whatever would drive or sense them.
    """

    number: PerTile
    g: Array
    read_sigma: Array | float
    seed: int
    wire: WireSettings
    cell_stack: CellStack
    two_way: bool
    used_lines: tuple[Bools, Bools]

    per_tile = ("number", "g", "read_sigma", "used_lines")

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns of one tile."""
        rows, columns = self.g.shape[-2:]
        return rows, columns

    @cached_property
    def is_noisy(self) -> bool:
        """Whether two reads differ."""
        return self._largest_sigma > 0

    @cached_property
    def _largest_sigma(self) -> float:
        return float(
            self.read_sigma if isinstance(self.read_sigma, int | float) else self.read_sigma.max()
        )

    @property
    def is_empty(self) -> PerTile:
        rows, columns = self.used_lines
        return ~(rows.any(axis=-1) | columns.any(axis=-1))

    @property
    def has_ir_drop(self) -> bool:
        return bool(self.wire.r_row or self.wire.r_col)

    @property
    def wires(self) -> Wires:
        """Its lines, with no terminal resistors."""
        rows, columns = self.shape
        return Wires(rows, columns, self.wire.r_row, self.wire.r_col, 0, 0)

    def line_capacitance(self, side: Side) -> float:
        """The farads from one whole row, or one whole column, to ground."""
        rows, columns = self.shape
        return columns * self.wire.c_row if side is Side.ROWS else rows * self.wire.c_col

    def line_delay(self, side: Side) -> float:
        """The seconds that a step takes along one row, or one column (Elmore's delay)."""
        segments = self.shape[side.opposite]
        r_segment = self.wire.r_row if side is Side.ROWS else self.wire.r_col
        return r_segment * self.line_capacitance(side) * (segments + 1) / 2

    def mean_conductances(self) -> Array:
        """The mean siemens of each linear cell with its switch, over its read noise."""
        r_switch = self.cell_stack.r_switch
        if not self.is_noisy:
            return self.g / (1 + self.g * r_switch) if r_switch else self.g
        g, deviation = self._moments()
        # A switch in series bends the conductance, which lowers its mean.
        share = 1 / (1 + g * r_switch)
        return (g * share - deviation**2 * r_switch * share**3).clip(min=0)

    @property
    def deviation(self) -> Array:
        """(rows, columns): the standard deviation of each linear cell between reads, in S."""
        g, deviation = self._moments()
        return deviation / (1 + g * self.cell_stack.r_switch) ** 2

    @property
    def own_loading(self) -> float:
        """The largest share of its voltage that a cell's deviation moves to its switch."""
        g, deviation = self._moments()
        return float(
            (deviation * self.cell_stack.r_switch / (1 + g * self.cell_stack.r_switch)).max()
        )

    def _moments(self) -> tuple[Array, Array]:
        """The mean and the deviation of each cell, whose conductance stops at zero."""
        if self._largest_sigma < _NEVER_OPENS:
            return self.g, self.read_sigma * self.g
        xp = namespace(self.g)
        given = self.read_sigma
        if isinstance(given, int | float):
            given = like(given, self.g)
        sigma = given.clip(min=_NEVER_OPENS)
        conducts = normal_cdf(1 / sigma)
        at_zero = sigma * xp.exp(-0.5 / sigma**2) / sqrt(2 * pi)
        mean = conducts + at_zero
        variance = (1 + sigma**2) * conducts + at_zero - mean**2
        return mean * self.g, xp.sqrt(variance) * given / sigma * self.g

    def as_read(self, reads: Reads | None, bit: int | None = None) -> WiredArray:
        """The array as each of those reads meets it, with no terminal resistors.

        Without read noise all meet the same, and the result has one set of conductances.

        Args:
            reads: None leaves the noise out.
            bit: of a serial input. Each bit has noise of its own.
        """
        if reads is None or not self.is_noisy:
            return WiredArray(self.g[None], self.wires, self.cell_stack)
        normals = np.empty((len(reads), *self.g.shape))
        for normal, (probe, draw) in zip(normals, reads.tolist(), strict=True):
            read = f"{probe}, draw {draw}" if draw else probe
            random_stream(self.seed, "read", self.number, bit, read).standard_normal(out=normal)
        g = like(normals, self.g)
        g *= self.read_sigma * self.g
        g += self.g
        return WiredArray(g.clip(min=0), self.wires, self.cell_stack)
