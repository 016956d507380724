"""What the simulation of a board has found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crossbar.boards import catalogue
from crossbar.boards.board import Board
from crossbar.boards.loading import (
    OutputCurrent,
    net_noise,
    output_currents,
    output_gain,
    supply_currents,
)
from crossbar.boards.netlist import Sample
from crossbar.boards.phase_margins import PhaseMargin
from crossbar.boards.runs import BoardRun
from crossbar.chips.ranges import Ranges
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats, counted
from crossbar.studies.agreement import Agreement
from crossbar.studies.ending_notes import notes_on_endings
from crossbar.studies.intervals import yield_interval
from crossbar.studies.netlist import Netlist

LEAST_PHASE_MARGIN = 45.0
LEAST_NOISE_RATIO = 6.0
"""A margin of so many times the rms noise is crossed about once in a billion decisions."""
_AT_THE_RAIL = 0.97
_SECONDS_A_PART = 6e-5
"""Roughly what ngspice takes for each component and each tick."""


class BoardBatch(NamedTuple):
    """Boards with random errors.

    Attributes:
        good: those that agree with the algorithm on all the `probes`.
        failed: those that ngspice could not solve, which are not good.
        probes: the indices of the probes that they ran.
    """

    boards: int
    good: int
    failed: int
    probes: tuple[int, ...]

    def to_dict(self) -> dict[str, Any]:
        """With the yield, and its exact 95 % interval."""
        low, high = yield_interval(self.good, self.boards) if self.boards else (None, None)
        share = self.good / self.boards if self.boards else None
        counts = {"boards": self.boards, "good": self.good, "failed": self.failed}
        return counts | {"yield": share, "yield_low": low, "yield_high": high}


class NoiseMargin(NamedTuple):
    """The neuron of one field that noise comes nearest to upsetting, in volts at its net input."""

    neuron: str
    noise: float
    margin: float


@dataclass(frozen=True, eq=False)
class BoardRecall(Agreement):
    """One board's recall in ngspice, beside the algorithm's."""

    probes: Patterns
    ideal: Trace
    circuit: Trace
    run: BoardRun
    tolerance: float

    @property
    def board(self) -> Board:
        return self.run.bench.board

    @property
    def network(self) -> Network:
        return self.board.network

    @cached_property
    def settling_times(self) -> Floats:
        if not self.network.schedule.is_loop:
            return np.full(len(self.probes), np.nan)
        return self.circuit.settling * self.board.time_unit

    @cached_property
    def margins(self) -> Floats:
        smallest = np.full(len(self.probes), np.nan)
        for field in self.network.updating:
            if field.activation.two_level:
                smallest = np.fmin(smallest, self.neuron_margins(field).min(axis=1))
        return smallest

    @property
    def room(self) -> Floats:
        """Something that is least for the probes that errors would upset first, (probes,)."""
        if self.has_two_levels:
            return self.margins
        return self.neuron_margins(self.network[self.network.output]).min(axis=1)

    def neuron_margins(self, field: Field) -> Floats:
        """(probes, size): the volts at each neuron's net input that would change the answer.

        A graded output has what is left of the tolerance, or half the lead of the winning class,
        at the steepest slope of its activation.
        """
        span = self.network.spans[field.name]
        neurons = self.board.neurons[span]
        trace = self.circuit
        if field.activation.two_level:
            # A probe that has ended keeps its last step.
            nets = np.abs(trace.nets[:, self.network.schedule.deciding_steps, span])
            return nets.min(axis=1) * [abs(neuron.volts_per_net) for neuron in neurons]
        states = trace.final(field.name)
        wanted = self.ideal.final(field.name)
        left = self.tolerance * field.scale_for(wanted) - np.abs(states - wanted)
        if self.network.classes and field.name == self.network.output:
            rivals = (
                states if field.size > 1 else np.c_[states, 2 * field.activation.middle - states]
            )
            second, first = np.sort(rivals, axis=1)[:, -2:].T
            left = np.tile((first - second)[:, None] / 2, field.size)
        volts = np.maximum(left, 0) * neurons[0].volts_per_state
        return volts / output_gain(self.board, neurons[0])


@dataclass(frozen=True, eq=False, repr=False)
class BoardStudy(BoardRecall):
    """A board, its recall with nominal or measured parts, and all that is checked on it.

    Attributes:
        design: the board with its nominal values, where `board` has the measured ones.
        measured: the ohms of the resistors that are known, by reference.
        near_ties: (probes,), where the algorithm's own answer hangs on a hair.
    """

    design: Board
    measured: Mapping[str, float]
    near_ties: Bools
    batch: BoardBatch
    phase_margins: list[PhaseMargin]
    ranges: Ranges
    seed: int
    probe_notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<BoardStudy: {self.agrees.sum()} of {counted(len(self.probes), 'probe')} agree>"

    @cached_property
    def netlist(self) -> Netlist:
        """The text of board.cir."""
        bench = self.run.bench
        text = Netlist(bench.deck(Sample(), bench.meters()))
        text.seconds = _SECONDS_A_PART * len(self.board.components) * float(bench.lengths.sum())
        text.ranges = self.ranges
        text.hardware = self.board.conditions.hardware
        return text

    @cached_property
    def output_currents(self) -> list[OutputCurrent]:
        return output_currents(self.run)

    @cached_property
    def supply_currents(self) -> dict[str, float]:
        return supply_currents(self.run)

    @cached_property
    def noise_margins(self) -> list[NoiseMargin]:
        """One for each field that decides, or that holds an answer."""
        noise = net_noise(self.board)
        found = []
        for field in self.network.updating:
            if field.activation.two_level or field in self.network.answer_fields:
                span = self.network.spans[field.name]
                margins = self.neuron_margins(field).min(axis=0)
                worst = int(np.argmin(margins / noise[span]))
                name = self.board.neurons[span][worst].name
                found.append(NoiseMargin(name, float(noise[span][worst]), float(margins[worst])))
        return found

    @cached_property
    def test_points(self) -> dict[str, Floats]:
        """By net, the volts from the signal ground at the end of each probe, (probes,)."""
        nets = []
        for neuron in self.board.neurons:
            nets += [neuron.net_node] if neuron.kind != "input" else []
            nets += [neuron.name, neuron.inverted]
        return {net: self.run.at_ends(net) for net in dict.fromkeys(nets) if net in self.board.nets}

    def waveform_columns(self, probe: int) -> dict[str, Floats]:
        """The seconds of one probe's recall, and the volts at each test point."""
        seconds, volts = self.run.of_probe(probe)
        return {"time_s": seconds} | {f"{net}_V": volts[net] for net in self.test_points}

    @cached_property
    def counts(self) -> dict[str, int]:
        """The parts by kind, with the sections of integrated circuits that are in use."""
        kinds = {
            "resistors": catalogue.RESISTOR,
            "capacitors": catalogue.CAPACITOR,
            "diodes": catalogue.DIODE,
            "opamps": catalogue.OPAMP,
            "comparators": catalogue.COMPARATOR,
            "flip_flops": catalogue.FLIP_FLOP,
            "switches": catalogue.SWITCH,
        }
        used = [part.package for part in self.board.components if part.role != "spare"]
        packages = {part.reference for part in self.board.components if part.package.power}
        return {kind: used.count(each) for kind, each in kinds.items()} | {
            "packages": len(packages)
        }

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        endings = notes_on_endings(self.ideal, self.circuit, self.board.time_unit)
        return [*self._faults(), *endings, *self.board.notes, *self.run.notes, *self.probe_notes]

    @property
    def _clipped(self) -> Bools:
        """(probes,): where an op-amp ends at its rail."""
        opamps = (part for part in self.board.components if part.package is catalogue.OPAMP)
        volts = [self.run.at_ends(part.nets["out"]) for part in opamps]
        return np.abs(volts).max(axis=0) > _AT_THE_RAIL * self.board.conditions.opamp.rail

    @property
    def _remedy(self) -> str:
        """What may be wrong with a board that does not recall."""
        if self.measured:
            return "check the measured resistors against their nominal values"
        remedy = "try a finer cell.series, a faster op-amp, or a longer clock.period or neuron.tau"
        if self.board.conditions.hardware.comparator.model and self.counts["comparators"]:
            return f"check comparator.pins, or {remedy}"
        return remedy

    def _faults(self) -> Iterator[str]:
        clipped = self._clipped
        for affected, finding in (
            (
                self.near_ties,
                "are near a tie in the algorithm itself, so the parts' errors may decide them and "
                "lower the yield; try other probes.",
            ),
            (
                clipped,
                "take an op-amp to its rail; if they go beyond the network's ranges, "
                "calibration with such inputs makes a board for them.",
            ),
            (
                ~(self.agrees | self.near_ties | clipped),
                f"are not recalled as the algorithm does, even before any random errors; "
                f"{self._remedy}.",
            ),
        ):
            if affected.any():
                yield f"{affected.sum()} of the probes {finding}"
        least = self.phase_margins[0]
        if least.degrees is not None and least.degrees < LEAST_PHASE_MARGIN:
            yield f"{least.part} has only {least.degrees:.0f}° of phase margin, and may ring."
        if overloaded := [each.part for each in self.output_currents if each.amperes > each.limit]:
            yield f"The output current is beyond the limit in {', '.join(overloaded[:5])}."
        if self.batch.failed:
            yield f"ngspice could not solve {self.batch.failed} of the boards. Those count as bad."
        tolerance = self.board.conditions.hardware.cell.tolerance
        is_sound = self.agrees.all() and not self.near_ties.any()
        if is_sound and 2 * self.batch.good < self.batch.boards and tolerance > 0.01:
            yield "For a better yield, try cell.series=96 with cell.tolerance=0.01."
        if self.batch.boards and not tolerance:
            yield "cell.tolerance is 0, so the yield is that of exact resistors."

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar board --json` prints."""
        return {
            "engine": self.circuit.engine,
            "agreement": self.agreement,
            "max_error": float(np.abs(self.answer_errors).max()),
            **self.batch.to_dict(),
            "counts": self.counts,
            "time_unit": self.board.time_unit,
            "phase_margins": [each._asdict() for each in self.phase_margins],
            "output_currents": [each._asdict() for each in self.output_currents],
            "noise": [each._asdict() for each in self.noise_margins],
            "supply_currents": self.supply_currents,
            "test_points": {net: volts.tolist() for net, volts in self.test_points.items()},
            "measured": len(self.measured),
            "ranges": self.ranges.to_dict(),
            "notes": self.notes,
            "seed": self.seed,
            "hardware": self.board.conditions.hardware.to_dict(),
            "probes": [
                {"ideal": ideal.tolist(), "circuit": circuit.tolist(), "agrees": bool(agrees)}
                for ideal, circuit, agrees in zip(
                    self.ideal.outputs, self.circuit.outputs, self.agrees, strict=True
                )
            ],
        }
