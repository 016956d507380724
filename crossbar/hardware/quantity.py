"""Numbers as circuit designers type them: 10k, 100u, 2.2meg."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3}
_EXPONENTS |= {"k": 3, "meg": 6, "g": 9, "t": 12}
_SUFFIXED = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))\s*([a-zµμ]+)", re.IGNORECASE)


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
        raise ValueError("give SI units, with no unit name; suffixes are f p n u m k meg g t")
    return float(Decimal(number).scaleb(_EXPONENTS[suffix.lower()]))


Quantity = Annotated[float, BeforeValidator(parse_quantity)]
Count = Annotated[int, BeforeValidator(parse_quantity)]
