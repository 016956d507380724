"""The current in every cell of an array, linear or not, with its terminals at given voltages."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.modes import Wires
from crossbar.devices.laws import OHMIC, CurrentLaw, InvertibleLaw
from crossbar.errors import SimulationError
from crossbar.numeric import Floats
from crossbar.tensors import Array

MAX_ITERATIONS = 5000
"""Of the conjugate gradients, in one linear solve."""
_LINEAR_TOLERANCE = 3e-10
"""A bound on the error of the currents. The true error is some thousand times smaller."""
_NEWTON_TOLERANCE = 1e-11
_MAX_NEWTON_STEPS = 200
_MAX_HALVINGS = 60


class Selector(NamedTuple):
    """A fixed nonlinear device in series with a cell, with its conductance at 0 V in siemens."""

    law: InvertibleLaw
    g: float


class CellStates(NamedTuple):
    """Every cell's stack at some point of its law, each (batch, rows, columns).

    Attributes:
        unknown: what Newton's method moves; see `CellStack.at`.
        volts: across the whole stack.
        slope: its differential conductance, in siemens; 0 if the cell is open.
        per_volt: how far `unknown` moves for a volt more across the stack.
    """

    unknown: Floats
    amperes: Floats
    volts: Floats
    slope: Floats
    per_volt: Floats


@dataclass(frozen=True)
class CellStack:
    """What lies between a row and a column: an access switch, a selector and the cell, in series.

    Attributes:
        law: that of the cell.
        r_switch: the on-resistance of the switch, in ohms.
    """

    law: CurrentLaw = OHMIC
    selector: Selector | None = None
    r_switch: float = 0.0

    @property
    def is_linear(self) -> bool:
        return self.law.is_linear and self.selector is None

    def small_signal(self, g: Floats) -> Floats:
        """The conductance of each stack at zero current, for cells of `g` siemens."""
        if not self.law.is_linear:
            g = np.where(g > 0, self.law.small_signal(_without_open_cells(g)), 0)
        r_series = self.r_switch
        if self.selector:
            r_series += 1 / self.selector.g
        return g / (1 + g * r_series) if r_series else g

    def steepest(self, g: Floats, volts: float) -> Floats:
        """An upper bound on each stack's differential conductance within ± `volts`."""
        if self.law.is_linear:
            return g
        return np.where(g > 0, self.law.steepest(_without_open_cells(g), volts), 0)

    def at(self, unknown: Floats, g: Floats) -> CellStates:
        """The stacks, from the one quantity that determines each without a search.

        That is the current if the cell's law can be inverted: the voltages then simply add, and
        nothing overflows however steep the law is. Otherwise it is the cell's own voltage.
        """
        conducts = g > 0
        g = _without_open_cells(g)
        if isinstance(self.law, InvertibleLaw):
            volts, ohms = self.law.voltage(unknown, g)
            series_volts, series_ohms = self.in_series(unknown)
            slope = np.divide(1, ohms + series_ohms, out=np.zeros(volts.shape), where=conducts)
            return CellStates(unknown, unknown, volts + series_volts, slope, slope)
        g = np.broadcast_to(g, unknown.shape)
        amperes = np.where(conducts, self.law.current(unknown, g), 0)
        cell_slope = np.where(conducts, self.law.slope(unknown, g), 0)
        series_volts, series_ohms = self.in_series(amperes)
        cells_share = 1 / (1 + cell_slope * series_ohms)
        slope = cell_slope * cells_share
        return CellStates(unknown, amperes, unknown + series_volts, slope, cells_share)

    def in_series(self, amperes: Floats) -> tuple[Floats | float, Floats | float]:
        """The volts across the switch and the selector, and their differential ohms."""
        volts = self.r_switch * amperes if self.r_switch else 0.0
        if not self.selector:
            return volts, self.r_switch
        selector_volts, selector_ohms = self.selector.law.voltage(
            amperes, np.asarray(self.selector.g)
        )
        return volts + selector_volts, self.r_switch + selector_ohms


def _without_open_cells(g: Floats) -> Floats:
    """A law is never asked about an open cell. Any conductance stands in, and is then ignored."""
    return np.where(g > 0, g, g.max() or 1.0)


def cell_currents(
    stack: CellStack, wires: Wires, g: Array, applied: Array, max_iterations: int = MAX_ITERATIONS
) -> Array:
    """The amperes from row to column in each cell, (batch, rows, columns).

    Args:
        g: (batch or 1, rows, columns), siemens.
        applied: (batch, rows, columns), the row terminal's voltage less the column terminal's.
    """
    if not stack.is_linear:
        return nonlinear_states(stack, wires, g, applied).amperes
    g = stack.small_signal(g)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        return wires.currents(g, g * applied, _LINEAR_TOLERANCE, max_iterations) * (g > 0)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def nonlinear_states(
    stack: CellStack, wires: Wires, g: Floats, applied: Floats, guess: CellStates | None = None
) -> CellStates:
    """Newton's method, until the voltages round each cell's path add up: applied = IR drop + stack.

    Args:
        guess: where to start, such as the answer to a similar question.
    """

    def evaluate(unknown: Floats) -> tuple[CellStates, Floats]:
        """The stacks, and the volts that each one's path has left over."""
        states = stack.at(unknown, g)
        ir_drop = wires.drop(states.amperes) if wires else 0
        return states, np.where(g > 0, applied - ir_drop - states.volts, 0)

    applied_size = _norm(applied)
    start = np.zeros_like(applied) if guess is None else guess.unknown * (applied_size > 0)
    states, residual = evaluate(start)
    for _ in range(_MAX_NEWTON_STEPS):
        error = _norm(residual)
        if not np.isfinite(error).all():
            break
        unconverged = error > _NEWTON_TOLERANCE * applied_size
        if not unconverged.any():
            return states
        # Far from the answer a rough linear solve serves as well as an exact one.
        accuracy = np.clip((error / applied_size)[unconverged].min(), 1e-5, 1e-2)
        step = (
            _voltage_step(wires, states.slope, residual, accuracy) * states.per_volt * unconverged
        )
        unknown = states.unknown
        for _ in range(_MAX_HALVINGS):
            states, residual = evaluate(unknown + step)
            overshoots = unconverged & ~(_norm(residual) <= error)
            if not overshoots.any():
                break
            step = np.where(overshoots, step / 2, step)
    raise SimulationError(
        "the nonlinear cells did not converge; are the voltages far above v0, or beyond the range "
        "of the device's law?"
    )


def _voltage_step(wires: Wires, slope: Floats, residual: Floats, accuracy: float) -> Floats:
    """The volts that each stack takes of the residual, if it keeps its present slope."""
    if not wires:
        return residual
    amperes = wires.currents(slope, slope * residual, accuracy, MAX_ITERATIONS)
    # The solve's error is spread over all cells, and would be many volts in one that barely
    # conducts. Such a cell takes what the wires leave.
    is_weak = slope <= 0.01 * slope.mean()
    if not is_weak.any():
        return amperes / slope
    return np.where(is_weak, residual - wires.drop(amperes), amperes / slope)


def _norm(values: Floats) -> Floats:
    """The Euclidean norm over the cells of each array, (batch, 1, 1)."""
    return np.sqrt(np.square(values).sum(axis=(1, 2), keepdims=True))
