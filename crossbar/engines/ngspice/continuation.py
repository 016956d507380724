"""DC solutions of a circuit with users' models, each checked before it is trusted.

Makers' op-amps have solutions that no real part has, and which one ngspice finds depends on where
it comes from. So each input is approached from rest, with all signals at zero, and never from the
input before it. A solution is trusted if every op-amp holds its two inputs together, as the circuit
then has no other. An op-amp at its limit does not, and then a second approach must agree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.runs import Noted, Runs
from crossbar.engines.ngspice.session import Aids, NoSolutionError, Session
from crossbar.engines.ngspice.starts import Instance, opamp_instances, resting_volts, start_lines
from crossbar.engines.ngspice.stimuli import REST, ramped_sources
from crossbar.engines.ngspice.syntax import wrapped
from crossbar.numeric import Bools, Floats, Ints

_COMMON_MODE_ERROR = 2e-3
"""The volts between a working op-amp's inputs that its offset and its gain need not explain."""
_DAMPED = "method=gear maxord=1 chgtol=1e-6 itl4=100"
"""For a transient that stands in for a DC sweep: long steps, in which nothing rings."""
_AGREEMENT = 1e-3
"""Of the swing. Two solutions whose op-amps' outputs are this close are the same one."""


class Approach(NamedTuple):
    """One way from rest to each input.

    Attributes:
        steps: from rest to an input, a power of two.
        is_cold: start as ngspice does, with its aids, which can be slow. Otherwise each op-amp
            starts at its own operating point.
        in_time: as a slow transient, in which capacitors carry the solver over a dead zone.
        note: for a result that needed this, if it costs accuracy.
    """

    steps: int
    options: str = decks.OWN_MODEL_DC_OPTIONS
    is_cold: bool = False
    in_time: bool = False
    note: str = ""


_LOOSE = "reltol=1e-3 vntol=1e-5 abstol=1e-6 gmin=1e-10 rshunt=1e11 itl1=1000 itl2=200"
_STEPS = decks.OWN_MODEL_STEPS
_RETRY_NOTE = f"ngspice converged only on a retry, with .options {_LOOSE}."
APPROACHES = (
    Approach(2),
    Approach(_STEPS),
    Approach(_STEPS, in_time=True),
    Approach(_STEPS, is_cold=True),
    Approach(_STEPS, is_cold=True, in_time=True),
    Approach(4 * _STEPS, _LOOSE, is_cold=True, note=_RETRY_NOTE),
)
"""In order, from the quickest."""


class _Solution(NamedTuple):
    """What one approach found for one input.

    Attributes:
        values: (vectors,), those that were asked for.
        outputs: (op-amps,), volts.
        rest_is_linear: whether every op-amp held its inputs together at the start.
    """

    approach: Approach
    values: Floats
    outputs: Floats
    rest_is_linear: bool


@dataclass(frozen=True, eq=False)
class CheckedSweep:
    """Solves some inputs of one circuit, with the arguments of `DcSweeps.run`."""

    runs: Runs
    elements: Callable[[Ints], Sequence[str]]
    nodes: Sequence[str]
    volts: Floats
    vectors: Sequence[str]

    def solve(self, inputs: Ints, session: Session) -> Noted[Floats]:
        """The values of the vectors, (inputs, vectors). Only doubtful inputs are solved again."""
        trusted: dict[int, _Solution] = {}
        doubtful: dict[int, list[_Solution]] = {index: [] for index in inputs.tolist()}
        cause = ""
        for approach in APPROACHES:
            pending = [index for index in doubtful if index not in trusted]
            try:
                found = list(self._solutions(approach, np.array(pending), session))
            except NoSolutionError as error:
                cause = cause or str(error)
                session.restart()
                continue
            for index, (solution, limiting) in zip(pending, found, strict=True):
                if not limiting or any(self._confirms(solution, each) for each in doubtful[index]):
                    trusted[index] = solution
                    continue
                doubtful[index].append(solution)
                cause = (
                    f"ngspice's solution may be a false one: the op-amp {limiting} does not hold "
                    "its inputs together, and no other start gave the same"
                )
            if len(trusted) == len(inputs):
                solutions = [trusted[index] for index in doubtful]
                notes = {each.approach.note for each in solutions} - {""}
                return np.array([each.values for each in solutions]), tuple(notes)
        raise NoSolutionError(
            f"{cause}. All ways of solving the circuit were tried. Some models have no solution "
            "at their output's limit, so keep the inputs in the calibrated range; else check the "
            "models' pins, mode and supplies, or try another model of the part"
        )

    def _solutions(
        self, approach: Approach, inputs: Ints, session: Session
    ) -> Iterator[tuple[_Solution, str]]:
        """For each input its solution, and the name of any op-amp that is not linear in it."""
        lines = self.elements(inputs)
        opamps = opamp_instances(lines)
        start = [] if approach.is_cold else self._start(opamps, session)
        pins = [node for each in opamps for node in (each.plus, each.minus, each.out)]
        saved = list(dict.fromkeys([*self.vectors, *(node for node in pins if node != "0")]))
        sources = ramped_sources(self.nodes, self.volts[inputs])
        analysis, moments = _analysis(approach, len(inputs))
        session.load(decks.deck(lines, sources, start, analysis, decks.save_lines(saved)))
        if approach.in_time:
            session.run()
        elif approach.is_cold:
            session.run_from_guess(Aids.ALL, Aids.STEPPING)
        else:
            session.run_from_guess(Aids.NONE, Aids.NONE)

        by_name = dict(zip(saved, session.sample(saved, moments).T, strict=True))
        by_name["0"] = np.zeros(len(moments))
        values = np.column_stack([by_name[name] for name in self.vectors])
        pin_volts = np.array([by_name[node] for node in pins]).reshape(-1, 3, len(moments))
        plus, minus, outputs = pin_volts.transpose(1, 2, 0)
        is_limiting = self._is_limiting(plus - minus)
        for point in range(1, len(moments)):
            limiting = np.flatnonzero(is_limiting[point])
            solution = _Solution(approach, values[point], outputs[point], not is_limiting[0].any())
            yield solution, opamps[limiting[0]].name if limiting.size else ""

    def _start(self, opamps: Sequence[Instance], session: Session) -> list[str]:
        hardware = self.runs.models.hardware
        if self.runs.resting_volts is None:
            self.runs.resting_volts = resting_volts(hardware, session) if opamps else {}
        return start_lines([each.name for each in opamps], self.runs.resting_volts, hardware)

    def _is_limiting(self, input_volts: Floats) -> Bools:
        """Whether op-amps with these volts between their inputs are out of their linear range."""
        opamp = self.runs.models.hardware.amplifier_in_use
        linear_range = _COMMON_MODE_ERROR + 3 * opamp.rail / opamp.gain  # a load lowers the gain
        return np.abs(input_volts + opamp.systematic_offset) > linear_range

    def _confirms(self, one: _Solution, other: _Solution) -> bool:
        """Whether two solutions are the same, and not because they share a false start."""
        rail = self.runs.models.hardware.amplifier_in_use.rail
        is_same = np.allclose(one.outputs, other.outputs, rtol=0, atol=_AGREEMENT * rail)
        starts_differ = one.approach.is_cold != other.approach.is_cold
        return is_same and (starts_differ or one.rest_is_linear or other.rest_is_linear)


def _analysis(approach: Approach, inputs: int) -> tuple[list[str], Floats]:
    """The lines that move node `index`, and the points of the first rest and of each input."""
    step = REST / approach.steps
    indices = np.arange(1.0, inputs + 1)
    if not approach.in_time:
        # The first point may be ngspice's guess, so the rest is read a step later.
        lines = ["Vindex index 0 1", f".dc Vindex {REST - step} {inputs} {step}"]
        return [f".options klu {approach.options}", *lines], np.r_[REST, indices]
    # Each input is held for a second, which is long beside any op-amp's settling.
    start = "" if approach.is_cold else " uic"
    corners = [f"{2 * index + held:g} {index:g}" for index in indices for held in (0, 1)]
    return [
        f".options {approach.options} {_DAMPED}",
        wrapped("Vindex index 0 PWL", [f"0 {REST}", f"1 {REST}", *corners]),
        f".tran {2 * step} {2 * inputs + 1.5} 0 {2 * step}{start}",
    ], np.r_[1, 2 * indices + 1]
