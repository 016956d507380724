"""Each group's arrays and sensors as matrices, which are exact for any wires.

A transfer is affine. It has a column for a volt on each row, and then one for the constant.
`sensed_currents` keeps to the array API, so autograd differentiates the same lines.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.layer import Bank
from crossbar.circuit.reads.groups import TileGroup
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.supply import Load, MeshLoad, PerfectWireLoad
from crossbar.numeric import Array, Floats, like, namespace
from crossbar.threads import streamed

Reduction = Callable[[Array, float, float, Array], Array]
"""See `terminal_conductances`."""


class Transfers(NamedTuple):
    """What the mean cells give while no sensor is at its rail.

    Attributes:
        outputs: (sensors, rows + 1), the sensors' volts.
        internal: the same for their internal volts, as shares of the rails; None without rails.
        loads: each bank as its drivers see it; none unless they were asked for.
    """

    outputs: Floats
    internal: Floats | None
    loads: list[Load]


def solve_groups(
    groups: Sequence[TileGroup],
    metered: bool,
    library: ArrayLibrary,
    take: Callable[[TileGroup, Transfers], None],
) -> None:
    """Give `take` the transfers of each group in turn. Only a few are held at one time."""
    # The bits of a serial input are in different groups, and share their arrays and their sensors.
    distinct = {first_array(bank): bank for group in groups for bank in group.banks}
    last_users = {first_array(bank): group for group in groups for bank in group.banks}
    solve = partial(_solved, metered, any(group.has_rails for group in groups), library)
    with streamed(solve, like_banks(distinct.values(), library.cells_at_once)) as batches:
        as_needed = chain.from_iterable(batches)
        held: dict[CellArray, Transfers] = {}
        for group in groups:
            arrays = list(map(first_array, group.banks))
            for array in arrays:
                if array not in held:
                    held[array] = next(as_needed)
            take(group, _joined([held[array] for array in arrays]))
            held = {array: each for array, each in held.items() if last_users[array] is not group}


def first_array(bank: Bank) -> CellArray:
    """What tells a bank from all others but those for the other bits of its inputs."""
    return bank.paths[0].array


def like_banks(banks: Iterable[Bank], cells: int) -> Iterator[list[Bank]]:
    """Runs of banks that can be solved as a batch, with up to so many cells."""

    def kind(bank: Bank) -> object:
        path = bank.paths[0]
        return path if bank.is_shared else (path.array.wires, path.drivers.r_series, path.r_sense)

    for _, run in groupby(banks, kind):
        alike = list(run)
        size = max(cells // first_array(alike[0]).g.size, 1)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _solved(
    metered: bool, has_rails: bool, library: ArrayLibrary, banks: list[Bank]
) -> list[Transfers]:
    by_place = zip(*(bank.paths for bank in banks), strict=True)
    cells = [np.stack([path.array.averaged().g[0] for path in paths]) for paths in by_place]
    currents, loads = sensed_currents(banks, cells, library.reduction, metered)
    transfers = []
    for number, (bank, amperes) in enumerate(zip(banks, currents, strict=True)):
        ends = bank.sensors.linear
        internal = None
        if has_rails:
            internal = _volts(amperes, ends.r_internal, ends.volts) / bank.sensors.limit
        outputs = _volts(amperes, ends.r_output, ends.volts)
        transfers.append(Transfers(outputs, internal, loads[number : number + 1]))
    return transfers


def sensed_currents(
    banks: Sequence[Bank], cells: Sequence[Array], reduce: Reduction, metered: bool
) -> tuple[Array, list[Load]]:
    """The transfers to the sensors' amperes, (banks, sensors, rows + 1), and any `metered` loads.

    Args:
        banks: one batch of `like_banks`.
        cells: for each path of a bank, its siemens in every bank, (banks, rows, columns).
    """
    bank = banks[0]
    v_sensed = like(np.stack([each.sensors.linear.volts for each in banks]), cells[0])
    r_sensed = like(np.stack([each.sensors.linear.r_input for each in banks]), cells[0])
    if bank.is_shared:
        return _at_junctions(bank, cells, reduce, v_sensed, r_sensed, metered)
    (path,) = bank.paths
    (g,) = cells
    r_sensed = r_sensed + path.r_sense
    if not (path.array.has_ir_drop or path.drivers.r_series):
        return _with_perfect_wires(g, v_sensed, r_sensed, metered)
    xp = namespace(g)
    ends = xp.concat([xp.full_like(g[:, :, 0], path.drivers.r_series), r_sensed], axis=1)
    mesh = reduce(g, path.array.wire.r_row, path.array.wire.r_col, ends)
    return _through_mesh(mesh, v_sensed, metered)


def _with_perfect_wires(
    g: Array, v_sensed: Array, r_sensed: Array, metered: bool
) -> tuple[Array, list[Load]]:
    """In closed form, for rows at their drivers' volts and columns that are single nodes."""
    xp = namespace(g)
    g_line = xp.sum(g, axis=1)
    share = 1 / (1 + r_sensed * g_line)  # of a line's current, which its own rise leaves
    amperes = share[..., None] * xp.concat([g.mT, -(v_sensed * g_line)[..., None]], axis=2)
    if not metered:
        return amperes, []
    rise = xp.sqrt(r_sensed * share)[..., None] * g.mT
    idle = -(g @ (v_sensed * share)[..., None])[..., 0]
    return amperes, list(map(PerfectWireLoad, xp.sum(g, axis=2), idle, rise))


def _through_mesh(mesh: Array, v_sensed: Array, metered: bool) -> tuple[Array, list[Load]]:
    """For meshes that include the sensors' resistance."""
    xp = namespace(mesh)
    rows = mesh.shape[1] - v_sensed.shape[1]
    from_sensors = mesh[:, :, rows:] @ v_sensed[..., None]
    idle = from_sensors[:, rows:] - (v_sensed * xp.sum(mesh[:, rows:], axis=2))[..., None]
    amperes = xp.concat([mesh[:, rows:, :rows], idle], axis=2)
    if not metered:
        return amperes, []
    supplied = xp.concat([_admittance(mesh, slice(rows)), -from_sensors[:, :rows]], axis=2)
    return amperes, list(map(MeshLoad, supplied))


def _at_junctions(
    bank: Bank,
    cells: Sequence[Array],
    reduce: Reduction,
    v_sensed: Array,
    r_sensed: Array,
    metered: bool,
) -> tuple[Array, list[Load]]:
    """For one bank whose arrays share its sensors. They act as one array with all their rows."""
    xp = namespace(v_sensed)
    new = partial(xp.zeros, dtype=v_sensed.dtype, device=v_sensed.device)
    sensors = len(bank.sensors)
    starts = np.cumsum([0, *(g.shape[1] for g in cells)]).tolist()
    rows = list(map(slice, starts, starts[1:]))
    coupling = new((1, starts[-1], sensors))
    if not has_resistive_lines(bank):
        for path, g, own in zip(bank.paths, cells, rows, strict=True):
            coupling[:, own, path.leads_to] = g
        return _with_perfect_wires(coupling, v_sensed, r_sensed, metered)

    at_sensors = new((sensors, sensors))
    at_drivers = new((starts[-1], starts[-1] + 1) if metered else (0, 0))
    for path, g, own in zip(bank.paths, cells, rows, strict=True):
        assert path.leads_to is not None
        count = g.shape[1]
        ends = like(np.repeat([path.drivers.r_series, path.r_sense], g.shape[1:])[None], g)
        mesh = reduce(g, path.array.wire.r_row, path.array.wire.r_col, ends)
        coupling[:, own, path.leads_to] = mesh[:, :count, count:]
        at_sensors[np.ix_(path.leads_to, path.leads_to)] += _admittance(mesh, slice(count, None))[0]
        if metered:
            at_drivers[own, own] = _admittance(mesh, slice(count))[0]
    # The amperes I obey I = couplingᵀ v − at_sensors (v_sensed + r_sensed I).
    unloaded = xp.concat([coupling[0].mT, -at_sensors @ v_sensed.mT], axis=1)
    amperes = xp.linalg.solve(like(np.eye(sensors), unloaded) + at_sensors * r_sensed, unloaded)
    if not metered:
        return amperes[None], []
    junctions = _volts(amperes, r_sensed[0], v_sensed[0])
    return amperes[None], [MeshLoad(at_drivers - coupling[0] @ junctions)]


def has_resistive_lines(bank: Bank) -> bool:
    """Whether any resistance lies between the bank's drivers, its cells and its sensors."""
    return any(
        path.array.has_ir_drop or path.drivers.r_series or path.r_sense for path in bank.paths
    )


def _admittance(mesh: Array, some: slice) -> Array:
    """The nodal admittance matrices of some terminals, while all others are grounded."""
    xp = namespace(mesh)
    between = mesh[:, some, some]
    identity = xp.eye(between.shape[1], dtype=mesh.dtype, device=mesh.device)
    return identity * xp.sum(mesh[:, some], axis=2, keepdims=True) - between


def _volts(amperes: Floats, ohms: Floats, volts: Floats) -> Floats:
    """The transfer to volts + ohms · amperes, for volts and ohms (lines,)."""
    transfer = ohms[:, None] * amperes
    transfer[:, -1] += volts
    return transfer


def _joined(of_banks: Sequence[Transfers]) -> Transfers:
    outputs, internal, loads = zip(*of_banks, strict=True)
    all_internal = None if internal[0] is None else np.concatenate(internal)
    return Transfers(np.concatenate(outputs), all_internal, list(chain.from_iterable(loads)))
