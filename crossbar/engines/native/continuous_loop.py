"""The equations of a continuous loop's circuit: its amplifiers, RC lags and activations."""

from collections.abc import Iterator

import numpy as np
from scipy.integrate import BDF

from crossbar.circuit.circuit import Circuit
from crossbar.engines.native.dynamics import AmplifierDynamics
from crossbar.engines.native.integrator import steps
from crossbar.networks.continuous import graded_states, slopes
from crossbar.networks.endings import Ending, dominant_pole, judge
from crossbar.networks.schedule import MAX_DURATION
from crossbar.numeric import Bools, Floats

_LEAK = 1 / MAX_DURATION
"""Even ideal op-amps let an integrator leak, so what no recall is long enough to show is rest."""
_SPEED_UPS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000)
"""The factors that are tried on an unstable loop's amplifiers."""


class CircuitLoop:
    """A `Loop`. Its unknowns are those of the amplifiers, and then the volts on each RC node.

    Args:
        updating: (neurons,). The RC nodes of the others stay as they are.
        resolution: the volts to which it is integrated.
        timeout: seconds for judging each recall.
    """

    leak = _LEAK

    def __init__(
        self,
        circuit: Circuit,
        amplifiers: AmplifierDynamics,
        updating: Bools,
        resolution: float,
        timeout: float,
    ) -> None:
        self._circuit = circuit
        self._amplifiers = amplifiers
        self.updating = updating
        self._resolution = resolution
        self._timeout = timeout
        self._offsets = circuit.neuron_offsets / circuit.volts_per_net
        self._inner = slice(amplifiers.size)
        self._rc_nodes = slice(amplifiers.size, None)

    def ending(self, unknowns: Floats, times: Floats, states: Floats) -> Ending:
        """That of a recall with these states, (moments, neurons), and these last unknowns."""
        return judge(self, unknowns, self._circuit.network.fields, times, states, self._timeout)

    def states_at(self, rc_volts: Floats) -> Floats:
        """The neurons' states for the volts on their RC nodes, both (..., neurons)."""
        potentials = rc_volts / self._circuit.volts_per_net
        return graded_states(self._circuit.network, potentials, self._offsets)

    def states(self, unknowns: Floats) -> Floats:
        return self.states_at(unknowns[..., self._rc_nodes])

    def slope(self, unknowns: Floats, time: float, small_signal: bool) -> Floats:
        """Its `Slope`."""
        outputs = self.states(unknowns) * self._circuit.volts_per_state
        rates, nets = self._amplifiers.slope(unknowns[..., self._inner], outputs, small_signal)
        lag_rates = (nets - unknowns[..., self._rc_nodes]) * self.updating
        return np.concatenate([rates, lag_rates], axis=-1)

    def linearised(self, unknowns: Floats) -> tuple[Floats, Floats]:
        circuit = self._circuit
        rails = self._amplifiers.rails
        states = self.states(unknowns)
        outputs = states * circuit.volts_per_state
        rates, gains = self._amplifiers.tangent(unknowns[self._inner], outputs)
        neuron_gains = slopes(circuit.network, states) * circuit.volts_per_state
        jacobian = gains.T * np.r_[np.ones(len(rails.limit)), neuron_gains / circuit.volts_per_net]

        # An RC node's rate is its net input less itself.
        rates[self._rc_nodes] -= unknowns[self._rc_nodes]
        sides = rails.sides(unknowns)
        jacobian -= np.diag(np.r_[rails.stiffness * np.abs(sides), np.ones(len(states))])
        is_live = np.r_[np.ones(len(sides)), self.updating]
        return rails.clamp(rates, unknowns, sides) * is_live, jacobian * is_live[:, None]

    def run_on(self, unknowns: Floats, span: float) -> Iterator[tuple[float, Floats]]:
        rails = self._amplifiers.rails
        # BDF factors one real matrix where Radau needs a complex one too.
        for step in steps(BDF, self.slope, rails, unknowns, (0, span), self._resolution):
            yield step.end, step.unknowns_at(step.end)

    def cures(self, jacobian: Floats) -> dict[str, float]:
        circuit = self._circuit
        # Slower neurons give the lines more time too, which faster op-amps do not.
        hastened = {"neuron.tau": (circuit.time_unit, np.arange(self._amplifiers.size))}
        if "opamp" not in circuit.own_models:
            bandwidth = max(opamp.bandwidth for opamp in circuit.opamps)
            opamp_poles = np.flatnonzero(self._amplifiers.rails.stiffness)
            hastened["amplifier.bandwidth"] = (bandwidth, opamp_poles)
        cures = {}
        for key, (value, rows) in hastened.items():
            if factor := _speed_up(jacobian, rows):
                cures[key] = value * factor
        return cures


def _speed_up(jacobian: Floats, rows: np.ndarray) -> int | None:
    """How much faster some unknowns must be for a stable loop; None if no speed will do.

    Barely stable would ring for ever, so it has to get half the damping that speed can give.
    """

    def damping(factor: int) -> float:
        faster = jacobian.copy()
        faster[rows] *= factor
        return -dominant_pole(faster).real

    most = damping(_SPEED_UPS[-1])
    if most < -_LEAK:
        return None
    enough = most / 2 if most > _LEAK else -_LEAK
    return next(factor for factor in _SPEED_UPS if damping(factor) >= enough)
