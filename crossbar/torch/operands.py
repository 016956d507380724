"""What a layer's matrix multiplies: rows of inputs, or the patches of a convolution.

Outputs have their channels on the second axis. Reads count along the other axes, the last fastest.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from crossbar.circuit.reads.gathered import Gathered

_VALUES_AT_ONCE = 2**22
"""Inputs and outputs of the reads that a CPU works out together, few enough for its cache."""
_VALUES_ON_A_GPU = 2**26
_FEWEST_READS = 256
"""Fewer would not repay fetching a large matrix."""


@dataclass(frozen=True)
class Operand(ABC):
    """Some examples, along the first axis of `values`."""

    values: Tensor

    @property
    @abstractmethod
    def positions(self) -> tuple[int, ...]:
        """The shape of one example's reads."""

    @abstractmethod
    def by_line(self) -> Tensor:
        """(inputs, reads)."""

    @abstractmethod
    def times(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The outputs for weights (channels, inputs)."""

    @property
    def reads(self) -> int:
        return len(self.values) * prod(self.positions)

    def on_rows(self, constants: Sequence[float]) -> Tensor | Gathered:
        """As `by_line`, with a further row at each of those values."""
        lines = self.by_line()
        if not constants:
            return lines
        return torch.cat([lines, lines.new_tensor(constants)[:, None].expand(-1, self.reads)])

    def holding(self, values: Tensor) -> Self:
        """The same reads of other values."""
        return replace(self, values=values)

    def shaped(self, outputs: Tensor) -> Tensor:
        """The outputs, from (channels, reads)."""
        return outputs.reshape(len(outputs), len(self.values), *self.positions).transpose(0, 1)

    def by_channel(self, values: Tensor) -> Tensor:
        """Values (channels,), shaped to be added to the outputs."""
        return values.reshape(-1, *[1] * len(self.positions))

    def pieces(self, lines: int) -> list[Self]:
        """A few examples at a time, for a matrix with so many inputs and outputs together."""
        values = _VALUES_AT_ONCE if self.values.is_cpu else _VALUES_ON_A_GPU
        examples = max(max(values // lines, _FEWEST_READS) // max(prod(self.positions), 1), 1)
        return [self.holding(some) for some in self.values.split(examples)]


@dataclass(frozen=True)
class Rows(Operand):
    """Its values are (reads, inputs)."""

    @property
    def positions(self) -> tuple[int, ...]:
        return ()

    def by_line(self) -> Tensor:
        return self.values.T

    def times(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(self.values, weight, bias)


@dataclass(frozen=True)
class Patches(Operand):
    """Its values are (examples, channels, *lengths), with their padding."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]

    @property
    def positions(self) -> tuple[int, ...]:
        axes = zip(self.values.shape[2:], self.kernel, self.stride, self.dilation, strict=True)
        return tuple(
            (length - (size - 1) * gap - 1) // step + 1 for length, size, step, gap in axes
        )

    def by_line(self) -> Tensor:
        rank = len(self.kernel)
        within_a_window = range(2 + rank, 2 + 2 * rank)
        windows = self._windows().permute(1, *within_a_window, 0, *range(2, 2 + rank))
        return windows.reshape(self.values.shape[1] * prod(self.kernel), self.reads)

    def times(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not self.values.is_cpu:
            # By default a GPU's convolutions keep only ten bits of each number.
            outputs = self.shaped(weight @ self.by_line())
            return outputs if bias is None else outputs + self.by_channel(bias)
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[len(self.kernel) - 1]
        kernels = weight.reshape(len(weight), -1, *self.kernel)
        return convolve(self.values, kernels, bias, self.stride, 0, self.dilation)

    def on_rows(self, constants: Sequence[float]) -> Tensor | Gathered:
        if torch.is_grad_enabled() or not self.values.is_cpu:
            return super().on_rows(constants)
        nodes = self.values.flatten(1)
        table = _table(self.values.shape[1:], self.kernel, self.stride, self.dilation)
        if constants:
            further = nodes.shape[1] + np.arange(len(constants), dtype=np.int32)
            table = np.vstack([table, np.repeat(further[:, None], table.shape[1], axis=1)])
            nodes = torch.cat([nodes, nodes.new_tensor(constants).expand(len(nodes), -1)], dim=1)
        return Gathered(nodes.numpy(force=True), table)

    def _windows(self) -> Tensor:
        """A view, (examples, channels, *positions, *kernel)."""
        windows = self.values
        for axis, (size, step, gap) in enumerate(
            zip(self.kernel, self.stride, self.dilation, strict=True)
        ):
            windows = windows.unfold(2 + axis, (size - 1) * gap + 1, step)[..., ::gap]
        return windows


@lru_cache(maxsize=16)
def _table(shape: tuple[int, ...], *steps: tuple[int, ...]) -> NDArray[np.int32]:
    """(inputs, positions): where in one example each value of its patches lies."""
    places = torch.arange(prod(shape), dtype=torch.int32, device="cpu").reshape(1, *shape)
    return Patches(places, *steps).by_line().contiguous().numpy()
