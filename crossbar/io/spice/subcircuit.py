"""One subcircuit from a user's file, with the checked text of all that it needs."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from crossbar.io.spice.allowed import check_harmless, check_usable
from crossbar.io.spice.dialects import IDEAL_DIODE, plain_spice
from crossbar.io.spice.includes import Includes, resolved
from crossbar.io.spice.library import (
    Definition,
    Library,
    choose_subcircuit,
    header,
    instance_of,
    parameter_names,
    with_name,
)
from crossbar.io.spice.statements import Statement


class Origin(NamedTuple):
    """What was asked for: a file by its absolute path, any `.lib` section, and any name."""

    path: str
    section: str | None
    name: str | None


@dataclass(frozen=True, repr=False)
class Subcircuit:
    """A part's model. Two are equal if ngspice gets the same text, wherever their files lie.

    Attributes:
        name: as its file has it, in lower case.
        netlist_name: as `lines` have it.
        lines: the definitions of it and of the subcircuits in it.
        shared: the lines of each model, parameter and function that they use, by kind and name.
            These names count in the whole netlist.
        options: the values of the `.options` that it needs, which count there too.
        parameters: the names of those that an instance may set.
        files: all that were read.
    """

    name: str
    netlist_name: str
    pins: tuple[str, ...]
    lines: tuple[str, ...]
    shared: Mapping[str, tuple[str, ...]] = field(hash=False)
    options: Mapping[str, str] = field(hash=False)
    parameters: frozenset[str]
    origin: Origin = field(compare=False)
    files: tuple[str, ...] = field(compare=False)

    @cached_property
    def digest(self) -> str:
        """Identifies its content."""
        return sha256(repr((self.lines, self.shared, self.options)).encode()).hexdigest()

    @cached_property
    def evident_mode(self) -> str | None:
        """The mode that its text leaves no doubt of, if any."""
        lines = chain(self.lines, *self.shared.values())
        return "lt" if any(map(IDEAL_DIODE.match, lines)) else None

    def depends_on(self, option: str) -> bool:
        """Whether one of the `.options` that a model may set changes any of its elements."""
        kinds = "cdjmqrz" if option == "tnom" else "m"
        return any(line[0] in kinds for line in self.lines)

    def __repr__(self) -> str:
        return f"{self.name} in {Path(self.origin.path).name}"


def read_subcircuit(
    path: str | os.PathLike[str], section: str | None, name: str | None, prefix: str
) -> Subcircuit:
    """Read and check a model file and its includes, and keep what one subcircuit needs.

    Args:
        section: a `.lib` section, such as a process corner.
        name: may be None if only one subcircuit is not part of another.
        prefix: for the names of the subcircuits, which keeps them apart from others in a netlist.
    """
    file = resolved(Path(path))
    includes = Includes()
    library = Library(includes.statements(file, section.lower() if section else None))
    chosen = choose_subcircuit(library, name, str(file))
    needed = library.needed_by(chosen)
    subcircuits = [definition for definition in needed if definition.kind == ".subckt"]
    names = _netlist_names(subcircuits, prefix)
    shared: dict[str, tuple[str, ...]] = {}
    for definition in needed:
        if definition.kind != ".subckt":
            key = f"{definition.kind} {definition.name}"
            shared[key] = (*shared.get(key, ()), *_lines(definition, names))
    return Subcircuit(
        name=chosen,
        netlist_name=names[chosen],
        pins=tuple(header(library.subcircuits[chosen].statements[0])[1]),
        lines=tuple(line for each in subcircuits for line in _lines(each, names)),
        shared=shared,
        options=library.options,
        parameters=frozenset(parameter_names(library.subcircuits[chosen])),
        origin=Origin(str(file), section, name),
        files=tuple(map(str, includes.paths)),
    )


def _netlist_names(subcircuits: list[Definition], prefix: str) -> dict[str, str]:
    """A plain name of its own for each subcircuit, the nested ones too."""
    names: dict[str, str] = {}
    for definition in subcircuits:
        for statement in definition.statements:
            if statement.keyword == ".subckt" and (name := header(statement)[0]) not in names:
                plain = re.sub(r"\W", "_", f"{prefix}_{name}")
                while plain in names.values():
                    plain += "_"
                names[name] = plain
    return names


def _lines(definition: Definition, names: Mapping[str, str]) -> Iterator[str]:
    for statement in definition.statements:
        for plain in plain_spice(statement):
            yield _line(plain, names)


def _line(statement: Statement, names: Mapping[str, str]) -> str:
    """The statement as ngspice gets it. It is checked in this last form."""
    text = statement.text
    if statement.keyword == ".subckt":
        text = with_name(statement, names[header(statement)[0]])
    elif name := instance_of(statement):
        text = with_name(statement, names.get(name, name))  # unknown only where it is never used
    final = statement._replace(text=text)
    check_harmless(final)
    check_usable(final)
    return text
