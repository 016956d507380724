"""From a model's traced output to a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.importers.tensors import MAX_WEIGHTS, Layer, Tensor, Term
from crossbar.networks.field import Field
from crossbar.networks.links import Connection, Digital
from crossbar.networks.network import Network, Training
from crossbar.numeric import finite

MAX_NEURONS = 2**22


@dataclass(frozen=True)
class Label:
    """The class of the largest score. Without names, the classes are numbered from 0."""

    scores: Tensor
    names: tuple[str, ...] = ()


def normalised(shape: Sequence[int], mean: ArrayLike, std: ArrayLike) -> Tensor:
    """An input of `shape`, less `mean` and over `std`: scalars, by channel, or by element."""
    tensor = Tensor.input(shape)

    def fitted(given: ArrayLike, what: str) -> np.ndarray:
        values = finite(given, what).ravel()
        if values.size in (1, tensor.index.size):
            return values.reshape(shape if values.size > 1 else ())
        axes = [axis for axis, length in enumerate(shape) if length == values.size]
        if len(axes) != 1:
            raise InputError(f"{what} has {values.size} values, which do not fit an input {shape}")
        return values.reshape(-1, *[1] * (len(shape) - 1 - axes[0]))

    centre, spread = fitted(mean, "mean"), fitted(std, "std")
    if spread.min() <= 0:
        raise InputError(f"std must be above 0, not {spread.min():g}")
    return tensor.affine(1 / spread, -centre / spread)


def assemble(
    shape: Sequence[int], result: Tensor | Label, origin: str, classes: Sequence[str] = ()
) -> Network:
    """The network that computes `result` from an input of `shape`.

    Args:
        origin: what it was imported from, for its summary.
        classes: names for the outputs, in place of the model's own.
    """
    last = (result.scores if isinstance(result, Label) else result).finished()
    layers, size = _in_order(last), len(last.bias)
    if sum(len(layer.bias) for layer in layers) > MAX_NEURONS:
        raise InputError(f"it has over {MAX_NEURONS} neurons; import a smaller model")
    names = {layer: f"{_kind(layer)}{k}" for k, layer in enumerate(layers)} | {layers[0]: "x"}
    lengths = [length for length in shape if length > 1]
    picture = (lengths[0], lengths[1]) if len(lengths) == 2 else None
    entry = Field("x", prod(shape), picture=picture, axes=tuple(lengths) * (len(lengths) > 1))
    fields, connections, digital = [entry], [], []
    for layer in layers[1:]:
        name = names[layer]
        fields.append(Field(name, len(layer.bias), layer.activation, threshold=0.0 - layer.bias))
        if layer.step:
            digital.append(Digital(names[layer.step.source], name, *layer.step[1:]))
        for source in dict.fromkeys(term.source for term in layer.terms):
            terms = [term for term in layer.terms if term.source is source]
            connections.append(_connection(names[source], name, terms))
    if not connections:
        raise InputError("it has no matrix product or convolution to put on an array")
    classifies = isinstance(result, Label) or (last.step and "softmax" in last.step.operation)
    own = result.names if isinstance(result, Label) else ()
    classes = classes or own or [str(k) for k in range(max(size, 2)) if classifies]
    if len(set(classes)) < len(classes):
        raise InputError("two classes have the same name")
    weights = sum(link.weights.size for link in connections)
    training = Training("import", True, f"{weights} weights from {origin}")
    return Network(fields, connections, training=training, classes=tuple(classes), digital=digital)


def _in_order(last: Layer) -> list[Layer]:
    graph: nx.DiGraph[Layer] = nx.DiGraph()
    graph.add_node(last)
    waiting = [last]
    while waiting:
        layer = waiting.pop()
        waiting += [source for source in dict.fromkeys(layer.sources) if source not in graph]
        graph.add_edges_from((source, layer) for source in layer.sources)
    return list(nx.topological_sort(graph))


def _kind(layer: Layer) -> str:
    if not layer.step:
        return "conv" if layer.terms and len(layer.terms[0].patches) > 1 else "dense"
    if "softmax" in layer.step.operation:
        return "softmax"
    return "pool" if layer.step.patches.shape[1] > 1 else "scale"


def _connection(source: str, target: str, terms: list[Term]) -> Connection:
    patches = np.hstack([term.patches for term in terms])
    weights, size = np.hstack([term.weights for term in terms]), len(terms[0].source.bias)
    if len(weights) * (patches.shape[1] if len(patches) > 1 else size) > MAX_WEIGHTS:
        raise InputError(f"layer {target} has over {MAX_WEIGHTS} weights; import a smaller model")
    if len(patches) > 1:
        return Connection(source, target, weights, patches=patches)
    matrix = np.zeros((size + 1, len(weights)))  # padding goes to the last row
    np.add.at(matrix, patches[0], weights.T)
    return Connection(source, target, matrix[:-1].T)
