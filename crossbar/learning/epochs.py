"""The loop that every iterative rule shares."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.network import Training
from crossbar.numeric import Ints

MAX_EPOCHS = 1_000_000

Epochs = Iterator[tuple[float, bool]]
"""A rule at work. After each epoch it yields its error, and whether it has reached its goal."""


def train(rule: str, steps: Epochs, epochs: int, goal: str, measure: str) -> Training:
    """Run a rule until it reaches its goal or its limit, and record which."""
    if not 1 <= epochs <= MAX_EPOCHS:
        raise InputError(f"epochs must be from 1 to {MAX_EPOCHS}, not {epochs}")
    history, reached = [], False
    with np.errstate(over="ignore", invalid="ignore"):
        for error, reached in islice(steps, epochs):
            if not abs(error) < 1e100:
                raise SimulationError(f"{rule} diverged; lower the learning rate")
            history.append(float(error))
            if reached:
                break
    ending = f"reached {goal} in" if reached else f"did not reach {goal} by"
    summary = f"{ending} epoch {len(history)}; {measure} is {history[-1]:.3g}"
    return Training(rule, bool(reached), summary, tuple(history))


def presentation(count: int, shuffle: bool, rng: np.random.Generator) -> Ints:
    """The order of the examples in one epoch."""
    return rng.permutation(count) if shuffle else np.arange(count)
