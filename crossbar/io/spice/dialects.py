"""Other simulators' spellings that ngspice reads in no mode, or only in some, as plain SPICE.

What is written here goes through the allow-list afterwards, like any other line.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from crossbar.io.spice.statements import Statement

_NOISELESS = re.compile(r"(?<=[ (])noiseless(?=[ )]|$)(?! ?=)")
_RATINGS = re.compile(r"(?<=[ (,])(mfg|type|iave|ipk|vpk|diss|vceo|icrating) ?= ?[^ ()]+")
"""LTspice shows these when a part is picked, and simulates none of them."""
_TABLE = r"(?:table|tbl) ?=? ?\((?P<points>.*)\)"
_LOAD_TABLE = re.compile(rf"(?P<name>i\S*) (?P<a>\S+) (?P<b>\S+) {_TABLE}")
_CONTROLLED_TABLE = re.compile(
    rf"(?P<head>[eg]\S* \S+ \S+) \(?(?P<a>[^ (){{=]+)[ ,](?P<b>[^ (){{=]+)\)? {_TABLE}"
)
_TABLE_CALL = re.compile(r"(?<![\w.])(?:table|tbl) ?\(")
IDEAL_DIODE = re.compile(r"\.model \S+ d\b.*\b(ron|roff|vfwd|vrev|rrev) ?=")
"""Only LTspice has these, and ngspice reads them in its mode for that."""
_BARE_POLY = re.compile(r"^([efgh]\S* \S+ \S+ poly) (\d+) ")
_PARASITIC = re.compile(r" (rser|rpar|cpar) ?= ?(\{[^{}]*\}|[^ {}]+)")
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(meg|[tgkmunpf])?[a-z]*")
_EXPONENTS = {"t": 12, "g": 9, "meg": 6, "k": 3, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
_LONGEST_FORMULA = 100_000
"""Characters. A table repeats its argument for each segment, so nested ones multiply."""


def plain_spice(statement: Statement) -> Iterator[Statement]:
    """The statements that mean the same as this one, in each of ngspice's modes."""
    text = _BARE_POLY.sub(r"\1(\2) ", statement.text)
    if statement.keyword == ".model":
        text = _RATINGS.sub("", text)
    if statement.keyword == ".model" or text[0] in "dr":  # no analysis here is one of noise
        *head, rest = text.split(" ", 2 if text[0] == "." else 4)
        text = " ".join([*head, *_NOISELESS.sub("", f" {rest}").split()])

    if found := _LOAD_TABLE.fullmatch(text):
        formula = _interpolation(statement, found.expand(r"v(\g<a>,\g<b>)"), _points(found))
        lines = [found.expand(r"b_\g<name> \g<a> \g<b> i=") + formula]
    elif found := _CONTROLLED_TABLE.fullmatch(text):
        formula = _interpolation(statement, found.expand(r"v(\g<a>,\g<b>)"), _points(found))
        lines = [f"{found['head']} value={{{formula}}}"]
    elif text[0] == "b":
        lines = _with_parasitics(_without_table_calls(statement, text))
    elif text[0] in "clv":
        lines = _with_parasitics(text)
    elif statement.keyword == ".func":
        lines = [_without_table_calls(statement, text)]
    else:
        lines = [text]
    return (statement._replace(text=line) for line in lines)


def _with_parasitics(text: str) -> list[str]:
    """An element, then its `Rser` in series and its `Rpar` and `Cpar` across both.

    LTspice takes 0 to mean none. A capacitor with both resistors is left for ngspice to refuse.
    """
    given = {kind: value for kind, value in _PARASITIC.findall(text) if _value(value) != 0}
    words = _PARASITIC.sub("", text).split(" ", 3)
    if len(words) < 4 or (text[0] == "c" and len(given) > 1):
        return [text]
    name, one, other, rest = words
    inner = f"rser_{name}" if "rser" in given else other
    lines = [f"{name} {one} {inner} {rest}"]
    for kind, value in given.items():
        lines.append(f"{kind}_{name} {inner if kind == 'rser' else one} {other} {value}")
    return lines


def _points(source: re.Match[str]) -> list[str]:
    """The values in a source's table, which commas, spaces or brackets may separate."""
    return re.findall(r"\{[^{}]*\}|[^ ,(){}]+", source["points"])


def _without_table_calls(statement: Statement, text: str) -> str:
    """A formula with each `table(x, x1, y1, x2, y2, ...)` written out, the innermost first."""
    for call in reversed(list(_TABLE_CALL.finditer(text))):
        arguments = []
        start = call.end()
        depth = 0
        for position in range(start, len(text)):
            character = text[position]
            if not depth and character in ",)":
                arguments.append(text[start:position].strip())
                start = position + 1
                if character == ")":
                    break
            depth += (character in "({") - (character in ")}")
        else:
            raise statement.refusal("this table has no closing bracket; add one")
        formula = _interpolation(statement, arguments[0], arguments[1:])
        text = text[: call.start()] + formula + text[start:]
    return text


def _interpolation(statement: Statement, argument: str, values: list[str]) -> str:
    """The formula for straight lines through the points x1, y1, x2, y2 ..., level at both ends.

    ngspice's `pwl()` would go on along the last slope, and takes no parameters as points.
    """
    if not values or len(values) % 2:
        raise statement.refusal("a table needs pairs of values; write (x1, y1, x2, y2, ...)")
    known = [x for x in map(_value, values[::2]) if x is not None]
    if known != sorted(known):
        raise statement.refusal("the x values of a table must rise; put its points in order")
    if len(argument) * len(values) > _LONGEST_FORMULA:
        raise statement.refusal("this table is too long; give it fewer points")
    terms = [f"({value.replace('{', '(').replace('}', ')')})" for value in values]
    points = zip(terms[::2], terms[1::2], strict=True)
    rises = [
        f"({y2}-{y1})*min(max((({argument})-{x1})/({x2}-{x1}),0),1)"
        for (x1, y1), (x2, y2) in pairwise(points)
    ]
    return f"({'+'.join([terms[1], *rises])})"


def _value(text: str) -> float | None:
    """The value of a number with any of SPICE's suffixes; None for a formula."""
    number = _NUMBER.fullmatch(text)
    return float(number[1]) * 10.0 ** _EXPONENTS.get(number[2], 0) if number else None
