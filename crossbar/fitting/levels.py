"""Programmed levels as a device. The readings are the model, so there is nothing to estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossbar.devices.base import Draws
from crossbar.devices.measured import MeasuredDevice
from crossbar.errors import Advice, InputError
from crossbar.fitting.measurements import LevelReadings
from crossbar.fitting.rounding import rounded
from crossbar.numeric import Floats, random_stream

INTERVAL = 0.9
"""The share of a level's cells that the model's interval should hold."""
_FEWEST_CELLS = 4
_MOST_LEVELS = 1024
_SIMULATED_CELLS = 4000
_FALSE_ALARM = 0.01
"""The chance that cells which are all alike fail the test at some level or time."""


class LevelTest(NamedTuple):
    """A model of half a level's cells against the other half, at one time.

    Attributes:
        modelled, left_out: siemens, sorted.
        distance: the largest between their distributions (Kolmogorov-Smirnov).
        by_chance: the distance that two samples of one distribution can have.
        within: the share of those left out that lie in the model's interval.
    """

    level: float
    seconds: float
    modelled: Floats
    left_out: Floats
    distance: float
    by_chance: float
    within: float


@dataclass(frozen=True, eq=False)
class LevelFit:
    """Readings and times as `MeasuredDevice` takes them, and how well half of them do."""

    readings: Floats
    times: tuple[float, ...]
    tests: list[LevelTest]

    @property
    def levels(self) -> Floats:
        return np.unique(self.readings[:, 0])

    @property
    def g_range(self) -> tuple[float, float]:
        return float(self.levels[0]), float(self.levels[-1])

    @property
    def settings(self) -> dict[str, Any]:
        settings = {"cell.level_values": self.levels, "cell.readings": self.readings}
        return settings | ({"cell.reading_times": self.times} if self.times else {})

    @property
    def within(self) -> float:
        """The share of all the readings left out that lie in the model's interval."""
        counts = [len(test.left_out) for test in self.tests]
        return float(np.average([test.within for test in self.tests], weights=counts))

    @property
    def failures(self) -> int:
        return sum(test.distance > test.by_chance for test in self.tests)

    @property
    def validation(self) -> dict[str, float]:
        return {
            "interval": INTERVAL,
            "within": self.within,
            "largest_distance": max(test.distance for test in self.tests),
            "failures": self.failures,
        }

    @property
    def verdict(self) -> str:
        return (
            f"a model of half the cells has {self.within:.0%} of the other half's readings in its "
            f"{INTERVAL:.0%} intervals; {self.failures} of {len(self.tests)} distributions differ "
            "by more than chance"
        )

    @property
    def scope(self) -> str:
        ages = f"up to {self.times[-1]:g} s after writing" if self.times else "just after writing"
        return f"{len(self.levels)} levels, from {len(self.readings)} cells, {ages}"


def fit_levels(files: Sequence[LevelReadings], seed: int) -> LevelFit:
    """A level is its cells' target if that is given, and else their mean conductance."""
    if len({(each.times, each.targets is None) for each in files}) > 1:
        raise InputError(
            "the files of levels differ in their times, or in whether they give targets"
        )
    g = rounded(np.vstack([each.g for each in files]))
    names, level, counts = np.unique(
        [name for each in files for name in each.levels], return_inverse=True, return_counts=True
    )
    if not 2 <= len(names) <= _MOST_LEVELS:
        raise InputError(
            f"a device needs 2 to {_MOST_LEVELS} levels, and there are {len(names)}; give a column "
            "or a file for each",
            Advice(", or name the column of levels with {level}"),
        )
    if counts.min() < _FEWEST_CELLS:
        raise InputError(
            f"level {str(names[counts.argmin()])[:40]!r} has {counts.min()} of the {_FEWEST_CELLS} "
            "cells that each needs at least",
            Advice("; is {level} the right column?"),
        )
    targets = [each.targets for each in files if each.targets is not None]
    siemens = np.concatenate(targets) if targets else (np.bincount(level, g[:, 0]) / counts)[level]
    readings = np.c_[rounded(siemens), g]
    if not np.ptp(readings[:, 0]):
        raise InputError("all the levels have the same conductance")
    return LevelFit(readings, files[0].times, _tests(readings, files[0].times, seed))


def _tests(readings: Floats, times: Sequence[float], seed: int) -> list[LevelTest]:
    from scipy.stats import ks_2samp  # slow to import

    rng = random_stream(seed, "left out")
    levels = np.unique(readings[:, 0])
    # Smirnov's bound, with the chance of a false alarm shared among all the tests.
    strictness = np.sqrt(np.log(2 * len(levels) * (1 + len(times)) / _FALSE_ALARM) / 2)
    tests = []
    for number, level in enumerate(levels):
        cells = rng.permutation(readings[readings[:, 0] == level])
        fitted, left_out = np.array_split(cells, 2)
        device = MeasuredDevice(fitted, np.array(times))
        target = np.full((1, _SIMULATED_CELLS), level)
        draws = Draws(seed, target.shape, number)
        written = device.write(target, draws)
        by_chance = float(strictness * np.sqrt(1 / len(fitted) + 1 / len(left_out)))
        for seconds, real in zip((0.0, *times), left_out[:, 1:].T, strict=True):
            modelled = (device.age(written, target, seconds, draws) if seconds else written)[0]
            low, high = np.quantile(modelled, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
            within = float(np.mean((low <= real) & (real <= high)))
            distance = float(ks_2samp(modelled, real, method="asymp").statistic)
            tests.append(
                LevelTest(
                    level, seconds, np.sort(modelled), np.sort(real), distance, by_chance, within
                )
            )
    return tests
