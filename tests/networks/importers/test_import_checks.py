"""An import is right or refused: in ONNX's corners, in its own node tests, and after a slip."""

import warnings

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import Model, torch_mlp
from scipy.special import expit
from sklearn import datasets, linear_model, pipeline, preprocessing, svm

import crossbar as cb
from crossbar.networks.importers import onnx_graph, onnx_operators

EYE = np.eye(3)


def mixed(opset=18):
    return Model("batch", 3, opset=opset).then("MatMul", [[1.0, 2, 0], [0, 1, -1], [3, 0, 1]])


@pytest.mark.parametrize(
    "model",
    [
        Model(1, 3, opset=18).then("MatMul", EYE).then("ReduceMean", np.array([], np.int64)),
        mixed().then("ReduceMax", noop_with_empty_axes=1),
    ],
    ids=["no axes", "no operation"],
)
def test_corners_that_are_computed(model, tmp_path):
    path, probes = model.save(tmp_path / "m.onnx"), model.probes()
    outputs = cb.recall(cb.import_onnx(path), probes).outputs
    assert_allclose(outputs, model.answers(path, probes), atol=1e-6)


def training_normalisation():
    model = mixed(opset=9).normalise(3)
    model.nodes[-1].output.extend("ABCD")
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mixed().then("ReduceMean", [0]).then("Sub", "t0"), "others in the batch"),
        (mixed().then("ArgMax", axis=1, select_last_index=1), "last of equal scores"),
        (mixed().then("MatMul", EYE[:, :1]).then("ArgMax", axis=1), "one score"),
        (Model(1, 3).then("Div", [2]).then("MatMul", EYE), "divides whole numbers"),
        (training_normalisation(), "training mode"),
    ],
)
def test_corners_that_are_refused(model, message, tmp_path):
    with pytest.raises(cb.InputError, match=message):
        cb.import_onnx(model.save(tmp_path / "m.onnx"))


def test_a_single_score_gives_its_class_before_any_softmax(tmp_path):
    settings = {"coefficients": [0.0, 1.0, 0.0], "intercepts": [0.0], "classlabels_ints": [3, 7]}
    model = Model("batch", 3)
    model.then("LinearClassifier", domain="ai.onnx.ml", post_transform="SOFTMAX", **settings)
    model.nodes[-1].output.append("scores")
    network = cb.import_onnx(model.save(tmp_path / "m.onnx", TensorProto.INT64))
    assert cb.recall(network, [[1, 3, 5], [2, -7, 1]]).classes == ["7", "3"]


def test_unsorted_nodes_and_an_input_that_the_output_does_not_need(tmp_path):
    model = Model("batch", 2).then("MatMul", [[1.0, -2], [3, 4]]).then("Relu").then("Sub", "truth")
    model.nodes.reverse()
    saved = onnx.load(model.save(tmp_path / "m.onnx"))
    saved.graph.input.insert(0, helper.make_tensor_value_info("truth", TensorProto.FLOAT, [1, 2]))
    onnx.save(saved, tmp_path / "m.onnx")
    network = cb.import_onnx(tmp_path / "m.onnx", output="t1")
    assert_allclose(cb.recall(network, [[1, 1]]).outputs, [[4, 2]])
    with pytest.raises(cb.InputError, match="a network has one"):
        cb.import_onnx(tmp_path / "m.onnx")


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (5000, 20), (0, 1e-5)])
def test_a_slip_in_an_operator_is_a_refusal_at_any_scale(centre, spread, monkeypatch, tmp_path):
    """A sigmoid that is a little too steep shows only on inputs of the model's own scale."""
    model = Model(1, 3).then("Sub", float(centre)).then("Div", float(spread))
    path = model.then("MatMul", model.random(3, 4)).then("Sigmoid").save(tmp_path / "m.onnx")
    assert cb.import_onnx(path).connections
    steeper = cb.activation("logistic", 1.1)
    monkeypatch.setitem(onnx_operators.OPERATORS, "Sigmoid", lambda call: call.x.activated(steeper))
    with pytest.raises(cb.InputError, match="differs from the model itself"):
        cb.import_onnx(path)


def test_a_model_of_a_version_that_onnxruntime_lacks_is_still_checked(tmp_path):
    saved = onnx.load(torch_mlp().save(tmp_path / "m.onnx"))
    saved.ir_version = 99
    onnx.save(saved, tmp_path / "m.onnx")
    assert cb.import_onnx(tmp_path / "m.onnx").connections


def test_a_model_that_onnxruntime_loads_but_cannot_run_is_still_checked(tmp_path):
    model = Model(1, 1, 5, 5)
    model.then("Conv", model.random(1, 1, 2, 2), auto_pad="SAME_UPPER", dilations=[2, 2])
    assert cb.import_onnx(model.save(tmp_path / "m.onnx")).size == 50


def test_scikit_learn_models_are_checked_where_their_data_lies():
    x, y = datasets.make_blobs(150, 3, centers=3, random_state=20)
    x = x * 20 + [1000, 2000, 500]
    with pytest.raises(cb.InputError, match="pairs of classes"):
        cb.from_sklearn(
            pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(kernel="linear")).fit(
                x, y
            )
        )

    class Hesitant(linear_model.RidgeClassifier):
        def predict(self, x):
            unsure = np.abs(self.decision_function(x)).max(axis=1) < 3
            return np.where(unsure, 0, super().predict(x))

    with pytest.raises(cb.InputError, match="does more than its weights say"):
        cb.from_sklearn(Hesitant().fit(x, y))


@pytest.mark.parametrize("place", ["first", "last"])
def test_matrices_that_hold_their_biases(place, cli):
    first, second = np.array([[0.5, 1, -1], [0, 2, 1], [-1, 1, 1]]), np.array([[1.0, 1, -1, 2]])
    shift = 0 if place == "first" else -1
    np.savez("w.npz", A1=np.roll(first, shift, axis=1), A2=np.roll(second, shift, axis=1))
    line = "import w.npz --activation logistic --rows outputs -o model"
    assert "--bias" in cli.error(line)
    cli(f"{line} --bias {place}")
    wanted = second @ np.r_[1, expit(first @ [1, 1, 1])]
    assert_allclose(cb.recall(cb.load_network("model"), [[1, 1]]).outputs[0], wanted)


def behind_an_array(case):
    """A node test as a model of one flat input, with its other inputs as constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, (first, *others) = model.graph, case.data_sets[0][0]
    constants = dict(zip((each.name for each in graph.input[1:]), others, strict=True))
    constants |= {
        "_eye": np.eye(first.size, dtype=first.dtype),
        "_shape": np.array(first.shape, np.int64),
    }
    graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items()
    )
    graph.node.insert(0, helper.make_node("Reshape", ["_same", "_shape"], [graph.input[0].name]))
    graph.node.insert(0, helper.make_node("MatMul", ["_flat", "_eye"], ["_same"]))
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("_flat", TensorProto.FLOAT, [1, first.size]))
    return model


@pytest.mark.slow
def test_onnxs_own_node_tests_show_no_wrong_result(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graph, "check_against", lambda *_: None)  # so that it hides nothing
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    accepted = {*onnx_operators.OPERATORS, *onnx_graph._ON_CONSTANTS}
    right = set()
    for case in cases:
        operators = {node.op_type for node in case.model.graph.node}
        inputs, outputs = case.data_sets[0]
        plain = inputs and all(isinstance(each, np.ndarray | np.generic) for each in inputs)
        if not (plain and operators <= accepted and inputs[0].dtype == np.float32):
            continue
        if not (0 < inputs[0].size <= 3100 and np.isfinite(inputs[0]).all()):
            continue
        onnx.save(behind_an_array(case), tmp_path / "m.onnx")
        try:
            network = cb.import_onnx(tmp_path / "m.onnx", output=case.model.graph.output[0].name)
        except cb.InputError:
            continue
        trace = cb.recall(network, inputs[0].reshape(1, -1))
        wanted = outputs[0]
        wanted = numpy_helper.to_array(wanted) if isinstance(wanted, TensorProto) else wanted
        ours = np.array(trace.classes, int) if "ArgMax" in operators else trace.outputs[0]
        assert_allclose(
            ours, np.ravel(wanted).astype(float), 1e-3, 1e-5, err_msg=case.name, strict=False
        )
        right |= operators
    # The others are of ai.onnx.ml, or have no node test that a network could hold.
    untested = set(onnx_operators.OPERATORS) - right
    assert untested <= {"Scaler", "LinearRegressor", "LinearClassifier", "Concat", "Cast", "ArgMax"}
