"""What a supervised rule learns from: inputs with their targets or class labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.networks.field import check_size
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs, as_patterns
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.targets import Targets, as_table, class_labels
from crossbar.numeric import Floats, require_choice

ReadAs = Literal["auto", "classes", "values"]

_ROWS_PER_CLASS = 3
"""Whole numbers that each occur this often, on average, are taken for class labels."""


@dataclass(frozen=True)
class Examples:
    """Inputs with their targets.

    Attributes:
        inputs: (examples, inputs).
        targets: (examples, outputs). Class labels have become rows of ±1.
        classes: The names of the classes, in the order of the outputs; empty without labels.
        labels: The class of each example; empty without labels.
    """

    inputs: Patterns
    targets: Patterns
    classes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def augmented_inputs(self) -> Floats:
        """The inputs with a 1 for the bias after each, (examples, inputs + 1)."""
        return augmented(self.inputs.values)

    @property
    def multiclass(self) -> bool:
        """Whether there are more than two classes, so that the largest output names the class."""
        return len(self.classes) > 2

    @cached_property
    def scaler(self) -> InputScaler:
        """The scaler that brings these inputs to about ±1."""
        return InputScaler.fitted_to(self.inputs.values)


def augmented(inputs: Floats) -> Floats:
    """`inputs`, (examples, inputs), with a last column of ones for the biases to multiply."""
    return np.c_[inputs, np.ones(len(inputs))]


def as_examples(
    inputs: PatternsLike,
    targets: Targets | None,
    read_as: ReadAs | None = None,
    initial: Network | None = None,
) -> Examples:
    """Examples from a table of targets, from class labels, or from the inputs' own labels.

    Two classes get one output; more get one each.

    Args:
        inputs: One example a row.
        targets: Targets or class labels. None takes the inputs' labels.
        read_as: A single column of whole numbers, other than two-level ones, is read as class
            labels unless this is `values`. It is None for a rule that can only classify.
        initial: A network that is trained further. Its classes keep the outputs that they have.
    """
    require_choice("way to read targets", read_as or "auto", ReadAs)
    patterns = as_patterns(inputs, "the inputs")
    check_size(patterns.size, patterns.source)
    if targets is None and not patterns.labels:
        raise InputError(
            f"{patterns.source}: no labels to learn; give targets",
            Advice(", or name their column with {label}"),
            Advice(" in {read_patterns}"),
        )
    given = patterns.labels if targets is None else targets
    labels: tuple[str, ...] = ()
    if read_as != "values":
        labels = class_labels(given, len(patterns), read_as == "classes")
    if not labels:
        if read_as == "classes":
            raise InputError("class labels are a single column of words or whole numbers")
        return Examples(*as_pairs(patterns, as_table(given, len(patterns))))

    classes = tuple(sorted(set(labels), key=_class_order))
    if initial and set(classes) & set(initial.classes):
        _check_classes_are_known(classes, initial)
        classes = initial.classes
        one_output = initial[initial.output].size == 1
    else:
        if read_as == "auto" and targets is not None:
            _check_labels_are_not_values(classes, len(labels))
        one_output = len(classes) == 2
    class_targets = _class_targets(labels, classes, one_output)
    return Examples(*as_pairs(patterns, class_targets), classes, labels)


def as_memories(inputs: PatternsLike, targets: Targets | None, read_as: ReadAs) -> Examples:
    """The pairs that a memory stores.

    Without targets each input is its own target, unless `read_as` asks for classes.
    """
    if targets is None and read_as != "classes":
        return as_examples(inputs, inputs, "values")
    return as_examples(inputs, targets, read_as)


def _class_order(name: str) -> tuple[int, str]:
    """A sort key that puts words first, and then whole numbers with 9 before 10."""
    digits = len(name) if name.isdigit() else 0
    return digits, name


def _check_classes_are_known(classes: tuple[str, ...], initial: Network) -> None:
    unknown_classes = set(classes) - set(initial.classes)
    if unknown_classes:
        raise InputError(
            f"the initial network has no class {min(unknown_classes)!r}; give it labels that are "
            "all its own, or all new"
        )


def _check_labels_are_not_values(classes: tuple[str, ...], rows: int) -> None:
    """Refuse whole numbers that neither count up one by one nor repeat much."""
    if not all(name.lstrip("-").isdecimal() for name in classes):
        return
    numbers = [int(name) for name in classes]
    seldom_repeated = rows < _ROWS_PER_CLASS * len(classes)
    has_gaps = max(numbers) - min(numbers) >= len(classes)
    if seldom_repeated and has_gaps:
        raise InputError(
            f"the targets are {len(classes)} different whole numbers in {rows} rows",
            Advice("; say what they are with {read_as}", read_as=("values", "classes")),
        )


def _class_targets(labels: tuple[str, ...], classes: tuple[str, ...], one_output: bool) -> Patterns:
    """One-hot targets of ±1, (examples, classes). A single output is +1 for the second class."""
    if len(classes) < 2:
        raise InputError(f"every example has the label {classes[0]!r}; two classes are the least")
    check_size(len(classes), "the classes")
    one_hot = np.where(np.array(labels)[:, None] == np.array(classes), 1.0, -1.0)
    return Patterns(one_hot[:, 1:] if one_output else one_hot, source="the labels")
