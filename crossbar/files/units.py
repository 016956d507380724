"""The units in a table's header, and its values in the unit that a command needs."""

import re
from dataclasses import replace
from typing import Literal

from crossbar.errors import InputError
from crossbar.networks.patterns import Patterns

Unit = Literal["V", "S", "Ω"]

_PREFIXES = {"": 1.0, "f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6}
_PREFIXES |= {"m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXES |= {"micro": 1e-6, "milli": 1e-3, "kilo": 1e3, "meg": 1e6, "mega": 1e6}
_SYMBOLS = {"V": "V|v|(?i:volts?)", "S": "S|(?i:siemens)", "Ω": "[ΩΩ]|(?i:ohms?)"}
_UNIT = re.compile(f"({'|'.join(_PREFIXES)}) ?({'|'.join(_SYMBOLS.values())})")
_IN_BRACKETS = re.compile(r"[(\[] ?([^\W\d_]{1,12}) ?[)\]]")
_AT_THE_END = re.compile(r"(?:^|_|/ ?|\bin |\.\.)([^\W\d_]{1,12})\W*$")
_PLACES = ("tile", "row", "column")
_LONGEST_SYMBOL = 4


def is_units_row(cells: list[str], other_units: bool = False) -> bool:
    """Whether a row gives units: in brackets, as dashes, electrical ones, or any short symbols."""
    marked = any(re.fullmatch(r"-+|[(\[].*[)\]]", cell) for cell in cells)
    short = other_units and all(re.fullmatch(r"[^\W\d]{0,2}|%|°.", cell) for cell in cells)
    return marked or short or all(_UNIT.fullmatch(cell) for cell in cells if cell)


def units_of(count: int, names: list[str], units: list[str], titles: str) -> tuple[str, ...]:
    """Each column's unit as written: in the row of units, its name, or the title. Or nothing."""
    common = " or ".join(dict.fromkeys(filter(_UNIT.fullmatch, _candidates(titles.strip()))))
    found = []
    for name, given in zip(names or [""] * count, units or [""] * count, strict=True):
        # Whatever is short and in brackets is meant as a unit, and must not be lost.
        own = [each for each in _IN_BRACKETS.findall(name) if len(each) <= _LONGEST_SYMBOL]
        own += [each for each in _candidates(name) if _UNIT.fullmatch(each) and name[1:]]
        unit = given.strip("()[] -") or (own[0] if own else common)
        found.append("" if name.lower() in _PLACES else unit)
    return tuple(found)


def _candidates(text: str) -> list[str]:
    return _IN_BRACKETS.findall(text) + _AT_THE_END.findall(text[-40:])


def in_unit(table: Patterns, unit: Unit, unnamed: Unit | None = None) -> Patterns:
    """The table in volts, siemens or ohms. Resistances and conductances become each other.

    Args:
        unnamed: what the values are in if the file gives no unit; by default `unit`.
    """
    names = table.header or ("",) * table.size
    columns = [k for k, name in enumerate(names) if name.lower() not in _PLACES]
    given = [table.units[k] if table.units else "" for k in columns]
    stated = {text: _parsed(text, table.source, unit) for text in filter(None, given)}
    plain = 1.0, unnamed or unit
    if "" in given and set(stated.values()) - {plain}:
        place = table.where(0, columns[given.index("")])
        raise InputError(f"{table.source}, {place}: this column has no unit, and others have")
    values = table.values.copy()
    for column, text in zip(columns, given, strict=True):
        factor, symbol = stated.get(text, plain)
        values[:, column] *= factor
        if symbol != unit:
            if (values[:, column] <= 0).any():
                row = int((values[:, column] <= 0).argmax())
                raise InputError(
                    f"{table.source}, {table.where(row, column)}: {values[row, column]:g}; a cell "
                    "must be above 0 Ω, and an open one is 1e30"
                )
            values[:, column] = 1 / values[:, column]
    reading = ", ".join(filter(None, [table.reading, *(f"in {text}" for text in stated)]))
    return replace(table, values=values, units=(), reading=reading)


def is_in_ohms(table: Patterns) -> bool:
    return any(_parsed(text, table.source, "S")[1] == "Ω" for text in set(table.units) - {""})


def _parsed(text: str, source: str, needed: Unit) -> tuple[float, str]:
    """The factor and the symbol of a unit that can be converted to the one that is needed."""
    found = _UNIT.fullmatch(text)
    symbol = next((s for s, p in _SYMBOLS.items() if found and re.fullmatch(p, found[2])), "")
    if not found or {symbol, needed} not in ({needed}, {"S", "Ω"}):
        examples = "V or mV" if needed == "V" else "S, µS, Ω or kΩ"
        raise InputError(f"{source}: a column is in {text[:40]}, where {examples} is needed")
    if found[1] == ("m" if symbol == "Ω" else "M"):
        raise InputError(f"{source}: {text} may be milli or mega; write it as mV, mS or MΩ")
    return _PREFIXES[found[1]], symbol
