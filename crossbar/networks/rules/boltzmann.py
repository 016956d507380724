"""The Boltzmann machine.

In training, every unit is ±1. The units are in the order inputs, outputs, hidden, and then comes
one that is always on, whose weights are the biases. Weights are (units + 1, units + 1).
"""

from dataclasses import replace
from math import ceil

import numpy as np

from crossbar.networks.field import Field, check_size, spans_of
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike, as_patterns
from crossbar.networks.rules.epochs import Epochs, run_epochs
from crossbar.networks.rules.examples import as_examples
from crossbar.networks.rules.memories import memory_field
from crossbar.networks.schedule import Clocked
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, random_stream, require_not_negative

_MIN_CHAINS = 256
"""Each phase runs at least this many Markov chains, equally many for each pattern."""
_GAP_MEMORY = 0.9
"""The share of the gaps' running mean that each epoch keeps."""
_MIN_EPOCHS = 500
"""Equal averages before this epoch may be a plateau, as for XOR, so they do not end training."""


def boltzmann(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    hidden: int = 4,
    rate: float | None = None,
    tolerance: float = 0.03,
    epochs: int = 2000,
    temperature: float | None = None,
    sweeps: int = 100,
    seed: int = 0,
) -> Network:
    """The Boltzmann machine: Δw = rate · (⟨ab⟩ clamped − ⟨ab⟩ free), from Gibbs samples at T = 1.

    Without targets it learns the distribution of the patterns, and a probe is its first state.
    With targets the inputs stay clamped. The recall is a Hopfield net with logistic noise at the
    comparators, cooled towards zero. The history is the largest gap between the two averages.

    Args:
        inputs: Binary or bipolar patterns, one a row.
        targets: Two-level targets or class labels, if it is to learn a mapping.
        hidden: The number of hidden units.
        rate: The step η. By default 1 / the number of units.
        tolerance: Stop when no gap, averaged over the last epochs, is larger than this.
        epochs: The most updates; each follows one sweep of every sampling chain.
        temperature: T at the start of a recall. By default 2 with targets; without, 1, so as
            not to melt the probe.
        sweeps: The length of a recall.
        seed: Draws the starting weights and the samples.

    Example:
        >>> network = crossbar.boltzmann([[1], [-1]], [[-1], [1]], hidden=0, epochs=100)
        >>> crossbar.recall(network, [[1], [-1]]).outputs.tolist()
        [[-1.0], [1.0]]
    """
    require_not_negative(hidden=hidden, rate=rate or 0, tolerance=tolerance)
    rng = random_stream(seed, "boltzmann")
    patterns = as_patterns(inputs)
    if targets is None:
        tables = {"v": patterns}
        classes: tuple[str, ...] = ()
        input_units = 0
    else:
        examples = as_examples(inputs, targets)
        patterns = examples.inputs
        tables = {"x": patterns, "y": examples.targets}
        classes = examples.classes
        input_units = patterns.size
    fields = [memory_field(name, table) for name, table in tables.items()]
    visible_states = np.hstack([table.bipolar() for table in tables.values()])
    visible_units = visible_states.shape[1]
    units = visible_units + hidden
    check_size(units, "the units")

    clamped = _starting_chains(visible_states, hidden, rng)
    free = clamped.copy()
    linked = _link_mask(units, input_units)
    weights = rng.normal(0, 0.5 / np.sqrt(units), linked.shape) * linked
    weights = weights + weights.T
    step = 1 / units if rate is None else rate

    def learn() -> Epochs:
        mean_gap = np.zeros_like(weights)
        for epoch in range(1, epochs + 1):
            _gibbs_sweep(weights, clamped, visible_units, rng)
            _gibbs_sweep(weights, free, input_units, rng)
            gap = (clamped.T @ clamped - free.T @ free) * linked / len(free)
            weights[:] += step * gap
            mean_gap += (1 - _GAP_MEMORY) * (gap - mean_gap)
            # The divisor makes up for the running mean's start at zero.
            largest_gap = np.abs(mean_gap).max() / (1 - _GAP_MEMORY**epoch)
            yield largest_gap, largest_gap < tolerance and epoch >= min(epochs, _MIN_EPOCHS)

    training = run_epochs("boltzmann", learn(), epochs, "equal averages", "the largest gap")
    if hidden:
        fields.append(Field("h", hidden, fields[-1].activation))
    if temperature is None:
        temperature = 1.0 if targets is None else 2.0
    # A bipolar flip changes the energy by twice the net input.
    schedule = Clocked("random", sweeps, noise=temperature / 2, noise_shape="logistic")
    network = _recall_network(fields, weights, schedule, input_clamped=targets is not None)
    return replace(network, labels=patterns.labels, training=training, classes=classes)


def _starting_chains(visible_states: Floats, hidden: int, rng: np.random.Generator) -> Floats:
    """The chains' first states, (chains, units + 1): the patterns, with random hidden units."""
    copies = ceil(_MIN_CHAINS / len(visible_states))
    visible = np.tile(visible_states, (copies, 1))
    chains = len(visible)
    return np.c_[visible, rng.choice([-1.0, 1.0], (chains, hidden)), np.ones(chains)]


def _link_mask(units: int, input_units: int) -> Floats:
    """1 where there is a weight: between any two units, unless neither is ever sampled."""
    linked = 1 - np.eye(units + 1)
    bias_unit = units
    never_sampled = [*range(input_units), bias_unit]
    linked[np.ix_(never_sampled, never_sampled)] = 0
    return linked


def _gibbs_sweep(
    weights: Floats, states: Floats, clamped_units: int, rng: np.random.Generator
) -> None:
    """Sample each unit after the clamped ones once, in place in `states`, (chains, units + 1)."""
    for unit in range(clamped_units, len(weights) - 1):
        # A threshold after logistic noise turns a unit on with the Boltzmann probability.
        noisy_net = 2 * states @ weights[unit] + rng.logistic(size=len(states))
        states[:, unit] = np.where(noisy_net > 0, 1.0, -1.0)


def _recall_network(
    fields: list[Field], bipolar_weights: Floats, schedule: Clocked, input_clamped: bool
) -> Network:
    """The trained machine as a network. If `input_clamped`, its first field is never updated."""
    weights, biases = _in_field_codings(fields, bipolar_weights)
    spans = spans_of(fields)
    clamped_fields = fields[:1] if input_clamped else []
    sampled_fields = fields[len(clamped_fields) :]
    connections = []
    for target in sampled_fields:
        for source in fields:
            block = weights[spans[target.name], spans[source.name]]
            # A lone field keeps its feedback even if every weight is zero.
            if block.any() or len(fields) == 1:
                connections.append(Connection(source.name, target.name, block))
    biased_fields = [replace(field, external=biases[spans[field.name]]) for field in sampled_fields]
    output = sampled_fields[0].name
    return Network([*clamped_fields, *biased_fields], connections, schedule, output=output)


def _in_field_codings(fields: list[Field], bipolar_weights: Floats) -> tuple[Floats, Floats]:
    """Weights, (units, units), and biases that give the same net inputs from the fields' levels."""
    sizes = [field.size for field in fields]
    half_ranges = np.repeat([field.activation.half_range for field in fields], sizes)
    middles = np.repeat([field.activation.middle for field in fields], sizes)
    weights = bipolar_weights[:-1, :-1] / half_ranges
    biases = bipolar_weights[:-1, -1] - weights @ middles
    return weights, biases
