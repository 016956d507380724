"""What leads from one field to another: weights on an array, or a step that stays digital."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError
from crossbar.networks.statistics import Statistics
from crossbar.numeric import Floats, Ints, frozen, require_choice

MAX_PATCH_VALUES = 2**25

Operation = Literal["max", "sum", "softmax", "log softmax"]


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
    """

    source: str
    target: str
    weights: Floats
    bidirectional: bool = False
    patches: Ints | None = None
    statistics: Statistics | None = None

    def __post_init__(self) -> None:
        what = f"the weights from {self.source!r} to {self.target!r}"
        object.__setattr__(self, "weights", frozen(self.weights, what))
        if self.patches is not None:
            object.__setattr__(self, "patches", _indices(self.patches, what))
        if self.statistics and self.statistics.mean.shape != self.weights.shape[1:]:
            raise InputError(f"{what} have the statistics of another number of inputs")

    @property
    def positions(self) -> int:
        return 1 if self.patches is None else len(self.patches)

    def inputs(self, states: Floats) -> Floats:
        """What the weights multiply, (probes · positions, inputs), for states (probes, size)."""
        if self.patches is None:
            return states
        return _gathered(states, self.patches, 0.0).reshape(-1, self.patches.shape[1])

    def net(self, states: Floats, which: Ints | slice = slice(None)) -> Floats:
        """Its part of some of the target's net inputs, for source states (probes, size)."""
        if self.patches is None:
            return states @ self.weights[which].T
        return by_channel(self.inputs(states) @ self.weights.T, self.positions)[:, which]

    def reach(self, full_scale: float) -> Floats:
        """The largest magnitude of that part, (target size,), for states up to `full_scale`."""
        return np.repeat(np.abs(self.weights).sum(axis=1) * full_scale, self.positions)


@dataclass(frozen=True, eq=False)
class Digital:
    """A step that no array can do. It is exact on any hardware, as is its target's activation.

    Attributes:
        operation: the `max` or the `sum` of each patch, or a softmax across all those sums.
        patches: (target size, patch size), source neurons; −1 for none.
        gain: multiplies each result; a scalar, or (target size,).
    """

    source: str
    target: str
    operation: Operation
    patches: Ints
    gain: ArrayLike = 1.0

    def __post_init__(self) -> None:
        what = f"the digital step to {self.target!r}"
        require_choice("digital operation", self.operation, Operation)
        object.__setattr__(self, "patches", _indices(self.patches, what))
        gain = frozen(self.gain, f"the gain of {what}").ravel()
        if gain.size not in (1, len(self.patches)) or (self.patches.max(axis=1) < 0).any():
            raise InputError(f"{what} needs a source neuron in each patch, and a gain for each")
        object.__setattr__(self, "gain", np.broadcast_to(gain, len(self.patches)))

    @property
    def name(self) -> str:
        """What users call it."""
        if self.operation == "sum":
            return "average pooling" if self.patches.shape[1] > 1 else "scaling"
        return "max pooling" if self.operation == "max" else self.operation

    def net(self, states: Floats, which: Ints | slice = slice(None)) -> Floats:
        """Some of the target's net inputs, before its bias, for source states (probes, size)."""
        if self.operation == "max":
            values = _gathered(states, self.patches.T, -np.inf).max(axis=1)
        else:
            values = _gathered(states, self.patches.T, 0.0).sum(axis=1)
        if "softmax" in self.operation:
            values -= np.logaddexp.reduce(values, axis=1, keepdims=True)
            values = np.exp(values) if self.operation == "softmax" else values
        return (values * self.gain)[:, which]

    def reach(self, full_scale: float) -> Floats:
        """The largest magnitude of those, (target size,), for states up to `full_scale`."""
        total = full_scale * self.patches.shape[1]
        spread = 2 * total + np.log(len(self.patches))
        largest = {"max": full_scale, "sum": total, "softmax": 1.0, "log softmax": spread}
        return np.abs(self.gain) * largest[self.operation]


Link = Connection | Digital


def by_channel(values: Floats, positions: int) -> Floats:
    """(probes · positions, channels) as a field has them: (probes, channels · positions)."""
    by_probe = values.reshape(-1, positions, values.shape[1])
    return by_probe.swapaxes(1, 2).reshape(len(by_probe), -1)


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
    """
    rank = len(kernel)
    steps, gaps = strides or (1,) * rank, dilations or (1,) * rank
    margins = pads or (0,) * 2 * rank
    if not (
        len(shape) - 1 == len(steps) == len(gaps) == len(margins) / 2 == rank > 0
        and min(*shape, *kernel, *steps, *gaps) > 0 <= min(margins)
    ):
        raise InputError(f"a kernel {tuple(kernel)} with these steps does not fit {tuple(shape)}")
    edges = list(zip(margins[:rank], margins[rank:], strict=True))
    padded = [length + sum(edge) for length, edge in zip(shape[1:], edges, strict=True)]
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, gaps, strict=True)]
    counts = [(p - span) // step + 1 for p, span, step in zip(padded, spans, steps, strict=True)]
    if min(counts) < 1:
        raise InputError(f"a kernel {tuple(kernel)} is larger than its input {tuple(shape[1:])}")
    if shape[0] * max(prod(counts) * prod(kernel), prod(padded)) > MAX_PATCH_VALUES:
        raise InputError(f"its patches have over {MAX_PATCH_VALUES} values; use a smaller input")
    index = np.pad(np.arange(prod(shape)).reshape(shape), [(0, 0), *edges], constant_values=-1)
    view = np.lib.stride_tricks.sliding_window_view(index, (shape[0], *spans))[0]
    return view[tuple(slice(None, None, step) for step in (*steps, 1, *gaps))].reshape(*counts, -1)


def _gathered(states: Floats, patches: Ints, padding: float) -> Floats:
    return np.take(np.c_[states, np.full(len(states), padding)], patches, axis=1)


def _indices(patches: ArrayLike, what: str) -> Ints:
    """A read-only table of patches, whatever shape the positions came in."""
    table = np.array(patches)
    if table.ndim < 2 or not table.size or table.dtype.kind not in "iu" or table.min() < -1:
        raise InputError(f"{what}: patches are (positions, patch size) whole numbers from -1 up")
    table = table.reshape(-1, table.shape[-1]).astype(np.int64)
    table.flags.writeable = False
    return table
