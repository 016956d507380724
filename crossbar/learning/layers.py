"""A chain of graded layers under training: its weights as one vector, and their gradient."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from crossbar.errors import InputError
from crossbar.learning.examples import Examples, Layer, Scaler
from crossbar.networks.activations import LINEAR, Activation, ActivationName, activation
from crossbar.networks.field import check_size
from crossbar.networks.statistics import OFF_CELL
from crossbar.numeric import Floats

_STRAY = 2.0
"""Against hardware, no weight grows beyond this many times its layer's rms."""


def activations_for(
    examples: Examples,
    hidden_fields: int,
    hidden: ActivationName | Activation | None,
    output: ActivationName | Activation | None = None,
    slope: float = 1.0,
) -> list[Activation]:
    """An activation for each layer. Those that are not named suit the targets' coding."""
    coding = examples.targets.coding()
    binary = coding.two_level and coding.low == 0
    sigmoid = Activation("tanh", 0.0 if binary else -1.0, 1.0, 0.5 * slope)
    inner = activation(hidden, slope) if hidden else sigmoid
    outer = sigmoid if coding.two_level else LINEAR
    if output:
        outer = activation(output, slope)
    return [inner] * hidden_fields + [outer]


def as_sizes(hidden: Sequence[int] | int) -> list[int]:
    """The sizes of the hidden fields; a single number is one field."""
    return [hidden] if isinstance(hidden, int) else list(hidden)


class Chain:
    """Layers whose weights are views of the vector `parameters`.

    It learns from inputs scaled to about ±1, and from graded targets scaled likewise, so that
    one learning rate suits any units. `layers()` folds those scales back into the weights.
    """

    def __init__(
        self,
        examples: Examples,
        hidden: Sequence[int],
        activations: Sequence[Activation],
        given: bool = False,
    ) -> None:
        self.activations = list(activations)
        coding = examples.targets.coding()
        outer = self.activations[-1]
        # Weights that are given for two-level inputs go on exactly as the textbooks have them.
        self._scaler = Scaler() if given and examples.inputs.coding().two_level else examples.scaler
        # Scaling the last weights scales the outputs only if the activation is linear or a ReLU.
        scalable = outer.centre == 0 and {outer.low, outer.high} <= {-np.inf, 0.0, np.inf}
        self._out_scale = 1.0
        if scalable:
            self._out_scale = float(np.abs(examples.targets.values).max()) or 1.0
        self.x = self._scaler(examples.inputs.values)
        self.t = examples.targets.values / self._out_scale
        if coding.two_level and outer.bounded:
            self.t = outer.middle + outer.half_range * examples.targets.bipolar()
        for size in hidden:
            check_size(size, "hidden")
        sizes = [self.x.shape[1], *hidden, self.t.shape[1]]
        self._peaks = [float(np.abs(examples.inputs.values).max()) or 1.0] + [1.0] * len(hidden)
        self._shapes = [(after, before + 1) for before, after in pairwise(sizes)]
        self.parameters = np.zeros(sum(rows * columns for rows, columns in self._shapes))
        self._gradient = np.zeros_like(self.parameters)
        self.weights, self._parts = self._views(self.parameters), self._views(self._gradient)

    def _views(self, vector: Floats) -> list[Floats]:
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        return [
            p.reshape(s) for p, s in zip(np.split(vector, ends[:-1]), self._shapes, strict=True)
        ]

    def randomise(self, rng: np.random.Generator) -> None:
        for weights in self.weights:
            weights[:] = rng.uniform(-1, 1, weights.shape) * np.sqrt(3 / weights.shape[1])

    def start_from(self, layers: Sequence[Layer]) -> None:
        """Take the weights of layers with the same sizes."""
        outputs = len(layers[-1].weights)
        if outputs != self.t.shape[1]:
            raise InputError(
                f"the initial network has {outputs} outputs, but these targets need "
                f"{self.t.shape[1]}"
            )
        for weights, layer in zip(self.weights, layers, strict=True):
            weights[:] = layer.weights
        self.weights[0][:] = self._scaler.unfold(self.weights[0])
        self.weights[-1] /= self._out_scale

    @contextmanager
    def as_programmed(self, levels: int, sigma: float, rng: np.random.Generator) -> Iterator[None]:
        """Round and disturb the weights for a moment, as pairs of cells would.

        A gradient that is taken meanwhile is then applied to the exact weights. Those are kept
        from straying far: the largest sets the size of a level, and of every cell's error.
        """
        if not (levels or sigma):
            yield
            return
        for weights in (each[:, :-1] for each in self.weights):
            limit = _STRAY * np.sqrt(np.mean(weights**2))
            np.clip(weights, -limit, limit, out=weights)
        exact = self.parameters.copy()
        self.weights[0][:] = self._scaler.fold(self.weights[0])
        for layer, peak in zip(self.weights, self._peaks, strict=True):
            # A bias is a row at the inputs' peak, or several alike if it is large.
            largest = np.abs(layer[:, :-1]).max() or 1.0
            rows = max(np.ceil(np.abs(layer[:, -1]).max() / peak / largest), 1)
            units = np.r_[np.full(layer.shape[1] - 1, largest), largest * peak * rows]
            share = layer / units
            if levels:
                share = np.rint(share * (levels - 1)) / (levels - 1)
            if sigma:
                spread = sigma * np.hypot(np.abs(share) + OFF_CELL, OFF_CELL)
                spread[:, -1] /= np.sqrt(rows)
                share += spread * rng.standard_normal(share.shape)
            layer[:] = share * units
        self.weights[0][:] = self._scaler.unfold(self.weights[0])
        yield
        self.parameters[:] = exact

    def forward(self, x: Floats) -> list[Floats]:
        """The states of every layer for scaled inputs (batch, inputs), the inputs first."""
        states = [x]
        for weights, f in zip(self.weights, self.activations, strict=True):
            states.append(f(states[-1] @ weights[:, :-1].T + weights[:, -1]))
        return states

    def gradient(
        self, x: Floats, t: Floats, influence: Callable[[Floats], Floats]
    ) -> tuple[Floats, float]:
        """The batch's mean gradient of Σ ρ(output − target), where ρ′ is `influence`.

        Returns the gradient, which the next call overwrites, and the summed square error.
        """
        states = self.forward(x)
        error = states[-1] - t
        delta = influence(error) / len(x)
        for k in reversed(range(len(self.weights))):
            delta = delta * self.activations[k].derivative(states[k + 1])
            self._parts[k][:, :-1] = delta.T @ states[k]
            self._parts[k][:, -1] = delta.sum(axis=0)
            if k:
                delta = delta @ self.weights[k][:, :-1]
        return self._gradient, float(np.vdot(error, error))

    def layers(self) -> list[Layer]:
        """The layers for the examples in their own units."""
        weights = [each.copy() for each in self.weights]
        weights[0] = self._scaler.fold(weights[0])
        weights[-1] *= self._out_scale
        return list(map(Layer, weights, self.activations))
