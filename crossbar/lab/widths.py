"""How wide the pictures in a table are, when each has been strung out into one row.

At the right width, the pixels above and before a pixel predict it best. So the widths are ranked
by the bits that a compressor with that context would need. Pixels are ±1, (patterns, pixels).
"""

from math import isqrt, log

import numpy as np
from scipy.special import betaln

from crossbar.numeric import Floats

_CONTEXT = ((0, 1), (1, 1), (1, 0), (1, -1))
"""The neighbours that come before a pixel, as (lines up, columns to the left)."""
_SHORTEST_SIDE = 3
_MOST_OBLONG = 3
"""The long side over the short one, of the shapes that are tried."""


def possible_widths(size: int) -> list[int]:
    return [width for width in range(1, size + 1) if size % width == 0]


def likeliest_width(pixels: Floats) -> int:
    """If no usual shape fits, it is the nearest to an upright square, or else one row."""
    size = pixels.shape[1]
    if usual := _usual_widths(size):
        return min(usual, key=lambda width: _bits_a_pixel(pixels, width))
    squarest = max(width for width in possible_widths(size) if width <= isqrt(size))
    return squarest if squarest > 1 else size


def has_a_value_too_many(pixels: Floats) -> bool:
    """Whether the rows look more like pictures without their first or last value."""
    if not _usual_widths(pixels.shape[1] - 1):
        return False

    def least_bits(rows: Floats) -> float:
        size = rows.shape[1]
        return min(_bits_a_pixel(rows, width) for width in [size, *_usual_widths(size)])

    shorter = min(least_bits(pixels[:, 1:]), least_bits(pixels[:, :-1]))
    return shorter < least_bits(pixels)


def _usual_widths(size: int) -> list[int]:
    widths = []
    for width in possible_widths(size):
        short, long = sorted((width, size // width))
        if short >= _SHORTEST_SIDE and long <= _MOST_OBLONG * short:
            widths.append(width)
    return widths


def _bits_a_pixel(pixels: Floats, width: int) -> float:
    """By the Krichevsky-Trofimov estimator, in each context."""
    pictures = (pixels > 0).reshape(len(pixels), -1, width).astype(int)
    height = pictures.shape[1]
    framed = np.pad(pictures, ((0, 0), (1, 0), (1, 1)))
    contexts = np.zeros_like(pictures)
    for up, left in _CONTEXT:
        contexts = 2 * contexts + framed[:, 1 - up : 1 - up + height, 1 - left : 1 - left + width]
    counts = np.bincount((2 * contexts + pictures).ravel(), minlength=2 ** (len(_CONTEXT) + 1))
    off, on = counts.reshape(-1, 2).T
    nats = np.sum(betaln(0.5, 0.5) - betaln(off + 0.5, on + 0.5))
    return float(nats / log(2) / pictures.size)
