"""The columns of one file of measurements, by what they hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final

import numpy as np

from crossbar.errors import InputError
from crossbar.files.columns import Column
from crossbar.files.tables import Table
from crossbar.files.units import Symbol, parse_unit, seconds_in, time_unit_in_name, words_in
from crossbar.fitting.options import FitOptions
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
_OF_WRITING = "set reset write program programming prog pulse amplitude gate vset vreset"
PLAUSIBLE_SIEMENS = (1e-15, 1.0)


def mentions(column: Column, words: str) -> bool:
    """Whether a column's name has any of these words, in any case."""
    return bool(set(words_in(column.name.lower())) & set(words.split()))


def symbol_of(column: Column) -> str:
    """V, A, S or Ω if its header gives such a unit, with any prefix; or nothing."""
    unit = parse_unit(column.unit)
    return unit.symbol if unit else ""


def role_of(column: Column) -> str:
    """What a header says that its column holds: a key of `_WORDS`, `words`, or nothing."""
    words = words_in(column.name.lower())
    named = [role for role, own in _WORDS.items() if mentions(column, own)]
    if not column.has_numbers:
        if not any(column.words):
            return "unused"
        return named[0] if named[:1] in (["level"], ["cell"]) else "words"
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
        used: the options that have had an effect, spelt as in `FitOptions.to_be_used`.
    """

    def __init__(self, table: Table, options: FitOptions, by_number: bool) -> None:
        self.source = table.source
        self.used: set[str] = set()
        self._options = options
        self._roles = {column: role_of(column) for column in table.columns}
        self._chosen_by: dict[Column, str] = {}
        by_name = {column.name.lower(): column for column in table.columns if column.name}
        if by_number:
            by_name |= {str(column.number): column for column in table.columns}
        named = [each for each in options.named_columns if each[1] in (*by_name, "none")]
        for role, name in named:
            for column in self[role]:
                self._roles[column] = "unused"
                self.used |= {f"--{role} none"} if name == "none" else set()
        for role, name in named:
            if name in by_name:
                column = by_name[name]
                if column in self._chosen_by:
                    raise InputError(f"{self.source}: two options name {column}")
                del self._roles[column]  # so that columns come in the order of their options
                self._roles[column] = role
                self._chosen_by[column] = f"--{role} {name}"

    def __getitem__(self, role: str) -> list[Column]:
        return [column for column, own in self._roles.items() if own == role]

    def one(self, role: str) -> Column:
        found = self[role]
        if len(found) != 1:
            problem = f"{' and '.join(map(str, found))} may each be" if found else "no column is"
            raise InputError(f"{self.source}: {problem} the {role}; name it with --{role}")
        return found[0]

    def take(self, column: Column) -> Column:
        """Note that a column has an effect, and so has any option that chose it."""
        self.used.add(self._chosen_by.get(column, ""))
        return column

    def readings(self) -> list[Column]:
        """The columns of resistance or conductance, or else one of current."""
        if self["current"] and (self["current"][0] in self._chosen_by or not self["value"]):
            return [self.one("current")]
        if found := self["value"] or self[""]:
            return found
        raise InputError(
            f"{self.source}: no column holds resistances or conductances; name it with --value"
        )

    def in_unit(self, column: Column, needed: Symbol, assumed: str = "") -> Floats:
        """A column's numbers in an SI unit. `--unit` serves where its header has none."""
        self.take(column)
        if needed == "s":
            column = replace(column, unit=column.unit or time_unit_in_name(column.name), titles=())
        if given := self._options.unit_for(needed):
            if not column.unit:
                column = replace(column, unit=given)
            if parse_unit(column.unit, needed) == parse_unit(given, needed):
                self.used.add(f"--unit {given}")
        return column.in_unit(needed, assumed)

    def siemens(self, column: Column, may_be_short: bool = False) -> Floats:
        """The conductances that a column of readings stands for.

        Args:
            may_be_short: empty cells at its ends are left out, as other columns may be longer.
        """
        is_current = self._holds_currents(self.take(column))
        rows = filled_rows(column) if may_be_short else slice(None)
        column = column.take(rows)
        if is_current:
            g = np.abs(self.in_unit(column, "A") / self._volts_of_reading(column, rows))
        else:
            implied = (
                "Ω" if mentions(column, "r resistance") else "S" * mentions(column, "g conductance")
            )
            if not (self._options.unit_for("S") or column.written_unit("S") or implied):
                raise InputError(
                    f"{self.source}: {column} has no unit; give it in the header or with --unit, "
                    "such as ohm or uS. For pulse curves in scaled units, give --g-range"
                )
            column.refuse(column.numbers() <= 0, "a cell's reading must be above 0")
            g = self.in_unit(column, "S", implied)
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
                f"{self.source}: {current} needs the voltage at which it was read; give it as "
                "--v-read, or name its column with --voltage"
            )
        self.used.add("--v-read")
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


def filled_rows(column: Column) -> slice:
    """From its first cell that holds anything to its last."""
    filled = np.flatnonzero(list(map(bool, column.words)))
    return slice(filled[0], filled[-1] + 1) if filled.size else slice(None)
