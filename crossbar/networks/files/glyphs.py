"""Patterns drawn in text: one character of ink on dots or spaces, with labels above them."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.io.disk import MAX_VALUES
from crossbar.io.layout import AmbiguousError, TableLayout
from crossbar.networks.patterns import Patterns
from crossbar.numeric import counted

_INKS = "#*XxOo@1"
ON_SPACES = " on spaces"
"""What `Patterns.reading` says of glyphs whose blank pixels are spaces."""
_SAMPLED_CHARACTERS = 20_000
_SAMPLED_LINES = 200
_GAPS = (1, 2, 3)
"""The numbers of blank lines that may separate glyphs that have empty rows."""
_PADDING = ",;\t "
"""What a spreadsheet leaves of the empty cells round a label or a row."""
_BITS = re.compile(r"[01]{2,}|(?:[-+]?[01][ ,;\t]+)+[-+]?[01]")
_MORE_THAN_A_LABEL = re.compile(r"[,;|\t#]|\d\s+[-+\d]")
_TWO_NUMBERS = re.compile(r"[02-9]\W+\d|\d\W+[02-9]|\d[,;\t]")


class Style(NamedTuple):
    """How glyphs are drawn: `ink` on dots or spaces, or numbers in a grid.

    A grid of bits has no `ink`. A grid of ones among empty cells has no `blank`.
    """

    ink: str
    blank: str

    @property
    def on_dots(self) -> bool:
        return self.blank == "."

    @property
    def on_spaces(self) -> bool:
        return self.blank == " "

    @property
    def hides_blanks(self) -> bool:
        """Whether an empty row looks like a gap, and a row may end at its last ink."""
        return self.on_spaces or self == _ONES_IN_CELLS

    def words(self, line: str) -> str:
        """A line without the spaces, or a grid's empty cells and quotes, round it."""
        if self.ink and self.blank:
            return line.strip()
        return line.replace('"', "").strip().strip(_PADDING)

    def pixels(self, line: str) -> list[bool] | None:
        """The pixels of a line, or None if it is not a row of them."""
        if not self.ink:
            if not _BITS.fullmatch(self.words(line)):
                return None
            return [int(bit) == 1 for bit in re.findall(r"[-+]?[01]", line)]
        if not self.blank:
            cells = [self.words(cell) for cell in re.split("[,;\t]", line.rstrip(_PADDING))]
            return [bool(cell) for cell in cells] if set(cells) - {""} == {self.ink} else None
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
_BIT_GRIDS = Style("", "0")
_ONES_IN_CELLS = Style("1", "")


def glyphs_in(text: str, source: str, layout: TableLayout) -> Patterns | None:
    """The glyphs that are drawn in a text; None if it is no drawing."""
    if layout.bits is False:
        return None
    if layout.skip:
        _, *rest = re.split(r"\r\n?|\n", text, maxsplit=layout.skip)
        text = rest[-1] if len(rest) == layout.skip else ""
    style = style_of(text)
    return style and parse_glyphs(text, source, style, layout.picture, layout.skip + 1)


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
    grids = (_ONES_IN_CELLS, _BIT_GRIDS)
    return next((style for style in grids if _are_labelled_grids(lines, style)), None)


def _is_a_drawing(style: Style, rows: list[list[bool]]) -> bool:
    """Whether the rows are more than a column of labels such as X, or ones such as `1 1`, `1.1`."""
    if style.ink != "1":
        return any(len(row) > 1 for row in rows)
    has_strokes = any(left and right for row in rows for left, right in pairwise(row))
    rows_differ = rows.count(rows[0]) < len(rows)
    return has_strokes and len(rows) > 2 and rows_differ


def _are_labelled_grids(lines: list[str], style: Style) -> bool:
    """Whether rows of pixels come in several blocks, each below a line that is just a label."""
    lines = list(filter(style.words, lines))
    if not lines or style.pixels(lines[0]):
        return False
    label_lines = []
    for index, line in enumerate(lines):
        if not style.pixels(line):
            if _MORE_THAN_A_LABEL.search(style.words(line)):
                return False
            label_lines.append(index)
    heights = {after - before - 1 for before, after in pairwise(label_lines)} - {0}
    is_one_block = (
        len(label_lines) == 2 and label_lines[1] == len(lines) - 1
    )  # a table and a footer
    if max(heights, default=0) < 2 or is_one_block:
        return False
    if style.hides_blanks:
        # A lone column, such as one of class numbers, is no drawing.
        return any(sum(style.pixels(line) or []) > 1 for line in lines)
    return len(heights) == 1


class _Line(NamedTuple):
    """A line's number in the file, its text without padding, and its pixels if it has any."""

    number: int
    text: str
    pixels: list[bool] | None


class _Glyph(NamedTuple):
    """A glyph's label, the number of the label's line, and its rows of pixels by line number."""

    label: str
    label_line: int
    rows: dict[int, list[bool]]


def parse_glyphs(
    text: str,
    source: str,
    style: Style,
    picture: tuple[int, int] | None = None,
    first_line: int = 1,
) -> Patterns:
    """Bipolar patterns. Labels separate the glyphs; in a file without them, blank lines do.

    `picture`, the (height, width), restores the empty rows and columns that a style hides.
    """
    lines = _lines(text, style, first_line)
    drawn = [index for index, line in enumerate(lines) if line.pixels]
    labels_separate = any(line.text and not line.pixels for line in lines[drawn[0] : drawn[-1]])
    glyphs = _split_into_glyphs(lines, labels_separate, source, style)
    shape = picture if style.hides_blanks else None
    if shape and any(len(glyph.rows) != shape[0] for glyph in glyphs):
        glyphs = _with_empty_rows(glyphs, shape[0], first_line) or glyphs
    _require_one_height(glyphs, source, first_line, style.hides_blanks and not shape)
    pictures = _stacked(glyphs, source, shape[1] if shape else 0)
    if style.hides_blanks and len(glyphs) > 1 and pictures.shape[1:] != shape:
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


def _lines(text: str, style: Style, first_number: int) -> list[_Line]:
    texts = text.splitlines()
    rows = [style.pixels(line) for line in texts]
    width = max(len(line) for line, row in zip(texts, rows, strict=True) if row)
    lines = []
    for number, (line, row) in enumerate(zip(texts, rows, strict=True), first_number):
        # A whole row of spaces is an empty row of a glyph, and not a gap between two.
        is_empty_row = style.on_spaces and width > 1 and line == " " * width
        lines.append(_Line(number, style.words(line), [False] if is_empty_row else row))
    return lines


def _split_into_glyphs(
    lines: list[_Line], labels_separate: bool, source: str, style: Style
) -> list[_Glyph]:
    """The glyphs with their labels. A blank line ends a glyph unless `labels_separate` them."""
    glyphs: list[_Glyph] = []
    label, label_line = "", 0
    in_glyph = False
    first_row = next(line for line in lines if line.pixels)
    width = len(first_row.pixels or [])
    for number, text, pixels in lines:
        if pixels:
            if not in_glyph:
                glyphs.append(_Glyph(label, label_line, {}))
                label = ""
                in_glyph = True
            glyphs[-1].rows[number] = pixels
            if len(pixels) != width and not style.hides_blanks:
                raise InputError(
                    f"{source}, line {number}: {len(pixels)} pixels, but line {first_row.number} "
                    f"has {width}; every row needs the same number"
                )
        elif style.ink and style.blank and _is_mistyped_row(text, style.ink):
            raise InputError(
                f"{source}, line {number}: {text[:40]!r}; draw with {style.ink} and "
                f"{'dots' if style.on_dots else 'spaces'} only"
            )
        elif text:
            label, label_line = text, number
            in_glyph = False
        elif not labels_separate:
            in_glyph = False
    if label and labels_separate and not glyphs[0].label:
        raise InputError(f"{source}: the labels are below their glyphs; put each one above")
    return glyphs


def _is_mistyped_row(line: str, ink: str) -> bool:
    """Whether a line that is no row of pixels was meant as one, being mostly ink and dots."""
    pixel_count = line.count(ink) + line.count(".")
    return len(line) > 2 and 2 * pixel_count > len(line)


def _with_empty_rows(glyphs: list[_Glyph], height: int, first_line: int) -> list[_Glyph] | None:
    """Glyphs of `height` lines, blank ones included; None unless just one reading holds all ink.

    A glyph starts below its label. Without labels, the glyphs are evenly spaced from the top.
    """
    rows = {number: row for glyph in glyphs for number, row in glyph.rows.items()}
    if glyphs[-1].label:
        readings = {tuple((glyph.label, glyph.label_line + 1) for glyph in glyphs)}
    else:
        first_top = max(first_line, glyphs[0].label_line + 1)
        tops = [range(first_top, max(rows) + 1, height + gap) for gap in _GAPS]
        readings = {tuple(("", top) for top in each) for each in tops}
    fitting = []
    for reading in readings:
        starts = [top for _, top in reading]
        are_apart = all(below - above > height for above, below in pairwise(starts))
        if are_apart and rows.keys() <= {top + row for top in starts for row in range(height)}:
            fitting.append(reading)
    if len(fitting) != 1:
        return None
    return [
        _Glyph(label, top - 1, {line: rows.get(line, []) for line in range(top, top + height)})
        for label, top in fitting[0]
    ]


def _require_one_height(glyphs: list[_Glyph], source: str, first_line: int, advise: bool) -> None:
    """Refuses glyphs of different heights. With `advise`, it names a shape that would read them."""
    height = len(glyphs[0].rows)
    odd = next((glyph for glyph in glyphs if len(glyph.rows) != height), None)
    if not odd:
        return
    problem = (
        f"{source}, line {min(odd.rows)}: this glyph has {counted(len(odd.rows), 'row')}, but the "
        f"first has {height}; draw them all the same size, and on dots or zeros if a row is empty "
        "or a label looks like ink"
    )
    spans = sorted(max(glyph.rows) - min(glyph.rows) + 1 for glyph in glyphs)
    # A glyph of twice the usual height is two, with a label between them that was taken for ink.
    is_plausible = not glyphs[-1].label or spans[-1] <= 2 * spans[(len(spans) - 1) // 2]
    if advise and is_plausible and _with_empty_rows(glyphs, spans[-1], first_line):
        width = max(len(row) for glyph in glyphs for row in glyph.rows.values())
        raise AmbiguousError(problem, Advice("; or give {shape}", shape=f"{width}x{spans[-1]}"))
    raise InputError(problem)


def _stacked(glyphs: list[_Glyph], source: str, least_width: int) -> np.ndarray:
    """The ink, (glyphs, height, width). Short rows are filled, as editors drop trailing spaces."""
    height = len(glyphs[0].rows)
    width = max(least_width, *(len(row) for glyph in glyphs for row in glyph.rows.values()))
    if len(glyphs) * height * width > MAX_VALUES:
        raise InputError(f"{source}: over {MAX_VALUES} pixels; split it into parts")
    pictures = np.zeros((len(glyphs), height, width), dtype=bool)
    for picture, glyph in zip(pictures, glyphs, strict=True):
        for line, row in zip(picture, glyph.rows.values(), strict=True):
            line[: len(row)] = row
    return pictures
