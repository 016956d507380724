"""What every engine offers, and the one place where what it cannot do is refused."""

from collections.abc import Callable, Set
from dataclasses import KW_ONLY, dataclass
from typing import Protocol

from crossbar.arrays.model import WiredArray
from crossbar.chips.chip import Chip
from crossbar.circuit.circuit import Circuit
from crossbar.circuit.features import Feature, features_of
from crossbar.circuit.timing import load_time
from crossbar.errors import Advice, SimulationError
from crossbar.networks.recall import TIMEOUT
from crossbar.networks.stimulus import Stimulus
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats

Progress = Callable[[int, int], None]
"""Called with (done, total) as work advances."""


def quiet(done: int, total: int) -> None:
    """The progress callback that shows nothing."""


@dataclass(frozen=True, eq=False)
class Waveforms:
    """Voltages in a closed loop while it recalls one probe.

    Attributes:
        time: (moments,), seconds from the start of the recall.
        net: (moments, neurons), outputs of the summing amplifiers; 0 where a neuron has none.
        state: (moments, neurons), the neurons' outputs, which drive the arrays.
        names: each neuron's name in a netlist, such as f2_5. A comparison gives them.
        has_net: for each neuron, whether it has a net input.
    """

    time: Floats
    net: Floats
    state: Floats
    _: KW_ONLY
    names: tuple[str, ...] = ()
    has_net: tuple[bool, ...] = ()

    def columns(self) -> dict[str, Floats]:
        """The times and each node's volts, under headings such as `time_s` and `out_f2_5_V`."""
        names = self.names or [str(number + 1) for number in range(self.state.shape[1])]
        columns = {"time_s": self.time}
        for index, name in enumerate(names):
            if not self.has_net or self.has_net[index]:
                columns[f"net_{name}_V"] = self.net[:, index]
            columns[f"out_{name}_V"] = self.state[:, index]
        return columns


@dataclass(frozen=True, eq=False)
class SolvedArray:
    """What an engine finds for a bare array.

    Attributes:
        outflow: (inputs, terminals), amperes that leave by each row and then each column.
        nodes: volts on the row and on the column at each cell, each (inputs, rows, columns).
    """

    engine: str
    outflow: Floats
    nodes: tuple[Floats, Floats] | None
    notes: tuple[str, ...] = ()


class Engine(Protocol):
    """A circuit simulator."""

    @property
    def name(self) -> str:
        """What results call it."""

    @property
    def supports(self) -> Set[Feature]:
        """All that it models. A circuit with any other feature is refused before it runs."""

    def solve(
        self,
        array: WiredArray,
        volts: Floats,
        floating: Bools,
        nodes: bool,
        progress: Progress = quiet,
    ) -> SolvedArray:
        """Hold a bare array's terminals at `volts`, (inputs, terminals), but for those that float.

        Args:
            nodes: also find the voltages along the lines.
        """

    def recall(self, chip: Chip, stimulus: Stimulus, progress: Progress = quiet) -> Trace:
        """Run every probe through the chip."""

    def waveforms(self, chip: Chip, stimulus: Stimulus, probe: int) -> Waveforms:
        """Run one probe through a closed loop, and keep its voltages."""


def require_support(engine: Engine, circuit: Circuit, in_time: bool = False) -> None:
    """Refuse, by name, a circuit that has features which the engine does not model.

    Args:
        in_time: its waveforms are wanted.
    """
    if circuit.network.schedule.is_loop:
        load_time(circuit)  # refuses, for every engine, amplifiers that are far too slow
    needed = features_of(circuit, in_time)
    missing = [each.value for each in Feature if each in needed and each not in engine.supports]
    if missing:
        remedy: list[str | Advice] = [Advice("; use {engine}", engine="ngspice")]
        if engine.name == "ngspice":
            remedy = ["; use another engine"]
        elif Feature.SLOW_LINES.value in missing:
            pace = "neuron.tau" if circuit.network.schedule.free_running else "clock.period"
            remedy = ["; use ", Advice("{engine}, or ", engine="ngspice"), f"a longer {pace}"]
        raise SimulationError(
            f"the {engine.name} engine does not model {' or '.join(missing)}", *remedy
        )


def time_limit(engine: Engine) -> float:
    """Seconds that any transient may take: the engine's `timeout`, if it has one."""
    return getattr(engine, "timeout", TIMEOUT)
