"""ONNX's operators that gather elements: convolution, pooling, padding and joining.

The input of a convolution or a pool is (1, channels, *lengths).
"""

from functools import partial
from math import ceil, prod
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from crossbar.errors import InputError
from crossbar.networks.importers.onnx_call import USE_PYTORCH, Call, Operators
from crossbar.networks.importers.tensors import MAX_WEIGHTS, PADDING, Tensor
from crossbar.networks.links import windows
from crossbar.networks.operations import Operation
from crossbar.numeric import Ints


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


def misread_pads(call: Call) -> list[int] | None:
    """The pads that a pool's `auto_pad` stands for, if ONNX's runtimes get them wrong.

    onnxruntime leaves dilations out of them. The reference evaluator, which stands in where a
    stride is longer than the window, shifts the windows.
    """
    if not call.attribute("auto_pad", "").startswith("SAME"):
        return None
    window = _window(call, call.attributes["kernel_shape"])
    skips_inputs = any(stride > window.span(axis) for axis, stride in enumerate(window.strides))
    return window.pads if skips_inputs or max(window.dilations) > 1 else None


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


def _pad(call: Call) -> Tensor:
    x = call.x
    rank = len(x.shape)
    pads = np.zeros((rank, 2), dtype=np.int64)  # before and after each axis
    pads[call.operand(3, default=np.arange(rank))] = np.reshape(call.operand(1, "pads"), (2, -1)).T
    if pads.min() < 0:  # a negative pad crops
        crops = np.maximum(-pads, 0)
        if (crops.sum(axis=1) >= x.shape).any():
            raise InputError("its negative pads leave nothing of its input")
        kept = tuple(slice(before, -after or None) for before, after in crops)
        x = x.rearranged(lambda elements: elements[kept])
        pads += crops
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


OPERATORS: Final[Operators] = {
    "Conv": _convolution,
    "MaxPool": partial(_pool, "max"),
    "AveragePool": partial(_pool, "sum"),
    "GlobalMaxPool": partial(_pool, "max"),
    "GlobalAveragePool": partial(_pool, "sum"),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "sum"),
    "Pad": _pad,
    "Concat": _concatenate,
}
