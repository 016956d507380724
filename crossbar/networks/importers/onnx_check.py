"""Running an ONNX model itself, so that an import which computes anything else is refused."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from crossbar.errors import InputError, needs_extra
from crossbar.networks.importers.tensors import Tensor
from crossbar.networks.network import Network
from crossbar.networks.recall import recall
from crossbar.numeric import Floats

if TYPE_CHECKING:
    from onnx import ModelProto

_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 3e-2
_SMALLEST_PEAK = 0.01
"""Outputs below this fraction of the usual peak are allowed the error of outputs of that size."""
_MOST_WRONG = 1 / 8
"""The fraction of the inputs that may differ, as float32 loses near ties and small differences."""
_TRIAL_BATCH = 4
_LARGEST_INTEGER = 2**31
_LARGEST_FLOAT16 = 6e4
_LOG_ONLY_FATAL_ERRORS = 4

_Runner = Callable[[np.ndarray], np.ndarray]
"""Runs a model on a batch, and gives its output."""


def check_against(
    model: "ModelProto",
    network: Network,
    model_input: Tensor,
    probes: Floats,
    class_names: tuple[str, ...] | None,
) -> None:
    """Refuse `network` unless it gives what `model` gives.

    Args:
        model: it has one input and one output.
        model_input: the model's input, as a scale and a shift of the probe.
        probes: (probes, input size).
        class_names: the model's own names of its classes, if its output is a label.
    """
    scale = model_input.scale.ravel()
    shift = model_input.shift.ravel()
    inputs = _in_input_type(probes * scale + shift, model)
    # The network gets the probes after the same rounding.
    trace = recall(network, (inputs.astype(float) - shift) / scale)
    expected = _model_outputs(model, inputs.reshape(len(inputs), *model_input.shape))

    if class_names is not None:
        # The user may have given the network's classes other names.
        labels = [class_names[network.classes.index(str(name))] for name in trace.classes]
        wrong = _labels_differ(labels, expected)
    elif expected.shape != trace.outputs.shape:
        wrong = np.ones(len(inputs), dtype=bool)
    else:
        wrong = _values_differ(trace.outputs, expected.astype(float), _tolerance(model))
    if wrong.mean() > _MOST_WRONG:
        raise InputError(
            f"the imported network differs from the model itself on {wrong.sum()} of {len(wrong)} "
            "test inputs, so the model uses an operator in a way that is not supported"
        )


def _in_input_type(values: Floats, model: "ModelProto") -> np.ndarray:
    """The nearest values in the type of number that the model takes."""
    from onnx.helper import tensor_dtype_to_np_dtype

    dtype = tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.clip(np.rint(values), limits.min, min(limits.max, _LARGEST_INTEGER))
    elif dtype.itemsize < 4:
        values = np.clip(values, -_LARGEST_FLOAT16, _LARGEST_FLOAT16)
    return values.astype(dtype)


def _labels_differ(labels: list[str], expected: np.ndarray) -> np.ndarray:
    """Whether each label is not the only entry in its row of `expected`, (probes,)."""
    wrong = []
    for row, label in zip(expected, labels, strict=True):
        wrong.append([_label_text(value) for value in row] != [label])
    return np.array(wrong)


def _label_text(value: Any) -> str:
    is_whole = isinstance(value, np.floating) and value.is_integer()
    return str(int(value) if is_whole else value)


def _values_differ(outputs: Floats, expected: Floats, tolerance: float) -> np.ndarray:
    """Whether each row differs by more than `tolerance` times its peak, for (probes, outputs)."""
    peaks = np.abs(outputs).max(axis=1)
    scales = np.maximum(peaks, _SMALLEST_PEAK * np.median(peaks))
    allowed = tolerance * scales + np.finfo(np.float32).tiny
    errors = np.abs(outputs - expected).max(axis=1)
    return ~(errors <= allowed)  # Written this way, NaN counts as a difference.


def _tolerance(model: "ModelProto") -> float:
    """The relative error to allow. It is larger if the model stores or casts to 16-bit floats."""
    from onnx import TensorProto

    types = {constant.data_type for constant in model.graph.initializer}
    for node in model.graph.node:
        types.update(attribute.i for attribute in node.attribute if attribute.name == "to")
    half_precision = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
    return _HALF_PRECISION_TOLERANCE if types & half_precision else _TOLERANCE


def _model_outputs(model: "ModelProto", inputs: np.ndarray) -> np.ndarray:
    """The model's output for each input alone, (probes, outputs).

    A model is refused if it does not run, or if it gives other outputs for a batch of the inputs.
    """
    batch_size = _fixed_batch_size(model)
    copies = batch_size or 1
    try:
        with np.errstate(all="ignore"):
            run = _runner(model, inputs[0].repeat(copies, axis=0))
            outputs = np.array([_run_alone(run, example, copies) for example in inputs])
            mixes = _mixes_batch(model, run, inputs, outputs, batch_size or _TRIAL_BATCH)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Neither runtime has an error class of its own.
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"it does not run, so its import cannot be checked: {reason}") from None
    if mixes:
        raise InputError("its answer for one input depends on the others in the batch")
    return outputs


def _fixed_batch_size(model: "ModelProto") -> int | None:
    """The only batch size that the model takes, or None if it takes any."""
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    if len(dimensions) == 1:  # There is no batch axis.
        return 1
    size = dimensions[0].dim_value
    return size if size > 0 else None


def _run_alone(run: _Runner, example: np.ndarray, copies: int) -> np.ndarray:
    """The output for one example, (outputs,), from a batch that is filled with copies of it."""
    return run(example.repeat(copies, axis=0)).reshape(copies, -1)[0]


def _mixes_batch(
    model: "ModelProto", run: _Runner, inputs: np.ndarray, outputs: np.ndarray, batch_size: int
) -> bool:
    """Whether a batch of different inputs gives other values than their `outputs` alone."""
    if batch_size == 1 or outputs.dtype.kind != "f":
        return False
    chosen = np.arange(batch_size) % len(inputs)
    try:
        batch_outputs = run(np.concatenate(inputs[chosen]))
    except Exception:  # It takes no batches, whatever its input says.
        return False
    # The values are sorted, because the batch need not be the output's first axis.
    alone = np.sort(outputs[chosen], axis=None)[None].astype(float)
    together = np.sort(batch_outputs, axis=None)[None].astype(float)
    if alone.shape != together.shape:
        return True
    return bool(_values_differ(alone, together, _tolerance(model)).any())


def _runner(model: "ModelProto", trial_batch: np.ndarray) -> _Runner:
    """A function that runs the model, in onnxruntime if that can run `trial_batch`.

    ONNX's slow reference evaluator stands in for a version, a type or an option that it lacks.
    """
    with needs_extra("onnx"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    input_name = model.graph.input[0].name
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        session.run(None, {input_name: trial_batch})
    except Exception:
        from onnx.reference import ReferenceEvaluator

        session = ReferenceEvaluator(model)
    return lambda batch: np.asarray(session.run(None, {input_name: batch})[0])
