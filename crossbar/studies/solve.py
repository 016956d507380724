"""The currents of a bare array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.engines.choice import as_engine
from crossbar.engines.native.array import as_conductances, as_voltages
from crossbar.engines.native.cells import CellLaw, cell_currents
from crossbar.engines.native.grid import Grid
from crossbar.errors import InputError
from crossbar.hardware.fit import BARE_ARRAY
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Bools, Floats
from crossbar.solvers.modes import Wires

MAX_NODE_VALUES = 2**26


@dataclass(frozen=True, eq=False)
class Solution:
    """A bare array, solved for each input.

    Attributes:
        currents: (inputs, columns that are read), amperes.
        energy: (inputs,), joules that the sources deliver in one `clock.period`.
        row_volts, column_volts, cell_currents: (inputs, rows, columns), if they were asked for.
    """

    engine: str
    currents: Floats
    energy: Floats
    notes: tuple[str, ...]
    row_volts: Floats | None = None
    column_volts: Floats | None = None
    cell_currents: Floats | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar solve --json` prints."""
        numbers = {"currents": self.currents.tolist(), "energy": self.energy.tolist()}
        return {"engine": self.engine, **numbers, "notes": list(self.notes)}


def solve(
    g: ArrayLike,
    v: ArrayLike,
    hardware: Hardware | str = "ideal",
    *,
    columns: Sequence[int] | None = None,
    nodes: bool = False,
    engine: Engine | str = "native",
    progress: Progress = quiet,
) -> Solution:
    """Drive the rows of an array, and hold the columns that are read at 0 V.

    Rows given 0 V and columns that are not read are left as `array.undriven` says. An access
    switch is off in such a row.

    Args:
        g: (rows, columns), siemens, taken as given.
        v: (inputs, rows), volts.
        columns: the indices of the columns to read; all by default.
        nodes: also find every node's voltage and every cell's current.
    """
    spec, simulator, cells = as_hardware(hardware), as_engine(engine), as_conductances(g)
    rows, count = cells.shape
    v_rows = as_voltages(v, rows)
    read = np.arange(count) if columns is None else np.array(columns, dtype=int)
    if not read.size or read.min() < 0 or read.max() >= count:
        raise InputError(
            f"the array has {count} columns; a command counts them from 1, Python from 0"
        )
    if nodes and len(v_rows) * cells.size > MAX_NODE_VALUES:
        raise InputError(f"node voltages are limited to {MAX_NODE_VALUES} cells in all inputs")
    undriven = np.c_[v_rows == 0, np.tile(~np.isin(np.arange(count), read), (len(v_rows), 1))]
    volts = np.c_[v_rows, np.zeros((len(v_rows), count))]
    if spec.array.undriven == "half":
        largest = np.take_along_axis(v_rows, np.abs(v_rows).argmax(axis=1, keepdims=True), 1)
        volts = np.where(undriven, largest / 2, volts)
    floats = spec.array.undriven == "floating"
    # Inputs with the same lines floating and the same switches off share one circuit.
    changes = undriven & (floats | (bool(spec.cell.r_switch) & (np.arange(rows + count) < rows)))
    circuits: dict[bytes, list[int]] = {}
    for index, pattern in enumerate(changes):
        circuits.setdefault(pattern.tobytes(), []).append(index)
    wires = Wires(
        rows, count, spec.wire.r_row, spec.wire.r_col, spec.array.r_driver, spec.array.r_sense
    )
    law, notes = CellLaw.of(spec), dict[str, None]()
    outflow, inside = np.empty_like(volts), np.empty((3, len(volts) * nodes, rows, count))
    for done, group in enumerate(circuits.values()):
        off = changes[group[0]]
        conducting = cells * ~off[:rows, None] if spec.cell.r_switch else cells
        floating = _anchored(conducting, off & floats)
        report = progress if len(circuits) == 1 else quiet
        flow = simulator.solve(
            Grid(conducting[None], wires, law), volts[group], floating, nodes, report
        )
        outflow[group] = flow.outflow
        notes |= dict.fromkeys(flow.notes)
        if flow.nodes:
            across, perfect = flow.nodes[0] - flow.nodes[1], Wires(rows, count, 0, 0, 0, 0)
            inside[:, group] = *flow.nodes, cell_currents(law, perfect, conducting[None], across)
        progress(done + 1, len(circuits))
    if unused := [key for key in spec.changes() if key not in BARE_ARRAY]:
        notes[f"A bare array has no use for {', '.join(unused)}."] = None
    if cells.max() > 1:
        notes[f"A cell of {cells.max():g} S is under 1 ohm; for ohms, use --resistances."] = None
    energy = 0.0 - (volts * outflow).sum(axis=1) * spec.clock.period
    return Solution(
        flow.engine, outflow[:, rows + read], energy, tuple(notes), *(inside if nodes else ())
    )


def _anchored(g: Floats, floating: Bools) -> Bools:
    """The floating lines that some path of cells ties to a source.

    The others carry no current and have no defined voltage, so they are held at 0 V.
    """
    if not floating.any():
        return floating
    rows, columns = np.nonzero(g)
    links = csr_array((np.ones(len(rows)), (rows, len(g) + columns)), (len(floating),) * 2)
    island = connected_components(links, directed=False)[1]
    return floating & np.isin(island, island[~floating])
