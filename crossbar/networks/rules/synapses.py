"""Where a rule's weights live while it learns.

A rule that a crossbar can do in place reads and changes its weights only through `Synapses`. So it
states its update once, and a `Substrate` decides whether that is exact or is done by a chip.
"""

from math import inf
from typing import Protocol

import numpy as np

from crossbar.networks.links import ALL
from crossbar.networks.rules.scaling import InputScaler
from crossbar.numeric import Floats, Ints

UNSCALED = InputScaler()


class Synapses(Protocol):
    """A matrix of weights, (neurons, inputs + 1) with the biases last, in the rule's own units."""

    @property
    def values(self) -> Floats:
        """The weights as they are, for the result and to tell when to stop. No update uses them."""

    def forward(self, inputs: Floats) -> Floats:
        """The net inputs, (batch, neurons), for inputs (batch, inputs)."""

    def backward(self, errors: Floats) -> Floats:
        """Errors (batch, neurons) times the weights: (batch, inputs)."""

    def read(self, neurons: Ints | slice = ALL) -> Floats:
        """Some neurons' weights, as reading them finds them."""

    def add_outer(
        self, post: Floats, pre: Floats, rate: float, on_bias: Floats | float = 1.0
    ) -> None:
        """Add rate · postᵀ pre, which an array does for all its cells at once.

        Args:
            post, pre: (batch, neurons) and (batch, inputs).
            on_bias: what stands in `pre` for the biases; a scalar, or (batch,).
        """

    def add(self, change: Floats) -> None:
        """Add any other change, which has the weights' shape."""

    def declare_gain(self, gain: float) -> None:
        """Say what the trained network multiplies these weights by, if that is not 1."""


class ExactSynapses:
    """The weights as an array, which they change in place."""

    def __init__(self, weights: Floats, self_connections: bool = True) -> None:
        self.values = weights
        self.gain = 1.0
        self.self_connections = self_connections

    def forward(self, inputs: Floats) -> Floats:
        # One product, as adding the biases afterwards would round a tie another way.
        return np.hstack([inputs, np.ones((len(inputs), 1))]) @ self.values.T

    def backward(self, errors: Floats) -> Floats:
        return errors @ self.values[:, :-1]

    def read(self, neurons: Ints | slice = ALL) -> Floats:
        return self.values[neurons].copy()

    def add_outer(
        self, post: Floats, pre: Floats, rate: float, on_bias: Floats | float = 1.0
    ) -> None:
        self.add(outer_sum(rate * post, pre, on_bias))

    def add(self, change: Floats) -> None:
        self.values += change
        if not self.self_connections:
            np.fill_diagonal(self.values, 0)

    def declare_gain(self, gain: float) -> None:
        self.gain = gain


def outer_sum(post: Floats, pre: Floats, on_bias: Floats | float = 1.0) -> Floats:
    """postᵀ pre, (neurons, inputs + 1), with the arguments of `Synapses.add_outer`."""
    total = np.empty((post.shape[1], pre.shape[1] + 1))
    np.matmul(post.T, pre, out=total[:, :-1])
    total[:, -1] = (post.T * on_bias).sum(axis=1)
    return total


class Substrate:
    """Gives a rule its synapses, and hears how it gets on. This one is exact, and keeps nothing.

    Attributes:
        instalments: the most parts in which a memory stores its patterns.
        most_epochs: a limit beside the rule's own.
    """

    instalments = 1
    most_epochs = inf

    def synapses(
        self, start: Floats, scaler: InputScaler = UNSCALED, self_connections: bool = True
    ) -> Synapses:
        """Those of the next connection of the network that the rule returns.

        Args:
            start: their first values, which they may change in place.
            scaler: what makes the rule's inputs of the network's.
            self_connections: False leaves the diagonal at zero.
        """
        return ExactSynapses(start, self_connections)

    def record(self, done: int, error: float | None = None) -> None:
        """The rule has run so many epochs and has this error; or has stored so many patterns."""


EXACT = Substrate()
