"""The random numbers of a chip's cells. A tile has the same ones alone as in any stack."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from crossbar.arrays import counter
from crossbar.devices.base import Draws
from crossbar.numeric import Ints, random_stream
from crossbar.stacks import PerTile
from crossbar.tensors import Array, laid_out, like, namespace


class CounterSeed(int):
    """The seed of a chip whose cells draw from the counter, on whichever device they are.

    A plain seed draws from NumPy's streams, one for each tile.
    """


class TileDraws:
    """The `CellDraws` of one stack, or of one tile.

    Args:
        number: of each tile.
        cells: any array with the shape, the library and the device that is wanted.
        earlier_writes, attempt: tell one writing of the cells from another.
    """

    def __init__(
        self, seed: int, number: PerTile, cells: Array, earlier_writes: int = 0, attempt: int = 0
    ) -> None:
        self._seed = seed
        self._numbers = np.atleast_1d(number)
        self._cells = cells
        self._earlier_writes = earlier_writes
        self._attempt = attempt

    @cached_property
    def tiles(self) -> list[Draws]:
        write = f", write {self._earlier_writes}" if self._earlier_writes else ""
        attempt = [self._attempt] if self._attempt else []
        shape = tuple(self._cells.shape[-2:])
        return [Draws(self._seed, shape, f"{number}{write}", *attempt) for number in self._numbers]

    def normal(self, name: str) -> Array:
        return self._drawn(name, counter.normals, Draws.normal)

    def uniform(self, name: str) -> Array:
        return self._drawn(name, counter.uniforms, Draws.uniform)

    def _drawn(
        self,
        name: str,
        from_counter: Callable[[int, Ints, int, Array], Array],
        from_stream: Callable[[Draws, str], Array],
    ) -> Array:
        cells = self._cells
        if not isinstance(self._seed, CounterSeed):
            return like(
                np.reshape([from_stream(each, name) for each in self.tiles], cells.shape), cells
            )
        xp = namespace(cells)
        rows, columns = cells.shape[-2:]
        key = random_stream(self._seed, name, self._earlier_writes, self._attempt).integers(2**63)
        # Each column of each tile is a sequence.
        sequences = (self._numbers[:, None] << 32) + np.arange(columns)
        by_column = from_counter(int(key), sequences.ravel(), rows, cells).T
        by_tile = xp.reshape(by_column, (*cells.shape[:-2], columns, rows)).mT
        return laid_out(xp.astype(by_tile, cells.dtype, copy=False))
