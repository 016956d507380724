"""Fitted scikit-learn models. Only their attributes are read, so the package is not imported."""

from typing import Any

import numpy as np

from crossbar.errors import InputError
from crossbar.importers.assembly import Label, assemble
from crossbar.importers.tensors import Tensor
from crossbar.networks.activations import activation
from crossbar.networks.network import Network
from crossbar.numeric import finite


def from_sklearn(model: Any) -> Network:
    """A fitted MLP or linear model, alone or in a pipeline after standard or min-max scalers.

    The outputs are an MLP's probabilities, a linear classifier's scores, or the predictions.
    """
    *scalers, final = [step for _, step in getattr(model, "steps", [("", model)])]
    kind = type(final).__name__
    # A kernel machine has a coef_ too, but with more than two classes its rows are pairs that vote.
    votes = hasattr(final, "support_") and len(getattr(final, "classes_", ())) > 2
    # A generalised linear model bends its product through a link function.
    if (
        votes
        or hasattr(final, "_base_loss")
        or not (hasattr(final, "coefs_") or hasattr(final, "coef_"))
    ):
        raise InputError(f"{kind} is not a fitted MLP or linear model, so no array can hold it")
    x = Tensor.input(shape := (1, final.n_features_in_))
    for scaler in scalers:
        x = _scaled(x, scaler)
    if hasattr(final, "coefs_"):
        names = [final.activation] * (len(final.coefs_) - 1) + [final.out_activation_]
        for weights, bias, name in zip(final.coefs_, final.intercepts_, names, strict=True):
            x = x.times(finite(weights, "the weights")).affine(shift=bias)
            if name != "identity":
                x = x.softmax() if name == "softmax" else x.activated(activation(name))
    else:
        coef = final.coef_.toarray() if hasattr(final.coef_, "toarray") else final.coef_
        x = x.times(np.atleast_2d(finite(coef, "the weights")).T).affine(shift=final.intercept_)
    binarizer = getattr(final, "_label_binarizer", None)
    if not hasattr(final, "classes_") or (binarizer and "multilabel" in binarizer.y_type_):
        return assemble(shape, x, kind)
    classes = (int(c) if isinstance(c, float) and c.is_integer() else c for c in final.classes_)
    return assemble(shape, Label(x, tuple(map(str, classes))), kind)


def _scaled(x: Tensor, scaler: Any) -> Tensor:
    kind = type(scaler).__name__
    if kind == "StandardScaler":
        x = x.affine(shift=-scaler.mean_) if scaler.with_mean else x
        return x.affine(1 / scaler.scale_) if scaler.with_std else x
    if kind == "MinMaxScaler" and not scaler.clip:
        return x.affine(scaler.scale_, scaler.min_)
    raise InputError(f"the pipeline's {kind} cannot be folded into weights; apply it to the probes")
