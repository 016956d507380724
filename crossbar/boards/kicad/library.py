"""Symbols as KiCad's text, for a library or for the copy that a schematic keeps."""

from collections.abc import Iterator

from crossbar.boards.kicad.geometry import ORIGIN, Point
from crossbar.boards.kicad.symbols import Pin, Stroke, Symbol
from crossbar.boards.kicad.syntax import effects, field, hidden_field, mm, nested, quoted, xy

AS_SUPPLY = "SUPPLY"
"""The other function of a pin that can stand in for a supply."""
_PIN_TEXT = 0.8


def symbol_text(symbol: Symbol, prefix: str = "") -> str:
    """In a schematic its name has a prefix: the library's name and a colon."""
    return nested(f"symbol {quoted(prefix + symbol.name)}", _contents(symbol))


def _contents(symbol: Symbol) -> Iterator[str]:
    package = symbol.package
    if package is None:
        yield "(power)"
    if symbol.prefix not in ("U", "J"):
        yield "(pin_numbers hide)"
    has_captions = any(pin.caption != "~" for pin in symbol.units[0][0].pins.values())
    yield f"(pin_names (offset {mm(0.4)}){'' if has_captions else ' hide'})"
    yield "(exclude_from_sim no) (in_bom yes) (on_board yes)"
    yield field("Reference", symbol.prefix, Point(0, 9), effects(hidden=package is None))
    yield field("Value", symbol.name, Point(0, 7), effects())
    yield hidden_field("Footprint", package.footprint if package else "", ORIGIN)
    yield hidden_field("Datasheet", "", ORIGIN)
    yield hidden_field("Description", symbol.description, ORIGIN)
    if len(symbol.units) > 1:
        # The power unit cannot be swapped with a section.
        yield field("ki_locked", "", ORIGIN, effects())
    for unit, (shape, numbers) in enumerate(symbol.units, 1):
        strokes = map(_stroke, shape.strokes)
        pins = (_pin(pin, numbers[name]) for name, pin in shape.pins.items())
        yield nested(f"symbol {quoted(f'{symbol.name}_{unit}_1')}", (*strokes, *pins))


def _stroke(stroke: Stroke) -> str:
    corners = " ".join(f"(xy {_upwards(Point(*corner))})" for corner in stroke)
    fill = "background" if stroke[0] == stroke[-1] else "none"
    return f"(polyline (pts {corners}) (stroke (width 0.2) (type default)) (fill (type {fill})))"


def _pin(pin: Pin, number: int) -> str:
    style = "clock" if pin.is_clock else "line"
    alternate = f" (alternate {quoted(AS_SUPPLY)} power_out line)" if pin.can_supply else ""
    return (
        f"(pin {pin.kind} {style} (at {_upwards(pin.at)} {pin.inwards:d}) "
        f"(length {mm(pin.length)}) (name {quoted(pin.caption)} {effects()}) "
        f'(number "{number}" {effects(size=_PIN_TEXT)}){alternate})'
    )


def _upwards(point: Point) -> str:
    """In a symbol, unlike on a sheet, y grows upwards."""
    return xy(Point(point.x, -point.y))
