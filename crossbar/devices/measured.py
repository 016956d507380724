"""A device that is its measurements: raw readings of programmed cells, and an I-V curve."""

from dataclasses import dataclass

import numpy as np

from crossbar.devices.base import Behaviour, Device, Draws
from crossbar.devices.laws import CurrentLaw
from crossbar.errors import InputError, Phrase
from crossbar.numeric import Floats, Ints
from crossbar.tensors import Array, intervals_of

_NEIGHBOURS = 16
"""A cell ages as one of so many measured cells did, those that were written most like it."""


def nearest(values: Floats, wanted: Array) -> Array:
    """The index of the nearest of the rising `values` to each that is wanted."""
    return intervals_of(wanted, (values[:-1] + values[1:]) / 2)


class MeasuredDevice(Device):
    """Each cell takes the error of a measured cell of its level. No distribution is assumed.

    Args:
        readings: (cells, 2 + times), in siemens: each cell's level, what it had after writing,
            and what it had at each of the times.
        times: (times,), rising, in seconds after writing.
    """

    def __init__(self, readings: Floats, times: Floats) -> None:
        self._readings = readings[np.lexsort((readings[:, 1], readings[:, 0]))]
        self._times = times
        self._levels, self._starts, self._counts = np.unique(
            self._readings[:, 0], return_index=True, return_counts=True
        )
        self.g_min = float(self._levels[0])
        self.g_max = float(self._levels[-1])

    def write(self, target: Floats, draws: Draws) -> Floats:
        level = nearest(self._levels, target)
        chosen = self._starts[level] + draws.generator("device").integers(self._counts[level])
        return self._readings[chosen, 1] + (target - self._levels[level])

    def age(self, written: Floats, target: Floats, seconds: float, draws: Draws) -> Floats:
        self.require_measured(seconds)
        # Between two readings, a cell's logarithm is linear in that of the time.
        moments = np.log1p(np.r_[0, self._times])
        weights = [np.interp(np.log1p(seconds), moments, each) for each in np.eye(len(moments))]
        ratios = np.exp(np.log(self._readings[:, 1:]) @ weights) / self._readings[:, 1]
        return written * ratios[self._alike(written, target, draws)]

    def require_measured(self, seconds: float) -> None:
        """Refuse an age beyond the last reading."""
        if not len(self._times):
            raise InputError(
                "cell.readings has no later readings, so it says nothing of cell.time; fit some, "
                "or give a model of your own with cell.drift_nu"
            )
        if seconds > self._times[-1]:
            raise InputError(
                f"cell.readings end {self._times[-1]:g} s after writing, and say nothing of "
                f"{seconds:g} s; keep cell.time within them"
            )

    def defines(self, behaviour: Behaviour) -> bool:
        return behaviour == "write" or (behaviour == "age" and len(self._times) > 0)

    def _alike(self, written: Floats, target: Floats, draws: Draws) -> Ints:
        """For each cell, a measured one of its level that was written to about the same value."""
        level = nearest(self._levels, target)
        choice = draws.generator("drift").random(written.shape)
        chosen = np.zeros(written.shape, dtype=np.int64)
        for number, (start, count) in enumerate(zip(self._starts, self._counts, strict=True)):
            own = level == number
            rank = nearest(self._readings[start : start + count, 1], written[own])
            # The window narrows towards the ends, so that a tail keeps its own behaviour.
            reach = np.minimum(np.minimum(rank, count - 1 - rank), _NEIGHBOURS // 2)
            chosen[own] = start + rank - reach + (choice[own] * (2 * reach + 1)).astype(int)
        return chosen

    def __str__(self) -> str:
        return "cell.readings"


@dataclass(frozen=True)
class FittedLaw(CurrentLaw):
    """I = g V exp(P(V)), from the lowest to the highest measured volts.

    Beyond those the current is proportional to the voltage, which only keeps a solver on its way.

    Attributes:
        coefficients: of the polynomial P, with the constant first.
    """

    coefficients: tuple[float, ...]
    lowest: float
    highest: float

    def current(self, volts: Floats, g: Floats) -> Floats:
        within = np.clip(volts, self.lowest, self.highest)
        exponent = 0 * within
        for coefficient in reversed(self.coefficients):
            exponent = exponent * within + coefficient
        return np.exp(exponent) * volts * g

    @property
    def is_rising(self) -> bool:
        """Whether the current never falls as the voltage rises."""
        volts = np.linspace(self.lowest, self.highest, 401)
        with np.errstate(over="ignore", invalid="ignore"):
            return bool((np.diff(self.current(volts, np.ones(1))) >= 0).all())

    def require_measured(self, volts: float, what: str | Phrase) -> None:
        """Refuse ± so many volts across a cell, if the sweep did not reach them."""
        if volts > min(-self.lowest, self.highest) * (1 + 1e-9):
            raise InputError(
                f"cell.iv was fitted from {self.lowest:g} to {self.highest:g} V, and ",
                what,
                f" can put ±{volts:g} V across a cell; stay within those, or fit a wider sweep",
            )
