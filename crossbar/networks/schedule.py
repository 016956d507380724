"""When neurons update: once, on a clock, or all the time."""

from dataclasses import dataclass
from typing import Literal

from crossbar.errors import InputError, unknown
from crossbar.numeric import require_choice, require_not_negative, require_positive

Order = Literal["synchronous", "field", "subset", "random", "sequential"]

MAX_SWEEPS = 10_000
MAX_DURATION = 10_000


@dataclass(frozen=True)
class OnePass:
    """Feedforward: each field is evaluated once, after the fields that feed it."""


@dataclass(frozen=True)
class Clocked:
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
    """

    order: Order = "random"
    sweeps: int = 50
    stream: bool = False
    noise: float = 0.0
    final_noise: float = 0.0
    noise_shape: Literal["gaussian", "logistic"] = "gaussian"

    def __post_init__(self) -> None:
        require_choice("update order", self.order, Order)
        if not 1 <= self.sweeps <= MAX_SWEEPS:
            raise InputError(f"sweeps must be from 1 to {MAX_SWEEPS}, not {self.sweeps}")
        require_not_negative(noise=self.noise, final_noise=self.final_noise)
        if self.noise_shape not in ("gaussian", "logistic"):
            raise unknown("noise shape", self.noise_shape, ("gaussian", "logistic"))

    @property
    def noisy(self) -> bool:
        return bool(self.noise or self.final_noise)

    @property
    def autonomous(self) -> bool:
        """Whether nothing disturbs the recall, so that it can end once it has settled."""
        return not (self.stream or self.noisy)

    @property
    def periodic(self) -> bool:
        """Whether every sweep is the same, so that a state seen twice proves a cycle."""
        return self.autonomous and self.order not in ("subset", "random")


@dataclass(frozen=True)
class Continuous:
    """A free-running loop: τ du/dt = −u + net, state = activation(u), u(0) = the probe.

    Attributes:
        gain: threshold neurons run as tanh(gain · u), and are read out by the sign of u.
        duration: the length of the run, in time constants τ.
    """

    gain: float = 4.0
    duration: float = 20.0

    def __post_init__(self) -> None:
        require_positive(gain=self.gain)
        if not 1 <= self.duration <= MAX_DURATION:
            raise InputError(f"duration must be from 1 to {MAX_DURATION}, not {self.duration}")


Schedule = OnePass | Clocked | Continuous
