"""Where a recall ended."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

Kind = Literal[
    "stored", "inverse", "spurious", "settled", "cycle", "not settled", "unstable", "died"
]


@dataclass(frozen=True)
class Outcome:
    """The end of one recall.

    Attributes:
        kind: a `stored` pattern, its `inverse`, another fixed point (`spurious`, or `settled`
            in a network that stores no patterns), a `cycle`, or `not settled`. A continuous loop
            may also be `unstable`, or have `died` if it has lost its signal.
        memory: the index of the stored pattern, for the first two kinds.
        label: that pattern's name.
    """

    kind: Kind
    memory: int | None = None
    label: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.label}".rstrip()


def outcomes(trace: Trace) -> list[Outcome]:
    """The outcome of each probe.

    Example:
        >>> trace = crossbar.recall(crossbar.hopfield([[1, 1, -1, -1]]), [[1, 1, 1, -1]])
        >>> str(crossbar.outcomes(trace)[0])
        'stored #1'
    """
    ends = [Outcome("settled")] * len(trace.steps)
    if _storing(trace.network):  # only then are the inner states needed
        ends = at_rest(trace.network, trace.last)
    for probe in np.flatnonzero(trace.periods != 1):
        ends[probe] = Outcome("cycle" if trace.periods[probe] else "not settled")
    for probe in np.flatnonzero(trace.unstable):
        ends[probe] = Outcome("unstable")
    for probe in np.flatnonzero(trace.died):
        ends[probe] = Outcome("died")
    return ends


def at_rest(network: Network, states: Floats) -> list[Outcome]:
    """The outcomes of ending in `states`, (count, neurons). A pair must match in both fields."""
    fields = _storing(network)
    if not fields:
        return [Outcome("settled")] * len(states)
    by_field = network.by_field(states)
    final = np.hstack([field.activation.as_bipolar(by_field[field.name]) for field in fields])
    stored = np.hstack(
        [field.activation.as_bipolar(np.asarray(field.memories)) for field in fields]
    )
    overlaps = final @ stored.T / final.shape[1]
    if not network.schedule.is_loop:  # only a loop stores a pattern's inverse along with it
        overlaps = np.maximum(overlaps, 0)
    return [_named(row, network.labels) for row in overlaps]


def _storing(network: Network) -> list[Field]:
    """The fields whose states can be compared with stored patterns."""
    return [
        field
        for field in network.updating
        if field.memories is not None and field.activation.two_level
    ]


def _named(overlaps: Floats, labels: tuple[str, ...]) -> Outcome:
    """The outcome of a state, from its overlap with each stored pattern, from −1 to 1."""
    exact_overlaps: dict[Kind, int] = {"stored": 1, "inverse": -1}
    for kind, exact in exact_overlaps.items():
        matches = np.flatnonzero(overlaps == exact)
        if matches.size:
            memory = int(matches[0])
            return Outcome(kind, memory, labels[memory] if labels else f"#{memory + 1}")
    return Outcome("spurious")
