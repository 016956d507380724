"""The ngspice engine: it chooses how a job is run, and refuses one that would take hours."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Literal

import numpy as np

from crossbar.arrays.model import WiredArray
from crossbar.chips.chip import Chip
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.features import Feature
from crossbar.circuit.wiring import wire_circuit
from crossbar.engines.base import Progress, SolvedArray, Waveforms, quiet
from crossbar.engines.ngspice import decks, feedforward
from crossbar.engines.ngspice.arrays import crossings
from crossbar.engines.ngspice.dc_sweeps import DcSweeps
from crossbar.engines.ngspice.effort import circuit_seconds, dc_seconds, in_words
from crossbar.engines.ngspice.elements import Elements
from crossbar.engines.ngspice.loops import LoopRun
from crossbar.engines.ngspice.runs import Runs
from crossbar.engines.ngspice.session import Session
from crossbar.engines.ngspice.user_models import notes_on_input_current
from crossbar.errors import Advice, InputError, without_advice_on
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord, Trace
from crossbar.numeric import Bools, Floats, require_choice, require_positive
from crossbar.threads import cores

WireDetail = Literal["auto", "full", "terminal"]

FULL_DC_CELLS = 4096
FULL_TRANSIENT_CELLS = 256
"""Up to these many wired cells, `auto` keeps every wire segment in the netlist."""
LONGEST_JOB = 3600.0
"""Seconds. A job that is estimated to take longer, and longer than the timeout, is refused."""
_USUAL_SWEEPS = 2
"""A recall that ends once it has settled takes this many at least, but seldom many more."""
_EQUIVALENT = (
    "ngspice was given the arrays' exact terminal equivalent, reduced by the native engine; "
    "with wires set to full, it simulates every wire segment."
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

    Example:
        >>> engine = crossbar.Ngspice(wires="full", workers=1)
        >>> crossbar.compare(crossbar.hopfield([[1, -1, 1]]), [[1, 1, 1]], engine=engine).agreement
        1.0
    """

    name = feedforward.ENGINE
    supports = frozenset(
        {
            Feature.ONE_PASS,
            Feature.CLOCKED,
            Feature.CONTINUOUS,
            Feature.DIGITAL_STEPS,
            Feature.CONVOLUTIONS,
            Feature.TWO_WAY_ARRAYS,
            Feature.CONVERTERS,
            Feature.READ_NOISE,
            Feature.NONLINEAR_CELLS,
            Feature.SLOW_LINES,
            Feature.OWN_OPAMP,
            Feature.INPUT_CURRENT,
            Feature.OWN_COMPARATOR,
            Feature.ACCESS_TRANSISTORS,
        }
    )

    wires: WireDetail = "auto"
    timeout: float = 600.0
    workers: int | None = None

    def __post_init__(self) -> None:
        require_choice("choice of wires", self.wires, WireDetail)
        require_positive(timeout=self.timeout)
        if self.workers is not None:
            require_positive(workers=self.workers)

    def solve(
        self,
        array: WiredArray,
        volts: Floats,
        floating: Bools,
        nodes: bool,
        progress: Progress = quiet,
    ) -> SolvedArray:
        nonlinear = not array.cell_stack.is_linear
        obstacle = "nonlinear cells" if nonlinear else ""
        if nodes:
            obstacle = "node voltages"
        is_large = array.g.size > FULL_DC_CELLS
        equivalent = array.has_ir_drop and self._wants_equivalent(is_large, obstacle)
        seconds = dc_seconds([array.shape], array.has_ir_drop, equivalent, nonlinear, len(volts))
        dc = DcSweeps(Runs(self._workers, self.timeout))
        self._check_effort(seconds, dc.count(len(volts)))

        lines, outer_nodes = decks.bare_array(array, equivalent)
        held = [node for node, floats in zip(outer_nodes, floating, strict=True) if not floats]
        vectors = [f"binput_{node}#branch" for node in held]
        if nodes:
            vectors += np.ravel(crossings(decks.BARE_ARRAY_NAME, array)).tolist()
        values = dc.run(lambda _: lines, held, volts[:, ~floating], vectors, progress)

        outflow = np.zeros_like(volts)
        outflow[:, ~floating] = values[:, : len(held)]
        node_volts = None
        if nodes:
            by_side = values[:, len(held) :].reshape(len(volts), 2, *array.shape)
            node_volts = (by_side[:, 0], by_side[:, 1])
        return SolvedArray(self.name, outflow, node_volts, _notes(equivalent))

    @without_advice_on("field")
    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        return self.recall_in(None, chip, stimulus, progress)

    def recall_in(
        self, session: Session | None, chip: Chip, stimulus: Stimulus, progress: Progress = quiet
    ) -> Trace:
        """The recall in the caller's process, which the caller can then end; or in new ones."""
        runs = Runs(self._workers, self.timeout, chip.circuit.own_models, session=session)
        trace = self._recall(chip, stimulus, runs, progress)
        notes = [*runs.notes, *notes_on_input_current(chip.circuit)]
        return trace.with_notes(notes) if notes else trace

    def _recall(self, chip: Chip, stimulus: Stimulus, runs: Runs, progress: Progress) -> Trace:
        circuit = chip.circuit
        network = circuit.network
        sweeps = stimulus.sweeps
        if network.schedule.autonomous:
            sweeps = min(sweeps, _USUAL_SWEEPS)
        seconds = self.seconds(chip, stimulus, sweeps)
        if network.schedule.is_loop:
            self._check_effort(seconds, len(stimulus))
            return self._loop(circuit, stimulus, runs, progress)
        dc = DcSweeps(runs)
        if network.is_deep:
            self._check_effort(seconds, len(stimulus))
            reduced = self.reduced_layers(circuit)
            notes = _notes(bool(reduced))
            return feedforward.pass_by_layer(circuit, stimulus, reduced, notes, dc, progress)
        self._check_effort(seconds, dc.count(len(stimulus)))
        equivalent = self._is_reduced(circuit)
        trace = feedforward.whole_pass(circuit, stimulus, equivalent, dc, progress)
        return replace(trace, notes=_notes(equivalent))

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        watch = partial(self.watch, chip=chip, stimulus=stimulus.take([probe]))
        ((_, waveforms),) = Runs(1, self.timeout, chip.circuit.own_models).results([watch])
        return waveforms

    def watch(self, session: Session, chip: Chip, stimulus: Stimulus) -> tuple[Trace, Waveforms]:
        """The recall of a single probe by a closed loop, and its voltages, from one run."""
        circuit = chip.circuit
        equivalent = self._is_reduced(circuit)
        elements = Elements(
            wire_circuit(circuit), circuit.time_unit, equivalent, circuit.own_models
        )
        run = LoopRun(circuit, elements, stimulus, session, self.timeout, with_waveforms=True)
        records = [run.record()]
        trace = Trace.of_records(circuit.network, stimulus, self.name, records, _notes(equivalent))
        return trace, run.waveforms()

    def seconds(self, chip: Chip, stimulus: Stimulus, sweeps: float) -> float:
        """A rough estimate of one core's time for the recall, if a clocked one takes `sweeps`."""
        circuit = chip.circuit
        if circuit.network.is_deep:
            return feedforward.seconds_by_layer(
                circuit, len(stimulus), self.reduced_layers(circuit)
            )
        return circuit_seconds(circuit, stimulus, self._is_reduced(circuit), sweeps)

    def _loop(self, circuit: Circuit, stimulus: Stimulus, runs: Runs, progress: Progress) -> Trace:
        equivalent = self._is_reduced(circuit)
        elements = Elements(
            wire_circuit(circuit), circuit.time_unit, equivalent, circuit.own_models
        )

        def job(probe: Stimulus, session: Session) -> ProbeRecord:
            return LoopRun(circuit, elements, probe, session, self.timeout).record()

        jobs = [partial(job, probe) for probe in stimulus.batches(1)]
        records = runs.results(jobs, progress)
        return Trace.of_records(circuit.network, stimulus, self.name, records, _notes(equivalent))

    @property
    def _workers(self) -> int:
        return self.workers or cores()

    def _check_effort(self, seconds: float, runs: int) -> None:
        """Refuse a job of so many seconds on one core, which splits into so many runs."""
        waiting = seconds / min(runs, self._workers)
        if waiting > max(LONGEST_JOB, self.timeout):
            raise InputError(
                f"ngspice would take {in_words(waiting)}; use ",
                Advice("{engine}, {wires} or ", engine="native", wires="auto")
                if self.wires == "full"
                else Advice("{engine} or ", engine="native"),
                "fewer probes or runs",
                Advice(". To wait, give {timeout}", timeout=ceil(2 * waiting)),
            )

    def _wants_equivalent(self, is_large: bool, obstacle: str) -> bool:
        if self.wires == "terminal":
            decks.refuse_equivalent(obstacle)
            return True
        return self.wires == "auto" and is_large and not obstacle

    def _is_reduced(self, circuit: Circuit) -> bool:
        """Whether a netlist of the whole circuit has terminal equivalents."""
        if not any(array.has_ir_drop for array in circuit.arrays):
            return False
        cells = sum(array.g.size for array in circuit.arrays)
        most = FULL_TRANSIENT_CELLS if circuit.network.schedule.is_loop else FULL_DC_CELLS
        return self._wants_equivalent(cells > most, decks.obstacle_to_equivalent(circuit))

    def reduced_layers(self, circuit: Circuit) -> set[str]:
        """The fields whose own netlists have terminal equivalents."""
        obstacle = decks.obstacle_to_equivalent(circuit)
        reduced = set()
        for name, layer in circuit.layers.items():
            is_wired = any(path.array.has_ir_drop for path in layer.paths)
            cells = sum(path.array.g.size for path in layer.paths)
            if is_wired and self._wants_equivalent(cells > FULL_DC_CELLS, obstacle):
                reduced.add(name)
        return reduced


def _notes(equivalent: bool) -> tuple[str, ...]:
    return (_EQUIVALENT,) if equivalent else ()
