"""The unknowns of a transient, and what the equations of every style of layer offer."""

from collections.abc import Mapping
from math import inf, pi
from typing import Protocol

from crossbar.arrays.model import Side
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.layer import SignalPath
from crossbar.errors import SimulationError
from crossbar.hardware.sections import AmplifierSettings
from crossbar.numeric import Floats

MAX_UNKNOWNS = 3200


class TooManyUnknownsError(SimulationError):
    """A circuit is too large for dense equations."""


class Unknowns:
    """Gives each voltage with a memory its place in one vector.

    Attributes:
        omega, slew, limit: for each unknown: 2π times the bandwidth, the slew rate and the rail of
            its op-amp. A node with capacitance has 0 and no limits.
    """

    def __init__(self) -> None:
        self.omega: list[float] = []
        self.slew: list[float] = []
        self.limit: list[float] = []
        self._terminals: dict[tuple[CellArray, Side], slice] = {}

    def __len__(self) -> int:
        return len(self.omega)

    def opamps(self, opamp: AmplifierSettings, count: int) -> slice:
        """New places for the internal volts of some op-amps."""
        return self._add(count, 2 * pi * opamp.bandwidth, opamp.slew_rate or inf, opamp.limit)

    def nodes(self, count: int) -> slice:
        """New places for nodes with capacitance."""
        return self._add(count, 0.0, inf, inf)

    def terminals(self, array: CellArray, side: Side) -> slice:
        """The places of one side's terminals, which both ways through an array share."""
        if (array, side) not in self._terminals:
            self._terminals[array, side] = self.nodes(array.g.shape[side])
        return self._terminals[array, side]

    def _add(self, count: int, omega: float, slew: float, limit: float) -> slice:
        if len(self) + count > MAX_UNKNOWNS:
            raise TooManyUnknownsError(
                f"a native transient is limited to {MAX_UNKNOWNS} amplifiers and lines, and this "
                "circuit has more; clock it, with a clock.period that lets them settle"
            )
        self.omega += [omega] * count
        self.slew += [slew] * count
        self.limit += [limit] * count
        return slice(len(self) - count, len(self))


class LayerDynamics(Protocol):
    """One layer in time. Its methods take its input volts by source, and (batch, unknowns)."""

    def driven_volts(
        self, inputs: Mapping[str, Floats], unknowns: Floats
    ) -> Mapping[SignalPath, Floats]:
        """The volts that drive each path that is in use, (batch, driven lines)."""

    def respond(
        self, inputs: Mapping[str, Floats], unknowns: Floats, drives: Floats, small_signal: bool
    ) -> tuple[Floats, Floats]:
        """The net volts, (batch, channels), and the watts into its arrays, (batch,).

        Args:
            drives: (batch, unknowns), in which it sets its own: v₊ − v₋ + offset − x / gain for
                an internal voltage x, and volts a second for a node.
            small_signal: leave out converters, and take nonlinear cells at their slope.
        """
