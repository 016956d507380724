"""Continuous recall of many probes at once, for a circuit whose amplifiers stay linear.

Then only the activations are nonlinear, and they are slow. The amplifiers and RC lags are
stepped exactly by a matrix exponential, however stiff they are, and the activations by
Krogstad's fourth-order rule. Steps are halved until a probe's result no longer changes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.integrate import simpson
from scipy.linalg import expm

from crossbar.circuit.circuit import Circuit
from crossbar.engines.native.continuous_loop import CircuitLoop
from crossbar.engines.native.dynamics import AmplifierDynamics
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord
from crossbar.numeric import Floats

_MAX_HALVINGS = 5
_TOLERANCE = 1e-5
"""Share of full scale by which two step sizes may differ. The finer is some 15 times closer."""


class _Propagators(NamedTuple):
    """For a step h, B hᵏ φₖ(hA) for k = 3, 2 and 1, and exp(hA).

    φₖ are the functions of exponential integrators: φ₁(x) = (eˣ − 1) / x, and so on.
    """

    phi3: Floats
    phi2: Floats
    phi1: Floats
    exponential: Floats


class LinearLoop:
    """Integrates z′ = z A + s B.

    z is the amplifiers' unknowns followed by each neuron's RC node. s is the neurons' outputs,
    which are the activations of those nodes, followed by a constant 1.

    Args:
        times: the evenly spaced moments to record, in time constants.
    """

    def __init__(
        self, circuit: Circuit, amplifiers: AmplifierDynamics, loop: CircuitLoop, times: Floats
    ) -> None:
        self._circuit = circuit
        self._amplifiers = amplifiers
        self._loop = loop
        self._times = times
        self._rc_nodes = slice(amplifiers.size, None)

        # An RC node's rate is its net input less itself.
        updating = loop.updating
        is_live = np.r_[np.ones(amplifiers.size), updating]
        rates = np.vstack([amplifiers.gains, amplifiers.constant]) * is_live
        decay = np.c_[np.zeros((len(updating), amplifiers.size)), -np.diag(updating.astype(float))]
        self._a = np.vstack([rates[: amplifiers.size], decay])
        self._b = rates[amplifiers.size :]
        self._propagators = self._by_halvings(times[1])

    def _by_halvings(self, interval: float) -> list[_Propagators]:
        """The propagators for the interval, for half of it, and so on, by repeated squaring."""
        inputs = len(self._b)
        # The exponential of this chain of integrators has all four in its last columns.
        chain = np.eye(3 * inputs + len(self._a), k=inputs)
        chain[2 * inputs :, 3 * inputs :] = np.vstack([self._b, self._a])
        exponential = expm(chain * interval / 2 ** (_MAX_HALVINGS + 1))
        shortest_first = []
        for _ in range(_MAX_HALVINGS + 2):
            blocks = np.split(exponential[:, 3 * inputs :].copy(), inputs * np.arange(1, 4))
            shortest_first.append(_Propagators(*blocks))
            exponential = exponential @ exponential
        return shortest_first[::-1]

    def records(self, stimulus: Stimulus) -> Iterator[tuple[int, ProbeRecord]]:
        """The probes that this method can vouch for, with their indices."""
        start = self._loaded(stimulus.initial * self._circuit.volts_per_net)
        tolerance = _TOLERANCE * min(opamp.full_scale for opamp in self._circuit.opamps)
        waiting = np.arange(len(start))
        coarse = self._integrate(start, 0)
        for halvings in range(1, _MAX_HALVINGS + 1):
            fine = self._integrate(start[waiting], halvings)
            converged = np.abs(fine - coarse).max(axis=(0, 2)) <= tolerance
            for index in np.flatnonzero(converged):
                course = fine[:, index]
                if self._amplifiers.stays_linear(
                    course[:, : self._amplifiers.size], self._times[1]
                ):
                    yield int(waiting[index]), self._record(course)
            waiting = waiting[~converged]
            coarse = fine[:, ~converged]
            if not waiting.size:
                return

    def _loaded(self, rc_volts: Floats) -> Floats:
        """z, (probes, unknowns), with the amplifiers settled on RC nodes that are held."""
        size = self._amplifiers.size
        start = np.c_[np.zeros((len(rc_volts), size)), rc_volts]
        live = np.flatnonzero(np.diag(self._a)[:size])
        forcing = self._inputs(rc_volts) @ self._b[:, live]
        start[:, live] = -np.linalg.solve(self._a[np.ix_(live, live)].T, forcing.T).T
        return start

    def _inputs(self, rc_volts: Floats) -> Floats:
        """s, (probes, neurons + 1)."""
        inputs = np.ones((len(rc_volts), len(self._b)))
        inputs[:, :-1] = self._loop.states_at(rc_volts) * self._circuit.volts_per_state
        return inputs

    def _integrate(self, z: Floats, halvings: int) -> Floats:
        """z at every sample time, (samples, probes, unknowns)."""
        step = self._times[1] / 2**halvings
        whole = self._propagators[halvings]
        half = self._propagators[halvings + 1]
        rc_nodes = self._rc_nodes
        phi1 = whole.phi1
        phi2 = whole.phi2 / step
        phi3 = whole.phi3 / step**2
        # Of the four stages' inputs, the middle two share a weight.
        weights = np.vstack([phi1 - 3 * phi2 + 4 * phi3, 2 * phi2 - 4 * phi3, 4 * phi3 - phi2])
        # The inner stages need only the RC nodes.
        half_exponential = half.exponential[:, rc_nodes].copy()
        half_constant = half.phi1[:, rc_nodes].copy()
        half_slope = 4 * half.phi2[:, rc_nodes] / step
        whole_constant = phi1[:, rc_nodes].copy()
        whole_slope = 2 * phi2[:, rc_nodes]

        samples = [z]
        for _ in self._times[1:]:
            for _ in range(2**halvings):
                unforced = z @ whole.exponential
                s1 = self._inputs(z[:, rc_nodes])
                midway = z @ half_exponential + s1 @ half_constant
                s2 = self._inputs(midway)
                s3 = self._inputs(midway + (s2 - s1) @ half_slope)
                at_end = unforced[:, rc_nodes] + s1 @ whole_constant + (s3 - s1) @ whole_slope
                s4 = self._inputs(at_end)
                z = unforced + np.hstack([s1, s2 + s3, s4]) @ weights
            samples.append(z)
        return np.array(samples)

    def _record(self, course: Floats) -> ProbeRecord:
        """One probe's record, from its z at every sample time."""
        circuit = self._circuit
        amplifiers = self._amplifiers
        unknowns, rc_volts = np.split(course, [amplifiers.size], axis=1)
        states = self._loop.states_at(rc_volts)
        outputs = states * circuit.volts_per_state
        amplifiers.charge_lines(unknowns[:1], outputs[:1])  # loading does not count
        joules = simpson(
            amplifiers.respond(unknowns, outputs).watts, self._times * circuit.time_unit
        )
        joules += amplifiers.charge_lines(unknowns, outputs)
        potentials = rc_volts / circuit.volts_per_net * self._loop.updating
        ending = self._loop.ending(course[-1], self._times, states)
        return ProbeRecord(states, potentials[1:], float(joules), ending)
