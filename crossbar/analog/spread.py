"""The spread that read noise gives a group's taps, as a few matrix products.

To first order, a cell whose conductance is off by δg moves a tap by δg·u·w. Here u is the voltage
across the cell under the read, and w that when the tap's own gains drive the columns. The cells are
independent, so the tap's variance is Σ (σ·u·w)².

The model takes w as the share β that reaches a cell along its own column. It takes u as α·v, where
α is the same along its row, plus the columns' rise. That rise is linear in a few "features" of the
rows' volts v. Cosines along the rows raise all columns alike, and a tap's weights raise its own.
"""

from typing import NamedTuple, Self

import numpy as np

from crossbar.analog.library import ArrayLibrary, Values
from crossbar.numeric import Floats


class Features(NamedTuple):
    """Affine functions of the rows' volts. Those that a tap has are orthonormal.

    Attributes:
        shared: (features, rows + 1), for all taps.
        own: (taps, rows + 1), one more for each tap, if the model has those.
    """

    shared: Floats
    own: Floats | None

    @classmethod
    def of(cls, weights: Floats, cosines: int, has_own: bool, has_offsets: bool) -> Self:
        """For taps with `weights` (taps, rows). The TIAs' offsets add the constant feature."""
        rows = weights.shape[1]
        cosines = min(cosines, rows)
        waves = np.cos(np.pi * np.outer(np.arange(cosines), np.arange(rows) + 0.5) / rows)
        waves /= np.linalg.norm(waves, axis=1, keepdims=True)
        shared = np.zeros((cosines + has_offsets, rows + 1))
        shared[:cosines, :rows] = waves
        shared[cosines:, rows] = 1
        if not has_own:
            return cls(shared, None)
        rough = weights - weights @ waves.T @ waves
        size = np.linalg.norm(rough, axis=1, keepdims=True)
        is_more_than_rounding = size > 1e-6 * np.linalg.norm(weights, axis=1, keepdims=True)
        own = np.zeros((len(weights), rows + 1))
        np.divide(rough, size, out=own[:, :rows], where=is_more_than_rounding)
        return cls(shared, own)

    def of_taps(self, taps: Values) -> Self:
        return self if self.own is None else self._replace(own=self.own[taps])


class Terms(NamedTuple):
    """variance = `squares` v² + Σ feature(v) · crossed(v), for the rows' volts v.

    Attributes:
        squares: (taps, rows).
        crossed: (features, taps, rows + 1), affine. Those for any own features come last.
    """

    squares: Floats
    crossed: Floats


class Spread:
    """The terms in an array library, laid out so that each feature is one product.

    Attributes:
        error: the largest that the check has found, as a share of the spread.
        unit: that of `deviations`, which keeps their squares within single precision's range.
    """

    def __init__(
        self, features: Features, terms: Terms, library: ArrayLibrary, error: float = 0.0
    ) -> None:
        self.error = error
        self._library = library
        self.unit = float(np.sqrt(terms.squares.max())) or 1.0
        terms = Terms(terms.squares / self.unit**2, terms.crossed / self.unit**2)
        self._squares = library.array(terms.squares)
        # Each of these has some features, and after them what those multiply for each tap.
        self._products = [
            (1, library.array(np.vstack([feature, crossed])))
            for feature, crossed in zip(features.shared, terms.crossed, strict=False)
        ]
        if features.own is not None:
            stacked = np.vstack([features.own, terms.crossed[-1]])
            self._products.append((len(features.own), library.array(stacked)))

    def deviations(self, volts: Values) -> Values:
        """(taps, reads), for volts (rows, reads)."""
        library = self._library
        variance = library.of_squares(self._squares, volts)
        for features, matrix in self._products:
            values = library.affine(matrix, volts)
            library.add_product(variance, values[:features], values[features:])
        return library.root(variance)
