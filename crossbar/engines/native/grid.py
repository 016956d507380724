"""An array with its wires and cells, as seen from its terminals."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from crossbar.engines.native.cells import MAX_ITERATIONS, CellLaw, cell_currents
from crossbar.errors import SimulationError
from crossbar.numeric import Floats
from crossbar.solvers.modes import Wires
from crossbar.solvers.reduction import behind_ends, terminal_conductances
from crossbar.solvers.threads import threaded

_CHUNK_CELLS = 2**15
_MAX_STEPS = 100
_USUAL_ITERATIONS = 10
_BATCH_CELLS = 2**19


class Grid:
    """Terminal currents for terminal voltages. The rows' terminals come first.

    Args:
        g: (1, rows, columns) in siemens; or (batch, rows, columns), one array for each input.
    """

    def __init__(self, g: Floats, wires: Wires, law: CellLaw, base: "Grid | None" = None) -> None:
        self.g, self.wires, self.law, self._base = g, wires, law, base
        self.sides = slice(wires.rows), slice(wires.rows, None)
        self.bare_mesh: Floats | None = None
        self._last: tuple[tuple[Floats, Floats], Floats] | None = None
        self._spent = 0

    def with_ends(self, row_end: float, column_end: float) -> "Grid":
        """The same array behind other terminal resistors. They share one reduction."""
        wires = replace(self.wires, row_end=row_end, column_end=column_end)
        return Grid(self.g, wires, self.law, self._base or self)

    @property
    def fixed(self) -> bool:
        """Whether one linear map serves for every input."""
        return self.law.linear and len(self.g) == 1

    @cached_property
    def mesh(self) -> Floats:
        """Small-signal siemens between the terminals, (terminals, terminals)."""
        base = self._base or self
        reduce_together([base])
        assert base.bare_mesh is not None
        wires = self.wires
        return behind_ends(base.bare_mesh, wires.rows, wires.row_end, wires.column_end)

    def outflow(self, v_rows: Floats, v_columns: Floats, side: int) -> Floats:
        """Amperes that leave by the rows (side 0) or the columns (side 1), (batch, lines).

        Either set of voltages, (batch, lines), may have a batch of one.
        """
        wires, volts = self.wires, (v_rows, v_columns)
        ends, near, far = (wires.row_end, wires.column_end), volts[side], volts[1 - side]
        if self.law.linear and not (wires.r_row or wires.r_col or all(ends)):
            g = self.law.small_signal(self.g if side else self.g.swapaxes(1, 2))
            if r_far := ends[1 - side]:
                # With perfect wires, a line behind a resistor is a single node.
                far = (far + r_far * _times(near, g.swapaxes(1, 2))) / (1 + r_far * g.sum(axis=2))
            driven = _times(far, g)
            if not (ends[side] or near.any()) and len(near) == 1:
                return driven
            total = g.sum(axis=1)
            return (driven - near * total) / (1 + ends[side] * total)
        batch = max(len(v_rows), len(v_columns))
        if not self.fixed or (self._base or self).bare_mesh is None:
            # Both sides are usually asked for in turn.
            if self._last and all(map(np.array_equal, self._last[0], volts)):
                return self._last[1][:, self.sides[side]]
            if (found := self._iterated(volts, batch)) is not None:
                self._last = (v_rows.copy(), v_columns.copy()), found
                return found[:, self.sides[side]]
        into = self.mesh[:, self.sides[side]]
        driven = far @ into[self.sides[1 - side]]
        if not near.any() and len(near) == 1:
            return driven
        return driven + (near @ into[self.sides[side]] - near * into.sum(axis=0))

    def _iterated(self, volts: tuple[Floats, Floats], batch: int) -> Floats | None:
        """All the outflows by conjugate gradients; or None, if a reduction is the better buy.

        It is once the iterations for this grid, past and present, would cost more than it does.
        """
        limit, cells = MAX_ITERATIONS, self.g[0].size
        if self.fixed:
            # Measured nanoseconds; only their ratios matter.
            reduction, iteration = (
                cells * (600 + min(self.g.shape[1:])),
                12 * batch * cells + 60_000,
            )
            limit = (reduction - self._spent) // iteration
            if limit < _USUAL_ITERATIONS:
                return None
            self._spent += _USUAL_ITERATIONS * iteration
        v = np.hstack([np.broadcast_to(each, (batch, each.shape[1])) for each in volts])
        size = max(_CHUNK_CELLS // cells, 1)
        chunks = [slice(start, start + size) for start in range(0, batch, size)]
        try:
            return np.vstack(
                threaded(lambda c: _at_terminals(self.cells(v[c], c, limit=limit)), chunks)
            )
        except SimulationError:
            if self.fixed:
                return None
            raise

    def cells(
        self,
        v: Floats,
        which: slice = slice(None),
        start: Floats | None = None,
        limit: int = MAX_ITERATIONS,
    ) -> Floats:
        """Amperes in each cell, (batch, rows, columns), for terminal volts (batch, terminals)."""
        applied = v[:, self.sides[0], None] - v[:, None, self.sides[1]]
        g = self.g if len(self.g) == 1 else self.g[which]
        return cell_currents(self.law, self.wires, g, applied, start, limit)

    def node_volts(self, v: Floats, i: Floats) -> tuple[Floats, Floats]:
        """Volts on the row and on the column at each cell, from terminal volts and cell amperes."""
        rows = v[:, self.sides[0], None] - self.wires.row_drop(i)
        return rows, v[:, None, self.sides[1]] + self.wires.column_drop(i)

    def balanced(self, sources: Floats, siemens: Floats, index: int = 0) -> tuple[Floats, Floats]:
        """Terminal volts and outflows, when some terminals are only loosely tied to their sources.

        Args:
            sources: (terminals,), volts.
            siemens: (terminals,), from each terminal to its source: 0 floats, infinity holds.
            index: which of a batch of arrays.
        """
        free, which = np.isfinite(siemens), slice(index, index + 1)
        g, ties = self.g[0 if len(self.g) == 1 else index], siemens[free]

        def state(v: Floats, guess: Floats | None) -> tuple[Floats, Floats | None, Floats]:
            if self.fixed:
                cells, out = None, v @ self.mesh - v * self.mesh.sum(axis=0)
            else:
                cells = self.cells(v[None], which, guess)
                out = _at_terminals(cells)[0]
            return out, cells, out[free] - ties * (v - sources)[free]

        v, scale = sources.copy(), np.ptp(sources) or 1.0
        out, cells, excess = state(v, None)
        for _ in range(_MAX_STEPS):
            linearised = self
            if cells is not None:
                linearised = Grid(self.law.at(cells, g[None])[1], self.wires, CellLaw())
            mesh = linearised.mesh[free]
            jacobian, step = np.diag(mesh.sum(axis=1) + ties) - mesh[:, free], np.zeros_like(v)
            step[free] = np.linalg.solve(jacobian, excess)
            done = np.abs(step).max() <= 1e-10 * scale
            # The problem is convex, so a step has gone too far only if the excess turns back.
            for _ in range(_MAX_STEPS):
                tried = state(v + step, cells)
                if done or tried[2] @ step[free] >= -0.5 * excess @ step[free]:
                    break
                step /= 2
            else:
                break
            v, (out, cells, excess) = v + step, tried
            if done or self.fixed:
                return v, out
        raise SimulationError(f"the line voltages did not converge in {_MAX_STEPS} Newton steps")


def reduce_together(grids: Iterable[Grid]) -> None:
    """Give grids their meshes, with no terminal resistors, in batches of like ones."""
    alike: dict[Wires, list[Grid]] = {}
    for grid in dict.fromkeys(grids):
        if grid.bare_mesh is None:
            alike.setdefault(grid.wires, []).append(grid)
    for wires, group in alike.items():
        size = max(_BATCH_CELLS // (wires.rows * wires.columns), 1)
        for batch in (group[start : start + size] for start in range(0, len(group), size)):
            g = np.array([grid.law.small_signal(grid.g[0]) for grid in batch])
            for grid, mesh in zip(
                batch, terminal_conductances(g, wires.r_row, wires.r_col), strict=True
            ):
                grid.bare_mesh = mesh


def _times(v: Floats, g: Floats) -> Floats:
    """v (batch, lines) times one matrix (1, lines, others), or times one each."""
    return v @ g[0] if len(g) == 1 else (v[:, None] @ g)[:, 0]


def _at_terminals(cells: Floats) -> Floats:
    return np.hstack([-cells.sum(axis=2), cells.sum(axis=1)])
