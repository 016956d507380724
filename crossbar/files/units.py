"""The one grammar of units: in a column's name, in a title, and in an option."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

Symbol = Literal["V", "A", "S", "Ω", "s"]


class Unit(NamedTuple):
    """A value in this unit, times `factor`, is in the SI unit `symbol`."""

    factor: float
    symbol: Symbol

    def serves(self, needed: Symbol) -> bool:
        """Whether it can be converted. Resistances and conductances become each other."""
        return self.symbol == needed or {self.symbol, needed} == {"S", "Ω"}


# No cell has milliohms or megasiemens. Those are in the wrong case, and must not be understood.
_SMALL = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "U": 1e-6, "μ": 1e-6, "m": 1e-3}
_LARGE = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SPELT_OUT = {"nano": 1e-9, "micro": 1e-6, "milli": 1e-3, "kilo": 1e3, "mega": 1e6, "meg": 1e6}
_SPELLINGS: dict[Symbol, str] = {
    "V": "(?i:volts?|v)",
    "A": "(?i:amperes?|amps?|a)",
    "S": "(?i:siemens)|S",
    "Ω": "[-_]?(?i:ohms?|Ω)",
}
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
}

_WORD_START = r"(?<![^\W\d_])"
_WORD_END = r"(?![^\W\d_])"
_PREFIX = f"(?i:{'|'.join(_SPELT_OUT)})|[{''.join(_SMALL | _LARGE)}]"
_ELECTRICAL = f"(?:(?:{_PREFIX}) ?)?(?:{'|'.join(_SPELLINGS.values())}){_WORD_END}"
_TIME = f"(?i:{'|'.join(_SECONDS)}){_WORD_END}"
_MARK = r"(?:[(\[_/] ?|\bin |\.\.)"
"""What shows that a unit follows, as in `R (kΩ)`, `R_kΩ`, `R / kΩ`, `R in kΩ` or R's `R..kΩ.`."""
_UNIT_WORD = re.compile(rf"({_MARK})?{_WORD_START}({_ELECTRICAL})(?![/*^·]\w)")
_BRACKETS = re.compile(r"[(\[{] ?(?:in )?([^()\[\]{}]*?) ?[)\]}]")
_QUANTITY = re.compile(
    rf"(?<![^\W_])(?<![\^.])\d[\d.,^x×*e+-]{{0,20}}(?: ?({_ELECTRICAL})|[ _]?{_TIME})"
)
"""A condition of the measurement, as in `R at 100 mV` or `R after 30 min`."""
_FACTOR = re.compile(
    r"10 ?(\^|\*\*)|\de[+-]?\d|[×*] ?1|[\s(\[_]x ?1[0e]|/ ?100|thousand|million", re.I
)
_LIKE_A_UNIT = re.compile(rf"(?i:ohm|Ω|siemens|{'|'.join(_SPELT_OUT)})|[MmuUμnp][VAS]{_WORD_END}")
_ONE_DURATION = rf"(?<![\d.,^])(10\^-?\d|\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?({_TIME})"
_LONGEST_TEXT = 300
"""The characters of a name or of a title's line that are searched."""


def normalised(text: str) -> str:
    """One spelling for each sign: full-width brackets, µ, Ω, ㏀ and exponents become plain ones."""
    with_carets = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text[:_LONGEST_TEXT])
    return unicodedata.normalize("NFKC", with_carets).replace("−", "-")


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", normalised(text))


def parse_unit(text: str, needed: Symbol | None = None) -> Unit | None:
    """The unit that a text is, if it is one. Where a time is needed, `S` and `MS` are times."""
    text = normalised(text)
    if needed == "s":
        return Unit(_SECONDS[text.lower()], "s") if text.lower() in _SECONDS else None
    for symbol, spelling in _SPELLINGS.items():
        if found := re.fullmatch(f"(?:({_PREFIX}) ?)?(?:{spelling})", text):
            prefix = found[1] or ""
            factors = {"": 1.0} | _SPELT_OUT | (_LARGE if symbol == "Ω" else _SMALL)
            factor = factors.get(prefix.lower() if len(prefix) > 1 else prefix)
            return Unit(factor, symbol) if factor else None
    return None


def unit_in_name(name: str) -> str:
    """What a column's name gives as its unit: in its last brackets, or among its words."""
    text = _QUANTITY.sub("", normalised(name))
    bracketed = [group for group in _BRACKETS.findall(text) if words_in(group)]
    units = [group for group in bracketed if parse_unit(group)]
    for mark, word in _UNIT_WORD.findall(_BRACKETS.sub(" ", text)):
        # A lone V or S is only a name.
        if parse_unit(word) and (len(word) > 1 or word == "Ω" or (mark and word.isupper())):
            units.insert(0, word)
    # Other words in brackets may be meant as a unit, so they are kept, to be refused.
    return (units or bracketed or [""])[-1]


def time_unit_in_name(name: str) -> str:
    """The same for a column that is known to hold times. In `R_min`, min is no unit."""
    return next((word for word in words_in(name) if word.lower() in _SECONDS), "")


def unexplained(name: str, unit: str, needed: Symbol) -> str:
    """A part of a name that may scale its values, other than its `unit`; or nothing."""
    text = normalised(name)
    for quantity in _QUANTITY.finditer(text):
        # With no other unit, `G (1e-6 S)` has a multiplier, and not a condition.
        its_unit = parse_unit(quantity[1] or "")
        if its_unit and its_unit.serves(needed) and not unit:
            return quantity[0]
    rest = _QUANTITY.sub("", text).replace(unit, "")
    if found := _FACTOR.search(rest) or (not unit and _LIKE_A_UNIT.search(rest)):
        return found[0].strip(" ([_")
    prefixes = {"V": "muμ", "s": "muμn"}.get(needed, "kKMmuμnp")
    lone = [word for word in words_in(rest)[1:] if len(word) == 1 and word in prefixes]
    return lone[0] if lone and not unit else ""


@lru_cache(maxsize=4)  # Every column of a table asks.
def unit_in_titles(titles: tuple[str, ...], needed: Symbol) -> str:
    """The unit that titles give for all such columns. If unclear, a text that is no unit."""
    found = {}
    for title in map(normalised, titles):
        if multiplier := re.search(r"[(\[] ?([x×] ?1[0e]|10 ?\^|1e)[^)\]]*", title, re.I):
            return multiplier[0][1:]
        for word in _UNIT_WORD.finditer(_QUANTITY.sub("", title)):
            unit = parse_unit(word[2])
            is_a_setting = re.match(r"[)\]]?[\s:=]+[-+.]?\d+[\d.,e+-]*$", word.string[word.end() :])
            if not unit or not unit.serves(needed) or is_a_setting:
                continue
            if word[1] and word[2] not in ("a", "v"):
                found[unit] = word[2]
            elif unit.factor != 1:
                return f"perhaps {word[2]}"
    return " or ".join(found.values())


def seconds_in(text: str) -> float | None:
    """The duration that a text names, such as `after 1 h 30 min`; None unless it is clear."""
    text = normalised(text)
    found = list(re.finditer(rf"(?:{_ONE_DURATION}[ _]?)+", text, re.I))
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
