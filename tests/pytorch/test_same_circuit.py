"""A converted layer is the circuit of its chip, and its gradients are that circuit's."""

import gc

import pytest
import torch
from cases import FULL, hardware, plain_ngspice
from load_readout import LoadResistors
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

import crossbar as cb
from crossbar.arrays.solvers.marching import March
from crossbar.chips.choices import REMEDIES_OFF

WIRED = {"wire.r_row": 150, "wire.r_col": 250, "tile.rows": 4, "tile.cols": 4}
AMPLIFIERS = {"amplifier.gain": 1e3, "amplifier.r_out": 100, "amplifier.offset_sigma": 1e-3}
CLASSIC = {"circuit.style": "classic"}
CHARGE = {"circuit.style": "charge"}
VOLTAGE = {"circuit.style": "voltage"}
CONVERTERS = {"dac.bits": 4, "adc.bits": 6}
DRIFT = {"cell.drift_nu": 0.05, "cell.drift_sigma": 0.02, "cell.time": 1e4}
EFFECTS = {
    "wires": {},
    "cells": {"cell.levels": 8, "cell.programming_sigma": 0.1, "cell.stuck_on": 0.1},
    "amplifiers": AMPLIFIERS,
    "no rails": AMPLIFIERS | {"amplifier.saturates": False, "compensation.offset": False},
    "rails": AMPLIFIERS | {"amplifier.swing": 4},
    "bias rows": {"mapping.bias": "analog", "mapping.scale": "layer", "tile.rows": 0},
    "bias resistors": {"mapping.bias": "analog", "tile.rows": 3, "cell.tolerance": 0.05},
    "dac": {"dac.bits": 4},
    "pairs": {"adc.bits": 5, "dac.bits": 4, "dac.serial": True},
    "lines": {"adc.bits": 5, "adc.differential": False, "mapping.scheme": "offset"},
    "slices": {"cell.levels": 4, "mapping.slices": 2, "mapping.clip": 0.2},
    "drift": {"cell.drift_nu": 0.05, "cell.time": 1e4, "compensation.drift": True},
    "read noise": {"cell.read_sigma": 0.05},
    "nonlinear": {"cell.v0": 0.2},
    "classic": CLASSIC,
    "classic amplifiers": CLASSIC | AMPLIFIERS | {"amplifier.saturates": False},
    "classic rails": CLASSIC | AMPLIFIERS | {"amplifier.swing": 4, "amplifier.rail": 0.1},
    "classic noise": CLASSIC | {"cell.read_sigma": 0.05},
    "own readout": {"circuit.style": LoadResistors(500.0)},
    "predistorted": {"compensation.wires": True},
    "no remedies": CONVERTERS | DRIFT | REMEDIES_OFF | WIRED,
    "a range for each read": AMPLIFIERS | {"dac.range": "read"},
    "clipped inputs": CONVERTERS | {"dac.coverage": 0.9},
    "drift without a trim": DRIFT | {"compensation.gain": False},
    "devices": {"mapping.devices": 2, "cell.programming_sigma": 0.1},
    "devices on one tile": {"mapping.devices": 3, "tile.rows": 0, "mapping.bias": "analog"},
    "adc noise": CONVERTERS | {"adc.noise": 0.1},
    "adc noise and offsets": CONVERTERS | AMPLIFIERS | {"adc.noise": 0.1},
    "adc range": CONVERTERS | {"adc.range": 1.5},
    "charge": CHARGE,
    "pulse widths": CHARGE | CONVERTERS | AMPLIFIERS,
    "four phases": CHARGE | CONVERTERS | {"integrator.phases": 4, "cell.v0": 0.2},
    "charge of bits": CHARGE | CONVERTERS | {"dac.serial": True, "dac.slices": 2},
    "charge with noise": CHARGE | CONVERTERS | {"cell.read_sigma": 0.05, "adc.noise": 0.1},
    "voltage": VOLTAGE | AMPLIFIERS,
    "voltage of bits": VOLTAGE | CONVERTERS | DRIFT | {"dac.serial": True},
    "voltage with noise": VOLTAGE | {"cell.read_sigma": 0.05, "mapping.devices": 2},
}


def converted(*settings):
    x = torch.randn(16, 6, dtype=torch.float64)
    return cb.torch.convert(nn.Linear(6, 3).double(), hardware(*settings), calibration=x), x[:4]


@pytest.mark.parametrize("effect", EFFECTS)
def test_a_layer_equals_compare_and_ngspice_with_every_wire(effect):
    analog, x = converted(WIRED, EFFECTS[effect])
    outputs = analog(x).detach().numpy()
    chip = cb.torch.layers(analog)["model"].chip
    native, spice = (cb.compare(chip, x.numpy(), engine=each) for each in ("native", FULL))
    assert_allclose(outputs, native.circuit.outputs, atol=1e-9)
    assert_allclose(outputs, spice.circuit.outputs, atol=1e-5)
    assert native.relative_error > 1e-3 or effect == "predistorted"

    result = cb.torch.compare(analog, x)
    assert result.layers["model"].snr == pytest.approx(native.layers["y"].snr, abs=1e-3)
    assert result.cost.counts == native.cost.counts
    assert result.cost.latency[0] == pytest.approx(native.cost.latency[0])
    if effect != "rails":  # a model's energy leaves out what saturation changes
        assert_allclose(result.cost.total_energy, native.cost.total_energy.mean(), rtol=1e-9)


def test_a_convolution_is_exported_as_a_netlist(tmp_path):
    model = nn.Sequential(nn.Conv2d(1, 2, 2), nn.ReLU(), nn.Conv2d(2, 2, 2))
    x = torch.randn(2, 1, 4, 4)
    analog = cb.torch.convert(model, "realistic", calibration=x)
    rows = cb.torch.layer_inputs(analog, "2", x)
    printed = plain_ngspice(cb.netlist(cb.torch.layers(analog)["2"].chip, rows), tmp_path)
    assert_allclose(printed, analog(x).detach().movedim(1, -1).reshape(-1, 2), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"wire.r_col": 0, "tile.rows": 0, "tile.cols": 0},
        {"wire.r_row": 0, "wire.r_col": 0, "array.r_sense": 500},
        {"array.r_driver": 300, "array.r_sense": 500, "cell.r_switch": 2000},
        {"mapping.scale": "layer", "mapping.scheme": "offset"},
        {"mapping.bias": "analog", "tile.rows": 0},
        {"mapping.bias": "analog", "tile.rows": 3},
        {"mapping.clip": 0.2, "amplifier.saturates": True},
        {"mapping.clip": 0.2, "mapping.scale": "layer"},
        {
            "cell.programming_sigma": 0.1,
            "cell.stuck_on": 0.1,
            "cell.drift_nu": 0.1,
            "cell.time": 1e3,
        },
        {"cell.stuck_off": 0.2, "compensation.placement": True},
        CLASSIC,
        CLASSIC | {"array.r_driver": 300, "array.r_sense": 500, "amplifier.saturates": True},
        CLASSIC | {"wire.r_row": 0, "wire.r_col": 0, "cell.r_switch": 2000},
        {"circuit.style": LoadResistors(500.0)},
        {"amplifier.offset_sigma": 5e-3, "amplifier.gain": 1e9},
        CLASSIC
        | {"amplifier.offset_sigma": 5e-3, "amplifier.gain": 1e9, "compensation.offset": True},
        {"compensation.gain": False},
        {"compensation.wires": True, "cell.programming_sigma": 0.1},
        {"compensation.wires": True, "cell.programming_sigma": 0.1, "mapping.scheme": "offset"},
        {"compensation.wires": True, "cell.programming_sigma": 0.1, "cell.r_switch": 900} | DRIFT,
        CLASSIC | {"compensation.wires": True, "cell.programming_sigma": 0.1, "tile.rows": 0},
        DRIFT,
        DRIFT | {"compensation.gain": False},
        DRIFT | {"compensation.drift": False},
        {"dac.range": "read"},
        {"dac.range": "read", "amplifier.offset_sigma": 5e-3, "amplifier.gain": 1e9},
        {"mapping.devices": 2, "cell.programming_sigma": 0.1},
        CHARGE,
        CHARGE | {"integrator.phases": 4, "array.r_driver": 300},
        VOLTAGE,
        VOLTAGE | {"compensation.gain": False, "mapping.devices": 2},
        VOLTAGE | DRIFT | {"cell.programming_sigma": 0.1},
    ],
    ids=str,
)
def test_gradients_through_the_wires_match_finite_differences(settings):
    analog, x = converted(WIRED, settings)

    def outputs(x, weight, bias):
        return torch.func.functional_call(analog, {"weight": weight, "bias": bias}, x)

    inputs = [
        each.detach().clone().requires_grad_() for each in (x[:2], analog.weight, analog.bias)
    ]
    assert torch.autograd.gradcheck(outputs, inputs, eps=1e-6, atol=1e-5, rtol=1e-5)
    # The wires matter to them: the ideal gradient for every weight is its input.
    (gradient,) = torch.autograd.grad(analog(x[0]).sum(), analog.weight)
    assert (gradient - x[0]).abs().max() > 0.02


@pytest.mark.parametrize(
    "rounding",
    [
        {"cell.levels": 1024},
        {"cell.levels": 32, "mapping.slices": 2},
        {"dac.bits": 12, "adc.bits": 12},
        {"dac.bits": 12, "dac.serial": True},
        {"cell.read_sigma": 1e-4},
        {"adc.bits": 14, "adc.range": 8, "adc.noise": 1e-4},
        CHARGE | {"dac.bits": 12, "adc.bits": 12, "dac.slices": 2},
        VOLTAGE | {"dac.bits": 12, "adc.bits": 12, "dac.serial": True},
    ],
    ids=str,
)
def test_gradients_pass_straight_through_rounding(rounding):
    gradients = []
    for settings in ({}, rounding):
        torch.manual_seed(0)
        analog, x = converted({"tile.rows": 4}, settings)
        x = (x / 2).requires_grad_()
        gradients.append(torch.autograd.grad(analog(x).sum(), [x, *analog.parameters()]))
    assert_close(gradients[1], gradients[0], atol=0.01, rtol=0)


@pytest.mark.parametrize("style", ["transimpedance", "classic", "charge", "voltage"])
def test_weights_that_start_at_zero_learn(style):
    model = nn.Linear(4, 2)
    nn.init.zeros_(model.weight)
    analog = cb.torch.convert(model, hardware({"circuit.style": style}))
    analog(torch.ones(4)).sum().backward()
    assert_close(analog.weight.grad, torch.ones(2, 4))


@pytest.mark.parametrize("effect", ["nonlinear"])
def test_a_gradient_that_would_not_be_exact_is_refused(effect):
    analog, x = converted(WIRED, EFFECTS[effect])
    with pytest.raises(cb.InputError, match="gradients do not pass"):
        analog(x).sum().backward()


@pytest.mark.parametrize(
    "settings", [CLASSIC, {"cell.g_min": 0}, {"cell.g_min": 0, "mapping.bias": "analog"}], ids=str
)
def test_a_channel_with_no_cells_has_its_gradients(settings):
    model = nn.Linear(4, 3)
    model.weight.data[0] = model.bias.data[0] = 0
    analog = cb.torch.convert(model, hardware(settings))
    analog(torch.ones(4)).sum().backward()
    assert_close([analog.weight.grad, analog.bias.grad], [torch.ones(3, 4), torch.ones(3)])


def test_a_read_at_the_end_of_its_adcs_range_has_its_gradient():
    x = torch.randn(64, 1, dtype=torch.float64)
    model = nn.Linear(1, 3).double()
    serial = hardware({"dac.bits": 8, "dac.serial": True, "adc.bits": 16})
    analog = cb.torch.convert(model, serial, calibration=x)
    (gradient,) = torch.autograd.grad(analog(x.requires_grad_()).sum(), x)
    assert_close(gradient, model.weight.sum().expand(64, 1), rtol=1e-4, atol=0)


def test_a_backward_pass_keeps_none_of_its_marches():
    analog, x = converted(WIRED)
    gc.collect()
    gc.disable()
    try:
        analog(x).sum().backward()
        assert not any(type(each) is March for each in gc.get_objects())
    finally:
        gc.enable()


@pytest.mark.parametrize("zeros", [slice(1), slice(None)], ids=["a channel", "all"])
@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e18])
def test_through_faint_wires_the_gradient_is_ideal_even_for_weights_of_zero(zeros, scale):
    torch.manual_seed(0)
    model = nn.Linear(100, 40, bias=False)
    model.weight.data[zeros] = 0
    x, upstream = torch.randn(64, 100), torch.randn(64, 40)
    analog = cb.torch.convert(model, hardware({"wire.r": 1e-4}))
    analog(scale * x).backward(upstream)
    assert_close(analog.weight.grad / scale, upstream.T @ x, atol=0.01, rtol=0)
