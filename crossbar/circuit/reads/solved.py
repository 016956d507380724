"""A layer in one pass, with its arrays solved for each read. It takes any circuit and any cells."""

from collections.abc import Mapping

import numpy as np

from crossbar.circuit.cell_array import Reads, reads_of
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.layer import AnalogLayer
from crossbar.circuit.reads.ports import noiseless_arrays, read_arrays
from crossbar.networks.links import by_channel
from crossbar.numeric import Floats, Ints
from crossbar.threads import threaded

CELLS_AT_ONCE = 2**21
"""The conductances that one thread draws at a time."""


class SolvedLayer:
    """With read noise it solves a few reads at a time, so that their conductances fit in memory."""

    def __init__(self, description: LayerCircuit) -> None:
        self.description = description
        if description.noisy_cells:
            self._noiseless = noiseless_arrays(description.paths)
        else:
            self._equations = AnalogLayer(
                description, read_arrays(description.paths, None)
            ).equations

    def read(self, states: Mapping[str, Floats], probe_numbers: Ints) -> tuple[Floats, Floats]:
        """The net inputs as an `AnalogLayer` gives them, and the drivers' watts, (probes,).

        Args:
            probe_numbers: (probes,), which pick the noise.
        """
        layer = self.description
        inputs = layer.inputs(states)
        if layer.noisy_cells:
            reads = reads_of(probe_numbers, np.arange(layer.positions))
            volts, watts = self._with_noise(inputs, reads)
        else:
            volts, watts = self._equations.read(inputs)
        nets = by_channel(volts, layer.positions) / layer.volts_per_net
        return nets, watts.reshape(-1, layer.positions).sum(axis=1)

    def _with_noise(self, inputs: Mapping[str, Floats], reads: Reads) -> tuple[Floats, Floats]:
        layer = self.description
        size = max(CELLS_AT_ONCE // layer.noisy_cells, 1)

        def solve(start: int) -> tuple[Floats, Floats]:
            some = slice(start, start + size)
            arrays = read_arrays(layer.paths, reads[some], self._noiseless)
            their_inputs = {source: volts[some] for source, volts in inputs.items()}
            return AnalogLayer(layer, arrays).equations.read(their_inputs)

        volts, watts = zip(*threaded(solve, range(0, len(reads), size)), strict=True)
        return np.concatenate(volts), np.concatenate(watts)
