"""Arrays that may be NumPy's or PyTorch's, on any device.

Code that takes an `Array` keeps to the array API standard. Cells stay where the weights are. Values
for each line or each tile are few, and are NumPy's.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crossbar.numeric import Floats, Ints

Array = Any
"""A NumPy array or a PyTorch tensor."""


def namespace(array: Array) -> Any:
    """The array API's functions for an array, which code calls `xp`."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    from array_api_compat import array_namespace  # it comes with the extra for PyTorch

    return array_namespace(array)


def is_on_cpu(array: Array) -> bool:
    return namespace(array) is np or array.is_cpu


def like(values: ArrayLike, array: Array) -> Array:
    """NumPy's numbers with the library, the precision and the device of another array."""
    xp = namespace(array)
    if xp is np:
        return np.asarray(values, dtype=array.dtype)
    # PyTorch cannot share an array that is read-only.
    return xp.asarray(values, dtype=array.dtype, device=array.device, copy=True)


def indices_for(indices: Ints, array: Array) -> Array:
    """NumPy's indices with the library and the device of the array that they are to index."""
    xp = namespace(array)
    return indices if xp is np else xp.asarray(indices, device=array.device, copy=True)


def to_numpy(values: Array) -> np.ndarray:
    """Values for each line or each read, never for each cell, as a NumPy array."""
    if namespace(values) is np:
        return np.asarray(values)
    if values.is_floating_point():
        values = values.double()
    return (
        values.numpy(force=True).copy()
        if values.is_cpu
        else np.reshape(values.tolist(), values.shape)
    )


def on_host(cells: Array) -> np.ndarray:
    """A whole array in NumPy, for the steps that run nowhere else."""
    return cells if namespace(cells) is np else sealed(cells.numpy(force=True))


def without_gradient(array: Array) -> Array:
    """The same values, as constants for autograd."""
    return array if namespace(array) is np else array.detach()


def laid_out(cells: Array) -> Array:
    """Cells, (..., rows, columns), in the order in memory that suits their library.

    NumPy's are by row, as the full solve takes them. Tensors are by column, as the linear read
    has them, and as a pair of columns is then subtracted ten times as fast.
    """
    if namespace(cells) is np:
        return np.ascontiguousarray(cells)
    return cells.mT.contiguous().mT


def extremes(cells: Array) -> tuple[float, float]:
    """The lowest and the highest value. PyTorch's own `min` would first copy cells by column."""
    xp = namespace(cells)
    axes = tuple(range(cells.ndim))
    return xp.min(cells, axis=axes).item(), xp.max(cells, axis=axes).item()


def sealed(array: Array) -> Array:
    """The same array, read-only if its library has such a thing."""
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def intervals_of(values: Array, boundaries: Floats) -> Array:
    """For each value, how many of the rising `boundaries` lie below it."""
    xp = namespace(values)
    places = xp.searchsorted(like(boundaries, values), xp.reshape(values, (-1,)))
    return xp.reshape(places, values.shape)


def interpolated(values: Array, x: Floats, y: Floats) -> Array:
    """What `np.interp` gives, for any array."""
    steps = np.diff(x)
    slopes = np.divide(np.diff(y), steps, out=np.zeros(len(steps)), where=steps > 0)
    segments = np.array([np.r_[x[0], x], np.r_[y[0], y], np.r_[0, slopes, 0]])
    start, height, slope = like(segments, values)[:, intervals_of(values, x)]
    return height + slope * (values - start)


def normal_cdf(values: Array) -> Array:
    """The standard normal distribution function, which the array API lacks."""
    from scipy.special import ndtr  # slow to import

    return ndtr(values) if namespace(values) is np else (-values / sqrt(2)).erfc() / 2


def as_slice(indices: Ints) -> slice | None:
    """A slice that selects the same as evenly rising indices, and so copies nothing."""
    steps = np.diff(indices)
    if not len(indices) or indices[0] < 0 or (steps != steps[:1]).any() or (steps < 1).any():
        return None
    return slice(int(indices[0]), int(indices[-1]) + 1, int(steps[0]) if len(steps) else 1)


def columns_of(arrays: Array, columns: Ints) -> Array:
    """Some columns of each array, (arrays, rows, count), for indices (arrays, count)."""
    if (columns == columns[0]).all() and (same := as_slice(columns[0])):
        return arrays[..., same]
    return namespace(arrays).take_along_axis(arrays, indices_for(columns[:, None], arrays), axis=2)
