"""Recall as the algorithm defines it: the reference that every circuit is compared with."""

from functools import partial

import numpy as np

from crossbar.errors import InputError, SimulationError
from crossbar.networks.batches import Runner, in_batches, outputs_only
from crossbar.networks.clocked import run_sweeps, sweeper
from crossbar.networks.continuous import integrate
from crossbar.networks.feedforward import Keep, evaluator, run_pass
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.neurons import ideal_neurons
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.stimulus import Stimulus, stimulate
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, require_positive

TIMEOUT = 600.0
"""Seconds that a transient may take, unless the user says otherwise."""
_NAME = "ideal"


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
    with np.errstate(over="ignore", invalid="ignore"):
        match network.schedule:
            case OnePass():
                return in_batches(_ideal_runner(network), stimulus)
            case Continuous() as schedule:
                trace = integrate(network, schedule, stimulus, timeout)
            case Clocked() as schedule:
                one_sweep = sweeper(network, stimulus, ideal_neurons(network))
                trace = run_sweeps(network, schedule, stimulus, one_sweep, _NAME)
            case other:
                raise InputError(f"{other!r} is not a schedule; use OnePass, Clocked or Continuous")
    _require_finite(trace.states[:, 1:])
    return trace


def ideal_outputs(network: Network, probes: PatternsLike) -> Trace:
    """A feedforward network's ideal recall, which works out any inner states again on demand."""
    return outputs_only(_ideal_runner(network), stimulate(network, probes))


def _ideal_runner(network: Network) -> Runner:
    return Runner(network, _NAME, partial(_ideal_batch, network))


def _ideal_batch(network: Network, stimulus: Stimulus, keep: Keep) -> None:
    def keep_if_finite(field: Field, net: Floats, state: Floats) -> None:
        _require_finite(state)
        keep(field, net, state)

    with np.errstate(over="ignore", invalid="ignore"):  # each thread has its own
        evaluate = evaluator(network, stimulus, ideal_neurons(network))
        run_pass(network, stimulus, evaluate, keep_if_finite)


def _require_finite(states: Floats) -> None:
    if not np.isfinite(states).all():
        raise SimulationError("the ideal recall grows without bound; use a bounded activation")
