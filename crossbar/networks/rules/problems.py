"""Optimisation problems as Hopfield networks whose energy is the objective.

A QUBO (quadratic unconstrained binary optimisation) asks for the binary x that minimises xᵀQx.
"""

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
_NOISE_SHARE = 0.55
"""The default starting noise, as a share of the spread that random states give a net input."""

QuboTerms = Mapping[tuple[Hashable, Hashable], float]
Qubo = ArrayLike | QuboTerms


def adjacency(graph: "nx.Graph[Any]") -> Floats:
    """The edge weights, (nodes, nodes), in the graph's order. An edge without a weight has 1.

    An edge from a node to itself is left out, because no cut crosses it.
    """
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
    """Q, (variables, variables), and the variables' names, from a matrix or {(i, j): value}."""
    if isinstance(q, Mapping):
        return _matrix_of_terms(q)
    matrix = finite(q, "Q")
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise InputError(f"Q must be a square matrix, not of shape {matrix.shape}")
    _check_count(len(matrix), "variables")
    return matrix, list(range(len(matrix)))


def cut_network(weights: Floats, sweeps: int, noise: float | None) -> Network:
    """Bipolar neurons with W = −adjacency: the lower the energy, the larger the cut."""
    field = Field("s", len(weights), SIGN)
    return _annealing_network(field, -weights, "maxcut", sweeps, noise)


def qubo_network(q: Floats, sweeps: int, noise: float | None) -> Network:
    """Binary neurons whose energy is xᵀQx."""
    # For binary x, x² is x, so Q's diagonal holds linear terms, which become external inputs.
    linear_terms = np.diag(q)
    field = Field("x", len(q), STEP, external=-linear_terms)
    weights = 2 * np.diag(linear_terms) - q - q.T  # −(Q + Qᵀ), with a zero diagonal
    return _annealing_network(field, weights, "qubo", sweeps, noise)


def _matrix_of_terms(terms: QuboTerms) -> tuple[Floats, list[Hashable]]:
    """Q and the variables' names, which are sorted if all are integers, else in order of use."""
    if not all(isinstance(key, tuple) and len(key) == 2 for key in terms):
        raise InputError("each key of Q is a pair (i, j), and (i, i) for a linear term")
    names: list[Any] = list(dict.fromkeys(name for pair in terms for name in pair))
    if all(isinstance(name, int | np.integer) for name in names):
        names.sort()
    _check_count(len(names), "variables")
    index_of = {name: index for index, name in enumerate(names)}
    values = finite(list(terms.values()), "Q")
    matrix = np.zeros((len(names), len(names)))
    for (first, second), value in zip(terms, values, strict=True):
        matrix[index_of[first], index_of[second]] = value
    return matrix, names


def _annealing_network(
    field: Field, weights: Floats, rule: str, sweeps: int, noise: float | None
) -> Network:
    """One field with feedback, whose noise falls from `noise` to zero during a recall."""
    if noise is None:
        half_range = field.activation.half_range
        noise = _NOISE_SHARE * half_range * np.linalg.norm(weights) / field.size**0.5
    schedule = Clocked("random", sweeps, noise=float(noise))
    training = Training(rule, True, "its weights come from the problem")
    feedback = Connection(field.name, field.name, weights + 0.0)  # adding 0 turns -0.0 into 0.0
    return Network([field], [feedback], schedule, training=training)


def _check_count(count: int, what: str) -> None:
    if not 1 <= count <= MAX_VARIABLES:
        raise InputError(f"a problem has 1 to {MAX_VARIABLES} {what}, not {count}")
