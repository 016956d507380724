"""Linear and Boolean associators, sequence memory, and the baselines."""

import numpy as np
import pytest
from cases import bits, every_state, random_patterns, trace_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb
from crossbar.networks.rules.associators import greville

seeds = st.integers(0, 2**32 - 1)
RNG = np.random.default_rng(0)
KEYS, VALUES = RNG.normal(size=(4, 7)), RNG.normal(size=(4, 3))


def test_lam_is_exact_for_orthonormal_keys_and_reports_crosstalk_otherwise():
    orthonormal = np.linalg.qr(KEYS.T)[0].T
    assert cb.lam(orthonormal, VALUES).training.converged
    assert_allclose(cb.recall(cb.lam(orthonormal), orthonormal).outputs, orthonormal, atol=1e-12)
    unit = KEYS / np.linalg.norm(KEYS, axis=1, keepdims=True)
    network = cb.lam(unit, VALUES)
    assert_allclose(cb.crosstalk(network), (unit @ unit.T - np.eye(4)) @ VALUES, atol=1e-12)
    assert not network.training.converged
    assert "crosstalk" in network.training.summary


def test_the_boolean_associator_recalls_from_part_of_a_key():
    keys, values = bits("110000", "011100", "000011"), bits("1001", "0101", "0010")
    network = cb.boolean(keys, values)
    assert network.training.converged
    assert_array_equal(
        cb.recall(network, bits("100000", "001100", "010000")).outputs, bits("1001", "0101", "1101")
    )


@given(seeds, st.integers(1, 8), st.integers(1, 8), st.integers(1, 8))
def test_greville_meets_the_penrose_conditions(seed, size, count, rank):
    rng = np.random.default_rng(seed)
    a = (rng.integers(-2, 3, (size, rank)) @ rng.integers(-2, 3, (rank, count))).astype(float)
    a = np.c_[a, a[:, 0] - 2 * a[:, -1], np.zeros(size)]  # always a dependent column
    p = greville(a.T, np.zeros((0, size)))
    for left, right in ((a @ p @ a, a), (p @ a @ p, p), (a @ p, (a @ p).T), (p @ a, (p @ a).T)):
        assert_allclose(left, right, atol=1e-8)


@pytest.mark.parametrize("rule", [cb.lam, cb.olam])
def test_adding_pairs_gives_what_training_on_all_gives(rule):
    keys, values = np.vstack([KEYS, KEYS[0] + KEYS[1]]), np.vstack([VALUES, [1, 2, 3]])
    grown = cb.add_pairs(rule(keys[:2], values[:2]), keys[2:], values[2:])
    assert_allclose(
        grown.connections[0].weights, rule(keys, values).connections[0].weights, atol=1e-12
    )


def test_olam_by_either_method():
    by_svd, by_greville = (
        cb.olam(KEYS, VALUES, method=m).connections[0] for m in ("svd", "greville")
    )
    assert_allclose(by_greville.weights, by_svd.weights, atol=1e-12)


@pytest.mark.parametrize("who", ["ideal", "ngspice"])
def test_a_sequence_replays_on_the_clock(who):
    frames = random_patterns(4, 40)
    trace = trace_of(who, cb.sequence(frames), cb.damage(frames[:1], 0.1))
    assert_array_equal(trace.states[0, 1:6], frames[[1, 2, 3, 0, 1]])
    assert trace.periods[0] == 4


def test_a_sequence_of_letters_needs_projection_and_can_stop():
    word = cb.letters("BERP").values > 0
    assert not cb.sequence(word).training.converged
    trace = cb.recall(cb.sequence(word, storage="projection", end="stop"), word[:1])
    assert_array_equal(trace.states[0], word[[0, 1, 2, 3, 3]])


@given(seeds)
def test_nearest_neighbour_is_the_closest_key_and_the_first_on_a_tie(seed):
    keys, probes = random_patterns(5, 6, seed), every_state(6)
    expected = keys[(probes[:, None] != keys).sum(axis=2).argmin(axis=1)]
    assert_array_equal(cb.recall(cb.nearest(keys, metric="hamming"), probes).outputs, expected)
    points = np.random.default_rng(seed).normal(size=(20, 7))
    closest = np.linalg.norm(points[:, None] - KEYS, axis=2).argmin(axis=1)
    assert_allclose(cb.recall(cb.nearest(KEYS, VALUES), points).outputs, VALUES[closest])


def test_hamming_ties_hold_in_ngspice():
    network, probes = cb.nearest(random_patterns(5, 6), metric="hamming"), every_state(6)
    assert_array_equal(trace_of("ngspice", network, probes).last, cb.recall(network, probes).last)


def test_interpolative_recall_blends_the_values_as_the_probe_blends_the_keys():
    shares = np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.1, 0.2, 0.3, 0.4]])
    trace = cb.recall(cb.interpolative(KEYS + 5, VALUES), shares @ (KEYS + 5))
    assert_allclose(trace.final("h1"), shares, atol=1e-12)
    assert_allclose(trace.outputs, shares @ VALUES, atol=1e-12)


def test_each_probes_coding_is_its_own(cli):
    network = cb.lam([[1, 1, -1, -1], [1, -1, 1, -1]], [[1.5, 2], [3, 4]])
    probes = np.array([[1, 1, 0, 0], [1, 0, -1, 0], [1, 1, -1, -1]])
    together = cb.compare(network, probes, engine="native")
    assert_allclose(together.ideal.outputs, [[6, 8], [3, 4], [6, 8]])
    assert together.notes[0].startswith("1 of the probes (1) were converted")
    for probe, output in zip(probes, together.ideal.outputs, strict=True):
        assert_allclose(cb.recall(network, [probe]).outputs[0], output)
    cb.save_network(network, "model")
    np.savetxt("probes.csv", probes, delimiter=",")
    literal = cli.json("compare model probes.csv --engine native --literal")
    assert (literal["probes"][0]["ideal"], literal["notes"]) == ([3, 4], [])
