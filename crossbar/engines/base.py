"""What every engine offers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from crossbar.engines.native.array import Array
from crossbar.hardware.chip import Chip
from crossbar.networks.network import Network
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace, period
from crossbar.numeric import Floats

Progress = Callable[[int, int], None]
"""Called with (done, total) as work advances."""


def quiet(done: int, total: int) -> None:
    """The progress callback that shows nothing."""


@dataclass(frozen=True, eq=False)
class Waveforms:
    """Voltages in a closed loop while it recalls one probe.

    Attributes:
        time: (moments,), seconds from the start of the recall.
        net: (moments, neurons), outputs of the summing amplifiers; 0 where a neuron has none.
        state: (moments, neurons), the neurons' outputs, which drive the arrays.
    """

    time: Floats
    net: Floats
    state: Floats


@dataclass(frozen=True, eq=False)
class Solution:
    """Currents out of a bare array: (inputs, columns), in amperes."""

    engine: str
    currents: Floats
    notes: tuple[str, ...] = ()


class Engine(Protocol):
    """A circuit simulator."""

    def solve(self, array: Array, v: Floats, progress: Progress = quiet) -> Solution:
        """Drive a bare array with row voltages (inputs, rows), its columns held at 0 V."""

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        """Run every probe through the chip."""

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        """Run one probe through a closed loop, and keep its voltages."""


def until_settled(
    network: Network, initial: Floats, sweeps: Iterable[tuple[Floats, Floats]]
) -> tuple[Floats, Floats]:
    """Let one probe's clocked transient run until it has settled or cycled.

    Args:
        initial: (neurons,).
        sweeps: yields the latched states and sampled nets after each sweep, each (neurons,).

    Returns:
        States (sweeps + 1, neurons) and nets (sweeps, neurons).
    """
    states, nets = [initial[None]], []
    for latched, net in sweeps:
        state = initial.copy()
        for field in network.updating:
            span, activation = network.spans[field.name], field.activation
            two_level = activation.two_level
            state[span] = (
                activation(activation.holding(latched[span])) if two_level else latched[span]
            )
        states.append(state[None])
        nets.append(net)
        if period(network, states)[0]:
            break
    return np.concatenate(states), np.array(nets)
