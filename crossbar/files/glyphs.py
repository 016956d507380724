"""Patterns drawn in text: `#` is on, `.` is off, and a line above a glyph is its label."""

import re

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.patterns import Patterns

_PIXELS = re.compile(r"[#.]{2,}")


def looks_like_glyphs(text: str) -> bool:
    """Whether most of the first lines are rows of pixels."""
    lines = text[:4000].split()
    return 2 * sum(len(line) for line in lines if _PIXELS.fullmatch(line)) > sum(
        map(len, lines)
    ) or (
        sum(map(bool, map(_PIXELS.fullmatch, lines))) > 2 and not re.search(r"\d\W+\d", text[:4000])
    )


def parse_glyphs(text: str, source: str) -> Patterns:
    """Bipolar patterns. Labels separate the glyphs; in a file without them, blank lines do."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    drawn = [number for number, line in lines if _PIXELS.fullmatch(line)]
    labelled = any(line and not _PIXELS.fullmatch(line) for _, line in lines[drawn[0] : drawn[-1]])
    glyphs: list[tuple[int, str, list[str]]] = []
    label = ""
    rows: list[str] | None = None
    for number, line in lines:
        if _PIXELS.fullmatch(line):
            if rows is None:
                glyphs.append((number, label, rows := []))
                label = ""
            if len(line) != len((glyphs[0][2] or [line])[0]):
                raise InputError(
                    f"{source}, line {number}: {len(line)} pixels, but line {drawn[0]} has "
                    f"{len(glyphs[0][2][0])}; every row needs the same number"
                )
            rows.append(line)
        elif len(line) > 2 and 2 * len(re.findall(r"[#.]", line)) > len(line):
            raise InputError(f"{source}, line {number}: {line[:40]!r}; draw with # and . only")
        elif line or not labelled:
            label, rows = line or label, None
    height = len(glyphs[0][2])
    for number, _, pixels in glyphs:
        if len(pixels) != height:
            raise InputError(
                f"{source}, line {number}: this glyph has {len(pixels)} rows, but the first has "
                f"{height}; draw them all the same size"
            )
    values = np.where([[pixel == "#" for pixel in "".join(each[2])] for each in glyphs], 1.0, -1.0)
    labels = tuple(each[1] for each in glyphs) if glyphs[-1][1] or labelled else ()
    return Patterns(values, labels, (height, len(glyphs[0][2][0])), source)
