"""Reading files of measurements, and telling which kind each holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, read_text
from crossbar.files.layout import TableLayout
from crossbar.files.patterns import read_laid_out
from crossbar.files.rows import Row, is_number, number, separator_of, text_rows
from crossbar.fitting.columns import Column, columns_of
from crossbar.fitting.measurements import IvSweep, Measurement, UpdateTable
from crossbar.fitting.options import FitOptions, Kind
from crossbar.fitting.roles import Roles
from crossbar.fitting.tabular import level_readings, pulse_curves
from crossbar.networks.patterns import Patterns

MAX_READINGS = 2_000_000
"""Values in one file."""
_TEXT_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".dat")


class Read(NamedTuple):
    """A file's measurement, and how it was taken, in words.

    Attributes:
        v_read: the volts at which its cells were read, if it says.
    """

    source: str
    measurement: Measurement
    how: str
    notes: Sequence[str] = ()
    v_read: float | None = None


def read_measurements(paths: Sequence[PathLike], options: FitOptions) -> list[Read]:
    """One for each file. An option that names a column counts in the files that need it."""
    if not paths:
        raise InputError("give at least one file of measurements")
    found = []
    unused = dict.fromkeys(options.named_columns)
    for path in paths:
        if table := _update_table(path):
            bins = table.values.shape[1] - 1
            found.append(Read(str(path), table, f"an update table at {bins} conductances"))
            continue
        layout = TableLayout(index=False, bits=False, skip=options.skip)
        patterns = read_laid_out(path, layout)
        if patterns.values.size > MAX_READINGS:
            raise InputError(f"{path}: over {MAX_READINGS:,} values; give a sample of the cells")
        columns, used = _with_named_roles(list(columns_of(patterns)), options, len(paths) == 1)
        for option in used:
            unused.pop(option, None)
        found.append(_measurement(patterns, Roles(columns), options))
    for role, name in unused:
        raise InputError(f"--{role} {name} is no column of numbers in {', '.join(map(str, paths))}")
    return found


def _with_named_roles(
    columns: list[Column], options: FitOptions, is_alone: bool
) -> tuple[list[Column], list[tuple[str, str]]]:
    """The columns with the roles that options give them, and the options that did."""
    by_name = {column.name.lower(): column for column in columns if column.name}
    # Every file has a column 1, so among several files a number is for those that say nothing.
    if is_alone or not _kind(Roles(columns), has_labels=False):
        by_name |= {str(column.number): column for column in columns}
    used = [(role, name) for role, name in options.named_columns if name in by_name]
    named = [replace(by_name[name], role=role, is_chosen=True) for role, name in used]
    numbers = {column.number for column in named}
    if len(numbers) < len(named):
        raise InputError(f"{columns[0].source}: two options name the same column")
    taken = {column.role for column in named}
    others = [
        replace(column, role="") if column.role in taken else column
        for column in columns
        if column.number not in numbers
    ]
    return named + others, used


def _kind(roles: Roles, has_labels: bool) -> Kind | None:
    if roles["up"] or roles["down"]:
        return "pulses"
    if roles["level"]:
        return "levels"
    if roles["pulse"]:
        return "pulses"
    if roles["voltage"] and roles["current"]:
        return "iv"
    return "levels" if has_labels and roles["value"] else None


def _measurement(table: Patterns, roles: Roles, options: FitOptions) -> Read:
    kind = _kind(roles, bool(table.labels)) or options.kind
    if kind == "levels":
        readings, how, notes = level_readings(roles, table.labels, options)
        return Read(table.source, readings, how, notes, roles.v_read)
    if kind == "pulses":
        return Read(table.source, *pulse_curves(roles, options), v_read=roles.v_read)
    if kind == "iv":
        volts = roles.one("voltage")
        amperes = roles.one("current")
        how = f"an I-V sweep of {len(table)} points, from {volts} and {amperes}"
        return Read(table.source, IvSweep(volts.volts(), amperes.amperes()), how)
    raise InputError(
        f"{table.source}: nothing says what its {table.size} columns hold; name them with --level "
        "and --value, --voltage and --current, or --up and --down. For a column of readings at "
        "each level give --kind levels, and for one curve up and down --kind pulses"
    )


def _update_table(path: PathLike) -> UpdateTable | None:
    """CrossSim's: a row of conductances, a row of probabilities, and a row for each of those."""
    if Path(path).suffix.lower() not in _TEXT_SUFFIXES or not Path(path).is_file():
        return None
    text = read_text(path)
    all_rows = text_rows(text, separator_of(text), str(path))
    rows = dropwhile(lambda row: not all(map(is_number, row.cells)), all_rows)
    axes = list(islice(rows, 2))
    if len(axes) < 2 or len(axes[1].cells) < 2:
        return None
    g, probabilities = (np.array(list(map(number, row.cells))) for row in axes)
    is_a_distribution = (np.diff(probabilities) > 0).all() and 0 <= probabilities[0] <= 0.05
    is_a_distribution &= 0.95 <= probabilities[-1] <= 1
    if not (is_a_distribution and 0 <= g[0] < g[-1] < 1):
        return None
    body = list(islice(rows, MAX_READINGS // len(g)))
    if len(body) != len(probabilities):
        if len(g) == len(probabilities):
            return None  # it is an ordinary table after all
        raise InputError(
            f"{path}: this update table has {len(probabilities)} probabilities, but {len(body)} "
            "rows of changes"
        )
    changes = np.array([_changes(row, len(g), str(path)) for row in body])
    return UpdateTable(np.block([[0, g], [probabilities[:, None], changes]]))


def _changes(row: Row, count: int, source: str) -> list[float]:
    values = list(map(number, row.cells))
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(f"{source}, row {row.line}: expected {count} numbers, as in its first row")
    return values
