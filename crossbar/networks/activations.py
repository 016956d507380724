"""Activation functions. Four shapes give them all, and each shape has one circuit."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Literal

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.numeric import Floats, require_choice, require_positive

Shape = Literal["threshold", "ramp", "tanh", "rational"]


@dataclass(frozen=True)
class Activation:
    """A neuron's state as a function of x = slope · (net − centre), from `low` to `high`.

    A threshold gives `high` for x > 0 and `low` for x < 0, and keeps its state on a tie.
    A ramp clips x. The two sigmoids, tanh(x) and x / (1 + |x|), are stretched to the range.

    Example:
        >>> relu6 = crossbar.Activation("ramp", low=0, high=6)
        >>> relu6(np.array([-1.0, 2.0, 7.0])).tolist()
        [0.0, 2.0, 6.0]
    """

    shape: Shape
    low: float = -1.0
    high: float = 1.0
    slope: float = 1.0
    centre: float = 0.0

    def __post_init__(self) -> None:
        require_choice("activation shape", self.shape, Shape)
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
    def bound(self) -> float:
        """The largest magnitude of a state, which may be infinite."""
        return max(abs(self.low), abs(self.high))

    @property
    def middle(self) -> float:
        """The state between off and on; 0 if the range is unbounded."""
        return (self.high + self.low) / 2 if self.bounded else 0.0

    @property
    def half_range(self) -> float:
        return (self.high - self.low) / 2

    @property
    def resting_state(self) -> float:
        """The state of a neuron that has not been updated yet: off, or as near 0 as it gets."""
        return self.low if self.two_level else min(max(0.0, self.low), self.high)

    def __call__(self, net: Floats) -> Floats:
        """States for net inputs of any shape. A tie reads as `low`, with no state to keep."""
        if self.two_level:
            return np.where(net > 0, self.high, self.low)
        x = self.slope * (net - self.centre) if self.centre or self.slope != 1 else net
        if self.shape == "ramp":
            return np.clip(x, self.low, self.high)
        sigmoid = np.tanh(x) if self.shape == "tanh" else x / (1 + np.abs(x))
        return self.middle + self.half_range * sigmoid

    def as_bipolar(self, state: Floats) -> Floats:
        """Two-level states on a scale from −1 to 1; 0 for graded ones.

        That is also the sign of the hysteresis that keeps them on a tie.
        """
        return (state - self.middle) / self.half_range if self.two_level else np.zeros_like(state)

    def read_out(self, state: Floats) -> Floats:
        """An analog state as it is read out: at the nearer level, if there are only two."""
        return self(self.as_bipolar(state)) if self.two_level else state

    def excursion(self, states: Floats) -> Floats:
        """The size of the signal in each row of `states`, as a column.

        That is its largest distance from zero or, as for a sigmoid near ½, from the middle.
        """
        from_zero = np.abs(states).max(axis=1, keepdims=True)
        from_middle = np.abs(states - self.middle).max(axis=1, keepdims=True)
        return np.minimum(from_zero, from_middle)

    def derivative(self, state: Floats) -> Floats:
        """d state / d net, from the state itself; 0 for a threshold."""
        if self.shape == "ramp":
            return np.where((self.low < state) & (state < self.high), self.slope, 0.0)
        sigmoid = (state - self.middle) / self.half_range
        steepness = 1 - sigmoid**2 if self.shape == "tanh" else (1 - np.abs(sigmoid)) ** 2
        return self.slope * self.half_range * steepness

    def integral(self, net: Floats) -> Floats:
        """The integral of the activation from a net input of 0, for the continuous energy."""
        return self._antiderivative(net) - self._antiderivative(np.zeros(1))

    def _antiderivative(self, net: Floats) -> Floats:
        x = self.slope * (net - self.centre)
        if self.shape == "ramp":
            state = self(net)
            return (state * x - state**2 / 2) / self.slope
        # The integral over x of the sigmoid itself; for a threshold, of the sign.
        integral = np.abs(x)
        if self.shape == "tanh":
            integral = np.logaddexp(x, -x)
        elif self.shape == "rational":
            integral = integral - np.log1p(integral)
        return (self.middle * x + self.half_range * integral) / self.slope

    def graded(self, gain: float) -> "Activation":
        """What a threshold becomes in a free-running loop: tanh(gain · net) over its range."""
        return Activation("tanh", self.low, self.high, gain) if self.two_level else self


ActivationName = Literal["linear", "relu", "ramp", "step", "sign", "logistic", "tanh", "rational"]


def activation(name: "ActivationName | Activation", slope: float = 1.0) -> Activation:
    """The usual activation of that name, applied to slope · net. A ramp runs from −1 to 1.

    Example:
        >>> crossbar.activation("logistic")(np.zeros(1)).tolist()
        [0.5]
    """
    if isinstance(name, Activation):
        return name
    require_positive(slope=slope)
    named = {
        "linear": Activation("ramp", -inf, inf, slope),
        "relu": Activation("ramp", 0.0, inf, slope),
        "ramp": Activation("ramp", -1.0, 1.0, slope),
        "step": STEP,
        "sign": SIGN,
        "logistic": Activation("tanh", 0.0, 1.0, slope / 2),
        "tanh": Activation("tanh", -1.0, 1.0, slope),
        "rational": Activation("rational", -1.0, 1.0, slope),
    }
    if name not in named:
        raise unknown("activation", name, named)
    return named[name]


SIGN = Activation("threshold", -1.0, 1.0)
STEP = Activation("threshold", 0.0, 1.0)
LINEAR = Activation("ramp", -inf, inf)
