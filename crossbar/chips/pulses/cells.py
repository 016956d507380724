"""The cells of one array, each with a response of its own. `kernels/pulses.c` changes them."""

import ctypes
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.chips.pulses.response import Response
from crossbar.devices.base import Draws
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Bools, Floats, Ints

Trains = NDArray[np.int8]
"""(slots, lines): whether each line has a pulse in each slot of time, as −1, 0 or 1."""
State = dict[str, Any]
"""What it takes to go on exactly: arrays, plain numbers and text, in dicts and lists."""

_CELL = np.dtype(
    [
        ("state", float),  # its siemens without the write noise
        ("low", float),  # the ends of those
        ("high", float),
        ("gain", float, 2),  # its up and its down step at zero, over the nominal one
        ("slope", float, 2),  # the share of each that it loses for a siemens above zero
        ("life", float),  # the pulses that it still responds to
    ]
)
_CHANGING = ("state", "low", "high", "life")
"""The fields of a `_CELL` that do not follow from the hardware and the seed alone."""
_LEAST_REACH = 1e-9
"""Share of the range by which a cell's ends stay away from zero."""


class _Table(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_long), ("columns", ctypes.c_long), ("values", ctypes.c_void_p))


class _Cells(ctypes.Structure):
    """`pulses` and `g_sum` add up the pulses and the siemens that they met, for up and down."""

    _fields_ = (
        ("cells", ctypes.c_void_p),
        ("g", ctypes.c_void_p),
        ("zero", ctypes.c_double),
        ("step", ctypes.c_double),
        ("step_noise", ctypes.c_double),
        ("write_noise", ctypes.c_double),
        ("tables", _Table * 2),
        ("random", ctypes.c_uint64),
        ("pulses", ctypes.c_double * 2),
        ("g_sum", ctypes.c_double * 2),
        ("train_phases", ctypes.c_long),
    )


class PulsedCells:
    """They start at their lower ends.

    Args:
        die: draws what sets each cell apart from the others.
        occasion: draws the noise of the pulses.

    Attributes:
        g: (rows, columns), the siemens that a read finds. It changes in place.
    """

    def __init__(self, hardware: Hardware, die: Draws, occasion: Draws) -> None:
        self.response = Response(hardware)
        self._pulse = hardware.pulse
        self._occasion = occasion
        self._cells = _drawn(hardware, self.response, die)
        self._is_fixed = np.zeros(self._cells.shape, dtype=bool)
        self.g: Floats = self._cells["low"].copy()
        self._tables = [np.ascontiguousarray(each) for each in self.response.tables or ()]
        self._for_kernel = _Cells(
            zero=self.response.zero,
            step=self.response.step,
            step_noise=self._pulse.step_noise,
            write_noise=self._pulse.write_noise,
            random=int(occasion.generator("pulses").integers(2**63)),
        )
        self._point_at_arrays()

    def _point_at_arrays(self) -> None:
        self._for_kernel.cells = self._cells.ctypes.data
        self._for_kernel.g = self.g.ctypes.data
        for direction, table in enumerate(self._tables):
            self._for_kernel.tables[direction] = _Table(*table.shape, table.ctypes.data)

    def __getstate__(self) -> dict[str, Any]:
        # ctypes refuses to copy a structure with pointers, which must not be shared anyway.
        return vars(self) | {"_for_kernel": bytes(self._for_kernel)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cells = _aligned_cells(self.g.shape)
        self._cells[:] = state["_cells"]
        self._for_kernel = _Cells.from_buffer_copy(state["_for_kernel"])
        self._point_at_arrays()

    def state(self) -> State:
        """A copy of all that pulses change, with their random generator."""
        kernel = self._for_kernel
        return {
            "g": self.g.copy(),
            **{name: self._cells[name].copy() for name in _CHANGING},
            "random": kernel.random,
            "loads": [*kernel.pulses, *kernel.g_sum],
        }

    def restore(self, state: State) -> None:
        """Go on from the `state` of the same cells."""
        kernel = self._for_kernel
        self.g[:] = state["g"]
        for name in _CHANGING:
            self._cells[name] = state[name]
        kernel.random = state["random"]
        kernel.train_phases = 0
        kernel.pulses[:] = state["loads"][:2]
        kernel.g_sum[:] = state["loads"][2:]

    def place(self, g: Floats, with_write_noise: Bools | bool = False) -> None:
        """Put the cells at these siemens, or as near as their ends allow, with no pulses."""
        cells = self._cells
        cells["state"] = np.clip(g, cells["low"], cells["high"])
        sigma = with_write_noise * self._pulse.write_noise * self.response.step
        self.g[:] = np.maximum(cells["state"] + sigma * self._occasion.normal("write noise"), 0)

    def stretch_to(self, g: Floats, which: Bools) -> None:
        """Put some cells at these siemens, and move their ends if that is needed."""
        cells = self._cells
        cells["state"][which] = self.g[which] = g[which]
        cells["low"] = np.minimum(cells["low"], cells["state"])
        cells["high"] = np.maximum(cells["high"], cells["state"])

    def fix(self, which: Bools, g: Floats | float) -> None:
        """Hold some cells at these siemens, whatever pulses they get."""
        self.g[:] = np.where(which, g, self.g)
        self._cells["life"][which] = 0
        self._is_fixed |= which

    @property
    def worn_out(self) -> int:
        """How many have used up their endurance."""
        return int(((self._cells["life"] <= 0) & ~self._is_fixed).sum())

    @property
    def balance_points(self) -> Floats:
        """(rows, columns): the siemens at which each cell's up and down steps are equal.

        A cell that has no such point, or whose law is a table, has the nominal zero.
        """
        cells = self._cells
        gain_up, gain_down = np.moveaxis(cells["gain"], -1, 0)
        loss_up, loss_down = np.moveaxis(cells["gain"] * cells["slope"], -1, 0)
        closing = loss_up - loss_down
        shift = np.divide(gain_up - gain_down, closing, np.zeros(cells.shape), where=closing > 0)
        return np.clip(self.response.zero + shift, cells["low"], cells["high"])

    def pulse(self, places: Ints, amounts: Floats) -> None:
        """Give the cells at these flat indices so many pulses each; negative for down."""
        places = np.ascontiguousarray(places, dtype=np.int64)
        amounts = np.ascontiguousarray(amounts, dtype=float)
        # The kernel checks nothing.
        if places.shape != amounts.shape or ((places < 0) | (places >= self.g.size)).any():
            raise IndexError("each amount needs the place of a cell")
        work = int(np.abs(amounts).sum())
        run_kernel("pulse_cells", self._for_kernel, places, amounts, len(places), cells=work)

    @property
    def address(self) -> int:
        """Where the kernels find these cells."""
        return ctypes.addressof(self._for_kernel)

    @property
    def train_phases(self) -> int:
        """The phases of the kernel's pulse trains since the cells were made or restored."""
        return int(self._for_kernel.train_phases)

    @property
    def loads(self) -> tuple[Floats, Floats]:
        """For up and for down: the pulses so far, and the mean siemens that they met."""
        pulses = np.array(self._for_kernel.pulses)
        return pulses, np.array(self._for_kernel.g_sum) / np.maximum(pulses, 1e-300)


def _drawn(hardware: Hardware, response: Response, die: Draws) -> np.ndarray:
    """The state and the response of each cell, (rows, columns), as a `_CELL`."""
    pulse = hardware.pulse
    cell = hardware.cell

    def spread(sigma: float, name: str) -> Floats | float:
        return sigma * die.normal(name) if sigma else 0.0

    cells = _aligned_cells(die.shape)
    span = cell.g_max - cell.g_min
    gain = 1 + spread(pulse.step_spread, "step")
    asymmetry = pulse.asymmetry * gain + spread(pulse.asymmetry_spread, "asymmetry")
    sides = (("high", cell.g_max, 1), ("low", cell.g_min, -1))
    for direction, (end, nominal, sign) in enumerate(sides):
        reach = np.abs(nominal - response.zero + span * spread(pulse.bound_spread, end))
        cells[end] = np.maximum(response.zero + sign * np.maximum(reach, _LEAST_REACH * span), 0)
        fall: Floats | float = response.falls[direction]
        if pulse.law == "linear":
            fall = np.abs(fall + spread(pulse.fall_spread, f"fall to {end}"))
        cells["slope"][..., direction] = fall / (cells[end] - response.zero)
        cells["gain"][..., direction] = np.abs(gain + sign * asymmetry)
    cells["state"] = cells["low"]
    cells["life"] = (pulse.endurance or np.inf) * np.exp(spread(pulse.endurance_spread, "life"))
    return cells


def _aligned_cells(shape: tuple[int, ...]) -> np.ndarray:
    """A `_CELL` is as long as a line of the cache, so a pulse fetches one line and not two."""
    size = _CELL.itemsize
    room = np.empty((prod(shape) + 1) * size, dtype=np.uint8)
    start = -room.ctypes.data % size
    return room[start : start + prod(shape) * size].view(_CELL).reshape(shape)
