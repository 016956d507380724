"""Reading one group: by its matrices where those hold, and by solving its arrays where not."""

from functools import cached_property
from itertools import chain
from math import prod
from threading import Lock
from typing import NamedTuple

import numpy as np

from crossbar.circuit.cell_array import Reads
from crossbar.circuit.layer import LayerCircuit, SignalPath
from crossbar.circuit.reads.banks import settled_bank
from crossbar.circuit.reads.conversion import Conversion
from crossbar.circuit.reads.drawn_arrays import DrawnArrays, drawn_arrays, noiseless_arrays
from crossbar.circuit.reads.draws import noise_key, read_numbers, solved_reads
from crossbar.circuit.reads.fused import ReadNoise
from crossbar.circuit.reads.groups import TileGroup, sensor_count, spans_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.noise_fit import fitted_noise_model
from crossbar.circuit.reads.noise_model import ReadNoiseModel
from crossbar.circuit.reads.power import ArrayPower
from crossbar.circuit.reads.solved import CELLS_AT_ONCE
from crossbar.circuit.reads.transfers import Transfers
from crossbar.errors import InputError
from crossbar.numeric import Bools, Floats
from crossbar.tensors import Array, is_on_cpu, like, namespace
from crossbar.threads import threaded

_ROUNDING = 1e-4
"""The share of its rail by which a sensor may be misjudged in single precision."""
_NOISE_DEVIATIONS = 6


class _Solved(NamedTuple):
    """Some reads as the arrays' own equations give them.

    Attributes:
        volts, is_saturated: (sensors, reads).
        watts: (reads,).
    """

    volts: Floats
    is_saturated: Bools
    watts: Floats


class GroupReader:
    """A read is solved if a sensor may be at its rail, or if its noise is drawn for each cell.

    Attributes:
        matrix: (ADC inputs, rows + 1), affine in the volts on the rows. With rails the sensors'
            outputs follow the ADC inputs, as a gradient stops only at those that are saturated.
        is_noisy: whether any of its arrays is.
    """

    def __init__(
        self,
        layer: LayerCircuit,
        group: TileGroup,
        transfers: Transfers,
        library: ArrayLibrary,
    ) -> None:
        self._library = library
        self.is_noisy = group.is_noisy
        self._adc_inputs = group.to_adc_inputs.shape[0]
        matrix = transfers.outputs(group.to_adc_inputs, library)
        self._internal = None
        if group.has_rails:
            ends = transfers.ends
            matrix = namespace(matrix).concat([matrix, transfers.volts(ends.r_output)])
            limits = [np.full(sensor_count(bank), bank.sensors.limit) for bank in group.banks]
            shares = transfers.volts(ends.r_internal) / like(
                np.concatenate(limits)[:, None], matrix
            )
            self._internal = library.array(shares)
        self.matrix = library.array(matrix)
        # Most of a chip's memory is its cells, which only the full solve needs.
        if group.is_noisy or group.has_rails:
            self._layer = layer
            self._group = group
        self._v_read = layer.v_reference
        self._power = (
            ArrayPower(transfers.loads, group.pulses, library) if transfers.loads else None
        )
        adcs = [bank.sensors.adc for bank in group.banks]
        adc_noise = [adc.noise for adc in adcs if adc and adc.noise]
        self._conversion = Conversion(
            group.outputs, group.after_noise, group.adcs, adc_noise, library
        )
        self._checking = Lock()

    def add_reads(self, outputs: Array, volts: Array, reads: Reads, matrix: Array) -> Array:
        """Add its part to the layer's outputs, for volts (rows, reads). It gives the watts."""
        library = self._library
        watts: Array = self._power.watts(volts) if self._power else 0.0
        fixed_volts = library.constant(volts)
        must_solve = self._may_saturate(fixed_volts)
        noise = None
        if self.is_noisy:
            numbers = read_numbers(self._layer, reads)
            must_solve |= numbers < solved_reads(self._layer)
            if must_solve.all() or self.noise_model is None:
                must_solve[:] = True
            else:
                noise = ReadNoise(self.noise_model, self._noise_key, numbers)
        if not must_solve.all():
            to_adc_inputs = matrix if self._internal is None else matrix[: self._adc_inputs]
            self._conversion.add_reads(outputs, to_adc_inputs, volts, reads, noise, ~must_solve)
        if must_solve.any():
            which = np.flatnonzero(must_solve)
            solved = self._solve(library.columns(fixed_volts, which).T, reads[which])
            adc_inputs = library.array(self._group.to_adc_inputs @ solved.volts)
            if library.has_gradient(matrix) or library.has_gradient(volts):
                smooth = self._smooth(matrix, volts[:, library.indices(which)], solved.is_saturated)
                adc_inputs = library.straight_through(adc_inputs, smooth)
            self._conversion.add_converted(outputs, adc_inputs, reads, which)
            if self._power:
                watts[library.indices(which)] = library.array(solved.watts)
        return watts

    def _smooth(self, matrix: Array, volts: Array, is_saturated: Bools) -> Array:
        """ADC inputs with the gradient of some reads that were solved."""
        library = self._library
        if not is_saturated.any():
            return library.affine(matrix[: self._adc_inputs], volts)
        lines = library.affine(matrix[self._adc_inputs :], volts)
        return library.sparse(self._group.to_adc_inputs)(lines * library.array(~is_saturated))

    @property
    def noise_model(self) -> ReadNoiseModel | None:
        """The model of its read noise; None if that fails its check."""
        with self._checking:  # or else each thread would make the check
            return self._noise_model

    @cached_property
    def _noise_model(self) -> ReadNoiseModel | None:
        if self._group.banks[0].is_shared:
            return None  # the model is of one array for each sensor
        cells = self._paths[0].array.g
        adc_inputs = self.matrix[: self._adc_inputs]
        # The fit is in double precision, and in the library that a single tile has.
        if namespace(cells) is np:
            adc_inputs = self._library.numpy(adc_inputs)
        else:
            adc_inputs = self._library.exact.cast(adc_inputs)
        return fitted_noise_model(self._group, adc_inputs, self._v_read, self._library)

    @cached_property
    def _noise_key(self) -> int:
        return noise_key(self._group)

    def _may_saturate(self, volts: Array) -> Bools:
        """(reads,). It goes by the mean cells, so that it does not pick among the noise's draws."""
        if self._internal is None:
            return np.zeros(volts.shape[1], dtype=bool)
        return self._library.peaks(self._library.affine(self._internal, volts)) > self._safe_share

    @cached_property
    def _safe_share(self) -> float:
        """Of the rails. It leaves room for the noise of a read at full scale."""
        if not self.is_noisy:
            return 1 - _ROUNDING
        deviations = (
            (path.array.deviation**2).sum(axis=0) ** 0.5
            * float(np.abs(path.sensors.linear.r_internal).max())
            / path.sensors.limit
            for path in self._paths
            if path.array.is_noisy
        )
        largest = self._v_read * max(float(each.max()) for each in deviations)
        return 1 - _ROUNDING - _NOISE_DEVIATIONS * largest

    def _solve(self, driven: Floats, reads: Reads) -> _Solved:
        """For the volts on the rows, (reads, rows). Each read has its own draw for each cell."""
        if not np.isfinite(driven).all():
            raise InputError("some of its inputs are not finite")
        paths = self._paths
        noiseless = self._noiseless
        cells = sum(prod(path.array.shape) for path in paths if path.array.is_noisy)
        size = max(CELLS_AT_ONCE // cells, 1) if cells else len(reads)

        banks = self._group.single_banks
        spans = spans_of(len(path.drivers.inputs) for path in banks[0].paths)

        def solve(start: int) -> _Solved:
            some = slice(start, start + size)
            arrays = drawn_arrays(paths, reads[some], noiseless, many_inputs=False)
            on_rows = [driven[some, rows] for rows in spans]
            points = [
                settled_bank(bank, arrays, self._v_read).solve(on_rows, metered=bool(self._power))
                for bank in banks
            ]
            outputs, is_saturated, watts = zip(*points, strict=True)
            total = sum(chain(*watts), np.zeros(len(outputs[0])))
            return _Solved(np.hstack(outputs).T, np.hstack(is_saturated).T, total)

        pieces = threaded(solve, range(0, len(reads), size), is_on_cpu(paths[0].array.g))
        return _Solved(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))

    @cached_property
    def _noiseless(self) -> DrawnArrays:
        return noiseless_arrays(self._paths)

    @cached_property
    def _paths(self) -> list[SignalPath]:
        return [path for bank in self._group.single_banks for path in bank.paths]
