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

    Attributes:
        nodes: (examples, nodes), in single or double precision.
        table: (rows, positions), the node that each row is wired to.
    """

    nodes: np.ndarray
    table: NDArray[np.int32]

    @property
    def shape(self) -> tuple[int, int]:
        rows, positions = self.table.shape
        return rows, len(self.nodes) * positions

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(
            self, table=self.table[rows if isinstance(rows, slice) else np.asarray(rows)]
        )

    def written_out(self) -> np.ndarray:
        return np.take(self.nodes, self.table, axis=1).swapaxes(0, 1).reshape(self.shape)

    def columns(self, reads: Ints) -> Floats:
        """(rows, those reads)."""
        examples, positions = np.divmod(reads, self.table.shape[1])
        return self.nodes[examples, self.table[:, positions]].astype(float)

    def times(self, matrix: np.ndarray, squares: bool, pool: Pool) -> np.ndarray:
        """The matrix times the values or their squares. One more column is taken as a constant."""
        rows, reads = self.shape
        assert matrix.shape[1] in (rows, rows + 1)
        assert self.table.max() < self.nodes.shape[1]
        nodes = np.ascontiguousarray(self.nodes)
        table = np.ascontiguousarray(self.table, dtype=np.int32)
        matrix = np.ascontiguousarray(matrix, dtype=nodes.dtype)
        product = np.empty((len(matrix), reads), dtype=nodes.dtype)
        patches = (nodes, *nodes.shape, table, *table.shape, int(squares))
        name = f"multiply_{nodes.dtype.name}_patches"
        run_kernel(name, *patches, matrix, *matrix.shape, product, pool=pool)
        return product
