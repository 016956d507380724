"""Each group's arrays and sensors as matrices, which are exact for any wires.

A transfer is affine. It has a column for a volt on each row, and then one for the constant.
`sensed_currents` keeps to the array API, so autograd differentiates the same lines.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from crossbar.arrays.solvers.marching import EACH_LINE, Resistances, Solver, Terminals
from crossbar.circuit.layer import Bank, SignalPath
from crossbar.circuit.reads.groups import TileGroup, sensor_count, spans_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.power import Load, MeshLoad, PerfectWireLoad
from crossbar.circuit.sensors import Terminations
from crossbar.numeric import Floats
from crossbar.tensors import Array, indices_for, like, namespace
from crossbar.threads import streamed


class Transfers(NamedTuple):
    """What the mean cells give while no sensor is at its rail.

    Attributes:
        amperes: (sensors, rows + 1), into the sensors.
        ends: the sensors' equivalents, each (sensors,).
        loads: the arrays as their drivers see them; none unless they were asked for.
    """

    amperes: Array
    ends: Terminations
    loads: list[Load]

    def outputs(self, weights: csc_array, library: ArrayLibrary) -> Array:
        """The transfer to some weighted sums of the sensors' outputs, for (sums, sensors)."""
        transfer = library.sparse(csc_array(weights * self.ends.r_output))(self.amperes)
        transfer[:, -1] += like(weights @ self.ends.v_output, transfer)
        return transfer

    def volts(self, ohms: Floats) -> Array:
        """The transfer to each sensor's volts, for its `r_output` or its `r_internal`."""
        return _volts(self.amperes, like(ohms, self.amperes), like(self.ends.volts, self.amperes))


def solve_groups(
    groups: Sequence[TileGroup],
    metered: bool,
    library: ArrayLibrary,
    take: Callable[[TileGroup, Transfers], None],
    known: dict[int, Transfers] | None = None,
) -> None:
    """Give `take` the transfers of each group in turn. Only a few are held at one time.

    Args:
        known: the transfers of all the groups, by their first tiles. They are taken out.
    """
    found = {first: known.pop(first, None) for first in list(known)} if known else {}
    usable = {first for first, each in found.items() if each and (each.loads or not metered)}
    if all(group.first_tile in usable for group in groups):
        for same in same_tiles(groups):
            transfers = found.pop(same[0].first_tile)
            assert transfers
            for group in same:
                take(group, transfers if metered else transfers._replace(loads=[]))
        return
    by_tiles = same_tiles(groups)
    batches = [list(batches_of(same[0], library.cells_at_once)) for same in by_tiles]

    def solve(bank: Bank) -> tuple[Array, list[Load]]:
        cells = [library.cells(stack.array.mean_conductances()) for stack in bank.paths]
        return sensed_currents(bank, cells, library.solve_arrays, metered)

    with streamed(solve, chain.from_iterable(batches), library.wants_threads) as solutions:
        for same, banks in zip(by_tiles, batches, strict=True):
            amperes, loads = zip(*islice(solutions, len(banks)), strict=True)
            joined = amperes[0] if len(banks) == 1 else namespace(amperes[0]).concat(amperes)
            transfers = Transfers(joined, terminations_of(same[0]), list(chain(*loads)))
            for group in same:
                take(group, transfers)


def same_tiles(groups: Sequence[TileGroup]) -> list[list[TileGroup]]:
    """The groups by their tiles. Those for the bits of a serial input have the same transfers."""
    return [list(same) for _, same in groupby(groups, lambda group: group.first_tile)]


def batches_of(group: TileGroup, cells: int) -> Iterator[Bank]:
    """A group's banks, with those that have wires to solve cut down to about so many cells."""
    for bank in group.banks:
        array = bank.paths[0].array
        if bank.is_shared or not has_resistive_lines(bank):
            yield bank
        else:
            size = max(cells // prod(array.shape), 1)
            for start in range(0, len(array.number), size):
                yield bank.part(slice(start, start + size))


def terminations_of(group: TileGroup) -> Terminations:
    """The equivalents of all a group's linear sensors, each (sensors,)."""
    by_bank = [
        [np.resize(values, sensor_count(bank)) for values in bank.sensors.linear]
        for bank in group.banks
    ]
    return Terminations(*map(np.concatenate, zip(*by_bank, strict=True)))


def sensed_currents(
    bank: Bank, cells: Sequence[Array], solve: Solver, metered: bool
) -> tuple[Array, list[Load]]:
    """The transfer to a bank's amperes, (all its sensors, rows + 1), and any `metered` load.

    Args:
        cells: the siemens of each of the bank's stacks, (tiles, rows, columns).
    """
    amperes, loads = _steady_currents(bank, cells, solve, metered)
    pulses = bank.paths[0].drivers.pulses
    if pulses and not pulses.idle_weight:
        amperes = namespace(amperes).concat([amperes[:, :-1], 0 * amperes[:, -1:]], axis=1)
    return amperes, loads


def _steady_currents(
    bank: Bank, cells: Sequence[Array], solve: Solver, metered: bool
) -> tuple[Array, list[Load]]:
    """What `sensed_currents` gives for inputs that are levels."""
    shape = (1 if bank.is_shared else len(cells[0]), len(bank.sensors))
    ends = bank.sensors.linear
    v_sensed = like(np.broadcast_to(ends.volts, shape), cells[0])
    r_input = np.broadcast_to(ends.r_input, shape)
    if bank.is_shared:
        return _at_junctions(bank, cells, solve, v_sensed, like(r_input, v_sensed), metered)
    (path,) = bank.paths
    (g,) = cells
    if not (path.array.has_ir_drop or path.drivers.r_series):
        return _with_perfect_wires(g, v_sensed, like(r_input + path.r_sense, g), metered)

    xp = namespace(g)
    on_columns = v_sensed[..., None] if np.any(ends.volts) else None
    volts = Terminals(EACH_LINE if metered else None, on_columns)
    transfer, entering = solve(g, _resistances(path, r_input), volts)
    idle = xp.zeros_like(v_sensed[..., None]) if on_columns is None else -entering.columns
    amperes = _by_sensor(xp.concat([transfer.mT, idle], axis=2))
    if not metered:
        return amperes, []
    supplied = xp.concat([entering.rows, -(transfer @ v_sensed[..., None])], axis=2)
    return amperes, [MeshLoad(xp.sum(supplied, axis=0))]


def _resistances(path: SignalPath, r_input: Floats) -> Resistances:
    """Those of a stack whose sensors have so many ohms, (tiles or 1, sensors or 1)."""
    wire = path.array.wire
    row_ends = np.full((1, 1), path.drivers.r_series)
    return Resistances(wire.r_row, wire.r_col, row_ends, r_input + path.r_sense)


def _with_perfect_wires(
    g: Array, v_sensed: Array, r_sensed: Array, metered: bool
) -> tuple[Array, list[Load]]:
    """In closed form, for rows at their drivers' volts and columns that are single nodes."""
    xp = namespace(g)
    g_line = xp.sum(g, axis=1)
    share = 1 / (1 + r_sensed * g_line)  # of a line's current, which its own rise leaves
    amperes = share[..., None] * xp.concat([g.mT, -(v_sensed * g_line)[..., None]], axis=2)
    if not metered:
        return _by_sensor(amperes), []
    rise = xp.sqrt(r_sensed * share)[..., None] * g.mT
    idle = -xp.sum(g @ (v_sensed * share)[..., None], axis=(0, 2))
    return _by_sensor(amperes), [PerfectWireLoad(xp.sum(g, axis=(0, 2)), idle, _by_sensor(rise))]


def _by_sensor(of_tiles: Array) -> Array:
    return of_tiles.reshape(-1, of_tiles.shape[2])


def _at_junctions(
    bank: Bank,
    cells: Sequence[Array],
    solve: Solver,
    v_sensed: Array,
    r_sensed: Array,
    metered: bool,
) -> tuple[Array, list[Load]]:
    """For one bank whose arrays share its sensors. They act as one array with all their rows."""
    xp = namespace(v_sensed)
    new = partial(xp.zeros, dtype=v_sensed.dtype, device=v_sensed.device)
    sensors = len(bank.sensors)
    tiles = [
        (stack, g[index : index + 1], indices_for(leads_to, g))
        for stack, g in zip(bank.paths, cells, strict=True)
        for index, leads_to in enumerate(np.asarray(stack.leads_to))
    ]
    spans = spans_of(g.shape[1] for _, g, _ in tiles)
    rows = spans[-1].stop
    coupling = new((1, rows, sensors))
    if not has_resistive_lines(bank):
        for (_, g, leads_to), own in zip(tiles, spans, strict=True):
            coupling[:, own, leads_to] = g
        return _with_perfect_wires(coupling, v_sensed, r_sensed, metered)

    at_sensors = new((sensors, sensors))
    at_drivers = new((rows, rows + 1) if metered else (0, 0))
    for (stack, g, leads_to), own in zip(tiles, spans, strict=True):
        volts = Terminals(EACH_LINE if metered else None, EACH_LINE)
        transfer, entering = solve(g, _resistances(stack, np.zeros((1, 1))), volts)
        coupling[:, own, leads_to] = transfer
        at_sensors[leads_to[:, None], leads_to] += entering.columns[0]
        if metered:
            at_drivers[own, own] = entering.rows[0]
    # The amperes I obey I = couplingᵀ v − at_sensors (v_sensed + r_sensed I).
    unloaded = xp.concat([coupling[0].mT, -at_sensors @ v_sensed.mT], axis=1)
    amperes = xp.linalg.solve(like(np.eye(sensors), unloaded) + at_sensors * r_sensed, unloaded)
    if not metered:
        return amperes, []
    junctions = _volts(amperes, r_sensed[0], v_sensed[0])
    return amperes, [MeshLoad(at_drivers - coupling[0] @ junctions)]


def has_resistive_lines(bank: Bank) -> bool:
    """Whether any resistance lies between the bank's drivers, its cells and its sensors."""
    return any(
        path.array.has_ir_drop or path.drivers.r_series or path.r_sense for path in bank.paths
    )


def _volts(amperes: Array, ohms: Array, volts: Array) -> Array:
    """The transfer to volts + ohms · amperes, for volts and ohms (lines,)."""
    transfer = ohms[:, None] * amperes
    transfer[:, -1] += volts
    return transfer
