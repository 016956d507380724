"""The S-expressions of KiCad's files."""

from collections.abc import Iterable

from crossbar.boards.kicad.geometry import GRID_MM, Point

FORMAT_VERSION = 20231120
"""That of KiCad 8, which KiCad 9 reads too."""
LIBRARY = "crossbar"


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def mm(steps: float) -> str:
    return f"{round(steps * GRID_MM, 4) + 0.0:.10g}"


def xy(point: Point) -> str:
    return f"{mm(point.x)} {mm(point.y)}"


def nested(head: str, children: Iterable[str]) -> str:
    """A list with each of its children on a line of its own."""
    body = "".join("\n" + child for child in children).replace("\n", "\n\t")
    return f"({head}{body}\n)"


def file_text(kind: str, children: Iterable[str]) -> str:
    """A schematic or a library of symbols."""
    preamble = (f"(version {FORMAT_VERSION})", '(generator "crossbar")')
    return nested(kind, (*preamble, *children)) + "\n"


def effects(justify: str = "", size: float = 1, hidden: bool = False) -> str:
    """How a text looks. It is centred unless it is justified."""
    parts = [f"(font (size {mm(size)} {mm(size)}))"]
    if justify:
        parts.append(f"(justify {justify})")
    if hidden:
        parts.append("(hide yes)")
    return f"(effects {' '.join(parts)})"


def field(name: str, text: str, at: Point, looks: str, angle: int = 0) -> str:
    return f"(property {quoted(name)} {quoted(text)} (at {xy(at)} {angle}) {looks})"


def hidden_field(name: str, text: str, at: Point) -> str:
    return field(name, text, at, effects(hidden=True))
