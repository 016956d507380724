"""The Madaline, and its two training rules MRI and MRII.

As in the textbooks, x holds the augmented inputs, (examples, inputs + 1), and t the targets as ±1,
(examples, outputs). The Adalines' weights are (outputs, hidden, inputs + 1).
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.activations import SIGN
from crossbar.networks.field import check_size
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.epochs import Epochs, presentation_order, run_epochs
from crossbar.networks.rules.examples import as_examples, augmented
from crossbar.networks.rules.feedforward import TrainedMatrix, feedforward_network
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.targets import Targets
from crossbar.numeric import (
    Floats,
    Ints,
    finite,
    random_stream,
    require_choice,
    require_not_negative,
)

_CORRECTION = 0.75
"""The share of the longest input's error that the default step removes."""
_START_RANGE = 0.2
"""Random starting weights lie within ± this, divided by the length of the longest input."""


def madaline(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    rule: Literal["mri", "mrii"] = "mri",
    hidden: int = 2,
    rate: float | None = None,
    band: float = 0.25,
    initial: ArrayLike | None = None,
    epochs: int = 1000,
    shuffle: bool = False,
    seed: int = 0,
) -> Network:
    """The Madaline: hidden Adalines under a fixed OR, one such group for each output.

    On an error MRI moves the unit nearest zero towards +1, or every positive unit towards −1.
    MRII flips the units within the band on trial, nearest zero first, and adapts one whose flip
    lowers the error. If a whole epoch finds no such flip, it starts again from new weights.

    Args:
        inputs: One example a row.
        targets: Two-level targets or class labels. By default, the inputs' labels.
        rule: Which of the two Madaline rules.
        hidden: Adalines for each output.
        rate: The step α. By default the inputs are scaled, and a step takes a net input most of
            the way to its target.
        band: MRII tries only units whose net input is smaller than this.
        initial: Starting weights, the bias last, for each Adaline in turn. By default, random.
        epochs: The most passes over the examples.
        shuffle: Present the examples in a new random order each epoch.
        seed: Draws the starting weights and that order.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.madaline(inputs, [[-1], [1], [1], [-1]])
        >>> crossbar.recall(network, inputs).outputs.tolist()
        [[-1.0], [1.0], [1.0], [-1.0]]
    """
    require_choice("Madaline rule", rule, Literal["mri", "mrii"])
    require_not_negative(rate=rate or 0, band=band)
    examples = as_examples(inputs, targets)
    rng = random_stream(seed, "madaline")
    scaler = examples.scaler if rate is None and initial is None else InputScaler()
    x = augmented(scaler.scale(examples.inputs.values))
    t = examples.targets.bipolar()
    outputs = t.shape[1]
    check_size(hidden * outputs, "hidden")
    shape = (outputs, hidden, x.shape[1])
    longest_squared = (x**2).sum(axis=1).max()
    step = _CORRECTION / longest_squared if rate is None else rate

    def random_weights() -> Floats:
        return rng.uniform(-_START_RANGE, _START_RANGE, shape) / np.sqrt(longest_squared)

    weights = random_weights() if initial is None else _given_weights(initial, shape)

    def present(row: int) -> bool:
        """Adapt the Adalines under each output that is wrong, and say whether any moved."""
        moved = False
        nets = weights @ x[row]
        fired = (nets > 0).any(axis=1)
        for output in np.flatnonzero(fired != (t[row] > 0)):
            target = t[row, output]
            if rule == "mri":
                units = _mri_units(nets[output], target)
            else:
                units = _mrii_units(nets[output], target, band)
            weights[output, units] += np.outer(step * (target - nets[output, units]), x[row])
            moved |= units.size > 0
        return moved

    def learn() -> Epochs:
        while True:
            moved = False
            for row in presentation_order(len(x), shuffle, rng):
                moved |= present(row)
            fired = (weights @ x.T > 0).any(axis=1).T
            share_wrong = float(np.mean((t > 0) != fired))
            yield share_wrong, share_wrong == 0
            if not moved:
                weights[:] = random_weights()

    training = run_epochs(
        "madaline", learn(), epochs, "a clean pass", "the share of wrong output bits"
    )
    adalines = scaler.weights_for_raw_inputs(weights.reshape(-1, x.shape[1]))
    matrices = [
        TrainedMatrix(adalines, SIGN),
        TrainedMatrix(_or_weights(outputs, hidden), examples.targets.coding()),
    ]
    return feedforward_network(examples, matrices, training)


def _given_weights(initial: ArrayLike, shape: tuple[int, int, int]) -> Floats:
    weights = finite(initial, "initial", copy=True)
    if weights.size != np.prod(shape):
        raise InputError(f"initial needs {np.prod(shape)} weights, not {weights.size}")
    return weights.reshape(shape)


def _mri_units(nets: Floats, target: float) -> Ints:
    """The units that MRI adapts under a wrong OR, from their net inputs, (hidden,)."""
    if target > 0:
        nearest_zero_first = np.argsort(np.abs(nets))
        return nearest_zero_first[:1]
    return np.flatnonzero(nets > 0)


def _mrii_units(nets: Floats, target: float, band: float) -> Ints:
    """The unit, if any, that MRII adapts: the first within the band whose flip corrects the OR."""
    nearest_zero_first = np.argsort(np.abs(nets))
    within_band = np.abs(nets[nearest_zero_first]) < band
    for unit in nearest_zero_first[within_band]:
        fired = nets > 0
        fired[unit] = not fired[unit]
        if fired.any() == (target > 0):
            return np.array([unit])
    return np.array([], dtype=np.int64)


def _or_weights(outputs: int, hidden: int) -> Floats:
    """Weights, (outputs, outputs · hidden + 1), that make each output the OR of its own units.

    The net input is −½ when all those units are at −1, and each unit at +1 adds 1 to it.
    """
    weights = np.kron(np.eye(outputs), np.full(hidden, 0.5))
    biases = np.full(outputs, (hidden - 1) / 2)
    return np.c_[weights, biases]
