"""The fields that tracing a model builds, and the links that feed them.

A patch is a list of the neurons that one result is computed from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.operations import Operation
from crossbar.numeric import Floats, Ints


class Product(NamedTuple):
    """A matrix product or a convolution, which will run on an array.

    Attributes:
        patches: (positions, patch size), neurons of `source`. A dense layer has one position.
        weights: (channels, patch size).
        source_axes: the axes of the tensor that it reads, if that is the source's neurons in order.
        skip: its weights only pass the source on.
    """

    source: "TracedField"
    patches: Ints
    weights: Floats
    source_axes: tuple[int, ...] = ()
    skip: bool = False


class DigitalStep(NamedTuple):
    """Pooling, scaling or a function, which no array can do. `Digital` has the same attributes.

    Attributes:
        patches: (results, patch size), neurons of `source`.
        gain: (results,), which multiplies each result.
        source_axes: the axes of the tensor that it reads, if that is the source's neurons in order.
    """

    source: "TracedField"
    operation: Operation
    patches: Ints
    gain: Floats
    source_axes: tuple[int, ...] = ()
    parameter: float = 0.0
    run: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class TracedField:
    """A field of neurons that is still being built.

    Its net input is its bias, (size,), plus the sum of either its products or its digital steps.
    A field with neither is the model's input. If its neurons were computed as a tensor of two or
    more axes, such as (channels, height, width), then `axes` is that shape. A field `is_shared` if
    several operations read it, so that none of them may change it.
    """

    bias: Floats
    products: tuple[Product, ...] = ()
    steps: tuple[DigitalStep, ...] = ()
    activation: Activation = LINEAR
    axes: tuple[int, ...] = ()
    is_shared: bool = False

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def positions(self) -> int:
        """The number of places at which its weights are applied. It must have a product."""
        return len(self.products[0].patches)

    @property
    def is_linear_result(self) -> bool:
        """Whether it is computed and has no activation yet, so that what follows can join it."""
        return bool(self.links) and self.activation == LINEAR and not self.is_shared

    @property
    def links(self) -> Sequence[Product | DigitalStep]:
        return self.steps or self.products

    @property
    def sources(self) -> list["TracedField"]:
        return [link.source for link in self.links]

    def scaled(self, scale: Floats, shift: Floats) -> "TracedField | None":
        """The field with the net inputs scale · net + shift, for a scale and a shift (size,).

        Returns None if the scale varies within a channel, whose positions share their weights.
        """
        if self.steps:
            steps = tuple(step._replace(gain=step.gain * scale) for step in self.steps)
            return replace(self, bias=self.bias * scale + shift, steps=steps)
        channels = len(self.products[0].weights)
        by_channel = scale.reshape(channels, -1)
        if np.ptp(by_channel, axis=1).any():
            return None
        products = tuple(
            product._replace(weights=product.weights * by_channel[:, :1])
            for product in self.products
        )
        return replace(self, bias=self.bias * scale + shift, products=products)
