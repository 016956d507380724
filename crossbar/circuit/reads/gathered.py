"""The volts on rows as the kernels take them. A convolution's are not copied for each position."""

import ctypes
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossbar.arrays.solvers.kernels.library import Pool, run_kernel
from crossbar.circuit.converters import HALF
from crossbar.circuit.reads.groups import Drive
from crossbar.numeric import Floats, Ints


class _Dac(ctypes.Structure):
    """The `Dac` of `patches.h`."""

    _fields_ = [
        (name, ctypes.c_double)
        for name in ("step", "half", "lowest", "highest", "place", "base", "volts_a_count")
    ]


@dataclass(frozen=True, eq=False)
class Gathered:
    """It stands for an array (rows, examples · positions).

    A row at a position is wired to the node `table[row, position]` + `offsets[row]`.

    Attributes:
        nodes: (examples, nodes), in single or double precision.
        table: (rows, positions); or (1, positions) for all the rows, as in a padded picture.
        offsets: (rows,).
        gains: (reads,), which multiply the values of each read, if there are any.
        drive: whose DAC, if it has one, converts those products.
    """

    nodes: np.ndarray
    table: NDArray[np.int32]
    offsets: NDArray[np.int32]
    gains: Floats | None = None
    drive: Drive | None = None

    @classmethod
    def of(cls, values: "np.ndarray | Gathered") -> "Gathered":
        """An array (rows, reads) as it lies in memory, if that is by row or by read."""
        if isinstance(values, Gathered):
            return values
        rows, reads = values.shape
        if values.flags.c_contiguous and values.size < 2**31:
            table = np.arange(reads, dtype=np.int32)[None]
            return cls(values.reshape(1, -1), table, reads * np.arange(rows, dtype=np.int32))
        return cls(values.T, np.zeros((1, 1), dtype=np.int32), np.arange(rows, dtype=np.int32))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets), len(self.nodes) * self.table.shape[1]

    def __getitem__(self, rows: slice | Ints) -> Self:
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        table = self.table if len(self.table) == 1 else self.table[rows]
        return replace(self, table=table, offsets=self.offsets[rows])

    def converted(self, volts_per_state: Floats, drive: Drive) -> Self:
        """The volts from any DACs, for states with a factor for each read, (reads,)."""
        assert self.gains is None
        assert volts_per_state.shape == self.shape[1:]
        return replace(self, gains=np.ascontiguousarray(volts_per_state), drive=drive)

    def written_out(self) -> np.ndarray:
        wired_to = self.table + self.offsets[:, None]
        values = np.take(self.nodes, wired_to, axis=1).swapaxes(0, 1).reshape(self.shape)
        return self._through_dacs(values, slice(None))

    def columns(self, reads: Ints) -> Floats:
        """(rows, those reads)."""
        examples, positions = np.divmod(reads, self.table.shape[1])
        values = self.nodes[examples, self.table[:, positions] + self.offsets[:, None]]
        return self._through_dacs(values.astype(float), reads)

    def _through_dacs(self, values: np.ndarray, reads: Ints | slice) -> np.ndarray:
        if self.gains is None:
            return values
        volts = values * self.gains[reads]
        drive = self.drive
        return drive.dac(volts, drive.bit, drive.width) if drive and drive.dac else volts

    def largest(self, pool: Pool) -> Floats:
        """(reads,): the largest magnitude in each read."""
        largest = np.empty(self.shape[1])
        run_kernel(
            f"largest_of_patches_{self.nodes.dtype.name}", *self._patches, largest, pool=pool
        )
        return largest

    def times(self, matrix: np.ndarray, squares: bool, pool: Pool) -> np.ndarray:
        """The matrix times the values or their squares. One more column is taken as a constant."""
        rows, reads = self.shape
        assert matrix.shape[1] in (rows, rows + 1)
        matrix = np.ascontiguousarray(matrix, dtype=self.nodes.dtype)
        product = np.empty((len(matrix), reads), dtype=self.nodes.dtype)
        name = f"multiply_patches_{self.nodes.dtype.name}"
        run_kernel(name, *self.arguments, int(squares), matrix, *matrix.shape, product, pool=pool)
        return product

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The first arguments of a kernel that takes its values through their DACs."""
        gains = np.empty(0) if self.gains is None else self.gains
        return *self._patches, gains, len(gains), self._dac_values

    @property
    def _dac_values(self) -> _Dac:
        if not (self.drive and self.drive.dac):
            return _Dac()
        _, dac, bit, width = self.drive
        assert dac
        base = dac.highest + 1 if bit is None else 2**width
        digit = (2 ** (bit or 0), base, dac.step * dac.highest / (base - 1))
        return _Dac(dac.step, HALF, dac.lowest, dac.highest, *digit)

    @property
    def _patches(self) -> tuple[Any, ...]:
        """The first arguments of its kernels."""
        assert (self.table.max(axis=1) + self.offsets).max() < self.nodes.shape[1]
        nodes = np.ascontiguousarray(self.nodes)
        table = np.ascontiguousarray(self.table, dtype=np.int32)
        positions = table.shape[1]
        step = 0 if len(table) == 1 else positions
        offsets = np.ascontiguousarray(self.offsets)
        return nodes, *nodes.shape, table, step, offsets, len(offsets), positions
