"""The things on a sheet. Each can be moved, and knows the boxes that it covers."""

from dataclasses import dataclass, replace
from typing import Self

from crossbar.boards.board import Component
from crossbar.boards.kicad.geometry import Box, Direction, Point, text_width
from crossbar.boards.kicad.symbols import Shape, Symbol


@dataclass(frozen=True)
class _Anchored:
    at: Point

    def moved(self, x: float, y: float) -> Self:
        return replace(self, at=self.at.moved(x, y))


@dataclass(frozen=True)
class Text(_Anchored):
    """One line, which `runs` to the right or the left of its point, or else is centred on it."""

    text: str
    runs: Direction | None = Direction.RIGHT
    size: float = 1

    @property
    def boxes(self) -> list[Box]:
        width = self.size * text_width(self.text)
        before = {Direction.RIGHT: 0, None: width / 2, Direction.LEFT: width}[self.runs]
        left, top = self.at.moved(-before, -0.6 * self.size)
        return [Box(left, top, left + width, top + 1.2 * self.size)]


@dataclass(frozen=True)
class Label(_Anchored):
    """The name of a net. It `runs` along its wire: above it, or to the left of it."""

    net: str
    runs: Direction

    @property
    def boxes(self) -> list[Box]:
        aside = Direction.LEFT if self.runs.is_vertical else Direction.UP
        start = self.at.towards(self.runs, 0.1).towards(aside, 0.2)
        end = self.at.towards(self.runs, text_width(self.net)).towards(aside, 1.5)
        return [Box.around((start, end))]


@dataclass(frozen=True)
class NoConnect(_Anchored):
    """The cross on a pin that is meant to be open."""

    @property
    def boxes(self) -> list[Box]:
        return [Box.around((self.at.moved(-0.5, -0.5), self.at.moved(0.5, 0.5)))]


@dataclass(frozen=True)
class Wire:
    start: Point
    end: Point

    def moved(self, x: float, y: float) -> "Wire":
        return Wire(self.start.moved(x, y), self.end.moved(x, y))

    @property
    def boxes(self) -> list[Box]:
        return [Box.around((self.start, self.end))]


@dataclass(frozen=True)
class Placed:
    """One unit of a symbol.

    Attributes:
        facing: where the right of the unturned symbol points.
        unit: its place in the symbol, from 0.
        reference, component: None for the symbol of a supply.
    """

    at: Point
    facing: Direction
    symbol: Symbol
    unit: int
    value: Text
    reference: Text | None = None
    component: Component | None = None

    def moved(self, x: float, y: float) -> "Placed":
        reference = self.reference and self.reference.moved(x, y)
        value = self.value.moved(x, y)
        return replace(self, at=self.at.moved(x, y), value=value, reference=reference)

    @property
    def shape(self) -> Shape:
        return self.symbol.units[self.unit][0]

    @property
    def pins(self) -> dict[str, Point]:
        return {name: self._on_sheet(pin.at) for name, pin in self.shape.pins.items()}

    @property
    def boxes(self) -> list[Box]:
        """Of its body and its texts, without its pins."""
        body = Box.around(Point(*corner) for stroke in self.shape.strokes for corner in stroke)
        boxes = [Box.around(map(self._on_sheet, body.corners)), *self.value.boxes]
        return boxes + self.reference.boxes if self.reference else boxes

    def _on_sheet(self, point: Point) -> Point:
        return self.at.moved(*point.turned(self.facing))


Item = Text | Label | NoConnect | Wire | Placed
