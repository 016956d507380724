"""Activation functions. Four shapes give them all, and each shape has one circuit."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Literal, get_args

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.numeric import Floats, require_positive

Shape = Literal["threshold", "ramp", "tanh", "rational"]


@dataclass(frozen=True)
class Activation:
    """A neuron's state as a function of x = slope · (net − centre), from `low` to `high`.

    A threshold gives `high` for x > 0 and `low` for x < 0, and keeps its state on a tie.
    A ramp clips x. The two sigmoids, tanh(x) and x / (1 + |x|), are stretched to the range.
    """

    shape: Shape
    low: float = -1.0
    high: float = 1.0
    slope: float = 1.0
    centre: float = 0.0

    def __post_init__(self) -> None:
        if self.shape not in get_args(Shape):
            raise unknown("activation shape", self.shape, get_args(Shape))
        require_positive(slope=self.slope)
        if not (self.low < self.high and isfinite(self.centre)):
            raise InputError(f"an activation needs low < high and a finite centre: {self}")
        if self.shape != "ramp" and not (self.bounded and self.centre == 0):
            raise InputError(f"only a ramp can be unbounded or off-centre: {self}")

    @property
    def two_level(self) -> bool:
        return self.shape == "threshold"

    @property
    def bounded(self) -> bool:
        return isfinite(self.low) and isfinite(self.high)

    @property
    def middle(self) -> float:
        return (self.high + self.low) / 2

    @property
    def half_range(self) -> float:
        return (self.high - self.low) / 2

    @property
    def rest(self) -> float:
        """The state of a neuron that has not been updated yet: off, or as near 0 as it gets."""
        return self.low if self.two_level else min(max(0.0, self.low), self.high)

    def __call__(self, net: Floats) -> Floats:
        """States for net inputs of any shape. A tie reads as `low`: see `holding`."""
        if self.two_level:
            return np.where(net > 0, self.high, self.low)
        x = self.slope * (net - self.centre)
        if self.shape == "ramp":
            return np.clip(x, self.low, self.high)
        sigmoid = np.tanh(x) if self.shape == "tanh" else x / (1 + np.abs(x))
        return self.middle + self.half_range * sigmoid

    def holding(self, state: Floats) -> Floats:
        """The sign of the hysteresis that keeps `state` on a tie; 0 for graded neurons."""
        return (state - self.middle) / self.half_range if self.two_level else np.zeros_like(state)

    def integral(self, net: Floats) -> Floats:
        """The integral of the activation from a net input of 0, for the continuous energy."""
        return self._antiderivative(net) - self._antiderivative(np.zeros(1))

    def _antiderivative(self, net: Floats) -> Floats:
        x = self.slope * (net - self.centre)
        if self.shape == "ramp":
            state = self(net)
            return (state * x - state**2 / 2) / self.slope
        size = np.abs(x)
        if self.shape == "tanh":
            size = np.logaddexp(x, -x)
        elif self.shape == "rational":
            size = size - np.log1p(size)
        return (self.middle * x + self.half_range * size) / self.slope

    def graded(self, gain: float) -> "Activation":
        """What a threshold becomes in a free-running loop: tanh(gain · net) over its range."""
        return Activation("tanh", self.low, self.high, gain) if self.two_level else self


def sign() -> Activation:
    """−1 or +1, holding on a tie."""
    return Activation("threshold", -1.0, 1.0)


def step() -> Activation:
    """0 or 1, holding on a tie."""
    return Activation("threshold", 0.0, 1.0)


def linear(gain: float = 1.0) -> Activation:
    """gain · net."""
    return Activation("ramp", -inf, inf, gain)


def tanh(slope: float = 1.0) -> Activation:
    """tanh(slope · net)."""
    return Activation("tanh", -1.0, 1.0, slope)
