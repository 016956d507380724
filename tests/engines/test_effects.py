"""Each hardware effect alone and all at once: it changes the result, the same in both engines."""

from itertools import chain

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, FULL, both_engines, plain_ngspice, random_patterns
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

RNG = np.random.default_rng(0)
LAYERS = cb.Network(
    [
        cb.Field("x", 7),
        cb.Field("h", 5, cb.activation("tanh", 0.3), RNG.normal(size=5)),
        cb.Field("y", 3, external=1),
    ],
    [
        cb.Connection("x", "h", RNG.normal(size=(5, 7))),
        cb.Connection("h", "y", RNG.normal(size=(3, 5))),
    ],
)
INPUTS = RNG.uniform(-1, 1, (5, 7))
BAM = cb.bam(*BIPOLAR_PAIRS, x_external=0.3, sweeps=2)
PROBES = random_patterns(2, 8, seed=3)

# Each effect, and the settings without which it would have nothing to act on.
STATIC = {
    "levels": ({"cell.levels": 6}, {}),
    "series": ({"cell.series": 12}, {}),
    "tolerance": ({"cell.tolerance": 0.1}, {}),
    "programming": ({"cell.programming_sigma": 0.05}, {}),
    "spread": ({"cell.spread": [[0, 1e-6], [1e-4, 5e-6]]}, {}),
    "stuck on": ({"cell.stuck_on": 0.05}, {"wire.r_col": 60}),
    "stuck off": ({"cell.stuck_off": 0.1}, {"wire.r_col": 60}),
    "drift": ({"cell.time": 1e4, "cell.drift_nu": 0.02, "cell.drift_sigma": 0.01}, {}),
    "read noise": ({"cell.read_sigma": 0.05}, {}),
    "temperature": ({"cell.temperature": 350, "cell.tempco": 1e-3}, {}),
    "sinh": ({"cell.v0": 0.3}, {}),
    "selector": ({"selector.i0": "30u", "selector.v0": 0.05}, {}),
    "switch": ({"cell.r_switch": 500}, {}),
    "wires": ({"wire.r_row": 20, "wire.r_col": 60}, {}),
    "driver": ({"array.r_driver": 100}, {}),
    "sense": ({"array.r_sense": 200}, {}),
    "slices": ({"mapping.slices": 2}, {"cell.levels": 6}),
    "tiles": ({"tile.rows": 4, "tile.cols": 6}, {"wire.r_row": 20, "wire.r_col": 60}),
    "adc": ({"adc.bits": 5}, {}),
    "gain": ({"amplifier.gain": 300}, {}),
    "offsets": ({"amplifier.offset_sigma": "2m"}, {}),
    "output resistance": ({"amplifier.r_out": "5k"}, {"amplifier.gain": 300}),
    "rails": ({"amplifier.swing": 8}, {}),
    "device": (
        {"cell.device": "pcm-nandakumar", "cell.time": 1e3},
        {"cell.g_min": 0, "cell.g_max": "25u"},
    ),
}
FEEDFORWARD = {
    "offset mapping": ({"mapping.scheme": "offset"}, {"cell.levels": 6}),
    "dac": ({"dac.bits": 4}, {}),
    "serial": ({"dac.serial": True}, {"dac.bits": 4, "adc.bits": 5}),
    "coverage": ({"adc.coverage": 0.8}, {"adc.bits": 5}),
}
HURRIED = {"clock.period": "100n", "amplifier.bandwidth": "100meg"}
DYNAMIC = {
    "bandwidth": ({"amplifier.bandwidth": "10meg"}, HURRIED),
    "slew": ({"amplifier.slew_rate": 4e6}, HURRIED),
    "row capacitance": ({"wire.c_row": "1p"}, HURRIED | {"array.r_driver": "2k"}),
    "column capacitance": ({"wire.c_col": "2p"}, HURRIED),
}


def hardware(*parts):
    return cb.Hardware().set(dict(chain.from_iterable(part.items() for part in parts)))


def together(effects, *left_out):
    kept = [pair[::-1] for name, pair in effects.items() if name not in left_out]
    return hardware(*chain.from_iterable(kept))


def assert_same(network, probes, spec, tolerance):
    native, spice = both_engines(network, probes, spec)
    # A stuck cell can put a net input exactly on a comparator's switching point.
    clear = ~(native.margins < tolerance * spec.amplifier.full_scale)
    assert clear.any()
    volts = (native.circuit.nets - spice.circuit.nets)[clear] * native.chip.circuit.volts_per_net
    assert np.abs(volts).max() < tolerance * 1.2
    assert_allclose(native.circuit.last[clear], spice.circuit.last[clear], atol=1e-4)
    return native, spice


def assert_changes(result, network, probes, base):
    before = cb.compare(network, probes, hardware(base), engine="native")
    change = np.abs(result.circuit.nets[:, :2] - before.circuit.nets[:, :2])
    assert change.max() > 1e-3 * np.abs(before.circuit.nets).max()


def assert_same_waveforms(native, spice):
    ours, theirs = native.waveforms(), spice.waveforms()
    for kind, full_scale in (("net", 1.2), ("state", 0.2)):
        for mine, reference in zip(getattr(ours, kind).T, getattr(theirs, kind).T, strict=True):
            assert_allclose(
                mine, np.interp(ours.time, theirs.time, reference), atol=0.01 * full_scale
            )


@pytest.mark.parametrize("name", STATIC | FEEDFORWARD)
def test_each_effect_in_one_pass(name):
    effect, base = (STATIC | FEEDFORWARD)[name]
    native, spice = assert_same(LAYERS, INPUTS, hardware(base, effect), 1e-6)
    assert_allclose(native.cost.energy["arrays"], spice.cost.energy["arrays"], rtol=1e-6)
    assert_changes(native, LAYERS, INPUTS, base)


@pytest.mark.parametrize("name", STATIC)
def test_each_effect_in_a_two_way_loop(name):
    effect, base = STATIC[name]
    native, spice = assert_same(BAM, PROBES, hardware(base, effect), 1e-4)
    # The settled power leaves out the last tenth of each tick, in which the states change.
    assert_allclose(native.cost.energy["arrays"], spice.cost.energy["arrays"], rtol=0.05)
    assert_changes(native, BAM, PROBES, base)


@pytest.mark.parametrize("name", DYNAMIC)
def test_a_clock_too_fast_for_each_effect(name):
    effect, base = DYNAMIC[name]
    native, spice = assert_same(BAM, PROBES, hardware(base, effect), 1e-2)
    assert_same_waveforms(native, spice)
    assert_changes(native, BAM, PROBES, base)


@pytest.mark.parametrize(
    "left_out", [("rails",), ("adc", "coverage", "serial")], ids=["converters", "clipping"]
)
def test_all_at_once_in_one_pass(left_out, tmp_path):
    spec = together(STATIC | FEEDFORWARD, "device", *left_out)
    native, spice = assert_same(LAYERS, INPUTS, spec, 1e-6)
    assert_allclose(native.cost.energy["arrays"], spice.cost.energy["arrays"], rtol=1e-6)
    printed = plain_ngspice(cb.netlist(LAYERS, INPUTS, spec), tmp_path)
    assert_allclose(printed, native.circuit.outputs, rtol=1e-5)


@pytest.mark.slow
def test_all_at_once_in_a_two_way_loop(tmp_path, sample):
    spec = together(STATIC, "device", "rails")
    probes = sample(PROBES, 1)
    native, _ = assert_same(BAM, probes, spec, 1e-4)
    assert_allclose(
        plain_ngspice(cb.netlist(BAM, probes, spec), tmp_path), native.circuit.outputs, atol=1e-4
    )


@pytest.mark.parametrize("kind", ["clocked", "continuous"])
@pytest.mark.slow
def test_all_at_once_in_a_transient(kind):
    x, y = random_patterns(2, 4), random_patterns(2, 3, seed=1)
    network = (
        cb.bam(x, y, sweeps=1)
        if kind == "clocked"
        else cb.hopfield(x, order="continuous", duration=3)
    )
    spec = together(STATIC, "device", "rails", "adc", "slices").set(
        HURRIED
        | {
            "neuron.tau": "100n",
            "amplifier.slew_rate": 1e7,
            "amplifier.r_out": 200,
            "tile.rows": 0,
            "tile.cols": 0,
        }
        | {"wire.r_row": 1, "wire.r_col": 2, "wire.c_row": "100f", "wire.c_col": "150f"}
    )
    native, spice = assert_same(network, cb.damage(x[:1], 0.25), spec, 1e-2)
    assert_same_waveforms(native, spice)
    assert_allclose(native.cost.energy["arrays"], spice.cost.energy["arrays"], rtol=0.01)


def test_a_clock_that_is_too_fast_gives_the_same_wrong_bits():
    network, probes = cb.little(random_patterns(5, 12), sweeps=4), random_patterns(4, 12, seed=1)
    assert cb.compare(network, probes, hardware(HURRIED), engine="native").agreement == 1
    native, spice = both_engines(network, probes, hardware(HURRIED, {"amplifier.slew_rate": 1e6}))
    assert spice.agreement < 1
    assert_array_equal(native.circuit.states, spice.circuit.states)


def test_backward_the_driver_is_on_the_columns_and_the_wires_stay_put(engine):
    """Backward currents by reciprocity, from a forward solve with the two resistors swapped."""
    spec = hardware(
        {"wire.r_row": 20, "wire.r_col": 300, "array.r_driver": 400, "array.r_sense": 50}
    )
    network = cb.bam(*BIPOLAR_PAIRS).probed_at("y")
    result = cb.compare(
        network, BIPOLAR_PAIRS[1], spec, engine=FULL if engine == "ngspice" else engine
    )
    transfer = cb.Array(result.chip.tiles[0].g, 20, 300, r_driver=50, r_sense=400).currents(
        np.eye(8)
    )
    expected = BIPOLAR_PAIRS[1] @ (transfer[:, ::2] - transfer[:, 1::2]).T / (90e-6 / 2)
    assert_allclose(result.circuit.nets[:, 0, :8], expected, atol=1e-3)


def test_an_exported_netlist_keeps_the_negative_weights(tmp_path):
    weights = np.array([[1, -2, 0.5], [-1, -0.25, 2]])
    for scheme in ("differential", "offset"):
        text = cb.netlist(
            cb.hardwired(weights, activation="linear"),
            np.eye(3),
            hardware({"mapping.scheme": scheme}),
        )
        assert_allclose(plain_ngspice(text, tmp_path), weights.T, atol=1e-5)


def test_two_reads_differ_only_in_read_noise(engine):
    spec = hardware({"cell.programming_sigma": 0.1, "cell.read_sigma": 0.01})
    network, probes = (
        cb.hardwired(RNG.normal(size=(3, 7)), activation="linear"),
        np.tile(INPUTS[0], (60, 1)),
    )
    noisy, quiet = (
        cb.compare(network, probes, each, engine=engine)
        for each in (spec, spec.set({"cell.read_sigma": 0}))
    )
    assert_array_equal(noisy.chip.tiles[0].g, quiet.chip.tiles[0].g)
    assert np.ptp(quiet.circuit.outputs, axis=0).max() < 1e-9
    error = noisy.circuit.outputs - quiet.circuit.outputs
    assert len(np.unique(error[:, 0])) == 60
    assert (np.abs(error.mean(axis=0)) < 4 * error.std(axis=0) / np.sqrt(60)).all()


@pytest.mark.parametrize(
    ("network", "settings", "engine", "message"),
    [
        (BAM, {"mapping.scheme": "offset"}, "native", "mapping.scheme"),
        (BAM, {"dac.bits": 4, "dac.serial": True}, "native", "dac.serial"),
        (BAM, {"array.undriven": "half"}, "native", "array.undriven"),
        (cb.hopfield(PROBES, order="continuous"), {"adc.bits": 4}, "native", "adc.bits"),
        (BAM, {"cell.v0": 0.3, "wire.r_row": 1}, cb.Ngspice("terminal"), "cell.v0"),
        (BAM, {"wire.c_row": "1n", "wire.r_row": 100}, "native", "wire.c_row"),
        (BAM, {"amplifier.slew_rate": 13}, "ngspice", r"slew_rate \(V/s\)"),
        (BAM, {"cell.measured": np.full((3, 3), 1e-5)}, "native", "a map of 8 by 12"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(network, settings, engine, message):
    with pytest.raises(cb.CrossbarError, match=message):
        cb.compare(network, PROBES, hardware(settings), engine=engine)


@pytest.mark.parametrize(
    "setting",
    [{"cell.time": 1e4}, {"neuron.tau": 1e-3}, {"dac.bits": 3}, {"selector.v0": 1}],
    ids=str,
)
def test_a_setting_with_nothing_to_act_on_is_named(setting):
    notes = cb.compare(BAM, PROBES, hardware(setting), engine="native").notes
    assert any(next(iter(setting)) in note for note in notes)
