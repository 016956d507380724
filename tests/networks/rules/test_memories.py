"""Worked values of Hopfield, Little and BAM: ideal, and on the circuit in both engines."""

from dataclasses import replace

import numpy as np
import pytest
from cases import BINARY_PAIRS, BIPOLAR_PAIRS, THREE, bits, every_state, random_patterns, trace_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

everyone = pytest.mark.parametrize("who", ["ideal", "native", "ngspice"])
seeds = st.integers(0, 2**32 - 1)
GOES_TO = dict.fromkeys(["+++", "+--", "--+"], "+-+") | dict.fromkeys(["---", "-++", "++-"], "-+-")


def test_three_neuron_weights():
    expected = np.array([[0, -2, 2], [-2, 0, -2], [2, -2, 0]]) / 3
    assert_allclose(cb.hopfield(THREE).connections[0].weights, expected)


def test_three_neuron_transition_diagram():
    diagram = cb.transition_diagram(cb.hopfield(THREE))
    assert len(diagram) == 8
    for state in diagram:
        steps = {target: edge["probability"] for target, edge in diagram[state].items()}
        stored = state not in GOES_TO
        assert steps == pytest.approx(
            {state: 1} if stored else {state: 2 / 3, GOES_TO[state]: 1 / 3}
        )
        assert diagram.nodes[state]["energy"] == pytest.approx(-2 if stored else 2 / 3)
    synchronous = cb.transition_diagram(cb.little(THREE))
    assert set(synchronous.edges) == {(state, GOES_TO.get(state, state)) for state in diagram}


@everyone
def test_one_asynchronous_step_moves_one_neuron_in_three(who):
    """Each neuron gets the first tick in turn, which gives the diagram's probabilities."""
    network, probes, moved = cb.hopfield(THREE), bits(*GOES_TO), {}
    for seed in range(20):
        first = int(cb.recall(network, probes, seed=seed).stimulus.update_ticks[0].argmin())
        if first not in moved:
            trace = trace_of(who, network, probes, seed)
            moved[first] = np.array([trace.timeline(p)[1][1] for p in range(6)])
            assert_allclose(
                [cb.energy_curve(trace, p)[1][[0, -1]] for p in range(6)], [[2 / 3, -2]] * 6
            )
    after = np.array(list(moved.values()))
    assert_array_equal((after == probes).all(axis=2).sum(axis=0), 2)
    assert_array_equal((after == bits(*GOES_TO.values())).all(axis=2).sum(axis=0), 1)


@everyone
def test_one_synchronous_step_reaches_the_memories(who):
    trace = trace_of(who, cb.little(THREE), bits(*GOES_TO, "+-+", "-+-"))
    assert_array_equal(trace.states[:, 1], bits(*GOES_TO.values(), "+-+", "-+-"))
    assert_array_equal(trace.settling, [1] * 6 + [0] * 2)


@pytest.mark.parametrize(("load", "error"), [(0.105, 0.001), (0.138, 0.0036), (0.185, 0.01)])
def test_one_step_bit_error(load, error):
    patterns = random_patterns(round(load * 1500), 1500)
    after = cb.recall(cb.little(patterns, sweeps=1), patterns).outputs
    assert (after != patterns).mean() == pytest.approx(error, rel=0.2)


def test_retrieval_collapses_near_the_capacity():
    def overlap(load):
        patterns = random_patterns(round(load * 1000), 1000)
        return (cb.recall(cb.hopfield(patterns), patterns[:20]).outputs * patterns[:20]).mean()

    assert overlap(0.11) > 0.98
    assert overlap(0.2) < 0.5


def first_sweep(trace):
    """R and S, the first net inputs of y and of x."""
    return (trace.nets[:, 0, trace.network.spans[name]] for name in "yx")


@everyone
def test_bipolar_bam(who):
    network = cb.bam(*BIPOLAR_PAIRS)
    trace = trace_of(who, network, bits("-+----++", "--+-++++"))
    r, s = first_sweep(trace)
    assert_allclose(r, [[8, 8, 4, -4, -8], [4, 4, -8, 8, -4]], atol=0.02)
    assert_allclose(s, [[4, 4, -6, -6, -4, -4, 6, 6], [-4, -4, -6, -6, 4, 4, 6, 6]], atol=0.02)
    assert_array_equal(trace.final("x"), bits("++----++", "----++++"))
    assert_array_equal(trace.outputs, bits("+++--", "++-+-"))
    assert_array_equal(cb.energy(network, trace.states[:, -1]), [-40, -40])
    assert [str(each) for each in cb.outcomes(trace)] == ["stored #1", "inverse #2"]


@everyone
def test_binary_bam(who):
    network = cb.bam(*BINARY_PAIRS)
    trace = trace_of(who, network, bits("101010", "111000", "011000", "000110"))
    r, _ = first_sweep(trace)
    assert_allclose(r[:3], [[4, 2, -2, -4], [4, -2, 2, -4], [2, -2, 2, -2]], atol=0.02)
    assert_array_equal(trace.final("x"), bits("101010", "111000", "111000", "000111"))
    assert_array_equal(trace.outputs, bits("1100", "1010", "1010", "0101"))
    assert_array_equal(cb.energy(network, trace.states[:, -1]), -6)
    assert_array_equal(cb.energy_curve(trace, 2)[1][1:3], [-4, -6])


@everyone
def test_bam_recalls_from_either_side(who):
    x, y = BIPOLAR_PAIRS
    assert_array_equal(trace_of(who, cb.bam(x, y).probed_at("y"), y).outputs, x)


def test_bam_with_the_old_y_can_oscillate_for_ever():
    network = cb.bam(*BIPOLAR_PAIRS).with_schedule(cb.Clocked("synchronous"))
    assert "cycle" in {each.kind for each in cb.outcomes(cb.recall(network, every_state(8)))}
    with pytest.raises(cb.InputError, match="both sides at once"):
        cb.program(network)


def test_bam_pairs_add_one_at_a_time():
    x, y = BIPOLAR_PAIRS
    grown = cb.add_pairs(cb.bam(x[:1], y[:1]), x[1:], y[1:])
    assert_array_equal(grown.connections[0].weights, y.T @ x)
    assert [str(each) for each in cb.outcomes(cb.recall(grown, x))] == ["stored #1", "stored #2"]
    with pytest.raises(cb.InputError, match="only hebb"):
        cb.add_pairs(cb.bam(x, y, storage="projection"), x, y)


def test_boolean_bam():
    weights = cb.bam(*BINARY_PAIRS, storage="boolean").connections[0].weights
    assert_array_equal(weights, bits("111010", "101010", "111000", "000000"))


def test_projection_stores_letters_that_defeat_hebb():
    letters = cb.letters("BDEFPR")
    assert not cb.hopfield(letters).training.converged
    network = cb.hopfield(letters, storage="projection")
    expected = letters.values.T @ np.linalg.pinv(letters.values.T)
    assert_allclose(
        network.connections[0].weights, expected - np.diag(np.diag(expected)), atol=1e-12
    )
    assert [each.label for each in cb.outcomes(cb.recall(network, letters))] == list("BDEFPR")


def test_bam_projection_is_the_least_squares_fit_of_both_directions():
    x, y = random_patterns(4, 9), random_patterns(4, 6, seed=1)
    system = np.vstack([np.kron(np.eye(6), x), np.kron(y, np.eye(9))])
    expected = np.linalg.lstsq(system, np.r_[y.T.ravel(), x.ravel()])[0].reshape(6, 9)
    assert_allclose(cb.bam(x, y, storage="projection").connections[0].weights, expected, atol=1e-10)


def test_every_kind_of_outcome():
    patterns = random_patterns(3, 101)
    probes = [patterns[1], -patterns[2], np.sign(patterns.sum(axis=0))]
    found = cb.outcomes(cb.recall(cb.hopfield(patterns), probes))
    assert [str(each) for each in found] == ["stored #2", "inverse #3", "spurious"]
    assert cb.outcomes(cb.recall(cb.little(bits("+-")), bits("++")))[0].kind == "cycle"
    assert cb.outcomes(cb.recall(cb.little(THREE, sweeps=1), bits("+++")))[0].kind == "not settled"


def test_thresholds_and_external_inputs_pull_opposite_ways():
    assert_array_equal(cb.recall(cb.hopfield(THREE, threshold=2), THREE).outputs, -1)
    assert_array_equal(cb.recall(cb.hopfield(THREE, external=2), THREE).outputs, 1)
    network = cb.hopfield(THREE, threshold=[1, 2, 4])
    assert cb.energy(network, THREE[0]) == pytest.approx(-2 + 1 - 2 + 4)


@given(seeds, st.sampled_from(["random", "sequential", "subset", "synchronous"]))
def test_binary_patterns_recall_as_bipolar_ones(seed, order):
    patterns, probes = random_patterns(3, 9, seed), random_patterns(10, 9, seed + 1)
    bipolar = cb.recall(cb.hopfield(patterns, order=order), probes, seed=seed)
    binary = cb.recall(cb.hopfield(patterns > 0, order=order), probes, seed=seed)
    assert_array_equal(binary.states, bipolar.states > 0)


@given(seeds, st.integers(2, 12), st.sampled_from(["random", "sequential"]))
def test_recall_is_the_textbook_loop_in_exact_integers(seed, size, order):
    patterns, probe = random_patterns(4, size, seed).astype(int), random_patterns(1, size, seed + 1)
    weights = patterns.T @ patterns - 4 * np.eye(size, dtype=int)
    trace = cb.recall(cb.hopfield(patterns, order=order), probe, seed=seed)
    state, ticks = probe[0].astype(int), trace.timeline(0)[1][1:]
    for neuron, reported in zip(
        np.argsort(trace.stimulus.update_ticks).ravel(), ticks, strict=False
    ):
        state[neuron] = np.sign(weights[neuron] @ state) or state[neuron]
        assert_array_equal(reported, state)


def assert_energy_never_rises(trace, slack=1e-9):
    for probe in range(len(trace.steps)):
        assert np.diff(cb.energy_curve(trace, probe)[1]).max() <= slack


@given(seeds, st.sampled_from(["hebb", "projection"]), st.booleans())
def test_hopfield_settles_and_its_energy_never_rises(seed, storage, binary):
    patterns, bias = random_patterns(4, 11, seed), np.random.default_rng(seed).normal(0, 0.3, 11)
    network = cb.hopfield(patterns > 0 if binary else patterns, storage=storage, threshold=bias)
    trace = cb.recall(network, random_patterns(4, 11, seed + 1), seed=seed)
    assert_array_equal(trace.periods, 1)
    assert_energy_never_rises(trace)


@given(seeds, st.sampled_from(["field", "subset", "random", "sequential"]), st.booleans())
def test_bam_settles_and_its_energy_never_rises(seed, order, binary):
    x, y, rng = (
        random_patterns(3, 7, seed),
        random_patterns(3, 4, seed + 1),
        np.random.default_rng(seed),
    )
    pairs = (x > 0, y > 0) if binary else (x, y)
    plain = cb.bam(*pairs, order=order)
    general = cb.bam(
        *pairs,
        order=order,
        x_threshold=rng.integers(-2, 3, 7),
        y_external=rng.normal(size=4),
        self_weight=rng.integers(3),
    )
    for network in (general, plain):
        trace = cb.recall(network, random_patterns(4, 7, seed + 2), seed=seed)
        assert_array_equal(trace.periods, 1)
        assert_energy_never_rises(trace)
    assert cb.energy(plain, trace.states).min() >= -np.abs(y.T @ x).sum()


@given(seeds, st.integers(1, 8))
def test_little_ends_in_a_fixed_point_or_a_two_cycle(seed, stored):
    network = cb.little(random_patterns(stored, 10, seed))
    assert set(cb.recall(network, random_patterns(30, 10, seed + 1)).periods) <= {1, 2}


@pytest.mark.parametrize("binary", [False, True])
def test_continuous_recall_descends_its_energy(binary):
    patterns = random_patterns(2, 20)
    patterns = patterns > 0 if binary else patterns
    trace = cb.recall(cb.hopfield(patterns, order="continuous"), cb.damage(patterns, 0.15))
    assert_array_equal(trace.outputs, patterns)
    assert_array_equal(trace.periods, 1)
    assert_energy_never_rises(trace, 1e-7)


def test_a_lone_continuous_neuron_relaxes_exponentially():
    lone = cb.Network(
        [cb.Field("u", 1, external=2)], [cb.Connection("u", "u", [[0.5]])], cb.Continuous()
    )
    times, states = cb.recall(lone, [[1.0]]).timeline(0)
    assert_allclose(states[:, 0], 4 - 3 * np.exp(-times / 2), atol=1e-7)
    brief = replace(lone, schedule=cb.Continuous(duration=2))
    assert cb.outcomes(cb.recall(brief, [[1.0]]))[0].kind == "not settled"


@pytest.mark.parametrize("count", [2, 200])
def test_leaping_over_idle_ticks_is_one_neuron_at_a_time(count):
    network, probes = cb.hopfield(random_patterns(5, 31)), random_patterns(count, 31, seed=1)
    trace, weights = cb.recall(network, probes), np.rint(31 * network.connections[0].weights)
    for neuron in np.argsort(trace.stimulus.update_ticks[0]):
        net = probes @ weights[neuron]
        np.testing.assert_allclose(31 * trace.nets[:, 0, neuron], net, atol=1e-9)
        probes[:, neuron] = np.where(net, np.sign(net), probes[:, neuron])
    np.testing.assert_array_equal(trace.states[:, 1], probes)


def test_a_projection_with_too_many_patterns_says_that_it_corrects_nothing():
    full = cb.hopfield(cb.alphabet(), storage="projection")
    assert "35 neurons have no weights" in full.training.summary
