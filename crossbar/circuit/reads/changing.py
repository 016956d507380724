"""A transimpedance layer whose cells change every few reads, as they do while a chip learns.

Nothing that depends on the cells repays much preparing, so `kernels/path_read.c` reads linear cells
in one pass. It draws read noise at the TIAs, where one sum gives its spread. Whatever it cannot do,
such as a TIA at its rail, is solved in full.
"""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.circuit.converters import HALF, Quantiser
from crossbar.circuit.layer import LayerCircuit, Source
from crossbar.circuit.reads.opamps import tia_thevenin
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.reads.transimpedance import Coupling, SummingEquations
from crossbar.circuit.transimpedance import TransimpedanceLayer, TransimpedancePath
from crossbar.numeric import Floats, Ints, random_stream

_LARGEST_SIGMA = 0.1
"""Beyond this, read noise takes cells to zero, and is no longer normal."""
_LARGEST_RISE = 0.05
"""Of the sensed lines, as a share of the drive. The spread at the TIAs is off by up to as much."""


class ChangingLayer:
    """Solves a layer whose arrays of conductances are changed in place between its reads.

    Args:
        solves_noise: never draw the read noise at the TIAs.
    """

    def __init__(self, layer: LayerCircuit, solves_noise: bool) -> None:
        assert isinstance(layer, TransimpedanceLayer) and layer.positions == 1
        self._layer = layer
        summing = SummingEquations(layer.summing)
        self._summing = summing
        self._idle_sums = np.r_[summing.idle_drive, summing.idle_feedthrough, 0][None]
        self._paths: list[_Path] = []
        if all(_suits_the_kernel(path, solves_noise) for path in layer.paths):
            self._paths = self._kernel_paths()
        self.cells_changed()

    def _kernel_paths(self) -> list["_Path"]:
        return [
            _Path(path, self._layer.sources[path.source], coupling)
            for path, coupling in zip(self._layer.paths, self._summing.couplings, strict=True)
        ]

    @property
    def generators(self) -> list[int]:
        """The state of each path's read noise in the kernel; none if the kernel is not used."""
        return [path.random for path in self._paths]

    @generators.setter
    def generators(self, states: list[int]) -> None:
        self._paths = self._kernel_paths() if states else []
        for path, state in zip(self._paths, states, strict=True):
            path.random = state
        self.cells_changed()

    def cells_changed(self) -> None:
        self._in_full: SolvedLayer | None = None
        self._matrices: dict[int, Floats] = {}

    def read(self, states: Mapping[str, Floats], numbers: Ints) -> tuple[Floats, Floats]:
        """As `SolvedLayer.read`."""
        channels = self._layer.channels
        sums = self._idle_sums.repeat(len(numbers), axis=0)
        if self._paths and not self._matrices:
            self._prepare()
        for path in self._paths:
            own = np.ascontiguousarray(states[path.description.source], dtype=float)
            run_kernel("read_path", path, own, *own.shape, sums, channels)
        if not self._paths or any(path.has_declined for path in self._paths):
            self._in_full = self._in_full or SolvedLayer(self._layer)
            return self._in_full.read(states, numbers)
        volts = self._summing.settled(sums[:, :channels], sums[:, channels:-1])
        return volts / self._layer.volts_per_net, sums[:, -1]

    def _prepare(self) -> None:
        """Give each path its matrix: the cells themselves, or a wired array's terminal mesh."""
        equivalents = {}
        for path in self._layer.paths:
            array = path.array
            if array.has_ir_drop:
                equivalents[array.number] = TerminalEquivalent(array.as_read(None))
            else:
                g = path.from_driven_lines(array.stack.small_signal(array.g))
                self._matrices[array.number] = np.ascontiguousarray(g)
        TerminalEquivalent.reduce_together(equivalents.values())
        self._matrices |= {number: each.mesh() for number, each in equivalents.items()}
        for each in self._paths:
            each.matrix = self._matrices[each.description.array.number].ctypes.data


class _Quantiser(ctypes.Structure):
    _fields_ = [(name, ctypes.c_double) for name in ("step", "half", "lowest", "highest")]

    def __init__(self, converter: Quantiser | None) -> None:
        if converter:
            super().__init__(converter.step, HALF, converter.lowest, converter.highest)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Path(ctypes.Structure):
    """A signal path's values, as the kernel takes them."""

    _fields_ = (
        *_fields(ctypes.c_long, "driven sensed"),  # the numbers of lines
        *_fields(ctypes.c_void_p, "wiring polarity"),  # of each driven line
        *_fields(ctypes.c_double, "volts_per_state v_reference"),
        ("dac", _Quantiser),
        ("bit", ctypes.c_long),  # −1 unless the inputs are serial
        # For each sensed line: the source and the ohms that its TIA is to it, the ohms from its
        # current to that TIA's pole, and the ohms from its cells' currents to their noise's volts.
        *_fields(ctypes.c_void_p, "v_input r_line r_to_pole noise_ohms"),
        *_fields(ctypes.c_double, "r_out limit"),
        ("adc", _Quantiser),
        ("pairs", ctypes.c_long),
        *_fields(ctypes.c_void_p, "pair_line pair_partner pair_gain"),
        ("terms", ctypes.c_long),  # the entries of its `Coupling`
        *_fields(ctypes.c_void_p, "term_channel term_line term_drive term_feedthrough"),
        # The cells, (driven, sensed); or the mesh, in which each side starts at some terminal.
        ("matrix", ctypes.c_void_p),
        *_fields(ctypes.c_long, "width first_driven first_sensed"),
        ("random", ctypes.c_uint64),
        ("has_declined", ctypes.c_long),  # its last results are void
    )

    def __init__(self, path: TransimpedancePath, source: Source, coupling: Coupling) -> None:
        self.description = path
        array = path.array
        drivers = path.drivers
        tias = path.tias
        rng = random_stream(array.seed, "read at the TIAs", array.number, path.sensed, drivers.bit)
        super().__init__(
            driven=len(drivers.inputs),
            sensed=len(tias),
            volts_per_state=source.volts_per_state,
            v_reference=source.v_reference,
            dac=_Quantiser(drivers.dac),
            bit=-1 if drivers.bit is None else drivers.bit,
            r_out=tias.opamp.r_out,
            limit=tias.opamp.limit,
            adc=_Quantiser(tias.adc),
            width=len(tias),
            random=int(rng.integers(2**63)),
        )
        if array.has_ir_drop:
            self.width = sum(array.g.shape)
            self.first_driven = path.driven * len(array.g)
            self.first_sensed = path.sensed * len(array.g)
        v_input, r_input = tia_thevenin(tias, np.zeros(len(tias)))
        drive = coupling.drive.tocoo()
        self.terms = drive.nnz
        feedthrough = coupling.feedthrough
        self._pointed_to = {
            "wiring": source.wiring[0, drivers.inputs].astype(np.int64),
            "polarity": drivers.polarity.astype(float),
            "v_input": v_input,
            "r_line": tias.r_series + r_input,
            "r_to_pole": r_input - tias.r_loop,
            "noise_ohms": np.max(array.read_sigma) * tias.r_feedback,
            "term_channel": coupling.channels.start + drive.row.astype(np.int64),
            "term_line": drive.col.astype(np.int64),
            "term_drive": drive.data,
            "term_feedthrough": 0 * drive.data if feedthrough is None else feedthrough.data,
        }
        if tias.adc and tias.pairs:
            self.pairs = len(tias.pairs.line)
            self._pointed_to["pair_line"] = tias.pairs.line.astype(np.int64)
            self._pointed_to["pair_partner"] = tias.pairs.partner.astype(np.int64)
            self._pointed_to["pair_gain"] = tias.pairs.gain.astype(float)
        for name, values in self._pointed_to.items():
            assert values.flags.c_contiguous
            setattr(self, name, values.ctypes.data)


def _suits_the_kernel(path: TransimpedancePath, solves_noise: bool) -> bool:
    array = path.array
    if path.drivers.r_series or not array.stack.is_linear:
        return False
    if not array.is_noisy:
        return True
    if solves_noise or np.ndim(array.read_sigma) or array.read_sigma >= _LARGEST_SIGMA:
        return False
    # Each cell's noise must reach its TIA as its signal does, and so add to the others'.
    g = path.from_driven_lines(array.g)
    segment = array.wire.r_row if path.is_backward else array.wire.r_col
    r_tia = float(path.tias.r_loop.max()) / path.tias.opamp.gain
    # A line that takes current evenly along its length rises as behind a third of its resistance.
    rise = g.sum(axis=0).mean() * (len(g) * segment / 3 + path.r_sense + r_tia)
    return bool(rise + g.mean() * array.stack.r_switch <= _LARGEST_RISE)
