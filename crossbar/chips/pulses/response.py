"""The response of a nominal cell to pulses. This is all that a programmer knows of the cells."""

from functools import cached_property

import numpy as np

from crossbar.hardware.pulse import mean_changes
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats

_GRID_POINTS = 2001
_LEAST_STEP = 0.01
"""Of the step at zero. A soft bound is never reached, so no smaller step is counted on."""
_ZERO_MARGIN = 0.1
"""A table whose steps balance within this share of an end has its zero in the middle."""


class Response:
    """The mean steps of the hardware's cells. Without a `pulse.law`, they are constant.

    Attributes:
        zero: the siemens at which a learning cell holds a weight of 0.
        step: the siemens by which one pulse moves a cell there, as the mean of up and down.
        falls: the shares of that by which the up step is less at g_max, and the down at g_min.
    """

    def __init__(self, hardware: Hardware) -> None:
        pulse = hardware.pulse
        cell = hardware.cell
        self._pulse = pulse
        self._grid = np.linspace(cell.g_min, cell.g_max, _GRID_POINTS)
        by_law = {"linear": (pulse.fall_up, pulse.fall_down), "soft-bounds": (1.0, 1.0)}
        self.falls = by_law.get(pulse.law or "", (0.0, 0.0))
        self.tables: tuple[Floats, Floats] | None = None
        if pulse.law == "table" and pulse.up and pulse.down:
            self.tables = (pulse.up.values, pulse.down.values)
        span = cell.g_max - cell.g_min
        self.zero = cell.g_min + span * (pulse.zero or self._balance())
        self.step = pulse.step * span
        if self.tables:
            up, down = self._tabulated(np.array(self.zero))
            self.step = float(up + down) / 2

    def mean_steps(self, g: Floats) -> tuple[Floats, Floats]:
        """The siemens by which an up pulse raises cells, and by which a down pulse lowers them."""
        if self.tables:
            up, down = self._tabulated(g)
        else:
            from_zero = g - self.zero
            up = self.step * (1 - self.falls[0] * from_zero / (self._grid[-1] - self.zero))
            down = self.step * (1 - self.falls[1] * from_zero / (self._grid[0] - self.zero))
        return (1 + self._pulse.asymmetry) * up, (1 - self._pulse.asymmetry) * down

    def pulses_between(self, start: Floats, end: Floats) -> Floats:
        """The pulses, not rounded, that take cells from `start` to `end`; negative for down."""
        by_up, by_down = (
            np.interp(end, self._grid, counts) - np.interp(start, self._grid, counts)
            for counts in self._pulses_from_g_min
        )
        return np.where(end > start, by_up, by_down)

    @cached_property
    def _pulses_from_g_min(self) -> list[Floats]:
        """Up and down: the pulses between g_min and each point of the grid."""
        middles = (self._grid[:-1] + self._grid[1:]) / 2
        return [
            np.r_[0, np.cumsum(np.diff(self._grid) / np.maximum(steps, _LEAST_STEP * self.step))]
            for steps in self.mean_steps(middles)
        ]

    def _tabulated(self, g: Floats) -> tuple[Floats, Floats]:
        assert self.tables
        up, down = (np.interp(g, each[0, 1:], mean_changes(each)) for each in self.tables)
        return up, -down

    def _balance(self) -> float:
        """The share at which a table's up and down steps are equal; by default the middle."""
        if not self.tables:
            return 0.5
        up, down = self._tabulated(self._grid)
        # This is where random pulses leave a cell, even if the two curves cross many times.
        share = float(np.cumsum(up - down).argmax()) / (_GRID_POINTS - 1)
        return share if _ZERO_MARGIN <= share <= 1 - _ZERO_MARGIN else 0.5
