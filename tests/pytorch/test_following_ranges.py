"""Ranges are fixed for the model that was calibrated, and otherwise follow its inputs."""

import copy

import pytest
import torch
from cases import hardware
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close

import crossbar as cb

EIGHT_BITS = hardware({"dac.bits": 8, "adc.bits": 8})
FINE = hardware({"dac.bits": 16, "adc.bits": 16})


@torch.no_grad()
def error(analog, plain, x):
    return float((analog(x) - plain(x)).norm() / plain(x).norm())


def perceptron(*between):
    return nn.Sequential(nn.Linear(16, 32), *between, nn.ReLU(), nn.Linear(32, 8))


@pytest.mark.parametrize(
    "dummy",
    [
        lambda: torch.rand(32, 16),
        lambda: torch.zeros(1, 16),
        lambda: torch.ones(1, 16),
        lambda: torch.randn(32, 16) / 100,
        lambda: torch.randn(1, 16) * 100,
        lambda: torch.empty(0, 16),
    ],
)
def test_a_dummy_first_batch_does_no_harm(dummy):
    plain, x = perceptron().eval(), 2 * torch.rand(100, 16) - 1
    analog, untouched = (cb.torch.convert(plain, EIGHT_BITS) for _ in range(2))
    analog(dummy())
    compared = copy.deepcopy(analog)
    assert error(analog, plain, x) < 1.5 * error(untouched, plain, x) < 0.03
    assert cb.torch.compare(compared, x).to_dict() == cb.torch.compare(untouched, x).to_dict()


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(-2, 2), st.integers(-2, 2)), max_size=4),
    st.booleans(),
)
def test_no_sequence_of_batches_is_clipped(batches, differential):
    torch.manual_seed(0)
    plain = nn.Linear(12, 5, bias=False)
    analog = cb.torch.convert(plain, FINE.set({"adc.differential": differential}))
    for rows, decades, shift in batches:
        x = (torch.randn(rows, 12) + shift) * 10.0**decades
        assert error(analog, plain, x) < 0.01


def test_ranges_settle_and_are_saved_as_they_are():
    plain, batches = perceptron().eval(), torch.randn(10, 8, 16)
    analog, restored = (cb.torch.convert(plain, EIGHT_BITS) for _ in range(2))
    for batch in batches[:5]:
        analog(batch)
    restored.load_state_dict(analog.state_dict())
    for batch in batches[5:]:
        assert torch.equal(restored(batch), analog(batch))
    first, second = ([analog(batch) for batch in batches] for _ in range(2))
    assert_close(first, second, atol=0, rtol=0)


def layer_chip(analog):
    return cb.torch.layers(analog)["model"].chip


@pytest.mark.parametrize("change", ["chance", "inputs", "weights"])
def test_statistics_are_fitted_again_only_if_they_no_longer_describe_the_sums(change):
    """The inputs vary in 32 directions, of which the statistics know eight."""
    directions = torch.randn(32, 128)
    plain, x = nn.Linear(128, 32, bias=False), torch.randn(1000, 32) @ directions
    analog = cb.torch.convert(plain, FINE)
    analog(x)
    before = layer_chip(analog).network.connections[0]
    if change == "weights":
        plain.weight.data = analog.weight.data = directions / 30
    else:
        x = (1.01 if change == "chance" else 1.3) * x
    assert error(analog, plain, x) < 1e-3
    after = layer_chip(analog).network.connections[0]
    assert after.peak > 1.1 * before.peak
    assert (after.statistics.clipping == before.statistics.clipping).all() == (change == "chance")


@pytest.mark.parametrize("differential", [False, True])
def test_inputs_that_grow_slowly_are_read_as_well_as_by_new_ranges(differential):
    plain, spec = nn.Linear(64, 32, bias=False), EIGHT_BITS.set({"adc.differential": differential})
    spec = spec.set({"dac.range": "static"})
    analog = cb.torch.convert(plain, spec)
    for step in range(20):
        x = 1.04**step * torch.randn(500, 64)
        assert error(analog, plain, x) < 1.3 * error(cb.torch.convert(plain, spec), plain, x)


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_single_precision_finds_the_ranges_of_inputs_whose_squares_it_cannot_hold(size):
    plain, x = nn.Linear(16, 8, bias=False), torch.randn(100, 16)
    plain.weight.data[0] = 0
    spec = EIGHT_BITS.set({"dac.range": "static"})
    single = cb.torch.convert(plain, spec, calibration=size * x)
    double = cb.torch.convert(plain.double(), spec, calibration=x.double())
    found, expected = (
        layer_chip(each).network.connections[0].statistics for each in (single, double)
    )
    assert_allclose(found.spread / size, expected.spread, rtol=1e-3)
    assert_allclose(found.tails, expected.tails, rtol=1e-3)


@pytest.mark.parametrize(
    "build",
    [lambda: nn.LSTM(3, 6, proj_size=4), lambda: nn.GRU(3, 6, bidirectional=True)],
)
def test_a_recurrent_layer_gets_ranges_for_all_its_steps(build):
    plain, x = build().double(), torch.randn(9, 2, 3).double()
    assert_close(cb.torch.convert(plain, FINE)(x)[0], plain(x)[0], atol=2e-3, rtol=0)


def test_calibration_does_not_go_stale_in_training_mode():
    plain, x = perceptron(nn.BatchNorm1d(32)).train(), torch.rand(200, 16)
    assert error(cb.torch.convert(plain, EIGHT_BITS, calibration=x), plain, x) < 0.04


@pytest.mark.parametrize("how", ["load", "edit", "load of a digital part"])
def test_calibration_does_not_go_stale_with_new_weights(how):
    plain, x = (
        perceptron(nn.LayerNorm(32) if "digital" in how else nn.Identity()),
        torch.rand(99, 16),
    )
    analog = cb.torch.convert(plain.eval(), EIGHT_BITS, calibration=x)
    analog(x)
    plain[1 if "digital" in how else 0].weight.data *= 5
    if how == "edit":
        analog[0].weight.data *= 5
    else:
        analog.load_state_dict(plain.state_dict(), strict=False)
    result = cb.torch.compare(copy.deepcopy(analog), x)
    assert (result.ranges.voltages, result.beyond_range) == ("probes", [])
    assert result.relative_error < 0.02
    assert error(analog, plain, x) < 0.02


@pytest.mark.parametrize("how", ["load", "edit", "step", "replace"])
@pytest.mark.parametrize("then", ["call", "compare", "save"])
def test_calibration_does_not_go_stale_with_new_digital_weights(how, then):
    plain, x = nn.Sequential(nn.Embedding(64, 8), nn.Linear(8, 3)).eval(), torch.arange(64)
    analog = cb.torch.convert(plain, EIGHT_BITS, calibration=x)
    restored = copy.deepcopy(analog)
    plain[0].weight.data *= 2.5
    if how == "load":
        analog[0].load_state_dict(plain[0].state_dict())
    elif how == "edit":
        analog[0].weight.data *= 2.5
    elif how == "step":
        analog[0].weight.grad = analog[0].weight.detach().clone()
        torch.optim.SGD(analog.parameters(), 1.5, maximize=True).step()
    else:
        analog[0] = plain[0]
    if then == "compare":
        assert cb.torch.compare(analog, x).relative_error < 0.02
    elif then == "save":
        restored.load_state_dict(analog.state_dict())
        assert error(restored, plain, x) < 0.02
    else:
        assert error(analog, plain, x) < 0.02


@pytest.mark.parametrize("between", [nn.LayerNorm(32), nn.Dropout(0.5)], ids=str)
def test_calibration_outlasts_a_pass_in_training_mode_and_a_load(between):
    x = torch.randn(64, 16)
    analog = cb.torch.convert(perceptron(between), EIGHT_BITS, calibration=x)
    before = analog.eval()(2.5 * x)
    analog.train()(2 * x)
    restored = cb.torch.convert(perceptron(between), EIGHT_BITS)
    for weight in restored.parameters():
        weight.data += 1
    restored.load_state_dict(analog.state_dict())
    assert torch.equal(analog.eval()(2.5 * x), before)
    assert torch.equal(restored.eval()(2.5 * x), before)


def test_a_nan_in_the_first_batch_spoils_only_its_own_row():
    plain, x = perceptron(), torch.randn(40, 16)
    x[0, 0] = torch.nan
    found = cb.torch.convert(plain, EIGHT_BITS)(x)
    assert found[0].isnan().all()
    assert 1e-4 < (found - plain(x))[1:].norm() / plain(x)[1:].norm() < 0.03


def test_a_few_samples_leave_room_for_larger_inputs():
    plain, x = nn.Linear(16, 4), torch.randn(5, 16)
    analog = cb.torch.convert(plain, FINE.set({"adc.bits": None}), calibration=x)
    assert error(analog, plain, 1.5 * x) < 1e-3


@pytest.mark.parametrize("scale", [10, -1])
def test_calibrated_ranges_hold_and_warn_of_what_they_clip(scale):
    plain, x = perceptron(), torch.rand(100, 16)
    analog = cb.torch.convert(plain, EIGHT_BITS.set({"dac.range": "static"}), calibration=x)
    before = analog(x)
    with pytest.warns(UserWarning, match="far beyond the ranges"):
        assert error(analog, plain, scale * x) > 0.3
    analog(x / 100)
    assert torch.equal(analog(x), before)
    assert cb.torch.compare(analog.bfloat16(), x.bfloat16()).ranges.voltages == "calibration"


@pytest.mark.parametrize("rows", [2, 8, 11])
def test_few_rows_give_about_the_error_of_many(rows):
    plain, x = nn.Linear(256, 20), torch.randn(300, 256)
    few, many = (
        error(cb.torch.convert(plain, hardware({"adc.bits": 6}), calibration=some), plain, x[200:])
        for some in (x[:rows], x[:200])
    )
    assert few < 1.5 * many


class Leaky(nn.Module):
    """It has a state, changes its input, draws numbers, and has its own `train`."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.register_buffer("potential", torch.zeros(2))
        self.calls = 0
        self.is_merged = False

    def train(self, mode=True):
        self.is_merged = not mode
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        self.potential = 0.9 * self.potential + self.layer(x.mul_(2))
        return self.potential + torch.rand(2)


@pytest.mark.parametrize("calibrates", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_finding_ranges_leaves_no_trace(calibrates, training):
    plain, x = Leaky().train(training), torch.ones(3)
    torch.manual_seed(1)
    analog = cb.torch.convert(plain, FINE, calibration=x if calibrates else None)
    found = analog(x)
    torch.manual_seed(1)
    assert_close(found, plain(torch.ones(3)), atol=1e-3, rtol=0)
    assert (analog.calls, analog.training, analog.is_merged) == (1, training, not training)


def test_frozen_normalisation_stays_frozen():
    plain, x = perceptron(nn.BatchNorm1d(32)).train(), torch.randn(64, 16)
    plain[1].eval().running_var.fill_(1e-2)
    analog = cb.torch.convert(plain, FINE)
    assert error(analog, plain, x) < 1e-3
    cb.torch.calibrate(analog, x, training=True)
    assert error(analog.eval(), plain, x) < 1e-3


def test_the_range_of_clipped_dacs_follows_a_few_large_inputs():
    torch.manual_seed(0)
    plain = nn.Linear(256, 64)
    analog = cb.torch.convert(plain, hardware({"dac.bits": 8, "dac.coverage": 0.9999}))
    analog(torch.randn(1024, 256))
    x = torch.randn(1024, 256)
    x[torch.rand_like(x) < 5e-4] = 12.0
    assert (analog(x) - plain(x)).norm() < 0.05 * plain(x).norm()
