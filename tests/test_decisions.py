"""Explaining a chip's errors, compensating for them, and searching for a design."""

from itertools import pairwise

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, FULL, bits, random_patterns
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import crossbar as cb
from crossbar.studies.effects import EFFECTS

RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(10, 24))
LAYER, INPUTS = cb.hardwired(WEIGHTS, activation="linear"), RNG.uniform(-1, 1, (40, 24))
LOOP, PROBES = cb.little(random_patterns(3, 10), sweeps=3), random_patterns(6, 10, seed=1)
MILD = {
    "cell.levels": 256,
    "cell.programming_sigma": 0.003,
    "wire.r_row": 0.1,
    "amplifier.gain": 1e4,
    "amplifier.offset_sigma": 1e-5,
}
PLANTED = {
    "levels": {"cell.levels": 3},
    "programming error": {"cell.programming_sigma": 0.3},
    "stuck cells": {"cell.stuck_on": 0.1},
    "drift": {"cell.time": 1e6, "cell.drift_nu": 0.05},
    "temperature": {"cell.temperature": 400, "cell.tempco": 0.005},
    "read noise": {"cell.read_sigma": 0.3},
    "nonlinear cells": {"cell.v0": 0.1},
    "selectors": {"selector.i0": "2u"},
    "access switches": {"cell.r_switch": "10k"},
    "wire resistance": {"wire.r_row": 100, "wire.r_col": 100},
    "driver and sense resistance": {"array.r_driver": "1k"},
    "DACs": {"dac.bits": 2},
    "ADCs": {"adc.bits": 2},
    "amplifier gain": {"amplifier.gain": 10},
    "amplifier offsets": {"amplifier.offset_sigma": 0.02},
    "clipping": {"amplifier.swing": 20},
    "line capacitance": {"wire.c_col": "300p"},
    "amplifier speed": {"clock.period": "100p"},
    "hysteresis": {"neuron.hysteresis": 1},
}


def hardware(*parts):
    return cb.Hardware().set({key: value for part in parts for key, value in part.items()})


@pytest.mark.parametrize("effect", EFFECTS)
def test_explain_ranks_the_planted_effect_first(effect):
    in_a_loop = effect in ("line capacitance", "amplifier speed", "hysteresis")
    network, probes = (LOOP, PROBES) if in_a_loop else (LAYER, INPUTS)
    if effect == "line capacitance":  # each transient rings for long, so just the probe it breaks
        probes = probes[[4]]
    result = cb.explain(network, probes, hardware(MILD, PLANTED[effect]))
    assert result.loss > 0.1
    assert len(result.causes) >= 5
    assert result.causes[0].effect == effect
    assert result.causes[0].without < result.loss


def test_explain_takes_a_devices_fit_apart():
    aged = cb.preset("pcm-nandakumar").set({"cell.time": 3e7})
    causes = cb.explain(LAYER, INPUTS, aged).causes
    assert [each.effect for each in causes[:1]] == ["drift"]
    assert {each.effect for each in causes[1:]} == {"programming error", "read noise"}
    assert causes[0].alone > 0.9
    assert causes[0].distortion == pytest.approx(1 - (3e7 / 20) ** -0.05, abs=0.05)
    assert min(each.distortion for each in causes) > 0.01


def test_explain_measures_distortion_in_every_layer():
    """The first array is tiny, and the second so long that its wires matter."""
    rng = np.random.default_rng(1)
    layers = [rng.normal(size=shape) for shape in ((2, 3), (3, 200), (200, 4))]
    network, probes = cb.from_weights(layers, activation="relu"), rng.normal(size=(20, 2))
    result = cb.explain(network, probes, hardware({"wire.r_col": 20}))
    ideal, circuit = result.comparison.ideal.outputs, result.comparison.circuit.outputs
    expected = np.linalg.norm(circuit - ideal) / np.linalg.norm(ideal)
    assert result.causes[0].distortion == pytest.approx(expected)
    assert expected > 0.3


@pytest.mark.parametrize(
    "more",
    [{"cell.levels": 4, "mapping.slices": 2}, {"compensation.wires": True}],
    ids=["slices", "predistortion"],
)
def test_explain_takes_measured_cells(more, tmp_path):
    base = hardware(more, {"wire.r_row": 1, "amplifier.gain": 1e5})
    cb.write_csv(cb.program(LAYER, base.set({"cell.programming_sigma": 0.3})), tmp_path / "p.csv")
    measured = base.set({"cell.measured": cb.read_patterns(tmp_path / "p.csv").values})
    worst = cb.explain(LAYER, INPUTS, measured).causes[0]
    assert (worst.effect, worst.without) == ("measured cells", 0)


def test_explain_blames_clipping_for_probes_beyond_the_range():
    result = cb.explain(LAYER, 30 * INPUTS, hardware(MILD), calibration=INPUTS)
    assert (result.causes[0].effect, result.causes[0].without) == ("clipping", 0)


def test_explain_finds_the_first_wrong_tick_and_neuron(engine):
    """From +++ only the second neuron should flip, on the second tick, at a net input of −4/3."""
    network = cb.hopfield(bits("+-+", "-+-"), order="sequential")
    [failure] = cb.explain(
        network, bits("+-+", "+++"), hardware({"neuron.hysteresis": 1.3}), engine=engine
    ).failures
    assert (failure.probe, failure.tick, failure.field, failure.neuron) == (2, 2, "s", 2)
    assert (failure.ideal_net, failure.margin) == pytest.approx((-4 / 3, 0.1), abs=1e-4)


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


@pytest.mark.parametrize(
    ("training", "settings"),
    [
        ({"levels": 2}, {"cell.levels": 2}),
        ({"programming_sigma": 0.3}, {"cell.programming_sigma": 0.3}),
    ],
    ids=["levels", "noise"],
)
def test_backprop_can_train_against_the_hardware(training, settings):
    x, labels = (part[:300] for part in load_digits(return_X_y=True))

    def errors(**options):
        network = cb.backprop(x, labels, hidden=16, epochs=100, batch=10, goal=0, **options)
        result = cb.sweep(network, x, {}, hardware(settings), targets=labels, workers=1)
        return 1 - result.points[0]["score"]

    assert errors(**training) < 0.75 * errors()


def test_design_returns_the_cheapest_point_that_works_on_fresh_chips():
    choices = {
        "cell.levels": [2, 8, 32, 128],
        "clock.period": ["1u", "2u"],
        "amplifier.gain": [10, 1e4, 1e6],
    }
    result = cb.design(
        LAYER,
        INPUTS,
        hardware({"cell.programming_sigma": 0.005}),
        choices=choices,
        chips=5,
        workers=1,
    )
    good = [row["point"] for row in result.tried if row["yield"] >= 0.95]
    assert 0 < len(good) < len(result.tried) == 24
    least = min(point["cell.levels"] for point in good)
    assert result.winner["point"] == {
        "cell.levels": least,
        "clock.period": 1e-6,
        "amplifier.gain": 1e4,
    }
    assert result.winner["chips"] == 10
    assert [each["chip"] >= 5 and each["agrees"] for each in result.verified] == [True, True]
    assert result.winner["point"] in [row["point"] for row in result.front]
    assert cb.compare(LAYER, INPUTS, result.hardware, engine="native", seed=99).agreement == 1


def test_design_searches_the_usual_choices_except_the_fixed_ones():
    start = cb.preset("realistic").set({"adc.bits": 8, "cell.programming_sigma": 0.005})
    result = cb.design(LAYER, INPUTS, start, fixed=["cell.g_max"], chips=3, workers=1)
    assert set(result.choices) == {
        "clock.period",
        "tile.size",
        "cell.levels",
        "amplifier.gain",
        "adc.bits",
    }
    assert (
        result.winner["energy"]
        < cb.compare(LAYER, INPUTS, start, engine="native").cost.total_energy.mean()
    )
    assert len(result.tried) < np.prod([len(each) for each in result.choices.values()]) / 4


def test_the_usual_choices_leave_out_clocks_that_the_amplifiers_cannot_follow():
    network = cb.little(cb.letters("CHIP"), storage="projection")
    fixed = ["cell.g_max", "tile.rows", "cell.levels", "amplifier.gain"]
    result = cb.design(
        network, cb.letters("CHIP"), fixed=fixed, chips=2, workers=1, verifier="native"
    )
    assert sorted(row["point"]["clock.period"] for row in result.tried) == [1e-6, 2e-6, 4e-6]
