"""Inputs on which an imported network is compared with the model that it came from."""

from math import ceil

import numpy as np

from crossbar.networks.calibration import as_samples
from crossbar.networks.network import Network
from crossbar.networks.patterns import PatternsLike
from crossbar.numeric import Floats, random_stream

RANDOM_INPUTS = 32
_MOST_SAMPLES = 32


def check_inputs(network: Network, calibration: PatternsLike | None) -> Floats:
    """Inputs of the model's own scale, (inputs, input size).

    The user's samples come first, if there are any. Half of the random inputs lie around the
    point where the first layer's net inputs are zero, spread so that those are about 1, because a
    model's data lies there whatever its units. The other half are plain numbers from 0.1 to 100.
    """
    rng = random_stream(0, "check")
    count = RANDOM_INPUTS // 2
    shape = (count, network[network.input].size)
    centre, spread = _working_range(network)
    typical = centre + spread * rng.normal(size=shape) * np.geomspace(0.3, 10, count)[:, None]
    plain = rng.normal(size=shape) * np.geomspace(0.1, 100, count)[:, None]
    if calibration is None:
        return np.vstack([typical, plain])
    samples = as_samples(network, calibration).values
    stride = ceil(len(samples) / _MOST_SAMPLES)
    return np.vstack([samples[::stride], typical, plain])


def _working_range(network: Network) -> tuple[Floats | float, Floats | float]:
    """The centre and the spread of the inputs, as scalars or as arrays (input size,)."""
    first = next((link for link in network.connections if link.source == network.input), None)
    if first is None or not first.weights.any():
        return 0.0, 1.0
    channel_bias = network[first.target].bias[:: first.positions]
    if first.patches is None:
        return _dense_range(first.weights, channel_bias)
    return _convolution_range(first.weights, channel_bias)


def _convolution_range(weights: Floats, bias: Floats) -> tuple[float, float]:
    """A convolution's inputs are pixels, so they all have one centre and one spread."""
    centre = np.linalg.lstsq(weights.sum(axis=1, keepdims=True), -bias)[0]
    spread = 1 / np.linalg.norm(weights, axis=1).mean()
    return float(centre[0]), float(spread)


def _dense_range(weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
    """A dense layer's inputs may each have their own unit, which the size of its weights shows."""
    from scipy.sparse.linalg import lsqr

    gains = np.sqrt(np.mean(weights**2, axis=0) * weights.shape[1])
    spread = 1 / np.where(gains != 0, gains, gains.max())
    # A few iterations come close enough, however large the layer is.
    centre = spread * lsqr(weights * spread, -bias, iter_lim=50)[0]
    return centre, spread
