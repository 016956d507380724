"""The two runs of a rule: the ideal one, and that on a chip which is designed from it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.gains import HEADROOM
from crossbar.chips.pulses.array import WritingCost
from crossbar.engines.base import Progress
from crossbar.networks.network import Network
from crossbar.networks.rules.scaling import InputScaler
from crossbar.networks.rules.synapses import UNSCALED, Substrate, Synapses
from crossbar.numeric import Floats, random_stream
from crossbar.training.design import Reach, trained_chip
from crossbar.training.matrix import PulsedMatrix
from crossbar.training.reading import Solvers
from crossbar.training.synapses import ChipSynapses, Encoding, WatchedSynapses
from crossbar.training.updates import TikiTaka, Updates

_CHECKPOINT_RATIO = 1.2
"""Accuracy is measured after each of the first epochs, and then ever more seldom."""


class _Recording(Substrate):
    """Keeps a rule's errors, and looks at its weights now and then.

    Attributes:
        errors: after each epoch; none for a memory.
        done: the epochs that have been run, or the patterns that have been stored.
    """

    instalments = 12

    def __init__(self) -> None:
        self.errors: list[float] = []
        self.done = 0
        self._next_checkpoint = 1

    def record(self, done: int, error: float | None = None) -> None:
        self.done = done
        if error is not None:
            self.errors.append(error)
        if self.is_a_memory or done >= self._next_checkpoint:
            self._next_checkpoint = ceil(_CHECKPOINT_RATIO * done)
            self._checkpoint()

    @property
    def is_a_memory(self) -> bool:
        """Whether the rule stores patterns, and so has no errors."""
        return not self.errors

    def _checkpoint(self) -> None:
        raise NotImplementedError


class IdealRun(_Recording):
    """Exact weights, watched.

    Attributes:
        snapshots: by checkpoint, the rule's weights.
    """

    def __init__(self) -> None:
        super().__init__()
        self.matrices: list[WatchedSynapses] = []
        self.snapshots: dict[int, list[Floats]] = {}

    def synapses(
        self, start: Floats, scaler: InputScaler = UNSCALED, self_connections: bool = True
    ) -> Synapses:
        self.matrices.append(WatchedSynapses(start, scaler, self_connections))
        return self.matrices[-1]

    def _checkpoint(self) -> None:
        self.snapshots[self.done] = [each.values.copy() for each in self.matrices]

    def encodings(self, network: Network) -> list[Encoding]:
        """Those by which the rule made this network."""
        return [
            synapses.encoding(np.c_[link.weights, network[link.target].bias])
            for synapses, link in zip(self.matrices, network.connections, strict=False)
        ]

    def with_room(self, network: Network) -> Network:
        """The rule's network, with ranges for whatever its hidden fields pass through."""
        peaks = {
            link.source: HEADROOM * synapses.input_peak
            for synapses, link in zip(self.matrices, network.connections, strict=False)
            if link.source != network.input and network.incoming(link.source)
        }
        fields = []
        for field in network.fields:
            if field.name in peaks:
                peak = None if field.activation.bounded else peaks[field.name] or 1.0
                field = replace(field, peak=peak, signed=None)
            fields.append(field)
        return replace(network, fields=fields)


class ChipRun(_Recording):
    """Weights on a `learning_chip`.

    Args:
        measure: the accuracy of a chip, after so many epochs or patterns.

    Attributes:
        accuracies: by checkpoint, once `measure_finished` has been called.
    """

    def __init__(
        self,
        design: Chip,
        plans: Sequence[tuple[Encoding, Reach]],
        updates: Updates,
        solvers: Solvers,
        ideal: Network,
        measure: Callable[[Chip, int], float] | None,
        most_epochs: int,
        progress: Progress,
    ) -> None:
        super().__init__()
        self.most_epochs = most_epochs
        self.accuracies: dict[int, float] = {}
        self._design = design
        self._plans = plans
        self._updates = updates
        self._solvers = solvers
        self._ideal = ideal
        self._measure = measure
        self._progress = progress
        self._synapses: list[ChipSynapses] = []
        self._waiting: dict[int, Chip] = {}

    def synapses(
        self, start: Floats, scaler: InputScaler = UNSCALED, self_connections: bool = True
    ) -> Synapses:
        index = len(self._synapses)
        encoding, reach = self._plans[index]
        matrix = PulsedMatrix(
            self._design, index, reach, self._solvers, self._updates.needs_balance
        )
        rng = random_stream(self._design.seed, "pulse trains", index)
        self._synapses.append(
            ChipSynapses(matrix, encoding, start, self_connections, self._updates, rng)
        )
        return self._synapses[-1]

    def record(self, done: int, error: float | None = None) -> None:
        super().record(done, error)
        self._progress(done, int(self.most_epochs))

    def _checkpoint(self) -> None:
        # Each is measured one late, as the finished chip takes the place of the last.
        if self._measure:
            self._measure_waiting()
            self._waiting = {self.done: self.chip(self._ideal)}

    def measure_finished(self, chip: Chip) -> None:
        """Complete the accuracies with that of the chip which the rule has left."""
        self._waiting[self.done] = chip
        self._measure_waiting()

    def _measure_waiting(self) -> None:
        assert self._measure
        for done, chip in self._waiting.items():
            self.accuracies[done] = self._measure(chip, done)

    @property
    def matrices(self) -> list[PulsedMatrix]:
        """All that have been pulsed or read, with any auxiliary ones."""
        return [matrix for each in self._synapses for matrix in each.update.matrices]

    @property
    def has_untransferred_lines(self) -> bool:
        updates = (each.update for each in self._synapses)
        return any(isinstance(each, TikiTaka) and not each.has_gone_round for each in updates)

    def chip(self, network: Network) -> Chip:
        """The chip as it now is, for a network of the rule's, which gets the cells' weights."""
        fields = [
            field
            if own.name == network.output
            else replace(field, peak=own.peak, signed=own.signed)
            for field, own in zip(network.fields, self._design.network.fields, strict=True)
        ]
        weights = [each.in_network for each in self._synapses]
        network = with_weights(replace(network, fields=fields), weights)
        tiles = [tile for each in self._synapses for tile in each.update.matrices[0].tiles()]
        writing = WritingCost.side_by_side(each.writing_cost for each in self.matrices)
        read = [index for index, (_, reach) in enumerate(self._plans) if reach.net]
        return trained_chip(self._design, network, tiles, writing, read)


def with_weights(network: Network, matrices: Sequence[Floats]) -> Network:
    """The network with other first connections, each (neurons, inputs + 1) with the biases last."""
    connections = list(network.connections)
    fields = {field.name: field for field in network.fields}
    for index, weights in enumerate(matrices):
        link = replace(connections[index], weights=weights[:, :-1])
        connections[index] = link
        target = fields[link.target]
        fields[link.target] = replace(
            target, threshold=np.asarray(target.external) - weights[:, -1]
        )
    return replace(network, fields=list(fields.values()), connections=connections)
