"""The closed loop in time: every op-amp's pole and every latch, for one probe."""

from collections.abc import Callable, Iterator
from math import pi
from warnings import catch_warnings

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from crossbar.engines.base import Waveforms
from crossbar.engines.native.stages import Circuit
from crossbar.errors import SimulationError
from crossbar.hardware.chip import CLAMP
from crossbar.hardware.timing import PULSE, TRACK, UPDATE, sensing, timing
from crossbar.networks.recall import graded_states
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Bools, Floats

MAX_AMPLIFIERS = 3200
_POINTS = 12
"""Moments recorded in each part of a tick."""

Slope = Callable[[Floats, float], Floats]


class Loop:
    """The differential equations of a chip. Time is in ticks or time constants.

    The unknowns are voltages: the transimpedance amplifiers' outputs, then for each neuron its
    summing amplifier's output, then its capacitors. A neuron that only holds a probe has all of
    these too, idle, so that one index serves for every neuron.
    """

    def __init__(self, circuit: Circuit, stimulus: Stimulus) -> None:
        self._circuit, self._stimulus = circuit, stimulus
        chip = self._chip = circuit.chip
        self._timing, self._neurons = timing(chip), chip.network.size
        ends = np.cumsum([len(each.constant) for each in circuit.sensors])
        self._lines = [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)]
        self._amplifiers = int(ends[-1]) + self._neurons
        self._summing = slice(ends[-1], self._amplifiers)
        if self._amplifiers > MAX_AMPLIFIERS:
            raise SimulationError(
                f"this circuit has {self._amplifiers} amplifiers, and a full transient is limited "
                f"to {MAX_AMPLIFIERS}; clock it, with a clock.period that lets them settle"
            )
        self._omega = 2 * pi * chip.hardware.amplifier.bandwidth * self._timing.unit
        turns = np.array([sensing(chip, each, stimulus) for each in chip.readings]).T
        patterns, self._pattern_of_tick = np.unique(turns, axis=0, return_inverse=True)
        self._inputs = [self._amplifier_inputs(pattern) for pattern in patterns]

    def _amplifier_inputs(self, turned: Bools) -> tuple[Floats, Floats, Floats]:
        """(P, Q, c) with v₊ − v₋ + offset − x / gain = P · x + Q · signals + c."""
        chip, count = self._chip, self._amplifiers
        p, q = -np.eye(count), np.zeros((count, self._neurons + 1))
        c = np.concatenate([*(each.offset for each in chip.readings), chip.summing_offset])
        for each, lines, connected in zip(self._circuit.sensors, self._lines, turned, strict=True):
            reading = each.reading
            # An amplifier that is switched off its line sees only its own output.
            if connected:
                impedance = np.linalg.inv(each.admittance)
                p[lines, lines] = -impedance / reading.r_feedback
                q[lines] = -impedance @ each.transfer @ reading.drivers
            rows = np.arange(count)[self._summing][chip.network.spans[reading.field]]
            noise_gain = chip.noise_gain(reading.field)
            p[rows, lines] = reading.taps.toarray() / noise_gain[:, None]
            p[rows, rows] = -1 / noise_gain
        return p - np.eye(count) / chip.hardware.amplifier.gain, q, c

    def _amplifier_slope(self, x: Floats, states: Floats, tick: int) -> Floats:
        p, q, c = self._inputs[self._pattern_of_tick[tick]]
        rail = self._chip.hardware.amplifier.rail
        excess = np.maximum(x - rail, 0) + np.minimum(x + rail, 0)
        return self._omega * (x @ p.T + self._chip.signals(states) @ q.T + c - CLAMP * excess)

    def _loaded(self, states: Floats) -> Floats:
        """The amplifiers' outputs at the end of loading, with the neurons held at `states`."""
        times = np.array([0, self._timing.load / self._timing.unit])
        start = np.zeros(self._amplifiers)
        return _integrate(lambda x, _: self._amplifier_slope(x, states, 0), start, times)[-1]

    def free_run(self, probe: int, times: Floats) -> tuple[Floats, Floats, Waveforms]:
        """A continuous recall: states and potentials (moments, neurons), and the voltages."""
        chip, count = self._chip, self._amplifiers
        moving, offset = self._stimulus.slots[0] >= 0, chip.activation_offset / chip.scale

        def slope(z: Floats, _: float) -> Floats:
            x, held = z[..., :count], z[..., count:]
            states = graded_states(chip.network, held / chip.scale, offset)
            charging = (x[..., self._summing] - held) * moving
            return np.concatenate([self._amplifier_slope(x, states, 0), charging], axis=-1)

        initial = self._stimulus.initial[probe]
        loaded = self._loaded(graded_states(chip.network, initial, offset))
        run = _integrate(slope, np.r_[loaded, initial * chip.scale], times)
        potentials = run[:, count:] / chip.scale
        states = graded_states(chip.network, potentials, offset)
        waves = Waveforms(times * self._timing.unit, run[:, self._summing], states * chip.drive)
        return states, potentials * moving, waves

    def clocked(self, probe: int, record: list[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """Yield latched states and sampled nets after each sweep.

        Rows of (seconds, summing outputs, neuron outputs) are added to `record` on the way.
        """
        chip, count, n = self._chip, self._amplifiers, self._neurons
        initial = self._stimulus.initial[probe]
        z = np.r_[self._loaded(initial), np.zeros(n), initial * chip.drive]
        master, slave, now = slice(count, count + n), slice(count + n, None), 0
        idle = np.zeros(n, dtype=bool)
        stimulus, entry = self._stimulus, chip.network.spans[chip.network.input]
        for done, slots in enumerate(stimulus.slots):
            noise = np.zeros(n) if stimulus.noise is None else stimulus.noise[probe, done]
            if stimulus.feed is not None:
                z[slave][entry] = stimulus.feed[probe, done] * chip.drive[entry]
            for tick in range(self._stimulus.ticks_per_sweep):
                for start, stop in ((0, TRACK), (TRACK, UPDATE), (UPDATE, 1)):
                    tracking = slots == tick if start == TRACK else idle
                    updating = slots == tick if start == UPDATE else idle
                    decision = self._decision(z[master] + noise * chip.scale, z[slave])
                    slope = self._clocked_slope(tick, start, tracking, updating, decision)
                    times = np.linspace(start, stop, _POINTS + 1)
                    # Without a limit the integrator could step right over a pulse.
                    run = _integrate(slope, z, times, max_step=PULSE / 4 if start else 0)
                    seconds = (now + times) * self._timing.unit
                    record.append(np.c_[seconds, run[:, self._summing], run[:, slave]][:-1])
                    z = run[-1]
                now += 1
            yield z[slave] / chip.drive, z[master] / chip.scale

    def _decision(self, sampled: Floats, latched: Floats) -> Floats:
        """Volts at the activations' outputs. They do not change while the slaves copy them."""
        chip, decision = self._chip, latched.copy()
        for field in chip.network.updating:
            at = chip.network.spans[field.name]
            hold = chip.hysteresis[at] * field.activation.holding(latched[at] / chip.drive[at])
            net = (sampled[at] + chip.activation_offset[at] + hold) / chip.scale[at]
            decision[at] = field.activation(net) * chip.drive[at]
        return decision

    def _clocked_slope(
        self, tick: int, start: float, tracking: Bools, updating: Bools, decision: Floats
    ) -> Slope:
        count, n = self._amplifiers, self._neurons
        peak = self._timing.latch_rate * self._timing.unit

        def slope(z: Floats, time: float) -> Floats:
            x, master, slave = z[..., :count], z[..., count : count + n], z[..., count + n :]
            rate = peak * max(0.0, 1 - abs(2 * (time - start) / PULSE - 1))
            parts = [
                self._amplifier_slope(x, slave / self._chip.drive, tick),
                rate * tracking * (x[..., self._summing] - master),
                rate * updating * (decision - slave),
            ]
            return np.concatenate(parts, axis=-1)

        return slope


def _integrate(slope: Slope, start: Floats, times: Floats, max_step: float = 0) -> Floats:
    """Voltages (moments, unknowns) by LSODA. `slope` takes a batch, so a Jacobian is one call."""
    nudge = 1e-9

    def jacobian(z: Floats, time: float) -> Floats:
        return (slope(z + nudge * np.eye(len(z)), time) - slope(z, time)) / nudge

    with catch_warnings(action="ignore", category=ODEintWarning):
        run, report = odeint(
            slope,
            start,
            times,
            Dfun=jacobian,
            col_deriv=True,
            full_output=True,
            rtol=1e-7,
            atol=1e-9,
            tcrit=times[-1:],
            hmax=max_step,
            mxstep=200_000,
        )
    if report["message"] != "Integration successful." or not np.isfinite(run).all():
        raise SimulationError(f"the native transient did not converge: {report['message']}")
    return np.asarray(run)
