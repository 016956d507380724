"""The units in a table's header, and its values in the unit that a command needs."""

import re
from dataclasses import replace
from typing import Literal

from crossbar.errors import InputError
from crossbar.networks.patterns import Patterns

Unit = Literal["V", "S", "Ω"]

PREFIXES = {"": 1.0, "f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6}
PREFIXES |= {"m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
PREFIXES |= {"micro": 1e-6, "milli": 1e-3, "kilo": 1e3, "meg": 1e6, "mega": 1e6}
_SYMBOLS = {"V": "V|v|(?i:volts?)", "S": "S|(?i:siemens)", "Ω": "[ΩΩ]|(?i:ohms?)"}
_UNIT = re.compile(f"({'|'.join(PREFIXES)}) ?({'|'.join(_SYMBOLS.values())})")
_IN_BRACKETS = re.compile(r"[(\[] ?([^\W\d_]{1,12}) ?[)\]]")
_AT_THE_END = re.compile(r"(?:^|_|/ ?|\bin |\.\.)([^\W\d_]{1,12})\W*$")
_ADDRESS_COLUMNS = ("tile", "row", "column")
"""The columns of a parts list that say where a cell is, and so have no unit."""
_LONGEST_SYMBOL = 4


def is_units_row(cells: list[str], other_units: bool = False) -> bool:
    """Whether a row gives units: in brackets, as dashes, electrical ones, or any short symbols."""
    marked = any(re.fullmatch(r"-+|[(\[].*[)\]]", cell) for cell in cells)
    short = other_units and all(re.fullmatch(r"[^\W\d]{0,2}|%|°.", cell) for cell in cells)
    return marked or short or all(_UNIT.fullmatch(cell) for cell in cells if cell)


def units_of(count: int, names: list[str], units: list[str], titles: str) -> tuple[str, ...]:
    """Each column's unit as written: in the row of units, its name, or the title. Or nothing.

    Args:
        count: the number of columns.
        names, units: a header's cell for each column; empty if there is no such row.
    """
    # Titles with several units give a text that is no unit, which is refused if it is ever used.
    title_unit = " or ".join(dict.fromkeys(_electrical_units(titles.strip())))
    found = []
    for name, unit_cell in zip(names or [""] * count, units or [""] * count, strict=True):
        if name.lower() in _ADDRESS_COLUMNS:
            found.append("")
        else:
            found.append(unit_cell.strip("()[] -") or _unit_in_name(name) or title_unit)
    return tuple(found)


def _unit_in_name(name: str) -> str:
    # Whatever is short and in brackets is meant as a unit, and must not be lost.
    units = [word for word in _IN_BRACKETS.findall(name) if len(word) <= _LONGEST_SYMBOL]
    if len(name) > 1:  # A lone V or S is only a name.
        units += _electrical_units(name)
    return units[0] if units else ""


def _electrical_units(text: str) -> list[str]:
    """The volts, siemens and ohms that stand in brackets in a text, or at its end."""
    words = _IN_BRACKETS.findall(text) + _AT_THE_END.findall(text[-40:])
    return [word for word in words if _UNIT.fullmatch(word)]


def in_unit(table: Patterns, unit: Unit, unnamed: Unit | None = None) -> Patterns:
    """The table in volts, siemens or ohms. Resistances and conductances become each other.

    Args:
        unnamed: what the values are in if the file gives no unit; by default `unit`.
    """
    names = table.header or ("",) * table.size
    columns = [column for column, name in enumerate(names) if name.lower() not in _ADDRESS_COLUMNS]
    given = [table.units[column] if table.units else "" for column in columns]
    stated = {text: parsed_unit(text, table.source, unit) for text in filter(None, given)}
    default = (1.0, unnamed or unit)
    if "" in given and set(stated.values()) - {default}:
        place = table.where(0, columns[given.index("")])
        raise InputError(f"{table.source}, {place}: this column has no unit, and others have")
    values = table.values.copy()
    for column, text in zip(columns, given, strict=True):
        factor, symbol = stated.get(text, default)
        values[:, column] *= factor
        if symbol != unit:
            not_positive = values[:, column] <= 0
            if not_positive.any():
                row = int(not_positive.argmax())
                raise InputError(
                    f"{table.source}, {table.where(row, column)}: {values[row, column]:g}; a cell "
                    "must be above 0 Ω, and an open one is 1e30"
                )
            values[:, column] = 1 / values[:, column]
    notes = [table.reading] + [f"in {text}" for text in stated]
    reading = ", ".join(note for note in notes if note)
    return replace(table, values=values, units=(), reading=reading)


def is_in_ohms(table: Patterns) -> bool:
    """Whether the file gave any column in ohms. A unit that is no cell's is refused."""
    for text in set(table.units) - {""}:
        _, symbol = parsed_unit(text, table.source, "S")
        if symbol == "Ω":
            return True
    return False


def parsed_unit(text: str, source: str, needed: Unit) -> tuple[float, str]:
    """The factor and the symbol of a unit that can be converted to the one that is needed."""
    found = _UNIT.fullmatch(text)
    symbol = symbol_of(text)
    convertible = symbol == needed or {symbol, needed} == {"S", "Ω"}
    if not (found and convertible):
        examples = "V or mV" if needed == "V" else "S, µS, Ω or kΩ"
        raise InputError(f"{source}: a column is in {text[:40]}, where {examples} is needed")
    prefix = found[1]
    # No cell has milliohms or megasiemens, so those are probably in the wrong case.
    unlikely_prefix = "m" if symbol == "Ω" else "M"
    if prefix == unlikely_prefix:
        raise InputError(f"{source}: {text} may be milli or mega; write it as mV, mS or MΩ")
    return PREFIXES[prefix], symbol


def _symbol(spelling: str) -> str:
    """V, S or Ω, for any of their spellings."""
    return next(symbol for symbol, pattern in _SYMBOLS.items() if re.fullmatch(pattern, spelling))


def symbol_of(text: str) -> str:
    """V, S or Ω for a unit with any prefix; nothing for any other text."""
    found = _UNIT.fullmatch(text)
    return _symbol(found[2]) if found else ""
