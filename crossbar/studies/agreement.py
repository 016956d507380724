"""Whether a circuit has recalled what the algorithm recalls, be it a chip or a board."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from crossbar.networks.network import Network
from crossbar.networks.outcomes import Outcome, outcomes
from crossbar.networks.patterns import Patterns
from crossbar.networks.schedule import STILL
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats, Ints

_NO_SIGNAL = 1e-6
"""The share of full scale below which a state's swing is amplifier error, not movement."""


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
        wrong = []
        for field, errors in zip(self.network.answer_fields, self._errors_by_field, strict=True):
            allowed = 0 if field.activation.two_level else self.tolerance
            wrong.append(np.abs(errors) > allowed)
        return wrong

    @cached_property
    def bit_errors(self) -> Ints:
        """The number of `wrong_answers`."""
        return np.hstack(self.wrong_answers).sum(axis=1)

    @cached_property
    def still_moving(self) -> Bools:
        """Where a continuous circuit has not settled, though the algorithm clearly has."""
        if not self.network.schedule.free_running:
            return np.zeros(len(self.ideal.steps), dtype=bool)
        at_rest = self.ideal.last_movement < STILL / 2
        moving = (self.circuit.last_movement > STILL) & ~self.circuit.died
        # States that should stay at zero move by the amplifiers' errors alone.
        swings = np.ptp(self.circuit.states, axis=1) / self.ideal.full_scales()[:, 0]
        return at_rest & moving & (swings.max(axis=1) > _NO_SIGNAL)

    @cached_property
    def agrees(self) -> Bools:
        """Whether the circuit gave the ideal class; or the ideal answer, in the same cycle.

        A loop that has died, on either side, has given no answer to agree on. Nor has a circuit
        that is `still_moving`.
        """
        alive = ~(self.ideal.died | self.circuit.died | self.still_moving)
        if self.network.classes:
            same_class = np.array(self.ideal.classes, dtype=object) == self.circuit.classes
            probed_is_right = sum(wrong.sum(axis=1) for wrong in self.wrong_answers[1:]) == 0
            return np.asarray(alive & same_class & probed_is_right)
        # A recall that has run out of sweeps counts here as one that has settled.
        same_cycle = np.maximum(self.ideal.periods, 1) == np.maximum(self.circuit.periods, 1)
        return np.asarray(alive & (self.bit_errors == 0) & same_cycle)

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


def differences(reference: Trace, other: Trace) -> list[Floats]:
    """For each answer field, `other` less `reference` over the full scale, (probes, size)."""
    fields = reference.network.answer_fields
    return [
        (theirs - ours) / field.scale_for(ours)
        for field, ours, theirs in zip(fields, reference.answers, other.answers, strict=True)
    ]
