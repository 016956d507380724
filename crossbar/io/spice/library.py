"""The definitions in a model file, and those of them that one subcircuit needs.

ngspice takes twenty seconds to load a whole process design kit, and a fraction of one for the two
transistors that an amplifier has. So it gets only what is used.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from crossbar.errors import InputError
from crossbar.io.spice.allowed import OPTIONS, TEST_BENCH, device_options
from crossbar.io.spice.statements import Statement

MAX_ELEMENTS = 100_000
"""In one instance of a subcircuit, with all those inside it spelled out."""
MAX_NESTING = 30

_WORD = re.compile(r"[^\s(),={}']+")
_IDENTIFIER = re.compile(r"[a-z_]\w*")
_ASSIGNED = re.compile(r"(?<![^ ,])([a-z_]\w*)(?:\([\w, ]*\))? ?=(?!=)")
_PARAMETERS = re.compile(r" (?:params ?:|optional ?:|[^\s=]+ ?=)")
_BIN = re.compile(r"\.\d+$")
"""A transistor's model may come in bins for ranges of its size: nch.1, nch.2 and so on."""


class Definition(NamedTuple):
    """A subcircuit, model, parameter or function that lies outside any subcircuit.

    Attributes:
        kind: its dot-command.
        damage: the error for a use of it. One damaged part does not spoil a whole library.
    """

    kind: str
    name: str
    statements: tuple[Statement, ...]
    damage: InputError | None = None


class Library:
    """The definitions among some statements.

    Attributes:
        options: the values of those `.options` that change what a device is.
    """

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.options: dict[str, str] = {}
        for statement in statements:
            if statement.keyword in OPTIONS:
                self.options |= device_options(statement)
        others = [statement for statement in statements if statement.keyword not in OPTIONS]
        self._definitions = _definitions(others)
        self.subcircuits: dict[str, Definition] = {}
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for index, definition in enumerate(self._definitions):
            if definition.kind == ".subckt":
                self.subcircuits.setdefault(definition.name, definition)  # as ngspice does
            else:
                self._by_name[definition.name].append(index)

    def outermost(self) -> list[str]:
        """The subcircuits that no other one uses."""
        used = {
            name
            for definition in self.subcircuits.values()
            for name in _instances(definition)
            if name != definition.name
        }
        return [name for name in self.subcircuits if name not in used]

    def needed_by(self, name: str) -> list[Definition]:
        """That subcircuit, and all that it refers to."""
        sizes: dict[Statement, int] = {}
        _count_elements(self.subcircuits[name], self.subcircuits, (), sizes)
        subcircuits = [each for each in self.subcircuits.values() if each.statements[0] in sizes]
        pending = list(subcircuits)
        indices: set[int] = set()
        while pending:
            for word in _words(pending.pop()):
                new = set(self._by_name.get(word, ())) - indices
                indices |= new
                pending += [self._definitions[index] for index in new]
        return [self._definitions[index] for index in sorted(indices)] + subcircuits


def _count_elements(
    subcircuit: Definition,
    scope: Mapping[str, Definition],
    chain: tuple[Statement, ...],
    sizes: dict[Statement, int],
) -> int:
    """The size of one instance. It is entered in `sizes`, after those of the instances in it.

    Args:
        scope: the subcircuits that can be named where this one is defined.
        chain: the `.subckt` statements of the instances that this one lies in.
        sizes: by `.subckt` statement.
    """
    if subcircuit.damage:
        raise subcircuit.damage
    opening, *body, _ = subcircuit.statements
    blocks = list(_blocks(body))
    nested = [_subcircuit(block) for block in blocks if block[0].keyword == ".subckt"]
    inner_scope = {**scope, **{each.name: each for each in nested}} if nested else scope
    chain = (*chain, opening)
    size = len(blocks)
    for statement, *_ in blocks:
        name = instance_of(statement)
        if name is None:
            continue
        if name not in inner_scope:
            raise statement.refusal(f"no subcircuit is called {name[:60]!a}; include its file")
        inner = inner_scope[name]
        if inner.statements[0] in chain or len(chain) > MAX_NESTING:
            raise statement.refusal(f"{name} contains itself, or is nested too deeply")
        size += sizes.get(inner.statements[0]) or _count_elements(inner, inner_scope, chain, sizes)
    if size > MAX_ELEMENTS:
        raise opening.refusal(
            f"this subcircuit has over {MAX_ELEMENTS:,} elements; use a simpler model"
        )
    sizes[opening] = size
    return size


def header(statement: Statement) -> tuple[str, list[str]]:
    """The name and the pins in a `.subckt` statement."""
    words = _before_parameters(statement)
    if len(words) < 2:
        raise statement.refusal("write .subckt NAME, and then its pins")
    return words[1], words[2:]


def instance_of(statement: Statement) -> str | None:
    """The subcircuit that an X element stands for; None for any other statement."""
    return _before_parameters(statement)[-1] if statement.text.startswith("x") else None


def with_name(statement: Statement, name: str) -> str:
    """A `.subckt` statement or an X element, with another name for the subcircuit."""
    words = _before_parameters(statement)
    words[1 if statement.keyword == ".subckt" else -1] = name
    parameters = _PARAMETERS.search(statement.text)
    return " ".join(words) + (statement.text[parameters.start() :] if parameters else "")


def parameter_names(subcircuit: Definition) -> list[str]:
    """The parameters that an instance may set."""
    declaring = [each for each in subcircuit.statements if each.keyword in (".subckt", ".param")]
    return [name for each in declaring for name in _ASSIGNED.findall(each.text.replace(":", " "))]


def _before_parameters(statement: Statement) -> list[str]:
    return re.findall(r"[^\s(),]+", _PARAMETERS.split(statement.text)[0])


def _instances(definition: Definition) -> Iterator[str]:
    return filter(None, map(instance_of, definition.statements))


def _words(definition: Definition) -> set[str]:
    """All that may be the name of a model, a parameter or a function. Too many do no harm."""
    text = " ".join(statement.text for statement in definition.statements).replace("ako:", " ")
    return set(_WORD.findall(text)) | set(_IDENTIFIER.findall(text))


def _blocks(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """Each outermost subcircuit from `.subckt` to `.ends`, and each other statement alone.

    A subcircuit with no `.ends` reaches to the next one.
    """
    openings = [index for index, each in enumerate(statements) if each.keyword == ".subckt"]
    ends = dict(pairwise([*openings, len(statements)]))
    unclosed = []
    for index, statement in enumerate(statements):
        if statement.keyword == ".subckt":
            unclosed.append(index)
        elif statement.keyword == ".ends" and unclosed:
            ends[unclosed.pop()] = index + 1
    start = 0
    while start < len(statements):
        end = ends.get(start, start + 1)
        yield list(statements[start:end])
        start = end


def _subcircuit(block: list[Statement]) -> Definition:
    name, _ = header(block[0])
    is_closed = block[-1].keyword == ".ends"
    damage = None if is_closed else block[0].refusal("this .subckt has no .ends; add one")
    return Definition(".subckt", name, tuple(block), damage)


def _definitions(statements: Sequence[Statement]) -> list[Definition]:
    """What the statements define. A title or a test bench is in no subcircuit, and is left out."""
    definitions: list[Definition] = []
    last_subcircuit = None
    has_strays = False
    for block in _blocks(statements):
        statement = block[0]
        keyword = statement.keyword
        if keyword == ".subckt":
            last_subcircuit = len(definitions)
            has_strays = False
            definitions.append(_subcircuit(block))
        elif keyword == ".param":
            definitions += _parameters(statement)
        elif keyword in (".model", ".func") and len(words := _WORD.findall(statement.text)) > 1:
            definitions.append(Definition(keyword, _BIN.sub("", words[1]), (statement,)))
        elif keyword == ".ends":
            if has_strays and last_subcircuit is not None:
                cut_short = definitions[last_subcircuit]
                damage = statement.refusal(
                    f"this .ends has no .subckt, so {cut_short.name} may have ended too early; "
                    "delete one .ends, or the lines between the two"
                )
                definitions[last_subcircuit] = cut_short._replace(damage=damage)
        elif keyword.startswith(".") and keyword not in TEST_BENCH:
            raise statement.refusal(f"{keyword} is incomplete, or belongs in a .subckt; delete it")
        else:
            has_strays = True
    return definitions


def _parameters(statement: Statement) -> Iterator[Definition]:
    """A definition for each assignment in a `.param` statement."""
    found = list(_ASSIGNED.finditer(statement.text))
    starts = [each.start() for each in found] + [len(statement.text)]
    for assignment, end in zip(found, starts[1:], strict=True):
        text = f".param {statement.text[assignment.start() : end].rstrip(' ,')}"
        yield Definition(".param", assignment[1], (statement._replace(text=text),))


def choose_subcircuit(library: Library, name: str | None, file: str) -> str:
    """The subcircuit that `name` means in any letter case; with no name, the only candidate."""
    if not library.subcircuits:
        raise InputError(f"{file} defines no subcircuit; put the part between .subckt and .ends")
    candidates = library.outermost() or list(library.subcircuits)
    if name is None and len(candidates) == 1:
        return candidates[0]
    if name is not None and name.lower() in library.subcircuits:
        return name.lower()
    if name is None:
        problem = f"defines {len(candidates)} subcircuits"
    else:
        problem = f"has no subcircuit {name!r}"
        candidates = get_close_matches(name.lower(), library.subcircuits, n=6) or candidates
    listed = ", ".join(candidates[:6]) + (" and more" if len(candidates) > 6 else "")
    raise InputError(f"{file} {problem}; set subckt to one, such as {listed}")
