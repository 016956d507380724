"""A start for Newton's method, with each of a user's op-amps at its own operating point.

ngspice starts with every node at zero. One maker's op-amp usually gets from there to its operating
point, whereas a circuit of many takes minutes, or ends in a false solution.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.session import Aids, NoSolutionError, Session
from crossbar.engines.ngspice.syntax import number
from crossbar.engines.ngspice.user_models import SUPPLIES, definitions, supply_lines
from crossbar.hardware.spec import Hardware

_INSTANCE = re.compile(rf"(X\S+) (\S+) (\S+) {SUPPLIES} (\S+) user_opamp")
_LARGEST_OFFSET = 0.1
"""Volts. A follower whose output is further from its input is in a false solution."""
_FOLLOWER_OPTIONS = (
    "reltol=1e-5 abstol=1e-10",
    "reltol=1e-4 abstol=1e-6",
    "reltol=1e-4 abstol=1e-6 noopiter",
    "reltol=1e-4 abstol=1e-6 noopiter gminsteps=0",
)


class Instance(NamedTuple):
    """A user's op-amp in a netlist: its name and its nodes."""

    name: str
    plus: str
    minus: str
    out: str


def opamp_instances(lines: Iterable[str]) -> list[Instance]:
    """The user's op-amps among the lines of a netlist."""
    return [Instance(*found.groups()) for found in map(_INSTANCE.fullmatch, lines) if found]


def resting_volts(hardware: Hardware, session: Session) -> dict[str, float]:
    """The volts on each node inside the op-amp as a follower of 0 V; none if it does not follow."""
    for options in _FOLLOWER_OPTIONS:
        follower = ["Vin in 0 0", f"Xalone in out {SUPPLIES} out user_opamp", "Rload out 0 1e4"]
        analysis = [f".options {options} itl1=500 itl2=200", ".dc Vin 0 1e-6 1e-6"]
        model = definitions(hardware, ["opamp"])
        session.load(decks.deck(model, supply_lines(hardware.supply), follower, analysis))
        try:
            session.run_from_guess(Aids.ALL, Aids.NONE)
            session.sample(["out"], np.array([1e-6]))
        except NoSolutionError:
            session.restart()
            continue
        volts = session.last_volts()
        if abs(volts["out"]) < _LARGEST_OFFSET:
            inside = [node for node in volts if node.startswith("xalone.")]
            return {node.removeprefix("xalone."): volts[node] for node in inside}
    return {}


def start_lines(
    instances: Iterable[str], volts: Mapping[str, float], hardware: Hardware
) -> list[str]:
    """Lines that start each of the named op-amps with these volts on its inner nodes.

    In a DC or AC analysis, ngspice takes `.ic` as its first guess; a transient needs `uic`.
    `.nodeset` would hold the nodes through 1e10 S, which many models do not converge with.
    """
    negative, positive = hardware.supply.rails
    lines = [f".ic v(vcc)={number(positive)} v(vee)={number(negative)}"]
    for instance in instances:
        lines += [f".ic v({instance}.{node})={number(value)}" for node, value in volts.items()]
    return lines
