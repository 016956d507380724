"""A circuit's arrays as given reads meet them, and as a signal path's two ends see them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.model import WiredArray
from crossbar.arrays.solving import solver_for
from crossbar.circuit.cell_array import Reads
from crossbar.circuit.layer import SignalPath
from crossbar.errors import SimulationError
from crossbar.numeric import Floats
from crossbar.tensors import is_on_cpu

_MAX_ROUNDS = 500
_TOLERANCE = 1e-12


class DrawnArray(NamedTuple):
    """An array with its read noise drawn, and the equivalent that all paths through it share."""

    array: WiredArray
    equivalent: TerminalEquivalent


DrawnArrays = Mapping[SignalPath, DrawnArray]


def drawn_arrays(
    paths: Iterable[SignalPath],
    reads: Reads | None,
    noiseless: DrawnArrays | None = None,
    many_inputs: bool = True,
) -> DrawnArrays:
    """The array of each path, with one set of conductances for each read if it is noisy.

    Args:
        reads: None leaves the noise out.
        noiseless: those that are the same for all reads, if they have been made already.
        many_inputs: enough are to come that it pays to reduce several arrays together now.
    """
    by_path = dict(noiseless or {})
    distinct: dict[tuple[int, int | None], DrawnArray] = {}
    for path in paths:
        if path in by_path:
            continue
        # Without noise, all the bits of a serial input meet the same conductances.
        bit = path.drivers.bit if path.array.is_noisy and reads is not None else None
        key = (path.array.number, bit)
        if key not in distinct:
            array = path.array.as_read(reads, bit)
            distinct[key] = DrawnArray(array, TerminalEquivalent(array))
        by_path[path] = distinct[key]
    if many_inputs and len({number for number, _ in distinct}) > 1:
        _reduce(distinct.values())
    return by_path


def noiseless_arrays(paths: Iterable[SignalPath]) -> DrawnArrays:
    """The arrays that all reads share, reduced now so that threads need not race to do it."""
    arrays = drawn_arrays((path for path in paths if not path.array.is_noisy), None)
    _reduce(dict.fromkeys(arrays.values()))
    return arrays


def _reduce(arrays: Iterable[DrawnArray]) -> None:
    TerminalEquivalent.reduce_together(
        equivalent
        for array, equivalent in arrays
        if array.is_reducible and array.has_ir_drop and is_on_cpu(array.g)
    )


def linearised(read: DrawnArray) -> DrawnArray:
    """The array with each cell as a plain resistor of its slope at no current."""
    if read.array.cell_stack.is_linear:
        return read
    array = read.array.linearised()
    return DrawnArray(array, TerminalEquivalent(array))


class TerminatedArray:
    """The array of one signal path, behind resistors on its two sides.

    The methods take the volts beyond those resistors, each (batch or 1, lines).

    Args:
        r_driven: the ohms on every driven line.
        r_sensed: (sensed lines,), the ohms on each of those.

    Attributes:
        array: behind `r_driven` and the least of `r_sensed`.
    """

    def __init__(
        self, path: SignalPath, read: DrawnArray, r_driven: float, r_sensed: Floats
    ) -> None:
        def behind(ohms: float) -> WiredArray:
            ends = (ohms, r_driven) if path.is_backward else (r_driven, ohms)
            return read.array.behind(*ends)

        self._path = path
        self.array = behind(float(r_sensed.min()))
        self.equivalent = read.equivalent
        # The solvers take one resistance for a whole side, so they get the middle one.
        r_middle = float(r_sensed.min() + r_sensed.max()) / 2
        self._solver = solver_for(behind(r_middle), self.equivalent)
        self._r_uneven = r_sensed - r_middle if np.ptp(r_sensed) else None

    def sensed_current(self, driven: Floats, sensed: Floats) -> Floats:
        """The amperes out of the sensed lines, (batch, sensed lines)."""
        return self._solver.outflow(self._path.sensed, self._evened(driven, sensed), driven)

    def driven_current(self, driven: Floats, sensed: Floats) -> Floats:
        """The amperes into the driven lines, (batch, driven lines)."""
        return -self._solver.outflow(self._path.driven, driven, self._evened(driven, sensed))

    def _evened(self, driven: Floats, sensed: Floats) -> Floats:
        """The volts that give the same currents behind equal resistors as `sensed` behind these.

        Each differs by its line's current times what its resistor has beyond the middle one. No
        resistor differs by as much as that middle one, so repeating this converges.
        """
        if self._r_uneven is None:
            return sensed
        evened = sensed
        for _ in range(_MAX_ROUNDS):
            before = evened
            evened = sensed + self._r_uneven * self._solver.outflow(
                self._path.sensed, before, driven
            )
            change = np.abs(evened - before).max(axis=1)
            size = np.maximum(np.abs(driven).max(axis=1), np.abs(evened).max(axis=1))
            if (change <= _TOLERANCE * size).all():
                return evened
        raise SimulationError("the native engine did not converge with such unequal TIAs")
