"""PyTorch as the array library of a linear layer: on the tensors' device, and with gradients."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csc_array
from torch import Tensor

from crossbar.arrays.solvers.compiled_steps import CompiledSteps
from crossbar.arrays.solvers.kernels.library import Pool
from crossbar.arrays.solvers.marching import Resistances, Terminals, solve_arrays
from crossbar.circuit.reads.fused import FusedRead, FusedSteps
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.numeric import Floats, Ints
from crossbar.tensors import Array, to_numpy
from crossbar.torch.fused import AddedRead, SelectedRows, add_to_rows
from crossbar.torch.gpu.read import TritonRead, has_read_kernel
from crossbar.torch.gpu.steps import steps_for
from crossbar.torch.precision import product
from crossbar.torch.wires import marched

_LARGE_PRODUCT = 2**24
"""Multiplications."""
_CELLS_ON_A_CPU = 2**20
_CELLS_ON_A_GPU = 2**25


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, smooth: Tensor) -> Tensor:
        return value.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient


def straight_through(value: Tensor, smooth: Tensor) -> Tensor:
    """`value`, with the gradient of `smooth`."""
    if not smooth.requires_grad:
        return value
    return _StraightThrough.apply(value, smooth)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Tensors(ArrayLibrary):
    """A gradient passes a converter's rounding, and stops at its range."""

    device: torch.device
    dtype: torch.dtype
    _tables: dict[int, "_Tables"] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def exact(self) -> "Tensors":
        return Tensors(self.device, torch.float64)

    def array(self, values: np.ndarray | Tensor) -> Tensor:
        if isinstance(values, np.ndarray):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        return values.to(self.device, self.dtype).contiguous()

    def cast(self, values: Tensor) -> Tensor:
        return values.to(self.dtype)

    @torch.inference_mode(False)  # they are kept, and a later gradient may need them
    def indices(self, values: Ints) -> Tensor:
        return torch.tensor(values.astype(np.int64), device=self.device)

    def selected(self, values: Array, selections: Sequence[Array]) -> Iterator[Array]:
        if self.has_gradient(values) and len(selections) > 1:
            return iter(SelectedRows.apply(values, selections))  # type: ignore[no-untyped-call]
        return super().selected(values, selections)

    def numpy(self, values: Tensor) -> Floats:
        return values.double().numpy(force=True) if self.is_cpu else to_numpy(values)

    def constant(self, values: Array) -> Array:
        return values if isinstance(values, Gathered) else values.detach()

    def repeated(self, column: Tensor, reads: int) -> Tensor:
        return column.repeat(1, reads)

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        """first @ second. On AMD's processors, our kernel takes two thirds of PyTorch's time."""
        is_recorded = torch.is_grad_enabled() and (first.requires_grad or second.requires_grad)
        if is_recorded or not self.is_cpu or len(first) * second.numel() < _LARGE_PRODUCT:
            return product(first, second)
        return self._times_gathered(
            first.detach(), Gathered.of(second.numpy(force=True)), squares=False
        )

    def affine(self, matrix: Tensor, volts: Array) -> Tensor:
        if isinstance(volts, Gathered):
            return super().affine(matrix, volts)
        return product(matrix[:, :-1], volts, matrix[:, -1:])

    def _times_gathered(self, matrix: Tensor, volts: Gathered, squares: bool) -> Tensor:
        return torch.from_numpy(volts.times(matrix.numpy(), squares, self._pool))

    @property
    def _pool(self) -> Pool:
        return Pool(_openmp_entry(), torch.get_num_threads())

    def _column_dots(self, first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(dim=0)

    def add_product(
        self, total: Tensor, first: Tensor, second: Tensor, factor: float = 1.0
    ) -> None:
        total.addcmul_(first, second, value=factor)

    def add_to_rows(self, total: Tensor, rows: Tensor | slice, part: Tensor) -> None:
        add_to_rows(total, rows, part)

    def peaks(self, values: Tensor) -> Floats:
        return to_numpy(values.abs_().amax(dim=0))

    def root(self, variance: Tensor) -> Tensor:
        return variance.clamp_(min=0).sqrt_()

    # Its tables are kept, and those made in inference mode could not serve a later gradient.
    @torch.inference_mode(False)
    def sparse(self, matrix: csc_array) -> Callable[[Tensor], Tensor]:
        by_row = matrix.tocsr()
        counts = np.diff(by_row.indptr)
        if len(counts) and counts.min() == counts.max() > 0:
            # With so many terms in every row, it is that many products of whole arrays.
            gains = self.array(by_row.data.reshape(len(counts), -1, 1)).unbind(1)
            selections = map(self.selection, by_row.indices.reshape(len(counts), -1).T)
            return partial(_sum_of_terms, list(zip(gains, selections, strict=True)))
        terms = by_row.tocoo()
        gains_and_places = self.array(terms.data[:, None]), *map(self.indices, terms.coords)
        return partial(_scattered, len(counts), *gains_and_places)

    def straight_through(self, value: Tensor, smooth: Tensor) -> Tensor:
        return straight_through(value, smooth)

    def has_gradient(self, values: Array) -> bool:
        return isinstance(values, Tensor) and values.requires_grad

    def fuses(self, steps: FusedSteps) -> bool:
        return self.is_cpu or has_read_kernel(self.device, self.dtype)

    def add_fused(self, outputs: Tensor, matrix: Tensor, volts: Array, read: FusedRead) -> None:
        tensors = (outputs, matrix, volts)
        has_gradient = torch.is_grad_enabled() and any(map(self.has_gradient, tensors))
        tables = self._tables_of(read.steps)

        def kernel(outputs: Tensor, matrix: Tensor, volts: Array) -> Array:
            if not self.is_cpu:
                return tables.for_triton.add_to(read, has_gradient, outputs, matrix, volts)
            gathered = (
                volts if isinstance(volts, Gathered) else Gathered.of(volts.numpy(force=True))
            )
            passes = read.add_to(
                outputs.numpy(), matrix.numpy(), gathered, self._pool, has_gradient
            )
            return None if passes is None else torch.from_numpy(passes)

        if has_gradient:
            AddedRead.apply(*tensors, kernel, tables.to_adcs, self.product)  # type: ignore[no-untyped-call]
        else:
            kernel(*tensors)

    def _tables_of(self, steps: FusedSteps) -> "_Tables":
        tables = self._tables.get(id(steps))
        if tables is None or tables.steps is not steps:  # a copy has its original's ids
            tables = self._tables[id(steps)] = _Tables(steps, Tensors(self.device, self.dtype))
        return tables

    @property
    def cells_at_once(self) -> int:
        return _CELLS_ON_A_CPU if self.is_cpu else _CELLS_ON_A_GPU

    @property
    def wants_threads(self) -> bool:
        return False

    def solve_arrays(
        self, g: Tensor, ohms: Resistances, volts: Terminals
    ) -> tuple[Tensor, Terminals]:
        return solve_arrays(g, ohms, volts, self._march)

    def _march(self, g: Tensor, ohms: Resistances, volts: Terminals) -> tuple[Tensor, Terminals]:
        steps = CompiledSteps(self._pool) if self.is_cpu else steps_for(g)
        return marched(steps, g, ohms, volts)


@dataclass
class _Tables:
    """What a group's fused read and its gradient keep on the device, from their first use."""

    steps: FusedSteps
    library: Tensors

    @cached_property
    def for_triton(self) -> TritonRead:
        return TritonRead(self.steps, self.library.device, self.library.dtype)

    @cached_property
    def to_adcs(self) -> Callable[[Tensor], Tensor]:
        return self.library.sparse(self.steps.to_outputs.T)


def _sum_of_terms(terms: list[tuple[Tensor, Tensor | slice]], values: Tensor) -> Tensor:
    (gain, rows), *others = terms
    total = gain * values[rows]
    for gain, rows in others:
        total.addcmul_(gain, values[rows])
    return total


def _scattered(count: int, gains: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    sums = values.new_zeros(count, values.shape[1])
    return sums.index_add_(0, rows, gains * values.index_select(0, columns))


@cache
def _openmp_entry() -> int | None:
    """Where PyTorch's own threads are given work; None if it was built without OpenMP."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return entry and ctypes.cast(entry, ctypes.c_void_p).value
