"""A layer in a loop, folded into plain weights where it provably stays linear.

A loop reads its arrays on every tick. So it repays working out, once, the weights that the circuit
really has.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crossbar.circuit.layer import TO_REFERENCE, Source
from crossbar.circuit.reads.classic import SettledClassic
from crossbar.circuit.reads.layer import AnalogLayer
from crossbar.circuit.reads.transimpedance import SettledPath, SettledTransimpedance
from crossbar.numeric import Floats, Ints


class UnitDrives(NamedTuple):
    """The volts on a path's driven lines, as a linear function of some neurons' outputs.

    Attributes:
        neurons: those of the source that drive it.
        per_volt: (those neurons, lines).
        bias: (1, lines), with all neurons at 0 V.
    """

    neurons: Ints
    per_volt: Floats
    bias: Floats

    @property
    def trials(self) -> Floats:
        """(neurons + 1, lines): each neuron at 1 V in turn, and then none."""
        return np.vstack([self.per_volt + self.bias, self.bias])


def unit_drives(settled: SettledPath, source: Source) -> UnitDrives:
    """The lines of one neuron move together, which matters for a pair that is driven backward."""
    drivers = settled.path.drivers
    wired_to = source.wiring[0, drivers.inputs]
    neurons = np.unique(wired_to[wired_to >= 0])
    per_volt = (neurons[:, None] == wired_to) * drivers.polarity
    bias = (wired_to == TO_REFERENCE) * drivers.polarity * source.v_reference
    return UnitDrives(neurons, per_volt, bias[None])


class FoldedWeights(NamedTuple):
    """net = Σ weights · states + bias, in the network's own units.

    Attributes:
        weights: by source, (channels, source size).
        bias: (channels,).
    """

    weights: Mapping[str, Floats]
    bias: Floats

    def net(self, states: Mapping[str, Floats], which: Ints | slice) -> Floats:
        """The net inputs of some channels, for each source's states (probes, size)."""
        nets = self.bias[which]
        for source, weights in self.weights.items():
            nets = nets + states[source] @ weights[which].T
        return nets


def folded(layer: AnalogLayer) -> FoldedWeights | None:
    """The layer as weights; None unless it is linear for all states up to their full scale."""
    if isinstance(layer.equations, SettledClassic):
        return _folded_classic(layer.equations)
    return _folded_transimpedance(layer.equations)


def _folded_classic(settled: SettledClassic) -> FoldedWeights | None:
    if not settled.is_linear:
        return None
    layer = settled.description
    # The trials are each neuron of each source at its full scale in turn, and then none.
    sizes = [source.wiring.max() + 1 for source in layer.sources.values()]
    starts = np.cumsum(sizes)[:-1]
    trials = np.split(np.eye(sum(sizes) + 1, sum(sizes)), starts, axis=1)
    inputs = {
        name: source.inputs(source.v_reference * outputs)
        for (name, source), outputs in zip(layer.sources.items(), trials, strict=True)
    }
    inverted, state = settled.unclamped(inputs)
    stages = [(inverted[name], each.opamp) for name, each in layer.inverters.items()]
    for poles, opamp in [*stages, (state.poles, layer.amplifiers.opamp)]:
        swing = np.abs(poles[:-1] - poles[-1]).sum(axis=0)
        if (swing + np.abs(poles[-1]) > opamp.limit).any():
            return None

    nets = state.outputs / layer.volts_per_net
    by_source = np.split(nets[:-1] - nets[-1], starts)
    weights = {
        name: at_full_scale.T * (source.volts_per_state / source.v_reference)
        for (name, source), at_full_scale in zip(layer.sources.items(), by_source, strict=True)
    }
    return FoldedWeights(weights, nets[-1])


def _folded_transimpedance(layer: SettledTransimpedance) -> FoldedWeights | None:
    if not all(settled.is_linear for settled in layer.paths):
        return None
    sources = layer.description.sources
    summing = layer.summing
    # By source, (channels, its neurons): the summing amplifiers' inputs for a volt of each.
    shapes = {
        name: (len(summing.feedback), source.wiring.max() + 1) for name, source in sources.items()
    }
    drives = {name: np.zeros(shape) for name, shape in shapes.items()}
    feedthroughs = {name: np.zeros(shape) for name, shape in shapes.items()}
    idle_outputs = []
    for settled, coupling in zip(layer.paths, summing.couplings, strict=True):
        name = settled.path.source
        unit = unit_drives(settled, sources[name])
        poles, outputs = settled.unclamped(unit.trials)
        swing = sources[name].v_reference * np.abs(poles[:-1] - poles[-1]).sum(axis=0)
        if (swing + np.abs(poles[-1])).max() > settled.path.tias.opamp.limit:
            return None
        per_volt = (outputs[:-1] - outputs[-1]).T
        drives[name][coupling.channels, unit.neurons] += coupling.drive @ per_volt
        if coupling.feedthrough is not None:
            feedthroughs[name][coupling.channels, unit.neurons] += coupling.feedthrough @ per_volt
        idle_outputs.append(outputs[-1:])

    idle_drive, idle_feedthrough = summing.inputs(idle_outputs, 1)
    largest_drive = np.abs(idle_drive[0])
    for name, source in sources.items():
        largest_drive += source.v_reference * np.abs(drives[name]).sum(axis=1)
    if (largest_drive / summing.feedback).max() > summing.stage.opamp.limit:
        return None

    gain = summing.output_share / summing.feedback
    volts_per_net = layer.description.volts_per_net
    weights = {}
    for name, source in sources.items():
        volts_per_volt = gain[:, None] * drives[name] + feedthroughs[name]
        weights[name] = volts_per_volt * (source.volts_per_state / volts_per_net)
    return FoldedWeights(weights, (gain * idle_drive[0] + idle_feedthrough[0]) / volts_per_net)
