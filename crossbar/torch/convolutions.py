"""Convolutions on tiles. The kernels are one matrix, which is read once for each position."""

from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossbar.errors import InputError
from crossbar.torch.modules import AnalogModule, uncompiled
from crossbar.torch.operands import Patches
from crossbar.torch.tiles import Matrix


class _Convolution(AnalogModule, nn.modules.conv._ConvNd):
    """As in PyTorch, the weight decides the sizes, and the other settings are read at each call."""

    def matrix(self, key: str) -> Matrix:
        return self._as_matrix(self.weight)

    def _as_matrix(self, weight: Tensor) -> Matrix:
        return Matrix(_by_group(weight.flatten(1), self.groups), self.bias, self.groups)

    @uncompiled
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        kernel = tuple(weight.shape[2:])
        rank = len(kernel)
        channels = weight.shape[1] * self.groups
        tiles = self.tiles_of("weight")
        is_batched = input.dim() != rank + 1
        batch = input if is_batched else input[None]
        if batch.dim() != rank + 2 or batch.shape[1] != channels:
            raise InputError(
                f"layer {tiles.recipe.name} takes {channels} channels with {rank} axes each, not "
                f"shape {tuple(input.shape)}"
            )
        dilation = _by_axis(self.dilation, rank)
        padded = self._padded(batch, kernel, dilation)
        patches = Patches(padded, kernel, _by_axis(self.stride, rank), dilation)
        outputs = tiles.operand_reader(self._as_matrix(weight), lambda: patches)(patches)
        outputs = outputs.contiguous(memory_format=_memory_format(batch, weight))
        return outputs if is_batched else outputs[0]

    def _padded(self, batch: Tensor, kernel: tuple[int, ...], dilation: tuple[int, ...]) -> Tensor:
        if (
            self.padding_mode != "zeros"
        ):  # for which PyTorch keeps the padding that it was made with
            return functional.pad(batch, self._reversed_padding_repeated_twice, self.padding_mode)
        if self.padding == "valid":
            return batch
        if isinstance(self.padding, str):  # "same"
            totals = [gap * (size - 1) for size, gap in zip(kernel, dilation, strict=True)]
        else:
            totals = [2 * each for each in _by_axis(self.padding, len(kernel))]
        ends = [end for total in reversed(totals) for end in (total // 2, total - total // 2)]
        return functional.pad(batch, ends)


class _TransposedConvolution(AnalogModule, nn.modules.conv._ConvTransposeNd):
    """Each input position is read once. Adding up the overlaps and the bias is digital."""

    def matrix(self, key: str) -> Matrix:
        return self._as_matrix(self.weight)

    def _as_matrix(self, weight: Tensor) -> Matrix:
        return Matrix(_by_group(weight.flatten(1), self.groups).T, None, self.groups)

    @uncompiled
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        weight = self.weight
        kernel = weight.shape[2:]
        rank = len(kernel)
        channels = weight.shape[1] * self.groups
        output_padding = self._output_padding(
            input,
            output_size,
            list(_by_axis(self.stride, rank)),
            list(_by_axis(self.padding, rank)),
            list(self.kernel_size),
            rank,
            list(_by_axis(self.dilation, rank)),
        )
        channel_axis = -rank - 1
        rows = input.movedim(channel_axis, -1)
        products = self.tiles_of("weight").product(self._as_matrix(weight), rows)
        # A kernel with a single 1 moves each product to its place.
        ones = torch.eye(prod(kernel), dtype=input.dtype, device=input.device).repeat(channels, 1)
        spread = (
            functional.conv_transpose1d,
            functional.conv_transpose2d,
            functional.conv_transpose3d,
        )
        outputs = spread[rank - 1](
            products.movedim(-1, channel_axis),
            ones.reshape(-1, 1, *kernel),
            self.bias,
            self.stride,
            _by_axis(self.padding, rank),
            output_padding,
            channels,
            self.dilation,
        )
        if input.dim() == rank + 1:
            return outputs.contiguous()
        return outputs.contiguous(memory_format=_memory_format(input, weight))


def _by_axis(setting: Any, rank: int) -> tuple[int, ...]:
    """A stride, padding or dilation, for which one number may stand for all the axes."""
    values = (setting,) if isinstance(setting, int) else tuple(setting)
    return values * rank if len(values) == 1 else values


def _memory_format(batch: Tensor, weight: Tensor) -> torch.memory_format:
    """The layout of the outputs of PyTorch's own convolution, on which a later `view` relies."""
    channels_last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(batch.dim())
    for each in (batch, weight):
        is_last = channels_last and each.is_contiguous(memory_format=channels_last)
        if channels_last and is_last and not each.is_contiguous():
            return channels_last
    return torch.contiguous_format


def _by_group(weight: Tensor, groups: int) -> Tensor:
    """The groups' matrices along the diagonal, as each sees only its own channels."""
    return weight if groups == 1 else torch.block_diag(*weight.chunk(groups))


class AnalogConv1d(_Convolution, nn.Conv1d):
    pass


class AnalogConv2d(_Convolution, nn.Conv2d):
    pass


class AnalogConv3d(_Convolution, nn.Conv3d):
    pass


class AnalogConvTranspose1d(_TransposedConvolution, nn.ConvTranspose1d):
    pass


class AnalogConvTranspose2d(_TransposedConvolution, nn.ConvTranspose2d):
    pass


class AnalogConvTranspose3d(_TransposedConvolution, nn.ConvTranspose3d):
    pass
