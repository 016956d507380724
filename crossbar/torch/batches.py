"""The ways in which users give a model its inputs."""

from collections.abc import Iterable, Iterator, Mapping
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from crossbar.errors import InputError
from crossbar.torch.modules import layers


class Batch(NamedTuple):
    """The arguments of one call of a model, and any labels that came with them."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    labels: Any = None


def as_batches(model: nn.Module, inputs: Any) -> Iterator[Batch]:
    """One batch, or each of an iterable of them, on the model's device.

    A batch is a tensor or an array; a tuple of arguments; a mapping of keywords, which may hold
    `labels`; or inputs and their labels, as a `DataLoader` gives them. None is ever split, as any
    axis may be time.
    """
    is_one = _is_one_batch(model, inputs)
    if isinstance(inputs, str) or not (is_one or isinstance(inputs, Iterable)):
        raise InputError(f"give tensors, or batches of them, not a {type(inputs).__name__}")
    like = next(iter(layers(model).values())).matrix.weight
    is_empty = True
    for given in [inputs] if is_one else inputs:
        batch = _as_batch(model, given)
        args = tuple(_moved(each, like) for each in batch.args)
        kwargs = {name: _moved(each, like) for name, each in batch.kwargs.items()}
        is_empty = False
        yield Batch(args, kwargs, batch.labels)
    if is_empty:
        raise InputError("the inputs hold no batch")


def _is_one_batch(model: nn.Module, inputs: Any) -> bool:
    if not isinstance(inputs, list | tuple) or isinstance(inputs, PackedSequence):
        return isinstance(inputs, Tensor | np.ndarray | Mapping | PackedSequence)
    if not (inputs and all(isinstance(each, Tensor | np.ndarray) for each in inputs)):
        return isinstance(inputs, tuple)
    first = inputs[0]
    are_alike = all((each.dtype, each.ndim) == (first.dtype, first.ndim) for each in inputs)
    if isinstance(inputs, list):
        return len(inputs) == 2 and not are_alike  # inputs and labels, from a DataLoader
    are_alike &= all(each.shape[1:] == first.shape[1:] for each in inputs)
    if not are_alike or len(inputs) <= max(_required(model), 1):
        return True
    if len(inputs) > max(_positional(model), 2):  # as `split` gives them
        return False
    raise InputError(
        "a tuple of like tensors may be batches, arguments, or inputs and targets; give batches "
        "as a list, arguments as a dict, and targets as targets="
    )


def _as_batch(model: nn.Module, given: Any) -> Batch:
    if isinstance(given, Mapping):
        return _from_keywords(model, dict(given))
    if isinstance(given, Tensor | np.ndarray | PackedSequence):
        return Batch((given,), {})
    is_a_sequence = isinstance(given, list | tuple) and len(given) > 0
    if not is_a_sequence or isinstance(given[0], int | float):
        raise InputError("a batch is a tensor, a tuple of arguments or a dict; see torch.tensor")
    # A DataLoader gives a list of inputs and labels. A tuple may be either that or arguments.
    if len(given) == 2:
        is_from_a_loader = isinstance(given, list) and _required(model) < 2
        if is_from_a_loader or _positional(model) == 1:
            return _as_batch(model, given[0])._replace(labels=given[1])
    return Batch(tuple(given), {})


def _from_keywords(model: nn.Module, keywords: dict[str, Any]) -> Batch:
    """A model that takes `labels` still gets them, as a decoder makes its inputs from them."""
    parameters = signature(model.forward).parameters
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
    for key in ("labels", "label"):
        # Labels that a model cannot do without are an input, as of a conditional generator.
        is_an_input = key in parameters and parameters[key].default is Parameter.empty
        if isinstance(keywords.get(key), Tensor | np.ndarray) and not is_an_input:
            is_taken = key in parameters or (takes_any and key == "labels")
            return Batch((), keywords, keywords[key] if is_taken else keywords.pop(key))
    return Batch((), keywords)


def _positional(model: nn.Module) -> float:
    """How many arguments the model can be given without their names."""
    kinds = [each.kind for each in signature(model.forward).parameters.values()]
    if Parameter.VAR_POSITIONAL in kinds:
        return np.inf
    return kinds.count(Parameter.POSITIONAL_ONLY) + kinds.count(Parameter.POSITIONAL_OR_KEYWORD)


def _required(model: nn.Module) -> int:
    parameters = signature(model.forward).parameters.values()
    variable = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return sum(each.default is Parameter.empty and each.kind not in variable for each in parameters)


def _moved(value: Any, like: Tensor) -> Any:
    if isinstance(value, np.ndarray):
        value = torch.tensor(np.ascontiguousarray(value))
        if value.is_floating_point():
            value = value.to(like.dtype)
    return value.to(like.device) if isinstance(value, Tensor) else value
