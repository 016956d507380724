"""The recalls that a memory is judged against, built as networks so that they run on a chip too."""

from dataclasses import replace
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import LINEAR, STEP
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.examples import ReadAs, as_memories, augmented
from crossbar.networks.rules.feedforward import (
    TrainedMatrix,
    feedforward_network,
    output_matrix,
    with_zero_biases,
)
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, require_choice

Metric = Literal["hamming", "euclidean"]

MAX_NEIGHBOURS = 100
_RANK_TOLERANCE = 1e-10
"""Singular values below this share of the largest count as zero."""
_EXACT_TOLERANCE = 1e-9
"""A recall counts as exact if its rms error is at most this share of the largest value."""


def nearest(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    metric: Metric = "euclidean",
    read_as: ReadAs = "auto",
) -> Network:
    """Nearest-neighbour recall: the value of the closest key, the first one if several tie.

    One comparator for each pair of keys says which is closer, and a key wins if it beats all.

    Args:
        inputs: Keys, one a row; at most 100.
        targets: The value or class label of each key. Without them, each key recalls itself.
        metric: hamming takes only two-level keys and probes, and its circuit holds on ties.
        read_as: Whether a column of whole numbers holds class labels or values.

    Example:
        >>> network = crossbar.nearest([[0, 0], [4, 0], [0, 4]], ["origin", "east", "north"])
        >>> crossbar.recall(network, [[3, 1]]).classes
        ['east']
    """
    require_choice("metric", metric, Metric)
    pairs = as_memories(inputs, targets, read_as)
    count = len(pairs)
    if not 2 <= count <= MAX_NEIGHBOURS:
        raise InputError(f"nearest takes 2 to {MAX_NEIGHBOURS} keys, not {count}")
    comparators, winners = _tournament(pairs.inputs.values)
    lookup = output_matrix(pairs, with_zero_biases(pairs.targets.values.T), "auto")
    training = Training("nearest", True, f"{count} keys are stored", (0.0,))
    network = feedforward_network(pairs, [comparators, winners, lookup], training)

    key_field, *hidden_fields, value_field = network.fields
    if metric == "hamming":
        pairs.inputs.bipolar()  # refuses graded keys
        key_field = replace(key_field, activation=pairs.inputs.coding())
    value_field = replace(value_field, memories=pairs.targets.values)
    fields = [key_field, *hidden_fields, value_field]
    return replace(network, fields=fields, labels=pairs.inputs.labels)


def interpolative(
    inputs: PatternsLike, targets: Targets | None = None, *, read_as: ReadAs = "auto"
) -> Network:
    """Interpolative recall: a probe is split into shares of the keys, which blend their values.

    The hidden field holds the shares. They sum to 1, and come as near the probe as they can.

    Args:
        inputs: Keys, one a row.
        targets: The value or class label of each key. Without them, each key recalls itself.
        read_as: Whether a column of whole numbers holds class labels or values.

    Example:
        >>> network = crossbar.interpolative([[0, 0], [2, 2]], [[0.5], [4.5]])
        >>> crossbar.recall(network, [[1, 1]]).outputs.round(6).tolist()
        [[2.5]]
    """
    pairs = as_memories(inputs, targets, read_as)
    keys = pairs.inputs.values
    values = pairs.targets.values
    share_weights = _share_weights(keys)

    recalled = augmented(keys) @ share_weights.T @ values
    rms_error = float(np.sqrt(np.mean((recalled - values) ** 2)))
    exact = bool(rms_error <= _EXACT_TOLERANCE * np.abs(values).max())
    if exact:
        summary = "every pair is recalled exactly"
    else:
        summary = f"dependent keys leave {rms_error:.3g} rms"
    training = Training("interpolative", exact, summary, (rms_error,))

    blend = output_matrix(pairs, with_zero_biases(values.T), "linear")
    return feedforward_network(pairs, [TrainedMatrix(share_weights, LINEAR), blend], training)


def closeness_weights(prototypes: Floats) -> Floats:
    """Weights, (prototypes, inputs + 1), whose net input is largest for the nearest prototype.

    The net input of prototype w for input x is w·x − |w|²/2. It differs from −|x − w|²/2 only
    by a term that all prototypes share.
    """
    return np.c_[prototypes, -(prototypes**2).sum(axis=1) / 2]


def _tournament(keys: Floats) -> tuple[TrainedMatrix, TrainedMatrix]:
    """Two matrices in series that turn on one neuron, that of the key nearest to the input.

    The first feeds a comparator for each two keys, which fires if the later key is closer.
    The second feeds a neuron for each key, which fires if that key won all its comparisons.
    """
    count = len(keys)
    closeness = closeness_weights(keys)
    earlier, later = np.triu_indices(count, 1)
    comparators = TrainedMatrix(closeness[later] - closeness[earlier], STEP)
    # Key k is the later one in k comparisons. All those must fire, and none of its others.
    votes = np.eye(count)[:, later] - np.eye(count)[:, earlier]
    biases = 0.5 - np.arange(count)
    return comparators, TrainedMatrix(np.c_[votes, biases], STEP)


def _share_weights(keys: Floats) -> Floats:
    """Weights, (keys, inputs + 1), that give a probe's barycentric coordinates in the keys."""
    centre = keys.mean(axis=0)
    inverse = np.linalg.pinv((keys - centre).T, rtol=_RANK_TOLERANCE)
    biases = 1 / len(keys) - inverse @ centre
    return np.c_[inverse, biases]
