"""Tables of patterns, and their binary or bipolar coding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossbar.errors import InputError
from crossbar.io.images import is_ink
from crossbar.networks.activations import LINEAR, SIGN, STEP, Activation
from crossbar.numeric import Floats, Ints, counted, frozen


@dataclass(frozen=True, eq=False, repr=False)
class Patterns:
    """One vector a row. Accepted wherever an array is, and `np.asarray` gives the values.

    Attributes:
        values: (patterns, size).
        labels: a name for each row, or none.
        picture: (height, width) if a row is an image, read line by line.
        source: where they came from, for error messages.
        header: a name for each column, or none.
        grey: they are grey levels from 0 to 255. Where two levels are needed, dark is on.
        places: the row in the file of each pattern, and the column of each value, from 1.
        axes: the shape of a pattern, if it had more than two.
        units: for each column, the unit that the file gave it, or an empty string; or none.
        reading: how the file was taken, in words, such as "a header, labels from column 5".

    Example:
        >>> patterns = crossbar.Patterns([[0, 1], [1, 1]], labels=("a", "b"))
        >>> patterns.bipolar().tolist()
        [[-1.0, 1.0], [1.0, 1.0]]
    """

    values: Floats
    labels: tuple[str, ...] = ()
    picture: tuple[int, int] | None = None
    source: str = "the patterns"
    header: tuple[str, ...] = ()
    grey: bool = False
    places: tuple[Ints, Ints] | None = None
    axes: tuple[int, ...] = ()
    units: tuple[str, ...] = ()
    reading: str = ""

    def __post_init__(self) -> None:
        values = np.atleast_2d(frozen(self.values, self.source))
        if values.ndim != 2 or not values.size:
            raise InputError(f"{self.source}: expected one vector a row, not shape {values.shape}")
        if self.labels and len(self.labels) != len(values):
            given = counted(len(self.labels), "label")
            raise InputError(f"{self.source}: {given} for {counted(len(values), 'row')}")
        if self.picture and prod(self.picture) != values.shape[1]:
            raise InputError(f"{self.source}: {values.shape[1]} values do not fill {self.picture}")
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))

    def __repr__(self) -> str:
        text = f"{counted(len(self), 'row')} of {counted(self.size, 'value')}"
        if self.picture:
            height, width = self.picture
            text += f", as pictures of {width}x{height}"
        if self.labels:
            text += f", with {counted(len(set(self.labels)), 'label')}"
        return f"<Patterns: {text}>"

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    def take(self, rows: list[int]) -> "Patterns":
        """The given rows, with their labels."""
        labels = tuple(self.labels[row] for row in rows) if self.labels else ()
        places = self.places and (self.places[0][rows], self.places[1])
        return replace(self, values=self.values[rows], labels=labels, places=places)

    def two_level(self) -> "Patterns":
        """Grey levels as ±1, with dark on; other patterns as they are."""
        if not self.grey:
            return self
        return replace(self, values=np.where(is_ink(self.values), 1.0, -1.0), grey=False)

    def coding(self) -> Activation:
        """`sign` if every value is ±1, `step` if every value is 0 or 1, else `linear`."""
        if self.grey:
            return LINEAR
        for coding in (SIGN, STEP):
            if np.isin(self.values, (coding.low, coding.high)).all():
                return coding
        return LINEAR

    def bipolar(self) -> Floats:
        """The values as ±1, refused unless they are all binary or all bipolar."""
        if self.grey:
            return self.two_level().values
        if self.coding().two_level:
            return np.where(self.values > 0, 1.0, -1.0)
        if (other := ~np.isin(self.values, (-1, 0, 1))).any():
            found = self._place(other)
        else:
            rare, usual = sorted((self.values == 0, self.values == -1), key=np.sum)
            found = f"{self._place(rare)} but {self._place(usual)}"
        raise InputError(f"{self.source}, {found}; use 0 and 1, or -1 and 1, throughout")

    def as_bipolar(self) -> "Patterns":
        """The same patterns with the values of `bipolar`."""
        return replace(self, values=self.bipolar(), grey=False)

    def coded(self, coding: Activation) -> Floats:
        """The values on the two levels of `coding`; as they are if it is graded."""
        return coding(self.bipolar()) if coding.two_level else self.values

    def where(self, row: int, column: int) -> str:
        """The place of a value in the file that it came from."""
        if self.places:
            return f"row {self.places[0][row]}, column {self.places[1][column]}"
        return f"row {row + 1}, column {column + 1}"

    def _place(self, mask: NDArray[np.bool_]) -> str:
        row, column = np.argwhere(mask)[0]
        return f"{self.where(row, column)} is {self.values[row, column]:g}"


PatternsLike = Patterns | ArrayLike


def as_patterns(data: PatternsLike, source: str = "the patterns") -> Patterns:
    """`data` itself if it is a Patterns, else its rows or pictures, under the name `source`."""
    if isinstance(data, Patterns):
        return data
    if isinstance(data, str | PurePath):
        raise InputError(f"{source} must be an array; read the file with read_patterns")
    values = frozen(data, source)
    if values.ndim < 3 or not values.size:
        return Patterns(values, source=source)
    lengths = list(values.shape[1:])
    if len(lengths) > 2:  # a single channel does not make a picture anything more
        lengths = [length for length in lengths if length > 1]
    picture = (lengths[0], lengths[1]) if len(lengths) == 2 else None
    axes = tuple(lengths) if len(lengths) > 2 else ()
    return Patterns(values.reshape(len(values), -1), (), picture, source, axes=axes)


def as_pairs(inputs: PatternsLike, targets: PatternsLike) -> tuple[Patterns, Patterns]:
    """Inputs and targets, checked to have one target for each input."""
    x = as_patterns(inputs, "the inputs")
    y = as_patterns(targets, "the targets")
    if len(x) != len(y):
        raise InputError(
            f"there are {len(x)} rows in {x.source} but {len(y)} in {y.source}; "
            "give one target row for each input row"
        )
    return x, y


def joined(parts: Sequence[Patterns]) -> Patterns:
    """The rows of all the parts, which are alike in all but their values and labels."""
    labels = tuple(label for part in parts for label in part.labels)
    return replace(
        parts[0], values=np.vstack([p.values for p in parts]), labels=labels, places=None
    )
