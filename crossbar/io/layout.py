"""What a user can say about a file of patterns, to override the rules that would read it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

from crossbar.errors import InputError, Phrase, parameter, without_advice_on
from crossbar.numeric import require_not_negative


class AmbiguousError(InputError):
    """A file cannot be read as it is. Its `args` are the problem, and advice on a `TableLayout`."""


@contextmanager
def without_options() -> Iterator[None]:
    """Around the reading of a file that no option describes, so that no error advises one."""
    with without_advice_on(*(option.name for option in fields(TableLayout))):
        yield


@dataclass(frozen=True)
class TableLayout:
    """How a file of patterns is laid out. Whatever is None is decided by the rules.

    Attributes:
        label: The column of labels: its name, its number from 1, last, or none.
        shape: A picture's WIDTHxHEIGHT. Shorter rows are joined until they fill one.
        header: Whether the first row, after any titles, names the columns.
        index: Whether the first column only numbers the rows.
        skip: Pass over this many lines at the top.
        bits: Whether a lone column of words such as 1010 holds bits, and not numbers.
    """

    label: str | None = None
    shape: str | None = None
    header: bool | None = None
    index: bool | None = None
    skip: int = 0
    bits: bool | None = None

    def __post_init__(self) -> None:
        require_not_negative(skip=self.skip)

    @property
    def picture(self) -> tuple[int, int] | None:
        """The shape as (height, width)."""
        return None if self.shape is None else parse_shape(self.shape, "shape")

    def label_column(self, names: list[str], source: str) -> int | None:
        """The index of the column that `label` names, among columns with these names."""
        wanted = str(self.label).strip().lower()
        columns = {str(number): number - 1 for number in range(1, len(names) + 1)}
        columns |= {"first": 0, "last": len(names) - 1}
        columns |= {name.lower(): index for index, name in enumerate(names) if not name.isdecimal()}
        if wanted not in columns and wanted != "none":
            raise InputError(
                Phrase("{}: {label} is none of its ", source, label=self.label),
                f"{len(names)} columns; give a name from its header, a number from 1, last or none",
            )
        return columns.get(wanted)


def parse_shape(text: str, option: str) -> tuple[int, int]:
    """(height, width) from `WIDTHxHEIGHT`."""
    found = re.fullmatch(r"([1-9]\d{0,5}) ?[x×] ?([1-9]\d{0,5})", str(text).strip().lower())
    if not found:
        raise InputError(parameter(option, text), ": write WIDTHxHEIGHT, such as 7x9")
    width, height = map(int, found.groups())
    return height, width
