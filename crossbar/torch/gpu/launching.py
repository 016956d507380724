"""Running a Triton kernel, and trusting one only after it has agreed with the plain code."""

import warnings
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from crossbar.torch.precision import full_precision

Comparisons = Iterable[tuple[Tensor, Tensor]]
"""What a kernel gave, each with what the plain code gave."""


def launch(name: str, grid: tuple[int, ...], *arguments: Any, **options: int) -> None:
    """Run the kernel named `module.function` on the device of its first argument."""
    module, function = name.split(".")
    kernel = getattr(import_module(f"{__package__}.{module}"), function)
    with torch.cuda.device_of(arguments[0]):  # Triton would take the current one
        kernel[grid](*arguments, enable_fp_fusion=True, **options)


def has_triton(device: torch.device) -> bool:
    return device.type == "cuda" and find_spec("triton") is not None


def passes_check(
    subject: str, device: torch.device, tolerance: float, compare: Callable[[], Comparisons]
) -> bool:
    """Whether some kernels may be used. It warns if Triton is there and they may not.

    Args:
        tolerance: a share of the largest number in each of the plain code's results.
    """
    if not has_triton(device):
        return False
    try:
        with torch.no_grad(), full_precision(device):
            errors = [(own - plain).abs().max() / plain.abs().max() for own, plain in compare()]
        error = torch.stack(errors).max().item()
    except Exception as failure:  # Triton, its C compiler and the driver each have their own
        cause = f"failed with {type(failure).__name__}: {failure}"
    else:
        if error <= tolerance:
            return True
        cause = f"differs from the plain code by {error:.1e} of the largest value"
    warnings.warn(
        f"the slower plain code runs on {device}, as the Triton kernel for {subject} {cause}",
        RuntimeWarning,
        stacklevel=2,
    )
    return False
