"""A summary of the states that a connection is given, from which its ADCs get their ranges.

It holds a mean, a spread and a few correlations for each input, and none of the samples. All that
has a value for each sample or each weight is worked out in the precision of the weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, frexp, sqrt
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.distributions import (
    MOST_VALUES,
    clipping_curves,
    have_curves,
    magnitude_table,
)
from crossbar.networks.groups import most_groups
from crossbar.numeric import Floats, Ints, frozen, random_stream
from crossbar.tensors import Array, indices_for, like, namespace, to_numpy

FEWEST_SAMPLES = 12
"""With fewer different samples, the inputs share one mean and one spread. Figures for each input
would say little, and would give the samples away."""
_POOLED_MARGIN = 1.2
"""By this factor, later sums may pass the largest of so few samples."""
_POOLED_LEVEL = 0.15
"""The share by which the mean level of a sample's inputs is then taken to vary."""
_FEWEST_SUMS = 100
"""Fewer sums, over all rows and outputs, do not show how far the tails go."""
_LEAST_TAIL = 3.5
"""The deviations that get room in any case, where the samples or the sums are few."""
MOST_FACTORS = 8
_SAMPLES_A_FACTOR = 4
_POWER_ITERATIONS = 3
_MOST_COLUMNS = 4096
"""The tails of a wider layer are fitted to evenly spaced ones."""
_MOST_SCALED_COLUMNS = 512
"""Scaled reads need fewer, as no one of them lies far beyond the others."""
USUAL_TAIL = 4.0
"""The deviations that a sum reaches, where the samples do not show that."""
OFF_CELL = 1 / 9
"""The lowest conductance over the range, for cells with an on/off ratio of 10."""
SMALLEST_COLUMN_SCALE = 1e-3
"""As a share of the layer's. A column of smaller weights is as good as dead."""
_SCORED_COLUMNS = 32
_SCORED_ROWS = 128
"""Clipping curves are of sums over so many inputs, as a tile's are. Fewer give longer tails."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """Inputs as mean + Σ factor · n + spread · n′, with independent standard normal n and n′.

    The inputs of a convolution are the places of a patch, over all its positions.

    Attributes:
        mean: (inputs,).
        spread: (inputs,), the standard deviation that the factors leave over.
        factors: (factors, inputs), the directions in which the inputs vary together most.
        tails: (2,), how many deviations below and above its mean a column's sum went.
        difference_tails: the same for the difference of a pair of columns, if that is known.
        clipping, difference_clipping: the `clipping_curves` of those sums and differences.
        magnitudes: the `magnitude_table` of the inputs.
        scaled: the same for reads that are each scaled to a largest magnitude of 1. Only the
            calibration of a feedforward network gives this and the three before it.
    """

    mean: Floats
    spread: Floats
    factors: Floats
    tails: Floats
    difference_tails: Floats | None = None
    clipping: Floats | None = None
    difference_clipping: Floats | None = None
    magnitudes: Floats | None = None
    scaled: "Statistics | None" = None

    def __post_init__(self) -> None:
        for name in ("mean", "spread", "factors", "tails"):
            object.__setattr__(self, name, frozen(getattr(self, name), f"the statistics' {name}"))
        inputs = self.mean.shape
        if not (self.spread.shape == self.factors.shape[1:] == inputs and len(self.tails) == 2):
            raise InputError("the parts of a connection's statistics differ in size")

    @cached_property
    def for_differences(self) -> "Statistics":
        """The same with the tails of a pair's difference."""
        if self.difference_tails is None:
            return self
        return replace(self, tails=self.difference_tails, clipping=self.difference_clipping)

    def of_sums(self, weights: Array, inputs: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """Mean and deviation of inputs @ `weights`, each (..., columns).

        Args:
            weights: (..., rows, columns).
            inputs: (..., rows), the input on each row. One past the last is a row at zero.
        """
        return self._moments(*self._products(weights, inputs))

    @cached_property
    def _unit(self) -> float:
        """About the size of the inputs, in which their squares fit single precision."""
        return _power_of_two(np.abs([self.mean, self.spread, *self.factors]).max())

    def _products(self, weights: Array, inputs: Ints | slice = slice(None)) -> tuple[Array, Array]:
        """[spread², mean, *factors] @ `weights`, and spread² @ `weights`², in the `_unit`."""
        by_input = np.vstack([self.spread, self.mean, self.factors]) / self._unit
        by_input[0] **= 2
        if not isinstance(inputs, slice):
            by_input = np.pad(by_input, [(0, 0), (0, 1)])
        by_row = like(np.moveaxis(by_input[:, inputs], 0, -2), weights)
        return by_row @ weights, (by_row[..., :1, :] @ (weights * weights))[..., 0, :]

    def _moments(self, linear: Array, own: Array) -> tuple[Floats, Floats]:
        """The mean and the deviation that follow from the `_products`."""
        variance = own + namespace(own).sum(linear[..., 2:, :] ** 2, axis=-2)
        return self._unit * to_numpy(linear[..., 1, :]), self._unit * np.sqrt(to_numpy(variance))

    def largest_sum(self, weights: Array) -> float:
        """About the largest magnitude of inputs @ `weights`, for signed (inputs, outputs)."""
        mean, deviation = self.of_sums(weights)
        return float((np.abs(mean) + self.for_differences.tails.max() * deviation).max())

    def drawn(self, count: int) -> Floats:
        """(count, inputs): made-up inputs with these statistics, which are the same each time."""
        rng = random_stream(0, "made-up inputs")
        together = rng.standard_normal((count, len(self.factors))) @ self.factors
        return self.mean + together + self.spread * rng.standard_normal(together.shape)

    def describes(self, inputs: Array, weights: Array, samples: int) -> bool:
        """Whether other inputs and weights give sums that are spread as its own were.

        The arguments are those of `for_accelerators`. Without clipping curves the answer is no.
        """
        if self.scaled and not self.scaled.describes(_scaled(inputs), weights, samples):
            return False
        curves = self.clipping, self.difference_clipping
        return all(
            scores is not None and own is not None and have_curves(scores, own)
            for scores, own in zip(_scores(self, inputs, weights, samples), curves, strict=True)
        )


def tails_spanning(mean: Floats, deviation: Floats, sums: Array) -> Floats:
    """(2,): the deviations below and above some columns' means that just span some sums."""
    varying = deviation > 0
    if not varying.any():
        return np.full(2, USUAL_TAIL)
    distances = np.array([mean - float(sums.min()), float(sums.max()) - mean])
    return (distances[:, varying] / deviation[varying]).min(axis=1)


def for_accelerators(inputs: Array, weights: Array, samples: int) -> Statistics:
    """What `summarised` gives, with all that the ranges of an accelerator's converters need."""

    def with_clipping(rows: Array, most_columns: int) -> Statistics:
        statistics = summarised(rows, weights, samples, most_columns)
        of_sums, of_differences = (
            None if scores is None else clipping_curves(scores)
            for scores in _scores(statistics, rows, weights, samples)
        )
        return replace(statistics, clipping=of_sums, difference_clipping=of_differences)

    return replace(
        with_clipping(inputs, _MOST_COLUMNS),
        magnitudes=magnitude_table(inputs),
        scaled=with_clipping(_scaled(inputs), _MOST_SCALED_COLUMNS),
    )


def _scaled(inputs: Array) -> Array:
    """Each row of the inputs over its largest magnitude."""
    largest = _largest(inputs, axis=1)[:, None]
    return inputs / namespace(inputs).where(largest > 0, largest, 1.0)


def _largest(values: Array, axis: int | None = None) -> Array:
    """The largest magnitudes, without a copy of the values."""
    xp = namespace(values)
    return xp.maximum(xp.max(values, axis=axis), -xp.min(values, axis=axis))


def _power_of_two(size: float) -> float:
    """One near `size`, or 1 for zero. Dividing by it rounds nothing."""
    return 2.0 ** frexp(size)[1]


def _scores(
    statistics: Statistics, inputs: Array, weights: Array, samples: int
) -> tuple[Array | None, Array | None]:
    """The standard scores of a few columns' sums and differences, if there are enough samples."""
    if samples < FEWEST_SAMPLES or len(inputs) * len(weights) < _FEWEST_SUMS:
        return None, None
    xp = namespace(inputs)
    channels, width = weights.shape
    columns = weights[:: ceil(channels / _SCORED_COLUMNS)].T
    # The columns take the blocks of rows in turn.
    block = np.arange(width)[:, None] // _SCORED_ROWS
    in_block = like(block == np.arange(columns.shape[1]) % ceil(width / _SCORED_ROWS), columns)
    unit = columns / _largest(columns, axis=0).clip(min=xp.finfo(columns.dtype).smallest_normal)
    some = inputs[:: ceil(len(inputs) * columns.shape[1] / MOST_VALUES)]

    def of_cells(cells: Array) -> Array | None:
        mean, deviation = statistics.of_sums(cells)
        varying = np.flatnonzero(deviation > 0)
        if not varying.size:
            return None
        sums = some @ cells[:, indices_for(varying, cells)]
        scores = (sums - like(mean[varying], sums)) / like(deviation[varying], sums)
        return xp.reshape(scores, (-1,))

    return of_cells((unit.clip(min=0) + OFF_CELL) * in_block), of_cells(unit * in_block)


class _Columns(NamedTuple):
    """What some columns of cells make of the inputs. Other layouts follow with no new product.

    Attributes:
        sums: (rows, columns).
        linear, own: as `Statistics._products` gives them.
    """

    sums: Array
    linear: Array
    own: Array

    def minus(self, other: "_Columns") -> "_Columns":
        """The difference from columns that conduct only where these do not."""
        return _Columns(self.sums - other.sums, self.linear - other.linear, self.own + other.own)

    def over(self, scales: Array) -> "_Columns":
        return _Columns(self.sums / scales, self.linear / scales, self.own / scales**2)

    def raised(self, share: float, cells: "_Columns") -> "_Columns":
        """With `share` added to each cell. The `cells` are 1 wherever there is one, and else 0."""
        own = self.own + 2 * share * self.linear[0] + share**2 * cells.own
        return _Columns(self.sums + share * cells.sums, self.linear + share * cells.linear, own)


def summarised(
    inputs: Array, weights: Array, samples: int, most_columns: int = _MOST_COLUMNS
) -> Statistics:
    """The statistics of `inputs`, (rows, inputs).

    Args:
        weights: (outputs, inputs), whose columns of cells the tails are fitted to.
        samples: the number of different samples that the rows came from.
    """
    gaussian = _pooled(inputs) if samples < FEWEST_SAMPLES else by_input(inputs, samples)

    def columns(cells: Array) -> _Columns:
        return _Columns(inputs @ cells, *gaussian._products(cells))

    def tails_of(*together: _Columns) -> Floats:
        moments = np.hstack([gaussian._moments(each.linear, each.own) for each in together])
        ends = [float(end) for each in together for end in (each.sums.min(), each.sums.max())]
        return tails_spanning(moments[0], moments[1], np.array(ends))

    def of_layouts(halves: list[_Columns], signed: _Columns, cells: _Columns) -> list[Floats]:
        """The tails of pairs with and without g_min, and of the offset scheme."""
        with_g_min = [half.raised(OFF_CELL, cells) for half in halves]
        offset = signed.raised(1 + 2 * OFF_CELL, cells)  # twice its cells, for the same tails
        return [tails_of(*halves), tails_of(*with_g_min), tails_of(offset)]

    # Real data has tails of its own, so they are fitted on the usual layouts of the cells.
    groups = most_groups(weights)
    channels, width = weights.shape
    fitted = slice(None, None, ceil(channels / most_columns))
    largest = _largest(weights[fitted], axis=1)
    peak = float(largest.max()) or 1.0
    unit = weights[fitted].T / peak
    scales = (largest / peak).clip(min=SMALLEST_COLUMN_SCALE)
    positive = unit.clip(min=0)
    halves = [columns(positive), columns(positive - unit)]
    signed = halves[0].minus(halves[1])
    by_column = signed.over(scales)
    tails = of_layouts(halves, signed, columns(like(np.ones((width, 1)), unit)))
    if groups > 1:  # a group's columns then have no cells on the others' rows
        group_of_input = np.arange(width)[:, None] // (width // groups)
        group_of_channel = np.arange(channels)[fitted] // (channels // groups)
        cells = columns(like(group_of_input == group_of_channel, unit))
        tails += of_layouts(halves, signed, cells)
        tails += of_layouts([half.over(scales) for half in halves], by_column, cells)

    def longest(of_each_layout: list[Floats]) -> Floats:
        found = np.max(of_each_layout, axis=0)
        if samples < FEWEST_SAMPLES:
            return np.maximum(_POOLED_MARGIN * found, _LEAST_TAIL)
        return np.maximum(found, _LEAST_TAIL) if len(inputs) * len(scales) < _FEWEST_SUMS else found

    of_differences = [tails_of(signed), tails_of(by_column)]
    return replace(gaussian, tails=longest(tails), difference_tails=longest(of_differences))


def by_input(inputs: Array, samples: int) -> Statistics:
    """A mean and a spread for each of the inputs, (rows, inputs), with no tails yet."""
    mean = inputs.mean(axis=0)
    unit = _power_of_two(float(_largest(inputs)))  # so that squares fit single precision
    centred = inputs - mean
    centred /= unit * sqrt(len(inputs))
    count = min(MOST_FACTORS, samples // _SAMPLES_A_FACTOR, inputs.shape[1])
    factors = _principal_factors(centred, count)
    left_over = (centred**2).sum(axis=0) - (factors**2).sum(axis=0)
    return Statistics(
        to_numpy(mean),
        unit * np.sqrt(to_numpy(left_over).clip(min=0)),
        unit * to_numpy(factors).reshape(count, len(mean)),
        np.zeros(2),
    )


def _pooled(inputs: Array) -> Statistics:
    """One mean and one spread for all of the inputs, (rows, inputs), with no tails yet."""
    mean = np.full(inputs.shape[1], float(inputs.mean()))
    # Samples that are constant show no spread, though later ones will have some.
    spread = np.maximum(float(namespace(inputs).std(inputs)), np.abs(mean) / 2)
    return Statistics(mean, spread, _POOLED_LEVEL * mean[None], np.zeros(2))


def _principal_factors(centred: Array, count: int) -> Array:
    """(count, inputs): the largest singular vectors times their values, by subspace iteration."""
    xp = namespace(centred)
    basis = like(random_stream(0, "factors").standard_normal((len(centred), count)), centred)
    for _ in range(_POWER_ITERATIONS):
        directions = xp.linalg.qr((basis.T @ centred).T).Q
        basis = xp.linalg.qr(centred @ directions).Q
    return basis.T @ centred
