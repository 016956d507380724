"""Running a board's bench in ngspice, and reading its voltages as a recall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from crossbar.boards.bench import CLOCK_RISES, Bench
from crossbar.boards.board import BoardNeuron
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.netlist import Sample
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.retries import with_retries
from crossbar.engines.ngspice.session import NoSolutionError, Session
from crossbar.engines.readout import read_states
from crossbar.networks.endings import Ending, judge_waveform
from crossbar.networks.schedule import Continuous
from crossbar.networks.trace import ProbeRecord, Trace
from crossbar.numeric import Floats


@dataclass(frozen=True, eq=False)
class BoardRun:
    """One transient of a bench.

    Attributes:
        time: (moments,), seconds.
        volts: by net, (moments,), from the signal ground.
        notes: any retry that it took.
    """

    bench: Bench
    time: Floats
    volts: Mapping[str, Floats]
    notes: tuple[str, ...]

    def at(self, net: str, probe: int, ticks: float | Floats) -> Floats:
        """The volts on a net, `ticks` into the recall of a probe."""
        return np.interp(self.bench.seconds(probe, ticks), self.time, self.volts[net])

    def at_ends(self, net: str) -> Floats:
        """The volts on a net at the end of each recall, (probes,)."""
        return np.array([self.at(net, probe, end) for probe, end in enumerate(self.bench.lengths)])

    def of_probe(self, probe: int) -> tuple[Floats, dict[str, Floats]]:
        """The seconds from the start of one recall, and the volts by net until its end."""
        start, end = self.bench.seconds(probe, np.array([0, self.bench.lengths[probe]]))
        during = (start <= self.time) & (self.time <= end)
        return self.time[during] - start, {net: each[during] for net, each in self.volts.items()}

    def trace(self) -> Trace:
        """Each probe's states and net inputs, in the network's own units."""
        bench = self.bench
        records = [self._record(probe) for probe in range(len(bench.sweeps))]
        return Trace.of_records(bench.board.network, bench.stimulus, "ngspice", records)

    def _record(self, probe: int) -> ProbeRecord:
        bench = self.bench
        network = bench.board.network
        if isinstance(network.schedule, Continuous):
            moments: np.ndarray = network.schedule.sample_times
            deciding = np.tile(moments[1:, None], network.size)
        else:
            moments = np.linspace(0, float(bench.lengths[probe]), int(bench.sweeps[probe]) + 1)
            deciding = bench.update_ticks(bench.sweeps[probe]) + CLOCK_RISES
        states = self._all_states(probe, moments)
        nets = np.zeros(deciding.shape)
        for index, neuron in enumerate(bench.board.neurons):
            if neuron.kind != "input":
                nets[:, index] = self.at(neuron.net_node, probe, deciding[:, index])
                nets[:, index] /= neuron.volts_per_net
        if not network.schedule.free_running:
            states = read_states(network, states, states)
        if not network.schedule.is_loop:
            states[0] = bench.stimulus.initial[probe]  # one pass has no course in time
        ending = self._ending(probe) if network.schedule.free_running else None
        return ProbeRecord(states, nets, 0.0, ending)

    def _ending(self, probe: int) -> Ending:
        """From all of ngspice's time points, as a recall's samples could miss an oscillation."""
        board = self.bench.board
        seconds, _ = self.of_probe(probe)
        times = np.unique(np.r_[0, seconds / board.time_unit, self.bench.lengths[probe]])
        return judge_waveform(board.network.fields, times, self._all_states(probe, times))

    def _all_states(self, probe: int, ticks: Floats) -> Floats:
        """(moments, neurons)."""
        states = np.tile(self.bench.stimulus.initial[probe], (len(ticks), 1))
        for index, neuron in enumerate(self.bench.board.neurons):
            if neuron.kind != "input":
                states[:, index] = self._states(neuron, probe, ticks)
        return states

    def _states(self, neuron: BoardNeuron, probe: int, ticks: Floats) -> Floats:
        if neuron.name in self.volts:
            return neuron.middle + self.at(neuron.name, probe, ticks) / neuron.volts_per_state
        return neuron.middle - self.at(neuron.inverted, probe, ticks) / neuron.volts_per_state


def neuron_nets(bench: Bench) -> list[str]:
    """The nets that a recall is read from: each neuron's output and its net input."""
    board = bench.board
    nets = []
    for neuron in board.neurons:
        nets.append(neuron.name if neuron.name in board.nets else neuron.inverted)
        if neuron.kind != "input":
            nets.append(neuron.net_node)
    return list(dict.fromkeys(nets))


def run_bench(bench: Bench, sample: Sample, nets: Sequence[str], session: Session) -> BoardRun:
    """Simulate one board, and keep the volts on these nets."""
    nodes = {net: bench.node(net) for net in (*nets, SIGNAL_GROUND)}
    saved = [node for node in nodes.values() if node != "0"]
    netlist = bench.deck(sample, decks.save_lines(saved))
    end = float(bench.seconds(-1, bench.lengths[-1]))
    (time, values), notes = with_retries(partial(_transient, netlist, saved, end), session)
    by_node = dict(zip(saved, values.T, strict=True)) | {"0": np.zeros(len(time))}
    ground = by_node[nodes[SIGNAL_GROUND]]
    return BoardRun(bench, time, {net: by_node[nodes[net]] - ground for net in nets}, notes)


def _transient(
    netlist: str, nodes: Sequence[str], end: float, session: Session
) -> tuple[Floats, Floats]:
    session.load(netlist)
    session.run()
    time, values = session.vectors(nodes)
    if time[-1] < end:
        raise NoSolutionError("ngspice stopped before the end of the board's transient")
    return time, values
