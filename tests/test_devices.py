"""Device presets against their published formulas, users' own measurements, and mappings."""

from pathlib import Path

import numpy as np
import pytest
from cases import THREE
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb
from crossbar.hardware.presets import PRESETS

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


def layer(weights):
    return cb.hardwired(weights, activation="linear")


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
    noise = old.read(old.readings[0], [0])[0, :, ::2] / old.tiles[0].g[:, ::2] - 1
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
    assert_array_equal(after.readings[0].offset, before.readings[0].offset)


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


def test_presets_join():
    assert cb.preset("rram-milo+22nm-1t1r").changes() == {
        "cell.g_min": 50e-6,
        "cell.g_max": 225e-6,
        "cell.device": "rram-milo",
        "wire.r_row": 2.12,
        "wire.r_col": 6.36,
    }


@pytest.mark.parametrize(
    ("start", "settings", "message"),
    [
        ("rram-milo", {"cell.g_min": "10u"}, "covers 5e-05 to 0.000225"),
        ("pcm-nandakumar", {"cell.drift_nu": 0.1}, "already decides what drift_nu"),
        ("ideal", {"cell.spread": [[20, 1], [90, 2]]}, "in siemens, covers 20 to 90"),
        ("realistic", {"cell.measured": [[1e-5]]}, "already decides what programming_sigma"),
        ("ideal", {"cell.measured": [[50, 60]]}, "give siemens"),
        ("ideal", {"mapping.slices": 2}, "needs cell.levels"),
        ("ideal", {"dac.serial": True}, "needs dac.bits"),
        ("ideal", {"cell.stuck_on": 0.6, "cell.stuck_off": 0.6}, "more than all"),
        ("ideal", {"cell.series": 20}, "series must be"),
        ("ideal", {"tile.cols": 1}, "tile.cols"),
        ("ideal", {"cell.tempco": -1, "cell.temperature": 400}, "negative"),
        ("ideal", {"cell.device": "flash"}, "cell.device = flash"),
    ],
)
def test_impossible_hardware_is_refused_by_name(start, settings, message):
    with pytest.raises(cb.InputError, match=message):
        cb.preset(start).set(settings)


mappings = st.fixed_dictionaries(
    {
        "mapping.scheme": st.sampled_from(["differential", "offset"]),
        "mapping.slices": st.integers(1, 3),
        "cell.levels": st.integers(2, 9),
        "tile.rows": st.sampled_from([0, 1, 4]),
        "tile.cols": st.sampled_from([0, 2, 5]),
    }
)


@given(mappings, st.integers(0, 2**32 - 1))
def test_every_mapping_rounds_weights_in_order_and_puts_the_largest_on_the_ends(settings, seed):
    weights = np.sort(np.r_[-1, 0, 1, np.random.default_rng(seed).uniform(-1, 1, 12)]).reshape(3, 5)
    hardware = cb.Hardware().set(settings)
    result = cb.compare(layer(weights), np.eye(5), hardware, engine="native")
    realised = result.circuit.outputs.T
    assert np.diff(realised.ravel()).min() > -1e-6
    steps = settings["cell.levels"] ** settings["mapping.slices"] - 1
    bound = (0.5 if settings["mapping.scheme"] == "differential" else 1) / steps
    assert np.abs(realised - weights).max() <= bound + 1e-6
    for tile in result.chip.tiles:
        assert len(tile.g) <= (hardware.tile.rows or 5)
        assert tile.g.shape[1] <= (hardware.tile.cols or 6)
    for tile in cb.program(layer([[1], [-1]]), hardware.set({"tile.cols": 0})).tiles:
        ends = [100e-6, 10e-6, 10e-6, 100e-6] if tile.g.shape[1] == 4 else [100e-6, 10e-6]
        assert tile.g[0, : len(ends)].tolist() == ends


@pytest.mark.parametrize(
    "settings",
    [
        {"cell.levels": 2},
        {"cell.levels": 2, "cell.g_min": 0},
        {"cell.levels": 16},
        {"cell.levels": 4, "mapping.slices": 2},
        {"cell.series": 6},
    ],
    ids=str,
)
def test_a_reference_column_adds_no_error_of_its_own(settings, engine):
    network = layer([[1, -1, 1], [-1, 1, 1]])
    hardware = cb.Hardware().set(settings | {"mapping.scheme": "offset"})
    result = cb.compare(network, [[1, 1, 1]], hardware, engine=engine)
    assert_allclose(result.circuit.outputs, [[1, 1]], atol=1e-6)


def test_the_zeros_of_a_sparse_matrix_do_not_all_round_the_same_way():
    hardware = cb.Hardware().set({"mapping.scheme": "offset", "cell.levels": 16})
    result = cb.compare(layer(np.eye(41)), np.ones((1, 41)), hardware, engine="native")
    assert_allclose(result.circuit.outputs, 1, atol=1e-6)


def test_converters_take_their_ranges_from_the_samples(engine):
    network, x = layer([[1.0], [0.0]]), np.array([[0.0], [0.4], [1.4], [3.0], [5.0]])
    for serial in (False, True):
        hardware = cb.Hardware().set({"dac.bits": 2, "dac.serial": serial})
        result = cb.compare(network, x, hardware, calibration=[[3.0]], engine=engine)
        assert_allclose(result.circuit.outputs[:, 0], [0, 0, 1, 3, 3], atol=1e-6)
    hardware = cb.Hardware().set({"adc.bits": 2, "cell.g_min": 0})
    result = cb.compare(network, x, hardware, calibration=[[3.0]], engine=engine)
    assert_allclose(result.circuit.outputs[:, 0], [0, 0, 1, 3, 3], atol=1e-6)


def test_cost_of_a_known_chip(engine):
    hardware = cb.Hardware().set(
        {"cell.g_min": 0, "array.v_read": 1, "clock.period": "100n", "tile.rows": 2, "adc.bits": 4}
        | {"dac.bits": 3, "dac.serial": True}
    )
    cost = cb.compare(layer([[1.0, 0, 0]]), [[1.0, 0, 0]], hardware, engine=engine).cost
    assert cost.counts == {
        "arrays": 2,
        "cells": 6,
        "amplifiers": 5,
        "activations": 1,
        "dacs": 3,
        "adcs": 4,
    }
    assert_allclose(cost.latency, 3 * 100e-9)
    assert_allclose(cost.energy["arrays"], 3 * 10e-12, rtol=1e-6)
    assert_allclose(cost.energy["amplifiers"], 6 * 10e-6 * 300e-9)
    assert_allclose(cost.energy["converters"], 3 * 0.1e-12 + 3 * 4 * 1e-12)


def test_a_loop_at_rest_uses_its_settled_power(engine):
    result = cb.compare(cb.hopfield(THREE), THREE[:1], engine=engine)
    assert_allclose(result.cost.latency, (1 + 3) * 2e-6)
    assert_allclose(
        result.cost.energy["arrays"], 0.2**2 * result.chip.tiles[0].g.sum() * 6e-6, rtol=1e-5
    )


@pytest.mark.parametrize("name", PRESETS)
def test_a_written_file_is_its_preset(cli, name):
    assert name in cli("hardware")
    cli(f"hardware {name} --set cell.v0=300m -o my.toml")
    assert cb.read_hardware("my.toml") == cb.preset(name).set({"cell.v0": 0.3})
    assert "exists" in cli.error(f"hardware {name} -o my.toml")


def test_your_own_device(cli):
    Path("lab").mkdir()
    Path("lab/cell.csv").write_text("My cell\nG;sigma\n1,1e-4;6e-6\n1e-5;1e-6\n")
    Path("lab/my.toml").write_text('[cell]\nspread = "cell.csv"')
    cli("hardware lab/my.toml -o copy.toml")
    g = column_chip(cb.read_hardware("copy.toml")).tiles[0].g[:, ::2]
    assert_allclose(g.std(axis=0), [5.5e-6, 2.35e-6], rtol=SPREAD)


def test_a_parts_list_comes_back_as_a_measured_map(cli):
    Path("w.csv").write_text("1,-0.5,0.25\n0.5,1,-1")
    Path("x.csv").write_text("1,0.5,-1")
    cli("train hardwired w.csv --activation linear -o model")
    tiled, rough = "--set tile.rows=2", "--set cell.programming_sigma=0.2 --seed 5"
    assert cli.json(f"parts model -o parts.csv {tiled} {rough}")["tiles"] == [[2, 4], [1, 4]]
    parts = cb.read_patterns("parts.csv")
    assert parts.header == ("tile", "row", "column", "target_S", "actual_S")
    assert parts.values[5, :4].tolist() == [1, 2, 2, 55e-6]
    drawn, measured = (
        cli.json(f"compare model x.csv {tiled} {each}")["probes"][0]
        for each in (rough, "--set cell.measured=parts.csv")
    )
    assert_allclose(measured["circuit"], drawn["circuit"], rtol=1e-9)
    assert not np.allclose(measured["circuit"], measured["ideal"], atol=0.01)
    assert "is an input too" in cli.error(
        f"parts model -o parts.csv {tiled} --set cell.measured=parts.csv"
    )


def test_parts_never_erases_measurements_unasked(cli):
    cb.save_network(cb.hopfield(THREE), "model")
    cli("parts model -o parts.csv")
    command = "parts model --hardware breadboard -o parts.csv"
    cli(command)  # a list of cells that are all at their targets holds no measurement
    cli(command)
    drawn = Path("parts.csv").read_text()
    typed = drawn.rstrip().rpartition(",")[0] + ",9.87e-05\n"
    for text in (typed, typed.replace(",", ";")):
        Path("parts.csv").write_text(text)
        assert "--overwrite" in cli.error(command)
        assert Path("parts.csv").read_text() == text
    cli(f"{command} --overwrite")
    assert Path("parts.csv").read_text() == drawn


def test_a_map_of_a_single_array_is_taken_as_it_is():
    g = np.arange(1, 13).reshape(3, 4) * 1e-5
    hardware = cb.Hardware().set({"cell.measured": g})
    assert_array_equal(cb.program(layer(np.ones((2, 3))), hardware).tiles[0].g, g)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent.parent / "circuits").glob("*.toml")), ids=lambda p: p.name
)
def test_each_example_file_runs(path):
    result = cb.compare(
        layer([[1, -0.5, 0.25]]), np.eye(3), cb.read_hardware(path), engine="native"
    )
    assert 1e-3 < np.abs(result.errors).max() < 1
