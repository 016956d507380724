"""Wired arrays solved exactly by marching down their rows, with the gradient of that.

A column's far end is open, so its current there is known, and only its voltage is not. Suppose
those voltages. The first row is then a ladder, whose cells' currents join the columns, and Ohm's
law gives the columns' voltages at the next row, and so on down to the terminals.

One such solution is marched for each column, from the identity, with the rows' terminals at 0 V.
If A holds the amperes that leave the rows and E the volts that the columns' terminals come to,
then by reciprocity the transfer matrix is A E⁻¹. Solutions grow as exp(rows · √(g r)), so after
each *stage* of rows the march divides by E and starts again from the identity.

That also gives the columns' admittance. So for any volts on the terminals, both the volts and the
amperes of the columns are then known at the bottom, and a march back *up* finds all that is inside.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import acosh, ceil
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.compiled_steps import CompiledSteps
from crossbar.arrays.solvers.steps import Solutions, Steps
from crossbar.numeric import Floats
from crossbar.tensors import Array, extremes, is_on_cpu, like, namespace, without_gradient

_MOST_GROWTH = {32: 3.5, 64: 8.0}
"""By the bits of a number, the logarithm of what solutions may grow by in one stage."""
_HEAVY_END = 0.5
"""Column ends of so many times a whole column's resistance to the rows are a stage of their own."""
_WORST_CONDITION = {32: 16.0, 64: 1e4}
_MOST_QUICK_STAGES = 4
_WIDE = 1.25
"""With so many columns for each row, it pays to copy an array in order to turn it."""


@dataclass(frozen=True, eq=False)
class Resistances:
    """The ohms of some arrays' lines.

    Attributes:
        r_row, r_col: of each segment.
        row_ends, column_ends: in series with each terminal, (arrays or 1, lines or 1).
    """

    r_row: float
    r_col: float
    row_ends: Floats
    column_ends: Floats

    @classmethod
    def even(cls, r_row: float, r_col: float, row_end: float, column_end: float) -> "Resistances":
        """With the same ohms at all the terminals of a side."""
        return cls(r_row, r_col, np.full((1, 1), row_end), np.full((1, 1), column_end))


class Terminals(NamedTuple):
    """Volts or amperes at the terminals, each (arrays, lines, cases); None where there are none."""

    rows: Array = None
    columns: Array = None


GROUNDED = Terminals()
EACH_LINE = object()
"""In place of a side's volts: one volt on each of its lines in turn, which gives its admittance."""
Solver = Callable[[Array, Resistances, Terminals], tuple[Array, Terminals]]
"""See `solve_arrays`."""


def _march_alone(g: Array, ohms: Resistances, volts: Terminals) -> tuple[Array, Terminals]:
    return March(g, ohms, CompiledSteps() if is_on_cpu(g) else Steps()).solve(volts)


def solve_arrays(
    g: Array, ohms: Resistances, volts: Terminals = GROUNDED, march: Solver = _march_alone
) -> tuple[Array, Terminals]:
    """The transfer matrices of some arrays, and what they draw from the terminals of each side.

    Args:
        g: (arrays, rows, columns), siemens, in single or double precision.
        volts: for one side or both. Each side's are applied while the other is at 0 V.
        march: solves the arrays as they stand; by default with no gradient.

    Returns:
        The amperes out of each column for a volt on each row, shaped as `g`; and the amperes that
        enter each side under its own volts.
    """
    xp = namespace(g)
    _, rows, columns = g.shape
    if g.dtype != xp.float64 and _condition(g, ohms) > _WORST_CONDITION[32]:
        doubled = _each(lambda values: xp.astype(values, xp.float64), volts)
        transfer, amperes = solve_arrays(xp.astype(g, xp.float64), ohms, doubled, march)
        return xp.astype(transfer, g.dtype), _each(lambda each: xp.astype(each, g.dtype), amperes)
    # The work grows with the columns squared. A square array is taken as it is `laid_out`.
    if columns < rows or (columns < _WIDE * rows and xp is np):
        return march(g, ohms, volts)

    # The corner between the two sides' terminals stays in its place.
    ends = (ohms.column_ends[:, ::-1].copy(), ohms.row_ends[:, ::-1].copy())
    turned_ohms = Resistances(ohms.r_col, ohms.r_row, *ends)
    turned_volts = _each(lambda side: xp.flip(side, axis=1), Terminals(*volts[::-1]))
    transfer, amperes = march(xp.flip(g.mT, axis=(1, 2)), turned_ohms, turned_volts)
    by_side = (
        None if given is None else xp.flip(side, axis=(1, 2) if given is EACH_LINE else 1)
        for given, side in zip(volts, amperes[::-1], strict=True)
    )
    return xp.flip(transfer.mT, axis=(1, 2)), Terminals(*by_side)


def _on_each_line(g: Array, axis: int) -> Array:
    """The volts that `EACH_LINE` stands for, (arrays, lines, lines)."""
    xp = namespace(g)
    lines = g.shape[axis]
    return xp.broadcast_to(xp.eye(lines, dtype=g.dtype, device=g.device), (len(g), lines, lines))


def _each(change: Callable[[Array], Array], at_terminals: Terminals) -> Terminals:
    return Terminals(
        *(side if side is None or side is EACH_LINE else change(side) for side in at_terminals)
    )


def _condition(g: Array, ohms: Resistances) -> float:
    """About the factor by which rounding errors grow, as they do where both sides nearly float."""
    _, rows, columns = g.shape
    _, g_max = extremes(without_gradient(g))
    row_load = g_max * columns * (ohms.row_ends.max() + ohms.r_row * columns / 2)
    column_load = g_max * rows * (ohms.column_ends.max() + ohms.r_col * rows / 2)
    return float(min(row_load, column_load))


def beats_reduction(g: Floats, ohms: Resistances) -> bool:
    """Whether a march in double precision is quicker for these arrays, and exact to 1e-11."""
    _, g_max = extremes(g)
    segment = max(ohms.r_row, ohms.r_col)
    is_quicker = len(stages_of(max(g.shape[1:]), segment, g_max)) <= _MOST_QUICK_STAGES
    return is_quicker and g_max * segment <= 1 and _condition(g, ohms) <= _WORST_CONDITION[64]


def stages_of(rows: int, r_col: float, g_max: float, bits: int = 64) -> list[range]:
    """The rows between the restarts of a march, in numbers of so many bits."""
    growth = rows * acosh(1 + g_max * r_col / 2)
    length = ceil(rows / max(ceil(min(growth / _MOST_GROWTH[bits], rows)), 1))
    return [range(start, min(start + length, rows)) for start in range(0, rows, length)]


class Stage(NamedTuple):
    """The arrays down to the end of some rows, for a volt on each column there.

    Attributes:
        ends: (arrays or 1, columns or 1, 1), any ohms at the columns' terminals that it includes.
        transfer: (arrays, all the rows so far, columns), the amperes that leave those rows.
        admittance: (arrays, columns, columns), the amperes that enter the columns; None in the
            last stage if nothing needs it.
    """

    rows: range
    ends: Array
    transfer: Array
    admittance: Array


class March:
    """Some arrays, (arrays, rows, columns), as they stand.

    Args:
        for_gradient: keep what `gradient` needs.
    """

    def __init__(
        self, g: Array, ohms: Resistances, steps: Steps, for_gradient: bool = False
    ) -> None:
        arrays, rows, _ = g.shape
        self._xp = xp = namespace(g)
        self._steps = steps
        self._for_gradient = for_gradient
        row_ends = like(np.broadcast_to(ohms.row_ends, (arrays, rows)), g)
        self._ladders = steps.ladders(g, row_ends, ohms.r_row, ohms.r_col)
        self._column_ends = like(ohms.column_ends[..., None], g) if ohms.column_ends.any() else None
        self._identity = _on_each_line(g, axis=2)
        _, g_max = extremes(without_gradient(g))
        self._plan = stages_of(rows, ohms.r_col, g_max, xp.finfo(g.dtype).bits)
        if g_max * rows * ohms.column_ends.max() > _HEAVY_END:
            self._plan.append(range(rows, rows))
        self._stages: list[Stage] = []

    def solve(self, volts: Terminals) -> tuple[Array, Terminals]:
        """As `solve_arrays`."""
        volts = self._written_out(volts)
        goes_up = self._for_gradient or volts.rows is not None
        for stage in self._down(wants_admittance=self._for_gradient or volts.columns is not None):
            self._stages = [*self._stages, stage] if goes_up else [stage]
        last = self._stages[-1]
        into_rows = None if volts.rows is None else self._into_rows(volts.rows)
        into_columns = (
            None if volts.columns is None else self._times(last.admittance, volts.columns)
        )
        return last.transfer, Terminals(into_rows, into_columns)

    def gradient(self, volts: Terminals, by_transfer: Array, by_amperes: Terminals) -> Array:
        """The gradient for the cells, from those for what `solve` gave for these volts.

        If volts a and b on the terminals put u and w across a cell, then a · (the amperes that
        enter under b) changes by u w for each siemens of that cell.
        """
        volts = self._written_out(volts)
        on_columns = None
        if by_amperes.columns is not None:
            on_columns = self._steps.product(volts.columns, by_amperes.columns.mT)
        each_column = Terminals(columns=self._identity)
        gradient = self._products(each_column, Terminals(-by_transfer, on_columns))
        if by_amperes.rows is not None:
            gradient = gradient + self._products(Terminals(volts.rows), Terminals(by_amperes.rows))
        return gradient

    def _written_out(self, volts: Terminals) -> Terminals:
        rows, columns = volts
        if rows is EACH_LINE:
            rows = _on_each_line(self._ladders.g, axis=1)
        return Terminals(rows, self._identity if columns is EACH_LINE else columns)

    def _down(self, wants_admittance: bool) -> Iterator[Stage]:
        xp = self._xp
        transfer = admittance = None
        for rows in self._plan:
            is_last = rows is self._plan[-1]
            parts = [] if transfer is None else [transfer]
            below = Solutions(self._identity, admittance)
            if rows:
                below, outflows = self._steps.march(self._ladders, rows, below)
                parts.append(outflows)
            has_admittance = wants_admittance or not is_last
            if has_admittance:
                parts.append(below.amperes)
            ends = self._column_ends if is_last else None
            at_the_end = below.volts if ends is None else below.volts + ends * below.amperes
            numerators = xp.concat(parts, axis=1) if len(parts) > 1 else parts[0]
            quotients = self._steps.divide(numerators, at_the_end)
            transfer = quotients[:, : rows.stop]
            admittance = quotients[:, rows.stop :] if has_admittance else None
            yield Stage(rows, ends, transfer, admittance)

    def _into_rows(self, drives: Array) -> Array:
        """The amperes that enter the rows under those volts, with the columns' terminals at 0 V."""
        outflows: list[Array] = []
        volts = None
        for stage in reversed(self._stages):
            solutions = self._below_rows(stage, Terminals(drives, volts))
            if stage.rows:
                solutions, own = self._steps.march(self._ladders, stage.rows[::-1], solutions)
                outflows.insert(0, own)
            volts = solutions.volts
        return self._ladders.admittances[..., None] * drives - self._joined(outflows)

    def _products(self, first: Terminals, second: Terminals) -> Array:
        """For each cell, Σ over the cases of its volts under the first times under the second."""
        products: list[Array] = []
        for stage in reversed(self._stages):
            pair = self._below_rows(stage, first), self._below_rows(stage, second)
            if stage.rows:
                pair, own = self._steps.march_pair(self._ladders, stage.rows[::-1], pair)
                products.insert(0, own)
            first = first._replace(columns=pair[0].volts)
            second = second._replace(columns=pair[1].volts)
        return self._joined(products)

    def _below_rows(self, stage: Stage, at_its_end: Terminals) -> Solutions:
        """The solutions with these volts on all the rows, and on the columns at a stage's end.

        Their amperes come from the stage's matrices, which stops rounding errors from growing.
        """
        drives, volts = at_its_end
        pushed: Array = 0.0
        if drives is not None:
            pushed = self._steps.product(stage.transfer.mT, drives[:, : stage.rows.stop])
            drives = drives[:, stage.rows.start : stage.rows.stop]
        if volts is None:
            volts, amperes = self._xp.zeros_like(pushed), -pushed
        else:
            amperes = self._times(stage.admittance, volts) - pushed
        if not stage.rows:  # such heavy ends take nearly all the volts, so subtracting would fail
            loaded = self._identity + stage.ends * self._stages[-2].admittance
            volts = self._steps.divide(volts.mT, loaded.mT).mT + stage.ends * pushed
        elif stage.ends is not None:
            volts = volts - stage.ends * amperes
        return Solutions(volts, amperes, drives)

    def _times(self, matrices: Array, volts: Array) -> Array:
        return matrices if volts is self._identity else self._steps.product(matrices, volts)

    def _joined(self, by_stage: Sequence[Array]) -> Array:
        return by_stage[0] if len(by_stage) == 1 else self._xp.concat(by_stage, axis=1)
