"""Patterns drawn in text: one character of ink on dots or spaces, with labels above them."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.files.disk import MAX_VALUES
from crossbar.files.layout import TableLayout
from crossbar.files.rows import lines
from crossbar.networks.patterns import Patterns
from crossbar.numeric import counted

_INKS = "#*XxOo@1"
ON_SPACES = " on spaces"
"""What `Patterns.reading` says of glyphs whose blank pixels are spaces."""
_SAMPLED_CHARACTERS = 20_000
_SAMPLED_LINES = 200
_BITS = re.compile(r"[01]{2,}|(?:[-+]?[01][ ,;\t]+)+[-+]?[01]")
_MORE_THAN_A_LABEL = re.compile(r"[,;|\t#]|\d\s+[-+\d]")
_TWO_NUMBERS = re.compile(r"[02-9]\W+\d|\d\W+[02-9]|\d[,;\t]")


class Style(NamedTuple):
    """How glyphs are drawn: with `ink` on dots or spaces, or with no ink as grids of bits."""

    ink: str
    blank: str

    @property
    def on_dots(self) -> bool:
        return self.blank == "."

    @property
    def on_spaces(self) -> bool:
        return self.blank == " "

    def pixels(self, line: str) -> list[bool] | None:
        """The pixels of a line, or None if it is not a row of them."""
        if not self.ink:
            if not _BITS.fullmatch(line.strip()):
                return None
            return [int(bit) == 1 for bit in re.findall(r"[-+]?[01]", line)]
        if self.on_dots:
            drawn = line.replace(" ", "").strip()
            shortest = 2
        else:
            drawn = line.rstrip().expandtabs()
            shortest = 1
        if len(drawn) < shortest or not set(drawn) <= {self.ink, self.blank}:
            return None
        return [character == self.ink for character in drawn]


HASHES = Style("#", ".")
_BIT_GRIDS = Style("", "")


def glyphs_in(text: str, source: str, layout: TableLayout) -> Patterns | None:
    """The glyphs that are drawn in a text; None if it is no drawing."""
    skipped = sum(map(len, islice(lines(text), layout.skip)))
    style = None if layout.bits is False else style_of(text[skipped:])
    # The skipped lines are left blank, so that the others keep their numbers.
    return style and parse_glyphs("\n" * layout.skip + text[skipped:], source, style)


def style_of(text: str) -> Style | None:
    """The style in which most of the first lines are rows of pixels, if there is one."""
    lines = list(islice(filter(str.strip, text[:_SAMPLED_CHARACTERS].splitlines()), _SAMPLED_LINES))
    dotted = [Style(ink, ".") for ink in _INKS]
    spaced = [Style(ink, " ") for ink in _INKS]
    rows = {style: list(filter(None, map(style.pixels, lines))) for style in dotted + spaced}

    def has_blank_pixels(style: Style) -> bool:
        return not all(all(row) for row in rows[style])

    def inked_pixels(style: Style) -> int:
        return sum(sum(row) for row in rows[style])

    dotted = [style for style in dotted if has_blank_pixels(style)]
    if any(map(_TWO_NUMBERS.search, lines[1:])):
        # Beside numbers, a line of # is a comment's rule, and ones are numbers too.
        dotted = [style for style in dotted if style.ink != "1"]
        spaced = []
    for candidates in (dotted, spaced):
        best = max(candidates, key=inked_pixels, default=None)
        if best and 2 * len(rows[best]) >= len(lines) and _is_a_drawing(best, rows[best]):
            return best
    return _BIT_GRIDS if _are_labelled_grids(lines) else None


def _is_a_drawing(style: Style, rows: list[list[bool]]) -> bool:
    """Whether the rows are more than a column of labels such as X, or ones such as `1 1`, `1.1`."""
    if style.ink != "1":
        return any(len(row) > 1 for row in rows)
    has_strokes = any(left and right for row in rows for left, right in pairwise(row))
    rows_differ = rows.count(rows[0]) < len(rows)
    return has_strokes and len(rows) > 2 and rows_differ


def _are_labelled_grids(lines: list[str]) -> bool:
    """Whether rows of bits come in several blocks, each below a line that is just a label."""
    label_lines = [index for index, line in enumerate(lines) if not _BIT_GRIDS.pixels(line)]
    heights = {after - before - 1 for before, after in pairwise(label_lines)} - {0}
    if len(heights) != 1 or heights == {1} or label_lines[0] != 0:
        return False
    return not any(_MORE_THAN_A_LABEL.search(lines[index].strip()) for index in label_lines)


class _Line(NamedTuple):
    """A line of text, and its pixels if it is a row of them."""

    text: str
    pixels: list[bool] | None


class _Glyph(NamedTuple):
    """A glyph's rows of pixels, with the number of the line where they start."""

    line: int
    label: str
    rows: list[list[bool]]


def parse_glyphs(text: str, source: str, style: Style) -> Patterns:
    """Bipolar patterns. Labels separate the glyphs; in a file without them, blank lines do."""
    lines = [_Line(line, style.pixels(line)) for line in text.splitlines()]
    drawn = [index for index, line in enumerate(lines) if line.pixels]
    if style.on_spaces:
        # A whole row of spaces is an empty row of a glyph, and not a gap between two.
        width = max(len(lines[index].text) for index in drawn)
        if width > 1:
            empty_row = _Line(" " * width, [False])
            lines = [empty_row if line.text == empty_row.text else line for line in lines]
    among_rows = lines[drawn[0] : drawn[-1]]
    labels_separate = any(line.text.strip() and not line.pixels for line in among_rows)
    glyphs = _split_into_glyphs(lines, labels_separate, source, style)

    pictures = _stacked(glyphs, source)
    if style.on_spaces and len(glyphs) > 1:
        indentation = pictures.any(axis=(0, 1)).argmax()
        pictures = pictures[..., indentation:]
    _, height, width = pictures.shape
    values = np.where(pictures, 1.0, -1.0).reshape(len(glyphs), -1)

    reading = f"drawn with {style.ink or 'bits'}"
    if style.on_spaces:
        reading += ON_SPACES
    labels: tuple[str, ...] = ()
    if labels_separate or glyphs[-1].label:
        labels = tuple(glyph.label for glyph in glyphs)
        reading += ", labelled"
    return Patterns(values, labels, (height, width), source, reading=reading)


def _split_into_glyphs(
    lines: list[_Line], labels_separate: bool, source: str, style: Style
) -> list[_Glyph]:
    """The glyphs with their labels. A blank line ends a glyph unless `labels_separate` them."""
    glyphs: list[_Glyph] = []
    next_label = ""
    in_glyph = False
    for number, (line, pixels) in enumerate(lines, 1):
        if pixels:
            if not in_glyph:
                glyphs.append(_Glyph(number, next_label, []))
                next_label = ""
                in_glyph = True
            glyphs[-1].rows.append(pixels)
            width = len(glyphs[0].rows[0])
            if len(pixels) != width and not style.on_spaces:
                raise InputError(
                    f"{source}, line {number}: {len(pixels)} pixels, but line {glyphs[0].line} has "
                    f"{width}; every row needs the same number"
                )
        elif style.ink and _is_mistyped_row(line.strip(), style.ink):
            raise InputError(
                f"{source}, line {number}: {line.strip()[:40]!r}; draw with {style.ink} and "
                f"{'dots' if style.on_dots else 'spaces'} only"
            )
        elif line.strip() or not labels_separate:
            next_label = line.strip() or next_label
            in_glyph = False
    if next_label and labels_separate and not glyphs[0].label:
        raise InputError(f"{source}: the labels are below their glyphs; put each one above")
    return glyphs


def _is_mistyped_row(line: str, ink: str) -> bool:
    """Whether a line that is no row of pixels was meant as one, being mostly ink and dots."""
    pixel_count = line.count(ink) + line.count(".")
    return len(line) > 2 and 2 * pixel_count > len(line)


def _stacked(glyphs: list[_Glyph], source: str) -> np.ndarray:
    """The ink, (glyphs, height, width). Short rows are filled, as editors drop trailing spaces."""
    height = len(glyphs[0].rows)
    width = max(len(row) for glyph in glyphs for row in glyph.rows)
    for glyph in glyphs:
        if len(glyph.rows) != height:
            its_rows = counted(len(glyph.rows), "row")
            raise InputError(
                f"{source}, line {glyph.line}: this glyph has {its_rows}, but the "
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
