"""Running a job again with other solver options, where a user's model does not converge."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from crossbar.engines.ngspice.session import NoSolutionError, Session

T = TypeVar("T")

_OPTIONS_LINE = re.compile(r"(?im)^\.options? (.*)$")
_UIC = re.compile(r"(?im)^(\.tran .*) uic$")
_ALWAYS_DROPPED = ("klu", "pivrel")
"""These make ngspice faster, and less sure of its pivots."""


@dataclass(frozen=True)
class Retry:
    """One change to how a netlist is solved.

    Attributes:
        options: in place of the netlist's own values for them.
        drops_uic: start a transient from its operating point, and not from zero. `.ic` lines
            still hold then, but an element's own `ic=` does not.
    """

    options: str
    drops_uic: bool = False

    def __call__(self, netlist: str) -> str:
        """The netlist with this change."""
        replaced = {*_ALWAYS_DROPPED, *(_name(option) for option in self.options.split())}

        def other_options(line: re.Match[str]) -> str:
            kept = [option for option in line[1].split() if _name(option) not in replaced]
            return f".options {' '.join(kept)}" if kept else ""

        title, _, body = _OPTIONS_LINE.sub(other_options, netlist).partition("\n")
        if self.drops_uic:
            body = _UIC.sub(r"\1", body)
        return f"{title}\n.options {self.options}\n{body}"

    @property
    def note(self) -> str:
        """The sentence for a result that needed this."""
        without_uic = ", and without uic" if self.drops_uic else ""
        return f"ngspice converged only on a retry, with .options {self.options}{without_uic}."


_PATIENT = "method=gear reltol=1e-4 vntol=1e-6 abstol=1e-6 chgtol=1e-14 itl1=1000 itl4=100"
_LOOSE = "reltol=1e-3 vntol=1e-5 abstol=1e-3 chgtol=1e-13 itl1=1000 itl4=200 gmin=1e-10"
"""Currents in a macromodel may never settle within rounding. The volts decide the accuracy."""
RETRIES = (
    Retry(_PATIENT),
    Retry(_PATIENT, drops_uic=True),
    Retry(f"method=trap {_LOOSE}"),
    Retry(f"method=gear {_LOOSE} rshunt=1e11"),
    Retry(f"method=gear {_LOOSE} rshunt=1e11", drops_uic=True),
)
"""In order, from those that cost the least accuracy."""


def with_retries(job: Callable[[Session], T], session: Session) -> tuple[T, tuple[str, ...]]:
    """The job's result, and a note if it took a retry. If none converges, that is an error.

    Args:
        job: loads a netlist and runs it. It is called anew for each retry, in a fresh process.
            A netlist that ngspice cannot read, or that runs out of time, is not tried again.
    """
    try:
        return job(session), ()
    except NoSolutionError as error:
        first_error = error
    retries = [each for each in RETRIES if not each.drops_uic or _UIC.search(session.netlist)]
    for retry in retries:
        session.restart()
        session.rewrite = retry
        try:
            return job(session), (retry.note,)
        except NoSolutionError:
            continue
        finally:
            session.rewrite = None
    session.restart()
    raise NoSolutionError(
        *first_error.args,
        f". Nor did {len(retries)} retries with other options converge; check the "
        "models' pins, mode and supplies, or try another model of the part",
    )


def _name(option: str) -> str:
    return option.partition("=")[0].lower()
