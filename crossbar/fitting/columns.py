"""The columns of a file of measurements: what each one holds, and its values in SI units."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from crossbar.errors import InputError
from crossbar.files.units import PREFIXES, parsed_unit, symbol_of
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats, Ints

_WORDS: Final[Mapping[str, str]] = {
    "level": "level levels state target nominal",
    "up": "potentiation ltp up increasing",
    "down": "depression ltd down decreasing",
    "value": "resistance conductance",
    "time": "time timestamp",
    "voltage": "voltage volts volt bias amplitude",
    "current": "current amps",
    "pulse": "pulse pulses",
    "cell": "cell device address addr",
}
"""The words in a header that give a column a role. The first role that fits wins."""
_LETTERS: Final[Mapping[str, str]] = {
    "r": "value",
    "g": "value",
    "v": "voltage",
    "i": "current",
    "t": "time",
}
_SECONDS: Final[Mapping[str, float]] = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
}
_DURATION = re.compile(
    rf"(?<![\d.,])(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?({'|'.join(_SECONDS)})(?![^\W\d_])", re.I
)
_AMPERES = re.compile(r"([fpnuµμmM]?)A")
_PLAUSIBLE_SIEMENS = (1e-15, 1.0)


def seconds_in(text: str) -> float | None:
    """The duration that a text names, such as `after 30 min`."""
    found = _DURATION.search(text)
    return float(found[1].replace(",", ".")) * _SECONDS[found[2].lower()] if found else None


@dataclass(frozen=True, eq=False)
class Column:
    """One column of numbers.

    Attributes:
        number: its place in the file, from 1.
        unit: as the file writes it, or nothing.
        lines: the row in the file of each value.
        role: a key of `_WORDS`, or nothing.
    """

    source: str
    number: int
    name: str
    unit: str
    values: Floats
    lines: Ints
    role: str = ""

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else f"column {self.number}"

    @property
    def words(self) -> list[str]:
        """The words of its name, as they are written."""
        return re.findall(r"[^\W\d_]+", self.name)

    @property
    def cell_unit(self) -> str:
        """The unit of resistance or conductance that its header gives or implies, or nothing."""
        if self.unit:
            return self.unit
        words = {word.lower() for word in self.words}
        if words & {"r", "resistance"}:
            return "Ω"
        return "S" if words & {"g", "conductance"} else ""

    def siemens(self, unit: str | None) -> Floats:
        """Its resistances or conductances. `unit` serves if the header has none."""
        text = self.unit or unit or self.cell_unit
        if not text:
            raise InputError(
                f"{self.source}: {self} has no unit; give it in the header or with --unit, such "
                "as ohm or uS. For pulse curves in scaled units, give --g-range"
            )
        factor, symbol = parsed_unit(text, self.source, "S")
        self._refuse(self.values <= 0, "a cell's reading must be above 0")
        g = factor * self.values if symbol == "S" else 1 / (factor * self.values)
        lowest, highest = _PLAUSIBLE_SIEMENS
        self._refuse(
            (g < lowest) | (g > highest),
            f"in {text} that is no cell; remove an instrument's overflows, or give the right unit",
        )
        return g

    def volts(self) -> Floats:
        factor, _ = parsed_unit(self.unit or "V", self.source, "V")
        return factor * self.values

    def amperes(self) -> Floats:
        written = self.unit or next(filter(_AMPERES.fullmatch, self.words), "A")
        found = _AMPERES.fullmatch("A" if written.lower() in ("a", "amp", "amps") else written)
        if not found or found[1] == "M":
            raise InputError(f"{self.source}: {self} is in {written}, where A, mA or µA is needed")
        return PREFIXES[found[1]] * self.values

    def seconds(self) -> Floats:
        named = [word for word in self.words if word.lower() in _SECONDS]
        written = (self.unit or next(iter(named), "s")).lower()
        if written not in _SECONDS:
            raise InputError(f"{self.source}: {self} is in {written}, where s, min or h is needed")
        return _SECONDS[written] * self.values

    def _refuse(self, is_wrong: np.ndarray, problem: str) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise InputError(
                f"{self.source}, row {self.lines[row]}, column {self.number}: "
                f"{self.values[row]:g}; {problem}"
            )


def columns_of(table: Patterns) -> Iterator[Column]:
    """Those of a table, each with the role that its header gives it."""
    lines, numbers = table.places or (np.arange(len(table)) + 1, np.arange(table.size) + 1)
    for index, number in enumerate(numbers):
        name = table.header[index] if table.header else ""
        unit = table.units[index] if table.units else ""
        column = Column(table.source, int(number), name, unit, table.values[:, index], lines)
        yield replace(column, role=_role(column))


def _role(column: Column) -> str:
    words = [word.lower() for word in column.words]
    named = [role for role, own in _WORDS.items() if set(words) & set(own.split())]
    # "Time (S)" is in seconds, but "G at time 0 (S)" in siemens.
    if (
        words[:1] in (["time"], ["t"])
        and symbol_of(column.unit) != "Ω"
        and not seconds_in(column.name)
    ):
        return "time"
    if symbol_of(column.unit) in ("S", "Ω"):
        return named[0] if named and named[0] in ("level", "up", "down") else "value"
    if symbol_of(column.unit) == "V":
        return "voltage"
    if _AMPERES.fullmatch(column.unit):
        return "current"
    lettered = [_LETTERS[word] for word in words if word in _LETTERS]
    return next(iter([*named, *lettered]), "")
