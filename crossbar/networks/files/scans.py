"""Pictures of single characters, brought down to a recogniser's grid."""

from pathlib import Path

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.io.disk import PathLike
from crossbar.io.images import image_files, is_images, is_ink, read_image
from crossbar.io.layout import TableLayout, without_options
from crossbar.networks.files.patterns import BY_THE_RULES, read_laid_out
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Bools

_TIP = 0.005
"""The share of the ink that may lie outside a glyph's box on each side."""
_GRID = (9, 7)
"""The (height, width) of the built-in alphabet, to which large images are fitted."""

_Box = tuple[slice, slice]
"""The rows and the columns of a part of a picture."""


@without_options()
def read_glyphs(path: PathLike, like: Patterns) -> Patterns:
    """Patterns from any file. Images of another size are fitted to where `like` has its ink.

    Example:
        >>> scan = crossbar.read_glyphs("models/scanned-a.png", like=crossbar.alphabet())
        >>> scan.picture, scan.values.shape
        ((9, 7), (1, 63))
    """
    if not is_images(path):
        return read_laid_out(path)
    if not like.picture:
        raise InputError(
            f"{path}: images need training glyphs with a shape", Advice("; train with {size}")
        )
    ink = (like.bipolar() > 0).reshape(-1, *like.picture)
    return fitted_images(path, like.picture, _median_box(ink))


def _median_box(ink: np.ndarray) -> _Box:
    """The usual box of glyphs (glyphs, height, width). One wide typeface does not stretch it."""
    edges = []
    for glyph in ink:
        if glyph.any():
            rows, columns = _ink_box(glyph)
            edges.append([rows.start, rows.stop, columns.start, columns.stop])
    top, bottom, left, right = np.median(edges or [[0, 1, 0, 1]], axis=0).astype(int)
    return slice(top, bottom), slice(left, right)


def read_examples(path: PathLike, most_pixels: int, layout: TableLayout = BY_THE_RULES) -> Patterns:
    """Patterns from any file. Images are fitted to 7 by 9 if any has over `most_pixels`."""
    if is_images(path):
        sizes = (read_image(file).size for file, _ in image_files(Path(path)))
        if any(size > most_pixels for size in sizes):
            return fitted_images(path, _GRID)
    return read_laid_out(path, layout)


def fitted_images(path: PathLike, picture: tuple[int, int], box: _Box | None = None) -> Patterns:
    """Bipolar glyphs (height, width), each cropped to its ink and scaled into `box`.

    By default the box leaves a margin of one pixel. An image of just that size is kept as it is.
    """
    from crossbar.io.ink import glyph_ink  # It loads SciPy's image filters and Pillow.

    files = image_files(Path(path))
    box = box or (slice(1, -1), slice(1, -1))
    glyphs = np.zeros((len(files), *picture), dtype=bool)
    for glyph, (file, _) in zip(glyphs, files, strict=True):
        grey = read_image(file)
        if grey.shape == picture:
            glyph[:] = is_ink(grey.ravel()).reshape(picture)
        else:
            glyph[box] = _scaled(glyph_ink(grey, str(file)), *glyph[box].shape)
    values = np.where(glyphs, 1.0, -1.0).reshape(len(files), -1)
    return Patterns(
        values,
        tuple(label for _, label in files),
        picture,
        str(path),
        reading="images, fitted to that size",
    )


def _scaled(ink: Bools, height: int, width: int) -> Bools:
    """A character's ink, cropped and scaled to (height, width)."""
    from PIL import Image

    ink = ink[_ink_box(ink)]
    # A glyph is stretched to the box, unless it is a stroke like I that would fill it.
    natural_width = height * ink.shape[1] / len(ink)
    columns = width if natural_width > width / 2 else max(round(natural_width), 1)
    image = Image.fromarray(ink.astype(np.float32)).resize((columns, height), Image.Resampling.BOX)
    coverage = np.asarray(image)
    # The threshold follows the best-covered pixels, so that a thin pen still leaves strokes.
    # It is lowered if it would break a stroke, or lose a stem.
    parts = _count_parts(ink)
    for share in (0.5, 0.4, 0.3, 0.2):
        glyph = (coverage >= share * np.quantile(coverage, 0.9)) & (coverage > 0)
        if _count_parts(glyph) <= parts and glyph[0].any() and glyph[-1].any():
            break
    left = (width - columns) // 2
    right = width - columns - left
    return np.pad(glyph, ((0, 0), (left, right)))


def _count_parts(ink: Bools) -> int:
    from scipy import ndimage

    return ndimage.label(ink, np.ones((3, 3)))[1]


def _ink_box(ink: np.ndarray) -> _Box:
    return _extent(ink.sum(axis=1)), _extent(ink.sum(axis=0))


def _extent(counts: np.ndarray) -> slice:
    """The lines that have ink, thin tips aside, from the number of inked pixels in each line."""
    share = np.cumsum(counts) / counts.sum()
    first = int(np.searchsorted(share, _TIP))
    last = int(np.searchsorted(share, 1 - _TIP))
    return slice(first, last + 1)
