"""The circuit's recall beside the algorithm's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from crossbar.chips.chip import Chip
from crossbar.chips.described import NetworkMapping
from crossbar.chips.headroom import notes_on_ranges
from crossbar.chips.ranges import Ranges
from crossbar.circuit.names import neuron_names
from crossbar.circuit.timing import load_time
from crossbar.engines.base import Engine, Waveforms
from crossbar.errors import InputError
from crossbar.hardware.compatibility import idle_settings
from crossbar.hardware.spec import Hardware
from crossbar.networks.energy import energy_rise, has_energy
from crossbar.networks.field import Field
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.networks.probes import note_on_recoding
from crossbar.networks.targets import Score, agreement_criterion
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats, counted
from crossbar.studies.agreement import Agreement, differences
from crossbar.studies.cost import DIGITAL_IS_FREE, Cost, cost
from crossbar.studies.ending_notes import notes_on_endings
from crossbar.studies.layer_figures import Distortion, LayerFigures, layer_figures

RESOLUTION = 1e-6
"""Volts of margin below which a decision depends on the solver's rounding."""
ENGINES_AGREE = 1e-3
"""One engine confirms another if their `engine_difference` is below this."""
FIT_AGREES = 1e-2
"""The same where one ran a user's op-amp and the other its fit, which is not exact. Two-level
answers must still be the same."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Agreement):
    """Two recalls of the same probes. Arrays have one value for each probe unless noted.

    Attributes:
        ideal, circuit: the recall by the algorithm, and by the chip.
        tolerance: graded outputs agree within this share of their full scale.
        ideal_score, circuit_score: against the targets, if there are any.
        recoded: the indices of the probes that an analog input took as bipolar though they were
            binary, or the reverse.
    """

    chip: Chip
    probes: Patterns
    ideal: Trace
    circuit: Trace
    engine: Engine
    tolerance: float = 0.05
    ideal_score: Score | None = None
    circuit_score: Score | None = None
    recoded: tuple[int, ...] = ()

    def __repr__(self) -> str:
        probes = counted(len(self.probes), "probe")
        text = f"{self.agrees.sum()} of {probes} agree, in {self.engine_name}"
        if self.ideal_score and self.circuit_score:
            text += (
                f"; accuracy {self.circuit_score.accuracy:.1%}, "
                f"ideal {self.ideal_score.accuracy:.1%}"
            )
        return f"<Comparison: {text}>"

    @property
    def network(self) -> Network:
        return self.chip.network

    @property
    def hardware(self) -> Hardware:
        return self.chip.hardware

    @property
    def ranges(self) -> Ranges:
        return self.chip.ranges

    @property
    def mapping(self) -> NetworkMapping:
        return self.chip.mapping

    @property
    def engine_name(self) -> str:
        return self.circuit.engine

    @property
    def sides(self) -> list[tuple[str, Trace, Score | None]]:
        """The two recalls, each with its name and score."""
        return [
            ("ideal", self.ideal, self.ideal_score),
            ("circuit", self.circuit, self.circuit_score),
        ]

    @property
    def neuron_offsets(self) -> Floats:
        """(neurons,): what each neuron and its trim add to the circuit's `nets`."""
        return self.chip.circuit.neuron_offsets / self.chip.circuit.volts_per_net

    @cached_property
    def energy_rises(self) -> Floats:
        """The largest rise of the ideal energy in one step of the circuit; NaN if there is none."""
        if not (self.network.schedule.autonomous and has_energy(self.network)):
            return np.full(len(self.probes), np.nan)
        return energy_rise(self.circuit)

    @cached_property
    def follows(self) -> Bools | None:
        """Whether every neuron had its ideal state on every tick; None if there is no clock."""
        if not self.network.schedule.latched:
            return None
        shared = min(self.ideal.states.shape[1], self.circuit.states.shape[1])
        distance = np.abs(self.ideal.states[:, :shared] - self.circuit.states[:, :shared])
        close = (distance <= self.tolerance * self.ideal.full_scales()).all(axis=(1, 2))
        return np.asarray(close & self.agrees)

    @cached_property
    def settling_times(self) -> Floats:
        """Seconds until the circuit's state last changed; NaN if it did not settle or is static."""
        if not self.network.schedule.is_loop:
            return np.full(len(self.probes), np.nan)
        return self.circuit.settling * self.chip.circuit.time_unit

    @cached_property
    def margins(self) -> Floats:
        """Volts from a comparator's input to its switching point, at the closest decision.

        A continuous recall decides once, when it is read out. NaN if there is no comparator.
        """
        trace = self.circuit
        deciding = self.network.schedule.deciding_steps
        smallest = np.full(len(self.probes), np.nan)
        for field in self.network.updating:
            if not field.activation.two_level:
                continue
            has_run = np.arange(trace.nets.shape[1]) < trace.steps[:, None]
            by_step = np.where(has_run, self.comparator_margins(field).min(axis=2), np.inf)
            smallest = np.fmin(smallest, by_step[:, deciding].min(axis=1))
        return smallest

    def comparator_margins(self, field: Field) -> Floats:
        """Volts from each comparator's input to its switching point, (probes, steps, size)."""
        trace = self.circuit
        comparators = self.chip.circuit.neurons[field.name]
        span = self.network.spans[field.name]
        nets = trace.nets[..., span]
        if trace.stimulus.noise is not None:
            nets = nets + trace.stimulus.noise[..., span]
        held = comparators.hysteresis * field.activation.as_bipolar(trace.states[:, :-1, span])
        return np.abs(nets * comparators.model.volts_per_net + comparators.offset + held)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        return [
            *self.chip.notes,
            *self.ideal.notes,
            *self.circuit.notes,
            *self._notes_on_the_circuit(),
            *notes_on_ranges(self.chip, self.ideal),
            *self._notes_on_the_probes(),
            *idle_settings(
                self.network, self.chip.tile_hardware, self.chip.cell_origin == "trained"
            ),
        ]

    def _notes_on_the_circuit(self) -> Iterator[str]:
        load = load_time(self.chip.circuit) if self.network.schedule.is_loop else 0
        if load > 1:
            yield (
                f"The amplifiers may need up to {load} ticks or time constants to settle. They get "
                "them only while the probe is loaded, which counts in the latency."
            )
        if self.network.digital:
            yield f"These steps stay digital: {', '.join(self.network.digital_steps)}."
        if self.chip.circuit.digital:
            yield DIGITAL_IS_FREE

    def _notes_on_the_probes(self) -> Iterator[str]:
        if self.recoded:
            yield note_on_recoding(self.recoded, len(self.probes))
        yield from notes_on_endings(self.ideal, self.circuit, self.chip.circuit.time_unit)
        findings = [
            (
                self.ideal.died,
                "the algorithm's own loop dies away, on any hardware. It needs more gain.",
            ),
            (
                self.circuit.died & ~self.ideal.died,
                "the circuit's loop died away, so its outputs are only the signs of what is left. "
                "It needs more gain, or less loss in its wires.",
            ),
            (
                (self.margins < RESOLUTION) & ~self.circuit.died,
                "a comparator was within 1 µV of switching. Any offset would decide those, and "
                "the engines may differ on them.",
            ),
        ]
        for affected, finding in findings:
            if affected.any():
                yield f"In {affected.sum()} of the probes {finding}"

    @cached_property
    def cost(self) -> Cost:
        """The chip's parts, and the latency and energy of each recall."""
        return cost(self.chip, self.circuit)

    @cached_property
    def layers(self) -> dict[str, LayerFigures]:
        """The error and the cost of each layer on arrays; none for a loop."""
        if self.network.schedule.is_loop:
            return {}
        return layer_figures(self.ideal, self.circuit, self.neuron_offsets, self.cost.layers)

    @property
    def relative_error(self) -> float:
        """The rms error of the outputs over the rms of the ideal ones."""
        return Distortion().add(self.ideal.outputs, self.circuit.outputs).relative

    def waveforms(self, probe: int = 0) -> Waveforms:
        """The voltages in the loop for one probe, simulated again by the same engine."""
        require_waveforms(self.network)
        if not -len(self.probes) <= probe < len(self.probes):
            raise InputError(f"there is no probe {probe}; count the {len(self.probes)} from 0")
        stimulus = self.circuit.stimulus
        return replace(
            self.engine.waveforms(self.chip, stimulus, probe),
            names=tuple(neuron_names(self.network)),
            has_net=tuple(stimulus.updating.tolist()),
        )

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar compare --json` prints."""
        rule = agreement_criterion(self.network, self.tolerance)
        scores: dict[str, float | str | None] = {"agreement_judged": rule, "judged": rule}
        for side, _, side_score in self.sides:
            if side_score:
                scores[f"{side}_accuracy"] = side_score.accuracy
                scores[f"{side}_rms_error"] = side_score.rms_error
                scores["judged"] = side_score.criterion
        return {
            "engine": self.circuit.engine,
            "agreement": self.agreement,
            **scores,
            "bit_errors": int(self.bit_errors.sum()),
            "max_error": float(np.abs(self.answer_errors).max()),
            "rms_error": float(np.sqrt(np.mean(self.answer_errors**2))),
            "relative_error": _number(self.relative_error),
            "settling_time": _number(np.fmax.reduce(self.settling_times)),
            "margin": _number(np.fmin.reduce(self.margins)),
            "cost": self.cost.to_dict(),
            "writing": self.chip.writing and self.chip.writing.to_dict(),
            "layers": {name: layer.to_dict() for name, layer in self.layers.items()},
            "digital": self.network.digital_steps,
            "ranges": self.chip.ranges.to_dict(),
            "mapping": self.chip.mapping.to_dict(),
            "notes": self.notes,
            "seed": self.chip.seed,
            "hardware": self.chip.hardware.to_dict(),
            "probes": self._probe_rows(),
        }

    def _probe_rows(self) -> list[dict[str, Any]]:
        network = self.network
        nothing = [None] * len(self.probes)
        columns: dict[str, Any] = {
            "label": self.probes.labels or nothing,
            "ideal": _listed(self.ideal.outputs, network[network.output]),
            "circuit": _listed(self.circuit.outputs, network[network.output]),
            "agrees": self.agrees.tolist(),
            "follows": nothing if self.follows is None else self.follows.tolist(),
            "bit_errors": self.bit_errors.tolist(),
            "ideal_outcome": [each.kind for each in self.ideal_outcomes],
            "circuit_outcome": [each.kind for each in self.circuit_outcomes],
            "ideal_memory": [each.label or None for each in self.ideal_outcomes],
            "circuit_memory": [each.label or None for each in self.circuit_outcomes],
            "settling_time": [_number(each) for each in self.settling_times],
            "margin": [_number(each) for each in self.margins],
            "energy_rise": [_number(each) for each in self.energy_rises],
        }
        for side, trace, _ in self.sides:
            if network.restores_probe:
                columns[f"{side}_probed"] = _listed(
                    trace.final(network.input), network[network.input]
                )
            if network.classes:
                columns[f"{side}_class"] = trace.classes
            if trace.endings:
                columns[f"{side}_ending"] = _ending_rows(trace, self.chip.circuit.time_unit)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def require_waveforms(network: Network) -> None:
    """Refuse a network that has none."""
    if not network.schedule.is_loop:
        raise InputError(
            "a feedforward network is solved at DC, so it has no waveforms; its netlist prints "
            "the voltages for each probe"
        )


def allowed_difference(chip: Chip) -> float:
    """The share of full scale within which two engines agree on a chip."""
    return FIT_AGREES if "opamp" in chip.circuit.own_models else ENGINES_AGREE


def engine_difference(one: Trace, other: Trace) -> float:
    """The largest difference in the answers of two engines, as a share of full scale.

    The signs in a dead loop are noise, so there the engines need only agree that it died.
    """
    largest = np.abs(np.hstack(differences(one, other))).max(axis=1)
    return float(np.where(one.died | other.died, one.died != other.died, largest).max())


def _ending_rows(trace: Trace, tau: float) -> list[dict[str, Any]]:
    """The `endings` for JSON, in SI units but for the duration. `tau` is in seconds."""
    network = trace.network
    points = _listed(trace.at_operating_point.outputs, network[network.output])
    return [
        {
            "kind": ending.kind,
            "outputs": outputs,
            "duration": _number(ending.duration),
            "time_constant": _number(ending.time_constant * tau),
            "frequency": _number(ending.frequency / tau),
            "cures": dict(ending.cures),
            "estimated": ending.estimated,
        }
        for ending, outputs in zip(trace.endings, points, strict=True)
    ]


def _listed(states: Floats, field: Field) -> list[Any]:
    """States for JSON, as whole numbers if they have two levels."""
    return list(states.astype(int if field.activation.two_level else float).tolist())


def _number(value: float) -> float | None:
    """A figure for JSON, which has neither NaN nor infinity."""
    return float(value) if isfinite(value) else None
