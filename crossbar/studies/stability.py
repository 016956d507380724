"""The attractors of a small network and their basins, ideal and on a chip."""

from collections import Counter
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.engines.base import Engine, Progress, quiet
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.networks.energy import energy, energy_rise, has_energy
from crossbar.networks.network import Network
from crossbar.networks.outcomes import at_rest
from crossbar.networks.trace import Trace
from crossbar.networks.transitions import MAX_ENUMERATED, fixed_points, spell
from crossbar.numeric import Floats, counted
from crossbar.studies.compare import compare
from crossbar.studies.comparison import Comparison
from crossbar.studies.subject import network_of


@dataclass(frozen=True)
class Attractor:
    """Where recalls end.

    Attributes:
        states: the fixed point as text; the states of a cycle; or nothing, if the recalls did
            not settle, were unstable or died away.
        ideal_basin, circuit_basin: how many of the probes end there.
    """

    states: tuple[str, ...]
    outcome: str
    energy: float | None
    ideal_basin: int
    circuit_basin: int


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """Every probe that a network can be given, and where it ends.

    Attributes:
        ideal_rise, circuit_rise: the largest rise of the energy in one step of any recall. It is
            0 where the energy is a Lyapunov function, and None if the network has no energy.
    """

    comparison: Comparison
    attractors: list[Attractor]
    ideal_rise: float | None
    circuit_rise: float | None

    def __repr__(self) -> str:
        ends = counted(len(self.attractors), "end")
        return f"<Stability: {ends} of {len(self.comparison.probes)} probes>"

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar stability --json` prints."""
        return {
            "engine": self.comparison.circuit.engine,
            "probes": len(self.comparison.probes),
            "agreement": self.comparison.agreement,
            "ideal_energy_rise": self.ideal_rise,
            "circuit_energy_rise": self.circuit_rise,
            "attractors": [asdict(each) for each in self.attractors],
            "ranges": self.comparison.chip.ranges.to_dict(),
            "mapping": self.comparison.chip.mapping.to_dict(),
            "notes": self.comparison.notes,
        }


def stability(
    network: Network | Chip,
    hardware: Hardware | str | None = None,
    *,
    engine: Engine | str = "native",
    seed: int | None = None,
    progress: Progress = quiet,
) -> Stability:
    """Recall every two-level probe, with the algorithm and with one chip, as `compare` does.

    Example:
        >>> found = crossbar.stability(crossbar.hopfield([[1, -1, 1]]))
        >>> sorted((each.states, each.outcome) for each in found.attractors)
        [(('+-+',), 'stored #1'), (('-+-',), 'inverse #1')]
    """
    probes = _every_probe(network_of(network))
    result = compare(network, probes, hardware, engine=engine, seed=seed, progress=progress)
    ideal_rise = None
    circuit_rise = None
    if has_energy(result.network):
        ideal_rise = float(energy_rise(result.ideal).max())
        circuit_rise = float(energy_rise(result.circuit).max())
    return Stability(result, _attractors(result), ideal_rise, circuit_rise)


def _every_probe(network: Network) -> Floats:
    if not (network.schedule.is_loop and network.schedule.autonomous):
        raise InputError("stability needs a network with feedback, and no noise or stream")
    size = network[network.input].size
    if size > MAX_ENUMERATED or not all(field.activation.two_level for field in network.fields):
        raise InputError(
            f"stability tries every probe, so it needs two-level neurons and at most "
            f"{MAX_ENUMERATED} inputs; for a larger network, compare reports the energy's rises"
        )
    return np.array(list(product((-1.0, 1.0), repeat=size)))


def _attractors(result: Comparison) -> list[Attractor]:
    """Those of both recalls, with the largest basins first."""
    network = result.network
    found: dict[_End, Floats] = {}
    if network.size <= MAX_ENUMERATED:
        # A fixed point that no probe reaches still belongs in the list.
        found = {_End("fixed", (spell(network, each),)): each for each in fixed_points(network)}
    ideal_basins = _basins(result.ideal, found)
    circuit_basins = _basins(result.circuit, found)
    attractors = []
    for end, state in found.items():
        outcome = end.kind
        level = None
        if end.kind == "fixed":
            outcome = str(at_rest(network, state[None])[0])
            level = float(energy(network, state)) if has_energy(network) else None
        attractors.append(
            Attractor(end.states, outcome, level, ideal_basins[end], circuit_basins[end])
        )
    return sorted(
        attractors, key=lambda each: (-each.ideal_basin, -each.circuit_basin, each.states)
    )


class _End(NamedTuple):
    """How a recall ends: `fixed`, `cycle`, `not settled`, `unstable` or `died`; and where."""

    kind: str
    states: tuple[str, ...] = ()


def _basins(trace: Trace, found: dict[_End, Floats]) -> Counter[_End]:
    """How many probes end in each attractor. New ones are added to `found`, with a state."""
    basins: Counter[_End] = Counter()
    for probe in range(len(trace.steps)):
        end = _end(trace, probe)
        found.setdefault(end, trace.last[probe])
        basins[end] += 1
    return basins


def _end(trace: Trace, probe: int) -> _End:
    steps = trace.steps[probe]
    length = trace.periods[probe]
    if trace.died[probe]:
        return _End("died")
    if not length:
        return _End("unstable" if trace.unstable[probe] else "not settled")
    states = [*trace.states[probe, steps + 1 - length : steps], trace.last[probe]]
    cycle = [spell(trace.network, state) for state in states]
    # A cycle is the same wherever it was entered.
    start = cycle.index(min(cycle))
    return _End("fixed" if length == 1 else "cycle", (*cycle[start:], *cycle[:start]))
