"""Linear associators: one matrix from keys to values."""

from dataclasses import replace
from typing import Literal

import numpy as np

from crossbar.errors import unknown
from crossbar.networks.activations import linear
from crossbar.networks.network import Connection, Field, Network, Training
from crossbar.networks.patterns import PatternsLike, as_pairs
from crossbar.networks.recall import calibrated


def olam(
    inputs: PatternsLike,
    targets: PatternsLike,
    *,
    output: Literal["linear", "threshold"] = "linear",
) -> Network:
    """Optimal linear associative memory: W = YX⁺, the least-squares fit.

    Args:
        inputs: Keys, one a row.
        targets: The value of each key.
        output: threshold rounds the outputs to the targets' two levels.
    """
    if output not in ("linear", "threshold"):
        raise unknown("output", output, ("linear", "threshold"))
    keys, values = as_pairs(inputs, targets)
    x = Field("x", keys.size, linear(), picture=keys.picture)
    y = Field("y", values.size, picture=values.picture, memories=values.values)
    if output == "threshold":
        coding = values.coding()
        memories = coding(values.bipolar())
        y = replace(y, activation=coding, threshold=coding.middle, memories=memories)
    weights = np.linalg.lstsq(keys.values, values.values)[0].T.astype(float)
    error = float(np.sqrt(np.mean((keys.values @ weights.T - values.values) ** 2)))
    training = Training(
        "olam", True, f"least-squares fit with an rms error of {error:.3g}", (error,)
    )
    labels = keys.labels or values.labels
    network = Network([x, y], [Connection("x", "y", weights)], labels=labels, training=training)
    return calibrated(network, keys)
