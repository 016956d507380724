"""On ideal hardware a converted model computes what it did, and it says what it converted."""

import copy
import pickle

import pytest
import torch
import transformers
from cases import hardware
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.testing import assert_close

import crossbar as cb

TILES = hardware({"tile.rows": 5, "tile.cols": 6})
TWO_LEVELS = hardware({"cell.levels": 2})


def tensors(outputs):
    if isinstance(outputs, PackedSequence):
        return [outputs.data]
    if isinstance(outputs, tuple):
        return [each for part in outputs if part is not None for each in tensors(part)]
    return [outputs]


def assert_same(model, *args, **kwargs):
    """The outputs and gradients are the model's; and they change once the cells are coarse."""
    results = []
    for each in (model, cb.torch.convert(model, TILES)):
        outputs = tensors(each(*args, **kwargs))
        loss = sum(output.sin().sum() for output in outputs)
        results.append((outputs, torch.autograd.grad(loss, list(each.parameters()))))
    assert_close(results[1], results[0], rtol=1e-4, atol=2e-5)
    with torch.no_grad():
        coarse = tensors(cb.torch.convert(model, TWO_LEVELS).eval()(*args, **kwargs))
    assert (coarse[0] - results[0][0][0]).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: nn.Linear(7, 4), (2, 3, 7)),
        (lambda: nn.Linear(7, 4, bias=False), (7,)),
        (
            lambda: nn.Conv1d(4, 6, 3, stride=2, groups=2, padding=2, padding_mode="circular"),
            (4, 9),
        ),
        (lambda: nn.Conv2d(3, 4, (3, 2), (2, 1), (1, 0), (1, 2)), (2, 3, 6, 7)),
        (
            lambda: nn.Conv2d(3, 3, 3, padding="same", groups=3, padding_mode="reflect"),
            (2, 3, 5, 5),
        ),
        (lambda: nn.Conv3d(2, 2, 2, bias=False), (1, 2, 3, 4, 3)),
        (lambda: nn.ConvTranspose1d(2, 3, 3, dilation=2), (2, 5)),
        (lambda: nn.ConvTranspose2d(4, 6, (3, 2), 2, 1, output_padding=1, groups=2), (2, 4, 3, 3)),
        (lambda: nn.ConvTranspose3d(2, 2, 2), (1, 2, 2, 2, 2)),
        (lambda: nn.LSTM(3, 4, 2, bidirectional=True, batch_first=True), (2, 5, 3)),
        (lambda: nn.LSTM(3, 4, proj_size=2).double(), (5, 3)),
        (lambda: nn.GRU(3, 4, 2), (5, 2, 3)),
        (lambda: nn.RNN(3, 4, nonlinearity="relu", bias=False), (5, 2, 3)),
        (lambda: nn.LSTMCell(3, 4), (2, 3)),
        (lambda: nn.GRUCell(3, 4), (3,)),
        (lambda: nn.RNNCell(3, 4), (2, 3)),
    ],
)
def test_layers(build, shape):
    model = build()
    assert_same(model, torch.randn(shape, dtype=next(model.parameters()).dtype))


def test_packed_sequences_with_a_first_state():
    packed = pack_padded_sequence(torch.randn(5, 3, 2), [2, 5, 3], enforce_sorted=False)
    first = torch.randn(4, 3, 3), torch.randn(4, 3, 3)
    assert_same(nn.LSTM(2, 3, 2, bidirectional=True), packed, first)


@pytest.mark.parametrize("options", [{}, {"kdim": 3, "vdim": 5, "add_bias_kv": True}])
def test_attention(options):
    model = nn.MultiheadAttention(4, 2, batch_first=True, **options)
    inputs = torch.randn(2, 3, 4), torch.randn(2, 5, model.kdim), torch.randn(2, 5, model.vdim)
    assert_same(model, *inputs, key_padding_mask=torch.arange(5) > torch.tensor([[2], [4]]))


def test_a_transformer_does_not_take_pytorchs_shortcut_round_the_tiles():
    block = nn.TransformerEncoderLayer(8, 2, 6, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(block, 2)
    padding = torch.arange(4) > torch.tensor([[3], [1]])
    assert_same(model, torch.randn(2, 4, 8), src_key_padding_mask=padding)
    analog = cb.torch.convert(model.eval(), calibration=torch.randn(2, 4, 8))
    assert len(cb.torch.summary(analog).analog) == 2 * 6


def test_a_hugging_face_model_keeps_its_class_its_ties_and_generate():
    config = transformers.GPT2Config(
        vocab_size=30, n_embd=8, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    tokens = torch.randint(30, (1, 6))
    analog = cb.torch.convert(model, TILES)
    assert_close(analog(tokens).logits, model(tokens).logits, rtol=0, atol=1e-6)
    assert analog.lm_head.weight is analog.transformer.wte.weight
    summary = cb.torch.summary(analog)
    assert len(summary.analog) == 2 * 4 + 1
    assert summary.digital["transformer.wte.weight"] == "a look-up table"

    # This hardware calibrates on the first call, which must leave the cache of keys as it is.
    fine = cb.torch.convert(model, hardware({"dac.bits": 16}))
    options = {"max_new_tokens": 2, "min_new_tokens": 2, "return_dict_in_generate": True}
    assert fine.generate(tokens, **options).past_key_values.get_seq_length() == 7


def test_the_model_is_untouched():
    model = nn.Sequential(parametrizations.weight_norm(nn.Linear(3, 3)), nn.Linear(3, 2))
    prune.l1_unstructured(model[1], "weight", 0.5)
    before = copy.deepcopy(model.state_dict())
    x = torch.randn(4, 3)
    assert_close(cb.torch.convert(model)(x), model(x))
    assert_close(model.state_dict(), before)
    assert type(model[1]) is nn.Linear


class Odd(nn.Module):
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    def __init__(self):
        super().__init__()
        self.plain = nn.Linear(3, 3)
        self.borrowed = nn.Linear(3, 3)
        self.doubling = self.Doubling(3, 3)
        self.own = nn.Parameter(torch.randn(3, 3))

    def forward(self, x):
        return self.doubling(self.plain(x) @ self.own @ self.borrowed.weight)


def test_no_weight_is_passed_over_in_silence():
    model, x = Odd(), torch.randn(4, 3)
    with pytest.warns(UserWarning, match="digital") as warnings:
        analog = cb.torch.convert(model, calibration=x)
    unknown, borrowed, unread = (str(each.message) for each in warnings)
    assert borrowed.endswith("borrowed.weight")
    assert unknown.endswith("own, doubling.weight")
    assert unread.endswith("borrowed")
    summary = cb.torch.summary(analog)
    assert list(summary.analog) == ["plain"]
    assert set(summary.digital) == {
        "borrowed",
        "borrowed.weight",
        "own",
        "doubling.weight",
        "doubling.bias",
    }
    assert_close(analog(x), model(x))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.randn(1, 2, 3))
        self.table = nn.Embedding(5, 3)
        self.layer = nn.Linear(3, 3)
        self.register_buffer("reservoir", torch.randn(3, 3))
        self.hidden = [nn.Linear(3, 3)]

    def forward(self, tokens):
        x = self.layer(self.table(tokens) + self.positions) @ self.layer.weight
        return self.hidden[0](x @ self.reservoir) @ self.table.weight.T


@pytest.mark.parametrize("spec", ["ideal", "realistic"])
def test_the_first_call_shows_what_passes_the_tiles_by(spec):
    analog = cb.torch.convert(Tied(), spec)
    tokens = torch.tensor([[0, 3]])
    with pytest.warns(
        UserWarning, match=r"layer\.weight, reservoir, .*registered\), table\.weight"
    ):
        analog(tokens)
    analog(tokens)
    assert "cannot be converted" in cb.torch.summary(analog).digital["table.weight"]
    assert "4 weights pass the tiles by" in " ".join(cb.torch.compare(analog, tokens).notes)


def test_layers_can_stay_digital_and_have_their_own_settings():
    model = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)))
    spec = TWO_LEVELS.set({"layer.1.*.mapping.digital": True, "layer.0.cell.levels": "none"})
    analog, x = cb.torch.convert(model, spec), torch.randn(4, 3)
    assert_close(analog(x), model(x))
    assert list(cb.torch.summary(analog).digital) == ["1.0", "1.1"]
    with pytest.raises(cb.InputError, match="unknown layer 'fc'"):
        cb.torch.convert(model, hardware({"layer.fc.adc.bits": 4}))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_it_follows_its_tensors(dtype):
    model, x = nn.Linear(5, 3), torch.randn(4, 5)
    analog = cb.torch.convert(model)
    analog(x)
    assert_close(analog.to(dtype)(x.to(dtype)), model.to(dtype)(x.to(dtype)))
    assert analog(x[:0].to(dtype)).shape == (0, 3)


def test_it_serves_inference_mode_and_then_training_and_copies():
    analog, x = cb.torch.convert(nn.Linear(5, 3), "realistic"), torch.randn(20, 5)
    with torch.inference_mode():
        outputs = analog(x)
    analog(x).sum().backward()
    assert analog.weight.grad.abs().sum() > 0
    assert torch.equal(pickle.loads(pickle.dumps(analog))(x), outputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.torch.convert("model.pt"), "not a torch.nn.Module"),
        (lambda: cb.torch.convert(nn.ReLU()), "no linear"),
        (lambda: cb.torch.convert(nn.LazyLinear(2)), "run it once"),
        (lambda: cb.torch.convert(cb.torch.convert(nn.Linear(1, 1))), "already"),
        (lambda: cb.torch.convert(nn.Linear(1, 1), calibration=[]), "no batch"),
        (lambda: cb.torch.convert(nn.Linear(1, 1), calibration=[[1.0]]), "torch.tensor"),
        (lambda: cb.torch.convert(nn.Linear(2, 1), calibration=torch.ones(4, 3)), "takes 2"),
        (lambda: cb.torch.convert(nn.Linear(1, 1), calibration=torch.ones(1) / 0), "not finite"),
        (
            lambda: cb.torch.convert(nn.Linear(1, 1), calibration=torch.ones(4, 1).split(2)),
            "as a list",
        ),
        (lambda: cb.sweep(nn.Linear(1, 1), torch.ones(1), {}), "convert first"),
        (lambda: cb.torch.age(nn.Linear(1, 1), 1), "convert it first"),
        (lambda: cb.compare(nn.Linear(1, 1), [[1]]), "crossbar.torch.convert"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


@pytest.mark.parametrize("settings", [{}, {"adc.differential": False}, {"tile.rows": 4}], ids=str)
def test_the_adcs_of_a_depthwise_convolution_span_its_calibration(settings):
    model = nn.Conv2d(8, 8, 3, padding=1, groups=8).eval()
    smooth = nn.functional.interpolate(torch.randn(64, 8, 3, 3), size=12, mode="bilinear")
    x = smooth.relu() ** torch.linspace(0.3, 2, 8)[:, None, None]
    hardware = cb.Hardware().set({"adc.bits": 16} | settings)
    with torch.no_grad():
        analog = cb.torch.convert(model, hardware, calibration=x)
        assert (analog(x) - model(x)).abs().max() < 1e-3 * model(x).abs().max()
