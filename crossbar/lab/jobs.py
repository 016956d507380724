"""Long work, which ends at its next check once no page waits for it any more."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

from crossbar.engines.ngspice.session import Session
from crossbar.errors import CrossbarError

_POLL_SECONDS = 0.1


class AbandonedError(CrossbarError):
    """The page has cancelled its request, or has been reloaded or closed."""


@dataclass(frozen=True)
class Job:
    """The work for one request."""

    is_abandoned: Callable[[], bool]

    def check(self, *_progress: int) -> None:
        """End the work if it has been abandoned. This serves as a `Progress`."""
        if self.is_abandoned():
            raise AbandonedError("it was cancelled")

    @contextmanager
    def ngspice(self, timeout: float) -> Iterator[Session]:
        """A process of this job's own, which is killed if the job is abandoned."""
        finished = Event()

        def watch(session: Session) -> None:
            while not finished.wait(_POLL_SECONDS):
                if self.is_abandoned():
                    session.kill()
                    return

        with Session(timeout) as session:
            watcher = Thread(target=watch, args=[session], daemon=True)
            watcher.start()
            try:
                yield session
            finally:
                finished.set()
                watcher.join()
