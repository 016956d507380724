"""Our own symbols: what each looks like, and where its pins are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from crossbar.boards import catalogue
from crossbar.boards.catalogue import Package
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.kicad.geometry import ORIGIN, Direction, Point

PinKind = Literal["input", "output", "open_collector", "passive", "power_in", "power_out"]
Stroke = tuple[tuple[float, float], ...]
"""The corners of a line. One that ends where it starts is filled."""

TWO_PIN_LENGTH = 6
"""From pin to pin of a resistor, a capacitor or a diode."""
SUPPLY_LENGTH = 2
ONLY_PIN = "1"


@dataclass(frozen=True)
class Pin:
    """A pin, whose wire ends `at` a point and which runs `inwards` from there.

    Attributes:
        caption: what is written at it, inside the body.
        can_supply: whether it may stand in for a supply, as the signal ground's buffer does.
    """

    at: Point
    inwards: Direction
    kind: PinKind = "passive"
    length: float = 2
    caption: str = "~"
    is_clock: bool = False
    can_supply: bool = False


@dataclass(frozen=True)
class Shape:
    """One unit of a symbol. Its pins have the names that the catalogue gives them."""

    strokes: tuple[Stroke, ...]
    pins: Mapping[str, Pin]


@dataclass(frozen=True)
class Symbol:
    """An entry of the library.

    Attributes:
        units: each with the numbers of its pins. A package's power unit is the last.
        package: None for the symbols of supplies, which are not parts.
    """

    name: str
    prefix: str
    description: str
    units: tuple[tuple[Shape, Mapping[str, int]], ...] = field(compare=False)
    package: Package | None = field(default=None, compare=False)


def package_symbol(package: Package) -> Symbol:
    shape = _header(package) if package.prefix == "J" else _SECTIONS[package]
    units = [(shape, numbers) for numbers in package.sections]
    if package.power:
        units.append((_POWER_UNIT, package.power))
    return Symbol(package.name, package.prefix, package.description, tuple(units), package)


def supply_symbol(net: str) -> Symbol:
    """It joins the net of its name. Unturned, it points to the right."""
    strokes = _GROUND if net == SIGNAL_GROUND else _ARROW
    shape = Shape(strokes, {ONLY_PIN: Pin(ORIGIN, Direction.RIGHT, "power_in", 0)})
    return Symbol(net, "#PWR", f"The net {net}", ((shape, {ONLY_PIN: 1}),))


def power_flag() -> Symbol:
    """It tells the rule check that a supply comes from outside the board."""
    strokes = (((0, 0), (1, 0)), ((1, 0), (1.5, -0.7), (2, 0), (1.5, 0.7), (1, 0)))
    shape = Shape(strokes, {ONLY_PIN: Pin(ORIGIN, Direction.RIGHT, "power_out", 0)})
    return Symbol("PWR_FLAG", "#FLG", "A supply from outside", ((shape, {ONLY_PIN: 1}),))


def _rectangle(left: float, top: float, right: float, bottom: float) -> Stroke:
    return ((left, top), (right, top), (right, bottom), (left, bottom), (left, top))


def _two_pins(first: str, second: str, length: float) -> dict[str, Pin]:
    return {
        first: Pin(Point(-TWO_PIN_LENGTH / 2, 0), Direction.RIGHT, length=length),
        second: Pin(Point(TWO_PIN_LENGTH / 2, 0), Direction.LEFT, length=length),
    }


def _amplifier(out: Pin, *marks: Stroke) -> Shape:
    triangle = ((-4, -4), (4, 0), (-4, 4), (-4, -4))
    signs = (((-3.4, -2), (-2.4, -2)), ((-3.4, 2), (-2.4, 2)), ((-2.9, 1.5), (-2.9, 2.5)))
    pins = {
        "minus": Pin(Point(-6, -2), Direction.RIGHT, "input"),
        "plus": Pin(Point(-6, 2), Direction.RIGHT, "input"),
        "out": out,
    }
    return Shape((triangle, *signs, *marks), pins)


def _header(package: Package) -> Shape:
    names = package.sections[0]
    pins = {name: Pin(Point(3, 2 * row), Direction.LEFT) for row, name in enumerate(names)}
    contacts = (_rectangle(-0.4, 2 * row - 0.4, 0.4, 2 * row + 0.4) for row in range(len(names)))
    return Shape((_rectangle(-1, -1, 1, 2 * len(names) - 1), *contacts), pins)


_GROUND: tuple[Stroke, ...] = (((0, 0), (1, 0)), ((1, -0.9), (2, 0), (1, 0.9), (1, -0.9)))
_ARROW: tuple[Stroke, ...] = (((0, 0), (2, 0)), ((1.1, -0.5), (2, 0), (1.1, 0.5)))
_POWER_UNIT = Shape(
    (
        _rectangle(-2, -3, 2, 3),
        ((-0.5, -1.8), (0.5, -1.8)),
        ((0, -2.3), (0, -1.3)),
        ((-0.5, 1.8), (0.5, 1.8)),
    ),
    {
        "vcc": Pin(Point(0, -5), Direction.DOWN, "power_in"),
        "vee": Pin(Point(0, 5), Direction.UP, "power_in"),
    },
)
_SECTIONS = {
    catalogue.RESISTOR: Shape((_rectangle(-2, -0.7, 2, 0.7),), _two_pins("a", "b", 1)),
    catalogue.CAPACITOR: Shape(
        (((-0.4, -1.2), (-0.4, 1.2)), ((0.4, -1.2), (0.4, 1.2))), _two_pins("a", "b", 2.6)
    ),
    catalogue.DIODE: Shape(
        (((-1, -1), (1, 0), (-1, 1), (-1, -1)), ((1, -1), (1, 1))), _two_pins("anode", "cathode", 2)
    ),
    catalogue.OPAMP: _amplifier(Pin(Point(6, 0), Direction.LEFT, "output", can_supply=True)),
    catalogue.COMPARATOR: _amplifier(
        Pin(Point(6, 0), Direction.LEFT, "open_collector"),
        ((-1.6, 0.8), (-0.6, 0.8), (-0.6, -0.8), (0.4, -0.8)),
    ),
    catalogue.FLIP_FLOP: Shape(
        (_rectangle(-4, -4, 4, 4),),
        {
            "d": Pin(Point(-6, -2), Direction.RIGHT, "input", caption="D"),
            "clock": Pin(Point(-6, 2), Direction.RIGHT, "input", is_clock=True),
            "set": Pin(Point(0, -6), Direction.DOWN, "input", caption="S"),
            "reset": Pin(Point(0, 6), Direction.UP, "input", caption="R"),
            "q": Pin(Point(6, -2), Direction.LEFT, "output", caption="Q"),
            "not_q": Pin(Point(6, 2), Direction.LEFT, "output", caption="~{Q}"),
        },
    ),
    catalogue.SWITCH: Shape(
        (
            _rectangle(-3, -2, 3, 2),
            ((-3, 0), (-1.5, 0), (1.4, -1.3)),
            ((1.5, 0), (3, 0)),
            ((0, 2), (0, 1)),
            ((0, 0.4), (0, -0.6)),
        ),
        {
            "a": Pin(Point(-5, 0), Direction.RIGHT),
            "b": Pin(Point(5, 0), Direction.LEFT),
            "control": Pin(Point(0, 4), Direction.UP, "input"),
        },
    ),
}
