"""Reading files of measurements, and telling which kind each holds."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossbar.errors import Advice, InputError, Phrase, parameter, without_advice_on
from crossbar.fitting.measurements import IvSweep, Measurement, UpdateTable
from crossbar.fitting.options import FitOptions, Given, Kind
from crossbar.fitting.roles import PLAUSIBLE_SIEMENS, Roles, is_constant
from crossbar.fitting.tabular import level_readings, pulse_curves
from crossbar.io.columns import Column
from crossbar.io.disk import PathLike, read_text
from crossbar.io.layout import TableLayout
from crossbar.io.rows import Row, is_number, number, separator_of, text_rows
from crossbar.networks.files.patterns import read_table

MAX_READINGS = 2_000_000
"""Values in one file."""
_SUMMARY = re.compile(
    r"(totals?|sum|mean|average|avg|median|st\w* ?dev\w*|std|sd|min|max)\W*", re.I
)
_TEXT_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".dat")


class Read(NamedTuple):
    """A file's measurement, and how it was taken, in words.

    Attributes:
        v_read: the volts at which its cells were read, if it says.
        used: the options that had an effect on it.
    """

    source: str
    measurement: Measurement
    how: str
    notes: Sequence[str] = ()
    v_read: float | None = None
    used: Set[Given] = frozenset()


@without_advice_on("shape")
def read_measurements(paths: Sequence[PathLike], options: FitOptions) -> list[Read]:
    """One for each file. An option that names a column counts in the files that need it."""
    if not paths:
        raise InputError("give at least one file of measurements")
    found = [_read(path, options, is_alone=len(paths) == 1) for path in paths]
    for option in options.to_be_used:
        if not any(option in file.used for file in found):
            how = "; ".join(f"{file.source} is read as {file.how}" for file in found)
            raise InputError(
                parameter(*option), f" has no effect: {how}; correct it, or leave it out"
            )
    return found


def _read(path: PathLike, options: FitOptions, is_alone: bool) -> Read:
    source = str(path)
    if updates := _update_table(path, options.skip):
        return Read(
            source, updates, f"an update table at {updates.values.shape[1] - 1} conductances"
        )
    table = read_table(path, TableLayout(header=options.header, index=False, skip=options.skip))
    if table.values.size > MAX_READINGS:
        raise InputError(f"{path}: over {MAX_READINGS:,} values; give a sample of the cells")
    # Every file has a column 1, so among several, numbers are for the files that say nothing.
    says_its_kind = not is_alone and _kind(Roles(table, FitOptions(), by_number=False))
    roles = Roles(table, options, by_number=not says_its_kind)
    if table.columns[0] not in roles["level"]:
        _refuse_statistics(table.columns[0])
    kind = (None if says_its_kind else options.kind) or _kind(roles)
    notes: list[str] = []
    measurement: Measurement
    if kind == "levels":
        measurement, how, notes = level_readings(roles, options)
    elif kind == "pulses":
        measurement, how = pulse_curves(roles, options)
    elif kind == "iv":
        measurement, how = _iv_sweep(roles)
    else:
        listed = ", ".join(map(str, table.columns[:6]))
        raise InputError(
            f"{path}: nothing says what is in {listed}; name the columns with ",
            Phrase("{level} and {value}, {voltage} and {current}, or {up} and {down}. "),
            Phrase("For a column of readings at each level give {kind}, ", kind="levels"),
            Phrase("and for one curve {kind}", kind="pulses"),
        )
    v_read = None if kind == "iv" else roles.v_read
    if roles.units:
        how += f", in {' and '.join(roles.units)}"
    return Read(source, measurement, how, notes, v_read, roles.used | {("kind", kind)})


def _refuse_statistics(first: Column) -> None:
    counts = Counter(first.words)
    for row, word in enumerate(first.words):
        if counts[word] == 1 and _SUMMARY.fullmatch(word):
            raise InputError(f"{first.place(row)}: {word!r} is no reading; delete the statistics")


def _iv_sweep(roles: Roles) -> tuple[IvSweep, str]:
    current = roles.use(roles.one("current"))
    voltage = roles.use(roles.one("voltage")).between(current.filled_rows)
    current = current.between(current.filled_rows)
    sweep = IvSweep(roles.in_unit(voltage, "V"), roles.in_unit(current, "A"))
    if np.abs(sweep.amperes).max() > PLAUSIBLE_SIEMENS[1] * np.abs(sweep.volts).max():
        raise InputError(
            f"{roles.source}: with {current} in {current.unit or 'A'}, the cell has under 1 Ω; "
            "remove an instrument's overflows, or give the unit in the header",
            Advice(" or with {unit}"),
        )
    return sweep, f"an I-V sweep of {len(sweep.volts)} points, from {voltage} and {current}"


def _kind(roles: Roles) -> Kind | None:
    is_swept = bool(roles["current"]) and not all(map(is_constant, roles["voltage"]))
    if roles["up"] or roles["down"]:
        return "pulses"
    # Words such as LRS and HRS may mark the branches of a sweep.
    if any(column.has_numbers or not is_swept for column in roles["level"]):
        return "levels"
    if roles["pulse"]:
        return "pulses"
    if is_swept:
        return "iv"
    return "levels" if roles["words"] and roles["value"] else None


def _update_table(path: PathLike, skip: int) -> UpdateTable | None:
    """CrossSim's: a row of conductances, a row of probabilities, and a row for each of those."""
    if Path(path).suffix.lower() not in _TEXT_SUFFIXES or not Path(path).is_file():
        return None
    text = read_text(path)
    all_rows = text_rows(text, separator_of(text), str(path))
    wanted = (row for row in all_rows if row.line > skip and not row.is_comment)
    rows = dropwhile(lambda row: not all(map(is_number, row.cells)), wanted)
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
