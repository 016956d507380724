"""Heat maps and pictures as shapes, since matplotlib would put them into an SVG as bitmaps."""

from collections import defaultdict
from itertools import groupby

import numpy as np
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.path import Path

_MOST_CELLS = 10_000
"""Of one image. More would make a file that no editor opens."""
_SEAM_POINTS = 0.2
"""An outline this wide closes the hairlines that viewers leave between shapes."""


def draw_images_as_shapes(figure: Figure) -> None:
    """Change the figure in place. A larger image stays a bitmap, with a pixel for each cell."""
    for ax in figure.axes:
        for image in ax.images:
            if np.prod(image.get_size()) > _MOST_CELLS:
                image.set_interpolation("none")
            elif image.get_visible():
                ax.add_collection(_shapes_of(image), autolim=False)
                image.set_visible(False)
        for scale in (each for each in ax.collections if isinstance(each, QuadMesh)):
            scale.set(rasterized=False, edgecolor="face", linewidth=3 * _SEAM_POINTS)


def _shapes_of(image: AxesImage) -> PathCollection:
    """One path for each colour, of the runs of cells that have it."""
    colours = image.to_rgba(np.ma.asarray(image.get_array()), bytes=True)
    if image.get_alpha() is not None:
        colours[..., 3] = 255 * np.asarray(image.get_alpha())
    left, right, bottom, top = image.get_extent()
    first, last = (top, bottom) if image.origin == "upper" else (bottom, top)
    ys = np.linspace(first, last, colours.shape[0] + 1)
    xs = np.linspace(left, right, colours.shape[1] + 1)
    runs = defaultdict(list)
    for line, y0, y1 in zip(colours.tolist(), ys, ys[1:], strict=False):
        start = 0
        for colour, cells in groupby(map(tuple, line)):
            end = start + len(list(cells))
            runs[colour].append([(xs[start], y0), (xs[end], y0), (xs[end], y1), (xs[start], y1)])
            start = end
    return PathCollection(
        [Path.make_compound_path_from_polys(np.array(boxes)) for boxes in runs.values()],
        facecolors=np.array(list(runs)) / 255,
        edgecolors="face",
        linewidths=_SEAM_POINTS,
        transform=image.axes.transData,
        zorder=image.get_zorder(),
    )
