"""Terminal currents for terminal voltages: one interface, three exact methods, and their choice."""

from math import prod
from typing import Protocol

import numpy as np

from crossbar.arrays.cells import MAX_ITERATIONS
from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.model import Side, WiredArray, outflows
from crossbar.errors import SimulationError
from crossbar.numeric import Floats
from crossbar.tensors import is_on_cpu
from crossbar.threads import threaded, threaded_product

_CHUNK_CELLS = 2**15
"""The cells that one thread iterates on at a time."""
_CHUNK_CELLS_ON_A_GPU = 2**22
_USUAL_ITERATIONS = 10
_HEAVIEST_END = 1e3
"""Times the resistance of a line's cells in parallel. Iterating errs by the square of that."""
_FAINT = 1e-3
"""Iterating is exact only beside the currents within the array. Those that leave it may be far
smaller, as when the far row of a tall array is driven and the other rows take nearly all."""


class ArraySolver(Protocol):
    """A way to solve one array."""

    def outflow(self, side: Side, near: Floats, far: Floats) -> Floats:
        """The amperes that leave by the terminals of one side, (batch, lines).

        Args:
            near, far: the volts on those terminals and on the opposite ones, each (batch, lines).
                Either may have a batch of one.
        """


def solver_for(array: WiredArray, equivalent: TerminalEquivalent) -> ArraySolver:
    """The quickest solver for the array. The `equivalent` is used only if that pays."""
    if not is_on_cpu(array.g):
        # Only a layer's reads come here. Their errors count against full scale, so none is faint.
        return IterativeSolver(array)
    resistors_on_both_sides = array.r_end(Side.ROWS) and array.r_end(Side.COLUMNS)
    if array.cell_stack.is_linear and not (array.has_ir_drop or resistors_on_both_sides):
        return PerfectWireSolver(array)
    if array.is_reducible:
        return AdaptiveSolver(array, equivalent)
    return IterativeSolver(array)


class PerfectWireSolver:
    """The closed form for linear cells on lines that are single nodes.

    At most one side may have terminal resistors.
    """

    def __init__(self, array: WiredArray) -> None:
        self._array = array
        self._g = array.cell_stack.small_signal(array.g)

    def outflow(self, side: Side, near: Floats, far: Floats) -> Floats:
        # (batch, far lines, near lines)
        g = self._g if side is Side.COLUMNS else self._g.swapaxes(1, 2)
        r_near = self._array.r_end(side)
        r_far = self._array.r_end(side.opposite)
        if r_far:
            # Each far line takes the mean of its source and its neighbours, by their conductances.
            far = (far + r_far * _times(near, g.swapaxes(1, 2))) / (1 + r_far * g.sum(axis=2))
        driven = _times(far, g)
        if not r_near and _is_grounded(near):
            return driven
        load = g.sum(axis=1)
        return (driven - near * load) / (1 + r_near * load)


class MeshSolver:
    """Matrix products with the terminal equivalent. It costs much once, and then little."""

    def __init__(self, array: WiredArray, equivalent: TerminalEquivalent) -> None:
        self._array = array
        self._equivalent = equivalent
        self._ends = array.wires.row_end, array.wires.column_end

    def is_ready(self, near: Floats) -> bool:
        """Whether the costly part of `outflow` has been done."""
        if _is_grounded(near):
            return self._equivalent.has_transfer(*self._ends)
        return self._equivalent.is_reduced

    def outflow(self, side: Side, near: Floats, far: Floats) -> Floats:
        array = self._array
        if _is_grounded(near):
            transfer = self._equivalent.transfer(*self._ends)
            return threaded_product(far, transfer if side is Side.COLUMNS else transfer.T)
        into_near = self._equivalent.mesh(*self._ends)[:, array.terminals(side)]
        driven = threaded_product(far, into_near[array.terminals(side.opposite)])
        return driven + (near @ into_near[array.terminals(side)] - near * into_near.sum(axis=0))


class IterativeSolver:
    """Conjugate gradients on the cells' currents for each input.

    It takes linear cells on any device, and nonlinear ones in NumPy.

    Attributes:
        max_iterations: of one linear solve.
    """

    def __init__(self, array: WiredArray) -> None:
        self._array = array
        self.max_iterations = MAX_ITERATIONS
        # The volts and the outflows as one tuple, so that threads never see half of a change.
        self._last = (np.empty((0, 0)), np.empty((0, 0)))

    def outflow(self, side: Side, near: Floats, far: Floats) -> Floats:
        volts = _all_terminals(side, near, far)
        last_volts, outflow = self._last
        # Both sides are usually asked for in turn.
        if not np.array_equal(volts, last_volts):
            on_cpu = is_on_cpu(self._array.g)
            cells = _CHUNK_CELLS if on_cpu else _CHUNK_CELLS_ON_A_GPU
            size = max(cells // prod(self._array.shape), 1)
            chunks = [slice(start, start + size) for start in range(0, len(volts), size)]
            outflow = np.vstack(threaded(lambda chunk: self._solve(volts, chunk), chunks, on_cpu))
            self._last = (volts, outflow)
        return outflow[:, self._array.terminals(side)].copy()

    def has_answer(self, side: Side, near: Floats, far: Floats) -> bool:
        """Whether these are the volts that were solved last."""
        last_volts, _ = self._last
        if max(len(near), len(far)) != len(last_volts):
            return False
        return np.array_equal(_all_terminals(side, near, far), last_volts)

    def _solve(self, volts: Floats, inputs: slice) -> Floats:
        array = self._array.for_inputs(inputs)
        return outflows(array.cell_currents(volts[inputs], max_iterations=self.max_iterations))


class AdaptiveSolver:
    """Iterates until that has cost as much as a reduction would, and then uses the mesh."""

    def __init__(self, array: WiredArray, equivalent: TerminalEquivalent) -> None:
        self._iterative = IterativeSolver(array)
        self._mesh = MeshSolver(array, equivalent)
        self._cells = array.g.size
        # Costs are measured nanoseconds, of which only the ratios matter.
        self._budget = self._cells * (100 + min(array.shape)) + 20 * sum(array.shape) ** 2
        ends = max(array.r_end(side) * array.shape[side.opposite] for side in Side)
        if ends and ends * array.g.max() > _HEAVIEST_END:
            self._budget = 0

    def outflow(self, side: Side, near: Floats, far: Floats) -> Floats:
        if not self._mesh.is_ready(near) and self._afford_iterating(side, near, far):
            try:
                outflow = self._iterative.outflow(side, near, far)
                if not _is_faint(outflow, self._iterative.outflow(side.opposite, far, near)):
                    return outflow
            except SimulationError:
                pass  # it has run out of its budget, and the mesh always has an answer
        return self._mesh.outflow(side, near, far)

    def _afford_iterating(self, side: Side, near: Floats, far: Floats) -> bool:
        """Take the usual cost of this batch from the budget, if that is enough for it."""
        if self._iterative.has_answer(side, near, far):
            return True
        one_iteration = 8 * max(len(near), len(far)) * self._cells + 20_000
        affordable = self._budget // one_iteration
        if affordable < _USUAL_ITERATIONS:
            return False
        self._iterative.max_iterations = affordable
        self._budget -= _USUAL_ITERATIONS * one_iteration
        return True


def _is_faint(outflow: Floats, opposite: Floats) -> bool:
    """Whether any input's currents on one side are lost in the error of those on the other."""
    return bool((np.abs(outflow).max(axis=1) < _FAINT * np.linalg.norm(opposite, axis=1)).any())


def _all_terminals(side: Side, near: Floats, far: Floats) -> Floats:
    """The volts of both sides as one array, (batch, terminals)."""
    batch = max(len(near), len(far))
    rows_first = (near, far) if side is Side.ROWS else (far, near)
    return np.hstack([np.broadcast_to(volts, (batch, volts.shape[1])) for volts in rows_first])


def _is_grounded(volts: Floats) -> bool:
    return len(volts) == 1 and not volts.any()


def _times(volts: Floats, g: Floats) -> Floats:
    """Volts (batch, lines) times one matrix (1, lines, others), or times one each."""
    return volts @ g[0] if len(g) == 1 else (volts[:, None] @ g)[:, 0]
