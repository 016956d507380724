"""The ways in which cells, which only conduct, stand for signed weights.

A cell's *share* is its place in the conductance range, from 0 to 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count, pairwise, product
from math import ceil
from typing import ClassVar, NamedTuple

import numpy as np

from crossbar.chips.blocks import BiasedWeights, LineRoles, WeightBlock
from crossbar.chips.reference_column import (
    reference_conductance,
    reference_gain,
    reference_share,
    with_halves_spread,
)
from crossbar.chips.targets import target_conductances
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.numeric import NO_WEIGHT, Floats, Ints
from crossbar.tensors import Array, indices_for, laid_out, like, namespace, to_numpy


class Scheme(ABC):
    """How the cells of given hardware hold signed weights.

    Attributes:
        weight_of_range: the weight, from −1 to 1, that the whole conductance range stands for.
        channel_columns: picks one column for each channel.
        has_vacancies: whether a zero weight gets no cell at all.
        signs_of_a_device: with which an input drives the rows of one copy of its weights.
    """

    weight_of_range: ClassVar[float] = 1.0
    channel_columns: ClassVar[slice]
    has_vacancies: ClassVar[bool] = False
    signs_of_a_device: ClassVar[tuple[float, ...]] = (1.0,)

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

    @property
    def row_signs(self) -> Floats:
        """With which an input drives each of its rows."""
        return np.tile(self.signs_of_a_device, self._hardware.mapping.devices)

    def inputs_on(self, rows: int) -> int:
        """How many inputs fit on so many rows, where 0 is no limit."""
        needed = len(self.row_signs)
        if 0 < rows < needed:
            raise InputError(f"tile.rows must be {needed} or more, as an input takes so many rows")
        return rows // needed

    @abstractmethod
    def shares(self, weights: Array) -> Array:
        """The cells' shares, (..., rows, columns), for weights from −1 to 1."""

    @abstractmethod
    def weights(self, g: Array) -> Array:
        """The weights from −1 to 1, (..., rows, channels), for cells of these siemens."""

    @abstractmethod
    def column_roles(self, channels: int) -> LineRoles:
        """The columns of a tile with so many channels."""

    @abstractmethod
    def channels_on(self, columns: int) -> int:
        """How many channels fit on so many columns."""

    def conductances(self, share: Array) -> Array:
        """Siemens for the shares, before they are rounded to what a cell can hold."""
        return self.g_zero + self.g_range * share

    def targets(self, share: Array) -> Array:
        """The conductances to program for the shares, in siemens."""
        return target_conductances(share, self._cell)

    def blocks(
        self, weights: BiasedWeights, scales: Floats, tile: tuple[int, int], first: int, cells: int
    ) -> Iterator[WeightBlock]:
        """The stacks that hold some weights. Tiles count by group, row, column and slice.

        Args:
            scales: (columns of the matrix,), the weights that get g_max.
            tile: the most rows and columns that a tile has, with 0 for no limit.
            first: the number of the first tile.
            cells: about the most that one stack should have.
        """
        by_group = weights.by_group
        groups, rows, columns = by_group.shape
        channels, inputs = (size // groups for size in weights.link.weights.shape)
        slices = self._hardware.mapping.slices
        height = min(self.inputs_on(tile[0]) or rows, rows)
        width = self._width(columns, tile[1])
        grid = (groups, ceil(rows / height), ceil(columns / width))
        most_tiles = max(cells // (2 * height * width * slices * self._hardware.mapping.devices), 1)
        for runs in product(
            _runs(groups, 1, groups, max(most_tiles // (grid[1] * grid[2]), 1)),
            _runs(rows, height, inputs, max(most_tiles // grid[2], 1)),
            _runs(columns, width, channels, most_tiles),
        ):
            some_groups, some_rows, some_columns = (run.lines for run in runs)
            own = by_group[some_groups, some_rows, some_columns]
            own = own / like(scales.reshape(groups, 1, -1)[some_groups, :, some_columns], own)
            own = _as_tiles(own, len(runs[1].tiles), len(runs[2].tiles))
            places = np.meshgrid(*(run.tiles for run in runs), indexing="ij")
            group, down, across = np.reshape(places, (3, -1, 1))
            in_group = height * down + np.arange(own.shape[1])
            # The rows of the bias come after the inputs of all the groups.
            row_inputs = in_group + inputs * np.where(in_group < inputs, group, groups - 1)
            numbers = first + slices * np.ravel_multi_index((group, down, across), grid)
            yield self._stack(own, row_inputs, channels * group + width * across, numbers)

    def _width(self, channels: int, columns: int) -> int:
        """How many of so many channels a tile of up to so many columns takes."""
        return min(self.channels_on(columns), channels) if columns else channels

    def _stack(self, weights: Array, inputs: Ints, lefts: Ints, numbers: Ints) -> WeightBlock:
        """The bit slices of some tiles, whose weights are (tiles, rows, channels).

        Args:
            inputs: (tiles, rows), the input on each row.
            lefts, numbers: (tiles, 1), the first channel and the number of each tile's first slice.
        """
        xp = namespace(weights)
        signs = self.row_signs
        if len(signs) > 1:
            by_row = weights[:, :, None] * like(signs[:, None], weights)
            weights = xp.reshape(by_row, (len(weights), -1, weights.shape[2]))
            inputs = inputs.repeat(len(signs), axis=1)
        tiles, rows, channels = weights.shape
        digits, significances = zip(*self._bit_slices(self.shares(weights)), strict=True)
        slices = len(digits)
        share = digits[0]
        if slices > 1:
            share = xp.reshape(xp.stack(digits, axis=1), (tiles * slices, rows, -1))
        no_inputs = LineRoles(np.arange(rows), np.zeros(rows, dtype=int), np.resize(signs, rows))
        return WeightBlock(
            number=(numbers + np.arange(slices)).ravel(),
            share=laid_out(share),
            weight=self.weight_of_range
            * np.tile(significances, tiles)
            / self._hardware.mapping.devices,
            rows=_repeated(no_inputs, inputs.repeat(slices, axis=0)),
            columns=_repeated(self.column_roles(channels), lefts.repeat(slices, axis=0)),
        )

    def _bit_slices(self, share: Array) -> Iterator[tuple[Array, float]]:
        """Each digit of the shares, most significant first, and what its whole range is worth."""
        slices = self._hardware.mapping.slices
        if slices == 1:
            yield share, 1.0
            return
        base = self._cell.levels
        highest_code = base**slices - 1
        codes = namespace(share).round(share * highest_code)
        for place in reversed(range(slices)):
            digit = codes // base**place % base
            yield digit / (base - 1), base**place * (base - 1) / highest_code


class Differential(Scheme):
    """A positive weight raises the first cell of a pair, and a negative one the second."""

    channel_columns = slice(None, None, 2)

    def shares(self, weights: Array) -> Array:
        xp = namespace(weights)
        positive = _positive_part(weights.mT)
        pairs = xp.stack([positive, positive - weights.mT], axis=-2)
        return xp.reshape(pairs, (*weights.shape[:-2], -1, weights.shape[-2])).mT

    def weights(self, g: Array) -> Array:
        return (g[..., ::2] - g[..., 1::2]) / self.g_range

    def column_roles(self, channels: int) -> LineRoles:
        lines = np.arange(2 * channels)
        return LineRoles(lines, lines // 2, np.tile([1.0, -1.0], channels))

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
        reference = xp.full_like(share[..., :1], reference_share(self._cell))
        return xp.concat([share, reference], axis=-1)

    def weights(self, g: Array) -> Array:
        return 2 * (g[..., :-1] - reference_gain(self._cell) * g[..., -1:]) / self.g_range

    def column_roles(self, channels: int) -> LineRoles:
        own = np.arange(channels)
        reference = np.full(channels, channels)
        signs = np.repeat([1.0, -reference_gain(self._cell)], channels)
        return LineRoles(np.r_[own, reference], np.r_[own, own], signs)

    def channels_on(self, columns: int) -> int:
        return columns - 1

    def conductances(self, share: Array) -> Array:
        g = super().conductances(share)
        # Its gain is set for the value that the reference column really holds.
        g[..., -1] = reference_conductance(self._cell)
        return g

    def _bit_slices(self, share: Array) -> Iterator[tuple[Array, float]]:
        for digit, significance in super()._bit_slices(share):
            # The slices' worths add up to 1, so their middles add up to the whole middle.
            digit[..., -1] = reference_share(self._cell)
            yield digit, significance


class RowPairs(Scheme):
    """A pair of cells in one column, on adjacent rows that get the input with either sign."""

    channel_columns = slice(None)
    signs_of_a_device = (1.0, -1.0)

    def shares(self, weights: Array) -> Array:
        return _positive_part(weights)

    def weights(self, g: Array) -> Array:
        return (g[..., ::2, :] - g[..., 1::2, :]) / self.g_range

    def column_roles(self, channels: int) -> LineRoles:
        lines = np.arange(channels)
        return LineRoles(lines, lines, np.ones(channels))

    def channels_on(self, columns: int) -> int:
        return columns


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

    def weights(self, g: Array) -> Array:
        return -g / self.g_range

    def column_roles(self, channels: int) -> LineRoles:
        lines = np.arange(channels)
        return LineRoles(lines, lines, -np.ones(channels))

    def channels_on(self, columns: int) -> int:
        return columns

    def targets(self, share: Array) -> Array:
        cell = self._cell
        floor = cell.g_min if cell.has_floor or self._hardware.programs_by_pulses else 0.0
        g = share * cell.g_max
        above_floor = (g - floor).clip(min=0) / (cell.g_max - floor)
        targets = target_conductances(above_floor, cell.model_copy(update={"g_min": floor}))
        # A weight below the floor gets the floor or no cell, whichever is nearer.
        return namespace(g).where(g > floor / 2, targets, 0.0)

    def blocks(
        self, weights: BiasedWeights, scales: Floats, tile: tuple[int, int], first: int, cells: int
    ) -> Iterator[WeightBlock]:
        # The weights decide which rows a tile has, so each is a stack of its own.
        xp = namespace(weights.matrix)
        unit = weights.matrix / like(scales, weights.matrix)
        shares = self.shares(xp.reshape(xp.stack([unit, -unit], axis=1), (2 * len(unit), -1)))
        shares = xp.where(shares < NO_WEIGHT, 0.0, shares)
        width = self._width(len(scales), tile[1])
        numbers = count(first)
        for left in range(0, len(scales), width):
            own = shares[:, left : left + width]
            columns = _repeated(self.column_roles(own.shape[1]), np.array([[left]]))
            needed = np.flatnonzero(to_numpy(xp.any(own > 0, axis=1)))
            needed = needed if needed.size else np.array([0])
            height = tile[0] or len(needed)
            for top in range(0, len(needed), height):
                chosen = needed[None, top : top + height]
                signs = np.where(chosen % 2, -1.0, 1.0)
                rows = LineRoles(np.arange(chosen.size)[None], chosen // 2, signs)
                share = own[indices_for(chosen, own)]
                yield WeightBlock(np.array([next(numbers)]), share, np.ones(1), rows, columns)


_SCHEMES: dict[str, type[Scheme]] = {
    "differential": Differential,
    "offset": Offset,
    "row pairs": RowPairs,
    "inverted": Inverted,
}


def scheme_of(hardware: Hardware) -> Scheme:
    """The scheme that `hardware.scheme` names."""
    return _SCHEMES[hardware.scheme](hardware)


def _positive_part(weights: Array) -> Array:
    """max(w, 0). Written so, autograd lets a weight of exactly zero move both its cells by half."""
    return (abs(weights) + weights) / 2


class _Run(NamedTuple):
    """Tiles of one size along one axis of a matrix, and the lines of the matrix that they hold."""

    tiles: range
    lines: slice


def _runs(lines: int, size: int, plain_lines: int, most_tiles: int) -> Iterator[_Run]:
    """The tiles along an axis. One that is short, or has lines of a bias, is a run of its own."""
    plain_tiles = plain_lines // size
    starts = [*range(0, plain_tiles, most_tiles), *range(plain_tiles, ceil(lines / size) + 1)]
    for start, end in pairwise(starts):
        yield _Run(range(start, end), slice(start * size, end * size))


def _as_tiles(matrices: Array, down: int, across: int) -> Array:
    """Some matrices cut into equal tiles, (matrices · down · across, rows, columns)."""
    xp = namespace(matrices)
    rows = matrices.shape[1] // down
    by_tile = xp.moveaxis(xp.reshape(matrices, (len(matrices), down, rows, across, -1)), 3, 2)
    return xp.reshape(laid_out(by_tile), (-1, *by_tile.shape[3:]))


def _repeated(roles: LineRoles, shifts: Ints) -> LineRoles:
    """The same roles for each tile of a stack, with its row of `shifts` added to the neurons."""
    neurons = shifts + roles.neuron
    line = np.broadcast_to(roles.line, neurons.shape)
    sign = np.broadcast_to(roles.sign, neurons.shape)
    return LineRoles(line, neurons, sign)
