"""The two ends of tracing: a model's normalised input, and the network made from its output."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.field import Field
from crossbar.networks.groups import most_groups
from crossbar.networks.importers.tensors import MAX_WEIGHTS, Tensor
from crossbar.networks.importers.traced_fields import Product, TracedField
from crossbar.networks.links import Connection, Digital
from crossbar.networks.network import Network, Training
from crossbar.numeric import Floats, finite

MAX_NEURONS = 2**22
"""The most neurons that all the fields of an imported network may have together."""
_INPUT_NAME = "x"


@dataclass(frozen=True)
class PredictedClass:
    """The class of the largest score. Without names, the classes are numbered from 0."""

    scores: Tensor
    names: tuple[str, ...] = ()


def normalised_input(shape: Sequence[int], mean: ArrayLike, std: ArrayLike) -> Tensor:
    """The tensor (probe − mean) / std, for a probe of `shape`.

    The mean and the std are each a scalar, or have a value for each channel or each element.
    """
    probe = Tensor.input(shape)
    centre = _broadcastable(mean, "mean", shape)
    spread = _broadcastable(std, "std", shape)
    if spread.min() <= 0:
        raise InputError(f"std must be above 0, not {spread.min():g}")
    return probe.affine(1 / spread, -centre / spread)


def _broadcastable(given: ArrayLike, what: str, shape: Sequence[int]) -> Floats:
    """The values in an array that broadcasts to `shape`. Their number tells the channel axis."""
    values = finite(given, what).ravel()
    if values.size == 1:
        return values.reshape(())
    if values.size == prod(shape):
        return values.reshape(shape)
    matching_axes = [axis for axis, length in enumerate(shape) if length == values.size]
    if len(matching_axes) != 1:
        raise InputError(f"{what} has {values.size} values, which do not fit an input {shape}")
    later_axes = len(shape) - 1 - matching_axes[0]
    return values.reshape([-1] + [1] * later_axes)


def assemble(
    shape: Sequence[int], result: Tensor | PredictedClass, origin: str, classes: Sequence[str] = ()
) -> Network:
    """The network that computes `result` from an input of `shape`.

    Args:
        origin: what it was imported from, for its summary.
        classes: names for the outputs, in place of the model's own.
    """
    scores = result.scores if isinstance(result, PredictedClass) else result
    output = scores.as_field()
    traced_input, *computed = _fields_leading_to(output)
    if traced_input.size + sum(traced.size for traced in computed) > MAX_NEURONS:
        raise InputError(
            f"it has over {MAX_NEURONS} neurons; import a smaller model, or use crossbar.torch"
        )
    names = {traced: f"{_kind(traced)}{number}" for number, traced in enumerate(computed, 1)}
    names[traced_input] = _INPUT_NAME
    axes_as_read = _axes_as_read(computed)

    fields = [_input_field(shape)]
    connections = []
    digital = []
    for traced in computed:
        name = names[traced]
        threshold = 0.0 - traced.bias  # A plain minus would turn a bias of 0 into −0.
        axes = traced.axes or axes_as_read.get(traced, ())
        fields.append(Field(name, traced.size, traced.activation, threshold=threshold, axes=axes))
        for step in traced.steps:
            what = (step.operation, step.patches, step.gain, step.parameter, step.run)
            digital.append(Digital(names[step.source], name, *what))
        for source in dict.fromkeys(product.source for product in traced.products):
            products = [product for product in traced.products if product.source is source]
            connections.append(_connection(names[source], name, products))
    if all(connection.skip for connection in connections):
        raise InputError("it has no matrix product or convolution to put on an array")

    classes = classes or _own_classes(result, output)
    if len(set(classes)) < len(classes):
        raise InputError("two classes have the same name")
    learnt = [connection for connection in connections if not connection.skip]
    weight_count = sum(connection.weights.size for connection in learnt)
    is_deep = len(learnt) > 2 or any(connection.positions > 1 for connection in learnt)
    training = Training("import", True, f"{weight_count} weights from {origin}")
    return Network(
        fields,
        connections,
        training=training,
        classes=tuple(classes),
        digital=digital,
        accelerator=is_deep,
    )


def _fields_leading_to(output: TracedField) -> list[TracedField]:
    """All the fields from the input to `output`, each after those that feed it."""
    graph: nx.DiGraph[TracedField] = nx.DiGraph()
    graph.add_node(output)
    waiting = [output]
    while waiting:
        traced = waiting.pop()
        waiting += [source for source in dict.fromkeys(traced.sources) if source not in graph]
        graph.add_edges_from((source, traced) for source in traced.sources)
    return list(nx.topological_sort(graph))


def _axes_as_read(fields: list[TracedField]) -> dict[TracedField, tuple[int, ...]]:
    """The axes in which each source is first read, as when a dense layer is made a picture."""
    axes: dict[TracedField, tuple[int, ...]] = {}
    for traced in fields:
        for link in traced.links:
            if link.source_axes:
                axes.setdefault(link.source, link.source_axes)
    return axes


def _kind(traced: TracedField) -> str:
    """The word that a computed field's name starts with."""
    if not traced.steps:
        return "conv" if traced.positions > 1 else "dense"
    step, *others = traced.steps
    if others:
        return "concat"
    if step.operation in ("max", "sum"):
        return "pool" if step.patches.shape[1] > 1 else "scale"
    return step.operation.split()[-1]  # such as softmax, norm or gelu


def _input_field(shape: Sequence[int]) -> Field:
    lengths = tuple(length for length in shape if length > 1)
    picture = (lengths[0], lengths[1]) if len(lengths) == 2 else None
    axes = lengths if len(lengths) > 1 else ()
    return Field(_INPUT_NAME, prod(shape), picture=picture, axes=axes)


def _own_classes(result: Tensor | PredictedClass, output: TracedField) -> Sequence[str]:
    """The model's names for its classes, or their numbers. It is empty for no classifier."""
    if isinstance(result, PredictedClass) and result.names:
        return result.names
    ends_in_softmax = any("softmax" in step.operation for step in output.steps)
    if not (isinstance(result, PredictedClass) or ends_in_softmax):
        return ()
    count = max(output.size, 2)  # A single score decides between two classes.
    return [str(number) for number in range(count)]


def _connection(source: str, target: str, products: list[Product]) -> Connection:
    """One connection for the sum of products that have the same source."""
    patches = np.hstack([product.patches for product in products])
    weights = np.hstack([product.weights for product in products])
    source_size = products[0].source.size
    is_convolution = len(patches) > 1
    inputs = patches.shape[1] if is_convolution else source_size
    if len(weights) * inputs > MAX_WEIGHTS:
        raise InputError(f"layer {target} has over {MAX_WEIGHTS} weights; import a smaller model")
    skip = all(product.skip for product in products)
    if is_convolution:
        groups = 1 if skip else most_groups(weights)
        return Connection(source, target, weights, patches=patches, skip=skip, groups=groups)
    # A dense matrix has a row for each source neuron. One more row collects the padding's weights.
    matrix = np.zeros((source_size + 1, len(weights)))
    np.add.at(matrix, patches[0], weights.T)
    return Connection(source, target, matrix[:-1].T, skip=skip)
