"""From a chip to its circuit. The readout makes each layer, and the neurons are added here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.gain_trim import Trim, measured_trims
from crossbar.chips.gains import planned_current, planned_net
from crossbar.chips.offset_trim import volts_at_zero_input
from crossbar.chips.ties import fitted_hysteresis
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.circuit import Circuit, NeuronBank
from crossbar.circuit.digital import DigitalSum
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.own_models import OwnModels
from crossbar.circuit.parts import Lag, Latch, NeuronModel
from crossbar.circuit.readouts.base import Readout
from crossbar.circuit.readouts.plan import LayerPlan, PathPlan, Reading
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.transfers import Transfers
from crossbar.circuit.scaler import InputScaler
from crossbar.networks.field import Field
from crossbar.networks.schedule import Schedule
from crossbar.numeric import Bools, Floats, random_stream
from crossbar.tensors import extremes, namespace, to_numpy

_LEAST_HYSTERESIS = 1e-30
"""Volts. It is too small to hide any signal, but lets a comparator hold at exactly zero input."""


ZeroRead = Callable[[LayerCircuit], Floats]
"""Gives a layer's net volts, (channels,), with all its lines at 0 V, from which it is trimmed."""
Trims = dict[str, list[Trim | None]]
"""By field, what `compensation.gain` does to each path of its layer."""


def layers_of(
    chip: Chip,
    library: ArrayLibrary | None = None,
    trims: Trims | None = None,
    metered: bool = True,
) -> dict[str, LayerCircuit]:
    """By field, the layers that the readout of `circuit.style` gives the chip.

    Args:
        library: solves the reads for `compensation.gain`; by default NumPy.
        trims: those that this chip is known to have. Any that are measured are added.
        metered: those reads also find the arrays' loads, which a metered read then takes over.
    """
    readout = chip.hardware.circuit.readout
    assert isinstance(readout, Readout)
    known = {} if trims is None else trims
    layers = {}
    for plan in _layer_plans(chip):
        solved: dict[int, Transfers] = {}
        if plan.field not in known:
            known[plan.field], solved = measured_trims(
                chip, readout, plan, library or ArrayLibrary(), metered
            )
        trimmed = zip(plan.paths, known[plan.field], strict=True)
        paths = tuple(trim.applied_to(path) if trim else path for path, trim in trimmed)
        layers[plan.field] = readout.layer(replace(plan, paths=paths))
        layers[plan.field].solved.update(solved)
    return layers


def _layer_plans(chip: Chip) -> Iterator[LayerPlan]:
    layout = chip.layout
    stacks = {stack.number[0]: stack for stack in chip.stacks}
    arrays: dict[Tile, CellArray] = {}
    paths: dict[str, list[PathPlan]] = {}
    for reading in layout.readings:
        stack = stacks[reading.tile[0]]
        if stack not in arrays:  # all the readings of a stack have the same cells
            arrays[stack] = _cell_array(chip, stack, reading)
        choices = layout.choices_for(reading)
        # Where gains are trimmed, the same test reads find the drift.
        is_compensated = choices.drift_compensated and not choices.gain_trimmed
        path = PathPlan(
            reading=reading,
            hardware=stack.hardware,
            array=arrays[stack],
            full_scale_current=planned_current(layout, reading),
            target=stack.target.mT if reading.backward else stack.target,
            drift_correction=stack.drift_correction
            if is_compensated
            else np.ones(len(stack.number)),
        )
        paths.setdefault(reading.field, []).append(path)
    offsets = _channel_offsets(chip, "summing offset")
    for field in layout.analog_fields:
        bias = None
        if layout.choices_of(field.name).bias == "resistors":
            bias = field.bias[:: chip.network.positions(field.name)]
        yield LayerPlan(
            field=field.name,
            hardware=chip.hardware,
            seed=chip.seed,
            paths=tuple(paths[field.name]),
            volts_per_net=_widest_scale(chip, field),
            offsets=chip.hardware.amplifier_in_use.systematic_offset + offsets[field.name],
            bias=bias,
        )


def _cell_array(chip: Chip, stack: Tile, reading: Reading) -> CellArray:
    rows, columns = _used_lines(stack)
    if reading.pairs:  # an ADC needs both its inputs
        columns = reading.pairs.completed(columns)
    return CellArray(
        number=stack.number,
        g=stack.g,
        read_sigma=stack.read_sigma,
        seed=chip.seed,
        wire=stack.hardware.wire,
        cell_stack=stack.hardware.cell_stack,
        two_way=chip.layout.stack_at(reading.tile[0]).link.bidirectional,
        used_lines=(rows, columns),
    )


def _used_lines(stack: Tile) -> tuple[Bools, Bools]:
    """Whether each row, and each column, has a cell that conducts or is meant to."""
    tiles, rows, columns = stack.target.shape
    if extremes(stack.target)[0] > 0:
        return np.ones((tiles, rows), dtype=bool), np.ones((tiles, columns), dtype=bool)
    xp = namespace(stack.target)
    has_cell = (stack.target > 0) | (stack.g > 0)
    return to_numpy(xp.any(has_cell, axis=2)), to_numpy(xp.any(has_cell, axis=1))


def _widest_scale(chip: Chip, field: Field) -> float:
    """The volts for a net input of 1 that put the field's planned net input at full scale."""
    network = chip.network
    largest_net = planned_net(chip.layout, field)
    if network.schedule.free_running:
        # A continuous loop is started by loading the probe in the place of its net input.
        largest_net = max(largest_net, field.full_scale)
    return chip.hardware.amplifier_in_use.full_scale / (largest_net or 1.0)


def with_neurons(
    chip: Chip, layers: Mapping[str, LayerCircuit], read_zero: ZeroRead = volts_at_zero_input
) -> Circuit:
    """The circuit of these layers, by field, and of neurons that suit their scales."""
    network = chip.network
    hardware = chip.hardware
    models = {}
    for field in network.fields:
        layer = layers.get(field.name)
        models[field.name] = NeuronModel(
            activation=network.activation(field.name),
            volts_per_net=layer.volts_per_net if layer else _widest_scale(chip, field),
            volts_per_state=hardware.array.v_read / field.full_scale,
            storage=_storage(network.schedule),
            drives_lines=hardware.circuit.readout.all_analog,
            has_own_comparator=bool(
                hardware.comparator.model and layer and network.activation(field.name).two_level
            ),
        )

    neuron_offsets = _channel_offsets(chip, "activation offset")
    neurons = {}
    scalers = {}
    for field in network.updating:
        model = models[field.name]
        offsets = np.zeros(field.size)  # after a digital step, which is exact
        if field.name in layers:
            # The positions of a channel take turns on one neuron.
            by_channel = neuron_offsets[field.name]
            choices = chip.layout.choices_of(field.name)
            if choices.trimmed:
                by_channel = _trimmed_offsets(chip, field, layers[field.name], read_zero)
            if choices.input_range != 1:  # the trim then comes before the scale
                trim = by_channel * choices.trimmed
                scalers[field.name] = InputScaler(choices.input_range, -trim / model.volts_per_net)
                by_channel = by_channel - trim
            offsets = by_channel.repeat(network.positions(field.name))
        neurons[field.name] = NeuronBank(model, offsets, _hysteresis(chip, field, model))

    roles = {section.role for section in hardware.own_models}
    if not any(model.has_own_comparator for model in models.values()):
        roles.discard("comparator")
    sizes = [field.size for field in network.fields]
    return Circuit(
        network=network,
        layers=layers,
        scalers=scalers,
        digital=dict(_digital_sums(chip)),
        neurons=neurons,
        volts_per_state=np.repeat([model.volts_per_state for model in models.values()], sizes),
        volts_per_net=np.repeat([model.volts_per_net for model in models.values()], sizes),
        v_reference=hardware.array.v_read,
        time_unit=network.schedule.time_unit(hardware.clock.tick, hardware.neuron.tau),
        readout=hardware.circuit.readout,
        own_models=OwnModels(hardware, frozenset(roles)),
    )


def _digital_sums(chip: Chip) -> Iterator[tuple[str, DigitalSum]]:
    """The fields that have a digital part, each with that."""
    layout = chip.layout
    for field in chip.network.updating:
        links = tuple(filter(layout.is_digital, chip.network.links_into[field.name]))
        has_bias = (
            field not in layout.analog_fields or layout.choices_of(field.name).bias == "digital"
        )
        bias = field.bias if has_bias else np.zeros(field.size)
        if links or bias.any():
            yield field.name, DigitalSum(links, bias)


def _trimmed_offsets(chip: Chip, field: Field, layer: LayerCircuit, read_zero: ZeroRead) -> Floats:
    """(channels,): the volts of each neuron's own offset and its trim together.

    The trim is found at the neuron's output, so it cancels the neuron's offset as well.
    """
    wanted = np.zeros(layer.channels)
    if chip.layout.choices_of(field.name).bias == "resistors":  # those cannot be switched off
        wanted = field.bias[:: layer.positions] * layer.volts_per_net
    opamp = chip.hardware.amplifier_in_use
    if not (opamp.offset_sigma or opamp.systematic_offset or wanted.any()):
        return np.zeros(layer.channels)
    return wanted - read_zero(layer)


def _storage(schedule: Schedule) -> Latch | Lag | None:
    if schedule.latched:
        return Latch(has_noise_pin=schedule.noisy)
    return Lag() if schedule.free_running else None


def _channel_offsets(chip: Chip, purpose: str) -> dict[str, Floats]:
    """By field that arrays feed, the volts of offset for each channel, from the chip's seed."""
    network = chip.network
    draws = random_stream(chip.seed, purpose).standard_normal(network.size)
    offsets = {}
    for field in network.analog:
        # There is a draw for each neuron, and a channel takes that of its first position.
        by_channel = draws[network.spans[field.name]][:: network.positions(field.name)]
        offsets[field.name] = chip.hardware.amplifier_in_use.offset_sigma * by_channel
    return offsets


def _hysteresis(chip: Chip, field: Field, model: NeuronModel) -> Floats:
    """Volts, (size,); zero unless the neurons are comparators."""
    if not model.activation.two_level:
        return np.zeros(field.size)
    if chip.hardware.neuron.hysteresis is not None:
        return np.full(field.size, chip.hardware.neuron.hysteresis)
    fitted = fitted_hysteresis(chip.network, field.name) * model.volts_per_net
    return np.maximum(fitted, _LEAST_HYSTERESIS)
