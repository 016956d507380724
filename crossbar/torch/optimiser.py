"""Gradient descent by pulses."""

from collections.abc import Callable
from typing import Any
from warnings import warn

import numpy as np
import torch
from torch import Tensor, nn

from crossbar.chips.gains import HEADROOM
from crossbar.chips.pulses.array import WritingCost
from crossbar.errors import InputError
from crossbar.numeric import require_not_negative, require_positive
from crossbar.torch.learner import Learner
from crossbar.torch.modules import Layer, layers, uncompiled
from crossbar.training.design import Reach, weight_room
from crossbar.training.updates import Method, Updates, as_updates

_NOT_BY_PULSES = ("momentum", "weight_decay", "maximize")


class PulsedSGD(torch.optim.SGD):
    """Trains a converted model on its chips. Its other parameters get plain SGD.

    In training mode, each layer's two passes are then reads of its circuit, and `step` pulses its
    cells. Its weight parameter shows what they hold, and `step` uses its `grad` up.

    Args:
        update: how an update becomes pulses, as in `train_on_chip`.
        weight_range: the weight that half the conductance range stands for. By default it starts at
            1, or at one and a half times a layer's largest weight if that is more, and widens
            whenever the weights are about to outgrow it.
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
        self._attach(lambda _, layer: _learner(layer, updates, weight_range, output_range))
        self._has_warned = False

    def _attach(self, learner_for: Callable[[str, Layer], Learner]) -> None:
        """Give each layer a new learner. The model is changed only if no layer is refused."""
        learners = {}
        for name, layer in self._layers.items():
            with layer.tiles.named_errors():
                learners[name] = learner_for(name, layer)
        self._learners = learners
        for name, layer in self._layers.items():
            layer.tiles.learner = learners[name]
            learners[name].copy_weights_to(layer.matrix.weight)

    def state_dict(self) -> dict[str, Any]:
        """SGD's, and as `chips` each layer's cells, wear, digital memory and random generators."""
        chips = {name: learner.state() for name, learner in self._learners.items()}
        return super().state_dict() | {"chips": _converted(chips, np.ndarray, torch.as_tensor)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on exactly where that state was saved. Load the model's own state first."""
        if "chips" in state_dict:  # that of plain SGD has only the rates
            chips = _converted(state_dict["chips"], Tensor, lambda each: each.numpy(force=True))
            if chips.keys() != self._layers.keys():
                raise InputError(f"it was saved for other layers: {', '.join(chips)}")
            self._attach(
                lambda name, layer: Learner.resumed(
                    layer.tiles.recipe, layer.matrix.weight.detach(), chips[name]
                )
            )
        super().load_state_dict(state_dict)

    @property
    def writing(self) -> WritingCost:
        """The pulses so far, with their time and their energy."""
        return WritingCost.side_by_side(each.writing for each in self._learners.values())

    @uncompiled
    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for learner in self._learners.values():
            learner.pending.clear()

    @uncompiled
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        weights = {name: layer.matrix.weight for name, layer in self._layers.items()}
        self._check(weights)
        for name, learner in self._learners.items():
            weight = weights[name]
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

    def _check(self, weights: dict[str, Tensor]) -> None:
        for option in _NOT_BY_PULSES:
            if self.param_groups[0][option]:
                raise InputError(f"PulsedSGD has no {option}; put what you need into the loss")
        for name, layer in self._layers.items():
            learner = self._learners[name]
            if layer.tiles.learner is not learner or not learner.holds(weights[name]):
                raise InputError(
                    f"layer {name} has been changed, loaded, aged or given to another optimiser; "
                    "make a new PulsedSGD"
                )


def _converted(state: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Nested containers with each value of one kind converted. `torch.load` takes no arrays."""
    if isinstance(state, dict):
        return {key: _converted(value, kind, convert) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [_converted(value, kind, convert) for value in state]
    if isinstance(state, np.generic):
        return state.item()
    return convert(state) if isinstance(state, kind) else state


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
    """The parameter of which its weights are a view, if they are one.

    It goes by address, as several parameters may lie in one storage.
    """
    start = layer.matrix.weight.data_ptr()
    holders = (
        each for each in layer.module.parameters() if 0 <= start - each.data_ptr() < each.nbytes
    )
    return next(holders, None)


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
    widens = weight_range is None
    learnt = recipe.cells_holding(weight.double().numpy(force=True))
    if learnt and weight_range in (None, learnt.weight_range):
        weight_range = learnt.weight_range
    else:
        learnt = None
        largest = float(weight.abs().max())
        weight_range = weight_range or max(1.0, weight_room(recipe.own_hardware) * largest)
        if largest > weight_range:
            raise InputError(f"it has a weight of {largest:.3g}, beyond weight_range")
    expected = output_range * weight_range / HEADROOM
    reach = Reach(weight_range, net=expected, backward=expected)
    return Learner(recipe, weight, learnt, reach, updates, widens)
