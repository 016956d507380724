"""The circuit drawing of a small chip.

Fields are stacked downward. Every neuron's signal runs on a track of its own at the left, from
which the drivers take it; so feedback, skip connections and plain layers are all drawn alike.
"""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from crossbar.hardware.chip import Chip, Reading
from crossbar.networks.field import Field
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.report.summary import engineering, printable
from crossbar.report.symbols import AMPLIFIER, INK, Sheet

MOST_LINES = 16
MOST_ROWS = 32
MOST_NEURONS = 24
CAPTION = (
    "Drivers put the states on the rows. Each cell is a resistor from its row to its column, "
    "in ohms as programmed. A transimpedance amplifier ends each column, and a summing amplifier "
    "takes the difference of a pair. Feedback is red. Wire segments, switches, selectors and the "
    "summing resistors are in the netlist only."
)
_COLUMN, _ROW, _TRACK = 1.7, 1.15, 0.3
_INCHES = 0.36
_BAR, _CELL, _FEEDBACK = "#1f5fa8", "#a8560b", "#d7191c"


def can_draw(chip: Chip) -> bool:
    """Whether the chip is small enough for every value to be legible."""
    network, readings = chip.network, [each for each in chip.readings if not each.bit]
    sensed = [sum(len(r.offset) for r in readings if r.field == f.name) for f in network.updating]
    return (
        all(link.patches is None for link in network.links)
        and network.size <= MOST_NEURONS
        and max(sensed) <= MOST_LINES
        and sum(each.signal.size for each in readings) <= MOST_ROWS
    )


def schematic_figure(chip: Chip) -> Figure:
    """Bars, cells with their resistances, amplifiers, neurons and the lines between them."""
    figure = Figure()
    ax = figure.add_axes((0, 0, 1, 1))
    drawing = _Drawing(chip, Sheet(ax))
    bottom = 0.0
    for field in chip.network.updating:
        bottom = drawing.stage(field, bottom + 1.2)
    drawing.tracks()
    left, right, top = -2.6 - _TRACK * (chip.network.size + 1), drawing.right + 1.6, -1.7
    ax.set(xlim=(left, right), ylim=(bottom + 0.5, top), aspect="equal")
    ax.set_axis_off()
    figure.set_size_inches((right - left) * _INCHES, (bottom + 0.5 - top) * _INCHES)
    return figure


class _Drawing:
    def __init__(self, chip: Chip, sheet: Sheet) -> None:
        self._chip, self._sheet, self.right = chip, sheet, 6.0
        fields = chip.network.fields
        self._names = [
            printable(field.name, 6) + "." * field.name[-1:].isdigit() + str(k + 1)
            for field in fields
            for k in range(field.size)
        ]
        self._taps: dict[int, list[float]] = defaultdict(list)
        self._outputs: dict[int, float] = {}

    def _track(self, signal: int) -> float:
        return -2.1 - _TRACK * signal

    def stage(self, field: Field, top: float) -> float:
        """A field's arrays in a staircase, over its amplifiers and neurons. Returns the bottom."""
        readings = [each for each in self._chip.readings_of(field.name) if not each.bit]
        foot = top + sum(each.signal.size * _ROW + 0.6 for each in readings) - 0.3
        left, columns = 0.0, []
        for reading in readings:
            columns.append(left + _COLUMN * (np.arange(len(reading.offset)) + 1))
            self._array(reading, columns[-1], top, foot)
            top, left = top + reading.signal.size * _ROW + 0.6, columns[-1][-1]
        self.right = max(self.right, left)
        start = foot + 2.1 + 0.5 * any(each.adc for each in readings)
        for reading, places in zip(readings, columns, strict=True):
            for x in places:
                self._transimpedance(reading, x, foot, start)
        return self._neurons(field, list(zip(readings, columns, strict=True)), start)

    def _array(self, reading: Reading, columns: np.ndarray, top: float, foot: float) -> None:
        sheet, g = self._sheet, self._chip.tiles[reading.tile].g
        title = f"array a{reading.tile + 1}" + ", the same cells driven backward" * reading.backward
        sheet.text((columns[0] - 0.2, top - 0.55), title, 8, ha="left", color=_BAR)
        for x in columns:
            sheet.wire((x, top - 0.2), (x, foot), colour=_BAR, width=1.8)
        lines = zip(
            reading.signal[0], reading.polarity[0], g.T if reading.backward else g, strict=True
        )
        for row, (signal, polarity, cells) in enumerate(lines):
            y, neuron = top + row * _ROW, signal < len(self._names)
            self._taps[int(signal)].append(y)
            name = self._names[signal] if neuron else "ref"
            sheet.text((-1.35, y - 0.22), "−" * bool(polarity < 0) + name)
            sheet.triangle((-0.65, y), 0.25, 0.5, down=False)
            if reading.dac and neuron:
                sheet.text((-0.35, y - 0.4), "DAC", 5)
            sheet.wire((-0.15, y), (columns[-1] + 0.25, y), colour=_BAR, width=1.8)
            for x, siemens in zip(columns, cells, strict=True):
                if siemens > 0:
                    ends = (x - 0.85, y), (x, y + 0.85)
                    sheet.resistor(*ends, colour=_CELL)
                    for end in ends:
                        sheet.dot(end, _CELL)
                    sheet.text(
                        (x - 0.55, y + 0.68), _ohms(1 / siemens), 6.5, ha="right", gid="cell"
                    )

    def _transimpedance(self, reading: Reading, x: float, top: float, bottom: float) -> None:
        sheet, base, tip = self._sheet, top + 0.6, top + 0.6 + AMPLIFIER
        sheet.wire((x, top), (x, base))
        sheet.triangle((x - 0.2, base), 0.42, AMPLIFIER)
        sheet.text((x - 0.03, base + 0.15), "−", 6)
        sheet.text((x - 0.38, base + 0.15), "+", 6)
        sheet.wire((x - 0.42, base), (x - 0.42, base - 0.18))
        sheet.ground((x - 0.42, base - 0.18))
        sheet.wire((x, top + 0.25), (x + 0.45, top + 0.25), (x + 0.45, base - 0.1))
        sheet.resistor((x + 0.45, base - 0.1), (x + 0.45, tip + 0.1))
        sheet.wire((x + 0.45, tip + 0.1), (x + 0.45, tip + 0.25), (x - 0.2, tip + 0.25))
        sheet.text((x + 0.76, base + 0.4), _ohms(reading.r_feedback), 6.5, rotation=90)
        sheet.wire((x - 0.2, tip), (x - 0.2, bottom))
        for at in ((x, top + 0.25), (x - 0.2, tip + 0.25)):
            sheet.dot(at)
        if reading.adc:
            sheet.box((x - 0.2, bottom - 0.45), (0.9, 0.4), "ADC")

    def _neurons(self, field: Field, feeds: list[tuple[Reading, np.ndarray]], top: float) -> float:
        network, sheet = self._chip.network, self._sheet
        first, base = network.spans[field.name].start, top + 0.4 + 0.6 * len(feeds)
        width, sources = feeds[-1][1][-1], np.concatenate([x - 0.2 for _, x in feeds])
        latch = {Clocked: "latch", Continuous: "RC"}.get(type(network.schedule), "")
        end = base + AMPLIFIER + 1.3 + 0.8 * bool(latch)
        for k in range(field.size):
            x = _COLUMN / 2 - 0.2 + width * (k + 0.5) / field.size
            gains = np.concatenate([reading.taps[[k]].toarray()[0] for reading, _ in feeds])
            for sign in (-1, 1):
                pin = x + 0.25 * sign
                sheet.wire((pin, base - 0.2), (pin, base))
                for source in sources[sign * gains > 0]:
                    sheet.wire((source, top), (pin, base - 0.2))
                if not (sign * gains > 0).any():
                    sheet.ground((pin, base - 0.2))
            sheet.triangle((x, base), 0.5, AMPLIFIER)
            sheet.text((x - 0.22, base + 0.15), "−", 6)
            sheet.text((x + 0.22, base + 0.15), "+", 6)
            sheet.wire((x, base + AMPLIFIER), (x, end))
            # An RC lag comes before its activation, and a latch holds what comes after.
            upper, lower = base + AMPLIFIER + 0.6, base + AMPLIFIER + 1.45
            curve, store = (lower, upper) if latch == "RC" else (upper, lower)
            sheet.activation((x, curve), network.activation(field.name))
            if latch:
                sheet.box((x, store), (0.9, 0.45), latch)
            sheet.text((x + 0.12, end - 0.12), self._names[first + k], ha="left")
            if not network.graph.out_degree(field.name):
                sheet.dot((x, end + 0.1), hollow=True)
                continue
            y = self._outputs[first + k] = end + 0.25 * (k + 1)
            corners = (x, end), (x, y), (self._track(first + k), y)
            sheet.wire(*corners, colour=self._colour(first + k))
        return end + 0.25 * field.size * bool(network.graph.out_degree(field.name)) + 0.2

    def _colour(self, signal: int) -> str:
        """Red if the signal goes back up to an array that is already drawn."""
        return _FEEDBACK if signal in self._outputs and self._taps[signal] else INK

    def tracks(self) -> None:
        """The signals' vertical lines, and the stubs from them to the drivers."""
        sheet = self._sheet
        for signal, taps in self._taps.items():
            x, source = self._track(signal), self._outputs.get(signal, -0.2)
            colour = _FEEDBACK if taps and source > min(taps) else INK
            low, high = min([source, *taps]), max([source, *taps])
            sheet.wire((x, low), (x, high), colour=colour)
            for y in taps:
                sheet.wire((x, y), (-0.65, y), colour=colour)
                if low < y < high:
                    sheet.dot((x, y), colour)
            if signal not in self._outputs:
                volts = engineering(self._chip.hardware.array.v_read, "V")
                name = self._names[signal] if signal < len(self._names) else volts
                sheet.dot((x, source), hollow=True)
                sheet.text((x, source - 0.2), name, 6, rotation=90, va="bottom")


def _ohms(value: float) -> str:
    return engineering(value, "").replace(" ", "")
