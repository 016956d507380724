"""Array types, checked conversion, seeded random streams and numbers in words, for every layer."""

from math import floor, isnan, log10
from typing import Any, get_args
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossbar.errors import InputError, unknown

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

NO_WEIGHT = 1e-12
"""A weight below this share of the largest is what rounding has left of zero."""

_PREFIXES = {-15: "f", -12: "p", -9: "n", -6: "µ", -3: "m", 0: "", 3: "k", 6: "M", 9: "G"}


def finite(values: ArrayLike, what: str, *, copy: bool = False) -> Floats:
    """`values` as a float array, refused if any is not a finite real number."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.array(values, dtype=float, copy=copy or None)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a regular array of real numbers: {error}") from None
    if not np.isfinite(array).all():
        place = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{what} must be finite, but index {place} holds {array[place]}")
    return array


def frozen(values: ArrayLike, what: str) -> Floats:
    """`values`, checked and read-only: a copy, unless it is such an array already."""
    sealed = isinstance(values, np.ndarray) and values.flags.owndata and not values.flags.writeable
    array = finite(values, what, copy=not sealed)
    array.flags.writeable = False
    return array


def require_positive(**values: Any) -> None:
    """Refuse any named value that is not a finite number above zero."""
    for name, value in values.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} must be above 0 and finite, not {value}")


def require_not_negative(**values: Any) -> None:
    """Refuse any named value that is not a finite number from zero up."""
    for name, value in values.items():
        if not 0 <= value < np.inf:
            raise InputError(f"{name} must be 0 or more and finite, not {value}")


def require_choice(what: str, given: object, choices: Any) -> None:
    """Refuse a value that the `Literal` type `choices` does not list."""
    if given not in get_args(choices):
        raise unknown(what, given, get_args(choices))


def random_stream(seed: int, *purpose: object) -> np.random.Generator:
    """The random stream of one purpose, so that drawing for one never shifts another."""
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    key = [crc32(str(part).encode()) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def engineering(value: float, unit: str) -> str:
    """Three significant digits with an SI prefix, such as `12.3 µs`; a dash for NaN."""
    if isnan(value):
        return "-"
    value = float(f"{value:.3g}")  # first, because rounding can reach the next prefix
    exponent = 3 * floor(log10(abs(value)) / 3) if value else 0
    exponent = min(max(exponent, min(_PREFIXES)), max(_PREFIXES))
    return f"{value / 10.0**exponent:.3g} {_PREFIXES[exponent]}{unit}"


def counted(count: int | np.integer[Any], noun: str) -> str:
    """Such as "1 layer", "2 layers" or "3 switches"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}es" if noun.endswith("ch") else f"{count} {noun}s"


def printable(text: str, limit: int = 40) -> str:
    """A user's label on one short line, with no control characters."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"
