"""From weights to conductances, drivers and amplifier gains."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from crossbar.errors import InputError
from crossbar.hardware.cells import programmed
from crossbar.hardware.chip import Chip, Reading, Tile
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.hardware.ties import tie_band
from crossbar.networks.network import Connection, Field, Network
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.numeric import Floats, stream

LEAST_HYSTERESIS = 1e-5
"""Share of full scale that a fitted hysteresis has at least, so that rounding breaks no tie."""


def program(network: Network, hardware: Hardware | str = "ideal", seed: int = 0) -> Chip:
    """Manufacture one chip. The same seed gives the same chip."""
    hardware = as_hardware(hardware)
    _check_two_way(network)
    drive, scale = _volts_per_unit(network, hardware)
    tiles: list[Tile] = []
    readings: list[Reading] = []
    unbiased = {field.name for field in network.fields}
    for index, link in enumerate(network.connections):
        # A field's bias goes into the first array that feeds it.
        fed = {link.target, link.source} if link.bidirectional else {link.target}
        matrix = _extend(network, link, fed & unbiased)
        unbiased -= fed
        target = _cell_pairs(matrix.weights, hardware)
        for backward in (False, True) if link.bidirectional else (False,):
            read = _Side(network, link, matrix, backward)
            readings.append(read.reading(len(tiles), target, hardware, scale, seed))
        tiles.append(Tile(index, target, programmed(target, hardware.cell, seed, len(tiles))))
    sigma = hardware.amplifier.offset_sigma
    return Chip(
        network,
        hardware,
        seed,
        tuple(tiles),
        tuple(readings),
        drive,
        scale,
        sigma * stream(seed, "summing offset").standard_normal(network.size),
        sigma * stream(seed, "activation offset").standard_normal(network.size),
        _hysteresis(network, hardware, scale),
    )


def _check_two_way(network: Network) -> None:
    schedule = network.schedule
    in_turn = isinstance(schedule, Clocked) and schedule.order != "synchronous"
    if not in_turn and any(link.bidirectional for link in network.connections):
        raise InputError(
            "one array cannot be driven from both sides at once; clock its fields in turn, "
            "or give each direction a connection of its own"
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


def _hysteresis(network: Network, hardware: Hardware, scale: Floats) -> Floats:
    volts = np.zeros(network.size)
    noisy = isinstance(network.schedule, Clocked) and network.schedule.noisy
    for field in network.updating:
        if network.activation(field.name).two_level:
            span, given = network.spans[field.name], hardware.neuron.hysteresis
            least = LEAST_HYSTERESIS * hardware.amplifier.full_scale
            # Noise leaves no ties, and hysteresis would bias its odds.
            band = 0.0 if noisy else tie_band(network, field.name)
            fitted = np.maximum(band * scale[span], least)
            volts[span] = fitted if given is None else given
    return volts


@dataclass(frozen=True)
class _Matrix:
    """A connection's weights with lines added for the biases, scaled to ±1.

    Attributes:
        weights: (source neurons + bias rows, target neurons + bias columns).
        unit: the weight that 1 stands for.
    """

    weights: Floats
    unit: float


def _extend(network: Network, link: Connection, biased: set[str]) -> _Matrix:
    source, target = network[link.source], network[link.target]
    largest = float(np.abs(link.weights).max())

    def lines(field: Field, feeder: Field, wanted: bool) -> Floats:
        # The reference drives a line as a full-scale state would. A large bias is spread over
        # several lines, so that it does not take the conductance range from the weights.
        bias = field.bias * wanted / feeder.full_scale
        if np.abs(bias).max() <= 1e-12 * largest:
            return np.zeros((0, field.size))
        count = min(ceil(np.abs(bias).max() / largest - 1e-9), feeder.size) if largest else 1
        return np.tile(bias / max(count, 1), (max(count, 1), 1))

    rows = lines(target, source, link.target in biased)
    columns = lines(source, target, link.bidirectional and link.source in biased)
    weights = np.block([[link.weights.T, columns.T], [rows, np.zeros((len(rows), len(columns)))]])
    unit = float(np.abs(weights).max()) or 1.0
    return _Matrix(weights / unit, unit)


def _cell_pairs(weights: Floats, hardware: Hardware) -> Floats:
    """Conductances (rows, 2 · columns): a positive weight raises the first cell of its pair."""
    parts = np.stack([np.maximum(weights, 0), np.maximum(-weights, 0)], axis=2)
    share = parts.reshape(len(weights), -1)
    return hardware.cell.g_min * (1 - share) + hardware.cell.g_max * share


class _Side:
    """One direction through a connection's array."""

    def __init__(self, network: Network, link: Connection, matrix: _Matrix, backward: bool):
        self.network, self.unit, self.backward = network, matrix.unit, backward
        rows, columns = matrix.weights.shape
        # How each side's physical lines carry its logical ones: a row as it is, a pair as + and −.
        sides = [
            (network[link.source], csr_array(eye_array(rows))),
            (network[link.target], csr_array(kron(eye_array(columns), [[1], [-1]]))),
        ]
        (self.source, self.driven), (self.target, self.sensed) = sides[::-1] if backward else sides

    def reading(
        self, tile: int, target: Floats, hardware: Hardware, scale: Floats, seed: int
    ) -> Reading:
        network, v_read = self.network, hardware.array.v_read
        lines = self.driven.shape[1]
        signal = np.minimum(np.arange(lines), self.source.size)
        signal = np.where(
            signal < self.source.size, signal + network.spans[self.source.name].start, network.size
        )
        picks = csr_array((np.ones(lines), (np.arange(lines), signal)), (lines, network.size + 1))
        drivers = csr_array(self.driven @ picks)
        g = target.T if self.backward else target
        worst = v_read * max(np.abs(self.driven.T @ g).sum(axis=0).max(), hardware.cell.g_max)
        r_feedback = hardware.amplifier.full_scale / worst
        g_unit = (hardware.cell.g_max - hardware.cell.g_min) / self.unit
        # The transimpedance amplifier inverts, so the tap does too.
        per_net = -r_feedback * g_unit * v_read / self.source.full_scale
        gain = scale[network.spans[self.target.name].start] / per_net
        taps = csr_array(gain * self.sensed[:, : self.target.size].T)
        draw = stream(seed, "sense offset", tile, self.backward).standard_normal(int(g.shape[1]))
        offset = hardware.amplifier.offset_sigma * draw
        return Reading(tile, self.target.name, self.backward, drivers, r_feedback, offset, taps)
