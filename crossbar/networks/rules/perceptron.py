"""Rosenblatt's perceptron, and Gallant's pocket for classes that cannot be separated."""

import numpy as np

from crossbar.networks.activations import LINEAR
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.epochs import Epochs, presentation_order, run_epochs
from crossbar.networks.rules.examples import Examples, as_examples
from crossbar.networks.rules.feedforward import TrainedMatrix, feedforward_network
from crossbar.networks.rules.synapses import EXACT, Substrate
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, Ints, random_stream, require_not_negative


def perceptron(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    rate: float = 1.0,
    dead_zone: float = 0.0,
    batch: bool = False,
    epochs: int = 1000,
    shuffle: bool = False,
    seed: int = 0,
    substrate: Substrate = EXACT,
) -> Network:
    """The perceptron: on an error, v ← v + rate · target · input, from zero weights.

    With more than two classes, the right class moves towards the input and its strongest rival
    away, and the largest output wins. The history is the perceptron criterion: the sum of the
    misclassified examples' distances from the boundary, in units of net input.

    Args:
        inputs: One example a row.
        targets: Two-level targets or class labels. By default, the inputs' labels.
        rate: How far each mistake moves the weights. Alone it only scales them; try changing it
            beside a dead zone.
        dead_zone: An example counts as a mistake unless it is on the right side by more than this.
            Try 5 to 50: the margin lets the circuit stand larger errors.
        batch: Add up the corrections and apply them once an epoch, so that their order has no say.
        epochs: The most passes over the examples. Raise it if the error is still falling.
        shuffle: Present the examples in a new random order each epoch.
        seed: Another number gives another random order.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.perceptron(inputs, [[1], [-1], [-1], [-1]])
        >>> network.connections[0].weights.tolist(), network["y"].bias.tolist()
        ([[1.0, 1.0]], [-1.0])
    """
    require_not_negative(rate=rate, dead_zone=dead_zone)
    examples = as_examples(inputs, targets)
    learner = _Perceptron(examples, rate, dead_zone, substrate)
    rng = random_stream(seed, "perceptron")

    def learn() -> Epochs:
        while True:
            order = presentation_order(len(examples), shuffle, rng)
            batch_size = len(examples) if batch else 1
            criterion = 0.0
            clean_pass = True
            for rows in order.reshape(-1, batch_size):
                directions, distance = learner.errors(rows)
                if directions.any():
                    learner.correct(rows, directions)
                    criterion += distance
                    clean_pass = False
            yield criterion, clean_pass

    training = run_epochs("perceptron", learn(), epochs, "a clean pass", "the criterion", substrate)
    return _network(examples, learner.synapses.values, training)


def pocket(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    rate: float = 1.0,
    ratchet: bool = True,
    epochs: int = 200,
    seed: int = 0,
) -> Network:
    """Gallant's pocket: a perceptron that keeps the weights with the longest run of right answers.

    Examples are drawn at random. The history is the share that the pocket gets wrong.

    Args:
        inputs: One example a row.
        targets: Two-level targets or class labels. By default, the inputs' labels.
        rate: The step c.
        ratchet: Replace the pocket only by weights that also get more examples right.
        epochs: The number of draws, in multiples of the number of examples.
        seed: Draws the examples.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.pocket(inputs, [[-1], [1], [1], [-1]])
        >>> network.training.history[-1]  # no line gets more than three of XOR's four right
        0.25
    """
    require_not_negative(rate=rate)
    examples = as_examples(inputs, targets)
    learner = _Perceptron(examples, rate, dead_zone=0.0, substrate=EXACT)
    rng = random_stream(seed, "pocket")
    pocket_weights = learner.synapses.values.copy()

    def learn() -> Epochs:
        pocket_run = 0
        pocket_error = 1.0
        run = 0
        error = None  # of the current weights; it takes a whole pass, so it is found on demand
        while True:
            for rows in rng.integers(len(examples), size=(len(examples), 1)):
                directions, _ = learner.errors(rows)
                if directions.any():
                    learner.correct(rows, directions)
                    run = 0
                    error = None
                    continue
                run += 1
                if run <= pocket_run:
                    continue
                if error is None:
                    error = learner.share_wrong()
                if error < pocket_error or not ratchet:
                    pocket_weights[:] = learner.synapses.values
                    pocket_error = error
                    pocket_run = run
            yield pocket_error, pocket_error == 0

    training = run_epochs("pocket", learn(), epochs, "a clean pass", "the share of errors")
    return _network(examples, pocket_weights, training)


class _Perceptron:
    """A perceptron under training, with weights (outputs, inputs + 1).

    Its outputs are independent thresholds; or, for more than two classes, they compete.
    """

    def __init__(
        self, examples: Examples, rate: float, dead_zone: float, substrate: Substrate
    ) -> None:
        self._rate = rate
        self._dead_zone = dead_zone
        self._multiclass = examples.multiclass
        self._inputs = examples.inputs.values
        self._targets = examples.targets.bipolar()
        self.synapses = substrate.synapses(
            np.zeros((examples.targets.size, examples.inputs.size + 1))
        )

    def errors(self, rows: Ints) -> tuple[Floats, float]:
        """Test the examples with these indices.

        Returns:
            The direction in which each net input must move, (rows, outputs), as +1, −1 or 0;
            and the perceptron criterion of these examples.
        """
        nets = self.synapses.forward(self._inputs[rows])
        targets = self._targets[rows]
        if self._multiclass:
            right_class = targets > 0
            strongest_rival = np.where(right_class, -np.inf, nets).argmax(axis=1)
            directions = right_class - np.eye(targets.shape[1])[strongest_rival]
            margins = (nets * directions).sum(axis=1, keepdims=True)
        else:
            directions = targets
            margins = nets * directions
        wrong = margins <= self._dead_zone
        criterion = float(np.maximum(-margins, 0).sum())
        return directions * wrong, criterion

    def correct(self, rows: Ints, directions: Floats) -> None:
        """Apply the perceptron rule, with the directions that `errors` gave for these rows."""
        self.synapses.add_outer(directions, self._inputs[rows], self._rate)

    def share_wrong(self) -> float:
        """The share of all examples that have a wrong output."""
        directions, _ = self.errors(np.arange(len(self._inputs)))
        return float(directions.any(axis=1).mean())


def _network(examples: Examples, weights: Floats, training: Training) -> Network:
    activation = LINEAR if examples.multiclass else examples.targets.coding()
    return feedforward_network(examples, [TrainedMatrix(weights, activation)], training)
