"""A model's tensors, traced back to the neurons that they come from.

A traced tensor holds no values. For each of its elements it holds the number of a neuron, a scale
and a shift. Reshaping only moves those about, and scaling only changes the scale and the shift.
So batch normalisation, biases and transposes cost nothing: they are folded into the nearest
weights.

Elements are numbered in row-major order. A patch is a list of the elements, or of the neurons,
that one result is computed from, such as those under a convolution's kernel at one position.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.activations import Activation
from crossbar.networks.field import MAX_FIELD, check_size
from crossbar.networks.importers.traced_fields import DigitalStep, Product, TracedField
from crossbar.networks.operations import Operation
from crossbar.numeric import Floats, Ints, finite

MAX_WEIGHTS = 2**26
PADDING = -1
"""Stands in place of the number of an element or a neuron where there is none."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """The values scale · states[neurons] + shift, where the states are those of `field`.

    The three arrays have the tensor's shape. An element of padding has the neuron `PADDING`, a
    scale of 0, and its value as its shift.
    """

    field: TracedField
    neurons: Ints
    scale: Floats
    shift: Floats

    @classmethod
    def of(cls, field: TracedField, shape: Sequence[int]) -> "Tensor":
        """The states of a field's neurons, in order."""
        neurons = np.arange(field.size).reshape(shape)
        return cls(field, neurons, np.ones(neurons.shape), np.zeros(neurons.shape))

    @classmethod
    def input(cls, shape: Sequence[int]) -> "Tensor":
        """A model's input, from which tracing starts."""
        check_size(prod(shape), "the input", MAX_FIELD)
        return cls.of(TracedField(np.zeros(prod(shape))), shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.neurons.shape

    @property
    def size(self) -> int:
        return self.neurons.size

    @property
    def elements(self) -> Ints:
        """The number of each element, in an array of the tensor's shape."""
        return np.arange(self.size).reshape(self.shape)

    def rearranged(self, rearrange: Callable[[Ints], Any], pad_value: float = 0.0) -> "Tensor":
        """The tensor after an operation that only moves, repeats, drops or pads its elements.

        Args:
            rearrange: does that operation to the array `elements`.
            pad_value: the value wherever `rearrange` puts `PADDING`.
        """
        elements = np.asarray(rearrange(self.elements))
        check_size(elements.size, "a tensor", MAX_FIELD)
        return self._gathered(elements, pad_value)

    def reshaped(self, shape: Sequence[int]) -> "Tensor":
        return self.rearranged(lambda elements: elements.reshape(shape))

    def affine(self, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> "Tensor":
        """scale · self + shift, for constants that broadcast to this tensor's elements."""
        factor = finite(scale, "a factor")
        bias = finite(shift, "a bias")
        shape = np.broadcast_shapes(self.shape, factor.shape, bias.shape)
        if prod(shape) != self.size:
            raise InputError(f"a constant would spread a tensor {self.shape} to {shape}")
        tensor = self.reshaped(shape)  # Broadcasting may add axes of length 1.
        return replace(tensor, scale=factor * tensor.scale, shift=factor * tensor.shift + bias)

    def activated(self, activation: Activation) -> "Tensor":
        """The activation of each element. It joins the tensor's own field where it can."""
        tensor = self._folded()
        if tensor is None or not tensor.field.is_linear_result:
            tensor = self._scaled_digitally()
        return replace(tensor, field=replace(tensor.field, activation=activation))

    def weighted(self, patches: Ints, weights: Floats) -> "Tensor":
        """The weighted sums of patches of this tensor, (channels, positions).

        Args:
            patches: (*positions on each axis, patch size), numbers of elements. `PADDING` stands
                for a zero. A dense layer's one patch has no axis of positions.
            weights: (channels, patch size).
        """
        rows = patches.reshape(-1, patches.shape[-1])
        check_size(len(rows) * len(weights), "a layer", MAX_FIELD)
        if weights.shape[1] != rows.shape[1]:
            raise InputError(f"weights for {weights.shape[1]} inputs meet {rows.shape[1]}")
        inputs = self._gathered(rows)
        # A weight can take in its input's scale only if that is the same at every position.
        scale = _common_value(inputs.scale.T, (inputs.neurons != PADDING).T)
        if scale is None:
            return self._scaled_digitally().weighted(patches, weights)
        scaled_weights = finite(weights, "the weights") * scale
        product = Product(self.field, inputs.neurons, scaled_weights, self._field_axes)
        bias = (weights @ inputs.shift.T).ravel()
        axes = (len(weights), *patches.shape[:-1]) if patches.ndim > 1 else ()
        return Tensor.of(TracedField(bias, (product,), axes=axes), (len(weights), -1))

    def times(self, weights: Floats) -> "Tensor":
        """self @ weights, (..., outputs), for weights (inputs, outputs)."""
        is_one_row = self.size == self.shape[-1]
        patches = self.elements.reshape(-1 if is_one_row else _without_batch(self.shape))
        sums = self.weighted(patches, weights.T)
        return sums.rearranged(lambda elements: elements.T.reshape(*self.shape[:-1], -1))

    def pooled(self, operation: Operation, patches: Ints, gain: ArrayLike = 1.0) -> "Tensor":
        """The maximum or the sum of each patch, in the shape `patches.shape[:-1]`.

        Args:
            patches: (..., patch size), numbers of elements. `PADDING` is left out.
            gain: multiplies each result, and broadcasts to their shape.
        """
        tensor = self._folded() or self
        rows = patches.reshape(-1, patches.shape[-1])
        inputs = tensor._gathered(rows)
        scale = _common_value(inputs.scale, rows != PADDING)
        shift = _common_value(inputs.shift, rows != PADDING)
        # A positive scale and a shift that a whole patch shares can be applied after its maximum
        # or its sum. Any other scaling needs a step of its own.
        if scale is None or shift is None or scale.min() <= 0:
            return self._scaled_digitally().pooled(operation, patches, gain)
        shape = patches.shape[:-1]
        gains = np.broadcast_to(gain, shape).ravel().astype(float)
        pooled_shift = shift if operation == "max" else inputs.shift.sum(axis=1)
        step = DigitalStep(
            tensor.field, operation, inputs.neurons, gains * scale, tensor._field_axes
        )
        return Tensor.of(TracedField(gains * pooled_shift, steps=(step,), axes=_axes(shape)), shape)

    def mapped(
        self,
        operation: Operation,
        parameter: float = 0.0,
        run: int = 0,
        patches: Ints | None = None,
    ) -> "Tensor":
        """The result of a digital step that no scaling can pass; see `Digital`.

        Args:
            patches: (*result's shape, patch size), numbers of elements; by default, each alone.
        """
        tensor = self._folded() or self._scaled_digitally()
        if patches is None:
            patches = self.elements[..., None]
        shape = patches.shape[:-1]
        check_size(prod(shape), "a tensor", MAX_FIELD)
        neurons = tensor.neurons.ravel()[patches].reshape(-1, patches.shape[-1])
        gains = np.ones(len(neurons))
        step = DigitalStep(
            tensor.field, operation, neurons, gains, tensor._field_axes, parameter, run
        )
        return Tensor.of(TracedField(np.zeros(len(gains)), steps=(step,), axes=_axes(shape)), shape)

    def softmax(self) -> "Tensor":
        """The softmax across all the elements."""
        return self.mapped("softmax")

    def shared(self) -> "Tensor":
        """The same values, for several operations to read. Else each would copy their weights."""
        if not self.field.is_linear_result:
            return self
        tensor = self._folded() or self
        return replace(tensor, field=replace(tensor.field, is_shared=True))

    @staticmethod
    def joined(parts: Sequence["Tensor"], axis: int) -> "Tensor":
        """The tensors side by side. If they come from several fields, digital steps copy them."""
        check_size(sum(part.size for part in parts), "a tensor", MAX_FIELD)
        neurons = np.concatenate([part.neurons for part in parts], axis)
        scale = np.concatenate([part.scale for part in parts], axis)
        shift = np.concatenate([part.shift for part in parts], axis)
        fields = list(dict.fromkeys(part.field for part in parts))
        if len(fields) == 1:
            return Tensor(fields[0], neurons, scale, shift)
        steps = []
        for field in fields:
            is_own = np.concatenate([np.full(p.shape, p.field is field) for p in parts], axis)
            # Elsewhere the gain is 0, so any neuron may stand behind it.
            patches = np.where(is_own, np.maximum(neurons, 0), 0).reshape(-1, 1)
            steps.append(DigitalStep(field, "sum", patches, (scale * is_own).ravel()))
        field = TracedField(shift.ravel(), steps=tuple(steps), axes=_axes(neurons.shape))
        return Tensor.of(field, neurons.shape)

    def multiplied(self, other: "Tensor") -> "Tensor":
        """The products of two computed tensors, element by element, with broadcasting."""
        check_size(prod(np.broadcast_shapes(self.shape, other.shape)), "a tensor", MAX_FIELD)
        both = Tensor.joined([self.reshaped([-1]), other.reshaped([-1])], 0)
        factors = np.broadcast_arrays(self.elements, self.size + other.elements)
        return both.mapped("product", patches=np.stack(factors, axis=-1))

    def plus(self, other: "Tensor") -> "Tensor":
        """The sum of two computed tensors of one shape, as at the end of a skip connection.

        The result is one field with the products of both. A tensor that is not already the output
        of a matching array passes through an identity matrix.
        """
        first = self._as_array_output()
        second = other._as_array_output()
        if first is None:
            if second is not None:
                return other.plus(self)
            channels = self.shape[1] if len(self.shape) > 1 else self.shape[0]
            by_channel = self.elements.reshape(channels, -1)
            first = self._through_identity(by_channel).reshaped(self.shape)
        if second is None or not second._lines_up_with(first):
            if other.field in first.field.sources:
                # Two fields have one connection at most, and a skip needs one of its own.
                other = other._scaled_digitally()
            by_channel = first._elements_by_neuron.reshape(-1, first.field.positions)
            second = other._through_identity(by_channel)
        bias = first.field.bias + second.field.bias
        products = first.field.products + second.field.products
        axes = first._field_axes or first.field.axes
        return replace(first, field=TracedField(bias, products, axes=axes))

    def as_field(self) -> TracedField:
        """A field whose neurons' states are this tensor's elements, in order."""
        tensor = self._folded()
        if tensor is None or not tensor._has_neurons_in_order:
            tensor = self._scaled_digitally()
        return replace(tensor.field, axes=tensor.field.axes or _axes(self.shape))

    @property
    def _is_unscaled(self) -> bool:
        return bool((self.scale == 1).all() and not self.shift.any())

    @property
    def _has_neurons_in_order(self) -> bool:
        return np.array_equal(self.neurons.ravel(), np.arange(self.field.size))

    @property
    def _field_axes(self) -> tuple[int, ...]:
        """The axes that this tensor gives its field, if it holds the field's neurons in order."""
        return _axes(self.shape) if self._has_neurons_in_order else ()

    @property
    def _has_each_neuron_once(self) -> bool:
        return np.array_equal(np.sort(self.neurons, axis=None), np.arange(self.field.size))

    @property
    def _elements_by_neuron(self) -> Ints:
        """The element that holds each neuron, (size,), if the tensor has each neuron once."""
        return np.argsort(self.neurons, axis=None)

    def _lines_up_with(self, other: "Tensor") -> bool:
        """Whether the outputs of two arrays can be added neuron by neuron."""
        same_positions = self.field.positions == other.field.positions
        return same_positions and np.array_equal(self.neurons, other.neurons)

    def _gathered(self, elements: Ints, pad_value: float = 0.0) -> "Tensor":
        """The tensor of the elements with these numbers, in the shape of `elements`."""
        # As an index, PADDING picks the last entry, which is the one that is appended here.
        return Tensor(
            self.field,
            np.append(self.neurons, PADDING)[elements],
            np.append(self.scale, 0)[elements],
            np.append(self.shift, pad_value)[elements],
        )

    def _through_identity(self, elements: Ints) -> "Tensor":
        """The elements with these numbers, (channels, positions), as the output of an array."""
        channels = len(elements)
        if channels**2 > MAX_WEIGHTS:
            raise InputError(f"a skip connection would need over {MAX_WEIGHTS} weights")
        # With one position it is a dense layer, whose result has a single axis.
        patches = elements.T if elements.shape[1] > 1 else elements[:, 0]
        passed = self.weighted(patches, np.eye(channels))
        (product,) = passed.field.products
        return replace(passed, field=replace(passed.field, products=(product._replace(skip=True),)))

    def _as_array_output(self) -> "Tensor | None":
        """The folded tensor if it is just an array's weighted sums, each once; otherwise None."""
        tensor = self._folded()
        if tensor is None or not (tensor.field.is_linear_result and tensor.field.products):
            return None
        return tensor if tensor._has_each_neuron_once else None

    def _folded(self) -> "Tensor | None":
        """The same values with the scale and the shift moved into the field, or None."""
        if self._is_unscaled:
            return self
        if not (self.field.is_linear_result and self._has_each_neuron_once):
            return None
        order = self._elements_by_neuron
        field = self.field.scaled(self.scale.ravel()[order], self.shift.ravel()[order])
        if field is None:
            return None
        return Tensor(field, self.neurons, np.ones(self.shape), np.zeros(self.shape))

    def _scaled_digitally(self) -> "Tensor":
        """The same values from a new field, whose digital step applies the scale and the shift."""
        # Padding has a scale of 0, so any neuron may stand behind it.
        patches = np.maximum(self.neurons, 0).reshape(-1, 1)
        step = DigitalStep(self.field, "sum", patches, self.scale.ravel(), self._field_axes)
        field = TracedField(self.shift.ravel(), steps=(step,), axes=_axes(self.shape))
        return Tensor.of(field, self.shape)


def _without_batch(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of one example. A first axis of length 1 is taken to be the batch."""
    return shape[1:] if shape[:1] == (1,) else shape


def _axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The `axes` of a field whose neurons are a tensor of this shape. A vector has none."""
    lengths = _without_batch(shape)
    return lengths if len(lengths) > 1 else ()


def _common_value(values: Floats, counted: np.ndarray) -> Floats | None:
    """The one value that the counted entries of each row share, (rows,); None if a row has two.

    Args:
        values: (rows, columns).
        counted: (rows, columns), false for the entries to ignore.
    """
    first_counted = counted.argmax(axis=1, keepdims=True)
    first = np.take_along_axis(values, first_counted, axis=1)
    agrees = (values == first) | ~counted
    return first[:, 0] if agrees.all() else None
