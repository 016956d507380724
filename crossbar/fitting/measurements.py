"""The four kinds of measurement, in SI units."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from crossbar.numeric import Floats


@dataclass(frozen=True, eq=False)
class LevelReadings:
    """Cells that were programmed to levels.

    Attributes:
        levels: what the file calls each cell's level.
        targets: (cells,), the siemens that each was meant to have, if the file says.
        g: (cells, 1 + times), siemens after writing and at each of the later times.
        times: those, in seconds.
    """

    levels: list[str]
    targets: Floats | None
    g: Floats
    times: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class IvSweep:
    """Volts and amperes, each (points,), in the order in which they were measured."""

    volts: Floats
    amperes: Floats


class Run(NamedTuple):
    """A cell's readings after consecutive pulses of one direction: +1 for up, −1 for down."""

    direction: int
    g: Floats


@dataclass(frozen=True, eq=False)
class PulseCurves:
    """Potentiation and depression curves: in siemens, or else in some scaled unit.

    Attributes:
        stride: the pulses from one reading to the next.
    """

    runs: list[Run]
    is_scaled: bool
    stride: int

    def mirrored(self) -> "PulseCurves":
        """The curves that a symmetric cell would have in the other direction."""
        runs = [Run(-way, g.min() + g.max() - g) for way, g in self.runs]
        return replace(self, runs=runs)


@dataclass(frozen=True, eq=False)
class UpdateTable:
    """The change that one pulse makes, laid out as `pulse.up` and `pulse.down` are."""

    values: Floats


Measurement = LevelReadings | IvSweep | PulseCurves | UpdateTable
