"""The test bench of a board: supplies, probes and clocks on its headers, and meters.

Time is counted in ticks, or in time constants. Each probe takes one to load, and then its recall
starts:

    latched     CLEAR pulses, and then the PROBE pin of each neuron that is to be on. In a tick the
                amplifiers settle, and the clock rises at 80 % of it.
    continuous  LOAD is high, and the PROBE pins hold the lines at their first voltages.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from crossbar.boards.board import CLEAR, LOAD, Board, BoardNeuron
from crossbar.boards.conditions import SIGNAL_GROUND
from crossbar.boards.netlist import SUBCIRCUIT, Sample, board_lines
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.syntax import wrapped
from crossbar.engines.ngspice.user_models import batch_command
from crossbar.networks.stimulus import Stimulus
from crossbar.numeric import Floats, Ints

CLOCK_RISES = 0.8
_CLOCK_FALLS = 0.9
_CLEARING = (0.0, 0.3)
_SETTING = (0.5, 0.7)
_EDGE = 0.005
_REST = 0.1
"""After a recall, so that its outputs are read before the next probe comes."""
_INSTANCE = "xboard"

Steps = Iterable[tuple[float, float]]
"""The moments from which a source has new volts, and those volts."""


class Bench:
    """Some probes, one after another in one transient.

    Args:
        sweeps: (probes,), how many each runs for, unless the recall is continuous.
    """

    def __init__(self, board: Board, stimulus: Stimulus, sweeps: Ints) -> None:
        self.board = board
        self.stimulus = stimulus
        self.sweeps = sweeps
        self.lengths = board.network.schedule.length(sweeps, stimulus.ticks_per_sweep)
        self._starts = np.cumsum(1 + self.lengths + _REST) - (self.lengths + _REST)
        self._supply = board.conditions.hardware.supply

    def seconds(self, probe: int, ticks: float | Floats) -> Floats:
        """The moments that lie `ticks` into the recall of a probe."""
        return np.asarray((self._starts[probe] + ticks) * self.board.time_unit)

    def node(self, net: str) -> str:
        """What ngspice calls a net of the board."""
        if net == self.board.conditions.power_ground:
            return "0"
        return net.lower() if net in self.board.ports else f"{_INSTANCE}.{net.lower()}"

    def deck(self, sample: Sample, ending: Iterable[str]) -> str:
        """The whole netlist, with the lines that say what to keep or to print."""
        board = self.board
        pins = " ".join(map(self.node, board.ports))
        step = board.time_unit / (20 if board.network.schedule.free_running else 5)
        stop = self.seconds(-1, self.lengths[-1] + _REST)
        # The amperes inside a maker's model have larger rounding errors than our own parts have.
        abstol = 1e-6 if self.board.conditions.hardware.own_models else 1e-10
        return decks.deck(
            self._header(),
            board_lines(board, sample),
            ["\n* The test bench.", f"X{_INSTANCE[1:]} {pins} {SUBCIRCUIT}"],
            self._supplies(),
            self._probe_sources(),
            self._clocks(),
            [f"\n.options method=gear reltol=1e-3 abstol={abstol} chgtol=1e-12"],
            [f".tran {step:.6g} {stop:.10g} 0 {step:.6g}"],
            ending,
        )

    def meters(self) -> Iterator[str]:
        """Lines that print what an exported netlist prints, at the end of each probe."""
        network = self.board.network
        outputs = self.board.neurons[network.spans[network.output]]
        formulas = {}
        for number, neuron in enumerate(outputs, 1):
            formulas[f"out{number}"] = self._state_formula(neuron)
        for number, neuron in enumerate(outputs, 1):
            if neuron.kind != "input":
                sign = "-" if neuron.volts_per_net < 0 else ""
                formulas[f"net{number}"] = sign + self._volts_formula(neuron.net_node)
        if network.restores_probe:
            for number, neuron in enumerate(self.board.neurons[network.spans[network.input]], 1):
                formulas[f"probed{number}"] = self._state_formula(neuron)

        yield "\n* Meters: the outputs in the network's own units, 1 V for a state of 1."
        for label, formula in formulas.items():
            yield f"Bmeter_{label} meter_{label} 0 V = {formula}"
        for probe, length in enumerate(self.lengths):
            end = self.seconds(probe, length)
            for label in formulas:
                yield f".meas tran p{probe + 1}_{label} find v(meter_{label}) at={end:.10g}"

    def _volts_formula(self, net: str) -> str:
        ground = f",{self.node(SIGNAL_GROUND)}" if self._supply.is_single else ""
        return f"v({self.node(net)}{ground})"

    def _state_formula(self, neuron: BoardNeuron) -> str:
        middle = f" + ({neuron.middle:.6g})" if neuron.middle else ""
        return f"{self._volts_formula(neuron.name)}/{neuron.volts_per_state:.6g}{middle}"

    def _header(self) -> Iterator[str]:
        yield f"* Run it with: {batch_command(self.board.conditions.hardware)}"
        yield f"* It prints pP_outK, the final state of output K for probe P of {len(self.sweeps)},"
        yield "* and pP_netK, its net input in volts."
        if self.board.network.restores_probe:
            yield "* pP_probedK is the final state of neuron K of the probed field, which updates."
        yield f"* For a bench of your own, keep all up to the end of the subcircuit {SUBCIRCUIT}."
        yield "* F2_3 is the output of neuron 3 in field 2, F2_3_INV its inverted output, and"
        yield "* F2_3_LINE the line on which its weights meet."

    def _supplies(self) -> Iterator[str]:
        for net, volts in self.board.conditions.supply_volts.items():
            if net in self.board.ports and self.node(net) != "0":
                yield f"V{net} {self.node(net)} 0 {volts + self._supply.signal_ground:g}"

    def _probe_sources(self) -> Iterator[str]:
        yield "* The probes."
        loads = self._starts - 1
        if CLEAR in self.board.ports:
            yield self._pulses(CLEAR, loads, *_CLEARING)
        if LOAD in self.board.ports:
            yield self._pulses(LOAD, loads, 0, 1 - _EDGE)
        for neuron, states in zip(self.board.neurons, self.stimulus.initial.T, strict=True):
            if not neuron.probe:
                continue
            if neuron.kind == "latched":
                yield self._pulses(neuron.probe, loads[states > neuron.middle], *_SETTING)
                continue
            volts = states * neuron.volts_per_net
            if neuron.kind == "input":
                volts = (states - neuron.middle) * neuron.volts_per_state
            steps = zip(loads, volts, strict=True)
            yield self._source(neuron.probe, self.node(SIGNAL_GROUND), 0.0, steps)

    def _clocks(self) -> Iterator[str]:
        clocks = {each.clock: index for index, each in enumerate(self.board.neurons) if each.clock}
        if clocks:
            yield "* The clocks."
        for clock, neuron in clocks.items():
            ticks = [
                start + self.update_ticks(count)[:, neuron]
                for start, count in zip(self._starts, self.sweeps, strict=True)
            ]
            yield self._pulses(clock, np.concatenate(ticks), CLOCK_RISES, _CLOCK_FALLS)

    def update_ticks(self, sweeps: int) -> Ints:
        """(sweeps, neurons): the tick of a recall on which each neuron updates in each sweep."""
        first_ticks = np.arange(sweeps)[:, None] * self.stimulus.ticks_per_sweep
        return first_ticks + self.stimulus.update_ticks[:sweeps]

    def _pulses(self, net: str, ticks: Floats, rise: float, fall: float) -> str:
        """A logic signal that is high between two moments of each of the ticks."""
        low = self._supply.signal_ground - self.board.conditions.logic_volts
        high = self._supply.signal_ground + self.board.conditions.logic_volts
        steps = [step for tick in ticks for step in ((tick + rise, high), (tick + fall, low))]
        return self._source(net, "0", low, steps)

    def _source(self, net: str, ground: str, first: float, steps: Steps) -> str:
        """A source that has its `first` volts until it takes a step.

        The transient starts from an operating point, in which the first probe is being loaded.
        """
        points = [(0.0, first)]
        for moment, volts in steps:
            if moment < _EDGE:
                points = [(0.0, volts)]
            elif volts != points[-1][1]:
                points += [(moment, points[-1][1]), (moment + _EDGE, volts)]
        if len(points) == 1:
            return f"V{net} {self.node(net)} {ground} {points[0][1] + 0.0:.6g}"
        unit = self.board.time_unit
        pairs = [f"{tick * unit:.10g} {volts + 0.0:.6g}" for tick, volts in points]
        return wrapped(f"V{net} {self.node(net)} {ground} PWL", pairs)
