"""An I-V sweep as a current law: one shape for all of a cell's states, times its conductance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from crossbar.devices.measured import FittedLaw
from crossbar.errors import Advice, InputError, Phrase
from crossbar.fitting.measurements import IvSweep
from crossbar.fitting.options import FitOptions
from crossbar.fitting.rounding import rounded
from crossbar.numeric import Bools, Floats, Ints

GOOD_ENOUGH = 0.1
"""The rms relative error up to which one shape is taken to hold."""
_HIGHEST_DEGREE = 8
_WORTH_A_DEGREE = 0.9
"""A higher degree must cut the error to this share."""
_FOLDS = 4
_FEWEST_POINTS = 8
_SHRINKING = 0.9
_NO_FIT = 3.0
"""With this relative rms error, a law says nothing about the cell."""
_NEAR_ZERO = 1e-3
"""Of the largest voltage. There a meter shows only its offset."""
_ABOVE_THE_FLOOR = 5
"""Currents below so many times that offset say nothing of the shape."""
_USUAL_V_READ = 0.2
_DISTINCT_STATES = 1.5
_MOST_BRANCHES = 200


class Points(NamedTuple):
    """Volts and amperes of one sign each, and the branch of the sweep that each point is on."""

    volts: Floats
    amperes: Floats
    branch: Ints

    def where(self, chosen: Bools) -> "Points":
        return Points(self.volts[chosen], self.amperes[chosen], self.branch[chosen])


class _Shape(NamedTuple):
    """A polynomial P with no constant, each point's log(I / V) − P(V), and left-out errors."""

    coefficients: Floats
    log_scales: Floats
    error: float
    largest_error: float


@dataclass(frozen=True, eq=False)
class IvFit:
    """A law whose current is g V at `v_read`.

    Attributes:
        points: all that were measured above the meter's floor, also beyond the law's range.
        states: by branch, the siemens of the cell on it.
        error, largest_error: the rms and the largest relative error of currents that were left out.
    """

    law: FittedLaw
    v_read: float
    points: Points
    states: dict[int, float]
    error: float
    largest_error: float
    notes: list[str]

    @property
    def g_range(self) -> tuple[float, float] | None:
        """The sweep's lowest and highest state, if it switches the cell."""
        low, high = rounded([min(self.states.values()), max(self.states.values())], 4)
        return (float(low), float(high)) if high > _DISTINCT_STATES * low else None

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "cell.iv": self.law.coefficients,
            "cell.iv_range": (self.law.lowest, self.law.highest),
            "array.v_read": self.v_read,
        }

    @property
    def validation(self) -> dict[str, float]:
        return {"rms_error": self.error, "largest_error": self.largest_error}

    @property
    def verdict(self) -> str:
        return (
            f"currents that were left out are off by {self.error:.1%} rms, and "
            f"{self.largest_error:.1%} at most"
        )

    @property
    def scope(self) -> str:
        return f"{self.law.lowest:g} to {self.law.highest:g} V, with I = g V at {self.v_read:g} V"


def fit_iv(sweeps: Sequence[IvSweep], options: FitOptions) -> IvFit:
    """Beyond some voltage a cell switches, or a meter limits it. The fit stops short of that."""
    points = _usable_points(sweeps, options.symmetric)
    widest = float(np.abs(points.volts).max())
    reach = min(options.max_volts or widest, widest)
    tried = []
    while _are_enough(inside := points.where(np.abs(points.volts) <= reach * (1 + _NEAR_ZERO))):
        tried.append((inside, _best_shape(inside)))
        if options.max_volts or tried[-1][1].error <= GOOD_ENOUGH:
            break
        reach *= _SHRINKING
    if not tried:
        raise InputError(
            f"the I-V sweep needs {_FEWEST_POINTS} points of each polarity above the meter's ",
            Phrase("offset; for a sweep of one polarity, give {symmetric}", symmetric=True),
        )
    inside, shape = min(tried, key=lambda each: each[1].error)
    if shape.error > _NO_FIT:
        raise InputError(
            f"no law fits this I-V sweep to {_NO_FIT:.0%}; give one branch alone",
            Advice(", or {kind} if it is a train of pulses", kind="pulses"),
        )

    lowest, highest = rounded([inside.volts.min(), inside.volts.max()], 3).tolist()
    # Half of the range leaves room for resistive columns, which can double a cell's voltage.
    v_read = options.v_read or min(_USUAL_V_READ, -lowest / 2, highest / 2)
    at_v_read = polyval(v_read, shape.coefficients)
    coefficients = rounded(
        shape.coefficients - at_v_read * (np.arange(len(shape.coefficients)) == 0), 10
    )
    law = FittedLaw(tuple(coefficients.tolist()), lowest, highest)
    law.require_measured(v_read, Phrase("{v_read}"))
    states = {
        int(branch): float(np.exp(shape.log_scales[inside.branch == branch].mean() + at_v_read))
        for branch in np.unique(inside.branch)
    }
    notes = []
    if shape.error > GOOD_ENOUGH:
        notes.append(
            f"No one shape fits the I-V sweep to {GOOD_ENOUGH:.0%}; its branches may differ, so "
            "try one alone."
        )
    elif len(inside.volts) < len(points.volts) and not options.max_volts:
        notes.append(
            f"Beyond {max(-lowest, highest):g} V no one shape fits the I-V sweep to "
            f"{GOOD_ENOUGH:.0%}, as when the cell switches; set the max volts to go further."
        )
    return IvFit(law, v_read, points, states, shape.error, shape.largest_error, notes)


def _usable_points(sweeps: Sequence[IvSweep], symmetric: bool) -> Points:
    parts = []
    branches = 0
    for sweep in sweeps:
        volts = sweep.volts
        at_zero = np.abs(volts) <= _NEAR_ZERO * np.abs(volts).max()
        offset = np.median(sweep.amperes[at_zero]) if at_zero.any() else 0.0
        amperes = np.abs(sweep.amperes - offset)  # some meters log only its size
        if (sweep.amperes[~at_zero] >= 0).all() and volts.min() < 0 and not at_zero.all():
            amperes = sweep.amperes
        branch = branches + _branches(volts)
        branches = int(branch.max()) + 1
        usable = ~at_zero & (amperes > _ABOVE_THE_FLOOR * abs(offset))
        parts.append(Points(volts, np.sign(volts) * amperes, branch).where(usable))
    if branches > _MOST_BRANCHES:
        raise InputError(
            f"the voltage turns {branches} times; give at most {_MOST_BRANCHES // 2} cycles, each "
            "in the order in which it was measured",
            Advice(", or {kind} for a train of pulses", kind="pulses"),
        )
    volts, amperes, branch = map(np.concatenate, zip(*parts, strict=True))
    if not len(volts):
        raise InputError("the I-V sweep has no current above the meter's offset")
    if symmetric:
        return Points(np.r_[volts, -volts], np.r_[amperes, -amperes], np.r_[branch, branch])
    return Points(volts, amperes, branch)


def _branches(volts: Floats) -> Ints:
    """Each point's number of turns so far. The cell may be in another state after each."""
    steps = np.diff(volts, prepend=volts[0])
    moving = np.flatnonzero(np.abs(steps) > 0.1 * np.median(np.abs(steps)))
    turns = moving[1:][np.diff(np.sign(steps[moving])) != 0]
    return np.searchsorted(turns, np.arange(len(volts)), side="right")


def _are_enough(points: Points) -> bool:
    return min((points.volts > 0).sum(), (points.volts < 0).sum()) >= _FEWEST_POINTS


def _best_shape(points: Points) -> _Shape:
    """Of the polynomials with a rising current, the lowest that does about as well as any."""
    ends = (points.volts.min(), points.volts.max())
    best = _shape(points, 0)
    for degree in range(1, min(_HIGHEST_DEGREE, len(np.unique(points.volts)) // 3) + 1):
        shape = _shape(points, degree)
        is_better = shape.error < _WORTH_A_DEGREE * best.error and best.error > 1e-9
        if is_better and FittedLaw(tuple(shape.coefficients), *ends).is_rising:
            best = shape
    return best


def _shape(points: Points, degree: int) -> _Shape:
    """Least squares on log(I / V), with a constant for each branch."""
    reach = np.abs(points.volts).max()
    powers = np.arange(1, degree + 1)
    on_branch = points.branch[:, None] == np.unique(points.branch)
    terms = np.c_[(points.volts[:, None] / reach) ** powers, on_branch]
    logs = np.log(points.amperes / points.volts)
    # A voltage is left out on all the branches at once, so none can stand in for another.
    _, by_size = np.unique(np.round(np.abs(points.volts) / reach, 3), return_inverse=True)
    errors = np.empty(len(logs))
    for fold in range(_FOLDS):
        left_out = by_size % _FOLDS == fold
        solution = np.linalg.lstsq(terms[~left_out], logs[~left_out])[0]
        errors[left_out] = terms[left_out] @ solution - logs[left_out]
    # A branch with one point cannot be predicted without it.
    is_tested = on_branch @ (on_branch.sum(axis=0) >= _FOLDS)
    relative = np.abs(np.expm1(np.minimum(errors[is_tested] if is_tested.any() else errors, 50)))
    solution = np.linalg.lstsq(terms, logs)[0]
    coefficients = np.r_[0, solution[:degree] / reach**powers]
    return _Shape(
        coefficients,
        logs - polyval(points.volts, coefficients),
        float(np.sqrt(np.mean(relative**2))),
        float(relative.max()),
    )
