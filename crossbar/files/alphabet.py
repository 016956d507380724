"""The built-in glyphs."""

from importlib.resources import files

from crossbar.errors import InputError
from crossbar.files.glyphs import parse_glyphs
from crossbar.networks.patterns import Patterns


def letters(text: str) -> Patterns:
    """The built-in 5 by 7 glyphs for the characters of `text`: A to Z and 0 to 9, bipolar."""
    alphabet = parse_glyphs(files("crossbar.files").joinpath("alphabet.txt").read_text(), "letters")
    if missing := [char for char in text if char.upper() not in alphabet.labels]:
        raise InputError(f"there is no glyph for {missing[0]!r}; use A to Z and 0 to 9")
    return alphabet.take([alphabet.labels.index(char.upper()) for char in text])
