"""Whether a circuit has recalled what the algorithm recalls, be it a chip or a board."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from crossbar.networks.endings import STILL
from crossbar.networks.network import Network
from crossbar.networks.outcomes import Outcome, outcomes
from crossbar.networks.patterns import Patterns
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats, Ints


class Agreement(ABC):
    """Two recalls of the same probes. Arrays have one value for each probe unless noted.

    Attributes:
        ideal, circuit: the recall by the algorithm, and by the circuit.
        tolerance: graded outputs agree within this share of their full scale.
    """

    probes: Patterns
    ideal: Trace
    circuit: Trace
    tolerance: float

    @property
    @abstractmethod
    def network(self) -> Network:
        """The network, with the peaks that the circuit is scaled to."""

    @property
    @abstractmethod
    def margins(self) -> Floats:
        """Volts from a switching point, at the closest decision; NaN if nothing is decided."""

    @property
    @abstractmethod
    def settling_times(self) -> Floats:
        """Seconds until the circuit's state last changed; NaN if it did not settle or is static."""

    @property
    def has_two_levels(self) -> bool:
        """Whether the outputs have two levels."""
        return self.network[self.network.output].activation.two_level

    @cached_property
    def errors(self) -> Floats:
        """(probes, outputs): the circuit's outputs less the ideal ones, over their full scale."""
        return self._errors_by_field[0]

    @cached_property
    def answer_errors(self) -> Floats:
        """The `errors` of the outputs, followed by those of a probed field that updates."""
        return np.hstack(self._errors_by_field)

    @cached_property
    def _errors_by_field(self) -> list[Floats]:
        return differences(self.ideal, self.circuit)

    @cached_property
    def wrong_answers(self) -> list[Bools]:
        """For each answer field, (probes, size): where the circuit's answer differs.

        Two-level answers differ if they do at all, and others by more than the tolerance.
        """
        return _wrong_answers(self.ideal, self.circuit, self.tolerance)

    @cached_property
    def bit_errors(self) -> Ints:
        """The number of `wrong_answers`."""
        return np.hstack(self.wrong_answers).sum(axis=1)

    @cached_property
    def ends_elsewhere(self) -> Bools:
        """Where a continuous circuit will not rest on the algorithm's answer, whatever it shows.

        It is unstable and the algorithm is not, or it is on its way to another answer than the
        one on which the algorithm has settled.
        """
        elsewhere = self.circuit.unstable & ~self.ideal.unstable
        for probe, ending in enumerate(self.circuit.endings):
            wanted = self.ideal.endings[probe]
            if ending.kind != "moving" or wanted.kind != "settled":
                continue
            if ending.estimated:  # where it ends is a guess, so it has to be about as still
                elsewhere[probe] = wanted.distance < STILL / 2
            else:
                elsewhere[probe] = not self._heads_for_the_answer[probe]
        return elsewhere

    @cached_property
    def _heads_for_the_answer(self) -> Bools:
        return _same_answers(self.ideal, self.circuit.at_operating_point, self.tolerance)

    @cached_property
    def agrees(self) -> Bools:
        """Whether the circuit gave the ideal class; or the ideal answer, in the same cycle.

        One that `ends_elsewhere` does not agree.
        """
        agrees = _same_answers(self.ideal, self.circuit, self.tolerance) & ~self.ends_elsewhere
        if self.network.classes:
            return agrees
        # A recall that has run out of sweeps counts here as one that has settled.
        same_cycle = np.maximum(self.ideal.periods, 1) == np.maximum(self.circuit.periods, 1)
        return np.asarray(agrees & same_cycle)

    @property
    def agreement(self) -> float:
        """The share of probes for which the circuit `agrees`."""
        return float(self.agrees.mean())

    @cached_property
    def ideal_outcomes(self) -> list[Outcome]:
        return outcomes(self.ideal)

    @cached_property
    def circuit_outcomes(self) -> list[Outcome]:
        return outcomes(self.circuit)


def _wrong_answers(ideal: Trace, circuit: Trace, tolerance: float) -> list[Bools]:
    wrong = []
    for field, errors in zip(ideal.network.answer_fields, differences(ideal, circuit), strict=True):
        allowed = 0 if field.activation.two_level else tolerance
        wrong.append(np.abs(errors) > allowed)
    return wrong


def _same_answers(ideal: Trace, circuit: Trace, tolerance: float) -> Bools:
    """(probes,). A class stands for the outputs. A loop that has died has given no answer."""
    same = [~wrong.any(axis=1) for wrong in _wrong_answers(ideal, circuit, tolerance)]
    if ideal.network.classes:
        same[0] = np.array(ideal.classes, dtype=object) == circuit.classes
    return np.asarray(np.all(same, axis=0) & ~ideal.died & ~circuit.died)


def differences(reference: Trace, other: Trace) -> list[Floats]:
    """For each answer field, `other` less `reference` over the full scale, (probes, size)."""
    fields = reference.network.answer_fields
    return [
        (theirs - ours) / field.scale_for(ours)
        for field, ours, theirs in zip(fields, reference.answers, other.answers, strict=True)
    ]
