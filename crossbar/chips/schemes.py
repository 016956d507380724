"""The ways in which cells, which only conduct, stand for signed weights.

A cell's *share* is its place in the conductance range, from 0 to 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from crossbar.chips.blocks import LineRoles, WeightBlock
from crossbar.chips.reference_column import (
    reference_conductance,
    reference_gain,
    reference_share,
    with_halves_spread,
)
from crossbar.chips.targets import target_conductances
from crossbar.hardware.spec import Hardware
from crossbar.numeric import NO_WEIGHT, Array, Floats, namespace


class Scheme(ABC):
    """One way, on given hardware.

    Attributes:
        weight_of_range: the weight, from −1 to 1, that the whole conductance range stands for.
        channel_columns: picks one column for each channel.
        has_vacancies: whether a zero weight gets no cell at all.
    """

    weight_of_range: ClassVar[float] = 1.0
    channel_columns: ClassVar[slice]
    has_vacancies: ClassVar[bool] = False

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._cell = hardware.cell

    @property
    def g_zero(self) -> float:
        """The siemens that a share of 0 stands for."""
        return self._cell.g_min

    @property
    def g_range(self) -> float:
        """The siemens between the shares 0 and 1."""
        return self._cell.g_max - self.g_zero

    @abstractmethod
    def shares(self, weights: Array) -> Array:
        """The cells' shares, (rows, columns), for weights from −1 to 1, (rows, channels)."""

    @abstractmethod
    def weights(self, g: Floats) -> Floats:
        """The weights from −1 to 1, (rows, channels), that cells of these siemens stand for."""

    @abstractmethod
    def column_roles(self, first: int, count: int) -> LineRoles:
        """The columns for `count` channels from channel `first` on."""

    @abstractmethod
    def channels_on(self, columns: int) -> int:
        """How many channels fit on so many columns."""

    def conductances(self, share: Floats) -> Floats:
        """Siemens for the shares, before they are rounded to what a cell can hold."""
        return self.g_zero + self.g_range * share

    def targets(self, share: Floats) -> Floats:
        """The conductances to program for the shares, in siemens."""
        return target_conductances(share, self._cell)

    def blocks(self, weights: Floats) -> Iterator[WeightBlock]:
        """The arrays for weights from −1 to 1, (inputs, channels): by tile, then by bit slice."""
        height = self._hardware.tile.rows or len(weights)
        for top in range(0, len(weights), height):
            for columns, own in self._by_column_tile(weights[top : top + height]):
                lines = np.arange(len(own))
                rows = LineRoles(lines, top + lines, np.ones(len(lines)))
                for share, significance in self._bit_slices(self.shares(own)):
                    yield WeightBlock(share, self.weight_of_range * significance, rows, columns)

    def _by_column_tile(self, weights: Floats) -> Iterator[tuple[LineRoles, Floats]]:
        columns = self._hardware.tile.cols
        width = self.channels_on(columns) if columns else weights.shape[1]
        for left in range(0, weights.shape[1], width):
            own = weights[:, left : left + width]
            yield self.column_roles(left, own.shape[1]), own

    def _bit_slices(self, share: Floats) -> Iterator[tuple[Floats, float]]:
        """Each digit of the shares, most significant first, and what its whole range is worth."""
        slices = self._hardware.mapping.slices
        if slices == 1:
            yield share, 1.0
            return
        base = self._cell.levels
        highest_code = base**slices - 1
        codes = np.rint(share * highest_code)
        for place in reversed(range(slices)):
            digit = codes // base**place % base
            yield digit / (base - 1), base**place * (base - 1) / highest_code


class Differential(Scheme):
    """A positive weight raises the first cell of a pair, and a negative one the second."""

    channel_columns = slice(None, None, 2)

    def shares(self, weights: Array) -> Array:
        xp = namespace(weights)
        pairs = xp.stack([_positive_part(weights), _positive_part(-weights)], axis=-1)
        return xp.reshape(pairs, (len(weights), -1))

    def weights(self, g: Floats) -> Floats:
        return (g[:, ::2] - g[:, 1::2]) / self.g_range

    def column_roles(self, first: int, count: int) -> LineRoles:
        lines = np.arange(2 * count)
        return LineRoles(lines, first + lines // 2, np.tile([1.0, -1.0], count))

    def channels_on(self, columns: int) -> int:
        return columns // 2


class Offset(Scheme):
    """A weight is one cell's distance from the middle, and the last column is the reference."""

    weight_of_range = 2.0
    channel_columns = slice(-1)

    def shares(self, weights: Array) -> Array:
        xp = namespace(weights)
        share = (weights + 1) / 2
        if self._cell.levels:
            share = with_halves_spread(share, self._cell.levels**self._hardware.mapping.slices - 1)
        reference = xp.full_like(share[:, :1], reference_share(self._cell))
        return xp.concat([share, reference], axis=1)

    def weights(self, g: Floats) -> Floats:
        return 2 * (g[:, :-1] - reference_gain(self._cell) * g[:, -1:]) / self.g_range

    def column_roles(self, first: int, count: int) -> LineRoles:
        own = np.arange(count)
        reference = np.full(count, count)
        signs = np.repeat([1.0, -reference_gain(self._cell)], count)
        return LineRoles(np.r_[own, reference], first + np.r_[own, own], signs)

    def channels_on(self, columns: int) -> int:
        return columns - 1

    def conductances(self, share: Floats) -> Floats:
        g = super().conductances(share)
        # Its gain is set for the value that the reference column really holds.
        g[:, -1] = reference_conductance(self._cell)
        return g

    def _bit_slices(self, share: Floats) -> Iterator[tuple[Floats, float]]:
        for digit, significance in super()._bit_slices(share):
            # The slices' worths add up to 1, so their middles add up to the whole middle.
            digit[:, -1] = reference_share(self._cell)
            yield digit, significance


class Inverted(Scheme):
    """One cell for each weight, on a row with the true input or with the inverted one.

    The amplifiers invert too, so a true row holds the negative weights. No row is left idle.
    """

    channel_columns = slice(None)
    has_vacancies = True

    @property
    def g_zero(self) -> float:
        return 0.0  # a cell has no partner to cancel g_min

    def shares(self, weights: Array) -> Array:
        return _positive_part(-weights)

    def weights(self, g: Floats) -> Floats:
        return -g / self.g_range

    def column_roles(self, first: int, count: int) -> LineRoles:
        lines = np.arange(count)
        return LineRoles(lines, first + lines, -np.ones(count))

    def channels_on(self, columns: int) -> int:
        return columns

    def targets(self, share: Floats) -> Floats:
        cell = self._cell
        floor = cell.g_min if cell.has_floor or self._hardware.programs_by_pulses else 0.0
        g = share * cell.g_max
        above_floor = np.maximum(g - floor, 0) / (cell.g_max - floor)
        targets = target_conductances(above_floor, cell.model_copy(update={"g_min": floor}))
        # A weight below the floor gets the floor or no cell, whichever is nearer.
        return np.where(g > floor / 2, targets, 0)

    def blocks(self, weights: Floats) -> Iterator[WeightBlock]:
        on_both_rows = np.stack([weights, -weights], axis=1).reshape(2 * len(weights), -1)
        shares = self.shares(on_both_rows)
        shares[shares < NO_WEIGHT] = 0
        for columns, own in self._by_column_tile(shares):
            needed = np.flatnonzero(own.any(axis=1)) if own.any() else np.array([0])
            height = self._hardware.tile.rows or len(needed)
            for top in range(0, len(needed), height):
                chosen = needed[top : top + height]
                signs = np.where(chosen % 2, -1.0, 1.0)
                rows = LineRoles(np.arange(len(chosen)), chosen // 2, signs)
                yield WeightBlock(own[chosen], 1.0, rows, columns)


_SCHEMES: dict[str, type[Scheme]] = {
    "differential": Differential,
    "offset": Offset,
    "inverted": Inverted,
}


def scheme_of(hardware: Hardware) -> Scheme:
    """The scheme that `hardware.scheme` names."""
    return _SCHEMES[hardware.scheme](hardware)


def _positive_part(weights: Array) -> Array:
    """max(w, 0). Written so, autograd lets a weight of exactly zero move both its cells by half."""
    return (abs(weights) + weights) / 2
