"""Stacks: tiles of one shape as one object, whose arrays have a leading axis for the tiles.

Mapping, writing, ageing and the linear read work on whole stacks. One tile is the same class
without that axis, made on demand for netlists, drawings and the full solve. It is in NumPy,
apart from cells that are on a GPU.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from crossbar.tensors import is_on_cpu, on_host

PerTile = Any
"""A number of one tile, or an array of those numbers for a stack, (tiles,)."""


class Stackable:
    """A base for dataclasses that describe either one tile or a stack.

    Attributes:
        per_tile: the fields that have the leading axis. Each is an array, another `Stackable` or a
            tuple of arrays; or else None or a plain number, which then holds for all the tiles.
    """

    per_tile: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def tiles(self) -> tuple[Self, ...]:
        """Each tile of a stack. They share its memory."""
        by_field = {name: _by_tile(value) for name, value in self._stacked_fields.items()}
        return tuple(
            replace(self, **dict(zip(by_field, values, strict=True)))  # type: ignore[type-var]
            for values in zip(*by_field.values(), strict=True)
        )

    def part(self, some: slice) -> Self:
        """A stack of some of a stack's tiles."""
        parts = {name: _part(value, some) for name, value in self._stacked_fields.items()}
        return replace(self, **parts)  # type: ignore[type-var]

    @classmethod
    def stack_of(cls, tiles: Sequence[Self]) -> Self:
        """The stack of like tiles. It has the other fields of the first."""
        fields = {name: _stacked([getattr(tile, name) for tile in tiles]) for name in cls.per_tile}
        return replace(tiles[0], **fields)  # type: ignore[type-var]

    @property
    def _stacked_fields(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.per_tile}
        return {
            name: value
            for name, value in values.items()
            if isinstance(value, Stackable | tuple) or getattr(value, "ndim", 0) > 0
        }


def _by_tile(value: Any) -> Sequence[Any]:
    if isinstance(value, Stackable):
        return value.tiles
    if isinstance(value, tuple):
        return list(zip(*map(_by_tile, value), strict=True))
    if value.ndim == 1:
        return value.tolist()
    return list(on_host(value) if is_on_cpu(value) else value)


def _part(value: Any, some: slice) -> Any:
    if isinstance(value, Stackable):
        return value.part(some)
    return tuple(each[some] for each in value) if isinstance(value, tuple) else value[some]


def _stacked(values: list[Any]) -> Any:
    first = values[0]
    if isinstance(first, Stackable):
        return first.stack_of(values)
    if isinstance(first, tuple):
        return tuple(_stacked(list(each)) for each in zip(*values, strict=True))
    if first is None:
        return None
    if len(values) == 1:
        return np.asarray(first)[None]
    array = np.stack(values)
    array.flags.writeable = False
    return array


class Numbered(Protocol):
    """A `Stackable` that knows its tiles' places on their chip."""

    @property
    def number(self) -> PerTile: ...

    @property
    def tiles(self) -> tuple[Self, ...]: ...

    @classmethod
    def stack_of(cls, tiles: Sequence[Self]) -> Self: ...


_Tile = TypeVar("_Tile", bound=Numbered)


def all_tiles(stacks: Iterable[_Tile]) -> tuple[_Tile, ...]:
    """The tiles of all the stacks, by their numbers."""
    return tuple(sorted((tile for each in stacks for tile in each.tiles), key=lambda x: x.number))


def restacked(tiles: Sequence[_Tile], like: Iterable[Numbered]) -> tuple[_Tile, ...]:
    """All of a chip's tiles, by their numbers, in stacks of the same tiles as the given ones."""
    return tuple(tiles[0].stack_of([tiles[number] for number in each.number]) for each in like)
