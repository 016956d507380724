"""The types of each kernel's arguments, which `ctypes` checks in every call."""

import ctypes
from ctypes import c_double, c_long
from typing import NamedTuple

import numpy as np


class Array(NamedTuple):
    """A pointer to an array's values. NumPy's `ndpointer` checks the same, in twice the time."""

    dtype: type
    is_written: bool = False
    is_optional: bool = False

    def from_param(self, array: object) -> ctypes.c_void_p:
        if array is None and self.is_optional:
            return ctypes.c_void_p()
        if not isinstance(array, np.ndarray) or array.dtype != self.dtype:
            raise TypeError(f"expected an array of {self.dtype.__name__}")
        if not array.flags.c_contiguous:
            raise TypeError("expected a contiguous array")
        if self.is_written and not array.flags.writeable:
            raise TypeError("expected a writeable array")
        return ctypes.c_void_p(array.ctypes.data)


class Structure:
    """A pointer to a structure, whose fields the kernel's caller defines."""

    @staticmethod
    def from_param(structure: object) -> object:
        if not isinstance(structure, ctypes.Structure):
            raise TypeError("expected a structure")
        return ctypes.byref(structure)


def _in_precision(real: type) -> dict[str, tuple[object, ...]]:
    """The kernels that are compiled for both kinds of number, with that kind in their names."""
    given, written = Array(real), Array(real, is_written=True)
    wiring = (Array(np.int32), c_long, Array(np.int32), c_long, c_long)
    patches = (given, c_long, c_long, *wiring)
    dacs = (Array(np.float64), c_long, Structure)
    ladders = (given, given, given, *[c_long] * 4, c_double, c_double, c_long, c_long)
    optional = Array(real, is_optional=True)
    solutions = (given, optional, optional, written)
    kernels = {
        "add_read": (*patches, *dacs, Structure, given, c_long, written),
        "divide": (c_long, c_long, c_long, given, given, written),
        "largest_of_patches": (*patches, Array(np.float64, is_written=True)),
        "march": (*ladders, c_long, *solutions, c_long, written),
        "march_pair": (*ladders, c_long, *solutions, *solutions, written),
        "multiply_patches": (*patches, *dacs, c_long, given, c_long, c_long, written),
        "solve_ladders": (given, given, c_long, c_long, c_long, c_double, written, written),
    }
    return {f"{name}_{real.__name__}": types for name, types in kernels.items()}


_IN = Array(np.float64)
_OUT = Array(np.float64, is_written=True)
_INDICES = Array(np.int64)
_TRAINS = Array(np.int8)

SIGNATURES = {
    **_in_precision(np.float32),
    **_in_precision(np.float64),
    "add_outer": (_OUT, _IN, _IN, c_long, c_long, c_long),
    "behind_ends": (_IN, c_long, c_long, _IN, _OUT),
    "cell_currents": (
        *(Structure, Structure, _IN, _IN, _IN, c_long),
        *(_IN, c_long, c_double, c_double, c_long, _OUT),
    ),
    "copy_float32_weights": (Structure, _TRAINS, c_double, Array(np.float32, is_written=True)),
    "copy_float64_weights": (Structure, _TRAINS, c_double, _OUT),
    "count_slots": (Structure, _IN, _IN, c_long),
    "draw_normals": (c_long, _INDICES, c_long, c_long, Array(np.float32, is_written=True)),
    "draw_trains": (Structure, _IN, _IN, *4 * [c_long], *2 * [Array(np.int8, is_written=True)]),
    "list_whole_steps": (_IN, c_long, *2 * [Array(np.int64, is_written=True)]),
    "pulse_cells": (Structure, _INDICES, _IN, c_long),
    "pulse_coincidences": (Structure, _TRAINS, _TRAINS, c_long),
    "read_paths": (Structure, _IN, c_long, c_long, _OUT, c_long),
    "reduce_arrays": (_IN, c_long, c_long, c_long, c_double, c_double, _OUT),
}
"""By kernel, the arguments after its job. A test compares them with the C prototypes."""
