"""Designing a board, and simulating it and a batch like it in ngspice."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from crossbar.boards import catalogue
from crossbar.boards.bench import Bench
from crossbar.boards.board import Board, engineer_value
from crossbar.boards.buildable import require_buildable
from crossbar.boards.conditions import conditions_for
from crossbar.boards.design import design_board
from crossbar.boards.netlist import Sample, draw_sample
from crossbar.boards.phase_margins import phase_margins
from crossbar.boards.probes import usual_probes
from crossbar.boards.runs import neuron_nets, run_bench
from crossbar.chips.ranges import Ranges, with_voltage_ranges
from crossbar.chips.ties import tie_band
from crossbar.engines.base import Progress, quiet
from crossbar.engines.ngspice.model_check import naming_unreadable_models
from crossbar.engines.ngspice.session import NoSolutionError, Session, in_parallel
from crossbar.engines.ngspice.user_models import compatibility_mode
from crossbar.errors import InputError, without_advice_on
from crossbar.hardware.spec import Hardware
from crossbar.networks.calibration import as_samples
from crossbar.networks.network import Network, require_network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.networks.probes import as_probes, note_on_recoding, recoded_probes
from crossbar.networks.recall import TIMEOUT, ideal_recall
from crossbar.networks.stimulus import stimulate
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, require_positive
from crossbar.studies.board_results import BoardBatch, BoardRecall, BoardStudy
from crossbar.studies.measuring import measure_opamp
from crossbar.threads import cores

MAX_PROBES = 256
MAX_TICKS = 10_000
"""Ticks or time constants in the whole bench."""
MAX_BOARDS = 10_000
_BATCH_PROBES = 16
_OTHER_STARTS = 6
_FAR_TOO_SMALL = 0.01
"""A measured value below this share of the nominal one was given in kilohms."""


@without_advice_on("engine")
def board(
    network: Network,
    probes: PatternsLike | None = None,
    hardware: Hardware | str = "breadboard",
    *,
    calibration: PatternsLike | None = None,
    measured: Mapping[str, float] | None = None,
    boards: int = 100,
    seed: int = 0,
    tolerance: float = 0.05,
    timeout: float = TIMEOUT,
    progress: Progress = quiet,
) -> BoardStudy:
    """Design a board for a small network, and test it in ngspice. `write_board` saves the result.

    Args:
        probes: (probes, input size). By default, the stored patterns with a bit flipped, or
            corners of the inputs' range.
        hardware: for its supplies, its op-amp, its timing, and its resistors' series and tolerance.
        calibration: typical inputs that set the ranges; by default the network's own serve.
        measured: the ohms of the resistors on a board that has been built, by their references.
        boards: how many with random errors are simulated for the yield; 0 for none.
        seed: draws those, and the update order. The design does not depend on it.
        tolerance: graded outputs agree within this share of their full scale.
        timeout: seconds for each run of ngspice.

    Example:
        >>> result = crossbar.board(crossbar.hopfield([[1, -1, 1]]), [[1, 1, 1]], boards=0)
        >>> result.circuit.outputs.tolist(), result.agreement
        ([[1.0, -1.0, 1.0]], 1.0)
    """
    require_network(network)
    require_positive(tolerance=tolerance, timeout=timeout)
    if not (isinstance(boards, int) and 0 <= boards <= MAX_BOARDS):
        raise InputError(f"boards must be a whole number from 0 to {MAX_BOARDS}, not {boards}")
    design, ranges = designed(network, probes, hardware, calibration, timeout)
    known = checked_resistors(design, measured or {})
    network = design.network
    patterns = usual_probes(network) if probes is None else as_probes(network, probes)
    if len(patterns) > MAX_PROBES:
        raise InputError(f"a board's bench takes up to {MAX_PROBES} probes, not {len(patterns)}")

    stimulus = stimulate(network, patterns, seed)
    ideal = ideal_recall(network, stimulus, timeout)
    built = design.as_built(known)
    bench = Bench(built, stimulus, ideal.steps)
    if bench.lengths.sum() > MAX_TICKS:
        raise InputError(
            f"these probes take {bench.lengths.sum():.0f} ticks or time constants, and a board's "
            f"bench up to {MAX_TICKS}; give fewer"
        )
    in_use = design.conditions.hardware
    with (
        naming_unreadable_models(in_use),
        Session(timeout, compatibility_mode(in_use)) as session,
    ):
        run = run_bench(bench, Sample(), list(design.nets), session)
        margins = phase_margins(built, session)
    nominal = BoardRecall(patterns, ideal, run.trace(), run, tolerance)
    batch = _Batcher(nominal, known, seed).batch(boards, timeout, progress)

    notes = []
    if probes is not None and (recoded := recoded_probes(network, probes)):
        notes.append(note_on_recoding(recoded, len(patterns)))
    return BoardStudy(
        probes=patterns,
        ideal=ideal,
        circuit=nominal.circuit,
        run=run,
        tolerance=tolerance,
        design=design,
        measured=known,
        near_ties=_near_ties(network, patterns, ideal, timeout),
        batch=batch,
        phase_margins=margins,
        ranges=ranges,
        seed=seed,
        probe_notes=tuple(notes),
    )


def designed(
    network: Network,
    probes: PatternsLike | None,
    hardware: Hardware | str,
    calibration: PatternsLike | None,
    timeout: float,
) -> tuple[Board, Ranges]:
    """The board for these arguments of `board`, and where its ranges came from."""
    require_buildable(network)
    samples = None if calibration is None else stimulate(network, as_samples(network, calibration))
    patterns = None if probes is None else as_probes(network, probes)
    ranged, origin = with_voltage_ranges(network, samples, patterns, 0, timeout)
    return design_board(ranged, conditions_for(measure_opamp(hardware))), Ranges(origin)


def checked_resistors(design: Board, measured: Mapping[str, float]) -> dict[str, float]:
    """The measured ohms by reference, refused unless each can be that of one of the resistors."""
    nominal = {
        part.name: float(part.value)
        for part in design.components
        if part.package is catalogue.RESISTOR
    }
    if not isinstance(measured, Mapping):
        raise InputError('measured takes the form {"R1": 26.8e3}, as read_resistors(path) gives it')
    checked: dict[str, float] = {}
    for reference, ohms in measured.items():
        name = str(reference).upper()
        if name not in nominal:
            raise InputError(f"the board has no resistor {reference}; it has R1 to R{len(nominal)}")
        if not isinstance(ohms, Real):
            raise InputError(f"{name} must be a number of ohms, not {ohms!r}")
        require_positive(**{name: ohms})
        if ohms < _FAR_TOO_SMALL * nominal[name]:
            raise InputError(
                f"{name} is {engineer_value(nominal[name])}, but was measured as {ohms:g}; give "
                "ohms, or a suffix as in 26.8k"
            )
        checked[name] = float(ohms)
    return checked


def _near_ties(network: Network, patterns: Patterns, ideal: Trace, timeout: float) -> Bools:
    """(probes,): where the algorithm's own answer hangs on a hair, which no parts can hold.

    A continuous recall starts from sizes that are drawn at random, and other draws show that.
    """
    if not network.schedule.free_running:
        ties = np.zeros(len(patterns), dtype=bool)
        for field in network.updating:
            if field.activation.two_level:
                nets = ideal.nets[..., network.spans[field.name]]
                ties |= ((nets == 0) & (tie_band(network, field.name) == 0)).any(axis=(1, 2))
        return ties
    ties = ideal.periods != 1
    if network[network.output].activation.two_level:
        for seed in range(_OTHER_STARTS):
            other = ideal_recall(network, stimulate(network, patterns, seed), timeout)
            ties |= (other.outputs != ideal.outputs).any(axis=1)
    return ties


@dataclass(frozen=True, eq=False)
class _Batcher:
    """Simulates boards with random errors, on the probes that the nominal one finds hardest."""

    nominal: BoardRecall
    measured: Mapping[str, float]
    seed: int

    def batch(self, boards: int, timeout: float, progress: Progress) -> BoardBatch:
        nominal = self.nominal
        hardest_first = np.lexsort((nominal.room, nominal.agrees))
        chosen = sorted(hardest_first[:_BATCH_PROBES].tolist())
        jobs = [partial(self._verdict, chosen, number) for number in range(boards)]
        mode = compatibility_mode(nominal.board.conditions.hardware)
        verdicts = in_parallel(jobs, cores(), timeout, progress, mode) if jobs else []
        return BoardBatch(boards, verdicts.count(True), verdicts.count(None), tuple(chosen))

    def _verdict(self, probes: list[int], number: int, session: Session) -> bool | None:
        """Whether one board agrees on all the probes; None if ngspice cannot solve it."""
        design = self.nominal.board
        ideal = self.nominal.ideal.take(probes)
        bench = Bench(design, ideal.stimulus, ideal.steps)
        sample = draw_sample(design, self.measured, self.seed, number)
        try:
            run = run_bench(bench, sample, neuron_nets(bench), session)
        except NoSolutionError:
            return None
        patterns = as_probes(design.network, self.nominal.probes.values[probes])
        recall = BoardRecall(patterns, ideal, run.trace(), run, self.nominal.tolerance)
        return bool(recall.agrees.all())
