"""Fitted scikit-learn models. The package itself is never imported."""

from typing import Any
from warnings import catch_warnings

import numpy as np

from crossbar.errors import InputError
from crossbar.importers.assembly import Label, assemble
from crossbar.importers.tensors import Tensor
from crossbar.networks.activations import STEP, activation
from crossbar.networks.calibration import calibrated
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.recall import recall
from crossbar.numeric import finite, stream


def from_sklearn(model: Any, *, calibration: PatternsLike | None = None) -> Network:
    """A fitted MLP or linear model, alone or in a pipeline after standard or min-max scalers.

    The outputs are an MLP's probabilities, a linear classifier's scores, or the predictions.

    Args:
        calibration: typical inputs, whose ranges and statistics the network keeps.
    """
    *scalers, final = [step for _, step in getattr(model, "steps", [("", model)])]
    kind = type(final).__name__
    if not (hasattr(final, "coefs_") or hasattr(final, "coef_")):
        raise InputError(f"{kind} is not a fitted MLP or linear model, so no array can hold it")
    x = Tensor.input(shape := (1, final.n_features_in_))
    for scaler in scalers:
        x = _scaled(x, scaler)
    if hasattr(final, "coefs_"):
        kinds = [final.activation] * (len(final.coefs_) - 1) + [final.out_activation_]
        for weights, bias, name in zip(final.coefs_, final.intercepts_, kinds, strict=True):
            x = x.times(finite(weights, "the weights")).affine(shift=bias)
            if name != "identity":
                x = x.softmax() if name == "softmax" else x.activated(activation(name))
    else:
        coef = final.coef_.toarray() if hasattr(final.coef_, "toarray") else final.coef_
        x = x.times(np.atleast_2d(finite(coef, "the weights")).T).affine(shift=final.intercept_)
    # Some models have a coef_ but do more with it, so the model's own answers are the test.
    points = stream(0, "check").normal(size=(32, shape[1])) * np.logspace(-1, 2, 32)[:, None]
    with catch_warnings(action="ignore"):
        wanted = np.asarray(model.predict(points))
    if hasattr(final, "classes_") and wanted.ndim == 1:
        names = tuple(map(_class_name, np.asarray(final.classes_).tolist()))
        network = assemble(shape, Label(x, names), kind)
        same = recall(network, points).classes == list(map(_class_name, wanted.tolist()))
    else:
        several_labels = hasattr(final, "classes_")
        x = x.activated(STEP) if several_labels and x.layer.open else x
        network = assemble(shape, x, kind)
        outputs = recall(network, points).outputs
        outputs = outputs.round() if several_labels else outputs
        error = np.abs(outputs - wanted.reshape(outputs.shape)).max()
        same = error <= 1e-4 * np.abs(outputs).max()
    if not same:
        raise InputError(f"{kind} does more than its weights say, so no array can hold it")
    return network if calibration is None else calibrated(network, calibration)


def _class_name(label: object) -> str:
    """True and 1.0 are class 1, as they are in a table of targets."""
    return str(int(label) if isinstance(label, bool | float) and label == int(label) else label)


def _scaled(x: Tensor, scaler: Any) -> Tensor:
    kind = type(scaler).__name__
    if kind == "StandardScaler":
        x = x.affine(shift=-scaler.mean_) if scaler.with_mean else x
        return x.affine(1 / scaler.scale_) if scaler.with_std else x
    if kind == "MinMaxScaler" and not scaler.clip:
        return x.affine(scaler.scale_, scaler.min_)
    raise InputError(f"the pipeline's {kind} cannot be folded into weights; apply it to the probes")
