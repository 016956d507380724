"""The energy that the drivers deliver to a loop while its amplifiers are settled."""

import numpy as np

from crossbar.circuit.reads.banks import OwnSensors
from crossbar.circuit.timing import ticks_in_use
from crossbar.engines.native.folding import unit_drives
from crossbar.engines.native.settled import SettledCircuit
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats


def clocked_energy(settled: SettledCircuit, trace: Trace) -> Floats:
    """Joules, (probes,): the power of each tick, for a clock period."""
    circuit = settled.circuit
    all_states = circuit.network.by_field(trace.states.reshape(-1, circuit.network.size))
    banks = [bank for layer in settled.layers.values() for bank in layer.banks]
    # Only where each path has sensors of its own does its power depend on one source alone.
    separate = [bank for bank in banks if isinstance(bank, OwnSensors)]
    if separate == banks and all(settled.is_folded(name, all_states) for name in settled.layers):
        sums = [_linear_sum(settled, bank, trace) for bank in separate]
        return circuit.time_unit * np.sum(sums, axis=0)

    paths = [
        path for layer in circuit.layers.values() for bank in layer.banks for path in bank.paths
    ]
    in_use = np.array([ticks_in_use(circuit, path, trace.stimulus) for path in paths])
    probes = len(trace.steps)
    watts = np.zeros((len(paths), probes))
    joules = np.zeros(probes)
    has_changed = np.ones(probes, dtype=bool)
    for tick in trace.replay():
        new_input = circuit.network.streams and tick.number == 0
        stale = np.flatnonzero(has_changed | new_input)
        if stale.size:
            watts[:, stale] = _power(settled, tick.before[stale])
        still_running = tick.sweep < trace.steps
        joules += circuit.time_unit * (in_use[:, tick.number] @ watts) * still_running
        has_changed[:] = tick.change.any(axis=1)
    return joules


def _power(settled: SettledCircuit, states: Floats) -> Floats:
    """Watts, (paths, probes), for one layer's paths after another, in states (probes, neurons)."""
    by_field = settled.circuit.network.by_field(states)
    return np.vstack([layer.power(by_field) for layer in settled.layers.values()])


def _linear_sum(settled: SettledCircuit, linear: OwnSensors, trace: Trace) -> Floats:
    """A linear path's watts summed over the ticks, (probes,), with no pass over the ticks.

    The power is a quadratic P(s) = s·Q·s + b·s + c of the neurons' volts s. A neuron's change d
    counts in the n ticks after its own, and the product of two changes in the ticks after the
    later one. So over a sweep of T ticks, Σ P = T·P(s) + Σ n·d·∂P/∂s + Σ min(n, n′)·d·Q·d′.
    """
    circuit = settled.circuit
    path = linear.path
    source = circuit.layers[path.field].sources[path.source]
    unit = unit_drives(path, source)
    amperes = linear.unclamped_supply(unit.trials)
    idle_amperes = amperes[-1]
    amperes_per_volt = amperes[:-1] - idle_amperes
    q = amperes_per_volt @ unit.per_volt.T
    b = unit.per_volt @ idle_amperes + amperes_per_volt @ unit.bias[0]
    c = unit.bias[0] @ idle_amperes

    in_use = ticks_in_use(circuit, path, trace.stimulus)
    # By update tick. The last entry serves for −1, a neuron that never updates.
    ticks_after = np.r_[in_use.sum() - np.cumsum(in_use), 0]
    neurons = circuit.network.spans[path.source].start + unit.neurons
    total = np.zeros(len(trace.steps))
    for sweep in range(trace.nets.shape[1]):
        s = trace.states[:, sweep, neurons] * source.volts_per_state
        d = trace.states[:, sweep + 1, neurons] * source.volts_per_state - s
        n = ticks_after[trace.stimulus.update_ticks[sweep, neurons]]
        s_q = s @ q
        gradient = s_q + s @ q.T + b
        at_start = (s * (s_q + b)).sum(axis=1) + c
        from_changes = d * (n * gradient + d @ (q * np.minimum.outer(n, n)))
        total += (in_use.sum() * at_start + from_changes.sum(axis=1)) * (sweep < trace.steps)
    return total
