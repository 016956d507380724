"""The analog layer: one field's arrays and amplifiers as a function of a batch."""

from collections.abc import Mapping

import numpy as np

from crossbar.circuit.classic import ClassicLayer
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.classic import SettledClassic
from crossbar.circuit.reads.ports import ReadArrays
from crossbar.circuit.reads.transimpedance import SettledTransimpedance
from crossbar.circuit.transimpedance import TransimpedanceLayer
from crossbar.networks.links import by_channel
from crossbar.numeric import Floats


class AnalogLayer:
    """A layer's circuit, solved with its amplifiers settled. It knows nothing of the network.

    It is made once, and then serves for any number of batches. The first may work out the terminal
    equivalents of its arrays, after which each batch costs a few matrix products.

    Args:
        arrays: the array of each path, with any read noise drawn; see `read_arrays`.

    Example:
        >>> from crossbar.circuit.reads.layer import AnalogLayer
        >>> from crossbar.circuit.reads.ports import read_arrays
        >>> chip = crossbar.program(crossbar.hardwired([[1.0, -0.5]], activation="linear"))
        >>> description = chip.circuit.layers["y"]
        >>> layer = AnalogLayer(description, read_arrays(description.paths, None))
        >>> layer({"x": np.array([[1.0, 1.0], [0.0, 1.0]])}).round(6).tolist()
        [[0.5], [-0.5]]
    """

    def __init__(self, description: LayerCircuit, arrays: ReadArrays) -> None:
        self.description = description
        self.equations: SettledClassic | SettledTransimpedance
        if isinstance(description, ClassicLayer):
            self.equations = SettledClassic(description, arrays)
        else:
            assert isinstance(description, TransimpedanceLayer)
            self.equations = SettledTransimpedance(description, arrays)

    def __call__(self, states: Mapping[str, Floats]) -> Floats:
        """The net inputs, (probes, channels · positions), in the network's own units.

        Args:
            states: of each source, by its name, (probes, *shape).
        """
        volts = self.equations.net_volts(self.description.inputs(states))
        return by_channel(volts, self.description.positions) / self.description.volts_per_net

    def power(self, states: Mapping[str, Floats]) -> Floats:
        """The watts from each path's drivers, (paths, probes), summed over the positions."""
        watts = self.equations.power(self.description.inputs(states))
        return np.reshape(watts, (len(watts), -1, self.description.positions)).sum(axis=2)
