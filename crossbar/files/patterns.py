"""The one way that patterns, probes, targets, conductances and voltages are read."""

from importlib.resources import files
from io import BytesIO
from pathlib import Path

import numpy as np

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, read_bytes, read_text
from crossbar.files.glyphs import looks_like_glyphs, parse_glyphs
from crossbar.files.tables import parse_labels, parse_table
from crossbar.networks.patterns import Patterns, as_patterns


def read_patterns(path: PathLike) -> Patterns:
    """One vector a row, from a text table, glyphs drawn in text, or a NumPy `.npy` file."""
    if Path(path).suffix.lower() == ".npy":
        return _read_npy(path)
    text = read_text(path)
    return (parse_glyphs if looks_like_glyphs(text) else parse_table)(text, str(path))


def read_targets(path: PathLike) -> Patterns | tuple[str, ...]:
    """Targets as `read_patterns` reads them, or class labels from a single column of words."""
    if Path(path).suffix.lower() != ".npy":
        text = read_text(path)
        if not looks_like_glyphs(text) and (labels := parse_labels(text)):
            return labels
    return read_patterns(path)


def _read_npy(path: PathLike) -> Patterns:
    data = read_bytes(path)
    try:
        values = np.lib.format.read_array(BytesIO(data), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{path}: not a NumPy array of numbers: {error}") from None
    return as_patterns(values, str(path))


def letters(text: str) -> Patterns:
    """The built-in 5 by 7 glyphs for the characters of `text`: A to Z and 0 to 9, bipolar."""
    alphabet = parse_glyphs(files("crossbar.files").joinpath("alphabet.txt").read_text(), "letters")
    if missing := [char for char in text if char.upper() not in alphabet.labels]:
        raise InputError(f"there is no glyph for {missing[0]!r}; use A to Z and 0 to 9")
    return alphabet.take([alphabet.labels.index(char.upper()) for char in text])
