"""What back-propagation takes from an initial network that it goes on training."""

from collections.abc import Sequence

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.network import Network
from crossbar.networks.rules.feedforward import TrainedMatrix


def matrices_of(network: Network, output_replaced: bool) -> list[TrainedMatrix]:
    """The weight matrices of a network that is a plain chain of them, from input to output.

    Args:
        output_replaced: Whether the outputs get a new activation, so a softmax can be left off.
    """
    digital_steps = list(network.digital)
    if _ends_in_softmax(network):
        if not output_replaced:
            raise InputError(
                "the initial network ends in a softmax, which backprop does not train; "
                "say what takes its place with output_activation"
            )
        digital_steps.pop()
    scaling = digital_steps.pop(0) if _starts_with_scaling(network) else None
    has_convolution = any(link.patches is not None for link in network.connections)
    if digital_steps or has_convolution or not _is_chain(network):
        raise InputError(
            "the initial network must be a feedforward chain of weight matrices, with no "
            "convolution, pooling or skip connection"
        )
    matrices = [
        TrainedMatrix(np.c_[weights, field.bias], field.activation)
        for field in network.analog
        for _, weights in network.incoming(field.name)
    ]
    if scaling:
        gains = np.asarray(scaling.gain)
        weights = matrices[0].weights[:, :-1]
        biases = matrices[0].weights[:, -1] + weights @ network[scaling.target].bias
        matrices[0] = matrices[0]._replace(weights=np.c_[weights * gains, biases])
    return matrices


def hidden_sizes(matrices: Sequence[TrainedMatrix], asked: Sequence[int] | None) -> list[int]:
    """The sizes of the hidden fields, which any that were asked for must match."""
    sizes = [len(matrix.weights) for matrix in matrices[:-1]]
    if asked is not None and list(asked) != sizes:
        raise InputError(
            f"the initial network's hidden fields differ in size: they are {sizes}, "
            f"not {list(asked)}; leave hidden out"
        )
    return sizes


def kept_activations(
    network: Network,
    from_arguments: Sequence[Activation],
    *,
    hidden_named: bool,
    output_named: bool,
    slope_given: bool,
) -> list[Activation]:
    """The activation after each matrix: the network's own, unless the user named another.

    Args:
        from_arguments: The activations that the arguments alone would give.
        hidden_named: Whether an argument names the activation of the hidden fields.
        output_named: Whether an argument names that of the outputs.
        slope_given: Whether an argument gives a slope.
    """
    own = [field.activation for field in network.analog]
    if network.training is None and set(own) == {LINEAR}:
        # Starting weights, as a textbook lists them: nobody has chosen an activation yet.
        return list(from_arguments)
    hidden_fields = len(from_arguments) - 1
    named = [hidden_named] * hidden_fields + [output_named]
    kept = []
    for is_named, new, old in zip(named, from_arguments, own, strict=True):
        kept.append(new if is_named else old)
    if slope_given and kept != list(from_arguments):
        raise InputError(
            "the initial network has slopes of its own; leave slope out, or give activation and "
            "output_activation with it"
        )
    return kept


def _starts_with_scaling(network: Network) -> bool:
    """Whether a digital step scales and shifts each input, which the first weights can absorb."""
    if not network.digital:
        return False
    first = network.digital[0]
    one_to_one = np.arange(network[network.input].size)[:, None]
    return (
        (first.source, first.operation) == (network.input, "sum")
        and np.array_equal(first.patches, one_to_one)
        and network[first.target].activation == LINEAR
    )


def _ends_in_softmax(network: Network) -> bool:
    if not network.digital:
        return False
    last = network.digital[-1]
    return "softmax" in last.operation and last.target == network.output


def _is_chain(network: Network) -> bool:
    """Whether the network is feedforward, and its fields neither branch nor merge."""
    return (
        not network.schedule.is_loop
        and max(degree for _, degree in network.graph.in_degree) == 1
        and max(degree for _, degree in network.graph.out_degree) == 1
    )
