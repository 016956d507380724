"""The linear read as one kernel, for cells that change every few reads while a chip learns.

Nothing that depends on the cells repays much preparing, so `kernels/path_read.c` reads linear cells
in one pass. It draws read noise at the sensors, where one sum gives its spread. Whatever it cannot
do, such as a sensor at its rail, is solved in full.
"""

import ctypes
from collections import defaultdict
from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np

from crossbar.arrays.model import Side
from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.arrays.solvers.marching import EACH_LINE, Resistances, Terminals, solve_arrays
from crossbar.arrays.solvers.modes import Wires
from crossbar.circuit.converters import HALF, Quantiser
from crossbar.circuit.layer import LayerCircuit, SignalPath, Source
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.sums import Terms
from crossbar.numeric import Floats, Ints, random_stream
from crossbar.threads import threaded

_LARGEST_SIGMA = 0.1
"""Beyond this, read noise takes cells to zero, and is no longer normal."""
_LARGEST_RISE = 0.05
"""Of the sensed lines, as a share of the drive. The drawn spread is off by up to as much."""
_CELLS_AT_ONCE = 2**16
"""The march of so many stays in the cache."""


class ChangingLayer:
    """Solves a layer whose arrays of conductances are changed in place between its reads.

    Args:
        solves_noise: never draw the read noise at the sensors.
        metered: whether the drivers' watts are wanted. They double the work of wired arrays.
    """

    def __init__(self, layer: LayerCircuit, solves_noise: bool, metered: bool = True) -> None:
        assert layer.positions == 1
        self._layer = layer
        self._metered = metered
        self._channels = layer.channels
        sums = layer.sums
        passed = 0 * sums.idle if sums.idle_feedthrough is None else sums.idle_feedthrough
        self._idle_sums = np.r_[sums.idle, passed, 0][None]
        self._use_the_kernel(all(_suits_the_kernel(path, solves_noise) for path in layer.paths))

    def _use_the_kernel(self, is_used: bool) -> None:
        self._paths = [
            _Path(path, self._layer.sources[path.source], terms, self._metered)
            for _, (path,), terms in (self._layer.banks if is_used else ())
        ]
        by_source = defaultdict(list)
        alike = defaultdict(list)
        for path in self._paths:
            own = path.description
            by_source[own.source].append(path)
            cells = own.array.g
            # Otherwise the path's matrix is the cells themselves, which it already points to.
            if own.array.has_ir_drop or own.array.cell_stack.small_signal(cells) is not cells:
                alike[own.array.wires, own.sensed].append(path)
        self._by_source = {name: _Paths(paths) for name, paths in by_source.items()}
        self._stacks = [stack for paths in alike.values() for stack in _stacks_of(paths)]
        arrays = (path.description.array for path in self._paths)
        wired_cells = sum(array.g.size for array in arrays if array.has_ir_drop)
        self._repays_threads = wired_cells > _CELLS_AT_ONCE
        self.cells_changed()

    @property
    def generators(self) -> list[int]:
        """The state of each path's read noise in the kernel; none if the kernel is not used."""
        return [path.random for path in self._paths]

    @generators.setter
    def generators(self, states: list[int]) -> None:
        self._use_the_kernel(bool(states))
        for path, state in zip(self._paths, states, strict=True):
            path.random = state

    def cells_changed(self) -> None:
        self._in_full: SolvedLayer | None = None
        self._unsolved = self._stacks

    def read(self, states: Mapping[str, Floats], numbers: Ints) -> tuple[Floats, Floats]:
        """As `SolvedLayer.read`. If it is not `metered`, the watts may be 0."""
        if self._unsolved:
            threaded(_Stack.solve, self._unsolved, self._repays_threads)
            self._unsolved = []
        channels = self._channels
        sums = self._idle_sums.repeat(len(numbers), axis=0)
        has_declined = not self._paths
        for source, paths in self._by_source.items():
            own = np.ascontiguousarray(states[source], dtype=float)
            run_kernel("read_paths", paths, own, *own.shape, sums, channels)
            has_declined |= paths.has_declined
        if has_declined:
            self._in_full = self._in_full or SolvedLayer(self._layer)
            return self._in_full.read(states, numbers)
        volts = self._layer.sums.net_volts(sums[:, :channels], sums[:, channels:-1])
        return volts / self._layer.volts_per_net, sums[:, -1]


def _stacks_of(paths: list["_Path"]) -> list["_Stack"]:
    """For paths that go the same way through like arrays."""
    by_array = defaultdict(list)  # the bits of a serial input share one
    for path in paths:
        by_array[path.description.array.number].append(path)
    arrays = list(by_array.values())
    size = ceil(_CELLS_AT_ONCE / paths[0].description.array.g.size)
    return [_Stack(arrays[start : start + size]) for start in range(0, len(arrays), size)]


class _Stack:
    """Like arrays, each given as its paths, whose matrices are worked out together."""

    def __init__(self, arrays: list[list["_Path"]]) -> None:
        self._arrays = arrays
        self._cells = [paths[0].description.array.g for paths in arrays]

    def solve(self) -> None:
        """Point each path at the matrices of its cells as they now are."""
        first = self._arrays[0][0].description
        metered = self._arrays[0][0].is_metered
        g = first.array.cell_stack.small_signal(np.array(self._cells))
        self._matrices = {"transfer": g}
        if first.array.has_ir_drop:
            self._matrices = _at_the_terminals(g, first.array.wires, first.sensed, metered)
        if first.is_backward:
            self._matrices["transfer"] = self._matrices["transfer"].mT
        for name, stacked in self._matrices.items():
            matrix = _Matrix(stacked[0])
            for paths in self._arrays:
                for path in paths:
                    setattr(path, name, matrix)  # which copies it
                matrix.values += stacked.strides[0]


def _at_the_terminals(g: Floats, wires: Wires, sensed: Side, metered: bool) -> dict[str, Floats]:
    """The matrices of a `_Path` for each of some wired arrays, (arrays, rows, columns)."""
    sides = {"among_sensed": sensed} | ({"among_driven": sensed.opposite} if metered else {})
    volts = [EACH_LINE if side in sides.values() else None for side in Side]
    ohms = Resistances.even(wires.r_row, wires.r_col, 0.0, 0.0)
    transfer, amperes = solve_arrays(g, ohms, Terminals(*volts))
    return {"transfer": transfer} | {name: amperes[side] for name, side in sides.items()}


class _Matrix(ctypes.Structure):
    """A view of an array, which its user must keep alive."""

    _fields_ = (
        ("values", ctypes.c_void_p),
        ("row_step", ctypes.c_long),
        ("column_step", ctypes.c_long),
    )

    def __init__(self, values: Floats) -> None:
        assert values.dtype == float
        super().__init__(values.ctypes.data, *(step // values.itemsize for step in values.strides))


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
        # For each sensed line: its `Terminations`, and the ohms from its cells' currents to the
        # volts of their noise.
        *_fields(ctypes.c_void_p, "v_input r_line r_internal r_output noise_ohms"),
        ("limit", ctypes.c_double),
        ("adc", _Quantiser),
        ("pairs", ctypes.c_long),
        *_fields(ctypes.c_void_p, "pair_line pair_partner pair_gain"),
        ("terms", ctypes.c_long),  # the entries of its `Terms`
        *_fields(ctypes.c_void_p, "term_channel term_line term_drive term_feedthrough"),
        # The siemens from the driven to the sensed lines. A wired array has the admittances
        # within each side too, which are otherwise the sums of those.
        *_fields(_Matrix, "transfer among_driven among_sensed"),
        ("is_metered", ctypes.c_long),
        ("random", ctypes.c_uint64),
    )

    def __init__(self, path: SignalPath, source: Source, terms: Terms, metered: bool) -> None:
        self.description = path
        array = path.array
        drivers = path.drivers
        sensors = path.sensors
        rng = random_stream(array.seed, "read at the TIAs", array.number, path.sensed, drivers.bit)
        super().__init__(
            driven=len(drivers.inputs),
            sensed=len(sensors),
            volts_per_state=source.volts_per_state,
            v_reference=source.v_reference,
            dac=_Quantiser(drivers.dac),
            bit=-1 if drivers.bit is None else drivers.bit,
            limit=sensors.limit,
            adc=_Quantiser(sensors.adc),
            transfer=_Matrix(path.from_driven_lines(array.g)),
            is_metered=metered,
            random=int(rng.integers(2**63)),
        )
        ends = sensors.linear
        self.terms = len(terms.gain)
        gains = path.driver_response.gain if path.driver_response else np.ones(self.driven)
        self._pointed_to = {
            "wiring": source.wiring[0, drivers.inputs].astype(np.int64),
            "polarity": gains.astype(float),
            "v_input": ends.volts,
            "r_line": path.r_sense + ends.r_input,
            "r_internal": ends.r_internal,
            "r_output": ends.r_output,
            "noise_ohms": np.max(array.read_sigma) * np.abs(ends.r_output),
            "term_channel": terms.channel.astype(np.int64),
            "term_line": terms.sensor.astype(np.int64),
            "term_drive": terms.gain,
            "term_feedthrough": 0 * terms.gain if terms.feedthrough is None else terms.feedthrough,
        }
        if sensors.adc and sensors.pairs:
            self.pairs = len(sensors.pairs.line)
            self._pointed_to["pair_line"] = sensors.pairs.line.astype(np.int64)
            self._pointed_to["pair_partner"] = sensors.pairs.partner.astype(np.int64)
            self._pointed_to["pair_gain"] = sensors.pairs.gain.astype(float)
        for name, values in self._pointed_to.items():
            assert values.flags.c_contiguous
            setattr(self, name, values.ctypes.data)


class _Paths(ctypes.Structure):
    """The paths from one source. If any `has_declined` the last reads, their results are void."""

    _fields_ = (
        ("paths", ctypes.POINTER(ctypes.POINTER(_Path))),
        *_fields(ctypes.c_long, "count has_declined"),
    )

    def __init__(self, paths: list[_Path]) -> None:
        pointers = (ctypes.POINTER(_Path) * len(paths))(*map(ctypes.pointer, paths))
        super().__init__(pointers, len(paths))


def _suits_the_kernel(path: SignalPath, solves_noise: bool) -> bool:
    array = path.array
    response = path.driver_response
    if response and (response.rails or response.offset.any()):
        return False
    if path.adc and path.adc.noise:
        return False
    if path.leads_to is not None or path.drivers.r_series or not array.cell_stack.is_linear:
        return False
    if not array.is_noisy:
        return True
    if solves_noise or np.ndim(array.read_sigma) or array.read_sigma >= _LARGEST_SIGMA:
        return False
    # Each cell's noise must reach its sensor as its signal does, and so add to the others'.
    g = path.from_driven_lines(array.g)
    segment = array.wire.r_row if path.is_backward else array.wire.r_col
    r_sensor = float(path.sensors.linear.r_input.max())
    # A line that takes current evenly along its length rises as behind a third of its resistance.
    rise = g.sum(axis=0).mean() * (len(g) * segment / 3 + path.r_sense + r_sensor)
    return bool(rise + g.mean() * array.cell_stack.r_switch <= _LARGEST_RISE)
