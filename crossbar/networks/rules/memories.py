"""Recurrent associative memories: Hopfield, Little, BAM and sequences.

As in the textbooks, x and y hold the stored patterns as ±1, each (patterns, neurons). In the
formulas, those patterns are the columns of X and Y.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.clocked import run_sweep
from crossbar.networks.field import Field, check_size
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.neurons import ideal_neurons
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs, as_patterns
from crossbar.networks.rules.synapses import EXACT, Substrate, Synapses
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.numeric import Floats, finite, require_choice

Storage = Literal["hebb", "projection"]
PairStorage = Literal["hebb", "projection", "boolean"]

_ROUNDING_NOISE = 1e-12


def hopfield(
    patterns: PatternsLike,
    *,
    storage: Storage = "hebb",
    order: Literal["random", "sequential", "subset", "synchronous", "continuous"] = "random",
    threshold: ArrayLike = 0.0,
    external: ArrayLike = 0.0,
    sweeps: int = 50,
    gain: float = 4.0,
    duration: float = 20.0,
    substrate: Substrate = EXACT,
) -> Network:
    """Hopfield's memory: one field with symmetric feedback, updated a neuron at a time.

    Binary patterns give binary neurons whose thresholds make them recall as bipolar ones do.
    With the order `continuous` there is no clock, and all neurons move at once.

    Args:
        patterns: Binary or bipolar patterns, one a row.
        storage: How the weights are made. Hebb's rule, W = Σ ξξᵀ / N, holds only a few unlike
            patterns; projection, W = XX⁺, holds similar ones such as letters too. Try both. No
            neuron feeds itself.
        order: Which neurons update on each tick of the clock: one, in random or sequential order,
            a random subset, or all at once (synchronous), which can end in a cycle.
        threshold: One for all neurons, or one for each.
        external: Constant external input; one for all neurons, or one for each.
        sweeps: The most rounds, in each of which every neuron updates once. Try 1 to see the first.
        gain: How steeply a neuron switches in a continuous recall. Try 0.5: with too little, the
            loop dies away.
        duration: The length of a continuous recall, in time constants. Raise it if the circuit is
            still moving at the end.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> network = crossbar.hopfield([[1, 1, 1, -1, -1, -1], [1, -1, 1, -1, 1, -1]])
        >>> crossbar.recall(network, [[-1, 1, 1, -1, -1, -1]]).outputs.tolist()
        [[1.0, 1.0, 1.0, -1.0, -1.0, -1.0]]
    """
    require_choice("storage", storage, Storage)
    _refuse_unused_timing(order, sweeps, gain, duration)
    stored = as_patterns(patterns)
    field = memory_field("s", stored, threshold, external)
    x = stored.bipolar()
    if storage == "hebb":
        synapses = substrate.synapses(
            np.zeros((stored.size, stored.size + 1)), self_connections=False
        )
        synapses.declare_gain(1 / stored.size)
        # The biases follow `_coding_offset`.
        weights = (
            _stored(x, x, -field.activation.middle * x.sum(axis=1), synapses, substrate)
            / stored.size
        )
    else:
        weights = _projection_weights(x, x)
        np.fill_diagonal(weights, 0)
    field = replace(field, threshold=np.asarray(field.threshold) + _coding_offset(field, weights))
    # A binary neuron's net input is half its bipolar twin's, so it needs twice the slope.
    gain /= field.activation.half_range
    schedule = Continuous(gain, duration) if order == "continuous" else Clocked(order, sweeps)
    network = Network([field], [Connection("s", "s", weights)], schedule, labels=stored.labels)
    return _with_storage_record(network, "hopfield", storage, substrate=substrate)


def little(
    patterns: PatternsLike,
    *,
    storage: Storage = "hebb",
    threshold: ArrayLike = 0.0,
    external: ArrayLike = 0.0,
    sweeps: int = 50,
    substrate: Substrate = EXACT,
) -> Network:
    """Little's memory: Hopfield's weights, with all neurons updated at once.

    Args:
        patterns: Binary or bipolar patterns, one a row.
        storage: How the weights are made. Hebb's rule holds only a few unlike patterns; projection
            holds similar ones such as letters too. Try both.
        threshold: One for all neurons, or one for each.
        external: Constant external input; one for all neurons, or one for each.
        sweeps: The most ticks of the clock in a recall. Try 1 to see the first.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> network = crossbar.little([[1, -1, 1], [-1, 1, -1]])
        >>> crossbar.recall(network, [[1, 1, 1]]).outputs.tolist()
        [[1.0, -1.0, 1.0]]
    """
    network = hopfield(
        patterns, storage=storage, threshold=threshold, external=external, substrate=substrate
    )
    network = network.with_schedule(Clocked("synchronous", sweeps))
    return _with_storage_record(network, "little", storage, substrate=substrate)


def bam(
    inputs: PatternsLike,
    targets: PatternsLike,
    *,
    storage: PairStorage = "hebb",
    order: Literal["field", "subset", "random", "sequential", "continuous"] = "field",
    x_threshold: ArrayLike = 0.0,
    y_threshold: ArrayLike = 0.0,
    x_external: ArrayLike = 0.0,
    y_external: ArrayLike = 0.0,
    self_weight: float = 0.0,
    sweeps: int = 50,
    gain: float = 4.0,
    duration: float = 20.0,
    substrate: Substrate = EXACT,
) -> Network:
    """Bidirectional associative memory: fields x and y that share one matrix.

    The field that is not probed starts with every neuron off, or in a continuous recall undecided.
    With the order `continuous` there is no clock, which needs the classic circuit.

    Args:
        inputs: Binary or bipolar x patterns, one a row.
        targets: Their y patterns.
        storage: How the weights are made. Hebb's rule, W = Σ yxᵀ of the ±1 forms, mixes up
            similar patterns; projection, a least-squares fit in both directions, keeps them apart.
            Boolean links the neurons that are ever on together, and suits only sparse patterns.
        order: Which neurons update on each tick of the clock: a whole side (field), a random
            subset, or one, in random or sequential order. The two sides take turns.
        x_threshold: Thresholds U; one for all x neurons, or one for each.
        y_threshold: Thresholds V.
        x_external: External inputs I.
        y_external: External inputs J.
        self_weight: A weight from each neuron to itself. Above 0, neurons cling to their state,
            right or wrong. Try 0.2 to see the probe's errors stay.
        sweeps: The most rounds, in each of which every neuron updates once. Try 1 to see the first.
        gain: How steeply a neuron switches in a continuous recall. Try 0.5: with too little, the
            loop dies away.
        duration: The length of a continuous recall, in time constants. Raise it if the circuit is
            still moving at the end.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> keys = [[1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 0, 0]]
        >>> network = crossbar.bam(keys, [[1, 1, 0, 0], [1, 0, 1, 0]])
        >>> crossbar.recall(network, [[0, 1, 1, 0, 0, 0]]).final("y").tolist()
        [[1.0, 0.0, 1.0, 0.0]]
    """
    require_choice("storage", storage, PairStorage)
    _refuse_unused_timing(order, sweeps, gain, duration)
    keys, values = as_pairs(inputs, targets)
    fields = [
        memory_field("x", keys, x_threshold, x_external),
        memory_field("y", values, y_threshold, y_external),
    ]
    weights = _pair_weights(keys.bipolar(), values.bipolar(), storage, substrate)
    connections = [Connection("x", "y", weights, bidirectional=True)]
    if finite(self_weight, "self_weight") != 0:
        for field in fields:
            connections.append(Connection(field.name, field.name, self_weight * np.eye(field.size)))
    labels = keys.labels or values.labels
    schedule = Continuous(gain, duration) if order == "continuous" else Clocked(order, sweeps)
    network = Network(fields, connections, schedule, labels=labels)
    return _with_storage_record(network, "bam", storage, substrate=substrate)


def grow_bam(network: Network, new_keys: Floats, new_values: Floats) -> Network:
    """Add the outer products of new pairs to the weights of a Hebbian `bam`.

    Args:
        network: Its fields already list the new pairs, as their last memories.
        new_keys: (pairs, x neurons), in the coding of field x.
        new_values: (pairs, y neurons), in the coding of field y.
    """
    key_field, value_field = network.fields
    between_fields, *self_connections = network.connections
    # For two-level neurons, `holding` gives the states as ±1.
    new_x = key_field.activation.as_bipolar(new_keys)
    new_y = value_field.activation.as_bipolar(new_values)
    all_x = key_field.activation.as_bipolar(np.asarray(key_field.memories))
    all_y = value_field.activation.as_bipolar(np.asarray(value_field.memories))
    weights = between_fields.weights + new_y.T @ new_x
    if not np.array_equal(weights, all_y.T @ all_x):
        raise InputError("only hebb storage adds pair by pair; train on all the pairs instead")
    connections = [replace(between_fields, weights=weights), *self_connections]
    return _with_storage_record(replace(network, connections=connections), "bam", "hebb")


def sequence(
    patterns: PatternsLike,
    *,
    storage: Storage = "hebb",
    end: Literal["loop", "stop"] = "loop",
) -> Network:
    """A memory that replays patterns in order, one a tick: W = Σ x(t+1) x(t)ᵀ / N.

    Args:
        patterns: Binary or bipolar patterns, one a row, in the order of time.
        storage: projection uses the pseudo-inverse in place of x(t)ᵀ, for correlated patterns.
        end: Whether the last pattern leads back to the first, or to itself.

    Example:
        >>> steps = [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1]]
        >>> network = crossbar.sequence(steps, end="stop")
        >>> crossbar.recall(network, [steps[0]]).outputs.tolist()
        [[1.0, 1.0, -1.0, -1.0]]
    """
    require_choice("storage", storage, Storage)
    require_choice("end", end, Literal["loop", "stop"])
    stored = as_patterns(patterns)
    field = memory_field("s", stored)
    x = stored.bipolar()
    after_last = x[0] if end == "loop" else x[-1]
    successors = np.vstack([x[1:], after_last])
    if storage == "hebb":
        weights = successors.T @ (x / stored.size)
    else:
        weights = successors.T @ np.linalg.pinv(x.T)
    field = replace(field, threshold=_coding_offset(field, weights))
    ticks = 2 * len(x) + 2  # enough to go round twice, so that a recall shows the cycle
    schedule = Clocked("synchronous", ticks)
    network = Network([field], [Connection("s", "s", weights)], schedule, labels=stored.labels)
    return _with_storage_record(network, "sequence", storage, field.activation(successors))


def memory_field(
    name: str, stored: Patterns, threshold: ArrayLike = 0.0, external: ArrayLike = 0.0
) -> Field:
    """A two-level field in the coding of the patterns that it stores."""
    check_size(stored.size, stored.source)
    stored = stored.two_level()
    coding = stored.coding()
    memories = coding(stored.bipolar())
    return Field(
        name,
        stored.size,
        coding,
        threshold,
        external,
        stored.picture,
        memories=memories,
        names=stored.header,
    )


def _refuse_unused_timing(order: str, sweeps: int, gain: float, duration: float) -> None:
    """Refuse a setting that is not at its default although this update order would ignore it."""
    if order == "continuous":
        unused = sweeps != Clocked.sweeps
    else:
        unused = Continuous(gain, duration) != Continuous()
    if unused:
        raise InputError(
            "gain and duration are for the continuous order, and sweeps for the others; leave "
            f"the unused ones at {Continuous.gain:g}, {Continuous.duration:g} and {Clocked.sweeps}"
        )


def _coding_offset(field: Field, weights: Floats) -> Floats:
    """The thresholds, (neurons,), that make binary neurons decide as bipolar ones would."""
    return field.activation.middle * weights.sum(axis=1)


def _stored(
    x: Floats, y: Floats, on_bias: Floats, synapses: Synapses, substrate: Substrate
) -> Floats:
    """Hebb's Σ yxᵀ, (y neurons, x neurons). `on_bias`, (patterns,), stands in x for the biases."""
    for part in np.array_split(np.arange(len(x)), min(substrate.instalments, len(x))):
        synapses.add_outer(y[part], x[part], 1.0, on_bias[part])
        substrate.record(int(part[-1]) + 1)
    return synapses.values[:, :-1]


def _pair_weights(x: Floats, y: Floats, storage: PairStorage, substrate: Substrate) -> Floats:
    """The weights of a BAM, (y neurons, x neurons)."""
    if storage == "hebb":
        synapses = substrate.synapses(np.zeros((y.shape[1], x.shape[1] + 1)))
        return _stored(x, y, np.zeros(len(x)), synapses, substrate)
    if storage == "projection":
        return _projection_weights(x, y)
    # Adding 1 turns ±1 into 2 and 0, so only neurons that are on together contribute.
    return np.minimum((y + 1).T @ (x + 1), 1)


def _projection_weights(x: Floats, y: Floats) -> Floats:
    """The smallest W that minimises |Wx − y|² + |Wᵀy − x|² over the patterns; XX⁺ if y is x.

    It solves W XXᵀ + YYᵀ W = 2 YXᵀ, which is diagonal in the patterns' singular vectors.
    """
    _, x_singular, x_basis = np.linalg.svd(x, full_matrices=False)
    _, y_singular, y_basis = np.linalg.svd(y, full_matrices=False)
    divisors = np.add.outer(y_singular**2, x_singular**2)
    # Directions that no pattern spans get no weight.
    divisors = np.where(divisors > _ROUNDING_NOISE * divisors.max(), divisors, np.inf)
    in_bases = 2 * (y_basis @ y.T) @ (x @ x_basis.T) / divisors
    weights: Floats = y_basis.T @ in_bases @ x_basis
    # Rounding noise must not become a conductance when the mapping scales the weights up.
    weights[np.abs(weights) < _ROUNDING_NOISE] = 0
    return weights


def _with_storage_record(
    network: Network,
    rule: str,
    storage: str,
    successors: Floats | None = None,
    substrate: Substrate = EXACT,
) -> Network:
    """`network` with a training record of how many stored patterns it holds.

    A pattern is held if one synchronous update leaves it as it is or, for a sequence, turns it
    into its row of `successors`, (patterns, neurons).
    """
    stored = np.hstack([np.asarray(field.memories) for field in network.fields])
    all_on_first_tick = np.zeros(network.size, dtype=np.int64)
    updated, _ = run_sweep(network, ideal_neurons(network), stored, all_on_first_tick)
    wanted = stored if successors is None else successors
    held = int((updated == wanted).all(axis=1).sum())

    goal = "are stable" if successors is None else "lead to the next"
    summary = f"{held} of {len(stored)} stored patterns {goal}"
    # A chip can do only hebb storage, so the advice is not for one.
    if held < len(stored) and storage == "hebb" and substrate is EXACT:
        summary += "; if they are correlated, projection storage holds them better"
    unconnected = _count_unconnected(network)
    if unconnected:
        summary += f"; {unconnected} neurons have no weights, so they correct nothing"
    history = (1 - held / len(stored),)
    return replace(network, training=Training(rule, held == len(stored), summary, history))


def _count_unconnected(network: Network) -> int:
    """The number of neurons whose incoming weights are all zero."""
    count = 0
    for field in network.updating:
        incoming = np.hstack([weights for _, weights in network.incoming(field.name)])
        count += int((~incoming.any(axis=1)).sum())
    return count
