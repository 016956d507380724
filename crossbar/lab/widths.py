"""How wide the pictures in a table are, when each has been strung out into one row.

The edges of a stroke go on from one line of a picture to the next. So the steps between
neighbouring pixels of a row repeat after one width, and their autocorrelation has a peak there.
Pixels are ±1, (patterns, pixels).
"""

from math import isqrt, sqrt

import numpy as np

from crossbar.numeric import Floats

_CLEAR = 1.5
"""Standard deviations, of the peaks that random pixels give."""


def possible_widths(size: int) -> list[int]:
    return [width for width in range(1, size + 1) if size % width == 0]


def likeliest_width(pixels: Floats) -> int:
    """If the pixels do not tell, it is the nearest to an upright square, or else one row."""
    size = pixels.shape[1]
    peak, width = _highest_peak(pixels, size)
    if peak > _CLEAR:
        return width
    squarest = max(width for width in possible_widths(size) if width <= isqrt(size))
    return squarest if squarest > 1 else size


def has_a_value_too_many(pixels: Floats) -> bool:
    """Whether the rows clearly look more like pictures of one pixel less."""
    size = pixels.shape[1]
    with_all, _ = _highest_peak(pixels, size)
    with_one_less, _ = _highest_peak(pixels, size - 1)
    return with_one_less > with_all + _CLEAR


def _highest_peak(pixels: Floats, size: int) -> tuple[float, int]:
    """Its height in standard deviations, and its width, among the pictures of `size` pixels."""
    steps = np.diff(pixels, axis=1)
    peaks = [(0.0, size)]
    for width in possible_widths(size):
        if min(width, size // width) < 3 or not steps.any():
            continue
        products = steps[:, :-width] * steps[:, width:]
        by_chance = sqrt(1.5 / products.size)  # neighbouring steps share a pixel, hence not 1
        peaks.append((products.mean() / np.mean(steps**2) / by_chance, width))
    return max(peaks)
