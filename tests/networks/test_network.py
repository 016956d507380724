"""Topology, and what a Network refuses."""

import pickle

import networkx as nx
import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, THREE, random_patterns
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

A, B, C = (cb.Field(name, 1) for name in "abc")


def links(*pairs):
    return [cb.Connection(source, target, [[2.0]]) for source, target in pairs]


def test_the_order_of_evaluation_comes_from_the_graph():
    network = cb.Network([A, C, B], links("ac", "bc", "ab"), output="c")
    assert [field.name for field in network.updating] == ["b", "c"]
    assert_array_equal(cb.recall(network, [[1.0]]).outputs, [[6]])


def test_a_network_cannot_be_changed_but_can_be_sent():
    weights = np.ones((1, 1))
    network = cb.Network([A, B], [cb.Connection("a", "b", weights)])
    weights[:] = 5
    assert_array_equal(cb.recall(network, [[1.0]]).outputs, [[1]])
    assert nx.is_frozen(network.graph)
    with pytest.raises(ValueError, match="read-only"):
        network.connections[0].weights[:] = 0
    assert_array_equal(cb.recall(pickle.loads(pickle.dumps(network)), [[3.0]]).outputs, [[3]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cb.Network([A, B], links("ab", "ba")), "needs a Clocked or Continuous"),
        (lambda: cb.Network([A, B, C], links("ab")), "from 'a' to 'c'"),
        (lambda: cb.Network([A, B], links("ab", "ab")), "two connections"),
        (lambda: cb.Network([A, B], links("az")), "unknown field 'z'"),
        (lambda: cb.Network([A, cb.Field("b", 3)], links("ab")), r"\(3, 1\)"),
        (lambda: cb.hopfield([[1, 0, -1]]), "column 2 is 0 but row 1, column 3 is -1"),
        (lambda: cb.hopfield([[1, 0.5]]), "column 2 is 0.5"),
        (lambda: cb.hopfield([[1, np.nan]]), "finite"),
        (lambda: cb.hopfield([[1, 1], [1]]), "regular array"),
        (lambda: cb.hopfield(THREE, threshold=[1, 2]), "3 neurons but 2 threshold"),
        (lambda: cb.hopfield(THREE, order="randm"), "did you mean 'random'"),
        (lambda: cb.hopfield(np.ones((1, 10**6))), "1 to 16384 neurons"),
        (lambda: cb.bam(THREE, THREE[:1]), "2 rows in the inputs but 1"),
        (lambda: cb.recall(cb.bam(*BIPOLAR_PAIRS), np.ones((1, 5))), "field 'y'"),
        (lambda: cb.recall(cb.hopfield(THREE), THREE, seed=-1), "seed"),
        (lambda: cb.transition_diagram(cb.little(np.ones((1, 17)))), "at most 16"),
        (lambda: cb.energy(cb.olam(THREE, THREE), np.ones(6)), "symmetric feedback"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(cb.InputError, match=message):
        build()


def test_damage_flips_an_exact_number_of_bits_and_keeps_the_coding():
    clean = random_patterns(3, 40) > 0
    probes = cb.damage(clean, 0.1, copies=2, seed=4).values
    assert_array_equal((probes != clean.repeat(2, axis=0)).sum(axis=1), 4)
    assert set(probes.ravel()) == {0, 1}
    assert_array_equal(probes, cb.damage(clean, 0.1, copies=2, seed=4))


def test_olam_is_the_pseudo_inverse():
    rng = np.random.default_rng(0)
    keys, values = rng.normal(size=(4, 7)), rng.normal(size=(4, 3))
    network = cb.olam(keys, values)
    assert_allclose(network.connections[0].weights, values.T @ np.linalg.pinv(keys.T), atol=1e-12)
    assert_allclose(cb.recall(network, keys).outputs, values, atol=1e-12)
    assert_array_equal(
        cb.recall(cb.olam(keys, values > 0, output="threshold"), keys).outputs, values > 0
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.compare("model.npz", [[1]]), "a str is not a network"),
        (lambda: cb.hopfield("patterns.csv"), "read_patterns"),
        (lambda: cb.Hardware(wire={"r_row": -1}), "wire.r_row = -1: must be"),
        (lambda: cb.show(3), "no report for"),
    ],
)
def test_the_wrong_kind_of_argument(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


def test_a_loop_that_overflows_in_the_middle_of_a_sweep_is_an_error():
    rng = np.random.default_rng(0)
    network = cb.hardwired(rng.normal(size=(30, 30)) ** 9, activation="linear")
    with pytest.raises(cb.SimulationError, match="grows without bound"):
        cb.program(network, samples=rng.uniform(-1, 1, (2, 30)))
