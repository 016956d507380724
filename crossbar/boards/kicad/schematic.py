"""A sheet as the text of a KiCad schematic."""

from collections import Counter
from collections.abc import Iterator
from uuid import NAMESPACE_OID, uuid5

from crossbar.boards import catalogue
from crossbar.boards.board import Board
from crossbar.boards.kicad.geometry import Direction
from crossbar.boards.kicad.items import Label, NoConnect, Placed, Text, Wire
from crossbar.boards.kicad.library import AS_SUPPLY, symbol_text
from crossbar.boards.kicad.paper import CUSTOM, Paper
from crossbar.boards.kicad.sheet import Sheet
from crossbar.boards.kicad.symbols import Symbol
from crossbar.boards.kicad.syntax import (
    LIBRARY,
    effects,
    field,
    file_text,
    hidden_field,
    nested,
    quoted,
    xy,
)

PROJECT = "board"
_JUSTIFY = {Direction.RIGHT: "left", Direction.LEFT: "right", None: ""}
"""By the way in which a text runs."""


def schematic_text(board: Board, sheet: Sheet) -> str:
    return file_text("kicad_sch", _contents(board, sheet))


def symbols_on(sheet: Sheet) -> list[Symbol]:
    symbols = {item.symbol for item in sheet.items if isinstance(item, Placed)}
    return sorted(symbols, key=lambda symbol: symbol.name)


def _contents(board: Board, sheet: Sheet) -> Iterator[str]:
    yield f'(uuid "{_uuid(PROJECT)}")'
    yield _paper(sheet.paper)
    yield nested("title_block", _title_block(board))
    yield nested("lib_symbols", (symbol_text(each, f"{LIBRARY}:") for each in symbols_on(sheet)))
    for point in sheet.junctions:
        yield _identified(f"junction (at {xy(point)}) (diameter 0) (color 0 0 0 0)")
    markers: Counter[str] = Counter()
    for item in sheet.items:
        if not isinstance(item, Placed):
            yield _identified(_plain(item))
        elif item.component:
            yield nested("symbol", _placed(board, item, item.component.reference))
        else:
            prefix = item.symbol.prefix
            markers[prefix] += 1
            yield nested("symbol", _placed(board, item, f"{prefix}0{markers[prefix]}"))
    yield '(sheet_instances (path "/" (page "1")))'


def _paper(paper: Paper) -> str:
    if paper.name == CUSTOM:
        return f'(paper "{CUSTOM}" {paper.width_mm} {paper.height_mm})'
    return f'(paper "{paper.name}"{" portrait" if paper.height_mm > paper.width_mm else ""})'


def _title_block(board: Board) -> Iterator[str]:
    sizes = " + ".join(str(each.size) for each in board.network.fields)
    weights = sum(component.role == "weight" for component in board.components)
    hardware = board.conditions.hardware
    yield f'(title "Resistor crossbar, {board.network.size} neurons")'
    yield f'(comment 1 "{len(board.packages)} parts, of which {weights} are weights")'
    yield f'(comment 2 "Resistors: E{board.conditions.series}, {_tolerance(board)}")'
    yield f'(comment 3 "For {hardware.supply}")'
    if 1 < len(board.network.fields) <= 8:
        yield f'(comment 4 "Fields of {sizes} neurons")'


def _tolerance(board: Board) -> str:
    return f"{100 * board.conditions.hardware.cell.tolerance:g}%"


def _plain(item: Wire | Label | Text | NoConnect) -> str:
    """Anything but a symbol, without its brackets and its identifier."""
    match item:
        case Wire(start, end):
            return f"wire (pts (xy {xy(start)}) (xy {xy(end)})) (stroke (width 0) (type default))"
        case Label(at, net, runs):
            justify = "left" if runs in (Direction.RIGHT, Direction.UP) else "right"
            return f"label {quoted(net)} (at {xy(at)} {runs:d}) {effects(f'{justify} bottom')}"
        case Text(at, text, text_runs, size):
            return f"text {quoted(text)} (at {xy(at)} 0) {effects(_JUSTIFY[text_runs], size)}"
        case NoConnect(at):
            return f"no_connect (at {xy(at)})"


def _placed(board: Board, placed: Placed, reference: str) -> Iterator[str]:
    unit = placed.unit + 1
    component = placed.component
    yield f'(lib_id "{LIBRARY}:{placed.symbol.name}") (at {xy(placed.at)} {placed.facing:d})'
    yield f"(unit {unit}) (exclude_from_sim no) (in_bom yes) (on_board yes) (dnp no)"
    yield f'(uuid "{_uuid(f"{reference} {unit}")}")'
    if placed.reference:
        yield _caption("Reference", reference, placed.reference, placed.facing)
    else:
        yield hidden_field("Reference", reference, placed.at)
    yield _caption("Value", placed.value.text, placed.value, placed.facing)
    if component:
        yield hidden_field("Footprint", component.package.footprint, placed.at)
        yield hidden_field("Description", component.package.description, placed.at)
        if component.package is catalogue.RESISTOR:
            yield hidden_field("Tolerance", _tolerance(board), placed.at)
    is_buffer = component is not None and component.role == "ground buffer"
    shape, numbers = placed.symbol.units[placed.unit]
    for name, number in numbers.items():
        supplies = is_buffer and shape.pins[name].can_supply
        alternate = f" (alternate {quoted(AS_SUPPLY)})" if supplies else ""
        yield f'(pin "{number}" (uuid "{_uuid(f"{reference} pin {number}")}"){alternate})'
    path = f'(path "/{_uuid(PROJECT)}" (reference "{reference}") (unit {unit}))'
    yield f'(instances (project "{PROJECT}" {path}))'


def _caption(name: str, words: str, text: Text, facing: Direction) -> str:
    """KiCad turns a field with its symbol, so this turns it back to the horizontal."""
    runs = text.runs
    if runs is not None and facing in (Direction.UP, Direction.LEFT):
        runs = runs.opposite
    return field(name, words, text.at, effects(_JUSTIFY[runs]), 90 if facing.is_vertical else 0)


def _identified(contents: str) -> str:
    return f'({contents} (uuid "{_uuid(contents)}"))'


def _uuid(name: str) -> str:
    """The same in every export, so that a layout keeps its links to the schematic."""
    return str(uuid5(NAMESPACE_OID, f"{LIBRARY} {name}"))
