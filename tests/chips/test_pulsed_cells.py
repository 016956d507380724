import pickle
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

LOW, HIGH, SPAN = 10e-6, 100e-6, 90e-6
MIDDLE = np.full((100, 100), 55e-6)


def pulsed(**keys):
    return cb.Hardware().set({f"pulse.{key}": value for key, value in keys.items()})


def after(hardware, start, counts, seed=0):
    array = cb.PulsedArray(start, hardware, seed)
    array.pulse(np.broadcast_to(counts, np.shape(start)))
    return array.g


@given(
    st.sampled_from(["constant", "linear", "soft-bounds"]),
    st.lists(st.integers(-40, 40), min_size=1, max_size=6),
    st.floats(0.2, 0.8),
    st.floats(-0.5, 0.5),
)
def test_each_law_by_its_formula(law, counts, zero, asymmetry):
    hardware = pulsed(
        law=law, step=0.03, zero=zero, asymmetry=asymmetry, fall_up=0.3, fall_down=0.6
    )
    up, down = {"constant": (0, 0), "linear": (0.3, 0.6), "soft-bounds": (1, 1)}[law]
    array = cb.PulsedArray([[55e-6]], hardware)
    share = 0.5
    for count in counts:
        array.pulse([[count]])
        for _ in range(abs(count)):
            if count > 0:
                share += 0.03 * (1 + asymmetry) * (1 - up * (share - zero) / (1 - zero))
            else:
                share -= 0.03 * (1 - asymmetry) * (1 - down * (zero - share) / zero)
            share = min(max(share, 0), 1)
    assert_allclose(array.g, LOW + SPAN * share, rtol=1e-12)
    assert array.pulses == array.cost.pulses == np.abs(counts).sum()


def test_a_spread_stays_with_its_cell_and_noise_does_not():
    for key, correlation in (("step_spread", 1), ("step_noise", 0)):
        array = cb.PulsedArray(MIDDLE, pulsed(step=0.01, **{key: 0.2}))
        steps = []
        for _ in range(2):
            before = array.g
            array.pulse(np.ones(MIDDLE.shape))
            steps.append((array.g - before).ravel() / (0.01 * SPAN))
        assert_allclose([np.mean(steps), np.std(steps)], [1, 0.2], atol=0.006)
        assert np.corrcoef(steps)[0, 1] == pytest.approx(correlation, abs=0.04)


def test_write_noise_does_not_accumulate_but_step_noise_does():
    for key, deviation in (("write_noise", 2), ("step_noise", 2 * 5)):
        g = after(pulsed(step=0.002, **{key: 2}), MIDDLE, 25)
        assert g.std() / (0.002 * SPAN) == pytest.approx(deviation, rel=0.03)


def test_each_cell_has_its_own_ends_and_none_is_below_zero():
    hardware = pulsed(step=0.05, bound_spread=0.1)
    top = after(hardware, MIDDLE, 100)
    assert_allclose([top.mean(), top.std()], [HIGH, 0.1 * SPAN], rtol=0.03)
    assert after(hardware, MIDDLE, -100).min() == 0


def test_a_worn_out_cell_stops_where_it_is():
    array = cb.PulsedArray(MIDDLE, pulsed(step=0.001, endurance=20, endurance_spread=0.5))
    array.pulse(np.full(MIDDLE.shape, 20))
    assert array.cost.worn_out == pytest.approx(5000, abs=200)
    array.pulse(np.full(MIDDLE.shape, 300))
    lives = (array.g - MIDDLE) / (0.001 * SPAN)
    assert np.median(lives) == pytest.approx(20.5, abs=1)
    assert np.log(lives).std() == pytest.approx(0.5, abs=0.03)


def test_a_table_gives_its_distribution_between_its_conductances():
    up = [[0, LOW, HIGH], [0, 1e-6, 0], [0.5, 2e-6, 1e-6], [1, 6e-6, 2e-6]]
    down = [[0, LOW, HIGH], [0, -1e-6, -1e-6], [1, -1e-6, -1e-6]]
    hardware = pulsed(law="table", up=up, down=down)
    steps = after(hardware, MIDDLE, 1) - MIDDLE
    assert_allclose(np.quantile(steps, [0, 0.25, 0.5, 1]), [0.5e-6, 1e-6, 1.5e-6, 4e-6], rtol=0.04)
    assert_allclose(after(hardware, MIDDLE, -3), MIDDLE - 3e-6)
    with pytest.raises(cb.InputError, match=r"covers 1e-05 to 0.0001 S"):
        hardware.set({"cell.g_max": 2e-4})
    with pytest.raises(cb.InputError, match="swapped"):
        pulsed(law="table", up=down, down=up)


def test_time_and_energy_by_hand():
    hardware = pulsed(step=0.1, voltage=2, width="1u")
    array = cb.PulsedArray([[50e-6, 20e-6], [30e-6, 40e-6]], hardware)
    array.pulse([[2, 1], [1, -1]])
    assert array.cost.time == pytest.approx(4e-6)  # two up, then one up and one down
    assert array.cost.energy == pytest.approx(4 * 1e-6 * (50 + 59 + 30 + 20 + 40) * 1e-6)


@pytest.mark.parametrize("name", ["pulsed-gokmen", "pulsed-ecram", "pulsed-rram"])
def test_write_verify_pays_pulses_for_accuracy(name):
    network = cb.hardwired(np.random.default_rng(0).uniform(-1, 1, (8, 30)))
    hardware = cb.preset(name).set({"pulse.bound_spread": 0, "compensation.window": 0.02})
    blind, verified = (
        cb.program(network, hardware.set({"compensation.writes": n})) for n in (1, 60)
    )
    (tile,) = verified.tiles
    errors = tile.g - tile.target
    missed = np.abs(errors[:, ::2] - errors[:, 1::2]) > 0.02 * 8e-6
    assert verified.writing.missed == 2 * missed.sum() < 0.1 * blind.writing.missed
    assert verified.writing.pulses == tile.pulses.sum() > blind.writing.pulses
    assert verified.writing.time > blind.writing.time > 0
    assert verified.writing.energy > blind.writing.energy > 0
    assert_array_equal(cb.program(network, verified.hardware).tiles[0].g, tile.g)
    assert (cb.write_cells(verified).tiles[0].g != tile.g).any()


@pytest.mark.parametrize("law", ["constant", "linear", "soft-bounds"])
@pytest.mark.parametrize("style", ["transimpedance", "classic"])
def test_nominal_cells_need_no_verifying(law, style):
    network = cb.hardwired([[0.3, -0.5, 0, 1]])
    hardware = pulsed(law=law, step=1e-4).set({"circuit.style": style, "cell.g_min": 1e-6})
    (tile,) = cb.program(network, hardware).tiles
    assert_allclose(tile.g, tile.target, atol=0.003 * SPAN)


def test_explain_blames_the_pulses():
    network = cb.hardwired([[1.0, 0.4, -0.7]], activation="linear")
    blind = cb.preset("pulsed-rram").set({"compensation.writes": 1})
    (cause,) = cb.explain(network, [[1, 1, 1]], blind).causes
    assert (cause.effect, cause.alone, cause.without) == ("programming error", 1, 0)


def test_parts_says_what_each_cell_is_for_and_reads_back(cli):
    import pandas

    weights = np.array([[0.5, -1.0], [0.25, 0.0], [-0.5, 0.75]])
    cb.save_network(cb.hardwired(weights, threshold=[0.5, 0, -1], activation="linear"), "m.npz")
    hardware = "--set pulse.law=constant --set tile.cols=4"
    assert "pulses" in cli(f"parts m.npz {hardware} -o parts.csv")
    cells = pandas.read_csv("parts.csv")
    assert set(zip(cells.layer, cells.source, strict=True)) == {(2, 1)}
    cells["weight"] = cells.sign * cells.pulses / 1000
    found = cells.pivot_table("weight", "neuron", "source_neuron", aggfunc="sum")
    assert_allclose(found, np.c_[[-0.5, 0, 1], weights])
    cli("parts m.npz --set tile.cols=4 --set cell.measured=parts.csv -o again.csv")
    assert_allclose(pandas.read_csv("again.csv").actual_S, cells.actual_S)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pulse.scheme": "V/2"}, "set pulse.threshold"),
        ({"pulse.scheme": "v/3", "pulse.v0": 0.2, "cell.r_switch": 100}, "passive"),
        ({"pulse.threshold": 2}, "below voltage"),
        ({"pulse.law": "table"}, "needs pulse.up"),
        ({"pulse.scheme": "v/2", "pulse.v0": 0.01, "pulse.drive": 15}, "worth over"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Hardware().set(settings)


@pytest.mark.parametrize("copied", [deepcopy, lambda array: pickle.loads(pickle.dumps(array))])
@pytest.mark.parametrize(
    "keys",
    [
        {"law": "soft-bounds", "step_noise": 0.3},
        {"law": "constant", "step_noise": 0.3, "scheme": "v/2", "threshold": 0.5},
        {
            "law": "table",
            "up": [[0, LOW, HIGH], [0, 2e-6, 1e-6], [1, 3e-6, 2e-6]],
            "down": [[0, LOW, HIGH], [0, -2e-6, -3e-6], [1, -1e-6, -2e-6]],
        },
    ],
    ids=["direct", "passive", "table"],
)
def test_a_copy_goes_on_as_its_original_would_and_leaves_that_alone(copied, keys):
    counts = [[3, -2], [0, 5]]
    array = cb.PulsedArray(MIDDLE[:2, :2], pulsed(**keys))
    array.pulse(counts)
    before = array.g
    copy = copied(array)
    copy.pulse(counts)
    assert_array_equal(array.g, before)
    array.pulse(counts)
    assert_array_equal(copy.g, array.g)
    assert copy.cost == array.cost
