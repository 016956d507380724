"""What each ONNX operator does to a traced tensor. A batch has one example here."""

from collections.abc import Callable, Mapping
from functools import partial
from math import ceil, inf, prod
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from crossbar.errors import InputError
from crossbar.importers.assembly import PredictedClass
from crossbar.importers.tensors import MAX_WEIGHTS, PADDING, Tensor
from crossbar.networks.activations import Activation, ActivationName, activation
from crossbar.networks.links import windows
from crossbar.networks.operations import Operation
from crossbar.numeric import Floats, Ints, finite

_FLOAT_TYPES = (1, 10, 11, 16)
"""ONNX's codes for float32, float16, float64 and bfloat16."""
_IN_TRAINING_MODE = "it was exported in training mode; export after model.eval()"
USE_PYTORCH = "crossbar.torch.convert takes any PyTorch model"


class Call(NamedTuple):
    """One node's use of an operator.

    Attributes:
        inputs: each is a `Tensor`, a `PredictedClass`, a constant array, or None if it is left out.
        opset: the version of ONNX's operators that the model uses.
        output_count: the number of outputs that the node names.
    """

    inputs: list[Any]
    attributes: dict[str, Any]
    opset: int
    output_count: int

    @property
    def x(self) -> Tensor:
        """The first input, which must be the only one that is not a constant."""
        first, *others = self.inputs
        others_are_traced = any(isinstance(other, Tensor | PredictedClass) for other in others)
        if not isinstance(first, Tensor) or others_are_traced:
            raise InputError(f"only its first input may depend on the model's input; {USE_PYTORCH}")
        return first

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def operand(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """The input at `index`, or else the attribute that older opsets have in its place."""
        if index < len(self.inputs) and self.inputs[index] is not None:
            return self.inputs[index]
        return self.attribute(attribute, default)

    def weights(self, index: int, default: float | None = None) -> Floats:
        """The constant input at `index`, as finite floats."""
        return finite(self.operand(index, default=default), "its weights")


# Arithmetic. An operand of type Any is either a Tensor or a constant array.


def _matrix_product(a: Any, b: Any) -> Tensor:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        raise InputError(
            f"an array holds constant weights, but both factors are computed; {USE_PYTORCH}"
        )
    if isinstance(b, Tensor):  # a b = (bᵀ aᵀ)ᵀ
        return _transposed(_matrix_product(_transposed(b), a.T))
    if b.ndim > 2:
        raise InputError(f"its weights have shape {b.shape}, and an array holds a matrix")
    result: Tensor = a.times(finite(b, "its weights").reshape(len(b), -1))
    if b.ndim == 2:
        return result
    return result.rearranged(lambda elements: elements[..., 0])  # A vector leaves no last axis.


def _transposed(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x.T
    if len(x.shape) < 2:
        return x
    return x.rearranged(lambda elements: elements.swapaxes(-1, -2))


def _scaled(x: Any, factor: float) -> Any:
    return x.affine(factor) if isinstance(x, Tensor) else factor * finite(x, "a constant")


def _sum(a: Any, b: Any) -> Tensor:
    if not isinstance(a, Tensor):
        return b.affine(shift=a)
    if not isinstance(b, Tensor):
        return a.affine(shift=b)
    if a.shape != b.shape:
        raise InputError(f"tensors {a.shape} and {b.shape} differ in shape; {USE_PYTORCH}")
    return a.plus(b)


def _gemm(call: Call) -> Tensor:
    """alpha · A B + beta · C."""
    a, b = call.inputs[:2]
    if call.attribute("transA"):
        a = _transposed(a)
    if call.attribute("transB"):
        b = _transposed(b)
    product = _matrix_product(a, b)
    c = _scaled(call.operand(2, default=0.0), call.attribute("beta", 1.0))
    return _sum(product.affine(call.attribute("alpha", 1.0)), c)


def _subtract(call: Call) -> Tensor:
    return _sum(call.inputs[0], _scaled(call.inputs[1], -1))


def _multiply(call: Call) -> Tensor:
    tensors = [value for value in call.inputs if isinstance(value, Tensor)]
    if len(tensors) == 2:
        return tensors[0].multiplied(tensors[1])
    constants = [value for value in call.inputs if not isinstance(value, Tensor)]
    tensor_first = call._replace(inputs=tensors + constants)
    return tensor_first.x.affine(tensor_first.inputs[1])


def _power(call: Call) -> Tensor:
    """A square or a cube, as in a GELU that is spelled out."""
    x = call.x
    exponent = call.weights(1)
    if exponent.size != 1 or exponent.item() not in (2, 3) or exponent.ndim > len(x.shape):
        raise InputError(f"only squares and cubes are supported; {USE_PYTORCH}")
    return x.mapped("product", patches=x.elements[..., None].repeat(int(exponent.item()), -1))


def _divide(call: Call) -> Tensor:
    x = call.x
    if np.asarray(call.operand(1)).dtype.kind in "iu":
        raise InputError("it divides whole numbers, which rounds; cast them to floats first")
    return x.affine(1 / call.weights(1))


def _batch_normalisation(call: Call) -> Tensor:
    # Before opset 14, only its further outputs show that it is training.
    if call.attribute("training_mode") or call.output_count > 1:
        raise InputError(_IN_TRAINING_MODE)
    spatial_axes = len(call.x.shape) - 2
    by_channel = [-1] + [1] * spatial_axes
    gamma = call.weights(1).reshape(by_channel)
    beta = call.weights(2).reshape(by_channel)
    mean = call.weights(3).reshape(by_channel)
    variance = call.weights(4).reshape(by_channel)
    factor = gamma / np.sqrt(variance + call.attribute("epsilon", 1e-5))
    return call.x.affine(factor, beta - factor * mean)


def _layer_normalisation(call: Call) -> Tensor:
    x = call.x
    run = prod(x.shape[call.attribute("axis", -1) :])
    normalised = x.mapped("layer norm", call.attribute("epsilon", 1e-5), run)
    return normalised.affine(call.weights(1), call.weights(2, default=0.0))


def _dropout(call: Call) -> Tensor:
    training_mode = call.operand(2, default=False)
    if training_mode:
        raise InputError(_IN_TRAINING_MODE)
    return call.x


def _cast(call: Call) -> Tensor:
    if call.attributes["to"] not in _FLOAT_TYPES:
        raise InputError("it rounds to whole numbers; export the model before quantising it")
    return call.x


# Convolution and pooling. Their input is (1, channels, *lengths).


class _Window(NamedTuple):
    """How a kernel slides over its input. Each list has an entry for each spatial axis.

    The exception is `pads`, which has the padding before each axis, then that after each.
    """

    kernel: list[int]
    strides: list[int]
    pads: list[int]
    dilations: list[int]

    def span(self, axis: int) -> int:
        """The length that the dilated kernel covers."""
        return (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def patches(self, shape: list[int]) -> Ints:
        """The patches (*positions, patch size) in an input of `shape`, (channels, *lengths)."""
        return windows(shape, self.kernel, self.strides, self.pads, self.dilations)


def _window(call: Call, kernel: list[int]) -> _Window:
    """The node's window, with automatic padding made explicit."""
    rank = len(kernel)
    shape = call.x.shape
    if shape[0] != 1 or len(shape) != rank + 2:
        raise InputError(f"its input has shape {shape}, not (1, channels, {rank} axes)")
    strides = call.attribute("strides", [1] * rank)
    dilations = call.attribute("dilations", [1] * rank)
    auto_pad = call.attribute("auto_pad", "")
    if not auto_pad.startswith("SAME"):
        return _Window(kernel, strides, call.attribute("pads", [0] * 2 * rank), dilations)

    smaller_halves = []
    larger_halves = []
    for length, size, stride, dilation in zip(shape[2:], kernel, strides, dilations, strict=True):
        positions = ceil(length / stride)
        covered = (positions - 1) * stride + (size - 1) * dilation + 1
        total = max(covered - length, 0)
        smaller_halves.append(total // 2)
        larger_halves.append(total - total // 2)
    if auto_pad == "SAME_UPPER":
        return _Window(kernel, strides, smaller_halves + larger_halves, dilations)
    return _Window(kernel, strides, larger_halves + smaller_halves, dilations)


def _convolution(call: Call) -> Tensor:
    x = call.x
    kernels = call.weights(1)  # (output channels, input channels of a group, *kernel)
    groups = call.attribute("group", 1)
    patches = _window(call, list(kernels.shape[2:])).patches(list(x.shape[1:]))
    if kernels.size * groups > MAX_WEIGHTS:
        raise InputError(f"it needs over {MAX_WEIGHTS} weights")
    # Each group of output channels sees only its own input channels.
    weights = block_diag(*np.split(kernels.reshape(len(kernels), -1), groups))
    sums = x.weighted(patches, weights)
    bias = call.weights(2, default=0.0).reshape(-1, 1)
    return sums.affine(shift=bias).reshaped((1, -1, *patches.shape[:-1]))


def _pool(operation: Operation, call: Call) -> Tensor:
    """Max pooling; or, with the operation `sum`, average pooling."""
    _, channels, *lengths = call.x.shape
    kernel = call.attribute("kernel_shape", lengths)  # A global pool has none.
    window = _window(call, kernel)
    rank = len(kernel)
    padded = [lengths[axis] + window.pads[axis] + window.pads[rank + axis] for axis in range(rank)]
    overhangs = _overhangs(call.attribute("ceil_mode", 0), window, lengths, padded)
    end_pads = [pad + more for pad, more in zip(window.pads[rank:], overhangs, strict=True)]

    one_channel = window._replace(pads=window.pads[:rank] + end_pads).patches([1, *lengths])
    averaged = one_channel
    if call.attribute("count_include_pad"):  # The padding counts then, but an overhang does not.
        averaged = window._replace(pads=[0] * rank + overhangs).patches([1, *padded])
    if channels * one_channel.size > MAX_WEIGHTS:
        raise InputError(f"its patches have over {MAX_WEIGHTS} values")

    channel_starts = np.arange(channels).reshape([1, -1] + [1] * one_channel.ndim) * prod(lengths)
    patches = np.where(one_channel == PADDING, PADDING, channel_starts + one_channel)
    gain = 1.0 if operation == "max" else 1 / (averaged != PADDING).sum(axis=-1)
    return call.x.pooled(operation, patches, gain)


def _overhangs(ceil_mode: Any, window: _Window, lengths: list[int], padded: list[int]) -> list[int]:
    """How far the last window reaches past the padding on each axis, as `ceil_mode` lets it."""
    if not isinstance(ceil_mode, int) or ceil_mode > 1:
        raise ValueError("ceil_mode is not a flag")
    overhangs = [0] * len(lengths)
    if ceil_mode == 1:
        for axis, length in enumerate(lengths):
            span = window.span(axis)
            stride = window.strides[axis]
            last_start = ceil((padded[axis] - span) / stride) * stride
            # ONNX drops a window that would start in the padding at the end.
            if last_start < length + window.pads[axis]:
                overhangs[axis] = last_start + span - padded[axis]
    return overhangs


def _reduce(operation: Operation, call: Call) -> Tensor:
    """The maximum along some axes; or, with the operation `sum`, the mean."""
    x = call.x
    rank = len(x.shape)
    axes = [int(axis) % rank for axis in call.operand(1, "axes", ())]
    if not axes:
        if call.attribute("noop_with_empty_axes"):
            return x
        axes = list(range(rank))
    result_shape = []
    for axis, length in enumerate(x.shape):
        if axis not in axes:
            result_shape.append(length)
        elif call.attribute("keepdims", 1):
            result_shape.append(1)
    reduced_axes_last = np.moveaxis(x.elements, axes, range(-len(axes), 0))
    patches = reduced_axes_last.reshape(*result_shape, -1)
    gain = 1 if operation == "max" else 1 / patches.shape[-1]
    return x.pooled(operation, patches, gain)


# Padding and joining.


def _pad(call: Call) -> Tensor:
    x = call.x
    pads = np.reshape(call.operand(1, "pads"), (2, -1)).T  # (axes, 2): before and after
    chosen_axes = call.operand(3)
    if chosen_axes is not None or pads.min() < 0:
        raise InputError("give it a pad of 0 or more for every axis")
    padded = [length + int(pad.sum()) for length, pad in zip(x.shape, pads, strict=True)]
    if prod(padded) > MAX_WEIGHTS:
        raise InputError(f"its result has over {MAX_WEIGHTS} values")
    mode = call.attribute("mode", "constant")
    if mode != "constant":
        return x.rearranged(lambda elements: np.pad(elements, pads, mode))
    value = float(np.ravel(call.operand(2, "value", 0.0))[0])
    return x.rearranged(lambda elements: np.pad(elements, pads, constant_values=PADDING), value)


def _concatenate(call: Call) -> Tensor:
    if not all(isinstance(part, Tensor) for part in call.inputs):
        raise InputError(f"it joins a layer and a constant; {USE_PYTORCH}")
    return Tensor.joined(call.inputs, call.attributes["axis"])


# Activations and classes.


def _activate(name: ActivationName, call: Call) -> Tensor:
    return call.x.activated(activation(name))


def _gelu(call: Call) -> Tensor:
    return call.x.mapped("tanh gelu" if call.attribute("approximate") == "tanh" else "gelu")


def _swish(call: Call) -> Tensor:
    """x · sigmoid(alpha · x)."""
    alpha = call.attribute("alpha", 1.0)
    return call.x.affine(alpha).mapped("silu").affine(1 / alpha)


def _hard_sigmoid(call: Call) -> Tensor:
    line = call.x.affine(call.attribute("alpha", 0.2), call.attribute("beta", 0.5))
    return line.activated(Activation("ramp", 0.0, 1.0))


def _clip(call: Call) -> Tensor:
    x = call.x
    low = float(np.min(call.operand(1, "min", -inf)))
    high = float(np.max(call.operand(2, "max", inf)))
    return x.activated(Activation("ramp", low, high))


def _require_across_all(x: Tensor, length: int) -> None:
    """Refuse an operator that runs along `length` elements, unless those are all that `x` has."""
    if length != x.size:
        raise InputError(f"it must run across all of its input {x.shape}, not one axis of it")


def _softmax(operation: Operation, call: Call) -> Tensor:
    x = call.x
    if call.opset < 13:  # It ran across its axis and all the later ones then.
        length = prod(x.shape[call.attribute("axis", 1) :])
    else:
        length = x.shape[call.attribute("axis", -1)]
    _require_across_all(x, length)
    return x.mapped(operation)


def _argmax(call: Call) -> PredictedClass:
    scores = call.x
    _require_across_all(scores, scores.shape[call.attribute("axis", 0)])
    if call.attribute("select_last_index"):
        raise InputError("it takes the last of equal scores, and a network takes the first")
    if scores.size == 1:
        raise InputError("it has one score, so its class is always 0; name the score with --output")
    return PredictedClass(scores)


# The operators of ai.onnx.ml, to which scikit-learn's models are exported.


def _scaler(call: Call) -> Tensor:
    centred = call.x.affine(shift=-np.array(call.attribute("offset", 0.0)))
    return centred.affine(call.attribute("scale", 1.0))


def _linear_model(call: Call) -> Tensor:
    coefficients = finite(call.attribute("coefficients", ()), "its weights")
    weights = coefficients.reshape(-1, call.x.shape[-1]).T
    scores = call.x.times(weights).affine(shift=call.attribute("intercepts", 0.0))
    transform = call.attribute("post_transform", "NONE")
    if transform == "NONE":
        return scores
    if transform == "LOGISTIC":
        return scores.activated(activation("logistic"))
    if transform == "SOFTMAX":
        return scores.softmax()
    raise InputError(f"its post_transform {transform} is not supported")


def _linear_classifier(call: Call) -> tuple[PredictedClass, Tensor]:
    has_one_score = len(call.attribute("coefficients", ())) == call.x.shape[-1]
    if has_one_score and call.attribute("post_transform") != "LOGISTIC":
        # The sign of a single score gives the class, whatever is made of it afterwards.
        call = call._replace(attributes=call.attributes | {"post_transform": "NONE"})
    scores = _linear_model(call)
    names = call.attribute("classlabels_strings") or call.attribute("classlabels_ints", ())
    return PredictedClass(scores, tuple(map(str, names))), scores


OPERATORS: Final[Mapping[str, Callable[[Call], Any]]] = {
    "Gemm": _gemm,
    "MatMul": lambda call: _matrix_product(*call.inputs),
    "Conv": _convolution,
    "Add": lambda call: _sum(*call.inputs),
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "Pow": _power,
    "Neg": lambda call: call.x.affine(-1),
    "BatchNormalization": _batch_normalisation,
    "LayerNormalization": _layer_normalisation,
    "Dropout": _dropout,
    "Cast": _cast,
    "Relu": partial(_activate, "relu"),
    "Sigmoid": partial(_activate, "logistic"),
    "Tanh": partial(_activate, "tanh"),
    "Softsign": partial(_activate, "rational"),
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "LeakyRelu": lambda call: call.x.mapped("leaky relu", call.attribute("alpha", 0.01)),
    "Gelu": _gelu,
    "Erf": lambda call: call.x.mapped("erf"),
    "Swish": _swish,
    "HardSwish": lambda call: call.x.mapped("hardswish"),
    "MaxPool": partial(_pool, "max"),
    "AveragePool": partial(_pool, "sum"),
    "GlobalMaxPool": partial(_pool, "max"),
    "GlobalAveragePool": partial(_pool, "sum"),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "sum"),
    "Pad": _pad,
    "Concat": _concatenate,
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log softmax"),
    "ArgMax": _argmax,
    "Scaler": _scaler,
    "LinearRegressor": _linear_model,
    "LinearClassifier": _linear_classifier,
}
"""For each operator, the function that gives a node's first output, or a tuple of several."""
