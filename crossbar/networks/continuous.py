"""The algorithm's continuous recall: τ du/dt = −u + net, integrated with time in units of τ."""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic

import numpy as np

from crossbar.errors import Advice, ResourceError, SimulationError
from crossbar.networks.endings import Ending, judge
from crossbar.networks.network import Network
from crossbar.networks.schedule import Continuous
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

_RELATIVE_ERROR = 1e-9
_ABSOLUTE_ERROR = 1e-11
"""As a share of the smallest scale in a neuron's part of the problem; see `_tolerances`."""
_LOOKING_AHEAD = 1e3
"""How many times larger both errors may be beyond the end of a recall, where it is only judged."""
_GROUP_UNKNOWNS = 2**14
"""Probes are integrated together, up to this many potentials."""
_EXPLICIT_CALLS = 2000
"""Evaluations for each time constant, beyond which the equations are taken to be stiff."""
_LARGEST_POTENTIAL = 1e280
"""Just short of where the integrator's arithmetic overflows."""


class _StiffError(Exception):
    """An explicit method would crawl."""


def graded_states(network: Network, potentials: Floats, offset: Floats | float = 0.0) -> Floats:
    """States of a continuous network from its potentials, both (..., neurons)."""
    states = potentials.copy()
    shifted = potentials + offset
    for field in network.updating:
        span = network.spans[field.name]
        states[..., span] = network.activation(field.name)(shifted[..., span])
    return states


def slopes(network: Network, states: Floats) -> Floats:
    """d state / d potential at these states, both (neurons,); 0 for a neuron that is held."""
    derivatives = np.zeros_like(states)
    for field in network.updating:
        span = network.spans[field.name]
        derivatives[span] = network.activation(field.name).derivative(states[span])
    return derivatives


def loop_gain(network: Network) -> float:
    """How many times faster than 1 / τ the potentials can move one another, at the most."""
    gain = 0.0
    for field in network.updating:
        rates = np.zeros(field.size)
        for source, weights in network.incoming(field.name):
            if source in network.updating:
                activation = network.activation(source.name)
                steepest = 1.0 if activation.shape == "ramp" else activation.half_range
                rates += np.abs(weights).sum(axis=1) * activation.slope * steepest
        gain = max(gain, float(rates.max()))
    return gain


def integrate(network: Network, schedule: Continuous, stimulus: Stimulus, timeout: float) -> Trace:
    """The ideal recall, with `timeout` seconds for each group of probes."""
    groups = stimulus.batches(max(_GROUP_UNKNOWNS // network.size, 1))
    times = schedule.sample_times
    potentials = np.concatenate(
        [_potentials(network, group.initial, times, timeout) for group in groups]
    )
    states = graded_states(network, potentials)
    nets = potentials[:, 1:] * stimulus.updating
    steps = np.full(len(stimulus), nets.shape[1])
    # A copy, so that the trace does not keep every potential twice.
    endings = partial(_endings, network, times, states, potentials[:, [0, -1]], timeout)
    return Trace(network, stimulus, "ideal", states, nets, steps, judge=endings)


def _endings(
    network: Network, times: Floats, states: Floats, ends: Floats, timeout: float
) -> list[Ending]:
    """`ends` are each probe's first and last potentials, (probes, 2, neurons)."""
    weights = np.zeros((network.size, network.size))
    for field in network.updating:
        for source, block in network.incoming(field.name):
            weights[network.spans[field.name], network.spans[source.name]] += block
    tolerances = _LOOKING_AHEAD * _tolerances(network, ends[:, 0])
    return [
        judge(_IdealLoop(network, weights, tolerance), last, network.fields, times, course, timeout)
        for course, last, tolerance in zip(states, ends[:, 1], tolerances, strict=True)
    ]


class _IdealLoop:
    """A `Loop` whose unknowns are the potentials.

    Args:
        weights: (neurons, neurons), of the whole network.
        tolerances: (neurons,), the absolute error that each potential may have.
    """

    leak = 1e-10

    def __init__(self, network: Network, weights: Floats, tolerances: Floats) -> None:
        self._network = network
        self._weights = weights
        self._tolerances = tolerances

    def states(self, unknowns: Floats) -> Floats:
        return graded_states(self._network, unknowns)

    def linearised(self, unknowns: Floats) -> tuple[Floats, Floats]:
        network = self._network
        jacobian = self._weights * slopes(network, self.states(unknowns))
        for field in network.updating:
            neurons = np.arange(network.size)[network.spans[field.name]]
            jacobian[neurons, neurons] -= 1
        return _rates(network, unknowns[None])[0], jacobian

    def run_on(self, unknowns: Floats, span: float) -> Iterator[tuple[float, Floats]]:
        from scipy.integrate import BDF  # slow to import

        solver = BDF(
            lambda _, potentials: _rates(self._network, potentials[None])[0],
            0,
            unknowns,
            span,
            rtol=_LOOKING_AHEAD * _RELATIVE_ERROR,
            atol=self._tolerances,
            jac=lambda _, potentials: self.linearised(potentials)[1],
        )
        while solver.t < span:
            if failure := solver.step():
                raise SimulationError(f"the ideal continuous recall did not converge: {failure}")
            yield solver.t, solver.y

    def cures(self, jacobian: Floats) -> dict[str, float]:
        return {}


def _rates(network: Network, potentials: Floats) -> Floats:
    """du/dt, (probes, neurons)."""
    states = network.by_field(graded_states(network, potentials))
    rates = np.zeros_like(potentials)
    for field in network.updating:
        span = network.spans[field.name]
        rates[:, span] = network.net(field.name, states) - potentials[:, span]
    return rates


def _tolerances(network: Network, initial: Floats) -> Floats:
    """The absolute error that each potential may have, (probes, neurons), in any units."""
    largest_start = np.abs(initial).max(axis=1, keepdims=True)
    scales = np.ones_like(initial)
    for field in network.updating:
        # The smallest of three scales, leaving out any that is zero: the probe, the largest net
        # input, and the width of the activation's steep part.
        scale = np.where(largest_start > 0, largest_start, np.inf)
        scale = np.minimum(scale, network.largest_net(field.name).max() or np.inf)
        activation = network.activation(field.name)
        if activation.bounded:
            scale = np.minimum(scale, 1 / activation.slope)
        scales[:, network.spans[field.name]] = np.where(np.isfinite(scale), scale, 1)
    return _ABSOLUTE_ERROR * scales


def _potentials(network: Network, initial: Floats, times: Floats, timeout: float) -> Floats:
    """The potentials at every sample time, (probes, samples, neurons)."""
    deadline = monotonic() + timeout
    calls_left = _EXPLICIT_CALLS * times[-1]

    def rates(potentials: Floats) -> Floats:
        if monotonic() > deadline:
            raise ResourceError(
                f"the ideal continuous recall did not end within {timeout:g} s; shorten its "
                "duration, lower its gain or its weights",
                Advice(", or raise {timeout}"),
            )
        if np.abs(potentials).max() > _LARGEST_POTENTIAL:
            raise SimulationError(
                "the algorithm is unstable: its states grow without bound, until they overflow; "
                "lower its weights or its gain, or give it a bounded activation"
            )
        return _rates(network, potentials)

    def counted_rates(potentials: Floats) -> Floats:
        nonlocal calls_left
        calls_left -= 1
        if calls_left < 0:
            raise _StiffError
        return rates(potentials)

    try:
        return _solve(network, counted_rates, initial, times, "DOP853")
    except _StiffError:
        # An implicit method factors a matrix of all its unknowns, so it takes one probe at a time.
        return np.concatenate(
            [_solve(network, rates, each[None], times, "LSODA") for each in initial]
        )


def _solve(
    network: Network, rates: Callable[[Floats], Floats], initial: Floats, times: Floats, method: str
) -> Floats:
    from scipy.integrate import solve_ivp  # slow to import

    solution = solve_ivp(
        lambda _, flat: rates(flat.reshape(initial.shape)).ravel(),
        (0, times[-1]),
        initial.ravel(),
        method,
        times,
        rtol=_RELATIVE_ERROR,
        atol=_tolerances(network, initial).ravel(),
    )
    if not solution.success:
        raise SimulationError(f"the ideal continuous recall did not converge: {solution.message}")
    return solution.y.reshape(*initial.shape, -1).swapaxes(1, 2)
