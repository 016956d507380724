"""Running a model while observers watch its layers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import nn

from crossbar.torch.modules import layers
from crossbar.torch.tiles import Observer


@contextmanager
def observed(
    model: nn.Module, observers: Mapping[str, Observer], training: bool = False
) -> Iterator[None]:
    """Meanwhile there are no gradients, and the reads count from 0, so their noise is repeatable.

    The model's modes are restored afterwards. To keep its other state, give a `scratch_copy`.

    Args:
        observers: by the name of each layer.
        training: the mode that the model is in meanwhile.
    """
    modes = {module: module.training for module in model.modules()}
    tiles = {name: layer.tiles for name, layer in layers(model).items()}
    counters = {name: each.counters for name, each in tiles.items()}
    try:
        if not (training and model.training):  # whose frozen parts stay frozen
            model.train(training)
        for name, each in tiles.items():
            each.observer = observers[name]
            each.counters = counters[name] | {"reads": 0}
        with torch.no_grad():
            yield
    finally:
        # From the top down, and through `train`, in which a module may do more than set its flag.
        for module, was_training in modes.items():
            if module.training != was_training:
                module.train(was_training)
        for name, each in tiles.items():
            each.observer = None
            each.counters = counters[name]
