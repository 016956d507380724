"""Convolutions and digital steps on a chip, in both engines and in an exported netlist."""

import pickle
import tracemalloc

import numpy as np
import pytest
from cases import FULL, ROUGH, plain_ngspice
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import MODELS, keras_cnn
from scipy.signal import correlate2d

import crossbar as cb
from crossbar.networks import batches
from crossbar.networks.links import by_channel

RNG = np.random.default_rng(1)
KERNELS, PICTURES = RNG.normal(size=(2, 2, 3)), RNG.normal(size=(3, 4, 5))


def filters():
    """Two 2 by 3 kernels on a 4 by 5 picture: 3 by 3 positions."""
    fields = [cb.Field("x", 20), cb.Field("y", 18, threshold=np.repeat([0.5, -1], 9))]
    link = cb.Connection("x", "y", KERNELS.reshape(2, 6), patches=cb.windows((1, 4, 5), (2, 3)))
    return cb.Network(fields, [link])


def imported(build, folder):
    model = build()
    return cb.import_onnx(model.save(folder / "m.onnx")), model.probes(2)


def test_a_convolution_is_scipys(engine):
    wanted = [[correlate2d(x, k, "valid") for k in KERNELS] for x in PICTURES]
    wanted = (wanted - np.reshape([0.5, -1], (2, 1, 1))).reshape(3, -1)
    result = cb.compare(filters(), PICTURES, engine=engine)
    assert_allclose(result.ideal.outputs, wanted)
    assert_allclose(result.circuit.outputs, wanted, atol=1e-6)


def test_one_array_serves_every_position():
    clocked = ROUGH.set({"clock.period": 2e-6})
    result = cb.compare(filters(), np.ones((1, 20)), clocked, engine="native")
    assert_allclose(np.ptp(result.circuit.outputs.reshape(2, 9), axis=1), 0, atol=1e-12)
    assert result.cost.counts["arrays"] == 1
    assert result.cost.counts["amplifiers"] == 4 + 2
    assert_allclose(result.cost.latency, 9 * 2e-6)


HARDWARE = {
    "rough": ROUGH,
    "tiled and noisy": ROUGH.set({"tile.rows": 5, "tile.cols": 2, "cell.read_sigma": 0.05}),
    "converters": cb.Hardware().set({"dac.bits": 3, "dac.serial": True, "adc.bits": 7}),
    "placed": cb.Hardware().set(
        {"mapping.scheme": "offset", "cell.stuck_on": 0.05, "compensation.placement": True}
    ),
}


@pytest.mark.parametrize(
    ("build", "hardware"),
    [(each, "rough") for each in MODELS[1:]] + [(keras_cnn, name) for name in list(HARDWARE)[1:]],
)
def test_both_engines_and_the_netlist_agree(build, hardware, tmp_path):
    (network, probes), spec = imported(build, tmp_path), HARDWARE[hardware]
    native, spice = (cb.compare(network, probes, spec, engine=each) for each in ("native", FULL))
    largest = np.abs(native.circuit.outputs).max()
    assert np.abs(native.errors).max() > 1e-4
    assert_allclose(spice.circuit.outputs, native.circuit.outputs, rtol=0, atol=1e-6 * largest)
    assert_allclose(spice.cost.total_energy, native.cost.total_energy, rtol=1e-6)
    printed = plain_ngspice(cb.netlist(network, probes, spec), tmp_path)
    assert_allclose(printed, native.circuit.outputs, rtol=0, atol=1e-5 * largest)


@pytest.mark.parametrize("build", MODELS)
def test_an_ideal_chip_gives_onnxruntimes_outputs(build, tmp_path):
    """The engines share the mapping, so their agreement alone would miss a transposed matrix."""
    model = build()
    path, probes = model.save(tmp_path / "m.onnx"), model.probes()
    wanted = model.answers(path, probes)
    outputs = cb.compare(cb.import_onnx(path), probes, engine="native").circuit.outputs
    assert_allclose(outputs, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def test_the_netlist_of_one_field(tmp_path):
    network, probes = imported(keras_cnn, tmp_path)
    wanted = cb.compare(network, probes, ROUGH, engine="native").circuit.final("conv2")
    printed = plain_ngspice(cb.netlist(network, probes, ROUGH, field="conv2"), tmp_path)
    assert_allclose(printed.reshape(2, 12, 2).swapaxes(1, 2).reshape(2, -1), wanted, atol=1e-5)


def test_it_is_saved_whole_and_explained(tmp_path):
    network, probes = imported(keras_cnn, tmp_path)
    cb.save_network(network, tmp_path / "m.npz")
    with np.printoptions(threshold=10**6, precision=17):
        assert repr(cb.load_network(tmp_path / "m.npz")) == repr(network)
    hardware = cb.Hardware().set({"cell.levels": 2, "wire.r_row": 0.1})
    assert cb.explain(network, probes, hardware).causes[0].effect == "levels"


@pytest.mark.parametrize("hardware", ["rough", "tiled and noisy"])
def test_batches_change_nothing(hardware, monkeypatch, tmp_path):
    network, probes = imported(keras_cnn, tmp_path)[0], RNG.normal(size=(7, 24))
    whole = cb.compare(network, probes, HARDWARE[hardware], engine="native")
    monkeypatch.setattr(batches, "_VALUES", 600)
    assert 1 < batches.pass_size(network) < 7
    parts = cb.compare(network, probes, HARDWARE[hardware], engine="native")
    for name in ("outputs", "states", "nets"):
        assert_allclose(getattr(parts.circuit, name), getattr(whole.circuit, name), atol=1e-12)
    for name in network.spans:
        assert_allclose(parts.circuit.final(name), whole.circuit.final(name), atol=1e-12)
    head = parts.circuit.head
    assert batches.pass_size(network) < len(head.steps) < 7
    assert_allclose(head.states, whole.circuit.states[: len(head.steps)], atol=1e-12)
    assert_allclose(parts.circuit.take([5]).nets, whole.circuit.nets[[5]], atol=1e-12)
    assert_allclose(parts.cost.total_energy, whole.cost.total_energy)
    assert_array_equal(parts.agrees, whole.agrees)


def test_patches_may_be_multiplied_in_pieces(monkeypatch):
    link = cb.Connection(
        "x", "y", RNG.normal(size=(3, 12)), patches=cb.windows((2, 4, 5), (2, 3), pads=(1, 1, 0, 1))
    )
    states = RNG.normal(size=(2, 40))
    monkeypatch.setattr("crossbar.networks.links._PATCH_VALUES_AT_ONCE", 72)  # 3 of 20 positions
    expected = by_channel(link.inputs(states) @ link.weights.T, link.positions)
    assert_allclose(link.net(states), expected)


def test_a_batched_comparison_pickles(engine, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES", 100)
    result = cb.compare(filters(), PICTURES, ROUGH, engine=engine, progress=lambda *_: None)
    assert len(result.circuit.head.steps) < len(PICTURES)
    again = pickle.loads(pickle.dumps(result))
    assert again.to_dict() == result.to_dict()
    assert_allclose(again.ideal.nets, result.ideal.nets)
    assert_allclose(again.circuit.nets, result.circuit.nets)


def test_a_comparison_keeps_no_inner_states_of_many_probes(monkeypatch):
    monkeypatch.setattr(batches, "_VALUES", 2**16)
    wide = cb.from_weights([np.ones((2, 2000)), np.ones((2000, 1))], activation="relu")
    tracemalloc.start()
    cb.compare(wide, np.ones((1000, 2)), engine="native").to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000 * wide.size


def test_links_that_do_not_fit():
    (x, y), patches = filters().fields, cb.windows((1, 4, 5), (2, 3))
    for links, options, message in [
        ([cb.Connection("x", "y", np.ones((3, 6)), patches=patches)], {}, "channels, patch size"),
        ([cb.Connection("x", "y", np.ones((2, 6)), patches=patches + 1)], {}, "do not fit"),
        (filters().connections, {"schedule": cb.Clocked()}, "feedforward"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            cb.Network([x, y], links, **options)
