"""A converted model does what the plain one does, in PyTorch's less usual corners too."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from cases import hardware
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, parametrize, prune
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import crossbar as cb

sizes = st.integers(1, 3)
settings_of_axes = st.one_of(sizes, st.tuples(sizes), st.tuples(sizes, sizes))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@settings(max_examples=40)
@given(
    kind=st.sampled_from(["zeros", "reflect", "transposed"]),
    stride=settings_of_axes,
    dilation=settings_of_axes,
    padding=st.one_of(settings_of_axes, st.sampled_from(["same", "valid"])),
    weight_shape=st.tuples(sizes, sizes, sizes, sizes),
)
def test_a_convolution_that_was_changed_after_it_was_made(
    kind, stride, dilation, padding, weight_shape
):
    torch.manual_seed(0)
    if kind == "transposed":
        plain = nn.ConvTranspose2d(2, 2, 2, bias=False)
        padding = (1, 0) if isinstance(padding, str) else padding
        channels = weight_shape[0]
    else:
        plain = nn.Conv2d(2, 2, 2, padding=1, bias=False, padding_mode=kind)
        channels = weight_shape[1]
    plain.stride = 1 if padding == "same" else stride
    plain.dilation = dilation
    plain.padding = padding
    plain.weight = nn.Parameter(torch.randn(weight_shape))
    x = torch.randn(2, channels, 8, 9)
    assert_close(cb.torch.convert(plain)(x), plain(x))


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("spec", ["ideal", "realistic"])
def test_a_convolutions_outputs_lie_in_memory_as_pytorchs_do(kind, layout, spec):
    plain, x = kind(2, 3, 3), torch.rand(4, 2, 5, 6).contiguous(memory_format=layout)
    analog = cb.torch.convert(plain, spec)
    assert analog(x).stride() == plain(x).stride()
    assert analog(x[0].contiguous()).is_contiguous()


@pytest.mark.parametrize("penalised", ["inputs", "weights"])
def test_a_gradient_of_a_gradient(penalised):
    plain = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2)).double()
    x = torch.randn(6, 4, dtype=torch.float64, requires_grad=True)

    def second_gradients(model):
        parameters = list(model.parameters())
        of = [x] if penalised == "inputs" else parameters
        first = torch.autograd.grad(model(x).sin().sum(), of, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), [x, *parameters])

    # The ideal amplifiers' gain of 1e9 would show in double precision.
    analog = cb.torch.convert(plain, hardware({"amplifier.gain": 1e12}))
    assert_close(second_gradients(analog), second_gradients(plain))


def test_a_gradient_of_a_gradient_through_wires_matches_finite_differences():
    x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
    analog = cb.torch.convert(nn.Linear(3, 2).double(), hardware({"wire.r": 500}))

    def outputs(x, weight):
        return torch.func.functional_call(analog, {"weight": weight}, x)

    weight = analog.weight.detach().clone().requires_grad_()
    assert torch.autograd.gradgradcheck(outputs, (x, weight), fast_mode=True)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("effect", ["cell.programming_sigma", "cell.read_sigma"])
def test_checkpointing_repeats_a_pass_on_its_own_chip(effect, reentrant):
    shared = nn.Linear(6, 6)
    plain = nn.Sequential(shared, nn.Tanh(), shared, nn.Tanh())
    batches = torch.randn(2, 5, 6, requires_grad=True)

    def gradients(run):
        spec = hardware({effect: 0.2, "dac.bits": 6})
        analog = cb.torch.convert(plain, spec, fresh_errors=True)
        for loss in [run(analog, batch).square().sum() for batch in batches]:
            loss.backward()
        return analog[0].weight.grad, analog(batches[0])

    checkpointed = gradients(lambda model, x: checkpoint(model, x, use_reentrant=reentrant))
    assert_close(checkpointed, gradients(lambda model, x: model(x)))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("start", ["uncalibrated", "last layer changed", "dropout"])
def test_checkpointing_repeats_a_pass_with_its_own_ranges(start, reentrant):
    middle = nn.Dropout(0.0) if start == "dropout" else nn.Tanh()
    plain = nn.Sequential(nn.Linear(6, 6), middle, nn.Linear(6, 3)).train(start == "dropout")
    x = torch.randn(40, 6, requires_grad=True)

    def gradients(run):
        calibration = None if start == "uncalibrated" else x / 2
        analog = cb.torch.convert(plain, hardware({"dac.bits": 4}), calibration=calibration)
        analog[2].weight.data *= 2 if start == "last layer changed" else 1
        for _ in range(2):
            sum(run(analog, batch).square().sum() for batch in (x, 1.4 * x)).backward()
        return [each.grad for each in analog.parameters()]

    checkpointed = gradients(lambda model, x: checkpoint(model, x, use_reentrant=reentrant))
    assert_close(checkpointed, gradients(lambda model, x: model(x)))


@pytest.mark.parametrize("spec", ["ideal", "realistic"])
@pytest.mark.parametrize(
    "build", [lambda: nn.Linear(4, 3), lambda: nn.Conv1d(5, 2, 3), lambda: nn.Linear(4, 3).double()]
)
def test_autocast_gives_the_plain_type(build, spec):
    plain = build()
    x = torch.randn(8, 5, 4, dtype=plain.weight.dtype)
    analog = cb.torch.convert(plain, spec)
    with torch.autocast("cpu", torch.bfloat16):
        found, wanted = analog(x), plain(x)
    assert torch.equal(found, analog(x).to(wanted.dtype))
    assert found.dtype == wanted.dtype


@pytest.mark.filterwarnings("ignore:.*jit.trace")
@pytest.mark.parametrize(
    "run",
    [
        lambda model, x: torch.vmap(model)(x),
        lambda model, x: torch.func.jacrev(model)(x[0]),
        torch.jit.trace,
    ],
)
def test_transforms_are_refused_by_name(run):
    with pytest.raises(cb.InputError, match="does not run under vmap"):
        run(cb.torch.convert(nn.Linear(3, 2), "realistic"), torch.randn(4, 3))


def test_checkpointed_passes_that_cannot_be_told_apart_are_refused():
    analog = cb.torch.convert(nn.Linear(3, 2), "rram-milo", fresh_errors=True)
    x = torch.randn(4, 3)
    loss = sum(checkpoint(analog, x, use_reentrant=False).square().sum() for _ in range(2))
    with pytest.raises(cb.InputError, match="turn checkpointing off"):
        loss.backward()


class OwnAttention(nn.MultiheadAttention):
    def forward(self, *args, **kwargs):
        return super().forward(*args, **kwargs)


@pytest.mark.filterwarnings("ignore:these weights count as digital")
def test_the_fused_transformer_kernel_passes_no_tiles_by():
    plain = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
    plain.self_attn = OwnAttention(8, 2, batch_first=True)
    x = torch.randn(2, 5, 8)
    analog = cb.torch.convert(plain.eval(), hardware({"cell.levels": 2}), calibration=x)
    with_gradients = analog(x)
    assert (with_gradients - plain(x)).abs().max() > 0.05
    with torch.no_grad():
        assert_close(analog(x), with_gradients)


COMPUTED_WEIGHTS = {
    "pruned": lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    "weight norm": parametrizations.weight_norm,
    "spectral norm": parametrizations.spectral_norm,
    "spectral norm by a hook": nn.utils.spectral_norm,
    "orthogonal": parametrizations.orthogonal,
}


@pytest.mark.parametrize("kind", COMPUTED_WEIGHTS)
def test_computed_weights_are_loaded_trained_and_studied(kind):
    plain, other = (nn.Sequential(COMPUTED_WEIGHTS[kind](nn.Linear(4, 3))) for _ in range(2))
    analog, x = cb.torch.convert(other), torch.randn(8, 4)
    assert analog.load_state_dict(plain.state_dict(), strict=False).unexpected_keys == []
    for model in (plain, analog):
        model(x).square().sum().backward()
        torch.optim.SGD(model.parameters(), 0.01).step()

    on_chip = cb.torch.layers(analog)["0"].chip.network.connections[0].weights
    study = cb.sweep(analog, x, {"cell.levels": [4096]}, chips=1, workers=1)
    assert study.points[0]["yield"] == 1
    assert_close(analog.eval()(x), plain.eval()(x))
    assert_close(torch.tensor(on_chip).float(), plain[0].weight)
    assert cb.torch.summary(analog).digital == {}


def test_a_parametrized_lstm_that_has_run():
    plain, x = parametrizations.weight_norm(nn.LSTM(3, 4), "weight_hh_l0"), torch.randn(5, 2, 3)
    expected = plain(x)
    analog = cb.torch.convert(plain, calibration=x)
    assert_close(analog(x), expected)
    parametrize.remove_parametrizations(analog, "weight_hh_l0")
    assert_close(analog(x), expected)
    assert_close(plain(x), expected)


class CosineHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 8)
        self.layer = nn.Linear(8, 8)

    def forward(self, tokens):
        hidden = self.layer(self.table(tokens))
        return hidden @ functional.normalize(self.table.weight).type_as(hidden).T


def test_a_product_with_a_function_of_a_weight_is_named():
    with pytest.warns(UserWarning, match=r"cannot be converted: table\.weight$"):
        cb.torch.convert(CosineHead(), calibration=torch.randint(50, (4, 5)))


@pytest.mark.filterwarnings("ignore:.*(deprecated|quantize_per_tensor)")
def test_quantized_layers_are_named():
    plain = nn.ModuleList([nn.Conv1d(1, 2, 3), nn.Linear(4, 3), nn.LSTM(3, 3)])
    quantized = torch.ao.quantization.quantize_dynamic(plain, {nn.Linear, nn.LSTM})
    with pytest.warns(UserWarning, match="quantized already: 1, 2$"):
        analog = cb.torch.convert(quantized)
    assert list(cb.torch.summary(analog).digital) == ["1", "2"]


def replica(module):
    """What `DataParallel` makes for each GPU and each call, and then throws away."""
    copy = module._replicate_for_data_parallel()
    copy._modules = {name: replica(child) for name, child in module._modules.items()}
    for name, parameter in module._parameters.items():
        setattr(copy, name, parameter * 1)
    return copy


def test_replicas_share_the_chip_and_its_ranges():
    plain, x = nn.Sequential(nn.Linear(4, 3)).eval(), torch.randn(8, 4)
    spec = hardware({"dac.bits": 4, "cell.read_sigma": 0.05})
    alone, parallel = (cb.torch.convert(plain, spec) for _ in range(2))
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(lambda each: each(x), [replica(parallel), replica(parallel)]))
    expected = [alone(x), alone(x)]
    assert_close(sum(found), sum(expected))
    assert_close(parallel(x / 2), alone(x / 2))
