"""Recurrent associative memories: Hopfield, Little and BAM."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError, unknown
from crossbar.networks.network import Connection, Field, Network, Training, check_size
from crossbar.networks.patterns import Patterns, PatternsLike, as_pairs, as_patterns
from crossbar.networks.recall import ideal_neurons, sweep
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.numeric import Floats, finite

Storage = Literal["hebb", "projection"]
PairStorage = Literal["hebb", "projection", "boolean"]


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
) -> Network:
    """Hopfield's memory: one field with symmetric feedback, updated a neuron at a time.

    Binary patterns give binary neurons whose thresholds make them recall as bipolar ones do.

    Args:
        patterns: Binary or bipolar patterns, one a row.
        storage: hebb is W = Σ ξξᵀ / N. projection is W = XX⁺, which also holds correlated
            patterns such as letters. Both have a zero diagonal.
        order: Which neurons update on a tick; continuous has no clock.
        threshold: One for all neurons, or one for each.
        external: Constant external input; one for all neurons, or one for each.
        sweeps: The most sweeps of a clocked recall.
        gain: Slope of the neurons in a continuous recall.
        duration: Length of a continuous recall, in time constants.
    """
    if storage not in get_args(Storage):
        raise unknown("storage", storage, get_args(Storage))
    stored = as_patterns(patterns)
    field = _field("s", stored, threshold, external)
    x = stored.bipolar()
    weights = x.T @ x / stored.size if storage == "hebb" else _projection(x, x)
    np.fill_diagonal(weights, 0)
    shift = field.activation.middle * weights.sum(axis=1)
    field = replace(field, threshold=np.asarray(field.threshold) + shift)
    # A binary neuron's net input is half its bipolar twin's, so it needs twice the slope.
    gain /= field.activation.half_range
    schedule = Continuous(gain, duration) if order == "continuous" else Clocked(order, sweeps)
    network = Network([field], [Connection("s", "s", weights)], schedule, labels=stored.labels)
    return _checked(network, "hopfield", storage)


def little(
    patterns: PatternsLike,
    *,
    storage: Storage = "hebb",
    threshold: ArrayLike = 0.0,
    external: ArrayLike = 0.0,
    sweeps: int = 50,
) -> Network:
    """Little's memory: Hopfield's weights, with all neurons updated at once.

    Args:
        patterns: Binary or bipolar patterns, one a row.
        storage: hebb is W = Σ ξξᵀ / N. projection is W = XX⁺. Both have a zero diagonal.
        threshold: One for all neurons, or one for each.
        external: Constant external input; one for all neurons, or one for each.
        sweeps: The most ticks of a recall.
    """
    network = hopfield(patterns, storage=storage, threshold=threshold, external=external)
    return _checked(network.with_schedule(Clocked("synchronous", sweeps)), "little", storage)


def bam(
    inputs: PatternsLike,
    targets: PatternsLike,
    *,
    storage: PairStorage = "hebb",
    order: Literal["field", "subset", "random", "sequential"] = "field",
    x_threshold: ArrayLike = 0.0,
    y_threshold: ArrayLike = 0.0,
    x_external: ArrayLike = 0.0,
    y_external: ArrayLike = 0.0,
    self_weight: float = 0.0,
    sweeps: int = 50,
) -> Network:
    """Bidirectional associative memory: fields x and y that share one matrix.

    The field that is not probed starts with every neuron off.

    Args:
        inputs: Binary or bipolar x patterns, one a row.
        targets: Their y patterns.
        storage: hebb is W = Σ yxᵀ over the bipolar forms. projection is the least-squares
            fit of Wx = y and Wᵀy = x together. boolean is the OR of the binary outer products.
        order: Which neurons update on a tick; y and x take turns.
        x_threshold: Thresholds U; one for all x neurons, or one for each.
        y_threshold: Thresholds V.
        x_external: External inputs I.
        y_external: External inputs J.
        self_weight: A connection from every neuron to itself.
        sweeps: The most sweeps of a recall.
    """
    if storage not in get_args(PairStorage):
        raise unknown("storage", storage, get_args(PairStorage))
    keys, values = as_pairs(inputs, targets)
    fields = [
        _field("x", keys, x_threshold, x_external),
        _field("y", values, y_threshold, y_external),
    ]
    x, y = keys.bipolar(), values.bipolar()
    if storage == "projection":
        weights = _projection(x, y)
    else:
        weights = y.T @ x if storage == "hebb" else np.minimum((y + 1).T @ (x + 1), 1)
    links = [Connection("x", "y", weights, bidirectional=True)]
    if finite(self_weight, "self_weight"):
        links += [Connection(f.name, f.name, self_weight * np.eye(f.size)) for f in fields]
    network = Network(fields, links, Clocked(order, sweeps), labels=keys.labels or values.labels)
    return _checked(network, "bam", storage)


def add_bam_pairs(network: Network, inputs: PatternsLike, targets: PatternsLike) -> Network:
    """A Hebbian `bam` with more pairs added to its matrix, one outer product each."""
    if not network.training or network.training.rule != "bam":
        raise InputError("pairs can be added only to a network that `bam` trained")
    keys, values = as_pairs(inputs, targets)
    (x, y), (link, *others) = network.fields, network.connections
    if (keys.size, values.size) != (x.size, y.size):
        raise InputError(f"pairs must be {x.size} by {y.size}, not {keys.size} by {values.size}")
    old_x, old_y = (f.activation.holding(np.asarray(f.memories)) for f in (x, y))
    if not np.array_equal(link.weights, old_y.T @ old_x):
        raise InputError("only hebb storage adds pair by pair; train on all the pairs instead")
    fields = [
        replace(f, memories=np.vstack([np.asarray(f.memories), new.coded(f.activation)]))
        for f, new in ((x, keys), (y, values))
    ]
    link = replace(link, weights=link.weights + values.bipolar().T @ keys.bipolar())
    names = network.labels or _numbered(0, len(old_x))
    names += keys.labels or values.labels or _numbered(len(old_x), len(keys))
    grown = replace(network, fields=fields, connections=[link, *others], labels=names)
    return _checked(grown, "bam", "hebb")


def _numbered(before: int, count: int) -> tuple[str, ...]:
    return tuple(f"#{before + index + 1}" for index in range(count))


def _field(name: str, stored: Patterns, threshold: ArrayLike, external: ArrayLike) -> Field:
    check_size(stored.size, stored.source)
    coding = stored.coding()
    memories = coding(stored.bipolar())
    return Field(name, stored.size, coding, threshold, external, stored.picture, memories=memories)


def _projection(x: Floats, y: Floats) -> Floats:
    """The smallest W that minimises |Wx − y|² + |Wᵀy − x|² over the rows; XX⁺ if y is x.

    It solves W XXᵀ + YYᵀ W = 2 YXᵀ, which is diagonal in the patterns' singular vectors.
    """
    (sx, vx), (sy, vy) = (np.linalg.svd(side, full_matrices=False)[1:] for side in (x, y))
    scale = np.add.outer(sy**2, sx**2)
    core = 2 * (vy @ y.T) @ (x @ vx.T) / np.where(scale > 1e-12 * scale.max(), scale, np.inf)
    weights: Floats = vy.T @ core @ vx
    # Rounding noise must not become a conductance when the mapping scales the weights up.
    weights[np.abs(weights) < 1e-12] = 0
    return weights


def _checked(network: Network, rule: str, storage: str) -> Network:
    """`network` with a record of how many of its memories are fixed points."""
    stored = np.hstack([np.asarray(each.memories) for each in network.fields])
    together = np.zeros(network.size, dtype=np.int64)
    after, _ = sweep(network, ideal_neurons(network), stored, together)
    stable = int((after == stored).all(axis=1).sum())
    summary = f"{stable} of {len(stored)} stored patterns are stable"
    if stable < len(stored) and storage != "projection":
        summary += "; projection storage holds correlated patterns better"
    history = (1 - stable / len(stored),)
    return replace(network, training=Training(rule, stable == len(stored), summary, history))
