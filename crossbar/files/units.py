"""The units in a table's header, and its values in the unit that a command needs."""

import re
from dataclasses import replace
from typing import Literal

from crossbar.errors import InputError
from crossbar.networks.patterns import Patterns

Unit = Literal["V", "S", "Ω"]

_PREFIXES = {"": 1.0, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3}
_PREFIXES |= {
    "micro": 1e-6,
    "milli": 1e-3,
    "k": 1e3,
    "kilo": 1e3,
    "meg": 1e6,
    "mega": 1e6,
    "g": 1e9,
}
_SYMBOLS = {"v": "V", "volt": "V", "s": "S", "siemen": "S", "ω": "Ω", "ohm": "Ω", "a": "A"}
_UNIT = re.compile(f"({'|'.join(_PREFIXES)}) ?(volt|siemen|ohm|[vsωa](?!s))s?", re.I)
_AFTER_A_NAME = re.compile(r"[(\[]([^()\[\]]+)[)\]]\W*$|(?:_|/ ?|\bin )([^\W_]+)\W*$|([^\W_]{2,})$")
_PLACES = ("tile", "row", "column")


def is_units_row(cells: list[str]) -> bool:
    """Whether a second row of a header gives units: in brackets, electrical ones, or dashes."""
    marked = any(re.fullmatch(r"-+|[(\[].*[)\]]", cell) for cell in cells)
    return marked or all(_UNIT.fullmatch(cell) for cell in cells if cell)


def unit_of(column: int, names: list[str], units: list[str], titles: str) -> str:
    """A column's unit: from the row of units, or the end of its name, or of the title. Or none."""
    name = names[column] if names else ""
    if name.lower() in _PLACES:
        return ""
    if units and _UNIT.fullmatch(given := units[column].strip("()[] ")):
        return given
    for text in (name, titles):
        found = _AFTER_A_NAME.search(text[-40:])
        given = found[found.lastindex or 0].strip() if found else ""
        # Only in brackets is an A sure to be amperes, and not a name such as cell_A.
        if found and _UNIT.fullmatch(given) and (found[1] or given[-1] not in "aA"):
            return given
    return ""


def in_unit(table: Patterns, unit: Unit, unnamed: Unit | None = None) -> Patterns:
    """The table in volts, siemens or ohms. Resistances and conductances become each other.

    Args:
        unnamed: what the values are in if the file gives no unit; by default `unit`.
    """
    names = table.header or ("",) * table.size
    columns = [k for k, name in enumerate(names) if name.lower() not in _PLACES]
    given = [table.units[k] if table.units else "" for k in columns]
    values = table.values.copy()
    for column, text in zip(columns, given, strict=True):
        place = f"{table.source}, {table.where(0, column)}"
        factor, symbol = _parsed(text, place) if text else (1.0, unnamed or unit)
        if {symbol, unit} not in ({unit}, {"S", "Ω"}):
            raise InputError(f"{place}: this column is in {text}, where {unit} is needed")
        if not text and any(_parsed(each, place) != (1.0, symbol) for each in given if each):
            raise InputError(f"{place}: this column has no unit, and others have; give each one")
        values[:, column] *= factor
        if symbol != unit:
            if (values[:, column] <= 0).any():
                row = int((values[:, column] <= 0).argmax())
                raise InputError(
                    f"{table.source}, {table.where(row, column)}: {values[row, column]:g}; a cell "
                    "must be above 0 Ω, and an open one is 1e30"
                )
            values[:, column] = 1 / values[:, column]
    stated = " and ".join(dict.fromkeys(filter(None, given)))
    reading = ", ".join(filter(None, [table.reading, stated and f"in {stated}"]))
    return replace(table, values=values, units=(), reading=reading)


def is_in_ohms(table: Patterns) -> bool:
    return any(_parsed(text, table.source)[1] == "Ω" for text in table.units if text)


def _parsed(text: str, place: str) -> tuple[float, str]:
    found = _UNIT.fullmatch(text)
    assert found
    prefix, symbol = found[1], _SYMBOLS[found[2].lower()]
    if symbol == "Ω" and prefix == "m":
        raise InputError(f"{place}: {text} may be milliohms or megohms; write MΩ, or use ohms")
    return (1e6 if symbol == "Ω" and prefix == "M" else _PREFIXES[prefix.lower()]), symbol
