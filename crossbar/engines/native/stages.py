"""The amplifiers between a chip's drivers and its activations, once they have settled.

An op-amp's output x obeys  dx/dt / ω = v₊ − v₋ + offset − x / gain − CLAMP · (x − clip(x)),
where ω is 2π times its bandwidth and clip limits x to the rails.
"""

from functools import cached_property

import numpy as np

from crossbar.engines.native.array import Array
from crossbar.errors import SimulationError
from crossbar.hardware.chip import CLAMP, Chip, Reading
from crossbar.networks.network import Field
from crossbar.networks.recall import Neurons
from crossbar.numeric import Floats, Ints

_MAX_RAIL_PASSES = 100


class Sensors:
    """The transimpedance amplifiers of one reading.

    With x their outputs and v their summing nodes, Kirchhoff's current law at those nodes is
    `admittance` · v = `transfer` · (volts on the driven lines) + x / r_feedback.
    """

    def __init__(self, chip: Chip, reading: Reading, array: Array) -> None:
        self.reading, self._amplifier = reading, chip.hardware.amplifier
        rows, columns = slice(len(array.g)), slice(len(array.g), None)
        driven, sensed = (columns, rows) if reading.backward else (rows, columns)
        self.transfer = array.mesh[sensed, driven]
        total = array.mesh[sensed].sum(axis=1) + 1 / reading.r_feedback
        self.admittance = np.diag(total) - array.mesh[sensed, sensed]
        # Settled, v = offset − x / gain.
        self._system = (
            np.eye(len(total)) / reading.r_feedback + self.admittance / self._amplifier.gain
        )
        self._from_offsets = self.admittance @ reading.offset
        response = np.linalg.solve(self._system, np.c_[-self.transfer, self._from_offsets])
        self.gains, self.constant = response[:, :-1], response[:, -1]

    def outputs(self, signals: Floats) -> Floats:
        """Settled outputs (probes, sensed lines) for signals (probes, signals), rails included."""
        lines = signals @ self.reading.drivers.T
        outputs: Floats = lines @ self.gains.T + self.constant
        for probe in np.flatnonzero(np.abs(outputs).max(axis=1) > self._amplifier.rail):
            outputs[probe] = self._clamped(lines[probe], outputs[probe])
        return outputs

    def _clamped(self, lines: Floats, outputs: Floats) -> Floats:
        """A saturated amplifier loses its virtual ground, and its neighbours feel that too."""
        rail, drive = self._amplifier.rail, self._from_offsets - self.transfer @ lines
        at_rail = np.zeros_like(outputs)
        for _ in range(_MAX_RAIL_PASSES):
            previous, at_rail = at_rail, np.sign(outputs) * (np.abs(outputs) > rail)
            if np.array_equal(previous, at_rail):
                return outputs
            outputs = np.linalg.solve(
                self._system + self.admittance * (CLAMP * np.abs(at_rail)),
                drive + self.admittance @ (CLAMP * rail * at_rail),
            )
        raise SimulationError(
            "the native engine found no operating point with saturated amplifiers"
        )


class Stage:
    """Everything that forms the net inputs of one field."""

    def __init__(self, chip: Chip, field: Field, sensors: list[Sensors]) -> None:
        self._chip, self._sensors = chip, sensors
        self._span = chip.network.spans[field.name]
        self._sources = [source for source, _ in chip.network.incoming(field.name)]
        self._noise_gain = chip.noise_gain(field.name)
        self._feedback = 1 / self._noise_gain + 1 / chip.hardware.amplifier.gain

    def volts(self, signals: Floats) -> Floats:
        """Settled outputs of the summing amplifiers (probes, size), rails included."""
        total = sum(each.outputs(signals) @ each.reading.taps.T for each in self._sensors)
        drive = total / self._noise_gain + self._chip.summing_offset[self._span]
        rail, free = self._chip.hardware.amplifier.rail, drive / self._feedback
        held = (drive + CLAMP * rail * np.sign(drive)) / (self._feedback + CLAMP)
        return np.where(np.abs(free) > rail, held, free)

    def net(self, states: Floats, which: Ints | slice) -> Floats:
        """Net inputs of some neurons, in the network's units, for states (probes, neurons)."""
        chip, spans = self._chip, self._chip.network.spans
        in_range = all(
            source.activation.bounded
            or np.abs(states[:, spans[source.name]]).max() <= source.full_scale
            for source in self._sources
        )
        if not in_range or self._linear is None:
            return (self.volts(chip.signals(states)) / chip.scale[self._span])[:, which]
        weights, bias = self._linear
        parts = (
            states[:, spans[source.name]] @ weights[which, spans[source.name]].T
            for source in self._sources
        )
        return sum(parts, bias[which])

    @cached_property
    def _linear(self) -> tuple[Floats, Floats] | None:
        """The weights and biases that the circuit has, if no state in range can reach a rail."""
        chip, rail = self._chip, self._chip.hardware.amplifier.rail
        v_read = chip.hardware.array.v_read
        gains, constant = np.zeros(1), np.zeros(1)
        for each in self._sensors:
            per_signal = each.gains @ each.reading.drivers
            if (v_read * np.abs(per_signal).sum(axis=1) + np.abs(each.constant)).max() > rail:
                return None
            gains = gains + each.reading.taps @ per_signal
            constant = constant + each.reading.taps @ each.constant
        gains = gains / (self._noise_gain * self._feedback)[:, None]
        constant = (constant / self._noise_gain + chip.summing_offset[self._span]) / self._feedback
        if (v_read * np.abs(gains).sum(axis=1) + np.abs(constant)).max() > rail:
            return None
        scale = chip.scale[self._span]
        return gains[:, :-1] * chip.drive / scale[:, None], (
            constant + gains[:, -1] * v_read
        ) / scale


class Circuit:
    """A chip with its arrays reduced to their terminals."""

    def __init__(self, chip: Chip) -> None:
        wire = chip.hardware.wire
        self.chip = chip
        self.arrays = [Array(tile.g, wire.r_row, wire.r_col) for tile in chip.tiles]
        self.sensors = [Sensors(chip, each, self.arrays[each.tile]) for each in chip.readings]
        self.stages = {
            field.name: Stage(
                chip, field, [s for s in self.sensors if s.reading.field == field.name]
            )
            for field in chip.network.updating
        }

    @property
    def neurons(self) -> Neurons:
        """The chip's neurons, for a clock that leaves the amplifiers time to settle."""
        chip = self.chip
        return Neurons(
            lambda field, states, which: self.stages[field.name].net(states, which),
            chip.activation_offset / chip.scale,
            chip.hysteresis / chip.scale,
        )
