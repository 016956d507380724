"""Lays blocks of drawings out in columns, on the smallest sheet that takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import ceil

from crossbar.boards.kicad.drawing import Drawing
from crossbar.boards.kicad.geometry import GRID_MM, Box, Point, text_width
from crossbar.boards.kicad.items import Item, Text

CUSTOM = "User"
HEADING_SIZE = 2
_SIZES = {"A4": (297, 210), "A3": (420, 297), "A2": (594, 420), "A1": (841, 594), "A0": (1189, 841)}
_MARGIN = 14
"""From the paper's edge, which clears KiCad's frame."""
_TITLE_BLOCK = Point(98, 37)
"""How far it reaches from the bottom right corner of the paper."""
_HEADING_HEIGHT = 5
_CELL_GAP = 4
_BLOCK_GAP = 8


@dataclass(frozen=True)
class Paper:
    name: str
    width_mm: int
    height_mm: int

    @property
    def title_block(self) -> Box:
        corner = Point(self.width_mm / GRID_MM, self.height_mm / GRID_MM)
        return Box(corner.x - _TITLE_BLOCK.x, corner.y - _TITLE_BLOCK.y, *corner)


@dataclass(frozen=True)
class Block:
    """Drawings under one heading. They stand in rows, as words do in a paragraph."""

    heading: str
    cells: Sequence[Drawing]

    @cached_property
    def bounds(self) -> list[Box]:
        return [cell.bounds for cell in self.cells]

    @property
    def least_width(self) -> int:
        return ceil(
            max(HEADING_SIZE * text_width(self.heading), *(box.width for box in self.bounds))
        )

    def arranged(self, corner: Point, width: float) -> "_Arranged":
        """With its top left at the corner, and its rows no wider than `width`."""
        origins = []
        x = corner.x
        y = corner.y + _HEADING_HEIGHT
        right = corner.x + self.least_width
        bottom = y
        for box in self.bounds:
            if x + box.width > corner.x + width:
                x = corner.x
                y = bottom + _CELL_GAP
            origins.append(Point(x - box.left, y - box.top))
            right = max(right, x + box.width)
            bottom = max(bottom, y + box.height)
            x += box.width + _CELL_GAP
        return _Arranged(self, Box(*corner, right, bottom), origins)


@dataclass(frozen=True)
class _Arranged:
    block: Block
    box: Box
    origins: list[Point]

    def items(self) -> Iterator[Item]:
        yield Text(Point(self.box.left, self.box.top + 1), self.block.heading, size=HEADING_SIZE)
        for cell, origin in zip(self.block.cells, self.origins, strict=True):
            yield from (item.moved(*origin) for item in cell.items)


def lay_out(blocks: Sequence[Block]) -> tuple[Paper, list[Item]]:
    """The blocks in their order, down each column and then to the right."""
    for paper in _papers():
        if arranged := _in_columns(blocks, paper, _MARGIN):
            break
    if paper.name == CUSTOM:
        width = max(each.box.right for each in arranged) + _MARGIN
        height = max(each.box.bottom for each in arranged) + _TITLE_BLOCK.y
        paper = Paper(CUSTOM, ceil(width * GRID_MM), ceil(height * GRID_MM))
    return paper, [item for each in arranged for item in each.items()]


def _papers() -> Iterator[Paper]:
    """Ever larger. The largest board that can be designed fits within KiCad's 3 metres."""
    for name, (long, short) in _SIZES.items():
        yield Paper(name, long, short)
        yield Paper(name, short, long)
    for step in count(1):
        long, short = (round(side * 1.05**step) for side in _SIZES["A0"])
        yield Paper(CUSTOM, long, short)
        yield Paper(CUSTOM, short, long)


def _in_columns(blocks: Sequence[Block], paper: Paper, left: int) -> list[_Arranged]:
    """All the blocks, to the right of `left`, or none if they do not fit."""
    room = paper.width_mm / GRID_MM - _MARGIN - left
    narrowest = max(block.least_width for block in blocks)
    if narrowest > room:
        return []
    column = _column(blocks, paper, left, room)
    if len(column) == len(blocks):
        return column
    column = _column(blocks, paper, left, narrowest)
    if not column or len(column) == len(blocks):
        return column
    right = ceil(max(each.box.right for each in column))
    rest = _in_columns(blocks[len(column) :], paper, right + _BLOCK_GAP)
    return column + rest if rest else []


def _column(blocks: Sequence[Block], paper: Paper, left: int, width: float) -> list[_Arranged]:
    """As many of the first blocks as fit in one column."""
    column = []
    corner = Point(left, _MARGIN)
    title_block = paper.title_block
    for block in blocks:
        arranged = block.arranged(corner, width)
        box = arranged.box
        lowest = title_block.top if box.right > title_block.left else title_block.bottom - _MARGIN
        if box.bottom > lowest:
            break
        column.append(arranged)
        corner = Point(left, box.bottom + _BLOCK_GAP)
    return column
