"""ONNX's arithmetic. An operand of type Any is a `Tensor` or a constant array."""

from math import prod
from typing import Any, Final

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.importers.onnx_call import USE_PYTORCH, Call, Operators
from crossbar.networks.importers.tensors import Tensor
from crossbar.numeric import finite

_FLOAT_TYPES = (1, 10, 11, 16)
"""ONNX's codes for float32, float16, float64 and bfloat16."""
_IN_TRAINING_MODE = "it was exported in training mode; export after model.eval()"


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


OPERATORS: Final[Operators] = {
    "Gemm": _gemm,
    "MatMul": lambda call: _matrix_product(*call.inputs),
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
}
