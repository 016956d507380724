"""Device presets against their published formulas, and users' own tables of errors."""

from pathlib import Path

import numpy as np
import pytest
from cases import THREE, layer
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

DRAWS = 10_000
SIGMA = {
    "rram-milo": lambda g: 4.782321 - 0.009107 * g,
    "rram-wan": lambda g: 1.053 + 0.2374 * g - 0.01167 * g**2 + 1.536e-4 * g**3,
    "pcm-joshi": lambda g: 0.28639 + 0.075857 * g - 0.0017877 * g**2,
    "pcm-nandakumar": lambda g: 0.26348 + 1.9650 * g / 25 - 1.1731 * (g / 25) ** 2,
}
# Three standard errors of a deviation that is estimated from this many draws.
SPREAD = 3 / np.sqrt(2 * DRAWS)


def column_chip(hardware, seed=0):
    """A chip whose columns 0 and 2 are 10,000 cells at the top and at 30 % of the range."""
    return cb.program(cb.hardwired(np.outer([1, 0.3], np.ones(DRAWS))), hardware, seed)


@pytest.mark.parametrize("name", SIGMA)
def test_draws_recover_each_presets_spread(name):
    tile = column_chip(name).tiles[0]
    target, g = tile.target[0, ::2] * 1e6, tile.g[:, ::2] * 1e6
    assert_allclose(g.std(axis=0), SIGMA[name](target), rtol=SPREAD)
    assert_allclose(g.mean(axis=0), target, rtol=0.01)


def test_draws_recover_the_pcm_drift_and_read_noise():
    fresh, old = (column_chip(cb.preset("pcm-nandakumar").set({"cell.time": t})) for t in (0, 1e5))
    g = np.array([1, 0.3])
    nu = -np.log(old.tiles[0].g[:, ::2] / fresh.tiles[0].g[:, ::2]) / np.log(100_020 / 20)
    assert_allclose(nu.mean(axis=0), np.clip(0.0244 - 0.0155 * np.log(g), 0.049, 0.1), rtol=0.01)
    assert_allclose(
        nu.std(axis=0), np.clip(-0.0059 - 0.0125 * np.log(g), 0.008, 0.045), rtol=SPREAD
    )
    # The read noise follows the conductance that each cell was given, before it drifted.
    programmed = fresh.tiles[0].g[:, ::2] / 25e-6
    sigma = 0.0088 / programmed**0.65 * np.sqrt(np.log(100_020 / 500e-9))
    assert_allclose(old.tiles[0].read_sigma[:, ::2], sigma, rtol=1e-6)
    noise = (
        old.circuit.arrays[0].as_read(np.array([[0, 0]])).g[0, :, ::2] / old.tiles[0].g[:, ::2] - 1
    )
    assert_allclose((noise / sigma).std(axis=0), 1, rtol=SPREAD)


def test_plain_drift_temperature_and_faults():
    aged = cb.Hardware().set(
        {"cell.time": 1980, "cell.drift_nu": 0.5, "cell.temperature": 400, "cell.tempco": 0.01}
    )
    assert_allclose(column_chip(aged).tiles[0].g[0, 0], 100e-6 / 10 / 2)
    g = (
        column_chip(cb.Hardware().set({"cell.stuck_on": 0.1, "cell.stuck_off": 0.2}))
        .tiles[0]
        .g[:, 2]
    )
    assert_allclose([(g == 100e-6).mean(), (g == 10e-6).mean()], [0.1, 0.2], atol=0.012)


def test_turning_one_effect_on_does_not_redraw_another():
    base = cb.preset("realistic").set({"cell.stuck_on": 0.05})
    before = column_chip(base)
    after = column_chip(base.set({"cell.stuck_off": 0.1, "cell.read_sigma": 0.1, "wire.r_row": 9}))
    spared = after.tiles[0].g != 10e-6
    assert_array_equal(after.tiles[0].g[spared], before.tiles[0].g[spared])
    assert_array_equal(after.tiles[0].g == 100e-6, before.tiles[0].g == 100e-6)
    assert_array_equal(
        after.circuit.paths[0].sensors.offset, before.circuit.paths[0].sensors.offset
    )


def test_a_breadboard_has_stock_resistors_and_none_for_zero():
    tile = cb.program(layer([[1, 0.3, 0, -0.0213, 1e-5]]), "breadboard").tiles[0]
    assert_array_equal(tile.g > 0, [[1, 0], [1, 0], [0, 0], [0, 1], [0, 0]])
    assert_allclose(1 / tile.target[tile.g > 0], [10e3, 33e3, 470e3])
    error = column_chip("breadboard").tiles[0]
    assert np.ptp(error.target[:, 0] / error.g[:, 0]) == pytest.approx(0.1, abs=1e-3)
    e96 = cb.program(layer([[1, 0.2]]), cb.preset("breadboard").set({"cell.series": "E96"}))
    assert 1 / e96.tiles[0].target[1, 0] == pytest.approx(49.9e3)
    assert (
        cb.compare(cb.little(THREE), [[1, 1, 1]], "breadboard").circuit_outcomes[0].kind == "stored"
    )


def test_your_own_device(cli):
    Path("lab").mkdir()
    Path("lab/cell.csv").write_text("My cell\nG;sigma\n1,1e-4;6e-6\n1e-5;1e-6\n")
    Path("lab/my.toml").write_text('[cell]\nspread = "cell.csv"')
    cli("hardware lab/my.toml -o copy.toml")
    g = column_chip(cb.read_hardware("copy.toml")).tiles[0].g[:, ::2]
    assert_allclose(g.std(axis=0), [5.5e-6, 2.35e-6], rtol=SPREAD)
