"""Reads of one layer whose cells keep changing, in either engine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from crossbar.analog.changing import ChangingLayer
from crossbar.chips.chip import Chip
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import LayerCircuit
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
    def __call__(
        self, layer: LayerCircuit, states: Mapping[str, Floats], numbers: Ints
    ) -> tuple[Floats, Floats]:
        """The net inputs, (reads, channels), and the drivers' watts, (reads,).

        Args:
            layer: with its cells as they now are.
            numbers: (reads,), which pick the read noise.
        """


Solvers = Callable[[Circuit, str], LayerSolver]
"""Gives the solver for the layer of one field."""


def native_solvers(circuit: Circuit, name: str, solves_noise: bool = False) -> LayerSolver:
    return ChangingLayer(circuit.layers[name], solves_noise).read


@contextmanager
def solvers_of(engine: Engine, circuit: Circuit) -> Iterator[Solvers]:
    """Those of an engine. For ngspice, one process serves every read."""
    require_support(engine, circuit)
    if isinstance(engine, Native):
        yield partial(native_solvers, solves_noise=engine.read_noise == "solved")
    elif isinstance(engine, Ngspice):
        runs = Runs(1, engine.timeout, circuit.own_models)
        with Session(engine.timeout, runs.mode) as runs.session:
            yield lambda own, name: partial(_in_ngspice, engine, DcSweeps(runs), own, name)
    else:
        raise InputError("a chip learns in the engine native or ngspice")


def _in_ngspice(
    engine: Ngspice,
    dc: DcSweeps,
    circuit: Circuit,
    name: str,
    layer: LayerCircuit,
    states: Mapping[str, Floats],
    numbers: Ints,
) -> tuple[Floats, Floats]:
    # Only the net inputs are read, so the neurons of a loop need not store anything.
    neurons = circuit.neurons[name]
    neurons = replace(neurons, model=replace(neurons.model, storage=None))
    circuit = replace(
        circuit, layers={**circuit.layers, name: layer}, neurons={**circuit.neurons, name: neurons}
    )
    netlist = LayerNetlist(circuit, name, name in engine.reduced_layers(circuit))
    nets, _, watts = netlist.run(states, numbers, dc)
    return nets, watts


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
        self._solver = solvers(chip.circuit, field)
        self._layer: LayerCircuit | None = None
        neurons = chip.circuit.neurons[field]
        self._offsets = neurons.offset / neurons.model.volts_per_net
        self._reads = 0
        self._watts = 0.0

    def __call__(self, states: Floats) -> Floats:
        """The net inputs as the neurons meet them, (reads, channels), for (reads, inputs)."""
        self._layer = self._layer or self._present_layer()
        by_source = {
            name: states if name == self._source else np.zeros((len(states), self._size(name)))
            for name in self._layer.sources
        }
        numbers = _FIRST_READ + self._reads + np.arange(len(states))
        nets, watts = self._solver(self._layer, by_source, numbers)
        self._reads += len(states)
        self._watts += float(watts.sum())
        return nets + self._offsets

    def cells_changed(self) -> None:
        self._layer = None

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

    def _present_layer(self) -> LayerCircuit:
        layer = self._chip.circuit.layers[self._field]
        paths = []
        for path in layer.paths:
            number = path.array.number
            if number in self._cells:
                cell = self._chip.tiles[number].hardware.cell
                g = self._cells[number]
                sigma = path.array.read_sigma
                if np.ndim(sigma):  # then it follows the conductances
                    sigma = cell.adjusted_device.read_noise(g, 0.0)
                if cell.heating != 1:
                    g = g / cell.heating
                path = replace(path, array=replace(path.array, g=g, read_sigma=sigma))
            paths.append(path)
        return replace(layer, paths=tuple(paths))
