"""The wires of an array as an operator, and conjugate gradients in their modes.

With d the voltage lost at each cell and Z the wires' impedance, d = Z(s − g ∘ d) for the currents
s that would flow with no loss. Z is diagonal in the modes of a row and of a column, and the same
system with the mean conductance in every cell is the preconditioner.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossbar.errors import SimulationError
from crossbar.numeric import Floats

_MAX_ITERATIONS = 5000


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

    def row_drop(self, i: Floats) -> Floats:
        """Volts from each row's terminal to each cell, for cell currents (..., rows, columns)."""
        carried = np.cumsum(i[..., ::-1], axis=-1)[..., ::-1]
        return self.r_row * np.cumsum(carried, axis=-1) + self.row_end * carried[..., :1]

    def column_drop(self, i: Floats) -> Floats:
        """Volts from each cell to its column's terminal."""
        carried = np.cumsum(i, axis=-2)
        below = np.cumsum(carried[..., ::-1, :], axis=-2)[..., ::-1, :]
        return self.r_col * below + self.column_end * carried[..., -1:, :]

    @cached_property
    def _modes(self) -> tuple[Floats, Floats, Floats]:
        down, down_ohms = _chain(self.rows, self.r_col, self.column_end)
        along, along_ohms = _chain(self.columns, self.r_row, self.row_end)
        # A column is fed from its last row.
        return np.ascontiguousarray(down[::-1]), along, down_ohms[:, None] + along_ohms

    def loss(self, g: Floats, source: Floats, tolerance: float) -> Floats:
        """Solve d = Z(source − g ∘ d), for arrays (batch, rows, columns), to a given residual."""
        if not self:
            return np.zeros_like(source)
        down, along, ohms = self._modes
        # In units of √Z the system is symmetric, and a perfect wire needs no division by zero.
        root = np.sqrt(ohms)
        preconditioner = 1 / (1 + g.mean(axis=(1, 2), keepdims=True) * ohms)
        residual = root * (down.T @ source @ along)
        lost, direction = np.zeros_like(residual), preconditioner * residual
        size = _dot(residual, direction)
        goal = tolerance**2 * size
        for _ in range(_MAX_ITERATIONS):
            if not np.isfinite(size).all():
                break
            if not (going := size > goal).any():
                return down @ (root * lost) @ along.T
            cells = down @ (root * direction) @ along.T
            image = direction + root * (down.T @ (g * cells) @ along)
            step = np.divide(size, _dot(direction, image), out=np.zeros_like(size), where=going)
            lost += step * direction
            residual -= step * image
            correction, previous = preconditioner * residual, size
            size = _dot(residual, correction)
            keep = np.divide(size, previous, out=np.zeros_like(size), where=going)
            direction = correction + keep * direction
        raise SimulationError(f"the cell voltages did not converge in {_MAX_ITERATIONS} iterations")


def _dot(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))[:, None, None]


def _chain(length: int, segment: float, end: float) -> tuple[Floats, Floats]:
    """Modes (node, mode) and their impedances, for a line fed at node 0 and open at its end."""
    nodes = np.arange(1, length + 1)
    if end:
        ohms, modes = np.linalg.eigh(segment * np.minimum.outer(nodes, nodes) + end)
        return modes, np.maximum(ohms, 0)
    angles = (2 * nodes - 1) * np.pi / (2 * length + 1)
    modes = np.sin(np.outer(nodes, angles)) * 2 / np.sqrt(2 * length + 1)
    return modes, segment / (2 * np.sin(angles / 2)) ** 2
