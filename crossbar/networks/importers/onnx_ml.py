"""The operators of ai.onnx.ml, to which scikit-learn's models are exported."""

from typing import Final

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import activation
from crossbar.networks.importers.assembly import PredictedClass
from crossbar.networks.importers.onnx_call import Call, Operators
from crossbar.networks.importers.tensors import Tensor
from crossbar.numeric import finite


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


OPERATORS: Final[Operators] = {
    "Scaler": _scaler,
    "LinearRegressor": _linear_model,
    "LinearClassifier": _linear_classifier,
}
