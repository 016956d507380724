"""Widrow and Hoff's Adaline, and the Wiener solution that it tends to.

As in the textbooks, x holds the inputs, (examples, inputs), and t the targets,
(examples, outputs). Weights are (outputs, inputs + 1).
"""

import numpy as np

from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.epochs import Epochs, presentation_order, run_epochs
from crossbar.networks.rules.examples import Examples, ReadAs, as_examples, augmented
from crossbar.networks.rules.feedforward import Output, feedforward_network, output_matrix
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.rules.synapses import EXACT, Substrate
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, random_stream, require_not_negative

_FIRST_CORRECTION = 0.5
"""The share of the longest input's error that the default step removes in the first epoch."""
_HALVING_EPOCHS = 20
"""The default step falls as 1 / epoch, and is down to half after this many."""


def wiener(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    output: Output = "auto",
    read_as: ReadAs = "auto",
) -> Network:
    """The Wiener solution Rw = q: the least-squares weights and bias that an Adaline tends to.

    Args:
        inputs: One example a row.
        targets: Targets or class labels. By default, the inputs' labels.
        output: Linear outputs are the weighted sums, and threshold rounds them to the targets'
            levels. Auto rounds two-level targets.
        read_as: Whether a column of whole numbers holds class labels or values.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.wiener(inputs, [[1], [-1], [-1], [-1]])
        >>> network.connections[0].weights.round(3).tolist()
        [[0.5, 0.5]]
    """
    examples = as_examples(inputs, targets, read_as)
    weights = _wiener_weights(examples)
    error = _mean_square_error(examples, weights)
    training = Training("wiener", True, f"the mean square error is {error:.3g}", (error,))
    return feedforward_network(examples, [output_matrix(examples, weights, output)], training)


def adaline(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    rate: float | None = None,
    tolerance: float = 1e-3,
    epochs: int = 1000,
    output: Output = "auto",
    read_as: ReadAs = "auto",
    shuffle: bool = False,
    seed: int = 0,
    substrate: Substrate = EXACT,
) -> Network:
    """The Adaline: w ← w + rate · (target − net) · input, from zero weights.

    Args:
        inputs: One example a row.
        targets: Targets or class labels. By default, the inputs' labels.
        rate: How far each example moves the weights. By default the inputs are scaled, and a safe
            step shrinks as it learns. Try 0.005; much more than 1 / inputs diverges.
        tolerance: Stop when the error is this close to the least possible, as a share of the
            targets' variance. Try 0.05 to stop sooner.
        epochs: The most passes over the examples. Raise it if the error is still falling.
        output: Linear, or rounded to the targets' levels; auto rounds two-level targets.
        read_as: Whether a column of whole numbers holds class labels or values.
        shuffle: Present the examples in a new random order each epoch.
        seed: Another number gives another random order.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> network = crossbar.adaline([[0.0], [1.0], [2.0]], [[0.5], [2.5], [4.5]], tolerance=1e-8)
        >>> crossbar.recall(network, [[1.5]]).outputs.round(2).tolist()
        [[3.5]]
    """
    require_not_negative(rate=rate or 0, tolerance=tolerance)
    examples = as_examples(inputs, targets, read_as)
    rng = random_stream(seed, "adaline")
    scaler = examples.scaler if rate is None else InputScaler()
    x = scaler.scale(examples.inputs.values)
    t = examples.targets.values
    synapses = substrate.synapses(np.zeros((t.shape[1], x.shape[1] + 1)), scaler)

    least_error = _mean_square_error(examples, _wiener_weights(examples))
    target_power = np.var(t) or np.mean(t**2)  # constant targets have no variance
    goal = least_error + tolerance * target_power
    stable_step = _FIRST_CORRECTION / (augmented(x) ** 2).sum(axis=1).max()

    def learn() -> Epochs:
        for epoch in range(epochs):
            step = stable_step / (1 + epoch / _HALVING_EPOCHS) if rate is None else rate
            for row in presentation_order(len(x), shuffle, rng):
                example = x[row, None]
                synapses.add_outer(t[row] - synapses.forward(example), example, step)
            error = float(np.mean((synapses.forward(x) - t) ** 2))
            yield error, error <= goal

    training = run_epochs(
        "adaline", learn(), epochs, "the Wiener solution", "the mean square error", substrate
    )
    matrix = output_matrix(examples, scaler.weights_for_raw_inputs(synapses.values), output)
    return feedforward_network(examples, [matrix], training)


def _wiener_weights(examples: Examples) -> Floats:
    solution, *_ = np.linalg.lstsq(examples.augmented_inputs, examples.targets.values)
    return solution.T.astype(float)


def _mean_square_error(examples: Examples, weights: Floats) -> float:
    errors = examples.augmented_inputs @ weights.T - examples.targets.values
    return float(np.mean(errors**2))
