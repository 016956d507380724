"""How weights become cells, and what the comparators get."""

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, THREE, every_state, random_patterns
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb
from crossbar.chips.ties import tie_band


def layer(weights, **output):
    weights = np.array(weights, float)
    fields = [cb.Field("x", weights.shape[1]), cb.Field("y", len(weights), **output)]
    return cb.Network(fields, [cb.Connection("x", "y", weights)])


def chip(network, seed=0, **settings):
    keys = {key.replace("__", "."): value for key, value in settings.items()}
    return cb.program(network, cb.Hardware().set(keys), seed)


def test_a_weight_is_a_pair_of_cells_and_a_bias_is_a_row():
    g = chip(layer([[1, -1, 0.5], [0, 0.25, -0.5]], threshold=[0.5, 0])).tiles[0].g
    microsiemens = [[100, 10, 10, 10], [10, 100, 32.5, 10], [55, 10, 10, 55], [10, 55, 10, 10]]
    assert_allclose(g * 1e6, microsiemens)
    assert (g.min(), g.max()) == (10e-6, 100e-6)


def test_a_large_bias_does_not_take_the_range_from_the_weights():
    g = chip(layer([[1, 1, 1, 1]], external=2.5)).tiles[0].g
    assert_allclose(g[:, 0] * 1e6, [100] * 4 + [85] * 3)


def test_a_bam_is_one_array_read_both_ways():
    made = chip(cb.bam(*BIPOLAR_PAIRS))
    assert [tile.g.shape for tile in made.tiles] == [(8, 10)]
    assert [(*each.tile, each.backward) for each in made.layout.readings] == [(0, False), (0, True)]


@given(st.integers(0, 2**32 - 1), st.integers(2, 40))
def test_levels_are_few_and_keep_the_order_of_weights(seed, levels):
    weights = np.sort(np.random.default_rng(seed).normal(size=200))
    g = chip(layer([weights]), cell__levels=levels).tiles[0].g
    assert len(np.unique(g)) <= levels
    assert (np.diff(g[:, 0] - g[:, 1]) >= 0).all()


def test_programming_error_has_the_stated_spread_and_follows_the_seed():
    network = cb.hopfield(random_patterns(5, 100))
    first, again, other = (chip(network, seed, cell__programming_sigma=0.05) for seed in (1, 1, 2))
    assert np.std(first.tiles[0].g / first.tiles[0].target) == pytest.approx(0.05, rel=0.02)
    assert_array_equal(first.tiles[0].g, again.tiles[0].g)
    assert not np.allclose(first.tiles[0].g, other.tiles[0].g, atol=0)
    offset = chip(network, 1, cell__programming_sigma=0.05, amplifier__offset_sigma=1e-3)
    assert_array_equal(first.tiles[0].g, offset.tiles[0].g)
    assert np.std(offset.circuit.neuron_offsets) == pytest.approx(1e-3, rel=0.25)


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 6),
    st.booleans(),
    st.sampled_from(["hebb", "projection"]),
)
def test_hysteresis_never_hides_a_net_input_and_hebb_ties_get_some(seed, stored, binary, storage):
    patterns = random_patterns(stored, 7, seed)
    network = cb.hopfield(patterns > 0 if binary else patterns, storage=storage)
    states = every_state(7, (0, 1) if binary else (-1, 1))
    nets = np.abs(states @ network.connections[0].weights.T + network["s"].bias)
    band, ties = tie_band(network, "s"), nets < 1e-9
    assert (np.where(ties, np.inf, nets) > 1.99 * band).all()
    assert storage != "hebb" or (band[ties.any(axis=0)] > 0).all()


@pytest.mark.parametrize(
    "setting",
    [
        {"cell.levels": 3},
        {"cell.programming_sigma": 0.05},
        {"wire.r_row": 50},
        {"wire.r_col": 50},
        {"amplifier.gain": 100},
        {"amplifier.swing": 5},
        {"amplifier.offset_sigma": 0.01},
    ],
    ids=str,
)
def test_each_imperfection_changes_the_result(setting, engine):
    rng = np.random.default_rng(0)
    network, probes = layer(rng.normal(size=(3, 6))), rng.uniform(-1, 1, (8, 6))
    result = cb.compare(network, probes, cb.Hardware().set(setting), engine=engine)
    assert np.abs(result.errors).max() > 1e-3


def test_open_cells_and_zero_weights(engine):
    hardware = cb.Hardware().set({"cell.g_min": 0, "wire.r_row": 1, "wire.r_col": 1})
    assert cb.compare(cb.little(THREE), every_state(3), hardware, engine=engine).agreement == 1
    silent = cb.compare(layer(np.zeros((2, 3))), np.ones((1, 3)), hardware, engine=engine)
    assert_allclose(silent.circuit.outputs, 0, atol=1e-12)
