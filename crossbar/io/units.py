"""The one grammar of units: in a column's name, in a title, and in an option."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from crossbar.errors import InputError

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
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
}
_EXAMPLES = {"V": "(V) or (mV)", "A": "(A) or (µA)", "s": "(s) or (min)"}

_WORD_START = r"(?<![^\W\d_])"
_WORD_END = r"(?![^\W\d_])"
_PREFIX = f"(?i:{'|'.join(_SPELT_OUT)})|[{''.join(_SMALL | _LARGE)}]"
_ELECTRICAL = f"(?:(?:{_PREFIX}) ?)?(?:{'|'.join(_SPELLINGS.values())}){_WORD_END}"
_TIME = f"(?-i:(?!HRS))(?i:{'|'.join(_SECONDS)}){_WORD_END}"  # HRS is a cell's high state.
_MARK = r"(?:[(\[_/] ?|\bin |\.\.)"
"""What shows that a unit follows, as in `R (kΩ)`, `R_kΩ`, `R / kΩ`, `R in kΩ` or R's `R..kΩ.`."""
_UNIT_WORD = re.compile(rf"({_MARK})?{_WORD_START}({_ELECTRICAL})(?![/*^·]\w)")
_BRACKETS = re.compile(r"[(\[{] ?(?:in )?([^()\[\]{}]*?) ?[)\]}]")
_QUANTITY = re.compile(
    rf"(?<![^\W_])(?<![\^.])\d[\d.,^x×*e+-]{{0,20}}(?: ?({_ELECTRICAL})|[ _]?{_TIME})"
)
"""A condition of the measurement, as in `R at 100 mV` or `R after 30 min`."""
_FACTOR = re.compile(
    r"(?:×|[\s(\[_]x) ?1[0e] ?[\d^-]*|[(\[] ?10+ ?[)\]^]|thousand|million|(?:scale|factor)\W+1[0e]"
    r"|\ba\.u\b|\barb\b",
    re.I,
)
_FACTOR_IN_A_NAME = re.compile(
    rf"10 ?(?:\^|\*\*)|[\d ]e[+-]?\d|\* ?1|/ ?(?:100|G_?0)|%|{_WORD_START}(?:log|ln|norm)", re.I
)
_LIKE_A_UNIT = re.compile(
    rf"(?i:ohm|mho|Ω|siemens|{'|'.join(_SPELT_OUT)}|\b[kmuμnp][vas](?:pp|dc|ac|rms)?\b)"
    r"|[MmuUμnp][VAS]\b|sec|week|month|year|Ом|(?:м|мк|н)(?:В|А|См)\b|[千兆毫微]"
)
"""A word that may be a unit which the grammar does not have."""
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


def written_unit(name: str, unit: str, titles: tuple[str, ...], needed: Symbol) -> str:
    """The unit that a column's header gives, or else the titles; or nothing.

    Args:
        unit: that of its name, or of a row of units.

    Raises:
        InputError: something there may be a unit or a multiplier, and is not understood.
    """
    if needed == "s":  # Only here is min a unit, and not a word as in `R_min`.
        unit = unit or next((word for word in words_in(name) if word.lower() in _SECONDS), "")
    understood = parse_unit(unit, needed)
    if unit and not (understood and understood.serves(needed)):
        has_wrong_case = not understood and parse_unit(unit[0].swapcase() + unit[1:])
        raise _unclear(
            f"is in {unit[:40]}{', which may be milli or mega' if has_wrong_case else ''}", needed
        )
    if part := _unclear_in_name(normalised(name), normalised(unit), needed):
        raise _unclear(f"has {part!r}, which may be a unit, a factor or a prefix", needed)
    return unit or (_unit_in_titles(titles, needed) if needed != "s" else "")


def _unclear(problem: str, needed: Symbol) -> InputError:
    examples = _EXAMPLES.get(needed, "(Ω), (kΩ), (S) or (µS)")
    return InputError(f"{problem}; give each name just one unit in brackets, such as {examples}")


def _unclear_in_name(name: str, unit: str, needed: Symbol) -> str:
    """A part of a name that may scale its values, other than its `unit`; or nothing."""
    # With no other unit, `G (1e-6 S)` has a multiplier, and not a condition.
    for quantity in _QUANTITY.finditer(name):
        if not unit and _serves(quantity[1], needed):
            return quantity[0]
    rest = _QUANTITY.sub("", name)
    for _, other in _UNIT_WORD.findall(rest):
        if len(other) > 1 and _serves(other, needed) and parse_unit(other) != parse_unit(unit):
            return other
    is_bracketed = unit in _BRACKETS.findall(rest)
    rest = re.sub(f"{_WORD_START}{re.escape(unit)}{_WORD_END}", "", rest) if unit else rest
    if found := _FACTOR.search(rest) or _FACTOR_IN_A_NAME.search(rest):
        return found[0].strip(" ([_")
    words = words_in(rest)
    # Brackets settle the unit, so that G_p (S) can be the positive cell.
    if is_bracketed:
        return next((word for word in words if word.lower() in _SPELT_OUT), "")
    prefixes = {"V": "muμ", "s": "muμn"}.get(needed, "kKMmuμnp")
    lone_prefixes = [word for word in words[1:] if word in tuple(prefixes)]
    return next(iter(lone_prefixes + list(filter(_LIKE_A_UNIT.search, words))), "")


@lru_cache(maxsize=4)  # Every column of a table asks.
def _unit_in_titles(titles: tuple[str, ...], needed: Symbol) -> str:
    """Titles are prose, so a unit counts only in brackets or after `in`. A stray one is refused."""
    found = {}
    for title in map(normalised, titles):
        text = _QUANTITY.sub("", title)
        unclear = [factor[0].strip(" ([_") for factor in _FACTOR.finditer(title)]
        for word in _UNIT_WORD.finditer(text):
            unit = parse_unit(word[2])
            is_a_setting = re.match(r"[)\]]?[:=\t]\s*[-+.]?\d", text[word.end() :])
            if unit and unit.serves(needed) and word[2] not in ("a", "v"):
                if word[1] and not is_a_setting:
                    found[unit] = word[2]
                elif unit.factor != 1:
                    unclear.append(word[2])
        for marked in re.findall(rf"{_MARK}([^\W\d_]+)", text):
            is_like_a_unit = _LIKE_A_UNIT.search(marked) or marked in ("k", "K", "M", "u", "μ")
            if is_like_a_unit and not (parse_unit(marked) or marked in _SECONDS):
                unclear.append(marked)
        if unclear:
            raise _unclear(f"may be scaled by {unclear[0]!r} in the title", needed)
    if len(found) > 1:
        raise _unclear(f"may be in {' or '.join(found.values())}, by the title", needed)
    return next(iter(found.values()), "")


def _serves(text: str | None, needed: Symbol) -> bool:
    unit = parse_unit(text or "")
    return bool(unit and unit.serves(needed))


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
