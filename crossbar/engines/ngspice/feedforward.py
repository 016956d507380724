"""The runners of a feedforward network: all in one netlist, or a layer at a time.

A deep network runs as its chip does. Each layer is a netlist of its own, with every position of
every probe as one input, and the digital steps between the layers are worked out exactly.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.names import neuron_names
from crossbar.circuit.wiring import layer_input_volts, wire_circuit, wire_layer
from crossbar.engines.base import Progress
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.dc_sweeps import DcSweeps
from crossbar.engines.ngspice.effort import DC_SWEEP_LENGTH, layer_seconds
from crossbar.engines.ngspice.elements import Elements
from crossbar.engines.readout import read_states
from crossbar.networks.batches import Runner, in_batches
from crossbar.networks.feedforward import Keep, evaluator, run_pass
from crossbar.networks.field import Field
from crossbar.networks.links import by_channel
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, Ints

ENGINE = "ngspice"


def whole_pass(
    circuit: Circuit, stimulus: Stimulus, equivalent: bool, dc: DcSweeps, progress: Progress
) -> Trace:
    """The recall by one netlist of the whole circuit."""
    network = circuit.network
    elements = Elements(wire_circuit(circuit), None, equivalent, circuit.own_models)
    names = neuron_names(network)
    updating = np.flatnonzero(stimulus.updating)
    net_nodes = [f"net_{names[neuron]}" for neuron in updating]
    out_nodes = [f"out_{names[neuron]}" for neuron in updating]
    noisy_cells = sum(layer.noisy_cells for layer in circuit.layers.values())
    values = replace(dc, noisy_cells=noisy_cells, timing=elements.timing).run(
        lambda probes: elements.metered_lines(reads_of(stimulus.probe_numbers[probes])),
        *decks.probe_inputs(circuit, stimulus),
        net_nodes + out_nodes + elements.driver_vectors,
        progress,
    )
    net_volts, out_volts, drivers = np.split(values, [len(updating), 2 * len(updating)], axis=1)

    nets = np.zeros_like(stimulus.initial)
    nets[:, updating] = net_volts / circuit.volts_per_net[updating]
    measured = np.zeros_like(stimulus.initial)
    measured[:, updating] = out_volts / circuit.volts_per_state[updating]
    states = np.stack([stimulus.initial, read_states(network, stimulus.initial, measured)], axis=1)
    steps = np.ones(len(stimulus), dtype=np.int64)
    watts = elements.power_by_field(drivers)
    idle = np.zeros(len(stimulus))  # a layer with no cells has no drivers
    joules = circuit.time_unit * np.column_stack([watts.get(name, idle) for name in circuit.layers])
    return Trace(network, stimulus, ENGINE, states, nets[:, None], steps, (), joules.copy)


def pass_by_layer(
    circuit: Circuit,
    stimulus: Stimulus,
    reduced: Set[str],
    notes: tuple[str, ...],
    dc: DcSweeps,
    progress: Progress,
) -> Trace:
    """The recall from that of each layer alone.

    Args:
        reduced: the fields whose arrays are given as their terminal equivalents.
        notes: for the trace.
    """
    total = len(circuit.network.updating) * len(stimulus)
    done = 0

    def advance(probes: int) -> None:
        nonlocal done
        done += probes
        progress(min(done, total), total)

    run = partial(_batch, circuit, reduced, dc)
    runner = Runner(circuit.network, ENGINE, run)
    return in_batches(runner, stimulus, partial(run, advance=advance)).with_notes(notes)


def seconds_by_layer(circuit: Circuit, probes: int, reduced: Set[str]) -> float:
    """What `pass_by_layer` will take, from an estimate for about one DC sweep of each layer."""
    seconds = 0.0
    for name, layer in circuit.layers.items():
        together = min(probes, ceil(DC_SWEEP_LENGTH / layer.positions))
        one_sweep = layer_seconds(layer, name in reduced, together * layer.positions)
        seconds += one_sweep * probes / together
    return seconds


def _batch(
    circuit: Circuit,
    reduced: Set[str],
    dc: DcSweeps,
    stimulus: Stimulus,
    keep: Keep,
    advance: Callable[[int], None] = lambda probes: None,
) -> Floats:
    probes = len(stimulus)
    watts = {}
    exactly = evaluator(circuit.network, stimulus, circuit.digital_neurons)

    def evaluate(field: Field, tensors: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        if field.name not in circuit.layers:
            advance(probes)
            return exactly(field, tensors)
        layer = LayerNetlist(circuit, field.name, field.name in reduced)
        nets, states, watts[field.name] = layer.run(tensors, stimulus.probe_numbers, dc)
        advance(probes)
        return nets, field.activation.read_out(states)

    run_pass(circuit.network, stimulus, evaluate, keep)
    return circuit.time_unit * np.column_stack([watts[name] for name in circuit.layers])


class LayerNetlist:
    """The layer of one field, with a neuron after each channel."""

    def __init__(self, circuit: Circuit, name: str, equivalent: bool) -> None:
        self._input_volts = partial(layer_input_volts, circuit, name)
        self._layer = circuit.layers[name]
        self._model = circuit.neurons[name].model
        self._alone = wire_layer(circuit, name)
        self._elements = Elements(self._alone.groups, None, equivalent, circuit.own_models)

    def run(
        self, states: Mapping[str, Floats], probe_numbers: Ints, dc: DcSweeps
    ) -> tuple[Floats, Floats, Floats]:
        """Net inputs and states, each (probes, size), and the drivers' watts, (probes,).

        Args:
            probe_numbers: (probes,), which pick the read noise.
        """
        neurons = self._alone.neurons
        positions = self._layer.positions
        reads = reads_of(probe_numbers, np.arange(positions))
        vectors = [f"{node}_{neuron}" for node in ("net", "out") for neuron in neurons]
        volts = self._input_volts(states)
        values = replace(dc, noisy_cells=self._layer.noisy_cells, timing=self._elements.timing).run(
            lambda some: self._elements.metered_lines(reads[some]),
            self._alone.inputs + self._alone.addends,
            volts,
            vectors + self._elements.driver_vectors,
        )
        net_volts, out_volts, drivers = np.split(values, [len(neurons), len(vectors)], axis=1)
        watts = sum(self._elements.power_by_field(drivers).values(), np.zeros(len(volts)))
        return (
            by_channel(net_volts, positions) / self._model.volts_per_net,
            by_channel(out_volts, positions) / self._model.volts_per_state,
            watts.reshape(-1, positions).sum(axis=1),
        )
