"""What a report says, apart from how it is shown."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from crossbar.hardware.spec import Hardware

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FigureSection(NamedTuple):
    """A figure with its title and caption."""

    title: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Document:
    """A report.

    Attributes:
        headline: the main figures, by name.
        tables: by title, columns of text by heading.
        details: more tables, which only HTML shows.
        sections: draws the figures, which only HTML shows.
        methods: explanations by name, which only HTML shows.
    """

    title: str
    headline: dict[str, str]
    tables: dict[str, dict[str, list[str]]]
    sections: Callable[[], Iterable[FigureSection]]
    hardware: Hardware
    methods: dict[str, str] = field(default_factory=dict)
    details: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    hardware_title: str = "Hardware"
