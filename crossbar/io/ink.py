"""Finds the one character in a scan or a photograph, apart from specks, frames and shadows."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from crossbar.errors import InputError
from crossbar.io.images import LEAST_CONTRAST, is_ink
from crossbar.numeric import Bools, Floats

_WORKING_SIZE = 1024
"""Longer images are reduced to at most this many pixels, which also averages out their noise."""
_COARSE_SIZE = 64
"""The length in pixels at which the paper behind thick strokes is estimated."""
_LOOP_SLENDERNESS = 15
"""The paper inside a box-like 0 or 8 is less slender than this, and a light stroke is more."""
_NEIGHBOURS = np.ones((3, 3), dtype=bool)


class _Parts(NamedTuple):
    """The connected parts of some ink, numbered from 1 in `labels`.

    `starts` and `stops` are the corners of their boxes, (parts, 2), as row and column.
    """

    labels: np.ndarray
    areas: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """The height and width of each part."""
        return self.stops - self.starts

    def ink(self, chosen: Bools) -> Bools:
        """The pixels of the chosen parts."""
        return np.r_[False, chosen][self.labels]

    def largest(self) -> Bools:
        """The pixels of the part with the most ink."""
        return self.labels == self.areas.argmax() + 1


def _parts(ink: Bools) -> _Parts:
    labels, _ = ndimage.label(ink, _NEIGHBOURS)
    boxes = ndimage.find_objects(labels)
    starts = np.reshape([(rows.start, columns.start) for rows, columns in boxes], (-1, 2))
    stops = np.reshape([(rows.stop, columns.stop) for rows, columns in boxes], (-1, 2))
    return _Parts(labels, np.bincount(labels.ravel())[1:], starts, stops)


def glyph_ink(grey: Floats, source: str) -> Bools:
    """The pixels of the character in an image of grey levels, which may be light on dark."""
    factor = -(-max(grey.shape) // _WORKING_SIZE)
    grey = np.asarray(Image.fromarray(grey.astype(np.float32)).reduce(factor))
    ink = _marks_of_either_shade(grey)
    if not _likeness(ink, grey):
        raise InputError(f"{source}: this image is blank, or too faint; use darker ink")
    if sheet := _sheet(ink):
        return glyph_ink(grey[sheet], source)
    return _one_character(ink, source)


def _marks_of_either_shade(grey: Floats) -> Bools:
    """The dark marks or the light ones, whichever are the ink."""
    dark = _dark_marks(grey)
    light = _dark_marks(255 - grey)
    border = _border(grey)
    if np.ptp(border) < LEAST_CONTRAST:
        # A border of one shade is a solid shape's ground. Round anything more it may be a frame.
        marks = dark if 2 * border.mean() > grey.min() + grey.max() else light
        if np.array_equal(ndimage.binary_fill_holes(marks), marks):
            return marks
    is_light = _is_on_dark_ground(light, grey) and _likeness(light, grey) > _likeness(dark, grey)
    return light if is_light else dark


def _sheet(ink: Bools) -> tuple[slice, ...] | None:
    """The inside of the largest part, if it is a filled rectangle with a mark, like a card."""
    part = _parts(ink).largest()
    (box,) = ndimage.find_objects(part.astype(int))
    if part[box].mean() < 0.88 or not _has_free_stroke(~part[box], dots_count=True):
        return None
    rim = 1 + min(part[box].shape) // 50
    return tuple(slice(each.start + rim, each.stop - rim) for each in box)


def _dark_marks(grey: Floats) -> Bools:
    """The ink, if the character is darker than its ground."""
    ink = _ink_on_paper(grey)
    if not ink.any():
        # A glyph that was cropped to its ink has no paper round it.
        ink = is_ink(grey.ravel()).reshape(grey.shape)
    return _without_frames(ink)


def _is_on_dark_ground(light: Bools, grey: Floats) -> bool:
    """Whether light marks are lighter than most of the border, unlike the gaps in a dark glyph."""
    if _border(light).any() and max(grey.shape) > 3 * min(grey.shape):
        return False  # This is the gap in a narrow glyph, such as i, that was cropped to its ink.
    border = _border(grey)
    ground = np.quantile(border, 0.85)
    if np.ptp(border) < LEAST_CONTRAST:
        # A border of one shade may be a frame round the ground.
        ground = min(ground, np.quantile(_border(_middle(grey)), 0.85))
    return bool(light.any() and np.median(grey[light]) > ground + LEAST_CONTRAST)


def _border(image: np.ndarray) -> np.ndarray:
    return np.r_[image[0], image[-1], image[:, 0], image[:, -1]]


def _paper(grey: Floats) -> Floats:
    """The image without its ink: only what is dark out to the border stays, such as a shadow."""
    pen = max(grey.shape) // 8 | 3
    padded = np.pad(grey, pen, mode="edge")
    closed = ndimage.grey_closing(padded, pen)
    # Strokes thicker than the pen are left as basins, which are filled to their rims.
    step = -(-max(grey.shape) // _COARSE_SIZE)
    coarse = closed[::step, ::step]
    level = coarse.copy()
    level[1:-1, 1:-1] = 255
    while True:
        drained = np.maximum(ndimage.minimum_filter(level, 3), coarse)
        if np.array_equal(drained, level):
            break
        level = drained
    filled = ndimage.minimum_filter(level, 3).repeat(step, axis=0).repeat(step, axis=1)
    inside = np.s_[pen : pen + grey.shape[0], pen : pen + grey.shape[1]]
    return np.maximum(closed[inside], filled[inside])


def _ink_on_paper(grey: Floats) -> Bools:
    """What is darker than the paper round it, if anything clearly is."""
    nothing = np.zeros(grey.shape, dtype=bool)
    paper = _paper(grey)
    # Ink takes a share of the light. The floor keeps the noise of black areas from counting.
    light = np.maximum(paper, paper.max() / 4 + 1)
    darkness = (paper - grey) / light
    # A mark that is no darker than the paper beside it is the tip of a shadow or of a border.
    reach = max(grey.shape) // 100 * 2 + 5
    relief = (ndimage.minimum_filter(paper, reach) - grey) / light
    grain = np.quantile(darkness, 0.25)
    faint = _marks(darkness, relief, darkness.max() / 4 + 2 * grain)
    if not faint.any():
        return nothing
    # The largest mark sets the threshold, so that a black speck does not hide a pencil.
    stroke = _parts(faint).largest()
    contrast = float(np.quantile((darkness - grain)[stroke] * light[stroke], 0.98))
    ink = _marks(darkness, relief, (np.quantile(darkness[stroke], 0.98) + grain) / 2)
    if contrast < LEAST_CONTRAST or not ink.any():
        return nothing
    # What is as dark as ink at the border is the glyph itself, unless a stroke lies clear of it.
    black = np.median(grey[ink]) + contrast / 8
    if paper.min() < black and not _has_free_stroke(ink | (grey < black)):
        return nothing
    # A pen fades. Faint strokes count unless they run out to the border, as ruled lines do.
    if not _border(stroke).any():
        ridge = ndimage.white_tophat(darkness, reach)
        ink |= stroke & (2 * ridge > ndimage.maximum_filter(darkness, reach))
    return ink


def _marks(darkness: Floats, relief: Floats, threshold: float) -> Bools:
    """The parts darker than a threshold that somewhere stand out by as much."""
    labels, count = ndimage.label(darkness > threshold, _NEIGHBOURS)
    standing_out = np.zeros(count + 1, dtype=bool)
    standing_out[labels[relief > threshold]] = True
    return standing_out[labels]


def _has_free_stroke(ink: Bools, dots_count: bool = False) -> bool:
    """Whether some part is clear of the border, and is more than a speck or a round dot."""
    parts = _parts(ink)
    lengths = parts.sizes.max(axis=1)
    is_free = (parts.starts > 0).all(axis=1) & (parts.stops < ink.shape).all(axis=1)
    is_speck = lengths <= max(ink.shape) / 25
    is_stroke = dots_count | (parts.areas < 0.72 * lengths**2)
    return bool((is_free & is_stroke & ~is_speck).any())


def _without_frames(ink: Bools) -> Bools:
    """The ink without lines along the image's edges, or boxes, if a stroke lies within them."""
    parts = _parts(ink)
    is_frame = np.zeros(len(parts.areas), dtype=bool)
    for index in np.flatnonzero(parts.sizes.max(axis=1) > max(ink.shape) / 5):
        part = parts.labels == index + 1
        (top, left), (bottom, right) = parts.starts[index], parts.stops[index]
        box = np.s_[top:bottom, left:right]
        spans_image = (parts.sizes[index] > 0.8 * np.array(ink.shape)).any()
        if spans_image and not _middle(part).any():
            box = np.s_[:, :]
        if not _middle(part[box]).any():
            # A dot inside a ring as thick as a pen's stroke is a dotted zero.
            is_thin = _pen(part) < parts.sizes[index].max() / 25
            is_frame[index] = _has_free_stroke(ink[box] & ~part[box], dots_count=is_thin)
    return parts.ink(~is_frame)


def _middle(image: np.ndarray) -> np.ndarray:
    """All but the outer tenth on each side. A round O reaches into it, and a box does not."""
    rows, columns = np.array(image.shape) // 10
    return image[rows : len(image) - rows, columns : image.shape[1] - columns]


def _outline(ink: Bools) -> int:
    """The length of the ink's outline in pixels."""
    padded = np.pad(ink, 1)
    return int(np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum())


def _pen(ink: Bools) -> float:
    """The mean width of the strokes in pixels."""
    return float(2 * ink.sum() / _outline(ink))


def _likeness(ink: Bools, grey: Floats) -> float:
    """A score that is high for slender strokes with sharp edges, and low for paper or shadows."""
    if not ink.any():
        return 0.0
    part = _parts(ink).largest()
    edge = part & ~ndimage.minimum_filter(part, 3)
    steps = ndimage.morphological_gradient(grey, max(grey.shape) // 200 * 2 + 3)[edge]
    sharpness = np.median(steps) if edge.any() else 0.0
    if sharpness < LEAST_CONTRAST / 2:
        return 0.0
    slenderness = _outline(part) ** 2 / part.sum() * (1 - part.mean())
    if _border(part).mean() > 0.9:
        # This is the ground of a light glyph, unless all that it encloses is the loop of a 0.
        return float(sharpness * min(slenderness, _LOOP_SLENDERNESS))
    return float(sharpness * slenderness)


def _one_character(ink: Bools, source: str) -> Bools:
    """The largest part with those that belong to it, such as the dot of an i, cropped."""
    parts = _parts(ink)
    most_ink = parts.areas.max()
    pen = _pen(parts.largest())
    is_speck = parts.areas < 0.4 * pen**2
    is_large = parts.areas > 0.4 * most_ink
    chosen = np.arange(len(parts.areas)) == parts.areas.argmax()
    while True:
        start = parts.starts[chosen].min(axis=0)
        stop = parts.stops[chosen].max(axis=0)
        size = (stop - start).max()
        gaps = np.maximum(parts.starts - stop, start - parts.stops)
        # Dots and accents stand well above or below. What is beside a glyph must be close to it.
        is_above = gaps[:, 0] <= np.maximum(0.5 * size, 10 * pen * is_large)
        is_beside = gaps[:, 1] <= np.maximum(0.15 * size, 3 * pen * is_large)
        joining = is_above & is_beside & ~is_speck & ~chosen
        if not joining.any():
            break
        chosen |= joining
    glyph = ink[start[0] : stop[0], start[1] : stop[1]]
    is_rival = is_large & ~chosen & (parts.sizes.max(axis=1) > size / 3)
    if is_rival.any() or _is_a_word(glyph):
        raise InputError(f"{source}: it seems to hold several characters or marks; crop it to one")
    return glyph


def _is_a_word(glyph: Bools) -> bool:
    """Whether the ink is wider than a character, and has tall parts side by side."""
    height, width = glyph.shape
    tall_parts = (_parts(glyph).sizes[:, 0] > height / 2).sum()
    return bool(width > 1.25 * height and tall_parts > 1)
