"""Running netlists in child processes, with a time limit and our own reading of the log."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from enum import Enum
from functools import cache
from multiprocessing import Pipe
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from crossbar.engines.base import Progress
from crossbar.engines.ngspice.library import INSTALL, library_path
from crossbar.errors import Advice, InputError, ResourceError, SimulationError
from crossbar.numeric import Floats

T = TypeVar("T")

# A floating node gives plausible numbers and only a "singular matrix" warning.
_FATAL = re.compile(r"singular matrix|too small|aborted|fatal|\berror\b", re.IGNORECASE)
_ASIDE = re.compile(r"note|warning|$", re.IGNORECASE)
_IGNORED_PARAMETER = re.compile(r"unrecognized parameter \((.*?)\)", re.IGNORECASE)
_IGNORED_ELEMENT = re.compile(r"'(.*)' (?:is not a valid|could not be set up).*ignored")
_MODEL_AT_ISSUE = re.compile(r"\.model (?:\S*:)?(\S+)")


class Aids(Enum):
    """What ngspice tries where Newton's method fails, as the arguments of its `optran`.

    Stepping, of gmin and then of the sources, starts afresh and may end in any solution. With
    `ALL`, its default, it at last passes off the end of a 10 µs transient as one, settled or not.
    """

    NONE = "1 0 0 0 0 0"
    STEPPING = "1 1 1 0 0 0"
    ALL = "1 1 1 100n 10u 0"


class UnreadableError(SimulationError):
    """ngspice could not make a circuit of the netlist."""


class IgnoredError(UnreadableError):
    """ngspice would leave a parameter or an element out, and simulate another circuit."""


class NoSolutionError(SimulationError):
    """ngspice took the netlist, but did not converge or crashed. Other options may help."""


class Session:
    """One ngspice process. Each netlist has `timeout` seconds from the moment it is loaded.

    Args:
        mode: ngspice's `ngbehavior`, such as psa, by which it reads other simulators' models.
        library: ngspice's shared library; by default the installed one.

    Attributes:
        rewrite: changes each netlist as it is loaded. A retry sets its options with this.
        netlist: the last one that was given, before that change.
    """

    def __init__(self, timeout: float, mode: str | None = None, library: str | None = None) -> None:
        if mode is not None and not re.fullmatch("[a-z]+", mode):
            raise InputError(f"{mode!r} is no compatibility mode; give one such as psa or hsa")
        self.rewrite: Callable[[str], str] | None = None
        self.netlist = ""
        self._timeout = timeout
        self._mode = mode
        self._deadline = 0.0
        self._library = library or library_path()
        self._folder = TemporaryDirectory(prefix="crossbar-")
        self._killed = False
        self._process_lock = Lock()
        self._start_process()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._end_process()
        self._folder.cleanup()

    def kill(self) -> None:
        """End the process for good. Any thread may call this."""
        with self._process_lock:
            self._killed = True
            self._process.kill()

    def restart(self) -> None:
        """Go on with a fresh process, as a failed run may have crashed or corrupted this one."""
        with self._process_lock:
            if self._killed:
                raise SimulationError("the ngspice process was stopped")
            self._end_process()
            self._start_process()

    def _start_process(self) -> None:
        self._started = False
        self._loaded = False
        self._aids = Aids.ALL
        self._connection, child = Pipe()
        worker = Path(__file__).with_name("worker.py")
        one_thread = {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
        with child:
            self._process = subprocess.Popen(
                [sys.executable, "-P", worker, str(child.fileno()), self._folder.name],
                pass_fds=[child.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | one_thread | {"NGSPICE_LIBRARY_PATH": self._library},
            )

    def _end_process(self) -> None:
        with self._process:
            self._process.kill()
        self._connection.close()

    def load(self, netlist: str) -> None:
        """Replace the circuit, and free what the last one left."""
        self._deadline = time.monotonic() + self._timeout
        if self._loaded:
            for command in ("delete all", "destroy all", "remcirc"):
                self._call("exec_command", command)
        elif self._mode:
            self._call("exec_command", f"set ngbehavior={self._mode}")
        self.netlist = netlist
        self._call("load_circuit", self.rewrite(netlist) if self.rewrite else netlist)
        self._loaded = True
        self._started = False
        self.set_aids(Aids.ALL)

    def run(self, until: float | None = None) -> str:
        """Run the analysis, or go on with it: to its end, or to just past `until` seconds.

        Returns what ngspice printed, such as the results of `.meas` lines.
        """
        if until is not None:
            if self._started:
                self._call("exec_command", "delete all")
            self._call("exec_command", f"stop when time > {until!r}")
        printed = self._call("exec_command", "resume" if self._started else "run")
        self._started = True
        return str(printed)

    def run_from_guess(self, first: Aids, later: Aids) -> None:
        """Run a DC sweep whose first point is only a guess, for the rest to start from.

        Args:
            first, later: the aids for that point, and for all others.
        """
        self.set_aids(first)
        self._call("exec_command", "stop after 1")
        self._call("exec_command", "run")
        self._call("exec_command", "delete all")
        self.set_aids(later)
        self._call("exec_command", "resume")
        self._started = True

    def set_aids(self, aids: Aids) -> None:
        """Choose those for the netlist that is loaded."""
        if aids is not self._aids:
            self._call("exec_command", f"optran {aids.value}")
            self._aids = aids

    def last_volts(self) -> dict[str, float]:
        """The volts on every node that was saved, at the last point of the analysis."""
        return dict(self._call("last_volts"))

    def sample(self, names: Sequence[str], at: Floats) -> Floats:
        """The named vectors, (points, names), at the given times or sweep values."""
        reached, values = self._call("read", list(names), at)
        if not reached.size or reached[-1] < at[-1] or not np.isfinite(values).all():
            raise NoSolutionError(
                "ngspice stopped before the end of the analysis, with no solution"
            )
        return np.asarray(values)

    def vectors(self, names: Sequence[str]) -> tuple[Floats, NDArray[Any]]:
        """Every point of the analysis so far, and the named vectors there, (points, names).

        The points are times, swept volts, or after `.ac` frequencies, at which the values are
        complex. An operating point is the one point 0.
        """
        points, values = self._call("read", list(names), None)
        if not points.size or not np.isfinite(values).all():
            raise NoSolutionError("ngspice ended the analysis with no solution")
        return points, values

    def version(self) -> str:
        """ngspice's version, and whether it has the KLU solver."""
        self._deadline = time.monotonic() + self._timeout
        banner = self._call("exec_command", "version -f")
        found = re.search(r"ngspice-\S+", banner)
        name = found[0] if found else "ngspice"
        return f"{name} with KLU" if "KLU" in banner else f"{name} without KLU"

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(max(self._deadline - time.monotonic(), 0)):
                self.kill()
                raise ResourceError(
                    f"ngspice did not finish a run within {self._timeout:g} s",
                    Advice("; raise {timeout}"),
                    Advice(", or use {engine}", engine="native"),
                )
            result, log = self._connection.recv()
        except (EOFError, OSError):
            raise NoSolutionError("the ngspice process ended unexpectedly") from None
        complaints = [
            line.removeprefix("stderr ").strip() for line in log if line.startswith("stderr ")
        ]
        if _solved_by_gmin_stepping(log):
            complaints = [line for line in complaints if "singular matrix" not in line]
        if fatal := [line for line in complaints if _FATAL.search(line)]:
            if method == "load_circuit":
                details = " ".join([line for line in complaints if not _ASIDE.match(line)][:4])
                raise UnreadableError(f"ngspice cannot read the netlist: {details[:400]}")
            reasons = [
                line for line in complaints if line.startswith("doAnalyses") or line in fatal
            ]
            raise NoSolutionError(f"ngspice found no solution: {reasons[0]}")
        if ignored := _ignored([line.partition(" ")[2].strip() for line in log]):
            raise IgnoredError(f"ngspice would ignore {ignored}")
        if isinstance(result, Exception):
            if "cannot load library" in str(result):
                raise ResourceError(f"ngspice's library {self._library} does not load; ", *INSTALL)
            raise SimulationError(f"ngspice failed: {complaints[-1] if complaints else result}")
        return result


def has_klu() -> bool:
    """Whether ngspice has the KLU solver; False if there is no ngspice that runs."""
    try:
        return _version_of(library_path()).endswith("with KLU")
    except (SimulationError, OSError):
        return False


@cache
def _version_of(library: str) -> str:
    """Asking starts a process, so each library is asked once."""
    with Session(timeout=30, library=library) as session:
        return session.version()


def _solved_by_gmin_stepping(log: Sequence[str]) -> bool:
    """That ends with no added conductance, so a matrix was singular only on the way there."""
    text = "\n".join(log)
    return "gmin stepping completed" in text and "Starting source stepping" not in text


def _ignored(log: Sequence[str]) -> str:
    """In words, the parameters and elements that ngspice says it has left out."""
    found: dict[str, None] = {}
    model = ""
    for line in log:
        if named := _MODEL_AT_ISSUE.match(line):
            model = f" of the .model {named[1]}"
        elif parameter := _IGNORED_PARAMETER.search(line):
            found[f"{parameter[1]}{model}"] = None
        elif element := _IGNORED_ELEMENT.search(line):
            return f"the element {element[1][:80]!r}"
    more = " and more" if len(found) > 8 else ""
    return f"the parameter {', '.join(list(found)[:8])}{more}" if found else ""


def in_parallel(
    jobs: Sequence[Callable[[Session], T]],
    workers: int,
    timeout: float,
    progress: Progress,
    mode: str | None = None,
) -> list[T]:
    """The results of `jobs`, in order. An error or Ctrl-C ends every process at once."""
    idle: SimpleQueue[Session] = SimpleQueue()

    def attend(job: Callable[[Session], T]) -> T:
        session = idle.get()
        try:
            return job(session)
        finally:
            idle.put(session)

    with ExitStack() as stack:
        count = min(workers, len(jobs))
        sessions = [stack.enter_context(Session(timeout, mode)) for _ in range(count)]
        threads = ThreadPoolExecutor(len(sessions))
        stack.callback(threads.shutdown, cancel_futures=True)
        for session in sessions:
            stack.callback(session.kill)
            idle.put(session)
        futures = [threads.submit(attend, job) for job in jobs]
        progress(0, len(jobs))
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            progress(done, len(jobs))
        return [future.result() for future in futures]
