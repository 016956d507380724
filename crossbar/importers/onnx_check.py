"""Running an ONNX model itself, so that an import which computes anything else is refused."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from crossbar.errors import InputError, needs_extra
from crossbar.importers.tensors import Tensor
from crossbar.networks.network import Network
from crossbar.networks.recall import recall
from crossbar.numeric import Floats

if TYPE_CHECKING:
    from onnx import ModelProto

_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 3e-2
_MOST_WRONG = 1 / 8
"""Share of the points that may differ: float32 loses a near tie, or a small difference of sums."""
_BATCH = 4


def check_against(
    model: "ModelProto",
    network: Network,
    scaling: Tensor,
    points: Floats,
    names: tuple[str, ...] | None,
) -> None:
    """Refuse `network` unless it gives what `model` gives.

    Args:
        model: with one input and one output.
        scaling: the model's input, as a scale and a shift of the probe.
        points: probes, (points, input size).
        names: the model's own names of its classes, if its output is a label.
    """
    from onnx.helper import tensor_dtype_to_np_dtype

    source = model.graph.input[0]
    kind = tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)
    inputs = _representable(points * scaling.scale.ravel() + scaling.shift.ravel(), kind)
    trace = recall(network, (inputs.astype(float) - scaling.shift.ravel()) / scaling.scale.ravel())
    try:
        with np.errstate(all="ignore"):
            theirs, independent = _answers(model, inputs.reshape(len(inputs), *scaling.shape))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # neither runtime has an error class of its own
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"it does not run, so its import cannot be checked: {reason}") from None
    if not independent:
        raise InputError("its answer for one input depends on the others in the batch")
    if names is not None:
        ours = [names[network.classes.index(str(each))] for each in trace.classes]
        wrong = np.array(
            [list(map(_label, row)) != [mine] for row, mine in zip(theirs, ours, strict=True)]
        )
    elif theirs.shape != trace.outputs.shape:
        wrong = np.ones(len(inputs), dtype=bool)
    else:
        wrong = _differ(trace.outputs, theirs.astype(float), _tolerance(model))
    if wrong.mean() > _MOST_WRONG:
        raise InputError(
            f"the imported network differs from the model itself on {wrong.sum()} of {len(wrong)} "
            "test inputs, so the model uses an operator in a way that is not supported"
        )


def _representable(values: Floats, kind: np.dtype[Any]) -> np.ndarray:
    if kind.kind in "iu":
        limits = np.iinfo(kind)
        values = np.clip(np.rint(values), limits.min, min(limits.max, 2**31))
    elif kind.itemsize < 4:
        values = np.clip(values, -6e4, 6e4)  # within the range of float16
    return values.astype(kind)


def _label(value: Any) -> str:
    whole = isinstance(value, np.floating) and value.is_integer()
    return str(int(value) if whole else value)


def _tolerance(model: "ModelProto") -> float:
    from onnx import TensorProto

    kinds = {each.data_type for each in model.graph.initializer}
    kinds |= {each.i for node in model.graph.node for each in node.attribute if each.name == "to"}
    halves = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
    return _HALF_PRECISION_TOLERANCE if kinds & halves else _TOLERANCE


def _differ(ours: Floats, theirs: Floats, tolerance: float) -> np.ndarray:
    """(points,): where outputs differ, against the larger of their own size and the usual one."""
    sizes = np.abs(ours).max(axis=1)
    allowed = tolerance * np.maximum(sizes, 0.01 * np.median(sizes)) + np.finfo(np.float32).tiny
    return ~(np.abs(ours - theirs).max(axis=1) <= allowed)


def _answers(model: "ModelProto", inputs: np.ndarray) -> tuple[np.ndarray, bool]:
    """The output for each input alone, (points, outputs), and whether a batch gives the same."""
    run = _runner(model, inputs[0])
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    if len(dimensions) == 1:
        return np.array([run(each).ravel() for each in inputs]), True
    fixed = dimensions[0].dim_value
    copies = max(fixed, 1)
    alone = np.array([run(each.repeat(copies, axis=0)).reshape(copies, -1)[0] for each in inputs])
    if fixed == 1 or alone.dtype.kind != "f":
        return alone, True
    chosen = np.arange(max(fixed, 0) or _BATCH) % len(inputs)
    try:
        together = run(np.concatenate(inputs[chosen]))
    except Exception:  # it takes no batches, whatever its input says
        return alone, True
    # Sorted, because the batch need not be the output's first axis.
    one, other = (
        np.sort(each, axis=None)[None].astype(float) for each in (alone[chosen], together)
    )
    return alone, one.shape == other.shape and not _differ(one, other, _tolerance(model)).any()


def _runner(model: "ModelProto", example: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """onnxruntime; or for a version, a type or an option that it lacks, ONNX's slow reference."""
    with needs_extra("onnx"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.graph.input[0]
    name = source.name
    dimensions = source.type.tensor_type.shape.dim
    copies = max(dimensions[0].dim_value, 1) if len(dimensions) > 1 else 1
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        session.run(None, {name: example.repeat(copies, axis=0)})
    except Exception:
        from onnx.reference import ReferenceEvaluator

        session = ReferenceEvaluator(model)
    return lambda batch: np.asarray(session.run(None, {name: batch})[0])
