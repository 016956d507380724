"""Max-cut and QUBO on the Hopfield circuit, annealed by noise at the comparators."""

from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from math import ceil, log
from typing import Any, Literal

import networkx as nx
import numpy as np

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.engines.choice import as_engine
from crossbar.engines.native.engine import Native
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network
from crossbar.networks.rules.problems import Qubo, adjacency, cut_network, qubo_matrix, qubo_network
from crossbar.networks.trace import Trace
from crossbar.numeric import Floats, finite, random_stream
from crossbar.studies.compare import compare
from crossbar.studies.comparison import Comparison

CONFIDENCE = 0.99
MAX_UPDATES = 2**26
"""The limit on runs times sweeps times neurons."""
_NATIVE_RUNS = 100
_NGSPICE_RUNS = 8
_ROUNDING = 1e-11
"""Values of the objective are equal if they differ by at most this share of the largest."""


@dataclass(frozen=True)
class Tally:
    """How the algorithm or the circuit did. Only the state that a run ends in counts.

    Attributes:
        best, mean: of the objective over the runs.
        found: the runs that reached the target.
        runs_to_solution: enough runs to reach it with 99 % confidence; None if none did.
        time_to_solution, energy_to_solution: seconds and joules for that many. The algorithm
            is counted as if each of its runs cost what the circuit's do.
    """

    best: float
    mean: float
    found: int
    runs_to_solution: int | None
    time_to_solution: float | None
    energy_to_solution: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """The runs of one problem, from the same starts and with the same noise on both sides.

    Attributes:
        names: the nodes or variables, in the order of an answer.
        objective: from states (..., variables) to the cut, or to xᵀQx.
        known: the best value that is known from elsewhere.
    """

    problem: Literal["maxcut", "qubo"]
    names: list[Hashable]
    objective: Callable[[Floats], Floats]
    comparison: Comparison
    known: float | None = None

    def __repr__(self) -> str:
        return f"<Optimum: {self.problem} of {self.value:g}, ideal {self.ideal.best:g}>"

    @property
    def value(self) -> float:
        """The circuit's best cut, or its lowest xᵀQx."""
        return self.circuit.best

    @property
    def best_run(self) -> int:
        """The index of the circuit's run that gave `value`."""
        return self._index_of_best(self.objective(self.comparison.circuit.outputs))

    @property
    def answer(self) -> list[int]:
        """The state that gave `value`: ±1 for each node, or 0 or 1 for each variable."""
        return self.comparison.circuit.outputs[self.best_run].astype(int).tolist()

    @cached_property
    def target(self) -> float:
        """What counts as a solution: the best value of either side, or the known one."""
        values = [self.objective(trace.outputs) for _, trace, _ in self.comparison.sides]
        known = [] if self.known is None else [self.known]
        candidates = np.concatenate([*values, known])
        return float(self._sense * (self._sense * candidates).max())

    @cached_property
    def ideal(self) -> Tally:
        return self._tally(self.comparison.ideal)

    @cached_property
    def circuit(self) -> Tally:
        return self._tally(self.comparison.circuit)

    @property
    def _sense(self) -> int:
        """1 if the objective is maximised, and −1 if it is minimised."""
        return 1 if self.problem == "maxcut" else -1

    def _index_of_best(self, values: Floats) -> int:
        return int((self._sense * values).argmax())

    def _tally(self, trace: Trace) -> Tally:
        values = self.objective(trace.outputs)
        best = float(values[self._index_of_best(values)])
        mean = float(values.mean())
        on_target = np.abs(values - self.target) <= _ROUNDING * np.abs(values).max()
        found = int(on_target.sum())
        if not found:
            return Tally(best, mean, 0, None, None, None)
        runs = _runs_to_solution(found, len(values))
        cost = self.comparison.cost
        seconds = runs * float(cost.latency.mean())
        joules = runs * float(cost.total_energy.mean())
        return Tally(best, mean, found, runs, seconds, joules)

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar maxcut --json` and `crossbar qubo --json` print."""
        result = self.comparison
        value = int(self.value) if self.value.is_integer() else self.value
        names = [name if isinstance(name, int) else str(name) for name in self.names]
        if self.problem == "maxcut":
            solution = {"cut": value, "partition": self.answer, "nodes": names}
        else:
            solution = {"value": value, "x": self.answer, "variables": names, "bits": self.answer}
        return {
            "engine": result.circuit.engine,
            **solution,
            "target": self.target,
            "runs": len(result.probes),
            "ideal": asdict(self.ideal),
            "circuit": asdict(self.circuit),
            "cost": result.cost.to_dict(),
            "ranges": result.chip.ranges.to_dict(),
            "mapping": result.chip.mapping.to_dict(),
            "notes": result.notes,
            "seed": result.chip.seed,
            "hardware": result.chip.hardware.to_dict(),
        }


def maxcut(
    graph: "nx.Graph[Any]",
    hardware: Hardware | str = "ideal",
    *,
    runs: int | None = None,
    sweeps: int = 100,
    noise: float | None = None,
    known: float | None = None,
    engine: Engine | str = "native",
    seed: int = 0,
    progress: Progress = quiet,
) -> Optimum:
    """Split the nodes in two so that the edges between the halves weigh most.

    Args:
        runs: random starts; by default 100, or 8 in ngspice.
        noise: σ at the comparators in the first sweep, in the units of the weights. It falls
            to 0 in equal steps. By default it is fitted to the weights.
        known: the best value known from elsewhere, which then counts as the solution.

    Example:
        >>> petersen = crossbar.read_graph("models/petersen.txt")
        >>> result = crossbar.maxcut(petersen, runs=20, sweeps=30)
        >>> int(result.value), len(result.answer)
        (12, 10)
    """
    weights = adjacency(graph)

    def cut(spins: Floats) -> Floats:
        return (((spins > 0) @ weights) * (spins < 0)).sum(axis=-1)

    network = cut_network(weights, sweeps, noise)
    comparison = _anneal(network, hardware, runs, engine, seed, progress)
    return Optimum("maxcut", list(graph), cut, comparison, _checked(known))


def qubo(
    q: Qubo,
    hardware: Hardware | str = "ideal",
    *,
    runs: int | None = None,
    sweeps: int = 100,
    noise: float | None = None,
    known: float | None = None,
    engine: Engine | str = "native",
    seed: int = 0,
    progress: Progress = quiet,
) -> Optimum:
    """Find the bits x with the lowest xᵀQx. The other arguments are those of `maxcut`.

    Args:
        q: (variables, variables), symmetric or not; or {(i, j): value}.

    Example:
        >>> result = crossbar.qubo(np.array([[-1, 3], [0, -2]]), runs=10, sweeps=20)
        >>> result.answer, int(result.value)
        ([0, 1], -2)
    """
    matrix, names = qubo_matrix(q)

    def quadratic_form(x: Floats) -> Floats:
        return (x @ matrix * x).sum(axis=-1)

    network = qubo_network(matrix, sweeps, noise)
    comparison = _anneal(network, hardware, runs, engine, seed, progress)
    return Optimum("qubo", names, quadratic_form, comparison, _checked(known))


def _runs_to_solution(found: int, runs: int) -> int:
    """The runs after which the chance that all have missed is at most 1 − `CONFIDENCE`."""
    if found == runs:
        return 1
    miss_rate = 1 - found / runs
    return ceil(log(1 - CONFIDENCE, miss_rate))


def _checked(known: float | None) -> float | None:
    return None if known is None else float(finite(known, "the known value"))


def _anneal(
    network: Network,
    hardware: Hardware | str,
    runs: int | None,
    engine: Engine | str,
    seed: int,
    progress: Progress,
) -> Comparison:
    """Run the algorithm and the circuit from the same random starts."""
    simulator = as_engine(engine)
    if runs is None:
        runs = _NATIVE_RUNS if isinstance(simulator, Native) else _NGSPICE_RUNS
    most = MAX_UPDATES // (network.schedule.sweeps * network.size)
    if not 1 <= runs <= most:
        raise InputError(f"runs must be from 1 to {most} at this size and this many sweeps")
    starts = random_stream(seed, "starts").choice([-1.0, 1.0], (runs, network.size))
    return compare(network, starts, hardware, engine=simulator, seed=seed, progress=progress)
