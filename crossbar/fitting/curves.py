"""Potentiation and depression curves as a pulsed device.

In each direction the step is linear in the conductance, so a run of pulses follows an exponential,
which may stop at a plateau where the cell reaches an end.
What is left over is split into noise that accumulates from pulse to pulse, and noise that does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np

from crossbar.chips.pulses.response import Response
from crossbar.errors import Advice, InputError, Phrase
from crossbar.fitting.measurements import PulseCurves, Run
from crossbar.fitting.rounding import rounded
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Bools, Floats

_NAMES = {1: "potentiation", -1: "depression"}
_FEWEST_PULSES = 8
_BLOCKS = 20
_FOLDS = 5
"""A run is cut into blocks, and each fifth of them is left out in turn."""
_TABLE_POINTS = 21
_LEAST_EXPLAINED = 0.5
"""The share of the readings' variance below which a curve is not one run of pulses."""
_MOST_LAGS = 30
_SURELY_MOVING = (0.15, 0.85)
"""The shares of a curve's range between which the search for its plateaus starts."""
_FEWEST_MOVING = 3
_FEWEST_ON_A_PLATEAU = 3
_MOST_ROUNDS = 10
_PLATEAU_GAIN = 0.1
"""Plateaus must explain this share of what an exponential leaves. Noise alone gives them less."""
_READINGS_BY_CHANCE = 8
"""In a short curve they must explain more: the squared errors of so many readings."""


class Law(NamedTuple):
    """From one reading to the next, g gains `intercept` + `slope` · g.

    Attributes:
        starts: each run's first g, without noise. One that starts on a plateau lies beyond it.
        ends: the siemens of the lower and the upper plateau; infinite where there is none.
    """

    intercept: float
    slope: float
    starts: list[float]
    ends: tuple[float, float] = (-np.inf, np.inf)

    def curve(self, run: int, pulses: int) -> Floats:
        return self.exponential(run, pulses).clip(*self.ends)

    def is_moving(self, run: int, pulses: int) -> Bools:
        """Whether each reading lies off the plateaus."""
        return np.equal(self.curve(run, pulses), self.exponential(run, pulses))

    def exponential(self, run: int, pulses: int) -> Floats:
        kept, added = _growth(self.slope, pulses)
        return self.starts[run] * kept + self.intercept * added

    def one_step(self, g: Floats, stride: int) -> Floats:
        """What one pulse adds, if `stride` of them lie between two readings."""
        _, added = _growth((1 + self.slope) ** (1 / stride) - 1, stride + 1)
        return (self.intercept + self.slope * g) / float(added[-1])


@dataclass(frozen=True, eq=False)
class CurveFit:
    """Pulse curves in siemens, and the model of each.

    Attributes:
        stride: the pulses from one reading to the next.
        modelled: for each run, the mean curve.
        error, scatter: the rms siemens by which readings differ from a fit that left them out, and
            from the fit of them all.
    """

    runs: list[Run]
    stride: int
    modelled: list[Floats]
    g_range: tuple[float, float]
    settings: dict[str, Any]
    error: float
    scatter: float

    @property
    def validation(self) -> dict[str, float]:
        span = self.g_range[1] - self.g_range[0]
        return {"rms_error": self.error / span, "rms_scatter": self.scatter / span}

    @property
    def verdict(self) -> str:
        error, scatter = self.validation.values()
        return (
            f"stretches of pulses that were left out are off by {error:.1%} of the range, rms; "
            f"those that were fitted, by {scatter:.1%}"
        )

    @property
    def scope(self) -> str:
        return f"{len(self.runs)} runs of {sum(len(run.g) for run in self.runs)} readings in all"


def fit_curves(files: Sequence[PulseCurves], g_range: tuple[float, float] | None) -> CurveFit:
    """`g_range` has the siemens for the two ends of curves that are scaled."""
    stride = files[0].stride
    if any(each.stride != stride for each in files):
        raise InputError("the pulse curves differ in the number of pulses between two readings")
    runs = [run for each in files for run in each.runs if len(run.g) >= _FEWEST_PULSES]
    runs = [run for way in _NAMES for run in _from_their_first_moves(runs, way)]
    by_direction = {way: [run.g for run in runs if run.direction == way] for way in _NAMES}
    laws = {way: _checked_law(curves, way) for way, curves in by_direction.items()}
    numbered = [(laws[way], *each) for way in _NAMES for each in enumerate(by_direction[way])]
    modelled = [law.curve(number, len(g)) for law, number, g in numbered]
    ends = (min(map(np.min, modelled)), max(map(np.max, modelled)))
    if g_range:
        if not 0 <= g_range[0] < g_range[1] <= 1:
            raise InputError(
                Phrase("{g_range} takes the lowest and the highest siemens, such as 4e-6,12e-6")
            )
        gain = (g_range[1] - g_range[0]) / (ends[1] - ends[0])
        scaled = [Run(run.direction, g_range[0] + gain * (run.g - ends[0])) for run in runs]
        return fit_curves([PulseCurves(scaled, is_scaled=False, stride=stride)], None)

    low, high = rounded([max(ends[0], 0), ends[1]], 4).tolist()
    g = np.linspace(low, high, _TABLE_POINTS)
    settings: dict[str, Any] = {"pulse.law": "table"}
    for key, way in (("pulse.up", 1), ("pulse.down", -1)):
        steps = way * np.maximum(way * laws[way].one_step(g, stride), 0)
        # Where only the other direction takes a cell, these pulses have stopped at their plateau.
        end = laws[way].ends[way > 0]
        if (np.concatenate(modelled) == end).sum() >= _FEWEST_ON_A_PLATEAU:
            steps[way * (g - end) > g[1] - g[0]] = 0
        settings[key] = rounded([[0, *g], [0, *steps], [1, *steps]])
    step = Response(Hardware().set(settings | {"cell.g_min": low, "cell.g_max": high})).step
    residuals = [run.g - curve for run, curve in zip(runs, modelled, strict=True)]
    # On a plateau, no noise accumulates.
    moving = [
        each[law.is_moving(number, len(g))]
        for each, (law, number, g) in zip(residuals, numbered, strict=True)
    ]
    accumulating, written = _noises(
        [each for each in moving if len(each) >= _FEWEST_PULSES] or residuals
    )
    settings["pulse.step_noise"] = round(accumulating / sqrt(stride) / step, 3)
    settings["pulse.write_noise"] = round(written / step, 3)
    errors = [error for way in _NAMES for error in _left_out_errors(by_direction[way], laws[way])]
    return CurveFit(runs, stride, modelled, (low, high), settings, _rms(errors), _rms(residuals))


def _from_their_first_moves(runs: Sequence[Run], direction: int) -> list[Run]:
    """The runs of one direction, without any plateau at their starts.

    A column that was cut at its peak has the last pulses of the other direction there.
    """
    curves = [run.g for run in runs if run.direction == direction]
    law = _checked_law(curves, direction)
    trimmed = []
    for number, g in enumerate(curves):
        first_move = int(law.is_moving(number, len(g)).argmax())
        first = min(first_move, len(g) - _FEWEST_PULSES) if first_move > 1 else 0
        trimmed.append(Run(direction, g[first:]))
    return trimmed


def _checked_law(curves: Sequence[Floats], direction: int) -> Law:
    name = _NAMES[direction]
    if not curves:
        raise InputError(
            f"there is no {name} curve of {_FEWEST_PULSES} readings or more; a cell that learns "
            "needs both directions, so add it",
            Advice(", or give {symmetric} to mirror the other", symmetric=True),
            Advice(". If one column holds several cycles, give {run}"),
        )
    law = _law(curves, [np.ones(len(g), dtype=bool) for g in curves])
    fitted = [law.curve(number, len(g)) for number, g in enumerate(curves)]
    if direction * sum(curve[-1] - curve[0] for curve in fitted) <= 0:
        raise InputError(
            f"the {name} curve goes the wrong way",
            Advice("; are {up} and {down} swapped, or is it in ohms?"),
            Advice(" Name a column of one direction alone with {up} or {down}"),
        )
    left = _rms([g - curve for g, curve in zip(curves, fitted, strict=True)])
    if left**2 > (1 - _LEAST_EXPLAINED) * _rms([g - g.mean() for g in curves]) ** 2:
        raise InputError(
            f"the {name} curve does not look like one run of pulses; if it holds several cycles, ",
            Phrase("give the pulses in each direction with {run}"),
        )
    return law


def _growth(slope: float, pulses: int) -> tuple[Floats, Floats]:
    """After 0, 1, ... pulses: what is kept of the first g, and what has added up of 1 a pulse."""
    kept = np.power(1 + slope, np.arange(pulses), dtype=float)
    return kept, np.cumsum(kept) - kept


def _law(curves: Sequence[Floats], used: Sequence[Bools]) -> Law:
    """Least squares on some readings, with plateaus if those clearly fit better."""

    def squares(law: Law) -> float:
        errors = (g - law.curve(number, len(g)) for number, g in enumerate(curves))
        return sum(float((each[own] ** 2).sum()) for each, own in zip(errors, used, strict=True))

    smooth = _exponential_law(curves, used)
    bounded = min(_laws_with_plateaus(curves, used), key=squares, default=smooth)
    gain = max(_PLATEAU_GAIN, _READINGS_BY_CHANCE / sum(own.sum() for own in used))
    return bounded if squares(bounded) < (1 - gain) * squares(smooth) else smooth


def _laws_with_plateaus(curves: Sequence[Floats], used: Sequence[Bools]) -> Iterator[Law]:
    """In turns, fit the readings that move, and find the plateaus at which that fit stops."""
    readings = np.concatenate([g[own] for g, own in zip(curves, used, strict=True)])
    low, high = readings.min() + np.ptp(readings) * np.array(_SURELY_MOVING)
    # Sorting a run takes most of its noise away.
    in_order = [np.sort(g)[:: 1 if g[-1] > g[0] else -1] for g in curves]
    moving = [(low < g) & (g < high) for g in in_order]
    for _ in range(_MOST_ROUNDS):
        fitted = [each & own for each, own in zip(moving, used, strict=True)]
        if max(each.sum() for each in fitted) < _FEWEST_MOVING:
            return
        # A run that lies wholly on a plateau needs a start too, and one reading bends nothing.
        for each, own in zip(fitted, used, strict=True):
            each[own.argmax()] |= not each.any()
        law = _exponential_law(curves, fitted)
        free = np.concatenate([law.exponential(n, len(own))[own] for n, own in enumerate(used)])
        law = law._replace(ends=(-_plateau(-free, -readings), _plateau(free, readings)))
        yield law
        before, moving = moving, [law.is_moving(n, len(g)) for n, g in enumerate(curves)]
        if all(map(np.array_equal, before, moving)):
            return


def _plateau(modelled: Floats, readings: Floats) -> float:
    """The cap on the modelled values that fits the readings best; infinite if none helps."""
    order = np.argsort(-modelled)
    modelled, readings = modelled[order], readings[order]
    # Entry k is for a plateau of the k + 1 highest, which must lie between those and the next.
    counts = np.arange(1, len(order) + 1)
    sums = np.cumsum(readings)
    levels = np.clip(sums / counts, np.r_[modelled[1:], -np.inf], modelled)
    on_the_plateau = np.cumsum(readings**2) - 2 * levels * sums + counts * levels**2
    from_here_on = np.cumsum(((readings - modelled) ** 2)[::-1])[::-1]
    squares = on_the_plateau + np.r_[from_here_on[1:], 0]
    best = int(squares.argmin())
    return float(levels[best]) if squares[best] < from_here_on[0] else np.inf


def _exponential_law(curves: Sequence[Floats], used: Sequence[Bools]) -> Law:
    """The same with no plateaus. For a given slope, the rest is linear."""
    from scipy.optimize import minimize_scalar  # slow to import

    longest = max(map(len, curves))
    scale = max(float(np.abs(g).max()) for g in curves) or 1.0

    def solved(bend: float) -> tuple[float, Law]:
        slope = float(np.expm1(-bend / longest))
        all_kept, all_added = _growth(slope, longest)
        # Each run's start is projected out, which leaves only the intercept.
        parts = []
        for g, own in zip(curves, used, strict=True):
            kept = all_kept[: len(g)][own]
            both = np.c_[g[own], all_added[: len(g)][own]]
            along = kept @ both / (kept @ kept)
            parts.append((along, both - np.outer(kept, along)))
        readings, added = np.vstack([rest for _, rest in parts]).T
        intercept = float(readings @ added / (added @ added))
        starts = [float(along[0] - intercept * along[1]) for along, _ in parts]
        return float(np.mean(((readings - intercept * added) / scale) ** 2)), Law(
            intercept, slope, starts
        )

    bends = np.sinh(np.linspace(np.arcsinh(-8), np.arcsinh(min(longest, 200)), 41))
    best = int(np.argmin([solved(bend)[0] for bend in bends]))
    bounds = (bends[max(best - 1, 0)], bends[min(best + 1, len(bends) - 1)])
    return solved(
        minimize_scalar(lambda bend: solved(bend)[0], bounds=bounds, options={"xatol": 1e-8}).x
    )[1]


def _left_out_errors(curves: Sequence[Floats], whole: Law) -> list[Floats]:
    """Those of laws of the same kind as `whole`, which was fitted to all the readings."""
    fitted_law = _law if np.isfinite(whole.ends).any() else _exponential_law
    folds = [np.arange(len(g)) // ceil(len(g) / _BLOCKS) % _FOLDS for g in curves]
    errors = []
    for fold in range(_FOLDS):
        law = fitted_law(curves, [own != fold for own in folds])
        for number, (g, own) in enumerate(zip(curves, folds, strict=True)):
            errors.append((g - law.curve(number, len(g)))[own == fold])
    return errors


def _noises(residuals: Sequence[Floats]) -> tuple[float, float]:
    """The siemens of the steps' noise between two readings, and of the write noise.

    Two readings k places apart differ by a variance of k · step noise² + 2 · write noise².
    """
    from scipy.optimize import nnls

    # Over more than a tenth of a run, the fit has taken up much of the difference. Over a few
    # pulses, a fluctuation that soon dies away looks like noise that accumulates.
    longest_lag = max(min(map(len, residuals)) // 10, 2)
    lags = np.unique(np.linspace(ceil(longest_lag / 4), longest_lag, _MOST_LAGS).astype(int))
    variances = np.array(
        [_rms([each[lag:] - each[:-lag] for each in residuals]) ** 2 for lag in lags]
    )
    unit = variances.max() or 1.0
    (per_step, twice_written), _ = nnls(np.c_[lags, np.ones(len(lags))], variances / unit)
    return float(np.sqrt(unit * per_step)), float(np.sqrt(unit * twice_written / 2))


def _rms(parts: Sequence[Floats]) -> float:
    return float(np.sqrt(np.mean(np.concatenate(parts) ** 2)))
