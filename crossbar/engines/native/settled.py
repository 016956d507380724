"""A loop whose amplifiers have settled whenever they are read."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from crossbar.circuit.cell_array import Reads
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.reads.drawn_arrays import DrawnArrays, drawn_arrays
from crossbar.circuit.reads.solved import SettledLayer
from crossbar.engines.native.folding import FoldedWeights, folded
from crossbar.networks.field import Field
from crossbar.networks.neurons import Neurons
from crossbar.numeric import Floats, Ints

NAME = "native"
"""What traces call this engine."""


class SettledCircuit:
    """A circuit as some reads meet it. With read noise, a batch has a probe for each of those.

    Args:
        reads: None leaves the noise out.
        noiseless: the arrays that are the same for all reads, if they have been made already.
        folds: whether it will be read often enough to repay working out a loop's weights.

    Attributes:
        layers: by the field that each feeds.
    """

    def __init__(
        self,
        circuit: Circuit,
        reads: Reads | None = None,
        noiseless: DrawnArrays | None = None,
        folds: bool = True,
    ) -> None:
        self.circuit = circuit
        self._reads = reads
        self._folds = folds
        arrays = drawn_arrays(circuit.paths, reads, noiseless)
        self.layers = {name: SettledLayer(layer, arrays) for name, layer in circuit.layers.items()}

    def __reduce__(self) -> tuple[type["SettledCircuit"], tuple[Circuit, Reads | None]]:
        """A trace keeps this. The solvers' factors are large, and some do not pickle."""
        return SettledCircuit, (self.circuit, self._reads)

    @property
    def neurons(self) -> Neurons:
        """The circuit's neurons, for the same runners as the algorithm's."""
        return self.circuit.neurons_behind(self.net)

    def net(self, field: Field, states: Mapping[str, Floats], which: Ints | slice) -> Floats:
        """What its layer gives some of a field's neurons, in the network's own units."""
        if self.is_folded(field.name, states):
            return self._folded[field.name].net(states, which)
        return self.layers[field.name](states)[:, which]

    def is_folded(self, name: str, states: Mapping[str, Floats]) -> bool:
        """Whether plain weights stand for the layer of field `name` in these states."""
        if name not in self._folded:
            return False
        return all(
            np.abs(states[source.name]).max() <= source.full_scale
            for source in self._may_leave_range[name]
        )

    @cached_property
    def _folded(self) -> dict[str, FoldedWeights]:
        if not self._folds:
            return {}
        foldings = {name: folded(layer) for name, layer in self.layers.items()}
        return {name: folding for name, folding in foldings.items() if folding}

    @cached_property
    def _may_leave_range(self) -> dict[str, list[Field]]:
        """By layer, the sources whose activations do not keep them within their full scale."""
        network = self.circuit.network
        unlimited = [each for each in network.fields if each.full_scale != each.activation.bound]
        return {
            name: [field for field in unlimited if field.name in layer.sources]
            for name, layer in self.circuit.layers.items()
        }
