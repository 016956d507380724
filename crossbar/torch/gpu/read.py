"""A group's read on a GPU, by `read_kernels.py`."""

from collections.abc import Iterator
from functools import cache, partial
from math import ceil

import numpy as np
import torch
from scipy.sparse import csc_array
from torch import Tensor

from crossbar.arrays.counter import GOLDEN_STEP
from crossbar.circuit.adc_noise import AdcNoise
from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.converters import HALF
from crossbar.circuit.reads.conversion import Conversion
from crossbar.circuit.reads.fused import Draws, FusedRead, FusedSteps, ReadNoise
from crossbar.circuit.reads.groups import Adcs
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.noise_model import Features, ReadNoiseModel, VarianceTerms
from crossbar.tensors import Array
from crossbar.torch.gpu.launching import launch, passes_check

_SIZES = {"block": 32, "panel": 64, "depth": 16, "num_warps": 8}
"""They leave ptxas nothing to spill."""
_TOLERANCE = 1e-5
"""The counter's normal numbers are in single precision, whatever the read's is."""


class TritonRead:
    """The tables of a group's `FusedSteps`, which stay on the device.

    Each output that the group adds to is a *sum* of so many *terms*, each an ADC's code times a
    gain. Shorter sums are filled up with the ADC −1.
    """

    def __init__(self, steps: FusedSteps, device: torch.device, dtype: torch.dtype) -> None:
        self._reals = partial(_on_device, device=device, dtype=dtype)
        self._integers = partial(_on_device, device=device, dtype=torch.int64)
        self._shape = steps.to_outputs.shape
        by_output = steps.to_outputs.tocsr()
        lengths = np.diff(by_output.indptr)
        targets = np.flatnonzero(lengths)
        is_term = np.arange(lengths.max()) < lengths[targets, None]
        sources = np.full(is_term.shape, -1)
        sources[is_term] = by_output.indices
        gains = np.zeros(is_term.shape)
        gains[is_term] = by_output.data
        unlimited = np.full(self._shape[1], np.inf)
        codes = (steps.adcs.lowest, steps.adcs.highest) if steps.adcs else (-unlimited, unlimited)
        draws = steps.adc_noise or Draws(np.zeros(1), np.zeros(1, int), np.zeros(1, int))
        self._sums = len(targets)
        self._tables = (
            *is_term.T.shape,
            *map(self._integers, (targets, sources.T)),
            self._reals(gains.T),
            int(steps.adcs is not None),
            *map(self._reals, codes),
            int(steps.adc_noise is not None),
            self._reals(draws.sigmas),
            *map(self._integers, (draws.keys, draws.places)),
        )

    def add_to(
        self, read: FusedRead, masks: bool, outputs: Tensor, matrix: Tensor, volts: Tensor
    ) -> Tensor | None:
        """As `FusedRead.add_to`, but that no gradient passes an ADC that feeds nothing."""
        rows, reads = volts.shape
        assert matrix.shape == (self._shape[1], rows + 1)
        assert outputs.shape[1] == reads == len(read.is_wanted)
        assert len(outputs) >= self._shape[0]
        assert outputs.is_contiguous()
        passes = outputs.new_zeros((len(matrix), reads) if masks else (1,), dtype=torch.bool)
        operands = (outputs, matrix.contiguous(), volts, *volts.stride(), len(matrix), rows, reads)
        of_this_call = (*self._of_noise(read.noise, volts), *self._of_reads(read, volts))
        grid = (ceil(self._sums / _SIZES["block"]) * ceil(reads / _SIZES["panel"]),)
        arguments = (*operands, *self._tables, *of_this_call, int(masks), passes)
        launch("read_kernels.add_read", grid, *arguments, **_SIZES)
        return passes if masks else None

    def _of_noise(self, noise: ReadNoise | None, volts: Tensor) -> tuple[Tensor | int, ...]:
        if noise is None:
            return 0, volts, volts, volts, volts, 0, 0  # nothing is read from those
        model = noise.model
        squares, rise = map(self._reals, (model.squares, model.rise))
        shared = rise[: model.shared_count]
        features = torch.addmm(shared[:, -1], volts.T, shared[:, :-1].T).contiguous()
        unit = volts.new_full((), model.unit)
        return 1, squares, rise, features, unit, model.shared_count, int(model.has_own)

    def _of_reads(self, read: FusedRead, volts: Tensor) -> tuple[int, Tensor]:
        """Whether it skips any; and (reads, 3), whether each is wanted and its counters' starts."""
        skips = not read.is_wanted.all()
        if not (skips or read.noise or read.steps.adc_noise):
            return 0, volts.new_empty(1, dtype=torch.int64)
        table = np.zeros((len(read.is_wanted), 3), dtype=np.int64)
        table[:, 0] = read.is_wanted
        if read.noise:
            table[:, 1] = read.noise.key + (read.noise.numbers.astype(np.int64) + 1) * GOLDEN_STEP
        if read.adc_numbers is not None:
            table[:, 2] = (read.adc_numbers + 1) * GOLDEN_STEP
        return int(skips), self._integers(table)


def _on_device(values: Array, device: torch.device, dtype: torch.dtype) -> Tensor:
    if isinstance(values, np.ndarray):
        values = torch.from_numpy(values.copy())
    return values.to(device, dtype, non_blocking=True).contiguous()


@cache
def has_read_kernel(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether the kernel runs there, and has passed its check."""
    compare = partial(_comparisons, device, dtype)
    return passes_check(f"the read in {dtype}", device, _TOLERANCE, compare)


class _Unfused(ArrayLibrary):
    def fuses(self, steps: FusedSteps) -> bool:
        return False


def _comparisons(device: torch.device, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
    """A read with noise and one with ADCs. With both, rounding errors could move a code."""
    rng = np.random.default_rng(0)
    tensor = partial(_on_device, device=device, dtype=dtype)
    count = 2 * (_SIZES["block"] + 1)
    rows = _SIZES["depth"] + 1
    reads = reads_of(np.arange(_SIZES["panel"] + 1))
    is_wanted = rng.random(len(reads)) < 0.9

    def compared(
        matrix: Array, volts: Array, adcs: Adcs | None, noise: ReadNoise | None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        targets = 1 + np.arange(adcs.to_outputs.shape[0] if adcs else count)
        adc_noise = [AdcNoise(np.array([0.5, 1]), np.arange(2), count // 2, 5)] if noise else []
        expected = rng.random((len(targets) + 1, len(reads)))
        found = tensor(expected)
        plain = Conversion(targets, None, adcs, adc_noise, _Unfused())
        plain.add_reads(expected, matrix, volts, reads, noise, is_wanted)
        steps = FusedSteps.of(targets, adcs, adc_noise)
        read = steps.for_reads(reads, noise, is_wanted)
        kernel = TritonRead(steps, device, dtype)
        passes = kernel.add_to(read, bool(adcs), found, tensor(matrix), tensor(volts))
        yield found, tensor(expected)
        if adcs:
            inputs = _Unfused().affine(matrix, volts)
            in_range = inputs.clip(adcs.lowest - HALF, adcs.highest + HALF) == inputs
            yield tensor(passes), tensor(in_range & is_wanted)

    matrix = rng.normal(size=(count, rows + 1))
    volts = rng.normal(size=(rows, len(reads)))
    features = Features.of(matrix, cosines=2, has_own=True)
    crossed = rng.normal(0, 0.02, (len(features.shared) + 1, *matrix.shape))
    model = ReadNoiseModel(features, VarianceTerms(rng.random((count, rows)), crossed), _Unfused())
    yield from compared(matrix, volts, None, ReadNoise(model, 2**62 + 1, reads[:, 0]))

    to_outputs = csc_array((rng.random(count), (np.arange(count) % (count - 3), np.arange(count))))
    adcs = Adcs(rng.integers(-6, 0, (count, 1)), rng.integers(1, 6, (count, 1)), to_outputs)
    # Products of eighths are exact in any order.
    yield from compared(np.round(8 * matrix) / 8, np.round(8 * volts) / 8, adcs, None)
