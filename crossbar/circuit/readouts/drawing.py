"""What the schematics of all circuit styles draw alike: cells, TIAs, neurons and tracks.

Fields are stacked downward. Every neuron's output runs on a track of its own at the left, from
which the rows take it; so feedback, skip connections and plain layers are all drawn alike.
Lengths are in grid units, and y runs downward.
"""

from abc import ABC, abstractmethod
from collections import defaultdict

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.parts import Lag, Latch, NeuronModel
from crossbar.circuit.readouts.symbols import AMPLIFIER, INK, Canvas
from crossbar.circuit.readouts.tias import TransimpedanceAmplifiers
from crossbar.networks.field import Field
from crossbar.numeric import Floats, engineering, printable

COLUMN_PITCH = 1.7
ROW_PITCH = 1.15
TRACK_PITCH = 0.3
ARRAY_GAP = 0.6
TIA_OUTPUT = -0.2
"""From a column to its TIA's output, across."""
DRIVER = -0.65
"""Where the tracks' stubs end, across."""
BAR = "#1f5fa8"
_CELL = "#a8560b"
_FEEDBACK = "#d7191c"


class CircuitDrawing(ABC):
    """Draws one layer after another, and remembers where the tracks have to lead.

    There is a track for each neuron of the network, and after those one for the reference.

    Attributes:
        right: how far the drawing reaches.
        caption: what a reader needs to know.
    """

    caption: str

    def __init__(self, circuit: Circuit, canvas: Canvas) -> None:
        self._circuit = circuit
        self._canvas = canvas
        self.right = 6.0
        self._reference = circuit.network.size
        self._names = [name for field in circuit.network.fields for name in _neuron_labels(field)]
        self._driven_rows: dict[int, list[float]] = defaultdict(list)
        self._output_rows: dict[int, float] = {}

    @abstractmethod
    def layer(self, field: Field, top: float) -> float:
        """A field's arrays over its amplifiers and neurons. Returns the bottom."""

    @abstractmethod
    def _driver(self, path: SignalPath, line: int, y: float) -> None:
        """What lies between a track and one row."""

    def _array(self, path: SignalPath, columns: Floats, top: float, foot: float) -> None:
        canvas = self._canvas
        title = f"array a{path.array.number + 1}"
        if path.is_backward:
            title += ", the same cells driven backward"
        canvas.text((columns[0] - 0.2, top - 0.55), title, 8, ha="left", color=BAR)
        for x in columns[path.array.used_lines[path.sensed]]:
            canvas.wire((x, top - 0.2), (x, foot), colour=BAR, width=1.8)
        for line, cells in enumerate(path.from_driven_lines(path.array.g)):
            if not path.array.used_lines[path.driven][line]:
                continue
            y = top + line * ROW_PITCH
            self._driver(path, line, y)
            canvas.wire((-0.15, y), (columns[-1] + 0.25, y), colour=BAR, width=1.8)
            for x, g in zip(columns, cells, strict=True):
                if g > 0:
                    self._cell(x, y, 1 / g)

    def _row_source(self, path: SignalPath, line: int) -> tuple[int, str]:
        """The track that a row takes its voltage from, and the row's label."""
        drivers = path.drivers
        wiring = self._circuit.layers[path.field].sources[path.source].wiring
        neuron = int(wiring[0, drivers.inputs[line]])
        track = self._reference
        label = "ref"
        if neuron >= 0:
            track = self._circuit.network.spans[path.source].start + neuron
            label = self._names[track]
        return track, f"−{label}" if drivers.polarity[line] < 0 else label

    def _cell(self, column: float, row: float, ohms: float) -> None:
        ends = (column - 0.85, row), (column, row + 0.85)
        self._canvas.resistor(*ends, colour=_CELL)
        for end in ends:
            self._canvas.dot(end, _CELL)
        self._canvas.text(
            (column - 0.55, row + 0.68), ohms_label(ohms), 6.5, ha="right", gid="cell"
        )

    def _tia(
        self, tias: TransimpedanceAmplifiers, line: int, x: float, top: float, bottom: float
    ) -> None:
        canvas = self._canvas
        base = top + 0.6
        tip = base + AMPLIFIER
        output = x + TIA_OUTPUT
        canvas.wire((x, top), (x, base))
        canvas.triangle((output, base), 0.42, AMPLIFIER)
        canvas.text((x - 0.03, base + 0.15), "−", 6)
        canvas.text((x - 0.38, base + 0.15), "+", 6)
        canvas.wire((x - 0.42, base), (x - 0.42, base - 0.18))
        canvas.ground((x - 0.42, base - 0.18))
        canvas.wire((x, top + 0.25), (x + 0.45, top + 0.25), (x + 0.45, base - 0.1))
        canvas.resistor((x + 0.45, base - 0.1), (x + 0.45, tip + 0.1))
        canvas.wire((x + 0.45, tip + 0.1), (x + 0.45, tip + 0.25), (output, tip + 0.25))
        canvas.text((x + 0.76, base + 0.4), ohms_label(tias.r_feedback[line]), 6.5, rotation=90)
        canvas.wire((output, tip), (output, bottom))
        canvas.dot((x, top + 0.25))
        canvas.dot((output, tip + 0.25))
        if tias.adc and not tias.pairs:
            canvas.box((output, bottom - 0.45), (0.9, 0.4), "ADC")

    def _neuron(self, model: NeuronModel, x: float, top: float) -> float:
        """The activation, after an RC lag or before a latch. Returns the height of its output."""
        canvas = self._canvas
        upper = top + 0.6
        lower = upper + 0.85
        end = top + (2.1 if model.storage else 1.3)
        canvas.wire((x, top), (x, end))
        match model.storage:
            case Lag():
                canvas.box((x, upper), (0.9, 0.45), "RC")
                canvas.activation((x, lower), model.activation)
            case Latch():
                canvas.activation((x, upper), model.activation)
                canvas.box((x, lower), (0.9, 0.45), "latch")
            case None:
                canvas.activation((x, upper), model.activation)
        return end

    def _output(self, field: Field, channel: int, x: float, top: float) -> float:
        """A neuron's name, and its line to its track if it drives anything. Returns the bottom."""
        network = self._circuit.network
        track = network.spans[field.name].start + channel
        self._canvas.text((x + 0.12, top - 0.12), self._names[track], ha="left")
        if not network.graph.out_degree(field.name):
            self._canvas.dot((x, top + 0.1), hollow=True)
            return top
        y = top + 0.25 * (channel + 1)
        self._output_rows[track] = y
        # It is feedback if it goes up to an array that is already drawn.
        colour = _FEEDBACK if self._driven_rows[track] else INK
        self._canvas.wire((x, top), (x, y), (_track_place(track), y), colour=colour)
        return y

    def tracks(self) -> None:
        """The tracks' vertical lines, and the stubs from them to the drivers."""
        canvas = self._canvas
        for track, rows in self._driven_rows.items():
            x = _track_place(track)
            source = self._output_rows.get(track, -0.2)
            colour = _FEEDBACK if rows and source > min(rows) else INK
            highest = min([source, *rows])
            lowest = max([source, *rows])
            canvas.wire((x, highest), (x, lowest), colour=colour)
            for y in rows:
                canvas.wire((x, y), (DRIVER, y), colour=colour)
                if highest < y < lowest:
                    canvas.dot((x, y), colour)
            if track not in self._output_rows:
                is_reference = track == self._reference
                label = (
                    engineering(self._circuit.v_reference, "V")
                    if is_reference
                    else self._names[track]
                )
                canvas.dot((x, source), hollow=True)
                canvas.text((x, source - 0.2), label, 6, rotation=90, va="bottom")


def _neuron_labels(field: Field) -> list[str]:
    """`x1`, `x2` and so on; with a point, as in `h1.2`, if the field's name ends in a digit."""
    stem = printable(field.name, 6)
    if field.name[-1:].isdigit():
        stem += "."
    return [f"{stem}{neuron + 1}" for neuron in range(field.size)]


def _track_place(track: int) -> float:
    return -2.1 - TRACK_PITCH * track


def ohms_label(value: float) -> str:
    return engineering(value, "").replace(" ", "")
