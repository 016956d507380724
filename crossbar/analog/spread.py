"""The spread that read noise gives a group's taps, as a few matrix products, and its check.

To first order, a cell whose conductance is off by δg moves a tap by δg·u·w. Here u is the voltage
across the cell under the read, and w that when the tap's own gains drive the columns. The cells are
independent, so the tap's variance is Σ (σ·u·w)², and the check works out just that.

The model takes w as the share β that reaches a cell along its own column. It takes u as α·v, where
α is the same along its row, plus the columns' rise. That rise follows the smooth part of the rows'
volts v alone, so it is solved exactly for a few cosines, as many as the check needs.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from crossbar.analog.groups import TileGroup
from crossbar.analog.library import ArrayLibrary, Values
from crossbar.analog.opamps import tia_thevenin
from crossbar.arrays.model import WiredArray
from crossbar.circuit.transimpedance import TransimpedancePath
from crossbar.numeric import Floats, random_stream
from crossbar.solvers.modes import Wires
from crossbar.threads import threaded

ALLOWED_ERROR = 0.05
"""Of the spread, for every read and tap that is checked."""
_COSINES = (0, 1, 3, 6, 12)
"""How many are tried, in turn."""
_CHECKED_TAPS = 6
_FAINT = 0.01
"""A spread below this share of a tap's largest need only be right to within that."""
_LINEAR = 0.05
"""The most that a cell's own deviation may change the voltage across it."""


class Spread(NamedTuple):
    """variance = `squares` v² + Σ feature(v) · crossed(v), for the rows' volts v.

    Attributes:
        squares: (taps, rows).
        rise: (features · (1 + taps), rows + 1), affine. It has each feature, and after that what
            the feature multiplies for each tap. So all are one product.
        error: the largest that the check found, as a share of the spread.
    """

    squares: Floats
    rise: Floats
    error: float = 0.0

    @classmethod
    def of(cls, squares: Floats, features: Floats, crossed: Floats, error: float = 0.0) -> Self:
        """From `features` (features, rows + 1) and `crossed` (features, taps, rows + 1)."""
        rise = np.concatenate([features[:, None], crossed], axis=1)
        return cls(squares, rise.reshape(-1, rise.shape[2]), error)

    def variance(self, volts: Values, library: ArrayLibrary) -> Values:
        """(taps, reads), for volts (rows, reads). Its own arrays must be the library's too."""
        variance = library.of_squares(self.squares, volts)
        if len(self.rise):
            for terms in library.affine(self.rise, volts).reshape(
                -1, 1 + len(variance), volts.shape[1]
            ):
                library.add_product(variance, terms[:1], terms[1:])
        return variance


class _TileModel(NamedTuple):
    """One array's part of the `Spread` of its own taps."""

    squares: Floats
    crossed: Floats
    error: float


def checked_spread(group: TileGroup, v_read: float) -> Spread | None:
    """The cheapest model that passes the check; None if none does."""
    rows = len(group.inputs)
    reads = v_read * _check_reads(rows)
    noisy = [number for number, path in enumerate(group.paths) if path.array.is_noisy]
    tiles = threaded(
        lambda number: _Tile(group.paths[number], group.to_taps[:, group.lines[number]], reads),
        noisy,
    )
    if not all(tile.is_linear for tile in tiles):
        return None
    has_offsets = any(path.tias.offset.any() for path in group.paths)
    for count in _COSINES:
        features = _features(rows, min(count, rows), has_offsets)
        models = threaded(partial(_Tile.model, features=features), tiles)
        error = max(model.error for model in models)
        if error <= ALLOWED_ERROR:
            squares = np.zeros((group.to_taps.shape[0], rows))
            crossed = np.zeros((len(features), len(squares), rows + 1))
            for tile, model in zip(tiles, models, strict=True):
                squares[tile.taps] += model.squares
                crossed[:, tile.taps] += model.crossed
            return Spread.of(squares, features, crossed, error)
    return None


def _check_reads(rows: int) -> Floats:
    """(rows, reads), as shares of full scale. Like inputs raise the columns most, so most are.

    They do not come from the job, so that a probe's result does not depend on the others.
    """
    rng = random_stream(0, "read noise check")
    positive = rng.random(rows)
    signed = rng.uniform(-1, 1, rows)
    upper_half = np.arange(rows) < rows / 2
    sparse = np.maximum(signed, 0) ** 2
    reads = [np.ones(rows), positive, signed, sparse, positive * upper_half, positive * ~upper_half]
    return np.column_stack([*reads, 0.02 * sparse])


def _features(rows: int, cosines: int, has_offsets: bool) -> Floats:
    """Orthonormal cosines along the rows, and then the constant if the TIAs' offsets need it."""
    features = np.zeros((cosines + has_offsets, rows + 1))
    waves = np.cos(np.pi * np.outer(np.arange(cosines), np.arange(rows) + 0.5) / rows)
    features[:cosines, :rows] = waves / np.linalg.norm(waves, axis=1, keepdims=True)
    features[cosines:, rows] = 1
    return features


class _Tile:
    """One noisy array, with the exact spread of a few of its taps under the check's reads.

    Args:
        to_taps: (the group's taps, the tile's lines).

    Attributes:
        taps: those of the group that it feeds.
        is_linear: whether the noise is small enough for the first order to hold.
    """

    def __init__(self, path: TransimpedancePath, to_taps: csc_array, reads: Floats) -> None:
        tias = path.tias
        self._v_input, r_input = tia_thevenin(tias, np.zeros(len(tias)))
        r_sensed = tias.r_series + float(r_input.mean())
        self._array = array = path.array.averaged().behind(path.drivers.r_series, r_sensed)
        self._deviation = path.array.deviation
        self._reads = reads
        self.taps = np.unique(to_taps.indices)
        self._per_ampere = to_taps[self.taps].toarray() * (r_input - tias.r_feedback)

        rows, columns = array.shape
        wires = array.wires
        self._alpha = _reaching(array, Wires(rows, columns, wires.r_row, 0, wires.row_end, 0))
        beta = _reaching(array, Wires(rows, columns, 0, wires.r_col, 0, wires.column_end))
        self._weights = (self._deviation * beta) ** 2

        # A cell's own two lines bound the resistance that it is driven through.
        r_row = wires.row_end + wires.r_row * np.arange(1, columns + 1)
        r_source = r_row + wires.column_end + wires.r_col * np.arange(rows, 0, -1)[:, None]
        self.is_linear = path.array.own_loading + (self._deviation * r_source).max() <= _LINEAR

        spaced = np.linspace(0, len(self.taps) - 1, min(_CHECKED_TAPS, len(self.taps)))
        self._checked = np.unique(spaced.round().astype(int))
        u = self._across(reads.T, self._v_input[None])
        w = self._across(np.zeros((1, rows)), self._per_ampere[self._checked])
        variance = self._deviation.ravel() ** 2
        self._exact = np.sqrt((variance * w**2) @ (u**2).T)
        # At second order, a cell that conducts more also loses more of its voltage.
        self._mean_shift = np.abs((variance * r_source.ravel() * w) @ u.T)

    def model(self, features: Floats) -> _TileModel:
        """Its part of its own taps' variance, with the error that the check finds in that."""
        rows, columns = self._array.shape
        on_rows = features[:, :rows]
        across = self._across(on_rows, features[:, rows:] * self._v_input)
        rise = across.reshape(-1, rows, columns) - self._alpha * on_rows[:, :, None]
        weighted = self._weights * rise
        # (features, lines, rows + 1): what multiplies each feature in a line's variance.
        crossed = np.einsum("kij,lij->kjl", weighted, rise) @ features
        crossed[..., :rows] += 2 * (self._alpha * weighted).swapaxes(1, 2)
        gains = self._per_ampere**2
        squares = gains @ (self._weights * self._alpha**2).T
        crossed = gains @ crossed

        library = ArrayLibrary()
        checked = Spread.of(squares[self._checked], features, crossed[:, self._checked])
        spread = library.root(checked.variance(self._reads, library))
        scale = np.maximum(self._exact, _FAINT * self._exact.max(axis=1, keepdims=True))
        error = np.maximum(np.abs(spread - self._exact), self._mean_shift)
        relative = np.divide(error, scale, out=np.zeros(scale.shape), where=scale > 0)
        return _TileModel(squares, crossed, float(relative.max(initial=0)))

    def _across(self, on_rows: Floats, on_columns: Floats) -> Floats:
        """The volts across the cells, (batch, cells), for terminal volts (batch or 1, lines)."""
        (batch,) = np.broadcast_shapes(len(on_rows), len(on_columns))
        if not batch:
            return np.empty((0, self._deviation.size))
        volts = np.hstack([np.broadcast_to(v, (batch, v.shape[1])) for v in (on_rows, on_columns)])
        row_volts, column_volts = self._array.node_volts(volts, self._array.cell_currents(volts))
        return (row_volts - column_volts).reshape(batch, -1)


def _reaching(array: WiredArray, wires: Wires) -> Floats:
    """(rows, columns): what such wires leave each cell of a volt between rows and columns."""
    alone = WiredArray(array.g, wires, array.stack)
    volts = np.r_[np.ones(wires.rows), np.zeros(wires.columns)][None]
    return 1 - wires.drop(alone.cell_currents(volts))[0]
