"""Which reads have their noise drawn for each cell, and the draws of those that do not."""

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
    """What tells the draws at a group's ADC inputs from all others."""
    stack = group.banks[0].paths[0]
    # These words are part of the seed, so other ones would change the draws of saved chips.
    rng = random_stream(stack.array.seed, "read at the taps", group.first_tile, stack.drivers.bit)
    return int(rng.integers(2**63))
