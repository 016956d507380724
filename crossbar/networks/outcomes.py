"""Where a recall ended."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.schedule import OnePass
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats

Kind = Literal["stored", "inverse", "spurious", "settled", "cycle", "not settled", "died"]


@dataclass(frozen=True)
class Outcome:
    """The end of one recall.

    Attributes:
        kind: a `stored` pattern, its `inverse`, another fixed point (`spurious`, or `settled`
            in a network that stores no patterns), a `cycle`, `not settled`, or `died` if a
            continuous loop has lost its signal.
        memory: the index of the stored pattern, for the first two kinds.
        label: that pattern's name.
    """

    kind: Kind
    memory: int | None = None
    label: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.label}".rstrip()


def outcomes(trace: Trace) -> list[Outcome]:
    """The outcome of each probe."""
    ends = [Outcome("settled")] * len(trace.steps)
    if _storing(trace.network):  # only then are the inner states needed
        ends = at_rest(trace.network, trace.last)
    for probe in np.flatnonzero(trace.periods != 1):
        ends[probe] = Outcome("cycle" if trace.periods[probe] else "not settled")
    for probe in np.flatnonzero(trace.died):
        ends[probe] = Outcome("died")
    return ends


def at_rest(network: Network, states: Floats) -> list[Outcome]:
    """The outcomes of ending in `states`, (count, neurons). A pair must match in both fields."""
    if not (fields := _storing(network)):
        return [Outcome("settled")] * len(states)
    final = np.hstack([f.activation.holding(states[:, network.spans[f.name]]) for f in fields])
    stored = np.hstack([f.activation.holding(np.asarray(f.memories)) for f in fields])
    overlap = final @ stored.T / final.shape[1]
    if isinstance(network.schedule, OnePass):
        overlap = np.maximum(overlap, 0)
    return [_named(row, network.labels) for row in overlap]


def _storing(network: Network) -> list[Field]:
    return [f for f in network.updating if f.memories is not None and f.activation.two_level]


def _named(overlap: np.ndarray, labels: tuple[str, ...]) -> Outcome:
    matches: dict[Kind, int] = {"stored": 1, "inverse": -1}
    for kind, value in matches.items():
        for memory in np.flatnonzero(overlap == value).tolist():
            return Outcome(kind, memory, labels[memory] if labels else f"#{memory + 1}")
    return Outcome("spurious")
