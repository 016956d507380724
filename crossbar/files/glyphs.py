"""Patterns drawn in text: one character of ink on dots or spaces, with labels above them."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.files.disk import MAX_VALUES
from crossbar.files.rows import SAMPLE
from crossbar.networks.patterns import Patterns

_INKS = "#*XxOo@1"
ON_SPACES = " on spaces"
_LOOKED_AT = 20_000
_BITS = re.compile(r"[01]{2,}|(?:[-+]?[01][ ,;\t]+)+[-+]?[01]")
_TWO_NUMBERS = re.compile(r"[02-9]\W+\d|\d\W+[02-9]|\d[,;\t]")


class Style(NamedTuple):
    """How glyphs are drawn: with `ink` on dots or spaces, or with no ink as grids of bits."""

    ink: str
    blank: str

    def pixels(self, line: str) -> list[bool] | None:
        """The pixels of a line, or None if it is not a row of them."""
        if not self.ink:
            bits = re.findall(r"[-+]?[01]", line) if _BITS.fullmatch(line.strip()) else []
            return [int(bit) == 1 for bit in bits] or None
        drawn = line.replace(" ", "").strip() if self.blank == "." else line.rstrip().expandtabs()
        is_row = set(drawn) <= {self.ink, self.blank} and len(drawn) > (self.blank == ".")
        return [each == self.ink for each in drawn] if is_row else None


HASHES = Style("#", ".")
_BIT_GRIDS = Style("", "")


def style_of(text: str) -> Style | None:
    """The style in which most of the first lines are rows of pixels, if there is one."""
    lines = list(islice(filter(str.strip, text[:_LOOKED_AT].splitlines()), SAMPLE))
    styles = [Style(ink, blank) for blank in ". " for ink in _INKS]
    rows = {style: list(filter(None, map(style.pixels, lines))) for style in styles}
    dotted = [style for style in styles if style.blank == "." and not all(map(all, rows[style]))]
    spaced = [style for style in styles if style.blank == " "]
    if any(map(_TWO_NUMBERS.search, lines[1:])):
        # Beside numbers, a line of # is a comment's rule, and ones are numbers too.
        dotted = [style for style in dotted if style.ink != "1"]
        spaced = []
    for candidates in (dotted, spaced):
        best = max(candidates, key=lambda style: sum(map(sum, rows[style])), default=None)
        if best and 2 * len(rows[best]) >= len(lines) and _is_a_drawing(best, rows[best]):
            return best
    return _BIT_GRIDS if _are_labelled_grids(lines) else None


def _is_a_drawing(style: Style, rows: list[list[bool]]) -> bool:
    """Not so a column of labels such as X, nor a table of ones such as `1 1` or `1.1`."""
    if style.ink != "1":
        return any(len(row) > 1 for row in rows)
    has_strokes = any(left and right for row in rows for left, right in pairwise(row))
    return has_strokes and len(rows) > 2 and rows.count(rows[0]) < len(rows)


def _are_labelled_grids(lines: list[str]) -> bool:
    """Whether rows of bits come in several blocks, each below a line that is just a label."""
    labels = [k for k, line in enumerate(lines) if not _BIT_GRIDS.pixels(line)]
    heights = {after - before - 1 for before, after in pairwise(labels)} - {0}
    plain = not any(re.search(r"[,;|\t#]|\d\s+[-+\d]", lines[k].strip()) for k in labels)
    return len(heights) == 1 and heights != {1} and labels[0] == 0 and plain


def parse_glyphs(text: str, source: str, style: Style) -> Patterns:
    """Bipolar patterns. Labels separate the glyphs; in a file without them, blank lines do."""
    lines = [(line, style.pixels(line)) for line in text.splitlines()]
    drawn = [k for k, (_, pixels) in enumerate(lines) if pixels]
    if style.blank == " ":  # a whole row of spaces is an empty row, and not a gap
        empty = " " * max(len(lines[k][0]) for k in drawn)
        lines = [
            (line, [False] if line == empty and line[1:] else pixels) for line, pixels in lines
        ]
    labelled = any(line.strip() and not pixels for line, pixels in lines[drawn[0] : drawn[-1]])
    glyphs: list[_Glyph] = []
    label = ""
    is_open = False
    for number, (line, pixels) in enumerate(lines, 1):
        if pixels:
            if not is_open:
                glyphs.append(_Glyph(number, label, []))
                label = ""
                is_open = True
            glyphs[-1].rows.append(pixels)
            if style.blank != " " and len(pixels) != len(glyphs[0].rows[0]):
                raise InputError(
                    f"{source}, line {number}: {len(pixels)} pixels, but line {glyphs[0].line} has "
                    f"{len(glyphs[0].rows[0])}; every row needs the same number"
                )
        elif style.ink and _mostly(line.strip(), style.ink + "."):
            raise InputError(
                f"{source}, line {number}: {line.strip()[:40]!r}; draw with {style.ink} and "
                f"{'dots' if style.blank == '.' else 'spaces'} only"
            )
        elif line.strip() or not labelled:
            label = line.strip() or label
            is_open = False
    if label and labelled and not glyphs[0].label:
        raise InputError(f"{source}: the labels are below their glyphs; put each one above")
    labels = tuple(each.label for each in glyphs) if glyphs[-1].label or labelled else ()
    pictures = _stacked(glyphs, source)
    if style.blank == " " and len(glyphs) > 1:
        pictures = pictures[..., pictures.any(axis=(0, 1)).argmax() :]  # the text's indentation
    values = np.where(pictures, 1.0, -1.0).reshape(len(glyphs), -1)
    reading = f"drawn with {style.ink or 'bits'}" + (ON_SPACES if style.blank == " " else "")
    reading += ", labelled" if labels else ""
    return Patterns(values, labels, (pictures.shape[1], pictures.shape[2]), source, reading=reading)


def _mostly(line: str, characters: str) -> bool:
    """Whether a line that is no row of pixels was meant as one."""
    return len(line) > 2 and 2 * sum(map(line.count, characters)) > len(line)


class _Glyph(NamedTuple):
    line: int
    label: str
    rows: list[list[bool]]


def _stacked(glyphs: list[_Glyph], source: str) -> np.ndarray:
    """(glyphs, height, width). Editors drop the spaces at the end of a line, so those are added."""
    height = len(glyphs[0].rows)
    width = max(len(row) for glyph in glyphs for row in glyph.rows)
    for glyph in glyphs:
        if len(glyph.rows) != height:
            raise InputError(
                f"{source}, line {glyph.line}: this glyph has {len(glyph.rows)} rows, but the "
                f"first has {height}; draw them all the same size, and on dots if a row is empty "
                "or a label looks like ink"
            )
    if len(glyphs) * height * width > MAX_VALUES:
        raise InputError(f"{source}: over {MAX_VALUES} pixels; split it into parts")
    pictures = np.zeros((len(glyphs), height, width), dtype=bool)
    for picture, glyph in zip(pictures, glyphs, strict=True):
        for line, row in zip(picture, glyph.rows, strict=True):
            line[: len(row)] = row
    return pictures
