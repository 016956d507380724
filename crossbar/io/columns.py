"""A column of a table: its name, its unit, and its numbers or words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossbar.errors import Advice, InputError, prefixed
from crossbar.io.layout import AmbiguousError
from crossbar.io.rows import CELL_END
from crossbar.io.units import Symbol, parse_unit, written_unit
from crossbar.numeric import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a `Table`.

    Attributes:
        number: its place in the file, from 1.
        unit: as its header writes it, or nothing.
        titles: the lines above the header, which may give a unit for all the columns.
        values: (rows,), NaN where a cell is no number.
        lines: (rows,), the line in the file of each.
        texts: all the cells of each row, as written; none if the file holds only numbers.
    """

    source: str
    number: int
    name: str
    unit: str
    titles: tuple[str, ...]
    values: Floats
    lines: Ints
    texts: Sequence[str] = ()

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else f"column {self.number}"

    @property
    def has_numbers(self) -> bool:
        return not np.isnan(self.values).all()

    @property
    def words(self) -> list[str]:
        """Its cells as they are written."""
        if not self.texts:
            return [f"{value:.15g}" for value in self.values]
        return [text.split(CELL_END, self.number)[self.number - 1] for text in self.texts]

    def between(self, rows: slice) -> "Column":
        return replace(
            self, values=self.values[rows], lines=self.lines[rows], texts=self.texts[rows]
        )

    @property
    def filled_rows(self) -> slice:
        """From its first cell that holds anything to its last, as other columns may be longer."""
        if not np.isnan(self.values[[0, -1]]).any():
            return slice(None)
        filled = np.flatnonzero(list(map(bool, self.words)))
        return slice(filled[0], filled[-1] + 1) if filled.size else slice(None)

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.lines[row]}, column {self.number}"

    def numbers(self) -> Floats:
        """Its values, refused unless every one is a finite number."""
        if np.isfinite(self.values).all():
            return self.values
        row = int(np.isfinite(self.values).argmin())
        cell = self.words[row]
        if not cell:
            raise InputError(f"{self.place(row)}: the cell is empty; fill it, or delete the row")
        remedy = "mend it, or delete the row"
        if cell.lstrip("+-.")[:1].isdigit():
            remedy = "write plain numbers such as 1e-5, and any unit in the header"
        problem = f"{self.place(row)}: {cell[:40]!r} is not a finite number; {remedy}"
        is_common_factor = cell == "*"  # MATLAB prints "1.0e+03 *" above a matrix.
        if row or self.name or is_common_factor or not self.has_numbers:
            raise InputError(problem)
        start = self.lines[np.isfinite(self.values).argmax()]
        raise AmbiguousError(
            problem,
            Advice("; or give {header}", header=True),
            Advice(" or {skip} if the data start in row {}", start, skip=start - 1),
        )

    def written_unit(self, needed: Symbol) -> str:
        """The unit that its header or the titles give, refused if either may scale it otherwise."""
        with prefixed(f"{self.source}: {self} "):
            return written_unit(self.name, self.unit, self.titles, needed)

    def in_unit(self, needed: Symbol, assumed: str = "") -> Floats:
        """Its numbers in an SI unit. Ohms become siemens.

        Args:
            assumed: their unit if the file gives none; by default, the one that is needed.
        """
        unit = parse_unit(self.written_unit(needed) or assumed or needed, needed)
        assert unit
        values = unit.factor * self.numbers()
        if unit.symbol == needed:
            return values
        self.refuse(values <= 0, "a cell must be above 0 Ω")
        return 1 / values

    def refuse(self, is_wrong: Bools, problem: str) -> None:
        """Raise an error for the first row that `is_wrong`, if there is one."""
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise InputError(f"{self.place(row)}: {self.values[row]:g}; {problem}")
