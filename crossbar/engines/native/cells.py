"""The current in every cell of an array, linear or not, with its terminals at given voltages."""

from dataclasses import dataclass

import numpy as np

from crossbar.errors import SimulationError
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats
from crossbar.solvers.modes import Wires

_TOLERANCE = 1e-11
_LINEAR_TOLERANCE = 3e-10
"""A bound on the error of the currents. The true error is some thousand times smaller."""
_MAX_STEPS = 200
MAX_ITERATIONS = 5000


@dataclass(frozen=True)
class CellLaw:
    """A cell, its selector and its access switch in series.

    Their voltages add, so V(I) is explicit where I(V) is not, and it never overflows.
    """

    v0: float | None = None
    selector_i0: float | None = None
    selector_v0: float = 1.0
    r_switch: float = 0.0

    @classmethod
    def of(cls, hardware: Hardware) -> "CellLaw":
        cell, selector = hardware.cell, hardware.selector
        return cls(cell.v0, selector.i0, selector.v0, cell.r_switch)

    @property
    def linear(self) -> bool:
        return self.v0 is None and self.selector_i0 is None

    def small_signal(self, g: Floats) -> Floats:
        """Siemens at zero current."""
        series = self.r_switch + (self.selector_v0 / self.selector_i0 if self.selector_i0 else 0)
        return g / (1 + g * series) if series else g

    def at(self, i: Floats, g: Floats) -> tuple[Floats, Floats]:
        """Volts and differential siemens at currents `i`; both 0 in an open cell."""
        ohms = np.divide(1, g, out=np.zeros(g.shape), where=g > 0)
        volts = i * ohms
        if self.v0:
            x = volts / self.v0
            volts, ohms = self.v0 * np.arcsinh(x), ohms / np.sqrt(1 + x * x)
        if self.selector_i0:
            x = i / self.selector_i0
            volts = volts + self.selector_v0 * np.arcsinh(x)
            ohms = ohms + self.selector_v0 / self.selector_i0 / np.sqrt(1 + x * x)
        if self.r_switch:
            volts, ohms = volts + self.r_switch * i, ohms + self.r_switch
        return volts, np.divide(1, ohms, out=np.zeros(volts.shape), where=g > 0)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def cell_currents(
    law: CellLaw,
    wires: Wires,
    g: Floats,
    applied: Floats,
    start: Floats | None = None,
    limit: int = MAX_ITERATIONS,
) -> Floats:
    """Amperes from row to column, (batch, rows, columns), by Newton's method in the currents.

    Args:
        g: (batch or 1, rows, columns), siemens.
        applied: (batch, rows, columns), the row terminal's voltage less the column terminal's.
        start: a guess, such as the answer to a similar question.
        limit: the most iterations of one linear solve.
    """
    if law.linear:
        g = law.small_signal(g)
        return wires.currents(g, g * applied, _LINEAR_TOLERANCE, limit) * (g > 0)

    def state(i: Floats) -> tuple[Floats, Floats]:
        volts, slope = law.at(i, g)
        lost = wires.drop(i) if wires else 0
        return (applied - lost - volts) * (g > 0), slope

    def size(values: Floats) -> Floats:
        return np.sqrt(np.square(values).sum(axis=(1, 2), keepdims=True))

    i = np.zeros_like(applied) if start is None else start
    (excess, slope), goal = state(i), _TOLERANCE * size(applied)
    for _ in range(_MAX_STEPS):
        norm = size(excess)
        if not np.isfinite(norm).all():
            break
        if not (going := norm > goal).any():
            return np.where(goal > 0, i, 0)
        # Far from the answer a rough linear solve serves as well as an exact one.
        accuracy = np.clip((norm / size(applied).clip(1e-300))[going].min(), 1e-5, 1e-2)
        step = wires.currents(slope, slope * excess, accuracy, limit)
        # Its error is spread over all cells, and would be many volts in one that barely conducts.
        if wires and (weak := slope < 0.01 * slope.mean()).any():
            step = np.where(weak, slope * (excess - wires.drop(step)), step)
        step *= going
        for _ in range(60):
            tried = state(i + step)
            if not (worse := going & (size(tried[0]) > norm)).any():
                break
            step = np.where(worse, step / 2, step)
        i, (excess, slope) = i + step, tried
        i, excess = (np.where(goal > 0, each, 0) for each in (i, excess))
    raise SimulationError("the nonlinear cells did not converge; are the voltages far above v0?")
