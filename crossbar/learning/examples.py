"""Inputs with their targets, and the feedforward network that a rule makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.calibration import calibrated
from crossbar.networks.field import Field, check_size
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs, as_patterns
from crossbar.networks.recall import recall
from crossbar.networks.targets import Targets, as_table, class_labels, score
from crossbar.numeric import Floats, require_choice

ReadAs = Literal["auto", "classes", "values"]
Output = Literal["auto", "linear", "threshold"]


class Layer(NamedTuple):
    """Weights (neurons, inputs + 1), with the bias last, and the neurons' activation."""

    weights: Floats
    activation: Activation


class Scaler(NamedTuple):
    """A change of units for the inputs, which is folded back into the weights after training."""

    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread

    def fold(self, weights: Floats) -> Floats:
        """Weights for raw inputs, from those for scaled ones; (neurons, inputs + 1), bias last."""
        raw = weights[:, :-1] / self.spread
        return np.c_[raw, weights[:, -1] - (raw * self.centre).sum(axis=1)]

    def unfold(self, weights: Floats) -> Floats:
        """The inverse of `fold`."""
        raw = weights[:, :-1]
        return np.c_[raw * self.spread, weights[:, -1] + (raw * self.centre).sum(axis=1)]


@dataclass(frozen=True)
class Examples:
    """What a supervised rule learns from. Class labels have become rows of ±1."""

    inputs: Patterns
    targets: Patterns
    classes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def extended(self) -> Floats:
        """The inputs with a 1 for the bias after each, (examples, inputs + 1)."""
        return with_ones(self.inputs.values)

    @cached_property
    def scaler(self) -> "Scaler":
        """Centres the inputs and scales them to about ±1, so that one rate suits any units.

        No input is magnified more than the median one: that would take weights, and so the
        conductance range, from the others.
        """
        x = self.inputs.values
        half = np.ptp(x, axis=0) / 2
        return Scaler(
            x.mean(axis=0), np.maximum(half, np.median(half[half > 0]) if half.any() else 1)
        )

    def output_layer(self, weights: Floats, output: Output) -> Layer:
        """A layer that was fitted to the targets' values, rounded to their levels if asked."""
        require_choice("output", output, Output)
        coding = self.targets.coding()
        one_of_many = len(self.classes) > 2
        if output == "linear" or (output == "auto" and (one_of_many or not coding.two_level)):
            return Layer(weights, LINEAR)
        self.targets.bipolar()  # refuses graded targets
        return Layer(np.c_[weights[:, :-1], weights[:, -1] - coding.middle], coding)

    def network(self, layers: Sequence[Layer], training: Training) -> Network:
        """The chain of fields x, h1, h2, ..., y, with ranges that fit the inputs."""
        if not all(np.isfinite(layer.weights).all() for layer in layers):
            raise SimulationError(f"{training.rule} diverged; lower the learning rate")
        names = ["x", *(f"h{k}" for k in range(1, len(layers))), "y"]
        fields, links = [input_field(self.inputs)], []
        for source, name, (weights, activation) in zip(names, names[1:], layers, strict=False):
            fields.append(Field(name, len(weights), activation, threshold=0.0 - weights[:, -1]))
            links.append(Connection(source, name, weights[:, :-1]))
        fields[-1] = replace(fields[-1], picture=self.targets.picture)
        network = calibrated(Network(fields, links, classes=self.classes), self.inputs)
        summary = training.summary
        if self.targets.coding().two_level:
            wanted = self.labels or self.targets
            right = score(recall(network, self.inputs), wanted).right.sum()
            summary += f"; {right} of {len(self)} examples come out right"
        if self.classes:
            summary = f"{len(self.classes)} classes; {summary}"
        return replace(network, training=replace(training, summary=summary))


def with_ones(values: Floats) -> Floats:
    """`values` (rows, size) with a column of ones after them."""
    return np.c_[values, np.ones(len(values))]


def input_field(inputs: Patterns) -> Field:
    """An analog input field that remembers the coding, if any, that it was trained with."""
    coding = inputs.coding() if inputs.coding().two_level else None
    return Field("x", inputs.size, picture=inputs.picture, coding=coding, names=inputs.header)


def as_examples(
    inputs: PatternsLike,
    targets: Targets | None,
    read_as: ReadAs | None = None,
    like: Network | None = None,
) -> Examples:
    """Examples from a table of targets, from class labels, or from the inputs' own labels.

    A single column of whole numbers, other than two-level ones, is read as class labels unless
    `read_as` is `values`; it is None for a rule that can only classify.
    Two classes get one output; more get one each. Labels that are classes of the network `like`
    keep the outputs that they have there.
    """
    require_choice("way to read targets", read_as or "auto", ReadAs)
    x = as_patterns(inputs, "the inputs")
    check_size(x.size, x.source)
    if targets is None and not x.labels:
        raise InputError(
            f"{x.source}: no labels to learn; give targets, or name their column with --label"
        )
    given = x.labels if targets is None else targets
    labels = () if read_as == "values" else class_labels(given, len(x), read_as == "classes")
    if not labels:
        if read_as == "classes":
            raise InputError("class labels are a single column of words or whole numbers")
        return Examples(*as_pairs(x, as_table(given, len(x))))
    classes = tuple(sorted(set(labels), key=lambda name: (len(name) * name.isdigit(), name)))
    one_output = len(classes) == 2
    if like and set(classes) & set(like.classes):
        if strange := set(classes) - set(like.classes):
            raise InputError(
                f"the initial network has no class {min(strange)!r}; give it labels that are all "
                "its own, or all new"
            )
        classes = like.classes
        one_output = like[like.output].size == 1
    elif read_as == "auto" and targets is not None and _like_values(classes, len(labels)):
        raise InputError(
            f"the targets are {len(classes)} different whole numbers in {len(labels)} rows; "
            "say what they are with --read-as values or --read-as classes"
        )
    if len(classes) < 2:
        raise InputError(f"every example has the label {classes[0]!r}; two classes are the least")
    check_size(len(classes), "the classes")
    rows = np.where(np.array(labels)[:, None] == np.array(classes), 1.0, -1.0)
    y = Patterns(rows[:, 1:] if one_output else rows, source="the labels")
    return Examples(*as_pairs(x, y), classes, labels)


def as_memories(inputs: PatternsLike, targets: Targets | None, read_as: ReadAs) -> Examples:
    """As `as_examples`, but without targets each input is its own, unless classes are asked for."""
    if targets is None and read_as != "classes":
        return as_examples(inputs, inputs, "values")
    return as_examples(inputs, targets, read_as)


def _like_values(classes: tuple[str, ...], rows: int) -> bool:
    """Whether labels are whole numbers that neither count up one by one nor repeat much."""
    if not all(name.lstrip("-").isdecimal() for name in classes):
        return False
    numbers = list(map(int, classes))
    return 3 * len(classes) > rows and max(numbers) - min(numbers) >= len(classes)
