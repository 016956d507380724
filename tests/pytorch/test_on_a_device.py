"""A converted model stays on its device. Tensors that refuse NumPy stand for a GPU's."""

import pytest
import torch
from cases import hardware
from load_readout import LoadResistors
from torch import nn
from torch.testing import assert_close

import crossbar as cb
from crossbar import stacks, threads
from crossbar.arrays.solvers.modes import Wires
from crossbar.chips.choices import REMEDIES_OFF
from crossbar.circuit.reads import banks, draws, linear
from crossbar.torch import tiles
from crossbar.torch.tensors import Tensors

pytestmark = pytest.mark.filterwarnings("ignore:inputs go far beyond")  # to reach the rails

ERRORS = {"cell.programming_sigma": 0.05, "tile.rows": 8, "tile.cols": 6}
EFFECTS = {
    "errors": {},
    "wires": {"wire.r": 30, "array.r_driver": 100, "cell.r_switch": 500},
    "converters": {"dac.bits": 6, "adc.bits": 7, "adc.coverage": 0.999},
    "serial": {"dac.bits": 3, "dac.serial": True, "adc.bits": 6, "adc.differential": False},
    "slices": {"cell.levels": 4, "mapping.slices": 2, "mapping.scheme": "offset"},
    "mapping": {"mapping.clip": 0.1, "mapping.bias": "analog", "cell.g_min": 0},
    "faults": {"cell.stuck_on": 0.05, "cell.tolerance": 0.02, "compensation.writes": 3},
    "drift": {"cell.drift_nu": 0.05, "cell.time": 1e3, "compensation.drift": True},
    "a published cell": {"cell.device": "pcm-joshi", "cell.g_min": 1e-6, "cell.g_max": 25e-6},
    "stock values": {"cell.series": 24},
    "tables": {
        "cell.level_values": [1e-5, 2e-5, 5e-5, 1e-4],
        "cell.spread": [[1e-5, 1e-6], [4e-5, 3e-6], [1e-4, 2e-6]],
    },
    "rails": {"amplifier.gain": 1e3, "amplifier.r_out": 100, "mapping.gains": "worst"},
    "offsets": {"amplifier.offset_sigma": 1e-3, "adc.bits": 8, "mapping.gains": "worst"},
    "read noise": {"cell.read_sigma": 0.02, "wire.r": 30, "amplifier.offset_sigma": 1e-3},
    "strong read noise": {"cell.device": "pcm-nandakumar", "cell.g_min": 0, "cell.g_max": 25e-6},
    "noise and rails": {"cell.read_sigma": 0.02, "amplifier.gain": 1e3, "adc.bits": 6},
    "saturation": {"amplifier.gain": 1e4, "wire.r": 30},
    "classic with noise": {"circuit.style": "classic", "cell.read_sigma": 0.02, "wire.r": 30},
    "classic": {"circuit.style": "classic", "wire.r": 30},
    "own readout": {"circuit.style": LoadResistors(100.0)},
    "own readout with noise": {"circuit.style": LoadResistors(100.0), "cell.read_sigma": 0.02},
    "drivers alone": {"array.r_driver": 1000, "cell.read_sigma": 0.3, "dac.bits": 2},
    "least error": {"dac.bits": 6, "adc.bits": 5, "wire.r": 30},
    "no remedies": REMEDIES_OFF | ERRORS | {"dac.bits": 6, "adc.bits": 5, "wire.r": 30},
    "clipped inputs": {"dac.bits": 6, "dac.coverage": 0.95},
    "drift without a trim": {"cell.drift_nu": 0.05, "cell.time": 1e3, "compensation.gain": False},
    "predistorted": {"wire.r": 30, "compensation.wires": True},
    "devices": {"mapping.devices": 2, "wire.r": 30},
    "adc noise and range": {"adc.bits": 6, "adc.noise": 0.05, "adc.range": 3},
    "charge": {"circuit.style": "charge", "dac.bits": 5, "adc.bits": 6, "wire.r": 30},
    "four phases with noise": {
        "circuit.style": "charge",
        "integrator.phases": 4,
        "dac.bits": 5,
        "dac.slices": 2,
        "cell.read_sigma": 0.02,
    },
    "voltage": {"circuit.style": "voltage", "dac.bits": 4, "dac.serial": True, "adc.bits": 6},
    "voltage with noise": {"circuit.style": "voltage", "cell.read_sigma": 0.02, "wire.r": 30},
}


def test_the_cost_of_a_layer_needs_none_of_its_cells_in_numpy(monkeypatch):
    monkeypatch.setattr(tiles, "_SMALL", 0)
    x = torch.randn(40, 20)
    analog = cb.torch.convert(nn.Linear(20, 5), hardware(ERRORS, EFFECTS["offsets"]), calibration=x)
    expected = cb.compare(
        cb.torch.layers(analog)["model"].chip, x.numpy(), engine="native"
    ).cost.to_dict()
    monkeypatch.setattr(stacks, "on_host", refuse)
    found = cb.torch.compare(analog, x).cost.to_dict()
    assert found["counts"] == expected["counts"]
    assert found["energy"] == pytest.approx(expected["energy"], abs=0, rel=1e-6)


def refuse(*_, **__):
    raise AssertionError("a tensor was turned into NumPy")


def leave_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(Tensors, "is_cpu", False)


def forbid_threads(monkeypatch):
    """Another thread would put its work on another of a GPU's streams."""
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(threads, "workers", lambda _: pytest.fail("a thread was started"))


def forbid_numpy(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "numpy", refuse)
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)


def life_of_a_model(effect):
    """Its outputs and gradients when it is calibrated, in training, and loaded again."""
    generator = torch.Generator().manual_seed(0)
    with torch.device("cpu"):
        torch.manual_seed(0)
        layers = nn.Conv1d(2, 4, 3, groups=2), nn.ReLU(), nn.Flatten(), nn.Linear(20, 5)
        model = nn.Sequential(*layers).double().eval()
        x = torch.randn(40, 2, 7, dtype=torch.float64, generator=generator)
    settings = hardware(ERRORS, EFFECTS[effect])
    analog = cb.torch.convert(model, settings, calibration=x, fresh_errors=True)
    with torch.no_grad():
        found = [analog(x), analog(4 * x)]  # the second takes any rails to their limits
    analog.train()
    for _ in range(2):
        gradients = torch.autograd.grad(analog(x).square().mean(), list(analog.parameters()))
        for parameter, gradient in zip(analog.parameters(), gradients, strict=True):
            parameter.data -= 0.3 * gradient
        found += gradients
    return [*found, cb.torch.age(analog.eval(), 10)(x)]


@pytest.mark.parametrize("effect", EFFECTS)
def test_calibrating_programming_reading_and_training_need_no_numpy(effect, monkeypatch):
    monkeypatch.setattr(draws, "_SOLVED_READS", 30)  # so that a fitted model serves the others
    in_numpy = life_of_a_model(effect)
    monkeypatch.setattr(tiles, "_SMALL", 0)
    with_kernels = life_of_a_model(effect)
    leave_the_cpu(monkeypatch)
    forbid_numpy(monkeypatch)
    forbid_threads(monkeypatch)
    with torch.device("meta"):  # so a tensor that is made on the default device is an error
        on_a_device = life_of_a_model(effect)
    assert_close(with_kernels, in_numpy, atol=1e-9, rtol=1e-9)
    # The counter's normal numbers are in single precision.
    assert_close(on_a_device, in_numpy, atol=1e-6, rtol=1e-5)


def test_saturated_reads_and_the_noise_model_are_worked_out_on_the_device(monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(40, 20, dtype=torch.float64)
    settings = hardware(ERRORS, EFFECTS["saturation"], {"cell.read_sigma": 0.02})
    monkeypatch.setattr(draws, "_SOLVED_READS", 0)
    leave_the_cpu(monkeypatch)
    forbid_numpy(monkeypatch)
    points = []
    solve = banks.IteratedSensors.solve

    def recorded(*arguments, **keywords):
        points.append(solve(*arguments, **keywords))
        return points[-1]

    monkeypatch.setattr(banks.IteratedSensors, "solve", recorded)
    analog = cb.torch.convert(nn.Linear(20, 5).double(), settings, calibration=x).eval()
    analog(torch.cat([x, 4 * x]))
    assert any(point.is_saturated.any() for point in points)
    readers = cb.torch.layers(analog)["model"].tiles.kept().layer.readers
    assert all(reader.noise_model for reader in readers)


@pytest.mark.parametrize("effect", ["classic", "classic with noise"])
def test_a_layer_too_tall_for_a_matrix_of_its_power_is_solved_on_the_device(effect, monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(10, 20, dtype=torch.float64)
    model, settings = nn.Linear(20, 5).double(), hardware(ERRORS, EFFECTS[effect])
    monkeypatch.setattr(linear, "_MOST_METERED_ROWS", 0)
    expected = cb.torch.compare(cb.torch.convert(model, settings, calibration=x), x)
    leave_the_cpu(monkeypatch)
    forbid_threads(monkeypatch)
    solved_in = set()
    solve = Wires.currents

    def recorded(wires, g, *arguments):
        solved_in.add(type(g))
        return solve(wires, g, *arguments)

    monkeypatch.setattr(Wires, "currents", recorded)
    found = cb.torch.compare(cb.torch.convert(model, settings, calibration=x), x)
    assert solved_in == {torch.Tensor}
    energy = expected.cost.to_dict()["energy"]
    assert found.cost.to_dict()["energy"] == pytest.approx(energy, abs=0, rel=1e-6)


class Leaky(cb.Device):
    def write(self, target, draws):
        return target * (0.9 + 0.01 * draws.normal("leak"))


@pytest.mark.parametrize(
    "settings",
    [
        {"cell.device": Leaky()},
        {"cell.v0": 0.5},
        {"cell.stuck_on": 0.05, "compensation.placement": True},
        "pulsed-ecram",
    ],
    ids=["own device", "nonlinear", "placement", "pulses"],
)
def test_a_chip_that_needs_numpy_is_made_there_and_read_on_the_device(settings, monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(10, 6, dtype=torch.float64)
    model = nn.Linear(6, 3).double().requires_grad_(False)
    settings = settings if isinstance(settings, str) else hardware(ERRORS, settings)
    expected = cb.torch.convert(model, settings, calibration=x).eval()(x)
    leave_the_cpu(monkeypatch)
    assert_close(cb.torch.convert(model, settings, calibration=x).eval()(x), expected)
