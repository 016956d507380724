"""Random numbers that are a function of their place, and so the same on any device, in any batch.

They are the words of SplitMix64 (Steele, Lea and Flood, 2014). A `key` tells one purpose from all
others, and each of the `numbers`, such as those of some reads, starts a sequence of its own.
"""

from math import pi

import numpy as np

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.numeric import Ints
from crossbar.tensors import Array, indices_for, is_on_cpu, namespace

# As signed numbers, since PyTorch has no others. Products wrap round all the same.
GOLDEN_STEP = 0x9E3779B97F4A7C15 - 2**64
_MIXING = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))


def uniforms(key: int, numbers: Ints, count: int, beside: Array) -> Array:
    """Numbers spread evenly from −1 to 1, (count, numbers), on the device of another array."""
    xp = namespace(beside)
    return xp.astype(_words(key, numbers, count, beside), xp.float64) / 2.0**63


def normals(key: int, numbers: Ints, count: int, beside: Array) -> Array:
    """The same for standard normal numbers, in single precision."""
    xp = namespace(beside)
    pairs = (count + 1) // 2
    if not is_on_cpu(beside):
        return plain_normals(key, numbers, pairs, beside)[:count]
    values = np.empty((len(numbers), 2 * pairs), dtype=np.float32)
    starts = np.ascontiguousarray(numbers, dtype=np.int64)
    run_kernel("draw_normals", key, starts, len(starts), pairs, values)
    return xp.asarray(values, device=beside.device).T[:count]


def plain_normals(key: int, numbers: Ints, pairs: int, beside: Array) -> Array:
    """What `kernels/normals.c` gives, (2 · pairs, numbers): each word makes two, by Box-Muller."""
    xp = namespace(beside)
    words = _words(key, numbers, pairs, beside)
    uniform = (xp.astype((words >> 32) & (2**31 - 1), xp.float32) + 0.5) / 2**31
    # The angle covers half the circle, and the sign bit picks which half.
    radius = xp.sqrt(-2 * xp.log(uniform))
    radius = xp.where(words < 0, -radius, radius)
    angle = xp.astype((words << 32) >> 32, xp.float32) * (pi / 2**32)
    both = xp.stack([radius * xp.sin(angle), radius * xp.cos(angle)], axis=1)
    return xp.reshape(both, (2 * pairs, len(numbers)))


def _words(key: int, numbers: Ints, count: int, beside: Array) -> Array:
    """(count, numbers): the first 64-bit words of each number's sequence."""
    starts = _mixed(key + (numbers.astype(np.int64) + 1) * GOLDEN_STEP)
    steps = np.arange(1, count + 1, dtype=np.int64)[:, None] * GOLDEN_STEP
    return _mixed(indices_for(starts, beside) + indices_for(steps, beside))


def _mixed(words: Array) -> Array:
    for shift, factor in _MIXING:
        without_sign = (words >> shift) & (2 ** (64 - shift) - 1)
        words = (words ^ without_sign) * factor
    return words
