"""The four ways to turn a rule's change of the weights into pulses.

Changes are (lines, channels), and are counted in nominal steps of the cells.
"""

import ctypes
from dataclasses import dataclass
from math import ceil
from typing import Literal, Protocol

import numpy as np

from crossbar.arrays.solvers.kernels.library import run_kernel
from crossbar.chips.pulses.cells import State
from crossbar.errors import InputError, SimulationError
from crossbar.numeric import Floats, require_choice, require_positive
from crossbar.training.matrix import PulsedMatrix

Method = Literal["stochastic", "manhattan", "mixed-precision", "tiki-taka"]

_MAX_SLOTS = 10**7
"""In the pulse trains of one update."""
_DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Updates:
    """How a rule's updates become pulses.

    Attributes:
        method: `stochastic` sends random pulse trains down all rows and columns at once.
            `manhattan` gives each cell one pulse, by the sign of its update. `mixed-precision`
            adds the updates up digitally, and pulses a cell when they reach a step. `tiki-taka`
            sends the trains to a second array, and passes that on a row at a time.
        train_length: the most slots in the trains of one example; by default, as many as it needs.
        auxiliary_gain: Tiki-Taka's second array gets so many times each update.
        transfer_rate: the share of a row of that array that is added to the weights.

    Example:
        >>> crossbar.Updates("tiki-taka", transfer_rate=0.2).auxiliary_gain
        10.0
    """

    method: Method = "stochastic"
    train_length: int | None = None
    auxiliary_gain: float = 10.0
    transfer_rate: float = 0.1

    def __post_init__(self) -> None:
        require_choice("update", self.method, Method)
        require_positive(auxiliary_gain=self.auxiliary_gain, transfer_rate=self.transfer_rate)
        if self.train_length is not None:
            require_positive(train_length=self.train_length)
            if self.method not in ("stochastic", "tiki-taka"):
                raise InputError(f"{self.method} updates have no pulse trains to give a length")
        of_tiki_taka = (self.auxiliary_gain, self.transfer_rate)
        if not self.needs_balance and of_tiki_taka != (
            Updates.auxiliary_gain,
            Updates.transfer_rate,
        ):
            raise InputError("auxiliary_gain and transfer_rate are for tiki-taka updates")

    @property
    def needs_balance(self) -> bool:
        """Whether random pulses must leave every weight at exactly zero."""
        return self.method == "tiki-taka"

    def of(self, matrix: PulsedMatrix, rng: np.random.Generator) -> "Update":
        """Those of one matrix."""
        if self.method == "manhattan":
            return Manhattan(matrix)
        if self.method == "mixed-precision":
            return MixedPrecision(matrix)
        if self.method == "tiki-taka":
            return TikiTaka(matrix, self, rng)
        return StochasticTrains(matrix, self.train_length, rng)


def as_updates(given: Updates | Method) -> Updates:
    return given if isinstance(given, Updates) else Updates(given)


class Update(Protocol):
    """Pulses one matrix."""

    @property
    def matrices(self) -> list[PulsedMatrix]:
        """That one, and any other that it needs."""

    def add_outer(self, on_lines: Floats, on_channels: Floats) -> None:
        """The change on_linesᵀ on_channels, for (batch, lines) and (batch, channels)."""

    def add(self, change: Floats) -> None:
        """Any other change."""

    def state(self) -> State:
        """A copy of what it carries from one change to the next, apart from its matrices."""

    def restore(self, state: State) -> None:
        """Go on from such a state."""


class Manhattan:
    """One pulse for each cell, in the direction of its change."""

    def __init__(self, matrix: PulsedMatrix) -> None:
        self.matrices = [matrix]

    def add_outer(self, on_lines: Floats, on_channels: Floats) -> None:
        self.add(on_lines.T @ on_channels)

    def add(self, change: Floats) -> None:
        _pulse_all(self.matrices[0], np.sign(change))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class MixedPrecision:
    """Changes add up in a digital memory. Whole steps of that become pulses, and the rest stays."""

    def __init__(self, matrix: PulsedMatrix) -> None:
        self.matrices = [matrix]
        self._owed: Floats = np.zeros(matrix.shape)

    def add_outer(self, on_lines: Floats, on_channels: Floats) -> None:
        factors = _for_kernels(on_lines, on_channels, self.matrices[0])
        run_kernel("add_outer", self._owed, *factors, len(on_lines), *self._owed.shape)
        self._pay()

    def add(self, change: Floats) -> None:
        self._owed += change
        self._pay()

    def state(self) -> State:
        return {"owed": self._owed.copy()}

    def restore(self, state: State) -> None:
        self._owed[:] = state["owed"]

    def _pay(self) -> None:
        owed = self._owed.reshape(-1)
        places = np.empty(owed.size, dtype=np.int64)
        found = np.empty(1, dtype=np.int64)
        run_kernel("list_whole_steps", owed, owed.size, places, found)
        places = places[: found[0]]
        counts = np.trunc(owed[places])
        _require_finite(counts)
        owed[places] -= counts
        self.matrices[0].pulse(*np.divmod(places, self._owed.shape[1]), counts)


class _Outer(ctypes.Structure):
    """As in `kernels/pulses.c`, which explains its fields."""

    _fields_ = (
        ("sizes", ctypes.c_long * 2),
        ("longest", ctypes.c_double),
        ("slots", ctypes.c_double),
    )


class StochasticTrains:
    """Each line and each channel fires at random, as often as its factor is large.

    A cell moves where two pulses coincide, so on average by the product (Gokmen and Vlasov, 2016).
    """

    def __init__(self, matrix: PulsedMatrix, longest: int | None, rng: np.random.Generator) -> None:
        self.matrices = [matrix]
        self._longest = longest or np.inf
        self._outer = _Outer(matrix.shape, self._longest)
        self._rng = rng

    def add_outer(self, on_lines: Floats, on_channels: Floats) -> None:
        (matrix,) = self.matrices
        factors = _for_kernels(on_lines, on_channels, matrix)
        run_kernel("count_slots", self._outer, *factors, len(on_lines))
        if not self._outer.slots <= _MAX_SLOTS:
            _require_finite(self._outer.slots)
            raise InputError(
                f"one update needs pulse trains of over {_MAX_SLOTS:.0e} slots; use a larger "
                "pulse.step or weight_range, or a lower rate"
            )
        slots = int(self._outer.slots)
        at_once = ceil(_DRAWS_AT_ONCE / sum(matrix.shape))
        for start in range(0, slots, at_once):
            stop = min(start + at_once, slots)
            trains = [np.empty((stop - start, size), dtype=np.int8) for size in matrix.shape]
            keys = [int(self._rng.bit_generator.random_raw()) >> 1 for _ in trains]
            run_kernel("draw_trains", self._outer, *factors, start, stop, *keys, *trains)
            matrix.pulse_trains(*trains)

    def add(self, change: Floats) -> None:
        """No trains give such a change, so each cell's is rounded at random to whole pulses."""
        counts = np.floor(change + self._rng.random(change.shape))
        _pulse_all(self.matrices[0], np.clip(counts, -self._longest, self._longest))

    def state(self) -> State:
        return dict(self._rng.bit_generator.state)

    def restore(self, state: State) -> None:
        self._rng.bit_generator.state = state


class TikiTaka:
    """Updates go to an auxiliary array, whose asymmetry pulls it back to zero.

    After each update, the next line of each tile is read and added to the weights (Gokmen and
    Haensch, 2020). So what its devices' asymmetry forgets is only noise.
    """

    def __init__(self, matrix: PulsedMatrix, updates: Updates, rng: np.random.Generator) -> None:
        auxiliary = matrix.twin(int(rng.integers(2**63)))
        self.matrices = [matrix, auxiliary]
        self._updates = updates
        self._to_auxiliary = StochasticTrains(auxiliary, updates.train_length, rng)
        self._to_weights = StochasticTrains(matrix, updates.train_length, rng)
        self._transfers = 0

    @property
    def has_gone_round(self) -> bool:
        """Whether every line has had its turn."""
        return self._transfers >= max(map(len, self.matrices[0].bands))

    def add_outer(self, on_lines: Floats, on_channels: Floats) -> None:
        self._to_auxiliary.add_outer(on_lines, self._updates.auxiliary_gain * on_channels)
        self._transfer()

    def add(self, change: Floats) -> None:
        self._to_auxiliary.add(self._updates.auxiliary_gain * change)
        self._transfer()

    def state(self) -> State:
        # Both arrays' trains draw from one generator.
        return {"trains": self._to_weights.state(), "transfers": self._transfers}

    def restore(self, state: State) -> None:
        self._to_weights.restore(state["trains"])
        self._transfers = state["transfers"]

    def _transfer(self) -> None:
        matrix, auxiliary = self.matrices
        lines = np.array([band[self._transfers % len(band)] for band in matrix.bands])
        self._transfers += 1
        selected = np.zeros((len(lines), matrix.shape[0]))
        selected[np.arange(len(lines)), lines] = 1
        inputs = matrix.full_scale * selected[:, : matrix.inputs]
        weights = auxiliary.forward(inputs) / matrix.full_scale
        if matrix.bias_per_weight:
            # Bias rows are always driven, so a read with no input tells their part.
            of_bias = auxiliary.forward(0 * inputs[:1])
            weights -= of_bias / matrix.full_scale
            weights[lines >= matrix.inputs] = of_bias / matrix.bias_per_weight
        self._to_weights.add_outer(selected, self._updates.transfer_rate * weights / matrix.step)


def _for_kernels(on_lines: Floats, on_channels: Floats, matrix: PulsedMatrix) -> list[Floats]:
    """The factors of a change of that matrix. The kernels check nothing."""
    assert (on_lines.shape[1], on_channels.shape[1]) == matrix.shape
    assert len(on_lines) == len(on_channels)
    return [np.ascontiguousarray(each, dtype=float) for each in (on_lines, on_channels)]


def _pulse_all(matrix: PulsedMatrix, counts: Floats) -> None:
    _require_finite(counts)
    lines, channels = np.nonzero(counts)
    matrix.pulse(lines, channels, counts[lines, channels])


def _require_finite(steps: Floats | float) -> None:
    if not np.isfinite(steps).all():
        raise SimulationError("the updates on the chip diverged; lower the learning rate")
