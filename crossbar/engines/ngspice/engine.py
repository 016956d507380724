"""The ngspice engine: a DC sweep for one pass, and one closed-loop transient for each probe."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Literal

import numpy as np

from crossbar.engines.base import Progress, Solution, Waveforms, quiet, read_out, until_settled
from crossbar.engines.native.array import Array
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.circuit import circuit_lines
from crossbar.engines.ngspice.session import Session, cores, in_parallel
from crossbar.engines.ngspice.stimuli import Timeline
from crossbar.engines.ngspice.syntax import neuron_names
from crossbar.hardware.chip import Chip
from crossbar.networks.schedule import Continuous, OnePass
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace, sample_times
from crossbar.numeric import Floats, require_choice, require_positive

Wires = Literal["auto", "full", "terminal"]

FULL_STATIC_CELLS = 4096
FULL_TRANSIENT_CELLS = 256
"""Up to these many wired cells, `auto` keeps every wire segment in the netlist."""
_SWEEP_LENGTH = 200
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
        workers: ngspice processes; by default one for each core.
    """

    wires: Wires = "auto"
    timeout: float = 600.0
    workers: int | None = None

    def __post_init__(self) -> None:
        require_choice("choice of wires", self.wires, Wires)
        require_positive(timeout=self.timeout, workers=1 if self.workers is None else self.workers)

    def solve(self, array: Array, v: Floats, progress: Progress = quiet) -> Solution:
        volts = array.checked(v)
        equivalent = any(array.wires) and self._equivalent(array.g.size, FULL_STATIC_CELLS)
        circuit, rows, currents = decks.bare_array(array, equivalent)
        sweeps = [(decks.sweep_lines(rows, volts[p]), len(p)) for p in self._parts(len(volts))]
        amperes = self._sweep(circuit, sweeps, currents, progress)
        return Solution("ngspice", amperes, (_EQUIVALENT,) * equivalent)

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        circuit, notes = self._circuit(chip)
        if isinstance(chip.network.schedule, OnePass):
            runs = self._one_pass(chip, stimulus, circuit, progress)
        else:
            probes = (stimulus.take([probe]) for probe in range(len(stimulus)))
            jobs = [partial(_closed_loop, chip, probe, circuit) for probe in probes]
            runs = in_parallel(jobs, self.workers or cores(), self.timeout, progress)
        return Trace.of_runs(chip.network, stimulus, "ngspice", runs, notes)

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        stimulus = stimulus.take([probe])
        with Session(self.timeout) as session:
            _closed_loop(chip, stimulus, self._circuit(chip)[0], session, watch=True)
            times, volts = session.vectors(_nodes(chip, stimulus, "net"))
        times = times - Timeline(chip, stimulus, [1]).seconds(0, 0)
        return Waveforms(times[times >= 0], *_split(chip, stimulus, volts[times >= 0]))

    def _equivalent(self, cells: int, limit: int) -> bool:
        return self.wires == "terminal" or (self.wires == "auto" and cells > limit)

    def _circuit(self, chip: Chip) -> tuple[list[str], tuple[str, ...]]:
        wire, static = chip.hardware.wire, isinstance(chip.network.schedule, OnePass)
        cells = sum(tile.g.size for tile in chip.tiles)
        equivalent = bool(wire.r_row or wire.r_col) and self._equivalent(
            cells, FULL_STATIC_CELLS if static else FULL_TRANSIENT_CELLS
        )
        return list(circuit_lines(chip, equivalent)), (_EQUIVALENT,) * equivalent

    def _parts(self, inputs: int) -> list[list[int]]:
        """Inputs in sweeps: long, as setting a circuit up costs more than solving it again."""
        count = max(ceil(inputs / _SWEEP_LENGTH), min(self.workers or cores(), ceil(inputs / 20)))
        return [part.tolist() for part in np.array_split(np.arange(inputs), count)]

    def _sweep(
        self,
        circuit: list[str],
        sweeps: Sequence[tuple[Iterable[str], int]],
        vectors: list[str],
        progress: Progress,
    ) -> Floats:
        def job(analysis: Iterable[str], inputs: int, session: Session) -> Floats:
            session.load(decks.deck(circuit, analysis, _saved(vectors)))
            session.run()
            return session.sample(vectors, np.arange(1.0, inputs + 1))

        jobs = [partial(job, *sweep) for sweep in sweeps]
        return np.concatenate(in_parallel(jobs, self.workers or cores(), self.timeout, progress))

    def _one_pass(
        self, chip: Chip, stimulus: Stimulus, circuit: list[str], progress: Progress
    ) -> list[tuple[Floats, Floats]]:
        parts = self._parts(len(stimulus))
        sweeps = [(decks.one_pass_lines(chip, stimulus.take(part)), len(part)) for part in parts]
        volts = self._sweep(circuit, sweeps, _nodes(chip, stimulus, "net"), progress)
        nets, outs = _split(chip, stimulus, volts)
        states = read_out(chip.network, stimulus.initial, outs / chip.drive)
        steps = np.stack([stimulus.initial, states], axis=1)
        return list(zip(steps, nets[:, None] / chip.scale, strict=True))


def _saved(vectors: Iterable[str]) -> list[str]:
    return [f".save {name}" for name in vectors]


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
    chip: Chip, stimulus: Stimulus, circuit: list[str], session: Session, watch: bool = False
) -> tuple[Floats, Floats]:
    """States and nets of one probe. A clocked transient pauses after each sweep, to be read."""
    timeline, schedule = Timeline(chip, stimulus, [stimulus.sweeps]), chip.network.schedule
    nodes = _nodes(chip, stimulus, "held")
    saved = dict.fromkeys(nodes + _nodes(chip, stimulus, "net") * watch)
    session.load(decks.deck(circuit, decks.transient_lines(timeline), _saved(saved)))

    def read(moments: Floats) -> tuple[Floats, Floats]:
        held, out = _split(chip, stimulus, session.sample(nodes, moments))
        return out / chip.drive, held / chip.scale

    if isinstance(schedule, Continuous):
        session.run()
        states, potentials = read(timeline.seconds(0, sample_times(schedule)))
        return states, potentials[1:]

    def sweeps() -> Iterator[tuple[Floats, Floats]]:
        for done in range(1, stimulus.sweeps + 1):
            moment = timeline.seconds(0, np.array([done * stimulus.ticks_per_sweep]))
            session.run(until=float(moment[0]))
            states, nets = read(moment)
            yield states[0], nets[0]

    return until_settled(chip.network, stimulus, sweeps())
