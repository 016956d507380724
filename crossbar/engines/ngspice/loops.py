"""The runners of a closed loop: one transient for each probe, read as it runs."""

from collections.abc import Iterator

import numpy as np

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.names import neuron_names
from crossbar.engines.base import Waveforms
from crossbar.engines.native.engine import ending_by_equations
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.elements import Elements, driver_power
from crossbar.engines.ngspice.session import NoSolutionError, Session
from crossbar.engines.ngspice.stimuli import Timeline
from crossbar.engines.readout import until_ended
from crossbar.errors import Advice, SimulationError
from crossbar.networks.endings import Ending, judge_waveform
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord
from crossbar.numeric import Floats

_FIRST_SWEEPS = 3
"""Of the first netlist of a noisy recall, which is made longer only if the recall goes on."""


class LoopRun:
    """The transient of a single probe in one ngspice process.

    Args:
        timeout: seconds for judging the end of a continuous recall.
        with_waveforms: also keep what `waveforms` needs.
    """

    def __init__(
        self,
        circuit: Circuit,
        elements: Elements,
        probe: Stimulus,
        session: Session,
        timeout: float,
        with_waveforms: bool = False,
    ) -> None:
        self._circuit = circuit
        self._probe = probe
        self._session = session
        self._timeout = timeout
        self._elements = elements
        self._drivers = elements.driver_vectors
        self._names = neuron_names(circuit.network)
        self._kept = self._nodes("held") + self._drivers
        if with_waveforms:
            self._kept += self._nodes("net")
        # The netlist lists every draw of the read noise, and most recalls end long before the last.
        may_end_early = circuit.is_noisy and circuit.network.schedule.autonomous
        self._load(_FIRST_SWEEPS if may_end_early else probe.sweeps)

    def _load(self, sweeps: int) -> None:
        """Give ngspice a transient of so many sweeps at most."""
        self._loaded_sweeps = min(sweeps, self._probe.sweeps)
        self._timeline = Timeline(self._circuit, self._probe, [self._loaded_sweeps])
        circuit_lines = self._elements.lines(self._timeline.reads)
        analysis = decks.transient_lines(self._timeline)
        self._session.load(decks.deck(circuit_lines, analysis, decks.save_lines(self._kept)))

    def record(self) -> ProbeRecord:
        """Run the transient."""
        match self._circuit.network.schedule:
            case Continuous() as schedule:
                return self._continuous(schedule)
            case Clocked() as schedule:
                return self._clocked(schedule)
        raise SimulationError("only a loop has a transient")

    def waveforms(self) -> Waveforms:
        """The voltages of the transient that has run, from the end of loading."""
        times, volts = self._session.vectors(self._nodes("net"))
        times = times - self._timeline.seconds(0, 0)
        return Waveforms(times[times >= 0], *self._by_neuron(volts[times >= 0]))

    def _continuous(self, schedule: Continuous) -> ProbeRecord:
        self._session.run()
        states, potentials = self._sample(schedule.sample_times)
        times, drivers = self._session.vectors(self._drivers)
        record = ProbeRecord(
            states, potentials[1:], self._energy(times, drivers, schedule.duration)
        )
        return record._replace(ending=self._ending(schedule, record, times))

    def _ending(self, schedule: Continuous, record: ProbeRecord, seconds: Floats) -> Ending:
        """By the circuit's equations where there are any; else by its waveform, at `seconds`."""
        if ending := ending_by_equations(
            self._circuit, schedule, self._probe, record, self._timeout
        ):
            return ending
        # The recorded samples are too few for an op-amp's own oscillation.
        times = (seconds - self._timeline.seconds(0, 0)) / self._circuit.time_unit
        times = np.r_[0, times[(times > 0) & (times < schedule.duration)], schedule.duration]
        states, _ = self._sample(times)
        return judge_waveform(self._circuit.network.fields, times, states)

    def _clocked(self, schedule: Clocked) -> ProbeRecord:
        states, nets = until_ended(self._circuit.network, schedule, self._probe, self._sweeps())
        ticks = len(nets) * self._probe.ticks_per_sweep
        times, drivers = self._session.vectors(self._drivers)
        missed = self._timeline.missed_ticks(times, ticks)
        if missed.size:
            raise NoSolutionError(
                f"ngspice stepped over a clock pulse in tick {missed[0] + 1}, so a latch kept a "
                "stale value; use ngspice 41 or later",
                Advice(", or {engine}", engine="native"),
            )
        return ProbeRecord(states, nets, self._energy(times, drivers, ticks))

    def _sweeps(self) -> Iterator[tuple[Floats, Floats]]:
        """Pause after each sweep, and yield the latched states and the sampled nets."""
        for sweeps in range(1, self._probe.sweeps + 1):
            if sweeps > self._loaded_sweeps:  # it starts again, and repeats the sweeps so far
                self._load(2 * self._loaded_sweeps)
            ticks = sweeps * self._probe.ticks_per_sweep
            self._session.run(until=float(self._timeline.seconds(0, ticks)))
            states, nets = self._sample(np.array([ticks]))
            yield states[0], nets[0]

    def _sample(self, times: Floats) -> tuple[Floats, Floats]:
        """The states and the stored net inputs, each (moments, neurons), at times in the recall."""
        volts = self._session.sample(self._nodes("held"), self._timeline.seconds(0, times))
        held, outputs = self._by_neuron(volts)
        return outputs / self._circuit.volts_per_state, held / self._circuit.volts_per_net

    def _energy(self, times: Floats, drivers: Floats, length: float) -> float:
        """The joules from the drivers in the first `length` ticks or time constants."""
        start, end = self._timeline.seconds(0, np.array([0, length]))
        return float(np.trapezoid(driver_power(drivers), np.clip(times, start, end)))

    def _nodes(self, prefix: str) -> list[str]:
        """One node of each updating neuron, then the output node of every neuron."""
        updating = np.flatnonzero(self._probe.updating)
        inner = [f"{prefix}_{self._names[neuron]}" for neuron in updating]
        return inner + [f"out_{name}" for name in self._names]

    def _by_neuron(self, volts: Floats) -> tuple[Floats, Floats]:
        """The values of `_nodes`, as two arrays (moments, neurons)."""
        neurons = len(self._names)
        inner = np.zeros((len(volts), neurons))
        inner[:, self._probe.updating] = volts[:, :-neurons]
        return inner, volts[:, -neurons:]
