"""A chip's ranges come from calibration or from its network, and not from the test."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, every_state, random_patterns
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import crossbar as cb

RNG = np.random.default_rng(0)
INPUTS = RNG.uniform(0, 1, (200, 16))
FITTED = cb.wiener(INPUTS, INPUTS @ RNG.normal(size=(16, 3)) + 1)
ARRAYS = [np.array([[1.0, -1], [0.5, 2], [-1, 0.3]]), np.array([0.5, -0.8])]
UNRANGED = cb.from_weights(ARRAYS)
PROBES = np.array([[1.0, 2, 3], [5, 1, 2]])


def hardware(**settings):
    return cb.Hardware().set({key.replace("__", "."): value for key, value in settings.items()})


def native(network, probes, spec="ideal", **options):
    return cb.compare(network, probes, spec, engine="native", **options)


@pytest.mark.parametrize(
    "spec",
    [
        hardware(adc__bits=4),
        hardware(adc__bits=4, adc__coverage=0.9),
        hardware(dac__bits=3),
        hardware(dac__bits=3, dac__serial=True, adc__bits=5),
        cb.preset("realistic"),
    ],
    ids=lambda spec: str(spec.changes()),
)
def test_a_probes_result_does_not_depend_on_its_batch(spec):
    others = np.vstack([INPUTS, -7 * INPUTS])
    alone, among = (native(FITTED, probes, spec) for probes in (others[:1], others))
    assert_allclose(alone.circuit.outputs[0], among.circuit.outputs[0], rtol=1e-12)
    assert cb.netlist(FITTED, others[:1], spec).split("Vindex")[0].split("Seed")[1] in cb.netlist(
        FITTED, others, spec
    )


def test_stored_statistics_serve_about_as_well_as_the_training_set():
    x, labels = load_digits(return_X_y=True)
    network = cb.backprop(x[:900], labels[:900], activation="relu", batch=20, rate=0.05, epochs=20)
    bare = [replace(link, statistics=None) for link in network.connections]
    for spec in (
        hardware(adc__bits=5),
        hardware(adc__bits=6, tile__rows=16),
        hardware(adc__bits=8, mapping__scheme="offset"),
        hardware(adc__bits=5, adc__coverage=0.99),
    ):
        results = [
            native(network, x[900:], spec, calibration=x[:900]),
            native(network, x[900:], spec),
            native(replace(network, connections=bare), x[900:], spec),
        ]
        sources = [each.chip.ranges.converters for each in results]
        assert sources == ["calibration", "statistics", "weights"]
        exact, stored, worst_case = (np.sqrt(np.mean(each.errors**2)) for each in results)
        assert stored < 1.5 * exact
        assert stored < worst_case


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_the_worst_case_range_is_reached_and_never_passed(seed, binary):
    x, y = random_patterns(3, 6, seed), random_patterns(3, 4, seed + 1)
    network = cb.bam(x > 0 if binary else x, y, x_external=0.7, y_threshold=1.2)
    chip = cb.program(network, hardware(adc__bits=12, tile__rows=4))
    states = every_state(10)
    states[:, :6] = states[:, :6] > 0 if binary else states[:, :6]
    for path in chip.circuit.paths:
        inputs = chip.circuit.layers[path.field].inputs(network.by_field(states))[path.source]
        g = path.from_driven_lines(path.array.g)
        volts = -path.sensors.r_feedback * (path.drivers.volts(inputs) @ g)
        adc = path.sensors.adc
        if np.abs(volts).max() > 1e-6:
            reached = min(volts.min(), 0), max(volts.max(), 0)
            assert_allclose([adc.lowest * adc.step, adc.highest * adc.step], reached, atol=adc.step)


@pytest.mark.parametrize("count", [3, 12, 200])
def test_a_saved_network_holds_none_of_its_examples(count, tmp_path):
    x = INPUTS[:count]
    cb.save_network(cb.wiener(x, x[:, :2]), tmp_path / "m.npz")
    statistics = cb.load_network(tmp_path / "m.npz").connections[0].statistics
    assert (statistics is None) == (count < 12)
    if statistics:
        # No example can be put together from the rows that are stored.
        stored = np.vstack([statistics.mean, statistics.spread, statistics.factors])
        missing = x - x @ np.linalg.pinv(stored) @ stored
        assert np.linalg.norm(missing, axis=1).min() > 0.1


def test_each_source_of_voltage_ranges():
    def source(network, probes, **options):
        return native(network, probes, **options).chip.ranges.voltages

    assert source(cb.bam(*BIPOLAR_PAIRS), BIPOLAR_PAIRS[0]) == "activations"
    assert source(UNRANGED, PROBES) == "probes"
    assert source(UNRANGED, PROBES, calibration=PROBES) == "calibration"
    ranged = cb.from_weights(ARRAYS, calibration=PROBES)
    assert source(ranged, PROBES) == "network"
    assert source(ranged, PROBES, calibration=PROBES / 2) == "both"
    assert cb.calibrated(ranged, PROBES / 2)["x"].peak == 2.5
    assert cb.program(UNRANGED).ranges.voltages == "unit"


def test_a_missing_peak_comes_from_the_weights_or_is_refused():
    def chain(**peaks):
        fields = [cb.Field(name, 2, peak=peaks.get(name)) for name in "xhy"]
        links = [cb.Connection(a, b, [[1, -2], [0, 1]]) for a, b in ("xh", "hy")]
        return cb.Network(fields, links)

    assert native(chain(x=10), [[1, 1]]).network["h"].peak == 30
    with pytest.raises(cb.InputError, match="field 'x' has no range"):
        native(chain(h=10), [[1, 1]])


def test_probes_beyond_the_range_are_clipped_by_real_hardware_with_a_note():
    probes = np.vstack([INPUTS[:2], 50 * INPUTS[:1]])
    real, ideal = (native(FITTED, probes, name) for name in ("realistic", "ideal"))
    assert real.agrees.tolist() == [True, True, False]
    assert any(note.startswith("1 of the probes go beyond") for note in real.notes)
    assert (ideal.agreement, ideal.notes) == (1, [])


def test_clipping_in_an_inner_layer_or_an_adc_is_named():
    alike = np.linspace(0, 1, 20)[:, None] + [0.01, 0]
    arrays = [np.array([[1.0], [-1]]), np.ones((1, 1))]
    network = cb.from_weights(arrays, activation="relu", rows="inputs", calibration=alike)
    [note] = native(network, [[0.9, 0.1], [0.5, 0.5]], hardware(dac__bits=12)).notes
    assert note.startswith("1 of the probes go beyond")
    assert "'dense1'" in note
    sparse = cb.calibrated(FITTED, np.eye(16))
    [note] = native(sparse, INPUTS[:5], hardware(adc__bits=16)).notes
    assert note.startswith("5 of the probes are clipped by the range of an ADC")


@pytest.mark.parametrize("more", [{}, {"tile__rows": 8}, {"cell__g_min": 0}], ids=str)
def test_fine_adcs_do_not_clip_sparse_training_inputs(more):
    rng = np.random.default_rng(0)
    x = (rng.random((400, 64)) < 0.02) * rng.uniform(0.5, 1, (400, 64))
    result = native(cb.wiener(x, x @ rng.normal(size=(64, 3))), x, hardware(adc__bits=16, **more))
    assert np.abs(result.errors).max() < 0.02


def test_a_sweep_through_an_amplifiers_default_keeps_its_rails():
    vary = {"amplifier.rail": [1.4, 1.5, 1.6]}
    points = cb.sweep(FITTED, 50 * INPUTS[:5], vary, chips=1, workers=1).points
    assert [each["score"] for each in points] == [0, 0, 0]


def test_noise_on_a_studys_probes_does_not_widen_its_chips():
    study = cb.sweep(UNRANGED, PROBES, {"noise": [1]}, chips=1, workers=1).study
    assert study.compare(({"noise": 1}, 0)).network["x"].peak == 5


@pytest.mark.parametrize(
    "line",
    [
        "compare model x.csv --engine native",
        "netlist model x.csv -o n.cir",
        "explain model x.csv",
        "parts model -o parts.csv --overwrite",
        "sweep model x.csv --chips 1 --workers 1 --out {}",
        "design model x.csv --vary cell.levels=2 --chips 1 --workers 1 --out {}",
    ],
    ids=lambda line: line.split()[0],
)
def test_every_command_takes_calibration_and_names_its_ranges(cli, line):
    np.savetxt("x.csv", INPUTS[:20], delimiter=",")
    np.save("w.npy", FITTED.connections[0].weights)
    np.save("b.npy", FITTED["y"].bias)
    cli("import w.npy b.npy --rows outputs --calibration x.csv -o model")
    line += " --set adc.bits=6"
    stored = cli.json(line.format("a"))["ranges"]
    assert stored == {"voltages": "network", "converters": "statistics"}
    given = cli.json(line.format("b") + " --calibration x.csv")["ranges"]
    assert given == {"voltages": "calibration", "converters": "calibration"}
    np.savetxt("large.csv", 100 * INPUTS[:20], delimiter=",")
    assert outcome(cli, line.format("c") + " --calibration large.csv") != outcome(
        cli, line.format("d")
    )
    assert "ADCs from the" in " ".join(cli(line.format("a")).split())


def outcome(cli, line):
    """All that a command prints and writes of its chip, but for the source of the ranges."""
    printed = cli.json(line)
    del printed["ranges"]
    written = [Path(name).read_text() for name in ("n.cir", "parts.csv") if name in line]
    return printed, [text.partition("Seed")[2] or text for text in written]


def listed(network, spec="ideal", **options):
    cb.write_csv(cb.program(network, spec, **options), "parts.csv", overwrite=True)
    return cb.read_patterns("parts.csv").values


@pytest.mark.parametrize("made_with", [None, PROBES], ids=["no probes", "the same probes"])
@pytest.mark.usefixtures("cli")
def test_a_parts_list_fixes_its_chip(made_with, engine):
    parts = listed(UNRANGED, probes=made_with)
    result = cb.compare(UNRANGED, PROBES, hardware(cell__measured=parts), engine=engine)
    assert_allclose(result.circuit.outputs, result.ideal.outputs, atol=1e-6)


@pytest.mark.usefixtures("cli")
def test_a_parts_list_that_a_spreadsheet_has_rounded_is_still_its_chips():
    parts = listed(FITTED)
    shown = np.char.mod("%.2E", parts).astype(float)
    chip = cb.program(FITTED, hardware(cell__measured=shown))
    assert_array_equal(chip.tiles[0].g.ravel(), shown[:, -1])


@pytest.mark.usefixtures("cli")
def test_another_chips_parts_list_is_refused():
    for parts in (
        listed(UNRANGED, probes=3 * PROBES),
        listed(UNRANGED, "breadboard"),
        listed(cb.from_weights([-ARRAYS[0], ARRAYS[1]])),
    ):
        with pytest.raises(cb.InputError, match="another chip"):
            native(UNRANGED, PROBES, hardware(cell__measured=parts))
    without_targets = hardware(cell__measured=np.delete(listed(UNRANGED), -2, axis=1))
    with pytest.raises(cb.InputError, match="no targets"):
        native(UNRANGED, PROBES, without_targets)
    unchecked = native(UNRANGED, PROBES, without_targets, calibration=[[1, 1, 1]])
    assert unchecked.agreement == 1
    assert "no targets" in unchecked.notes[0]
