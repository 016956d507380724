"""What all converted modules share, and the linear ones.

A module is converted by giving it a subclass of its own class. So it keeps its parameters, their
names and any ties between them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from crossbar.chips.chip import Chip
from crossbar.errors import InputError
from crossbar.torch.tiles import Linear, Matrix, Tiles

_WEIGHT_HOOKS = (BasePruningMethod, SpectralNorm, WeightNorm)
"""They compute a weight before each call, so between calls it may be out of date."""

Function = TypeVar("Function", bound=Callable[..., Any])


def uncompiled(function: Function) -> Function:
    """Makes `torch.compile` step round a function, as it cannot trace the making of a chip."""
    return cast(Function, torch.compiler.disable(function))


class AnalogModule(nn.Module):
    """A module whose matrix products run on tiles.

    Attributes:
        tiles: by the key of each of its matrices.
    """

    tiles: nn.ModuleDict

    def matrix_keys(self) -> list[str]:
        return ["weight"]

    def matrix(self, key: str) -> Matrix:
        """One of its matrices, made of its present parameters."""
        raise NotImplementedError

    def present_matrix(self, key: str) -> Matrix:
        """The same between calls. A weight that is computed is what evaluation mode would use."""
        hooks = [
            hook for hook in self._forward_pre_hooks.values() if isinstance(hook, _WEIGHT_HOOKS)
        ]
        if not (hooks or parametrize.is_parametrized(self)):
            return self.matrix(key)
        modes = {module: module.training for module in self.modules()}
        try:
            self.eval()  # in training mode, each look at a spectral norm moves its estimate
            for hook in hooks:
                hook(self, ())
            return self.matrix(key)
        finally:
            for module, was_training in modes.items():
                module.training = was_training

    def product(self, inputs: Tensor, key: str = "weight") -> Tensor:
        """The product with one of its matrices, on its chip."""
        return self.tiles_of(key).product(self.matrix(key), inputs)

    def reader(self, key: str, expected: Callable[[], Tensor]) -> Linear:
        """A function for several such products on one chip; see `Tiles.reader`."""
        return self.tiles_of(key).reader(self.matrix(key), expected)

    def tiles_of(self, key: str) -> Tiles:
        tiles = self.tiles[key]
        assert isinstance(tiles, Tiles)
        return tiles


class AnalogLinear(AnalogModule, nn.Linear):
    def matrix(self, key: str) -> Matrix:
        return Matrix(self.weight, self.bias)

    @uncompiled
    def forward(self, input: Tensor) -> Tensor:
        return self.product(input)


class AnalogTransposedLinear(AnalogModule):
    """Hugging Face's `Conv1D`, a linear layer whose weights are (inputs, outputs)."""

    weight: Tensor
    bias: Tensor

    def matrix(self, key: str) -> Matrix:
        return Matrix(self.weight.T, self.bias)

    @uncompiled
    def forward(self, x: Tensor) -> Tensor:
        return self.product(x)


@dataclass(frozen=True)
class Layer:
    """One weight matrix of a converted model."""

    module: AnalogModule
    key: str

    @property
    def tiles(self) -> Tiles:
        return self.module.tiles_of(self.key)

    @property
    def matrix(self) -> Matrix:
        return self.module.present_matrix(self.key)

    @property
    def chip(self) -> Chip:
        """Its chip, as `compare` and `netlist` take one. A probe is one row of its inputs."""
        return self.tiles.chip(self.matrix)


def layers(model: nn.Module) -> dict[str, Layer]:
    """The layers of a converted model, by name.

    Example:
        >>> analog = crossbar.torch.convert(torch.nn.Sequential(torch.nn.Linear(3, 2)))
        >>> crossbar.torch.layers(analog)["0"].chip.tiles[0].g.shape
        (3, 4)
    """
    found = {}
    for module in model.modules() if isinstance(model, nn.Module) else ():
        if isinstance(module, AnalogModule):
            for key in module.tiles:
                name = module.tiles_of(key).recipe.name
                if name in found:
                    raise InputError("its parts were converted apart; give one of those parts")
                found[name] = Layer(module, key)
    if not found:
        raise InputError(f"this {type(model).__name__} has no layer on tiles; convert it first")
    return found


def modules_on_tiles(model: nn.Module) -> set[nn.Module]:
    """The converted modules, with their tiles and the parametrizations of their weights."""
    converted = (module for module in model.modules() if isinstance(module, AnalogModule))
    found: set[nn.Module] = set()
    for module in converted:
        found.update([module, *module.tiles.modules()])
        if parametrize.is_parametrized(module):
            found.update(module.get_submodule("parametrizations").modules())
    return found
