"""Linear associators: one matrix from keys to values.

Keys are (pairs, inputs) and values (pairs, outputs). In the formulas, the columns of X are the
keys, those of Y are the values, and X⁺ is the pseudo-inverse, (pairs, inputs).
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import STEP
from crossbar.networks.calibration import with_training_ranges
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs
from crossbar.networks.recall import recall
from crossbar.networks.rules.examples import Examples, ReadAs, as_memories
from crossbar.networks.rules.feedforward import (
    Output,
    feedforward_network,
    output_matrix,
    with_zero_biases,
)
from crossbar.networks.rules.memories import grow_bam, memory_field
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, require_choice, require_not_negative

_DEPENDENCE_TOLERANCE = 1e-8
"""A key counts as dependent if less than this share of it lies outside the earlier keys' span."""
_EXACT_TOLERANCE = 1e-9
"""A recall counts as exact if no output is off by more than this share of its full scale."""


def lam(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    output: Output = "linear",
    read_as: ReadAs = "auto",
) -> Network:
    """Linear associative memory: W = YXᵀ, exact for orthonormal keys.

    Args:
        inputs: Keys, one a row.
        targets: The value or class label of each key. Without them, each key recalls itself.
        output: Linear outputs are the weighted sums, and show how the keys leak into each other.
            Threshold rounds them to the targets' two levels; try it where the answers are pictures.
        read_as: Whether a column of whole numbers holds class labels or values.

    Example:
        >>> network = crossbar.lam([[1, 0], [0, 1]], [[0.5, 2], [3, -1]])
        >>> crossbar.recall(network, [[0, 1]]).outputs.tolist()
        [[3.0, -1.0]]
    """
    pairs = as_memories(inputs, targets, read_as)
    weights = pairs.targets.values.T @ pairs.inputs.values
    return _associator("lam", pairs, weights, output)


def olam(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    method: Literal["svd", "greville"] = "svd",
    ridge: float = 0.0,
    output: Output = "linear",
    read_as: ReadAs = "auto",
) -> Network:
    """Optimal linear associative memory: W = YX⁺, the least-squares fit.

    Args:
        inputs: Keys, one a row.
        targets: The value or class label of each key. Without them, each key recalls itself.
        method: How the pseudo-inverse is found. Greville's recursion adds one key at a time; svd
            gives the same weights, and is safer for keys that are nearly dependent.
        ridge: Gives up exact recall for smaller weights, which forgive more in the probes and in
            the cells. Try 1 to 10 for letters. It is λ in W = YXᵀ(XXᵀ + λI)⁻¹.
        output: Linear outputs are the weighted sums, and show how the keys leak into each other.
            Threshold rounds them to the targets' two levels; try it where the answers are pictures.
        read_as: Whether a column of whole numbers holds class labels or values.

    Example:
        >>> network = crossbar.olam([[1, 0], [1, 1]], [[0.5, 2], [3, -1]])
        >>> crossbar.recall(network, [[1, 1]]).outputs.round(6).tolist()
        [[3.0, -1.0]]
    """
    require_choice("method", method, Literal["svd", "greville"])
    pairs = as_memories(inputs, targets, read_as)
    keys = pairs.inputs.values
    values = pairs.targets.values
    require_not_negative(ridge=ridge)
    if ridge:
        return _associator("olam with a ridge", pairs, _ridge_weights(keys, values, ridge), output)
    if method == "svd":
        inverse = _pseudo_inverse(keys)
    else:
        inverse = greville(keys, np.zeros((0, keys.shape[1])))
    return _associator("olam", pairs, values.T @ inverse, output)


def boolean(inputs: PatternsLike, targets: PatternsLike | None = None) -> Network:
    """The Boolean associator: W is the OR of the binary outer products.

    An output fires if every active input is linked to it. The circuit holds W − 1, so that
    any active input without a link silences the output.

    Args:
        inputs: Sparse binary keys, one a row.
        targets: The binary value of each key. Without them, each key recalls itself.

    Example:
        >>> network = crossbar.boolean([[1, 1, 0, 0], [0, 0, 1, 1]], [[1, 0], [0, 1]])
        >>> crossbar.recall(network, [[1, 0, 0, 0]]).outputs.tolist()
        [[1.0, 0.0]]
    """
    keys, values = as_pairs(inputs, inputs if targets is None else targets)
    binary_keys = keys.coded(STEP)
    binary_values = values.coded(STEP)
    key_field = memory_field("x", replace(keys, values=binary_keys))
    value_field = memory_field("y", values, threshold=-0.5)
    linked = np.minimum(binary_values.T @ binary_keys, 1)
    connection = Connection("x", "y", linked - 1)
    fields = [replace(key_field, activation=STEP), value_field]
    network = Network(fields, [connection], labels=keys.labels or values.labels)
    return _with_crosstalk_record(network, "boolean")


def crosstalk(network: Network) -> Floats:
    """What an associator recalls for each stored key less the stored value, (pairs, outputs).

    Example:
        >>> network = crossbar.lam([[1, 0], [0.6, 0.8]], [[1, 0], [0, 1]])
        >>> np.abs(crossbar.crosstalk(network)).round(6).tolist()
        [[0.0, 0.6], [0.6, 0.0]]
    """
    keys = network[network.input].memories
    values = network[network.output].memories
    if keys is None or values is None:
        raise InputError("crosstalk needs a network that stores pairs")
    return recall(network, keys).outputs - values


def add_pairs(network: Network, inputs: PatternsLike, targets: PatternsLike) -> Network:
    """A `lam`, `olam` or Hebbian `bam` with more pairs in it; `olam` by Greville's recursion.

    Args:
        network: The memory, which is left as it is.
        inputs: The new keys, one a row.
        targets: The value of each new key.

    Example:
        >>> network = crossbar.olam([[2, 0]], [[0.5, 2]])
        >>> network = crossbar.add_pairs(network, [[2, 1]], [[3, -1]])
        >>> crossbar.recall(network, [[2, 0], [2, 1]]).outputs.round(6).tolist()
        [[0.5, 2.0], [3.0, -1.0]]
    """
    rule = network.training.rule if network.training else ""
    if rule not in ("lam", "olam", "bam"):
        raise InputError("pairs can be added only to a lam, an olam without a ridge, or a bam")
    key_field, value_field = network.fields
    keys, values = as_pairs(inputs, targets)
    if keys.size != key_field.size or values.size != value_field.size:
        raise InputError(
            f"pairs must be {key_field.size} by {value_field.size}, "
            f"not {keys.size} by {values.size}"
        )
    new_keys = keys.coded(key_field.activation)
    new_values = values.coded(value_field.activation)
    grown = _with_more_memories(network, new_keys, new_values, keys.labels or values.labels)
    if rule == "bam":
        return grow_bam(grown, new_keys, new_values)

    all_keys, all_values = (np.asarray(field.memories) for field in grown.fields)
    if rule == "lam":
        weights = all_values.T @ all_keys
    else:
        old_inverse = _pseudo_inverse(np.asarray(key_field.memories))
        weights = all_values.T @ greville(all_keys, old_inverse)
    grown = replace(grown, connections=[Connection("x", "y", weights)])
    return _with_crosstalk_record(with_training_ranges(grown, all_keys), rule)


def greville(keys: Floats, inverse: Floats) -> Floats:
    """X⁺ by Greville's recursion, which adds one key at a time.

    In the textbook's symbols, d holds a key's coordinates in the earlier keys, c is the part of
    it that lies outside their span, and b is the new row of X⁺.

    Args:
        keys: (pairs, inputs).
        inverse: X⁺ of the first `known` keys, (known, inputs). It may have no rows.
    """
    for known in range(len(inverse), len(keys)):
        key = keys[known]
        earlier_keys = keys[:known]
        d = inverse @ key
        c = key - d @ earlier_keys
        # Projecting twice keeps rounding from passing for a new direction.
        correction = inverse @ c
        d = d + correction
        c = c - correction @ earlier_keys
        independent = np.linalg.norm(c) > _DEPENDENCE_TOLERANCE * np.linalg.norm(key)
        b = c / (c @ c) if independent else d @ inverse / (1 + d @ d)
        inverse = np.vstack([inverse - np.outer(d, b), b])
    return inverse


def _pseudo_inverse(keys: Floats) -> Floats:
    """X⁺ by singular value decomposition."""
    rounding_error = max(keys.shape) * np.finfo(float).eps
    return np.linalg.pinv(keys.T, rtol=rounding_error).astype(float)


def _ridge_weights(keys: Floats, values: Floats, ridge: float) -> Floats:
    """W = YXᵀ(XXᵀ + λI)⁻¹ with λ = `ridge`, from the singular values of the keys."""
    left, singular, right = np.linalg.svd(keys, full_matrices=False)
    return values.T @ (left * singular / (singular**2 + ridge)) @ right


def _with_more_memories(
    network: Network, keys: Floats, values: Floats, labels: tuple[str, ...]
) -> Network:
    """`network` with more pairs listed in its two fields, and its weights as they were."""
    key_field, value_field = network.fields
    old_keys = np.asarray(key_field.memories)
    all_keys = np.vstack([old_keys, keys])
    all_values = np.vstack([np.asarray(value_field.memories), values])

    numbers = tuple(f"#{index + 1}" for index in range(len(all_keys)))
    old_labels = network.labels or numbers[: len(old_keys)]
    new_labels = labels or numbers[len(old_keys) :]

    # Probes are converted to the keys' coding only as long as all keys share it.
    coding = key_field.coding if key_field.coding == Patterns(all_keys).coding() else None
    fields = [
        replace(key_field, memories=all_keys, coding=coding),
        replace(value_field, memories=all_values),
    ]
    return replace(network, fields=fields, labels=old_labels + new_labels)


def _associator(rule: str, pairs: Examples, weights: Floats, output: Output) -> Network:
    """The network with these weights, (outputs, inputs), whose fields list the stored pairs."""
    matrix = output_matrix(pairs, with_zero_biases(weights), output)
    network = feedforward_network(pairs, [matrix], Training(rule, True, ""))
    key_field, value_field = network.fields
    fields = [
        replace(key_field, memories=pairs.inputs.values),
        replace(value_field, memories=pairs.targets.values),
    ]
    labels = pairs.inputs.labels or pairs.targets.labels
    return _with_crosstalk_record(replace(network, fields=fields, labels=labels), rule)


def _with_crosstalk_record(network: Network, rule: str) -> Network:
    """`network` with a training record that says how well it recalls its pairs."""
    errors = crosstalk(network)
    tolerance = _EXACT_TOLERANCE * network[network.output].full_scale
    recalled = (np.abs(errors) <= tolerance).all(axis=1)
    exact = bool(recalled.all())
    rms_error = float(np.sqrt(np.mean(errors**2)))

    summary = f"{recalled.sum()} of {len(errors)} pairs are recalled exactly"
    if not exact:
        summary += f"; the crosstalk is {rms_error:.3g} rms"
        keys = np.asarray(network[network.input].memories)
        squared_lengths = (keys**2).sum(axis=1)
        if rule == "lam" and not np.allclose(squared_lengths, 1):
            scale = squared_lengths.mean()
            summary += f", with each answer scaled by its key's squared length ({scale:.3g})"
    if network.classes:
        summary = f"{len(network.classes)} classes; {summary}"
    # A least-squares fit has always reached its goal; the others only without crosstalk.
    converged = exact or rule.startswith("olam")
    return replace(network, training=Training(rule, converged, summary, (rms_error,)))
