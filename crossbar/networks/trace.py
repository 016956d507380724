"""The record of a recall."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.decisions import has_died, read_out
from crossbar.networks.endings import Ending, judge_waveform
from crossbar.networks.network import Network
from crossbar.networks.stimulus import Stimulus, neurons_by_tick
from crossbar.numeric import Bools, Floats, Ints, counted

_CLASS_TIE = 1e-6
"""Outputs tie if they differ by less than this share of their size."""
_CANCELLED = 1e-8
"""Outputs also tie within this share of their peak, as all may be what rounding left of zero."""


class ProbeRecord(NamedTuple):
    """One probe's part of a Trace.

    Attributes:
        states: (steps + 1, neurons).
        nets: (steps, neurons).
        array_energy: the joules that the drivers delivered to the arrays.
        ending: of a continuous recall.
    """

    states: Floats
    nets: Floats
    array_energy: float
    ending: Ending | None = None


class Tick(NamedTuple):
    """One tick of a clocked recall, for all probes.

    Attributes:
        sweep, number: its sweep, and its place in that sweep, both from 0.
        before: (probes, neurons), the states as it starts.
        neurons: those that update on it.
        change: (probes, those neurons), how far their states move.
    """

    sweep: int
    number: int
    before: Floats
    neurons: Ints
    change: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """What a network did with each probe, in the network's own units.

    A step is a sweep, the single pass, or the interval between samples of a continuous recall.

    Attributes:
        engine: `ideal`, `native` or `ngspice`.
        states: (probes, steps + 1, neurons); a probe that ended early keeps its last state.
        nets: (probes, steps, neurons), the net input at each update, or the potential u.
        steps: (probes,), the steps that each probe ran.
        notes: what the engine wants known about how it solved the circuit.
        array_energy: gives the joules that the drivers delivered to the arrays, (probes,); in one
            pass, (probes, layers). It is a function because it can take longer to work out than
            the recall did.
        judge: gives the `endings` of a continuous recall. Without it, they come from the states.
    """

    network: Network
    stimulus: Stimulus
    engine: str
    states: Floats
    nets: Floats
    steps: Ints
    notes: tuple[str, ...] = ()
    array_energy: Callable[[], Floats] | None = None
    judge: Callable[[], list[Ending]] | None = None

    def __repr__(self) -> str:
        probes = counted(len(self.steps), "probe")
        return f"<Trace: {probes} of {self.network.size} neurons, by {self.engine}>"

    @classmethod
    def of_records(
        cls,
        network: Network,
        stimulus: Stimulus,
        engine: str,
        records: Sequence[ProbeRecord],
        notes: tuple[str, ...] = (),
    ) -> "Trace":
        """Join single probes that ran for different numbers of steps."""
        steps = np.array([len(record.nets) for record in records])
        states = _padded([record.states for record in records])
        nets = _padded([record.nets for record in records])
        joules = np.array([record.array_energy for record in records])
        endings = [record.ending for record in records if record.ending]
        judge = endings.copy if endings else None
        return cls(network, stimulus, engine, states, nets, steps, notes, joules.copy, judge)

    def with_notes(self, notes: Iterable[str]) -> "Trace":
        """The same trace with further notes."""
        return self._with(notes=(*self.notes, *notes))

    def with_network(self, network: Network) -> "Trace":
        """The same trace, for the same weights with other ranges or classes."""
        return self._with(network=network)

    def _with(self, **changes: object) -> "Trace":
        changed = copy(self)  # `replace` would lose a batched trace's way of keeping its states
        vars(changed).update(changes)
        return changed

    @property
    def head(self) -> "Trace":
        """The first probes, whose inner states cost nothing to look at. Here that is all."""
        return self

    def take(self, probes: list[int]) -> "Trace":
        """The record of some of the probes, without their energy."""
        arrays = self.states[probes], self.nets[probes], self.steps[probes]
        judge = self.judge and [self.endings[probe] for probe in probes].copy
        return Trace(self.network, self.stimulus.take(probes), self.engine, *arrays, judge=judge)

    @cached_property
    def last(self) -> Floats:
        """The last state of every neuron as it is read out, (probes, neurons)."""
        return read_out(self.network, self.states[:, 0], self.states[:, -1], self.died)

    @cached_property
    def died(self) -> Bools:
        """(probes,): where a continuous loop of two-level neurons has lost its signal."""
        if not self.network.schedule.free_running:
            return np.zeros(len(self.steps), dtype=bool)
        died = has_died(self.network, self.states[:, -1])
        if not died.any():
            return died
        # It may only be passing through the middle, or swinging round it.
        swings = np.array([ending.frequency > 0 for ending in self.endings])
        return died & ~swings & has_died(self.network, self.at_operating_point.states[:, -1])

    @cached_property
    def endings(self) -> list[Ending]:
        """Whether each continuous recall has settled, is on its way or is unstable.

        Any other kind of recall has none.
        """
        if not self.network.schedule.free_running:
            return []
        if self.judge:
            return self.judge()
        probes = range(len(self.steps))
        return [judge_waveform(self.network.fields, *self.timeline(probe)) for probe in probes]

    @cached_property
    def unstable(self) -> Bools:
        """(probes,): where a continuous loop oscillates, runs away, or is balanced on an edge."""
        if not self.endings:
            return np.zeros(len(self.steps), dtype=bool)
        return np.array([ending.kind == "unstable" for ending in self.endings])

    @property
    def at_operating_point(self) -> "Trace":
        """A continuous recall with its operating points as its last states, to read those out."""
        points = [ending.operating_point for ending in self.endings]
        states = np.stack([self.states[:, 0], points], axis=1)
        return replace(self, states=states, judge=self.endings.copy)

    def full_scales(self) -> Floats:
        """What errors in each neuron's states are measured against, (probes, 1, neurons)."""
        scales = np.empty((len(self.steps), 1, self.network.size))
        for field in self.network.fields:
            span = self.network.spans[field.name]
            scales[:, 0, span] = field.scale_for(np.abs(self.states[..., span]).max(axis=1))
        return scales

    def final(self, name: str) -> Floats:
        """The last state of field `name`, (probes, size), in the field's own coding."""
        span = self.network.spans[name]
        if self.network[name].activation.two_level:
            return self.last[:, span]
        return self.states[:, -1, span].copy()

    def tensor(self, name: str) -> Floats:
        """The same in the field's shape, such as (probes, channels, height, width)."""
        return self.final(name).reshape(-1, *self.network[name].shape)

    @property
    def outputs(self) -> Floats:
        """The last state of the output field, (probes, size).

        For a stream, its state beside each input in turn, (probes, inputs in a probe · size).
        """
        if self.network.streams:
            sequence = self.states[:, :-1, self.network.spans[self.network.output]]
            return sequence.reshape(len(sequence), -1)
        return self.final(self.network.output)

    @property
    def answers(self) -> list[Floats]:
        """The last states of the network's `answer_fields`, each (probes, size)."""
        if self.network.restores_probe:
            return [self.outputs, self.final(self.network.input)]
        return [self.outputs]

    @property
    def classes(self) -> list[str | None]:
        """The class of each probe: that of the largest output, the first one on a tie.

        Two-level outputs give None unless exactly one of them is on, and so does a dead loop.
        """
        names = self.network.classes
        if not names:
            raise InputError("this network was not trained on class labels")
        field = self.network[self.network.output]
        outputs = self.outputs
        if field.size == 1:
            # A single output stands for two classes: it competes with the middle of its range.
            outputs = np.c_[np.full(len(outputs), field.activation.middle), outputs]
        tie = _CLASS_TIE * field.activation.excursion(outputs) + _CANCELLED * (field.peak or 0)
        is_largest = outputs >= outputs.max(axis=1, keepdims=True) - tie
        unclear = (field.activation.two_level & (is_largest.sum(axis=1) > 1)) | self.died
        winners = is_largest.argmax(axis=1)
        return [None if unclear[probe] else names[winner] for probe, winner in enumerate(winners)]

    @cached_property
    def periods(self) -> Ints:
        """(probes,): 1 where the recall settled, k in a cycle of k sweeps, 0 if neither."""
        if self.endings:
            return np.array([int(ending.kind == "settled") for ending in self.endings])
        return self.network.schedule.periods(self.network.fields, self.states, self.steps)

    @cached_property
    def settling(self) -> Floats:
        """(probes,): when the state last changed, in ticks or time constants; NaN if unsettled."""
        network = self.network
        times = network.schedule.last_change(
            network.fields, self.states, self.stimulus.update_ticks
        )
        return np.where((self.periods == 1) & ~self.died, times, np.nan)

    def timeline(self, probe: int) -> tuple[Floats, Floats]:
        """One probe after every tick or sample: times (moments,) and states (moments, neurons)."""
        states = self.states[probe, : self.steps[probe] + 1]
        return self.network.schedule.timeline(states, self.stimulus.update_ticks)

    def replay(self) -> Iterator[Tick]:
        """Go through the ticks of a clocked recall. Each one's states last only until the next."""
        for sweep in range(self.nets.shape[1]):
            states = self.states[:, sweep].copy()
            after = self.states[:, sweep + 1]
            for number, neurons in enumerate(neurons_by_tick(self.stimulus.update_ticks[sweep])):
                yield Tick(sweep, number, states, neurons, after[:, neurons] - states[:, neurons])
                states[:, neurons] = after[:, neurons]


def _padded(courses: list[Floats]) -> Floats:
    """Arrays (steps, neurons) as one, in which a shorter one repeats its last step."""
    steps = np.arange(max(map(len, courses)))
    return np.stack([course[np.minimum(steps, len(course) - 1)] for course in courses])
