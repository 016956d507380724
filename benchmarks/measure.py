"""Timing and peak memory of one piece of work, in a process of its own."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

PATIENCE = 2.0
"""Work is repeated until it has taken this many seconds, or has run MOST_REPEATS times."""
MOST_REPEATS = 31


class Measured(NamedTuple):
    """The median seconds of a piece of work, its answer, and its process's peak memory in bytes.

    `growth` is the part of that memory which the work added to the imports and the inputs.
    """

    seconds: float
    answer: Any
    peak: int
    growth: int


def measure(prepare, *arguments, package=None):
    """Time the function that `prepare(*arguments)` returns. Preparing makes the inputs only.

    Args:
        package: a folder with another version of `crossbar`, to be measured in its place.
    """
    with ProcessPoolExecutor(1, get_context("spawn"), _import_first_from, (package,)) as process:
        return process.submit(_measure, prepare, arguments).result()


def together(*runs):
    """Several measurements of the same work as one."""
    return runs[0]._replace(seconds=median(run.seconds for run in runs))


def _import_first_from(folder):
    if folder:
        assert "crossbar" not in sys.modules
        sys.path.insert(0, str(folder))


def _measure(prepare, arguments):
    work, times = prepare(*arguments), []
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of preparing
    before = _peak()
    while sum(times) < PATIENCE and len(times) < MOST_REPEATS:
        answer = None  # let go of the last one first
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Measured(median(times), answer, _peak(), _peak() - before)


def _peak():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux ru_maxrss is inherited from the parent process.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
