"""Gradient checkpointing repeats a forward pass, which must then get the draws that it had."""

from hashlib import sha256
from typing import NamedTuple

import torch
from torch import Tensor

from crossbar.errors import InputError
from crossbar.torch.recipe import Recipe

_KEPT_CALLS = 1024


class Call(NamedTuple):
    """All that picks the chip and the read noise of one call of a layer."""

    recipe: Recipe
    counters: dict[str, int]


def is_repeated_pass() -> bool:
    """Whether a backward pass is running. PyTorch's own `ModuleTracker` asks in this way."""
    return torch._C._current_graph_task_id() != -1


class CallLog:
    """A layer's latest calls, each known by its weights and its inputs."""

    def __init__(self) -> None:
        # None stands for several calls that cannot be told apart.
        self._calls: dict[bytes, Call | None] = {}

    def add(self, weight: Tensor, inputs: Tensor, call: Call) -> None:
        key = _key(weight, inputs)
        self._calls[key] = None if key in self._calls else call
        if len(self._calls) > _KEPT_CALLS:
            del self._calls[next(iter(self._calls))]

    def take(self, weight: Tensor, inputs: Tensor) -> Call:
        """The one call that is now being repeated."""
        call = self._calls.pop(_key(weight, inputs), None)
        if call is None:
            raise InputError(
                "gradient checkpointing repeats a pass whose fresh errors or read noise cannot be "
                "found again, as when one input is run twice; turn checkpointing off"
            )
        return call


def _key(weight: Tensor, inputs: Tensor) -> bytes:
    digest = sha256()
    for values in (weight.detach().sum(dim=1), inputs.detach()):
        digest.update(values.float().contiguous().numpy(force=True).data)
    return digest.digest()
