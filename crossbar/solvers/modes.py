"""The wires of an array as an operator, and conjugate gradients in their modes.

Cell currents i lose the voltage Z i in the wires, so (1 + g Z) i = s, where s are the currents
that would flow with no loss. Z is diagonal in the modes of a row and of a column, and the same
system with the mean conductance in every cell is the preconditioner. Only the few smoothest
modes have enough impedance to need it, so an iteration costs little more than a pass over the
cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from crossbar.errors import SimulationError
from crossbar.numeric import Floats

_DENSE = 160
"""Up to this length of line, a matrix product applies Z faster than running sums do."""
_NEGLIGIBLE = 0.02
"""A mode whose impedance times the mean conductance is below this is not preconditioned."""


@dataclass(frozen=True)
class Line:
    """A chain of `length` segments behind a resistor, fed at node 0 and open at its far end."""

    length: int
    segment: float
    end: float

    @cached_property
    def impedance(self) -> Floats:
        """(node, node), ohms."""
        nodes = np.arange(1, self.length + 1)
        return self.segment * np.minimum.outer(nodes, nodes) + self.end

    @cached_property
    def modes(self) -> tuple[Floats, Floats]:
        """Modes (node, mode) and their ohms, the largest first."""
        if self.end > 1e-3 * self.segment:
            ohms, modes = np.linalg.eigh(self.impedance)
            return modes[:, ::-1].copy(), np.maximum(ohms[::-1], 0)
        # Sines, and few different ones: a table is faster than computing each.
        period, nodes = 4 * self.length + 2, np.arange(1, self.length + 1, dtype=np.int32)
        table = np.sin(2 * np.pi / period * np.arange(period)) * np.sqrt(8 / period)
        ohms = self.segment / (2 * np.sin((2 * nodes - 1) * np.pi / period)) ** 2
        return table[np.outer(nodes, 2 * nodes - 1) % period], ohms


@dataclass(frozen=True)
class Wires:
    """Ohms in each segment, and in series with the terminal of each row and of each column."""

    rows: int
    columns: int
    r_row: float
    r_col: float
    row_end: float
    column_end: float

    def __bool__(self) -> bool:
        return bool(self.r_row or self.r_col or self.row_end or self.column_end)

    @cached_property
    def _row(self) -> Line:
        return Line(self.columns, self.r_row, self.row_end)

    @cached_property
    def _column(self) -> Line:
        """Fed from the last row, so its nodes run against the rows' order."""
        line = Line(self.rows, self.r_col, self.column_end)
        return self._row if line == self._row else line

    @cached_property
    def _column_impedance(self) -> Floats:
        return self._column.impedance[::-1, ::-1].copy()

    @cached_property
    def _column_modes(self) -> Floats:
        return self._column.modes[0][::-1].copy()

    def row_drop(self, i: Floats) -> Floats:
        """Volts from each row's terminal to each cell, for cell currents (batch, rows, columns)."""
        if self.columns <= _DENSE:
            return (i.reshape(-1, self.columns) @ self._row.impedance).reshape(i.shape)
        drop = np.empty_like(i)
        np.cumsum(i[..., ::-1], axis=-1, out=drop[..., ::-1])
        at_end = self.row_end * drop[..., 0]
        drop *= self.r_row
        drop[..., 0] += at_end
        return np.cumsum(drop, axis=-1, out=drop)

    def column_drop(self, i: Floats) -> Floats:
        """Volts from each cell to its column's terminal."""
        if self.rows <= _DENSE:
            return self._column_impedance @ i
        drop = i.copy()
        rows = list(drop.swapaxes(0, 1))
        _accumulate(rows)
        at_end = self.column_end * rows[-1]
        drop *= self.r_col
        rows[-1] += at_end
        _accumulate(rows[::-1])
        return drop

    def drop(self, i: Floats) -> Floats:
        """Z i: the volts that each cell loses."""
        lost = self.row_drop(i)
        lost += self.column_drop(i)
        return lost

    def currents(self, g: Floats, source: Floats, tolerance: float, limit: int) -> Floats:
        """Solve (1 + g Z) i = source for arrays (batch, rows, columns), in at most `limit` steps.

        Args:
            tolerance: the error allowed in a line's total current, as a share of the largest.
        """
        if not self:
            return source
        precondition, stiffest = self._preconditioner(float(g.mean())), g.max()
        down, along = np.ones(self.rows), np.ones(self.columns)
        i, residual, scratch = np.zeros_like(source), source.copy(), np.empty_like(source)
        # The system is symmetric in the inner product that Z defines.
        guess = direction = precondition(residual)
        lost = self.drop(direction)
        size = _dot(residual, lost)
        for _ in range(limit):
            # Lines' totals are small differences in a large array, so they set the goal, unless
            # they cancel down to rounding.
            totals = np.minimum(np.abs(down @ i).max(axis=1), np.abs(i @ along).max(axis=1))
            goal = tolerance**2 * np.maximum(totals[:, None, None] ** 2, 1e-6 * _dot(i, i))
            if not np.isfinite(size).all():
                break
            if not (going := size * stiffest * max(self.rows, self.columns) > goal).any():
                return i + guess
            image = np.multiply(g, lost, out=scratch)
            image += direction
            step = np.divide(size, _dot(lost, image), out=np.zeros_like(size), where=going)
            residual -= np.multiply(step, image, out=scratch)
            i += np.multiply(step, direction, out=scratch)
            guess = precondition(residual)
            guess_lost, previous = self.drop(guess), size
            size = _dot(residual, guess_lost)
            keep = np.divide(size, previous, out=np.zeros_like(size), where=going)
            for kept, new in ((direction, guess), (lost, guess_lost)):
                kept *= keep
                kept += new
        raise SimulationError(f"the cell currents did not converge in {limit} iterations")

    def _preconditioner(self, mean: float) -> Callable[[Floats], Floats]:
        """(1 + mean · Z)⁻¹, as the identity plus a correction in the smoothest modes."""
        (along, along_ohms), down, down_ohms = (
            self._row.modes,
            self._column_modes,
            self._column.modes[1],
        )
        across, high = (int((mean * ohms > _NEGLIGIBLE).sum()) for ohms in (along_ohms, down_ohms))
        smooth_along, smooth_down = along[:, :across].copy(), down[:, :high].copy()
        tall = 1 / (1 + mean * (down_ohms[:, None] + along_ohms[:across])) - 1
        wide = 1 / (1 + mean * (down_ohms[:high, None] + along_ohms)) - 1
        wide[:, :across] = 0

        def precondition(x: Floats) -> Floats:
            left, right = (
                np.empty((len(x), self.rows, across + high)),
                np.empty((len(x), across + high, self.columns)),
            )
            left[..., :across] = down @ (tall * (down.T @ (x @ smooth_along)))
            right[:, across:] = (wide * (smooth_down.T @ x @ along)) @ along.T
            left[..., across:], right[:, :across] = smooth_down, smooth_along.T
            corrected = left @ right
            corrected += x
            return corrected

        return precondition


def _accumulate(rows: list[Floats]) -> None:
    """Running sums in place. `np.cumsum` would walk down each column, against the cache."""
    for above, row in pairwise(rows):
        row += above


def _dot(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))[:, None, None]
