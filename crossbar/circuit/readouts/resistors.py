"""The fixed resistors round the arrays. They come from the same stock as the cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crossbar.circuit.series import Value, nearest_stock, stock_above, stock_below
from crossbar.hardware.cell import CellSettings
from crossbar.numeric import Floats, Ints, random_stream


@dataclass(frozen=True)
class ResistorStock:
    """Resistors of `cell.series` and `cell.tolerance`, for the chip of one seed."""

    cell: CellSettings
    seed: int

    def nearest(self, ohms: ArrayLike) -> Floats:
        """The nominal values to fit where these are wanted."""
        return nearest_stock(ohms, self.cell.series)

    def at_most(self, ohms: Value) -> Value:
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

    def fitted_by_tile(self, nominal: Floats, purpose: str, tiles: Ints, *place: object) -> Floats:
        """`fitted` for a stack, (tiles, resistors). An infinite value stands for no resistor."""
        if not self.cell.tolerance:
            return nominal
        ohms = nominal.copy()
        for number, own in zip(tiles, ohms, strict=True):
            is_there = np.isfinite(own)
            own[is_there] = self.fitted(own[is_there], purpose, number, *place)
        return ohms
