"""The schematic of the classic circuit."""

import numpy as np

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.readouts.classic.layer import NO_INVERTER, ClassicLayer, ClassicPath
from crossbar.circuit.readouts.drawing import (
    ARRAY_GAP,
    COLUMN_PITCH,
    DRIVER,
    ROW_PITCH,
    TIA_OUTPUT,
    CircuitDrawing,
    ohms_label,
)
from crossbar.circuit.readouts.symbols import Canvas
from crossbar.networks.field import Field
from crossbar.numeric import Floats


class ClassicDrawing(CircuitDrawing):
    """A layer's arrays lie one under another, across the same lines."""

    caption = (
        "Each weight is one resistor from a row to a neuron's line, in ohms as programmed. The "
        "amplifier at the end of a line inverts, so a positive weight takes the inverted output of "
        "its source. An inverter's input and feedback resistors are written under it. Feedback is "
        "red. Wire segments, switches and selectors are in the netlist only."
    )

    def __init__(self, circuit: Circuit, canvas: Canvas) -> None:
        super().__init__(circuit, canvas)
        self._inverted_tracks: set[int] = set()

    def layer(self, field: Field, top: float) -> float:
        layer = self._circuit.layers[field.name]
        assert isinstance(layer, ClassicLayer)
        lines: Floats = COLUMN_PITCH * np.arange(1.0, field.size + 1)
        heights = [len(path.drivers.inputs) * ROW_PITCH + ARRAY_GAP for path in layer.paths]
        foot = top + sum(heights) - ARRAY_GAP / 2
        for path, height in zip(layer.paths, heights, strict=True):
            self._array(path, lines[path.leads_to], top, foot)
            top += height
        self.right = max(self.right, lines[-1])

        nets = foot + 1.9
        bottom = nets
        for channel, x in enumerate(lines):
            self._tia(layer.amplifiers, channel, x, foot, nets)
            end = self._neuron(self._circuit.neurons[field.name].model, x + TIA_OUTPUT, nets)
            bottom = self._output(field, channel, x + TIA_OUTPUT, end)
        return bottom + 0.2

    def _driver(self, path: SignalPath, line: int, y: float) -> None:
        assert isinstance(path, ClassicPath)
        canvas = self._canvas
        track, label = self._row_source(path, line)
        canvas.text((-1.35, y - 0.22), label)
        canvas.wire((DRIVER, y), (-0.15, y))
        if path.drivers.polarity[line] > 0:
            self._driven_rows[track].append(y)
        elif path.inverter[line] == NO_INVERTER or track in self._inverted_tracks:
            # Its label says what it is joined to: the negative reference, or an inverter above.
            canvas.dot((DRIVER, y), hollow=True)
        else:
            self._inverted_tracks.add(track)
            self._driven_rows[track].append(y)
            self._inverter(path, line, y)

    def _inverter(self, path: ClassicPath, line: int, y: float) -> None:
        inverters = path.inverters
        ohms = (each[path.inverter[line]] for each in (inverters.r_input, inverters.r_feedback))
        self._canvas.triangle((DRIVER - 0.15, y), 0.25, 0.5, down=False)
        self._canvas.dot((DRIVER + 0.42, y), hollow=True)
        self._canvas.text(
            (DRIVER - 0.3, y + 0.42), ", ".join(map(ohms_label, ohms)), 5.5, gid="inverter"
        )
