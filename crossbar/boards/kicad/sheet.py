"""The whole sheet of a board: its blocks in their order, and where its wires join."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from crossbar.boards.board import Board
from crossbar.boards.kicad import support
from crossbar.boards.kicad.crossbars import draw_field
from crossbar.boards.kicad.geometry import Point
from crossbar.boards.kicad.items import Item, Placed, Wire
from crossbar.boards.kicad.neurons import draw_neuron
from crossbar.boards.kicad.notes import draw_notes
from crossbar.boards.kicad.paper import Block, Paper, lay_out
from crossbar.numeric import counted


@dataclass(frozen=True)
class Sheet:
    """Items at their places on the paper. Its wires join only at their ends, as KiCad's do."""

    paper: Paper
    items: tuple[Item, ...]
    junctions: tuple[Point, ...]


def draw_sheet(board: Board) -> Sheet:
    paper, items = lay_out([block for block in _blocks(board) if block.cells])
    placed = [item for item in items if isinstance(item, Placed)]
    _require_each_once(board, placed)
    pins = [pin for each in placed for pin in each.pins.values()]
    wires = list(_cut_at_joints([item for item in items if isinstance(item, Wire)], pins))
    ends = Counter(pins + [end for wire in wires for end in (wire.start, wire.end)])
    junctions = tuple(point for point, meeting in ends.items() if meeting > 2)
    others = (item for item in items if not isinstance(item, Wire))
    return Sheet(paper, (*wires, *others), junctions)


def _blocks(board: Board) -> Iterator[Block]:
    for number, field in enumerate(board.network.fields, 1):
        neurons = board.neurons[board.network.spans[field.name]]
        kind = neurons[0].kind
        if kind != "input":
            heading = f"Field {number}: crossbar and {counted(len(neurons), f'{kind} neuron')}"
            yield Block(heading, [draw_field(board, neurons)])
    inputs = [draw_neuron(board, neuron) for neuron in board.neurons if neuron.kind == "input"]
    yield Block("Input inverters", [drawing for drawing in inputs if drawing.items])
    connectors = [*support.draw_headers(board), *support.draw_bulk_capacitors(board)]
    yield Block("Headers and bulk capacitors", connectors)
    yield Block("Signal ground, at half the supply", list(support.draw_signal_ground(board)))
    yield Block("Supply pins and their decoupling", list(support.draw_power_units(board)))
    yield Block("Spare sections", list(support.draw_spares(board)))
    yield Block("Notes", [draw_notes(board)])


def _require_each_once(board: Board, placed: Sequence[Placed]) -> None:
    """A part that is new to the design must not go missing from the schematic unnoticed."""
    drawn = Counter(
        each.component for each in placed if each.component and each.unit == each.component.section
    )
    for component in board.components:
        if drawn[component] != 1:
            raise ValueError(
                f"{component.name} ({component.role}) is drawn {drawn[component]} times, not once"
            )


def _cut_at_joints(wires: Sequence[Wire], pins: Sequence[Point]) -> Iterator[Wire]:
    """Each wire in pieces, which end wherever a pin or another wire ends on it."""
    in_column = defaultdict(set)
    in_row = defaultdict(set)
    for point in (*pins, *(end for wire in wires for end in (wire.start, wire.end))):
        in_column[point.x].add(point)
        in_row[point.y].add(point)
    for wire in wires:
        first, last = sorted((wire.start, wire.end))
        in_line = in_column[first.x] if first.x == last.x else in_row[first.y]
        joints = sorted(point for point in in_line if first <= point <= last)
        yield from (Wire(*ends) for ends in pairwise(joints))
