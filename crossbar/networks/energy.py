"""The Lyapunov function of a network with symmetric feedback."""

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.network import Network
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
