"""The voltage across every cell of a wired array, by conjugate gradients in the wires' modes.

With d the voltage lost at each cell and Z the wires' impedance, d = Z(g ∘ (v − d)), so
(Z⁻¹ + g) d = g ∘ v. Z is diagonal in the sine modes of the row and column chains, and the same
operator with the mean conductance is the preconditioner.
"""

import numpy as np

from crossbar.errors import SimulationError
from crossbar.numeric import Floats

_TOLERANCE = 1e-13
_MAX_ITERATIONS = 5000


def _chain(length: int) -> tuple[Floats, Floats]:
    """Modes (node, mode) and eigenvalues of unit resistors fed at node 0 and open at the end."""
    angles = (2 * np.arange(length) + 1) * np.pi / (2 * length + 1)
    modes = np.sin(np.outer(np.arange(1, length + 1), angles)) * 2 / np.sqrt(2 * length + 1)
    return modes, (2 * np.sin(angles / 2)) ** 2


def lost_voltage(g: Floats, applied: Floats, r_row: float, r_col: float) -> Floats:
    """Volts that each cell loses to the wires, (rows, columns).

    Args:
        g: (rows, columns), siemens.
        applied: (rows, columns), the row terminal's voltage less the column terminal's.
    """
    if not (r_row or r_col):
        return np.zeros_like(applied)
    (down, down_values), (along, along_values) = _chain(g.shape[0]), _chain(g.shape[1])
    down = np.ascontiguousarray(down[::-1])  # a column is fed from its last row
    stiffness = 1 / (r_row / along_values + r_col / down_values[:, None])
    preconditioner = 1 / (stiffness + g.mean())
    residual = down.T @ (g * applied) @ along
    lost, direction = np.zeros_like(residual), preconditioner * residual
    size = np.vdot(residual, direction)
    goal = _TOLERANCE**2 * size
    for _ in range(_MAX_ITERATIONS):
        if size <= goal:
            return down @ lost @ along.T
        image = stiffness * direction + down.T @ (g * (down @ direction @ along.T)) @ along
        step = size / np.vdot(direction, image)
        lost += step * direction
        residual -= step * image
        correction, previous = preconditioner * residual, size
        size = np.vdot(residual, correction)
        direction = correction + size / previous * direction
    raise SimulationError(f"the cell voltages did not converge in {_MAX_ITERATIONS} iterations")
