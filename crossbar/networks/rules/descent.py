"""Gradient descent: the losses that it can minimise, and its variants as parts of one update."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.rules.synapses import Synapses, outer_sum
from crossbar.numeric import Floats, require_choice

Loss = Literal["square", "clipped", "cauchy", "absolute", "cross-entropy"]

# Delta-bar-delta's κ, γ and θ.
_RATE_INCREMENT = 0.035
_RATE_SHARE_LOST = 0.333
_MEAN_GRADIENT_MEMORY = 0.7


def loss_derivative(loss: Loss, clip: float) -> Callable[[Floats], Floats]:
    """The derivative of a loss, as a function of the output error. It is what is propagated back.

    Args:
        clip: The limit of the clipped loss's derivative.
    """
    require_choice("loss", loss, Loss)
    derivatives: dict[str, Callable[[Floats], Floats]] = {
        "square": lambda error: error,
        "clipped": lambda error: np.clip(error, -clip, clip),
        "cauchy": lambda error: 2 * error / (1 + error**2),
        "absolute": np.sign,
        "cross-entropy": lambda error: error,
    }
    return derivatives[loss]


def output_errors(outputs: Floats, targets: Floats, loss: Loss) -> Floats:
    """Outputs less targets, both (batch, outputs); for the cross-entropy, as probabilities."""
    if loss != "cross-entropy":
        return outputs - targets
    from scipy.special import expit, softmax  # slow to import

    # A lone output is the log-odds of the second class.
    probabilities = expit(outputs) if outputs.shape[1] == 1 else softmax(outputs, axis=1)
    return np.asarray(probabilities - (targets > 0))


class GradientDescent:
    """Turns each gradient into a change of one matrix: smooth, scale by the rate, add momentum.

    The settings are those of `backprop`, which gives their formulas.
    """

    def __init__(
        self, rate: float, momentum: float, smoothing: float, delta_bar_delta: bool, decay: float
    ) -> None:
        if not (0 <= momentum < 1 and 0 <= smoothing < 1):
            raise InputError("momentum and smoothing must be at least 0 and below 1")
        if delta_bar_delta and decay:
            raise InputError("delta_bar_delta and decay both set the rate; choose one")
        self._momentum = momentum
        self._smoothing = smoothing
        self._delta_bar_delta = delta_bar_delta
        self._decay = decay
        # Each of these becomes a matrix, with a value for each weight, if its variant is in use.
        self._rate: Floats | float = rate
        self._mean_gradient: Floats | float = 0.0
        self._smoothed_gradient: Floats | float = 0.0
        self._last_change: Floats | float = 0.0

    def step(self, synapses: Synapses, deltas: Floats, inputs: Floats, epoch: int) -> None:
        """Descend the gradient deltasᵀ inputs, for (batch, neurons) and (batch, inputs).

        Epochs are counted from 0.
        """
        if self._momentum or self._smoothing or self._delta_bar_delta:
            synapses.add(self._weight_change(outer_sum(deltas, inputs), epoch))
        else:
            synapses.add_outer(deltas, inputs, -float(self._rate) / (1 + self._decay * epoch))

    def _weight_change(self, gradient: Floats, epoch: int) -> Floats:
        if self._delta_bar_delta:
            self._adapt_rates(gradient)
        if self._smoothing:
            gradient = self._smoothing * self._smoothed_gradient + (1 - self._smoothing) * gradient
            self._smoothed_gradient = gradient
        change = -self._rate / (1 + self._decay * epoch) * gradient
        if self._momentum:
            change = change + self._momentum * self._last_change
            self._last_change = change
        return change

    def _adapt_rates(self, gradient: Floats) -> None:
        """Raise the rates whose gradient has the sign of its running mean; cut those opposed."""
        agreement = self._mean_gradient * gradient
        agrees = agreement > 0
        opposes = agreement < 0
        self._rate = (self._rate + _RATE_INCREMENT * agrees) * (1 - _RATE_SHARE_LOST * opposes)
        self._mean_gradient = (
            _MEAN_GRADIENT_MEMORY * self._mean_gradient + (1 - _MEAN_GRADIENT_MEMORY) * gradient
        )
