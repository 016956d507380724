"""The built-in glyphs: A to Z and 0 to 9, drawn for this project."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from string import ascii_uppercase, digits

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.networks.files.glyphs import HASHES, parse_glyphs
from crossbar.networks.patterns import Patterns, joined

TYPEFACES = ("plain", "bold", "square", "serif", "round")
HELD_OUT = "round"
"""The typeface that is kept out of training, to test a recogniser on."""
CHARACTERS = ascii_uppercase + digits
_HEIGHT = 7
_WIDTH = 5


def letters(text: str) -> Patterns:
    """The plain typeface's glyphs for the characters of `text`: 5 by 7, bipolar.

    Example:
        >>> glyphs = crossbar.letters("AB")
        >>> glyphs.labels, glyphs.values.shape
        (('A', 'B'), (2, 35))
    """
    return _drawn("plain", text)


def alphabet(typefaces: str | Sequence[str] = "plain", text: str = CHARACTERS) -> Patterns:
    """The characters of `text` in each typeface, with a margin to shift in: 7 by 9, bipolar.

    Args:
        typefaces: one or more of plain, bold, square, serif and round.

    Example:
        >>> glyphs = crossbar.alphabet(["plain", "bold"], "AB")
        >>> glyphs.labels, glyphs.picture
        (('A', 'B', 'A', 'B'), (9, 7))
    """
    names = [typefaces] if isinstance(typefaces, str) else typefaces
    glyph_sets = [_with_margin(name.strip().lower(), text) for name in names]
    if not glyph_sets:
        raise InputError(f"name a typeface: {', '.join(TYPEFACES)}")
    return joined(glyph_sets)


def _with_margin(typeface: str, text: str) -> Patterns:
    """The glyphs of one typeface, with one blank pixel on every side."""
    if typeface not in TYPEFACES:
        raise unknown("typeface", typeface, TYPEFACES)
    glyphs = _drawn("plain" if typeface == "bold" else typeface, text)
    pictures = glyphs.values.reshape(-1, _HEIGHT, _WIDTH)
    pictures = np.pad(pictures, ((0, 0), (1, 1), (1, 1)), constant_values=-1)
    if typeface == "bold":  # A dot-matrix printer strikes again, one dot to the right.
        pictures = np.maximum(pictures, np.roll(pictures, 1, axis=2))
    values = pictures.reshape(len(pictures), -1)
    return replace(glyphs, values=values, picture=(_HEIGHT + 2, _WIDTH + 2))


def _drawn(typeface: str, text: str) -> Patterns:
    drawing = files("crossbar.networks.files").joinpath("typefaces", f"{typeface}.txt").read_text()
    glyphs = parse_glyphs(drawing, "the built-in glyphs", HASHES)
    if not text:
        raise InputError("give at least one character")
    if missing := [char for char in text if char.upper() not in glyphs.labels]:
        raise InputError(f"there is no glyph for {missing[0]!r}; use A to Z and 0 to 9")
    return glyphs.take([glyphs.labels.index(char.upper()) for char in text])
