"""Finding a layer's ranges from its inputs: once from samples, or batch by batch as it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from crossbar.errors import InputError
from crossbar.networks.distributions import magnitude_table
from crossbar.networks.statistics import Statistics, for_accelerators, tails_spanning
from crossbar.numeric import Floats, random_stream
from crossbar.tensors import indices_for, like, to_numpy
from crossbar.torch.hashes import row_hashes
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.precision import full_precision
from crossbar.torch.recipe import LayerRanges
from crossbar.torch.tensors import Tensors

_TYPICAL_ROWS = 2048
_EXTREME_ROWS = 8
_INPUTS, _TOTALS, _NETS, _SCALED_TOTALS, _SCALED_NETS = _EXTENTS = range(5)
"""The rows of `LayerRanges.extents`."""
_ROUNDING = 1e-4
_HEADROOM = 1.1
"""An extent is widened by this much more than a batch needs, as a new chip takes time to make."""
_MANY_READS = 32
_TOO_WIDE = 2.5
"""Extents that are so many times a batch's are dropped."""
_TOO_WIDE_FOR_FEW_READS = 10.0
SAME_WEIGHTS = 1e-2
"""Of their sketch. Half precision rounds by less."""


class Largest:
    """Keeps the rows that have the largest keys so far."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._keys: list[Tensor] = []
        self.rows: list[Tensor] = []

    def add(self, rows: Tensor, keys: Tensor) -> None:
        best = keys.topk(min(self._count, len(keys)))
        self._keys.append(best.values.float())
        self.rows.append(rows.index_select(0, best.indices).float())
        if len(self.rows) > 1:
            all_keys = torch.cat(self._keys)
            kept = all_keys.topk(min(self._count, len(all_keys)))
            self._keys = [kept.values]
            self.rows = [torch.cat(self.rows).index_select(0, kept.indices)]


class RangeFinder:
    """Gathers a layer's reads. The peaks are of all rows, and the statistics of a sample."""

    def __init__(self) -> None:
        self._rng = random_stream(0, "calibration rows")
        self._extents = np.zeros((len(_EXTENTS), 2))
        self._typical = Largest(_TYPICAL_ROWS)
        # The tails of the statistics are fitted to the rows with the largest sums.
        self._extreme = [Largest(_EXTREME_ROWS) for _ in _EXTENTS[_TOTALS:]]

    def add(self, inputs: Operand, nets: Tensor) -> None:
        """Take in some reads, with their exact outputs less any bias."""
        self.add_bounds(inputs, _bounds_of(inputs, nets))

    def add_bounds(self, inputs: Operand, bounds: Tensor) -> None:
        """The same, with what `_bounds_of` gives for them."""
        if not bounds[_NETS].isfinite().all():
            raise InputError("its calibration inputs or weights are not finite")
        rows = inputs.by_line().T
        self._extents = _union(self._extents, _extents_of([bounds]))
        self._typical.add(rows, torch.as_tensor(self._rng.random(len(rows)), device=rows.device))
        for extreme, keys in zip(self._extreme, bounds[_TOTALS:].abs().amax(dim=1), strict=True):
            extreme.add(rows, keys)

    def sample(self) -> Tensor:
        """(rows, inputs): the different ones of the typical and the extreme rows so far."""
        rows = torch.cat([rows for each in (self._typical, *self._extreme) for rows in each.rows])
        different = np.sort(np.unique(row_hashes(rows), return_index=True)[1])
        return rows.index_select(0, indices_for(different, rows))

    def ranges(
        self, weight: Tensor, origin: Literal["calibration", "probes"]
    ) -> LayerRanges | None:
        """The ranges of all that was added, not yet fixed. None if the layer was never read."""
        if not self._typical.rows:
            return None
        with _in_working_precision(weight) as weights:
            rows = self.sample().to(weights.dtype)
            statistics = for_accelerators(rows, weights, len(rows))
            ranges = _ranges(origin, self._extents, statistics, weights)
        if origin == "probes":
            return ranges
        # Later inputs will pass the peaks of a few samples, and the fewer, the further.
        room = float(np.clip((_MANY_READS / len(self._typical.rows[0])) ** 0.25, 1, 2))
        return replace(ranges, peak=room * ranges.peak, net_share=room * ranges.net_share)


@contextmanager
def _in_working_precision(weight: Tensor) -> Iterator[Tensor]:
    """Gives the weights in single precision at least, which autocast meanwhile leaves alone."""
    with torch.no_grad(), full_precision(weight.device):
        yield weight.detach().to(torch.promote_types(weight.dtype, torch.float32))


def following(ranges: LayerRanges | None, weight: Tensor, inputs: Operand) -> LayerRanges | None:
    """Ranges that suit a batch of inputs: the given object if it does, and else new ones.

    Ranges widen so that nothing is clipped, and start anew if they are far too wide. The result
    depends on the arguments alone, so a model that is saved and loaded goes on alike.
    """
    if not inputs.reads:
        return ranges
    with _in_working_precision(weight) as weights:
        values = inputs.values.detach().to(weights.dtype)
        if not values.sum().isfinite():  # a NaN spoils only its own read
            values = values.nan_to_num(0.0, 0.0, 0.0)
        return _following(ranges, weights, inputs.holding(values))


def _following(ranges: LayerRanges | None, weights: Tensor, inputs: Operand) -> LayerRanges | None:
    pieces = inputs.pieces(sum(weights.shape))
    bounds = [_bounds_of(piece, _nets_of(piece, weights)) for piece in pieces]
    needed = _extents_of(bounds)
    if ranges and not np.isfinite(needed).all():
        return ranges

    widened = None
    if ranges and ranges.extents is not None:
        is_beyond = np.abs(needed) > (1 + _ROUNDING) * np.abs(ranges.extents)
        widened = np.where(is_beyond, _HEADROOM * needed, ranges.extents)
        if _are_too_wide(widened, needed, inputs.reads):
            widened = None
        elif not is_beyond.any():
            return ranges

    finder = RangeFinder()
    for piece, its_bounds in zip(pieces, bounds, strict=True):
        finder.add_bounds(piece, its_bounds)
    if widened is None:
        return finder.ranges(weights, "probes")
    # Most often chance alone has taken a sum a little further, and longer tails are enough.
    rows = finder.sample().to(weights.dtype)
    statistics = ranges and ranges.statistics
    if statistics and statistics.describes(rows, weights, len(rows)):
        # A few large inputs hardly show in the sums, and they decide `dac.coverage`.
        statistics = replace(statistics, magnitudes=magnitude_table(rows))
    else:
        statistics = for_accelerators(rows, weights, len(rows))
    assert statistics.scaled
    scaled = _spanning(statistics.scaled, widened[_SCALED_TOTALS], widened[_SCALED_NETS], weights)
    statistics = _spanning(statistics, widened[_TOTALS], widened[_NETS], weights)
    return _ranges("probes", widened, replace(statistics, scaled=scaled), weights)


def fixed(ranges: LayerRanges, weight: Tensor, bias: Tensor | None) -> LayerRanges:
    """The same ranges, which hold for as long as the layer has these weights."""
    return replace(ranges, is_fixed=True, sketch=_sketch(weight, bias))


def are_for_other_weights(ranges: LayerRanges, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether the weights have changed, by more than rounding, since the ranges were fixed."""
    if ranges.sketch is None:
        return False
    now = _sketch(weight, bias)
    if now.shape != ranges.sketch.shape:
        return True
    return bool(np.linalg.norm(now - ranges.sketch) > SAME_WEIGHTS * np.linalg.norm(now))


def _sketch(weight: Tensor, bias: Tensor | None) -> Floats:
    """The outputs for a few arbitrary inputs, and the bias: a short stand-in for a layer."""
    weights = weight.detach().float()
    probes = random_stream(0, "sketch").standard_normal((weights.shape[1], 4), np.float32)
    with full_precision(weight.device):
        outputs = to_numpy(weights @ like(probes, weights)).ravel()
    return outputs if bias is None else np.r_[outputs, to_numpy(bias.float())]


def _nets_of(inputs: Operand, weights: Tensor) -> Tensor:
    if isinstance(inputs, Rows):
        return Tensors(weights.device, weights.dtype).product(weights, inputs.values.T).T
    return inputs.times(weights, None)


def _bounds_of(inputs: Operand, nets: Tensor) -> Tensor:
    """(extents, 2, reads): each read's lowest and highest value of each kind that `extents` lists.

    Args:
        nets: the outputs less any bias.
    """

    def of_each_read(reduce: Callable[..., Tensor]) -> Tensor:
        # The channels go first, which spares a convolution its patches.
        return reduce(inputs.holding(reduce(inputs.values, 1, keepdim=True)).by_line(), 0)

    of_inputs = torch.stack([of_each_read(torch.amin), of_each_read(torch.amax)])
    of_totals = of_each_read(torch.sum).expand(2, -1)
    of_nets = torch.stack([nets.amin(dim=1).ravel(), nets.amax(dim=1).ravel()])
    largest = of_inputs.abs().amax(dim=0)
    largest = largest.where(largest > 0, 1.0)
    return torch.stack([of_inputs, of_totals, of_nets, of_totals / largest, of_nets / largest])


def _extents_of(bounds: list[Tensor]) -> Floats:
    lowest, highest = torch.cat(bounds, dim=2).flatten(1).aminmax(dim=1)
    return to_numpy(torch.stack([lowest.clip(max=0), highest.clip(min=0)], dim=1))


def _union(first: Floats, second: Floats) -> Floats:
    return np.c_[np.minimum(first[:, 0], second[:, 0]), np.maximum(first[:, 1], second[:, 1])]


def _are_too_wide(extents: Floats, needed: Floats, reads: int) -> bool:
    if not needed[_INPUTS].any():  # zeros say nothing of the size of a signal
        return False
    is_too_wide = np.ptp(extents, axis=1) > _TOO_WIDE * np.ptp(needed, axis=1)
    if reads >= _MANY_READS:
        return bool(is_too_wide[_INPUTS] or is_too_wide[_NETS])
    return bool(np.ptp(extents[_INPUTS]) > _TOO_WIDE_FOR_FEW_READS * np.ptp(needed[_INPUTS]))


def _spanning(statistics: Statistics, totals: Floats, nets: Floats, weights: Tensor) -> Statistics:
    """The statistics with tails that reach these extents of the totals and the nets."""
    of_totals = tails_spanning(*statistics.of_sums(torch.ones_like(weights[:1].T)), totals)
    before = statistics.for_differences.tails
    of_nets = np.maximum(before, tails_spanning(*statistics.of_sums(weights.T), nets))
    # No extent is of a single column's sums. They are taken to grow as its pair's difference does.
    grown = statistics.tails + (of_nets - before).mean()
    return replace(statistics, tails=np.maximum(grown, of_totals), difference_tails=of_nets)


def _ranges(
    origin: Literal["calibration", "probes"],
    extents: Floats,
    statistics: Statistics,
    weights: Tensor,
) -> LayerRanges:
    peak, net_peak = map(float, np.abs(extents[[_INPUTS, _NETS]]).max(axis=1))
    signed = bool(extents[_INPUTS, 0] < 0)
    ranges = LayerRanges(origin, peak, signed, 1.0, statistics, is_fixed=False, extents=extents)
    reach = ranges.reach(weights)  # 0 for weights that start at zero
    return replace(ranges, net_share=net_peak / reach) if reach else ranges
