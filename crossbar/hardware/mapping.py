"""From a network and a specification to one chip: its cells, gains, ranges and offsets."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
from scipy.sparse import csr_array

from crossbar.errors import InputError
from crossbar.hardware import cells, converters
from crossbar.hardware.chip import Chip, Reading, Tile
from crossbar.hardware.compensation import placed, predistorted
from crossbar.hardware.fit import check_fit
from crossbar.hardware.layout import Block, blocks
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.hardware.ties import tie_band
from crossbar.networks.batches import batch_size
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.recall import calibrated, ideal_recall
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.stimulus import stimulate
from crossbar.numeric import Floats, stream

LEAST_HYSTERESIS = 1e-5
"""Share of full scale that a fitted hysteresis has at least, so that rounding breaks no tie."""
MAX_TILES = 20_000


def program(
    network: Network,
    hardware: Hardware | str = "ideal",
    seed: int = 0,
    samples: PatternsLike | None = None,
) -> Chip:
    """Manufacture one chip. The same seed gives the same chip.

    Args:
        samples: typical probes, (probes, input size). The ranges of unbounded fields and of the
            converters are calibrated on their ideal recall.
    """
    hardware = as_hardware(hardware)
    check_fit(network, hardware)
    if samples is not None:
        network = calibrated(network, samples, seed=seed)
    plans = [
        (connection, _compensated(block, hardware, seed, index))
        for index, (connection, block) in enumerate(_plans(network, hardware))
    ]
    cell, tiles = hardware.cell, []
    targets = [cells.nominal(block.share, cell) for _, block in plans]
    for index, (target, measured) in enumerate(
        zip(targets, _measured(targets, hardware), strict=True)
    ):
        fresh = cells.written(target, hardware, seed, index) if measured is None else measured
        g, (connection, block) = cells.in_use(fresh, target, cell, seed, index), plans[index]
        tiles.append(Tile(connection, target, g, cells.read_sigma(fresh, cell)))
        if hardware.compensation.drift and g.any():
            # One measurement of the whole array after programming, and one before use.
            new = cell.model_copy(update={"time": 0.0, "temperature": 300.0})
            loss = cells.in_use(fresh, target, new, seed, index).sum() / g.sum()
            plans[index] = connection, replace(block, weight=block.weight * loss)
    drive, scale = _volts_per_unit(network, hardware)
    chip = Chip(
        network,
        hardware,
        seed,
        tuple(tiles),
        (),
        drive,
        scale,
        _offsets(network, hardware, stream(seed, "summing offset")),
        _offsets(network, hardware, stream(seed, "activation offset")),
        _hysteresis(network, hardware, scale),
    )
    readings = [
        _reading(chip, index, block, backward)
        for index, (connection, block) in enumerate(plans)
        for backward in (False, True)[: 1 + network.connections[connection].bidirectional]
    ]
    if hardware.dac.bits or hardware.adc.bits:
        if samples is None:
            raise InputError("converters take their ranges from sample inputs; give some")
        states = _sample_states(network, samples, seed)
        readings = [each for reading in readings for each in _converted(chip, reading, states)]
    return replace(chip, readings=tuple(readings))


def _plans(network: Network, hardware: Hardware) -> Iterator[tuple[int, Block]]:
    unbiased, count = {field.name for field in network.fields}, 0
    for index, link in enumerate(network.connections):
        # A field's bias goes into the first connection that feeds it.
        fed = {link.target, link.source} if link.bidirectional else {link.target}
        for block in blocks(network, link, fed & unbiased, hardware):
            if (count := count + 1) > MAX_TILES:
                raise InputError(f"more than {MAX_TILES} arrays; raise tile.rows and tile.cols")
            yield index, block
        unbiased -= fed


def _compensated(block: Block, hardware: Hardware, seed: int, tile: int) -> Block:
    if hardware.compensation.placement:
        block = placed(block, *cells.faults(block.share.shape, hardware.cell, seed, tile), hardware)
    return predistorted(block, hardware) if hardware.compensation.wires else block


def _measured(targets: list[Floats], hardware: Hardware) -> list[Floats] | list[None]:
    """The user's conductances for each array: from a map of the only one, or from a parts list."""
    if hardware.cell.measured is None:
        return [None] * len(targets)
    table = hardware.cell.measured.values
    if len(targets) == 1 and table.shape == targets[0].shape:
        return [table]
    places = np.vstack(
        [
            np.argwhere(np.ones((1, *t.shape))) + np.array([k + 1, 1, 1])
            for k, t in enumerate(targets)
        ]
    )
    if table.shape[1] in (4, 5):
        table = table[np.lexsort(table[:, 2::-1].T)]
        if np.array_equal(table[:, :3], places):
            parts = np.split(table[:, -1], np.cumsum([t.size for t in targets])[:-1])
            return [part.reshape(t.shape) for part, t in zip(parts, targets, strict=True)]
    one = "a map of {} by {}, or ".format(*targets[0].shape) * (len(targets) == 1)
    raise InputError(
        f"cell.measured is {hardware.cell.measured}, but this chip needs {one}a parts list of "
        f"its {len(places)} cells, as 'crossbar parts' writes it"
    )


def _volts_per_unit(network: Network, hardware: Hardware) -> tuple[Floats, Floats]:
    drive, scale = np.empty(network.size), np.empty(network.size)
    for field in network.fields:
        reach = float(network.reach(field.name).max())
        if isinstance(network.schedule, Continuous):
            reach = max(reach, field.full_scale)  # the probe is a potential too
        drive[network.spans[field.name]] = hardware.array.v_read / field.full_scale
        scale[network.spans[field.name]] = hardware.amplifier.full_scale / (reach or 1.0)
    return drive, scale


def _offsets(network: Network, hardware: Hardware, rng: np.random.Generator) -> Floats:
    """Volts, (neurons,). The positions of a channel take turns on one amplifier."""
    draws, volts = rng.standard_normal(network.size), np.zeros(network.size)
    for field in network.analog:
        span, positions = network.spans[field.name], network.positions(field.name)
        volts[span] = hardware.amplifier.offset_sigma * draws[span][::positions].repeat(positions)
    return volts


def _sample_states(network: Network, samples: PatternsLike, seed: int) -> Floats:
    """What the arrays see of the samples, (states, neurons)."""
    stimulus = stimulate(network, samples, seed)
    if not isinstance(network.schedule, OnePass):
        return np.concatenate(ideal_recall(network, stimulus).states)
    spread = list(range(0, len(stimulus), ceil(len(stimulus) / (4 * batch_size(network)))))
    return ideal_recall(network, stimulus.take(spread)).states[:, -1]


def _hysteresis(network: Network, hardware: Hardware, scale: Floats) -> Floats:
    volts = np.zeros(network.size)
    noisy = isinstance(network.schedule, Clocked) and network.schedule.noisy
    for field in network.updating:
        if network.activation(field.name).two_level:
            span, given = network.spans[field.name], hardware.neuron.hysteresis
            least = LEAST_HYSTERESIS * hardware.amplifier.full_scale
            # Noise leaves no ties, and hysteresis would bias its odds.
            band = 0.0 if noisy else tie_band(network, field.name)
            volts[span] = np.maximum(band * scale[span], least) if given is None else given
    return volts


def _ends(chip: Chip, tile: int, backward: bool) -> tuple[Field, Field]:
    """The fields that drive a tile, and that it feeds."""
    link = chip.network.connections[chip.tiles[tile].connection]
    source, target = chip.network[link.source], chip.network[link.target]
    return (target, source) if backward else (source, target)


def _reading(chip: Chip, tile: int, block: Block, backward: bool) -> Reading:
    network, hardware, v_read = chip.network, chip.hardware, chip.hardware.array.v_read
    source, target = _ends(chip, tile, backward)
    driven, sensed = (block.columns, block.rows) if backward else (block.rows, block.columns)
    patches = network.connections[chip.tiles[tile].connection].patches
    patches = np.arange(source.size)[None] if patches is None else patches
    gates = np.ones((1, driven.neuron.max() + 1), dtype=bool) if backward else block.gates
    # Padding and an idle bias row are the reference with a polarity of 0.
    fed = np.full((len(patches), len(driven.neuron)), network.size)
    on = np.empty(fed.shape)
    own = driven.neuron < patches.shape[1]
    neurons = patches[:, driven.neuron[own]]
    fed[:, own] = np.where(neurons < 0, network.size, network.spans[source.name].start + neurons)
    on[:, own], on[:, ~own] = neurons >= 0, gates[:, driven.neuron[~own] - patches.shape[1]]
    # A pair of columns is always driven in opposite senses, so only its difference counts.
    g = chip.tiles[tile].target
    loads = np.abs(g[:, ::2] - g[:, 1::2]).sum(axis=1) if backward else g.sum(axis=0)
    r_feedback = hardware.amplifier.full_scale / (v_read * max(loads.max(), hardware.cell.g_max))
    per_weight = (hardware.cell.g_max - hardware.cell.g_min) / block.weight
    # The transimpedance amplifier inverts, so the tap does too.
    per_net = -r_feedback * per_weight * v_read / source.full_scale
    channels = target.size // len(patches)
    gain, real = chip.scale[network.spans[target.name].start] / per_net, sensed.neuron < channels
    entries = gain * sensed.sign[real], (sensed.neuron[real], sensed.line[real])
    taps = csr_array(entries, (channels, len(loads)))
    draw = stream(chip.seed, "sense offset", tile, backward).standard_normal(len(loads))
    offset = hardware.amplifier.offset_sigma * draw
    return Reading(tile, target.name, backward, fed, on * driven.sign, r_feedback, offset, taps)


def _converted(chip: Chip, reading: Reading, states: Floats) -> list[Reading]:
    """A reading with its converters; one for each bit if it is bit-serial.

    Args:
        states: (samples, neurons), what the ideal network does with the sample inputs.
    """
    hardware, (source, _) = chip.hardware, _ends(chip, reading.tile, reading.backward)
    reads = [reading]
    if hardware.dac.bits and not source.activation.two_level:
        f = source.activation
        negative = f.bounded or bool(states[:, chip.network.spans[source.name]].min() < 0)
        dac = converters.dac(hardware.dac.bits, hardware.array.v_read, f.low < 0 and negative)
        reads = [replace(reading, dac=dac)]
        if hardware.dac.serial:
            reads = [
                replace(reading, dac=dac, bit=bit, taps=reading.taps * (2**bit / dac.highest))
                for bit in range(dac.highest.bit_length())
            ]
    if not hardware.adc.bits:
        return reads
    g, signals = chip.tiles[reading.tile].target, chip.signals(states)
    amperes = np.concatenate([each.lines(signals) for each in reads]) @ (
        g.T if reading.backward else g
    )
    volts, full_scale = -reading.r_feedback * amperes, hardware.amplifier.full_scale
    adc = converters.adc(hardware.adc.bits, volts, hardware.adc.coverage, full_scale)
    return [replace(each, adc=adc) for each in reads]
