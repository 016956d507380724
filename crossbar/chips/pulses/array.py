"""An array that is written by pulses, and what that has cost."""

import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossbar.arrays.bare import as_conductances
from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.chips.pulses.cells import PulsedCells, State, Trains
from crossbar.chips.pulses.delivery import Delivery, Direct, Passive, count_column_phases
from crossbar.devices.base import Draws
from crossbar.errors import InputError
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats, Ints, finite

MAX_PULSES = 10**10
"""In one update of one array. They take a few minutes."""
_FAR_ABOVE = 100


@dataclass(frozen=True)
class WritingCost:
    """What pulses, and the reads between them, have taken.

    Attributes:
        pulses: those that were meant for a cell, and so not the half-selected ones.
        time, energy: seconds, and the joules that the array took from its drivers.
        worn_out: the cells that have used up their endurance.
        missed: the cells that write-verify left outside their window. A pair misses as one, and
            counts twice.
    """

    pulses: int = 0
    time: float = 0.0
    energy: float = 0.0
    worn_out: int = 0
    missed: int = 0

    @classmethod
    def side_by_side(cls, costs: Iterable[Self]) -> Self:
        """That of arrays which are written at the same time."""
        costs = list(costs)
        return cls(
            pulses=sum(each.pulses for each in costs),
            time=max((each.time for each in costs), default=0.0),
            energy=sum(each.energy for each in costs),
            worn_out=sum(each.worn_out for each in costs),
            missed=sum(each.missed for each in costs),
        )

    def after(self, before: "WritingCost") -> "WritingCost":
        """This cost with that of earlier pulses."""
        return replace(
            self,
            pulses=before.pulses + self.pulses,
            time=before.time + self.time,
            energy=before.energy + self.energy,
        )

    def to_dict(self) -> dict[str, float]:
        return asdict(self)


class PulsedArray:
    """A bare array whose cells change as it is pulsed, as the hardware's `pulse` settings say.

    Args:
        g: (rows, columns), the siemens that it starts with, as far as each cell's ends allow.
        seed: draws its cells, and the noise of its pulses.
        tile, occasion: tell the arrays of one chip apart, and the writings of one array.

    Attributes:
        pulses: (rows, columns), how many each cell has been meant to get.

    Example:
        >>> hardware = crossbar.Hardware().set({"pulse.law": "constant", "pulse.step": 0.1})
        >>> array = crossbar.PulsedArray([[50e-6, 50e-6]], hardware)
        >>> array.pulse([[2, -1]])
        >>> (1e6 * array.g).round(6).tolist(), array.cost.pulses
        ([[68.0, 41.0]], 3)
    """

    def __init__(
        self,
        g: ArrayLike,
        hardware: Hardware | str,
        seed: int = 0,
        *,
        tile: object = 0,
        occasion: int = 0,
    ) -> None:
        start = as_conductances(g)
        self.hardware = as_hardware(hardware)
        if start.max() > _FAR_ABOVE * self.hardware.cell.g_max:
            raise InputError(
                f"{start.max():g} S is far above cell.g_max; give siemens, as in 50e-6"
            )
        die = Draws(seed, start.shape, "pulsed", tile)
        noise = Draws(seed, start.shape, "pulsed", tile, occasion)
        self.cells = PulsedCells(self.hardware, die, noise)
        self.cells.place(start)
        self.pulses: Ints = np.zeros(start.shape, dtype=np.int64)
        self._phases = 0
        delivery = Passive if self.hardware.pulse.scheme else Direct
        self._delivery: Delivery = delivery(self.cells, self.hardware)

    @property
    def g(self) -> Floats:
        """A copy of its present conductances, (rows, columns), in siemens."""
        return self.cells.g.copy()

    @property
    def cost(self) -> WritingCost:
        """Of all its pulses so far."""
        time = self._all_phases * self.hardware.pulse.width
        return WritingCost(int(self.pulses.sum()), time, self._delivery.energy, self.cells.worn_out)

    @property
    def _all_phases(self) -> int:
        return self._phases + self.cells.train_phases

    def state(self) -> State:
        """A copy of its cells and of their cost so far."""
        return {
            "cells": self.cells.state(),
            "pulses": self.pulses.copy(),
            "phases": self._all_phases,
            "energy": self._delivery.energy,
        }

    def restore(self, state: State) -> None:
        """Go on from the `state` of an array of the same hardware and seed."""
        self.cells.restore(state["cells"])
        self.pulses[:] = state["pulses"]
        self._phases = state["phases"]
        if isinstance(self._delivery, Passive):  # direct pulses' energy follows from the cells
            self._delivery.energy = state["energy"]

    def pulse(self, counts: ArrayLike) -> None:
        """Give each cell so many pulses, (rows, columns): up if positive, and down if negative.

        It goes a column at a time, first up and then down.
        """
        wanted = finite(counts, "the counts of pulses")
        if wanted.shape != self.pulses.shape or (wanted % 1).any():
            raise InputError(f"give a whole number of pulses for each of {self.pulses.shape} cells")
        places = np.flatnonzero(wanted)
        self.pulse_places(places, wanted.flat[places])

    def pulse_places(self, places: Ints, counts: Floats) -> None:
        """The same for the cells at some flat indices, of which no two are the same."""
        if not np.abs(counts).sum() <= MAX_PULSES:
            raise InputError(
                f"one update needs over {MAX_PULSES:.0e} pulses; use a larger pulse.step"
            )
        whole = counts.astype(np.int64)
        phases = count_column_phases(places % self.pulses.shape[1], whole)
        self._delivery.by_column(places, whole, phases)
        self.pulses.reshape(-1)[places] += np.abs(whole)
        self._phases += phases

    def pulse_trains(self, on_rows: Trains, on_columns: Trains) -> None:
        """Pulse all lines at once. Where two pulses meet, a cell moves by their signs' product."""
        rows, columns = self.pulses.shape
        alone = PulsedGrid([Placed(self, slice(0, rows), slice(0, columns))], spacing=1)
        alone.pulse_trains(on_rows, on_columns)


class Placed(NamedTuple):
    """An array of a `PulsedGrid`, with the grid's lines and channels that it holds."""

    array: PulsedArray
    lines: slice
    channels: slice


class _Tile(ctypes.Structure):
    """A `Placed` array: its cells, its counts of pulses, its place, and all its columns."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("array", "counts")),
        *((name, ctypes.c_long) for name in ("first_line", "lines", "first_channel", "channels")),
        ("columns", ctypes.c_long),
    )


class _Grid(ctypes.Structure):
    _fields_ = (
        ("tiles", ctypes.POINTER(_Tile)),
        *((name, ctypes.c_long) for name in ("count", "lines", "channels", "spacing")),
        ("has_changed", ctypes.c_void_p),
    )


class PulsedGrid:
    """Arrays of the same hardware that hold one matrix. One call of a kernel serves them all.

    Args:
        spacing: an array's channel k is pulsed in its column `spacing` × k.

    Attributes:
        shape: (lines, channels).
        has_changed: (lines,), set to 1 where pulse trains reach a line's cells.
    """

    def __init__(self, placed: Sequence[Placed], spacing: int) -> None:
        self._placed = placed
        self._spacing = spacing
        self.shape = (
            max(each.lines.stop for each in placed),
            max(each.channels.stop for each in placed),
        )
        self.has_changed = np.zeros(self.shape[0], dtype=np.int8)
        self._is_passive = bool(placed[0].array.hardware.pulse.scheme)
        tiles = (_Tile * len(placed))()
        for tile, (array, lines, channels) in zip(tiles, placed, strict=True):
            tile.array = array.cells.address
            tile.counts = array.pulses.ctypes.data
            tile.first_line = lines.start
            tile.lines, tile.columns = array.pulses.shape
            tile.first_channel = channels.start
            tile.channels = channels.stop - channels.start
            assert tile.lines == lines.stop - lines.start
            assert spacing * tile.channels <= tile.columns
        flags = self.has_changed.ctypes.data
        self._for_kernel = _Grid(tiles, len(tiles), *self.shape, spacing, flags)

    def pulse_trains(self, on_lines: Trains, on_channels: Trains) -> None:
        """Pulse all lines at once. Where two pulses meet, a cell moves by their signs' product."""
        assert (on_lines.shape[1], on_channels.shape[1]) == self.shape
        assert len(on_lines) == len(on_channels)
        if not self._is_passive:
            trains = map(np.ascontiguousarray, (on_lines, on_channels))
            run_kernel("pulse_coincidences", self._for_kernel, *trains, len(on_lines))
            return
        self.has_changed[:] = 1  # half-selected cells move too
        for array, lines, channels in self._placed:
            assert isinstance(array._delivery, Passive)
            own = on_channels[:, channels]
            on_columns = np.zeros((len(own), array.pulses.shape[1]), dtype=np.int8)
            on_columns[:, : self._spacing * own.shape[1] : self._spacing] = own
            array._phases += array._delivery.trains(on_lines[:, lines], on_columns, array.pulses)

    def copy_differences(self, lines: NDArray[np.int8], scale: float, out: np.ndarray) -> None:
        """Write `scale` times the siemens by which each pulsed cell exceeds the next in its row.

        Args:
            lines: (lines,), 0 for those to leave out.
            out: (channels, lines), in single or double precision.
        """
        assert self._spacing > 1 and out.shape[::-1] == self.shape == (len(lines), len(out))
        run_kernel(f"copy_float{8 * out.itemsize}_weights", self._for_kernel, lines, scale, out)
