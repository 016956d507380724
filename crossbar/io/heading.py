"""Where a table starts, and which of the rows above it are its names, its units and titles.

The table is the longest run of rows of one shape. A row of that run is the `model` with which
the others are compared. Only a sample is seen, the first rows of the file.
"""

import re
from itertools import compress, groupby
from typing import NamedTuple

from crossbar.errors import Advice, InputError
from crossbar.io.layout import AmbiguousError, TableLayout
from crossbar.io.rows import (
    Row,
    counts_from,
    counts_up,
    has_fractions,
    is_meant_as_number,
    is_number,
    number,
)
from crossbar.io.units import parse_unit

LABEL_NAMES = ("label", "labels", "class", "species", "letter", "category", "name")
INDEX_NAMES = ("index", "id", "row")


class Heading(NamedTuple):
    """What stands above a table's first row of data, which is in the line `start`.

    Attributes:
        names, units: a cell for each column, or none if the file has no such row.
        may_be_prose: the names are the words of a line that may as well be a remark.
    """

    start: int
    titles: list[Row]
    names: list[str]
    units: list[str]
    may_be_prose: bool = False


def find_heading(sample: list[Row], layout: TableLayout, source: str, separator: str) -> Heading:
    """The heading of the table whose file starts with the rows `sample`."""
    rows = [row for row in sample if not row.is_comment]
    runs = [list(run) for shape, run in groupby(rows, _shape) if any(shape)]
    if not runs:
        raise InputError(f"{source}: no rows of numbers found; write plain ones, such as 1e-5")
    model = max(reversed(runs), key=lambda run: len(run) * sum(_shape(run[0])))[-1]
    start = rows.index(model)
    while start and _is_data(rows[start - 1], model):
        start -= 1
    if start and not "".join(rows[start].cells).strip("-"):  # dashes, in place of units
        start += 1
    above = rows[:start]
    data = rows[start:]
    for row in above:
        if all(_shape(row)) or _shape(row) == _shape(model):
            raise AmbiguousError(
                f"{source}, row {row.line}: these may be data, but row {above[-1].line} is not; "
                "keep one table to a file",
                Advice("; or give {skip} to read only the table below", skip=above[-1].line - 1),
            )

    comments = [row for row in sample if row.is_comment and row.line < data[0].line]
    # NumPy writes a header as a comment.
    for candidates, others in ((above, comments), (comments, above)):
        may_have_header = candidates and layout.header is not False
        if may_have_header and (found := _named(candidates, data, layout, source, separator)):
            return found._replace(titles=others + found.titles)
    if len(data) > 1 and _is_numbered_header(data, layout, source):
        return Heading(data[1].line, comments + above, data[0].cells, [])
    if len(data) > 1 and all(len(data[0].cells) > len(row.cells) for row in data[1:]):
        raise AmbiguousError(
            f"{source}, row {data[0].line}: it has more cells than row {data[1].line}; give every "
            "row the same number, and quote a label that has spaces",
            Advice("; or give {skip} if it is a title", skip=data[0].line),
        )
    return Heading(data[0].line, comments + above, [], [])


def _shape(row: Row) -> list[bool]:
    return list(map(is_number, row.cells))


def _is_data(row: Row, model: Row) -> bool:
    """Whether a row belongs to the table, even if it has a mistake that will be refused."""
    numbers = sum(_shape(row))
    if not numbers:
        over_numbers = list(compress(row.cells, _shape(model))) or row.cells
        are_bad_numbers = all(map(is_meant_as_number, over_numbers))
        return are_bad_numbers and row.cells[0].lower() not in LABEL_NAMES
    # A title has more words than the table's rows, and another width.
    words = _shape(model).count(False)
    has_a_longer_label = words > 0 and numbers >= sum(_shape(model))
    is_like_them = _shape(row).count(False) <= words or len(row.cells) == len(model.cells)
    return is_like_them or has_a_longer_label or is_meant_as_number(row.cells[0])


def _named(
    above: list[Row], data: list[Row], layout: TableLayout, source: str, separator: str
) -> Heading | None:
    """The heading, if the rows `above` the data end in a header."""
    width = len(data[0].cells)
    has_units = len(above) > 1 and _are_units(
        above[-1], above[-2], width, layout, source, separator
    )
    row = above[-2 if has_units else -1]
    names = row.cells
    # Programs that write tabs between their numbers often have spaces in their header.
    spaced = separator == " " or (separator == "\t" and len(names) == 1 < width)
    if spaced and width == 1:
        names = [" ".join(names)]
    elif spaced:
        names = _with_their_units(names if len(names) > 1 else names[0].split())
    if any(_shape(row)) and not (layout.header and len(names) == width):
        return None
    if len(names) == width - 1 and not row.is_comment:
        if row.quoted or layout.index:
            names = ["", *names]  # R gives its row names no cell.
        elif layout.index is None and len(data) > 2 and counts_up([each.cells[0] for each in data]):
            raise AmbiguousError(
                f"{source}, row {row.line}: the first column may be an index or data; give each "
                "column a name",
                Advice("; or say which with {index}", index=(True, False)),
            )
    if layout.header and 1 < len(names) < width and not (spaced or row.is_comment):
        raise InputError(
            f"{source}, row {row.line}: the header has {len(names)} cells, not {width}"
        )
    # A row of data may end in empty cells, unless spaces separate them.
    if len(names) < width or (len(names) > width and (spaced or row.is_comment)):
        return None
    units = [cell.strip("()[] -") for cell in above[-1].cells] if has_units else []
    may_be_prose = spaced and (row.is_comment or separator == "\t") and not layout.header
    titles = above if may_be_prose else above[: above.index(row)]
    return Heading(data[0].line, titles, names, units, may_be_prose)


def _with_their_units(words: list[str]) -> list[str]:
    """The names in a header that was split at its spaces, where `(mV)` is no name of its own."""
    names = words[:1]
    for word in words[1:]:
        if word.startswith(("(", "[")):
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def _are_units(
    row: Row, upper: Row, width: int, layout: TableLayout, source: str, separator: str
) -> bool:
    """Whether the last row above the numbers gives the units of the names in `upper`."""
    if len(upper.cells) < max(width, 2) or any(_shape(upper)):
        return False
    is_marked = any(re.fullmatch(r"-+|[(\[].*[)\]]", cell) for cell in row.cells)
    if is_marked or all(parse_unit(cell) or parse_unit(cell, "s") for cell in row.cells if cell):
        return True
    may_be_a_title = (
        separator == " " or " " in "".join(upper.cells + row.cells) or len(upper.cells) > width
    )
    if may_be_a_title or layout.header:
        return False
    if all(re.fullmatch(r"[^\W\d]{0,2}|%|°.", cell) for cell in row.cells):
        return True
    raise AmbiguousError(
        f"{source}, row {row.line}: this is neither numbers nor units; mend it or delete it",
        Advice("; or give {skip} if it is the header", skip=row.line - 1),
    )


def _is_numbered_header(data: list[Row], layout: TableLayout, source: str) -> bool:
    """Whether the first row that has numbers names the columns, as pandas' 0, 1, 2 do."""
    if layout.header is not None:
        return layout.header
    first = data[0].cells
    second = data[1].cells
    if len(first) != len(second) or len(first) < 2:
        return False
    own_words = {cell.lower() for cell in first} - {cell.lower() for cell in second}
    if own_words & {*LABEL_NAMES, *INDEX_NAMES}:
        return True
    numbers = [cell for cell in first if is_number(cell)]
    from_0 = counts_from(0, numbers)
    from_1 = counts_from(1, numbers)
    if not first[0]:
        return (
            from_0
            or not is_number(second[0])
            or (len(data) > 2 and counts_up([row.cells[0] for row in data[1:]]))
        )
    if (from_0 or from_1) and re.search(r"[/\\]", first[0]) and not re.search(r"[/\\]", second[0]):
        return True  # a corner such as WL/BL

    below = [number(cell) for row in data[1:] for cell in row.cells if is_number(cell)]
    fewest = 3 if set(below) <= {-1, 0, 1} else 2  # Above bits, 0,1 is an ordinary row of data.
    like_a_lab_book = from_1 and len(first) > len(numbers) > 2 and has_fractions(below)
    if (from_0 and len(numbers) >= fewest) or like_a_lab_book:
        raise AmbiguousError(
            f"{source}, row {data[0].line}: {', '.join(first[:3])}, ... may be a header or data; "
            "give each column a name",
            Advice("; or say which with {header}", header=(True, False)),
        )
    return False
