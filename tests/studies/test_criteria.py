"""What makes an imported network's answer right, and a chip good."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper, save
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import crossbar as cb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 6))
WEIGHTS = RNG.normal(size=(6, 3))
LOGITS = X @ WEIGHTS
NOISY = LOGITS + RNG.normal(size=LOGITS.shape)
ROUGH = cb.Hardware().set({"cell.programming_sigma": 0.05})
DEAD = {"cell.stuck_off": [0, 1]}


def imported(weights, bias=0.0, **options):
    return cb.from_weights([weights, bias + np.zeros(weights.shape[1])], rows="inputs", **options)


def compare(network, targets, hardware="ideal", probes=X):
    return cb.compare(network, probes, hardware, targets=targets, engine="native")


@pytest.mark.parametrize("output", ["linear", "logistic"])
@pytest.mark.parametrize(
    "spelling",
    [lambda y: y, lambda y: y * 1.0, lambda y: y[:, None] * 1, lambda y: 2 * y - 1],
    ids=["boolean", "float", "column", "bipolar"],
)
def test_one_logit_or_probability(output, spelling):
    labels = NOISY[:, 0] > 0
    result = compare(imported(WEIGHTS[:, :1], output_activation=output), spelling(labels))
    expected = np.mean((LOGITS[:, 0] > 0) == labels)
    assert (result.ideal_score.accuracy, result.circuit_score.accuracy) == (expected, expected)


def test_one_logit_from_onnx(tmp_path):
    def tensor(name, size):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])

    weights = numpy_helper.from_array(WEIGHTS[:, :1].astype(np.float32), "w")
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([product], "logit", [tensor("x", 6)], [tensor("y", 1)], [weights])
    opsets = [helper.make_opsetid("", 17)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=9), tmp_path / "logit.onnx")
    result = compare(cb.import_onnx(tmp_path / "logit.onnx"), LOGITS[:, 0] > 0)
    assert result.circuit_score.accuracy == 1
    assert result.to_dict()["judged"] == "on the label, with yes above 0"


def test_an_output_fitted_to_zero_and_one_is_cut_at_a_half_on_every_chip():
    labels = NOISY[:, :1] > 0
    fit = np.linalg.lstsq(np.c_[X, np.ones(len(X))], labels * 1.0)[0]
    hardware = cb.Hardware().set({"cell.programming_sigma": 1})
    for _, trace, score in compare(imported(fit[:-1], fit[-1]), labels, hardware).sides:
        assert score.accuracy == np.mean((trace.outputs > 0.5) == labels)


def test_multi_label_one_hot_and_soft_targets():
    network = imported(WEIGHTS)
    all_right = ((LOGITS > 0) == (NOISY > 0)).all(axis=1)
    assert compare(network, NOISY > 0).circuit_score.accuracy == all_right.mean()
    one_hot = np.eye(3)[NOISY.argmax(axis=1)]
    top_1 = LOGITS.argmax(axis=1) == NOISY.argmax(axis=1)
    assert compare(network, one_hot).circuit_score.accuracy == top_1.mean()
    with pytest.raises(cb.InputError, match="soft labels"):
        compare(network, 0.7 * one_hot + 0.1)


def test_without_labels_an_imported_classifier_agrees_on_the_class():
    x, labels = make_blobs(200, 6, centers=4, cluster_std=5, random_state=0)
    fitted = LogisticRegression(max_iter=1000).fit(x, labels)
    network = imported(fitted.coef_.T, fitted.intercept_)
    result = compare(network, None, ROUGH, x)
    assert result.agreement == np.mean(result.circuit.outputs.argmax(axis=1) == fitted.predict(x))
    assert "look like a classifier's" in " ".join(result.notes)
    unlabelled, labelled = (
        cb.sweep(network, x, {}, ROUGH, targets=targets, chips=2, workers=1)
        for targets in (None, fitted.predict(x))
    )
    assert unlabelled.points[0]["score"] == labelled.points[0]["score"]
    assert str(unlabelled.measure) == "agreement on the class"


@given(st.integers(0, 2**32), st.integers(1, 12), st.floats(0.01, 100))
def test_unrelated_values_are_no_classes(seed, outputs, scale):
    rng = np.random.default_rng(seed)
    network = imported(scale * rng.normal(size=(32, outputs)))
    assert not compare(network, None, probes=rng.normal(size=(100, 32))).network.classes


def test_a_chip_that_always_gives_the_commonest_answer_is_not_good():
    network = imported(WEIGHTS[:, :1], bias=-np.quantile(LOGITS[:, 0], 0.97))
    is_rare = cb.recall(network, X).outputs > 0
    result = cb.sweep(network, X, DEAD, targets=is_rare, chips=2, workers=1)
    assert [(each["score"], each["yield"]) for each in result.points] == [(1, 1), (0.97, 0)]
    assert result.criterion == pytest.approx(0.985)
    lax = cb.sweep(network, X, DEAD, targets=is_rare, criterion=0.9, chips=2, workers=1)
    assert "does not show that the chips work" in lax.notes[-1]


@pytest.mark.parametrize("study", [lambda *a, **k: cb.sweep(*a, {}, **k), cb.design])
def test_a_criterion_that_every_chip_meets_is_refused(study):
    with pytest.raises(cb.InputError, match="every chip would count as good"):
        study(imported(WEIGHTS), X, targets=LOGITS + 100)
    with pytest.raises(cb.InputError, match="above 0"):
        study(imported(WEIGHTS), X, criterion=0)


def test_each_table_names_its_criterion(cli):
    shutil.copytree(Path(__file__).parents[1] / "saved/c53d964-studies", ".", dirs_exist_ok=True)
    line = "sweep logit.npz x.csv --targets y.csv --chips 2 --workers 1"
    judged = "on the label, with yes above 0"
    assert f"accuracy {judged} of at least 95%" in cli(f"{line} -o new")
    assert judged in Path("new/report.html").read_text()
    for name in ("cases", "points"):
        row = next(csv.DictReader(Path(f"new/{name}.csv").read_text().splitlines()))
        assert (row["score"], row["measure"], row["judged"]) == ("1.0", "accuracy", judged)
    assert row["criterion"] == "0.95"
    assert cli.json("explain logit.npz x.csv --targets y.csv")["judged"] == judged

    # An earlier release cut this logit at ½.
    before = {path: path.read_bytes() for path in Path("logit").iterdir()}
    assert "comes out differently" in cli.error(f"{line} -o logit")
    assert {path: path.read_bytes() for path in Path("logit").iterdir()} == before
