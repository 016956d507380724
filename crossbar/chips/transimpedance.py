"""The transimpedance circuit style, which chooses the amplifiers and their resistors.

    states ─▶ drivers ─▶ array ─▶ a TIA on each line ─▶ a summing amplifier ─▶ neuron

The layout has already said what drives each line. Here, TIAs hold the sensed lines at a virtual
ground. Each channel's summing amplifier takes the difference of a pair of lines, and adds up the
tiles and the slices. All the TIAs of an array have one gain, and all the neurons of a field one
scale, chosen so that the planned input takes the worst amplifier to `amplifier.swing` of its rail.
A line with no cell on it gets no driver, no TIA and no summing resistor.
"""

from dataclasses import replace

import numpy as np

from crossbar.arrays.model import Side
from crossbar.chips.chip import Chip
from crossbar.chips.gains import planned_current
from crossbar.chips.lowering import (
    cell_array,
    channel_offsets,
    lines_with_cells,
    widest_scale,
    with_neurons,
)
from crossbar.chips.readings import Reading
from crossbar.chips.resistors import ResistorStock
from crossbar.circuit import converters
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.series import LARGEST_RESISTOR
from crossbar.circuit.stages import (
    InputResistors,
    SummingAmplifiers,
    TransimpedanceAmplifiers,
    input_conductance,
)
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.hardware.measured_opamp import MeasuredAmplifier
from crossbar.networks.field import Field
from crossbar.numeric import NO_WEIGHT, Bools, Floats, random_stream

R_SUMMING = 100e3
"""The feedback resistor of a summing amplifier, in ohms."""
_LEAST_R_SUMMING = 2e3
"""The heaviest load that most op-amps are specified for."""


def lower(chip: Chip) -> Circuit:
    """The chip's circuit in this style."""
    pairs = {reading.tile: reading.pairs for reading in chip.layout.readings if reading.pairs}
    arrays = []
    for tile in chip.tiles:
        rows, columns = lines_with_cells(tile)
        if tile.number in pairs:  # an ADC needs both its inputs
            columns = pairs[tile.number].completed(columns)
        arrays.append(cell_array(chip, tile, (rows, columns)))
    offsets = channel_offsets(chip, "summing offset")
    layers = {
        field.name: _layer(chip, field, arrays, offsets[field.name])
        for field in chip.layout.analog_fields
    }
    return with_neurons(chip, layers, neurons_drive_lines=False)


def _layer(chip: Chip, field: Field, arrays: list[CellArray], offsets: Floats) -> LayerCircuit:
    readings = [reading for reading in chip.layout.readings if reading.field == field.name]
    volts_per_net = _fitting_scale(chip, readings[0], widest_scale(chip, field))
    paths = []
    nominal = []
    for reading in readings:
        sensed = Side.ROWS if reading.backward else Side.COLUMNS
        array = arrays[reading.tile]
        tias = _tias(chip, reading)
        paths.append(
            TransimpedancePath(reading.source, field.name, reading.drivers, array, sensed, tias)
        )
        nominal.append(_input_resistors(chip, reading, array.used_lines[sensed], volts_per_net))
    sources = {reading.source: reading.inputs for reading in readings}
    bias = None
    if chip.layout.choices_of(field.name).bias == "resistors":
        bias = _bias_resistors(chip, field, volts_per_net)
    summing = _summing(chip, readings, nominal, bias, offsets)
    return TransimpedanceLayer(sources, tuple(paths), volts_per_net, summing)


def _stock(chip: Chip, reading: Reading) -> ResistorStock:
    return ResistorStock(chip.tiles[reading.tile].hardware.cell, chip.seed)


def _fitting_scale(chip: Chip, reading: Reading, volts_per_net: float) -> float:
    """The scale, up to the given one, at which the reading's summing resistors are stock values.

    Rounding them instead would put the same error on every weight.
    """
    stock = _stock(chip, reading)
    if not (stock.cell.series and reading.line.size):
        return volts_per_net
    gain = abs(_summing_gains(chip, reading, volts_per_net)[0])
    ohms = _summing_feedback(chip) / gain
    return volts_per_net * ohms / stock.at_least(ohms)


def _summing_feedback(chip: Chip) -> float:
    """`R_SUMMING`, or as much less as the input current of a user's op-amp calls for."""
    opamp = chip.hardware.amplifier_in_use
    if not isinstance(opamp, MeasuredAmplifier) or opamp.largest_resistor >= R_SUMMING:
        return R_SUMMING
    stock = ResistorStock(chip.hardware.cell, chip.seed)
    return stock.at_most(max(opamp.largest_resistor, _LEAST_R_SUMMING))


def _summing_gains(chip: Chip, reading: Reading, volts_per_net: float) -> Floats:
    """(terms,): the volts of net input for a volt from each term's TIA."""
    # A current I is a net input of I · net_per_ampere, and its TIA gives −I · r_feedback volts.
    gains = -volts_per_net * reading.net_per_ampere / _tia_feedback(chip, reading)
    # This is 1 unless `compensation.drift` has the gains trimmed before use.
    return gains * chip.tiles[reading.tile].drift_correction


def _input_resistors(
    chip: Chip, reading: Reading, used_lines: Bools, volts_per_net: float
) -> InputResistors:
    """A nominal resistor for each line that a channel adds up."""
    terms = used_lines[reading.line]
    gains = _summing_gains(chip, reading, volts_per_net)[terms]
    return InputResistors(
        channel=reading.channel[terms],
        line=reading.line[terms],
        ohms=_stock(chip, reading).nearest(_summing_feedback(chip) / np.abs(gains)),
        inverting=gains < 0,
        lines=len(used_lines),
    )


def _bias_resistors(chip: Chip, field: Field, volts_per_net: float) -> InputResistors:
    """A nominal resistor from the reference for each channel that has a bias."""
    bias = field.bias[:: chip.network.positions(field.name)]
    channels = np.flatnonzero(np.abs(bias) > NO_WEIGHT * np.abs(bias).max())
    gains = bias[channels] * volts_per_net / chip.hardware.array.v_read
    ohms = ResistorStock(chip.hardware.cell, chip.seed).nearest(
        _summing_feedback(chip) / np.abs(gains)
    )
    return InputResistors(channels, np.zeros_like(channels), ohms, inverting=gains < 0, lines=1)


def _tia_feedback(chip: Chip, reading: Reading) -> float:
    """The nominal ohms with which the heaviest line stays in range."""
    full_scale = chip.tiles[reading.tile].hardware.amplifier_in_use.full_scale
    return _stock(chip, reading).at_most(full_scale / planned_current(chip.layout, reading))


def _tias(chip: Chip, reading: Reading) -> TransimpedanceAmplifiers:
    tile = chip.tiles[reading.tile]
    hardware = tile.hardware
    opamp = hardware.amplifier_in_use
    lines: int = tile.target.shape[Side.ROWS if reading.backward else Side.COLUMNS]
    r_feedback = _tia_feedback(chip, reading)
    adc = None
    if reading.current_span:
        lowest, highest = reading.current_span
        volts = (-r_feedback * highest, -r_feedback * lowest)
        adc = converters.adc(hardware.adc.bits, *volts, opamp.full_scale)
    place = (reading.tile, reading.backward)
    rng = random_stream(chip.seed, "sense offset", *place)
    offsets: Floats = opamp.systematic_offset + opamp.offset_sigma * rng.standard_normal(lines)
    by_line = _stock(chip, reading).fitted(np.full(lines, r_feedback), "TIA", *place)
    return TransimpedanceAmplifiers(
        opamp, by_line, hardware.array.r_sense, offsets, adc, reading.pairs
    )


def _summing(
    chip: Chip,
    readings: list[Reading],
    nominal: list[InputResistors],
    bias: InputResistors | None,
    offsets: Floats,
) -> SummingAmplifiers:
    """Amplifiers with a resistor to ground that makes the conductance at both inputs equal.

    Each gain is then simply the feedback resistor over the input resistor.
    """
    r_summing = _summing_feedback(chip)
    channels = len(offsets)
    all_nominal = [*nominal, bias] if bias else nominal
    g_plus = input_conductance(all_nominal, channels, inverting=False)
    g_minus = input_conductance(all_nominal, channels, inverting=True) + 1 / r_summing
    imbalance = np.abs(g_plus - g_minus)
    stock = ResistorStock(chip.hardware.cell, chip.seed)
    # What rounding leaves of an exact balance gets no resistor.
    least = 0.5 / LARGEST_RESISTOR if stock.cell.series else 1e-8 / r_summing
    needs_one = imbalance > np.maximum(least, 1e-12 * g_minus)
    wanted = np.divide(1, imbalance, out=np.full(channels, np.inf), where=needs_one)

    field = readings[0].field
    r_ground = stock.fitted(stock.nearest(wanted), "balance", field)
    inputs = []
    for reading, resistors in zip(readings, nominal, strict=True):
        place = (reading.tile, reading.backward, reading.drivers.bit)
        ohms = _stock(chip, reading).fitted(resistors.ohms, "summing", *place)
        inputs.append(replace(resistors, ohms=ohms))
    if bias is not None:
        bias = replace(bias, ohms=stock.fitted(bias.ohms, "bias", field))
    return SummingAmplifiers(
        opamp=chip.hardware.amplifier_in_use,
        inputs=tuple(inputs),
        r_feedback=stock.fitted(np.full(channels, r_summing), "feedback", field),
        r_ground_plus=np.where(g_plus < g_minus, r_ground, np.inf),
        r_ground_minus=np.where(g_minus < g_plus, r_ground, np.inf),
        offset=chip.hardware.amplifier_in_use.systematic_offset + offsets,
        bias=bias,
        v_reference=chip.hardware.array.v_read,
    )
