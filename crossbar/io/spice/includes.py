"""A model file with all that it includes, as one list of statements. ngspice opens no file."""

import re
from collections.abc import Iterator
from pathlib import Path

from crossbar.errors import InputError
from crossbar.io.spice.allowed import INCLUDES, WITHOUT_EFFECT, check_harmless
from crossbar.io.spice.statements import Statement, split_statements

MAX_BYTES = 2**27
"""Of all the files together. One corner of SKY130 has a tenth of this."""
MAX_STATEMENTS = 1_000_000
MAX_INCLUDES = 5000
MAX_DEPTH = 20

_WORD = re.compile(r"\"([^\"]*)\"|'([^']*)'|(\S+)")

Sections = dict[str | None, list[Statement]]
"""The statements of each `.lib` section of a file. Those outside any are under None."""
_Source = tuple[Path, str | None]
"""A file, and a section of it."""


class Includes:
    """Reads one model file, and keeps count of what that takes."""

    def __init__(self) -> None:
        self._files: dict[Path, Sections] = {}
        self._bytes = 0
        self._statements = 0
        self._includes = 0

    @property
    def paths(self) -> list[Path]:
        """Every file that has been read."""
        return list(self._files)

    def statements(self, path: Path, section: str | None) -> list[Statement]:
        """Those of the file, or of one `.lib` section of it, with each include in its place."""
        sections = self._sections(path, None)
        if section not in sections or (len(sections) > 1 and not sections[section]):
            raise InputError(_no_such_section(path, section, sections))
        return list(self._expanded(((path, section),)))

    def _expanded(self, chain: tuple[_Source, ...]) -> Iterator[Statement]:
        """The statements of the last source in a chain of includes."""
        path, section = chain[-1]
        for statement in self._files[path][section]:
            self._statements += 1
            if self._statements > MAX_STATEMENTS:
                raise statement.refusal(_too_much(f"{MAX_STATEMENTS:,} statements"))
            if statement.keyword in INCLUDES or statement.keyword == ".lib":
                yield from self._expanded((*chain, self._included(statement, chain)))
            elif statement.keyword not in WITHOUT_EFFECT:
                yield statement

    def _included(self, statement: Statement, chain: tuple[_Source, ...]) -> _Source:
        words = _arguments(statement)
        if not 1 <= len(words) <= (2 if statement.keyword == ".lib" else 1):
            raise statement.refusal('write .include "FILE", or .lib "FILE" SECTION')
        if re.search(r"^~|[$`\x00-\x1f]", words[0]):
            raise statement.refusal("variables and ~ are not expanded; write the path itself")
        path = resolved(chain[-1][0].parent / words[0].replace("\\", "/"))
        section = words[1].lower() if len(words) == 2 else None
        self._includes += 1
        if (path, section) in chain:
            raise statement.refusal(f"{path.name} would include itself; delete the line")
        if len(chain) > MAX_DEPTH:
            raise statement.refusal(_too_much(f"{MAX_DEPTH} levels of includes"))
        if self._includes > MAX_INCLUDES:
            raise statement.refusal(_too_much(f"{MAX_INCLUDES} includes"))
        sections = self._sections(path, statement)
        if section not in sections:
            raise statement.refusal(_no_such_section(path, section, sections))
        return path, section

    def _sections(self, path: Path, include: Statement | None) -> Sections:
        if path not in self._files:
            try:
                text = self._text(path)
            except InputError as error:
                raise (include.refusal(str(error)) if include else error) from None
            statements = list(split_statements(text, str(path)))
            for statement in statements:
                check_harmless(statement)
            self._files[path] = _by_section(statements)
        return self._files[path]

    def _text(self, path: Path) -> str:
        from bs4 import UnicodeDammit  # slow to import

        try:
            if path.exists() and not path.is_file():  # a pipe or a device may never end
                raise InputError(f"{path}: not a plain file")
            with path.open("rb") as file:
                data = file.read(min(path.stat().st_size, MAX_BYTES) + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            raise InputError(f"{path}: {_too_much(f'{MAX_BYTES / 2**20:g} MiB')}")
        text = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
        if text is None or "\0" in text.rstrip("\0"):
            raise InputError(
                f"{path}: not text, or UTF-16 with no byte-order mark; save it as UTF-8. "
                "An encrypted model cannot be used"
            )
        return text.rstrip("\0")


def resolved(path: Path) -> Path:
    """The path with its links followed, by which a file is known again."""
    try:
        return path.resolve()
    except (OSError, RuntimeError, ValueError):  # a loop of links, or no possible name
        raise InputError(f"{str(path)!r} leads to no file") from None


def _by_section(statements: list[Statement]) -> Sections:
    # In a file with no sections, `.lib FILE` is PSpice's way to include one.
    has_sections = any(statement.keyword == ".endl" for statement in statements)
    sections: Sections = {None: []}
    current = sections[None]
    for statement in statements:
        if statement.keyword == ".lib" and has_sections and len(_arguments(statement)) == 1:
            current = sections.setdefault(_arguments(statement)[0].lower(), [])
        elif statement.keyword == ".endl":
            current = sections[None]
        elif statement.keyword not in WITHOUT_EFFECT:
            current.append(statement)
    return sections


def _arguments(statement: Statement) -> list[str]:
    """The words after the keyword, without their quotes."""
    return ["".join(groups) for groups in _WORD.findall(statement.text)[1:]]


def _no_such_section(path: Path, section: str | None, sections: Sections) -> str:
    names = [name for name in sections if name]
    if not names:
        return f"{path} has no .lib sections; leave the section out"
    problem = f"has no section {section}" if section else "is made of .lib sections"
    listed = ", ".join(names[:8]) + (" and more" if len(names) > 8 else "")
    return f"{path} {problem}; choose a section from {listed}"


def _too_much(limit: str) -> str:
    return f"a model may have {limit} at most; copy the part that you need into a file of its own"
