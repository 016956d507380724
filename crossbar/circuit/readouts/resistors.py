"""The fixed resistors round the arrays. They come from the same stock as the cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crossbar.circuit.series import nearest_stock, stock_above, stock_below
from crossbar.hardware.cell import CellSettings
from crossbar.numeric import Floats, random_stream


@dataclass(frozen=True)
class ResistorStock:
    """Resistors of `cell.series` and `cell.tolerance`, for the chip of one seed."""

    cell: CellSettings
    seed: int

    def nearest(self, ohms: ArrayLike) -> Floats:
        """The nominal values to fit where these are wanted."""
        return nearest_stock(ohms, self.cell.series)

    def at_most(self, ohms: float) -> float:
        """The same for a resistor that sets a gain, which must not take a signal out of range."""
        return stock_below(ohms, self.cell.series)

    def at_least(self, ohms: float) -> float:
        """The same for one whose gain falls as its value rises."""
        return stock_above(ohms, self.cell.series)

    def fitted(self, nominal: Floats, *place: object) -> Floats:
        """The ohms that resistors of these values really have. Each `place` has its own draws."""
        if not self.cell.tolerance:
            return nominal
        errors = random_stream(self.seed, "resistor", *place).uniform(-1, 1, np.shape(nominal))
        return nominal * (1 + self.cell.tolerance * errors)
