"""A figure as a vector drawing, and the numbers that it shows as a table."""

import csv
import re
from collections.abc import Iterator
from io import BytesIO, StringIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.text import Text

from crossbar.report.vector_images import draw_images_as_shapes

_PNG_DPI = 130
_RASTER_DPI = 200
_MOST_VECTOR_POINTS = 20_000
"""In one panel. More would make a file that no editor opens, so they become a picture in it."""
_MOST_VALUES = 2**18
"""Of one picture, in the table."""
_LEGIBLE_PIXELS = 10
_POINTS_AN_INCH = 72
_CSS_PIXELS_AN_INCH = 100
_AUTOMATIC_LABEL = re.compile(r"_(child|container|collection|image)\d+|_nolegend_")
"""Matplotlib's own. Any other that starts with _ names its data, and stays out of the legend."""
_HEADER = ("panel", "series", "x_axis", "y_axis", "x", "y", "low", "high", "value")


class Svg(NamedTuple):
    """An SVG file, with its usual width and the least that keeps it legible, in CSS pixels."""

    svg: bytes
    width: int
    least_width: int


def png(figure: Figure) -> bytes:
    """The figure as a PNG image."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_PNG_DPI, metadata={"Software": None})
    return buffer.getvalue()


def drawing_of(figure: Figure) -> Svg:
    """The same figure always gives the same bytes. This changes it, so take its data first."""
    draw_images_as_shapes(figure)
    for ax in figure.axes:
        if sum(np.size(line.get_xdata()) for line in ax.lines) > _MOST_VECTOR_POINTS:
            for line in ax.lines:
                line.set_rasterized(True)
    buffer = BytesIO()
    with rc_context({"svg.hashsalt": "crossbar"}):
        figure.savefig(
            buffer, format="svg", dpi=_RASTER_DPI, metadata={"Date": None, "Creator": None}
        )
    sizes = [float(each.get_fontsize()) for each in figure.findobj(Text) if each.get_text()]
    inches = figure.get_figwidth()
    least = round(inches * _POINTS_AN_INCH * _LEGIBLE_PIXELS / min(sizes, default=_LEGIBLE_PIXELS))
    return Svg(buffer.getvalue(), max(round(inches * _CSS_PIXELS_AN_INCH), least), least)


def data_of(figure: Figure) -> str:
    """CSV with a row for each point, bar or pixel; nothing if the figure has no scales.

    It is taken from the figure itself, so that it cannot differ from what is drawn.
    """
    rows = []
    panels = [ax for ax in figure.axes if ax.axison and ax.get_label() != "<colorbar>"]
    for number, ax in enumerate(panels, 1):
        panel = _as_text(str(ax.get_title() or ax.get_label() or number))
        labels = (_as_text(_label_of(ax, axis)) for axis in "xy")
        x_label, y_label = labels
        for series, points in _series(ax):
            name = _as_text("" if _AUTOMATIC_LABEL.fullmatch(series) else series.removeprefix("_"))
            rows += [(panel, name, x_label, y_label, *map(_cell, point)) for point in points]
    if not rows:
        return ""
    text = StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(_HEADER)
    table.writerows(row + ("",) * (len(_HEADER) - len(row)) for row in rows)
    return text.getvalue()


def _label_of(ax: Axes, axis: str) -> str:
    """Panels that share an axis label it only once."""
    shared = getattr(ax, f"get_shared_{axis}_axes")().get_siblings(ax)
    labels = (getattr(each, f"get_{axis}label")() for each in (ax, *shared))
    return next(filter(None, labels), "")


def _series(ax: Axes) -> Iterator[tuple[str, Any]]:
    """Each thing that is drawn: its label, and its rows of x, y, low, high and value."""
    of_error_bars = set()
    for container in ax.containers:
        label = container.get_label() or ""
        if isinstance(container, ErrorbarContainer):
            of_error_bars.update(container.get_children())
            yield label, _error_bar_points(container)
        elif isinstance(container, BarContainer):
            first = container.patches[0].get_label() if container.patches else ""
            yield str(first) if label.startswith("_") else label, _bar_points(ax, container)
    for line in ax.lines:
        points = np.asarray(line.get_xydata())
        if line in of_error_bars:
            continue
        if line.get_transform() == ax.transData:
            yield (
                str(line.get_label()),
                zip(_named(ax.xaxis, points[:, 0]), points[:, 1], strict=True),
            )
        elif not _AUTOMATIC_LABEL.fullmatch(str(line.get_label())):  # a level line, right across
            yield str(line.get_label()), [(None, points[0, 1])]
    for collection in ax.collections:
        if isinstance(collection, PathCollection):
            yield str(collection.get_label()), np.asarray(collection.get_offsets())
        elif isinstance(collection, PolyCollection):
            yield str(collection.get_label()), _band_points(collection)
    for image in ax.images:
        values: np.ndarray = np.ma.filled(np.ma.asarray(image.get_array(), dtype=float), np.nan)
        if values.ndim == 2 and values.size <= _MOST_VALUES:
            left, right, bottom, top = image.get_extent()
            first, last = (top, bottom) if image.origin == "upper" else (bottom, top)
            xs = _named(ax.xaxis, _middles(left, right, values.shape[1]))
            ys = _named(ax.yaxis, _middles(first, last, values.shape[0]))
            pixels = ((xs[j], ys[i], None, None, value) for (i, j), value in np.ndenumerate(values))
            yield str(image.get_label()), pixels


def _error_bar_points(container: ErrorbarContainer) -> Iterator[tuple[Any, ...]]:
    line, _, bars = container.lines
    points = np.asarray(line.get_xydata())
    ends: list[Any] = bars[0].get_segments() if bars else [()] * len(points)
    assert line.axes
    for x, y, bar in zip(_named(line.axes.xaxis, points[:, 0]), points[:, 1], ends, strict=True):
        yield x, y, *(end[1] for end in bar)


def _bar_points(ax: Axes, container: BarContainer) -> Iterator[tuple[Any, Any]]:
    middles = np.array([bar.get_center() for bar in container.patches]).reshape(-1, 2)
    lengths = np.asarray(container.datavalues)
    if container.orientation == "horizontal":
        return zip(lengths, _named(ax.yaxis, middles[:, 1]), strict=True)
    return zip(_named(ax.xaxis, middles[:, 0]), lengths, strict=True)


def _band_points(band: PolyCollection) -> Iterator[tuple[Any, ...]]:
    for path in band.get_paths():
        xs, ys = np.asarray(path.vertices).T
        for x in np.unique(xs):
            yield x, None, ys[xs == x].min(), ys[xs == x].max()


def _middles(start: float, end: float, count: int) -> np.ndarray:
    return start + (end - start) * (np.arange(count) + 0.5) / count


def _named(axis: Axis, places: np.ndarray) -> list[Any]:
    """The places on an axis; or, if its ticks have names, the nearest one's name."""
    has_names = type(axis.get_major_formatter()).__name__ in (
        "FixedFormatter",
        "FuncFormatter",
        "StrCategoryFormatter",
    )
    ticks = np.asarray(axis.get_majorticklocs()) if has_names else np.empty(0)
    if not len(ticks):
        return list(places)
    names = axis.get_major_formatter().format_ticks(list(ticks))
    return [names[np.abs(ticks - place).argmin()] for place in places]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _as_text(value)
    return "" if value is None or np.isnan(value) else f"{value:.9g}"


def _as_text(text: str) -> str:
    """A label that no spreadsheet takes for a formula."""
    text = " ".join(text.split())
    is_a_number = text.lstrip("+-").replace(".", "", 1).isdecimal()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and not is_a_number else text
