"""PulsedSGD's range of weights, its parameters' storage, and resuming it."""

from io import BytesIO

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import crossbar as cb

FINE = cb.Hardware().set({"pulse.law": "constant", "pulse.step": 1e-4})


def regression(steps):
    """Weights of up to 3, and batches of their inputs and outputs."""
    torch.manual_seed(0)
    weights = torch.linspace(-3, 2.5, 12).reshape(3, 4)
    return weights, [(inputs, inputs @ weights.T) for inputs in torch.randn(steps, 8, 4)]


def train(model, optimiser, batches):
    model.train()
    for inputs, targets in batches:
        optimiser.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimiser.step()


@pytest.mark.parametrize(
    "hardware",
    [
        FINE,
        FINE.set({"pulse.zero": 0.2}),
        "pulsed-ecram",
        # A cell whose own end falls far short of the nominal one does clip its weight.
        cb.preset("pulsed-gokmen").set({"pulse.bound_spread": 0}),
    ],
)
def test_the_default_range_holds_whatever_weights_the_task_needs(hardware):
    weights, batches = regression(60)
    analog = cb.torch.convert(nn.Linear(4, 3), hardware)
    train(analog, cb.torch.PulsedSGD(analog, 0.3, "mixed-precision"), batches)
    assert_close(analog.weight, weights, atol=0.05, rtol=0)
    assert_close(analog.eval()(torch.eye(4)), analog.weight.T + analog.bias, atol=1e-4, rtol=0)


def test_widening_keeps_to_the_path_of_plain_sgd_and_a_given_range_stays():
    _, batches = regression(8)
    plain = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 3))
    widening, fixed = (cb.torch.convert(plain, FINE) for _ in range(2))
    train(plain, torch.optim.SGD(plain.parameters(), 0.1), batches)
    train(widening, cb.torch.PulsedSGD(widening, 0.1, "mixed-precision"), batches)
    train(fixed, cb.torch.PulsedSGD(fixed, 0.1, "mixed-precision", weight_range=0.6), batches)
    assert max(layer.weight.abs().max() for layer in plain) > 1.1
    assert_close(list(widening.parameters()), list(plain.parameters()), atol=0.005, rtol=0)
    assert max(layer.weight.abs().max() for layer in fixed).item() == pytest.approx(0.6)


def test_noise_alone_does_not_widen_the_range():
    runs = []
    for weight_range in (None, 1):
        torch.manual_seed(0)
        analog = cb.torch.convert(nn.Linear(30, 30), "pulsed-rram")
        optimiser = cb.torch.PulsedSGD(analog, 0.8, weight_range=weight_range)
        train(analog, optimiser, torch.randn(150, 2, 1, 30))
        runs.append(analog.weight)
    assert runs[0].min() < 0.9 * -0.75  # so near a nominal cell's end that quiet cells would widen
    assert torch.equal(*runs)


def test_parameters_that_share_one_storage_learn_as_separate_ones():
    torch.manual_seed(0)
    plain = nn.LSTM(3, 4)
    separate, shared = (cb.torch.convert(plain, "pulsed-ecram").train() for _ in range(2))
    flat = nn.utils.parameters_to_vector(shared.parameters()).detach()
    nn.utils.vector_to_parameters(flat, shared.parameters())
    inputs = torch.randn(5, 2, 3)
    for model in (separate, shared):
        optimiser = cb.torch.PulsedSGD(model, 0.1)
        model(inputs)[0].sum().backward()
        optimiser.step()
    assert not torch.allclose(shared.weight_hh_l0, plain.weight_hh_l0, atol=0.01)
    assert_close(list(shared.parameters()), list(separate.parameters()), atol=0, rtol=0)


def test_a_learning_convolution_gives_outputs_that_can_be_viewed():
    analog = cb.torch.convert(nn.Conv2d(2, 3, 3), "pulsed-ecram").train()
    cb.torch.PulsedSGD(analog, 0.1)
    assert analog(torch.rand(4, 2, 8, 8)).view(4, -1).shape == (4, 108)


def test_a_gradient_of_a_gradient_is_refused():
    analog = cb.torch.convert(nn.Linear(2, 2), FINE).train()
    cb.torch.PulsedSGD(analog, 0.1)
    inputs = torch.ones(1, 2, requires_grad=True)
    with pytest.raises(cb.InputError, match="create_graph"):
        torch.autograd.grad(analog(inputs).square().sum(), inputs, create_graph=True)


NOISY = {"cell.read_sigma": 0.01, "pulse.endurance": 3000, "tile.rows": 3, "adc.bits": 9}
PASSIVE = {"pulse.step": 0.05, "pulse.scheme": "v/2", "pulse.threshold": 0.6}


@pytest.mark.filterwarnings("ignore:some reads reach")
@pytest.mark.parametrize(
    ("update", "name", "settings", "optimiser_first"),
    [
        ("stochastic", "pulsed-rram", NOISY, True),
        ("stochastic", "pulsed-ecram", PASSIVE, False),
        ("mixed-precision", "pulsed-gokmen", NOISY, False),
        ("tiki-taka", "pulsed-ecram", NOISY, True),
        ("manhattan", "pulsed-ecram", {"cell.read_sigma": 0.2}, True),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(update, name, settings, optimiser_first):
    def new_model():
        layers = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 3))
        return cb.torch.convert(layers, cb.preset(name).set(settings))

    _, batches = regression(8)
    unbroken = new_model()
    optimiser = cb.torch.PulsedSGD(unbroken, 0.3, update)
    train(unbroken, optimiser, batches[:1])
    optimiser = cb.torch.PulsedSGD(unbroken, 0.3, update)  # which goes on from learnt cells
    train(unbroken, optimiser, batches[1:5])
    file = BytesIO()
    torch.save([unbroken.state_dict(), optimiser.state_dict()], file)
    train(unbroken, optimiser, batches[5:])

    file.seek(0)
    model_state, optimiser_state = torch.load(file)
    resumed = new_model()
    if not optimiser_first:
        resumed.load_state_dict(model_state)
    again = cb.torch.PulsedSGD(resumed, 1.0, update)
    if optimiser_first:
        with pytest.raises(cb.InputError, match="load the model's state_dict"):
            again.load_state_dict(optimiser_state)
        resumed.load_state_dict(model_state)
    again.load_state_dict(optimiser_state)
    train(resumed, again, batches[5:])
    assert_close(list(resumed.parameters()), list(unbroken.parameters()), atol=0, rtol=0)
    assert again.writing == optimiser.writing
    assert torch.equal(resumed.eval()(batches[0][0]), unbroken.eval()(batches[0][0]))
