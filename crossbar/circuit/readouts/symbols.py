"""Circuit symbols on a matplotlib axes whose y runs downward. Lengths are in grid units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon, Rectangle

from crossbar.networks.activations import Activation

Point = tuple[float, float]

INK = "#222222"
AMPLIFIER = 0.8
"""From a triangle's base to its tip."""


class Canvas:
    """Where a schematic is drawn."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax

    def wire(self, *points: Point, colour: str = INK, width: float = 0.9) -> None:
        self.ax.plot(*zip(*points, strict=True), color=colour, linewidth=width)

    def dot(self, at: Point, colour: str = INK, hollow: bool = False) -> None:
        face, size = ("white", 5) if hollow else (colour, 3)
        self.ax.plot(*at, "o", color=colour, markerfacecolor=face, markersize=size, zorder=4)

    def text(self, at: Point, text: str, size: float = 7, **style: Any) -> None:
        placed: dict[str, Any] = {"ha": "center", "va": "center", "color": INK} | style
        self.ax.text(*at, text, size=size, parse_math=False, zorder=5, **placed)

    def resistor(self, start: Point, end: Point, colour: str = INK) -> None:
        a = np.array(start)
        b = np.array(end)
        across = np.array([a[1] - b[1], b[0] - a[0]]) / np.linalg.norm(b - a)
        along = np.array([0, 0.2, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.8, 1])[:, None]
        swing = 0.085 * np.array([0, 0, 1, -1, 1, -1, 1, -1, 0, 0])[:, None]
        self.wire(*map(tuple, a + along * (b - a) + swing * across), colour=colour)

    def triangle(self, base: Point, half: float, length: float, down: bool = True) -> None:
        """An amplifier that points down, or else to the right."""
        shape = np.array([(-half, 0), (half, 0), (0, length)])
        corners = base + (shape if down else shape[:, ::-1])
        self.ax.add_patch(Polygon(corners, facecolor="white", edgecolor=INK, lw=0.9, zorder=3))

    def box(self, centre: Point, size: Sequence[float], text: str = "") -> None:
        corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
        self.ax.add_patch(Rectangle(corner, size[0], size[1], fc="white", ec=INK, lw=0.9, zorder=3))
        self.text(centre, text, 6)

    def ground(self, at: Point) -> None:
        for step, half in enumerate((0.12, 0.08, 0.03)):
            y = at[1] - 0.06 * step
            self.wire((at[0] - half, y), (at[0] + half, y))

    def activation(self, centre: Point, f: Activation) -> None:
        """A box with the transfer curve in it."""
        self.box(centre, (0.9, 0.7))
        x = np.linspace(-1, 1, 201)
        y = f(f.centre + 3 * x / f.slope)
        y = 2 * (y - y.min()) / (np.ptp(y) or 1) - 1
        self.ax.plot(centre[0] + 0.33 * x, centre[1] - 0.22 * y, color=INK, lw=0.9, zorder=4)
