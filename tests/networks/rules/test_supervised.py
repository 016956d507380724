"""Perceptron, Adaline, Madaline and the rules that learn by chance."""

import numpy as np
import pytest
from cases import (
    AND,
    BINARY_INPUTS,
    BIPOLAR_INPUTS,
    XOR,
    accuracy,
    clusters,
    every_state,
    weights_of,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(
    ("inputs", "dead_zone", "weights", "epochs"),
    [(BIPOLAR_INPUTS, 0, [1, 1, -1], 2), (BINARY_INPUTS, 0.2, [2, 3, -4], 10)],
)
def test_perceptron_on_and(inputs, dead_zone, weights, epochs):
    network = cb.perceptron(inputs, AND, dead_zone=dead_zone)
    assert_array_equal(weights_of(network), [weights])
    assert (len(network.training.history), network.training.converged) == (epochs, True)


def test_batch_perceptron_sums_its_corrections_and_reports_the_criterion():
    assert_array_equal(
        weights_of(cb.perceptron(BINARY_INPUTS, AND, batch=True, epochs=1)), [[0, 0, -2]]
    )
    # Those weights leave only 11 wrong, by a net input of 2.
    assert cb.perceptron(BINARY_INPUTS, AND, batch=True, epochs=2).training.history == (0, 2)


def test_perceptron_says_that_xor_is_beyond_it():
    training = cb.perceptron(BIPOLAR_INPUTS, XOR, epochs=30).training
    assert not training.converged
    assert "did not reach a clean pass by epoch 30" in training.summary


@given(seeds, st.integers(2, 4), st.booleans())
def test_perceptron_converges_on_separable_data(seed, classes, batch):
    rng = np.random.default_rng(seed)
    x, directions = rng.normal(size=(60, 4)), np.linalg.qr(rng.normal(size=(4, 4)))[0][:classes]
    scores = np.sort(x @ directions.T, axis=1)
    x = x[scores[:, -1] - scores[:, -2] > 0.3]
    labels = [f"class {k}" for k in (x @ directions.T).argmax(axis=1)]
    network = cb.perceptron(x, labels, batch=batch, epochs=5000)
    assert network.training.converged
    assert cb.recall(network, x).classes == labels


@pytest.mark.parametrize("seed", range(5))
def test_pocket_finds_the_best_line_for_xor(seed):
    for ratchet in (True, False):
        network = cb.pocket(BIPOLAR_INPUTS, XOR, ratchet=ratchet, epochs=500, seed=seed)
        assert accuracy(network, BIPOLAR_INPUTS, XOR) == 0.75
        assert not network.training.converged
    assert accuracy(cb.pocket(BIPOLAR_INPUTS, XOR, rate=0), BIPOLAR_INPUTS, XOR) == 0.5


@pytest.mark.parametrize(
    ("inputs", "weights"), [(BIPOLAR_INPUTS, [0.5, 0.5, -0.5]), (BINARY_INPUTS, [1, 1, -1.5])]
)
def test_adaline_tends_to_the_wiener_solution(inputs, weights):
    assert_allclose(weights_of(cb.wiener(inputs, AND)), [weights])
    network = cb.adaline(inputs, AND, tolerance=1e-5, epochs=10_000)
    assert network.training.converged
    assert_allclose(weights_of(network), [weights], atol=0.01)
    assert not cb.adaline(inputs, AND, rate=0, epochs=5).training.converged


def test_a_rule_that_diverges_says_so():
    with pytest.raises(cb.SimulationError, match="lower the learning rate"):
        cb.adaline(BIPOLAR_INPUTS, AND, rate=5)


def test_mri_on_xor():
    network = cb.madaline(
        BIPOLAR_INPUTS, XOR, rate=0.5, initial=[[0.05, 0.2, 0.3], [0.1, 0.2, 0.15]]
    )
    expected = [[1.3203125, -1.3390625, -1.0671875], [-1.2921875, 1.2859375, -1.0765625]]
    assert_allclose(weights_of(network, "h1"), expected, atol=1e-12)
    assert_array_equal(weights_of(network), [[0.5, 0.5, 0.5]])
    assert (len(network.training.history), network.training.converged) == (2, True)


def test_mrii_adapts_only_a_unit_in_the_band_whose_flip_helps():
    def after_one_error(biases):
        initial = np.c_[np.zeros(3), biases]
        network = cb.madaline(
            [[0.0]], [[1]], rule="mrii", hidden=3, rate=0.5, initial=initial, epochs=1
        )
        return network["h1"].bias

    assert_allclose(after_one_error([-0.3, -0.1, -0.2]), [-0.3, 0.45, -0.2])
    assert_allclose(after_one_error([-0.3, -0.4, -0.5]), [-0.3, -0.4, -0.5])


@pytest.mark.parametrize("seed", range(5))
def test_mrii_learns_xor(seed):
    network = cb.madaline(BIPOLAR_INPUTS, XOR, rule="mrii", seed=seed)
    assert accuracy(network, BIPOLAR_INPUTS, XOR) == 1
    frozen = cb.madaline(BIPOLAR_INPUTS, XOR, rule="mrii", rate=0, seed=seed, epochs=20)
    assert accuracy(frozen, BIPOLAR_INPUTS, XOR) < 1


@pytest.mark.parametrize("seed", range(3))
def test_reinforcement_learns_two_functions_from_one_reward(seed):
    x = every_state(3)
    t = np.c_[x.sum(axis=1) > 0, x[:, 0] < 0]
    assert accuracy(cb.reinforcement(x, t, seed=seed), x, t) == 1
    assert accuracy(cb.reinforcement(x, t, rate=0, epochs=5), x, t) < 0.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("activation", [None, "sign"])
def test_annealing_learns_xor_even_through_thresholds(seed, activation):
    network = cb.anneal(BIPOLAR_INPUTS, XOR, activation=activation, seed=seed)
    assert network.training.converged
    assert accuracy(network, BIPOLAR_INPUTS, XOR) == 1
    assert not cb.anneal(BIPOLAR_INPUTS, XOR, step=0, epochs=20, seed=seed).training.converged


def test_annealing_goes_uphill_only_when_warm():
    cold, warm = (cb.anneal(BIPOLAR_INPUTS, XOR, temperature=t, epochs=30) for t in (0, 1))
    assert np.diff(cold.training.history).max() <= 0 < np.diff(warm.training.history).max()


@pytest.mark.parametrize(
    "rule",
    [
        cb.perceptron,
        cb.pocket,
        cb.adaline,
        cb.wiener,
        cb.madaline,
        cb.backprop,
        cb.anneal,
        cb.reinforcement,
        cb.olam,
        cb.lam,
        cb.hebbian,
        cb.nearest,
        cb.interpolative,
    ],
)
@pytest.mark.parametrize("count", [2, 3])
def test_class_labels_work_as_targets(rule, count):
    x, labels = clusters(count)
    assert cb.recall(rule(x, labels), x).classes == list(labels)


def test_labels_may_be_whole_numbers_or_come_with_the_inputs():
    x, labels = clusters()
    numbers = np.repeat([10, 2, 7], 15)
    assert cb.wiener(x, numbers).classes == ("2", "7", "10")
    assert cb.wiener(x, numbers, read_as="values")["y"].size == 1
    labelled = cb.Patterns(x, tuple(labels))
    assert cb.compare(cb.wiener(labelled), labelled, engine="native").circuit_score.accuracy == 1
    with pytest.raises(cb.InputError, match="not trained on the label 'z'"):
        cb.compare(cb.wiener(labelled), x[:1], targets=["z"], engine="native")


def test_probes_in_the_other_coding_are_converted_and_analog_ones_are_not():
    network = cb.wiener(BIPOLAR_INPUTS, AND, output="linear")
    assert_allclose(cb.recall(network, BINARY_INPUTS).outputs.T, [[0.5, -0.5, -0.5, -1.5]])
    assert_allclose(cb.recall(network, [[0.5, 0]]).outputs, [[-0.25]])


def test_whole_numbers_that_look_like_measurements_are_not_taken_for_classes():
    celsius, fahrenheit = [[0], [10], [20], [30]], [32, 50, 68, 86]
    for rule in (cb.wiener, cb.interpolative):
        with pytest.raises(cb.InputError, match="`read_as='values'`"):
            rule(celsius, fahrenheit)
        assert_allclose(cb.recall(rule(celsius, fahrenheit, read_as="values"), [[5]]).outputs, 41)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("rule", "targets"), [(cb.reinforcement, AND), (cb.madaline, XOR), (cb.backprop, XOR)]
)
def test_the_defaults_learn_from_binary_inputs(rule, targets, seed):
    training = rule(BINARY_INPUTS, targets > 0, seed=seed).training
    assert training.converged
    assert "4 of 4 examples come out right" in training.summary


@pytest.mark.parametrize("rule", [cb.adaline, cb.backprop])
def test_the_defaults_learn_from_inputs_in_unlike_units(rule):
    x, labels = clusters()
    x = x * [1e-3, 2e-3] + [5, 2000]
    assert cb.recall(rule(x, labels), x).classes == list(labels)
