"""The volts on a convolution's rows, without a copy of them for each position."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crossbar.arrays.solvers.kernels.library import Pool, run_kernel
from crossbar.numeric import Floats, Ints


@dataclass(frozen=True, eq=False)
class Gathered:
    """It stands for an array (rows, examples · positions).

    A row at a position is wired to the node `table[row, position]` + `offsets[row]`.

    Attributes:
        nodes: (examples, nodes), in single or double precision.
        table: (rows, positions); or (1, positions) for all the rows, as in a padded picture.
        offsets: (rows,).
    """

    nodes: np.ndarray
    table: NDArray[np.int32]
    offsets: NDArray[np.int32]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets), len(self.nodes) * self.table.shape[1]

    def __getitem__(self, rows: slice | Ints) -> Self:
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        table = self.table if len(self.table) == 1 else self.table[rows]
        return replace(self, table=table, offsets=self.offsets[rows])

    def written_out(self) -> np.ndarray:
        wired_to = self.table + self.offsets[:, None]
        return np.take(self.nodes, wired_to, axis=1).swapaxes(0, 1).reshape(self.shape)

    def columns(self, reads: Ints) -> Floats:
        """(rows, those reads)."""
        examples, positions = np.divmod(reads, self.table.shape[1])
        return self.nodes[examples, self.table[:, positions] + self.offsets[:, None]].astype(float)

    def times(self, matrix: np.ndarray, squares: bool, pool: Pool) -> np.ndarray:
        """The matrix times the values or their squares. One more column is taken as a constant."""
        rows, reads = self.shape
        assert matrix.shape[1] in (rows, rows + 1)
        assert (self.table.max(axis=1) + self.offsets).max() < self.nodes.shape[1]
        nodes = np.ascontiguousarray(self.nodes)
        table = np.ascontiguousarray(self.table, dtype=np.int32)
        matrix = np.ascontiguousarray(matrix, dtype=nodes.dtype)
        product = np.empty((len(matrix), reads), dtype=nodes.dtype)
        positions = table.shape[1]
        step = 0 if len(table) == 1 else positions
        wiring = (table, step, np.ascontiguousarray(self.offsets), rows, positions)
        patches = (nodes, *nodes.shape, *wiring, int(squares))
        name = f"multiply_{nodes.dtype.name}_patches"
        run_kernel(name, *patches, matrix, *matrix.shape, product, pool=pool)
        return product
