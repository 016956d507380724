"""Hardware-aware training: gradients are taken at the weights that imperfect cells would hold."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from crossbar.networks.rules.examples import Examples
from crossbar.networks.rules.mlp import MultilayerPerceptron
from crossbar.networks.statistics import OFF_CELL
from crossbar.numeric import Floats

_CLIP_AT_RMS = 2.0
"""Weights are clipped at this many times the rms of their matrix."""


class CellErrors:
    """The quantisation and programming noise of the differential pairs that will hold the weights.

    It does not use a `Device`. That needs a layout in siemens, and keeps one draw for each cell of
    a chip, whereas a rule knows no hardware, and draws anew for every batch. So a pair is taken
    as one normal error, close to what `cell.programming_sigma` gives the default cells.

    Args:
        mlp: Whose weights are disturbed.
        examples: What it is trained on.
        levels: The number of conductance levels of a cell; 0 for any value.
        sigma: The standard deviation of a cell's conductance, relative to that conductance.
        rng: Draws the noise.
    """

    def __init__(
        self,
        mlp: MultilayerPerceptron,
        examples: Examples,
        levels: int,
        sigma: float,
        rng: np.random.Generator,
    ) -> None:
        self._mlp = mlp
        self._levels = levels
        self._sigma = sigma
        self._rng = rng
        # The largest input of each matrix. Hidden states are taken to reach 1.
        raw_peak = float(np.abs(examples.inputs.values).max()) or 1.0
        hidden_peaks = [1.0] * (len(mlp.weights) - 1)
        self._input_peaks = [raw_peak, *hidden_peaks]

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Give the weights a new draw of the errors, and restore them on leaving the block.

        A gradient that is taken in the block can then update the exact weights, as in a
        straight-through estimator. Only the clipping of outlying weights is not undone.
        """
        if not (self._levels or self._sigma):
            yield
            return
        mlp = self._mlp
        for weights in mlp.weights:
            _clip_outliers(weights[:, :-1])
        exact = mlp.parameters.copy()
        # The chip gets raw inputs, so its cells hold the weights for those.
        first = mlp.weights[0]
        first[:] = mlp.scaler.weights_for_raw_inputs(first)
        for weights, input_peak in zip(mlp.weights, self._input_peaks, strict=True):
            weights[:] = self._as_programmed(weights, input_peak)
        first[:] = mlp.scaler.weights_for_scaled_inputs(first)
        yield
        mlp.parameters[:] = exact

    def _as_programmed(self, weights: Floats, input_peak: float) -> Floats:
        """What cells would hold of `weights`, (neurons, inputs + 1) with the biases last."""
        largest_weight = np.abs(weights[:, :-1]).max() or 1.0
        largest_bias = np.abs(weights[:, -1]).max()
        # The biases are a row of cells driven at the inputs' peak, or several alike if large.
        bias_rows = max(np.ceil(largest_bias / input_peak / largest_weight), 1)
        full_scale = np.full(weights.shape[1], largest_weight)
        full_scale[-1] = largest_weight * input_peak * bias_rows

        # In units of a cell's conductance range, from −1 to 1.
        normalised = weights / full_scale
        if self._levels:
            steps = self._levels - 1
            normalised = np.rint(normalised * steps) / steps
        if self._sigma:
            # One cell of a pair holds the weight and the other is off. Both err, independently.
            deviation = self._sigma * np.hypot(np.abs(normalised) + OFF_CELL, OFF_CELL)
            deviation[:, -1] /= np.sqrt(bias_rows)
            normalised += deviation * self._rng.standard_normal(normalised.shape)
        return normalised * full_scale


def _clip_outliers(weights: Floats) -> None:
    """Clip in place, because the largest weight sets the size of a level and of every error."""
    limit = _CLIP_AT_RMS * np.sqrt(np.mean(weights**2))
    np.clip(weights, -limit, limit, out=weights)
