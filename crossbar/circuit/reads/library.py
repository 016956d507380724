"""What a linear layer needs of an array library. This is NumPy's; `crossbar.torch` has its own."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from crossbar.arrays.solvers.kernels.library import Pool
from crossbar.arrays.solvers.marching import Resistances, Terminals, solve_arrays
from crossbar.circuit.converters import HALF, round_to_codes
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

    def indices(self, values: Ints) -> Array:
        return values

    def selection(self, indices: Ints) -> Array:
        """An index for some rows, which is a slice if it can be."""
        return as_slice(indices) or self.indices(indices)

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

    def driven(self, states: Array, volts_per_state: float, drive: Drive) -> Array:
        """The volts that any DACs give for those states, in their shape."""
        dac = drive.dac
        if isinstance(states, Gathered):
            return states.converted(volts_per_state, drive)
        if dac is None:
            return self.cast(states) * volts_per_state
        # A state between two codes must get the same one in every library.
        volts = self.exact.cast(states) * volts_per_state
        converted = dac(self.constant(volts), drive.bit, drive.width)
        if self.has_gradient(volts):
            # The weights of a serial input's bits add up to 1, so each has the whole gradient.
            in_range = dac.step * _within_codes(volts / dac.step, dac.lowest, dac.highest)
            converted = self.straight_through(converted, in_range)
        return self.cast(converted)

    def rounded(self, steps: Array, lowest: Array, highest: Array) -> Array:
        """The codes that ADCs give. It overwrites `steps`, unless they have a gradient."""
        if not self.has_gradient(steps):
            return round_to_codes(steps, lowest, highest)
        codes = round_to_codes(1 * self.constant(steps), lowest, highest)
        return self.straight_through(codes, _within_codes(steps, lowest, highest))

    def has_gradient(self, values: Array) -> bool:
        return False

    def replaced(
        self, adc_inputs: Array, reads: Ints, solved: Floats, smooth: Array | None
    ) -> Array:
        """`adc_inputs` with some reads as they were solved, and with `smooth`'s gradient."""
        adc_inputs[:, reads] = solved
        return adc_inputs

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


def _within_codes(steps: Array, lowest: Array, highest: Array) -> Array:
    """Values clipped where a converter clips them, which is half a step beyond its last codes."""
    return steps.clip(lowest - HALF, highest + HALF)
