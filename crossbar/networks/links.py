"""What leads from one field to another: weights on an array, or a step that stays digital."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.groups import has_groups
from crossbar.networks.operations import FUNCTIONS, Operation
from crossbar.networks.statistics import Statistics
from crossbar.numeric import Floats, Ints, frozen, require_choice, require_not_negative
from crossbar.tensors import namespace, to_numpy

MAX_PATCH_VALUES = 2**25
_PATCH_VALUES_AT_ONCE = 2**17
"""So few are still in the cache when they are multiplied."""
_HUGE = 1e100
"""The worst case of one product after another would soon overflow."""

ALL = slice(None)
"""Selects every neuron of a field."""


@dataclass(frozen=True, eq=False)
class Connection:
    """Weights from one field to another, or to itself.

    With `patches` it is a convolution: the same weights serve at every position, and the
    target's neurons are all the positions of channel 0, then those of channel 1, and so on.

    Attributes:
        weights: (target size, source size); or (channels, patch size).
        bidirectional: the transposed weights also lead back from target to source, through
            the same devices.
        patches: (positions, patch size), the source neuron behind each weight; −1 for padding.
        statistics: of the states that it is given, if the network has been calibrated.
        peak: the largest part of a net input that it gave for the calibration samples.
        skip: it only passes states on, as a residual block's shortcut does, so it needs no array.
        groups: the weights are so many equal blocks along the diagonal, as those of a grouped
            convolution are. Only those blocks get cells.

    Example:
        >>> link = crossbar.Connection("x", "y", [[1, -1], [0, 2]])
        >>> link.net(np.array([[3.0, 1.0]])).tolist()
        [[2.0, 2.0]]
    """

    source: str
    target: str
    weights: Floats
    bidirectional: bool = False
    patches: Ints | None = None
    statistics: Statistics | None = None
    peak: float | None = None
    skip: bool = False
    groups: int = 1

    def __post_init__(self) -> None:
        what = f"the weights from {self.source!r} to {self.target!r}"
        object.__setattr__(self, "weights", self._checked(self.weights, what))
        if self.patches is not None:
            object.__setattr__(self, "patches", _indices(self.patches, what))
        if self.peak is not None:
            require_not_negative(peak=self.peak)
        if self.statistics and self.statistics.mean.shape != self.weights.shape[1:]:
            raise InputError(f"{what} have the statistics of another number of inputs")
        if self.groups != 1 and (self.bidirectional or not has_groups(self.weights, self.groups)):
            raise InputError(f"{what} must lead one way, and be {self.groups} diagonal blocks")

    _checked = staticmethod(frozen)

    @property
    def positions(self) -> int:
        """How many times the weights are used for one probe; more than 1 in a convolution."""
        return 1 if self.patches is None else len(self.patches)

    def inputs(self, states: Floats) -> Floats:
        """What the weights multiply, (probes · positions, inputs), for states (probes, *shape)."""
        if self.patches is None:
            return states.reshape(len(states), -1)
        return _gathered(states, self.patches, 0.0).reshape(-1, self.patches.shape[1])

    def net(self, states: Floats, which: Ints | slice = ALL) -> Floats:
        """Its part of some of the target's net inputs, for source states (probes, *shape)."""
        if self.patches is None:
            return self.inputs(states) @ self.weights[which].T
        if self._copied:
            return states.reshape(len(states), -1)[:, : self._copied][:, which]
        # With the probes as the last axis, each neuron of a patch is fetched for all at once.
        probes = len(states)
        padded = np.zeros((states[0].size + 1, probes))
        padded[:-1] = states.reshape(probes, -1).T
        positions, inputs = self.patches.shape
        nets = np.empty((positions * probes, len(self.weights)))
        step = max(_PATCH_VALUES_AT_ONCE // (inputs * probes), 1)
        for start in range(0, positions, step):
            patches = np.take(padded, self._patches_by_input[:, start : start + step], axis=0)
            reads = slice(start * probes, (start + step) * probes)
            np.matmul(patches.reshape(inputs, -1).T, self.weights.T, out=nets[reads])
        return np.ascontiguousarray(nets.reshape(positions, -1).T).reshape(probes, -1)[:, which]

    @cached_property
    def _patches_by_input(self) -> Ints:
        assert self.patches is not None
        return np.ascontiguousarray(self.patches.T)

    @cached_property
    def _copied(self) -> int:
        """How many neurons it copies in their order, as most shortcuts do; else 0."""
        neurons = self._patches_by_input.ravel()
        in_order = self.skip and np.array_equal(neurons, np.arange(len(neurons)))
        return (
            len(neurons)
            if in_order and np.array_equal(self.weights, np.eye(len(self.weights)))
            else 0
        )

    def largest_net(self, full_scale: float) -> Floats:
        """The largest magnitude of that part, (target size,), for states up to `full_scale`."""
        magnitudes = namespace(self.weights).linalg.vector_norm(self.weights, axis=1, ord=1)
        return np.repeat(to_numpy(magnitudes) * full_scale, self.positions)


@dataclass(frozen=True, eq=False)
class Digital:
    """A step that no array can do. It is exact on any hardware, as is its target's activation.

    Attributes:
        operation: the `max`, `sum` or `product` of each patch; or of its sum, `leaky relu`,
            `gelu`, `tanh gelu`, `silu`, `hardswish` or `erf`; or across a run of those sums,
            `softmax`, `log softmax` or `layer norm`.
        patches: (target size, patch size), source neurons; −1 for none.
        gain: multiplies each result; a scalar, or (target size,).
        parameter: the slope of a leaky ReLU below 0, or what a layer norm adds to the variance.
        run: how many consecutive results are normalised together; 0 for all.

    Example:
        >>> pooling = crossbar.Digital("x", "y", "max", patches=[[0, 1], [2, 3]])
        >>> pooling.net(np.array([[1.0, 5.0, 4.0, 2.0]])).tolist()
        [[5.0, 4.0]]
    """

    source: str
    target: str
    operation: Operation
    patches: Ints
    gain: ArrayLike = 1.0
    parameter: float = 0.0
    run: int = 0

    def __post_init__(self) -> None:
        what = f"the digital step to {self.target!r}"
        require_choice("digital operation", self.operation, Operation)
        object.__setattr__(self, "patches", _indices(self.patches, what))
        gain = frozen(self.gain, f"the gain of {what}").ravel()
        if gain.size not in (1, len(self.patches)) or (self.patches.max(axis=1) < 0).any():
            raise InputError(f"{what} needs a source neuron in each patch, and a gain for each")
        object.__setattr__(self, "gain", np.broadcast_to(gain, len(self.patches)))
        if self.run < 0 or len(self.patches) % self.run_length:
            raise InputError(f"{what} cannot cut {len(self.patches)} results into such runs")
        if self.operation == "layer norm" and not self.parameter > 0:
            raise InputError(f"{what} needs a parameter above 0 to add to the variance")

    @property
    def run_length(self) -> int:
        return self.run or len(self.patches)

    @property
    def name(self) -> str:
        """What users call it."""
        if self.operation in FUNCTIONS:
            return FUNCTIONS[self.operation].name
        if self.operation == "sum":
            return "average pooling" if self.patches.shape[1] > 1 else "scaling"
        return "max pooling" if self.operation == "max" else "product"

    def net(self, states: Floats, which: Ints | slice = ALL) -> Floats:
        """Some of the target's net inputs, before its bias, for source states (probes, *shape)."""
        if self.operation == "max":
            values = _gathered(states, self.patches.T, -np.inf).max(axis=1)
        elif self.operation == "product":
            values = _gathered(states, self.patches.T, 1.0).prod(axis=1)
        else:
            values = _gathered(states, self.patches.T, 0.0).sum(axis=1)
        if self.operation in FUNCTIONS:
            runs = values.reshape(-1, self.run_length)
            values = FUNCTIONS[self.operation].apply(runs, self.parameter).reshape(values.shape)
        return (values * self.gain)[:, which]

    def largest_net(self, full_scale: float) -> Floats:
        """The largest magnitude of those, (target size,), for states up to `full_scale`."""
        terms = self.patches.shape[1]
        largest = full_scale if self.operation == "max" else full_scale * terms
        if self.operation == "product":
            largest = min(float(np.power(full_scale, terms)), _HUGE)
        elif self.operation in FUNCTIONS:
            largest = FUNCTIONS[self.operation].bound(largest, self.run_length, self.parameter)
        return np.abs(self.gain) * largest


Link = Connection | Digital


def by_channel(values: Floats, positions: int) -> Floats:
    """(probes · positions, channels) as a field has them: (probes, channels · positions)."""
    of_probes = values.reshape(-1, positions, values.shape[1])
    return of_probes.swapaxes(1, 2).reshape(len(of_probes), -1)


def windows(
    shape: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
) -> Ints:
    """The patches of a kernel that slides over a field: (*positions on each axis, patch size).

    Args:
        shape: of the field: channels, then a length for each axis of the kernel.
        pads: the padding before each axis, then that after each.

    Example:
        >>> crossbar.windows(shape=(1, 3), kernel=(2,), pads=(1, 0)).tolist()
        [[-1, 0], [0, 1], [1, 2]]
    """
    rank = len(kernel)
    strides = strides or (1,) * rank
    dilations = dilations or (1,) * rank
    pads = pads or (0, 0) * rank
    ranks_match = 0 < rank == len(shape) - 1 == len(strides) == len(dilations) == len(pads) / 2
    if not ranks_match or min(*shape, *kernel, *strides, *dilations) <= 0 or min(pads) < 0:
        raise InputError(f"a kernel {tuple(kernel)} with these steps does not fit {tuple(shape)}")

    channels, *lengths = shape
    margins = [(pads[axis], pads[rank + axis]) for axis in range(rank)]
    padded = [lengths[axis] + sum(margins[axis]) for axis in range(rank)]
    extents = [(kernel[axis] - 1) * dilations[axis] + 1 for axis in range(rank)]
    positions = [(padded[axis] - extents[axis]) // strides[axis] + 1 for axis in range(rank)]
    if min(positions) < 1:
        raise InputError(f"a kernel {tuple(kernel)} is larger than its input {tuple(lengths)}")
    if channels * max(prod(positions) * prod(kernel), prod(padded)) > MAX_PATCH_VALUES:
        raise InputError(f"its patches have over {MAX_PATCH_VALUES} values; use a smaller input")

    neurons = np.pad(np.arange(prod(shape)).reshape(shape), [(0, 0), *margins], constant_values=-1)
    # Its axes are the window's place on each axis, the channel, and the place within the window.
    every_window = np.lib.stride_tricks.sliding_window_view(neurons, (channels, *extents))[0]
    strided = tuple(slice(None, None, step) for step in (*strides, 1, *dilations))
    return every_window[strided].reshape(*positions, -1)


def _gathered(states: Floats, neurons: Ints, padding: float) -> Floats:
    """The states (probes, *shape) of a table of neurons, in which −1 stands for `padding`."""
    flat = states.reshape(len(states), -1)
    return np.take(np.c_[flat, np.full(len(flat), padding)], neurons, axis=1)


def _indices(patches: ArrayLike, what: str) -> Ints:
    """A read-only table of patches, whatever shape the positions came in."""
    table = np.array(patches)
    if table.ndim < 2 or not table.size or table.dtype.kind not in "iu" or table.min() < -1:
        raise InputError(f"{what}: patches are (positions, patch size) whole numbers from -1 up")
    table = table.reshape(-1, table.shape[-1]).astype(np.int64)
    table.flags.writeable = False
    return table
