"""The spread that read noise gives a group's ADC inputs, here its *outputs*, as a few products.

To first order, a cell whose conductance is off by δg moves an output by δg·u·w. Here u is the
voltage across the cell under the read, and w that when the output's own gains drive the columns.
The cells are independent, so the output's variance is Σ (σ·u·w)².

The model takes w as the share β that reaches a cell along its own column. It takes u as α·v, where
α is the same along its row, plus the columns' rise. That rise is linear in a few "features" of the
rows' volts v. Cosines along the rows raise all columns alike, and an output's weights raise its
own.
"""

from math import inf, sqrt
from typing import NamedTuple, Self

import numpy as np

from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.numeric import Ints
from crossbar.tensors import Array, indices_for, like, namespace

_ROUGH = 0.01
"""An output has no feature of its own if the cosines give all but this share of its weights."""


class Features(NamedTuple):
    """Affine functions of the rows' volts. Those that an output has are orthonormal.

    Attributes:
        shared: (features, rows + 1), for all outputs.
        outputs: (outputs, rows + 1), the outputs themselves, if each has a feature of its
            own. That is what the shared ones leave of it.
    """

    shared: Array
    outputs: Array | None

    @classmethod
    def of(cls, outputs: Array, cosines: int, has_own: bool) -> Self:
        """So many cosines along the rows, and the constant if offsets give the outputs one."""
        rows = outputs.shape[1] - 1
        cosines = min(cosines, rows)
        waves = np.cos(np.pi * np.outer(np.arange(cosines), np.arange(rows) + 0.5) / rows)
        shared = np.zeros((cosines + bool(outputs[:, -1].any()), rows + 1))
        shared[:cosines, :rows] = waves / np.linalg.norm(waves, axis=1, keepdims=True)
        shared[cosines:, rows] = 1
        return cls(like(shared, outputs), outputs if has_own else None)

    def of_outputs(self, some: Ints) -> Self:
        if self.outputs is None:
            return self
        return self._replace(outputs=self.outputs[indices_for(some, self.outputs)])

    def own(self) -> tuple[Array, Array]:
        """Each output's own feature, (outputs, rows + 1), and its share in that, (outputs, 1)."""
        assert self.outputs is not None
        rough = self.outputs - self.outputs @ self.shared.T @ self.shared
        xp = namespace(rough)
        size = xp.linalg.vector_norm(rough, axis=1, keepdims=True)
        whole = xp.linalg.vector_norm(self.outputs[:, :-1], axis=1, keepdims=True)
        per_output = 1 / xp.where(size > _ROUGH * whole, size, inf)
        return per_output * rough, per_output


class VarianceTerms(NamedTuple):
    """variance = `squares` v² + Σ feature(v) · crossed(v), for the rows' volts v.

    Attributes:
        squares: (outputs, rows).
        crossed: (features, outputs, rows + 1), affine. Those for any own features come last.
    """

    squares: Array
    crossed: Array


class ReadNoiseModel:
    """The terms in an array library, laid out so that they take two products.

    Attributes:
        error: the largest that the check has found, as a share of the spread.
        unit: that of `deviations`, which keeps their squares within single precision's range.
        squares: see `VarianceTerms`.
        rise: the `shared_count` shared features, and then each feature's crossed terms.
        has_own: whether each output is a last feature of its own.
    """

    def __init__(
        self, features: Features, terms: VarianceTerms, library: ArrayLibrary, error: float = 0.0
    ) -> None:
        self.error = error
        self._library = library
        self.unit = sqrt(terms.squares.max()) or 1.0
        self.squares = library.array(terms.squares / self.unit**2)
        self.shared_count = len(features.shared)
        self.has_own = features.outputs is not None
        crossed = terms.crossed / self.unit**2
        if features.outputs is not None:
            # A read has its outputs already, so each own feature is written in terms of its output.
            _, per_output = features.own()
            crossed[-1] *= per_output
            crossed[:-1] -= (features.shared @ features.outputs.T)[:, :, None] * crossed[-1]
        self.rise = library.array(namespace(crossed).concat([features.shared, *crossed]))

    def deviations(self, volts: Array, outputs: Array) -> Array:
        """(outputs, reads), for volts (rows, reads) and their outputs without noise."""
        library = self._library
        variance = library.of_squares(self.squares, volts)
        if len(self.rise):
            values = library.affine(self.rise, volts)
            features = list(values[: self.shared_count])
            if self.has_own:
                features.append(outputs)
            crossed = values[self.shared_count :].reshape(len(features), *variance.shape)
            for feature, factor in zip(features, crossed, strict=True):
                library.add_product(variance, feature, factor)
        return library.root(variance)
