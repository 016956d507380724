"""What becomes of a group's product on its way to the layer's outputs: noise, ADCs and sums.

These are the plain steps. `fused.py` gives the same to a kernel, which is tested against them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from crossbar.arrays.counter import normals
from crossbar.circuit.adc_noise import AdcNoise
from crossbar.circuit.cell_array import Reads
from crossbar.circuit.converters import HALF, round_to_codes
from crossbar.circuit.reads.fused import FusedSteps, ReadNoise
from crossbar.circuit.reads.groups import Adcs
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.numeric import Bools, Ints
from crossbar.tensors import Array, namespace


class Conversion:
    """The way from one group's product to the layer's outputs. The arguments are the group's."""

    def __init__(
        self,
        outputs: Ints,
        after_noise: csc_array | None,
        adcs: Adcs | None,
        adc_noise: Sequence[AdcNoise],
        library: ArrayLibrary,
    ) -> None:
        self._library = library
        self._outputs = outputs
        self._after_noise = after_noise
        self._adcs = adcs
        self._adc_noise = adc_noise
        self._fused = FusedSteps.of(outputs, adcs, adc_noise) if after_noise is None else None

    def add_reads(
        self,
        outputs: Array,
        matrix: Array,
        volts: Array,
        reads: Reads,
        noise: ReadNoise | None,
        is_wanted: Bools,
    ) -> None:
        """Add some of the reads to the layer's outputs, (outputs, reads).

        Args:
            matrix: (ADC inputs, rows + 1), affine in the `volts`, (rows, reads).
            is_wanted: (reads,).
        """
        library = self._library
        if self._fused and library.fuses(self._fused):
            library.add_fused(
                outputs, matrix, volts, self._fused.for_reads(reads, noise, is_wanted)
            )
            return
        adc_inputs = library.affine(matrix, volts)
        if noise:
            draws = normals(noise.key, noise.numbers, len(adc_inputs), beside=adc_inputs)
            deviations = noise.model.deviations(*map(library.constant, (volts, adc_inputs)))
            library.add_product(adc_inputs, deviations, library.array(draws), noise.model.unit)
        if is_wanted.all():
            part = self._converted(adc_inputs, reads)
            library.add_to_rows(outputs, self._rows_of_outputs, part)
        else:
            which = np.flatnonzero(is_wanted)
            self.add_converted(outputs, adc_inputs[:, library.indices(which)], reads, which)

    def add_converted(self, outputs: Array, adc_inputs: Array, reads: Reads, which: Ints) -> None:
        """The same for some reads whose ADC inputs, with any read noise, are known."""
        places = map(self._library.indices, (self._outputs[:, None], which))
        outputs[tuple(places)] += self._converted(adc_inputs, reads[which])

    def _converted(self, adc_inputs: Array, reads: Reads) -> Array:
        """The group's part of its outputs. It may overwrite the `adc_inputs`."""
        library = self._library
        if self._after_noise is not None:
            adc_inputs = self._rest_of_the_way(adc_inputs)
        if self._adc_noise:
            draws = [each.drawn(reads, adc_inputs) for each in self._adc_noise]
            adc_inputs = adc_inputs + namespace(adc_inputs).concat(draws)
        if not self._adcs:
            return adc_inputs
        lowest, highest = self._codes
        if not library.has_gradient(adc_inputs):
            return self._from_adcs(round_to_codes(adc_inputs, lowest, highest))
        codes = round_to_codes(1 * library.constant(adc_inputs), lowest, highest)
        # A converter clips half a step beyond its last codes.
        in_range = adc_inputs.clip(lowest - HALF, highest + HALF)
        return self._from_adcs(library.straight_through(codes, in_range))

    @cached_property
    def _codes(self) -> tuple[Array, Array]:
        assert self._adcs
        return self._library.array(self._adcs.lowest), self._library.array(self._adcs.highest)

    @cached_property
    def _rows_of_outputs(self) -> Array:
        return self._library.selection(self._outputs)

    @cached_property
    def _rest_of_the_way(self) -> Callable[[Array], Array]:
        return self._library.sparse(self._after_noise)

    @cached_property
    def _from_adcs(self) -> Callable[[Array], Array]:
        assert self._adcs
        return self._library.sparse(self._adcs.to_outputs)
