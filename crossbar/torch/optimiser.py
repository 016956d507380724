"""Gradient descent by pulses."""

from collections.abc import Callable
from typing import Any
from warnings import warn

import torch
from torch import Tensor, nn

from crossbar.chips.gains import HEADROOM
from crossbar.errors import InputError
from crossbar.numeric import require_not_negative, require_positive
from crossbar.onchip.design import WEIGHT_ROOM, Reach
from crossbar.onchip.updates import Method, Updates, as_updates
from crossbar.pulses.array import WritingCost
from crossbar.torch.learner import Learner
from crossbar.torch.modules import Layer, layers

_NOT_BY_PULSES = ("momentum", "weight_decay", "maximize")


class PulsedSGD(torch.optim.SGD):
    """Trains a converted model on its chips. Its other parameters get plain SGD.

    In training mode, each layer's two passes are then reads of its circuit, and `step` pulses its
    cells. Its weight parameter shows what they hold, and `step` uses its `grad` up.

    Args:
        update: how an update becomes pulses, as in `train_on_chip`.
        weight_range: the weight that half the conductance range stands for. By default 1, or one
            and a half times a layer's largest weight if that is more.
        output_range: any ADCs span so many times that weight, times a read's largest input.

    Example:
        >>> analog = crossbar.torch.convert(torch.nn.Linear(2, 1), "pulsed-ecram")
        >>> optimiser = crossbar.torch.PulsedSGD(analog, lr=0.1)
        >>> for _ in range(100):
        ...     optimiser.zero_grad()
        ...     (analog(torch.eye(2)) - torch.tensor([[0.5], [-0.5]])).square().mean().backward()
        ...     optimiser.step()
        >>> (analog.eval()(torch.eye(2)) * 2).round().tolist()
        [[1.0], [-1.0]]
    """

    def __init__(
        self,
        model: nn.Module,
        lr: float,
        update: Updates | Method = "stochastic",
        *,
        weight_range: float | None = None,
        output_range: float = 20.0,
    ) -> None:
        require_not_negative(lr=lr)
        require_positive(output_range=output_range)
        if weight_range is not None:
            require_positive(weight_range=weight_range)
        updates = as_updates(update)
        self._layers = _learning_layers(model)
        self._parameters = {name: _parameter_of(layer) for name, layer in self._layers.items()}
        super().__init__(model.parameters(), lr)
        self._learners: dict[str, Learner] = {}
        for name, layer in self._layers.items():
            with layer.tiles.named_errors():
                self._learners[name] = _learner(layer, updates, weight_range, output_range)
        # Only now is the model changed, as no layer has been refused.
        for name, layer in self._layers.items():
            layer.tiles.learner = self._learners[name]
            self._learners[name].copy_weights_to(layer.matrix.weight)
        self._has_warned = False

    @property
    def writing(self) -> WritingCost:
        """The pulses so far, with their time and their energy."""
        return WritingCost.side_by_side(each.writing for each in self._learners.values())

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for learner in self._learners.values():
            learner.pending.clear()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._check()
        for name, learner in self._learners.items():
            weight = self._layers[name].matrix.weight
            gradient = _gradient_of(weight, self._parameters[name])
            if gradient is not None:
                learner.step(gradient, float(self.param_groups[0]["lr"]))
                learner.copy_weights_to(weight)
                gradient.zero_()  # so that plain SGD leaves these weights alone
            learner.pending.clear()
        super().step()
        if not self._has_warned and any(each.overranges for each in self._learners.values()):
            self._has_warned = True
            warn("some reads reach output_range, and may be clipped; raise it", stacklevel=2)
        return loss

    def _check(self) -> None:
        for option in _NOT_BY_PULSES:
            if self.param_groups[0][option]:
                raise InputError(f"PulsedSGD has no {option}; put what you need into the loss")
        for name, layer in self._layers.items():
            learner = self._learners[name]
            if layer.tiles.learner is not learner or not learner.holds(layer.matrix.weight):
                raise InputError(
                    f"layer {name} has been changed, loaded, aged or given to another optimiser; "
                    "make a new PulsedSGD"
                )


def _learning_layers(model: nn.Module) -> dict[str, Layer]:
    """Those on arrays whose weights are not frozen."""
    found = {}
    places = set()
    for name, layer in layers(model).items():
        with torch.enable_grad():
            weight = layer.matrix.weight
        if layer.tiles.recipe.is_digital or not weight.requires_grad:
            continue
        if _parameter_of(layer) is None or weight.data_ptr() in places:
            raise InputError(
                f"layer {name} cannot learn on a chip, as its weights are grouped, computed or "
                "shared with another layer; freeze it, or set its mapping.digital"
            )
        places.add(weight.data_ptr())
        found[name] = layer
    if not found:
        raise InputError("every layer is frozen or digital, so there are no cells to pulse")
    return found


def _parameter_of(layer: Layer) -> nn.Parameter | None:
    """The parameter of which its weights are a view, if they are one."""
    storage = layer.matrix.weight.untyped_storage().data_ptr()
    parameters = layer.module.parameters()
    return next((each for each in parameters if each.untyped_storage().data_ptr() == storage), None)


def _gradient_of(weight: Tensor, parameter: nn.Parameter | None) -> Tensor | None:
    """The same view of the parameter's gradient as the weight is of the parameter."""
    if parameter is None or parameter.grad is None:
        return None
    if parameter.grad.stride() != parameter.stride():
        parameter.grad = torch.empty_like(parameter).copy_(parameter.grad)
    offset = weight.storage_offset() - parameter.storage_offset() + parameter.grad.storage_offset()
    return parameter.grad.detach().as_strided(weight.shape, weight.stride(), offset)


def _learner(
    layer: Layer, updates: Updates, weight_range: float | None, output_range: float
) -> Learner:
    """It goes on from the layer's cells, if they have its weights and this range."""
    layer.tiles.keep_learnt_cells()
    recipe = layer.tiles.recipe
    if recipe.age:
        raise InputError("it has aged, and pulses on drifted cells are not modelled; reprogram it")
    weight = layer.matrix.weight.detach()
    learnt = recipe.cells_holding(weight.double().numpy(force=True))
    if learnt and weight_range in (None, learnt.weight_range):
        weight_range = learnt.weight_range
    else:
        learnt = None
        largest = float(weight.abs().max())
        weight_range = weight_range or max(1.0, WEIGHT_ROOM * largest)
        if largest > weight_range:
            raise InputError(f"it has a weight of {largest:.3g}, beyond weight_range")
    expected = output_range * weight_range / HEADROOM
    reach = Reach(weight_range, net=expected, backward=expected)
    return Learner(recipe, weight, learnt, reach, updates)
