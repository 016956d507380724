"""The library's errors in the page's words.

An error is a cause and its remedies, parted by semicolons. The remedies name options of the command
line, and the page has other controls for them, or none.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Final

READING_PANEL = "How to read the file"
READING_CONTROLS: Final[Mapping[str, str]] = {
    "label": "Label column",
    "shape": "Picture size",
    "header": "Header row",
    "index": "Row numbers",
    "skip": "Lines to skip",
    "bits": "Words of bits",
    "entry": "Sheet or array",
}
"""The title of the control for each option of a file."""

_READING_OPTION = re.compile(rf"--({'|'.join(READING_CONTROLS)})\b(?: or --no-\1)?")
_ONE_ENTRY = re.compile(r"name one, as .*")
_NOT_ON_THE_PAGE = re.compile(r"(?<!\S)--[a-z]|'crossbar |pip install")
_OF_THE_LIBRARY = re.compile(r"\b[a-z]+\.[a-z_]+\b|summary")


def in_page_words(message: str) -> str:
    cause, *remedies = message.split("; ")
    remedies = [_ONE_ENTRY.sub("name one as --entry", remedy) for remedy in remedies]
    names_a_control = any(map(_READING_OPTION.search, [cause, *remedies]))
    kept = [each for each in map(_with_controls, remedies) if not _NOT_ON_THE_PAGE.search(each)]
    text = "; ".join([_with_controls(cause), *kept])
    return f"{text} (see “{READING_PANEL}”)" if names_a_control else text


def _with_controls(clause: str) -> str:
    return _READING_OPTION.sub(lambda found: f"“{READING_CONTROLS[found[1]]}”", clause)


def notes_in_page_words(notes: Iterable[str]) -> list[str]:
    """A result's notes, but for those on settings and summaries that the page does not have."""
    causes = (note.partition("; ")[0].removesuffix(".") for note in notes)
    return [f"{cause}." for cause in causes if not _OF_THE_LIBRARY.search(cause)]
