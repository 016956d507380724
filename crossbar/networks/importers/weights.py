"""A chain of dense layers from plain matrices and bias vectors."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, pairwise, permutations
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import Advice, InputError, Phrase, parameter
from crossbar.io.arrays import ARCHIVES, drawn_arrays
from crossbar.io.disk import PathLike, natural_sort_key, split_entry
from crossbar.networks import activations
from crossbar.networks.activations import ActivationName
from crossbar.networks.calibration import calibrated
from crossbar.networks.importers.assembly import assemble, normalised_input
from crossbar.networks.importers.tensors import Tensor
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.numeric import Floats, finite, require_choice

Rows = Literal["inputs", "outputs"]
BiasPlace = Literal["first", "last"]

_ROLE = re.compile(
    r"weights?|kernels?|coefs?|bias(?:es)?|intercepts?|(?<![a-z])[wb](?![a-z])", re.I
)
"""The part of a name that says whether the array is a matrix or a bias."""
_BIAS = re.compile(r"bias|intercept|(?<![a-z])b(?![a-z])", re.I)
_BATCH_NORMALISATION = re.compile("running_|moving_")
_MOST_SERIES = 6
"""Every order of the series of names is tried, so there must be few of them."""


class _Dense(NamedTuple):
    """A dense layer. Once it is oriented, its weights are (inputs, outputs)."""

    name: str
    weights: Floats
    bias: Floats | None = None


class _Bias(NamedTuple):
    """A bias vector, with the index of the last matrix before it; −1 if there is none."""

    name: str
    values: Floats
    previous_matrix: int


def read_weights(
    paths: Sequence[PathLike], read_table: Callable[[PathLike], Patterns]
) -> list[dict[str, Floats]]:
    """The arrays in each file, by name; a table or a `.npy` file is named by its stem."""
    found = []
    for path in paths:
        file, entry = split_entry(path)
        if file.suffix.lower() in ARCHIVES:
            found.append(drawn_arrays(file, entry))
        else:
            found.append({entry or file.stem: read_table(path).values})
    return found


def from_weights(
    arrays: Mapping[str, ArrayLike] | Sequence[ArrayLike | Mapping[str, ArrayLike]],
    *,
    activation: ActivationName | None = None,
    output_activation: ActivationName | Literal["softmax"] = "linear",
    rows: Rows | None = None,
    bias: BiasPlace | None = None,
    classes: Sequence[str] = (),
    mean: ArrayLike = 0.0,
    std: ArrayLike = 1.0,
    calibration: PatternsLike | None = None,
) -> Network:
    """A feedforward network from matrices, each with or without a bias.

    Args:
        arrays: a list in order, with each bias after its matrix; or by name, such as
            `fc1.weight` and `fc1.bias`, or `W1` and `b1`, in the order of their numbers.
        activation: of the hidden layers, if there are any.
        rows: what the rows of each matrix stand for, if shapes and names do not tell.
        bias: each matrix holds its bias too, as the weights of its `first` or `last` input.
        classes: names for the outputs, which makes it a classifier.
        mean, std: the first layer gets (probe − mean) / std.
        calibration: typical inputs, whose ranges and statistics the network keeps.

    Example:
        >>> weights = np.array([[1.0, -1.0, 0.0], [2.0, 0.0, 1.0]])
        >>> network = crossbar.from_weights([weights, [0.0, 0.5, 0.0]], rows="inputs")
        >>> crossbar.recall(network, [[1.0, 2.0]]).outputs.tolist()
        [[5.0, -0.5, 2.0]]
    """
    groups = _named_groups(arrays)
    layers = _only_chain(_dense_layers(groups), rows, bias, in_order=len(groups) > 1)
    *hidden_layers, output_layer = layers
    if hidden_layers and activation is None:
        raise InputError(
            "weights do not say what lies between the layers", Advice("; give {activation}")
        )
    shape = (1, len(layers[0].weights))
    x = normalised_input(shape, mean, std)
    for layer in hidden_layers:
        assert activation
        x = _trace_layer(x, layer, activation)
    x = _trace_layer(x, output_layer, output_activation)
    network = assemble(shape, x, ", ".join(layer.name for layer in layers), classes)
    return network if calibration is None else calibrated(network, calibration)


def _trace_layer(
    x: Tensor, layer: _Dense, activation: ActivationName | Literal["softmax"]
) -> Tensor:
    bias = 0.0 if layer.bias is None else layer.bias
    net = x.times(layer.weights).affine(shift=bias)
    if activation == "softmax":
        return net.softmax()
    return net.activated(activations.activation(activation))


def _named_groups(
    arrays: Mapping[str, ArrayLike] | Sequence[ArrayLike | Mapping[str, ArrayLike]],
) -> list[Mapping[str, ArrayLike]]:
    """The arrays in groups, such as those of one file. A bare array is a group of its own."""
    if isinstance(arrays, Mapping):
        return [arrays]
    return [
        item if isinstance(item, Mapping) else {f"array {number}": item}
        for number, item in enumerate(arrays, 1)
    ]


def _dense_layers(groups: Sequence[Mapping[str, ArrayLike]]) -> list[_Dense]:
    """Each matrix with its bias: the one of the same name, or else the one that follows it."""
    layers, biases = _matrices_and_biases(groups)
    stems = [_stem(layer.name) for layer in layers]
    for bias in biases:
        stem = _stem(bias.name)
        if stems.count(stem) == 1:
            owner = stems.index(stem)
            is_certain = True
        else:
            owner = bias.previous_matrix
            # Within a group the order is only that of the names. That says nothing, unless they
            # are the arr_0, arr_1, ... that NumPy gives to unnamed arrays.
            is_certain = len(groups) > 1 or len(layers) == 1 or bias.name.startswith("arr_")
        if owner < 0 or layers[owner].bias is not None or not is_certain:
            raise InputError(
                f"{bias.name!r} is the bias of no matrix; name the pairs alike, as W1 and b1"
            )
        layers[owner] = layers[owner]._replace(bias=bias.values)
    if not layers:
        raise InputError("there is no matrix of weights")
    return layers


def _matrices_and_biases(
    groups: Sequence[Mapping[str, ArrayLike]],
) -> tuple[list[_Dense], list[_Bias]]:
    """The arrays sorted into the two kinds, each group in the order of its names."""
    matrices: list[_Dense] = []
    biases: list[_Bias] = []
    for group in groups:
        for name in sorted(group, key=natural_sort_key):
            values = finite(group[name], repr(name))
            if values.ndim not in (1, 2) or _BATCH_NORMALISATION.search(name):
                raise InputError(
                    f"{name!r}, of shape {values.shape}, is no dense layer's matrix or bias; for "
                    "convolutions and normalisation, export the model to ONNX"
                )
            is_vector = values.size == max(values.shape)
            if is_vector and (values.ndim == 1 or _BIAS.search(name)):
                biases.append(_Bias(name, values.ravel(), len(matrices) - 1))
            else:
                matrices.append(_Dense(name, values))
    return matrices, biases


def _stem(name: str) -> str:
    """What the names of a matrix and its bias share, such as `fc1.` or the 1 of W1 and b1."""
    return _ROLE.sub("", name).lower()


def _only_chain(
    layers: list[_Dense], rows: Rows | None, bias: BiasPlace | None, in_order: bool
) -> list[_Dense]:
    """The layers in the one order and orientation that fit, with weights (inputs, outputs).

    Args:
        in_order: the user gave the layers in their order.
    """
    require_choice("meaning of rows", rows or "inputs", Rows)
    if not rows and all(layer.name.endswith(".weight") for layer in layers):
        rows = "outputs"  # These are PyTorch's names.
    chains = []
    for oriented in _orientations(layers, rows, bias):
        chains += [order for order in _possible_orders(oriented, in_order) if _is_chain(order)]
    if len(chains) == 1:
        return chains[0]

    shapes = ", ".join(f"{layer.name} {layer.weights.shape}" for layer in layers[:8])
    if not chains:
        raise InputError(
            f"the matrices and their biases do not form a chain: {shapes}",
            Advice("; if each matrix holds its bias too, give {bias}", bias=("first", "last")),
        )
    remedies: list[str | Phrase] = [] if rows else [parameter("rows", ("inputs", "outputs"))]
    if len(_possible_orders(layers, in_order)) > 1:
        remedies += ["" if rows else " and ", Phrase("them in order, as {arrays}")]
    raise InputError(f"{shapes} can be read in more than one way; give ", *remedies)


def _orientations(
    layers: list[_Dense], rows: Rows | None, bias: BiasPlace | None
) -> list[list[_Dense]]:
    """The layers with weights (inputs, outputs), once for each meaning that their rows may have."""
    transposed = [layer._replace(weights=layer.weights.T) for layer in layers]
    orientations = {"inputs": [layers], "outputs": [transposed], None: [layers, transposed]}[rows]
    if not bias:
        return orientations
    return [_with_bias_rows_taken_out(oriented, bias) for oriented in orientations]


def _with_bias_rows_taken_out(layers: list[_Dense], place: BiasPlace) -> list[_Dense]:
    """The layers, whose weights are (inputs + 1, outputs), with that further row as their bias."""
    require_choice("place of the bias", place, BiasPlace)
    row = 0 if place == "first" else -1
    result = []
    for layer in layers:
        if layer.bias is not None:
            raise InputError(f"{layer.name!r} has a bias of its own", Advice("; leave out {bias}"))
        weights = np.delete(layer.weights, row, axis=0)
        result.append(_Dense(layer.name, weights, layer.weights[row]))
    return result


def _possible_orders(layers: list[_Dense], in_order: bool) -> list[list[_Dense]]:
    """The orders of the layers that their names allow.

    Names that differ only in their numbers, such as `enc.0` and `enc.1`, are a series and stay in
    that order. Different series may come in any order.
    """
    if in_order:
        return [layers]
    series: dict[str, list[_Dense]] = {}
    for layer in layers:
        series.setdefault(re.sub(r"\d+", "#", layer.name), []).append(layer)
    if len(series) > _MOST_SERIES:
        raise InputError(
            "the names do not tell the layers' order; give them in order, as FILE:NAME"
        )
    return [list(chain.from_iterable(order)) for order in permutations(series.values())]


def _is_chain(layers: Sequence[_Dense]) -> bool:
    """Whether each layer's outputs match its bias and the next layer's inputs."""
    has_inputs = len(layers[0].weights) > 0
    weights_match = all(
        layer.weights.shape[1] == len(following.weights) for layer, following in pairwise(layers)
    )
    biases_match = all(
        layer.bias is None or len(layer.bias) == np.shape(layer.weights)[1] for layer in layers
    )
    return has_inputs and weights_match and biases_match
