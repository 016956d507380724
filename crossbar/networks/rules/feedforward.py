"""From trained weight matrices to a feedforward network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from crossbar.errors import SimulationError
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.calibration import with_training_ranges
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import Patterns
from crossbar.networks.recall import recall
from crossbar.networks.rules.examples import Examples
from crossbar.networks.targets import score
from crossbar.numeric import Floats, require_choice

Output = Literal["auto", "linear", "threshold"]


class TrainedMatrix(NamedTuple):
    """A trained weight matrix, with the activation of the neurons that it feeds.

    Attributes:
        weights: (neurons, inputs + 1), with the biases last.
    """

    weights: Floats
    activation: Activation


def with_zero_biases(weights: Floats) -> Floats:
    """`weights`, (neurons, inputs), with a last column of zeros for the biases."""
    return np.c_[weights, np.zeros(len(weights))]


def output_matrix(examples: Examples, weights: Floats, output: Output) -> TrainedMatrix:
    """Give the activation that `output` asks for to weights that fit the targets' values.

    The outputs are linear, or thresholded halfway between the targets' two levels.

    Args:
        weights: (outputs, inputs + 1), with the biases last.
    """
    require_choice("output", output, Output)
    coding = examples.targets.coding()
    if output == "auto":
        thresholded = coding.two_level and not examples.multiclass
    else:
        thresholded = output == "threshold"
    if not thresholded:
        return TrainedMatrix(weights, LINEAR)
    examples.targets.bipolar()  # refuses graded targets
    biases = weights[:, -1] - coding.middle
    return TrainedMatrix(np.c_[weights[:, :-1], biases], coding)


def input_field(inputs: Patterns) -> Field:
    """An analog input field that remembers the coding, if any, that it was trained with."""
    coding = inputs.coding() if inputs.coding().two_level else None
    return Field("x", inputs.size, picture=inputs.picture, coding=coding, names=inputs.header)


def feedforward_network(
    examples: Examples, matrices: Sequence[TrainedMatrix], training: Training
) -> Network:
    """The network of fields x, h1, h2, ..., y, with its ranges calibrated on the examples."""
    if not all(np.isfinite(matrix.weights).all() for matrix in matrices):
        raise SimulationError(f"{training.rule} diverged; lower the learning rate")
    hidden_names = [f"h{number}" for number in range(1, len(matrices))]
    fields = [input_field(examples.inputs)]
    connections = []
    for name, (weights, activation) in zip([*hidden_names, "y"], matrices, strict=True):
        source = fields[-1].name
        thresholds = 0.0 - weights[:, -1]  # a unary minus would turn a bias of 0 into -0.0
        fields.append(Field(name, len(weights), activation, threshold=thresholds))
        connections.append(Connection(source, name, weights[:, :-1]))
    fields[-1] = replace(fields[-1], picture=examples.targets.picture)
    network = with_training_ranges(
        Network(fields, connections, classes=examples.classes), examples.inputs
    )
    summary = _summary_with_score(training.summary, network, examples)
    return replace(network, training=replace(training, summary=summary))


def _summary_with_score(summary: str, network: Network, examples: Examples) -> str:
    """A rule's summary, with the number of classes and of right answers where those apply."""
    if examples.targets.coding().two_level:
        wanted = examples.labels or examples.targets
        right = score(recall(network, examples.inputs), wanted).right.sum()
        summary += f"; {right} of {len(examples)} examples come out right"
    if examples.classes:
        summary = f"{len(examples.classes)} classes; {summary}"
    return summary
