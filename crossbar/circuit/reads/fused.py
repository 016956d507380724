"""The steps of `conversion.py` as tables, with which one kernel takes a read all the way."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array, eye_array

from crossbar.arrays.counter import GOLDEN_STEP
from crossbar.arrays.solvers.kernels.library import Pool, run_kernel
from crossbar.circuit.adc_noise import AdcNoise, sequence_numbers
from crossbar.circuit.cell_array import Reads
from crossbar.circuit.converters import HALF
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.groups import Adcs
from crossbar.numeric import Bools, Floats, Ints
from crossbar.tensors import Array


class NoiseModel(Protocol):
    """See `ReadNoiseModel`."""

    unit: float
    squares: Array
    rise: Array
    shared_count: int
    has_own: bool

    def deviations(self, volts: Array, outputs: Array) -> Array: ...


class ReadNoise(NamedTuple):
    """The cells' noise in some reads, with the counter's key and a number for each read."""

    model: NoiseModel
    key: int
    numbers: Ints


class Draws(NamedTuple):
    """Normal numbers from the counter, for each ADC and each read.

    Attributes:
        sigmas, keys, places: (adcs,); each one's deviation, and its place among the numbers that
            its key has for a read.
    """

    sigmas: Floats
    keys: Ints
    places: Ints


class FusedSteps(NamedTuple):
    """One group's steps after its product. Without ADCs, "adcs" are its parts of the outputs.

    Attributes:
        adcs: any, for their codes.
        to_outputs: (the layer's outputs up to the group's last, adcs).
    """

    adcs: Adcs | None
    to_outputs: csc_array
    adc_noise: Draws | None

    @classmethod
    def of(cls, outputs: Ints, adcs: Adcs | None, noises: Sequence[AdcNoise]) -> "FusedSteps":
        own = adcs.to_outputs if adcs else eye_array(len(outputs), format="csc")
        entries = (own.data, outputs[own.indices], own.indptr)
        to_outputs = csc_array(entries, shape=(outputs.max(initial=0) + 1, own.shape[1]))
        by_stack = list(map(_adc_draws, noises))
        draws = Draws(*map(np.concatenate, zip(*by_stack, strict=True))) if noises else None
        return cls(adcs, to_outputs, draws)

    def for_reads(self, reads: Reads, noise: ReadNoise | None, is_wanted: Bools) -> "FusedRead":
        return FusedRead(
            self, noise, sequence_numbers(reads) if self.adc_noise else None, is_wanted
        )


def _adc_draws(noise: AdcNoise) -> Draws:
    tiles = np.atleast_1d(noise.tile).astype(np.int64)
    sigmas = np.broadcast_to(noise.sigma, tiles.shape)
    # A tile's number is added to that of each read, which is the same as this change of the key.
    keys = noise.key + tiles * GOLDEN_STEP
    places = np.tile(np.arange(noise.adcs), len(tiles))
    return Draws(sigmas.repeat(noise.adcs), keys.repeat(noise.adcs), places)


class FusedRead(NamedTuple):
    """The steps for some reads.

    Attributes:
        adc_numbers: (reads,), the counter's numbers for any noise of the ADCs.
        is_wanted: (reads,). The others add nothing.
    """

    steps: FusedSteps
    noise: ReadNoise | None
    adc_numbers: Ints | None
    is_wanted: Bools

    def add_to(
        self,
        outputs: np.ndarray,
        matrix: np.ndarray,
        volts: Gathered,
        pool: Pool,
        for_gradient: bool,
    ) -> Bools | None:
        """Run `kernels/read.c`. For a gradient it gives (adcs, reads), whether that passes."""
        adcs, reads = len(matrix), volts.shape[1]
        assert matrix.shape == (self.steps.to_outputs.shape[1], volts.shape[0] + 1)
        assert outputs.shape[1] == reads == len(self.is_wanted)
        assert len(outputs) >= self.steps.to_outputs.shape[0]
        passes = np.empty((adcs, reads), dtype=bool) if for_gradient else None
        steps = _Tables(self, outputs.dtype, passes)
        arguments = (*volts.arguments, steps, np.ascontiguousarray(matrix), adcs, outputs)
        run_kernel(f"add_read_{outputs.dtype.name}", *arguments, pool=pool)
        return passes


def _pointers(names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_void_p) for name in names.split()]


class _Noise(ctypes.Structure):
    _fields_ = _pointers("sigmas keys places numbers")


class _Tables(ctypes.Structure):
    """The `Tables` of `read.c`, in numbers of a given precision."""

    _fields_ = (
        *_pointers("lowest highest"),
        ("half", ctypes.c_double),
        *_pointers("starts targets gains squares rise"),
        ("shared_features", ctypes.c_long),
        ("has_own_feature", ctypes.c_long),
        ("of_cells", _Noise),
        ("of_adcs", _Noise),
        *_pointers("is_wanted passes"),
    )

    def __init__(self, read: FusedRead, real: np.dtype, passes: Bools | None) -> None:
        super().__init__(half=HALF)
        self._pointed_to: list[np.ndarray] = []

        def address(values: Array, dtype: Any = np.int64) -> int:
            self._pointed_to.append(np.ascontiguousarray(np.asarray(values), dtype=dtype))
            return self._pointed_to[-1].ctypes.data

        def noise(draws: Draws, numbers: Ints | None) -> _Noise:
            return _Noise(address(draws.sigmas, real), *map(address, (*draws[1:], numbers)))

        adcs, to_outputs, adc_noise = read.steps
        self.starts = address(to_outputs.indptr)
        self.targets = address(to_outputs.indices)
        self.gains = address(to_outputs.data, real)
        self.is_wanted = address(read.is_wanted, bool)
        if passes is not None:
            self.passes = address(passes, bool)
        if adcs:
            self.lowest = address(adcs.lowest, real)
            self.highest = address(adcs.highest, real)
        if adc_noise:
            self.of_adcs = noise(adc_noise, read.adc_numbers)
        if read.noise:
            model, key, numbers = read.noise
            count = to_outputs.shape[1]
            draws = Draws(np.full(count, model.unit), np.full(count, key), np.arange(count))
            self.of_cells = noise(draws, numbers)
            self.squares = address(model.squares, real)
            self.rise = address(model.rise, real)
            self.shared_features = model.shared_count
            self.has_own_feature = model.has_own
