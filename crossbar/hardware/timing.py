"""The control signals of a closed loop. Both engines follow them.

A run starts by loading the probe. Then each tick has three parts:

    0 ── the amplifiers settle ── TRACK ── the master samples the net ── UPDATE ── the slave
    takes the activation of that sample, and drives the arrays ── 1

Each latch is a capacitor behind a switch whose conductance rises and falls as a triangle.
"""

from dataclasses import dataclass
from math import pi

import numpy as np

from crossbar.hardware.chip import R_SUMMING, Chip, Reading
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Bools

TRACK = 0.8
UPDATE = 0.9
PULSE = 0.1
"""Width of a latch pulse, in ticks."""
LATCH_FOLDS = 40
"""Time constants that a latch gets in one pulse."""
SWITCHING = 1e-4
"""Ticks that a two-way array takes to change direction."""
SETTLED_FOLDS = 20
"""Time constants after which two amplifiers in a row have settled, to 5e-8 of their step."""


@dataclass(frozen=True)
class Timing:
    """Durations in seconds.

    Attributes:
        unit: the length of a tick, or the time constant of a continuous recall.
        load: how long the probe is held before the recall starts.
    """

    unit: float
    load: float

    @property
    def latch_rate(self) -> float:
        """1/RC of a latch at the top of its pulse, in 1/s."""
        return 2 * LATCH_FOLDS / (PULSE * self.unit)


def timing(chip: Chip) -> Timing:
    """The chip's timing. Loading lasts until the amplifiers have forgotten any earlier probe."""
    unit = time_unit(chip)
    return Timing(unit, 2 * max(unit, amplifier_settling(chip)))


def time_unit(chip: Chip) -> float:
    """Seconds in a tick, or in the time constant of a continuous recall."""
    continuous = isinstance(chip.network.schedule, Continuous)
    return chip.hardware.neuron.tau if continuous else chip.hardware.clock.period


def amplifier_settling(chip: Chip) -> float:
    """An upper bound on the seconds that the amplifiers take to settle after a step.

    An op-amp's closed-loop time constant is its noise gain over 2π times its bandwidth. Wires
    only lower the conductance at a summing node, so the cells alone bound that gain. Line
    capacitance charges through the resistance at its end, or rings with its amplifier.
    """
    hardware = chip.hardware
    amplifier, wire, ends = hardware.amplifier, hardware.wire, hardware.array
    gains = [
        float(each.max()) * (1 + amplifier.r_out / R_SUMMING) for each in chip.noise_gain.values()
    ]
    # A sinh cell conducts more at its full voltage, and read noise adds a few deviations.
    steepest = np.cosh(min(2 * ends.v_read / (hardware.cell.v0 or np.inf), 50))
    charging = 0.0
    for reading in chip.readings:
        tile, r_loop = chip.tiles[reading.tile], reading.r_feedback + amplifier.r_out
        conductance = (tile.g * (1 + 4 * tile.read_sigma)).sum(axis=int(reading.backward)).max()
        gains.append(1 + r_loop * conductance * steepest)
        farads = tile.g.shape[1] * wire.c_row, tile.g.shape[0] * wire.c_col
        driven, sensed = farads[::-1] if reading.backward else farads
        charging = max(charging, driven * ends.r_driver + 2 * sensed * (r_loop + ends.r_sense))
    slowest = max(gains) / (2 * pi * amplifier.bandwidth) + charging + wire_delay(chip)
    return SETTLED_FOLDS * slowest + 4 * amplifier.rail / (amplifier.slew_rate or np.inf)


def wire_delay(chip: Chip) -> float:
    """Seconds that a step takes along the longest row and down the longest column (Elmore)."""
    wire = chip.hardware.wire
    rows, columns = np.max([tile.g.shape for tile in chip.tiles], axis=0)
    along, down = columns * (columns + 1) / 2, rows * (rows + 1) / 2
    return float(along * wire.r_row * wire.c_row + down * wire.r_col * wire.c_col)


def lines_are_lumped(chip: Chip) -> bool:
    """Whether each line's capacitance may sit at its terminal, at a cost of under 0.5 %."""
    fastest_edge = max(
        PULSE / 5 * time_unit(chip), 1 / (2 * pi * chip.hardware.amplifier.bandwidth)
    )
    return wire_delay(chip) <= 0.005 * fastest_edge


def settles_in_a_tick(chip: Chip) -> bool:
    """Whether the chip is clocked, and slowly enough for every latch to see a settled input."""
    clocked = isinstance(chip.network.schedule, Clocked)
    return clocked and amplifier_settling(chip) <= TRACK * chip.hardware.clock.period


def sensing(chip: Chip, reading: Reading, stimulus: Stimulus) -> Bools:
    """(ticks a sweep,): whether the reading's tile is turned its way on each tick."""
    ticks = np.arange(stimulus.ticks_per_sweep)
    if not chip.two_way(reading):
        return np.ones(len(ticks), dtype=bool)
    link = chip.network.connections[chip.tiles[reading.tile].connection]
    backward = np.isin(ticks, stimulus.slots[0, chip.network.spans[link.source]])
    return backward if reading.backward else ~backward
