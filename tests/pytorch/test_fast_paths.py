"""The ways in which a model is read without gradients, against the plain one that has them."""

import pytest
import torch
from cases import hardware
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

import crossbar as cb
from crossbar.circuit.reads import draws
from crossbar.torch import operands
from crossbar.torch.tensors import Tensors

WIRED = {"wire.r_row": 50, "wire.r_col": 80, "tile.rows": 8}
EFFECTS = {
    "folded": {},
    "bias rows": {"mapping.bias": "analog", "tile.rows": 0},
    "converters": {"dac.bits": 5, "adc.bits": 6, "mapping.bias": "analog", "tile.rows": 0},
    "serial": {"dac.bits": 3, "dac.serial": True, "adc.bits": 6, "adc.differential": False},
    "rails": {"amplifier.gain": 1e3, "amplifier.swing": 4, "amplifier.r_out": 100},
    "read noise": {"cell.read_sigma": 0.05},
    "placed": {"cell.stuck_on": 0.1, "compensation.placement": True, "adc.bits": 6},
}


def converted(effect, dtype=torch.float64):
    convolution = nn.Conv2d(2, 3, (3, 2), stride=(2, 1), padding=1, dilation=(1, 2), dtype=dtype)
    x = torch.randn(5, 2, 7, 6, dtype=dtype)
    return lambda: cb.torch.convert(convolution, hardware(WIRED, EFFECTS[effect]), calibration=x), x


@pytest.fixture(autouse=True)
def few_solved_reads(monkeypatch):
    monkeypatch.setattr(draws, "_SOLVED_READS", 4)


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float32, 1e-5)])
def test_a_convolution_is_its_chip_in_every_mode(effect, dtype, tolerance, monkeypatch):
    convert, x = converted(effect, dtype)
    rows = cb.torch.layer_inputs(convert(), "model", x)
    chip = cb.torch.layers(convert())["model"].chip
    expected = cb.compare(chip, rows, engine="native").circuit.outputs

    with_gradients = convert()(x).detach()
    monkeypatch.setattr(operands, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(operands, "_FEWEST_READS", 50)
    with torch.no_grad():
        without = convert()(x)
    for outputs in (with_gradients, without):
        assert outputs.dtype == dtype
        assert outputs.is_contiguous()
        assert_allclose(outputs.movedim(1, -1).reshape(-1, 3), expected, atol=tolerance)


@pytest.mark.parametrize("effect", ["folded", "rails"])
def test_autocast_rounds_only_the_outputs(effect):
    convert, x = converted(effect, torch.float32)
    analog = convert()
    expected = analog(x)
    with torch.autocast("cpu"):
        assert torch.equal(analog(x), expected.bfloat16())


def test_a_gradient_stops_only_at_the_tia_that_is_saturated():
    model = nn.Linear(2, 1, bias=False, dtype=torch.float64)
    model.weight.data[:] = torch.tensor([1.0, -1.0])
    analog = cb.torch.convert(
        model, hardware({"amplifier.rail": 1}), calibration=torch.eye(2).double().repeat(16, 1)
    )
    x = torch.tensor([[2.5, 1.0]], dtype=torch.float64, requires_grad=True)
    assert analog(x) < 0.9 * model(x)
    assert torch.autograd.gradcheck(analog, x, atol=1e-3)
    assert torch.autograd.grad(analog(x), x)[0].abs().max() > 1


@pytest.mark.filterwarnings("ignore:inputs go far beyond")
def test_a_gradient_stops_at_a_tia_that_its_neighbour_takes_to_the_rail():
    model = nn.Linear(2, 1, bias=False, dtype=torch.float64)
    model.weight.data[:] = torch.tensor([1.0, -1.0])
    settings = hardware({"amplifier.rail": 1, "array.r_driver": 3000})
    analog = cb.torch.convert(model, settings, calibration=torch.eye(2).double().repeat(16, 1))
    x = torch.tensor([[5.0, second / 50] for second in range(150)]).double().requires_grad_()
    (gradient,) = torch.autograd.grad(analog(x).sum(), x)
    step = torch.tensor([0, 1e-6], dtype=torch.float64)
    slope = (analog(x + step) - analog(x - step))[:, 0] / 2e-6
    both_at_rails = slope.abs() < 0.01
    assert 0 < both_at_rails.sum() < len(x)
    assert torch.equal(gradient[:, 1] == 0, both_at_rails)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_drawn_noise_keeps_its_size_in_single_precision(scale):
    model = nn.Linear(8, 2, bias=False).requires_grad_(False)
    x = torch.ones(20, 8)
    usual = cb.torch.convert(model, hardware(EFFECTS["read noise"]))(x)
    model.weight *= scale
    scaled = cb.torch.convert(model, hardware(EFFECTS["read noise"]))(x)
    assert_close(scaled / scale, usual, atol=1e-5, rtol=0)


def test_a_comparison_says_that_noise_was_drawn():
    convert, x = converted("read noise")
    assert any("was drawn for the outputs" in note for note in cb.torch.compare(convert(), x).notes)


def test_a_convolution_refuses_other_channels():
    convert, x = converted("converters")
    with torch.no_grad(), pytest.raises(cb.InputError, match="takes 2 channels"):
        convert()(x[:, :1])


@pytest.mark.parametrize("effect", EFFECTS)
def test_the_code_for_a_gpu_gives_the_same_and_keeps_to_its_device(effect, monkeypatch):
    """It runs on the CPU here. A tensor that is made on the default device would be an error."""
    convert, x = converted(effect)
    usual, other = convert(), convert()

    def outputs_and_gradient(analog):
        outputs = analog(x)
        return outputs, torch.autograd.grad(outputs.square().sum(), analog.weight)

    expected = outputs_and_gradient(usual)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(Tensors, "is_cpu", False)
    with torch.device("meta"):
        found = outputs_and_gradient(other)
    assert_close(found, expected)
