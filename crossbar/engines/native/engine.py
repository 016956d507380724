"""The native engine: settled amplifiers where that provably holds, the transient where not."""

from dataclasses import dataclass

import numpy as np

from crossbar.engines.base import Progress, Solution, Waveforms, quiet, until_settled
from crossbar.engines.native.array import Array
from crossbar.engines.native.stages import Circuit
from crossbar.engines.native.transient import Loop
from crossbar.hardware.chip import Chip
from crossbar.hardware.timing import settles_in_a_tick
from crossbar.networks.recall import run_sweeps
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace, sample_times
from crossbar.numeric import Floats


@dataclass(frozen=True)
class Native:
    """The circuit equations in NumPy and SciPy."""

    def solve(self, array: Array, v: Floats, progress: Progress = quiet) -> Solution:
        return Solution("native", array.currents(v))

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        circuit, schedule = Circuit(chip), chip.network.schedule
        clocked = isinstance(schedule, Clocked)
        if isinstance(schedule, OnePass) or settles_in_a_tick(chip):
            return run_sweeps(chip.network, stimulus, circuit.neurons, "native")
        loop, runs = Loop(circuit, stimulus), []
        for probe in range(len(stimulus)):
            progress(probe, len(stimulus))
            runs.append(_transient(loop, chip, stimulus, probe)[:2])
        notes = ("The amplifiers may not settle within a tick, so every tick was integrated.",)
        return Trace.of_runs(chip.network, stimulus, "native", runs, notes if clocked else ())

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        return _transient(Loop(Circuit(chip), stimulus), chip, stimulus, probe)[2]


def _transient(
    loop: Loop, chip: Chip, stimulus: Stimulus, probe: int
) -> tuple[Floats, Floats, Waveforms]:
    network = chip.network
    if isinstance(network.schedule, Continuous):
        states, potentials, waves = loop.free_run(probe, sample_times(network.schedule))
        return states, potentials[1:], waves
    record: list[Floats] = []
    states, nets = until_settled(network, stimulus.take([probe]), loop.clocked(probe, record))
    rows = np.concatenate(record)
    return states, nets, Waveforms(rows[:, 0], *np.split(rows[:, 1:], 2, axis=1))
