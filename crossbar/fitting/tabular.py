"""Programmed levels and pulse curves, from the several ways in which tables lay them out."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from crossbar.errors import InputError, Phrase
from crossbar.fitting.measurements import LevelReadings, PulseCurves, Run
from crossbar.fitting.options import FitOptions
from crossbar.fitting.roles import Roles, mentions, symbol_of
from crossbar.io.columns import Column
from crossbar.io.units import seconds_in
from crossbar.numeric import Floats, Ints

_FEWEST_CELLS = 4
"""At one time. With fewer, a column of times may be only the clock of the instrument."""
_WRITTEN = "written programmed initial fresh before pre"
_LEAST_RETURN = 0.1
"""A curve turns if it comes back from its peak by this share of its range."""


def level_readings(roles: Roles, options: FitOptions) -> tuple[LevelReadings, str, list[str]]:
    """The readings, how they were taken, and notes on what was left out."""
    # Columns such as `level 0` and `level 1` may hold the readings themselves.
    if len(roles["level"]) > 1 and not (roles["value"] or roles["current"] or roles[""]):
        return *_column_for_each_level(roles["level"], roles), []
    # Words that are all the same, or all different, sort no cells.
    words = [each for each in roles["words"] if 1 < len(set(each.words)) < len(each.words)]
    if not (roles["level"] or len(words) == 1):
        left_out = [each for each in roles[""] if each not in roles.readings()]
        notes = [f"{each} has no unit, so it is left out; give it one." for each in left_out]
        return *_column_for_each_level(roles.readings(), roles), notes

    with_unit = [column for column in roles["level"] if symbol_of(column) in ("S", "Ω")]
    candidates = with_unit or roles["level"] or words
    column = roles.use(candidates[0] if len(candidates) == 1 else roles.one("level"))
    targets = roles.siemens(column) if with_unit else None
    # 1 and 1.0 are one level.
    numbered = zip(column.values, column.words, strict=True)
    levels = [word if np.isnan(value) else f"{value:.9g}" for value, word in numbered]
    if "" in levels:
        raise InputError(f"{column.place(levels.index(''))}: no level; give each row its own")
    used, times, notes = _in_order_of_time(roles, options)
    readings = LevelReadings(
        levels, targets, np.column_stack(list(map(roles.siemens, used))), times
    )
    if len(roles.readings()) == 1:
        readings = _by_time(readings, roles, np.arange(len(levels)))
    how = f"{len(readings.g)} cells at {len(set(levels))} levels in {column}"
    return readings, f"{how}, from {', '.join(map(str, used))}", notes


def _column_for_each_level(columns: Sequence[Column], roles: Roles) -> tuple[LevelReadings, str]:
    # A file of one level, or with no header, has nothing to match with another file's levels.
    is_named = len(columns) > 1 and all(column.name for column in columns)
    levels = []
    rows = []
    for column in columns:
        own_rows = np.arange(len(column.values))[column.filled_rows]
        levels += [column.name if is_named else f"{column.source}, {column.number}"] * len(own_rows)
        rows.append(own_rows)
    g = np.concatenate([roles.siemens(column, may_be_short=True) for column in columns])
    readings = _by_time(LevelReadings(levels, None, g[:, None], ()), roles, np.concatenate(rows))
    how = f"{len(readings.g)} cells, with a level in each of {', '.join(map(str, columns))}"
    return readings, how


def _in_order_of_time(
    roles: Roles, options: FitOptions
) -> tuple[list[Column], tuple[float, ...], list[str]]:
    """The column as written and the later ones, the seconds to each of those, and notes."""
    columns = roles.readings()
    is_written = [mentions(each, _WRITTEN) and not mentions(each, "after") for each in columns]
    written = columns[is_written.index(True) if any(is_written) else 0]
    later = [column for column in columns if column is not written]
    notes = []
    if options.times and later:
        if len(options.times) != len(later):
            raise InputError(
                Phrase("{}: {times} needs one time for each of ", written.source),
                ", ".join(map(str, later)),
            )
        seconds = {written: 0.0} | dict(zip(later, options.times, strict=True))
        roles.used.add(("times", None))
    else:
        seconds = {written: seconds_in(written.name) or 0.0}
        for column in later:
            if (named := seconds_in(column.name)) is not None:
                seconds[column] = named
        if left_out := ", ".join(str(column) for column in later if column not in seconds):
            notes.append(
                f"It is not clear when {left_out} was read, so it is left out; give the times."
            )
    used = sorted(seconds, key=seconds.__getitem__)
    times = tuple(seconds[column] - seconds[used[0]] for column in used[1:])
    if not (np.diff(times, prepend=0) > 0).all():
        raise InputError(f"{written.source}: two columns of readings have the same time")
    return used, times, notes


def _by_time(readings: LevelReadings, roles: Roles, rows: Ints) -> LevelReadings:
    """Single readings, from these `rows` of a table with any column of times, as rows of cells."""
    if not roles["time"]:
        return readings
    column = roles.one("time")
    seconds = roles.in_unit(column, "s")[rows]
    times, moment, counts = np.unique(seconds, return_inverse=True, return_counts=True)
    if counts.mean() < _FEWEST_CELLS:
        raise InputError(
            f"{roles.source}: hardly two cells share a time in {column}, but retention needs "
            f"{_FEWEST_CELLS} or more at each time; put the cells in one file, with the same "
            "times. One cell cannot be fitted. To take every row as a cell just after writing, ",
            Phrase("give {time}", time="none"),
        )
    levels = np.array(readings.levels)
    cells = [np.array(each.words)[rows] for each in roles["cell"] if not mentions(each, "index")]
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
    if is_scaled and any(symbol_of(x) == "Ω" or mentions(x, "r resistance") for x in columns):
        raise InputError(
            Phrase("{}: {g_range} is for scaled conductances, and not for ohms", roles.source)
        )
    if is_scaled:
        curves = [roles.use(each).between(each.filled_rows).numbers() for each in columns]
    else:
        curves = [roles.siemens(each, may_be_short=True) for each in columns]
    stride = _pulses_a_reading(roles)
    if directed:
        runs = [Run(direction, g) for (direction, _), g in zip(directed, curves, strict=True)]
    else:
        length = options.run and ceil(options.run / stride)
        runs = [run for g in curves for run in _runs(g, roles, length)]
    ups = sum(run.direction > 0 for run in runs)
    how = f"pulse curves, {ups} up and {len(runs) - ups} down, from {', '.join(map(str, columns))}"
    return PulseCurves(runs, is_scaled, stride), how


def _pulses_a_reading(roles: Roles) -> int:
    """The step of a column of pulse numbers, which may start anew; 1 without such a column."""
    for column in roles["pulse"]:
        numbers = column.values[np.isfinite(column.values)]
        steps = np.diff(numbers)
        if column.unit or (numbers % 1).any() or not (steps > 0).any():
            continue  # it is a width, say
        rises = np.unique(steps[steps > 0])
        # A number may stand twice where the direction turns.
        if len(rises) > 1 or (steps == 0).mean() > 1 / 8:
            raise InputError(
                f"{roles.source}: the numbers in {column} do not rise evenly; give one reading "
                "after each pulse, or after each so many"
            )
        return int(rises[0])
    return 1


def _runs(g: Floats, roles: Roles, length: int | None) -> list[Run]:
    """One curve, cut after each `length`, where the voltage changes its sign, or at any peak."""
    turning = [each for each in roles["voltage"] if each.values.min() < 0 < each.values.max()]
    if length:
        roles.used.add(("run", None))
        cuts = np.arange(length, len(g), length)
    elif turning:
        cuts = np.flatnonzero(np.diff(roles.use(turning[0]).values > 0)) + 1
    else:
        # The point that is furthest from both ends is the peak, or the trough.
        peak = np.abs(2 * g - g[0] - g[-1]).argmax()
        comes_back = np.abs(g[peak] - g[[0, -1]]).min() > _LEAST_RETURN * np.ptp(g)
        cuts = np.array([peak + 1 if comes_back else len(g)])
    pieces = [piece for piece in np.split(g, cuts) if len(piece)]
    if len(pieces) > 1 and len(pieces[-1]) == 1:
        pieces.pop()
    # The directions take turns, and the longest of the rises and falls says which comes first.
    rise = sum((-1) ** turn * (piece[-1] - piece[0]) for turn, piece in enumerate(pieces))
    first = 1 if rise > 0 else -1
    return [Run(first * (-1) ** turn, piece) for turn, piece in enumerate(pieces)]
