"""Back-propagation: worked values, gradients, each variant, and the digits."""

import numpy as np
import pytest
from cases import BINARY_INPUTS, BIPOLAR_INPUTS, XOR, accuracy, weights_of
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import crossbar as cb
from crossbar.networks.rules.descent import GradientDescent, loss_derivative
from crossbar.networks.rules.examples import as_examples
from crossbar.networks.rules.mlp import MultilayerPerceptron, activations_for
from crossbar.networks.rules.synapses import ExactSynapses, outer_sum

START = cb.Network(
    [
        cb.Field("x", 2),
        cb.Field("h", 4, external=[-0.3378, 0.2771, 0.2859, -0.3329]),
        cb.Field("y", 1, external=-0.1401),
    ],
    [
        cb.Connection(
            "x",
            "h",
            np.array([[0.1970, 0.3191, -0.1448, 0.3594], [0.3099, 0.1904, -0.0347, -0.4861]]).T,
        ),
        cb.Connection("h", "y", [[0.4919, -0.2913, -0.3979, 0.3581]]),
    ],
)
WORKED = {
    "hidden": [4],
    "rate": 0.2,
    "goal": 0.05 / 4,
    "initial": START,
    "shuffle": False,
    "epochs": 5000,
}


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "epochs"),
    [
        (BINARY_INPUTS, XOR > 0, {}, 2891),
        (BIPOLAR_INPUTS, XOR, {}, 387),
        (BIPOLAR_INPUTS, XOR, {"target_level": 0.8}, 264),
        (BIPOLAR_INPUTS, XOR, {"momentum": 0.9}, 38),
    ],
)
def test_epochs_for_xor(inputs, targets, options, epochs):
    training = cb.backprop(inputs, targets, **WORKED, **options).training
    assert (len(training.history), training.converged) == (epochs, True)


LOSSES = {
    "square": lambda e: e**2 / 2,
    "clipped": lambda e: np.where(abs(e) < 0.5, e**2 / 2, 0.5 * abs(e) - 0.125),
    "cauchy": lambda e: np.log1p(e**2),
    "absolute": np.abs,
}


@pytest.mark.parametrize("activation", ["linear", "relu", "ramp", "logistic", "tanh", "rational"])
@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_match_finite_differences(activation, loss):
    rng = np.random.default_rng(0)
    examples = as_examples(rng.normal(size=(5, 3)), rng.normal(size=(5, 2)))
    mlp = MultilayerPerceptron(
        examples, [4, 3], activations_for(examples, 2, activation, "tanh", 1.7)
    )
    mlp.randomise(rng)
    states = mlp.forward(mlp.inputs)
    deltas = mlp.deltas(states, loss_derivative(loss, 0.5)(states[-1] - mlp.targets) / 5)
    gradient = np.concatenate(
        [outer_sum(*each).ravel() for each in zip(deltas, states, strict=False)]
    )

    def total(index, nudge):
        mlp.parameters[index] += nudge
        value = LOSSES[loss](mlp.forward(mlp.inputs)[-1] - mlp.targets).sum() / 5
        mlp.parameters[index] -= nudge
        return value

    expected = [(total(k, 1e-6) - total(k, -1e-6)) / 2e-6 for k in range(len(gradient))]
    assert_allclose(gradient, expected, atol=1e-8)
    assert np.abs(gradient).max() > 1e-3


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({}, [-1, -2, 4]),
        ({"momentum": 0.5}, [-1, -2.5, 2.75]),
        ({"smoothing": 0.5}, [-0.5, -1.25, 1.375]),
        ({"decay": 1}, [-1, -2 / 2, 4 / 3]),
        ({"delta_bar_delta": True}, [-1, -2 * 1.035, 4 * 1.035 * 0.667]),
        ({"momentum": 0.5, "smoothing": 0.5}, [-0.5, -1.5, 0.625]),
    ],
)
def test_each_update_rule_by_its_formula(options, changes):
    plain = {"rate": 1.0, "momentum": 0, "smoothing": 0, "delta_bar_delta": False, "decay": 0}
    descent = GradientDescent(**plain | options)
    synapses = ExactSynapses(np.zeros((1, 2)))
    for epoch, (gradient, weight) in enumerate(
        zip([1.0, 2.0, -4.0], np.cumsum(changes), strict=True)
    ):
        descent.step(synapses, np.array([[gradient]]), np.ones((1, 1)), epoch)
        assert_allclose(synapses.values, weight)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_cross_entropy_ends_at_the_logistic_regression(classes):
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(60, 2))
    labels = (inputs @ rng.normal(size=(2, classes)) + rng.gumbel(size=(60, classes))).argmax(
        axis=1
    )
    settings = {"hidden": [], "batch": 0, "rate": 2, "epochs": 800, "goal": 0, "read_as": "classes"}
    network = cb.backprop(inputs, labels, loss="cross-entropy", scale_inputs=False, **settings)
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(inputs, labels).decision_function(inputs)
    outputs = cb.recall(network, inputs).outputs
    if classes > 2:
        outputs = outputs - outputs.mean(axis=1, keepdims=True)
    assert_allclose(outputs.squeeze(), expected, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": 0.7},
        {"batch": 0, "rate": 1},
        {"batch": 0, "delta_bar_delta": True},
        {"decay": 0.001},
        {"loss": "clipped"},
        {"loss": "cauchy"},
        {"batch": 2, "momentum": 0.5, "smoothing": 0.3, "loss": "cauchy", "decay": 0.001},
    ],
    ids=str,
)
def test_every_variant_learns_xor_and_only_by_its_updates(options):
    network = cb.backprop(BIPOLAR_INPUTS, XOR, **WORKED | options)
    assert network.training.converged
    assert accuracy(network, BIPOLAR_INPUTS, XOR) == 1
    off = WORKED | options | {"rate": 0, "delta_bar_delta": False, "epochs": 50}
    assert accuracy(cb.backprop(BIPOLAR_INPUTS, XOR, **off), BIPOLAR_INPUTS, XOR) < 1


def test_delta_bar_delta_is_faster_than_a_fixed_rate():
    fixed, adaptive = (
        cb.backprop(BIPOLAR_INPUTS, XOR, **WORKED, batch=0, delta_bar_delta=on)
        for on in (False, True)
    )
    assert 5 * len(adaptive.training.history) < len(fixed.training.history)


@pytest.mark.parametrize("loss", ["clipped", "cauchy", "absolute"])
def test_robust_losses_resist_outliers(loss):
    x = np.linspace(-1, 1, 41)[:, None]
    t = np.where(np.arange(41)[:, None] % 8 == 4, 4.0, 0.5 * x)

    def offset(loss):
        network = cb.backprop(x, t, hidden=[], loss=loss, clip=0.05, epochs=150, decay=0.1)
        return abs(weights_of(network)[0, 1])

    assert offset(loss) < 0.7 * offset("square")


def test_regression_in_any_units_and_going_on_from_a_network():
    x = np.linspace(0, 500, 30)[:, None]
    t = 1e-3 * np.sin(x / 100)
    network = cb.backprop(x, t, hidden=[8, 8], activation="tanh", goal=1e-3)
    assert_allclose(cb.recall(network, x).outputs, t, atol=1.5e-4)
    same = cb.backprop(x, t, hidden=[8, 8], activation="tanh", initial=network, rate=0, epochs=1)
    assert_allclose(cb.recall(same, x).outputs, cb.recall(network, x).outputs)


def test_digits():
    images, labels = load_digits(return_X_y=True)
    held_out = np.arange(len(images)) % 4 == 0
    network = cb.backprop(images[~held_out], labels[~held_out])
    images, labels = images[held_out], labels[held_out]
    native = cb.compare(network, images, targets=labels, engine="native")
    assert native.ideal_score.accuracy >= 0.95
    assert abs(native.circuit_score.accuracy - native.ideal_score.accuracy) <= 0.005
    spice = cb.compare(network, images[:100], targets=labels[:100])
    assert spice.circuit.classes == native.circuit.classes[:100]
    assert_allclose(spice.circuit.outputs, native.circuit.outputs[:100], atol=1e-6)


def imported(activation, output_activation="linear", **options):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape) for shape in ((4, 6), 6, (6, 5), 5, (5, 3), 3)]
    return cb.from_weights(
        arrays, activation=activation, output_activation=output_activation, **options
    )


POINTS = np.random.default_rng(1).normal(size=(30, 4))


@pytest.mark.parametrize("inner", ["relu", "logistic", "rational", "ramp"])
@pytest.mark.parametrize("outer", ["linear", "relu", "tanh"])
def test_an_initial_network_gives_its_shape_and_activations(inner, outer):
    network = imported(inner, outer)
    outputs = cb.recall(network, POINTS).outputs
    same = cb.backprop(POINTS, outputs, initial=network, rate=0, epochs=1)
    assert [field.size for field in same.fields] == [4, 6, 5, 3]
    assert_allclose(cb.recall(same, POINTS).outputs, outputs, atol=1e-12)


def test_an_initial_network_keeps_its_classes_in_their_order():
    network = imported("relu", classes=["pear", "fig", "apple"])
    labels = ["fig", "pear"] * 15
    same = cb.backprop(POINTS, labels, initial=network, rate=0, epochs=1)
    assert cb.recall(same, POINTS).classes == cb.recall(network, POINTS).classes


def test_an_initial_network_keeps_an_output_for_each_of_two_classes():
    network = cb.from_weights([np.eye(4)[:, :2]], rows="inputs", classes=["b", "a"])
    labels = cb.recall(network, POINTS).classes
    trained = cb.backprop(POINTS, labels, initial=network, epochs=5)
    assert (trained.classes, trained["y"].size) == (("b", "a"), 2)
    with pytest.raises(cb.InputError, match="no class 'z'"):
        cb.backprop(POINTS, ["b", "z"] * 15, initial=network)


def test_an_initial_network_keeps_its_input_coding():
    network = cb.backprop(BIPOLAR_INPUTS, XOR, hidden=[4], activation="linear", epochs=3)
    same = cb.backprop(BINARY_INPUTS, XOR, initial=network, rate=0, epochs=1)
    before, after = (cb.recall(each, BINARY_INPUTS).outputs for each in (network, same))
    assert_allclose(after, before, atol=1e-12)


def test_a_named_activation_replaces_the_initial_one():
    changed = cb.backprop(
        POINTS, POINTS[:, :3], initial=imported("relu"), activation="tanh", epochs=1
    )
    kinds = [field.activation for field in changed.updating]
    assert kinds == [cb.activation("tanh"), cb.activation("tanh"), cb.activation("linear")]


@pytest.mark.parametrize(
    ("initial", "options", "message"),
    [
        (imported("relu"), {"hidden": [6]}, "leave hidden out"),
        (imported("relu"), {"slope": 2}, "leave slope out"),
        (imported("relu", "softmax"), {}, "output_activation"),
        (cb.hopfield([[1, -1, 1, 1]]), {}, "feedforward chain"),
        (cb.from_weights([np.ones((4, 2))], rows="inputs"), {}, "has 2 outputs"),
    ],
)
def test_an_initial_network_that_does_not_fit_is_refused(initial, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.backprop(POINTS, POINTS[:, :3], initial=initial, epochs=1, **options)
