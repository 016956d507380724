"""The base of every device, which is an ideal programmable resistor."""

from collections.abc import Sequence
from math import inf
from typing import Literal, Protocol

import numpy as np

from crossbar.devices.laws import OHMIC, CurrentLaw, FunctionLaw
from crossbar.numeric import Floats, random_stream
from crossbar.tensors import Array

Behaviour = Literal["write", "age", "read_noise", "current"]


class Draws:
    """Random numbers for the cells of one array, one number for each cell.

    Each name is a stream of its own, so one effect never shifts the draws of another. The same
    name always gives the same numbers.

    Args:
        shape: (rows, columns).
        identity: what tells this array, and this attempt to write it, from the others.
    """

    def __init__(self, seed: int, shape: tuple[int, ...], *identity: object) -> None:
        self._seed = seed
        self.shape = shape
        self._identity = identity

    def generator(self, name: str) -> np.random.Generator:
        """The stream itself, for any other distribution."""
        return random_stream(self._seed, name, *self._identity)

    def normal(self, name: str) -> Floats:
        """Standard normal numbers, (rows, columns)."""
        return self.generator(name).standard_normal(self.shape)

    def uniform(self, name: str) -> Floats:
        """Numbers spread evenly from −1 to 1, (rows, columns)."""
        return self.generator(name).uniform(-1, 1, self.shape)


class CellDraws(Protocol):
    """Random numbers for the cells of a stack of tiles, in their shape and their library."""

    @property
    def tiles(self) -> Sequence[Draws]:
        """The draws of each tile alone."""

    def normal(self, name: str) -> Array: ...

    def uniform(self, name: str) -> Array: ...


class Device:
    """A kind of cell. Subclass it, and define the methods in which yours is not ideal.

    Give an instance as the setting `cell.device`. Conductances are arrays (rows, columns) in
    siemens, which a method must not change in place. All randomness must come from `draws`, and
    the instance must not change once a chip has been made with it.

    Attributes:
        g_min, g_max: the conductances between which the model holds.

    Example:
        >>> class Relaxing(crossbar.Device):
        ...     def age(self, written, target, seconds, draws):
        ...         return written * (1 - 0.01 * np.log10(1 + seconds))
        ...
        ...     def current(self, volts, g):
        ...         return g * (volts + 2 * volts**3)
        >>> hardware = crossbar.Hardware().set({"cell.device": Relaxing(), "cell.time": 999})
        >>> chip = crossbar.program(crossbar.hardwired([[1.0, 0.5]]), hardware)
        >>> round(float(chip.tiles[0].g[0, 0] / chip.tiles[0].target[0, 0]), 6)
        0.97
    """

    g_min: float = 0.0
    g_max: float = inf

    def write(self, target: Floats, draws: Draws) -> Floats:
        """The conductances after one attempt to program `target`. Each attempt has new draws."""
        return target

    def age(self, written: Floats, target: Floats, seconds: float, draws: Draws) -> Floats:
        """The conductances `seconds` after they were `written`, for a time above zero.

        The draws are the same at any time.
        """
        return written

    def read_noise(self, written: Floats, seconds: float) -> Floats | float:
        """The standard deviation of one read, as a share of the conductance at that time."""
        return 0.0

    def current(self, volts: Floats, g: Floats) -> Floats:
        """The amperes through cells of conductance `g`, with `volts` from row to column.

        The current must be 0 at 0 V, and never fall as the voltage rises. Write it with arithmetic
        and NumPy's functions: the same code is run on symbols to make ngspice's formula.
        """
        return g * volts

    def defines(self, behaviour: Behaviour) -> bool:
        """Whether the device has its own method for a behaviour, in place of the ideal one."""
        method = getattr(self, behaviour)
        return getattr(method, "__func__", None) is not getattr(Device, behaviour)

    @property
    def law(self) -> CurrentLaw:
        """Its `current`, with the slope that the native engine needs."""
        return FunctionLaw(self.current) if self.defines("current") else OHMIC

    def __str__(self) -> str:
        return type(self).__name__


class Linearised(Device):
    """Another device in all but its current law, to show what that law costs."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def write(self, target: Floats, draws: Draws) -> Floats:
        return self._device.write(target, draws)

    def age(self, written: Floats, target: Floats, seconds: float, draws: Draws) -> Floats:
        return self._device.age(written, target, seconds, draws)

    def read_noise(self, written: Floats, seconds: float) -> Floats | float:
        return self._device.read_noise(written, seconds)

    def defines(self, behaviour: Behaviour) -> bool:
        return behaviour != "current" and self._device.defines(behaviour)
