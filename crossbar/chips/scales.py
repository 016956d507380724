"""Which weight gets the largest conductance: clipping, and a scale for the layer or each column."""

from crossbar.chips.choices import Choices
from crossbar.networks.statistics import SMALLEST_COLUMN_SCALE
from crossbar.tensors import Array, is_on_cpu, namespace, without_gradient

_WEIGHTS_AT_ONCE = 2**17
"""On a CPU, where the steps then stay in the cache."""
_NEWTON_STEPS = 4
"""They bring the limit of least error within about a percent."""


def clipped(weights: Array, choices: Choices) -> Array:
    """Weights (channels, inputs), with the largest under each scale cut back."""
    if not (choices.clip or choices.weight_noise):
        return weights
    xp = namespace(weights)
    same_scale = weights if choices.scale == "column" else xp.reshape(weights, (1, -1))
    if choices.clip:
        limits = _limits_of_a_share(xp.abs(same_scale), choices.clip)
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


def _limits_of_least_error(weights: Array, noise: float) -> Array:
    """(scales, 1): the limit c for n weights with the least Σ (|w| − c)₊² + n (noise · c)².

    There Σ (|w| − c)₊ = n · noise² · c, which Newton's method solves from below. Each step is
    a weighted mean of the weights that lie beyond the limit so far. Autograd needs only the last.
    """
    xp = namespace(weights)
    rows = max(_WEIGHTS_AT_ONCE // weights.shape[1], 1) if is_on_cpu(weights) else len(weights)
    pieces = (without_gradient(weights[top : top + rows]) for top in range(0, len(weights), rows))
    shares = xp.concat([_last_step(each, noise) for each in pieces])
    return xp.sum(weights * shares, axis=1, keepdims=True)


def _last_step(weights: Array, noise: float) -> Array:
    """What each weight counts for in the last of those means."""
    xp = namespace(weights)

    def total(values: Array) -> Array:
        return xp.sum(values, axis=1, keepdims=True)

    # Counting by signs is several times as fast as by comparisons.
    magnitudes = xp.abs(weights)
    all_noise = noise**2 * total(xp.sign(magnitudes)).clip(min=1)
    largest = xp.max(magnitudes, axis=1, keepdims=True)
    highest = xp.nextafter(largest, 0 * largest)  # so that rounding leaves a weight beyond it
    limits = largest / (1 + all_noise)
    for _ in range(_NEWTON_STEPS):
        limits = xp.minimum(limits, highest)
        excess = (magnitudes - limits).clip(min=0)
        is_beyond = xp.sign(excess)
        count = total(is_beyond)
        limits = (total(excess) + count * limits) / (all_noise + count)
    return xp.sign(weights) * is_beyond / (all_noise + count)


def channel_scales(largest: Array, choices: Choices) -> Array:
    """(channels,): the weight that gets g_max, from the largest magnitude in each channel."""
    xp = namespace(largest)
    of_layer = xp.where(xp.max(largest) > 0, xp.max(largest), 1.0)
    if choices.scale == "layer":
        return of_layer * xp.ones_like(largest)
    return xp.maximum(largest, SMALLEST_COLUMN_SCALE * of_layer)
