"""A chip is mapped, fabricated, written and aged in separate steps. Its cells keep their state."""

import pickle

import numpy as np
import pytest
from cases import FULL, INPUTS, LAYER, WEIGHTS, hardware, net_difference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

WORN = {
    "cell.programming_sigma": 0.1,
    "cell.stuck_on": 0.05,
    "cell.drift_nu": 0.05,
    "cell.drift_sigma": 0.02,
    "tile.rows": 16,
}


def cells(chip):
    return np.concatenate([tile.g.ravel() for tile in chip.tiles])


@given(st.integers(0, 2**32), st.floats(0, 1e8), st.floats(0, 1e8))
def test_the_steps_make_the_chip_that_program_makes(seed, first, second):
    blank = cb.fabricate(cb.map_network(LAYER, hardware(WORN), seed))
    fresh = cb.write_cells(blank)
    before = cells(fresh)
    aged = cb.age(cb.age(fresh, first), second)
    at_once = cb.program(LAYER, hardware(WORN, {"cell.time": first + second}), seed)
    assert_array_equal(cells(aged), cells(at_once))
    assert aged.hardware.settings() == at_once.hardware.settings()
    assert_array_equal(cells(fresh), before)


def test_each_step_changes_only_what_it_should():
    layout = cb.map_network(LAYER, hardware(WORN, {"cell.time": 1e6}))
    blank = cb.fabricate(layout)
    fresh = cb.write_cells(blank)
    old = cb.age(fresh, 1e4)
    stuck = blank.tiles[0].faults.stuck_on
    assert 0 < stuck.sum() < stuck.size
    assert_array_equal(blank.tiles[0].g, np.where(stuck, 100e-6, 10e-6))
    errors = (fresh.tiles[0].g / layout.tiles[0].target)[~stuck]
    assert errors.std() == pytest.approx(0.1, rel=0.2)
    assert (old.tiles[0].g[~stuck] < fresh.tiles[0].g[~stuck]).all()
    assert (old.tiles[0].g[stuck] == 100e-6).all()
    assert_array_equal(old.tiles[0].written, fresh.tiles[0].written)
    assert [chip.hardware.cell.time for chip in (blank, fresh, old)] == [0, 0, 1e4]


def test_writing_again_draws_new_errors_on_the_same_faults():
    old = cb.program(LAYER, hardware(WORN, {"cell.time": 1e6}))
    again = cb.write_cells(old)
    errors = [(chip.tiles[0].written / chip.tiles[0].target).ravel() for chip in (old, again)]
    assert abs(np.corrcoef(errors)[0, 1]) < 0.2
    assert_array_equal(again.tiles[0].faults, old.tiles[0].faults)
    assert_array_equal(cells(cb.write_cells(old)), cells(again))
    assert "has not been aged" in again.notes[0]
    # Its own errors, and not those of the first write, are the ones that explain takes apart.
    errors_alone = cb.write_cells(
        cb.program(LAYER, hardware({"cell.tolerance": 0.2}), probes=INPUTS)
    )
    found = cb.explain(errors_alone, INPUTS)
    nets = found.comparison.ideal.nets, found.comparison.circuit.nets
    expected = np.linalg.norm(nets[1] - nets[0]) / np.linalg.norm(nets[0])
    assert found.causes[0].distortion == pytest.approx(expected)


def test_one_layout_gives_many_chips():
    layout = cb.map_network(LAYER, hardware(WORN))
    other = cb.write_cells(cb.fabricate(layout, seed=5))
    assert_array_equal(cells(other), cells(cb.program(LAYER, hardware(WORN), seed=5)))
    placed = cb.map_network(LAYER, hardware(WORN, {"compensation.placement": True}))
    with pytest.raises(cb.InputError, match="stuck cells of one chip"):
        cb.fabricate(placed, seed=5)


def test_cells_that_nothing_changes_are_kept_once():
    tile = cb.program(LAYER).tiles[0]
    assert np.shares_memory(tile.g, tile.target)


def test_given_conductances_age_like_any_others():
    chip = cb.program(LAYER, hardware({"cell.drift_nu": 0.1}))
    given_cells = np.full(chip.tiles[0].g.shape, 40e-6)
    aged = cb.age(cb.write_cells(chip, [given_cells]), 20 * 1023)
    assert_allclose(aged.tiles[0].g, 20e-6)
    assert_array_equal(pickle.loads(pickle.dumps(aged)).tiles[0].g, aged.tiles[0].g)
    with pytest.raises(ValueError, match="read-only"):
        aged.tiles[0].g[0, 0] = 0


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda chip: cb.age(cb.fabricate(chip.layout), 1), "not been written"),
        (lambda chip: cb.fabricate(chip.layout).circuit, "not been written"),
        (lambda chip: cb.age(chip, -1), "seconds must be 0 or more"),
        (lambda chip: cb.age(chip, "1k"), "seconds must be a number"),
        (lambda chip: cb.save_network(chip, "never.npz"), "a Chip is not a network"),
        (lambda chip: cb.write_csv(chip.layout, "never.csv"), "takes a chip"),
        (lambda chip: cb.age(LAYER, 1), "a Network is not a chip"),
        (lambda chip: cb.fabricate(LAYER), "a Network is not a layout"),
        (lambda chip: cb.program(chip), "a Chip is not a network"),
        (lambda chip: cb.write_cells(chip, chip.tiles[0].g), "one array of conductances for each"),
        (lambda chip: cb.write_cells(chip, [chip.tiles[0].g.T]), r"has shape \(24, 20\)"),
        (lambda chip: cb.write_cells(chip, [-chip.tiles[0].g]), "cannot be negative"),
        (lambda chip: cb.write_cells(chip, [1 / chip.tiles[0].g]), "give siemens"),
    ],
)
def test_a_step_out_of_turn_is_refused(step, message):
    with pytest.raises(cb.InputError, match=message):
        step(cb.program(LAYER))


TWO_LAYERS = cb.calibrated(
    cb.Network(
        [cb.Field("x", 24), cb.Field("h", 10), cb.Field("y", 3, threshold=0.5)],
        [cb.Connection("x", "h", WEIGHTS), cb.Connection("h", "y", WEIGHTS[:3, :10])],
    ),
    INPUTS,
)


def with_own_settings(by_connection):
    layout = cb.map_network(TWO_LAYERS, connection_settings=by_connection)
    return cb.write_cells(cb.fabricate(layout))


@pytest.mark.parametrize(
    "own",
    [
        {"wire.r_row": 30, "wire.r_col": 70, "array.r_driver": 100, "array.r_sense": 50},
        {"adc.bits": 4, "dac.bits": 4, "dac.serial": True},
        {"cell.v0": 0.1, "selector.i0": 1e-5},
        {"cell.read_sigma": 0.1, "cell.stuck_off": 0.2},
        {"cell.g_max": 20e-6, "cell.levels": 2, "mapping.slices": 3, "tile.rows": 4},
    ],
    ids=lambda own: next(iter(own)),
)
def test_the_tiles_of_one_connection_have_their_own_settings(own):
    chip = with_own_settings({1: own})
    native, spice = (cb.compare(chip, INPUTS[:3], engine=each) for each in (cb.Native(), FULL))
    assert net_difference(native, spice) < 1e-6
    assert_allclose(native.circuit.final("h"), native.ideal.final("h"), atol=1e-5)
    assert np.abs(native.errors).max() > 1e-3
    assert next(iter(own)) in native.notes[0]


def test_notes_and_explain_see_a_connections_own_settings():
    chip = cb.age(with_own_settings({1: {"cell.drift_nu": 0.1, "adc.coverage": 0.9}}), 1e4)
    found = cb.explain(chip, INPUTS)
    assert [(cause.effect, cause.without) for cause in found.causes] == [("drift", 0)]
    assert found.loss > 0
    assert found.comparison.notes[1:] == ["adc.coverage counts only with adc.bits."]


def test_the_same_settings_on_every_connection_are_those_of_the_whole_chip():
    own = {"wire.r_row": 30, "adc.bits": 5, "cell.programming_sigma": 0.1, "tile.cols": 6}
    apart = cb.compare(with_own_settings({0: own, 1: own}), INPUTS, engine=cb.Native())
    whole = cb.compare(TWO_LAYERS, INPUTS, hardware(own), engine="native")
    assert_array_equal(apart.circuit.outputs, whole.circuit.outputs)
    assert apart.cost.to_dict() == whole.cost.to_dict()


@pytest.mark.parametrize(
    ("by_connection", "message"),
    [
        ({0: {"amplifier.gain": 10}}, "amplifier.gain is the same for the whole chip"),
        ({0: {"time": 10}}, "cell.time is the same for the whole chip"),
        ({0: None}, "takes the form"),
        ({2: {}}, "0 to 1, not 2"),
        ({0: {"array.undriven": "half"}}, "is for solve"),
    ],
)
def test_what_a_tile_cannot_have_alone_is_refused(by_connection, message):
    with pytest.raises(cb.InputError, match=message):
        with_own_settings(by_connection)
