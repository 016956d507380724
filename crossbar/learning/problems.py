"""Optimisation problems as Hopfield networks whose energy is the objective."""

from collections.abc import Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.activations import SIGN, STEP
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network, Training
from crossbar.networks.schedule import Clocked
from crossbar.numeric import Floats, finite

MAX_VARIABLES = 8192
NOISE = 0.55
"""The starting noise, as a share of the spread that random states give a net input."""

Qubo = ArrayLike | Mapping[tuple[Hashable, Hashable], float]


def adjacency(graph: "nx.Graph[Any]") -> Floats:
    """Edge weights (nodes, nodes) in node order; 1 where an edge has none. No cut has a loop."""
    if not isinstance(graph, nx.Graph) or graph.is_directed():
        raise InputError("max-cut takes an undirected networkx graph; see read_graph")
    _check_count(len(graph), "nodes")
    finite([weight for *_, weight in graph.edges(data="weight", default=1)], "the edge weights")
    weights = nx.to_numpy_array(graph)
    np.fill_diagonal(weights, 0)
    if not weights.any():
        raise InputError("the graph has no edge with a weight, so every cut is 0")
    return weights


def qubo_matrix(q: Qubo) -> tuple[Floats, list[Hashable]]:
    """Q (variables, variables) and the variables' names, from a matrix or from {(i, j): value}."""
    if not isinstance(q, Mapping):
        matrix = finite(q, "Q")
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
            raise InputError(f"Q must be a square matrix, not of shape {matrix.shape}")
        _check_count(len(matrix), "variables")
        return matrix, list(range(len(matrix)))
    if not all(isinstance(key, tuple) and len(key) == 2 for key in q):
        raise InputError("each key of Q is a pair (i, j), and (i, i) for a linear term")
    names: list[Any] = list(dict.fromkeys(name for pair in q for name in pair))
    if all(isinstance(name, int | np.integer) for name in names):
        names.sort()
    _check_count(len(names), "variables")
    place, matrix = {name: k for k, name in enumerate(names)}, np.zeros((len(names),) * 2)
    for (i, j), value in zip(q, finite(list(q.values()), "Q"), strict=True):
        matrix[place[i], place[j]] = value
    return matrix, names


def cut_network(weights: Floats, sweeps: int, noise: float | None) -> Network:
    """Bipolar neurons with W = −adjacency: the lower the energy, the larger the cut."""
    return _annealed(Field("s", len(weights), SIGN), -weights, "maxcut", sweeps, noise)


def qubo_network(q: Floats, sweeps: int, noise: float | None) -> Network:
    """Binary neurons whose energy is xᵀQx."""
    field = Field("x", len(q), STEP, external=-np.diag(q))
    return _annealed(field, 2 * np.diag(np.diag(q)) - q - q.T, "qubo", sweeps, noise)


def _annealed(
    field: Field, weights: Floats, rule: str, sweeps: int, noise: float | None
) -> Network:
    if noise is None:
        noise = NOISE * field.activation.half_range * np.linalg.norm(weights) / field.size**0.5
    schedule = Clocked("random", sweeps, noise=float(noise))
    training = Training(rule, True, "its weights come from the problem")
    link = Connection(field.name, field.name, weights + 0.0)
    return Network([field], [link], schedule, training=training)


def _check_count(count: int, what: str) -> None:
    if not 1 <= count <= MAX_VARIABLES:
        raise InputError(f"a problem has 1 to {MAX_VARIABLES} {what}, not {count}")
