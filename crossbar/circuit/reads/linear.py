"""A layer of linear cells as matrices, which are worked out once and then serve every read.

Values here have a row for each line and a column for each read. The same code runs on NumPy's
arrays and on PyTorch's tensors, through an `ArrayLibrary`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from crossbar.circuit.cell_array import Reads
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.group_reader import GroupReader
from crossbar.circuit.reads.groups import Drive, Summing, TileGroup, groups_of
from crossbar.circuit.reads.library import ArrayLibrary, Values
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.reads.supply import Supply
from crossbar.circuit.reads.transfers import Transfers, solve_groups
from crossbar.circuit.transimpedance import TransimpedanceLayer
from crossbar.numeric import Ints

Gather = Callable[[str, Values], Values]
"""(a source, its volts in the shape of its states) → the layer's input volts, (inputs, reads)."""


def is_linear(layer: LayerCircuit) -> bool:
    """Whether `linear_layer` can stand for it."""
    return isinstance(layer, TransimpedanceLayer) and all(
        path.array.stack.is_linear and not path.is_backward and (path.drivers.polarity == 1).all()
        for path in layer.paths
    )


def linear_layer(layer: LayerCircuit, library: ArrayLibrary, metered: bool) -> "LinearLayer":
    """The layer with all folded that can be. If `metered`, it also gives the drivers' watts."""
    assert isinstance(layer, TransimpedanceLayer)
    drives = {(path.source, path.drivers.dac, path.drivers.bit) for path in layer.paths}
    has_steps = any(path.adc or path.array.is_noisy for path in layer.paths)
    if has_steps or len(drives) > len(layer.sources) or any(each.clamps for each in layer.opamps):
        return GroupedLayer(layer, library, metered)
    return FoldedLayer(layer, library, metered)


class LinearLayer(ABC):
    """What both kinds share.

    Attributes:
        matrices: all that depends on the cells. `read` may be given others, to carry a gradient.
    """

    matrices: list[Values]

    def __init__(self, layer: TransimpedanceLayer, library: ArrayLibrary) -> None:
        self._library = library
        self._volts_per_state = {name: each.volts_per_state for name, each in layer.sources.items()}

    @abstractmethod
    def read(
        self, states: Mapping[str, Values], gather: Gather, reads: Reads, matrices: Sequence[Values]
    ) -> tuple[Values, Values]:
        """The net inputs, (channels, reads), and the watts, (reads,) or 0 if it is not metered.

        Args:
            states: by source, in the shape that `gather` takes.
            reads: which pick the noise.
        """

    @abstractmethod
    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Values]) -> list[Values]:
        """The entries of such matrices that each group adds to; see `GroupReader.matrix`."""

    def driven(self, states: Mapping[str, Values], drive: Drive) -> Values:
        """The drivers' volts, in the shape of the states."""
        volts_per_state = self._volts_per_state[drive.source]
        return self._library.driven(states[drive.source], volts_per_state, drive)

    def _selection(self, indices: Ints) -> Values:
        """A slice where that selects the same, as it copies nothing."""
        if len(indices) and (np.diff(indices) == 1).all():
            return slice(int(indices[0]), int(indices[-1]) + 1)
        return self._library.indices(indices)


class FoldedLayer(LinearLayer):
    """All arrays and amplifiers as weights, where no ADC, rail or noise comes between them.

    It keeps none of the cells, which take four times the memory or more.

    Attributes:
        drives: that of each source.
        matrices: for each of those, (channels, inputs + 1), affine in the layer's input volts.
    """

    def __init__(self, layer: TransimpedanceLayer, library: ArrayLibrary, metered: bool) -> None:
        super().__init__(layer, library)
        summing = Summing(layer)
        groups = groups_of(layer, summing)
        self.drives = list(dict.fromkeys(group.drive for group in groups))
        # The two columns of a pair nearly cancel, so these are summed in double precision.
        folded = {
            drive: np.zeros((layer.channels, layer.sources[drive.source].wiring.shape[1] + 1))
            for drive in self.drives
        }
        folded[self.drives[0]][:, -1] = summing.idle
        self._supplies: dict[Drive, list[tuple[Values, Supply]]] = {each: [] for each in folded}

        def fold(group: TileGroup, transfers: Transfers) -> None:
            folded[group.drive][_entries(group)] += group.to_taps @ transfers.outputs
            if transfers.loads:
                supply = Supply(transfers.loads, library)
                self._supplies[group.drive].append((self._selection(group.inputs), supply))

        solve_groups(groups, metered, library, fold)
        self.matrices = [library.array(folded.pop(drive)) for drive in self.drives]

    def read(
        self, states: Mapping[str, Values], gather: Gather, reads: Reads, matrices: Sequence[Values]
    ) -> tuple[Values, Values]:
        parts = []
        watts = 0.0
        for drive, matrix in zip(self.drives, matrices, strict=True):
            volts = gather(drive.source, self.driven(states, drive))
            parts.append(self._library.affine(matrix, volts))
            for rows, supply in self._supplies[drive]:
                watts = watts + supply.watts(volts[rows])
        return sum(parts[1:], parts[0]), watts

    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Values]) -> list[Values]:
        by_drive = dict(zip(self.drives, matrices, strict=True))
        return [
            by_drive[group.drive][tuple(map(self._library.indices, _entries(group)))]
            for group in groups
        ]


def _entries(group: TileGroup) -> tuple[Ints, ...]:
    """The index of a group's part of a folded matrix."""
    return np.ix_(group.outputs, np.r_[group.inputs, -1])


class GroupedLayer(LinearLayer):
    """A matrix for each group, with the noise, the ADCs and the rails after it.

    Attributes:
        readers: one for each group.
    """

    def __init__(self, layer: TransimpedanceLayer, library: ArrayLibrary, metered: bool) -> None:
        super().__init__(layer, library)
        self._summing = summing = Summing(layer)
        groups = groups_of(layer, summing)
        self.readers: list[GroupReader] = []

        def add_reader(group: TileGroup, transfers: Transfers) -> None:
            self.readers.append(GroupReader(layer, group, transfers, library))

        solve_groups(groups, metered, library, add_reader)
        self.matrices = [reader.matrix for reader in self.readers]
        self._inputs = [self._selection(group.inputs) for group in groups]
        self._outputs = [self._selection(group.outputs) for group in groups]
        self._by_drive: dict[Drive, list[int]] = {}
        for number, group in enumerate(groups):
            self._by_drive.setdefault(group.drive, []).append(number)
        self._idle = library.array(summing.idle[:, None])
        self._leak = library.array(summing.leak[:, None])
        self._limits = None if summing.limits is None else library.array(summing.limits[:, None])

    def read(
        self, states: Mapping[str, Values], gather: Gather, reads: Reads, matrices: Sequence[Values]
    ) -> tuple[Values, Values]:
        outputs = self._library.repeated(self._idle, len(reads))
        watts = 0.0
        for drive, numbers in self._by_drive.items():
            volts = gather(drive.source, self.driven(states, drive))
            for number in numbers:
                on_rows = volts[self._inputs[number]]
                part, its_watts = self.readers[number].read(on_rows, reads, matrices[number])
                self._library.add_to_rows(outputs, self._outputs[number], part)
                watts = watts + its_watts
        return self._with_rails(outputs), watts

    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Values]) -> list[Values]:
        return list(matrices)

    def _with_rails(self, outputs: Values) -> Values:
        """The net inputs, from the outputs of `Summing`."""
        if self._limits is None:
            return outputs
        channels = self._summing.channels
        within = outputs[:channels].clip(-self._limits, self._limits)
        nets = within + self._leak * (outputs[:channels] - within)
        return nets + outputs[channels:] if self._summing.has_feedthrough_outputs else nets


def note_on_drawn_noise(layers: Mapping[str, LinearLayer | SolvedLayer]) -> list[str]:
    """A sentence on those whose later reads have their noise drawn at the taps, if any do."""
    errors = {}
    for name, layer in layers.items():
        readers = layer.readers if isinstance(layer, GroupedLayer) else []
        spreads = [reader.spread for reader in readers if reader.is_noisy]
        if any(spreads):
            errors[name] = max(spread.error for spread in spreads if spread)
    if not errors:
        return []
    which = f"layer {next(iter(errors))}" if len(errors) == 1 else f"{len(errors)} layers"
    return [
        f"After the first reads, the read noise of {which} was drawn for the outputs and not for "
        f"each cell. Its spread was within {max(errors.values()):.1%} of the exact one where that "
        "was checked."
    ]
