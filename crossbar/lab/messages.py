"""The library's errors in the page's words."""

from collections.abc import Mapping
from typing import Final

from crossbar.errors import CrossbarError, Phrase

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
"""The title of the control for each option of a file. The page has no other parameters."""


def in_page_words(error: CrossbarError) -> str:
    text = error.spelt(_as_control)
    names = {name for part in error.args if isinstance(part, Phrase) for name in part.values}
    return f"{text} (see “{READING_PANEL}”)" if names & READING_CONTROLS.keys() else text


def _as_control(name: str, value: object) -> str | None:
    """The page's `Spelling`. An entry's value is FILE:NAME, which is not what its control takes."""
    if name not in READING_CONTROLS:
        return None
    is_typed_in = not (value is None or isinstance(value, bool) or name == "entry")
    return f"“{READING_CONTROLS[name]}”" + (f" {value}" if is_typed_in else "")
