"""Which weight gets the largest conductance: clipping, and a scale for the layer or each column."""

from crossbar.chips.choices import Choices
from crossbar.networks.statistics import SMALLEST_COLUMN_SCALE
from crossbar.tensors import Array, namespace


def clipped(weights: Array, choices: Choices) -> Array:
    """Weights (channels, inputs), with the share `mapping.clip` of them cut back to the next.

    Zeros do not count towards that share, as a grouped convolution has many.
    """
    if not choices.clip:
        return weights
    xp = namespace(weights)
    same_scale = weights if choices.scale == "column" else xp.reshape(weights, (1, -1))
    magnitudes = xp.sort(xp.abs(same_scale), axis=1)
    nonzero = xp.astype(xp.count_nonzero(magnitudes, axis=1), xp.float64)
    beyond = xp.astype(choices.clip * nonzero + 1e-9, xp.int64)
    limits = xp.take_along_axis(magnitudes, magnitudes.shape[1] - 1 - beyond[:, None], axis=1)
    return xp.where(xp.abs(weights) <= limits, weights, xp.sign(weights) * limits)


def channel_scales(largest: Array, choices: Choices) -> Array:
    """(channels,): the weight that gets g_max, from the largest magnitude in each channel."""
    xp = namespace(largest)
    of_layer = xp.where(xp.max(largest) > 0, xp.max(largest), 1.0)
    if choices.scale == "layer":
        return of_layer * xp.ones_like(largest)
    return xp.maximum(largest, SMALLEST_COLUMN_SCALE * of_layer)
