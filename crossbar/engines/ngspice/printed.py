"""Running a whole netlist as `ngspice -b` would, for the values that its `.meas` lines print."""

import re
from functools import partial

from crossbar.engines.ngspice.retries import with_retries
from crossbar.engines.ngspice.session import Aids, NoSolutionError, Session

_ASKED = re.compile(r"(?im)^\.meas\w* \w+ (\w+)")
_PRINTED = re.compile(r"(?m)^(\w+)\s*=\s*([-+]?[\d.]+(?:e[-+]?\d+)?)")


def printed_values(
    netlist: str, mode: str | None, timeout: float, retry: bool
) -> tuple[dict[str, float], tuple[str, ...]]:
    """The value of each `.meas` by its name, and a note if that took a retry."""
    job = partial(_run, netlist, Aids.STEPPING if retry and "\n.dc " in netlist else Aids.ALL)
    with Session(timeout, mode) as session:
        return with_retries(job, session) if retry else (job(session), ())


def _run(netlist: str, aids: Aids, session: Session) -> dict[str, float]:
    session.load(netlist)
    session.set_aids(aids)
    printed = dict(_PRINTED.findall(session.run()))
    names = [name.lower() for name in _ASKED.findall(netlist)]
    for name in names:
        if name not in printed:
            raise NoSolutionError(f"ngspice ended the analysis without a value for {name}")
    return {name: float(printed[name]) for name in names}
