"""Releasing calibrated ranges when a weight outside the tiles moves, such as an embedding's.

Values are compared, as a tensor's version misses an edit of its `data` and differs in a copy.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from crossbar.torch.calibration import SAME_WEIGHTS
from crossbar.torch.modules import modules_on_tiles, uncompiled
from crossbar.torch.tiles import Tiles

SKETCHES = "crossbar_sketches"
"""The attribute of a digital module that holds a sketch of each of its weights, as calibrated."""


def watch_digital_weights(model: nn.Module, tiles: Tiles) -> None:
    """Check the weights before the model is run or saved. `tiles` are any layer's."""
    remember_digital_weights(model)
    check = partial(release_if_moved, tiles)
    model.register_state_dict_pre_hook(check)
    model.register_load_state_dict_post_hook(remember_digital_weights)
    # A part may be called without the whole, as an encoder is.
    for module in {model, *(each for each, weights in _digital_weights(model) if weights)}:
        module.register_forward_pre_hook(check)


def remember_digital_weights(model: nn.Module, *_: Any) -> None:
    """Take the present weights as those that any fixed ranges are for."""
    for module, weights in _digital_weights(model):
        vars(module)[SKETCHES] = [_sketch(weight) for weight in weights]


@uncompiled
def release_if_moved(tiles: Tiles, model: nn.Module, *_: Any) -> None:
    """Release the ranges of `tiles` and their peers if `model` has other digital weights now."""
    # An observed model is a scratch copy, and DataParallel's replicas list no parameters.
    is_a_copy = tiles.observer or getattr(model, "_is_replica", False)
    if is_a_copy or not any(each.has_fixed_ranges for each in tiles.peers):
        return
    for module, weights in _digital_weights(model):
        sketches = vars(module).get(SKETCHES, [])
        if len(weights) != len(sketches) or any(map(_has_moved, weights, sketches)):
            tiles.release_ranges()
            return


def _digital_weights(model: nn.Module) -> Iterator[tuple[nn.Module, list[Tensor]]]:
    """Each digital module, with its own parameters and any running statistics."""
    on_tiles = modules_on_tiles(model)
    for module in model.modules():
        if module not in on_tiles:
            weights: list[Tensor] = list(module.parameters(recurse=False))
            if isinstance(module, nn.modules.batchnorm._NormBase):
                weights += module.buffers()
            yield module, [each for each in weights if each.is_floating_point()]


def _sketch(weight: Tensor) -> Tensor:
    """A vector itself, or a matrix times an arbitrary vector."""
    values = weight.detach().to_dense().float()
    if values.ndim > 1:
        probe = torch.arange(values.shape[-1], device=values.device).float().cos()
        values = torch.mv(values.flatten(end_dim=-2), probe)
    return values.to("cpu", copy=True)


def _has_moved(weight: Tensor, sketch: Tensor) -> bool:
    now = _sketch(weight)
    return now.shape != sketch.shape or bool(now.dist(sketch) > SAME_WEIGHTS * now.norm())
