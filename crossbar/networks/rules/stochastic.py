"""Rules that learn by chance, with no gradient of the error: reinforcement and annealing."""

from collections.abc import Sequence

import numpy as np

from crossbar.networks.activations import ActivationName
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.epochs import Epochs, run_epochs
from crossbar.networks.rules.examples import ReadAs, as_examples, augmented
from crossbar.networks.rules.feedforward import TrainedMatrix, feedforward_network
from crossbar.networks.rules.mlp import MultilayerPerceptron, activations_for, as_sizes
from crossbar.networks.targets import Targets
from crossbar.numeric import random_stream, require_not_negative

_CHANCE_REWARD = 0.5
"""The mean reward of units that fire at random, where the baseline starts."""
_BASELINE_MEMORY = 0.9
"""The share of the baseline that is kept after each example."""


def reinforcement(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    rate: float = 0.5,
    epochs: int = 2000,
    seed: int = 0,
) -> Network:
    """Williams's reinforcement: Δw = rate · (r − θ)(b − p) · a, for units that fire with chance p.

    The units never see the targets, only one reward r: the share of them that were right. The
    baseline θ is its running mean. In the recall a unit fires if p > ½. The history is the share
    of errors in that recall.

    Args:
        inputs: One example a row.
        targets: Two-level targets or class labels. By default, the inputs' labels.
        rate: The step α, for inputs scaled to about ±1.
        epochs: The most passes over the examples.
        seed: Draws the firing and the order of the examples.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.reinforcement(inputs, [[1], [1], [1], [-1]])
        >>> crossbar.recall(network, inputs).outputs.tolist()
        [[1.0], [1.0], [1.0], [-1.0]]
    """
    require_not_negative(rate=rate)
    examples = as_examples(inputs, targets)
    rng = random_stream(seed, "reinforcement")
    scaled_inputs = augmented(examples.scaler.scale(examples.inputs.values))
    should_fire = examples.targets.bipolar() > 0
    weights = np.zeros((should_fire.shape[1], scaled_inputs.shape[1]))

    def learn() -> Epochs:
        baseline = _CHANCE_REWARD
        while True:
            for row in rng.permutation(len(examples)):
                example = scaled_inputs[row]
                # The logistic function, in a form that cannot overflow.
                chance = (1 + np.tanh(weights @ example / 2)) / 2
                fired = rng.random(len(chance)) < chance
                reward = np.mean(fired == should_fire[row])
                weights[:] += np.outer(rate * (reward - baseline) * (fired - chance), example)
                baseline += (1 - _BASELINE_MEMORY) * (reward - baseline)
            share_wrong = np.mean((scaled_inputs @ weights.T > 0) != should_fire)
            yield share_wrong, share_wrong == 0

    training = run_epochs(
        "reinforcement", learn(), epochs, "a clean pass", "the share of wrong output bits"
    )
    raw_weights = examples.scaler.weights_for_raw_inputs(weights)
    matrix = TrainedMatrix(raw_weights, examples.targets.coding())
    return feedforward_network(examples, [matrix], training)


def anneal(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    hidden: Sequence[int] = (4,),
    activation: ActivationName | None = None,
    step: float = 1.0,
    temperature: float = 0.01,
    cooling: float = 0.97,
    goal: float = 0.004,
    epochs: int = 500,
    read_as: ReadAs = "auto",
    seed: int = 0,
) -> Network:
    """Annealed learning: change one weight at random, and keep it by Metropolis's rule.

    The energy is the mean square error. A change that raises it by ΔE is kept with probability
    exp(−ΔE / T). An epoch tries each weight once, and then T is lowered.

    Args:
        inputs: One example a row.
        targets: Targets or class labels. By default, the inputs' labels.
        hidden: Neurons in each hidden field.
        activation: Of the hidden fields; thresholds work too. By default as for backprop.
        step: The standard deviation of a change.
        temperature: T in the first epoch.
        cooling: Multiplies T after each epoch.
        goal: Stop below this energy.
        epochs: The most epochs.
        read_as: Whether a column of whole numbers holds class labels or values.
        seed: Draws the starting weights and the changes.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.anneal(inputs, ["same", "differ", "differ", "same"])
        >>> crossbar.recall(network, [[1, -1], [-1, -1]]).classes
        ['differ', 'same']
    """
    require_not_negative(step=step, temperature=temperature, cooling=cooling, goal=goal)
    examples = as_examples(inputs, targets, read_as)
    rng = random_stream(seed, "anneal")
    sizes = as_sizes(hidden)
    mlp = MultilayerPerceptron(examples, sizes, activations_for(examples, len(sizes), activation))
    mlp.randomise(rng)
    weights = mlp.parameters

    def mean_square_error() -> float:
        outputs = mlp.forward(mlp.inputs)[-1]
        return float(np.mean((outputs - mlp.targets) ** 2))

    def learn() -> Epochs:
        energy = mean_square_error()
        current_temperature = temperature
        while True:
            for index in rng.permutation(len(weights)):
                old_weight = weights[index]
                weights[index] += step * rng.normal()
                trial_energy = mean_square_error()
                # An exponential draw exceeds ΔE / T with probability exp(−ΔE / T).
                if trial_energy - energy <= current_temperature * rng.exponential():
                    energy = trial_energy
                else:
                    weights[index] = old_weight
            current_temperature *= cooling
            yield energy, energy < goal

    training = run_epochs("anneal", learn(), epochs, "its goal", "the mean square error")
    return feedforward_network(examples, mlp.trained_matrices(), training)
