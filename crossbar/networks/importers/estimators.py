"""Fitted scikit-learn models. The package itself is never imported."""

from typing import Any
from warnings import catch_warnings

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import STEP, activation
from crossbar.networks.calibration import calibrated
from crossbar.networks.importers.assembly import PredictedClass, assemble
from crossbar.networks.importers.check_inputs import RANDOM_INPUTS, check_inputs
from crossbar.networks.importers.tensors import Tensor
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.recall import recall
from crossbar.numeric import Floats, finite, random_stream

_RELATIVE_TOLERANCE = 1e-4


def from_sklearn(model: Any, *, calibration: PatternsLike | None = None) -> Network:
    """A fitted MLP or linear model, alone or in a pipeline after standard or min-max scalers.

    The outputs are an MLP's probabilities, a linear classifier's scores, or the predictions.

    Args:
        calibration: typical inputs, whose ranges and statistics the network keeps.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = LogisticRegression().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
        >>> network = crossbar.from_sklearn(model)
        >>> crossbar.recall(network, [[0.5], [4.5]]).classes
        ['low', 'high']
    """
    scalers, estimator = _split_pipeline(model)
    _require_weights(estimator)
    kind = type(estimator).__name__
    shape = (1, estimator.n_features_in_)

    x = Tensor.input(shape)
    for scaler in scalers:
        x = _trace_scaler(x, scaler)
    x = _trace_mlp(x, estimator) if hasattr(estimator, "coefs_") else _trace_linear(x, estimator)

    is_classifier = hasattr(estimator, "classes_")
    is_multilabel = is_classifier and _predictions(model, np.zeros(shape)).ndim > 1
    result: Tensor | PredictedClass = x
    if is_multilabel:
        if x.field.is_linear_result:
            result = x.activated(STEP)
    elif is_classifier:
        result = PredictedClass(x, tuple(_class_names(np.asarray(estimator.classes_))))
    network = assemble(shape, result, kind)

    # Some models have a coef_ but do more with it, so the model's own answers are the test.
    inputs = np.vstack([check_inputs(network, calibration), _typical_inputs(network, scalers)])
    if not _agrees(network, model, inputs, is_multilabel):
        raise InputError(f"{kind} does more than its weights say, so no array can hold it")
    return network if calibration is None else calibrated(network, calibration)


def _split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """The steps before the final estimator, and that estimator. A plain model has no such steps."""
    if not hasattr(model, "steps"):
        return [], model
    *scalers, estimator = [step for _, step in model.steps]
    return [step for step in scalers if step not in (None, "passthrough")], estimator


def _require_weights(estimator: Any) -> None:
    kind = type(estimator).__name__
    if not (hasattr(estimator, "coefs_") or hasattr(estimator, "coef_")):
        raise InputError(f"{kind} is not a fitted MLP or linear model, so no array can hold it")
    if hasattr(estimator, "decision_function_shape") and len(estimator.classes_) > 2:
        raise InputError(
            f"{kind} votes among pairs of classes, so no array can hold it; use LinearSVC"
        )


def _trace_scaler(x: Tensor, scaler: Any) -> Tensor:
    kind = type(scaler).__name__
    if kind == "StandardScaler":
        if scaler.with_mean:
            x = x.affine(shift=-scaler.mean_)
        if scaler.with_std:
            x = x.affine(1 / scaler.scale_)
        return x
    if kind == "MinMaxScaler" and not scaler.clip:
        return x.affine(scaler.scale_, scaler.min_)
    raise InputError(f"the pipeline's {kind} cannot be folded into weights; apply it to the probes")


def _trace_mlp(x: Tensor, mlp: Any) -> Tensor:
    hidden_layers = len(mlp.coefs_) - 1
    activations = [mlp.activation] * hidden_layers + [mlp.out_activation_]
    for weights, bias, name in zip(mlp.coefs_, mlp.intercepts_, activations, strict=True):
        x = x.times(finite(weights, "the weights")).affine(shift=bias)
        if name == "softmax":
            x = x.softmax()
        elif name != "identity":
            x = x.activated(activation(name))
    return x


def _trace_linear(x: Tensor, estimator: Any) -> Tensor:
    coefficients = estimator.coef_
    if hasattr(coefficients, "toarray"):  # They are a sparse matrix.
        coefficients = coefficients.toarray()
    weights = np.atleast_2d(finite(coefficients, "the weights")).T
    return x.times(weights).affine(shift=estimator.intercept_)


def _typical_inputs(network: Network, scalers: list[Any]) -> Floats:
    """Random inputs, (inputs, input size), that the scalers turn into standard normal ones."""
    rng = random_stream(0, "scaled")
    inputs = rng.normal(size=(RANDOM_INPUTS, network[network.input].size))
    for scaler in reversed(scalers):
        inputs = scaler.inverse_transform(inputs)
    return inputs


def _agrees(network: Network, model: Any, inputs: Floats, is_multilabel: bool) -> bool:
    """Whether the network predicts what the model does for all the inputs, (inputs, size)."""
    expected = _predictions(model, inputs)
    trace = recall(network, inputs)
    if network.classes:
        return trace.classes == _class_names(expected)
    outputs = trace.outputs.round() if is_multilabel else trace.outputs
    errors = np.abs(outputs - expected.reshape(outputs.shape)).max(axis=1)
    peaks = np.abs(outputs).max(axis=1)
    allowed = _RELATIVE_TOLERANCE * np.maximum(peaks, np.median(peaks))
    return bool((errors <= allowed).all())


def _predictions(model: Any, inputs: Floats) -> np.ndarray:
    # A model that was fitted on a data frame warns that these columns have no names.
    with catch_warnings(action="ignore"):
        return np.asarray(model.predict(inputs))


def _class_names(labels: np.ndarray) -> list[str]:
    """The labels as text. True and 1.0 are class 1, as they are in a table of targets."""
    names = []
    for label in labels.tolist():
        is_whole = isinstance(label, bool | float) and label == int(label)
        names.append(str(int(label) if is_whole else label))
    return names
