"""Competitive learning, and the winner-take-all circuit that recalls it.

A unit's prototype is the point in input space that it stands for. Prototypes are (units, inputs).
"""

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import Activation
from crossbar.networks.calibration import with_training_ranges
from crossbar.networks.field import Field, check_size
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import Patterns, PatternsLike, as_patterns
from crossbar.networks.rules.baselines import closeness_weights
from crossbar.networks.rules.epochs import Epochs, run_epochs
from crossbar.networks.rules.feedforward import input_field
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.rules.synapses import EXACT, Substrate
from crossbar.networks.schedule import Continuous
from crossbar.numeric import Floats, Ints, random_stream, require_not_negative

# The shares of the learning rate and of the neighbourhood's radius that each epoch keeps.
_RATE_DECAY = 0.9
_RADIUS_DECAY = 0.8
_SETTLED_CHANGE = 1e-3
"""Prototypes are still if none moves in an epoch by more than this share of the inputs' range."""

# With these lateral weights, one unit ends fully on for any drive between 0 and 3, and the lead
# of the strongest grows as exp(5 t / τ) while others are still on.
_SELF_WEIGHT = 2.0
_NEIGHBOUR_WEIGHT = 1.0
_RIVAL_WEIGHT = -4.0
# A unit's drive is its net input without the lateral part. It stays within the middle ± the swing.
_DRIVE_MIDDLE = 1.5
_DRIVE_SWING = 1.4


def competitive(
    inputs: PatternsLike,
    *,
    units: int = 3,
    neighbours: int = 0,
    rate: float = 0.5,
    epochs: int = 200,
    seed: int = 0,
    substrate: Substrate = EXACT,
) -> Network:
    """Competitive learning: the unit nearest to an input wins, and only it moves towards it.

    With neighbours it is competitive-cooperative: the units form a line, near ones learn with
    the winner and excite it, and the line orders itself along the data. In the recall each unit
    excites itself and inhibits its rivals, in a continuous loop, until one unit or one bump of
    neighbours is on. The history is the mean square distance to the winner.

    Args:
        inputs: One example a row.
        units: The number of competing units.
        neighbours: How many units on each side cooperate with the winner.
        rate: The first step; it falls by a tenth each epoch.
        epochs: The most passes over the examples.
        seed: Draws the starting weights and the order of the examples.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> points = [[0.0, 0.1], [0.1, 0.0], [1.0, 0.9], [0.9, 1.0]]
        >>> network = crossbar.competitive(points, units=2)
        >>> winners = crossbar.recall(network, points).classes
        >>> winners[0] == winners[1] != winners[2] == winners[3]
        True
    """
    require_not_negative(neighbours=neighbours, rate=rate)
    check_size(units, "units")
    patterns = as_patterns(inputs, "the inputs")
    rng = random_stream(seed, "competitive")
    scaler = InputScaler(centre=patterns.values.mean(axis=0))
    examples = scaler.scale(patterns.values)
    if not 2 <= units <= len(examples) or rate > 1:
        raise InputError(
            f"units must be from 2 to the {len(examples)} examples, and the rate at most 1"
        )
    # A unit's weights are its prototype, and its bias makes the nearest unit's net input largest.
    synapses = substrate.synapses(
        closeness_weights(_farthest_examples(examples, units, rng)), scaler
    )
    separation = _separation(units)

    def learn() -> Epochs:
        for epoch in range(epochs):
            # The neighbourhood starts as wide as the line, so that the line untangles.
            radius = max(neighbours, units * _RADIUS_DECAY**epoch) if neighbours else 0
            neighbourhood = np.maximum(1 - separation / (radius + 1), 0)
            steps = rate * _RATE_DECAY**epoch * neighbourhood  # (winner, unit that moves)
            before = synapses.values[:, :-1].copy()
            error = 0.0
            for example in rng.permutation(examples):
                winner = synapses.forward(example[None]).argmax()
                moving = np.flatnonzero(neighbourhood[winner])
                weights = synapses.read(moving)
                offsets = example - weights[:, :-1]
                moved = weights[:, :-1] + steps[winner, moving, None] * offsets
                change = np.zeros((units, patterns.size + 1))
                change[moving] = closeness_weights(moved) - weights
                synapses.add(change)
                error += (offsets[moving == winner] ** 2).sum() / len(examples)
            movement = np.abs(synapses.values[:, :-1] - before).max()
            yield error, movement <= _SETTLED_CHANGE * np.ptp(patterns.values)

    training = run_epochs(
        "competitive", learn(), epochs, "still weights", "the mean square distance", substrate
    )
    closeness = scaler.weights_for_raw_inputs(synapses.values)
    drive, gain = _drive_weights(closeness, input_peak=np.abs(patterns.values).max())
    synapses.declare_gain(gain)
    return _winner_take_all(patterns, drive, neighbours, training)


def _farthest_examples(examples: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Examples that lie far from each other, so that no unit starts where it never wins."""
    chosen = [rng.integers(len(examples))]
    to_nearest_chosen = np.full(len(examples), np.inf)
    while len(chosen) < count:
        to_latest = ((examples - examples[chosen[-1]]) ** 2).sum(axis=1)
        to_nearest_chosen = np.minimum(to_nearest_chosen, to_latest)
        chosen.append(to_nearest_chosen.argmax())
    return examples[chosen]


def _separation(units: int) -> Ints:
    """How many places apart each two units are on their line, (units, units)."""
    places = np.arange(units)
    return np.abs(np.subtract.outer(places, places))


def _winner_take_all(
    patterns: Patterns, drive: Floats, neighbours: int, training: Training
) -> Network:
    """The continuous loop that turns on the unit nearest to a probe, with its neighbours."""
    units = len(drive)
    separation = _separation(units)
    lateral = np.full((units, units), _RIVAL_WEIGHT)
    lateral[separation <= neighbours] = _NEIGHBOUR_WEIGHT
    np.fill_diagonal(lateral, _SELF_WEIGHT)

    ramp = Activation("ramp", 0.0, 1.0)
    competitors = Field("y", units, ramp, external=_DRIVE_MIDDLE + drive[:, -1])
    classes = () if neighbours else tuple(f"unit {unit + 1}" for unit in range(units))
    network = Network(
        [input_field(patterns), competitors],
        [Connection("x", "y", drive[:, :-1]), Connection("y", "y", lateral)],
        Continuous(),
        training=training,
        classes=classes,
    )
    return with_training_ranges(network, patterns)


def _drive_weights(closeness: Floats, input_peak: float) -> tuple[Floats, float]:
    """Weights, (units, inputs + 1), that drive the nearest unit most, within ± `_DRIVE_SWING`.

    The second result is what they have been multiplied by.
    """
    # What all units share decides nothing.
    weights = closeness - closeness.mean(axis=0)
    largest_inputs = np.append(np.full(weights.shape[1] - 1, input_peak), 1)
    largest_drive = (np.abs(weights) @ largest_inputs).max()
    gain = _DRIVE_SWING / (largest_drive or 1)
    return gain * weights, gain
