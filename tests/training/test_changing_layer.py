"""The kernel that reads a learning layer, against the layer's full equations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.circuit.reads import changing
from crossbar.circuit.reads.changing import ChangingLayer
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.training.design import Reach, backward_chip, learning_chip
from crossbar.training.hardware import hardware_for_learning

EFFECTS = [
    {"wire.r_row": 3, "wire.r_col": 5},
    {"tile.rows": 7, "tile.cols": 6},
    {"dac.bits": 5},
    {"dac.bits": 3, "dac.serial": True},
    {"adc.bits": 7},
    {"adc.bits": 6, "adc.differential": False},
    {"amplifier.gain": 300, "amplifier.r_out": 200, "amplifier.offset_sigma": 2e-3},
    {"amplifier.swing": 30},
    {"array.r_sense": 40},
    {"array.r_sense": 4000},
    {"array.r_driver": 20},
    {"cell.r_switch": 500},
    {"cell.v0": 0.3},
]


def layer_of(settings, inputs, channels, backward, rng):
    fields = [cb.Field("x", inputs, peak=2.0), cb.Field("y", channels)]
    network = cb.Network(fields, [cb.Connection("x", "y", np.ones((channels, inputs)))])
    reach = Reach(1.0, bias_rows=1, net=4.0, backward=2.0)
    chip = learning_chip(network, hardware_for_learning(cb.Hardware().set(settings)), 0, {0: reach})
    chip = cb.write_cells(chip, [rng.uniform(10e-6, 100e-6, tile.g.shape) for tile in chip.tiles])
    return (
        backward_chip(chip, 0, reach).circuit.layers["x"] if backward else chip.circuit.layers["y"]
    )


@given(
    st.lists(st.sampled_from(EFFECTS), max_size=4),
    st.integers(1, 70),
    st.integers(1, 20),
    st.booleans(),
)
def test_it_gives_the_full_solution(effects, inputs, channels, backward):
    rng = np.random.default_rng(inputs)
    settings = {key: value for effect in effects for key, value in effect.items()}
    layer = layer_of(settings, inputs, channels, backward, rng)
    values = rng.uniform(-1, 1, (3, channels if backward else inputs))
    states = {"y" if backward else "x": values * (rng.random(values.shape) < 0.7)}
    ours = ChangingLayer(layer, solves_noise=False).read(states, np.arange(3))
    expected = SolvedLayer(layer).read(states, np.arange(3))
    assert_allclose(ours[0], expected[0], atol=1e-7)
    assert_allclose(ours[1], expected[1], rtol=1e-7, atol=1e-15)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("metered", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cell.r_switch": 500},
        {"wire.r_row": 3, "wire.r_col": 5, "array.r_sense": 10, "amplifier.offset_sigma": 2e-3},
        {"wire.r_row": 2e4, "wire.r_col": 1e4, "dac.bits": 3, "dac.serial": True},
    ],
)
def test_many_reads_of_many_tiles_follow_their_cells(settings, metered, backward, monkeypatch):
    monkeypatch.setattr(changing, "_CELLS_AT_ONCE", 10_000)  # for several stacks, in threads
    rng = np.random.default_rng(0)
    layer = layer_of(settings | {"tile.rows": 70, "tile.cols": 72}, 220, 40, backward, rng)
    arrays = {each.array: replace(each.array, g=each.array.g.copy()) for each in layer.stacks}
    stacks = tuple(replace(each, array=arrays[each.array]) for each in layer.stacks)
    layer = replace(layer, stacks=stacks)
    states = {"y": rng.uniform(-1, 1, (70, 40))} if backward else {"x": rng.random((70, 220))}
    ours = ChangingLayer(layer, solves_noise=False, metered=metered)
    monkeypatch.delattr(changing, "SolvedLayer")
    before, _ = ours.read(states, np.arange(70))
    for array in arrays.values():
        array.g[:] *= rng.uniform(0.5, 1, array.shape)
    ours.cells_changed()
    nets, watts = ours.read(states, np.arange(70))
    expected = SolvedLayer(layer).read(states, np.arange(70))
    assert not np.allclose(nets, before)
    assert_allclose(nets, expected[0], atol=1e-7)
    if metered:
        assert_allclose(watts, expected[1], rtol=1e-7)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("ohms", [0, 2])
def test_noise_at_the_tias_has_the_spread_of_noise_in_the_cells(ohms, backward):
    rng = np.random.default_rng(0)
    settings = {"cell.read_sigma": 0.05, "wire.r_row": ohms, "wire.r_col": ohms}
    layer = layer_of(settings, 32, 16, backward, rng)
    states = {"y": np.ones((1500, 16))} if backward else {"x": np.ones((1500, 32))}
    drawn, solved = (
        ChangingLayer(layer, each).read(states, np.arange(1500))[0] for each in (False, True)
    )
    assert not np.allclose(drawn, solved)
    assert (drawn.std(axis=0) / solved.std(axis=0)).mean() == pytest.approx(1, abs=0.05)
    assert (np.abs(drawn.mean(axis=0) - solved.mean(axis=0)) < 0.2 * solved.std(axis=0)).all()
