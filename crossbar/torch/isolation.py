"""Running a model without touching the caller's tensors, module state or random numbers."""

import pickle
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from crossbar.torch.batches import Batch
from crossbar.torch.modules import layers

Value = TypeVar("Value")
Model = TypeVar("Model", bound=nn.Module)

_GLOBAL_GENERATORS = RLock()
"""All threads share them, so those that seed them must take turns."""


class _DetachedCopies(TorchFunctionMode):
    """Lets `deepcopy` take computed tensors, such as a pruned weight or a kept hidden state."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        # PyTorch's own copy of a view takes all of its base, which may be the whole data set.
        if func is Tensor.__deepcopy__ and (not args[0].is_leaf or args[0]._base is not None):
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def snapshot(value: Value, shared: Sequence[object] = ()) -> Value:
    """A deep copy, without any graph of gradients. It refers to the `shared` objects themselves."""
    with _DetachedCopies():
        return deepcopy(value, {id(each): each for each in shared})


def scratch_copy(model: Model) -> Model:
    """A converted model on the same chips and weights, whose other state is its own."""
    shared: list[object] = []
    for layer in layers(model).values():
        shared += [layer.tiles, *layer.module.parameters()]
    return snapshot(model, shared)


def call_on_copy(model: nn.Module, batch: Batch) -> Any:
    """Call the model on a copy of the batch, which it may change in place."""
    args, kwargs = snapshot((batch.args, batch.kwargs))
    return model(*args, **kwargs)


@contextmanager
def seeded_draws(seed: int) -> Iterator[None]:
    """Seeds the global generators of PyTorch, NumPy and Python, and restores them afterwards."""
    with _GLOBAL_GENERATORS:
        generators = _generators()
        states = [generator.get_state() for generator in generators]
        numpy_state = np.random.get_state()  # noqa: NPY002
        python_state = random.getstate()
        try:
            for generator in generators:
                generator.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def random_state() -> bytes:
    """A value that changes whenever one of those generators draws a number."""
    states = [generator.get_state().tolist() for generator in _generators()]
    return pickle.dumps((states, np.random.get_state(), random.getstate()))  # noqa: NPY002


def _generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]
