"""How a model's answers on its chips compare with the exact ones, and both with any targets.

What counts as an answer is decided from all the batches together, so their size has no say.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossbar.errors import InputError
from crossbar.networks.answers import (
    ON_THE_CLASS,
    TAKEN_AS_CLASSES,
    above,
    are_normalised,
    blind_hits,
    blind_score,
    decision_threshold,
    is_one_hot,
    look_like_logits,
    narrowed,
    refuse_soft_labels,
)
from crossbar.numeric import Floats
from crossbar.torch.batches import Batch
from crossbar.torch.outputs import NO_LABEL, Output, are_whole

_TAKEN_AS_VALUES = (
    "There are no labels, and the outputs do not look like a trained classifier's, so they are "
    "compared as values. For top-1 agreement, give the exact model's classes as targets."
)

Answers = Sequence[NDArray[Any]]
"""One batch's answers, each (answers,) or (answers, labels): the exact model's, those on the
chips, and the right ones if there are any."""


class Scores(NamedTuple):
    """Shares of the answers.

    Attributes:
        criterion: what it takes to agree or to be right, in words.
        ideal_accuracy, circuit_accuracy: None without targets.
        blind: the accuracy, or else the agreement, of always giving the commonest answer.
    """

    criterion: str
    agreement: float
    ideal_accuracy: float | None = None
    circuit_accuracy: float | None = None
    blind: float = 0.0
    notes: tuple[str, ...] = ()


class Judge(Protocol):
    """Gathers one batch after another. The first axis of an output counts its samples."""

    def add(self, batch: Batch, exact: Output, found: Tensor, targets: Any) -> None: ...

    def scores(self) -> Scores: ...


def judge_for(
    exact: Output, targets: Tensor | None, tolerance: float, problem_type: str | None
) -> Judge:
    """The judge for batches like this one.

    Args:
        problem_type: what a Hugging Face model says of its outputs, which it always calls logits.
    """
    if targets is None:
        return _WithoutTargets(tolerance, problem_type)
    if targets.numel() == exact.values.numel():
        return _AgainstOutputs(tolerance)
    return _AgainstClasses()


class _AgainstClasses:
    """For class numbers. Each label is one answer."""

    def __init__(self) -> None:
        self._answers: list[Answers] = []

    def add(self, batch: Batch, exact: Output, found: Tensor, targets: Tensor) -> None:
        axis = _class_axis(exact, targets)
        labels = targets.long().ravel()
        is_labelled = labels != NO_LABEL
        if ((labels < 0) | (labels >= found.shape[axis]))[is_labelled].any():
            raise InputError(f"the labels must be from 0 to {found.shape[axis] - 1}")
        classes = (exact.values.argmax(axis).ravel(), found.argmax(axis).ravel(), labels)
        self._answers.append([each[is_labelled].numpy() for each in classes])

    def scores(self) -> Scores:
        return _of_answers(ON_THE_CLASS, self._answers)


def _class_axis(exact: Output, labels: Tensor) -> int:
    """A language model has its classes on the last axis, and a segmentation on the second."""
    outputs = exact.values
    if not are_whole(labels):
        raise InputError(
            f"targets {tuple(labels.shape)} do not fit outputs {tuple(outputs.shape)}; classes "
            "must be whole numbers"
        )
    axes = [
        axis
        for axis in {1, outputs.ndim - 1}
        if 0 < axis < outputs.ndim
        and outputs.shape[axis] > 1
        and outputs.select(axis, 0).squeeze().shape == labels.squeeze().shape
    ]
    if not axes:
        raise InputError(
            f"labels {tuple(labels.shape)} must fit outputs {tuple(outputs.shape)} that have a "
            "score for each class along their second or their last axis"
        )
    if len(axes) == 1:
        return axes[0]
    if not exact.is_logits:
        raise InputError(
            f"outputs {tuple(outputs.shape)} may have their classes along their second or their "
            "last axis; give one-hot targets of the outputs' shape"
        )
    return _usual_axes(outputs)[0]


def _usual_axes(outputs: Tensor) -> tuple[int, int]:
    """Where the classes of pictures or sequences may lie, the likelier axis first."""
    return (1, -1) if outputs.ndim > 3 else (-1, 1)


class _AgainstOutputs:
    """For a target for each output: one-hot classes, yes-or-no labels, or values."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._batches: list[Sequence[Floats]] = []

    def add(self, batch: Batch, exact: Output, found: Tensor, targets: Tensor) -> None:
        is_flattened = len(targets) == len(found) and min(targets.ndim, found.ndim) <= 2
        if not (is_flattened or targets.squeeze().shape == found.squeeze().shape):
            raise InputError(
                f"targets {tuple(targets.shape)} do not fit outputs {tuple(found.shape)}"
            )
        if not targets.isfinite().all():
            raise InputError("the targets are not finite")
        if not found.is_floating_point():  # the model names its classes itself
            self._tolerance = 0.0
        shape = found.shape if found.ndim > 1 else (len(found), 1)
        self._batches.append(
            [_floats(each.reshape(shape)) for each in (exact.values, found, targets)]
        )

    def scores(self) -> Scores:
        exact, _, targets = (
            np.concatenate([each.ravel() for each in side])
            for side in zip(*self._batches, strict=True)
        )
        is_labelled = targets != NO_LABEL
        if not is_labelled.any():
            raise _no_labels()
        levels = set(np.unique(targets[is_labelled]).tolist())
        if not (levels <= {0, 1} or levels <= {-1, 1}):
            errors = np.abs(exact - targets)
            usual = max(errors[is_labelled].max(), -NO_LABEL * self._tolerance)
            if not is_labelled.all() and errors[~is_labelled].mean() > usual:
                raise InputError(
                    f"some targets are {NO_LABEL}, far from their outputs, which marks a missing "
                    "label only among classes; leave those samples out, or if it is a true value, "
                    "give -100.001"
                )
            for outputs, _, wanted in _by_shape(self._batches):
                refuse_soft_labels(outputs, wanted)
            return _of_values(self._tolerance, self._batches)
        for axis in (-1, 1):
            if all(is_one_hot(wanted, axis) for *_, wanted in self._batches):
                classes = [[each.argmax(axis).ravel() for each in batch] for batch in self._batches]
                return _of_answers(ON_THE_CLASS, classes)
        return self._of_labels(decision_threshold(exact[is_labelled], targets[is_labelled]))

    def _of_labels(self, threshold: float) -> Scores:
        """A row of labels is one answer. In a sequence or a picture, each label is one."""
        shapes = {wanted.shape[1:] for *_, wanted in self._batches}
        shape, *others = shapes
        width = shape[0] if len(shape) == 1 and not others else 1
        answers = []
        for batch in self._batches:
            exact, found, wanted = (each.reshape(-1, width) for each in batch)
            is_labelled = wanted != NO_LABEL
            sides = (exact > threshold, found > threshold, wanted > 0)
            answers.append([(each & is_labelled)[is_labelled.any(axis=1)] for each in sides])
        return _of_answers(above(threshold, width), answers)


class _WithoutTargets:
    """A classifier must give the exact model's class or labels, and any other model its values."""

    def __init__(self, tolerance: float, problem_type: str | None) -> None:
        self._tolerance = tolerance
        self._problem_type = problem_type
        self._batches: list[Sequence[Floats]] = []
        self._classes: list[Answers] = []
        self._is_a_classifier = problem_type not in ("regression", "multi_label_classification")

    def add(self, batch: Batch, exact: Output, found: Tensor, targets: None) -> None:
        outputs = exact.values
        if not found.is_floating_point():
            self._tolerance = 0.0
        values = _floats(outputs)
        self._is_a_classifier &= outputs.ndim > 1
        if outputs.ndim > 1:
            axes = _usual_axes(outputs)
            normalised = [
                each for each in axes if not exact.is_logits and are_normalised(values, each)
            ]
            axis = [*normalised, *axes][0]
            self._is_a_classifier &= outputs.shape[axis] > 1 and (
                exact.is_logits or bool(normalised)
            )
            classes = [outputs.argmax(axis), found.argmax(axis)]
            mask = batch.kwargs.get("attention_mask")
            if isinstance(mask, Tensor) and mask.shape == classes[0].shape:
                classes = [each[mask.cpu() != 0] for each in classes]
            self._classes.append([each.ravel().numpy() for each in classes])
        if not (exact.is_logits and self._is_a_classifier):  # a language model's are too many
            self._batches.append([values, _floats(found)])

    def scores(self) -> Scores:
        if self._is_a_classifier:
            return _of_answers(ON_THE_CLASS, self._classes)
        (exact, _), *other_shapes = _by_shape(self._batches)
        if self._problem_type == "multi_label_classification":
            labels = [[each > 0 for each in batch] for batch in self._batches]
            return _of_answers(above(0, exact.shape[-1]), labels)
        if self._problem_type or other_shapes or exact.ndim != 2 or exact.shape[1] == 1:
            return _of_values(self._tolerance, self._batches)
        if look_like_logits(exact):
            return _of_answers(ON_THE_CLASS, self._classes)._replace(notes=(TAKEN_AS_CLASSES,))
        return _of_values(self._tolerance, self._batches)._replace(notes=(_TAKEN_AS_VALUES,))


def _by_shape(batches: Sequence[Sequence[Floats]]) -> list[list[Floats]]:
    """The batches whose samples have one shape, joined into one."""
    groups: dict[tuple[int, ...], list[Sequence[Floats]]] = {}
    for batch in batches:
        groups.setdefault(batch[0].shape[1:], []).append(batch)
    return [list(map(np.concatenate, zip(*group, strict=True))) for group in groups.values()]


def _of_values(tolerance: float, batches: Sequence[Sequence[Floats]]) -> Scores:
    """Each batch has the exact outputs, those on the chips, and any right ones."""
    groups = _by_shape(batches)
    tolerance = narrowed(tolerance, [exact for exact, *_ in groups])
    allowed = tolerance * max(np.abs(exact).max() for exact, *_ in groups)

    def share(one: int, other: int) -> float:
        errors = [_largest_errors(group[one], group[other]) for group in groups]
        return float(np.mean(np.concatenate(errors) <= allowed))

    right = 2 if len(groups[0]) > 2 else 0
    blind = float(np.concatenate([blind_hits(group[right], allowed) for group in groups]).mean())
    criterion = f"within {100 * tolerance:.3g}% of the largest output" if tolerance else "exactly"
    if not right:
        return Scores(criterion, share(0, 1), blind=blind)
    return Scores(criterion, share(0, 1), share(0, right), share(1, right), blind)


def _of_answers(criterion: str, batches: Sequence[Answers]) -> Scores:
    exact, found, *right = map(np.concatenate, zip(*batches, strict=True))
    if not len(exact):
        raise _no_labels()

    def share(one: NDArray[Any], other: NDArray[Any]) -> float:
        return float((one == other).reshape(len(one), -1).all(axis=1).mean())

    if not right:
        return Scores(criterion, share(exact, found), blind=blind_score(exact))
    (wanted,) = right
    accuracies = share(exact, wanted), share(found, wanted)
    return Scores(criterion, share(exact, found), *accuracies, blind_score(wanted))


def _no_labels() -> InputError:
    return InputError(f"every label is {NO_LABEL}, which stands for none")


def _largest_errors(one: Floats, other: Floats) -> Floats:
    """The largest difference in each sample, (samples,)."""
    return np.asarray(np.abs(one - other).reshape(len(one), -1).max(axis=1))


def _floats(values: Tensor) -> Floats:
    """In single precision where that holds them, as a language model's outputs are many."""
    is_short = values.is_floating_point() and values.dtype != torch.float64
    return values.to(torch.float32 if is_short else torch.float64).numpy()
