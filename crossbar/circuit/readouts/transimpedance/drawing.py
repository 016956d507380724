"""The schematic of the transimpedance circuit."""

from typing import NamedTuple

import numpy as np

from crossbar.circuit.layer import SignalPath
from crossbar.circuit.readouts.drawing import (
    ARRAY_GAP,
    COLUMN_PITCH,
    DRIVER,
    ROW_PITCH,
    TIA_OUTPUT,
    CircuitDrawing,
    ohms_label,
)
from crossbar.circuit.readouts.symbols import AMPLIFIER
from crossbar.circuit.readouts.transimpedance.layer import TransimpedanceLayer
from crossbar.circuit.readouts.transimpedance.summing import SummingAmplifiers
from crossbar.circuit.sensors import Pairs
from crossbar.networks.field import Field
from crossbar.numeric import Floats

_RESISTOR_PITCH = 0.6
_RESISTOR_LENGTH = 1.0


class _SummingInput(NamedTuple):
    """A resistor to a summing amplifier, and where it comes from across; None for ground."""

    ohms: float
    source: float | None
    is_bias: bool = False


class TransimpedanceDrawing(CircuitDrawing):
    """A layer's arrays go down in a staircase, each over its own TIAs."""

    caption = (
        "Drivers put the states on the rows. Each cell is a resistor from its row to its column, "
        "in ohms as programmed. A transimpedance amplifier ends each column, and a summing "
        "amplifier takes the difference of a pair. Feedback is red. Wire segments, switches and "
        "selectors are in the netlist only, as are the summing resistors of a serial input's "
        "higher bits."
    )

    def layer(self, field: Field, top: float) -> float:
        layer = self._circuit.layers[field.name]
        assert isinstance(layer, TransimpedanceLayer)
        paths = [path for path in layer.paths if path.has_own_parts]
        heights = [len(path.drivers.inputs) * ROW_PITCH + ARRAY_GAP for path in paths]
        foot = top + sum(heights) - ARRAY_GAP / 2
        tia_bottom = foot + (2.6 if any(path.sensors.adc for path in paths) else 2.1)
        columns: dict[SignalPath, Floats] = {}
        left = 0.0
        for path, height in zip(paths, heights, strict=True):
            columns[path] = left + COLUMN_PITCH * (np.arange(len(path.sensors)) + 1)
            self._array(path, columns[path], top, foot)
            for line in np.flatnonzero(path.array.used_lines[path.sensed]).tolist():
                self._tia(path.sensors, line, columns[path][line], foot, tia_bottom)
            if path.sensors.pairs:
                self._shared_adcs(path, path.sensors.pairs, columns[path] + TIA_OUTPUT, tia_bottom)
            top += height
            left = columns[path][-1]

        inputs = [self._summing_inputs(layer, channel, columns) for channel in range(field.size)]
        most_at_a_pin = max(len(at_pin) for both in inputs for at_pin in both)
        pitch = max(left / field.size, 2 * most_at_a_pin * _RESISTOR_PITCH + 0.5, 2.3)
        self.right = max(self.right, left, pitch * field.size)
        resistors_top = tia_bottom + 0.4 + 0.6 * len(paths)
        bottom = resistors_top
        for channel, (minus, plus) in enumerate(inputs):
            x = COLUMN_PITCH / 2 + TIA_OUTPUT + pitch * (channel + 0.5)
            self._input_resistors(minus, x, -1, tia_bottom, resistors_top)
            self._input_resistors(plus, x, 1, tia_bottom, resistors_top)
            net = self._summing(layer.summing, channel, x, resistors_top + _RESISTOR_LENGTH)
            end = self._neuron(self._circuit.neurons[field.name].model, x, net)
            bottom = self._output(field, channel, x, end)
        return bottom + 0.2

    def _shared_adcs(self, path: SignalPath, pairs: Pairs, outputs: Floats, bottom: float) -> None:
        """An ADC under the first TIA of each pair, with a wire from the other."""
        for line, partner in zip(pairs.line, pairs.partner, strict=True):
            if path.array.used_lines[path.sensed][line]:
                corner = (outputs[line] + 0.3, bottom)
                self._canvas.wire((outputs[partner], bottom), corner, (corner[0], bottom - 0.3))
                self._canvas.box((outputs[line], bottom - 0.45), (0.9, 0.4), "ΔADC")

    def _driver(self, path: SignalPath, line: int, y: float) -> None:
        track, label = self._row_source(path, line)
        self._driven_rows[track].append(y)
        self._canvas.text((-1.35, y - 0.22), label)
        self._canvas.triangle((DRIVER, y), 0.25, 0.5, down=False)
        if path.drivers.has_dac[line]:
            self._canvas.text((-0.35, y - 0.4), "DAC", 5)

    def _summing_inputs(
        self, layer: TransimpedanceLayer, channel: int, columns: dict[SignalPath, Floats]
    ) -> tuple[list[_SummingInput], list[_SummingInput]]:
        """The resistors at a channel's inverting input, and those at its non-inverting one."""
        summing = layer.summing
        minus: list[_SummingInput] = []
        plus: list[_SummingInput] = []
        for path, resistors in zip(layer.paths, layer.by_path(summing.inputs), strict=True):
            if path not in columns:  # a further bit of a serial input
                continue
            for index in np.flatnonzero(
                (resistors.channel == channel) & np.isfinite(resistors.ohms)
            ):
                source = columns[path][resistors.line[index]] + TIA_OUTPUT
                at_pin = minus if resistors.inverting[index] else plus
                at_pin.append(_SummingInput(resistors.ohms[index], source))
        if summing.bias:
            for index in np.flatnonzero(summing.bias.channel == channel):
                at_pin = minus if summing.bias.inverting[index] else plus
                at_pin.append(_SummingInput(summing.bias.ohms[index], None, is_bias=True))
        for at_pin, r_ground in ((minus, summing.r_ground_minus), (plus, summing.r_ground_plus)):
            if np.isfinite(r_ground[channel]):
                at_pin.append(_SummingInput(r_ground[channel], None))
        return minus, plus

    def _input_resistors(
        self, inputs: list[_SummingInput], centre: float, side: int, sources: float, top: float
    ) -> None:
        """Upright resistors that join at one pin, on the left (−1) or right (1) of the centre."""
        canvas = self._canvas
        pin = centre + 0.25 * side
        bottom = top + _RESISTOR_LENGTH
        for place, (ohms, source, is_bias) in enumerate(inputs):
            x = pin + side * _RESISTOR_PITCH * place
            canvas.resistor((x, top), (x, bottom))
            canvas.text(
                (x + 0.29 * side, (top + bottom) / 2),
                ohms_label(ohms),
                6,
                rotation=90,
                gid="summing",
            )
            canvas.wire((x, bottom), (pin, bottom))
            if is_bias:
                canvas.text((x, top - 0.15), "ref", 6)
            elif source is None:
                canvas.ground((x, top))
            else:
                canvas.wire((source, sources), (x, top))
        canvas.dot((pin, bottom))

    def _summing(self, summing: SummingAmplifiers, channel: int, x: float, top: float) -> float:
        """The op-amp and its feedback resistor. Returns the height of its output."""
        canvas = self._canvas
        base = top + 0.3
        output = base + AMPLIFIER + 0.2
        for side, sign in ((-1, "−"), (1, "+")):
            canvas.wire((x + 0.25 * side, top), (x + 0.25 * side, base))
            canvas.text((x + 0.22 * side, base + 0.15), sign, 6)
        canvas.triangle((x, base), 0.5, AMPLIFIER)
        beside = x - 0.25 - _RESISTOR_PITCH
        canvas.wire((x - 0.25, top), (beside, top))
        canvas.resistor((beside, top), (beside, output))
        canvas.wire((beside, output), (x, output))
        label = ohms_label(summing.r_feedback[channel])
        canvas.text((beside - 0.29, (top + output) / 2), label, 6, rotation=90, gid="summing")
        canvas.wire((x, base + AMPLIFIER), (x, output))
        canvas.dot((x, output))
        return output
