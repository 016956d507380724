"""A chain of dense layers from plain matrices and bias vectors."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, permutations
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, read_arrays
from crossbar.files.disk import PathLike, naturally, split_entry
from crossbar.importers.assembly import assemble, normalised
from crossbar.networks import activations
from crossbar.networks.activations import ActivationName
from crossbar.networks.calibration import calibrated
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.numeric import Floats, finite, require_choice

Rows = Literal["inputs", "outputs"]
BiasPlace = Literal["first", "last"]

_ROLE = re.compile(
    r"weights?|kernels?|coefs?|bias(?:es)?|intercepts?|(?<![a-z])[wb](?![a-z])", re.I
)
_BIAS = re.compile(r"bias|intercept|(?<![a-z])b(?![a-z])", re.I)
_MOST_ORDERS = 6


class _Dense(NamedTuple):
    name: str
    weights: Floats
    bias: Floats | None = None


def read_weights(
    paths: Sequence[PathLike], read_table: Callable[[PathLike], Patterns]
) -> list[dict[str, Floats]]:
    """The arrays in each file, by name; a table or a `.npy` file is named by its stem."""
    found = []
    for path in paths:
        file, entry = split_entry(path)
        if file.suffix.lower() in ARCHIVES:
            found.append(read_arrays(file, entry))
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
    """
    groups = [arrays] if isinstance(arrays, Mapping) else arrays
    named = [g if isinstance(g, Mapping) else {f"array {k}": g} for k, g in enumerate(groups, 1)]
    layers = _oriented(_paired(named), rows, bias, ordered=len(named) > 1)
    if len(layers) > 1 and activation is None:
        raise InputError("weights do not say what lies between the layers; give --activation")
    x = normalised(shape := (1, len(layers[0].weights)), mean, std)
    for layer in layers:
        x = x.times(layer.weights).affine(shift=0.0 if layer.bias is None else layer.bias)
        name = output_activation if layer is layers[-1] else activation
        assert name
        x = x.softmax() if name == "softmax" else x.activated(activations.activation(name))
    network = assemble(shape, x, ", ".join(layer.name for layer in layers), classes)
    return network if calibration is None else calibrated(network, calibration)


def _paired(groups: Sequence[Mapping[str, ArrayLike]]) -> list[_Dense]:
    """Each matrix with its bias: the one of the same name, or else the one that follows it."""
    layers: list[_Dense] = []
    biases: list[tuple[str, Floats, int]] = []
    for group in groups:
        for name in sorted(group, key=naturally):
            values = finite(group[name], repr(name))
            if values.ndim not in (1, 2) or re.search("running_|moving_", name):
                raise InputError(
                    f"{name!r}, of shape {values.shape}, is no dense layer's matrix or bias; for "
                    "convolutions and normalisation, export the model to ONNX"
                )
            thin = values.size == max(values.shape)
            if thin and (values.ndim == 1 or _BIAS.search(name)):
                biases.append((name, values.ravel(), len(layers) - 1))
            else:
                layers.append(_Dense(name, values))
    stems = [_ROLE.sub("", layer.name).lower() for layer in layers]
    for name, bias, before in biases:
        stem = _ROLE.sub("", name).lower()
        place = stems.index(stem) if stems.count(stem) == 1 else before
        guessed = stems.count(stem) != 1 and len(groups) == 1 and len(layers) > 1
        if place < 0 or layers[place].bias is not None or (guessed and not name.startswith("arr_")):
            raise InputError(
                f"{name!r} is the bias of no matrix; name the pairs alike, as W1 and b1"
            )
        layers[place] = layers[place]._replace(bias=bias)
    if not layers:
        raise InputError("there is no matrix of weights")
    return layers


def _oriented(
    layers: list[_Dense], rows: Rows | None, bias: BiasPlace | None, ordered: bool
) -> list[_Dense]:
    """The layers in the one order and layout that fits, with a row for each input."""
    require_choice("meaning of rows", rows or "inputs", Rows)
    if not rows and all(layer.name.endswith(".weight") for layer in layers):
        rows = "outputs"  # PyTorch's layout
    flipped = [layer._replace(weights=layer.weights.T) for layer in layers]
    layouts = {"inputs": [layers], "outputs": [flipped], None: [layers, flipped]}[rows]
    if bias:
        layouts = [[_bias_apart(layer, bias) for layer in layout] for layout in layouts]
    fitting = [chain for layout in layouts for chain in _orders(layout, ordered) if _fits(chain)]
    shapes = ", ".join(f"{layer.name} {layer.weights.shape}" for layer in layers[:8])
    if not fitting:
        raise InputError(
            f"the matrices and their biases do not form a chain: {shapes}; if each matrix holds "
            "its bias too, give --bias first or --bias last"
        )
    if len(fitting) > 1:
        remedies = ["--rows inputs or outputs"] * (not rows)
        remedies += ["them in order, as FILE:NAME"] * (len(_orders(layers, ordered)) > 1)
        raise InputError(
            f"{shapes} can be read in more than one way; give {' and '.join(remedies)}"
        )
    return fitting[0]


def _bias_apart(layer: _Dense, place: BiasPlace) -> _Dense:
    """A layer with a row for each input and one for its bias, with that row taken out."""
    require_choice("place of the bias", place, BiasPlace)
    if layer.bias is not None:
        raise InputError(f"{layer.name!r} has a bias of its own; leave out --bias")
    row = 0 if place == "first" else -1
    return _Dense(layer.name, np.delete(layer.weights, row, axis=0), layer.weights[row])


def _orders(layers: list[_Dense], ordered: bool) -> list[list[_Dense]]:
    """The orders that the names allow: only names that differ in their numbers have one."""
    runs: dict[str, list[_Dense]] = {}
    for layer in layers:
        runs.setdefault("" if ordered else re.sub(r"\d+", "#", layer.name), []).append(layer)
    if len(runs) > _MOST_ORDERS:
        raise InputError(
            "the names do not tell the layers' order; give them in order, as FILE:NAME"
        )
    return [[layer for run in order for layer in run] for order in permutations(runs.values())]


def _fits(chain: Sequence[_Dense]) -> bool:
    return (
        len(chain[0].weights) > 0
        and all(a.weights.shape[1] == len(b.weights) for a, b in pairwise(chain))
        and all(each.bias is None or len(each.bias) == np.shape(each.weights)[1] for each in chain)
    )
