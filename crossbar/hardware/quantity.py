"""The values that settings take: numbers as designers type them (10k, 2.2meg), and tables."""

import re
from decimal import Decimal
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator

from crossbar.hardware.parts_list import columns_without_roles
from crossbar.numeric import frozen

_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3}
_EXPONENTS |= {"k": 3, "meg": 6, "g": 9, "t": 12}
_SUFFIXED = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))\s*([a-zµμω%]+)", re.IGNORECASE)


def parse_quantity(value: object) -> object:
    """`value` with a SPICE suffix multiplied out. Anything else is left for pydantic to judge."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if not isinstance(value, str) or not (match := _SUFFIXED.fullmatch(value.strip())):
        return value
    number, suffix = match.groups()
    if suffix == "M":
        raise ValueError(
            f"SPICE reads M as milli and people as mega; write {number}meg or {number}m"
        )
    if suffix.lower() not in _EXPONENTS or suffix == "F":
        raise ValueError("give SI units, with no unit name or %; suffixes are f p n u m k meg g t")
    return float(Decimal(number).scaleb(_EXPONENTS[suffix.lower()]))


def parse_kelvin(value: object) -> object:
    """A temperature. Its K is the unit, and not SPICE's suffix for a thousand."""
    if not isinstance(value, str) or not (match := _SUFFIXED.fullmatch(value.strip())):
        return parse_quantity(value)
    number, suffix = match.groups()
    if suffix != "K":
        raise ValueError("give kelvins with no suffix, such as 350 or 350K")
    return float(number)


Kelvin = Annotated[float, BeforeValidator(parse_kelvin)]
Quantity = Annotated[float, BeforeValidator(parse_quantity)]
Count = Annotated[int, BeforeValidator(parse_quantity)]


class Table:
    """A user's measurements, and the file that they came from, if any."""

    def __init__(self, values: ArrayLike, path: str = "") -> None:
        self.values = np.atleast_2d(frozen(values, "the table"))
        self.path = path
        if self.values.ndim != 2 or not self.values.size:
            raise ValueError("expected rows and columns of values")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(self.values.tobytes())

    def __repr__(self) -> str:
        return "a {} by {} table".format(*self.values.shape)


def _as_table(value: ArrayLike | Table) -> Table:
    if isinstance(value, str):
        raise ValueError("give the numbers, such as read_patterns(path), and not a file's name")
    return value if isinstance(value, Table) else Table(value)


def _not_negative(table: Table) -> Table:
    if table.values.min() < 0:
        raise ValueError("expected rows and columns of values that are not negative")
    return table


def _as_cells(table: Table) -> Table:
    kept = columns_without_roles(table.values)
    return table if len(kept) == table.values.shape[1] else Table(table.values[:, kept], table.path)


Signed = Annotated[Table, BeforeValidator(_as_table)]
Measured = Annotated[Signed, AfterValidator(_not_negative)]
MeasuredCells = Annotated[Signed, AfterValidator(_as_cells), AfterValidator(_not_negative)]
