"""An engine declares what it models, and is given nothing else."""

import numpy as np
import pytest
from cases import INPUTS, LAYER, THREE, hardware
from numpy.testing import assert_allclose
from onnx_models import torch_cnn

import crossbar as cb
from crossbar.circuit.features import Feature
from crossbar.circuit.reads.solved import SolvedLayer


class LinearOnly(cb.Native):
    name = "linear"
    supports = frozenset({Feature.ONE_PASS})


@pytest.mark.parametrize(
    ("network", "probes", "settings", "message"),
    [
        (LAYER, INPUTS, {"cell.v0": 0.1}, "nonlinear cells"),
        (LAYER, INPUTS, {"adc.bits": 4, "cell.read_sigma": 0.1}, "converters .* or read noise"),
        (cb.bam(THREE, THREE), THREE, {}, "a clocked loop or two-way arrays"),
        (cb.hopfield(THREE, order="continuous"), THREE, {}, "a continuous loop"),
    ],
)
def test_what_an_engine_does_not_declare_is_refused_by_name(network, probes, settings, message):
    with pytest.raises(cb.SimulationError, match=f"the linear engine does not model {message}"):
        cb.compare(network, probes, hardware(settings), engine=LinearOnly())
    assert cb.compare(LAYER, INPUTS, engine=LinearOnly()).agreement == 1


@pytest.mark.parametrize("sigma", [0, 0.1])
def test_one_analog_layer_alone_is_that_layer_of_the_recall(sigma, tmp_path):
    model = torch_cnn()
    probes = model.probes()
    network = cb.calibrated(cb.import_onnx(model.save(tmp_path / "m.onnx")), probes)
    rough = hardware(
        {"wire.r_row": 50, "wire.r_col": 50, "adc.bits": 6, "tile.rows": 4},
        {"cell.read_sigma": sigma, "mapping.bias": "analog"},
    )
    result = cb.compare(network, probes, rough, engine=cb.Ngspice("full"))
    name = network.analog[0].name
    layer = SolvedLayer(result.chip.circuit.layers[name])
    nets, _ = layer.read({network.input: probes.reshape(4, 1, 5, 4).astype(float)}, np.arange(4))
    assert_allclose(nets, result.circuit.nets[:, 0, network.spans[name]], atol=1e-6)
    assert np.abs(nets - result.ideal.nets[:, 0, network.spans[name]]).max() > 0.01
    assert result.circuit.tensor(name).shape == (4, 2, 5, 4)
