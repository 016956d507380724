"""How fast a circuit is, and the control signals of a loop. Both engines follow them.

A run starts by loading the probe. Then each tick has three parts:

    0 ── the amplifiers settle ── TRACK ── the master samples the net ── UPDATE ── the slave
    takes the activation of that sample, and drives the arrays ── 1

Each latch is a capacitor behind a switch whose conductance rises and falls as a triangle.
"""

from collections.abc import Collection
from math import ceil, pi

import numpy as np

from crossbar.arrays.model import Side
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import LayerCircuit, SignalPath
from crossbar.errors import InputError
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Bools

TRACK = 0.8
UPDATE = 0.9
PULSE = 0.1
"""The width of a latch's pulse, in ticks."""
SWITCHING = 1e-4
"""The ticks that a two-way array takes to change direction."""
_LATCH_TIME_CONSTANTS = 40
"""Time constants that a latch gets in one pulse."""
PEAK_LATCH_RATE = 2 * _LATCH_TIME_CONSTANTS / PULSE
"""1/RC of a latch at the top of its pulse, for each tick."""
_SETTLING_TIME_CONSTANTS = 20
"""Time constants after which two amplifiers in a row have settled, to 5e-8 of their step."""
_LONGEST_LOAD = 2000


def load_time(circuit: Circuit) -> int:
    """The ticks, or time constants, for which a loop holds its probe before the recall starts.

    That is long enough for the amplifiers to forget any earlier probe.
    """
    unit = circuit.time_unit
    settling = settling_time(circuit.layers.values())
    if settling > _LONGEST_LOAD * unit:
        keys = "amplifier.bandwidth (Hz), amplifier.slew_rate (V/s)"
        if "opamp" in circuit.own_models:
            keys = "opamp.model, clock.period and neuron.tau (s)"
        raise InputError(
            f"the amplifiers need {settling:.3g} s to settle, over {_LONGEST_LOAD} times the "
            f"{unit:.3g} s of a tick or of neuron.tau; check {keys}, "
            "wire.c_row and wire.c_col (F)"
        )
    return ceil(settling / unit + PULSE)


def settling_time(
    layers: Collection[LayerCircuit], time_constants: float = _SETTLING_TIME_CONSTANTS
) -> float:
    """An upper bound on the seconds that the amplifiers of some layers take to settle."""
    amplifiers = max(layer.time_constant for layer in layers)
    charging = max(layer.charging_time for layer in layers)
    slowest = amplifiers + charging + _line_delay(layers)
    # Two amplifiers in a row may each slew from rail to rail.
    opamps = (opamp for layer in layers for opamp in layer.opamps)
    slewing = max((4 * opamp.rail / (opamp.slew_rate or np.inf) for opamp in opamps), default=0)
    return time_constants * slowest + slewing


def is_always_settled(circuit: Circuit) -> bool:
    """Whether the amplifiers have settled whenever they are read, so that DC solutions serve."""
    schedule = circuit.network.schedule
    if not schedule.is_loop:
        return True
    return schedule.latched and settling_time(circuit.layers.values()) <= TRACK * circuit.time_unit


def ticks_per_draw(circuit: Circuit, stimulus: Stimulus) -> int:
    """The ticks of a clocked loop for which one draw of the read noise serves.

    Every decision meets noise of its own, which as a rule takes a draw for each tick. But a neuron
    decides once in a sweep. So if no cell counts for two neurons, one draw for each sweep has the
    same statistics, and is much less work.
    """
    is_coupled = any(layer.couples_channels for layer in circuit.layers.values())
    return 1 if is_coupled or not is_always_settled(circuit) else stimulus.ticks_per_sweep


def lines_are_lumped(circuit: Circuit) -> bool:
    """Whether each line's capacitance may sit at its terminal, at a cost of under 0.5 %."""
    bandwidth = max((opamp.bandwidth for opamp in circuit.opamps), default=np.inf)
    fastest_edge = max(PULSE / 5 * circuit.time_unit, 1 / (2 * pi * bandwidth))
    return _line_delay(circuit.layers.values()) <= 0.005 * fastest_edge


def finest_volts(circuit: Circuit) -> float:
    """The size of the signals that decide a loop, which a transient's tolerances must follow.

    With large weights, a continuous loop's activations turn within a tiny part of the swing.
    """
    volts = circuit.v_reference
    if circuit.network.schedule.free_running:
        for bank in circuit.neurons.values():
            if bank.model.activation.bounded:
                volts = min(volts, bank.model.volts_per_net / bank.model.activation.slope)
    return volts


def ticks_in_use(circuit: Circuit, path: SignalPath, stimulus: Stimulus) -> Bools:
    """(ticks a sweep,): whether the path's array is switched its way on each tick."""
    ticks = np.arange(stimulus.ticks_per_sweep)
    if not path.array.two_way:
        return np.ones(len(ticks), dtype=bool)
    # The array is turned backward only while the field on its rows updates.
    on_rows = path.field if path.is_backward else path.source
    backward = np.isin(ticks, stimulus.update_ticks[0, circuit.network.spans[on_rows]])
    return backward if path.is_backward else ~backward


def _line_delay(layers: Collection[LayerCircuit]) -> float:
    """The seconds that a step takes along the slowest row, and then down the slowest column."""
    arrays = [path.array for layer in layers for path in layer.stacks]
    return sum(max(array.line_delay(side) for array in arrays) for side in Side)
