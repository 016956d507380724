"""The Triton kernels against the plain code: on a GPU if there is one, else in the interpreter."""

import json
import os
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from cases import hardware
from test_on_a_device import EFFECTS, ERRORS, forbid_numpy, leave_the_cpu
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import crossbar as cb
from crossbar.arrays.solvers.marching import Resistances, Terminals
from crossbar.arrays.solvers.steps import Solutions, Steps
from crossbar.circuit.reads import draws
from crossbar.torch import tensors
from crossbar.torch.gpu import launching, read, steps
from crossbar.torch.wires import marched

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-13}


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The names of the kernels that run. Without a GPU, the CPU stands for one."""
    if DEVICE.type == "cpu":
        leave_the_cpu(monkeypatch)
        monkeypatch.setattr(launching, "has_triton", lambda _: True)
    monkeypatch.setattr(draws, "_SOLVED_READS", 3)
    names = []

    def launch(name, *arguments, **options):
        names.append(name.split(".")[1])
        launching.launch(name, *arguments, **options)

    for module in (read, steps):
        monkeypatch.setattr(module, "launch", launch)
    return names


def forget_checks():
    steps._is_sound.cache_clear()
    read.has_read_kernel.cache_clear()


@pytest.fixture(autouse=True, scope="module")
def checks_of_its_own():
    forget_checks()
    yield
    forget_checks()


@pytest.fixture
def unchecked():
    forget_checks()
    yield
    forget_checks()


def plainly(work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tensors, "steps_for", lambda _: Steps())
        patch.setattr(tensors, "has_read_kernel", lambda *_: False)
        return work()


def assert_near(found, expected, share):
    for own, plain in zip(found, expected, strict=True):
        assert_close(own, plain, rtol=0, atol=share * plain.abs().max().item())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_each_step_is_the_plain_one(seed, dtype, monkeypatch):
    rng = np.random.default_rng(seed)
    arrays, rows, columns, count = map(int, rng.integers(1, [3, 5, 20, 7]))
    r_row, r_col, r_end = 10 ** rng.uniform(-1, 3.5, 3) * (rng.random(3) < 0.8)
    top = int(rng.integers(rows))
    down = range(top, rng.integers(top, rows) + 1)
    monkeypatch.setattr(steps, "_PRODUCTS_AT_ONCE", 1 if seed % 2 else 2**20)

    def drawn(scale, *shape):
        """They are not contiguous."""
        return torch.tensor(scale * rng.random(shape[::-1]).T, dtype=dtype, device=DEVICE)

    def solutions():
        amperes = drawn(1e-4, arrays, columns, count) if rng.random() < 0.7 else None
        drives = drawn(1, arrays, len(down), count) if rng.random() < 0.6 else None
        return Solutions(drawn(1, arrays, columns, count), amperes, drives)

    g = drawn(1e-4, arrays, rows, columns)
    g[g < 1e-5] = 0
    row_ends = drawn(r_end, arrays, rows)
    pair = solutions(), solutions()

    def results(own):
        ladders = own.ladders(g, row_ends, float(r_row), float(r_col))
        yield from (ladders.factors, ladders.admittances)
        for way, start in zip((down, down[::-1]), pair, strict=True):
            beyond, outflows = own.march(ladders, way, start)
            yield from (*beyond[:2], outflows)
        (first, second), products = own.march_pair(ladders, down[::-1], pair)
        yield from (*first[:2], *second[:2], products)

    assert_near(results(steps.TritonSteps()), results(Steps()), TOLERANCES[dtype])


@pytest.mark.parametrize("columns", [1, 128, 300])
def test_rows_of_any_width_are_marched(columns):
    g = 1e-4 * torch.rand(1, 2, columns, dtype=torch.float64, device=DEVICE)
    start = Solutions(torch.rand_like(g).mT, None)
    found, expected = (
        own.march(own.ladders(g, g[..., 0] * 1e5, 30.0, 20.0), range(2), start)
        for own in (steps.TritonSteps(), Steps())
    )
    assert_near((found[0].volts, found[1]), (expected[0].volts, expected[1]), 1e-13)


def test_arrays_that_are_too_wide_take_the_plain_steps(launched):
    assert type(steps.steps_for(torch.ones(1, 1, 1025, device=DEVICE))) is Steps
    assert not launched


def test_a_march_in_stages_has_the_plain_currents_and_gradient():
    g = 1e-4 * torch.rand(1, 5, 4, dtype=torch.float64, device=DEVICE)
    g.requires_grad_()
    volts = Terminals(*(torch.rand(1, lines, 2).to(g.detach()) for lines in (5, 4)))

    def results(own):
        transfer, amperes = marched(own, g, Resistances.even(2e3, 1e5, 500, 5e3), volts)
        found = [transfer, *amperes]
        return *found, *torch.autograd.grad(sum(each.square().sum() for each in found), g)

    assert_near(results(steps.TritonSteps()), results(Steps()), 1e-11)


def life_of_a_model(settings, dtype=torch.float64):
    """Its outputs with and without gradients, and those gradients."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(2, 2, 2), nn.Flatten(), nn.Linear(10, 3)).to(DEVICE, dtype)
    x = torch.randn(14, 2, 6).to(DEVICE, dtype)
    analog = cb.torch.convert(model, hardware(ERRORS, settings), calibration=x).eval()
    with torch.inference_mode():
        without = analog(x)
    outputs = analog(x.mul_(1.5).requires_grad_())  # some reach the ends of the converters
    return without, outputs, *torch.autograd.grad(outputs.square().sum(), [x, *analog.parameters()])


@pytest.mark.parametrize(
    ("effect", "kernels"),
    [
        ("least error", {"ladders", "march", "march_pair", "add_read"}),
        ("read noise", {"ladders", "march", "march_pair", "add_read"}),
        ("serial", {"add_read"}),
        ("offsets", {"add_read"}),
        ("noise and rails", {"add_read"}),
        ("adc noise and range", {"add_read"}),
        ("a reference column", {"add_read"}),
        ("four phases with noise", {"add_read"}),
    ],
)
def test_a_model_has_the_plain_outputs_and_gradients(effect, kernels, launched, monkeypatch):
    own = {"mapping.scheme": "offset", "mapping.slices": 2, "cell.levels": 4, "adc.bits": 6}
    settings = EFFECTS.get(effect, own)
    assert read.has_read_kernel(DEVICE, torch.float64)
    assert steps._is_sound(DEVICE, torch.float64, 8)
    launched.clear()
    expected = plainly(lambda: life_of_a_model(settings))
    assert not launched
    forbid_numpy(monkeypatch)
    # The counter's normal numbers are in single precision.
    assert_near(life_of_a_model(settings), expected, 1e-6 if "noise" in effect else 1e-11)
    assert set(launched) >= kernels


def test_a_model_in_single_precision_does_too():
    def life():
        return life_of_a_model({"cell.read_sigma": 0.02, "wire.r": 30}, torch.float32)

    assert_near(life(), plainly(life), 1e-5)


def converted_layer():
    x = torch.randn(6, 12, device=DEVICE)
    settings = hardware(ERRORS, {"adc.bits": 6})
    return cb.torch.convert(nn.Linear(12, 3).to(DEVICE), settings, calibration=x).eval(), x


def test_the_tables_go_to_the_device_once(monkeypatch):
    analog, x = converted_layer()
    first = analog(x)
    first.sum().backward()
    twin = deepcopy(analog)
    assert torch.equal(twin(x), first)
    monkeypatch.setattr(tensors, "TritonRead", None)
    monkeypatch.setattr(tensors.FusedSteps, "to_outputs", None)
    again = analog(x)
    again.sum().backward()
    assert torch.equal(again, first)


def test_a_check_leaves_a_checkpoint_and_the_random_numbers_alone(unchecked):
    analog, x = converted_layer()
    forget_checks()
    state = torch.get_rng_state()
    checkpoint(analog, x, use_reentrant=False).sum().backward()
    assert torch.equal(torch.get_rng_state(), state)


def spoil(monkeypatch, kernel, change):
    def launch(name, grid, *arguments, **options):
        launching.launch(name, grid, *arguments, **options)
        if name.endswith(kernel):
            change(arguments)

    for module in (read, steps):
        monkeypatch.setattr(module, "launch", launch)


def fail(_):
    raise OSError("no compiler")


@pytest.mark.parametrize(
    ("kernel", "change", "cause"),
    [
        ("ladders", lambda given: given[3].mul_(1 + 1e-9), "march .* differs .* by 1.0e-09"),
        ("march", lambda given: given[-1].fill_(torch.nan), "march .* differs .* by nan"),
        ("march_pair", lambda given: given[-1].mul_(1 + 1e-9), "march .* differs"),
        ("march", fail, "march .* failed with OSError: no compiler"),
        ("add_read", lambda given: given[0].mul_(1 + 1e-4), "read .* differs"),
        ("add_read", lambda given: given[-1].fill_(True), "read .* differs"),
        ("add_read", fail, "read .* failed with OSError: no compiler"),
    ],
)
def test_a_wrong_kernel_is_refused_with_one_warning(kernel, change, cause, unchecked, monkeypatch):
    def life():
        return life_of_a_model({"adc.bits": 6} if kernel == "add_read" else {"wire.r": 30})

    spoil(monkeypatch, kernel, change)
    with pytest.warns(RuntimeWarning, match=f"plain code runs .*{cause}") as caught:
        found = life()
    assert len(caught) == 1
    assert_near(found, plainly(life), 1e-14)


def test_without_triton_the_plain_code_runs_in_silence(unchecked, launched, monkeypatch):
    monkeypatch.undo()
    assert launching.has_triton(torch.device("cuda"))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert not read.has_read_kernel(torch.device("cuda"), torch.float32)
    assert not steps._is_sound(torch.device("cuda"), torch.float32, 8)


def test_the_kernels_compile_for_cuda(tmp_path):
    """The interpreter accepts code that the compiler does not."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_for_cuda.py"), "128"]
    kernels = json.loads(subprocess.check_output(command, env=environment))
    assert len(kernels) == 8
    for name, figures in kernels.items():
        assert not (figures["spilled"] or figures["has_tf32"] or figures["has_atomics"]), name
