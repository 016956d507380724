"""Each bank's arrays and TIAs as matrices, which are exact for any wires.

A transfer is affine. It has a column for a volt on each row, and then one for the constant.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from crossbar.analog.banks import Bank
from crossbar.analog.opamps import tia_thevenin
from crossbar.analog.ports import ReadArray
from crossbar.analog.supply import Load, MeshLoad, PerfectWireLoad
from crossbar.arrays.equivalent import Reduction, TerminalEquivalent
from crossbar.circuit.transimpedance import TransimpedancePath
from crossbar.numeric import Floats
from crossbar.solvers.reduction import behind_ends
from crossbar.threads import threaded

_CELLS_AT_ONCE = 2**19
"""Of the arrays whose terminal equivalents are held at one time."""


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


def transfers_of(
    banks: Sequence[Bank], metered: bool, reduction: Reduction
) -> Iterator[tuple[Bank, Transfers]]:
    """Those of each bank, as soon as all its arrays have been solved."""
    bank_of = {path: bank for bank in banks for path in bank.paths}
    # The bits of a serial input are in different banks, and share their arrays.
    paths = sorted(bank_of, key=lambda path: path.array.number)
    together = max(_CELLS_AT_ONCE // max(path.array.g.size for path in paths), 1)
    solved: dict[Bank, dict[TransimpedancePath, Transfers]] = {bank: {} for bank in banks}
    for start in range(0, len(paths), together):
        some = paths[start : start + together]
        means = {array: array.averaged() for array in {path.array for path in some}}
        arrays = {array: ReadArray(mean, TerminalEquivalent(mean)) for array, mean in means.items()}
        wired = (each.equivalent for each in arrays.values() if each.array.has_ir_drop)
        TerminalEquivalent.reduce_together(wired, reduction)
        jobs = [(path, arrays[path.array], bank_of[path].has_rails) for path in some]
        for path, transfers in zip(some, threaded(partial(_of_path, metered), jobs), strict=True):
            bank = bank_of[path]
            solved[bank][path] = transfers
            if len(solved[bank]) == len(bank.paths):
                by_path = solved.pop(bank)
                yield bank, _joined([by_path[each] for each in bank.paths])


def _of_path(metered: bool, job: tuple[TransimpedancePath, ReadArray, bool]) -> Transfers:
    path, array, with_poles = job
    tias = path.tias
    v_input, r_input = tia_thevenin(tias, np.zeros(len(tias)))
    ends = (v_input, tias.r_series + r_input)
    load: Load
    if array.array.has_ir_drop or path.drivers.r_series:
        amperes, load = _through_mesh(array, path.drivers.r_series, *ends)
    else:
        amperes, load = _with_perfect_wires(array.array.g[0], *ends)

    def volts(ohms: Floats) -> Floats:
        transfer = ohms[:, None] * amperes
        transfer[:, -1] += v_input
        return transfer

    poles = volts(r_input - tias.r_loop) / tias.opamp.limit if with_poles else None
    return Transfers(volts(r_input - tias.r_feedback), poles, [load] if metered else [])


def _through_mesh(
    array: ReadArray, r_driver: float, v_sensed: Floats, r_sensed: Floats
) -> tuple[Floats, MeshLoad]:
    """The amperes out of lines that end at those volts behind those ohms, and the load."""
    rows = array.array.wires.rows
    mesh = behind_ends(array.equivalent.mesh(), rows, r_driver, r_sensed)
    to_rows, to_lines = mesh[:, :rows], mesh[:, rows:]
    idle = v_sensed @ to_lines[rows:] - v_sensed * to_lines.sum(axis=0)
    supplied = -np.c_[to_rows[:rows], v_sensed @ to_rows[rows:]]
    np.fill_diagonal(supplied, to_rows.sum(axis=0))
    return np.c_[to_rows[rows:], idle], MeshLoad(supplied)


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
