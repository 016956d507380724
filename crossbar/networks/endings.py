"""How a continuous recall ends: settled, on its way, or unstable.

Slow movement is no sign of rest, and fast movement does not say whether it will stop. So a loop is
judged by its operating point and the poles round it. The algorithm and the circuits all come here,
each with its own equations. Time is in units of τ.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, log, nan, pi
from time import monotonic
from typing import Literal, NamedTuple, Protocol

import numpy as np

from crossbar.errors import Advice, ResourceError
from crossbar.networks.field import Field
from crossbar.networks.rest import SAME_STATE, signal_sizes
from crossbar.numeric import Floats

STILL = 1e-3
"""A loop has settled within this share of each field's signals from a stable operating point."""
_HORIZON = 1e12
"""A loop is followed beyond the end of its recall for this time at the most."""
_ENOUGH_STEPS = 2000
"""After these steps a likely ending stands, though it is not certain."""
_MOST_STEPS = 12_000
"""For a loop that shows no ending yet. One cycle with sharp edges can take over a thousand."""
_STEPS_A_STRETCH = 250
_RUNAWAY = 1e9
"""States that reach this many times the recall's signals grow without bound."""
_NEWTON_STEPS = 20
_NEWTON_TOLERANCE = 1e-6
_LEAST_CROSSINGS = 4
_STEADY = 0.95
"""An oscillation lasts if it keeps this share of its swing from one half of a stretch on."""


@dataclass(frozen=True, eq=False)
class Ending:
    """The end of one continuous recall. Times are in units of τ.

    Attributes:
        kind: `settled` at a stable operating point, `moving` towards one, or `unstable`.
        operating_point: (neurons,), the states at which it rests, will rest, or round which it
            swings. If it never arrives, those that it had reached when it was last seen.
        distance: how far it is from those in its last τ, as a share of its signals.
        duration: the length of recall in which a moving loop would settle; infinite if it was
            not seen to arrive.
        pole: the one furthest to the right, in 1/τ. NaN if it was not needed, or not found.
        frequency: of an unstable loop, in cycles for each τ; 0 if it leaves without swinging.
        cures: hardware settings, any one of which makes an unstable circuit stable.
        estimated: it was judged from its waveform alone, as there were no equations.
    """

    kind: Literal["settled", "moving", "unstable"]
    operating_point: Floats
    distance: float
    duration: float = nan
    pole: complex = nan
    frequency: float = nan
    cures: Mapping[str, float] = field(default_factory=dict)
    estimated: bool = False

    @property
    def time_constant(self) -> float:
        """That of its slowest pole; NaN unless that decays."""
        return -1 / self.pole.real if self.pole.real < 0 else nan


class Loop(Protocol):
    """The equations of a continuous loop, in unknowns of its own choice.

    Attributes:
        leak: the rate, in 1/τ, below which a pole counts as zero. An integrator that holds a value
            has such a pole, and is at rest.
    """

    leak: float

    def states(self, unknowns: Floats) -> Floats:
        """The neurons' states, (..., neurons), for unknowns (..., size)."""

    def linearised(self, unknowns: Floats) -> tuple[Floats, Floats]:
        """The rates, (size,), and their Jacobian, (size, size), without any slew limit."""

    def run_on(self, unknowns: Floats, span: float) -> Iterator[tuple[float, Floats]]:
        """The time and the unknowns after each step of a stiff integrator, from time 0."""

    def cures(self, jacobian: Floats) -> dict[str, float]:
        """Settings that would make it stable at an operating point with this Jacobian."""


class _Recall:
    """One probe's recorded `states`, (moments, neurons), and the scale that they give."""

    def __init__(self, fields: Sequence[Field], times: Floats, states: Floats) -> None:
        sizes = signal_sizes(fields, states[None])[0]
        self.sizes = np.where(sizes, sizes, 1)
        self.duration = float(times[-1])
        # The last τ, and two moments at least.
        self._tail = states[times >= min(self.duration - 1, times[-2])]

    def apart(self, states: Floats, point: Floats) -> Floats:
        """The largest difference between states, (..., neurons), as a share of the signals."""
        return np.asarray((np.abs(states - point) / self.sizes).max(axis=-1))

    def distance_from(self, point: Floats) -> float:
        return float(self.apart(self._tail, point).max())


class _Swing(NamedTuple):
    """An oscillation over a stretch of time.

    Attributes:
        frequency: cycles for each τ.
        kept: its swing in the second half of the stretch, over that in the first.
    """

    frequency: float
    kept: float


def judge(
    loop: Loop,
    unknowns: Floats,
    fields: Sequence[Field],
    times: Floats,
    states: Floats,
    timeout: float,
) -> Ending:
    """The ending of a recall whose equations are known.

    Args:
        unknowns: those of `loop` as the recall ends.
        times, states: its record, (moments,) and (moments, neurons).
        timeout: seconds for following it further.
    """
    deadline = monotonic() + timeout
    recall = _Recall(fields, times, states)
    if found := _operating_point(loop, unknowns, loop.leak):
        point = loop.states(found.unknowns)
        distance = recall.distance_from(point)
        if distance <= STILL and _is_stable(found.jacobian, loop.leak):
            return Ending("settled", point, distance)

    # Newton's method may find any operating point. Only the loop's own course shows which is its.
    course = [(0.0, unknowns)]
    next_look = 10.0
    for time, later in loop.run_on(unknowns, _HORIZON):
        if monotonic() > deadline:
            raise ResourceError(
                f"a continuous recall had not settled, and finding where it leads took over "
                f"{timeout:g} s; lengthen its duration",
                Advice(", or raise {timeout}"),
            )
        course.append((time, later))
        if np.abs(loop.states(later) / recall.sizes).max() > _RUNAWAY:
            return _unstable(loop, recall, found, None, states[-1])
        if time >= next_look or len(course) % _STEPS_A_STRETCH == 0:
            next_look = min(10 * max(time, 1), _HORIZON)
            ending, is_certain = _outlook(loop, recall, *map(np.array, zip(*course, strict=True)))
            steps = _MOST_STEPS if ending.duration == inf else _ENOUGH_STEPS
            if is_certain or len(course) >= steps:
                break
    return ending


def judge_waveform(fields: Sequence[Field], times: Floats, states: Floats) -> Ending:
    """The ending of a recall that has only its record, (moments,) and (moments, neurons).

    One pole is fitted to its last two eighths, and extrapolated to give the operating point.
    """
    recall = _Recall(fields, times, states)
    last = states[-1]
    late = times >= recall.duration / 2
    swing = _swing(times[late], states[late] / recall.sizes)
    if swing and swing.kept >= _STEADY:
        centre = _mean(times[late], states[late])
        distance = recall.distance_from(centre)
        return Ending("unstable", centre, distance, frequency=swing.frequency, estimated=True)

    interval = recall.duration / 8
    moments = recall.duration - interval * np.array([2, 1, 0])
    marks = np.array([np.interp(moments, times, waveform) for waveform in states.T]).T
    earlier, later = np.diff(marks, axis=0) / recall.sizes
    point = last
    rate = nan
    is_creeping = not swing and min(np.abs(earlier).max(), np.abs(later).max()) > SAME_STATE / 2
    ratio = later @ earlier / (earlier @ earlier) if is_creeping else 0.0
    if swing:
        point = _mean(times[late], states[late])
        rate = log(swing.kept) / (recall.duration / 4)
    elif 0 < ratio < 1:
        point = last + later * recall.sizes * ratio / (1 - ratio)
        rate = log(ratio) / interval

    distance = recall.distance_from(point)
    if distance <= STILL and ratio < 1:
        return Ending("settled", point, distance, estimated=True)
    duration = recall.duration + _time_to_settle(distance, rate)
    return Ending("moving", point, distance, duration, complex(rate), estimated=True)


def dominant_pole(jacobian: Floats) -> complex:
    """The pole furthest to the right, with a frequency that is not negative."""
    # An unknown that nothing drives, such as an input that is held, has no pole.
    live = np.flatnonzero(jacobian.any(axis=1))
    poles = np.linalg.eigvals(jacobian[np.ix_(live, live)]) if live.size else np.zeros(1)
    pole = poles[poles.real.argmax()]
    return complex(pole.real, abs(pole.imag))


class _OperatingPoint(NamedTuple):
    unknowns: Floats
    jacobian: Floats

    @property
    def pole(self) -> complex:
        return dominant_pole(self.jacobian)


def _operating_point(loop: Loop, start: Floats, pull: float) -> _OperatingPoint | None:
    """Where the rates vanish, by Newton's method; None if that does not converge.

    Args:
        pull: the rate of a pull towards `start`, which makes this one backward Euler step of
            1 / `pull`. A weak one keeps what no pole moves, and leaves the matrix regular.
    """
    unknowns = start
    diagonal = pull * np.eye(len(start))
    for _ in range(_NEWTON_STEPS):
        rates, jacobian = loop.linearised(unknowns)
        try:
            change = np.linalg.solve(diagonal - jacobian, rates - pull * (unknowns - start))
        except np.linalg.LinAlgError:
            return None
        unknowns = unknowns + change
        if np.abs(change).max() <= _NEWTON_TOLERANCE * np.abs([start, unknowns]).max():
            return _OperatingPoint(unknowns, jacobian)
    return None


def _centre(loop: Loop, start: Floats, frequency: float) -> _OperatingPoint | None:
    """The operating point inside an oscillation, from its mean.

    That may lie on the wrong side of a kink, such as a ReLU's. Backward Euler steps damp any
    oscillation, and so lead to where Newton's method holds.
    """
    for pull in frequency * np.geomspace(10, 1e-3, 13):
        if found := _operating_point(loop, start, loop.leak):
            # Once more, as the pull towards the mean of a growing swing is not negligible.
            return _operating_point(loop, found.unknowns, loop.leak)
        if step := _operating_point(loop, start, pull):
            start = step.unknowns
    return None


def _is_stable(jacobian: Floats, leak: float) -> bool:
    # Saturated neurons pass on so little that the loop would be stable even if every coupling
    # were positive feedback. One solve proves that, at a tenth of the cost of the poles.
    worst = np.abs(jacobian)
    np.fill_diagonal(worst, jacobian.diagonal() - leak)
    try:
        if (np.linalg.solve(worst, -np.ones(len(worst))) > 0).all():
            return True
    except np.linalg.LinAlgError:
        pass
    return dominant_pole(jacobian).real <= leak


def _outlook(loop: Loop, recall: _Recall, times: Floats, unknowns: Floats) -> tuple[Ending, bool]:
    """The ending that a loop's further course shows, and whether more of it could not change that.

    Args:
        times, unknowns: (steps,) and (steps, size), from the end of the recall.
    """
    states = loop.states(unknowns)
    late = slice(len(times) // 2, None)
    swing = _swing(times[late], states[late] / recall.sizes)
    if swing:
        found = _centre(loop, _mean(times[late], unknowns[late]), swing.frequency)
    else:
        found = _operating_point(loop, unknowns[-1], min(loop.leak, 1 / times[-1]))
    point = loop.states(found.unknowns) if found else states[-1]
    apart = recall.apart(states, point)
    if not (swing or (found and apart[-1] <= STILL)):
        return Ending("moving", states[-1], recall.distance_from(states[-1]), inf), False

    pole = found.pole if found else complex(nan)
    if swing:
        # A stable operating point can have an oscillation round it, where amplifiers slew or clip.
        promised = np.exp(min(pole.real, 0) * np.ptp(times[late]) / 2)
        is_damped = pole.real < -loop.leak and (swing.kept < _STEADY or promised > _STEADY**2)
        if not is_damped:
            is_steady = _STEADY <= swing.kept <= 1 / _STEADY and pole.real > -loop.leak
            return _unstable(loop, recall, found, swing, states[-1]), is_steady
        duration = times[-1] + _time_to_settle(apart[late].max(), pole.real)
    elif pole.real > loop.leak:  # it is balanced there, until the least disturbance
        return _unstable(loop, recall, found, None, states[-1]), True
    else:
        last_outside = np.flatnonzero(apart > STILL).max(initial=-1)
        duration = times[last_outside + 1]
    # The last τ of a recall has to be at rest too.
    total = float(recall.duration + duration + 1)
    return Ending("moving", point, recall.distance_from(point), total, pole), not swing


def _unstable(
    loop: Loop, recall: _Recall, found: _OperatingPoint | None, swing: _Swing | None, last: Floats
) -> Ending:
    """The frequency is that of the `swing` if there is one, and otherwise the pole's."""
    point = loop.states(found.unknowns) if found else last
    pole = found.pole if found else complex(nan)
    frequency = swing.frequency if swing else pole.imag / (2 * pi)
    cures = loop.cures(found.jacobian) if found and pole.real > -loop.leak else {}
    return Ending("unstable", point, recall.distance_from(point), nan, pole, frequency, cures)


def _swing(times: Floats, signals: Floats) -> _Swing | None:
    """The oscillation of the signal, (moments, neurons), that moves most; None if there is none."""
    signal = signals[:, np.ptp(signals, axis=0).argmax()]
    first_half = times <= (times[0] + times[-1]) / 2
    if np.ptp(signal[~first_half]) <= STILL:
        return None
    signal = signal - _mean(times, signal)
    before = np.flatnonzero(np.diff(signal > 0))
    if len(before) < _LEAST_CROSSINGS:
        return None
    share = signal[before] / (signal[before] - signal[before + 1])
    # Every other crossing is a whole cycle later, whatever the shape of the wave.
    cycle_ends = (times[before] + share * np.diff(times)[before])[::2]
    frequency = (len(cycle_ends) - 1) / np.ptp(cycle_ends)
    earlier = max(np.ptp(signal[first_half]), STILL)
    return _Swing(float(frequency), float(np.ptp(signal[~first_half]) / earlier))


def _mean(times: Floats, values: Floats) -> Floats:
    """The mean over time of values (moments, ...)."""
    return np.asarray(np.trapezoid(values, times, axis=0) / np.ptp(times))


def _time_to_settle(distance: float, rate: float) -> float:
    """The time in which a mode of this rate brings `distance` down to `STILL`."""
    return log(STILL / distance) / rate if rate < 0 else inf
