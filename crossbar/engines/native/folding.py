"""A layer in a loop, folded into plain weights where it provably stays linear.

A loop reads its arrays on every tick. So it repays working out, once, the weights that the circuit
really has.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crossbar.circuit.layer import TO_REFERENCE, Bank, LayerCircuit, SignalPath, Source
from crossbar.circuit.reads.solved import SettledLayer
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


def unit_drives(path: SignalPath, source: Source) -> UnitDrives:
    """The lines of one neuron move together, which matters for a pair that is driven backward."""
    wired_to = source.wiring[0, path.drivers.inputs]
    neurons = np.unique(wired_to[wired_to >= 0])
    gain, offset, _ = path.driver_response or (1.0, 0.0, None)
    bias = (wired_to == TO_REFERENCE) * source.v_reference * gain + offset
    return UnitDrives(neurons, (neurons[:, None] == wired_to) * gain, bias[None])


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


def folded(layer: SettledLayer) -> FoldedWeights | None:
    """The layer as weights; None unless it is linear for all states up to their full scale.

    Each bank is solved for a volt from each neuron. The results are kept as affine maps, with a
    row for each neuron of each source in turn, and a last row for the constant.
    """
    description = layer.description
    has_converters = any(path.drivers.dac or path.adc for path in description.paths)
    if has_converters or not all(bank.is_linear for bank in layer.banks):
        return None
    sizes = [source.wiring.max() + 1 for source in description.sources.values()]
    starts = dict(zip(description.sources, np.cumsum([0, *sizes[:-1]]), strict=True))
    sums = description.sums

    def reaches(affine: Floats, limit: Floats | float) -> bool:
        swing = description.v_reference * np.abs(affine[:-1]).sum(axis=0)
        return bool((swing + np.abs(affine[-1]) > limit).any())

    amplified, passed = np.zeros((2, sum(sizes) + 1, description.channels))
    amplified[-1] = sums.idle
    passed[-1] = 0 if sums.idle_feedthrough is None else sums.idle_feedthrough
    for bank, settled in zip(description.banks, layer.banks, strict=True):
        neurons, trials = _trials(description, bank, starts)
        for path, driven in zip(bank.paths, trials, strict=True):
            rails = path.driver_response and path.driver_response.rails
            if rails and reaches(_affine(driven), rails.limit):
                return None
        internal, outputs = map(_affine, settled.unclamped(trials))
        if reaches(internal, bank.sensors.limit):
            return None
        for total, part in zip((amplified, passed), bank.terms.of(outputs), strict=False):
            total[np.r_[neurons, -1], bank.terms.channels] += part
    if sums.rails and reaches(amplified, sums.rails.limit):
        return None

    nets = (amplified + passed) / description.volts_per_net
    weights = {}
    for (name, source), size in zip(description.sources.items(), sizes, strict=True):
        per_volt = nets[starts[name] : starts[name] + size].T
        weights[name] = np.ascontiguousarray(per_volt * source.volts_per_state)
    return FoldedWeights(weights, nets[-1])


def _trials(
    layer: LayerCircuit, bank: Bank, starts: Mapping[str, int]
) -> tuple[Ints, list[Floats]]:
    """The neurons that drive a bank, and each path's volts with each at 1 V, and then with none."""
    units = [unit_drives(path, layer.sources[path.source]) for path in bank.paths]
    by_path = [
        starts[path.source] + unit.neurons for path, unit in zip(bank.paths, units, strict=True)
    ]
    neurons = np.unique(np.concatenate(by_path))
    trials = []
    for own, unit in zip(by_path, units, strict=True):
        volts = unit.bias.repeat(len(neurons) + 1, axis=0)
        volts[np.searchsorted(neurons, own)] += unit.per_volt
        trials.append(volts)
    return neurons, trials


def _affine(responses: Floats) -> Floats:
    """The affine map whose responses to such trials are given."""
    return np.vstack([responses[:-1] - responses[-1], responses[-1:]])
