"""A few calibration samples set the ADCs' ranges about as well as many do."""

import numpy as np
import pytest
from cases import hardware

import crossbar as cb

RNG = np.random.default_rng(0)
SIGNED = RNG.normal(size=(300, 128))
INPUTS = {"signed": SIGNED, "rectified": np.maximum(SIGNED + RNG.normal(size=128), 0)}
WEIGHTS = RNG.normal(size=(10, 128))


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("more", [{}, {"adc.differential": False, "tile.rows": 32}], ids=str)
def test_the_error_has_no_cliff(kind, more):
    x = INPUTS[kind]

    def error(samples):
        network = cb.from_weights([WEIGHTS], rows="outputs", calibration=x[:samples])
        chip = hardware({"adc.bits": 6}, more)
        outputs = cb.compare(network, x[200:], chip, engine="native").circuit.outputs
        return np.linalg.norm(outputs - x[200:] @ WEIGHTS.T)

    assert max(map(error, [1, 2, 4, 8, 11, 12])) < 1.5 * error(200)


def test_their_statistics_say_nothing_of_any_one_input():
    network = cb.from_weights([WEIGHTS], rows="outputs", calibration=SIGNED[:2])
    statistics = network.connections[0].statistics
    stored = np.vstack([statistics.mean, statistics.spread, statistics.factors])
    assert not np.ptp(stored, axis=1).any()
