"""How pulses reach their cells: each to its own cell alone, or through a passive array's lines.

A *phase* is one width of time, in which some rows and some columns are selected with one polarity.
The cells on both get the pulse. In a passive array all the others get part of its voltage.
"""

from collections.abc import Iterator
from itertools import product
from typing import Protocol

import numpy as np

from crossbar.arrays.cells import cell_currents
from crossbar.arrays.model import WiredArray
from crossbar.arrays.solvers.modes import Wires
from crossbar.chips.pulses.cells import PulsedCells, Trains
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Bools, Floats, Ints

_MAX_PASSIVE_WORK = 2e10
"""Cells times phases in one update of a passive array. That takes about a quarter of an hour."""
_WORK_OF_A_PHASE = 2000
"""What any phase costs, as a number of cells."""
_UNSELECTED = {"v/2": (1 / 2, 1 / 2), "v/3": (1 / 3, 2 / 3)}
"""The volts on the other rows and on the other columns, with 1 and 0 on the selected ones."""

Phase = tuple[Bools, Bools, int]
"""The selected rows, the selected columns, and +1 for up or −1 for down."""


class Delivery(Protocol):
    """Pulses the cells of one array."""

    @property
    def energy(self) -> float:
        """The joules that the drivers have given so far."""

    def by_column(self, places: Ints, counts: Ints, phases: int) -> None:
        """So many pulses to the cells at these flat indices, a column at a time."""


class Direct:
    """Each pulse reaches its cell in full and no other, as behind access transistors."""

    def __init__(self, cells: PulsedCells, hardware: Hardware) -> None:
        self._cells = cells
        self._hardware = hardware

    @property
    def energy(self) -> float:
        pulse = self._hardware.pulse
        pulses, g = self._cells.loads
        volts = np.array([pulse.voltage, -pulse.voltage])
        no_wires = Wires(1, 2, 0, 0, 0, 0)
        stack = self._hardware.cell_stack
        amperes = cell_currents(stack, no_wires, g[None, None], volts[None, None])
        return float((pulses * volts * amperes).sum()) * pulse.width

    def by_column(self, places: Ints, counts: Ints, phases: int) -> None:
        self._cells.pulse(places, counts.astype(float))


class Passive:
    """The array is solved for each phase, and every cell responds to the volts that it gets."""

    def __init__(self, cells: PulsedCells, hardware: Hardware) -> None:
        self.energy = 0.0
        self._cells = cells
        self._pulse = hardware.pulse
        self._stack = hardware.cell_stack
        wire = hardware.wire
        ends = (hardware.array.r_driver, hardware.array.r_sense)
        rows, columns = cells.g.shape
        self._wires = Wires(rows, columns, wire.r_row, wire.r_col, *ends)

    def by_column(self, places: Ints, counts: Ints, phases: int) -> None:
        self._require_bearable(phases)
        by_cell = np.zeros(self._cells.g.shape, dtype=np.int64)
        by_cell.flat[places] = counts
        for phase in _column_phases(by_cell):
            self._apply(*phase)

    def trains(self, on_rows: Trains, on_columns: Trains, counts: Ints) -> int:
        """A pulse wherever two coincide, which is added to `counts`. It returns the phases."""
        self._require_bearable(len(on_rows))
        phases = 0
        for rows, columns, polarity in _train_phases(on_rows, on_columns):
            self._apply(rows, columns, polarity)
            counts += np.outer(rows, columns)
            phases += 1
        return phases

    def _apply(self, rows: Bools, columns: Bools, polarity: int) -> None:
        assert self._pulse.scheme
        other_rows, other_columns = _UNSELECTED[self._pulse.scheme]
        amplitude = polarity * self._pulse.amplitude
        on_rows = amplitude * np.where(rows, 1, other_rows)
        on_columns = amplitude * np.where(columns, 0, other_columns)
        applied: Floats = np.subtract.outer(on_rows, on_columns)[None]
        array = WiredArray(self._cells.g[None], self._wires, self._stack)
        amperes = array.cell_currents(np.concatenate([on_rows, on_columns])[None])
        self.energy += float(np.vdot(applied, amperes)) * self._pulse.width

        volts = applied - self._stack.in_series(amperes)[0]
        if self._wires:
            volts -= self._wires.drop(amperes)
        strengths = self._pulse.strength(volts).ravel()
        places = np.flatnonzero(strengths)
        self._cells.pulse(places, strengths[places])

    def _require_bearable(self, phases: int) -> None:
        if phases * (self._cells.g.size + _WORK_OF_A_PHASE) > _MAX_PASSIVE_WORK:
            rows, columns = self._cells.g.shape
            raise InputError(
                f"pulse.scheme would solve a {rows} by {columns} array {phases:,} times for one "
                "update; use smaller tiles or a larger pulse.step, or set pulse.scheme=none"
            )


def _column_phases(counts: Ints) -> Iterator[Phase]:
    """For pulses (rows, columns). The cells of a column that go the same way share phases."""
    columns = np.arange(counts.shape[1])
    for column, polarity in product(columns, (1, -1)):
        wanted = polarity * counts[:, column]
        for given in range(wanted.max()):
            yield wanted > given, columns == column, polarity


def _train_phases(on_rows: Trains, on_columns: Trains) -> Iterator[Phase]:
    """Each slot has a phase for each combination of signs that occurs in it."""
    for rows, columns in zip(on_rows, on_columns, strict=True):
        for row_sign, column_sign in product((1, -1), repeat=2):
            if row_sign in rows and column_sign in columns:
                yield rows == row_sign, columns == column_sign, row_sign * column_sign


def count_column_phases(columns: Ints, counts: Ints) -> int:
    """How many phases `_column_phases` has, for the columns and the pulses of some cells."""
    longest = np.zeros(2 * columns.max(initial=0) + 2, dtype=np.int64)
    np.maximum.at(longest, 2 * columns + (counts > 0), np.abs(counts))
    return int(longest.sum())
