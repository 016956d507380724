"""A chain of graded layers under training: its weights as one vector, and their gradient."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from crossbar.errors import InputError
from crossbar.learning.examples import Examples, Layer, Scaler
from crossbar.networks.activations import LINEAR, Activation, ActivationName, activation
from crossbar.networks.field import check_size
from crossbar.networks.network import Network
from crossbar.numeric import Floats

_STRAY = 2.0
"""Against hardware, no weight grows beyond this many times its layer's rms."""
_OFF_CELL = 1 / 9
"""The lowest conductance over the range, for cells with an on/off ratio of 10."""


class Chain:
    """Layers whose weights are views of the vector `parameters`.

    It learns from inputs scaled to about ±1, and from graded targets scaled likewise, so that
    one learning rate suits any units. `layers()` folds those scales back into the weights.
    """

    def __init__(
        self,
        examples: Examples,
        hidden: Sequence[int] | int,
        kinds: tuple[ActivationName | Activation | None, ActivationName | Activation | None],
        slope: float | None,
        given: bool = False,
    ) -> None:
        hidden = [hidden] if isinstance(hidden, int) else hidden
        coding = examples.targets.coding()
        binary = coding.two_level and coding.low == 0
        usual = Activation(
            "tanh", 0.0 if binary else -1.0, 1.0, 0.5 * (1.0 if slope is None else slope)
        )
        inner, outer = (
            kind and activation(kind, 1.0 if slope is None else slope) for kind in kinds
        )
        outer = outer or (usual if coding.two_level else LINEAR)
        self.activations = [inner or usual] * len(hidden) + [outer]
        # Weights that are given for two-level inputs go on exactly as the textbooks have them.
        self._scaler = Scaler() if given and examples.inputs.coding().two_level else examples.scaler
        self._out_scale = (
            1.0 if outer.bounded else float(np.abs(examples.targets.values).max()) or 1.0
        )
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

    def start_from(self, network: Network) -> None:
        """Take the weights of a chain of fields with the same sizes."""
        found = [
            np.c_[weights, field.bias]
            for field in network.updating
            for _, weights in network.incoming(field.name)
        ]
        if [each.shape for each in found] != self._shapes:
            raise InputError("the initial network's layers differ in size; check hidden")
        for weights, given in zip(self.weights, found, strict=True):
            weights[:] = given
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
                spread = sigma * np.hypot(np.abs(share) + _OFF_CELL, _OFF_CELL)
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
