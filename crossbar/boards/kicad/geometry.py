"""Places and sizes on a sheet, in steps of KiCad's grid, with y growing downwards."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

GRID_MM = 1.27
"""One step. It is also the height of ordinary text."""


class Direction(IntEnum):
    """In degrees anticlockwise, as KiCad counts them."""

    RIGHT = 0
    UP = 90
    LEFT = 180
    DOWN = 270

    @property
    def opposite(self) -> "Direction":
        return Direction((self + 180) % 360)

    @property
    def is_vertical(self) -> bool:
        return self in (Direction.UP, Direction.DOWN)


class Point(NamedTuple):
    x: float
    y: float

    def moved(self, x: float, y: float) -> "Point":
        return Point(self.x + x, self.y + y)

    def towards(self, direction: Direction, steps: float) -> "Point":
        return self.moved(*Point(steps, 0).turned(direction))

    def turned(self, direction: Direction) -> "Point":
        """Turned about the origin, so that what pointed to the right points that way."""
        x, y = self
        for _ in range(direction // 90):
            x, y = y, -x
        return Point(x, y)


ORIGIN = Point(0, 0)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Iterable[Point]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def corners(self) -> tuple[Point, Point]:
        return Point(self.left, self.top), Point(self.right, self.bottom)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


def text_width(text: str) -> float:
    """Of ordinary text in KiCad's stroke font, or a little more."""
    return sum(_letter_width(letter) for letter in text)


def _letter_width(letter: str) -> float:
    if letter in "MWmw+-":
        return 1.35
    if letter in " .,:;_Iijlft":
        return 0.77
    return 1.05 if letter.isupper() else 0.96
