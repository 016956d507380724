"""The resistors on one neuron's line: stock values whose ratios come nearest to its weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossbar.circuit.series import stock_conductances, stock_values
from crossbar.numeric import Floats

_SEARCH_RANGE = 2.0
"""The line's resistance may rise by this factor, for the sake of better ratios."""
_CANDIDATES = 97


class Term(NamedTuple):
    """One resistor that a line needs.

    Attributes:
        source: the net at its other end.
        net_per_volt: the net input that a volt there stands for, which is positive.
        largest_volts: the most that the source gives.
        least_ohms: what keeps the load on the source small.
    """

    source: str
    net_per_volt: float
    largest_volts: float
    least_ohms: float


@dataclass(frozen=True)
class LineGoal:
    """What a line should do: give `volts_per_net` times the net input of its terms.

    A resistor of R ohms contributes its source's volts times (line ohms) / R. At a virtual ground
    the line ohms are the feedback resistor. On a passive line they are all its resistors in
    parallel, and a ballast resistor makes up what the others leave.

    Attributes:
        g_fixed: on a passive line, the siemens of what else is on it; None at a virtual ground.
    """

    terms: tuple[Term, ...]
    volts_per_net: float
    g_fixed: float | None = None

    @property
    def gains(self) -> Floats:
        """(terms,): the volts that the line should give for a volt from each source."""
        return self.volts_per_net * np.array([term.net_per_volt for term in self.terms])

    @property
    def least_ohms(self) -> float:
        """The lowest line ohms at which no resistor is too small."""
        return float(np.max(self.gains * [term.least_ohms for term in self.terms], initial=0))

    def conductances(self, line_ohms: float, series: int) -> tuple[Floats, float]:
        """The siemens of the stock resistors, (terms,), and of the ballast; 0 for none."""
        g = stock_conductances(self.gains / line_ohms, series)
        if self.g_fixed is None:
            return g, 0.0
        missing = 1 / line_ohms - g.sum() - self.g_fixed
        return g, float(stock_conductances(np.array(missing), series))

    def error(self, line_ohms: float, series: int) -> float:
        """The most volts that rounding the resistors can put on the line."""
        g, g_ballast = self.conductances(line_ohms, series)
        if self.g_fixed is not None:
            line_ohms = 1 / (g.sum() + g_ballast + self.g_fixed)
        largest_volts = [term.largest_volts for term in self.terms]
        return float(np.abs(g * line_ohms - self.gains) @ largest_volts)


def best_line_ohms(lines: Sequence[LineGoal], least: float, series: int, in_stock: bool) -> float:
    """The line ohms for all these lines, from `least` up, at which they lose least to rounding.

    Args:
        in_stock: they are those of one resistor, and so must be a value of the series.
    """
    least = max(least, *(line.least_ohms for line in lines))
    if in_stock:
        stock = stock_values(series)
        candidates = stock[(stock >= least) & (stock <= _SEARCH_RANGE * least)]
    else:
        candidates = least * np.geomspace(1, _SEARCH_RANGE, _CANDIDATES)
    errors = [sum(line.error(ohms, series) for line in lines) for ohms in candidates]
    return float(candidates[np.argmin(errors)])
