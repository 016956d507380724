"""The runner of a feedforward network. It finds the net inputs and the energy in the same pass."""

from collections.abc import Mapping

import numpy as np

from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.draws import solved_reads
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.linear import LinearLayer, is_linear, linear_layer, note_on_drawn_noise
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.scaler import InputScaler
from crossbar.networks.feedforward import Keep, evaluator, run_pass
from crossbar.networks.field import Field
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Floats, Ints

_MATRICES_FROM = 32
"""Reads. For fewer, it does not pay to work out a layer's matrices."""


class SettledPass:
    """Runs any batches of one job.

    Args:
        probe_numbers: those of the whole job.
        solves_noise: draw the read noise for each cell of every read, as ngspice does.
    """

    def __init__(self, circuit: Circuit, probe_numbers: Ints, solves_noise: bool) -> None:
        self._arguments = (circuit, probe_numbers, solves_noise)
        self._circuit = circuit
        self._layers = {
            name: linear_layer(layer, ArrayLibrary(), metered=True)
            if _takes_matrices(layer, probe_numbers, solves_noise)
            else SolvedLayer(layer)
            for name, layer in circuit.layers.items()
        }

    def __reduce__(self) -> tuple[type["SettledPass"], tuple[Circuit, Ints, bool]]:
        """A trace keeps this. The layers' matrices are large, and their locks do not pickle."""
        return SettledPass, self._arguments

    def notes(self) -> list[str]:
        """A sentence on any read noise that is not solved."""
        return note_on_drawn_noise(self._layers)

    def run(self, stimulus: Stimulus, keep: Keep) -> Floats:
        """Pass one batch, and give the joules of the arrays, (probes, layers)."""
        circuit = self._circuit
        watts = {}

        def net(field: Field, states: Mapping[str, Floats], which: Ints | slice) -> Floats:
            layer = self._layers[field.name]
            scaler = circuit.scalers.get(field.name)
            if isinstance(layer, SolvedLayer):
                nets, watts[field.name] = layer.read(states, stimulus.probe_numbers, scaler)
            else:
                description = circuit.layers[field.name]
                nets, watts[field.name] = _by_matrices(
                    layer, description, states, stimulus.probe_numbers, scaler
                )
            return nets[:, which]

        evaluate = evaluator(circuit.network, stimulus, circuit.neurons_behind(net))
        run_pass(circuit.network, stimulus, evaluate, keep)
        return circuit.time_unit * np.column_stack([watts[name] for name in circuit.layers])


def _takes_matrices(layer: LayerCircuit, probe_numbers: Ints, solves_noise: bool) -> bool:
    if not is_linear(layer, metered=True):
        return False
    if layer.noisy_cells:
        last_read = (int(probe_numbers.max()) + 1) * layer.positions
        return not solves_noise and last_read > solved_reads(layer)
    return len(probe_numbers) * layer.positions >= _MATRICES_FROM


def _by_matrices(
    layer: LinearLayer,
    description: LayerCircuit,
    states: Mapping[str, Floats],
    probe_numbers: Ints,
    scaler: InputScaler | None,
) -> tuple[Floats, Floats]:
    """What `SolvedLayer.read` gives."""
    positions = description.positions

    def gather(name: str, volts: Floats) -> Gathered | Floats:
        source = description.sources[name]
        if positions == 1:
            return source.inputs(volts).T
        table = source.nodes_by_input
        return Gathered(source.nodes(volts), table, np.zeros(len(table), dtype=np.int32))

    reads = reads_of(probe_numbers, np.arange(positions))
    if scaler:
        inputs = {name: gather(name, states[name]) for name in description.sources}
        nets, watts = layer.scaled_read(inputs, scaler, reads, layer.matrices)
    else:
        nets, watts = layer.read(states, gather, reads, layer.matrices)
    by_probe = nets.reshape(len(nets), -1, positions).swapaxes(0, 1)
    return by_probe.reshape(len(probe_numbers), -1), watts.reshape(-1, positions).sum(axis=1)
