"""The circuit's recall beside the algorithm's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crossbar.engines.base import Engine, Progress, Waveforms, quiet
from crossbar.engines.choice import as_engine
from crossbar.errors import InputError
from crossbar.hardware.chip import Chip
from crossbar.hardware.spec import Hardware
from crossbar.hardware.timing import time_unit
from crossbar.networks.network import Network
from crossbar.networks.outcomes import Outcome, outcomes
from crossbar.networks.patterns import Patterns, PatternsLike, as_patterns
from crossbar.networks.recall import ideal_recall
from crossbar.networks.schedule import Clocked, Continuous, OnePass
from crossbar.networks.trace import Trace, full_scales
from crossbar.numeric import Bools, Floats, Ints, require_positive
from crossbar.studies.setup import prepare


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two recalls of the same probes. Arrays have one value for each probe unless noted.

    Attributes:
        tolerance: graded outputs agree within this share of their full scale.
    """

    chip: Chip
    probes: Patterns
    ideal: Trace
    circuit: Trace
    engine: Engine
    tolerance: float

    @property
    def network(self) -> Network:
        return self.chip.network

    @property
    def digital(self) -> bool:
        """Whether the outputs have two levels."""
        return self.network[self.network.output].activation.two_level

    @cached_property
    def errors(self) -> Floats:
        """(probes, outputs): the circuit's outputs less the ideal ones, over their full scale."""
        full_scale = self.network[self.network.output].full_scale
        return (self.circuit.outputs - self.ideal.outputs) / full_scale

    @cached_property
    def bit_errors(self) -> Ints:
        """Outputs that differ: at all if they have two levels, else by more than the tolerance."""
        return np.asarray((np.abs(self.errors) > (0 if self.digital else self.tolerance)).sum(1))

    @property
    def agrees(self) -> Bools:
        return np.asarray(self.bit_errors == 0)

    @property
    def agreement(self) -> float:
        """The share of probes for which the circuit's final outputs are the ideal ones."""
        return float(self.agrees.mean())

    @cached_property
    def follows(self) -> Bools | None:
        """Whether every neuron had its ideal state on every tick; None if there is no clock."""
        if not isinstance(self.network.schedule, Clocked):
            return None
        shared = min(self.ideal.states.shape[1], self.circuit.states.shape[1])
        distance = np.abs(self.ideal.states[:, :shared] - self.circuit.states[:, :shared])
        close = (distance <= self.tolerance * full_scales(self.network)).all(axis=(1, 2))
        return np.asarray(close & self.agrees)

    @cached_property
    def ideal_outcomes(self) -> list[Outcome]:
        return outcomes(self.ideal)

    @cached_property
    def circuit_outcomes(self) -> list[Outcome]:
        return outcomes(self.circuit)

    @cached_property
    def settling_times(self) -> Floats:
        """Seconds until the circuit's state last changed; NaN if it did not settle or is static."""
        if isinstance(self.network.schedule, OnePass):
            return np.full(len(self.probes), np.nan)
        return self.circuit.settling * time_unit(self.chip)

    @cached_property
    def margins(self) -> Floats:
        """Volts from a comparator's input to its switching point, at the closest decision.

        A continuous recall decides once, when it is read out. NaN if there is no comparator.
        """
        chip, trace = self.chip, self.circuit
        steps = slice(-1 if isinstance(self.network.schedule, Continuous) else 0, None)
        smallest = np.full(len(self.probes), np.nan)
        ran = (np.arange(trace.nets.shape[1]) < trace.steps[:, None])[:, steps]
        for field in self.network.updating:
            if field.activation.two_level:
                at = self.network.spans[field.name]
                held = chip.hysteresis[at] * field.activation.holding(trace.states[:, :-1, at])
                volts = trace.nets[..., at] * chip.scale[at] + chip.activation_offset[at] + held
                closest = np.abs(volts[:, steps]).min(axis=2).min(1, initial=np.inf, where=ran)
                smallest = np.fmin(smallest, closest)
        return smallest

    def waveforms(self, probe: int = 0) -> Waveforms:
        """The voltages in the loop for one probe, simulated again by the same engine."""
        if isinstance(self.network.schedule, OnePass):
            raise InputError("a feedforward network is solved at DC, so it has no waveforms")
        return self.engine.waveforms(self.chip, self.circuit.stimulus, probe)

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar compare --json` prints."""
        kind, count = int if self.digital else float, len(self.probes)
        columns = {
            "label": self.probes.labels or [None] * count,
            "ideal": self.ideal.outputs.astype(kind).tolist(),
            "circuit": self.circuit.outputs.astype(kind).tolist(),
            "agrees": self.agrees.tolist(),
            "follows": [None] * count if self.follows is None else self.follows.tolist(),
            "bit_errors": self.bit_errors.tolist(),
            "ideal_outcome": [each.kind for each in self.ideal_outcomes],
            "circuit_outcome": [each.kind for each in self.circuit_outcomes],
            "ideal_memory": [each.label or None for each in self.ideal_outcomes],
            "circuit_memory": [each.label or None for each in self.circuit_outcomes],
            "settling_time": [_number(each) for each in self.settling_times],
            "margin": [_number(each) for each in self.margins],
        }
        return {
            "engine": self.circuit.engine,
            "agreement": self.agreement,
            "bit_errors": int(self.bit_errors.sum()),
            "max_error": float(np.abs(self.errors).max()),
            "rms_error": float(np.sqrt(np.mean(self.errors**2))),
            "settling_time": _number(np.fmax.reduce(self.settling_times)),
            "margin": _number(np.fmin.reduce(self.margins)),
            "notes": list(self.circuit.notes),
            "seed": self.chip.seed,
            "hardware": self.chip.hardware.settings(),
            "probes": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
        }


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def compare(
    network: Network,
    probes: PatternsLike,
    hardware: Hardware | str = "ideal",
    *,
    engine: Engine | str = "ngspice",
    seed: int = 0,
    tolerance: float = 0.05,
    progress: Progress = quiet,
) -> Comparison:
    """Recall `probes` with the algorithm and with one chip.

    Args:
        probes: (probes, input size).
        hardware: a specification, or the name of a preset.
        engine: `ngspice` or `native`, or an engine with its options set.
        seed: draws the chip and the update order.
        tolerance: graded outputs agree within this share of their full scale.
    """
    require_positive(tolerance=tolerance)
    patterns, simulator = as_patterns(probes, "the probes"), as_engine(engine)
    chip, stimulus = prepare(network, patterns, hardware, seed)
    ideal = ideal_recall(chip.network, stimulus)
    circuit = simulator.recall(chip, stimulus, progress)
    return Comparison(chip, patterns, ideal, circuit, simulator, tolerance)
