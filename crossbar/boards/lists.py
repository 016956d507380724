"""A board's bill of materials, and its list of resistors, into which users type measured ohms."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from math import isclose
from pathlib import Path

from crossbar.boards import catalogue
from crossbar.boards.board import Board, Component
from crossbar.errors import InputError, prefixed
from crossbar.io.disk import PathLike, natural_sort_key, read_text, split_entry
from crossbar.io.rows import Row, text_rows
from crossbar.io.sheets import WORKBOOKS, read_sheet
from crossbar.io.units import parse_unit, unit_in_name, written_unit

_MAX_BYTES = 2**22
_REFERENCE = re.compile(r"R\d+", re.IGNORECASE)
_BESIDE_A_REFERENCE = re.compile(r'\bR\d+"? *([\t;|,])|([\t;|,]) *"?R\d+\b', re.IGNORECASE)
_MEASURED = re.compile(r"meas|actual", re.IGNORECASE)
_PREFIXES = {"": 1.0, "r": 1.0, "k": 1e3, "meg": 1e6, "m": 1e6}
_OHMS = re.compile(
    r"(?P<number>(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(?P<prefix>meg|[rkm]|)(?P<decimals>\d*)"
    r" ?(?P<unit>Ω|Ω|ohms?|)",
    re.IGNORECASE,
)


def bill_of_materials(board: Board) -> str:
    """CSV with a row for each value to buy. No cell holds a user's text."""
    by_item: dict[tuple[str, str, str, float | str], list[Component]] = defaultdict(list)
    for first, *_ in board.packages.values():
        package = first.package
        value = f"1x{len(first.nets)}" if first.role == "header" else first.value
        by_item[package.prefix, package.description, package.footprint, value].append(first)
    tolerance = board.conditions.hardware.cell.tolerance
    own_models = {each.role for each in board.conditions.hardware.own_models if each.model}
    rows = []
    for (_, description, footprint, value), parts in sorted(by_item.items()):
        first = parts[0]
        references = sorted((part.reference for part in parts), key=natural_sort_key)
        shown = value if isinstance(value, str) else first.value_text
        # The other capacitors only keep things quiet, and may be far off.
        is_precise = first.package is catalogue.RESISTOR or "lag" in (part.role for part in parts)
        within = f"{100 * tolerance:g}%" if is_precise and tolerance else ""
        if first.package.name in own_models:
            description += ": buy the dual DIP-8 version of the part that this model is of"
        rows.append((" ".join(references), len(parts), shown, within, description, footprint))
    return _csv(("references", "quantity", "value", "tolerance", "description", "footprint"), rows)


def resistor_list(board: Board) -> str:
    """CSV with a row for each resistor, and an empty column for its measured ohms."""
    rows = [
        (part.reference, part.role, part.nets["a"], part.nets["b"], part.value_text, "")
        for part in board.components
        if part.package is catalogue.RESISTOR
    ]
    return _csv(("reference", "role", "from", "to", "nominal", "measured_ohm"), rows)


def read_resistors(path: PathLike, board: Board | None = None) -> dict[str, float]:
    """The measured ohms by reference, from a board's resistors.csv, or from any two such columns.

    Values may be written as 26800, 26.8k, 26k8 or 1.02M. A row without one is passed over.

    Args:
        board: with this, a list whose nominal values or nets are those of another board is refused.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("measured.csv").write_text("R1,26.8k\\nR2,1M02\\n")
        >>> crossbar.read_resistors("measured.csv")
        {'R1': 26800.0, 'R2': 1020000.0}
    """
    rows = [row for row in _rows(path) if not row.is_comment]
    first = next((index for index, row in enumerate(rows) if _reference_in(row) is not None), None)
    if first is None:
        raise InputError(f"{path}: no row has the reference of a resistor, such as R1")
    references = _reference_in(rows[first]) or 0
    header = _header(rows[:first], references)
    values = _column_of_values(path, header, references, rows[first:])
    titles = tuple("\t".join(row.cells) for row in rows[:first] if row.cells is not header)
    scale = _ohms_per_unit(path, header[values] if values < len(header) else "", titles)
    columns = {name.lower(): index for index, name in enumerate(header)}

    measured: dict[str, float] = {}
    for row in rows[first:]:
        place = f"{path}, row {row.line}"
        reference = _cell(row, references).upper()
        if not _REFERENCE.fullmatch(reference):
            raise InputError(f"{place}: {reference[:40]!r} is not the reference of a resistor")
        if len(row.cells) > max(len(header), values + 1):
            raise InputError(f"{place}: more cells than columns; quote a decimal comma")
        if board:
            listed = {name: _cell(row, index) for name, index in columns.items()}
            _check_listed(board, reference, listed, place)
        if text := _cell(row, values):
            ohms = _ohms(text, scale, place)
            if measured.setdefault(reference, ohms) != ohms:
                raise InputError(f"{place}: {reference} has been given another value above")
    return measured


def _rows(path: PathLike) -> list[Row]:
    file, sheet = split_entry(path)
    if Path(file).suffix.lower() in WORKBOOKS:
        return read_sheet(file, sheet)
    text = read_text(file, _MAX_BYTES)
    # Values such as 26,8k are no plain numbers, so the references tell the separator.
    separators = [after or before for after, before in _BESIDE_A_REFERENCE.findall(text)]
    separator = max("\t;|,", key=separators.count) if separators else " "
    return list(text_rows(text, separator, str(path)))


def _reference_in(row: Row) -> int | None:
    return next((index for index, cell in enumerate(row.cells) if _REFERENCE.fullmatch(cell)), None)


def _header(above: list[Row], references: int) -> list[str]:
    """The last row above the data that has a heading over the references, and another beside."""
    headed = (row.cells for row in reversed(above) if _cell(row, references))
    return next((cells for cells in headed if sum(map(bool, cells)) > 1), [])


def _has_nominal(header: list[str]) -> bool:
    return "nominal" in (name.lower() for name in header)


def _column_of_values(path: PathLike, header: list[str], references: int, data: list[Row]) -> int:
    named = [index for index, name in enumerate(header) if _MEASURED.search(name)]
    if len(named) == 1:
        return named[0]
    columns = max(len(header), *(len(row.cells) for row in data))
    if not named and columns == references + 2 and not _has_nominal(header):
        return references + 1
    raise InputError(f"{path}: head one column 'measured_ohm', to say which has the measured ohms")


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _ohms_per_unit(path: PathLike, heading: str, titles: tuple[str, ...]) -> float:
    with prefixed(f"{path}: the column of ohms "):
        unit = parse_unit(written_unit(heading, unit_in_name(heading), titles, "Ω") or "Ω")
    if not unit or unit.symbol != "Ω":
        raise InputError(f"{path}: give the resistors in a unit of ohms, and not in siemens")
    return unit.factor


def _ohms(text: str, scale: float, place: str) -> float:
    """A resistance as people write it. No board has milliohms, so M and m are both mega.

    Args:
        scale: the ohms that a plain 1 stands for.
    """
    found = _OHMS.fullmatch(text)
    if not found or (found["decimals"] and not found["number"].isdigit()):
        raise InputError(f"{place}: {text[:40]!r} is not a resistance, such as 26800 or 26.8k")
    digits = found["number"].replace(",", ".")
    if found["decimals"]:
        digits += f".{found['decimals']}"
    if found["prefix"] or found["unit"]:
        scale = _PREFIXES[found["prefix"].lower()]
    return float(f"{float(digits) * scale:.12g}")


def _check_listed(board: Board, reference: str, listed: Mapping[str, str], place: str) -> None:
    """Refuse a row whose cells, by their headings, are not those of this board's resistor."""
    if reference not in board.packages:
        problem = "does not exist"
    else:
        (part,) = board.packages[reference]
        ends = {"from": part.nets["a"], "to": part.nets["b"]}
        fits = all(listed.get(end, net).upper() == net for end, net in ends.items())
        if "nominal" in listed:
            fits &= isclose(float(part.value), _ohms(listed["nominal"], 1.0, place))
        if fits:
            return
        problem = f"is {part.value_text} from {ends['from']} to {ends['to']}"
    raise InputError(
        f"{place}: this is the list of another board, as {reference} {problem} on this one; give "
        "the network, the hardware and the calibration that it was made with"
    )


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
