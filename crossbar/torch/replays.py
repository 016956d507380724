"""Gradient checkpointing repeats a forward pass, which must then get the chip that it had."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossbar.errors import InputError
from crossbar.torch.hashes import row_hashes
from crossbar.torch.recipe import Recipe

_KEPT_CALLS = 1024


class Call(NamedTuple):
    """All that picks the chip and the read noise of one call of a layer.

    Attributes:
        counters: empty if the call draws no fresh errors or read noise.
    """

    recipe: Recipe
    counters: dict[str, int]


def may_be_repeated() -> bool:
    """Whether a checkpoint may be running this pass.

    One kind hooks the tensors that are saved. The reentrant kind runs inside an autograd function,
    where forward-mode gradients are off.
    """
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("only asking whether there are any"):
            return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
    except RuntimeError:
        return True


def is_repeated_pass() -> bool:
    """Whether a backward pass is running. PyTorch's own `ModuleTracker` asks in this way."""
    return torch._C._current_graph_task_id() != -1


class CallLog:
    """A layer's latest calls, each known by its weights and its inputs."""

    def __init__(self) -> None:
        # None stands for calls on different chips that cannot be told apart.
        self._calls: dict[bytes, Call | None] = {}
        self._repeated: set[bytes] = set()

    def add(self, weight: Tensor, inputs: Tensor, call: Call) -> None:
        key = _key(weight, inputs)
        earlier = self._calls.pop(key, call)
        self._calls[key] = call if earlier == call or key in self._repeated else None
        self._repeated.discard(key)
        if len(self._calls) > _KEPT_CALLS:
            oldest = next(iter(self._calls))
            del self._calls[oldest]
            self._repeated.discard(oldest)

    def take(self, weight: Tensor, inputs: Tensor) -> Call:
        """The one call that is now being repeated. One without draws may be repeated again."""
        key = _key(weight, inputs)
        call = self._calls.pop(key, None)
        if call is None:
            raise InputError(
                "gradient checkpointing repeats a pass whose ranges, fresh errors or read noise "
                "cannot be found again, as when one input is run twice; turn checkpointing off"
            )
        if not call.counters:
            self._calls[key] = call
            self._repeated.add(key)
        return call


def _key(weight: Tensor, inputs: Tensor) -> bytes:
    sums = weight.detach().sum(dim=1)[None]
    hashes = np.r_[row_hashes(sums), row_hashes(torch.atleast_2d(inputs).flatten(1))]
    return sha256(hashes.tobytes()).digest()
