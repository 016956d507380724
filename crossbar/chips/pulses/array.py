"""An array that is written by pulses, and what that has cost."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from crossbar.arrays.bare import as_conductances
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
        time = self._phases * self.hardware.pulse.width
        return WritingCost(int(self.pulses.sum()), time, self._delivery.energy, self.cells.worn_out)

    def state(self) -> State:
        """A copy of its cells and of their cost so far."""
        return {
            "cells": self.cells.state(),
            "pulses": self.pulses.copy(),
            "phases": self._phases,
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
        assert (on_rows.shape[1], on_columns.shape[1]) == self.pulses.shape
        assert len(on_rows) == len(on_columns) and on_rows.dtype == on_columns.dtype == np.int8
        self._phases += self._delivery.trains(on_rows, on_columns, self.pulses)
