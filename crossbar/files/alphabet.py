"""The built-in glyphs: A to Z and 0 to 9, drawn for this project."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from string import ascii_uppercase, digits

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.files.glyphs import HASHES, parse_glyphs
from crossbar.networks.patterns import Patterns, joined

TYPEFACES = ("plain", "bold", "square", "serif", "round")
HELD_OUT = "round"
CHARACTERS = ascii_uppercase + digits


def letters(text: str) -> Patterns:
    """The plain typeface's glyphs for the characters of `text`: 5 by 7, bipolar."""
    return _drawn("plain", text)


def alphabet(typefaces: str | Sequence[str] = "plain", text: str = CHARACTERS) -> Patterns:
    """The characters of `text` in each typeface, with a margin to shift in: 7 by 9, bipolar.

    Args:
        typefaces: of plain, bold, square, serif and round.
    """
    faces = []
    for name in [typefaces] if isinstance(typefaces, str) else typefaces:
        if (name := name.strip().lower()) not in TYPEFACES:
            raise unknown("typeface", name, TYPEFACES)
        glyphs = _drawn("plain" if name == "bold" else name, text)
        framed = np.pad(glyphs.values.reshape(-1, 7, 5), ((0,), (1,), (1,)), constant_values=-1)
        if name == "bold":  # as a dot-matrix printer does it: struck again, one dot to the right
            framed = np.maximum(framed, np.roll(framed, 1, axis=2))
        faces.append(replace(glyphs, values=framed.reshape(-1, 63), picture=(9, 7)))
    if not faces:
        raise InputError(f"name a typeface: {', '.join(TYPEFACES)}")
    return joined(faces)


def _drawn(typeface: str, text: str) -> Patterns:
    drawing = files("crossbar.files").joinpath("typefaces", f"{typeface}.txt").read_text()
    glyphs = parse_glyphs(drawing, "the built-in glyphs", HASHES)
    if not text:
        raise InputError("give at least one character")
    if missing := [char for char in text if char.upper() not in glyphs.labels]:
        raise InputError(f"there is no glyph for {missing[0]!r}; use A to Z and 0 to 9")
    return glyphs.take([glyphs.labels.index(char.upper()) for char in text])
