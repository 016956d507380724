"""Each group's arrays and TIAs as matrices, which are exact for any wires.

A transfer is affine. It has a column for a volt on each row, and then one for the constant.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.reads.groups import TileGroup
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.opamps import tia_thevenin
from crossbar.circuit.reads.supply import Load, MeshLoad, PerfectWireLoad
from crossbar.circuit.transimpedance import TransimpedancePath
from crossbar.numeric import Floats
from crossbar.threads import streamed


class Transfers(NamedTuple):
    """What the mean cells give while no TIA is at its rail.

    Attributes:
        outputs: (lines, rows + 1), the TIAs' volts.
        poles: the same for their poles, as shares of the rails; None if there are no rails.
        loads: each array as its drivers see it; none unless they were asked for.
    """

    outputs: Floats
    poles: Floats | None
    loads: list[Load]


def solve_groups(
    groups: Sequence[TileGroup],
    metered: bool,
    library: ArrayLibrary,
    take: Callable[[TileGroup, Transfers], None],
) -> None:
    """Give `take` the transfers of each group in turn. Only a few are held at one time."""
    # The bits of a serial input are in different groups, and share their arrays and their TIAs.
    one_path_each = {path.array: path for group in groups for path in group.paths}
    last_users = {path.array: group for group in groups for path in group.paths}
    solve = partial(_solved, metered, any(group.has_rails for group in groups), library)
    with streamed(solve, _batches(one_path_each.values(), library.cells_at_once)) as batches:
        as_needed = chain.from_iterable(batches)
        held: dict[CellArray, Transfers] = {}
        for group in groups:
            for path in group.paths:
                if path.array not in held:
                    held[path.array] = next(as_needed)
            take(group, _joined([held[path.array] for path in group.paths]))
            held = {array: each for array, each in held.items() if last_users[array] is not group}


def _batches(paths: Iterable[TransimpedancePath], cells: int) -> Iterator[list[TransimpedancePath]]:
    """Runs of like arrays, with up to so many cells."""
    for _, run in groupby(paths, lambda path: (path.array.wires, path.drivers.r_series)):
        alike = list(run)
        size = max(cells // alike[0].array.g.size, 1)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _solved(
    metered: bool, has_rails: bool, library: ArrayLibrary, paths: list[TransimpedancePath]
) -> list[Transfers]:
    """The transfers of some like arrays."""
    g = np.stack([path.array.averaged().g[0] for path in paths])
    # (arrays, lines): the source and the ohms that a linear TIA is to its line.
    v_input, r_input = np.stack(
        [tia_thevenin(path.tias, np.zeros(g.shape[2])) for path in paths], 1
    )
    r_sensed = r_input + [[path.tias.r_series] for path in paths]
    wires = paths[0].array.wires
    r_driver = paths[0].drivers.r_series
    currents: Iterator[tuple[Floats, Load]]
    if wires or r_driver:
        ends = np.c_[np.full(g.shape[:2], r_driver), r_sensed]
        currents = map(_through_mesh, library.reduction(g, wires.r_row, wires.r_col, ends), v_input)
    else:
        currents = map(_with_perfect_wires, g, v_input, r_sensed)

    transfers = []
    for path, volts, ohms, (amperes, load) in zip(paths, v_input, r_input, currents, strict=True):
        tias = path.tias
        outputs = _volts(amperes, ohms - tias.r_feedback, volts)
        poles = None
        if has_rails:
            poles = _volts(amperes, ohms - tias.r_loop, volts) / tias.opamp.limit
        transfers.append(Transfers(outputs, poles, [load] if metered else []))
    return transfers


def _volts(amperes: Floats, ohms: Floats, volts: Floats) -> Floats:
    """The transfer to volts + ohms · amperes, for volts and ohms (lines,)."""
    transfer = ohms[:, None] * amperes
    transfer[:, -1] += volts
    return transfer


def _through_mesh(mesh: Floats, v_sensed: Floats) -> tuple[Floats, MeshLoad]:
    """The transfer to the amperes out of lines that end at those volts, and the array's load."""
    rows = len(mesh) - len(v_sensed)
    of_rows, of_lines = mesh[:rows], mesh[rows:]
    idle = of_lines[:, rows:] @ v_sensed - v_sensed * of_lines.sum(axis=1)
    supplied = -np.column_stack([of_rows[:, :rows], of_rows[:, rows:] @ v_sensed])
    np.fill_diagonal(supplied, of_rows.sum(axis=1))
    return np.column_stack([of_lines[:, :rows], idle]), MeshLoad(supplied)


def _with_perfect_wires(
    g: Floats, v_sensed: Floats, r_sensed: Floats
) -> tuple[Floats, PerfectWireLoad]:
    """The same in closed form, for cells (rows, lines) whose rows are at their drivers' volts."""
    g_line = g.sum(axis=0)
    share = 1 / (1 + r_sensed * g_line)  # of a line's current, which its own rise leaves
    amperes = share[:, None] * np.c_[g.T, -v_sensed * g_line]
    rise = np.sqrt(r_sensed * share)[:, None] * g.T
    return amperes, PerfectWireLoad(g.sum(axis=1), -g @ (v_sensed * share), rise)


def _joined(of_paths: Sequence[Transfers]) -> Transfers:
    outputs, poles, loads = zip(*of_paths, strict=True)
    all_poles = None if poles[0] is None else np.concatenate(poles)
    return Transfers(np.concatenate(outputs), all_poles, list(chain.from_iterable(loads)))
