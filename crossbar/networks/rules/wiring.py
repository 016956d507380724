"""Networks that are wired, not learnt: from a graph of neurons, from given weights, at random."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks import activations
from crossbar.networks.activations import Activation, ActivationName
from crossbar.networks.field import Field, check_size
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.patterns import PatternsLike, as_patterns
from crossbar.networks.schedule import Clocked, Continuous, OnePass, Schedule
from crossbar.numeric import finite, random_stream, require_choice

UpdateOrder = Literal["random", "sequential", "subset", "synchronous", "continuous"]
GraphGenerator = Literal["erdos-renyi", "small-world", "scale-free"]

_REWIRING_PROBABILITY = 0.1
"""The chance that an edge of a small-world ring is moved to a random neuron."""


def from_graph(
    graph: "nx.Graph[Any]",
    *,
    activation: ActivationName | Activation = "sign",
    schedule: Schedule | None = None,
) -> Network:
    """A network from a networkx graph whose nodes are neurons, in the graph's order.

    Edges have a `weight`, 1 by default. Nodes may have a `threshold`, an `external` input and
    an `activation` of their own. A directed graph without cycles is feedforward: nodes with no
    inputs take the probe, and nodes with no outputs are read. Any other graph is one field with
    lateral feedback, clocked in random order unless `schedule` says otherwise.

    Example:
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "both"), ("b", "both")])
        >>> graph.nodes["both"]["threshold"] = 1.5
        >>> network = crossbar.from_graph(graph, activation="step")
        >>> crossbar.recall(network, [[1, 1], [1, 0]]).outputs.tolist()
        [[1.0], [0.0]]
    """
    check_size(len(graph), "the graph")
    activation_of = {
        node: activations.activation(graph.nodes[node].get("activation") or activation)
        for node in graph
    }
    directed = graph.to_directed(as_view=True)
    feedforward = graph.is_directed() and nx.is_directed_acyclic_graph(directed)
    groups = _feedforward_groups(directed, activation_of) if feedforward else {"s": list(graph)}
    index_of = {node: index for index, node in enumerate(graph)}
    # The adjacency matrix has a row for each source, and weights have one for each target.
    weights = nx.to_scipy_sparse_array(directed, dtype=np.dtype(float)).T.tocsr()

    fields = []
    connections = []
    for name, nodes in groups.items():
        is_input = feedforward and name == "x"
        shared = activations.LINEAR if is_input else _shared_activation(nodes, activation_of)
        fields.append(_field_of_nodes(graph, name, nodes, shared))
        incoming = weights[[index_of[node] for node in nodes]]
        for source, source_nodes in groups.items():
            block = incoming[:, [index_of[node] for node in source_nodes]]
            if block.nnz or not feedforward:
                connections.append(Connection(source, name, block.toarray()))
    if schedule is None:
        schedule = OnePass() if feedforward else Clocked()
    training = Training("graph", True, f"{graph.number_of_edges()} edges are wired", (0.0,))
    return Network(fields, connections, schedule, training=training)


def _feedforward_groups(
    graph: "nx.DiGraph[Any]", activation_of: dict[Hashable, Activation]
) -> dict[str, list[Hashable]]:
    """The nodes of each field: inputs x, hidden h1, h2, ... by depth and activation, outputs y."""
    depth_of = {}
    for depth, generation in enumerate(nx.topological_generations(graph)):
        depth_of.update(dict.fromkeys(generation, depth))
    inputs = []
    outputs = []
    hidden_nodes = []
    for node in graph:
        if depth_of[node] == 0:
            inputs.append(node)
        elif graph.out_degree(node) == 0:
            outputs.append(node)
        else:
            hidden_nodes.append(node)
    if not outputs:
        raise InputError("the graph has no edges")

    alike: dict[tuple[int, Activation], list[Hashable]] = {}
    for node in sorted(hidden_nodes, key=lambda node: depth_of[node]):
        alike.setdefault((depth_of[node], activation_of[node]), []).append(node)
    hidden = {f"h{number}": nodes for number, nodes in enumerate(alike.values(), 1)}
    return {"x": inputs, **hidden, "y": outputs}


def _shared_activation(
    nodes: list[Hashable], activation_of: dict[Hashable, Activation]
) -> Activation:
    if len({activation_of[node] for node in nodes}) > 1:
        raise InputError("the neurons of a loop, and the outputs, must share one activation")
    return activation_of[nodes[0]]


def _field_of_nodes(
    graph: "nx.Graph[Any]", name: str, nodes: list[Hashable], activation: Activation
) -> Field:
    thresholds = [graph.nodes[node].get("threshold", 0) for node in nodes]
    externals = [graph.nodes[node].get("external", 0) for node in nodes]
    names = tuple(str(node) for node in nodes)
    return Field(name, len(nodes), activation, thresholds, externals, names=names)


def hardwired(
    weights: PatternsLike,
    *,
    threshold: ArrayLike = 0.0,
    activation: ActivationName = "sign",
    slope: float = 1.0,
    order: UpdateOrder = "random",
) -> Network:
    """A network with the weights that you give: row i holds the weights into neuron i.

    A square matrix connects neurons to each other. If it has no loop, the neurons with no inputs
    take the probe and those with no outputs are read. Any other shape is one layer.

    Args:
        weights: The matrix.
        threshold: One for all neurons that have inputs, or one for each row.
        activation: Of every neuron that has inputs.
        slope: Multiplies the net input of a graded activation.
        order: Which neurons update on a tick, if there is a loop; continuous has no clock.

    Example:
        >>> xor = [[0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0], [1, 1, -2, 0]]
        >>> network = crossbar.hardwired(xor, threshold=[0, 0, 1.5, 0.5], activation="step")
        >>> crossbar.recall(network, [[0, 0], [0, 1], [1, 0], [1, 1]]).outputs.tolist()
        [[0.0], [1.0], [1.0], [0.0]]
    """
    matrix = as_patterns(weights, "the weights").values
    neuron_activation = activations.activation(activation, slope)
    rows, columns = matrix.shape
    # A field checks the thresholds, and repeats a single one for every row.
    thresholds = np.asarray(Field("y", rows, threshold=threshold).threshold)
    if rows != columns:
        fields = [Field("x", columns), Field("y", rows, neuron_activation, thresholds)]
        network = Network(fields, [Connection("x", "y", matrix)])
    else:
        graph = nx.from_numpy_array(matrix.T, create_using=nx.DiGraph)
        has_loop = not nx.is_directed_acyclic_graph(graph)
        one_for_all = finite(threshold, "threshold").size == 1
        if one_for_all and not has_loop:
            # The neurons that take the probe have no threshold.
            has_inputs = matrix.any(axis=1)
            thresholds = thresholds * has_inputs
        nx.set_node_attributes(graph, dict(enumerate(thresholds)), "threshold")
        schedule = _loop_schedule(order) if has_loop else None
        network = from_graph(graph, activation=neuron_activation, schedule=schedule)
    summary = f"{np.count_nonzero(matrix)} weights are wired"
    return replace(network, training=Training("hardwired", True, summary, (0.0,)))


def random_net(
    *,
    size: int = 20,
    generator: GraphGenerator = "erdos-renyi",
    degree: int = 4,
    inhibitory: float = 0.5,
    symmetric: bool = True,
    activation: ActivationName = "sign",
    order: UpdateOrder = "random",
    seed: int = 0,
) -> Network:
    """One field wired by a networkx generator, with weights of +1 and −1.

    Args:
        size: The number of neurons.
        generator: The kind of random graph.
        degree: About how many neighbours a neuron has.
        inhibitory: The share of the connections that are −1.
        symmetric: Whether the two directions of a link have the same sign.
        activation: Of every neuron.
        order: Which neurons update on a tick; continuous has no clock.
        seed: Draws the graph and the signs.

    Example:
        >>> network = crossbar.random_net(size=10, generator="small-world", degree=4)
        >>> network.training.summary
        '20 edges are wired'
    """
    require_choice("generator", generator, GraphGenerator)
    check_size(size, "size")
    if not (2 <= degree < size and 0 <= inhibitory <= 1):
        raise InputError("degree must be from 2 to size - 1, and inhibitory from 0 to 1")
    rng = random_stream(seed, "random net")
    graph = _random_graph(generator, size, degree, seed)
    if not symmetric:
        graph = graph.to_directed()
    for _, _, attributes in graph.edges(data=True):
        attributes["weight"] = -1.0 if rng.random() < inhibitory else 1.0
    network = from_graph(graph, activation=activation, schedule=_loop_schedule(order))
    summary = f"{graph.number_of_edges()} edges are wired"
    return replace(network, training=Training("random-net", True, summary, (0.0,)))


def _random_graph(generator: GraphGenerator, size: int, degree: int, seed: int) -> "nx.Graph[Any]":
    """An undirected graph of `size` nodes, which have about `degree` neighbours on average."""
    if generator == "erdos-renyi":
        return nx.fast_gnp_random_graph(size, degree / (size - 1), seed)
    if generator == "small-world":
        return nx.watts_strogatz_graph(size, degree, _REWIRING_PROBABILITY, seed)
    return nx.barabasi_albert_graph(size, degree // 2, seed)


def _loop_schedule(order: UpdateOrder) -> Schedule:
    return Continuous() if order == "continuous" else Clocked(order)
