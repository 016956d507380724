"""A transimpedance layer whose cells change every few reads, as they do while a chip learns.

Nothing that depends on the cells repays much preparing. So read noise is drawn at the TIAs only
where a single product gives its spread; elsewhere every cell is drawn and solved.
"""

from collections.abc import Mapping

import numpy as np

from crossbar.analog.ports import ReadArray, read_arrays
from crossbar.analog.solved import SolvedLayer
from crossbar.analog.transimpedance import SettledPath, SummingEquations
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.numeric import Floats, Ints, random_stream

_REDUCED_FROM = 4
"""Reads of the same cells. Fewer are quicker to iterate."""
_LARGEST_SIGMA = 0.1
"""Beyond this, read noise takes cells to zero, and is no longer normal."""
_LARGEST_RISE = 0.05
"""Of the sensed lines, as a share of the drive. The spread at the TIAs is off by up to as much."""


class ChangingLayer:
    """Solves a layer with the amplifiers of `first`, and whichever cells it has at each read.

    Args:
        solves_noise: never draw the read noise at the TIAs.
    """

    def __init__(self, first: LayerCircuit, solves_noise: bool) -> None:
        assert isinstance(first, TransimpedanceLayer)
        self._summing = SummingEquations(first.summing)
        self._solves_noise = bool(first.noisy_cells) and (
            solves_noise or not all(map(_has_plain_noise, first.paths))
        )
        place = (first.paths[0].array.number, first.paths[0].is_backward)
        self._rng = random_stream(first.paths[0].array.seed, "read while learning", *place)
        self._layer: LayerCircuit | None = None
        self._paths: list[_Path] = []

    def read(
        self, layer: LayerCircuit, states: Mapping[str, Floats], numbers: Ints
    ) -> tuple[Floats, Floats]:
        """As `SolvedLayer.read`. A `layer` that it has just had must still have the same cells."""
        assert isinstance(layer, TransimpedanceLayer)
        if self._solves_noise:
            return SolvedLayer(layer).read(states, numbers)
        if layer is not self._layer:
            arrays = read_arrays(layer.paths, None, many_inputs=len(numbers) >= _REDUCED_FROM)
            self._paths = [_Path(path, arrays[path]) for path in layer.paths]
            self._layer = layer
        inputs = layer.inputs(states)
        outputs, watts = zip(*(path.read(inputs, self._rng) for path in self._paths), strict=True)
        volts = self._summing.settled(*self._summing.inputs(outputs, len(numbers)))
        return volts / layer.volts_per_net, np.sum(watts, axis=0)


class _Path:
    """One signal path with its present cells."""

    def __init__(self, path: TransimpedancePath, read: ReadArray) -> None:
        self._path = path
        self._settled = SettledPath(path, read)
        self._variances = None
        array = path.array
        if array.is_noisy:
            transfer = array.stack.small_signal(array.g)
            if array.has_ir_drop:
                transfer = read.equivalent.mesh()[: len(array.g), len(array.g) :]
            sigma = array.read_sigma
            if array.stack.r_switch:
                sigma = sigma / (1 + array.g * array.stack.r_switch)
            deviations = sigma * transfer
            self._variances = path.from_driven_lines(np.square(deviations, out=deviations))

    def read(self, inputs: Mapping[str, Floats], rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The volts after any ADCs, (reads, sensed lines), and the drivers' watts, (reads,)."""
        tias = self._path.tias
        driven = self._path.drivers.volts(inputs[self._path.source])
        outputs, is_saturated, watts = self._settled.operating(driven)
        if self._variances is not None:
            amperes = np.sqrt(driven**2 @ self._variances) * rng.standard_normal(outputs.shape)
            outputs += tias.r_feedback * amperes * ~is_saturated
        return tias.converted(outputs), watts


def _has_plain_noise(path: TransimpedancePath) -> bool:
    """Whether each cell's noise reaches its TIA as its signal does, and so adds to the others'."""
    array = path.array
    if not (array.stack.is_linear and np.max(array.read_sigma) < _LARGEST_SIGMA):
        return False
    g = path.from_driven_lines(array.g)
    segment = array.wire.r_row if path.is_backward else array.wire.r_col
    r_tia = float(path.tias.r_loop.max()) / path.tias.opamp.gain
    # A line that takes current evenly along its length rises as behind a third of its resistance.
    rise = g.sum(axis=0).mean() * (len(g) * segment / 3 + path.r_sense + r_tia)
    sag = g.sum(axis=1).mean() * path.drivers.r_series
    return bool(rise + sag <= _LARGEST_RISE)
