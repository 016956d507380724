"""The phase margin of each op-amp on a board, from its loop gain in ngspice.

Each stage is simulated alone, with the board's own op-amp model, its output at the signal ground,
stray capacitance at its input, and an oscilloscope's probe on its output.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossbar.boards import catalogue
from crossbar.boards.board import Board, Component
from crossbar.boards.loading import resistors_on
from crossbar.boards.models import model_lines
from crossbar.boards.neurons import STRAY_FARADS
from crossbar.engines.ngspice import decks
from crossbar.engines.ngspice.retries import with_retries
from crossbar.engines.ngspice.session import Aids, Session
from crossbar.engines.ngspice.starts import resting_volts, start_lines
from crossbar.numeric import Floats

LOAD_FARADS = 50e-12
_SHORT = 1e-3
_OPEN = 1e12
_FEEDBACK_ROLES = ("feedback", "inverter feedback")
_COMPENSATION_ROLES = ("compensation", "inverter compensation")


class Stage(NamedTuple):
    """What one op-amp has round it, in ohms and farads."""

    r_input: float
    r_feedback: float
    c_feedback: float
    r_load: float


class PhaseMargin(NamedTuple):
    """Degrees, at the hertz where the loop gain is 1; None if it never is."""

    part: str
    role: str
    degrees: float | None
    crossover: float | None


def phase_margins(board: Board, session: Session) -> list[PhaseMargin]:
    """Those of all op-amps in use, with the smallest first."""
    opamps = [
        part
        for part in board.components
        if part.package is catalogue.OPAMP and part.role != "spare"
    ]
    stages = {part: _stage(board, part) for part in opamps}
    hardware = board.conditions.hardware
    start = []
    if hardware.opamp.model:
        start = start_lines(["Xopamp.Xpart"], resting_volts(hardware, session), hardware)
    by_stage = {
        stage: _margin(*with_retries(partial(_loop_gain, board, stage, start), session)[0])
        for stage in dict.fromkeys(stages.values())
    }
    margins = [PhaseMargin(part.name, part.role, *by_stage[stages[part]]) for part in opamps]
    return sorted(margins, key=lambda each: 180 if each.degrees is None else each.degrees)


def _stage(board: Board, opamp: Component) -> Stage:
    """A diode in the feedback is taken as on, and a diode bridge as a source of current."""
    minus = opamp.nets["minus"]
    if minus == opamp.nets["out"]:
        return Stage(_OPEN, _SHORT, 0.0, _in_parallel(board, minus, besides=""))
    by_role = {part.role: part for part, _ in board.nets[minus]}
    (feedback,) = (by_role[role] for role in _FEEDBACK_ROLES if role in by_role)
    farads = sum(float(by_role[role].value) for role in _COMPENSATION_ROLES if role in by_role)
    out = feedback.nets["b"]
    r_input = _in_parallel(board, minus, besides=out)
    return Stage(r_input, float(feedback.value), farads, _in_parallel(board, out, besides=minus))


def _in_parallel(board: Board, net: str, besides: str) -> float:
    """The ohms of the resistors on a net, but for those to one other."""
    siemens = sum(1 / ohms for ohms, other in resistors_on(board, net) if other != besides)
    return 1 / siemens if siemens else _OPEN


def _loop_gain(
    board: Board, stage: Stage, start: list[str], session: Session
) -> tuple[Floats, NDArray[Any]]:
    """Frequencies, and the gain round the loop, which a source in series with the output opens."""
    model = model_lines({catalogue.OPAMP}, board.conditions)
    session.load(decks.deck(model, _lines(board, stage), start))
    session.set_aids(Aids.STEPPING)
    session.run()
    hertz, volts = session.vectors(["out", "fed"])
    return hertz, -volts[:, 0] / volts[:, 1]


def _lines(board: Board, stage: Stage) -> Iterator[str]:
    negative, positive = board.conditions.hardware.supply.rails
    bandwidth = board.conditions.opamp.bandwidth
    yield f"Vcc vcc 0 {positive!r}"
    yield f"Vee vee 0 {negative!r}"
    yield f"Xopamp 0 minus vcc vee out {catalogue.OPAMP.name}"
    yield "Vtest fed out dc 0 ac 1"
    yield f"Rfeedback fed minus {stage.r_feedback!r}"
    yield f"Cfeedback fed minus {stage.c_feedback!r}"
    yield f"Rinput minus 0 {stage.r_input!r}"
    yield f"Cstray minus 0 {STRAY_FARADS!r}"
    yield f"Rload out 0 {stage.r_load!r}"
    yield f"Cload out 0 {LOAD_FARADS!r}"
    yield f".ac dec 40 {bandwidth / 1e6:.6g} {bandwidth * 100:.6g}"


def _margin(hertz: Floats, gain: NDArray[Any]) -> tuple[float | None, float | None]:
    """The least margin of all the frequencies at which the gain falls through 1, and that one."""
    log_gain = np.log(np.abs(gain) + 1e-300)
    degrees = 180 + np.degrees(np.unwrap(np.angle(gain)))
    found = []
    for point in np.flatnonzero((log_gain[:-1] > 0) & (log_gain[1:] <= 0)):
        pair = slice(point, point + 2)
        margin = np.interp(0, -log_gain[pair], degrees[pair])
        found.append((float(margin), float(np.interp(0, -log_gain[pair], hertz[pair]))))
    return min(found) if found else (None, None)
