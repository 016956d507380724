"""The terminal equivalent of a linear array: a mesh of resistors between its terminals alone."""

from collections.abc import Iterable

import numpy as np

from crossbar.arrays.model import WiredArray
from crossbar.arrays.solvers.marching import Resistances, beats_reduction, solve_arrays
from crossbar.arrays.solvers.modes import Wires
from crossbar.arrays.solvers.reduction import behind_ends, terminal_conductances
from crossbar.numeric import Floats
from crossbar.tensors import sealed

_BATCH_CELLS = 2**19


class TerminalEquivalent:
    """The mesh of one array, worked out when it is first needed and then kept.

    The reduction is costly and leaves out the terminal resistors, so all that use the array share
    this, whichever resistors they put in series with it.
    """

    def __init__(self, array: WiredArray) -> None:
        self._array = array
        self._bare_mesh: Floats | None = None
        self._meshes: dict[tuple[float, float], Floats] = {}
        self._transfers: dict[tuple[float, float], Floats] = {}

    @property
    def is_reduced(self) -> bool:
        """Whether the costly part has been done."""
        return self._bare_mesh is not None

    def has_transfer(self, row_end: float, column_end: float) -> bool:
        """Whether `transfer` has little left to do."""
        return self.is_reduced or (row_end, column_end) in self._transfers

    def transfer(self, row_end: float, column_end: float) -> Floats:
        """The part of the `mesh` from the rows to the columns, which is much cheaper alone."""
        ends = (row_end, column_end)
        if ends not in self._transfers:
            wires = self._array.wires
            g = self._array.linearised().g
            ohms = Resistances.even(wires.r_row, wires.r_col, *ends)
            if not self.is_reduced and beats_reduction(g, ohms):
                (transfer,), _ = solve_arrays(g, ohms)
            else:
                transfer = self.mesh(*ends)[: wires.rows, wires.rows :]
            self._transfers[ends] = sealed(np.ascontiguousarray(transfer))
        return self._transfers[ends]

    def mesh(self, row_end: float = 0.0, column_end: float = 0.0) -> Floats:
        """Siemens between the terminals, (terminals, terminals), behind resistors of these ohms."""
        ends = (row_end, column_end)
        if ends not in self._meshes:
            self.reduce_together([self])
            assert self._bare_mesh is not None
            self._meshes[ends] = sealed(behind_ends(self._bare_mesh, self._array.wires.rows, *ends))
        return self._meshes[ends]

    @staticmethod
    def reduce_together(equivalents: Iterable["TerminalEquivalent"]) -> None:
        """Reduce several arrays now. Batches of like ones go faster than each would alone."""
        alike: dict[Wires, list[TerminalEquivalent]] = {}
        for equivalent in equivalents:
            if not equivalent.is_reduced:
                alike.setdefault(equivalent._array.wires, []).append(equivalent)
        for wires, group in alike.items():
            size = max(_BATCH_CELLS // (wires.rows * wires.columns), 1)
            for start in range(0, len(group), size):
                batch = group[start : start + size]
                g = np.array([each._array.linearised().g[0] for each in batch])
                meshes = terminal_conductances(g, wires.r_row, wires.r_col)
                for equivalent, mesh in zip(batch, meshes, strict=True):
                    equivalent._bare_mesh = mesh
