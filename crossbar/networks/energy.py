"""The Lyapunov function of a network with symmetric feedback."""

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.network import Network
from crossbar.networks.recall import ideal_neurons
from crossbar.networks.schedule import Continuous, OnePass
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, finite


def has_energy(network: Network) -> bool:
    """Whether the weights among the updating neurons are symmetric."""
    edges = network.graph.edges
    return not isinstance(network.schedule, OnePass) and all(
        (target.name, source.name) in edges
        and np.allclose(weights, edges[target.name, source.name]["weights"].T)
        for target in network.updating
        for source, weights in network.incoming(target.name)
        if source in network.updating
    )


def energy(network: Network, states: ArrayLike) -> Floats:
    """E = −½ sᵀWs − (external − threshold)ᵀs for whole-network states s, (..., neurons)."""
    if not has_energy(network):
        raise InputError("only a network with symmetric feedback has an energy")
    state = finite(states, "the states")
    if state.shape[-1:] != (network.size,):
        raise InputError(f"a state of this network has {network.size} values, not {state.shape}")
    total = np.zeros(state.shape[:-1])
    for field in network.updating:
        drive = field.bias
        for source, weights in network.incoming(field.name):
            # A weight between updating neurons is met from both ends; a held input's only once.
            share = 0.5 if source in network.updating else 1.0
            drive = drive + share * state[..., network.spans[source.name]] @ weights.T
        total -= (state[..., network.spans[field.name]] * drive).sum(axis=-1)
    return total


def energy_curve(trace: Trace, probe: int) -> tuple[Floats, Floats]:
    """Times (ticks or time constants) and energies along the recall of one probe.

    A circuit's trace is measured with the ideal weights. A continuous recall adds the term
    Σ ∫ f⁻¹(s) ds of its graded neurons.
    """
    network = trace.network
    times, states = trace.timeline(probe)
    energies = energy(network, states)
    if isinstance(network.schedule, Continuous):
        potentials = np.vstack([trace.stimulus.initial[probe], trace.nets[probe]])
        for field in network.updating:
            u, f = potentials[:, network.spans[field.name]], network.activation(field.name)
            energies += (u * f(u) - f.integral(u)).sum(axis=1)
    return times, energies


def energy_rise(trace: Trace) -> Floats:
    """(probes,): the largest rise of the energy in one tick or sample; 0 if it never rose.

    Where this is 0, the energy behaved as a Lyapunov function.
    """
    network, rises = trace.network, np.zeros(len(trace.steps))
    if not has_energy(network):
        raise InputError("only a network with symmetric feedback has an energy")
    rounding = sum(float(network.reach(f.name).sum()) * f.full_scale for f in network.updating)
    if isinstance(network.schedule, Continuous):
        rises = np.array([np.diff(energy_curve(trace, p)[1]).max() for p in range(len(rises))])
        return np.where(rises > 1e-6 * rounding, rises, 0)
    net = ideal_neurons(network).net
    for _, _, state, which, change in trace.replay():
        if (rows := np.flatnonzero(change.any(axis=1))).size:
            # The energy is quadratic, so its gradient halfway gives the change exactly.
            halfway = state[rows]
            halfway[:, which] += change[rows] / 2
            nets = [
                net(
                    network[name],
                    halfway,
                    which[(span.start <= which) & (which < span.stop)] - span.start,
                )
                for name, span in network.spans.items()
                if network[name] in network.updating
            ]
            rises[rows] = np.maximum(rises[rows], -(change[rows] * np.hstack(nets)).sum(axis=1))
    return np.where(rises > 1e-10 * rounding, rises, 0)
