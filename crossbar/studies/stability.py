"""The attractors of a small network and their basins, ideal and on a chip."""

from collections import Counter
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.networks.energy import energy, energy_rise, has_energy
from crossbar.networks.network import Network
from crossbar.networks.outcomes import at_rest
from crossbar.networks.schedule import Clocked, OnePass
from crossbar.networks.trace import Trace
from crossbar.networks.transitions import MAX_ENUMERATED, fixed_points, spell
from crossbar.numeric import Floats
from crossbar.studies.compare import Comparison, compare


@dataclass(frozen=True)
class Attractor:
    """Where recalls end.

    Attributes:
        states: the fixed point as text; the states of a cycle; or nothing, if not settled.
        ideal_basin, circuit_basin: how many of the probes end there.
    """

    states: tuple[str, ...]
    outcome: str
    energy: float | None
    ideal_basin: int
    circuit_basin: int


@dataclass(frozen=True, eq=False)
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
            "notes": self.comparison.notes,
        }


def stability(
    network: Network,
    hardware: Hardware | str = "ideal",
    *,
    engine: Engine | str = "native",
    seed: int = 0,
    progress: Progress = quiet,
) -> Stability:
    """Recall every two-level probe, with the algorithm and with one chip."""
    schedule, size = network.schedule, network[network.input].size
    if isinstance(schedule, OnePass) or (isinstance(schedule, Clocked) and not schedule.autonomous):
        raise InputError("stability needs a network with feedback, and no noise or stream")
    if size > MAX_ENUMERATED or not all(field.activation.two_level for field in network.fields):
        raise InputError(
            f"stability tries every probe, so it needs two-level neurons and at most "
            f"{MAX_ENUMERATED} inputs; for a larger network, compare reports the energy's rises"
        )
    probes = np.array(list(product((-1.0, 1.0), repeat=size)))
    result = compare(network, probes, hardware, engine=engine, seed=seed, progress=progress)
    found: dict[tuple[str, ...], Floats] = {}
    if network.size <= MAX_ENUMERATED:
        # A fixed point that no probe reaches still belongs in the list.
        found = {(spell(network, state),): state for state in fixed_points(network)}
    ideal, circuit = (_basins(trace, found) for trace in (result.ideal, result.circuit))
    attractors = [
        Attractor(
            key,
            str(at_rest(network, state[None])[0])
            if len(key) == 1
            else "cycle"
            if key
            else "not settled",
            float(energy(network, state)) if len(key) == 1 and has_energy(network) else None,
            ideal[key],
            circuit[key],
        )
        for key, state in found.items()
    ]
    attractors.sort(key=lambda each: (-each.ideal_basin, -each.circuit_basin, each.states))
    rises = [
        float(energy_rise(t).max()) if has_energy(network) else None
        for t in (result.ideal, result.circuit)
    ]
    return Stability(result, attractors, *rises)


def _basins(trace: Trace, found: dict[tuple[str, ...], Floats]) -> Counter[tuple[str, ...]]:
    """How many probes end in each attractor. New ones are added to `found`, with a state."""
    basins: Counter[tuple[str, ...]] = Counter()
    network = trace.network
    for probe, (steps, length) in enumerate(zip(trace.steps, trace.periods, strict=True)):
        states = [*trace.states[probe, steps + 1 - length : steps], trace.last[probe]]
        cycle = [spell(network, state) for state in states[:length]]
        start = cycle.index(min(cycle)) if cycle else 0
        key = (*cycle[start:], *cycle[:start])
        found.setdefault(key, trace.last[probe])
        basins[key] += 1
    return basins
