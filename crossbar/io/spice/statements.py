"""One statement of a SPICE file, and the splitting of a file's text into them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crossbar.errors import InputError

_LINE_END = re.compile(r"\r\n|[\r\n]")
_COMMENT = re.compile(r";|//|(?<![^\s,])\$")
_CAPTURED_NODE = re.compile(r"\$(?=n_\d)", re.IGNORECASE)
"""PSpice's schematic editor names nodes such as $N_0001, where ngspice sees a comment."""
_NAMES_A_FILE = re.compile(r"\.(inc|lib)", re.IGNORECASE)
_PLAIN = str.maketrans({"µ": "u", "μ": "u", "\x1a": " ", "\ufeff": " "})
"""The sign for micro, and the marks that DOS and Windows put at the ends of a file."""


class Statement(NamedTuple):
    """A line with its continuation lines, without comments, and with single spaces.

    Attributes:
        text: in lower case, unless it may name a file.
        line: the number of its first line, from 1.
    """

    text: str
    file: str
    line: int

    @property
    def keyword(self) -> str:
        """Its first word: a dot-command, or an element's name."""
        return self.text.partition(" ")[0].partition("(")[0].lower()

    def refusal(self, reason: str) -> InputError:
        """The error that names this statement's place."""
        return InputError(f"{self.file}, line {self.line}: {reason}")


def split_statements(text: str, file: str) -> Iterator[Statement]:
    """The statements of a file. A title is one too, as an included file need not have one."""
    pieces: list[str] = []
    first_line = 0
    for number, raw in enumerate(_LINE_END.split(text.translate(_PLAIN)), 1):
        line = _without_comment(raw.strip())
        if not line:
            continue
        if line.startswith("+"):
            if not pieces:
                raise Statement(line, file, number).refusal("this + continues no line; delete it")
            pieces.append(line[1:])
            continue
        if pieces:
            yield _joined(pieces, file, first_line)
        pieces = [line]
        first_line = number
    if pieces:
        yield _joined(pieces, file, first_line)


def _without_comment(line: str) -> str:
    if line.startswith(("*", "#")):
        return ""
    if _NAMES_A_FILE.match(line):  # a path may hold // or $
        return re.split(r";|\s\$\s", line)[0]
    if "$" in line:
        line = _CAPTURED_NODE.sub("captured_", line)
    comment = _COMMENT.search(line)
    return line[: comment.start()].rstrip() if comment else line


def _joined(pieces: list[str], file: str, line: int) -> Statement:
    text = " ".join(" ".join(pieces).split())
    if _NAMES_A_FILE.match(text):
        return Statement(text, file, line)
    text = re.sub(r"^\.params ", ".param ", text.lower())
    # ngspice reads no further than `.ends`, so a name or a comment may touch it.
    return Statement(".ends" if text.startswith(".ends") else text, file, line)
