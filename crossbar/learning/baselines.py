"""The recalls that a memory is judged against, built as networks so that they run on a chip too."""

from dataclasses import replace
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.learning.examples import Layer, ReadAs, as_memories, with_ones
from crossbar.networks.activations import LINEAR, STEP
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.targets import Targets
from crossbar.numeric import require_choice

Metric = Literal["hamming", "euclidean"]

MAX_NEIGHBOURS = 100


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
    """
    require_choice("metric", metric, Metric)
    pairs = as_memories(inputs, targets, read_as)
    keys, count = pairs.inputs.values, len(pairs)
    if not 2 <= count <= MAX_NEIGHBOURS:
        raise InputError(f"nearest takes 2 to {MAX_NEIGHBOURS} keys, not {count}")
    closeness = np.c_[keys, -(keys**2).sum(axis=1) / 2]
    first, second = np.triu_indices(count, 1)
    wins = np.eye(count)[:, second] - np.eye(count)[:, first]
    layers = [
        Layer(closeness[second] - closeness[first], STEP),
        # Key k is the second of k pairs: it must take all those, and lose none of the others.
        Layer(np.c_[wins, 0.5 - np.arange(count)], STEP),
        pairs.output_layer(np.c_[pairs.targets.values.T, np.zeros(pairs.targets.size)], "auto"),
    ]
    network = pairs.network(layers, Training("nearest", True, f"{count} keys are stored", (0.0,)))
    x, *hidden, y = network.fields
    if metric == "hamming":
        pairs.inputs.bipolar()  # refuses graded keys
        x = replace(x, activation=pairs.inputs.coding())
    fields = [x, *hidden, replace(y, memories=pairs.targets.values)]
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
    """
    pairs = as_memories(inputs, targets, read_as)
    keys, values = pairs.inputs.values, pairs.targets.values
    centre = keys.mean(axis=0)
    inverse = np.linalg.pinv((keys - centre).T, rtol=1e-10)
    shares = np.c_[inverse, 1 / len(keys) - inverse @ centre]
    error = float(np.sqrt(np.mean((with_ones(keys) @ shares.T @ values - values) ** 2)))
    exact = error <= 1e-9 * np.abs(values).max()
    summary = "every pair is recalled exactly" if exact else f"dependent keys leave {error:.3g} rms"
    blend = pairs.output_layer(np.c_[values.T, np.zeros(values.shape[1])], "linear")
    return pairs.network(
        [Layer(shares, LINEAR), blend], Training("interpolative", bool(exact), summary, (error,))
    )
