"""Independent pieces of array work on every core. NumPy lets go of the interpreter's lock."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_JUST_UNDER_32_MIB = 31 * 2**20


def cores() -> int:
    """The number of processors that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Have glibc keep the arrays that a kernel frees, and not fault their pages in again.

    It raises its thresholds to the largest block that it has seen freed, up to 32 MiB. The block
    here is never touched, so it costs nothing; those page faults cost a third of a small solve.
    """
    np.empty(_JUST_UNDER_32_MIB, dtype=np.uint8)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """As many threads as BLAS is allowed. A worker process, whose BLAS has one, gets no more."""
    return min([cores(), *(library.num_threads for library in _blas().lib_controllers)])


def threaded(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """The result of `work` on each piece, in order.

    BLAS gets one thread meanwhile, and so does a nested call.
    """
    keep_freed_memory()
    if len(pieces) > 1 and (threads := min(thread_count(), len(pieces))) > 1:
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, pieces))
    return list(map(work, pieces))


def streamed(work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    """The same for any number of pieces, of which only a few are held at one time."""
    keep_freed_memory()
    threads = thread_count()
    if threads == 1:
        yield from map(work, pieces)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        started: deque[Future[R]] = deque()
        for piece in pieces:
            started.append(pool.submit(work, piece))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
