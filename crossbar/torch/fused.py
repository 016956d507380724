"""A fused read as a step of autograd. Its gradient passes the ADCs' rounding within their range."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Adds to the outputs the read of a matrix with some volts. It gives (adcs, reads), whether a
gradient passes."""


class AddedRead(torch.autograd.Function):
    """The outputs, changed in place. `to_adcs` takes their gradient back to the ADCs' codes."""

    @staticmethod
    def forward(
        ctx: Any,
        outputs: Tensor,
        matrix: Tensor,
        volts: Tensor,
        kernel: Kernel,
        to_adcs: Callable[[Tensor], Tensor],
        product: Callable[[Tensor, Tensor], Tensor],
    ) -> Tensor:
        passes = kernel(outputs.detach(), matrix.detach(), volts.detach())
        ctx.mark_dirty(outputs)
        ctx.save_for_backward(matrix, volts, passes)
        ctx.to_adcs = to_adcs
        ctx.product = product
        return outputs

    @staticmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, by_output: Tensor) -> tuple[Tensor | None, ...]:
        matrix, volts, passes = ctx.saved_tensors
        by_output = by_output.contiguous()  # once, as the next group is given this
        by_adc = ctx.to_adcs(by_output) * passes.view(torch.uint8)
        by_matrix = by_volts = None
        if ctx.needs_input_grad[1]:
            by_matrix = torch.cat(
                [ctx.product(by_adc, volts.T), by_adc.sum(dim=1, keepdim=True)], dim=1
            )
        if ctx.needs_input_grad[2]:
            by_volts = ctx.product(matrix[:, :-1].T.contiguous(), by_adc)
        return by_output, by_matrix, by_volts, None, None, None


class SelectedRows(torch.autograd.Function):
    """Several selections of an array's rows. Autograd would give each a whole array of zeros."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, selections: Sequence[Tensor | slice]
    ) -> tuple[Tensor, ...]:
        ctx.shape = values.shape
        ctx.selections = selections
        return tuple(values.detach()[rows] for rows in selections)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        total = gradients[0].new_zeros(ctx.shape)
        for rows, gradient in zip(ctx.selections, gradients, strict=True):
            add_to_rows(total, rows, gradient)
        return total, None


def add_to_rows(total: Tensor, rows: Tensor | slice, part: Tensor) -> None:
    if isinstance(rows, slice):
        total[rows].add_(part)  # `+=` would then copy those rows onto themselves
    else:
        total.index_add_(0, rows, part)
