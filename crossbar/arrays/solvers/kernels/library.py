"""Loads the fastest build of the kernels that this processor runs, and calls them."""

import ctypes
from concurrent.futures import CancelledError
from ctypes import addressof
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossbar.arrays.solvers.kernels.compiler import COMPILED, Build, builds, compile_missing
from crossbar.arrays.solvers.kernels.signatures import SIGNATURES
from crossbar.errors import ResourceError, SimulationError
from crossbar.threads import STOP_FLAG, keep_freed_memory, thread_count, workers

_THREADS_FROM = 2**13
"""Cells. Fewer are solved in less time than it takes to start a thread."""
_INTERRUPTIBLE_FROM = 2**20
"""Cells. Fewer are solved before anyone could press Ctrl-C."""

Argument = np.ndarray | int | float | ctypes.Structure | None


class _Status(IntEnum):
    """As in `jobs.h`."""

    RUNNING = 0
    OUT_OF_MEMORY = 1
    NOT_CONVERGED = 2


class _Job(ctypes.Structure):
    _fields_ = (
        ("threads", ctypes.c_long),
        ("status", ctypes.c_void_p),
        ("stop", ctypes.c_void_p),
        ("pool", ctypes.c_void_p),
    )


class Pool(NamedTuple):
    """Another library's OpenMP threads. They spin between its calls, so others would crawl.

    With threads of its own, a converted convolution takes 1.7 times as long on two cores.

    Attributes:
        entry: the address of its `GOMP_parallel`.
    """

    entry: int | None
    threads: int


def runnable_builds() -> list[Build]:
    """The builds that this processor runs, with the fastest last."""
    # An installed package has them all. A clone whose sources have changed compiles them now.
    try:
        compile_missing(COMPILED, builds())
    except OSError as error:
        raise ResourceError(
            f"the solver's kernels could not be compiled, so install the package again: {error}"
        ) from None
    baseline = load(COMPILED / builds()[0].file_name)
    return [build for build in builds() if getattr(baseline, f"runs_{build.name}")()]


def load(path: Path) -> ctypes.CDLL:
    """One build of the kernels, with the types of their arguments declared."""
    library = ctypes.CDLL(str(path))
    for name, types in SIGNATURES.items():
        kernel = getattr(library, name)
        kernel.argtypes = (_Job, *types)
        kernel.restype = None
    return library


@cache
def fastest_library() -> ctypes.CDLL:
    return load(COMPILED / runnable_builds()[-1].file_name)


def run_kernel(name: str, *arguments: Argument, cells: int = 0, pool: Pool | None = None) -> None:
    """Call a kernel, which releases the GIL. An argument of a wrong type is an `ArgumentError`.

    Args:
        arguments: the kernel's arguments after its job, as `SIGNATURES` lists them.
        cells: how many cells it works on. With none, it runs on one thread.
        pool: the threads to run on, however many cells there are.
    """
    if len(arguments) != len(SIGNATURES[name]):  # ctypes would pass further ones on
        raise TypeError(f"{name} takes {len(SIGNATURES[name])} arguments, not {len(arguments)}")
    stop = STOP_FLAG.get()
    if stop is None and cells >= _INTERRUPTIBLE_FROM:
        # Python hears of Ctrl-C only while its main thread is not in C.
        with workers(1) as thread:
            return thread.submit(run_kernel, name, *arguments, cells=cells, pool=pool).result()
    keep_freed_memory()
    status = ctypes.c_int(_Status.RUNNING)
    entry, threads = pool or (None, thread_count() if cells >= _THREADS_FROM else 1)
    job = _Job(threads, addressof(status), None if stop is None else addressof(stop), entry)
    getattr(fastest_library(), name)(job, *arguments)
    if stop is not None and stop.value:
        raise CancelledError
    if status.value == _Status.OUT_OF_MEMORY:
        raise MemoryError(f"there is not enough memory to solve {cells:,} cells")
    if status.value == _Status.NOT_CONVERGED:
        raise SimulationError("the cell currents did not converge")
    return None
