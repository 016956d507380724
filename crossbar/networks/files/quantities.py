"""Tables of conductances or of voltages, in SI units whatever unit their file has."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.io.columns import Column
from crossbar.io.disk import PathLike
from crossbar.io.layout import TableLayout
from crossbar.io.units import Symbol, Unit, parse_unit
from crossbar.networks.files.pattern_tables import patterns_of
from crossbar.networks.files.patterns import read_table, shaped
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats


def read_quantities(
    path: PathLike,
    layout: TableLayout,
    needed: Symbol,
    *,
    ohms: bool = False,
    spread: bool = False,
    unitless: Collection[str] = (),
) -> Patterns:
    """A table in siemens or in volts.

    Args:
        ohms: the user says that it holds resistances.
        spread: it holds standard deviations, which cannot be given in ohms.
        unitless: the names of columns that hold something else, and stay as they are.
    """
    assumed = Unit(1.0, "Ω" if ohms else needed)

    def convert(columns: list[Column]) -> tuple[Floats, str]:
        measured = [each for each in columns if each.name.lower() not in unitless]
        written = {each: each.written_unit(needed) for each in measured}
        converted = {each: each.in_unit(needed, assumed.symbol) for each in measured}
        stated = [text for text in dict.fromkeys(written.values()) if text]
        units = set(filter(None, map(parse_unit, stated)))
        if ohms and any(unit.symbol == "S" for unit in units):
            raise InputError(
                f"{path}: it is in siemens by its header", Advice("; leave out {resistances}")
            )
        if spread and any(unit.symbol == "Ω" for unit in units):
            raise InputError(f"{path}: give a spread in siemens, as a σ has no reciprocal")
        for column, text in written.items():
            if not text and units - {assumed}:
                raise InputError(
                    f"{column.place(0)}: this column has no unit, and others have; give it one, or "
                    "head a column that only numbers the rows 'index'"
                )
        values = np.column_stack([converted.get(each, each.values) for each in columns])
        return values, ", ".join(f"in {text}" for text in stated)

    patterns = patterns_of(read_table(path, layout), replace(layout, bits=False), convert)
    return shaped(patterns, layout.picture)
