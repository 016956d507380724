"""What sample inputs tell about a network: how far its states go, and their statistics."""

from dataclasses import replace
from math import ceil

import numpy as np

from crossbar.networks.batches import batch_size
from crossbar.networks.field import FAINT, Field
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike, as_patterns
from crossbar.networks.recall import TIMEOUT, ideal_recall
from crossbar.networks.schedule import Continuous, OnePass
from crossbar.networks.statistics import FEWEST_SAMPLES, summarised
from crossbar.networks.stimulus import Stimulus, stimulate
from crossbar.numeric import Floats

_SAMPLED_BATCHES = 4


def calibrated(network: Network, samples: PatternsLike, *, seed: int = 0) -> Network:
    """`network` with the ranges that its chips need, from the ideal recall of typical inputs.

    Its unbounded fields get peaks, and its connections get statistics for the ranges of ADCs.
    The samples themselves, (samples, input size), are not kept. Every rule does this with its
    training inputs. Any ranges that the network had are replaced.

    Example:
        >>> network = calibrated(import_onnx("model.onnx"), training_images)
        >>> save_network(network, "model.npz")
    """
    stimulus = sample_stimulus(network, samples, seed)
    connections = [replace(link, statistics=None) for link in network.connections]
    network = with_peaks(replace(network, connections=connections), stimulus)
    if isinstance(network.schedule, Continuous):  # it has no clock, and so no converters
        return network
    stimulus = _thinned(network, stimulus)
    different = len({probe.tobytes() for probe in stimulus.probes})
    if different < FEWEST_SAMPLES:
        return network
    states = sample_states(network, stimulus)
    connections = []
    for link in network.connections:
        inputs = link.inputs(states[:, network.spans[link.source]])
        connections.append(replace(link, statistics=summarised(inputs, link.weights, different)))
    return replace(network, connections=connections)


def sample_stimulus(network: Network, samples: PatternsLike, seed: int) -> Stimulus:
    """The stimulus of calibration samples, which an error calls by that name."""
    return stimulate(network, as_patterns(samples, "the calibration samples"), seed)


def with_peaks(network: Network, samples: Stimulus, timeout: float = TIMEOUT) -> Network:
    """`network` with the peaks and signs that `samples` give its fields."""
    if all(field.activation.bounded for field in network.fields):
        return network
    # A continuous recall of every sample is slow, and is spared if only the input needs a range.
    must_recall = not isinstance(network.schedule, Continuous) or not all(
        field.activation.bounded for field in network.updating
    )
    lowest = np.zeros(network.size)
    highest = np.zeros(network.size)
    for part in samples.parts(batch_size(network)):
        if must_recall:
            states = np.concatenate(ideal_recall(network, part, timeout).states)
        else:
            states = part.initial
        lowest = np.minimum(lowest, states.min(axis=0))
        highest = np.maximum(highest, states.max(axis=0))
    fields = []
    for field in network.fields:
        span = network.spans[field.name]
        if must_recall or field not in network.updating:
            field = _ranged(field, float(lowest[span].min()), float(highest[span].max()))
        if field.name == network.input and not (field.activation.bounded or field.peak):
            field = replace(field, peak=1.0)  # the samples are all zero, and any range will do
        fields.append(field)
    return replace(network, fields=fields)


def _ranged(field: Field, lowest: float, highest: float) -> Field:
    peak = max(-lowest, highest)
    if not field.activation.bounded:
        return replace(field, peak=peak or None, signed=lowest < 0)
    faint = not field.activation.two_level and 0 < peak < FAINT * field.activation.bound
    return replace(field, peak=peak if faint else None)


def sample_states(network: Network, samples: Stimulus) -> Floats:
    """The states that the arrays are given in the ideal recall of `samples`, (states, neurons)."""
    if isinstance(network.schedule, OnePass):
        return ideal_recall(network, _thinned(network, samples)).states[:, -1]
    return np.concatenate(ideal_recall(network, samples).states)


def _thinned(network: Network, samples: Stimulus) -> Stimulus:
    return samples.take(spaced_probes(network, len(samples), _SAMPLED_BATCHES))


def spaced_probes(network: Network, count: int, batches: int = 1) -> list[int]:
    """Evenly spaced ones of `count` probes, as many as fit so many batches of a feedforward job."""
    if not isinstance(network.schedule, OnePass):
        return list(range(count))
    return list(range(0, count, ceil(count / (batches * batch_size(network)))))
