"""`torch.compile` takes a converted model, which then gives what the eager one does."""

import pytest
import torch
from cases import hardware
from torch import nn
from torch._dynamo.utils import counters
from torch.testing import assert_close

import crossbar as cb

# PyTorch's compiler warns of its own workings.
pytestmark = pytest.mark.filterwarnings("ignore:::torch")

NOISY = hardware({"adc.bits": 8, "cell.programming_sigma": 0.03, "cell.read_sigma": 0.01})


@pytest.fixture(autouse=True)
def nothing_compiled_yet():
    torch.compiler.reset()
    counters.clear()


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv1d(2, 3, 1)
        self.attention = nn.MultiheadAttention(4, 1, batch_first=True)
        self.linear = nn.Linear(4, 2)

    def forward(self, x):
        x = self.convolution(x).relu()
        return self.linear(self.attention(x, x, x)[0].tanh()).sin()


class Mixed(nn.Module):
    """PyTorch compiles nothing of a function that calls a recurrent layer, so the rest is apart."""

    def __init__(self):
        super().__init__()
        self.recurrent = nn.LSTM(4, 4, batch_first=True)
        self.head = Head()

    def forward(self, x):
        return self.head(self.recurrent(x)[0])


def outputs_in_training_and_after(model, x):
    optimiser = torch.optim.SGD(model.train().parameters(), 0.1)
    outputs = []
    for _ in range(2):
        outputs.append(model(x))
        outputs[-1].square().mean().backward()
        optimiser.step()
    with torch.no_grad():
        return [*outputs, model.eval()(x)]


@pytest.mark.parametrize(
    ("how", "backend"),
    [
        ("in place", "aot_eager"),
        ("wrapped", "aot_eager"),
        ("before conversion", "aot_eager"),
        pytest.param("wrapped", "inductor", marks=pytest.mark.slow),
    ],
)
def test_a_compiled_model_trains_as_the_eager_one_does(how, backend):
    plain, x = Mixed().double(), torch.randn(3, 2, 4).double()
    eager = cb.torch.convert(plain, NOISY, fresh_errors=True)
    if how == "before conversion":
        plain = torch.compile(plain, backend=backend)
    compiled = cb.torch.convert(plain, NOISY, fresh_errors=True)
    if how == "in place":
        compiled.compile(backend=backend)
    elif how == "wrapped":
        compiled = torch.compile(compiled, backend=backend)
    assert list(cb.torch.layers(compiled)) == list(cb.torch.layers(eager))
    assert_close(*(outputs_in_training_and_after(each, x) for each in (compiled, eager)))
    assert counters["stats"]["unique_graphs"]


def test_one_whole_graph_is_refused():
    analog = cb.torch.convert(Head())
    with pytest.raises(torch._dynamo.exc.Unsupported, match="disable"):
        torch.compile(analog, backend="eager", fullgraph=True)(torch.randn(3, 2, 4))


def test_an_export_is_refused():
    with pytest.raises(cb.InputError, match="cannot be exported"):
        torch.export.export(cb.torch.convert(nn.Linear(4, 2)), (torch.randn(3, 4),))


@pytest.mark.parametrize("is_pulsed", [False, True])
def test_a_whole_step_can_be_compiled_with_its_way_back(is_pulsed):
    plain, x = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2)), torch.randn(5, 4)

    def losses(compiled):
        analog = cb.torch.convert(plain, "pulsed-ecram" if is_pulsed else NOISY).train()
        if is_pulsed:
            optimiser = cb.torch.PulsedSGD(analog, 0.1)
        else:
            optimiser = torch.optim.SGD(analog.parameters(), 0.1)

        def step():
            optimiser.zero_grad()
            loss = analog(x).square().mean()
            loss.backward()
            optimiser.step()
            return loss

        run = torch.compile(step, backend="aot_eager", disable=not compiled)
        return [run() for _ in range(3)]

    assert_close(losses(compiled=True), losses(compiled=False))
