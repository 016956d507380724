"""What a model's outputs stand for, where the model does not say: classes, yes or no, or values.

Imported networks and PyTorch models are both judged by these rules. Each rule looks only at the
exact model's outputs and at the targets, so every chip of a model is judged alike.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from crossbar.errors import InputError
from crossbar.numeric import Bools, Floats

ON_THE_CLASS = "on the class"
TAKEN_AS_CLASSES = (
    "There are no labels, and the outputs look like a classifier's, so the largest one is the "
    "answer. If they are values, give targets, such as the exact outputs."
)

_ROUNDING = 0.01
"""Probabilities in half precision add up to 1 within this."""
_FEWEST_SAMPLES = 10
"""Fewer samples can look like logits by chance, or seem hardly to vary."""
_LEAST_LEAD = 1.0
"""A trained classifier's largest logit usually leads by more, and standardised values by less."""
_MANY_CLASSES = 10
_CLEAR_LEAD = 0.8
"""In standard deviations. The largest of ten or more normal values leads by under 0.5."""
_LEAST_SWING = 1e-4
"""Of the largest output. Outputs that vary by less may differ only by rounding."""


def are_probabilities(values: Floats, axis: int) -> bool:
    """Whether the values are shares that add up to 1 along an axis of two or more."""
    adds_up = np.allclose(values.sum(axis=axis), 1, atol=_ROUNDING)
    return bool(values.shape[axis] > 1 and adds_up and values.min() >= 0)


def are_normalised(outputs: Floats, axis: int) -> bool:
    """Whether the outputs are those of a softmax or a log-softmax along the axis."""
    return are_probabilities(outputs, axis) or bool(
        outputs.shape[axis] > 1
        and outputs.max() <= 0
        and np.allclose(logsumexp(outputs, axis=axis), 0, atol=_ROUNDING)
    )


def look_like_logits(outputs: Floats) -> bool:
    """Whether outputs, (samples, outputs), bear the marks of training as a classifier.

    Cross-entropy raises one logit as it lowers the others. So one of them leads, and either their
    sum varies far less than that of unrelated values, or the leader stands clear of a crowd.
    """
    samples, count = outputs.shape
    if samples < _FEWEST_SAMPLES or count < 2 or np.median(_leads(outputs)) < _LEAST_LEAD:
        return False
    # The two variances are equal for unrelated values, though a pair often cancels by chance.
    competing = 0.2 if count == 2 else 0.4
    if outputs.sum(axis=1).var() < competing * outputs.var(axis=0).sum():
        return True
    centred = outputs - outputs.mean(axis=0)
    is_clear = _leads(centred) > _CLEAR_LEAD * centred.std(axis=1, ddof=1)
    return bool(count >= _MANY_CLASSES and is_clear.mean() > 0.5)


def _leads(outputs: Floats) -> Floats:
    """How far the largest output of each sample is above the next, (samples,)."""
    second, first = np.partition(outputs, -2, axis=1)[:, -2:].T
    return np.asarray(first - second)


def is_one_hot(targets: Floats, axis: int) -> bool:
    """Whether two-level targets have exactly one of two or more on, all along the axis."""
    return bool(targets.shape[axis] > 1 and ((targets > 0).sum(axis=axis) == 1).all())


def decision_threshold(exact: Floats, targets: Floats) -> float:
    """The output above which the answer is yes, for targets that are 0 and 1, or ±1.

    It is ½ for probabilities, and for outputs that were fitted to 0 and 1. It is 0 for logits.
    """
    is_a_probability = exact.min() >= 0 and exact.max() <= 1
    return 0.5 if is_a_probability or (targets.min() >= 0 and _fits(exact, targets)) else 0.0


def refuse_soft_labels(exact: Floats, targets: Floats) -> None:
    """Refuse graded targets, (samples, outputs), that may be a classifier's as well as values."""
    if are_probabilities(targets, axis=1) and not _fits(exact, targets):
        raise InputError(
            "each row of the targets adds up to 1, but the outputs are no estimates of them; if "
            "they are soft labels, give the number of each row's class instead"
        )


def _fits(exact: Floats, targets: Floats) -> bool:
    """Whether the outputs are nearer the targets than the targets' own mean is."""
    return bool(np.mean((exact - targets) ** 2) < targets.var())


def above(threshold: float, outputs: int) -> str:
    """How yes-or-no answers of so many outputs each are judged, in words."""
    return f"on {'all labels' if outputs > 1 else 'the label'}, with yes above {threshold:g}"


def blind_score(answers: NDArray[Any]) -> float:
    """The score of always giving the commonest of the answers, (answers,) or (answers, outputs)."""
    _, counts = np.unique(answers, axis=0 if answers.ndim > 1 else None, return_counts=True)
    return float(counts.max() / len(answers))


def blind_hits(values: Floats, allowed: Floats | float) -> Bools:
    """(samples,): where always giving the median of values, (samples, ...), is close enough."""
    is_close = np.abs(values - np.median(values, axis=0)) <= allowed
    return np.asarray(is_close.reshape(len(values), -1).all(axis=1))


def narrowed(tolerance: float, exact: Sequence[Floats]) -> float:
    """A tolerance for values, as a share of the largest, that a constant answer does not meet.

    Where the outputs swing by less than their size, as with an offset, it shrinks by that ratio.

    Args:
        exact: the exact outputs, in groups of one shape, each (samples, ...).
    """
    largest = max(float(np.abs(each).max()) for each in exact)
    swing = max(float(np.ptp(each, axis=0).max()) for each in exact)
    swing *= max(_FEWEST_SAMPLES / sum(map(len, exact)), 1) ** 0.5  # few show only part of it
    return tolerance * swing / largest if _LEAST_SWING * largest < swing < largest else tolerance
