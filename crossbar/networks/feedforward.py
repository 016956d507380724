"""One pass through a feedforward network, a field at a time, on shaped tensors."""

from collections.abc import Callable, Mapping

import numpy as np

from crossbar.networks.field import Field
from crossbar.networks.links import ALL
from crossbar.networks.network import Network
from crossbar.networks.neurons import Neurons
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

Evaluate = Callable[[Field, Mapping[str, Floats]], tuple[Floats, Floats]]
"""(a field, the states (probes, *shape) of the fields before it) → its net inputs and its
states, each (probes, size)."""


def run_pass(network: Network, stimulus: Stimulus, evaluate: Evaluate, engine: str) -> Trace:
    """Evaluate each field once. The algorithm and both engines differ only in `evaluate`."""
    probes = len(stimulus)
    states = np.empty((probes, 2, network.size))
    states[:, 0] = stimulus.resting
    states[:, :, stimulus.input_span] = stimulus.probes[:, None]
    nets = np.zeros((probes, 1, network.size))
    tensors = {network.input: stimulus.probes.reshape(probes, *network[network.input].shape)}
    for field in network.updating:
        net, state = evaluate(field, tensors)
        tensors[field.name] = state.reshape(probes, *field.shape)
        nets[:, 0, network.spans[field.name]] = net
        states[:, 1, network.spans[field.name]] = state
    return Trace(network, stimulus, engine, states, nets, np.ones(probes, dtype=np.int64))


def evaluator(network: Network, stimulus: Stimulus, neurons: Neurons) -> Evaluate:
    """Evaluates a field by updating all its `neurons`, from their resting states."""

    def evaluate(field: Field, tensors: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        span = network.spans[field.name]
        net = neurons.net(field, tensors, ALL)
        return net, neurons.respond(field, span, net, stimulus.resting[span])

    return evaluate
