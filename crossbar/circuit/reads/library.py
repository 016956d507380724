"""What a linear layer needs of an array library. This is NumPy's; `crossbar.torch` has its own."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.sparse import csc_array

from crossbar.arrays.solvers.kernels.library import Pool
from crossbar.arrays.solvers.marching import Resistances, Terminals, solve_arrays
from crossbar.circuit.converters import HALF
from crossbar.circuit.reads.fused import FusedRead, FusedSteps
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.groups import Drive
from crossbar.numeric import Floats, Ints
from crossbar.tensors import Array, as_slice, namespace
from crossbar.threads import thread_count


class ArrayLibrary:
    """NumPy, in double precision. The volts on rows may be `Gathered` in place of an array."""

    @property
    def is_cpu(self) -> bool:
        return True

    @property
    def exact(self) -> "ArrayLibrary":
        """The same library in double precision."""
        return self

    def array(self, values: Array) -> Array:
        """Its own numbers or NumPy's, in its own precision."""
        return np.ascontiguousarray(values)

    def cells(self, values: Array) -> Array:
        """The same for values of cells, which keep their order in memory."""
        return self.cast(values if namespace(values) is not np else self.array(values))

    def indices(self, values: Ints) -> Array:
        return values

    def selection(self, indices: Ints) -> Array:
        """An index for some rows, which is a slice if it can be."""
        return as_slice(indices) or self.indices(indices)

    def selected(self, values: Array, selections: Sequence[Array]) -> Iterator[Array]:
        """Several selections of the rows of (rows, reads)."""
        return (values[rows] for rows in selections)

    def numpy(self, values: Array) -> Floats:
        return values

    def constant(self, values: Array) -> Array:
        """The same values without a gradient."""
        return values

    def repeated(self, column: Array, reads: int) -> Array:
        """A new array, (rows, reads), from one of (rows, 1)."""
        return np.repeat(column, reads, axis=1)

    def affine(self, matrix: Array, volts: Array) -> Array:
        """The product with (rows, reads) of a matrix whose last column is the constant."""
        if isinstance(volts, Gathered):
            return self._times_gathered(matrix, volts, squares=False)
        product = matrix[:, :-1] @ volts
        product += matrix[:, -1:]
        return product

    def of_squares(self, matrix: Array, volts: Array) -> Array:
        """The product of a matrix with the squares of (rows, reads)."""
        if isinstance(volts, Gathered):
            return self._times_gathered(matrix, volts, squares=True)
        return matrix @ (volts * volts)

    def _times_gathered(self, matrix: Array, volts: Gathered, squares: bool) -> Array:
        return volts.times(matrix, squares, self._pool)

    @property
    def _pool(self) -> Pool:
        return Pool(None, thread_count())

    def largest(self, values: Array) -> Array:
        """(reads,): the largest magnitude in each column, in double precision."""
        if isinstance(values, Gathered):
            return self.exact.array(values.largest(self._pool))
        xp = namespace(values)
        return self.exact.cast(xp.max(xp.abs(self.constant(values)), axis=0))

    def columns(self, volts: Array, reads: Ints) -> Floats:
        """(rows, those reads), in NumPy."""
        if isinstance(volts, Gathered):
            return volts.columns(reads)
        return self.numpy(volts[:, self.indices(reads)])

    def column_dots(self, volts: Array, other: Array) -> Array:
        """(reads,): the inner product of each column of one array with that of the other."""
        return self._column_dots(self.written_out(volts), other)

    def _column_dots(self, first: Array, second: Array) -> Array:
        return np.einsum("ij,ij->j", first, second)

    def add_product(self, total: Array, first: Array, second: Array, factor: float = 1.0) -> None:
        """total += factor · first · second, element by element."""
        total += first * second * factor

    def add_to_rows(self, total: Array, rows: Array, part: Array) -> None:
        """total[rows] += part, for a slice or for distinct indices."""
        total[rows] += part

    def peaks(self, values: Array) -> Floats:
        """(reads,): the largest magnitude in each column. It may overwrite `values`."""
        return np.abs(values, out=values).max(axis=0)

    def root(self, variance: Array) -> Array:
        """In place. Rounding may have taken a variance below zero."""
        return np.sqrt(np.maximum(variance, 0, out=variance), out=variance)

    def sparse(self, matrix: csc_array) -> Callable[[Array], Array]:
        """The product with a sparse matrix."""
        return matrix.tocsr().dot

    def cast(self, values: Array) -> Array:
        """Its own numbers in its own precision, with their gradient and their layout."""
        return values

    def straight_through(self, value: Array, smooth: Array) -> Array:
        """`value`, with the gradient of `smooth`."""
        return value

    def written_out(self, volts: Array) -> Array:
        """An array of the library, for volts that may be `Gathered`."""
        return self.array(volts.written_out()) if isinstance(volts, Gathered) else volts

    def driven(self, states: Array, volts_per_state: Array, drive: Drive) -> Array:
        """The volts that any DACs give for those states, in their shape.

        Args:
            volts_per_state: in double precision; one number, or (reads,) for (inputs, reads).
        """
        if isinstance(states, Gathered):
            return states.converted(self.numpy(volts_per_state), drive)
        dac = drive.dac
        if dac is None:
            return self.cast(states) * self.cast(volts_per_state)
        # A state between two codes must get the same one in every library.
        steps = self.exact.cast(self.constant(states)) * (volts_per_state / dac.step)
        converted = self.cast(dac.of_steps(steps, drive.bit, drive.width))
        if not self.has_gradient(states):
            return converted
        # The weights of a serial input's bits add up to 1, so each has the whole gradient.
        volts = self.cast(states) * self.cast(volts_per_state)
        in_range = volts.clip(dac.step * (dac.lowest - HALF), dac.step * (dac.highest + HALF))
        return self.straight_through(converted, in_range)

    def has_gradient(self, values: Array) -> bool:
        return False

    def fuses(self, steps: FusedSteps) -> bool:
        """Whether it has a kernel for such a read."""
        return True

    def add_fused(self, outputs: Array, matrix: Array, volts: Array, read: FusedRead) -> None:
        """See `Conversion.add_reads`."""
        read.add_to(outputs, matrix, Gathered.of(volts), self._pool, for_gradient=False)

    @property
    def cells_at_once(self) -> int:
        """Of the arrays that are best given to `solve_arrays` together."""
        return 2**16

    @property
    def wants_threads(self) -> bool:
        """Whether its work goes faster in Python's threads, as it has none of its own."""
        return True

    def solve_arrays(
        self, g: Array, ohms: Resistances, volts: Terminals
    ) -> tuple[Array, Terminals]:
        """See `arrays/solvers/marching.py`."""
        return solve_arrays(g, ohms, volts)
