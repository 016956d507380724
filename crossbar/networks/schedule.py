"""When neurons update: once, on a clock, or all the time.

A schedule answers for its own timing and for its end, so other code asks it and does not test
its type. A runner is chosen by type, in the ideal recall and in each engine.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.networks.activations import Activation
from crossbar.networks.field import Field
from crossbar.networks.rest import cycle_length, distance_from_end, negligible_change
from crossbar.numeric import (
    Bools,
    Floats,
    Ints,
    require_choice,
    require_not_negative,
    require_positive,
)

Order = Literal["synchronous", "field", "subset", "random", "sequential"]

MAX_SWEEPS = 10_000
MAX_DURATION = 10_000
SETTLING_BAND = 0.02
"""A continuous recall's settling time is its last moment outside this band round the end."""
SAMPLES = 201
"""The moments at which a continuous recall is recorded."""


def check_sweeps(sweeps: int) -> None:
    """Refuse a clocked recall, or a stream, of a length beyond the limit."""
    if not 1 <= sweeps <= MAX_SWEEPS:
        raise InputError(f"sweeps must be from 1 to {MAX_SWEEPS}, not {sweeps}")


class Schedule(ABC):
    """What every schedule answers. The defaults are those of one that advances in ticks.

    A recall is recorded in steps. A step is the single pass, one sweep, or the interval between
    two samples. Times are in the schedule's own unit: ticks, or time constants.

    Attributes:
        kind: its name in a saved network.
        is_loop: whether outputs may feed back, so that the recall has a course in time.
        latched: whether each neuron holds its state in a latch between its updates.
        free_running: whether there is no clock. The probe is then a potential and not a state.
        driving_states: those of a recall's recorded states that drive the arrays.
        deciding_steps: those of its steps in which comparators decide something.
    """

    kind: ClassVar[str]
    is_loop: ClassVar[bool] = True
    latched: ClassVar[bool] = False
    free_running: ClassVar[bool] = False
    driving_states: ClassVar[slice] = slice(None)
    deciding_steps: ClassVar[slice] = slice(None)

    order: Order = "field"
    sweeps: int = 1
    stream: bool = False

    @property
    @abstractmethod
    def description(self) -> str:
        """The schedule in a few words, for a report."""

    @property
    def noisy(self) -> bool:
        """Whether noise is added at the comparators."""
        return False

    @property
    def autonomous(self) -> bool:
        """Whether nothing disturbs the recall, so that it can end once it has settled."""
        return not (self.stream or self.noisy)

    def activation(self, own: Activation) -> Activation:
        """The activation that a field runs with, given the one that it was defined with."""
        return own

    def with_sweeps(self, sweeps: int) -> "Schedule":
        """The same schedule with another limit to its sweeps."""
        raise InputError("only a clocked network runs in sweeps")

    def draw_noise(self, rng: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
        """The noise at the comparators, of the given shape (probes, sweeps, neurons)."""
        return np.zeros(shape)

    def time_unit(self, clock_period: float, tau: float) -> float:
        """Seconds in the schedule's unit of time, on hardware with these two settings."""
        return clock_period

    def length(self, steps: Ints, ticks_per_sweep: int) -> Floats:
        """How long recalls last that ran for `steps`, both (probes,)."""
        return (steps * ticks_per_sweep).astype(float)

    def update_time(self, step: int, update_ticks: Ints, neuron: int) -> float | None:
        """When a neuron has its state of the given step; None if the recall has no course in time.

        Args:
            update_ticks: (sweeps, neurons), the tick of each sweep on which a neuron updates.
        """
        return None

    def periods(self, fields: Sequence[Field], states: Floats, steps: Ints) -> Ints:
        """How each recall ended, (probes,): 1 settled, k in a cycle of k sweeps, 0 neither.

        A free-running one has an `Ending` instead.

        Args:
            states: (probes, steps + 1, neurons).
            steps: (probes,), the steps that each probe ran.
        """
        return np.ones(len(steps), dtype=np.int64)

    def last_change(self, fields: Sequence[Field], states: Floats, update_ticks: Ints) -> Floats:
        """The time at which each probe's state last changed, (probes,)."""
        sweeps = states.shape[1] - 1
        ticks_per_sweep = update_ticks.max() + 1
        times = np.arange(sweeps)[:, None] * ticks_per_sweep + update_ticks[:sweeps] + 1
        changed = np.abs(np.diff(states, axis=1)) > negligible_change(fields, states)[:, None]
        return (changed * times).max(axis=(1, 2))

    def timeline(self, states: Floats, update_ticks: Ints) -> tuple[Floats, Floats]:
        """One probe at every moment: times (moments,) and states (moments, neurons).

        Each neuron updates once a sweep, so the states between sweeps determine every tick.

        Args:
            states: (steps + 1, neurons).
        """
        sweeps = len(states) - 1
        ticks = np.arange(update_ticks.max() + 1)[:, None]
        # A stream's input never updates, but moves on with the last tick of each sweep.
        changes_on = np.where(update_ticks[:sweeps] < 0, ticks[-1], update_ticks[:sweeps])
        has_changed = changes_on[:, None, :] <= ticks
        by_tick = np.where(has_changed, states[1:, None], states[:-1, None])
        moments = np.vstack([states[:1], *by_tick])
        return np.arange(float(len(moments))), moments


@dataclass(frozen=True)
class OnePass(Schedule):
    """Feedforward: each field is evaluated once, after the fields that feed it.

    Example:
        >>> crossbar.hardwired([[1, -1]]).schedule
        OnePass()
    """

    kind = "one pass"
    is_loop = False
    # A field drives the next arrays only once it has its final state.
    driving_states = slice(-1, None)

    @property
    def description(self) -> str:
        return "feedforward"


@dataclass(frozen=True)
class Clocked(Schedule):
    """Latched states, updated on ticks. A sweep updates every neuron exactly once.

    Attributes:
        order: `synchronous` updates all fields on one tick. The others visit the fields in
            turn and update the whole `field`, a random half and then the rest (`subset`),
            or one neuron a tick in `random` or `sequential` order.
        sweeps: the run ends after this many, if it has not settled or cycled before.
        stream: a probe is a sequence with one input for each sweep, and so is the output.
        noise: the scale of the noise that is added to each net input as it is compared. It
            moves in equal steps towards `final_noise`. A noisy recall runs all its sweeps.
        noise_shape: `gaussian` with that deviation, or `logistic`, with which a neuron is on
            with probability 1 / (1 + exp(−net / noise)).

    Example:
        >>> memory = crossbar.hopfield([[1, -1, 1]]).with_schedule(crossbar.Clocked("sequential"))
        >>> crossbar.recall(memory, [[-1, -1, 1]]).outputs.tolist()
        [[1.0, -1.0, 1.0]]
    """

    kind = "clocked"
    latched = True

    order: Order = "random"
    sweeps: int = 50
    stream: bool = False
    noise: float = 0.0
    final_noise: float = 0.0
    noise_shape: Literal["gaussian", "logistic"] = "gaussian"

    def __post_init__(self) -> None:
        require_choice("update order", self.order, Order)
        check_sweeps(self.sweeps)
        require_not_negative(noise=self.noise, final_noise=self.final_noise)
        if self.noise_shape not in ("gaussian", "logistic"):
            raise unknown("noise shape", self.noise_shape, ("gaussian", "logistic"))

    @property
    def description(self) -> str:
        return f"clocked in {self.order} order"

    @property
    def noisy(self) -> bool:
        return bool(self.noise or self.final_noise)

    @property
    def periodic(self) -> bool:
        """Whether every sweep is the same, so that a state seen twice proves a cycle."""
        return self.autonomous and self.order not in ("subset", "random")

    def with_sweeps(self, sweeps: int) -> "Clocked":
        return replace(self, sweeps=sweeps)

    def draw_noise(self, rng: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
        draw = rng.normal if self.noise_shape == "gaussian" else rng.logistic
        scale_by_sweep = np.linspace(self.noise, self.final_noise, shape[1], endpoint=False)
        return draw(size=shape) * scale_by_sweep[:, None]

    def update_time(self, step: int, update_ticks: Ints, neuron: int) -> int:
        ticks_per_sweep = update_ticks.max() + 1
        return int(step * ticks_per_sweep + update_ticks[step, neuron] + 1)

    def has_ended(self, fields: Sequence[Field], history: Sequence[Floats]) -> Bools:
        """Whether each recall may stop early, (probes,), as it has settled or is in a cycle.

        Args:
            history: the first states and those after each sweep so far, each (probes, neurons).
        """
        if not self.autonomous:
            return np.zeros(len(history[0]), dtype=bool)
        return self._cycle_length(fields, history) > 0

    def periods(self, fields: Sequence[Field], states: Floats, steps: Ints) -> Ints:
        periods = np.empty(len(steps), dtype=np.int64)
        for sweeps in np.unique(steps):
            ran_so_long = steps == sweeps
            history = states[ran_so_long, : sweeps + 1].swapaxes(0, 1)
            periods[ran_so_long] = self._cycle_length(fields, list(history))
        return periods

    def _cycle_length(self, fields: Sequence[Field], history: Sequence[Floats]) -> Ints:
        longest = len(history) - 1 if self.periodic else 1
        return cycle_length(fields, history, longest)


@dataclass(frozen=True)
class Continuous(Schedule):
    """A free-running loop: τ du/dt = −u + net, state = activation(u), u(0) = the probe.

    Attributes:
        gain: threshold neurons run as tanh(gain · u), and are read out by the sign of u.
        duration: the length of the run, in time constants τ.

    Example:
        >>> memory = crossbar.hopfield([[1, -1, 1]]).with_schedule(crossbar.Continuous(gain=8))
        >>> crossbar.recall(memory, [[-1, -1, 1]]).outputs.tolist()
        [[1.0, -1.0, 1.0]]
    """

    kind = "continuous"
    free_running = True
    # Nothing is decided until the outputs are read.
    deciding_steps = slice(-1, None)

    gain: float = 4.0
    duration: float = 20.0

    def __post_init__(self) -> None:
        require_positive(gain=self.gain)
        if not 1 <= self.duration <= MAX_DURATION:
            raise InputError(f"duration must be from 1 to {MAX_DURATION}, not {self.duration}")

    @property
    def description(self) -> str:
        return "continuous"

    @property
    def sample_times(self) -> Floats:
        """The moments at which the recall is recorded, in time constants."""
        return np.linspace(0, self.duration, SAMPLES)

    def activation(self, own: Activation) -> Activation:
        return own.graded(self.gain)

    def time_unit(self, clock_period: float, tau: float) -> float:
        return tau

    def length(self, steps: Ints, ticks_per_sweep: int) -> Floats:
        return np.full(len(steps), float(self.duration))

    def update_time(self, step: int, update_ticks: Ints, neuron: int) -> float:
        return float(self.sample_times[step + 1])

    def last_change(self, fields: Sequence[Field], states: Floats, update_ticks: Ints) -> Floats:
        outside_band = distance_from_end(fields, states)[:, :-1] > SETTLING_BAND
        return (outside_band * self.sample_times[1:]).max(axis=1)

    def timeline(self, states: Floats, update_ticks: Ints) -> tuple[Floats, Floats]:
        return self.sample_times, states
