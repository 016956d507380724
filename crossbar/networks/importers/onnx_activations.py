"""ONNX's activations, and the operators that turn scores into a class."""

from functools import partial
from math import inf, prod
from typing import Final

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.networks.activations import Activation, ActivationName, activation
from crossbar.networks.importers.assembly import PredictedClass
from crossbar.networks.importers.onnx_call import Call, Operators
from crossbar.networks.importers.tensors import Tensor
from crossbar.networks.operations import Operation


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
        raise InputError(
            "it has one score, so its class is always 0", Advice("; name the score with {output}")
        )
    return PredictedClass(scores)


OPERATORS: Final[Operators] = {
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
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log softmax"),
    "ArgMax": _argmax,
}
