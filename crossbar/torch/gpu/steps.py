"""The steps of a march on a GPU, by `march_kernels.py`."""

from collections.abc import Iterator
from functools import cache, partial
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossbar.arrays.solvers.steps import Ladders, Pair, Solutions, Steps
from crossbar.torch.gpu.launching import launch, passes_check

_WIDEST = 1024
_LADDERS_IN_A_BLOCK = 32
_PRODUCTS_AT_ONCE = 2**26
_TOLERANCES = {torch.float32: 2e-5, torch.float64: 1e-12}


class Blocks(NamedTuple):
    """The solutions and the columns that one program holds, and the warps that share them."""

    block: int
    width: int
    num_warps: int

    @classmethod
    def of(cls, columns: int) -> "Blocks":
        """Four cells for each thread, as ptxas spills registers with more in double precision."""
        width = max(1 << (columns - 1).bit_length(), 8)
        block = min(max(_WIDEST // width, 1), 4)
        return cls(block, width, max(block * width // 128, 1))


def steps_for(g: Tensor) -> Steps:
    """The kernels if they suit those arrays and have passed their check, or the plain steps."""
    width = Blocks.of(g.shape[2]).width
    return TritonSteps() if width <= _WIDEST and _is_sound(g.device, g.dtype, width) else Steps()


class TritonSteps(Steps):
    """The steps in Triton, in single or double precision. They never wait for the device."""

    def ladders(self, g: Tensor, row_ends: Tensor, r_row: float, r_col: float) -> Ladders:
        g = g.contiguous()
        row_ends = row_ends.contiguous()
        shares = torch.empty_like(g)
        admittances = torch.empty_like(row_ends)
        rows = row_ends.numel()
        arguments = (g, shares, row_ends, admittances, g.new_full((), r_row), rows, g.shape[2])
        grid = (ceil(rows / _LADDERS_IN_A_BLOCK),)
        launch("march_kernels.ladders", grid, *arguments, block=_LADDERS_IN_A_BLOCK, num_warps=1)
        return Ladders(g, shares, row_ends, admittances, r_row, r_col)

    def march(self, ladders: Ladders, rows: range, start: Solutions) -> tuple[Solutions, Tensor]:
        arrays, columns, solutions = start.volts.shape
        sizes = Blocks.of(columns)
        given, beyond = _of_solutions(start, sizes)
        outflows = ladders.g.new_empty(arrays, len(rows), solutions)
        arguments = (*_of_ladders(ladders, rows), solutions, *given, rows.step, outflows)
        grid = (arrays, ceil(solutions / sizes.block))
        launch("march_kernels.march", grid, *arguments, **sizes._asdict())
        return beyond, outflows

    def march_pair(self, ladders: Ladders, rows: range, pair: Pair) -> tuple[Pair, Tensor]:
        arrays, columns, solutions = pair[0].volts.shape
        sizes = Blocks.of(columns)
        first, first_beyond = _of_solutions(pair[0], sizes)
        second, second_beyond = _of_solutions(pair[1], sizes)
        arguments = (*_of_ladders(ladders, rows), solutions, *first, *second)
        products = ladders.g.new_zeros(arrays, len(rows), columns)
        # Atomic additions would need no room for each block, but their order would vary.
        blocks = ceil(solutions / sizes.block)
        at_once = ceil(_PRODUCTS_AT_ONCE / products.numel())
        for block in range(0, blocks, at_once):
            grid = (arrays, min(at_once, blocks - block))
            by_block = products.new_empty(*grid, len(rows), columns)
            launch("march_kernels.march_pair", grid, *arguments, block, by_block, **sizes._asdict())
            products += by_block.sum(dim=1)
        return (first_beyond, second_beyond), products


def _of_ladders(ladders: Ladders, rows: range) -> tuple[Tensor | int, ...]:
    g = ladders.g
    # Triton would take a Python float in single precision. Filling copies nothing from the host.
    ohms = (g.new_full((), each) for each in (ladders.r_row, ladders.r_col))
    return g, ladders.factors, ladders.row_ends, *ohms, *g.shape[1:], min(rows), len(rows)


def _of_solutions(start: Solutions, sizes: Blocks) -> tuple[tuple[Tensor, Tensor, int], Solutions]:
    """A kernel's arguments for them, and views of the state that it changes in place."""
    arrays, columns, solutions = start.volts.shape
    padded = ceil(solutions / sizes.block) * sizes.block
    state = start.volts.new_zeros(arrays, padded, 2, sizes.width)
    volts, amperes = state[:, :solutions, :, :columns].permute(2, 0, 3, 1)
    volts.copy_(start.volts)
    if start.amperes is not None:
        amperes.copy_(start.amperes)
    is_driven = start.drives is not None
    drives = start.drives.contiguous() if is_driven else state
    return (state, drives, int(is_driven)), Solutions(volts, amperes)


@cache
def _is_sound(device: torch.device, dtype: torch.dtype, width: int) -> bool:
    """Each width is another binary, so each has its check."""
    compare = partial(_comparisons, device, dtype, width)
    return passes_check(f"the march in {dtype}", device, _TOLERANCES[dtype], compare)


def _comparisons(
    device: torch.device, dtype: torch.dtype, width: int
) -> Iterator[tuple[Tensor, Tensor]]:
    rng = np.random.default_rng(0)

    def drawn(scale: float, *shape: int) -> Tensor:
        return torch.tensor(scale * rng.random(shape), dtype=dtype, device=device)

    columns = width - 1
    solutions = Blocks.of(columns).block + 1
    g = drawn(1e-4, 2, 3, columns)
    row_ends = drawn(1e4 / width, 2, 3)
    idle = Solutions(drawn(1, 2, columns, solutions), None)
    drives = drawn(1, 2, 2, solutions)
    driven = Solutions(idle.volts.flip(1), drawn(1e-4, *idle.volts.shape), drives)

    def results(steps: Steps) -> Iterator[Tensor]:
        # With these ohms the far end of a row still matters to the near one.
        ladders = steps.ladders(g, row_ends, 1e4 / 3 / width**2, 1e3 / 3)
        yield from (ladders.factors, ladders.admittances)
        for rows, start in ((range(1, 3), idle), (range(1, -1, -1), driven)):
            beyond, outflows = steps.march(ladders, rows, start)
            yield from (beyond.volts, beyond.amperes, outflows)
        (first, second), products = steps.march_pair(ladders, range(2, 0, -1), (idle, driven))
        yield from (first.volts, first.amperes, second.volts, second.amperes, products)

    return zip(results(TritonSteps()), results(Steps()), strict=True)
