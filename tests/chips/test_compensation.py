"""Compensating for wires, stuck cells, programming errors and drift."""

from itertools import pairwise

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, FULL, INPUTS, LAYER, hardware, random_patterns
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb


def error(settings, network=LAYER, inputs=INPUTS, seed=0):
    result = cb.compare(network, inputs, hardware(settings), engine="native", seed=seed)
    return np.sqrt(np.mean(result.errors**2))


@pytest.mark.parametrize(
    "more",
    [{}, {"mapping.scheme": "offset"}, {"cell.g_min": 0}, {"tile.rows": 10, "tile.cols": 8}],
    ids=str,
)
def test_predistortion_undoes_the_wires_the_ends_and_the_switches(more):
    wired = {"wire.r_row": 20, "wire.r_col": 40, "array.r_driver": 100, "cell.r_switch": 500} | more
    assert error(wired | {"compensation.wires": True}) < 0.02 * error(wired)


def test_predistortion_knows_a_reference_column_that_is_off_the_middle():
    wired = {"wire.r_row": 20, "wire.r_col": 40, "mapping.scheme": "offset", "cell.levels": 256}
    assert error(wired | {"compensation.wires": True}) < 0.05 * error(wired)


@pytest.mark.slow
def test_predistortion_restores_a_broken_memory_in_ngspice():
    patterns = random_patterns(2, 15)
    network, probes = cb.hopfield(patterns, sweeps=3), cb.damage(patterns, 0.2)
    wired = hardware({"wire.r_row": 500, "wire.r_col": 500})
    assert cb.compare(network, probes, wired, engine=FULL).agreement < 0.5
    mended = cb.compare(network, probes, wired.set({"compensation.wires": True}), engine=FULL)
    assert_array_equal(mended.circuit.outputs, patterns)


def test_predistortion_serves_both_directions_of_a_bam():
    network, wired = (
        cb.bam(*BIPOLAR_PAIRS),
        hardware({"wire.r_row": 100, "wire.r_col": 200, "compensation.wires": True}),
    )
    result = cb.compare(network, BIPOLAR_PAIRS[0], wired, engine="native")
    assert_allclose(result.circuit.nets, result.ideal.nets, atol=0.03)


def test_write_and_verify_is_only_as_good_as_its_reads():
    rough = {"cell.programming_sigma": 0.1, "compensation.writes": 200, "compensation.window": 0.01}
    [sharp], [blurred] = (
        cb.program(LAYER, hardware(rough, {"cell.read_sigma": s})).tiles for s in (0, 0.1)
    )
    assert np.abs(sharp.g - sharp.target).max() <= 0.01 * 90e-6
    assert np.std(blurred.g - blurred.target) > 3 * np.std(sharp.g - sharp.target)
    errors = [error(rough | {"compensation.writes": writes}) for writes in (1, 3, 30)]
    assert all(more > fewer for more, fewer in pairwise(errors))


@pytest.mark.parametrize(("scheme", "left"), [("differential", 0.7), ("offset", 0.9)])
def test_placement_hides_stuck_cells(scheme, left):
    """Offset cells sit mid-range, so few of them want what a stuck cell has."""
    faulty = {"cell.stuck_on": 0.02, "cell.stuck_off": 0.05, "mapping.scheme": scheme}
    plain, placed = (
        np.mean([error(faulty | {"compensation.placement": on}, seed=seed) for seed in range(10)])
        for on in (False, True)
    )
    assert placed < left * plain


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_placement_moves_the_wiring_with_the_weights(seed, two_way):
    """Stuck-off cells in a sparse matrix can all be dodged, and then the chip is exact."""
    x, y = random_patterns(2, 9, seed), random_patterns(2, 6, seed + 1)
    network = cb.bam(x, y, x_external=0.5) if two_way else cb.hardwired(y.T @ x, threshold=0.5)
    spec = hardware({"cell.stuck_off": 0.03, "compensation.placement": True, "tile.rows": 7})
    result = cb.compare(network, x, spec, engine="native", seed=seed)
    assume(all(np.array_equal(tile.g, tile.target) for tile in result.chip.tiles))
    assert_allclose(result.circuit.nets, result.ideal.nets, atol=1e-5)


def test_drift_correction_removes_the_common_part():
    aged, corrected = {"cell.time": 1e6, "cell.drift_nu": 0.05}, {"compensation.drift": True}
    assert error(aged | corrected) < 1e-6 < 0.05 < error(aged)
    spread = aged | {"cell.drift_sigma": 0.005}
    assert 1e-3 < error(spread | corrected) < 0.3 * error(spread)
