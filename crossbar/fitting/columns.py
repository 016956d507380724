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
_ONE_DURATION = (
    rf"(?<![\d.,^])(10\^-?\d|\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?({'|'.join(_SECONDS)})(?![^\W\d_])"
)
_DURATION = re.compile(rf"(?:{_ONE_DURATION}[ _]?)+", re.I)
"""As in `1 h 30 min`."""
_FACTOR = re.compile(r"10 ?(\^|\*\*|[⁻⁰¹²³⁴-⁹])|(?<![a-z])[x×*] ?\d|\d[e][+-]?\d", re.I)
"""As in `10^3`, `x1000` or `1e-6`."""
_CONDITION = re.compile(r"(?<![^\W\d_])\d[\d.,e+-]* ?[munµμ]?[VA]\b")
"""As in `R at 100 mV`."""
_BRACKETED = re.compile(r"[(\[] ?([^\W\d_]{1,4}) ?[)\]]\W*$")
"""As in `I (uA)`, at the end of a name."""
_WORD = re.compile(r"[^\W\d_]+")
_AMPERES = re.compile(r"([fpnuµμmM]?)A")
_PLAUSIBLE_SIEMENS = (1e-15, 1.0)


def seconds_in(text: str) -> float | None:
    """The duration that a text names, such as `after 30 min`; None unless it is clear."""
    found = list(_DURATION.finditer(text))
    if len(found) != 1:
        return None
    # 1,000 s may be one second; and in 2x10^4 s or 10 000 s, the match is only a part.
    before = text[: found[0].start()]
    if re.search(r"\d,\d{3}", found[0][0]) or re.search(r"\d ?[ x×*/:]+ ?$", before):
        return None
    parts = re.findall(_ONE_DURATION, found[0][0], re.I)
    return sum(
        float(number.replace(",", ".").replace("10^", "1e")) * _SECONDS[unit.lower()]
        for number, unit in parts
    )


@dataclass(frozen=True, eq=False)
class Column:
    """One column of numbers.

    Attributes:
        number: its place in the file, from 1.
        unit: as the file writes it, or nothing.
        lines: the row in the file of each value.
        role: a key of `_WORDS`, or nothing.
        is_chosen: an option gave it that role.
    """

    source: str
    number: int
    name: str
    unit: str
    values: Floats
    lines: Ints
    role: str = ""
    is_chosen: bool = False

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else f"column {self.number}"

    @property
    def words(self) -> list[str]:
        """The words of its name, as they are written."""
        return _WORD.findall(self.name)

    def mentions(self, words: str) -> bool:
        """Whether its name has any of these words, in any case."""
        return bool({word.lower() for word in self.words} & set(words.split()))

    @property
    def cell_unit(self) -> str:
        """The unit of resistance or conductance that its header gives or implies, or nothing."""
        if self.unit or self._is_scaled:
            return self.unit
        if self.mentions("r resistance"):
            return "Ω"
        return "S" if self.mentions("g conductance") else ""

    @property
    def _is_scaled(self) -> bool:
        """Whether its header has a factor or a bare prefix, as in `R (x10^3 ohm)` or `R_k`."""
        rest = _CONDITION.sub("", _DURATION.sub("", self.name))
        prefixes = set(_WORD.findall(rest)[1:]) & set(PREFIXES) - {"G", "T", "f"}
        return bool(_FACTOR.search(rest) or (prefixes and not self.unit))

    def _require_plain_unit(self) -> None:
        if self._is_scaled:
            raise InputError(
                f"{self.source}: {self} has a factor or a prefix on its own; write a whole unit, "
                "as in (kohm), (uS) or (mA)"
            )

    def siemens(self, unit: str | None) -> Floats:
        """Its resistances or conductances. `unit` serves if the header has none."""
        if self.unit or not unit:
            self._require_plain_unit()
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
        self._require_plain_unit()
        factor, _ = parsed_unit(self.unit or "V", self.source, "V")
        return factor * self.values

    def amperes(self) -> Floats:
        self._require_plain_unit()
        written = self.unit or "A"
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
        column = Column(
            table.source, int(number), name, _unit(name, unit), table.values[:, index], lines
        )
        yield replace(column, role=_role(column))


def _unit(name: str, in_table: str) -> str:
    """A unit at the end of the name, as in `abs(I) (A)`; or the table's; or one among its words."""
    last = _BRACKETED.search(name)
    if last and (symbol_of(last[1]) or _AMPERES.fullmatch(last[1])):
        return last[1]
    words = _WORD.findall(_CONDITION.sub("", name))
    # A lone letter is only a name.
    units = [
        word
        for word in words
        if (symbol_of(word) or _AMPERES.fullmatch(word)) and word not in ("V", "v", "S", "A")
    ]
    return in_table or next(iter(units), "")


def _role(column: Column) -> str:
    words = [word.lower() for word in column.words]
    named = [role for role, own in _WORDS.items() if set(words) & set(own.split())]
    if words[:1] == ["t"] and column.unit in ("C", "K"):
        return ""  # a temperature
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
