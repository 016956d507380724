"""Fitting a `ReadNoiseModel` to a group, and checking it against the exact first-order spread.

All that has a value for each cell stays on the cells' device. The check's few outputs are NumPy's.
It all has double precision, one tile at a time, whatever the cells and the matrices have.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from math import inf

import numpy as np
from scipy.sparse import csc_array

from crossbar.arrays.cells import MAX_ITERATIONS
from crossbar.arrays.solvers.modes import Wires
from crossbar.circuit.layer import SignalPath
from crossbar.circuit.reads.groups import TileGroup, spans_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.noise_model import Features, ReadNoiseModel, VarianceTerms
from crossbar.errors import SimulationError
from crossbar.numeric import Floats, random_stream
from crossbar.tensors import Array, indices_for, is_on_cpu, like, namespace, to_numpy
from crossbar.threads import streamed, threaded

ALLOWED_ERROR = 0.05
"""Of the spread, for every read and output that is checked."""
_MODELS = ((0, False), (1, False), (1, True), (3, True), (6, True), (12, True))
"""From the cheapest: the number of cosines, and whether each output has a feature of its own."""
_SPACED_CHECKS = 5
_FAINT = 0.01
"""A spread below this share of an output's largest need only be right to within that."""
_LINEAR = 0.05
"""The most that a cell's own deviation may change the voltage across it."""
_FLOATING = 1e3
"""Times the resistance of a line's cells in parallel."""
_TOLERANCE = 1e-3
"""Of a solve, times the faintest cell over the strongest, as volts are found from currents."""
_FINEST_TOLERANCE = 3e-10
_FAINTEST_CELL = 1e-8
"""A cell with less than this share of the tile's largest conductance is taken as absent."""
_DEPENDENT = 1e-9
"""A combination of reads whose singular value is below this share of the largest is rounding."""


def fitted_noise_model(
    group: TileGroup, outputs: Array, v_read: float, library: ArrayLibrary
) -> ReadNoiseModel | None:
    """The cheapest model that passes the check; None if none does.

    Args:
        outputs: (outputs, rows + 1), affine in the volts on the rows; in the cells' library.
    """
    xp = namespace(outputs)
    outputs = xp.astype(outputs, xp.float64, copy=False)
    paths = [bank.paths[0] for bank in group.single_banks]
    lines = spans_of(len(path.sensors) for path in paths)
    shared_wires = cache(Wires)  # each finds its modes once

    def tile(number: int) -> _NoisyArray:
        to_adc_inputs = group.to_adc_inputs[:, lines[number]]
        return _NoisyArray(paths[number], to_adc_inputs, outputs, v_read, shared_wires)

    noisy = [number for number, path in enumerate(paths) if path.array.is_noisy]
    with suppress(SimulationError):  # floating lines with hardly a cell may not be solved so finely
        tiles = threaded(tile, noisy, is_on_cpu(outputs))
        if all(tile.is_linear for tile in tiles):
            models = (_checked_model(tiles, outputs, *kind, library) for kind in _MODELS)
            return next(filter(None, models), None)
    return None


def _checked_model(
    tiles: list["_NoisyArray"], outputs: Array, cosines: int, has_own: bool, library: ArrayLibrary
) -> ReadNoiseModel | None:
    """The model of that kind; None as soon as one tile fails the check."""
    features = Features.of(outputs, cosines, has_own)
    zeros = partial(namespace(outputs).zeros, dtype=outputs.dtype, device=outputs.device)
    crossed = zeros((len(features.shared) + has_own, *outputs.shape))
    total = VarianceTerms(zeros(outputs[:, :-1].shape), crossed)
    largest_error = 0.0
    fit = partial(_NoisyArray.fitted, features=features)
    with streamed(fit, tiles, is_on_cpu(outputs)) as fits:
        for tile, (terms, error) in zip(tiles, fits, strict=True):
            if not error <= ALLOWED_ERROR:
                return None
            largest_error = max(largest_error, error)
            fed = indices_for(tile.outputs, outputs)
            total.squares[fed] += terms.squares
            total.crossed[:, fed] += terms.crossed
    return ReadNoiseModel(features, total, library, largest_error)


def _check_reads(weights: Floats) -> Floats:
    """(reads, rows), as shares of full scale. Some match these `weights`, (outputs, rows).

    Those that raise the columns most are the hardest: inputs of one sign, and inputs that follow a
    output's weights. None comes from the job, so that a probe's result does not depend on the
    others.
    """
    rows = weights.shape[1]
    rng = random_stream(0, "read noise check")
    positive = rng.random(rows)
    signed = rng.uniform(-1, 1, rows)
    sparse = np.maximum(signed, 0) ** 2
    upper_half = np.arange(rows) < rows / 2
    halves = [positive * upper_half, positive * ~upper_half]
    rough = weights - np.median(weights, axis=1, keepdims=True)
    large = np.abs(rough) > np.median(np.abs(rough), axis=1, keepdims=True)
    matched = [np.sign(rough), rough > 0, rough < 0, large]
    return np.vstack([np.ones(rows), positive, signed, sparse, 0.02 * sparse, *halves, *matched])


class _NoisyArray:
    """One noisy array, with the exact spread of a few of its outputs under the check's reads.

    Args:
        to_adc_inputs: (the group's outputs, the tile's lines).
        outputs: see `fitted_noise_model`.
        wires_of: makes `Wires`.

    Attributes:
        outputs: those of the group that it feeds.
        is_linear: whether the noise is small enough for the first order to hold.
    """

    def __init__(
        self,
        path: SignalPath,
        to_adc_inputs: csc_array,
        outputs: Array,
        v_read: float,
        wires_of: Callable[..., Wires],
    ) -> None:
        xp = namespace(outputs)
        ends = path.sensors.linear
        self._v_input = like(ends.volts, outputs)
        g = xp.astype(path.array.mean_conductances(), outputs.dtype, copy=False)
        g_max = float(g.max()) or 1.0
        has_cell = g > _FAINTEST_CELL * g_max
        self._g = g * has_cell
        self._ohms = 1 / xp.where(has_cell, g, inf)
        contrast = max(g_max * float(self._ohms.max()), 1.0)
        self._tolerance = max(_TOLERANCE / contrast, _FINEST_TOLERANCE)
        g_lines = to_numpy(g.sum(axis=0))
        # A floating line is taken as behind a load that it hardly feels, as the solvers need.
        r_input = float(ends.r_input.mean())
        r_load = min(r_input, _FLOATING / (g_lines.mean() or 1.0))
        self.outputs = np.unique(to_adc_inputs.indices)
        per_ampere = to_adc_inputs[self.outputs].toarray() * ends.r_output
        if r_load < r_input:
            per_ampere *= r_load / r_input
        self._per_ampere = like(per_ampere, outputs)

        rows, columns = g.shape
        wire = path.array.wire
        row_end = float(path.drivers.r_series)
        column_end = float(path.r_sense + r_load)
        self._wires = wires_of(rows, columns, wire.r_row, wire.r_col, row_end, column_end)
        self._columns_alone = wires_of(rows, columns, 0, wire.r_col, 0, column_end)
        one_volt = xp.ones_like(g)[None]
        self._alpha = self._across(wires_of(rows, columns, wire.r_row, 0, row_end, 0), one_volt)[0]
        beta = self._across(self._columns_alone, one_volt)[0]
        deviation = xp.astype(path.array.deviation, outputs.dtype, copy=False) * has_cell
        # Of a line's current, for a volt across each cell.
        self._variances = (deviation * beta) ** 2

        # A cell's own two lines bound the resistance that it is driven through.
        r_row = row_end + wire.r_row * np.arange(1, columns + 1)
        r_end = column_end / (1 + column_end * g_lines * path.sensors.floats)
        r_column = r_end + wire.r_col * np.arange(rows, 0, -1)[:, None]
        r_source = like(r_row, outputs) + like(r_column, outputs)
        self.is_linear = path.array.own_loading + float((deviation * r_source).max()) <= _LINEAR
        if not self.outputs.size:
            return

        heaviest = ((per_ampere != 0) @ g_lines).argmax()
        spaced = np.linspace(0, len(self.outputs) - 1, _SPACED_CHECKS).round().astype(int)
        self._checked = np.union1d(spaced, [heaviest])
        checked = to_numpy(outputs[indices_for(self.outputs[self._checked], outputs)])
        self._reads = v_read * _check_reads(checked[np.isin(self._checked, [0, heaviest]), :-1])
        self._means = ArrayLibrary().affine(checked, self._reads.T)
        u = self._under_reads(self._reads)
        # Its sign does not count.
        w = self._across(self._wires, like(per_ampere[self._checked, None], outputs))
        w = w.reshape(len(w), -1)
        weighted = w * deviation.ravel() ** 2
        # At second order, a cell that conducts more also loses more of its voltage.
        self._mean_shift = np.abs(to_numpy((weighted * r_source.ravel()) @ u.T))
        weighted *= w
        u *= u
        self._exact = np.sqrt(to_numpy(weighted @ u.T))

    def _under_reads(self, reads: Floats) -> Array:
        """The volts across the cells, (reads, cells). A third of the reads follow from the rest."""
        affine = np.c_[reads, np.full(len(reads), float(self._v_input.any()))]
        shares, sizes, basis = np.linalg.svd(affine, full_matrices=False)
        count = np.count_nonzero(sizes > _DEPENDENT * sizes[0])
        solved = self._under(like(basis[:count], self._g))
        return like((shares * sizes)[:, :count], solved) @ solved.reshape(count, -1)

    def fitted(self, features: Features) -> tuple[VarianceTerms, float]:
        """Its part of its own outputs' variance, and the error that the check finds in that."""
        features = features.of_outputs(self.outputs)
        terms = self._terms(features)
        return terms, self._error(features, terms) if self.outputs.size else 0.0

    def _error(self, features: Features, terms: VarianceTerms) -> float:
        """The largest error in a checked output's spread or mean, as a share of its spread."""
        checked = indices_for(self._checked, terms.squares)
        own = None if features.outputs is None else to_numpy(features.outputs[checked])
        model = ReadNoiseModel(
            Features(to_numpy(features.shared), own),
            VarianceTerms(to_numpy(terms.squares[checked]), to_numpy(terms.crossed[:, checked])),
            ArrayLibrary(),
        )
        spread = model.unit * model.deviations(self._reads.T, self._means)
        error = np.maximum(np.abs(spread - self._exact), self._mean_shift)
        scale = np.maximum(self._exact, _FAINT * self._exact.max(axis=1, keepdims=True))
        return float(np.divide(error, scale, out=np.zeros(scale.shape), where=scale > 0).max())

    def _terms(self, features: Features) -> VarianceTerms:
        """Σ variances · (α v + Σ rise · feature)² for each line, expanded and summed by output."""
        rows, columns = self._g.shape
        shared = features.shared
        xp = namespace(shared)
        # (features, rows, columns), and the features as each line has them.
        rise = self._under(shared) - self._alpha * shared[:, :rows, None]
        by_line = xp.broadcast_to(shared[:, None], (len(shared), columns, rows + 1))
        if features.outputs is not None:
            feeds = xp.astype(self._per_ampere != 0, shared.dtype)
            own = feeds.T @ features.own()[0]  # a line feeds one output at most
            applied = (self._alpha * own[:, :rows].T)[None]
            rise = xp.concat([rise, self._across(self._columns_alone, applied) - applied])
            by_line = xp.concat([by_line, own[None]])
        weighted = self._variances * rise
        crossed = xp.einsum("klj,lji->kji", xp.einsum("kij,lij->klj", weighted, rise), by_line)
        crossed[..., :rows] += 2 * (self._alpha * weighted).mT
        gains = self._per_ampere**2
        return VarianceTerms(gains @ (self._variances * self._alpha**2).T, gains @ crossed)

    def _under(self, affine: Array) -> Array:
        """`_across` for (batch, rows + 1): the rows' volts, and a factor for the sensors' own."""
        return self._across(
            self._wires, affine[:, :-1, None] - affine[:, -1:, None] * self._v_input
        )

    def _across(self, wires: Wires, applied: Array) -> Array:
        """What such wires leave of the volts applied to the cells, (batch, rows or 1, columns)."""
        volts = self._g * applied
        if len(volts):
            volts = wires.currents(self._g[None], volts, self._tolerance, MAX_ITERATIONS)
        volts *= self._ohms
        return volts
