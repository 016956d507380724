"""One pass through a feedforward network, a field at a time, on shaped tensors."""

from collections.abc import Callable, Mapping

import numpy as np

from crossbar.networks.field import Field
from crossbar.networks.links import ALL
from crossbar.networks.network import Network
from crossbar.networks.neurons import Neurons
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Floats

Evaluate = Callable[[Field, Mapping[str, Floats]], tuple[Floats, Floats]]
"""(a field, the states (probes, *shape) of the fields before it) → its net inputs and its
states, each (probes, size)."""
Keep = Callable[[Field, Floats, Floats], None]
"""Is shown a field with those two, and copies what it wants of them."""


def run_pass(network: Network, stimulus: Stimulus, evaluate: Evaluate, keep: Keep) -> None:
    """Evaluate each field once. The algorithm and both engines differ only in `evaluate`."""
    probes = stimulus.probes
    first = network[network.input]
    keep(first, np.broadcast_to(0.0, probes.shape), probes)
    tensors = {first.name: probes.reshape(len(probes), *first.shape)}
    for field in network.updating:
        net, state = evaluate(field, tensors)
        keep(field, net, state)
        tensors[field.name] = state.reshape(len(probes), *field.shape)


def evaluator(network: Network, stimulus: Stimulus, neurons: Neurons) -> Evaluate:
    """Evaluates a field by updating all its `neurons`, from their resting states."""

    def evaluate(field: Field, tensors: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        span = network.spans[field.name]
        net = neurons.net(field, tensors, ALL)
        return net, neurons.respond(field, span, net, stimulus.resting[span])

    return evaluate
