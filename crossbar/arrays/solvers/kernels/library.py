"""Loads the fastest build of the kernels that this processor runs, and calls them."""

import ctypes
from concurrent.futures import CancelledError
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.kernels.compiler import COMPILED, Build, builds, compile_missing
from crossbar.errors import ResourceError, SimulationError
from crossbar.threads import STOP_FLAG, keep_freed_memory, thread_count, workers

_THREADS_FROM = 2**13
"""Cells. Fewer are solved in less time than it takes to start a thread."""
_INTERRUPTIBLE_FROM = 2**20
"""Cells. Fewer are solved before anyone could press Ctrl-C."""

Argument = np.ndarray | int | float | ctypes.Structure
"""For a pointer to its values, a `long`, a `double` or a pointer to a structure."""


class _Status(IntEnum):
    """As in `jobs.h`."""

    RUNNING = 0
    OUT_OF_MEMORY = 1
    NOT_CONVERGED = 2


class _Job(ctypes.Structure):
    _fields_ = (
        ("threads", ctypes.c_long),
        ("status", ctypes.POINTER(ctypes.c_int)),
        ("stop", ctypes.POINTER(ctypes.c_int)),
        ("pool", ctypes.c_void_p),
    )


class Pool(NamedTuple):
    """Another library's OpenMP threads. They spin between its calls, so others would crawl.

    Attributes:
        entry: the address of its `GOMP_parallel`.
    """

    entry: int | None
    threads: int


def runnable_builds() -> list[Build]:
    """Those that this processor runs, with the fastest last."""
    # An installed package has them all. A clone whose sources have changed compiles them now.
    try:
        compile_missing(COMPILED, builds())
    except OSError as error:
        raise ResourceError(
            f"the solver's kernels could not be compiled, so install the package again: {error}"
        ) from None
    baseline = load(builds()[0])
    return [build for build in builds() if getattr(baseline, f"runs_{build.name}")()]


def load(build: Build) -> ctypes.CDLL:
    return ctypes.CDLL(str(COMPILED / build.file_name))


@cache
def fastest_library() -> ctypes.CDLL:
    return load(runnable_builds()[-1])


def run_kernel(name: str, *arguments: Argument, cells: int = 0, pool: Pool | None = None) -> None:
    """Call an exported function, which lets go of the interpreter's lock.

    Args:
        arguments: those after its job. Arrays must be contiguous, and of the type that it takes.
        cells: all that it works on. With none, it runs on one thread.
        pool: the threads to run on, whatever the cells.
    """
    stop = STOP_FLAG.get()
    if stop is None and cells >= _INTERRUPTIBLE_FROM:
        # Python hears of Ctrl-C only while its main thread is not in C.
        with workers(1) as thread:
            return thread.submit(run_kernel, name, *arguments, cells=cells, pool=pool).result()
    keep_freed_memory()
    status = ctypes.c_int(_Status.RUNNING)
    entry, threads = pool or Pool(None, thread_count() if cells >= _THREADS_FROM else 1)
    job = _Job(
        threads, ctypes.pointer(status), None if stop is None else ctypes.pointer(stop), entry
    )
    getattr(fastest_library(), name)(job, *map(_for_c, arguments))
    if stop is not None and stop.value:
        raise CancelledError
    if status.value == _Status.OUT_OF_MEMORY:
        raise MemoryError(f"there is not enough memory to solve {cells:,} cells")
    if status.value == _Status.NOT_CONVERGED:
        raise SimulationError("the cell currents did not converge")
    return None


def _for_c(argument: Argument) -> object:
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return ctypes.c_void_p(argument.ctypes.data)
    if isinstance(argument, ctypes.Structure):
        return ctypes.byref(argument)
    return ctypes.c_double(argument) if isinstance(argument, float) else ctypes.c_long(argument)
