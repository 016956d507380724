"""Recall as the algorithm defines it: the reference that every circuit is compared with."""

from functools import partial

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.batches import in_batches, outputs_only
from crossbar.networks.clocked import run_sweeps, sweeper
from crossbar.networks.continuous import integrate
from crossbar.networks.feedforward import evaluator, run_pass
from crossbar.networks.network import Network
from crossbar.networks.neurons import ideal_neurons
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.stimulus import Stimulus, stimulate
from crossbar.networks.trace import Trace
from crossbar.numeric import require_positive

TIMEOUT = 600.0
"""Seconds that a transient may take, unless the user says otherwise."""


def recall(
    network: Network, probes: PatternsLike, *, seed: int = 0, timeout: float = TIMEOUT
) -> Trace:
    """The ideal recall of `probes`, (probes, input size).

    Args:
        seed: draws the update order.
        timeout: seconds that a continuous recall of one group of probes may take.

    Example:
        >>> memory = crossbar.hopfield([[1, 1, -1, -1]])
        >>> crossbar.recall(memory, [[1, 1, 1, -1]]).outputs.tolist()
        [[1.0, 1.0, -1.0, -1.0]]
    """
    require_positive(timeout=timeout)
    return ideal_recall(network, stimulate(network, probes, seed), timeout)


def ideal_recall(network: Network, stimulus: Stimulus, timeout: float = TIMEOUT) -> Trace:
    """The ideal response to a stimulus that a circuit may be given too."""
    return in_batches(network, stimulus, partial(_ideal_batch, network, timeout))


def ideal_outputs(network: Network, probes: PatternsLike) -> Trace:
    """A feedforward network's ideal recall, which works out any inner states again on demand."""
    return outputs_only(
        network, stimulate(network, probes), partial(_ideal_batch, network, TIMEOUT)
    )


def _ideal_batch(network: Network, timeout: float, stimulus: Stimulus) -> Trace:
    with np.errstate(over="ignore", invalid="ignore"):
        match network.schedule:
            case Continuous() as schedule:
                trace = integrate(network, schedule, stimulus, timeout)
            case Clocked() as schedule:
                one_sweep = sweeper(network, stimulus, ideal_neurons(network))
                trace = run_sweeps(network, schedule, stimulus, one_sweep, "ideal")
            case OnePass():
                evaluate = evaluator(network, stimulus, ideal_neurons(network))
                trace = run_pass(network, stimulus, evaluate, "ideal")
            case other:
                raise InputError(f"{other!r} is not a schedule; use OnePass, Clocked or Continuous")
    if not np.isfinite(trace.states[:, 1:]).all():
        raise SimulationError("the ideal recall grows without bound; use a bounded activation")
    return trace
