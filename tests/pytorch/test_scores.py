"""Each kind of target is judged as plain PyTorch would judge it."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertForSequenceClassification,
    BertForTokenClassification,
    GPT2Config,
    GPT2LMHeadModel,
)

import crossbar as cb

_GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(200, 8, generator=_GENERATOR)
NOISY = X[:, :3] + 0.3 * torch.randn(200, 3, generator=_GENERATOR)
TOKENS = (torch.arange(6)[:, None] + torch.arange(7)) % 11
ROUGH = cb.Hardware().set({"cell.programming_sigma": 0.2})


def share(right):
    return right.double().mean().item()


def picking(outputs, gain=3.0):
    """A layer whose outputs are its first inputs, amplified."""
    layer = nn.Linear(8, outputs, bias=False)
    layer.weight.data = gain * torch.eye(outputs, 8)
    return layer


def trained(model, loss, steps=60, rate=0.05):
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(model).backward()
        optimiser.step()
    return model.eval()


def compare(model, inputs=X, **options):
    return cb.torch.compare(cb.torch.convert(model), inputs, **options)


@pytest.mark.parametrize("tail", [nn.Identity(), nn.Sigmoid(), nn.Flatten(0)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool], ids=str)
@pytest.mark.parametrize("shape", [(200,), (200, 1)], ids=str)
def test_one_logit_or_probability(tail, dtype, shape):
    labels = NOISY[:, 0] > 0
    result = compare(nn.Sequential(picking(1), tail), targets=labels.to(dtype).reshape(shape))
    expected = share((X[:, 0] > 0) == labels)
    assert (result.ideal_accuracy, result.circuit_accuracy) == (expected, expected)


def test_a_binary_classifier_with_dead_cells_has_no_yield(capsys):
    analog = cb.torch.convert(picking(1), calibration=X)
    labels = (NOISY[:, :1] > 0).float()
    result = cb.sweep(analog, X, {"cell.stuck_off": [0, 1]}, targets=labels, chips=2, workers=1)
    assert [point["yield"] for point in result.points] == [1, 0]
    cb.show(result)
    assert "accuracy on the label, with yes above 0 of at least" in capsys.readouterr().out


def test_an_output_that_was_fitted_to_its_labels_is_cut_at_a_half():
    labels = (NOISY[:, :1] > 0).float()
    model = trained(nn.Linear(8, 1), lambda model: functional.mse_loss(model(X), labels))
    assert compare(model, targets=labels).circuit_accuracy == share((model(X) > 0.5) == labels)


@settings(max_examples=10)
@given(st.integers(1, 12), st.sampled_from([torch.float32, torch.int64]))
def test_one_hot_and_multi_label_targets_in_batches_of_any_size(size, dtype):
    analog = cb.torch.convert(picking(3), calibration=X)
    batches = list(X[:12].split(size))
    classes, labels = NOISY[:12].argmax(1), NOISY[:12] > 0
    for targets, right in (
        (functional.one_hot(classes, 3), X[:12, :3].argmax(1) == classes),
        (labels, ((X[:12, :3] > 0) == labels).all(1)),
    ):
        result = cb.torch.compare(analog, batches, targets=targets.to(dtype))
        assert result.circuit_accuracy == share(right)


def test_each_pixel_of_a_mask_is_an_answer():
    model, x = nn.Conv2d(2, 1, 1, bias=False), torch.randn(5, 2, 4, 4)
    mask = torch.randint(2, (5, 4, 4))
    mask[0] = -100
    expected = share(((model(x)[:, 0] > 0) == mask)[1:])
    assert compare(model, x, targets=mask).circuit_accuracy == expected


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_regression_is_no_classifier(outputs):
    model = picking(outputs)
    for targets in (3 * NOISY[:, :outputs], (3 * NOISY[:, :outputs]).round().long()):
        is_close = (model(X) - targets).abs().amax(1) <= 0.05 * model(X).abs().max()
        assert compare(model, targets=targets).ideal_accuracy == share(is_close)
    assert compare(model).criterion == "within 5% of the largest output"


def test_soft_labels_and_transposed_targets_are_refused():
    with pytest.raises(cb.InputError, match="soft labels"):
        compare(picking(3), targets=NOISY.softmax(1))
    with pytest.raises(cb.InputError, match="do not fit"):
        compare(picking(3), [[X, NOISY.T]])


@pytest.mark.parametrize("tail", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)], ids=str)
def test_without_labels_a_classifier_has_top_1_agreement(tail):
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 3))
    trained(model, lambda model: functional.cross_entropy(model(X), NOISY.argmax(1)))
    analog = cb.torch.convert(nn.Sequential(model, tail), ROUGH, calibration=X)
    expected = share(analog(X).argmax(1) == model(X).argmax(1))
    for inputs in (X, list(X.split(7))):
        assert cb.torch.compare(analog, inputs).agreement == expected < 1
    unlabelled, labelled = (
        cb.sweep(analog, X, {}, targets=targets, chips=2, workers=1).points[0]
        for targets in (None, model(X).argmax(1))
    )
    assert unlabelled["score"] == labelled["score"]
    assert (unlabelled["measure"], unlabelled["judged"]) == ("agreement", "on the class")


def bert(kind, **options):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    return kind(BertConfig(vocab_size=11, num_hidden_layers=1, **sizes, **options)).eval()


@pytest.mark.parametrize("return_dict", [True, False])
def test_a_causal_language_model_is_judged_on_the_next_token(return_dict):
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 8}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=11, bos_token_id=0, eos_token_id=0, **sizes))
    trained(model, lambda model: model(TOKENS, labels=TOKENS).loss, steps=15)
    labels = TOKENS.clone()
    labels[0, 3:] = -100
    is_right = model(TOKENS).logits[:, :-1].argmax(2) == labels[:, 1:]
    batch = {"input_ids": TOKENS, "labels": labels, "return_dict": return_dict}
    assert compare(model, batch).circuit_accuracy == share(is_right[labels[:, 1:] != -100]) > 0.3
    with pytest.raises(cb.InputError, match="own input tokens"):
        compare(model, TOKENS, targets=TOKENS)
    assert compare(model, TOKENS).criterion == "on the class"


def test_a_masked_language_model_is_judged_in_place():
    model = bert(BertForMaskedLM)
    labels = model(TOKENS).logits.argmax(2)
    labels[:, ::2] = -100
    assert compare(model, {"input_ids": TOKENS, "labels": labels}).circuit_accuracy == 1


@pytest.mark.parametrize("key", ["labels", "label"])
def test_the_labels_in_a_batch_of_keywords(key):
    model = bert(BertForSequenceClassification, num_labels=3)
    labels = model(TOKENS).logits.argmax(1)
    labels[:2] = (labels[:2] + 1) % 3
    assert compare(model, {"input_ids": TOKENS, key: labels}).circuit_accuracy == 4 / 6
    assert compare(picking(3), {"input": X, key: X[:, :3].argmax(1)}).circuit_accuracy == 1


def test_a_regression_head_is_no_classifier_though_it_says_logits():
    model = bert(BertForSequenceClassification, num_labels=3, problem_type="regression")
    assert compare(model, TOKENS).criterion.endswith("% of the largest output")


def test_without_labels_a_multi_label_head_must_keep_all_its_labels():
    kind = "multi_label_classification"
    model = bert(BertForSequenceClassification, num_labels=8, problem_type=kind)
    analog = cb.torch.convert(model, ROUGH.set({"cell.programming_sigma": 0.5}), calibration=TOKENS)
    are_kept = (analog(TOKENS).logits > 0) == (model(TOKENS).logits > 0)
    result = cb.torch.compare(analog, TOKENS)
    assert result.criterion == "on all labels, with yes above 0"
    assert result.agreement == share(are_kept.all(1))


def test_as_many_tokens_as_classes():
    model = bert(BertForTokenClassification, num_labels=7)
    labels = model(TOKENS).logits.argmax(2)
    assert compare(model, {"input_ids": TOKENS, "labels": labels}).circuit_accuracy == 1
    x = X.reshape(25, 8, 8)
    with pytest.raises(cb.InputError, match="give one-hot targets"):
        compare(picking(8), x, targets=x.argmax(2))
    assert compare(picking(8), x, targets=functional.one_hot(x.argmax(2))).circuit_accuracy == 1


def test_class_numbers_may_be_floats():
    labels = NOISY.argmax(1)
    expected = share(X[:, :3].argmax(1) == labels)
    assert compare(picking(3), targets=labels.float()).circuit_accuracy == expected
    with pytest.raises(cb.InputError, match="whole numbers"):
        compare(picking(3), targets=labels + 0.5)


@pytest.mark.parametrize("has_targets", [False, True])
@pytest.mark.parametrize("kind", ["offset", "outlier"])
def test_a_regression_with_dead_cells_has_no_yield(kind, has_targets):
    model, x = nn.Linear(8, 1), X.clone()
    if kind == "offset":
        model.bias.data += 300
    else:
        x[0] = 1000 * model.weight.detach()
    analog = cb.torch.convert(model, calibration=x)
    targets = model(x).detach() if has_targets else None
    result = cb.sweep(analog, x, {"cell.stuck_off": [0, 1]}, targets=targets, chips=1, workers=1)
    assert [point["yield"] for point in result.points] == [1, 0]


def test_missing_labels_are_not_taken_for_values():
    targets = 3 * X[:, :2]
    targets[:100] = -100
    with pytest.raises(cb.InputError, match="missing label"):
        compare(picking(2), targets=targets)
    x = X.clone()
    x[0, 0] = -25
    assert compare(picking(2, gain=4.0), x, targets=4 * x[:, :2]).circuit_accuracy == 1


def test_labels_that_a_model_needs_are_an_input():
    class Conditional(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(8, 8)

        def forward(self, noise, labels):
            return self.layer(noise + labels[:, None])

    batch = {"noise": X, "labels": torch.arange(200) % 4}
    assert compare(Conditional(), batch).ideal_accuracy is None
