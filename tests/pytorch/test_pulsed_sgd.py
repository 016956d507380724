from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import crossbar as cb
from crossbar.training import updates

FINE = cb.Hardware().set({"pulse.step": 1e-5})


def cnn():
    torch.manual_seed(0)
    layers = (
        nn.Conv1d(2, 3, 3, padding=1),
        nn.BatchNorm1d(3),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(15, 2),
    )
    return nn.Sequential(*layers), torch.randn(6, 2, 5), torch.randn(6, 2)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(5, 4, batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        x, _ = self.gru(x)
        return self.attention(x, x, x)[0][:, -1, :2]


def train(model, optimiser, inputs, targets, steps=5):
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.8)
    model.train()
    for _ in range(steps):
        optimiser.zero_grad()
        for half in (slice(3), slice(3, None)):  # gradients that accumulate
            nn.functional.mse_loss(model(inputs[half]), targets[half]).backward()
        optimiser.step()
        schedule.step()


@pytest.mark.parametrize(("update", "tolerance"), [("mixed-precision", 1e-4), ("stochastic", 0.01)])
@pytest.mark.parametrize("recurrent", [False, True])
def test_fine_ideal_steps_follow_plain_sgd(recurrent, update, tolerance):
    model, inputs, targets = cnn()
    model = Recurrent() if recurrent else model
    analog = cb.torch.convert(model, FINE)
    start = deepcopy(model)
    train(model, torch.optim.SGD(model.parameters(), 0.1), inputs, targets)
    optimiser = cb.torch.PulsedSGD(analog, 0.1, update)
    train(analog, optimiser, inputs, targets)
    assert optimiser.writing.pulses > 1000
    for ours, exact in zip(analog.parameters(), model.parameters(), strict=True):
        assert_close(ours, exact, atol=tolerance, rtol=0)
    assert not torch.allclose(start.eval()(inputs), model.eval()(inputs), atol=0.02)


def test_the_learnt_cells_are_evaluated_saved_and_trained_further():
    model, inputs, targets = cnn()
    hardware = cb.preset("pulsed-rram").set({"wire.r_row": 300, "wire.r_col": 300})
    analog = cb.torch.convert(model, hardware)
    optimiser = cb.torch.PulsedSGD(analog, 0.1, "tiki-taka")
    train(analog, optimiser, inputs, targets)
    last = analog[4]
    rows = torch.randn(4, 15)
    while_learning = last(rows)
    assert_close(last.eval()(rows), while_learning, atol=1e-5, rtol=0)
    assert not torch.allclose(while_learning, rows @ last.weight.T + last.bias, atol=1e-3)
    chip = cb.torch.layers(analog)["4"].chip
    assert chip.tiles[0].pulses.sum() > 0
    assert_close(
        torch.tensor(cb.compare(chip, rows.numpy()).circuit.outputs).float(), while_learning
    )

    outputs = analog.eval()(inputs)
    loaded = cb.torch.convert(model, hardware)
    loaded.load_state_dict(analog.state_dict())
    for other in (loaded, deepcopy(analog)):
        cb.torch.PulsedSGD(other, 0.1, "tiki-taka")
        assert_close(other.eval()(inputs), outputs)
    with pytest.raises(cb.InputError, match="learnt on its chips"):
        cb.explain(analog, inputs)

    cb.torch.reprogram(analog)
    assert not torch.allclose(analog(inputs), outputs, atol=0.02)
    with pytest.raises(cb.InputError, match="make a new PulsedSGD"):
        optimiser.step()


def test_what_pulses_cannot_do_is_refused():
    with pytest.raises(cb.InputError, match="grouped"):
        cb.torch.PulsedSGD(cb.torch.convert(nn.Conv1d(2, 2, 3, groups=2)), 0.1)
    analog = cb.torch.convert(nn.Linear(2, 2))
    with pytest.raises(cb.InputError, match="beyond weight_range"):
        cb.torch.PulsedSGD(analog, 0.1, weight_range=1e-3)
    optimiser = cb.torch.PulsedSGD(analog, 0.1)
    optimiser.param_groups[0]["maximize"] = True
    with pytest.raises(cb.InputError, match="no maximize"):
        optimiser.step()
    optimiser = cb.torch.PulsedSGD(analog, 0.1)
    cb.torch.age(analog, 1e6)
    with pytest.raises(cb.InputError, match="make a new"):
        optimiser.step()
    with pytest.raises(cb.InputError, match="has aged"):
        cb.torch.PulsedSGD(analog, 0.1)


def discarded(model, loss, inputs):
    loss(inputs.flip(0)).backward()
    model.zero_grad()
    loss(inputs).backward()


def saliency(model, loss, inputs):
    torch.autograd.grad(loss(inputs.requires_grad_()), inputs)
    loss(inputs).backward()


def clipped(model, loss, inputs):
    loss(inputs).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.3)


def decayed(model, loss, inputs):
    (loss(inputs) + model.weight.square().sum()).backward()


def frozen(model, loss, inputs):
    model.weight.requires_grad_(False)
    loss(inputs).backward()


@pytest.mark.parametrize("backward", [discarded, saliency, clipped, decayed, frozen])
def test_the_pulses_follow_whatever_is_done_to_the_gradient(backward):
    torch.manual_seed(0)
    exact = nn.Linear(4, 3)
    analog = cb.torch.convert(exact, FINE).train()
    inputs, targets = torch.randn(5, 4), torch.randn(5, 3)
    pulsed = cb.torch.PulsedSGD(analog, 0.2)
    for model, optimiser in ((exact, torch.optim.SGD(exact.parameters(), 0.2)), (analog, pulsed)):
        backward(model, lambda x, model=model: (model(x) - targets).square().mean(), inputs)
        optimiser.step()
    assert_close(analog.weight, exact.weight, atol=0.005, rtol=0)


def test_weights_that_are_changed_by_hand_are_programmed_anew():
    model, inputs, targets = cnn()
    analog = cb.torch.convert(model, "pulsed-ecram")
    first = cb.torch.PulsedSGD(analog, 0.1)
    train(analog, first, inputs, targets)
    optimiser = cb.torch.PulsedSGD(analog, 0.1)
    assert optimiser.writing == first.writing
    with pytest.raises(cb.InputError, match="beyond weight_range"):
        cb.torch.PulsedSGD(analog, 0.1, weight_range=0.01)
    analog[4].weight.data *= 20
    rows = torch.randn(4, 15)
    assert_close(analog[4].train()(rows), analog[4].eval()(rows))
    with pytest.raises(cb.InputError, match="has been changed"):
        optimiser.step()
    cb.torch.PulsedSGD(analog, 0.1)
    g = cb.torch.layers(analog)["4"].chip.tiles[0].g
    assert 3e-6 < g.min() < g.max() < 13e-6


def test_the_weights_show_what_half_selected_pulses_have_done():
    hardware = FINE.set({"pulse.step": 0.01, "pulse.scheme": "v/2", "pulse.threshold": 0.3})
    analog = cb.torch.convert(nn.Linear(3, 2), hardware).train()
    optimiser = cb.torch.PulsedSGD(analog, 0.1)
    before = analog.weight.detach().clone()
    analog(torch.tensor([[1.0, 0, 0]])).sum().backward()
    optimiser.step()
    assert (analog.weight[:, 1:] != before[:, 1:]).all()
    assert_close(analog(torch.eye(3)), analog.weight.T + analog.bias)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_weights_of_any_precision_show_all_their_tiles_and_one_change_is_noticed(dtype):
    torch.manual_seed(0)
    hardware = FINE.set({"pulse.step": 0.01, "tile.rows": 11, "tile.cols": 6})
    analog = cb.torch.convert(nn.Linear(25, 7, bias=False).to(dtype), hardware).train()
    optimiser = cb.torch.PulsedSGD(analog, 0.1)
    before = analog.weight.detach().clone()
    is_driven = torch.arange(25) % 3 > 0
    analog(is_driven.to(dtype)).sum().backward()
    optimiser.step()
    assert torch.equal((analog.weight != before).any(dim=0), is_driven)
    assert_close(analog(torch.eye(25, dtype=dtype)), analog.weight.T)
    analog.weight.data[-1, -1] += 0.1
    with pytest.raises(cb.InputError, match="has been changed"):
        optimiser.step()


def test_trains_that_are_drawn_in_pieces_have_every_slot(monkeypatch):
    monkeypatch.setattr(updates, "_DRAWS_AT_ONCE", 15)  # three slots
    analog = cb.torch.convert(nn.Linear(3, 2), FINE).train()
    optimiser = cb.torch.PulsedSGD(analog, 1.0, cb.Updates(train_length=4), weight_range=1)
    before = analog.weight.detach().clone()
    # Each example asks for more steps than it has slots, so its lines fire in every one.
    analog(torch.tensor([[1.0, 0, -1], [0, 0, 0], [1, 1, 0]])).sum().backward()
    optimiser.step()
    steps = (analog.weight - before) / (2 * FINE.pulse.step)
    assert steps.round().tolist() == 2 * [[-8, -4, 4]]


def test_a_zero_at_the_end_of_the_range_is_refused():
    analog = cb.torch.convert(nn.Linear(4, 3), cb.preset("pulsed-ecram").set({"pulse.zero": 1e-5}))
    with pytest.raises(cb.InputError, match="no room for weights of one sign"):
        cb.torch.PulsedSGD(analog, 0.1)
