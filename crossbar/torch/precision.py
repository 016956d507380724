"""PyTorch's ways of saving time on products would add errors that are not the circuit's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Products keep all the bits of their tensors meanwhile."""
    with torch.autocast(device.type, enabled=False):
        yield
