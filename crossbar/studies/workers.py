"""Running cases: here, on the local cores, or on a Dask cluster."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack
from itertools import islice
from typing import Self

from crossbar.engines.base import Progress
from crossbar.errors import Advice, InputError, SimulationError
from crossbar.numeric import require_positive
from crossbar.studies.cluster import RESUME, Cluster
from crossbar.studies.journal import VERSION, Journal
from crossbar.studies.points import BaseStudy, Case, Row
from crossbar.threads import cores

_BATCH_SECONDS = 1.0
"""Cases go to a worker in batches that take about this long."""
_LARGEST_BATCH = 50
_BATCHES_PER_WORKER = 2
"""A short queue keeps memory flat, and lets the batches grow to fit the cases' pace."""
_POLL_SECONDS = 5
"""How often a waiting study looks whether a cluster still has workers."""
_IDLE_SECONDS = 10
"""A local worker process ends after this long without work."""
_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")

_TimedRows = tuple[list[Row], float]
"""A batch's rows, and the seconds that it took."""


class Workers:
    """Where a study's cases run.

    Args:
        count: local processes; by default one for each core. With 1, cases run in this process.
        scheduler: the address of a Dask scheduler to use instead.
    """

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if scheduler and count is not None:
            raise InputError(
                "a Dask cluster has its own workers", Advice("; give {workers} or {scheduler}")
            )
        self._count = cores() if count is None else count
        self._scheduler = scheduler
        require_positive(workers=self._count)
        self._executor: Executor | None = None
        self._cluster: Cluster | None = None
        self._cleanup = ExitStack()
        self._batch_size = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def rows(
        self, study: BaseStudy, cases: Sequence[Case], journal: Journal, progress: Progress
    ) -> list[Row]:
        """A row for each case, in order. Those that the journal has are not run again."""

        def run(pending: list[Case], done: int = 0) -> Iterator[list[Row]]:
            total = done + len(pending)
            progress(done, total)
            if not pending:
                return  # without starting any worker
            for rows in self._run_batches(study, iter(pending)):
                yield rows
                done += len(rows)
                progress(done, total)

        journal.check(run)
        missing = [case for case in cases if journal.get(case) is None]
        for rows in run(missing, done=len(cases) - len(missing)):
            journal.add(rows)
        return [row for row in map(journal.get, cases) if row]

    def _run_batches(self, study: BaseStudy, cases: Iterator[Case]) -> Iterator[list[Row]]:
        """The rows of each batch of cases, in the order in which the batches finish."""
        if self._count == 1 and not self._scheduler:
            for case in cases:
                yield study.run([case])
            return
        if self._executor is None:
            self._executor = self._start_executor()
        running: set[Future[_TimedRows]] = set()
        while True:
            queue_length = _BATCHES_PER_WORKER * self._worker_count()
            while len(running) < queue_length:
                batch = list(islice(cases, self._batch_size))
                if not batch:
                    break
                running.add(self._executor.submit(_timed, study, batch, VERSION))
            if not running:
                return
            finished, running = wait(running, timeout=_POLL_SECONDS, return_when=FIRST_COMPLETED)
            for future in finished:
                rows, seconds = _result_of(future)
                fitting = int(_BATCH_SECONDS * len(rows) / seconds)
                self._batch_size = min(max(fitting, 1), _LARGEST_BATCH)
                yield rows

    def _worker_count(self) -> int:
        """How many batches can run at once. An empty cluster counts as 1, so that work queues."""
        return max(self._cluster.threads(), 1) if self._cluster else self._count

    def _start_executor(self) -> Executor:
        if self._scheduler:
            self._cluster = Cluster(self._scheduler)
            self._cleanup.callback(self._cluster.close)
            return self._cluster.executor
        # Unlike the standard library's pool, loky does not run the user's script again.
        from loky import ProcessPoolExecutor

        environment = dict.fromkeys(_THREAD_LIMITS, "1")
        # It takes 300 MB of growth for a leak, and a case of a deep network needs more than that.
        environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "4e9"
        pool = ProcessPoolExecutor(self._count, timeout=_IDLE_SECONDS, env=environment)
        self._cleanup.callback(pool.shutdown, kill_workers=True)
        return pool


def _result_of(future: Future[_TimedRows]) -> _TimedRows:
    """What a finished batch returned. Any failure becomes an error that says how to resume."""
    try:
        return future.result()
    except CancelledError:
        raise SimulationError(f"the Dask scheduler has gone; {RESUME}") from None
    except Exception as error:
        first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise SimulationError(f"a worker failed ({first_line}); {RESUME}") from error


def _timed(study: BaseStudy, cases: list[Case], version: int) -> _TimedRows:
    """Run a batch on a worker, whose version of the results must be the caller's `version`."""
    if version != VERSION:
        raise SimulationError("it has another release of crossbar-sim, which gives other results")
    start = time.perf_counter()
    rows = study.run(cases)
    return rows, time.perf_counter() - start
