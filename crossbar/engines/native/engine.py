"""The native engine: settled amplifiers where that provably holds, the transient where not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.floating import operating_point
from crossbar.arrays.model import Side, WiredArray
from crossbar.arrays.solving import solver_for
from crossbar.chips.chip import Chip
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.features import Feature, features_of
from crossbar.circuit.readouts.unknowns import TooManyUnknownsError
from crossbar.circuit.timing import is_always_settled
from crossbar.engines.base import Progress, SolvedArray, Waveforms, quiet, require_support
from crossbar.engines.native.energy import clocked_energy
from crossbar.engines.native.inside import settled_waveforms
from crossbar.engines.native.noisy import NoisyLoop
from crossbar.engines.native.one_pass import SettledPass
from crossbar.engines.native.settled import NAME, SettledCircuit
from crossbar.networks.batches import Runner, in_batches
from crossbar.networks.clocked import run_sweeps, sweeper
from crossbar.networks.endings import Ending
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord, Trace
from crossbar.numeric import Bools, Floats, require_choice, require_positive

if TYPE_CHECKING:
    from crossbar.engines.native.transient import Transient

ReadNoise = Literal["auto", "solved"]

_INTEGRATED = "The amplifiers could not be taken as settled, so every tick was integrated."


@dataclass(frozen=True)
class Native:
    """The circuit equations in NumPy and SciPy.

    Attributes:
        timeout: seconds for the transient of one probe, where no shortcut holds.
        read_noise: `auto` draws that of a long feedforward job for the arrays' outputs, where a
            check shows that its spread is right. `solved` draws every cell for every read, with
            the draws that ngspice has.

    Example:
        >>> memory = crossbar.hopfield([[1, -1, 1]])
        >>> crossbar.compare(memory, [[1, 1, 1]], engine=crossbar.Native(timeout=60)).agreement
        1.0
    """

    name = NAME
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
            Feature.OWN_OPAMP,
        }
    )

    timeout: float = 600.0
    read_noise: ReadNoise = "auto"

    def __post_init__(self) -> None:
        require_choice("read_noise", self.read_noise, ReadNoise)
        require_positive(timeout=self.timeout)

    def solve(
        self,
        array: WiredArray,
        volts: Floats,
        floating: Bools,
        nodes: bool,
        progress: Progress = quiet,
    ) -> SolvedArray:
        equivalent = TerminalEquivalent(array)
        if floating.any():
            g_source = np.where(floating, 0, np.inf)
            points = [operating_point(array, equivalent, sources, g_source) for sources in volts]
            volts = np.array([point.volts for point in points])
            outflow = np.array([point.outflow for point in points])
        else:
            solver = solver_for(array, equivalent)
            on_rows = volts[:, array.terminals(Side.ROWS)]
            on_columns = volts[:, array.terminals(Side.COLUMNS)]
            by_rows = solver.outflow(Side.ROWS, on_rows, on_columns)
            by_columns = solver.outflow(Side.COLUMNS, on_columns, on_rows)
            outflow = np.hstack([by_rows, by_columns])
        node_volts = None
        if nodes:
            # Large terminal resistors take nearly all the volts, and iterating would lose the rest.
            bare = array.behind(0.0, 0.0)
            within = volts + outflow * np.repeat(list(map(array.r_end, Side)), array.shape)
            node_volts = bare.node_volts(within, bare.cell_currents(within))
        return SolvedArray(self.name, outflow, node_volts)

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        circuit = chip.circuit
        schedule = circuit.network.schedule
        if not is_always_settled(circuit):
            trace = self._integrated(circuit, stimulus, progress)
        elif not isinstance(schedule, Clocked):
            trace = self._one_pass(circuit, stimulus, progress)
        elif circuit.is_noisy:
            trace = NoisyLoop(circuit, schedule).recall(stimulus, progress)
        else:
            progress(0, len(stimulus))
            trace = _settled_recall(SettledCircuit(circuit), stimulus)
        notes = notes_on_the_fit(circuit)
        return trace.with_notes(notes) if notes else trace

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        single = stimulus.take([probe])
        _, waveforms = self._transient(chip.circuit, single).run(single)
        return waveforms

    def watch_settled(self, chip: Chip, stimulus: Stimulus) -> tuple[Trace, Waveforms]:
        """A loop's recall of a single probe, and at little further cost its settled voltages."""
        settled = SettledCircuit(chip.circuit)
        if is_always_settled(chip.circuit) and not chip.circuit.is_noisy:
            trace = _settled_recall(settled, stimulus)
        else:
            trace = self.recall(chip, stimulus)
        return trace, settled_waveforms(settled, trace)

    def _one_pass(self, circuit: Circuit, stimulus: Stimulus, progress: Progress) -> Trace:
        progress(0, len(stimulus))
        settled = SettledPass(circuit, stimulus.probe_numbers, self.read_noise == "solved")
        notes = settled.notes()
        trace = in_batches(Runner(circuit.network, NAME, settled.run), stimulus, progress=progress)
        return trace.with_notes(notes)

    def _integrated(self, circuit: Circuit, stimulus: Stimulus, progress: Progress) -> Trace:
        records = []
        for record in self._transient_records(circuit, stimulus):
            records.append(record)
            progress(len(records), len(stimulus))
        notes = (_INTEGRATED,) if circuit.network.schedule.latched else ()
        return Trace.of_records(circuit.network, stimulus, self.name, records, notes)

    def _transient_records(self, circuit: Circuit, stimulus: Stimulus) -> Iterator[ProbeRecord]:
        # With read noise, each probe meets a circuit of its own.
        for batch in stimulus.batches(1 if circuit.is_noisy else len(stimulus)):
            yield from self._transient(circuit, batch).records(batch)

    def _transient(self, circuit: Circuit, stimulus: Stimulus) -> "Transient":
        # SciPy's integrators are slow to import.
        from crossbar.engines.native.transient import transient_for

        require_support(self, circuit, in_time=True)
        return transient_for(circuit, stimulus, self.timeout)


def ending_by_equations(
    circuit: Circuit, schedule: Continuous, probe: Stimulus, record: ProbeRecord, timeout: float
) -> Ending | None:
    """The ending of one probe's continuous recall, from where another simulator left it.

    None if this engine has no equations for that very circuit.
    """
    from crossbar.engines.native.transient import ContinuousTransient  # slow to import

    if not features_of(circuit, in_time=True) <= Native.supports - {Feature.OWN_OPAMP}:
        return None
    try:
        transient = ContinuousTransient(circuit, schedule, probe, timeout)
    except TooManyUnknownsError:
        return None
    return transient.ending_of(probe, record)


def notes_on_the_fit(circuit: Circuit) -> list[str]:
    """A sentence that says what stands for a user's op-amp, if the circuit has one."""
    if "opamp" not in circuit.own_models:
        return []
    hardware = circuit.own_models.hardware
    return [
        f"The native engine has a one-pole op-amp for opamp.model, with what ngspice measured on "
        f"{hardware.supply}: {hardware.amplifier_in_use}."
    ]


def _settled_recall(settled: SettledCircuit, stimulus: Stimulus) -> Trace:
    """The algorithm's own runner for a clocked loop, with the circuit's neurons."""
    network = settled.circuit.network
    assert isinstance(network.schedule, Clocked)
    one_sweep = sweeper(network, stimulus, settled.neurons)
    trace = run_sweeps(network, network.schedule, stimulus, one_sweep, Native.name)
    return replace(trace, array_energy=partial(clocked_energy, settled, trace))
