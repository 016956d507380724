"""A chip as netlist lines: arrays, drivers, amplifiers and neurons, but no sources."""

from collections.abc import Iterator

import numpy as np

from crossbar.engines.native.array import Array
from crossbar.engines.ngspice import parts
from crossbar.engines.ngspice.arrays import array_lines, terminals
from crossbar.engines.ngspice.syntax import neuron_names, number
from crossbar.hardware.chip import Chip, Reading
from crossbar.networks.network import Field
from crossbar.networks.schedule import Clocked, Continuous

R_SUMMING = 100e3
"""Feedback resistor of a summing amplifier, in ohms."""


def sense_node(reading: Reading) -> str:
    """The control node that is 1 while a two-way tile is read in this direction."""
    return f"a{reading.tile + 1}_{'backward' if reading.backward else 'forward'}"


def circuit_lines(chip: Chip, equivalent: bool) -> Iterator[str]:
    """The circuit. It expects the sources of `stimuli` on its input and control nodes."""
    network, wire = chip.network, chip.hardware.wire
    yield parts.opamp(chip.hardware.amplifier)
    if any(map(chip.two_way, chip.readings)):
        yield f"\n{parts.SWITCH}"
    for field in network.updating:
        yield "\n" + parts.neuron(chip, field, f"neuron{network.fields.index(field) + 1}")
    yield f"\nVreference reference 0 {number(chip.hardware.array.v_read)}"
    for index, tile in enumerate(chip.tiles, 1):
        yield ""
        yield from array_lines(f"a{index}", Array(tile.g, wire.r_row, wire.r_col), equivalent)
    for reading in chip.readings:
        yield from _drivers_and_sensors(chip, reading)
    for field in network.updating:
        yield from _neurons(chip, field)


def _lines(chip: Chip, reading: Reading) -> tuple[list[str], list[str]]:
    """Terminal nodes of the driven and of the sensed lines."""
    rows, columns = terminals(f"a{reading.tile + 1}", chip.tiles[reading.tile].g.shape)
    return (columns, rows) if reading.backward else (rows, columns)


def _drivers_and_sensors(chip: Chip, reading: Reading) -> Iterator[str]:
    signals = [*(f"out_{name}" for name in neuron_names(chip.network)), "reference"]
    driven, sensed = _lines(chip, reading)
    two_way, drivers = chip.two_way(reading), reading.drivers
    sides = ("columns", "rows") if reading.backward else ("rows", "columns")
    yield f"\n* Array a{reading.tile + 1}: drivers on the {sides[0]}"
    for line, signal, polarity in zip(driven, drivers.indices, drivers.data, strict=True):
        node = f"{line}_driver" if two_way else line
        yield f"Edrive_{line} {node} 0 {signals[signal]} 0 {polarity:g}"
    yield f"* Array a{reading.tile + 1}: transimpedance amplifiers on the {sides[1]}"
    for line, offset in zip(sensed, reading.offset, strict=True):
        node = f"{line}_minus" if two_way else line
        if two_way:
            yield f"Xswitch_{line} {line} {line}_driver {node} {sense_node(reading)} line_switch"
        yield f"Xtia_{line} 0 {node} {line}_tia opamp vos={number(offset)}"
        yield f"Rtia_{line} {node} {line}_tia {number(reading.r_feedback)}"


def _neurons(chip: Chip, field: Field) -> Iterator[str]:
    network = chip.network
    span, index = network.spans[field.name], network.fields.index(field) + 1
    feeds = [(each.taps, _lines(chip, each)[1]) for each in chip.readings_of(field.name)]
    yield (
        f"\n* Field {index}: summing amplifiers and neurons. A net input of 1 is "
        f"{chip.scale[span.start]:.6g} V, a state of 1 is {chip.drive[span.start]:.6g} V."
    )
    names, noise_gain = neuron_names(network)[span], chip.noise_gain(field.name)
    for local, name in enumerate(names):
        neuron, totals = span.start + local, {"plus": 0.0, "minus": 1.0}
        for taps, lines in feeds:
            row = slice(taps.indptr[local], taps.indptr[local + 1])
            for line, gain in zip(taps.indices[row], taps.data[row], strict=True):
                side, tia = "plus" if gain > 0 else "minus", lines[line]
                totals[side] += abs(gain)
                ohms = number(R_SUMMING / abs(gain))
                yield f"Rsum_{name}_{tia} {tia}_tia {side}_{name} {ohms}"
        # With equal conductance at both inputs, each gain is simply a ratio of resistors.
        for side, total in totals.items():
            if not np.isclose(total, noise_gain[local], rtol=1e-12):
                ohms = number(R_SUMMING / (noise_gain[local] - total))
                yield f"Rbalance_{name} {side}_{name} 0 {ohms}"
        yield f"Rfeedback_{name} minus_{name} net_{name} {number(R_SUMMING)}"
        offset = number(chip.summing_offset[neuron])
        yield f"Xsum_{name} plus_{name} minus_{name} net_{name} opamp vos={offset}"
        nodes = f"net_{name} out_{name}"
        if isinstance(network.schedule, Clocked | Continuous):
            nodes = f"net_{name} held_{name} out_{name} start_{name} load"
        if isinstance(network.schedule, Clocked):
            clock = clock_name(chip, field, name)
            nodes += f" track_{clock} update_{clock}" + f" noise_{name}" * network.schedule.noisy
        yield (
            f"Xneuron_{name} {nodes} neuron{index} vos={number(chip.activation_offset[neuron])} "
            f"hysteresis={number(chip.hysteresis[neuron])}"
        )


def clock_name(chip: Chip, field: Field, neuron: str) -> str:
    """Neurons that always update together share their clocks."""
    schedule = chip.network.schedule
    together = isinstance(schedule, Clocked) and schedule.order in ("synchronous", "field")
    return f"f{chip.network.fields.index(field) + 1}" if together else neuron
