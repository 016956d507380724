"""The columns of one file of measurements, by what they hold."""

from collections.abc import Mapping
from typing import Final

import numpy as np

from crossbar.errors import Advice, InputError, Phrase, parameter
from crossbar.fitting.options import FitOptions, Given
from crossbar.io.columns import Column
from crossbar.io.rows import is_meant_as_number
from crossbar.io.tables import Table
from crossbar.io.units import Symbol, parse_unit, seconds_in, words_in
from crossbar.numeric import Floats

SAME_VOLTS = 0.05
"""The share by which one read voltage may vary."""
_WORDS: Final[Mapping[str, str]] = {
    "level": "level levels state target nominal",
    "up": "potentiation ltp up increasing",
    "down": "depression ltd down decreasing",
    "value": "resistance conductance",
    "time": "time timestamp",
    "voltage": "voltage volts volt bias amplitude",
    "current": "current amps",
    "pulse": "pulse pulses",
    "cell": "cell device address addr index",
}
"""The words in a header that give a column a role. The first role that fits wins."""
_LETTERS = {"r": "value", "g": "value", "v": "voltage", "u": "voltage", "i": "current", "t": "time"}
_OF_UNIT = {"S": "value", "Ω": "value", "V": "voltage", "A": "current"}
_READINGS = ("value", "current", "up", "down")
_OF_WRITING = "set reset write program programming prog pulse amplitude gate vset vreset"
PLAUSIBLE_SIEMENS = (1e-15, 1.0)
_MOST_UNSTATED = 0.01
"""Siemens. Readings with no unit that come out higher are more likely in kΩ or mS."""


def mentions(column: Column, words: str) -> bool:
    """Whether a column's name has any of these words, in any case."""
    return bool(set(words_in(column.name.lower())) & set(words.split()))


def symbol_of(column: Column) -> str:
    """V, A, S or Ω if its header gives such a unit, with any prefix; or nothing."""
    unit = parse_unit(column.unit)
    return unit.symbol if unit else ""


def role_of(column: Column) -> str:
    """What a column holds: a key of `_WORDS`, or `words` or `unused`; nothing for other numbers."""
    role = _role_by_header(column)
    if column.has_numbers:
        counts = (
            len(column.values) > 3
            and column.values[0] in (0, 1)
            and (np.diff(column.values) == 1).all()
        )
        return role or ("unused" if counts else "")
    if not any(column.words):
        return "unused"
    # Readings such as 1.2k keep their role, and are then refused.
    are_bad_readings = role in _READINGS and all(map(is_meant_as_number, column.words))
    return role if role in ("level", "cell") or are_bad_readings else "words"


def _role_by_header(column: Column) -> str:
    words = words_in(column.name.lower())
    named = [role for role, own in _WORDS.items() if mentions(column, own)]
    if words[:1] in (["time"], ["t"]):
        if column.unit in ("C", "°C", "K"):
            return "unused"  # a temperature
        # "Time (S)" is in seconds, but "time 10 s (S)" in siemens.
        if symbol_of(column) != "Ω" and not seconds_in(column.name):
            return "time"
    if by_unit := _OF_UNIT.get(symbol_of(column)):
        kept = {"value": ("level", "up", "down"), "current": ("up", "down")}.get(by_unit, ())
        return named[0] if named and named[0] in kept else by_unit
    lettered = [_LETTERS[word] for word in words if word in _LETTERS]
    return next(iter(named + lettered), "")


class Roles:
    """A table's columns with the roles that its header and the options give them.

    Args:
        by_number: options may name its columns by their numbers.

    Attributes:
        used: the options that have had an effect, as in `FitOptions.to_be_used`.
        units: those in which columns have been read, in order.
    """

    def __init__(self, table: Table, options: FitOptions, by_number: bool) -> None:
        self.source = table.source
        self.used: set[Given] = set()
        self.units: dict[str, None] = {}
        self._options = options
        self._roles = {column: role_of(column) for column in table.columns}
        self._chosen_by: dict[Column, Given] = {}
        chosen = []
        for role, name in options.named_columns:
            numbered = [each for each in table.columns if by_number and str(each.number) == name]
            named = numbered or [each for each in table.columns if each.name.lower() == name != ""]
            if len(named) > 1:
                raise InputError(
                    f"{self.source}: {_listed(named)} have that name; give ",
                    parameter(role),
                    " a number",
                )
            if name == "none" and self[role]:
                self.used.add((role, "none"))
            if named or name == "none":
                self._roles |= dict.fromkeys(self[role], "unused")
            chosen += [(column, role, name) for column in named]
        for column, role, name in chosen:
            if column in self._chosen_by:
                raise InputError(f"{self.source}: two options name {column}")
            del self._roles[column]  # so that columns come in the order of their options
            self._roles[column] = role
            self._chosen_by[column] = (role, name)

    def __getitem__(self, role: str) -> list[Column]:
        return [column for column, own in self._roles.items() if own == role]

    def one(self, role: str) -> Column:
        found = self[role]
        if len(found) != 1:
            problem = f"{_listed(found)} may each be" if found else "no column is"
            raise InputError(f"{self.source}: {problem} the {role}; name it with ", parameter(role))
        return found[0]

    def use(self, column: Column) -> Column:
        """Note that a column has an effect, and so has any option that chose it."""
        if column in self._chosen_by:
            self.used.add(self._chosen_by[column])
        return column

    def readings(self) -> list[Column]:
        """The columns of resistance or conductance, or else one of current."""
        if self["current"] and (self["current"][0] in self._chosen_by or not self["value"]):
            return [self.one("current")]
        if found := self["value"] or self[""]:
            return found
        raise InputError(
            f"{self.source}: no column holds resistances or conductances",
            Advice("; name it with {value}"),
        )

    def in_unit(self, column: Column, needed: Symbol, assumed: str = "") -> Floats:
        """A column's numbers in an SI unit. The option `unit` serves where its header has none."""
        written = self.use(column).written_unit(needed)
        given = self._options.unit_for(needed)
        if given and parse_unit(written or given, needed) == parse_unit(given, needed):
            self.used.add(("unit", given))
        self.units[written or given or assumed or needed] = None
        return column.in_unit(needed, given or assumed)

    def siemens(self, column: Column, may_be_short: bool = False) -> Floats:
        """The conductances that a column of readings stands for.

        Args:
            may_be_short: empty cells at its ends are left out, as other columns may be longer.
        """
        is_current = self._holds_currents(self.use(column))
        rows = column.filled_rows if may_be_short else slice(None)
        column = column.between(rows)
        if is_current:
            g = np.abs(self.in_unit(column, "A") / self._volts_of_reading(column, rows))
        else:
            implied = _implied_unit(column)
            stated = column.written_unit("S") or self._options.unit_for("S")
            if not (stated or implied):
                raise InputError(
                    f"{self.source}: {column} has no unit; give it in the header or with ",
                    Phrase("{unit}, such as ohm or uS"),
                    Advice(". For pulse curves in scaled units, give {g_range}"),
                )
            column.refuse(column.numbers() <= 0, "a cell's reading must be above 0")
            g = self.in_unit(column, "S", implied)
            if not stated and np.median(g) > _MOST_UNSTATED:
                raise InputError(
                    f"{self.source}: {column} has no unit, and in {implied} its cells have under "
                    f"{1 / _MOST_UNSTATED:g} Ω; give the unit in the header",
                    Advice(" or with {unit}"),
                )
        lowest, highest = PLAUSIBLE_SIEMENS
        column.refuse(
            (g < lowest) | (g > highest),
            "in its unit that is no cell; remove an instrument's overflows, or give the right unit",
        )
        return g

    @property
    def v_read(self) -> float | None:
        """The volts at which the cells were read, if a column says."""
        voltage = self._read_voltage
        return None if voltage is None else float(f"{np.median(self.in_unit(voltage, 'V')):.3g}")

    def _holds_currents(self, column: Column) -> bool:
        if symbol_of(column):
            return symbol_of(column) == "A"
        is_given_amperes = self._options.unit_for("A") and not self._options.unit_for("S")
        return self._roles[column] == "current" or bool(is_given_amperes and not self["current"])

    def _volts_of_reading(self, current: Column, rows: slice) -> Floats | float:
        if voltage := self._read_voltage:
            return self.in_unit(voltage, "V")[rows]
        if not self._options.v_read:
            raise InputError(
                f"{self.source}: {current} needs the voltage at which it was read; give it as ",
                Phrase("{v_read}, or give {voltage} a column of one sign, "),
                "and delete any rows of writes",
            )
        self.used.add(("v_read", None))
        return self._options.v_read

    @property
    def _read_voltage(self) -> Column | None:
        """The one column of volts that is chosen; or that is constant, and not the writing's."""
        found = []
        for column in self["voltage"]:
            values = column.values
            is_for_writing = mentions(column, _OF_WRITING) and not mentions(column, "read")
            has_one_sign = (values > 0).all() or (values < 0).all()
            is_likely = is_constant(column) and not is_for_writing
            if has_one_sign and (column in self._chosen_by or is_likely):
                found.append(column)
        found = [column for column in found if mentions(column, "read vread")] or found
        return found[0] if len(found) == 1 else None


def is_constant(voltage: Column) -> bool:
    return bool(np.ptp(voltage.values) <= SAME_VOLTS * np.abs(voltage.values).max())


def _implied_unit(column: Column) -> str:
    if mentions(column, "r resistance"):
        return "Ω"
    return "S" if mentions(column, "g conductance") else ""


def _listed(columns: list[Column]) -> str:
    return " and ".join(f"{each.name[:40]!r} in column {each.number}" for each in columns[:6])
