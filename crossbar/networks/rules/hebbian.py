"""The Hebbian family: laws that change a weight from the two activities at its ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.rules.epochs import Epochs, run_epochs
from crossbar.networks.rules.examples import ReadAs, as_examples
from crossbar.networks.rules.feedforward import Output, feedforward_network, output_matrix
from crossbar.networks.rules.synapses import EXACT, Substrate, Synapses
from crossbar.networks.targets import Targets
from crossbar.numeric import Floats, require_choice, require_not_negative

Law = Literal[
    "hebb",
    "error-correction",
    "covariance",
    "sutton-barto",
    "klopf",
    "cheung-omidvar",
    "passive-decay",
    "signal",
    "differential",
]


@dataclass(frozen=True)
class _Activity:
    """Activities at one end of the weights: now, a step ago, and their running mean until now.

    Each is a row: (1, inputs + 1) with the biases' input last, or (1, outputs).
    """

    now: Floats
    before: Floats
    mean: Floats

    @classmethod
    def steady_at(cls, activity: Floats) -> "_Activity":
        """Activities that have always had these values."""
        return cls(activity, activity, activity)

    def followed_by(self, activity: Floats, memory: float) -> "_Activity":
        """The activities one step later. The running mean keeps the share `memory` of itself."""
        mean = memory * self.mean + (1 - memory) * self.now
        return _Activity(activity, self.now, mean)

    @property
    def change(self) -> Floats:
        return self.now - self.before

    @property
    def signal_change(self) -> Floats:
        """The change of the signal, which is the activity after a sigmoid."""
        return np.tanh(self.now) - np.tanh(self.before)


_Factors = tuple[Floats, Floats]

_LAWS: Final[Mapping[str, Callable[[Synapses, _Activity, _Activity], _Factors]]] = {
    "hebb": lambda w, pre, post: (pre.now, post.now),
    "error-correction": lambda w, pre, post: (pre.now, post.now - w.forward(pre.now[:, :-1])),
    "covariance": lambda w, pre, post: (pre.now - pre.mean, post.now - post.mean),
    "sutton-barto": lambda w, pre, post: (pre.mean, post.now - post.mean),
    "klopf": lambda w, pre, post: (pre.change, post.change),
    "cheung-omidvar": lambda w, pre, post: (pre.now, post.change),
    "passive-decay": lambda w, pre, post: (pre.now, post.now),
    "signal": lambda w, pre, post: (np.tanh(pre.now), np.tanh(post.now)),
    "differential": lambda w, pre, post: (pre.signal_change, post.signal_change),
}
"""The pre- and the postsynaptic factor of Δw / rate. `_update` adds what depends on w itself."""

_DECAYING_LAWS = ("passive-decay", "signal", "differential")
_SETTLING_LAWS = ("error-correction", *_DECAYING_LAWS)
_SETTLING_EPOCHS = 1000
_SETTLED_CHANGE = 1e-4
"""Weights are still if none changes in an epoch by this share of the largest."""


def hebbian(
    inputs: PatternsLike,
    targets: Targets | None = None,
    *,
    law: Law = "hebb",
    rate: float | None = None,
    memory: float = 0.9,
    bias: bool | None = None,
    epochs: int | None = None,
    output: Output = "auto",
    read_as: ReadAs = "auto",
    substrate: Substrate = EXACT,
) -> Network:
    """One layer trained by a Hebbian law. The rows are steps in time.

    The outputs are held at the targets.
    Error correction and the three laws with decay run until the weights are still. The others
    only accumulate, so one pass is their goal. Weights start at 0, or at 1 for cheung-omidvar,
    which multiplies them. The history is the weights' relative change in each epoch.

    Args:
        inputs: The presynaptic activities a, one step a row.
        targets: The postsynaptic activities b, or class labels. By default, the inputs' labels.
        law: The learning law.
        rate: The step, or dt for a law with decay. By default 1 for hebb, a stable one for error
            correction, a tenth of an epoch for a law with decay, and else 0.1.
        memory: The share of a running mean that is kept at each step.
        bias: Add an input that is always 1. By default, only for two-level targets.
        epochs: The most passes; 1000 by default for a law that settles, and else 1.
        output: Linear, or rounded to the targets' levels; auto rounds two-level targets.
        read_as: Whether a column of whole numbers holds class labels or values.
        substrate: Where the weights are while they learn; `train_on_chip` gives this.

    Example:
        >>> inputs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
        >>> network = crossbar.hebbian(inputs, [[1], [-1], [-1], [-1]])
        >>> network.connections[0].weights.tolist(), network["y"].bias.tolist()
        ([[2.0, 2.0]], [-2.0])
    """
    require_choice("law", law, Law)
    require_not_negative(rate=rate or 0)
    if not 0 <= memory < 1:
        raise InputError(f"memory must be at least 0 and below 1, not {memory}")
    examples = as_examples(inputs, targets, read_as)
    if bias is None:
        bias = examples.targets.coding().two_level
    presynaptic = np.c_[examples.inputs.values, np.full(len(examples), float(bias))]
    postsynaptic = examples.targets.values
    settles = law in _SETTLING_LAWS
    if rate is None:
        rate = _default_rate(law, presynaptic)
    if epochs is None:
        epochs = _SETTLING_EPOCHS if settles else 1
    start = np.zeros((postsynaptic.shape[1], presynaptic.shape[1]))
    if law == "cheung-omidvar":
        start[:, :-1] = 1
        start[:, -1] = bias
    synapses = substrate.synapses(start)

    def learn() -> Epochs:
        pre = _Activity.steady_at(presynaptic[:1])
        post = _Activity.steady_at(postsynaptic[:1])
        for epoch in range(1, epochs + 1):
            before = synapses.values.copy()
            for pre_now, post_now in zip(presynaptic[:, None], postsynaptic[:, None], strict=True):
                pre = pre.followed_by(pre_now, memory)
                post = post.followed_by(post_now, memory)
                _update(synapses, law, pre, post, rate)
            weights = synapses.values
            change = np.abs(weights - before).max() / (np.abs(weights).max() or 1)
            if settles:
                yield change, change < _SETTLED_CHANGE
            else:
                yield change, epoch == epochs

    goal = "still weights" if settles else "the end of its passes"
    training = run_epochs(
        "hebbian", learn(), epochs, goal, "the weights' relative change", substrate
    )
    matrix = output_matrix(examples, synapses.values, output)
    return feedforward_network(examples, [matrix], training)


def _update(synapses: Synapses, law: Law, pre: _Activity, post: _Activity, rate: float) -> None:
    """One step of a law."""
    pre_factor, post_factor = _LAWS[law](synapses, pre, post)
    if law in _DECAYING_LAWS:
        synapses.add(rate * (post_factor.T * pre_factor - synapses.read()))
    elif law == "cheung-omidvar":
        synapses.add(rate * post_factor.T * pre_factor * synapses.read())
    else:
        synapses.add_outer(post_factor, pre_factor[:, :-1], rate, pre_factor[:, -1])


def _default_rate(law: Law, presynaptic: Floats) -> float:
    """The step of a law for these activities, (steps, inputs)."""
    if law == "hebb":
        return 1.0
    if law == "error-correction":
        # This removes half of the longest input's error, which is stable.
        longest_squared = (presynaptic**2).sum(axis=1).max() or 1
        return 0.5 / longest_squared
    if law in _DECAYING_LAWS:
        # An epoch then lasts a tenth of the decay's time constant.
        return 0.1 / len(presynaptic)
    return 0.1
