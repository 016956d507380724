"""What each ONNX operator does to a traced tensor. A batch has one example here."""

from collections.abc import Callable, Mapping
from math import ceil, inf, prod
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from crossbar.errors import InputError
from crossbar.importers.assembly import Label
from crossbar.importers.tensors import MAX_WEIGHTS, Tensor
from crossbar.networks.activations import Activation, ActivationName, activation
from crossbar.networks.links import Operation, windows
from crossbar.numeric import Floats, Ints, finite


class Call(NamedTuple):
    """A node's inputs (tensors, labels, constant arrays, or None if left out) and attributes."""

    inputs: list[Any]
    attributes: dict[str, Any]
    opset: int
    outputs: int

    @property
    def x(self) -> Tensor:
        """The first input, which must be the only computed one."""
        first, *others = self.inputs
        if not isinstance(first, Tensor) or any(isinstance(x, Tensor | Label) for x in others):
            raise InputError("only its first input may depend on the model's input")
        return first

    def constant(self, place: int, attribute: str = "", default: Any = None) -> Any:
        """An input, or the attribute that older opsets have for it."""
        given = self.inputs[place] if place < len(self.inputs) else None
        return self.attributes.get(attribute, default) if given is None else given

    def weights(self, place: int, default: float | None = None) -> Floats:
        return finite(self.constant(place, default=default), "its weights")


def _product(a: Any, b: Any) -> Tensor:
    if isinstance(a, Tensor) == isinstance(b, Tensor):
        raise InputError("an array holds constant weights, but both factors are computed")
    if isinstance(b, Tensor):
        return _flipped(_product(_flipped(b), a.T))
    if b.ndim > 2:
        raise InputError(f"its weights have shape {b.shape}, and an array holds a matrix")
    result: Tensor = a.times(finite(b, "its weights").reshape(len(b), -1))
    return result if b.ndim == 2 else result.moved(lambda places: places[..., 0])


def _flipped(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x.T
    return x.moved(lambda places: places.swapaxes(-1, -2)) if len(x.shape) > 1 else x


def _gemm(call: Call) -> Tensor:
    get, (a, b) = call.attributes.get, call.inputs[:2]
    product = _product(_flipped(a) if get("transA") else a, _flipped(b) if get("transB") else b)
    c = _scaled(call.constant(2, default=0.0), get("beta", 1.0))
    return _sum(product.affine(get("alpha", 1.0)), c)


def _scaled(x: Any, factor: float) -> Any:
    return x.affine(factor) if isinstance(x, Tensor) else factor * finite(x, "a constant")


def _sum(a: Any, b: Any) -> Tensor:
    if not isinstance(a, Tensor):
        a, b = b, a
    return a.plus(b) if isinstance(b, Tensor) else a.affine(shift=b)


def _multiply(call: Call) -> Tensor:
    ordered = sorted(call.inputs, key=lambda each: not isinstance(each, Tensor))
    return call._replace(inputs=ordered).x.affine(ordered[1])


def _divide(call: Call) -> Tensor:
    x = call.x
    if np.asarray(call.constant(1)).dtype.kind in "iu":
        raise InputError("it divides whole numbers, which rounds; cast them to floats first")
    return x.affine(1 / call.weights(1))


def _batch_normalisation(call: Call) -> Tensor:
    # Before opset 14, only its further outputs show that it is training.
    if call.attributes.get("training_mode") or call.outputs > 1:
        raise InputError("it was exported in training mode; export after model.eval()")
    shape = -1, *[1] * (len(call.x.shape) - 2)
    gamma, beta, mean, variance = (call.weights(k).reshape(shape) for k in range(1, 5))
    factor = gamma / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return call.x.affine(factor, beta - factor * mean)


def _dropout(call: Call) -> Tensor:
    if call.constant(2, default=False):
        raise InputError("it was exported in training mode; export after model.eval()")
    return call.x


def _geometry(call: Call, kernel: list[int]) -> tuple[list[int], list[int], list[int]]:
    """Strides, explicit pads and dilations."""
    get, rank = call.attributes.get, len(kernel)
    if call.x.shape[0] != 1 or len(call.x.shape) != rank + 2:
        raise InputError(f"its input has shape {call.x.shape}, not (1, channels, {rank} axes)")
    strides, dilations = get("strides", [1] * rank), get("dilations", [1] * rank)
    if not (mode := get("auto_pad", "")).startswith("SAME"):
        return strides, get("pads", [0] * 2 * rank), dilations
    totals = [
        max((ceil(length / stride) - 1) * stride + (size - 1) * gap + 1 - length, 0)
        for length, size, stride, gap in zip(
            call.x.shape[2:], kernel, strides, dilations, strict=True
        )
    ]
    small, large = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return strides, small + large if mode == "SAME_UPPER" else large + small, dilations


def _convolution(call: Call) -> Tensor:
    x, kernels, groups = call.x, call.weights(1), call.attributes.get("group", 1)
    kernel = list(kernels.shape[2:])
    patches = windows(x.shape[1:], kernel, *_geometry(call, kernel))
    if kernels.size * groups > MAX_WEIGHTS:
        raise InputError(f"it needs over {MAX_WEIGHTS} weights")
    weights = block_diag(*np.split(kernels.reshape(len(kernels), -1), groups))
    product = x.weighted(patches.reshape(-1, patches.shape[-1]), weights)
    product = product.affine(shift=call.weights(2, 0.0).reshape(-1, 1))
    return product.moved(lambda places: places.reshape(1, -1, *patches.shape[:-1]))


def _pool(operation: Operation, call: Call) -> Tensor:
    (_, channels, *lengths), get = call.x.shape, call.attributes.get
    kernel = get("kernel_shape", lengths)  # a global pool has none
    strides, pads, dilations = _geometry(call, kernel)
    rank, extra = len(kernel), [0] * len(kernel)
    padded = [lengths[k] + pads[k] + pads[rank + k] for k in range(rank)]
    for k in range(rank * get("ceil_mode", 0)):
        span = (kernel[k] - 1) * dilations[k] + 1
        start = ceil((padded[k] - span) / strides[k]) * strides[k]
        extra[k] = (start + span - padded[k]) * (start < lengths[k] + pads[k])
    ends = [pad + more for pad, more in zip(pads[rank:], extra, strict=True)]
    one = counted = windows([1, *lengths], kernel, strides, pads[:rank] + ends, dilations)
    if get("count_include_pad"):
        counted = windows([1, *padded], kernel, strides, [0] * rank + extra, dilations)
    if channels * one.size > MAX_WEIGHTS:
        raise InputError(f"its patches have over {MAX_WEIGHTS} values")
    firsts = np.arange(channels).reshape(1, -1, *[1] * one.ndim) * prod(lengths)
    gain = 1.0 if operation == "max" else 1 / (counted >= 0).sum(axis=-1)
    return call.x.pooled(operation, np.where(one < 0, -1, firsts + one), gain)


def _reduce(operation: Operation, call: Call) -> Tensor:
    rank = len(call.x.shape)
    axes = [int(axis) % rank for axis in call.constant(1, "axes", ())]
    if not axes and call.attributes.get("noop_with_empty_axes"):
        return call.x
    axes = axes or list(range(rank))
    keep = call.attributes.get("keepdims", 1)
    shape = [1 if k in axes else n for k, n in enumerate(call.x.shape) if keep or k not in axes]
    patches: Ints = np.moveaxis(call.x.places, axes, range(-len(axes), 0)).reshape(*shape, -1)
    return call.x.pooled(operation, patches, 1 if operation == "max" else 1 / patches.shape[-1])


def _pad(call: Call) -> Tensor:
    x, pads = call.x, np.reshape(call.constant(1, "pads"), (2, -1)).T
    if call.constant(3) is not None or pads.min() < 0:
        raise InputError("give it a pad of 0 or more for every axis")
    if (
        prod(length + int(pad.sum()) for length, pad in zip(x.shape, pads, strict=True))
        > MAX_WEIGHTS
    ):
        raise InputError(f"its result has over {MAX_WEIGHTS} values")
    if (mode := call.attributes.get("mode", "constant")) != "constant":
        return x.moved(lambda places: np.pad(places, pads, mode))
    value = float(np.ravel(call.constant(2, "value", 0.0))[0])
    return x.moved(lambda places: np.pad(places, pads, constant_values=-1), value)


def _concatenate(call: Call) -> Tensor:
    parts = call.inputs
    if not all(isinstance(each, Tensor) and each.layer is parts[0].layer for each in parts):
        raise InputError("it joins different layers, which is not supported")
    index, scale, shift = (
        np.concatenate([getattr(each, name) for each in parts], call.attributes["axis"])
        for name in ("index", "scale", "shift")
    )
    return Tensor(parts[0].layer, index, scale, shift).moved(lambda places: places)


def _across_all(call: Call, axis: int, onward: bool = False) -> Tensor:
    """The input, if the axis (or those from it on) holds every value."""
    x = call.x
    if (prod(x.shape[axis:]) if onward else x.shape[axis]) != x.index.size:
        raise InputError(f"it must run across all of its input {x.shape}, not one axis of it")
    return x


def _softmax(operation: Operation, call: Call) -> Tensor:
    old = call.opset < 13
    return _across_all(call, call.attributes.get("axis", 1 if old else -1), old).softmax(operation)


def _argmax(call: Call) -> Label:
    scores = _across_all(call, call.attributes.get("axis", 0))
    if call.attributes.get("select_last_index"):
        raise InputError("it takes the last of equal scores, and a network takes the first")
    if scores.index.size == 1:
        raise InputError("it has one score, so its class is always 0; name the score with --output")
    return Label(scores)


def _cast(call: Call) -> Tensor:
    if call.attributes["to"] not in (1, 10, 11, 16):  # ONNX's floating-point types
        raise InputError("it rounds to whole numbers; export the model before quantising it")
    return call.x


def _clip(call: Call) -> Tensor:
    low, high = call.constant(1, "min", -inf), call.constant(2, "max", inf)
    return call.x.activated(Activation("ramp", float(np.min(low)), float(np.max(high))))


def _linear_model(call: Call) -> Tensor:
    get = call.attributes.get
    weights = finite(get("coefficients", ()), "its weights").reshape(-1, call.x.shape[-1])
    scores = call.x.times(weights.T).affine(shift=get("intercepts", 0.0))
    after = get("post_transform", "NONE")
    if after not in ("NONE", "SOFTMAX", "LOGISTIC"):
        raise InputError(f"its post_transform {after} is not supported")
    if after == "LOGISTIC":
        return scores.activated(activation("logistic"))
    return scores.softmax() if after == "SOFTMAX" else scores


def _linear_classifier(call: Call) -> tuple[Label, Tensor]:
    get = call.attributes.get
    if len(get("coefficients", ())) == call.x.shape[-1]:
        # The sign of a single score gives the class, whatever is made of it afterwards.
        squashed = get("post_transform") == "LOGISTIC"
        call = call._replace(
            attributes=call.attributes | ({} if squashed else {"post_transform": "NONE"})
        )
    scores = _linear_model(call)
    names = get("classlabels_strings") or get("classlabels_ints", ())
    return Label(scores, tuple(map(str, names))), scores


def _activation(name: ActivationName) -> Callable[[Call], Tensor]:
    return lambda call: call.x.activated(activation(name))


OPERATORS: Final[Mapping[str, Callable[[Call], Any]]] = {
    "Gemm": _gemm,
    "MatMul": lambda call: _product(*call.inputs),
    "Conv": _convolution,
    "Add": lambda call: _sum(*call.inputs),
    "Sub": lambda call: _sum(call.inputs[0], _scaled(call.inputs[1], -1)),
    "Mul": _multiply,
    "Div": _divide,
    "Neg": lambda call: call.x.affine(-1),
    "BatchNormalization": _batch_normalisation,
    "Dropout": _dropout,
    "Cast": _cast,
    "Relu": _activation("relu"),
    "Sigmoid": _activation("logistic"),
    "Tanh": _activation("tanh"),
    "Softsign": _activation("rational"),
    "Clip": _clip,
    "MaxPool": lambda call: _pool("max", call),
    "AveragePool": lambda call: _pool("sum", call),
    "GlobalMaxPool": lambda call: _pool("max", call),
    "GlobalAveragePool": lambda call: _pool("sum", call),
    "ReduceMax": lambda call: _reduce("max", call),
    "ReduceMean": lambda call: _reduce("sum", call),
    "Pad": _pad,
    "Concat": _concatenate,
    "Softmax": lambda call: _softmax("softmax", call),
    "LogSoftmax": lambda call: _softmax("log softmax", call),
    "ArgMax": _argmax,
    "Scaler": lambda call: call.x.affine(
        shift=-np.array(call.attributes.get("offset", 0.0))
    ).affine(call.attributes.get("scale", 1.0)),
    "LinearRegressor": _linear_model,
    "LinearClassifier": _linear_classifier,
}
"""Each gives a node's first output, or a tuple of several."""
