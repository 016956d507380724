"""Which reads have their noise drawn for each cell, and the draws of those that do not."""

import numpy as np
from numpy.typing import NDArray

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.circuit.cell_array import Reads
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.groups import TileGroup
from crossbar.numeric import Ints, random_stream

_SOLVED_READS = 1024
_SOLVED_CELLS = 2**20


def solved_reads(layer: LayerCircuit) -> int:
    """How many of a layer's first reads are always solved, with a draw for each cell.

    They cost little, and give a small job the same draws in both engines.
    """
    return min(_SOLVED_CELLS // layer.noisy_cells, _SOLVED_READS)


def read_numbers(layer: LayerCircuit, reads: Reads) -> Ints:
    """(reads,): the place of each in the whole job."""
    return reads[:, 0] * layer.positions + reads[:, 1]


def noise_key(group: TileGroup) -> int:
    """What tells the draws at a group's taps from all others."""
    path = group.paths[0]
    array = path.array
    return int(
        random_stream(array.seed, "read at the taps", array.number, path.drivers.bit).integers(
            2**63
        )
    )


def normals(key: int, numbers: Ints, count: int) -> NDArray[np.float32]:
    """Standard normal numbers, (count, reads). A read has the same ones in any batch.

    NumPy's generators cannot start at any read, and take ten times as long.
    """
    pairs = (count + 1) // 2
    values = np.empty((2 * pairs, len(numbers)), dtype=np.float32)
    reads = np.ascontiguousarray(numbers, dtype=np.int64)
    run_kernel("draw_normals", key, reads, len(reads), pairs, values)
    return values[:count]
