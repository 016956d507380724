"""Integrating the stiff equations of a circuit whose amplifiers may meet their rails.

A rail is a kink, at which an amplifier becomes 10,000 times stiffer. No integrator is let across
one. It would keep the clamp's Jacobian and hold the amplifier long after it should let go, or crawl
where an output comes to rest right at the rail, as one does that follows a saturated amplifier.
Instead each amplifier is either clamped or free, and the integrator restarts when that changes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np
from scipy.integrate import ODEintWarning, OdeSolver, Radau, odeint

from crossbar.errors import SimulationError
from crossbar.numeric import Floats

Slope = Callable[[Floats, float, bool], Floats]
"""(unknowns, time, whether the small-signal circuit will do) → their rates without any clamp. With
the small-signal circuit it takes a batch, so that a Jacobian is one call."""

_RELATIVE_ERROR = 1e-6
_MAX_STEPS = 20_000
_BISECTIONS = 12
"""They find the moment at which a rail is met or left, within a step."""


class Rails(NamedTuple):
    """The clamps on the first unknowns.

    Attributes:
        limit: the volts of each rail, which may be infinite.
        stiffness: the rate at which a clamp pulls back, for each volt beyond its rail.
    """

    limit: Floats
    stiffness: Floats

    def sides(self, unknowns: Floats) -> Floats:
        """1 for each that is beyond its upper rail, −1 beyond its lower one, and 0 between."""
        volts = unknowns[: len(self.limit)]
        return np.sign(volts) * (np.abs(volts) > self.limit)

    def clamp(self, rates: Floats, unknowns: Floats, sides: Floats) -> Floats:
        """`rates`, changed in place by the clamps that `sides` engages. Both may be batches."""
        held = np.flatnonzero(sides)
        beyond_rail = unknowns[..., held] - sides[held] * self.limit[held]
        rates[..., held] -= self.stiffness[held] * beyond_rail
        return rates


class Step(NamedTuple):
    """One step of the integrator: its end, and the unknowns as a function of time within it."""

    end: float
    unknowns_at: Callable[[Floats | float], Floats]


def integrate(
    slope: Slope, rails: Rails, start: Floats, times: Floats, max_step: float, resolution: float
) -> Floats:
    """The unknowns at the given times, (moments, unknowns), to `resolution` volts."""
    max_step = min(max_step, np.ptp(times))
    course = _between_rails(slope, rails, start, times, max_step, resolution)
    if course is not None:
        return course
    stretches = [start[None]]
    done = 1
    method = partial(Radau, max_step=max_step)
    for step in steps(method, slope, rails, start, (times[0], times[-1]), resolution):
        reached = int(np.searchsorted(times, step.end, side="right"))
        if reached > done:
            stretches.append(step.unknowns_at(times[done:reached]).T)
            done = reached
    return np.vstack(stretches)


def _between_rails(
    slope: Slope, rails: Rails, start: Floats, times: Floats, max_step: float, resolution: float
) -> Floats | None:
    """The same by LSODA, which is faster; None if that fails or a rail is touched."""
    touched_rail = False

    def until_rail(time: float, unknowns: Floats) -> Floats:
        nonlocal touched_rail
        touched_rail = touched_rail or bool(rails.sides(unknowns).any())
        # With no rates, LSODA runs to the end at once.
        return np.zeros_like(unknowns) if touched_rail else slope(unknowns, time, False)

    with catch_warnings(action="ignore", category=ODEintWarning):
        course, report = odeint(
            until_rail,
            start,
            times,
            Dfun=partial(_jacobian, slope, resolution),
            tfirst=True,
            full_output=True,
            rtol=_RELATIVE_ERROR,
            atol=resolution,
            tcrit=times[-1:],
            hmax=max_step,
            mxstep=_MAX_STEPS,
        )
    succeeded = report["message"] == "Integration successful." and np.isfinite(course).all()
    return np.asarray(course) if succeeded and not touched_rail else None


def steps(
    method: Callable[..., OdeSolver],
    slope: Slope,
    rails: Rails,
    start: Floats,
    span: tuple[float, float],
    resolution: float,
) -> Iterator[Step]:
    """The steps of one of SciPy's stiff methods, from the first time of `span` to the last."""
    time, end = span
    unknowns = start
    sides = rails.sides(start)
    while time < end:
        mode = _Mode(slope, rails, sides)
        solver = method(
            mode.rates,
            time,
            unknowns,
            end,
            rtol=_RELATIVE_ERROR,
            atol=resolution,
            jac=partial(_jacobian, mode.slope, resolution),
        )
        while time < end and sides is mode.sides:
            failure = solver.step()
            if failure or not np.isfinite(solver.y).all():
                cause = failure or "it grows without bound"
                raise SimulationError(f"the native transient did not converge: {cause}")
            within = solver.dense_output()
            time = solver.t
            if (mode.next_sides(solver.y, time) != sides).any():
                time = mode.ends_at(within, solver.t_old, time)
                unknowns, sides = mode.switched(within(time), time)
            yield Step(time, within)


class _Mode:
    """The smooth equations that hold while the same amplifiers are clamped."""

    def __init__(self, slope: Slope, rails: Rails, sides: Floats) -> None:
        self._free_slope = slope
        self._rails = rails
        self.sides = sides

    def slope(self, unknowns: Floats, time: float, small_signal: bool) -> Floats:
        rates = self._free_slope(unknowns, time, small_signal)
        return self._rails.clamp(rates, unknowns, self.sides)

    def rates(self, time: float, unknowns: Floats) -> Floats:
        return self.slope(unknowns, time, False)

    def next_sides(self, unknowns: Floats, time: float) -> Floats:
        """A clamp lets go once its amplifier is driven inwards, and takes hold past the rail.

        Past it by the integrator's error, so that an output which rests there does not chatter.
        """
        sides = self._rails.sides(unknowns / (1 + _RELATIVE_ERROR))
        if not self.sides.any():
            return sides
        rates = self._free_slope(unknowns, time, False)[: len(sides)]
        return np.where(self.sides, self.sides * (rates * self.sides >= 0), sides)

    def ends_at(self, unknowns_at: Callable[[float], Floats], early: float, late: float) -> float:
        """A time just after its end, which lies between `early` and `late`."""
        for _ in range(_BISECTIONS):
            middle = (early + late) / 2
            if (self.next_sides(unknowns_at(middle), middle) == self.sides).all():
                early = middle
            else:
                late = middle
        return late

    def switched(self, unknowns: Floats, time: float) -> tuple[Floats, Floats]:
        """The next mode's unknowns and sides. An amplifier that changes starts at its rail."""
        sides = self.next_sides(unknowns, time)
        changed = np.flatnonzero(sides != self.sides)
        unknowns[changed] = (sides + self.sides)[changed] * self._rails.limit[changed]
        return unknowns, sides


def _jacobian(slope: Slope, resolution: float, time: float, unknowns: Floats) -> Floats:
    nudge = resolution / 10
    # The first row is not nudged.
    rates = slope(unknowns + nudge * np.eye(len(unknowns) + 1, len(unknowns), -1), time, True)
    return (rates[1:] - rates[0]).T / nudge
