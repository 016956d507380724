"""With only 0.1 mV of amplifier offset, the circuit follows the algorithm tick for tick."""

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, OFFSETS, THREE, bits, every_state, random_patterns
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb


def assert_follows(network, probes, engine, seed=0):
    result = cb.compare(network, probes, OFFSETS, engine=engine, seed=seed)
    assert result.circuit.engine == engine
    assert_array_equal(result.circuit.states, result.ideal.states)
    assert result.follows.all()
    return result


@pytest.mark.parametrize("order", ["random", "sequential", "subset", "synchronous"])
@pytest.mark.parametrize("binary", [False, True])
def test_all_states_of_three_neurons(engine, order, binary):
    assert_follows(cb.hopfield(THREE > 0 if binary else THREE, order=order), every_state(3), engine)


@pytest.mark.slow
def test_all_probes_of_the_bam(engine):
    result = assert_follows(cb.bam(*BIPOLAR_PAIRS), every_state(8), engine)
    assert (result.ideal.nets == 0).any(axis=(1, 2)).mean() > 0.5


def test_without_hysteresis_the_offsets_break_ties(engine):
    bare = OFFSETS.set({"neuron.hysteresis": 0})
    assert not cb.compare(cb.little(THREE), every_state(3), bare, engine=engine).follows.all()


@pytest.mark.parametrize(("rule", "size", "stored"), [(cb.little, 63, 6), (cb.hopfield, 35, 4)])
def test_noisy_probes_of_a_large_memory(engine, sample, rule, size, stored):
    patterns = random_patterns(stored, size)
    probes = cb.damage(patterns, 0.2, copies=5).values[:20]
    result = assert_follows(
        rule(patterns), probes if engine == "native" else sample(probes, 4), engine
    )
    assert (result.ideal.settling > 0).all()


@pytest.mark.parametrize("order", ["field", "subset", "random", "sequential"])
@pytest.mark.parametrize("start", ["x", "y"])
def test_the_general_bam(engine, order, start):
    x, y = BIPOLAR_PAIRS
    network = cb.bam(
        x > 0,
        y,
        order=order,
        x_threshold=np.arange(8) - 3,
        y_external=[5, -1, 0, 2, -7],
        self_weight=1,
    ).probed_at(start)
    assert_follows(network, random_patterns(4, network[start].size), engine, seed=3)


def test_a_two_cycle_is_seen_in_the_circuit(engine):
    result = assert_follows(cb.little([[1, -1]]), [[1, 1]], engine)
    assert result.circuit_outcomes[0].kind == "cycle"
    assert np.isnan(result.settling_times[0])


@pytest.mark.parametrize("binary", [False, True])
def test_continuous_recall_follows_its_equation(engine, binary):
    patterns = random_patterns(2, 12)
    network = cb.hopfield(patterns > 0 if binary else patterns, order="continuous")
    result = cb.compare(network, cb.damage(patterns, 0.1), engine=engine)
    assert result.agreement == 1
    assert_allclose(result.circuit.nets, result.ideal.nets, atol=2e-3)
    assert_allclose(result.settling_times, result.ideal.settling * 1e-6, atol=0.11e-6)


def test_olam_outside_the_range_it_was_trained_on(engine):
    rng = np.random.default_rng(0)
    keys, values = rng.normal(size=(4, 7)), rng.normal(size=(4, 3))
    result = cb.compare(cb.olam(keys, values), 30 * keys, engine=engine)
    assert_allclose(result.circuit.outputs, 30 * values, atol=1e-5)


def test_settling_time_and_margin_of_a_known_recall(engine):
    """From +++ only the middle neuron flips. The others tie, half a quantum from switching."""
    result = cb.compare(cb.hopfield(THREE, order="sequential"), [[1, 1, 1]], engine=engine)
    assert result.settling_times[0] == pytest.approx(2 * 2e-6)
    assert result.margins[0] == pytest.approx(1.2 / 2, rel=1e-4)


def test_continuous_recall_is_not_decided_by_rounding(engine):
    """Many of these probes would lie exactly between the two memories."""
    network = cb.hopfield(bits("+-+-+-", "+++---"), order="continuous")
    assert cb.compare(network, every_state(6), engine=engine).agreement == 1


def test_a_neuron_that_ends_balanced_holds_its_state_and_is_reported(engine):
    network = cb.hopfield(bits("+++", "++-"), order="continuous")  # the third has no weights
    result = cb.compare(network, bits("+++", "++-"), engine=engine)
    assert_array_equal(result.circuit.outputs, bits("+++", "++-"))
    assert "within 1 µV" in result.notes[-1]


def test_a_stuck_circuit_does_not_agree_with_a_cycle():
    deaf = cb.Hardware().set({"neuron.hysteresis": 2})
    result = cb.compare(cb.little([[1, -1]]), [[1, 1]], deaf, engine="native")
    assert (result.bit_errors[0], result.agreement) == (0, 0)
