"""Independent pieces of array work on every core. NumPy lets go of the interpreter's lock."""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from math import ceil
from threading import Lock
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_THREADED_MULTIPLICATIONS = 2**25
_THREADED_ROWS = 128
"""A smaller product does not repay starting threads."""
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
"""Parameters of `mallopt`, as in glibc's `malloc.h`."""


def cores() -> int:
    """The number of processors that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed arrays, since faulting in new pages doubles the time of a solve.

    The thresholds are the highest that glibc would reach by itself. A user's own are left alone.
    """
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    is_tuned = any(name.startswith(("MALLOC_TRIM", "MALLOC_MMAP")) for name in os.environ)
    is_tuned |= "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if mallopt and not is_tuned and mallopt(_M_MMAP_THRESHOLD, 32 * 2**20):
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """As many threads as BLAS is allowed. A worker process, whose BLAS has one, gets no more."""
    return min([cores(), *(library.num_threads for library in _blas().lib_controllers)])


class SharedSetting:
    """A context that changes a setting of the whole process, and may be used in several threads.

    Where uses overlap, the first makes the change, and only the last to end undoes it.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock = Lock()
        self._users = 0
        self._undoing = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undoing.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undoing.close()


_ONE_BLAS_THREAD = SharedSetting(lambda: _blas().limit(limits=1))

STOP_FLAG: ContextVar[ctypes.c_int | None] = ContextVar("stop_flag", default=None)
"""In one of the `workers`, what is set once their results are no longer wanted."""


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads whose kernels stop at once on an error or Ctrl-C, which only their owner hears."""
    stop = ctypes.c_int(0)
    pool = ThreadPoolExecutor(count, initializer=STOP_FLAG.set, initargs=(stop,))
    try:
        yield pool
    finally:
        stop.value = 1
        pool.shutdown(cancel_futures=True)


def threaded(work: Callable[[T], R], pieces: Sequence[T], in_threads: bool = True) -> list[R]:
    """The result of `work` on each piece, in order.

    BLAS gets one thread meanwhile, and so does a nested call.

    Args:
        in_threads: False keeps a GPU's work in the caller's thread, whose stream keeps it in order.
    """
    keep_freed_memory()
    if in_threads and len(pieces) > 1 and (threads := min(thread_count(), len(pieces))) > 1:
        with _ONE_BLAS_THREAD, workers(threads) as pool:
            return list(pool.map(work, pieces))
    return list(map(work, pieces))


@contextmanager
def streamed(
    work: Callable[[T], R], pieces: Iterable[T], in_threads: bool = True
) -> Iterator[Iterator[R]]:
    """The same for any number of pieces, of which only a few are held at one time."""
    keep_freed_memory()
    pieces = iter(pieces)
    first_two = list(islice(pieces, 2))
    if not in_threads or len(first_two) < 2 or (threads := thread_count()) == 1:
        yield map(work, chain(first_two, pieces))
        return

    def results(pool: ThreadPoolExecutor) -> Iterator[R]:
        started: deque[Future[R]] = deque()
        for piece in chain(first_two, pieces):
            started.append(pool.submit(work, piece))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()

    with _ONE_BLAS_THREAD, workers(threads) as pool:
        yield results(pool)


def threaded_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b. BLAS's own threads would spin afterwards, and halve the speed of the next kernel."""
    if a.size * b.shape[1] < _THREADED_MULTIPLICATIONS or len(a) < _THREADED_ROWS:
        return a @ b
    product = np.empty((len(a), b.shape[1]))
    size = ceil(len(a) / thread_count())
    parts = [slice(start, start + size) for start in range(0, len(a), size)]
    threaded(lambda rows: np.matmul(a[rows], b, out=product[rows]), parts)
    return product
