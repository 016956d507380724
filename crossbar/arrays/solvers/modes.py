"""The IR drop of an array as a linear operator, and conjugate gradients in the wires' modes.

Cell currents i cause the IR drop Z i in the word lines (rows) and bit lines (columns). So with
cell conductances g, (1 + g Z) i = s, where s are the currents that would flow with perfect wires.

A line's modes are the eigenvectors of its impedance matrix, and Z is diagonal in the products of
a row's and a column's modes. So the same system with the mean conductance in every cell is easy
to invert, and it is the preconditioner. Only the few smoothest modes have enough impedance to
need it, so an iteration costs little more than a pass over the cells. `kernels/iteration.c` does
the iterating on a CPU. On any other device, plain array code does it with all the modes.
"""

import ctypes
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.errors import SimulationError
from crossbar.numeric import Floats
from crossbar.tensors import Array, is_on_cpu, like, namespace

_DENSE_LENGTH = 160
"""Up to this length of line, a matrix product applies Z faster than running sums do."""
_NEGLIGIBLE_MODE = 0.02
"""A mode whose impedance times the mean conductance is below this is not preconditioned."""
_NEGLIGIBLE_END = 1e-3
"""An end resistor up to this share of a segment is left out of the modes."""
_CANCELLED_SQUARED = 1e-6
"""A line's total current has cancelled if its square is below this share of the cells' squares."""


class Modes(NamedTuple):
    """A line's modes from the smoothest, which has the largest impedance, to the roughest.

    Attributes:
        shapes: (mode, node), orthonormal.
        ohms: (mode,), the impedance of each.
    """

    shapes: Floats
    ohms: Floats


class _Lines(ctypes.Structure):
    """A `Line` and its smooth `Modes`, as `kernels/iteration.c` takes them."""

    _fields_ = (
        ("length", ctypes.c_long),
        ("segment", ctypes.c_double),
        ("end", ctypes.c_double),
        ("modes", ctypes.c_long),
        ("shapes", ctypes.c_void_p),
        ("ohms", ctypes.c_void_p),
    )

    def __init__(self, line: "Line", modes: Modes) -> None:
        pointers = (modes.shapes.ctypes.data, modes.ohms.ctypes.data)
        super().__init__(line.length, line.segment, line.end, len(modes.ohms), *pointers)
        self._pointed_to = modes


@dataclass(frozen=True)
class Line:
    """A word line or bit line: a chain of segments behind a resistor, open at its far end.

    Attributes:
        length: its nodes, one after each segment. Node 0 is the nearest to the terminal.
        segment: ohms in each segment.
        end: ohms in series with the terminal.
    """

    length: int
    segment: float
    end: float

    @cached_property
    def impedance(self) -> Floats:
        """(node, node), ohms in the path to the terminal that two nodes share."""
        nodes = np.arange(1, self.length + 1)
        return self.segment * np.minimum.outer(nodes, nodes) + self.end

    def smooth_modes(self, g_mean: float) -> Modes:
        """The eigenvectors of `impedance` that matter beside cells of so many siemens."""
        sum_of_all = self.length * (self.end + self.segment * (self.length + 1) / 2)
        if g_mean * sum_of_all <= _NEGLIGIBLE_MODE:
            return Modes(np.empty((0, self.length)), np.empty(0))
        if self.end > _NEGLIGIBLE_END * self.segment:
            shapes, ohms = self.all_modes
            count = np.count_nonzero(g_mean * ohms > _NEGLIGIBLE_MODE)
            return Modes(shapes[:count], ohms[:count])
        # Without an end resistor each mode is a sine with an odd number of quarter waves.
        nodes = np.arange(1, self.length + 1)
        radians_a_node = np.pi * (2 * nodes - 1) / (2 * self.length + 1)
        ohms = self.segment / (2 * np.sin(radians_a_node / 2)) ** 2
        count = np.count_nonzero(g_mean * ohms > _NEGLIGIBLE_MODE)
        shapes = np.sin(np.outer(radians_a_node[:count], nodes)) / np.sqrt(self.length / 2 + 0.25)
        return Modes(shapes, ohms[:count])

    @cached_property
    def all_modes(self) -> Modes:
        ohms, shapes = np.linalg.eigh(self.impedance)
        # An end resistor alone gives one mode an impedance. The others' ohms are then rounding.
        ohms[ohms < self.length * np.finfo(float).eps * ohms[-1]] = 0
        return Modes(shapes.T[::-1].copy(), ohms[::-1].copy())


@dataclass(frozen=True)
class Wires:
    """The word lines and bit lines of one array. It is false if they have no resistance at all.

    The methods take cell currents `i` in amperes, (batch, rows, columns), and return that shape.

    Attributes:
        r_row, r_col: ohms in each segment of a row and of a column.
        row_end, column_end: ohms in series with the terminal of each row and of each column.
    """

    rows: int
    columns: int
    r_row: float
    r_col: float
    row_end: float
    column_end: float

    def __bool__(self) -> bool:
        return bool(self.r_row or self.r_col or self.row_end or self.column_end)

    @cached_property
    def _word_line(self) -> Line:
        return Line(self.columns, self.r_row, self.row_end)

    @cached_property
    def _bit_line(self) -> Line:
        """Its terminal is at the last row, so its nodes run against the rows' order."""
        line = Line(self.rows, self.r_col, self.column_end)
        # Equal lines are one object, so that their modes are computed once.
        return self._word_line if line == self._word_line else line

    @cached_property
    def _column_impedance(self) -> Floats:
        """The bit line's impedance in the rows' order."""
        return self._bit_line.impedance[::-1, ::-1].copy()

    def row_drop(self, i: Array) -> Array:
        """The IR drop from each row's terminal to each cell, in volts."""
        if self.columns <= _DENSE_LENGTH or not is_on_cpu(i):
            impedance = like(self._word_line.impedance, i)
            return (i.reshape(-1, self.columns) @ impedance).reshape(i.shape)
        # One array holds in turn each segment's current, its voltage, and the sum of those.
        drop = np.empty_like(i)
        np.cumsum(i[..., ::-1], axis=-1, out=drop[..., ::-1])
        end_drop = self.row_end * drop[..., 0]
        drop *= self.r_row
        drop[..., 0] += end_drop
        return np.cumsum(drop, axis=-1, out=drop)

    def column_drop(self, i: Array) -> Array:
        """The IR drop from each cell to its column's terminal, in volts."""
        if self.rows <= _DENSE_LENGTH or not is_on_cpu(i):
            return like(self._column_impedance, i) @ i
        # The same steps as for a row, on views of `drop`.
        drop = i.copy()
        rows = list(drop.swapaxes(0, 1))
        _accumulate(rows)
        end_drop = self.column_end * rows[-1]
        drop *= self.r_col
        rows[-1] += end_drop
        _accumulate(rows[::-1])
        return drop

    def drop(self, i: Array) -> Array:
        """Z i: the volts that each cell loses in its row and its column together."""
        drop = self.row_drop(i)
        drop += self.column_drop(i)
        return drop

    def currents(self, g: Array, source: Array, tolerance: float, limit: int) -> Array:
        """Solve (1 + g Z) i = source for the cell currents, by preconditioned conjugate gradients.

        Args:
            g: (batch or 1, rows, columns), the cells' conductances in siemens.
            source: (batch, rows, columns), the amperes that would flow with perfect wires.
            tolerance: the error allowed in a line's total current, as a share of the largest.
            limit: the iterations after which it raises a `SimulationError`.
        """
        if not self:
            return source
        assert g.shape[1:] == source.shape[1:] == (self.rows, self.columns)
        assert len(g) in (1, len(source))
        if not is_on_cpu(g):
            return self.currents_in_array_api(g, source, tolerance, limit)
        g = np.ascontiguousarray(g, dtype=float)
        g_mean = g.mean(axis=(1, 2))
        lines = (
            _Lines(line, line.smooth_modes(g_mean.max()))
            for line in (self._word_line, self._bit_line)
        )
        conductances = (g, g_mean, g.max(axis=(1, 2)), len(g))
        sources = (np.ascontiguousarray(source, dtype=float), len(source))
        settings = (_NEGLIGIBLE_MODE, tolerance, limit)
        i = np.empty(source.shape)
        run_kernel("cell_currents", *lines, *conductances, *sources, *settings, i, cells=i.size)
        return i

    def currents_in_array_api(self, g: Array, source: Array, tolerance: float, limit: int) -> Array:
        """`currents` without the kernel. The system is symmetric in the inner product a · Z b."""
        xp = namespace(g)
        along_rows, along_columns = self._word_line.all_modes, self._bit_line.all_modes
        row_shapes = like(along_rows.shapes, g)
        column_shapes = like(along_columns.shapes[:, ::-1].copy(), g)
        mode_ohms = like(np.add.outer(along_columns.ohms, along_rows.ohms), g)
        stiffness = 1 + xp.mean(g, axis=(1, 2), keepdims=True) * mode_ohms
        # A large end resistor is applied apart, as its rounding would swamp the segments' drop.
        segments = replace(self, row_end=0, column_end=0)
        row_ohms = like(segments._word_line.impedance, g)
        column_ohms = like(segments._column_impedance, g)

        # The residual's watts times this bound the square of a line's error in amperes.
        error_per_watt = xp.max(g, axis=(1, 2), keepdims=True) * max(self.rows, self.columns)
        residual = source
        i = direction = direction_drop = xp.zeros_like(source)
        power = xp.zeros_like(error_per_watt)
        for _ in range(limit):
            by_mode = column_shapes @ residual @ row_shapes.T
            correction = column_shapes.T @ (by_mode / stiffness) @ row_shapes
            drop = correction @ row_ohms + column_ohms @ correction
            drop += self.row_end * xp.sum(correction, axis=2, keepdims=True)
            drop += self.column_end * xp.sum(correction, axis=1, keepdims=True)
            last_power, power = power, _dots(residual, drop)
            if not xp.all(xp.isfinite(power)):
                break
            best = i + correction
            is_done = xp.abs(power) * error_per_watt <= tolerance**2 * _signal_squared(best)
            if xp.all(is_done):
                return best
            beta = _quotient(power, last_power)
            direction = correction + beta * direction
            direction_drop = drop + beta * direction_drop
            residual_step = direction + g * direction_drop
            curvature = _dots(direction_drop, residual_step)
            alpha = xp.where(is_done, 0.0, _quotient(power, curvature))
            i = i + alpha * direction
            residual = residual - alpha * residual_step
        raise SimulationError("the cell currents did not converge")


def _signal_squared(i: Array) -> Array:
    """The amperes squared that an error is measured against, as in the kernel; (batch, 1, 1).

    Lines' totals are small differences in a large array, so they set it, unless they cancel.
    """
    xp = namespace(i)
    largest_column = xp.max(xp.abs(xp.sum(i, axis=1, keepdims=True)), axis=2, keepdims=True)
    largest_row = xp.max(xp.abs(xp.sum(i, axis=2, keepdims=True)), axis=1, keepdims=True)
    total = xp.minimum(largest_column, largest_row)
    return xp.maximum(total**2, _CANCELLED_SQUARED * _dots(i, i))


def _dots(first: Array, second: Array) -> Array:
    """The inner product over the cells of each array, (batch, 1, 1)."""
    return namespace(first).sum(first * second, axis=(1, 2), keepdims=True)


def _quotient(numerator: Array, denominator: Array) -> Array:
    """It is 0 where there is nothing to divide by: at the start, and in an array that is solved."""
    return numerator / namespace(denominator).where(denominator > 0, denominator, np.inf)


def _accumulate(rows: list[Floats]) -> None:
    """Running sums in place. `np.cumsum` would walk down each column, against the cache."""
    for previous, row in pairwise(rows):
        row += previous
