"""A layer of linear cells as matrices, which are worked out once and then serve every read.

Values here have a row for each line and a column for each read. The same code runs on NumPy's
arrays and on PyTorch's tensors, through an `ArrayLibrary`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csc_array

from crossbar.circuit.cell_array import Reads
from crossbar.circuit.drivers import DriverResponse
from crossbar.circuit.layer import LayerCircuit, SignalPath
from crossbar.circuit.rails import Rails
from crossbar.circuit.reads.group_reader import GroupReader
from crossbar.circuit.reads.groups import Drive, Feed, Summing, TileGroup, groups_of, spans_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.power import ArrayPower
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.reads.transfers import Transfers, has_resistive_lines, solve_groups
from crossbar.circuit.scaler import InputScaler
from crossbar.numeric import Ints
from crossbar.tensors import Array, namespace

Gather = Callable[[str, Array], Array]
"""(a source, its volts in the shape of its states) → the layer's input volts, (inputs, reads)."""


_MOST_METERED_ROWS = 4096
"""The power of wired arrays that share sensors takes a square matrix over all their rows."""


def is_linear(layer: LayerCircuit, metered: bool) -> bool:
    """Whether `linear_layer` can stand for it."""
    for bank in layer.stacked_banks:
        rows = sum(path.drivers.inputs.size for path in bank.paths)
        if metered and bank.is_shared and rows > _MOST_METERED_ROWS and has_resistive_lines(bank):
            return False
    return all(path.array.cell_stack.is_linear and not path.is_backward for path in layer.stacks)


def linear_layer(layer: LayerCircuit, library: ArrayLibrary, metered: bool) -> "LinearLayer":
    """The layer with as few matrices as it can have. If `metered`, it also gives its watts."""
    has_bits = len(set(map(Drive.of, layer.stacks))) > len(layer.sources)
    if has_bits or layer.sums.rails or any(map(_bends, layer.stacks)):
        return GroupedLayer(layer, library, metered)
    return FoldedLayer(layer, library, metered)


def _bends(path: SignalPath) -> bool:
    """Whether anything after its DACs keeps it from being one fixed matrix."""
    drivers_have_rails = path.driver_response and path.driver_response.rails
    return bool(
        path.adc or path.array.is_noisy or drivers_have_rails or path.sensors.limit < np.inf
    )


class _RowEncoder:
    """Makes the volts on one group's rows from those of the layer's inputs."""

    def __init__(self, group: TileGroup, library: ArrayLibrary) -> None:
        self._library = library
        self._feeds = [
            (drive, library.selection(inputs), response and self._as_columns(response))
            for drive, inputs, response in group.feeds
        ]

    @staticmethod
    def encode(
        encoders: Sequence["_RowEncoder"], inputs: Mapping[Drive, Array], library: ArrayLibrary
    ) -> Iterator[Array]:
        """Each encoder's volts, (rows, reads), for those of each drive, (inputs, reads)."""
        feeds = [feed for encoder in encoders for feed in encoder._feeds]
        selected = {
            drive: library.selected(volts, [rows for own, rows, _ in feeds if own == drive])
            for drive, volts in inputs.items()
        }
        for encoder in encoders:
            parts = []
            for drive, _, response in encoder._feeds:
                volts = next(selected[drive])
                parts.append(response(library.written_out(volts)) if response else volts)
            if len(parts) > 1:
                parts = list(map(library.written_out, parts))
            yield namespace(parts[0]).concat(parts) if len(parts) > 1 else parts[0]

    def _as_columns(self, response: DriverResponse) -> DriverResponse:
        gain, offset, rails = response
        array = self._library.array
        return DriverResponse(
            array(gain[:, None]), array(offset[:, None]), _as_columns(rails, self._library)
        )


def _as_columns(rails: Rails | None, library: ArrayLibrary) -> Rails | None:
    return rails and Rails(*(library.array(values[:, None]) for values in rails))


class LinearLayer(ABC):
    """A layer of linear cells that is read by matrix products.

    Attributes:
        matrices: all that depends on the cells. `read` may be given others, to carry a gradient.
    """

    matrices: list[Array]

    def __init__(self, layer: LayerCircuit, library: ArrayLibrary) -> None:
        self._library = library
        self._volts_per_state = {
            name: library.exact.array(np.array([source.volts_per_state]))
            for name, source in layer.sources.items()
        }
        self._v_reference = layer.v_reference

    @abstractmethod
    def read(
        self,
        states: Mapping[str, Array],
        gather: Gather,
        reads: Reads,
        matrices: Sequence[Array],
        scales: Array = 1.0,
    ) -> tuple[Array, Array]:
        """The net inputs, (channels, reads), and the watts, (reads,) or 0 if it is not metered.

        Args:
            states: by source, in the shape that `gather` takes.
            reads: which pick the noise.
            scales: (reads,), that divide states which are (inputs, reads) already.
        """

    def scaled_read(
        self,
        inputs: Mapping[str, Array],
        scaler: InputScaler,
        reads: Reads,
        matrices: Sequence[Array],
    ) -> tuple[Array, Array]:
        """What `read` gives, through a scaler. A gradient takes each read's scale as a constant.

        Args:
            inputs: by source, the states at the layer's inputs, (inputs, reads), or `Gathered`.
        """
        library = self._library
        scales = scaler.scales(
            library.largest(states) * (self._volts_per_state[name] / self._v_reference)
            for name, states in inputs.items()
        )
        nets, watts = self.read(inputs, lambda _, volts: volts, reads, matrices, scales)
        return (nets - scaler.zero[:, None]) * library.cast(scales), watts

    @abstractmethod
    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Array]) -> list[Array]:
        """The gradient for each group's `GroupReader.matrix`, from those for its own `matrices`."""

    def driven(self, states: Mapping[str, Array], drive: Drive, scales: Array = 1.0) -> Array:
        """The drivers' volts, in the shape of the states."""
        volts_per_state = self._volts_per_state[drive.source] / scales
        return self._library.driven(states[drive.source], volts_per_state, drive)


class FoldedLayer(LinearLayer):
    """All arrays and amplifiers as weights, where no ADC, rail or noise comes between them.

    It keeps none of the cells, which take four times the memory or more.

    Attributes:
        drives: that of each source.
        matrices: for each of those, (channels, inputs + 1), affine in the layer's input volts.
    """

    def __init__(self, layer: LayerCircuit, library: ArrayLibrary, metered: bool) -> None:
        super().__init__(layer, library)
        summing = Summing(layer)
        groups = groups_of(layer, summing)
        self.drives = list(dict.fromkeys(map(Drive.of, layer.stacks)))
        widths = {name: source.wiring.shape[1] + 1 for name, source in layer.sources.items()}
        folded = {
            drive: library.repeated(
                library.array(np.zeros((layer.channels, 1))), widths[drive.source]
            )
            for drive in self.drives
        }
        constant = folded[self.drives[0]][:, -1]
        constant += library.array(summing.idle)
        self._powers: list[tuple[_RowEncoder, ArrayPower]] = []

        def fold(group: TileGroup, transfers: Transfers) -> None:
            by_row = transfers.outputs(group.to_adc_inputs, library)
            constant[library.selection(group.outputs)] += by_row[:, -1]
            spans = spans_of(len(feed.inputs) for feed in group.feeds)
            for feed, rows in zip(group.feeds, spans, strict=True):
                part = by_row[:, rows]
                inputs, to_inputs = _by_input(feed)
                if to_inputs is not None:
                    part = library.sparse(to_inputs)(part.T).T
                folded[feed.drive][_entries(group.outputs, inputs, library)] += part
            if transfers.loads:
                self._powers.append(
                    (
                        _RowEncoder(group, library),
                        ArrayPower(transfers.loads, group.pulses, library),
                    )
                )

        solve_groups(groups, metered, library, fold, layer.solved)
        self.matrices = list(folded.values())

    def read(
        self,
        states: Mapping[str, Array],
        gather: Gather,
        reads: Reads,
        matrices: Sequence[Array],
        scales: Array = 1.0,
    ) -> tuple[Array, Array]:
        inputs = {
            drive: gather(drive.source, self.driven(states, drive, scales)) for drive in self.drives
        }
        parts = list(map(self._library.affine, matrices, inputs.values()))
        watts = 0.0
        if self._powers:
            encoders, powers = zip(*self._powers, strict=True)
            watts = sum(
                map(ArrayPower.watts, powers, _RowEncoder.encode(encoders, inputs, self._library))
            )
        return sum(parts[1:], parts[0]), watts

    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Array]) -> list[Array]:
        library = self._library
        by_drive = dict(zip(self.drives, matrices, strict=True))
        parts = []
        for group in groups:
            by_row = []
            for feed in group.feeds:
                inputs, to_inputs = _by_input(feed)
                part = by_drive[feed.drive][_entries(group.outputs, inputs, library)]
                if to_inputs is not None:
                    part = library.sparse(to_inputs.T.tocsc())(part.T).T
                by_row.append(part)
            constant = matrices[0][library.selection(group.outputs), -1:]
            parts.append(namespace(constant).concat([*by_row, constant], axis=1))
        return parts


def _by_input(feed: Feed) -> tuple[Ints, csc_array | None]:
    """The inputs that drive some rows, then −1 for the constant; and the volts, (those, rows).

    If each row simply has the volts of an input of its own, they are the rows' inputs and None.
    """
    inputs, input_of_row = np.unique(feed.inputs, return_inverse=True)
    rows = np.arange(len(feed.inputs))
    if feed.response:
        volts = np.r_[feed.response.gain, feed.response.offset]
    elif len(inputs) < len(rows):
        volts = np.repeat([1.0, 0.0], len(rows))
    else:
        return feed.inputs, None
    entries = (np.r_[input_of_row, np.full(len(rows), len(inputs))], np.r_[rows, rows])
    return np.r_[inputs, -1], csc_array((volts, entries))


def _entries(rows: Ints, columns: Ints, library: ArrayLibrary) -> tuple[Array, Array]:
    """The index of a matrix's entries in those rows and columns."""
    down, across = library.selection(rows), library.selection(columns)
    if isinstance(down, slice) or isinstance(across, slice):
        return down, across
    return down[:, None], across


class GroupedLayer(LinearLayer):
    """A matrix for each group, with the noise, the ADCs and the rails after it.

    Attributes:
        readers: one for each group.
    """

    def __init__(self, layer: LayerCircuit, library: ArrayLibrary, metered: bool) -> None:
        super().__init__(layer, library)
        self._summing = summing = Summing(layer)
        groups = groups_of(layer, summing)
        self.readers: list[GroupReader] = []

        def add_reader(group: TileGroup, transfers: Transfers) -> None:
            self.readers.append(GroupReader(layer, group, transfers, library))

        solve_groups(groups, metered, library, add_reader, layer.solved)
        self.matrices = [reader.matrix for reader in self.readers]
        self._encoders = [_RowEncoder(group, library) for group in groups]
        self._by_drives: dict[frozenset[Drive], list[int]] = {}
        for number, group in enumerate(groups):
            self._by_drives.setdefault(frozenset(feed.drive for feed in group.feeds), []).append(
                number
            )
        self._idle = library.array(summing.idle[:, None])
        self._rails = _as_columns(summing.rails, library)

    def read(
        self,
        states: Mapping[str, Array],
        gather: Gather,
        reads: Reads,
        matrices: Sequence[Array],
        scales: Array = 1.0,
    ) -> tuple[Array, Array]:
        outputs = self._library.repeated(self._idle, len(reads))
        watts = 0.0
        for drives, numbers in self._by_drives.items():
            inputs = {
                drive: gather(drive.source, self.driven(states, drive, scales)) for drive in drives
            }
            encoders = [self._encoders[number] for number in numbers]
            on_rows = _RowEncoder.encode(encoders, inputs, self._library)
            for number, volts in zip(numbers, on_rows, strict=True):
                watts = watts + self.readers[number].add_reads(
                    outputs, volts, reads, matrices[number]
                )
        return self._with_rails(outputs), watts

    def parts_of(self, groups: Sequence[TileGroup], matrices: Sequence[Array]) -> list[Array]:
        return list(matrices)

    def _with_rails(self, outputs: Array) -> Array:
        """The net inputs, from the outputs of `Summing`."""
        if self._rails is None:
            return outputs
        channels = self._summing.channels
        nets = self._rails(outputs[:channels])
        return nets + outputs[channels:] if self._summing.has_feedthrough_outputs else nets


def note_on_drawn_noise(layers: Mapping[str, LinearLayer | SolvedLayer]) -> list[str]:
    """A sentence on those whose later reads have their noise drawn at the ADC inputs, if any do."""
    errors = {}
    for name, layer in layers.items():
        readers = layer.readers if isinstance(layer, GroupedLayer) else []
        noise_models = [reader.noise_model for reader in readers if reader.is_noisy]
        if any(noise_models):
            errors[name] = max(noise_model.error for noise_model in noise_models if noise_model)
    if not errors:
        return []
    which = f"layer {next(iter(errors))}" if len(errors) == 1 else f"{len(errors)} layers"
    return [
        f"After the first reads, the read noise of {which} was drawn for the outputs and not for "
        f"each cell. Its spread was within {max(errors.values()):.1%} of the exact one where that "
        "was checked."
    ]
