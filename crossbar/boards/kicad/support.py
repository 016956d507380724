"""The drawings of what surrounds the neurons: headers, supplies and spare sections."""

from collections.abc import Iterator
from math import ceil

from crossbar.boards import catalogue
from crossbar.boards.board import Board, Component, Role
from crossbar.boards.kicad.drawing import Drawing
from crossbar.boards.kicad.geometry import ORIGIN, Direction, Point, text_width
from crossbar.boards.kicad.neurons import amplifier, flip_flop, switch


def draw_headers(board: Board) -> Iterator[Drawing]:
    for header in _with_role(board, "header"):
        drawing = Drawing(board)
        for name, pin in drawing.section(header, ORIGIN, Point(-1, -3.5)).items():
            drawing.lead(header.nets[name], pin, Direction.RIGHT)
        yield drawing


def draw_bulk_capacitors(board: Board) -> Iterator[Drawing]:
    """With the flags that say that their supplies come from outside."""
    ground = board.conditions.power_ground
    for number, capacitor in enumerate(_with_role(board, "bulk")):
        drawing = Drawing(board)
        supply = capacitor.nets["a"]
        bottom = drawing.two_pins(capacitor, supply, ORIGIN, Direction.DOWN)
        drawing.lead(supply, ORIGIN, Direction.UP)
        drawing.lead(ground, bottom, Direction.DOWN)
        for pin in (ORIGIN, bottom) if number == 0 else (ORIGIN,):
            drawing.flag(drawing.wire(pin, pin.moved(-2, 0)), Direction.LEFT)
        yield drawing


def draw_signal_ground(board: Board) -> Iterator[Drawing]:
    """The divider and the buffer of a single supply."""
    for buffer in _with_role(board, "ground buffer"):
        drawing = Drawing(board)
        half = buffer.nets["plus"]
        plus, out = _follower(drawing, buffer)
        middle = drawing.wire(plus, plus.moved(-11, 0))
        for resistor in _with_role(board, "ground divider"):
            direction = Direction.UP if resistor.nets["b"] == half else Direction.DOWN
            drawing.to_supply(resistor, half, middle, direction)
        drawing.lead(buffer.nets["out"], out, Direction.RIGHT)
        yield drawing


def draw_power_units(board: Board) -> Iterator[Drawing]:
    """Each package's supply pins, with the capacitors that are to stand next to them."""
    ground = board.conditions.power_ground
    capacitors = _with_role(board, "decoupling")
    for section, *_ in board.packages.values():
        if not section.package.power:
            continue
        drawing = Drawing(board)
        pins = drawing.power_unit(section, ORIGIN)
        middle = Point(6 + ceil(text_width(section.value_text)), 0)
        for name, outwards in (("vcc", Direction.UP), ("vee", Direction.DOWN)):
            supply = section.nets[name]
            corner = drawing.wire(pins[name], ORIGIN.towards(outwards, 7))
            drawing.lead(supply, corner, outwards)
            if supply == ground:
                drawing.wire(corner, middle)
                continue
            capacitor = next(each for each in capacitors if each.nets["a"] == supply)
            capacitors.remove(capacitor)
            start = drawing.wire(middle, middle.towards(outwards, 1))
            drawing.wire(corner, drawing.two_pins(capacitor, ground, start, outwards))
        if section.nets["vee"] != ground:
            drawing.lead(ground, middle, Direction.RIGHT)
        yield drawing


def draw_spares(board: Board) -> Iterator[Drawing]:
    for spare in _with_role(board, "spare"):
        drawing = Drawing(board)
        nets = spare.nets
        if spare.package is catalogue.OPAMP:
            plus, _ = _follower(drawing, spare)
            drawing.lead(nets["plus"], plus, Direction.DOWN)
        elif spare.package is catalogue.COMPARATOR:
            pins = amplifier(drawing, spare, ORIGIN)
            drawing.lead(nets["minus"], pins["minus"], Direction.LEFT)
            drawing.lead(nets["plus"], pins["plus"], Direction.DOWN)
            drawing.lead(nets["out"], pins["out"], Direction.RIGHT)
        elif spare.package is catalogue.FLIP_FLOP:
            flip_flop(drawing, spare, ORIGIN)
            drawing.lead(nets["d"], ORIGIN, Direction.LEFT)
        else:
            switch(drawing, spare, ORIGIN)
            drawing.lead(nets["b"], ORIGIN, Direction.RIGHT)
        yield drawing


def _follower(drawing: Drawing, opamp: Component) -> tuple[Point, Point]:
    """An op-amp whose output is wired to its inverting input. Gives its input and its output."""
    pins = amplifier(drawing, opamp, ORIGIN)
    out = drawing.wire(pins["out"], pins["out"].moved(1, 0))
    drawing.wire(ORIGIN, Point(-1, -4), out)
    return pins["plus"], out


def _with_role(board: Board, role: Role) -> list[Component]:
    return [component for component in board.components if component.role == role]
