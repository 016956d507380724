"""A layer with read noise in one pass, where every position of every probe is a read of its own."""

from collections.abc import Mapping

import numpy as np

from crossbar.analog.layer import AnalogLayer
from crossbar.analog.ports import noiseless_arrays, read_arrays
from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.layer import LayerCircuit
from crossbar.networks.links import by_channel
from crossbar.numeric import Floats, Ints
from crossbar.threads import threaded

CELLS_AT_ONCE = 2**21
"""The conductances that one thread draws at a time."""


class NoisyLayer:
    """Solves a layer a few reads at a time, so that their conductances fit in memory."""

    def __init__(self, description: LayerCircuit) -> None:
        self.description = description
        self._noiseless = noiseless_arrays(description.paths)

    def read(self, states: Mapping[str, Floats], probe_numbers: Ints) -> tuple[Floats, Floats]:
        """The net inputs as an `AnalogLayer` gives them, and the drivers' watts, (probes,).

        Args:
            probe_numbers: (probes,), which pick the noise.
        """
        layer = self.description
        inputs = layer.inputs(states)
        reads = reads_of(probe_numbers, np.arange(layer.positions))
        size = max(CELLS_AT_ONCE // layer.noisy_cells, 1) if layer.noisy_cells else len(reads)

        def solve(start: int) -> tuple[Floats, Floats]:
            some = slice(start, start + size)
            arrays = read_arrays(layer.paths, reads[some], self._noiseless)
            equations = AnalogLayer(layer, arrays).equations
            their_inputs = {source: volts[some] for source, volts in inputs.items()}
            return equations.net_volts(their_inputs), np.sum(equations.power(their_inputs), axis=0)

        volts, watts = zip(*threaded(solve, range(0, len(reads), size)), strict=True)
        nets = by_channel(np.concatenate(volts), layer.positions) / layer.volts_per_net
        return nets, np.concatenate(watts).reshape(-1, layer.positions).sum(axis=1)
