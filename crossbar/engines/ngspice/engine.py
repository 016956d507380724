"""The ngspice engine: a DC sweep for one pass, and one closed-loop transient for each probe."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Literal

import numpy as np

from crossbar.engines.base import Flow, Progress, Waveforms, quiet, read_out, until_settled
from crossbar.engines.native.grid import Grid
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.arrays import crossings
from crossbar.engines.ngspice.circuit import circuit_lines, driver_vectors, no_equivalent
from crossbar.engines.ngspice.effort import SWEEP_LENGTH, chip_seconds, in_words, static_seconds
from crossbar.engines.ngspice.session import Session, in_parallel
from crossbar.engines.ngspice.stimuli import Timeline
from crossbar.engines.ngspice.syntax import neuron_names
from crossbar.errors import InputError
from crossbar.hardware.chip import Chip
from crossbar.hardware.convolution import field_alone, line_stimulus
from crossbar.networks.links import by_channel
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Run, Trace, sample_times
from crossbar.numeric import Bools, Floats, require_choice, require_positive
from crossbar.solvers.threads import cores

Wires = Literal["auto", "full", "terminal"]
Circuit = Callable[[Stimulus], Iterable[str]]
"""Gives the lines of a chip in the reads of some probes."""

FULL_STATIC_CELLS = 4096
FULL_TRANSIENT_CELLS = 256
"""Up to these many wired cells, `auto` keeps every wire segment in the netlist."""
LONGEST_JOB = 3600.0
"""Seconds. A job that is estimated to take longer, and longer than the timeout, is refused."""
_EQUIVALENT = (
    "ngspice was given the arrays' exact terminal equivalent, reduced by the native engine; "
    "--wires full simulates every wire segment."
)


@dataclass(frozen=True)
class Ngspice:
    """ngspice, through PySpice.

    Attributes:
        wires: `full` writes every wire segment, `terminal` the exact equivalent between each
            array's terminals, and `auto` the equivalent only where ngspice would crawl.
        timeout: seconds for each run, which is one probe of a closed loop or one DC sweep.
            A whole job may be expected to take this long, or an hour.
        workers: ngspice processes; by default one for each core.
    """

    wires: Wires = "auto"
    timeout: float = 600.0
    workers: int | None = None

    def __post_init__(self) -> None:
        require_choice("choice of wires", self.wires, Wires)
        require_positive(timeout=self.timeout, workers=1 if self.workers is None else self.workers)

    def solve(
        self, grid: Grid, v: Floats, floating: Bools, nodes: bool, progress: Progress = quiet
    ) -> Flow:
        reason = "node voltages" if nodes else "" if grid.law.linear else "nonlinear cells"
        wired = bool(grid.wires.r_row or grid.wires.r_col)
        equivalent = wired and self._equivalent(grid.g.size > FULL_STATIC_CELLS, reason)
        seconds = static_seconds([grid.g.shape[1:]], wired, equivalent, not grid.law.linear, len(v))
        self._check_effort(seconds, len(self._parts(len(v))))
        circuit, ends = decks.bare_array(grid, equivalent)
        held = [node for node, loose in zip(ends, floating, strict=True) if not loose]
        inner = np.ravel(crossings("a1", grid)).tolist() if nodes else []
        vectors = [f"binput_{node}#branch" for node in held] + inner

        def netlist(part: list[int]) -> str:
            return decks.deck(
                circuit, decks.sweep_lines(held, v[part][:, ~floating]), _saved(vectors)
            )

        values, out = self._sweep(netlist, len(v), vectors, progress), np.zeros_like(v)
        out[:, ~floating] = values[:, : len(held)]
        volts = values[:, len(held) :].reshape(len(v), 2, -1, grid.wires.columns)
        return Flow(
            "ngspice",
            out,
            (volts[:, 0], volts[:, 1]) if nodes else None,
            (_EQUIVALENT,) * equivalent,
        )

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        if any(link.patches is not None for link in chip.network.links):
            self._check_effort(self._seconds_by_field(chip, stimulus), len(stimulus))
            return self._by_field(chip, stimulus, progress)
        schedule = chip.network.schedule
        # A recall that ends once it has settled takes two sweeps at least, but seldom many more.
        settles = isinstance(schedule, Clocked) and schedule.autonomous
        sweeps = min(stimulus.sweeps, 2) if settles else stimulus.sweeps
        seconds = chip_seconds(chip, stimulus, self._reduces(chip, len(stimulus)), sweeps)
        static = isinstance(schedule, OnePass)
        self._check_effort(seconds, len(self._parts(len(stimulus))) if static else len(stimulus))
        return self._whole(chip, stimulus, progress)

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        stimulus = stimulus.take([probe])
        with Session(self.timeout) as session:
            _closed_loop(chip, stimulus, self._circuit(chip, 1)[0], session, watch=True)
            times, volts = session.vectors(_nodes(chip, stimulus, "net"))
        times = times - Timeline(chip, stimulus, [1]).seconds(0, 0)
        return Waveforms(times[times >= 0], *_split(chip, stimulus, volts[times >= 0]))

    def _check_effort(self, seconds: float, runs: int) -> None:
        wall = seconds / min(runs, self.workers or cores())
        if wall > max(LONGEST_JOB, self.timeout):
            quicker = ", --wires auto" * (self.wires == "full")
            raise InputError(
                f"ngspice would take {in_words(wall)}; use --engine native{quicker} or fewer "
                f"probes or runs. To wait, give --timeout {ceil(2 * wall)}"
            )

    def _seconds_by_field(self, chip: Chip, stimulus: Stimulus) -> float:
        first, seconds = stimulus.take([0]), 0.0
        for field in chip.network.analog:
            alone = field_alone(chip, field.name, 0)
            lines = line_stimulus(chip, field.name, alone, first.initial, first.reads)
            # With read noise, each probe needs netlists and processes of its own.
            together = 1 if chip.noisy else min(len(stimulus), ceil(SWEEP_LENGTH / len(lines)))
            part = lines.take(list(range(len(lines))) * together)
            once = chip_seconds(alone, part, self._reduces(alone, len(part)), 1) + 0.5 * chip.noisy
            seconds += once * len(stimulus) / together
        return seconds

    def _whole(self, chip: Chip, stimulus: Stimulus, progress: Progress) -> Trace:
        circuit, notes = self._circuit(chip, len(stimulus))
        if isinstance(chip.network.schedule, OnePass):
            runs = self._one_pass(chip, stimulus, circuit, progress)
        else:
            jobs = [partial(_closed_loop, chip, probe, circuit) for probe in stimulus.parts(1)]
            runs = in_parallel(jobs, self.workers or cores(), self.timeout, progress)
        return Trace.of_runs(chip.network, stimulus, "ngspice", runs, notes)

    def _by_field(self, chip: Chip, stimulus: Stimulus, progress: Progress) -> Trace:
        """As the chip does it: one field after another, with a sweep over probes and positions."""
        network, states = chip.network, stimulus.initial
        nets, joules, notes = np.zeros_like(states), np.zeros(len(states)), dict[str, None]()
        groups = np.arange(len(states)).reshape(len(states) if chip.noisy else 1, -1)
        for done, field in enumerate(network.updating):
            progress(done, len(network.updating))
            span, positions = network.spans[field.name], network.positions(field.name)
            if field not in network.analog:
                nets[:, span] = network.net(field.name, states)
                states[:, span] = field.activation(nets[:, span])
                continue
            for rows in groups:
                reads = stimulus.reads[rows]
                alone = field_alone(chip, field.name, int(reads[0]))
                trace = self._whole(
                    alone, line_stimulus(chip, field.name, alone, states[rows], reads), quiet
                )
                assert trace.array_energy
                states[rows, span] = by_channel(trace.outputs, positions)
                nets[rows, span] = by_channel(trace.nets[:, 0, alone.network.spans["y"]], positions)
                joules[rows] += trace.array_energy().reshape(-1, positions).sum(axis=1)
                notes |= dict.fromkeys(trace.notes)
        runs = map(Run, np.stack([stimulus.initial, states], axis=1), nets[:, None], joules)
        return Trace.of_runs(network, stimulus, "ngspice", list(runs), tuple(notes))

    def _equivalent(self, large: bool, obstacle: str) -> bool:
        if self.wires == "terminal" and obstacle:
            raise InputError(f"there is no terminal equivalent with {obstacle}; use --wires full")
        return self.wires == "terminal" or (self.wires == "auto" and large and not obstacle)

    def _reduces(self, chip: Chip, probes: int) -> bool:
        """Whether the chip's arrays are given as their terminal equivalents."""
        wire, static = chip.hardware.wire, isinstance(chip.network.schedule, OnePass)
        cells = sum(tile.g.size for tile in chip.tiles)
        large = cells > (FULL_STATIC_CELLS if static else FULL_TRANSIENT_CELLS)
        obstacle = no_equivalent(chip, probes if static else 1)
        return bool(wire.r_row or wire.r_col) and self._equivalent(large, obstacle)

    def _circuit(self, chip: Chip, probes: int) -> tuple[Circuit, tuple[str, ...]]:
        equivalent = self._reduces(chip, probes)
        # Without read noise every probe gets the same text.
        same = [] if chip.noisy else list(circuit_lines(chip, np.arange(1), equivalent))
        return lambda part: same or circuit_lines(chip, part.reads, equivalent), (
            _EQUIVALENT,
        ) * equivalent

    def _parts(self, inputs: int) -> list[list[int]]:
        """Inputs in sweeps: long, as setting a circuit up costs more than solving it again."""
        count = max(ceil(inputs / SWEEP_LENGTH), min(self.workers or cores(), ceil(inputs / 20)))
        return [part.tolist() for part in np.array_split(np.arange(inputs), count)]

    def _sweep(
        self,
        netlist: Callable[[list[int]], str],
        inputs: int,
        vectors: list[str],
        progress: Progress,
    ) -> Floats:
        def job(part: list[int], session: Session) -> Floats:
            session.load(netlist(part))
            session.run()
            return session.sample(vectors, np.arange(1.0, len(part) + 1))

        jobs = [partial(job, part) for part in self._parts(inputs)]
        return np.concatenate(in_parallel(jobs, self.workers or cores(), self.timeout, progress))

    def _one_pass(
        self, chip: Chip, stimulus: Stimulus, circuit: Circuit, progress: Progress
    ) -> list[Run]:
        nodes = _nodes(chip, stimulus, "net")
        vectors = nodes + _drivers(chip)

        def netlist(part: list[int]) -> str:
            probes = stimulus.take(part)
            return decks.deck(circuit(probes), decks.one_pass_lines(chip, probes), _saved(vectors))

        values = self._sweep(netlist, len(stimulus), vectors, progress)
        nets, outs = _split(chip, stimulus, values[:, : len(nodes)])
        states = read_out(chip.network, stimulus.initial, outs / chip.drive)
        joules = _watts(values[:, len(nodes) :]) * chip.hardware.clock.period
        steps = np.stack([stimulus.initial, states], axis=1)
        return list(map(Run, steps, nets[:, None] / chip.scale, joules))


def _saved(vectors: Iterable[str]) -> list[str]:
    return [f".save {name}" for name in dict.fromkeys(vectors)]


def _drivers(chip: Chip) -> list[str]:
    return [name for names in driver_vectors(chip) for name in names]


def _watts(drivers: Floats) -> Floats:
    """The power that the drivers deliver, (points,), from the vectors that `_drivers` names."""
    volts, amperes = np.split(drivers, 2, axis=1)
    return -(volts * amperes).sum(axis=1)


def _nodes(chip: Chip, stimulus: Stimulus, prefix: str) -> list[str]:
    """One node of each updating neuron, then the output node of every neuron."""
    names = neuron_names(chip.network)
    inner = [f"{prefix}_{names[neuron]}" for neuron in np.flatnonzero(stimulus.slots[0] >= 0)]
    return inner + [f"out_{name}" for name in names]


def _split(chip: Chip, stimulus: Stimulus, volts: Floats) -> tuple[Floats, Floats]:
    """Voltages read at `_nodes`, as two arrays (points, neurons)."""
    count = chip.network.size
    inner = np.zeros((len(volts), count))
    inner[:, stimulus.slots[0] >= 0] = volts[:, :-count]
    return inner, volts[:, -count:]


def _closed_loop(
    chip: Chip, stimulus: Stimulus, circuit: Circuit, session: Session, watch: bool = False
) -> Run:
    """The recall of one probe. A clocked transient pauses after each sweep, to be read."""
    timeline, schedule = Timeline(chip, stimulus, [stimulus.sweeps]), chip.network.schedule
    nodes = _nodes(chip, stimulus, "held")
    saved = nodes + _drivers(chip) + _nodes(chip, stimulus, "net") * watch
    session.load(decks.deck(circuit(stimulus), decks.transient_lines(timeline), _saved(saved)))

    def read(moments: Floats) -> tuple[Floats, Floats]:
        held, out = _split(chip, stimulus, session.sample(nodes, moments))
        return out / chip.drive, held / chip.scale

    def sweeps() -> Iterator[tuple[Floats, Floats]]:
        for done in range(1, stimulus.sweeps + 1):
            moment = timeline.seconds(0, np.array([done * stimulus.ticks_per_sweep]))
            session.run(until=float(moment[0]))
            states, nets = read(moment)
            yield states[0], nets[0]

    if isinstance(schedule, Continuous):
        session.run()
        states, nets = read(timeline.seconds(0, sample_times(schedule)))
        nets, length = nets[1:], schedule.duration
    else:
        states, nets = until_settled(chip.network, stimulus, sweeps())
        length = len(nets) * stimulus.ticks_per_sweep
    times, drivers = session.vectors(_drivers(chip))
    within = np.clip(times, *timeline.seconds(0, np.array([0, length])))
    return Run(states, nets, float(np.trapezoid(_watts(drivers), within)))
