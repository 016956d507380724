"""Reads of one layer whose cells keep changing, in either engine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.pulses.cells import State
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.reads.changing import ChangingLayer
from crossbar.engines.base import Engine, require_support
from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.dc_sweeps import DcSweeps
from crossbar.engines.ngspice.engine import Ngspice
from crossbar.engines.ngspice.feedforward import LayerNetlist
from crossbar.engines.ngspice.runs import Runs
from crossbar.engines.ngspice.session import Session
from crossbar.errors import InputError
from crossbar.numeric import Floats, Ints
from crossbar.studies.cost import layer_cost

_FIRST_READ = 2**40
"""Reads are numbered from here, so that a later recall has read noise of its own."""


class LayerSolver(Protocol):
    """Solves one layer, whose arrays of conductances are changed in place."""

    def read(self, states: Mapping[str, Floats], numbers: Ints) -> tuple[Floats, Floats]:
        """The net inputs, (reads, channels), and the drivers' watts, (reads,).

        Args:
            numbers: (reads,), which pick the read noise.
        """

    def cells_changed(self) -> None:
        """Forget whatever has been worked out from the cells."""


Solvers = Callable[[Circuit, str], LayerSolver]
"""Gives the solver for the layer of one field."""


def native_solvers(
    circuit: Circuit, name: str, solves_noise: bool = False, metered: bool = True
) -> LayerSolver:
    return ChangingLayer(circuit.layers[name], solves_noise, metered)


@contextmanager
def solvers_of(engine: Engine, circuit: Circuit) -> Iterator[Solvers]:
    """Those of an engine. For ngspice, one process serves every read."""
    require_support(engine, circuit)
    if isinstance(engine, Native):
        yield partial(native_solvers, solves_noise=engine.read_noise == "solved")
    elif isinstance(engine, Ngspice):
        runs = Runs(1, engine.timeout, circuit.own_models)
        with Session(engine.timeout, runs.mode) as runs.session:
            yield partial(_NgspiceLayer, engine, DcSweeps(runs))
    else:
        raise InputError("a chip learns in the engine native or ngspice")


class _NgspiceLayer:
    """Writes the layer's netlist anew for each batch."""

    def __init__(self, engine: Ngspice, dc: DcSweeps, circuit: Circuit, name: str) -> None:
        # Only the net inputs are read, so the neurons of a loop need not store anything.
        neurons = circuit.neurons[name]
        neurons = replace(neurons, model=replace(neurons.model, storage=None))
        self._circuit = replace(circuit, neurons={**circuit.neurons, name: neurons})
        self._name = name
        self._is_reduced = name in engine.reduced_layers(circuit)
        self._dc = dc

    def read(self, states: Mapping[str, Floats], numbers: Ints) -> tuple[Floats, Floats]:
        netlist = LayerNetlist(self._circuit, self._name, self._is_reduced)
        nets, _, watts = netlist.run(states, numbers, self._dc)
        return nets, watts

    def cells_changed(self) -> None:
        pass


class ReadingCost(NamedTuple):
    """How many reads there were, and their seconds and joules with amplifiers and converters."""

    reads: int
    time: float
    energy: float


class LayerReader:
    """Reads the layer of one field from one of its sources. Any others are at 0 V.

    Args:
        cells: by the number of a tile, its conductances, which change in place.
    """

    def __init__(
        self, chip: Chip, source: str, field: str, cells: Mapping[int, Floats], solvers: Solvers
    ) -> None:
        self._chip = chip
        self._source = source
        self._field = field
        self._cells = cells
        layer = chip.circuit.layers[field]
        # A chip that learns has one tile in each stack.
        following = {
            stack.array: self._following(stack.array)
            for stack in layer.stacks
            if stack.array.number[0] in cells
        }
        # Any other array is a view of its cells, and needs no refreshing.
        self._copies = {
            array.number[0]: array.tiles[0]
            for array in following.values()
            if np.ndim(array.read_sigma) or not np.shares_memory(array.g, cells[array.number[0]])
        }
        stacks = (
            replace(each, array=following.get(each.array, each.array)) for each in layer.stacks
        )
        self._layer = replace(layer, stacks=tuple(stacks))
        layers = {**chip.circuit.layers, field: self._layer}
        self._solver = solvers(replace(chip.circuit, layers=layers), field)
        self._is_stale = True
        neurons = chip.circuit.neurons[field]
        self._offsets = neurons.offset / neurons.model.volts_per_net
        self._reads = 0
        self._watts = 0.0

    def __call__(self, states: Floats) -> Floats:
        """The net inputs as the neurons meet them, (reads, channels), for (reads, inputs)."""
        if self._is_stale:
            self._refresh()
        by_source = {
            name: states if name == self._source else np.zeros((len(states), self._size(name)))
            for name in self._layer.sources
        }
        numbers = _FIRST_READ + self._reads + np.arange(len(states))
        nets, watts = self._solver.read(by_source, numbers)
        self._reads += len(states)
        self._watts += float(watts.sum())
        return nets + self._offsets

    def cells_changed(self) -> None:
        self._is_stale = True

    def state(self) -> State:
        """Its counts of reads, and how far its read noise has got. Only native solvers have one."""
        assert isinstance(self._solver, ChangingLayer)
        return {"reads": self._reads, "watts": self._watts, "generators": self._solver.generators}

    def restore(self, state: State) -> None:
        assert isinstance(self._solver, ChangingLayer)
        self._reads = state["reads"]
        self._watts = state["watts"]
        self._solver.generators = state["generators"]

    @property
    def cost(self) -> ReadingCost:
        joules = self._watts * self._chip.circuit.time_unit / max(self._reads, 1)
        one = layer_cost(self._chip, self._field, np.array([joules]))
        return ReadingCost(
            self._reads,
            self._reads * float(one.latency[0]),
            self._reads * float(one.total_energy[0]),
        )

    def _size(self, name: str) -> int:
        return self._chip.network[name].size

    def _following(self, array: CellArray) -> CellArray:
        """The array with conductances and noise that `_refresh` keeps up to date."""
        (number,) = array.number
        g = self._cells[number][None]
        if self._chip.tiles[number].hardware.cell.heating != 1:
            g = g.copy()
        sigma = array.read_sigma
        return replace(array, g=g, read_sigma=np.array(sigma) if np.ndim(sigma) else sigma)

    def _refresh(self) -> None:
        for number, array in self._copies.items():
            cell = self._chip.tiles[number].hardware.cell
            g = self._cells[number]
            if cell.heating != 1:
                array.g[:] = g / cell.heating
            if isinstance(array.read_sigma, np.ndarray) and array.read_sigma.ndim:
                array.read_sigma[:] = cell.adjusted_device.read_noise(g, 0.0)
        self._solver.cells_changed()
        self._is_stale = False
