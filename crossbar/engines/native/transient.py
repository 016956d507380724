"""A closed loop in time: the amplifiers, and the RC lags or latches that close it.

There is a runner for each kind of loop. Time is in time constants or in ticks. The unknowns are
those of `AmplifierDynamics`, followed by each neuron's capacitors. A neuron that only holds a
probe has these too, idle, so that one index serves for every neuron.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from time import monotonic

import numpy as np
from scipy.integrate import simpson

from crossbar.circuit.circuit import Circuit
from crossbar.circuit.timing import PEAK_LATCH_RATE, PULSE, TRACK, UPDATE, finest_volts, load_time
from crossbar.engines.base import Waveforms
from crossbar.engines.native.continuous_loop import CircuitLoop
from crossbar.engines.native.dynamics import AmplifierDynamics, AmplifiersByTick
from crossbar.engines.native.exponential import LinearLoop
from crossbar.engines.native.integrator import Slope, integrate
from crossbar.engines.readout import until_ended
from crossbar.errors import Advice, ResourceError, SimulationError
from crossbar.networks.endings import Ending
from crossbar.networks.schedule import Clocked, Continuous
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import ProbeRecord
from crossbar.numeric import Bools, Floats

_EVEN_MOMENTS = np.linspace(0, 1, 17)
"""The moments that are recorded in each part of a tick, as shares of it."""
_BATCH_UNKNOWNS = 2**15


class _Recorder:
    """Collects one probe's waveforms and the drivers' energy, a stretch of time after another."""

    def __init__(self, circuit: Circuit) -> None:
        self._time_unit = circuit.time_unit
        self._stretches: list[tuple[Floats, Floats, Floats]] = []
        self.joules = 0.0

    def add(
        self, amplifiers: AmplifierDynamics, times: Floats, unknowns: Floats, outputs: Floats
    ) -> None:
        seconds = times * self._time_unit
        response = amplifiers.respond(unknowns, outputs)
        self.joules += amplifiers.charge_lines(unknowns, outputs)
        self.joules += float(simpson(response.watts, seconds))
        first = 1 if self._stretches else 0  # a stretch starts with the end of the one before
        self._stretches.append((seconds[first:], response.nets[first:], outputs[first:]))

    def waveforms(self) -> Waveforms:
        return Waveforms(*map(np.concatenate, zip(*self._stretches, strict=True)))


class Transient(ABC):
    """What both runners share.

    Args:
        stimulus: for its update order, and the read noise of its one probe if there is any.
        timeout: seconds for each probe.
    """

    def __init__(self, circuit: Circuit, stimulus: Stimulus, timeout: float) -> None:
        self._circuit = circuit
        self._timeout = timeout
        self._deadline = 0.0
        self._load_time = load_time(circuit)
        self._resolution = min(1e-8, 1e-6 * finest_volts(circuit))
        self._amplifiers = AmplifiersByTick(circuit, stimulus)

    def records(self, stimulus: Stimulus) -> Iterator[ProbeRecord]:
        """The recall of each probe."""
        for probe in stimulus.batches(1):
            yield self.run(probe)[0]

    def run(self, probe: Stimulus) -> tuple[ProbeRecord, Waveforms]:
        """The recall of a single probe, and its voltages."""
        self._deadline = monotonic() + self._timeout
        recorder = _Recorder(self._circuit)
        record = self._recall(probe, recorder)
        return record, recorder.waveforms()

    @abstractmethod
    def _recall(self, probe: Stimulus, recorder: _Recorder) -> ProbeRecord:
        """Run a single probe, and give `recorder` its voltages."""

    def _integrate(
        self,
        amplifiers: AmplifierDynamics,
        slope: Slope,
        start: Floats,
        times: Floats,
        max_step: float = np.inf,
    ) -> Floats:
        def timed(unknowns: Floats, time: float, small_signal: bool) -> Floats:
            if monotonic() > self._deadline:
                raise ResourceError(
                    f"the native transient of a probe did not end within {self._timeout:g} s; "
                    "give the amplifiers time to settle (clock.period)",
                    Advice(", or raise {timeout}"),
                )
            return slope(unknowns, time, small_signal)

        return integrate(timed, amplifiers.rails, start, times, max_step, self._resolution)

    def _loaded(self, outputs: Floats) -> Floats:
        """The amplifiers' unknowns at the end of loading, with the neurons held at these volts."""
        amplifiers = self._amplifiers.on(0)

        def slope(unknowns: Floats, _: float, small_signal: bool) -> Floats:
            held = np.broadcast_to(outputs, (*unknowns.shape[:-1], len(outputs)))
            rates, _nets = amplifiers.slope(unknowns, held, small_signal)
            return rates

        times = np.array([0, float(self._load_time)])
        loaded = self._integrate(amplifiers, slope, np.zeros(amplifiers.size), times)[-1:]
        amplifiers.charge_lines(loaded, outputs[None])
        return loaded[0]


class ContinuousTransient(Transient):
    """Each neuron has one capacitor, its RC node."""

    def __init__(
        self, circuit: Circuit, schedule: Continuous, stimulus: Stimulus, timeout: float
    ) -> None:
        super().__init__(circuit, stimulus, timeout)
        self._times = schedule.sample_times
        amplifiers = self._amplifiers.on(0)
        self._loop = CircuitLoop(circuit, amplifiers, stimulus.updating, self._resolution, timeout)

    def records(self, stimulus: Stimulus) -> Iterator[ProbeRecord]:
        """Many probes at once where the amplifiers stay linear, and the others one by one."""
        amplifiers = self._amplifiers.on(0)
        if not amplifiers.is_affine:
            yield from super().records(stimulus)
            return
        linear = LinearLoop(self._circuit, amplifiers, self._loop, self._times)
        for batch in stimulus.batches(max(_BATCH_UNKNOWNS // amplifiers.size, 1)):
            vouched_for = dict(linear.records(batch))
            for index in range(len(batch)):
                yield vouched_for.get(index) or self.run(batch.take([index]))[0]

    def ending_of(self, probe: Stimulus, record: ProbeRecord) -> Ending:
        """The ending of a single probe's recall that another simulator has run."""
        self._deadline = monotonic() + self._timeout
        potentials = np.where(probe.updating, record.nets[-1], probe.initial[0])
        return self._loop.ending(self._settled_on(potentials), self._times, record.states)

    def _settled_on(self, potentials: Floats) -> Floats:
        """The unknowns while the RC nodes are held at these potentials, (neurons,)."""
        rc_volts = potentials * self._circuit.volts_per_net
        outputs = self._loop.states_at(rc_volts) * self._circuit.volts_per_state
        return np.r_[self._loaded(outputs), rc_volts]

    def _recall(self, probe: Stimulus, recorder: _Recorder) -> ProbeRecord:
        circuit = self._circuit
        amplifiers = self._amplifiers.on(0)
        start = self._settled_on(probe.initial[0])
        course = self._integrate(amplifiers, self._loop.slope, start, self._times)
        unknowns, rc_volts = np.split(course, [amplifiers.size], axis=1)
        states = self._loop.states_at(rc_volts)
        recorder.add(amplifiers, self._times, unknowns, states * circuit.volts_per_state)
        potentials = rc_volts[1:] / circuit.volts_per_net * probe.updating
        ending = self._loop.ending(course[-1], self._times, states)
        return ProbeRecord(states, potentials, recorder.joules, ending)


class ClockedTransient(Transient):
    """Each neuron has two capacitors: all the masters come first, and then all the slaves."""

    def __init__(
        self, circuit: Circuit, schedule: Clocked, stimulus: Stimulus, timeout: float
    ) -> None:
        super().__init__(circuit, stimulus, timeout)
        self._schedule = schedule
        size = self._amplifiers.on(0).size
        self._inner = slice(size)
        self._masters = slice(size, size + circuit.network.size)
        self._slaves = slice(size + circuit.network.size, None)

    def _recall(self, probe: Stimulus, recorder: _Recorder) -> ProbeRecord:
        sweeps = self._sweeps(probe, recorder)
        states, nets = until_ended(self._circuit.network, self._schedule, probe, sweeps)
        return ProbeRecord(states, nets, recorder.joules)

    def _sweeps(self, probe: Stimulus, recorder: _Recorder) -> Iterator[tuple[Floats, Floats]]:
        """Yield the latched states and the sampled nets after each sweep, each (neurons,)."""
        circuit = self._circuit
        outputs = probe.initial[0] * circuit.volts_per_state
        unknowns = np.r_[self._loaded(outputs), np.zeros(len(outputs)), outputs]
        for sweep, update_ticks in enumerate(probe.update_ticks):
            noise = 0.0 if probe.noise is None else probe.noise[0, sweep] * circuit.volts_per_net
            if probe.streamed is not None:
                volts = probe.streamed[0, sweep] * circuit.volts_per_state[probe.input_span]
                unknowns[self._slaves][probe.input_span] = volts
            for tick in range(probe.ticks_per_sweep):
                now = sweep * probe.ticks_per_sweep + tick
                amplifiers = self._amplifiers.on(now)
                for times, course in self._tick(amplifiers, unknowns, update_ticks == tick, noise):
                    recorder.add(
                        amplifiers, now + times, course[:, self._inner], course[:, self._slaves]
                    )
                    unknowns = course[-1].copy()
            states = unknowns[self._slaves] / circuit.volts_per_state
            yield states, unknowns[self._masters] / circuit.volts_per_net

    def _tick(
        self, amplifiers: AmplifierDynamics, unknowns: Floats, due: Bools, noise: Floats | float
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the times and the unknowns of a tick's three parts: settle, track and update."""
        none = np.zeros_like(due)
        parts = (
            # The amplifiers move most just after the tick starts.
            (TRACK * _EVEN_MOMENTS**2, none, none, np.inf),
            # Without a limit the integrator could step right over a pulse.
            (TRACK + (UPDATE - TRACK) * _EVEN_MOMENTS, due, none, PULSE / 4),
            (UPDATE + (1 - UPDATE) * _EVEN_MOMENTS, none, due, PULSE / 4),
        )
        for times, tracking, updating, max_step in parts:
            decisions = self._decisions(unknowns[self._masters] + noise, unknowns[self._slaves])
            slope = self._slope(amplifiers, times[0], tracking, updating, decisions)
            course = self._integrate(amplifiers, slope, unknowns, times, max_step)
            yield times, course
            unknowns = course[-1]

    def _decisions(self, sampled: Floats, latched: Floats) -> Floats:
        """The volts at the activations' outputs. They do not change while the slaves copy them."""
        decisions = latched.copy()
        for name, bank in self._circuit.neurons.items():
            span = self._circuit.network.spans[name]
            model = bank.model
            held = model.activation.as_bipolar(latched[span] / model.volts_per_state)
            volts = sampled[span] + bank.offset + bank.hysteresis * held
            decisions[span] = model.activation(volts / model.volts_per_net) * model.volts_per_state
        return decisions

    def _slope(
        self,
        amplifiers: AmplifierDynamics,
        pulse_start: float,
        tracking: Bools,
        updating: Bools,
        decisions: Floats,
    ) -> Slope:
        """The rates while the masters of `tracking` and the slaves of `updating` get a pulse."""

        def slope(unknowns: Floats, time: float, small_signal: bool) -> Floats:
            masters = unknowns[..., self._masters]
            slaves = unknowns[..., self._slaves]
            triangle = max(0.0, 1 - abs(2 * (time - pulse_start) / PULSE - 1))
            latch_rate = PEAK_LATCH_RATE * triangle
            rates, nets = amplifiers.slope(unknowns[..., self._inner], slaves, small_signal)
            master_rates = latch_rate * tracking * (nets - masters)
            slave_rates = latch_rate * updating * (decisions - slaves)
            return np.concatenate([rates, master_rates, slave_rates], axis=-1)

        return slope


def transient_for(circuit: Circuit, stimulus: Stimulus, timeout: float) -> Transient:
    """The runner for the circuit's kind of loop."""
    match circuit.network.schedule:
        case Continuous() as schedule:
            return ContinuousTransient(circuit, schedule, stimulus, timeout)
        case Clocked() as schedule:
            return ClockedTransient(circuit, schedule, stimulus, timeout)
    raise SimulationError("only a loop has a transient")
