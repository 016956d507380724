"""Recall by a settled loop with read noise, whose cells differ from one read to the next."""

from dataclasses import replace
from functools import partial

import numpy as np

from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.reads.drawn_arrays import noiseless_arrays
from crossbar.circuit.reads.solved import CELLS_AT_ONCE
from crossbar.circuit.timing import ticks_per_draw
from crossbar.engines.base import Progress
from crossbar.engines.native.energy import clocked_energy
from crossbar.engines.native.settled import NAME, SettledCircuit
from crossbar.networks.clocked import run_sweep, run_sweeps
from crossbar.networks.schedule import Clocked
from crossbar.networks.stimulus import NEVER, Stimulus
from crossbar.networks.trace import ProbeRecord, Trace
from crossbar.numeric import Floats, Ints
from crossbar.threads import cores, threaded


class NoisyLoop:
    """The runner of a clocked loop."""

    def __init__(self, circuit: Circuit, schedule: Clocked) -> None:
        self._circuit = circuit
        self._schedule = schedule
        self._noiseless = noiseless_arrays(circuit.paths)

    def recall(self, stimulus: Stimulus, progress: Progress) -> Trace:
        circuit = self._circuit
        # A draw that serves many ticks is folded into weights, which takes one probe at a time.
        size = 1
        if ticks_per_draw(circuit, stimulus) == 1:
            cells = sum(layer.noisy_cells for layer in circuit.layers.values())
            size = max(min(CELLS_AT_ONCE // cells, len(stimulus) // cores()), 1)
        records: list[ProbeRecord] = []
        # In waves, so that progress shows and Ctrl-C is heard.
        for wave in stimulus.batches(size * cores()):
            for finished in threaded(self._records, list(wave.batches(size))):
                records += finished
            progress(len(records), len(stimulus))
        trace = Trace.of_records(circuit.network, stimulus, NAME, records)
        return replace(trace, array_energy=partial(_mean_energy, circuit, trace))

    def _records(self, batch: Stimulus) -> list[ProbeRecord]:
        one_sweep = partial(self._sweep, batch)
        trace = run_sweeps(self._circuit.network, self._schedule, batch, one_sweep, NAME)
        return [
            ProbeRecord(states[: steps + 1], nets[:steps], np.nan)
            for states, nets, steps in zip(trace.states, trace.nets, trace.steps, strict=True)
        ]

    def _sweep(
        self, batch: Stimulus, sweep: int, probes: Ints, states: Floats
    ) -> tuple[Floats, Floats]:
        """A `Sweeper`. Each draw of the noise is a circuit of its own, for the ticks it serves."""
        circuit = self._circuit
        ticks = ticks_per_draw(circuit, batch)
        noise = None if batch.noise is None else batch.noise[probes, sweep]
        nets = np.zeros_like(states)
        for first in range(0, batch.ticks_per_sweep, ticks):
            draw = (sweep * batch.ticks_per_sweep + first) // ticks
            reads = reads_of(batch.probe_numbers[probes], draw)
            settled = SettledCircuit(circuit, reads, self._noiseless, folds=ticks > 1)
            since_first = batch.update_ticks[sweep] - first
            is_due = (since_first >= 0) & (since_first < ticks)
            due_on = np.where(is_due, since_first, NEVER)
            states, their_nets = run_sweep(circuit.network, settled.neurons, states, due_on, noise)
            nets[:, is_due] = their_nets[:, is_due]
        return states, nets


def _mean_energy(circuit: Circuit, trace: Trace) -> Floats:
    """That of the cells without their noise, which averages out over a recall."""
    return clocked_energy(SettledCircuit(circuit), trace)
