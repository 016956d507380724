"""Convolutions on tiles. The kernels are one matrix, which is read once for each position."""

from math import prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from crossbar.errors import InputError
from crossbar.torch.modules import AnalogModule
from crossbar.torch.operands import Patches
from crossbar.torch.tiles import Matrix


class _Convolution(AnalogModule, nn.modules.conv._ConvNd):
    def matrix(self, key: str) -> Matrix:
        return Matrix(_by_group(self.weight.flatten(1), self.groups), self.bias)

    def forward(self, input: Tensor) -> Tensor:
        rank = len(self.kernel_size)
        if input.dim() == rank + 1:
            return self.forward(input[None])[0]
        if input.dim() != rank + 2 or input.shape[1] != self.in_channels:
            name = self.tiles_of("weight").recipe.name
            raise InputError(
                f"layer {name} takes {self.in_channels} channels with {rank} axes each, not shape "
                f"{tuple(input.shape)}"
            )
        mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
        padded = functional.pad(input, self._reversed_padding_repeated_twice, mode)
        patches = Patches(padded, self.kernel_size, self.stride, self.dilation)
        return self.tiles_of("weight").operand_reader(self.matrix("weight"))(patches)


class _TransposedConvolution(AnalogModule, nn.modules.conv._ConvTransposeNd):
    """Each input position is read once. Adding up the overlaps and the bias is digital."""

    def matrix(self, key: str) -> Matrix:
        return Matrix(_by_group(self.weight.flatten(1), self.groups).T, None)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        rank = len(self.kernel_size)
        assert isinstance(self.padding, tuple)
        output_padding = self._output_padding(
            input,
            output_size,
            list(self.stride),
            list(self.padding),
            list(self.kernel_size),
            rank,
            list(self.dilation),
        )
        channel_axis = -rank - 1
        products = self.reader()(input.movedim(channel_axis, -1)).movedim(-1, channel_axis)
        # A kernel with a single 1 moves each product to its place.
        places = prod(self.kernel_size)
        ones = torch.eye(places, dtype=input.dtype, device=input.device).repeat(
            self.out_channels, 1
        )
        spread = (
            functional.conv_transpose1d,
            functional.conv_transpose2d,
            functional.conv_transpose3d,
        )
        return spread[rank - 1](
            products,
            ones.reshape(-1, 1, *self.kernel_size),
            self.bias,
            self.stride,
            self.padding,
            output_padding,
            self.out_channels,
            self.dilation,
        )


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
