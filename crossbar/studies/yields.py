"""What `sweep` and `design` share: grids of points, their yields, and checks in another engine."""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.headroom import notes_on_ranges
from crossbar.engines.base import Engine, Progress
from crossbar.engines.native.engine import notes_on_the_fit
from crossbar.errors import InputError, SimulationError
from crossbar.networks.patterns import PatternsLike
from crossbar.networks.probes import note_on_recoding, recoded_probes
from crossbar.networks.recall import recall
from crossbar.studies.cases import Study
from crossbar.studies.intervals import yield_interval
from crossbar.studies.points import MEASURES, BaseStudy, Point, Row

MAX_CASES = 1_000_000
_USUAL_CHIPS = 20

Folder = str | os.PathLike[str] | None


def chips_a_point(study: BaseStudy, chips: int | None, criterion: float | None) -> int:
    """The number of chips for each point, checked along with the criterion for a good one."""
    if chips is None:
        chips = 1 if isinstance(study, Study) and study.given_chip else _USUAL_CHIPS
    if not (1 <= chips <= MAX_CASES and 0 <= (criterion or 0) <= 1):
        raise InputError(f"chips must be from 1 to {MAX_CASES}, and the criterion from 0 to 1")
    return chips


def grid(values: Mapping[str, Sequence[Any]]) -> list[Point]:
    """Every combination of the values."""
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def by_point(cases: Sequence[Row], chips: int) -> list[Sequence[Row]]:
    """Cases that come a point at a time, in a group for each point."""
    return [cases[start : start + chips] for start in range(0, len(cases), chips)]


def summarise(cases: Sequence[Row], criterion: float, ideal_score: float) -> Row:
    """The chips of one point: their mean measures, smallest margin, spread and yield.

    `yield_low` and `yield_high` are the exact (Clopper-Pearson) 95 % interval. A case that
    failed to solve counts against the yield.
    """
    count = len(cases)
    solved = [case for case in cases if case["status"] == "ok"]
    summary: Row = {"point": cases[0]["point"], "chips": count, "failed": count - len(solved)}
    for name in MEASURES:
        values = [case[name] for case in solved if case[name] is not None]
        combined = min if name == "margin" else np.mean
        summary[name] = float(combined(values)) if values else None
    scores = [case["score"] for case in solved]
    summary["score_deviation"] = float(np.std(scores, ddof=1)) if len(scores) > 1 else None
    good = sum(case["score"] >= criterion - 1e-12 for case in solved)
    low, high = yield_interval(good, count)
    summary |= {"yield": good / count, "yield_low": low, "yield_high": high}
    return summary | {"ideal_score": ideal_score}


def confirmed(
    study: Study, cases: Sequence[Row], count: int, engine: Engine, progress: Progress
) -> list[Row]:
    """The `count` tightest cases, run again. Without comparators, the lowest scores go first."""
    solved = (case for case in cases if case["status"] == "ok")
    tightest = sorted(solved, key=lambda case: (case["margin"] or 0, case["score"]))[:count]
    checks: list[Row] = []
    for case in tightest:
        progress(len(checks), len(tightest))
        try:
            check = study.confirm((case["point"], case["chip"]), engine)
        except SimulationError as error:
            check = {
                "point": case["point"],
                "chip": case["chip"],
                "agrees": False,
                "notes": [str(error)],
            }
        checks.append(check)
    return checks


def notes_on_study(study: Study, sample: Chip, probes: PatternsLike, has_copies: bool) -> list[str]:
    """What `compare` would say of the study's chips and of the user's probes.

    Args:
        sample: one of its chips.
        has_copies: whether it runs chips other than number 0.
    """
    notes = sample.notes
    if sample.hardware.opamp.model:
        notes += notes_on_the_fit(sample.circuit)
    if study.given_chip and has_copies:
        notes.append(
            "Chip 0 is the given chip. The others have its cells, with other amplifiers, read "
            "noise and update orders, so the yield leaves out the spread of the cells."
        )
    ideal = recall(sample.network, study.probes, seed=study.seed, timeout=study.timeout)
    notes += notes_on_ranges(sample, ideal)
    if recoded := recoded_probes(sample.network, probes):
        notes.append(note_on_recoding(recoded, len(study.probes)))
    return notes
