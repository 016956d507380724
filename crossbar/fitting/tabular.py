"""Programmed levels and pulse curves, from the several ways in which tables lay them out."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from crossbar.errors import InputError
from crossbar.files.units import symbol_of
from crossbar.fitting.columns import Column, seconds_in
from crossbar.fitting.measurements import LevelReadings, PulseCurves, Run
from crossbar.fitting.options import FitOptions
from crossbar.fitting.roles import Roles
from crossbar.numeric import Floats

_FEWEST_CELLS = 4
"""At one time. With fewer, a column of times is only the clock of the instrument."""
_WRITTEN = "written programmed initial fresh before pre"


def level_readings(
    roles: Roles, labels: Sequence[str], options: FitOptions
) -> tuple[LevelReadings, str, list[str]]:
    """The readings, how they were taken, and notes on what was left out."""
    if len(roles["level"]) > 1 and _are_cells_of_levels(roles):
        return _column_for_each_level(roles["level"], options)
    if not (roles["level"] or labels):
        return _column_for_each_level(roles.readings(), options)

    targets = None
    levels = list(labels)
    if roles["level"]:
        with_unit = [column for column in roles["level"] if symbol_of(column.unit)]
        column = with_unit[0] if len(with_unit) == 1 else roles.one("level")
        targets = column.siemens(None) if with_unit else None
        levels = [f"{value:.9g}" for value in column.values]
    used, times, notes = _in_order_of_time(roles.readings(), options)
    g = np.column_stack([column.siemens(options.unit) for column in used])
    readings = LevelReadings(levels, targets, g, times)
    if roles["time"] and len(roles.readings()) == 1:
        readings = _by_time(readings, roles, notes)
    how = f"{len(readings.g)} cells at {len(set(levels))} levels, from {', '.join(map(str, used))}"
    return readings, how, notes


def _are_cells_of_levels(roles: Roles) -> bool:
    """Whether columns such as `level 0` and `level 1` hold the readings themselves."""
    return not (roles["value"] or roles["current"] or roles[""])


def _column_for_each_level(
    columns: Sequence[Column], options: FitOptions
) -> tuple[LevelReadings, str, list[str]]:
    g = np.concatenate([column.siemens(options.unit) for column in columns])
    # A file of one level, or with no header, has nothing to match with another file's levels.
    is_named = len(columns) > 1 and all(column.name for column in columns)
    names = [each.name if is_named else f"{each.source}, {each.number}" for each in columns]
    levels = [name for name, column in zip(names, columns, strict=True) for _ in column.values]
    how = f"{len(g)} cells, with a level in each of {', '.join(map(str, columns))}"
    return LevelReadings(levels, None, g[:, None], ()), how, []


def _in_order_of_time(
    columns: Sequence[Column], options: FitOptions
) -> tuple[list[Column], tuple[float, ...], list[str]]:
    """The column as written and the later ones, the seconds to each of those, and notes."""
    is_written = [each.mentions(_WRITTEN) and not each.mentions("after") for each in columns]
    written = columns[is_written.index(True) if any(is_written) else 0]
    later = [column for column in columns if column is not written]
    notes = []
    if options.times and later:
        if len(options.times) != len(later):
            raise InputError(
                f"{written.source}: --times needs one time for each of {', '.join(map(str, later))}"
            )
        seconds = {written: 0.0} | dict(zip(later, options.times, strict=True))
    else:
        seconds = {written: seconds_in(written.name) or 0.0}
        for column in later:
            if (named := seconds_in(column.name)) is not None:
                seconds[column] = named
        if left_out := ", ".join(str(column) for column in later if column not in seconds):
            notes.append(
                f"It is not clear when {left_out} was read, so it is left out; give --times."
            )
    used = sorted(seconds, key=seconds.__getitem__)
    times = tuple(seconds[column] - seconds[used[0]] for column in used[1:])
    if not (np.diff(times, prepend=0) > 0).all():
        raise InputError(f"{written.source}: two columns of readings have the same time")
    return used, times, notes


def _by_time(readings: LevelReadings, roles: Roles, notes: list[str]) -> LevelReadings:
    """Readings that each have a row, with a row for each cell instead."""
    column = roles.one("time")
    seconds = column.seconds()
    times, moment, counts = np.unique(seconds, return_inverse=True, return_counts=True)
    if counts.mean() < _FEWEST_CELLS:
        notes.append(
            f"Hardly two cells share a time in {column}, so every row is taken as a cell just "
            "after writing. For readings at later times, give each the same time for all cells."
        )
        return readings
    levels = np.array(readings.levels)
    cells = [each.values for each in roles["cell"]]
    # Without a column that names the cells, they are in the same order at each time.
    order = np.lexsort((*cells, levels, moment))
    is_regular = len(set(counts)) == 1
    if is_regular:
        order = order.reshape(len(times), -1).T
        is_regular = all((each[order] == each[order[:, :1]]).all() for each in (levels, *cells))
    if not is_regular:
        raise InputError(f"{roles.source}: every cell needs one reading at each time in {column}")
    first = order[:, 0]
    targets = None if readings.targets is None else readings.targets[first]
    later = tuple((times[1:] - times[0]).tolist())
    return LevelReadings(levels[first].tolist(), targets, readings.g[order, 0], later)


def pulse_curves(roles: Roles, options: FitOptions) -> tuple[PulseCurves, str]:
    """The runs in columns for up and for down; or in one column that goes both ways."""
    directed = [(1, each) for each in roles["up"]] + [(-1, each) for each in roles["down"]]
    columns = [column for _, column in directed] or roles.readings()
    is_scaled = options.g_range is not None
    if is_scaled and any(symbol_of(column.unit or column.cell_unit) == "Ω" for column in columns):
        raise InputError(f"{roles.source}: --g-range is for scaled conductances, and not for ohms")
    curves = [each.values if is_scaled else each.siemens(options.unit) for each in columns]
    stride = roles.pulses_a_reading
    if directed:
        runs = [Run(direction, g) for (direction, _), g in zip(directed, curves, strict=True)]
    else:
        runs = [
            run
            for g in curves
            for run in _runs(g, roles, options.run and ceil(options.run / stride))
        ]
    ups = sum(run.direction > 0 for run in runs)
    how = f"pulse curves, {ups} up and {len(runs) - ups} down, from {', '.join(map(str, columns))}"
    return PulseCurves(runs, is_scaled, stride), how


def _runs(g: Floats, roles: Roles, length: int | None) -> list[Run]:
    """One curve, cut after each `length`, where the voltage changes its sign, or at its peak."""
    signs = [np.sign(column.values) for column in roles["voltage"]]
    turning = [each for each in signs if each.min() < 0 < each.max()]
    if length:
        cuts = np.arange(length, len(g), length)
    elif turning:
        cuts = np.flatnonzero(np.diff(turning[0] > 0)) + 1
    else:
        # The point that is furthest from both ends is the peak, or the trough.
        cuts = np.array([np.abs(2 * g - g[0] - g[-1]).argmax() + 1])
    pieces = [piece for piece in np.split(g, cuts) if len(piece)]
    if len(pieces) > 1 and len(pieces[-1]) == 1:
        pieces.pop()
    # The directions take turns, and the longest of the rises and falls says which comes first.
    rise = sum((-1) ** turn * (piece[-1] - piece[0]) for turn, piece in enumerate(pieces))
    first = 1 if rise > 0 else -1
    return [Run(first * (-1) ** turn, piece) for turn, piece in enumerate(pieces)]
