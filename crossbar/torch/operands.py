"""What a layer's matrix multiplies: rows of inputs, or the patches of a convolution.

Outputs have their channels on the second axis. Reads count along the other axes, the last fastest.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crossbar.circuit.reads.gathered import Gathered
from crossbar.numeric import Ints
from crossbar.torch.precision import convolutions_lose_bits, layer_product
from crossbar.torch.replays import may_be_repeated

_VALUES_AT_ONCE = 2**22
"""Inputs and outputs of the reads that a CPU works out together, few enough for its cache."""
_VALUES_ON_A_GPU = 2**26
_FEWEST_GATHERED = 16
"""Reads. Fewer would leave most of a kernel's lanes empty."""
_FEWEST_READS = 256
"""Fewer would not repay fetching a large matrix."""


class _Transposed(torch.autograd.Function):
    """Arithmetic that mixes two layouts takes ten times as long as such a copy, in both passes."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        return matrix.T.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient.T.contiguous()


def transposed(matrix: Tensor) -> Tensor:
    """A contiguous copy of a matrix's transpose, whose gradient is contiguous too."""
    return _Transposed.apply(matrix)  # type: ignore[no-untyped-call]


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

    @abstractmethod
    def _gathered(self, bias_rows: int, v_reference: float) -> Tensor | Gathered:
        """`on_rows` for the kernels."""

    def on_rows(self, bias_rows: int, v_reference: float) -> Tensor | Gathered:
        """As `by_line`, with so many further rows at the reference."""
        # A checkpoint runs its pass again with gradients, and must get the same to the last bit.
        if self.values.is_cpu and not (torch.is_grad_enabled() or may_be_repeated()):
            return self._gathered(bias_rows, v_reference)
        lines = self.by_line()
        if not bias_rows:
            return lines
        return torch.cat([lines, lines.new_full((bias_rows, self.reads), v_reference)])

    def largest(self) -> Tensor:
        """(reads,): the largest magnitude among each read's inputs."""
        of_any_channel = self.values.detach().abs().amax(dim=1, keepdim=True)
        return self.holding(of_any_channel).by_line().amax(dim=0)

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
        if len(self.values) <= examples:
            return [self]
        return [self.holding(some) for some in self.values.split(examples)]


@dataclass(frozen=True)
class Rows(Operand):
    """Its values are (reads, inputs)."""

    @property
    def positions(self) -> tuple[int, ...]:
        return ()

    def by_line(self) -> Tensor:
        return transposed(self.values)

    def shaped(self, outputs: Tensor) -> Tensor:
        return transposed(outputs)

    def times(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        return layer_product(self.values, weight.T, bias)

    def _gathered(self, bias_rows: int, v_reference: float) -> Tensor | Gathered:
        values = self.values
        if bias_rows:
            values = functional.pad(values, (0, bias_rows), value=v_reference)
        if self.reads < _FEWEST_GATHERED:
            return values.T
        return Gathered.of(values.contiguous().numpy(force=True).T)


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
        if convolutions_lose_bits(self.values):
            outputs = self.shaped(layer_product(weight, self.by_line()))
            return outputs if bias is None else outputs + self.by_channel(bias)
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[len(self.kernel) - 1]
        kernels = weight.reshape(len(weight), -1, *self.kernel)
        return convolve(self.values, kernels, bias, self.stride, 0, self.dilation)

    def _gathered(self, bias_rows: int, v_reference: float) -> Gathered:
        channels, *lengths = self.values.shape[1:]
        within_a_patch = _places(lengths, self.kernel, self.dilation)
        offsets = (prod(lengths) * np.arange(channels)[:, None] + within_a_patch).ravel()
        values = self.values
        if bias_rows:  # they take a further channel, which is all at the reference
            values = torch.cat([values, torch.full_like(values[:, :1], v_reference)], dim=1)
            offsets = np.r_[offsets, np.full(bias_rows, channels * prod(lengths))]
        starts = _places(lengths, self.positions, self.stride)[None]
        nodes = values.flatten(1).numpy(force=True)
        return Gathered(nodes, starts.astype(np.int32), offsets.astype(np.int32))

    def _windows(self) -> Tensor:
        """A view, (examples, channels, *positions, *kernel)."""
        windows = self.values
        for axis, (size, step, gap) in enumerate(
            zip(self.kernel, self.stride, self.dilation, strict=True)
        ):
            windows = windows.unfold(2 + axis, (size - 1) * gap + 1, step)[..., ::gap]
        return windows


def _places(lengths: Sequence[int], counts: Sequence[int], steps: Sequence[int]) -> Ints:
    """Where the points of a grid lie in a flattened picture, for so many on each axis."""
    points = np.indices(counts).reshape(len(counts), -1) * np.array(steps)[:, None]
    return np.asarray(np.ravel_multi_index(tuple(points), lengths))
