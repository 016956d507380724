"""The drawing of a small circuit, with the values of its parts."""

from matplotlib.figure import Figure

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.readouts.base import readout_of
from crossbar.circuit.readouts.drawing import TRACK_PITCH, CircuitDrawing
from crossbar.circuit.readouts.symbols import Canvas

MOST_SENSED_LINES = 16
MOST_DRIVEN_LINES = 32
MOST_NEURONS = 24
_INCHES_A_UNIT = 0.36


def can_draw(circuit: Circuit) -> bool:
    """Whether the circuit is small enough for every value to be legible."""
    network = circuit.network
    if network.is_deep or circuit.digital or network.size > MOST_NEURONS:
        return False
    if readout_of(circuit).drawing() is None:
        return False
    sensed = max(
        sum(len(bank.sensors) for bank in layer.banks if bank.paths[0].has_own_parts)
        for layer in circuit.layers.values()
    )
    driven = sum(len(path.drivers.inputs) for path in circuit.paths if path.has_own_parts)
    return sensed <= MOST_SENSED_LINES and driven <= MOST_DRIVEN_LINES


def schematic_figure(circuit: Circuit) -> Figure:
    """Bars, cells, amplifiers and neurons with their resistances, and the lines between them."""
    figure = Figure()
    ax = figure.add_axes((0, 0, 1, 1))
    drawing = _drawing_for(circuit)(circuit, Canvas(ax))
    bottom = 0.0
    for field in circuit.network.updating:
        bottom = drawing.layer(field, bottom + 1.2)
    drawing.tracks()
    left = -2.6 - TRACK_PITCH * (circuit.network.size + 1)
    right = drawing.right + 1.6
    top = -1.7
    bottom += 0.5
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    figure.set_size_inches((right - left) * _INCHES_A_UNIT, (bottom - top) * _INCHES_A_UNIT)
    return figure


def caption(circuit: Circuit) -> str:
    """What a reader needs to know about the circuit's figure."""
    return _drawing_for(circuit).caption


def _drawing_for(circuit: Circuit) -> type[CircuitDrawing]:
    drawing = readout_of(circuit).drawing()
    assert drawing is not None
    return drawing
