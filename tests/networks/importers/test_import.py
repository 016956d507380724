"""Models from elsewhere compute what they computed there."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx import TensorProto
from onnx_models import (
    MODELS,
    Model,
    fixed_batch,
    keras_cnn,
    mobile,
    picture_out,
    residual,
    torch_cnn,
    torch_mlp,
)
from safetensors.numpy import save_file
from scipy.io import savemat
from sklearn import (
    cross_decomposition,
    datasets,
    linear_model,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

import crossbar as cb


def assert_matches(model, path):
    probes = model.probes()
    wanted, outputs = model.answers(path, probes), cb.recall(cb.import_onnx(path), probes).outputs
    assert_allclose(outputs, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize("build", MODELS)
def test_outputs_match_onnxruntime(build, tmp_path):
    model = build()
    assert_matches(model, model.save(tmp_path / "m.onnx"))


@given(st.data())
def test_any_window_matches_onnxruntime(tmp_path_factory, data):
    rank = data.draw(st.integers(1, 2))

    def each(low, high, count=rank):
        return data.draw(st.lists(st.integers(low, high), min_size=count, max_size=count))

    m, kernel, size = Model(1, 2, *each(7, 9)), each(1, 3), each(2, 3)
    steps = {"strides": each(1, 2), "dilations": each(1, 2), "pads": each(0, 2, 2 * rank)}
    m.then("Conv", m.random(2, 2, *kernel), m.random(2), **steps).then("Tanh").normalise(2)
    kind, ceil_mode, padded = data.draw(st.sampled_from(["MaxPool", "AveragePool"])), *each(0, 1, 2)
    pool = {"kernel_shape": size, "strides": each(1, 2), "pads": each(0, 1, 2 * rank)}
    m.then(
        kind, ceil_mode=ceil_mode, **pool, **{"count_include_pad": padded} if kind[0] == "A" else {}
    )
    path = m.save(tmp_path_factory.mktemp("onnx") / "m.onnx")
    try:
        assert_matches(m, path)
    except cb.InputError as error:
        assume("larger than its input" not in str(error))
        raise


def test_a_layer_that_is_read_twice_is_on_one_array(tmp_path):
    network = cb.import_onnx(mobile().save(tmp_path / "m.onnx"))
    shapes = [link.weights.shape for link in network.connections if not link.skip]
    assert shapes == [(2, 2), (3, 2), (3, 27), (3, 3), (2, 3)]
    assert {"Hardswish", "SiLU", "product"} <= set(network.digital_fields.values())


def test_normalisation_is_folded_and_the_rest_is_named(tmp_path):
    assert cb.import_onnx(torch_mlp().save(tmp_path / "m.onnx")).digital_steps == []
    model = torch_cnn()
    result = cb.compare(
        cb.import_onnx(model.save(tmp_path / "m.onnx")), model.probes(), engine="native"
    )
    steps = ["max pooling and activation (pool2)", "log softmax (softmax4)"]
    assert result.to_dict()["digital"] == steps
    assert ", ".join(steps) in result.notes[0]


def decoder():
    """Dense layers whose results are only made pictures afterwards."""
    m = Model(1, 3)
    m.then("MatMul", m.random(3, 12)).then("Relu").then("Reshape", [1, 2, 2, 3])
    m.then("Conv", m.random(1, 2, 1, 2)).then("Tanh").then("Flatten")
    return m.then("MatMul", m.random(4, 6)).then("Reshape", [1, 2, 3])


def dense_skip():
    m = Model(1, 3)
    x = m.then("MatMul", m.random(3, 3)).then("Relu").last
    return m.then("Tanh").then("Add", x)


@pytest.mark.parametrize(
    ("build", "axes"),
    [
        (torch_mlp, [(), ()]),
        (torch_cnn, [(2, 5, 4), (2, 2, 2), (), ()]),
        (keras_cnn, [(2, 4, 3), (2, 4, 3), (2, 4, 3), (2, 3, 2), (), ()]),
        (residual, [(2, 3, 3), (2, 3, 3), (2, 3, 3), (2, 1, 1), ()]),
        (fixed_batch, [(3, 6), ()]),
        (picture_out, [(2, 3), (2, 2), (2, 2), (2, 2)]),
        (decoder, [(2, 2, 3), (1, 2, 2), (2, 3)]),
        (dense_skip, [(), (), ()]),
    ],
)
def test_fields_keep_the_shapes_of_their_tensors(build, axes, tmp_path):
    cb.save_network(cb.import_onnx(build().save(tmp_path / "m.onnx")), tmp_path / "m.npz")
    _, *fields = cb.load_network(tmp_path / "m.npz").fields
    assert [field.axes for field in fields] == axes
    assert all(np.prod(field.axes) == field.size for field in fields if field.axes)
    assert not any(field.picture for field in fields)


def test_probes_in_another_layout_are_refused(tmp_path):
    network = cb.import_onnx(keras_cnn().save(tmp_path / "m.onnx"))
    with pytest.raises(cb.InputError, match=r"shape \(2, 4, 3\).*\(4, 3, 2\)"):
        cb.recall(network, np.ones((5, 2, 4, 3)))


def test_weights_in_a_file_beside_the_model(tmp_path):
    model, outside = torch_cnn(), {"save_as_external_data": True, "size_threshold": 64}
    path = model.save(tmp_path / "m.onnx", location="m.data", **outside)
    assert_matches(model, path)
    (tmp_path / "m.data").unlink()
    with pytest.raises(cb.InputError, match=r"beside it do not load"):
        cb.import_onnx(path)


def binary_mlp():
    m = Model("batch", 3)
    p = m.then("Cast", to=1).then("MatMul", m.random(3, 1)).then("Sigmoid").last
    label = m("ArgMax", m("Concat", m("Sub", 1.0, p), p, axis=1), axis=1)
    m("ArrayFeatureExtractor", np.array([7, 3], np.int32), label, domain="ai.onnx.ml")
    return m.then("Reshape", [-1]).then("Cast", to=7)


def linear_classifier():
    m = Model("batch", 3).then("Scaler", offset=[1.0, 0, 2], scale=[2.0, 1, 3], domain="ai.onnx.ml")
    weights = {"coefficients": m.random(9).tolist(), "intercepts": [2.0, 0.0, 1.0]}
    m.then("LinearClassifier", classlabels_ints=[5, 6, 9], domain="ai.onnx.ml", **weights)
    m.nodes[-1].output.append("scores")
    return m


@pytest.mark.parametrize("build", [binary_mlp, linear_classifier])
def test_labels_as_scikit_learn_exports_them(build, tmp_path):
    model = build()
    path, probes = model.save(tmp_path / "m.onnx", TensorProto.INT64), 3 * model.probes(30)
    wanted = model.answers(path, probes).ravel().astype(str).tolist()
    assert len(set(wanted)) > 1
    assert cb.recall(cb.import_onnx(path), probes).classes == wanted


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (torch_mlp().then("Elu").then("Sin"), "operators 'Elu', 'Sin' are not .*crossbar.torch"),
        (torch_mlp().then("Relu", domain="mine"), "'mine.Relu' is not supported"),
        (torch_mlp().then("Sqrt"), "'Sqrt' is not supported"),
        (torch_mlp().then("Div", "t5"), "Div node 't7': only its first input"),
        (torch_mlp().then("Gemm", "t5", transB=1), "both factors are computed.*crossbar.torch"),
        (torch_mlp().then("MatMul", np.ones((4, 2))), "weights for 4 inputs meet 3"),
        (torch_mlp().then("MatMul", np.full((3, 2), np.nan)), "must be finite"),
        (torch_mlp().then("Reshape", [7, 7]), "Reshape node 't7'.*do not fit"),
        (torch_mlp().then("Cast", to=3), "before quantising"),
        (Model(1, 2, 2).then("MatMul", np.eye(2)).then("Softmax"), "across all of its input"),
        (Model(1, "width").then("Relu"), "only the batch axis"),
        (Model(1, 3).then("Relu"), "no matrix product"),
        (Model(1, 3, 9000, 9000).then("Relu"), "1 to 1048576 neurons"),
        (torch_mlp().then("Pad", [0, 0, 10**6, 10**6]), "over 67108864 values"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(model, message, tmp_path):
    with pytest.raises(cb.InputError, match=rf"m\.onnx: .*{message}"):
        cb.import_onnx(model.save(tmp_path / "m.onnx"))


@given(st.integers(0, 2**32 - 1))
def test_a_damaged_model_is_a_network_or_a_clear_error(tmp_path_factory, seed):
    path, rng = (
        keras_cnn().save(tmp_path_factory.mktemp("onnx") / "m.onnx"),
        np.random.default_rng(seed),
    )
    data = np.fromfile(path, np.uint8)
    data[rng.integers(len(data), size=2)] = rng.integers(128, size=2)
    data.tofile(path)
    try:
        assert cb.import_onnx(path).connections
    except cb.InputError as error:
        assert str(error).startswith(str(path))


def test_the_command_and_labels_by_number(cli, tmp_path):
    m = Model(1, 1, 3, 3)
    m.then("Conv", m.random(2, 1, 2, 2)).then("Relu").then("MaxPool", kernel_shape=[1, 2])
    m.then("Flatten").then("Gemm", m.random(4, 3))
    probes = m.probes(12)
    wanted = m.answers(m.save(tmp_path / "m.onnx"), (probes - 1) / 4)
    np.save("x.npy", probes.reshape(12, 1, 3, 3))
    np.savetxt("y.csv", wanted.argmax(axis=1), "%d")
    assert "Digital: max pooling (pool2)." in cli("import m.onnx -o m.npz --mean 1 --std 4")
    result = cli.json("compare m.npz x.npy --targets y.csv --report r.html")
    assert (result["engine"], result["circuit_accuracy"]) == ("ngspice", 1)
    assert_allclose([each["circuit"] for each in result["probes"]], wanted, atol=1e-5)
    assert cli.json("import m.onnx -o m.npz --mean 1 --std 4 --classes a,b,c")["classes"] == [
        "a",
        "b",
        "c",
    ]
    assert cli.json("compare m.npz x.npy --targets y.csv --engine native")["ideal_accuracy"] == 1
    assert "2 classes do not fit 3" in cli.error("import m.onnx -o m.npz --classes a,b")


RNG = np.random.default_rng(0)
W1, B1, W2, B2 = (RNG.normal(size=shape) for shape in ((4, 5), 5, (5, 3), 3))
X = RNG.normal(size=(6, 4))
WANTED = np.maximum(X @ W1 + B1, 0) @ W2 + B2


def as_tables():
    for name, array in (("a", W1), ("b", B1), ("c", W2), ("d", B2)):
        np.savetxt(f"{'bias' if array.ndim == 1 else 'layer'}_{name}.csv", array, delimiter=";")
    return "layer_a.csv bias_b.csv layer_c.csv bias_d.csv"


TORCH = {"10.weight": W2.T.copy(), "10.bias": B2, "2.weight": W1.T.copy(), "2.bias": B1}
MATLAB = {"W1": W1.T, "b1": B1[:, None], "W2": W2.T, "b2": B2}
WEIGHT_FILES = {
    "safetensors": lambda: save_file(TORCH, "w.safetensors") or "w.safetensors",
    "matlab": lambda: savemat("w.mat", MATLAB) or "w.mat",
    "unnamed": lambda: np.savez("w.npz", W1, B1, W2, B2) or "w.npz",
    "any order": lambda: np.savez("w.npz", out_w=W2, out_b=B2, hid_w=W1, hid_b=B1) or "w.npz",
    "picked": lambda: (
        np.savez("w.npz", p=W1, q=B1, r=W2, s=B2, x=X) or "w.npz:p w.npz:q w.npz:r w.npz:s"
    ),
    "tables": as_tables,
}


@pytest.mark.parametrize("write", WEIGHT_FILES.values(), ids=WEIGHT_FILES)
def test_plain_weights(cli, write):
    files = write()
    assert "--activation" in cli.error(f"import {files} -o m.npz")
    cli(f"import {files} -o m.npz --activation relu")
    assert_allclose(cb.recall(cb.load_network("m.npz"), X).outputs, WANTED)


def test_a_layout_is_never_guessed():
    square = RNG.normal(size=(4, 4))
    with pytest.raises(cb.InputError, match="`rows='inputs'`"):
        cb.from_weights([square, np.ones(4)])
    assert_allclose(cb.recall(cb.from_weights([square], rows="outputs"), X).outputs, X @ square.T)
    with pytest.raises(cb.InputError, match="in order"):
        cb.from_weights({"enc.0.weight": W1, "dec.0.weight": W1.T}, activation="relu")
    with pytest.raises(cb.InputError, match="do not form a chain"):
        cb.from_weights([W1, np.ones((7, 2))], activation="tanh")
    with pytest.raises(cb.InputError, match="export the model to ONNX"):
        cb.from_weights({"conv.weight": np.ones((2, 1, 3, 3))})


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize("name", ["w.pt", "w.pkl", "w.npy", "w.npz", "w.onnx", "w.mat", "w"])
def test_nothing_is_unpickled(cli, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    assert name in cli.error(f"import {name} -o m.npz")
    np.savez("objects.npz", w=np.array([Trap()]))
    assert "pickled" in cli.error("import objects.npz -o m.npz")
    assert not (tmp_path / "unpickled").exists()


IRIS, SPECIES = datasets.load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]


def fitted(model, targets):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(IRIS, targets)


def mlp(**options):
    return neural_network.MLPClassifier((6, 5), solver="lbfgs", random_state=0, **options)


@pytest.mark.parametrize("targets", [NAMES, SPECIES == 1], ids=["three", "two"])
@pytest.mark.parametrize(
    "model",
    [
        mlp(activation="logistic"),
        pipeline.make_pipeline(preprocessing.StandardScaler(), mlp()),
        pipeline.make_pipeline(preprocessing.MinMaxScaler(), linear_model.LogisticRegression()),
        linear_model.RidgeClassifier(),
        svm.LinearSVC(),
    ],
)
def test_scikit_learn_classifiers(model, targets):
    result = cb.compare(cb.from_sklearn(fitted(model, targets)), IRIS, engine="native")
    assert result.circuit.classes == [
        str(int(c) if c in (True, False) else c) for c in model.predict(IRIS)
    ]
    assert (
        cb.compare(
            result.network, IRIS, targets=model.predict(IRIS), engine="native"
        ).ideal_score.accuracy
        == 1
    )


def test_scikit_learn_values_and_refusals():
    model = fitted(mlp(activation="tanh"), NAMES)
    assert_allclose(cb.recall(cb.from_sklearn(model), IRIS).outputs, model.predict_proba(IRIS))
    line = fitted(linear_model.LinearRegression(), SPECIES)
    assert_allclose(cb.recall(cb.from_sklearn(line), IRIS).outputs[:, 0], line.predict(IRIS))
    both = np.c_[SPECIES == 0, IRIS[:, 1] > 3].astype(int)
    ridge = fitted(linear_model.RidgeClassifier(), both)
    assert_allclose(cb.recall(cb.from_sklearn(ridge), IRIS).outputs, ridge.predict(IRIS))
    others = (
        cross_decomposition.PLSRegression(),
        svm.SVC(kernel="linear"),
        svm.SVC(),
        tree.DecisionTreeClassifier(),
    )
    for other in (
        mlp(),
        *(fitted(each, SPECIES) for each in (*others, linear_model.PoissonRegressor())),
    ):
        with pytest.raises(cb.InputError, match="so no array can hold it"):
            cb.from_sklearn(other)
