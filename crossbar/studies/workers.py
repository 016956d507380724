"""Running cases: here, on the local cores, or on a Dask cluster."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack
from itertools import islice
from typing import Self

from crossbar.engines.base import Progress
from crossbar.errors import InputError, SimulationError
from crossbar.numeric import require_positive
from crossbar.solvers.threads import cores
from crossbar.studies.cases import Case, Row, Study
from crossbar.studies.cluster import RESUME, Cluster
from crossbar.studies.journal import VERSION, Journal

_BATCH_SECONDS = 1.0
_LARGEST_BATCH = 50


class Workers:
    """Where a study's cases run.

    Args:
        count: local processes; by default one for each core. With 1, cases run in this process.
        scheduler: the address of a Dask scheduler to use instead.
    """

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if scheduler and count is not None:
            raise InputError("a Dask cluster has its own workers; give --workers or --scheduler")
        self._count, self._scheduler = cores() if count is None else count, scheduler
        require_positive(workers=self._count)
        self._executor: Executor | None = None
        self._cluster: Cluster | None = None
        self._stack, self._batch = ExitStack(), 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def rows(
        self, study: Study, cases: Sequence[Case], journal: Journal, progress: Progress
    ) -> list[Row]:
        """A row for each case, in order. Those that the journal has are not run again."""

        def run(some: list[Case], done: int = 0) -> Iterator[list[Row]]:
            total = done + len(some)
            progress(done, total)
            for rows in self._finished(study, iter(some)) if some else ():
                yield rows
                done += len(rows)
                progress(done, total)

        journal.check(run)
        missing = [case for case in cases if journal.get(case) is None]
        for rows in run(missing, len(cases) - len(missing)):
            journal.add(rows)
        return [row for case in cases if (row := journal.get(case))]

    def _finished(self, study: Study, cases: Iterator[Case]) -> Iterator[list[Row]]:
        if self._count == 1 and not self._scheduler:
            yield from (study.run([case]) for case in cases)
            return
        executor, running = self._started(), set[Future[tuple[list[Row], float]]]()
        while True:
            # A short queue keeps memory flat, and lets the batches grow to fit the cases' pace.
            queue_length = 2 * self._width()
            while len(running) < queue_length and (batch := list(islice(cases, self._batch))):
                running.add(executor.submit(_timed, study, batch, VERSION))
            if not running:
                return
            finished, running = wait(running, timeout=5, return_when=FIRST_COMPLETED)
            for future in finished:
                try:
                    rows, seconds = future.result()
                except CancelledError:
                    raise SimulationError(f"the Dask scheduler has gone; {RESUME}") from None
                except Exception as error:
                    reason = f"{type(error).__name__}: {error}".partition("\n")[0]
                    raise SimulationError(f"a worker failed ({reason}); {RESUME}") from error
                self._batch = min(max(int(_BATCH_SECONDS * len(rows) / seconds), 1), _LARGEST_BATCH)
                yield rows

    def _width(self) -> int:
        return max(self._cluster.threads(), 1) if self._cluster else self._count

    def _started(self) -> Executor:
        if self._executor is None and self._scheduler:
            self._cluster = Cluster(self._scheduler)
            self._stack.callback(self._cluster.close)
            self._executor = self._cluster.executor
        elif self._executor is None:
            # Unlike the standard library's pool, loky does not run the user's script again.
            from loky import ProcessPoolExecutor

            single = dict.fromkeys(
                ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"
            )
            self._executor = pool = ProcessPoolExecutor(self._count, timeout=10, env=single)
            self._stack.callback(pool.shutdown, kill_workers=True)
        assert self._executor is not None
        return self._executor


def _timed(study: Study, cases: list[Case], version: int) -> tuple[list[Row], float]:
    if version != VERSION:
        raise SimulationError("it has another release of crossbar-sim, which gives other results")
    start = time.perf_counter()
    return study.run(cases), time.perf_counter() - start
