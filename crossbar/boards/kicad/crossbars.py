"""The drawing of a field: its crossbar, with a neuron at the end of each line."""

from collections.abc import Sequence
from math import ceil

from crossbar.boards.board import Board, BoardNeuron
from crossbar.boards.conditions import NEGATIVE, POSITIVE
from crossbar.boards.kicad.drawing import Drawing
from crossbar.boards.kicad.geometry import Direction, Point, text_width
from crossbar.boards.kicad.neurons import draw_neuron

_RAIL_PITCH = 9
_RESISTOR_RISE = 3
"""Of a weight above its line."""
_ROW_GAP = 3


def draw_field(board: Board, neurons: Sequence[BoardNeuron]) -> Drawing:
    """Rails run down from the sources, and lines run across to the neurons."""
    drawing = Drawing(board)
    circuits = [draw_neuron(board, neuron) for neuron in neurons]
    bounds = [circuit.bounds for circuit in circuits]
    pitch = max(each.bottom for each in bounds) - min(each.top for each in bounds) + _ROW_GAP
    rows = {neuron.name: row * pitch for row, neuron in enumerate(neurons)}
    resistors = [
        each for each in board.components if each.role in ("weight", "bias") and each.neuron in rows
    ]
    sources = _in_order(board, {each.nets["a"] for each in resistors})
    columns = {net: column * _RAIL_PITCH for column, net in enumerate(sources)}

    overhang = ceil(max(map(text_width, sources), default=0)) + 2
    for net, x in columns.items():
        _rail(drawing, net, Point(x, -_RESISTOR_RISE - overhang), max(rows.values()) + overhang)
    for resistor in resistors:
        source = resistor.nets["a"]
        y = rows[resistor.neuron]
        tap = Point(columns[source], y - _RESISTOR_RISE)
        start = drawing.wire(tap, tap.moved(1, 0))
        end = drawing.two_pins(resistor, source, start, Direction.RIGHT, "stacked")
        drawing.wire(end, Point(end.x, y))

    left = -3 - ceil(max(text_width(neuron.line) for neuron in neurons))
    right = len(columns) * _RAIL_PITCH + 3
    for neuron, circuit in zip(neurons, circuits, strict=True):
        start = Point(left, rows[neuron.name])
        drawing.label(neuron.line, start, Direction.RIGHT)
        drawing.include(circuit, drawing.wire(start, Point(right, start.y)))
    return drawing


def _rail(drawing: Drawing, net: str, top: Point, bottom_y: float) -> None:
    """It crosses every line, and is named at both ends."""
    bottom = drawing.wire(top, Point(top.x, bottom_y))
    for end, outwards in ((top, Direction.UP), (bottom, Direction.DOWN)):
        if drawing.is_supply(net):
            drawing.supply(net, end, outwards)
        else:
            drawing.label(net, end, outwards.opposite)


def _in_order(board: Board, sources: set[str]) -> list[str]:
    """Each neuron's true output and then its inverted one, and last the supplies of the biases."""
    outputs = [net for neuron in board.neurons for net in (neuron.name, neuron.inverted)]
    return sorted(sources, key=[*outputs, POSITIVE, NEGATIVE].index)
