"""Pairs, reference columns, slices and converters."""

import numpy as np
import pytest
from cases import layer
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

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
    ],
    ids=str,
)
def test_a_reference_column_adds_no_error_of_its_own(settings, engine):
    network = layer([[1, -1, 1], [-1, 1, 1]])
    hardware = cb.Hardware().set(settings | {"mapping.scheme": "offset"})
    result = cb.compare(network, [[1, 1, 1]], hardware, engine=engine)
    assert_allclose(result.circuit.outputs, [[1, 1]], atol=1e-6)


def test_a_stock_reference_column_is_trimmed_as_nearly_as_a_stock_resistor_can():
    hardware = cb.Hardware().set({"cell.series": 96, "mapping.scheme": "offset"})
    chip = cb.program(layer([[1, -1, 1]]), hardware)
    (resistors,) = chip.circuit.layers["y"].summing.inputs
    own, reference = resistors.ohms[0]
    # E96 has steps of 2.4 %.
    assert own / reference * chip.tiles[0].g[0, -1] == pytest.approx(55e-6, rel=0.012)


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
