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

from crossbar.circuit.reads.library import ArrayLibrary, Values
from crossbar.numeric import Floats, Ints

_ROUGH = 0.01
"""A tap has no feature of its own if the cosines give all but this share of its weights."""


class Features(NamedTuple):
    """Affine functions of the rows' volts. Those that a tap has are orthonormal.

    Attributes:
        shared: (features, rows + 1), for all taps.
        taps: (taps, rows + 1), the taps themselves, if each has a feature of its own. That is what
            the shared ones leave of it.
    """

    shared: Floats
    taps: Floats | None

    @classmethod
    def of(cls, taps: Floats, cosines: int, has_own: bool) -> Self:
        """So many cosines along the rows, and the constant if offsets give the taps one."""
        rows = taps.shape[1] - 1
        cosines = min(cosines, rows)
        waves = np.cos(np.pi * np.outer(np.arange(cosines), np.arange(rows) + 0.5) / rows)
        shared = np.zeros((cosines + bool(taps[:, -1].any()), rows + 1))
        shared[:cosines, :rows] = waves / np.linalg.norm(waves, axis=1, keepdims=True)
        shared[cosines:, rows] = 1
        return cls(shared, taps if has_own else None)

    def of_taps(self, some: Ints) -> Self:
        return self if self.taps is None else self._replace(taps=self.taps[some])

    def own(self) -> tuple[Floats, Floats]:
        """Each tap's own feature, (taps, rows + 1), and how much of the tap is in it, (taps, 1)."""
        assert self.taps is not None
        rough = self.taps - self.taps @ self.shared.T @ self.shared
        size = np.linalg.norm(rough, axis=1, keepdims=True)
        is_rough = size > _ROUGH * np.linalg.norm(self.taps[:, :-1], axis=1, keepdims=True)
        per_tap = np.divide(1, size, out=np.zeros(size.shape), where=is_rough)
        return per_tap * rough, per_tap


class Terms(NamedTuple):
    """variance = `squares` v² + Σ feature(v) · crossed(v), for the rows' volts v.

    Attributes:
        squares: (taps, rows).
        crossed: (features, taps, rows + 1), affine. Those for any own features come last.
    """

    squares: Floats
    crossed: Floats


class Spread:
    """The terms in an array library, laid out so that they take two products.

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
        self._squares = library.array(terms.squares / self.unit**2)
        self._shared_count = len(features.shared)
        self._has_own = features.taps is not None
        crossed = terms.crossed / self.unit**2
        if features.taps is not None:
            # A read has its taps already, so each own feature is written in terms of its tap.
            _, per_tap = features.own()
            crossed[-1] *= per_tap
            crossed[:-1] -= (features.shared @ features.taps.T)[:, :, None] * crossed[-1]
        self._rise = library.array(np.vstack([features.shared, *crossed]))

    def deviations(self, volts: Values, taps: Values) -> Values:
        """(taps, reads), for volts (rows, reads) and the taps that they give without noise."""
        library = self._library
        variance = library.of_squares(self._squares, volts)
        if len(self._rise):
            values = library.affine(self._rise, volts)
            features = list(values[: self._shared_count])
            if self._has_own:
                features.append(taps)
            crossed = values[self._shared_count :].reshape(len(features), *variance.shape)
            for feature, factor in zip(features, crossed, strict=True):
                library.add_product(variance, feature, factor)
        return library.root(variance)
