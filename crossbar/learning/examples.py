"""Inputs with their targets, and the feedforward network that a rule makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.network import Connection, Field, Network, Training, check_size
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs, as_patterns
from crossbar.networks.recall import calibrated
from crossbar.networks.targets import Targets, as_table, class_labels
from crossbar.numeric import Floats, require_choice

ReadAs = Literal["auto", "classes", "values"]
Output = Literal["auto", "linear", "threshold"]


class Layer(NamedTuple):
    """Weights (neurons, inputs + 1), with the bias last, and the neurons' activation."""

    weights: Floats
    activation: Activation


@dataclass(frozen=True)
class Examples:
    """What a supervised rule learns from. Class labels have become rows of ±1."""

    inputs: Patterns
    targets: Patterns
    classes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def extended(self) -> Floats:
        """The inputs with a 1 for the bias after each, (examples, inputs + 1)."""
        return with_ones(self.inputs.values)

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
        if self.classes:
            training = replace(training, summary=f"{len(self.classes)} classes; {training.summary}")
        network = Network(fields, links, training=training, classes=self.classes)
        return calibrated(network, self.inputs)


def with_ones(values: Floats) -> Floats:
    """`values` (rows, size) with a column of ones after them."""
    return np.c_[values, np.ones(len(values))]


def input_field(inputs: Patterns) -> Field:
    """An analog input field that remembers the coding, if any, that it was trained with."""
    coding = inputs.coding()
    return Field(
        "x", inputs.size, picture=inputs.picture, coding=coding if coding.two_level else None
    )


def as_examples(
    inputs: PatternsLike, targets: Targets | None, read_as: ReadAs = "auto"
) -> Examples:
    """Examples from a table of targets, from class labels, or from the inputs' own labels.

    A single column of whole numbers, other than two-level ones, is read as class labels unless
    `read_as` is `values`. Two classes get one output; more get one each.
    """
    require_choice("way to read targets", read_as, ReadAs)
    x = as_patterns(inputs, "the inputs")
    check_size(x.size, x.source)
    if targets is None and not x.labels:
        raise InputError(f"{x.source}: no labels to learn; give targets, or add a label column")
    given = x.labels if targets is None else targets
    labels = () if read_as == "values" else class_labels(given, len(x), read_as == "classes")
    if not labels:
        if read_as == "classes":
            raise InputError("class labels are a single column of words or whole numbers")
        return Examples(*as_pairs(x, as_table(given, len(x))))
    classes = tuple(sorted(set(labels), key=lambda name: (len(name) * name.isdigit(), name)))
    if len(classes) < 2:
        raise InputError(f"every example has the label {classes[0]!r}; two classes are the least")
    check_size(len(classes), "the classes")
    rows = np.where(np.array(labels)[:, None] == np.array(classes), 1.0, -1.0)
    y = Patterns(rows[:, 1:] if len(classes) == 2 else rows, source="the labels")
    return Examples(*as_pairs(x, y), classes)
