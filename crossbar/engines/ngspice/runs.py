"""The ngspice processes of one recall, with the mode and the retries that users' models need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from crossbar.circuit.own_models import BUILT_IN, OwnModels
from crossbar.engines.base import Progress, quiet
from crossbar.engines.ngspice.model_check import naming_unreadable_models
from crossbar.engines.ngspice.retries import with_retries
from crossbar.engines.ngspice.session import Session, in_parallel
from crossbar.engines.ngspice.user_models import compatibility_mode

T = TypeVar("T")
Noted = tuple[T, tuple[str, ...]]
"""A result, and notes on what it took."""


@dataclass(eq=False)
class Runs:
    """Runs jobs in `workers` processes, with `timeout` seconds for each.

    A circuit of built-in parts is never retried: if it fails, looser options would hide a fault.

    Attributes:
        notes: of each retry that a job has needed so far, once.
        session: a process to run all jobs in, so that many small ones need not each start one.
        resting_volts: those inside the user's op-amp at rest, by node, once a job has found them.
    """

    workers: int
    timeout: float
    models: OwnModels = BUILT_IN
    notes: list[str] = field(default_factory=list)
    session: Session | None = None
    resting_volts: dict[str, float] | None = None

    @property
    def mode(self) -> str | None:
        """That in which a `Session` reads the models."""
        return compatibility_mode(self.models.hardware) if self.models else None

    def results(
        self, jobs: Sequence[Callable[[Session], T]], progress: Progress = quiet
    ) -> list[T]:
        """Those of the jobs, in order."""
        if not self.models:
            return self._run(jobs, progress)
        return self.noted_results([partial(with_retries, job) for job in jobs], progress)

    def noted_results(
        self, jobs: Sequence[Callable[[Session], Noted[T]]], progress: Progress = quiet
    ) -> list[T]:
        """The results of jobs that make their own retries, in order."""
        with naming_unreadable_models(self.models.hardware):
            outcomes = self._run(jobs, progress)
        for _, notes in outcomes:
            self.notes += [note for note in notes if note not in self.notes]
        return [result for result, _ in outcomes]

    def _run(self, jobs: Sequence[Callable[[Session], T]], progress: Progress) -> list[T]:
        if self.session:
            return [job(self.session) for job in jobs]
        return in_parallel(jobs, self.workers, self.timeout, progress, self.mode)
