"""One manufactured circuit. Both engines and the netlist writer read this and nothing else.

    states ─drivers─▶ tile ─▶ transimpedance amplifiers ─taps─▶ summing amplifier ─▶ activation

The voltages that can drive a tile are called signals: one for each neuron, then the reference.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.numeric import Floats

CLAMP = 1e4
"""Conductance that holds an op-amp at its rail, as a multiple of its transconductance."""


@dataclass(frozen=True, eq=False)
class Tile:
    """One physical array.

    Attributes:
        connection: the index of the network's connection that it holds.
        target: (rows, columns), the conductances that the weights ask for, in siemens.
        g: (rows, columns), the conductances that it has.
    """

    connection: int
    target: Floats
    g: Floats


@dataclass(frozen=True, eq=False)
class Reading:
    """One way of using a tile: one side is driven, and each line of the other has an amplifier.

    Attributes:
        tile: an index into the chip's tiles.
        field: the field whose net input it adds to.
        backward: the columns are driven and the rows sensed, not the other way round.
        drivers: (driven lines, signals), ±1 where a signal drives a line; an empty row is 0 V.
        r_feedback: the transimpedance, in ohms.
        offset: (sensed lines,), the amplifiers' input offsets in volts.
        taps: (field size, sensed lines), the gain from each amplifier to each summing output.
    """

    tile: int
    field: str
    backward: bool
    drivers: csr_array
    r_feedback: float
    offset: Floats
    taps: csr_array


@dataclass(frozen=True, eq=False)
class Chip:
    """A network on given hardware, with every conductance and offset drawn from the seed.

    Attributes:
        drive: (neurons,), volts on a line for a state of 1.
        scale: (neurons,), volts at the summing amplifier for a net input of 1.
        summing_offset: (neurons,), input offsets of the summing amplifiers, in volts.
        activation_offset: (neurons,), input offsets of the comparators and other activations.
        hysteresis: (neurons,), a comparator leaves its state only beyond ± this, in volts.
    """

    network: Network
    hardware: Hardware
    seed: int
    tiles: tuple[Tile, ...]
    readings: tuple[Reading, ...]
    drive: Floats
    scale: Floats
    summing_offset: Floats
    activation_offset: Floats
    hysteresis: Floats

    def readings_of(self, field: str) -> list[Reading]:
        return [reading for reading in self.readings if reading.field == field]

    def two_way(self, reading: Reading) -> bool:
        """Whether the reading shares its tile with one in the other direction."""
        return self.network.connections[self.tiles[reading.tile].connection].bidirectional

    def signals(self, states: Floats) -> Floats:
        """Volts of all signals, (..., neurons + 1), for states (..., neurons)."""
        reference = np.full((*states.shape[:-1], 1), self.hardware.array.v_read)
        return np.concatenate([states * self.drive, reference], axis=-1)

    def noise_gain(self, field: str) -> Floats:
        """(size,): the conductance at either input of each summing amplifier, in feedback units."""
        taps = [reading.taps for reading in self.readings_of(field)]
        plus = sum(part.maximum(0).sum(axis=1) for part in taps)
        minus = sum(part.minimum(0).sum(axis=1) for part in taps)
        return np.asarray(np.maximum(1 - minus, plus))
