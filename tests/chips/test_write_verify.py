from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

SAVED = Path(__file__).parents[1] / "saved" / "blind-writes"
WEIGHTS = np.random.default_rng(0).normal(size=(16, 32))
LAYER = cb.hardwired(WEIGHTS, activation="linear")
PROBES = np.random.default_rng(1).uniform(0, 1, (40, 32))


def differences(g):
    return g[:, ::2] - g[:, 1::2]


def error_on(hardware):
    chip = cb.program(LAYER, hardware, samples=PROBES)
    return cb.compare(chip, PROBES, engine="native").relative_error


@pytest.mark.parametrize("name", ["pulsed-gokmen", "pulsed-ecram", "pulsed-rram"])
@pytest.mark.parametrize("settings", [{}, {"adc.bits": 8}])
def test_the_presets_are_verified_by_default(name, settings):
    hardware = cb.preset(name).set(settings)
    assert error_on(hardware) < 0.15 * error_on(hardware.set({"compensation.writes": 1}))
    assert not cb.compare(LAYER, PROBES, hardware, engine="native").notes


@given(st.sampled_from(["constant", "linear", "soft-bounds"]), st.integers(0, 2**16))
def test_every_weight_that_its_pair_can_hold_ends_in_its_window(law, seed):
    settings = {"pulse.law": law, "pulse.bound_spread": 0.1, "pulse.step_spread": 0.15}
    hardware = cb.Hardware().set(settings | {"cell.g_min": 4e-6, "cell.g_max": 12e-6})
    (tile,) = cb.program(cb.hardwired(WEIGHTS[:4, :8]), hardware, seed).tiles
    same_cells = cb.PulsedArray(np.zeros(tile.g.shape), hardware, seed)
    low = same_cells.g
    same_cells.pulse(np.full(low.shape, 10_000))
    high = same_cells.g
    wanted = differences(tile.target)
    margin = 0.1 * 8e-6  # a soft bound is only ever approached
    fits = (wanted < high[:, ::2] - low[:, 1::2] - margin) & (
        wanted > low[:, ::2] - high[:, 1::2] + margin
    )
    assert (low > tile.target + 0.01 * 8e-6).any()  # so no cell-by-cell verify would do
    assert_allclose(differences(tile.g)[fits], wanted[fits], rtol=0, atol=0.01 * 8e-6)


def test_a_fitted_device_is_verified_by_default():
    hardware = cb.fit(Path(__file__).parents[2] / "circuits" / "pulse-curves.csv").hardware
    blind = cb.program(LAYER, hardware.set({"compensation.writes": 1}))
    assert cb.program(LAYER, hardware).writing.missed < 0.2 * blind.writing.missed


def test_coarse_steps_stay_at_the_nearest_one():
    hardware = cb.Hardware().set({"pulse.law": "constant", "pulse.step": 0.1})
    (tile,) = cb.program(LAYER, hardware).tiles
    assert_allclose(tile.g, 10e-6 + 9e-6 * np.rint((tile.target - 10e-6) / 9e-6))


def test_cells_that_never_respond_are_given_up():
    hardware = cb.Hardware().set({"pulse.law": "constant", "cell.stuck_off": 1})
    patient = cb.program(LAYER, hardware.set({"compensation.writes": 1000}))
    assert cb.program(LAYER, hardware).writing == patient.writing
    assert patient.writing.missed > WEIGHTS.size


def test_a_classic_weight_far_below_the_lowest_conductance_gets_no_cell():
    hardware = cb.Hardware().set({"pulse.law": "constant", "circuit.style": "classic"})
    (tile,) = cb.program(cb.hardwired([[1, 0.07, 0.02], [1, 1, 1]]), hardware).tiles
    assert_allclose(tile.g[:, 0], [100e-6, 10e-6, 0])


def test_an_older_file_and_chip_of_pulsed_cells_are_still_written_blind():
    chip = cb.load_chip(SAVED / "pulsed-rram.npz")
    hardware = cb.read_hardware(SAVED / "pulsed-rram.toml")
    assert chip.hardware == hardware == cb.preset("pulsed-rram").set({"compensation.writes": 1})
    assert_allclose(cb.program(chip.network, hardware).tiles[0].g, chip.tiles[0].g, rtol=1e-6)


def test_an_older_chip_of_other_cells_is_still_its_preset():
    chip = cb.load_chip(SAVED / "realistic.npz")
    result = cb.compare(chip, np.eye(4), "realistic", engine="native")
    anew = cb.compare(chip.network, np.eye(4), "realistic", engine="native")
    assert result.notes == anew.notes
    assert_array_equal(chip.tiles[0].target, anew.chip.tiles[0].target)
