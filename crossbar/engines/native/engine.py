"""The native engine: settled amplifiers where that provably holds, the transient where not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crossbar.engines.base import Flow, Progress, Waveforms, quiet
from crossbar.engines.native.grid import Grid
from crossbar.engines.native.stages import Circuit
from crossbar.hardware.chip import Chip
from crossbar.hardware.timing import sensing, settles_in_a_tick
from crossbar.networks.recall import run_sweeps
from crossbar.networks.schedule import Clocked, OnePass
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Run, Trace
from crossbar.numeric import Bools, Floats
from crossbar.solvers.threads import cores, threaded

_NOISY_CELLS = 2**23
"""Conductances that are drawn at one time, when every read has its own."""


@dataclass(frozen=True)
class Native:
    """The circuit equations in NumPy and SciPy."""

    def solve(
        self, grid: Grid, v: Floats, floating: Bools, nodes: bool, progress: Progress = quiet
    ) -> Flow:
        if floating.any():
            ties = np.where(floating, 0, np.inf)
            v, out = map(np.array, zip(*(grid.balanced(each, ties) for each in v), strict=True))
        else:
            v_rows, v_columns = (v[:, side] for side in grid.sides)
            out = np.hstack([grid.outflow(v_rows, v_columns, side) for side in (0, 1)])
        return Flow("native", out, grid.node_volts(v, grid.cells(v)) if nodes else None)

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        schedule = chip.network.schedule
        settled = isinstance(schedule, OnePass) or settles_in_a_tick(chip)
        if settled and not chip.noisy:
            return _settled(chip, stimulus)
        runs: list[Run] = []
        for run in (_noisy_runs if settled else _transient_runs)(chip, stimulus):
            runs.append(run)
            progress(len(runs), len(stimulus))
        notes = ("The amplifiers could not be taken as settled, so every tick was integrated.",)
        hurried = isinstance(schedule, Clocked) and not settled
        return Trace.of_runs(chip.network, stimulus, "native", runs, notes * hurried)

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        from crossbar.engines.native.transient import Loop  # SciPy's integrators are slow to import

        single = stimulus.take([probe])
        return Loop(Circuit(chip, single.reads), single).run(single)[1]


def _settled(chip: Chip, stimulus: Stimulus) -> Trace:
    circuit = Circuit(chip, stimulus.reads)
    trace = run_sweeps(chip.network, stimulus, circuit.neurons, "native")
    return replace(trace, array_energy=partial(_settled_energy, circuit, trace))


def _noisy_runs(chip: Chip, stimulus: Stimulus) -> Iterator[Run]:
    """A loop keeps one read's conductances for a whole recall, so it takes a probe at a time."""
    size = 1
    if isinstance(chip.network.schedule, OnePass):
        size = max(_NOISY_CELLS // sum(chip.tiles[each.tile].g.size for each in chip.readings), 1)

    def runs(part: Stimulus) -> list[Run]:
        trace = _settled(chip, part)
        assert trace.array_energy
        return list(map(Run, trace.states, trace.nets, trace.array_energy()))

    # In waves, so that progress shows and Ctrl-C is heard.
    for wave in stimulus.parts(size * cores()):
        for done in threaded(runs, wave.parts(size)):
            yield from done


def _transient_runs(chip: Chip, stimulus: Stimulus) -> Iterator[Run]:
    from crossbar.engines.native.transient import Loop

    for part in stimulus.parts(1) if chip.noisy else [stimulus]:
        yield from Loop(Circuit(chip, part.reads), part).runs(part)


def _settled_energy(circuit: Circuit, trace: Trace) -> Floats:
    """Joules from the drivers, (probes,): the settled power of each read, for a clock period."""
    chip, period = circuit.chip, circuit.chip.hardware.clock.period
    if isinstance(chip.network.schedule, OnePass):
        signals = chip.signals(trace.states[:, -1])
        return period * np.sum([each.power(signals) for each in circuit.sensors], axis=0)
    turned = np.array([sensing(chip, each, trace.stimulus) for each in chip.readings])
    watts, joules = np.zeros((len(turned), len(trace.steps))), np.zeros(len(trace.steps))
    stale = np.ones(len(joules), dtype=bool)
    for done, tick, state, _, change in trace.replay():
        if (rows := np.flatnonzero(stale | (chip.network.streams and tick == 0))).size:
            signals = chip.signals(state[rows])
            watts[:, rows] = [each.power(signals) for each in circuit.sensors]
        joules += period * (turned[:, tick] @ watts) * (done < trace.steps)
        stale[:] = change.any(axis=1)
    return joules
