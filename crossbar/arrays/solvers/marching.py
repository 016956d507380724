"""Wired arrays solved exactly by marching down their rows, with the gradient of that.

A column's far end is open, so its current there is known, and only its voltage is not. Suppose
those voltages. The first row is then a ladder, whose cells' currents join the columns, and Ohm's
law gives the columns' voltages at the next row, and so on down to the terminals.

One such solution is marched for each column, from the identity, with the rows' terminals at 0 V.
If A holds the amperes that leave the rows and E the volts that the columns' terminals come to,
then by reciprocity the transfer matrix is A E⁻¹. Solutions grow as exp(rows · √(g r)), so after
each *stage* of rows the march divides by E and starts again from the identity.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import acosh, ceil
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.compiled_steps import CompiledSteps
from crossbar.arrays.solvers.steps import Solutions, Steps
from crossbar.numeric import Floats
from crossbar.tensors import Array, like, namespace

_MOST_GROWTH = {32: 3.5, 64: 8.0}
"""By the bits of a number, the logarithm of what solutions may grow by in one stage."""
_HEAVY_END = 0.5
"""Column ends of so many times a whole column's resistance to the rows are a stage of their own."""
_WORST_CONDITION_IN_FLOAT32 = 16.0
_WIDE = 1.25
"""An array with so many columns for each row is turned, as the work grows with columns squared."""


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
Solver = Callable[[Array, Resistances, Terminals], tuple[Array, Terminals]]
"""See `solve_arrays`."""


def _compiled_march(g: Array, ohms: Resistances, volts: Terminals) -> tuple[Array, Terminals]:
    return March(g, ohms, CompiledSteps()).solve(volts)


def solve_arrays(
    g: Array, ohms: Resistances, volts: Terminals = GROUNDED, march: Solver = _compiled_march
) -> tuple[Array, Terminals]:
    """The transfer matrices of some arrays, and what they draw from the terminals of each side.

    Args:
        g: (arrays, rows, columns), siemens, in single or double precision.
        volts: for one side or both. Each side's are applied while the other is at 0 V.
        march: solves the arrays as they stand; by default with the kernels for a CPU.

    Returns:
        The amperes out of each column for a volt on each row, shaped as `g`; and the amperes that
        enter each side under its own volts.
    """
    xp = namespace(g)
    _, rows, columns = g.shape
    if g.dtype != xp.float64 and _condition(g, ohms) > _WORST_CONDITION_IN_FLOAT32:
        doubled = _each(lambda values: xp.astype(values, xp.float64), volts)
        transfer, amperes = solve_arrays(xp.astype(g, xp.float64), ohms, doubled, march)
        return xp.astype(transfer, g.dtype), _each(lambda each: xp.astype(each, g.dtype), amperes)
    if columns < _WIDE * rows:
        return march(g, ohms, volts)

    def turned(at_terminals: Terminals) -> Terminals:
        return _each(lambda values: xp.flip(values, axis=1), Terminals(*at_terminals[::-1]))

    # The corner between the two sides' terminals stays in its place.
    ends = (ohms.column_ends[:, ::-1].copy(), ohms.row_ends[:, ::-1].copy())
    turned_ohms = Resistances(ohms.r_col, ohms.r_row, *ends)
    transfer, amperes = march(xp.flip(g.mT, axis=(1, 2)), turned_ohms, turned(volts))
    return xp.flip(transfer.mT, axis=(1, 2)), turned(amperes)


def _each(change: Callable[[Array], Array], at_terminals: Terminals) -> Terminals:
    return Terminals(*(None if side is None else change(side) for side in at_terminals))


def _condition(g: Array, ohms: Resistances) -> float:
    """About the factor by which rounding errors grow, as they do where both sides nearly float."""
    _, rows, columns = g.shape
    g_max = g.max().item()
    row_load = g_max * columns * (ohms.row_ends.max() + ohms.r_row * columns / 2)
    column_load = g_max * rows * (ohms.column_ends.max() + ohms.r_col * rows / 2)
    return float(min(row_load, column_load))


def stages_of(rows: int, r_col: float, g_max: float, bits: int = 64) -> list[range]:
    """The rows between the restarts of a march, in numbers of so many bits."""
    growth = rows * acosh(1 + g_max * r_col / 2)
    length = ceil(rows / max(ceil(min(growth / _MOST_GROWTH[bits], rows)), 1))
    return [range(start, min(start + length, rows)) for start in range(0, rows, length)]


class Stage(NamedTuple):
    """The arrays down to the end of some rows, for a volt on each column there.

    Attributes:
        ends: whether it includes the ohms at the columns' terminals.
        tops: (arrays, columns, columns), the columns' volts at the first of its rows.
        admittance: the same shape; the amperes that enter the columns. It may be None for the
            last stage.
    """

    rows: range
    ends: bool
    tops: Array
    admittance: Array | None


class March:
    """Some arrays, (arrays, rows, columns), as they stand.

    Args:
        keeps_stages: for `gradient`, which needs two square matrices from each.
    """

    def __init__(
        self, g: Array, ohms: Resistances, steps: Steps, keeps_stages: bool = False
    ) -> None:
        arrays, rows, _ = g.shape
        self._xp = namespace(g)
        self._steps = steps
        row_ends = like(np.broadcast_to(ohms.row_ends, (arrays, rows)), g)
        self._ladders = steps.ladders(g, row_ends, ohms.r_row, ohms.r_col)
        self._column_ends = like(ohms.column_ends[..., None], g) if ohms.column_ends.any() else None
        g_max = g.max().item()
        self._plan = stages_of(rows, ohms.r_col, g_max, self._xp.finfo(g.dtype).bits)
        if g_max * rows * ohms.column_ends.max() > _HEAVY_END:
            self._plan.append(range(rows, rows))
        self._stages: list[Stage] | None = [] if keeps_stages else None

    def solve(self, volts: Terminals) -> tuple[Array, Terminals]:
        """As `solve_arrays`."""
        xp = self._xp
        product = self._steps.product
        into_rows = carried = None
        for stage, transfer in self._marched(volts.columns is not None):
            if self._stages is not None:
                self._stages.append(stage)
            if volts.rows is not None:
                missed, carried, outflows = self._driven(stage, volts.rows, carried)
                inflows = (
                    -outflows if into_rows is None else xp.concat([into_rows, -outflows], axis=1)
                )
                into_rows = inflows + product(transfer, missed)
        if volts.rows is not None:
            into_rows = into_rows + self._ladders.admittances[..., None] * volts.rows
        into_columns = None if volts.columns is None else product(stage.admittance, volts.columns)
        return transfer, Terminals(into_rows, into_columns)

    def gradient(self, volts: Terminals, by_transfer: Array, by_amperes: Terminals) -> Array:
        """The gradient for the cells, from those for what `solve` gave for these volts.

        If volts a and b on the terminals put u and w across a cell, then a · (the amperes that
        enter under b) changes by u w for each siemens of that cell.
        """
        on_columns = None
        if by_amperes.columns is not None:
            on_columns = self._steps.product(volts.columns, by_amperes.columns.mT)
        each_column = self._starts(None)
        gradient = self._products(each_column, self._starts(Terminals(-by_transfer, on_columns)))
        if by_amperes.rows is not None:
            sets = (self._starts(Terminals(each)) for each in (volts.rows, by_amperes.rows))
            gradient = gradient + self._products(*sets)
        return gradient

    def _marched(self, wants_admittance: bool) -> Iterator[tuple[Stage, Array]]:
        """Each stage, with the amperes that leave all the rows so far, (arrays, those, columns)."""
        xp = self._xp
        g = self._ladders.g
        arrays, _, columns = g.shape
        identity = xp.eye(columns, dtype=g.dtype, device=g.device)
        transfer = admittance = None
        for rows in self._plan:
            is_last = rows is self._plan[-1]
            volts = xp.asarray(xp.broadcast_to(identity, (arrays, columns, columns)), copy=True)
            # Adding zero makes the copy that a kernel may overwrite.
            amperes = xp.zeros_like(volts) if admittance is None else admittance + 0
            below, outflows = self._cross(rows, is_last, Solutions(volts, amperes))
            parts = [outflows] if transfer is None else [transfer, outflows]
            has_admittance = wants_admittance or not is_last
            if has_admittance:
                parts.append(below.amperes)
            numerators = xp.concat(parts, axis=1) if len(parts) > 1 else outflows
            quotients, tops = self._steps.divide(numerators, below.volts)
            transfer = quotients[:, : rows.stop]
            admittance = quotients[:, rows.stop :] if has_admittance else None
            yield Stage(rows, is_last, tops, admittance), transfer

    def _cross(self, rows: range, ends: bool, start: Solutions) -> tuple[Solutions, Array]:
        """What `Steps.march` gives, and then beyond any column ends."""
        below, outflows = start, start.volts[:, :0]
        if rows:
            below, outflows = self._steps.march(self._ladders, rows, start)
        if ends and self._column_ends is not None:
            below = below._replace(volts=below.volts + self._column_ends * below.amperes)
        return below, outflows

    def _driven(self, stage: Stage, drives: Array, carried: Array | None) -> tuple[Array, ...]:
        """March with volts on the rows' terminals, from columns at 0 V that carry some amperes.

        Returns:
            The volts by which the columns miss 0 V at the stage's end; the amperes that they would
            carry if they were held at 0 V there; and the rows' outflows.
        """
        g = self._ladders.g
        shape = (len(g), g.shape[2], drives.shape[2])
        volts = self._xp.zeros(shape, dtype=g.dtype, device=g.device)
        amperes = self._xp.zeros_like(volts) if carried is None else carried + 0
        start = Solutions(volts, amperes, drives[:, stage.rows.start : stage.rows.stop])
        below, outflows = self._cross(stage.rows, stage.ends, start)
        if not stage.ends:
            carried = below.amperes - self._steps.product(stage.admittance, below.volts)
        return below.volts, carried, outflows

    def _starts(self, volts: Terminals | None) -> list[Solutions]:
        """The true solutions at the top of each stage; for None, with a volt on each column."""
        stages = self._stages
        assert stages, "it has been solved, and keeps its stages"
        product = self._steps.product
        drives, below = volts or GROUNDED
        carried: list[Array] = [None] * (len(stages) + 1)
        missed: list[Array] = [None] * len(stages)
        if drives is not None:
            for index, stage in enumerate(stages):
                missed[index], carried[index + 1], _ = self._driven(stage, drives, carried[index])
        starts = []
        for index, (rows, _, tops, _) in reversed(list(enumerate(stages))):
            if drives is not None:
                below = -missed[index] if below is None else below - missed[index]
            below = tops if below is None else product(tops, below)
            if index:
                amperes = product(stages[index - 1].admittance, below)
            else:
                amperes = self._xp.zeros_like(below)
            if carried[index] is not None:
                amperes = amperes + carried[index]
            own_drives = None if drives is None else drives[:, rows.start : rows.stop]
            starts.append(Solutions(below, amperes, own_drives))
        return starts[::-1]

    def _products(self, first: Sequence[Solutions], second: Sequence[Solutions]) -> Array:
        by_stage = [
            self._steps.march_pairs(self._ladders, rows, *both)
            for rows, *both in zip(self._plan, first, second, strict=True)
            if rows
        ]
        return by_stage[0] if len(by_stage) == 1 else self._xp.concat(by_stage, axis=1)
