"""A piece of a schematic, and the strokes of the pen that make one."""

from itertools import pairwise
from math import ceil, floor
from typing import Literal

from crossbar.boards.board import Board, Component
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.kicad.geometry import Box, Direction, Point, text_width
from crossbar.boards.kicad.items import Item, Label, NoConnect, Placed, Text, Wire
from crossbar.boards.kicad.symbols import (
    SUPPLY_LENGTH,
    TWO_PIN_LENGTH,
    Symbol,
    package_symbol,
    power_flag,
    supply_symbol,
)

Captions = Literal["beside", "row", "stacked"]
"""A reference and a value: from a point rightwards, either side of it, or above it."""
LINE_PITCH = 1.8
"""From one line of text to the next."""


class Drawing:
    """Items in coordinates of their own. A wire joins whatever ends on it, and crosses the rest."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.items: list[Item] = []

    @property
    def bounds(self) -> Box:
        """Rounded outwards to the grid."""
        box = Box.around(
            corner for item in self.items for box in item.boxes for corner in box.corners
        )
        return Box(floor(box.left), floor(box.top), ceil(box.right), ceil(box.bottom))

    def include(self, other: "Drawing", origin: Point) -> None:
        self.items += [item.moved(*origin) for item in other.items]

    def wire(self, *points: Point) -> Point:
        """Through the points, going across and then up or down where two are not in line."""
        for start, end in pairwise(points):
            for ends in pairwise((start, Point(end.x, start.y), end)):
                if ends[0] != ends[1]:
                    self.items.append(Wire(*ends))
        return points[-1]

    def section(
        self, component: Component, at: Point, texts_at: Point, captions: Captions = "beside"
    ) -> dict[str, Point]:
        """Place a header or a section of an integrated circuit, and give its pins."""
        return self._place(component, component.section, at, Direction.RIGHT, texts_at, captions)

    def power_unit(self, component: Component, at: Point) -> dict[str, Point]:
        """Place the supply pins of the component's package."""
        unit = len(component.package.sections)
        return self._place(component, unit, at, Direction.RIGHT, at.moved(3, 0), "beside")

    def two_pins(
        self,
        component: Component,
        net: str,
        start: Point,
        direction: Direction,
        captions: Captions = "row",
    ) -> Point:
        """Place a resistor, capacitor or diode from its pin on `net`, and give its other pin."""
        first_pin = next(iter(component.package.sections[0]))
        facing = direction if component.nets[first_pin] == net else direction.opposite
        middle = start.towards(direction, TWO_PIN_LENGTH / 2)
        if direction.is_vertical:
            self._place(component, 0, middle, facing, middle.moved(1.7, 0), "beside")
        else:
            self._place(component, 0, middle, facing, middle.moved(0, -2.1), captions)
        return start.towards(direction, TWO_PIN_LENGTH)

    def to_supply(self, component: Component, net: str, start: Point, direction: Direction) -> None:
        """Place a two-pin part that leads from `net` to a supply, and that supply's symbol."""
        end = self.two_pins(component, net, start, direction)
        (supply,) = set(component.nets.values()) - {net}
        self.supply(supply, end, direction)

    def supply(self, net: str, at: Point, direction: Direction) -> None:
        self._marker(supply_symbol(net), at, direction)

    def flag(self, at: Point, direction: Direction) -> None:
        self._marker(power_flag(), at, direction)

    def label(self, net: str, at: Point, runs: Direction) -> None:
        self.items.append(Label(at, net, runs))

    def named_wire(self, net: str, start: Point, direction: Direction) -> Point:
        """A wire with its net's name along it, from its far end, which is given."""
        end = self.wire(start, start.towards(direction, ceil(text_width(net)) + 2))
        self.label(net, end, direction.opposite)
        return end

    def lead(self, net: str, start: Point, direction: Direction) -> None:
        """End a pin's wire in the symbol of a supply or in a label, or mark the pin as open."""
        if self.is_supply(net):
            self.supply(net, self.wire(start, start.towards(direction, 1)), direction)
        elif len(self.board.nets[net]) > 1:
            self.named_wire(net, start, direction)
        else:
            if net in self.board.ports:
                start = self.named_wire(net, start, direction)
            self.items.append(NoConnect(self.wire(start, start.towards(direction, 1))))

    def is_supply(self, net: str) -> bool:
        return net == SIGNAL_GROUND or net in self.board.conditions.supply_volts

    def _marker(self, symbol: Symbol, at: Point, direction: Direction) -> None:
        if direction.is_vertical:
            value = Text(at.towards(direction, SUPPLY_LENGTH + 1), symbol.name, None)
        else:
            value = Text(at.towards(direction, SUPPLY_LENGTH + 0.4), symbol.name, direction)
        self.items.append(Placed(at, direction, symbol, 0, value))

    def _place(
        self,
        component: Component,
        unit: int,
        at: Point,
        facing: Direction,
        texts_at: Point,
        captions: Captions,
    ) -> dict[str, Point]:
        # KiCad adds the unit's letter to the reference.
        letter = "ABCDE"[unit] if component.package.power else ""
        name = component.reference + letter
        if captions == "beside":
            reference = Text(texts_at.moved(0, -LINE_PITCH / 2), name)
            value = Text(texts_at.moved(0, LINE_PITCH / 2), component.value_text)
        elif captions == "row":
            reference = Text(texts_at.moved(-0.4, 0), name, Direction.LEFT)
            value = Text(texts_at.moved(0.4, 0), component.value_text)
        else:
            reference = Text(texts_at.moved(0, -LINE_PITCH), name, None)
            value = Text(texts_at, component.value_text, None)
        symbol = package_symbol(component.package)
        placed = Placed(at, facing, symbol, unit, value, reference, component)
        self.items.append(placed)
        return placed.pins
