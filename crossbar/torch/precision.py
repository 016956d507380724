"""PyTorch's ways of saving time on products would add errors that are not the circuit's.

Those are autocast, and the settings that let float32 products round their factors to TF32 or
bfloat16. Autograd runs a product's way back under whatever is set then, so `product` has its own.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor

from crossbar.threads import SharedSetting

_EXACT = ("none", "ieee")
_HAS_BACKEND_SETTINGS = hasattr(torch.backends, "fp32_precision")
"""Before PyTorch 2.9 there is only `set_float32_matmul_precision`, which `allow_tf32` sets too."""


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Products keep all the bits of their tensors meanwhile."""
    with torch.autocast(device.type, enabled=False), _WHOLE_FACTORS:
        yield


def _stop_rounding_factors() -> ExitStack:
    """Switch TF32 and its kin off, until what this gives is closed."""
    afterwards = ExitStack()
    backends: Any = torch.backends
    settings = [backends.cuda.matmul, backends.mkldnn.matmul] if _HAS_BACKEND_SETTINGS else []
    if settings and all(setting.fp32_precision in _EXACT for setting in settings):
        return afterwards
    for setting in settings:
        afterwards.callback(_restore, setting, setting.fp32_precision)
    # PyTorch refuses to give the older setting while it disagrees with the newer ones.
    with suppress(RuntimeError):
        older = torch.get_float32_matmul_precision()
        afterwards.callback(torch.set_float32_matmul_precision, older)
        torch.set_float32_matmul_precision("highest")
    for setting in settings:
        setting.fp32_precision = "ieee"
    return afterwards


_WHOLE_FACTORS = SharedSetting(_stop_rounding_factors)


def _restore(setting: Any, precision: str) -> None:
    """A setting that is "none" reads as its parent does, and should go on following it."""
    setting.fp32_precision = "none"
    if setting.fp32_precision != precision:
        setting.fp32_precision = precision


def convolutions_lose_bits(values: Tensor) -> bool:
    """Whether they may. They have settings of their own, and a GPU's is TF32 by default."""
    backends: Any = torch.backends
    return not values.is_cpu or (
        _HAS_BACKEND_SETTINGS and backends.mkldnn.conv.fp32_precision not in _EXACT
    )


def product(first: Tensor, second: Tensor, added: Tensor | None = None) -> Tensor:
    """first @ second + added, for matrices. It and all its gradients keep their bits."""
    if not torch.is_grad_enabled():
        with full_precision(first.device):
            return _plain_product(first, second, added)
    return _Product.apply(first, second, added)  # type: ignore[no-untyped-call]


def layer_product(first: Tensor, second: Tensor, added: Tensor | None = None) -> Tensor:
    """The same, unless autocast is on, as it can be only for a layer that is off the arrays."""
    is_cast = torch.is_autocast_enabled(first.device.type)
    return (_plain_product if is_cast else product)(first, second, added)


def _plain_product(first: Tensor, second: Tensor, added: Tensor | None) -> Tensor:
    return first @ second if added is None else torch.addmm(added, first, second)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, added: Tensor | None) -> Tensor:
        wants_first, wants_second, _ = ctx.needs_input_grad
        ctx.save_for_backward(first if wants_second else None, second if wants_first else None)
        ctx.save_for_forward(first, second)
        ctx.is_transposed = second.stride(0) == 1
        ctx.added_shape = None if added is None else added.shape
        with full_precision(first.device):
            return _plain_product(first, second, added)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        first, second = ctx.saved_tensors
        return product(tangents[0], second, product(first, tangents[1], tangents[2]))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        first, second = ctx.saved_tensors
        wants_first, wants_second, wants_added = ctx.needs_input_grad
        by_first = product(gradient, second.T) if wants_first else None
        by_second = None
        if wants_second:  # in the layout of `second`, as mixing two is slow
            by_second = (
                product(gradient.T, first).T if ctx.is_transposed else product(first.T, gradient)
            )
        return by_first, by_second, gradient.sum_to_size(ctx.added_shape) if wants_added else None
