"""Finding a layer's ranges from the inputs that the exact model gives it."""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from crossbar.errors import InputError
from crossbar.networks.statistics import FEWEST_SAMPLES, summarised
from crossbar.numeric import random_stream
from crossbar.torch.operands import Operand
from crossbar.torch.recipe import LayerRanges
from crossbar.torch.tiles import Matrix

_TYPICAL_ROWS = 2048
_EXTREME_ROWS = 8


class _Largest:
    """Keeps the rows that have the largest keys so far."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._keys = torch.empty(0)
        self.rows = torch.empty(0)

    def add(self, rows: Tensor, keys: Tensor) -> None:
        best = keys.topk(min(self._count, len(keys)))
        all_keys = torch.cat([self._keys, best.values.float().cpu()])
        kept = all_keys.topk(min(self._count, len(all_keys))).indices
        self._keys = all_keys[kept]
        self.rows = torch.cat([self.rows, rows[best.indices.to(rows.device)].float().cpu()])[kept]


class RangeFinder:
    """An `Observer`. The peaks are those of all rows, and the statistics those of a sample."""

    exact = True
    metered = False

    def __init__(self, name: str) -> None:
        self._name = name
        self._rng = random_stream(0, "calibration rows")
        self._lowest = 0.0
        self._highest = 0.0
        self._net_peak = 0.0
        self._typical = _Largest(_TYPICAL_ROWS)
        # The tails of the statistics are fitted to the rows with the largest sums.
        self._largest_outputs = _Largest(_EXTREME_ROWS)
        self._largest_currents = _Largest(_EXTREME_ROWS)

    def __call__(self, matrix: Matrix, inputs: Operand, outputs: Tensor, watts: float) -> None:
        if not outputs.isfinite().all():
            raise InputError(
                f"layer {self._name}: its calibration inputs or weights are not finite"
            )
        if matrix.bias is not None:
            outputs = outputs - inputs.by_channel(matrix.bias)
        nets = outputs.abs().amax(dim=1).ravel()
        rows = inputs.by_line().T
        self._lowest = min(self._lowest, float(rows.min()))
        self._highest = max(self._highest, float(rows.max()))
        self._net_peak = max(self._net_peak, float(nets.max()))
        self._typical.add(rows, torch.from_numpy(self._rng.random(len(rows))))
        self._largest_outputs.add(rows, nets)
        self._largest_currents.add(rows, rows.sum(dim=1).abs())

    def ranges(
        self, matrix: Matrix, origin: Literal["calibration", "probes"]
    ) -> LayerRanges | None:
        """None if the layer was never read."""
        if not len(self._typical.rows):
            return None
        kept = (self._typical, self._largest_outputs, self._largest_currents)
        different = {row.tobytes(): row for each in kept for row in each.rows.numpy()}
        statistics = None
        weights = matrix.weight.detach().float().numpy(force=True)
        if len(different) >= FEWEST_SAMPLES:
            statistics = summarised(
                np.array(list(different.values()), float), weights, len(different)
            )
        peak = max(-self._lowest, self._highest)
        ranges = LayerRanges(origin, peak, self._lowest < 0, 1.0, statistics)
        reach = ranges.reach(weights)  # 0 for weights that start at zero
        return replace(ranges, net_share=self._net_peak / reach) if reach else ranges
