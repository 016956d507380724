"""Which weight gets the largest conductance: clipping, and a scale for the layer or each column."""

from crossbar.chips.choices import Choices
from crossbar.networks.statistics import SMALLEST_COLUMN_SCALE
from crossbar.tensors import Array, namespace, without_gradient

_NEWTON_STEPS = 4
"""They bring the limit of least error within about a percent."""


def clipped(weights: Array, choices: Choices) -> Array:
    """Weights (channels, inputs), with the largest under each scale cut back."""
    if not (choices.clip or choices.weight_noise):
        return weights
    xp = namespace(weights)
    magnitudes = xp.abs(weights)
    same_scale = magnitudes if choices.scale == "column" else xp.reshape(magnitudes, (1, -1))
    if choices.clip:
        limits = _limits_of_a_share(same_scale, choices.clip)
    else:
        limits = _limits_of_least_error(same_scale, choices.weight_noise)
    return weights.clip(-limits, limits)


def _limits_of_a_share(magnitudes: Array, share: float) -> Array:
    """(scales, 1): the magnitude that a share of each row of them lies beyond.

    Zeros do not count towards that share, as a grouped convolution has many.
    """
    xp = namespace(magnitudes)
    rising = xp.sort(magnitudes, axis=1)
    nonzero = xp.astype(xp.count_nonzero(rising, axis=1), xp.float64)
    beyond = xp.astype(share * nonzero + 1e-9, xp.int64)
    return xp.take_along_axis(rising, rising.shape[1] - 1 - beyond[:, None], axis=1)


def _limits_of_least_error(magnitudes: Array, noise: float) -> Array:
    """(scales, 1): the limit c for n weights with the least Σ (|w| − c)₊² + n (noise · c)².

    There Σ (|w| − c)₊ = n · noise² · c, which Newton's method solves from below.
    """
    xp = namespace(magnitudes)
    # Counting by signs is several times as fast as by comparisons.
    values = without_gradient(magnitudes)
    all_noise = noise**2 * xp.sum(xp.sign(values), axis=1, keepdims=True).clip(min=1)
    limits = xp.max(values, axis=1, keepdims=True) / (1 + all_noise)
    for _ in range(_NEWTON_STEPS):
        is_beyond = xp.sign((values - without_gradient(limits)).clip(min=0))
        total = xp.sum(magnitudes * is_beyond, axis=1, keepdims=True)
        count = xp.sum(is_beyond, axis=1, keepdims=True)
        # Rounding may leave none beyond a limit that is next to the largest.
        limits = xp.where(count > 0, total / (all_noise + count), without_gradient(limits))
    return limits


def channel_scales(largest: Array, choices: Choices) -> Array:
    """(channels,): the weight that gets g_max, from the largest magnitude in each channel."""
    xp = namespace(largest)
    of_layer = xp.where(xp.max(largest) > 0, xp.max(largest), 1.0)
    if choices.scale == "layer":
        return of_layer * xp.ones_like(largest)
    return xp.maximum(largest, SMALLEST_COLUMN_SCALE * of_layer)
