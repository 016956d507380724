"""A model's tensors, traced back to the neurons that they come from.

Reshaping only moves indices, and scaling only changes two arrays beside them. So batch
normalisation, biases and changes of layout cost nothing: they end up in the nearest weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.field import MAX_FIELD, check_size
from crossbar.networks.links import Operation
from crossbar.numeric import Floats, Ints, finite

MAX_WEIGHTS = 2**26


class Term(NamedTuple):
    """Weights (channels, patch size) on patches (positions, patch size) of a layer."""

    source: "Layer"
    patches: Ints
    weights: Floats


class Step(NamedTuple):
    """A digital step on patches (size, patch size) of a layer, with its gains (size,)."""

    source: "Layer"
    operation: Operation
    patches: Ints
    gain: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """A field that is still being built. With neither terms nor a step, it is the input."""

    bias: Floats
    terms: tuple[Term, ...] = ()
    step: Step | None = None
    activation: Activation = LINEAR

    @property
    def open(self) -> bool:
        """Whether what follows can still become a part of it."""
        return bool(self.terms or self.step) and self.activation == LINEAR

    @property
    def sources(self) -> list["Layer"]:
        return [self.step.source] if self.step else [term.source for term in self.terms]


@dataclass(frozen=True, eq=False)
class Tensor:
    """scale · layer[index] + shift, all of one shape. Padding has an index of −1 and no scale."""

    layer: Layer
    index: Ints
    scale: Floats
    shift: Floats

    @classmethod
    def of(cls, layer: Layer, shape: Sequence[int]) -> "Tensor":
        """A layer's neurons, in order."""
        index = np.arange(len(layer.bias)).reshape(shape)
        return cls(layer, index, np.ones(index.shape), np.zeros(index.shape))

    @classmethod
    def input(cls, shape: Sequence[int]) -> "Tensor":
        check_size(prod(shape), "the input", MAX_FIELD)
        return cls.of(Layer(np.zeros(prod(shape))), shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    @property
    def places(self) -> Ints:
        """The number of each element."""
        return np.arange(self.index.size).reshape(self.shape)

    def moved(self, move: Callable[[Ints], Any], padding: float = 0.0) -> "Tensor":
        """The elements whose numbers `move` makes of `places`; −1 stands for `padding`."""
        places = np.asarray(move(self.places))
        check_size(places.size, "a tensor", MAX_FIELD)
        index, scale, shift = (
            np.append(values, fill)[places]
            for values, fill in ((self.index, -1), (self.scale, 0), (self.shift, padding))
        )
        return Tensor(self.layer, index, scale, shift)

    def affine(self, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> "Tensor":
        """scale · self + shift."""
        a, b = finite(scale, "a factor"), finite(shift, "a bias")
        if prod(shape := np.broadcast_shapes(self.shape, a.shape, b.shape)) != self.index.size:
            raise InputError(f"a constant would spread a tensor {self.shape} to {shape}")
        own = self.moved(lambda places: places.reshape(shape))
        return replace(own, scale=a * own.scale, shift=a * own.shift + b)

    def activated(self, activation: Activation) -> "Tensor":
        folded = self._folded()
        if not (folded and folded.layer.open):
            folded = self._digital()
        return replace(folded, layer=replace(folded.layer, activation=activation))

    def weighted(self, patches: Ints, weights: Floats) -> "Tensor":
        """A product (channels, positions) of `weights` and the numbered elements; −1 for a zero."""
        check_size(len(patches) * len(weights), "a layer", MAX_FIELD)
        if weights.shape[1] != patches.shape[1]:
            raise InputError(f"weights for {weights.shape[1]} inputs meet {patches.shape[1]}")
        index, scale, shift = self._patches(patches)
        factor = _common(scale.T, (index >= 0).T)
        if factor is None:
            return self._digital().weighted(patches, weights)
        term = Term(self.layer, index, finite(weights, "the weights") * factor)
        return Tensor.of(Layer((weights @ shift.T).ravel(), (term,)), (len(weights), -1))

    def times(self, weights: Floats) -> "Tensor":
        """self @ weights, for weights (inputs, outputs)."""
        product = self.weighted(self.places.reshape(-1, self.shape[-1]), weights.T)
        return product.moved(lambda places: places.T.reshape(*self.shape[:-1], -1))

    def pooled(self, operation: Operation, patches: Ints, gain: ArrayLike = 1.0) -> "Tensor":
        """A digital step on patches (..., patch size) of the numbered elements; −1 for none."""
        own, rows = self._folded() or self, patches.reshape(-1, patches.shape[-1])
        index, scale, shift = own._patches(rows)
        a, b = _common(scale, rows >= 0), _common(shift, rows >= 0)
        if a is None or b is None or a.min() <= 0 or ("softmax" in operation and not own._plain):
            return self._digital().pooled(operation, patches, gain)
        gains = np.broadcast_to(gain, patches.shape[:-1]).ravel().astype(float)
        bias = gains * (b if operation == "max" else shift.sum(axis=1))
        layer = Layer(bias, step=Step(own.layer, operation, index, gains * a))
        return Tensor.of(layer, patches.shape[:-1])

    def softmax(self, operation: Operation = "softmax") -> "Tensor":
        return self.pooled(operation, self.places[..., None])

    def plus(self, other: "Tensor") -> "Tensor":
        """The sum of two computed tensors, as at the end of a skip connection."""
        if self.shape != other.shape:
            raise InputError(f"tensors {self.shape} and {other.shape} differ in shape")
        first, second = self._on_array(), other._on_array()
        if second and not first:
            return other.plus(self)
        if not first:
            channels = self.places.reshape(self.shape[:2][-1], -1)
            first = self._passed(channels).moved(lambda places: places.reshape(self.shape))
        positions = len(first.layer.terms[0].patches)
        if not (
            second
            and len(second.layer.terms[0].patches) == positions
            and np.array_equal(second.index, first.index)
        ):
            second = other._passed(np.argsort(first.index, axis=None).reshape(-1, positions))
        a, b = first.layer, second.layer
        return replace(first, layer=Layer(a.bias + b.bias, a.terms + b.terms))

    def finished(self) -> Layer:
        """A layer whose neurons are this tensor's elements, in order."""
        own = self._folded()
        whole = own and np.array_equal(own.index.ravel(), np.arange(len(own.layer.bias)))
        return (own if own and whole else self._digital()).layer

    @property
    def _plain(self) -> bool:
        return bool((self.scale == 1).all() and not self.shift.any())

    def _patches(self, patches: Ints) -> tuple[Ints, Floats, Floats]:
        index = np.append(self.index, -1)[patches]
        return index, np.append(self.scale, 0)[patches], np.append(self.shift, 0)[patches]

    def _passed(self, channels: Ints) -> "Tensor":
        """The numbered elements, (channels, positions), through weights of 1."""
        if len(channels) ** 2 > MAX_WEIGHTS:
            raise InputError(f"a skip connection would need over {MAX_WEIGHTS} weights")
        return self.weighted(channels.T, np.eye(len(channels)))

    def _on_array(self) -> "Tensor | None":
        """The same, if it is just the sums of an array, each once."""
        own = self._folded()
        return own if own and own.layer.open and own.layer.terms and own._complete else None

    @property
    def _complete(self) -> bool:
        return np.array_equal(np.sort(self.index, axis=None), np.arange(len(self.layer.bias)))

    def _folded(self) -> "Tensor | None":
        """The same with its scale and shift moved into its layer, if that can take them."""
        if self._plain:
            return self
        layer, order = self.layer, np.argsort(self.index, axis=None)
        if not (layer.open and self._complete):
            return None
        scale, shift = self.scale.ravel()[order], self.shift.ravel()[order]
        if layer.step:
            layer = replace(layer, step=layer.step._replace(gain=layer.step.gain * scale))
        else:
            by_channel = scale.reshape(len(layer.terms[0].weights), -1)
            if np.ptp(by_channel, axis=1).any():
                return None
            terms = (
                each._replace(weights=each.weights * by_channel[:, :1]) for each in layer.terms
            )
            layer = replace(layer, terms=tuple(terms))
        layer = replace(layer, bias=layer.bias * scale + shift)
        return Tensor(layer, self.index, np.ones(self.shape), np.zeros(self.shape))

    def _digital(self) -> "Tensor":
        """The same, from a digital step that does the scaling."""
        step = Step(self.layer, "sum", np.maximum(self.index, 0).reshape(-1, 1), self.scale.ravel())
        return Tensor.of(Layer(self.shift.ravel(), step=step), self.shape)


def _common(values: Floats, counted: np.ndarray) -> Floats | None:
    """For each row, the one value that its counted entries share; None if some row has two."""
    first = np.take_along_axis(values, counted.argmax(axis=1, keepdims=True), axis=1)
    return first[:, 0] if ((values == first) | ~counted).all() else None
