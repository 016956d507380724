"""The training loop that every iterative rule shares."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.network import Training
from crossbar.networks.rules.synapses import EXACT, Substrate
from crossbar.numeric import Ints

MAX_EPOCHS = 1_000_000
_DIVERGED_ERROR = 1e100

Epochs = Iterator[tuple[float, bool]]
"""A rule at work. After each epoch it yields its error, and whether it has reached its goal."""


def run_epochs(
    rule: str,
    learning: Epochs,
    max_epochs: int,
    goal: str,
    measure: str,
    substrate: Substrate = EXACT,
) -> Training:
    """Run a rule until it reaches its goal or its limit, and record which.

    Args:
        rule: The rule's name.
        learning: The rule at work. It changes its own weights as it is advanced.
        max_epochs: The limit.
        goal: What the summary calls the goal, such as "a clean pass".
        measure: What the summary calls the error, such as "the mean square error".
        substrate: Hears of each epoch.
    """
    if not 1 <= max_epochs <= MAX_EPOCHS:
        raise InputError(f"epochs must be from 1 to {MAX_EPOCHS}, not {max_epochs}")
    history = []
    reached = False
    with np.errstate(over="ignore", invalid="ignore"):
        for error, reached in islice(learning, max_epochs):
            if not abs(error) < _DIVERGED_ERROR:  # written this way to catch NaN too
                raise SimulationError(f"{rule} diverged; lower the learning rate")
            history.append(float(error))
            substrate.record(len(history), history[-1])
            if reached or len(history) >= substrate.most_epochs:
                break
    ending = f"reached {goal} in" if reached else f"did not reach {goal} by"
    summary = f"{ending} epoch {len(history)}; {measure} is {history[-1]:.3g}"
    return Training(rule, bool(reached), summary, tuple(history))


def presentation_order(count: int, shuffle: bool, rng: np.random.Generator) -> Ints:
    """The order of the examples in one epoch, (count,)."""
    return rng.permutation(count) if shuffle else np.arange(count)
