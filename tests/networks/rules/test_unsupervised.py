"""The Hebbian family, competitive learning and the Boltzmann machine.

Each is shown to learn what it is known for, and not to with a rate of 0.
"""

import numpy as np
import pytest
from cases import (
    AND,
    BIPOLAR_INPUTS,
    XOR,
    accuracy,
    bits,
    clusters,
    every_state,
    trace_of,
    weights_of,
)
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

RNG = np.random.default_rng(0)
STEPS = np.arange(200)
NOISE = RNG.normal(size=(200, 2))


def pulses(phase):
    return (phase == STEPS % 20).astype(float)


def learnt(law, a, b, **options):
    network = cb.hebbian(
        a, np.c_[b], law=law, output="linear", bias=False, read_as="values", **options
    )
    return weights_of(network)[0, :-1]


def hebb_learns_and(**off):
    return np.array_equal(
        weights_of(cb.hebbian(BIPOLAR_INPUTS, AND, bias=True, **off)), [[2, 2, -2]]
    )


def error_correction_removes_crosstalk(**off):
    return np.allclose(
        learnt("error-correction", [[1, 1], [1, 0.5]], [1, -1], **off), [-3, 4], atol=0.05
    )


def covariance_ignores_a_large_mean(**off):
    w = learnt("covariance", NOISE + np.array([0, 10]), NOISE[:, 0] + 10, **off)
    return w[0] > 4 * abs(w[1])


def sutton_barto_credits_the_stimulus_that_comes_first(**off):
    w = learnt("sutton-barto", np.c_[pulses(8), pulses(11)], pulses(10), memory=0.5, **off)
    return w[0] > 0 > w[1]


def klopf_credits_a_change_and_not_a_constant(**off):
    w = learnt("klopf", np.c_[pulses(5), np.ones(200)], pulses(5), **off)
    return w[0] > 0 == w[1]


def cheung_omidvar_multiplies_weights_by_the_outputs_rise(**off):
    w = learnt("cheung-omidvar", np.c_[pulses(5), pulses(6), pulses(15)], pulses(5), **off)
    return np.allclose(w, [1.1**10, 0.9**10, 1])


def passive_decay_settles_at_the_correlation(**off):
    return np.allclose(
        learnt("passive-decay", NOISE, 3 * NOISE[:, 0], **off),
        3 * NOISE[:, 0] @ NOISE / 200,
        atol=0.05,
    )


def signal_hebbian_saturates(**off):
    return np.allclose(learnt("signal", [[50, -50]], [70.5], **off), [1, -1], atol=0.01)


def differential_hebbian_sees_concomitant_change(**off):
    wave = np.sin(STEPS)
    w = learnt("differential", np.c_[wave, -wave, np.ones(200)], wave, **off)
    return w[0] > 0.1 and w[1] < -0.1 and w[2] == 0


def competitive_finds_the_centres_of_clusters(**off):
    x, labels = clusters()
    network = cb.competitive(x, **off)
    spread = np.mean([x[labels == name].var(axis=0).sum() for name in "abc"])
    pairs = set(zip(cb.recall(network, x).classes, labels, strict=True))
    return len(pairs) == 3 and network.training.history[-1] < 1.1 * spread


def cooperation_orders_the_units_along_a_line(**off):
    x = np.linspace(-1, 1, 60)[:, None]
    steps = np.diff(weights_of(cb.competitive(x, units=8, neighbours=1, **off))[:, 0])
    return abs(np.sign(steps).sum()) == 7


def boltzmann_learns_xor_with_hidden_units(**off):
    network = cb.boltzmann(BIPOLAR_INPUTS, XOR, **off)
    return accuracy(network, np.tile(BIPOLAR_INPUTS, (50, 1)), np.tile(XOR, (50, 1))) > 0.95


def boltzmann_learns_a_distribution(**off):
    network = cb.boltzmann(bits("110", "110", "110", "011"), hidden=1, tolerance=0.02, **off)
    warm = cb.Clocked(sweeps=300, noise=0.5, final_noise=0.5, noise_shape="logistic")
    samples = cb.recall(network.with_schedule(warm), every_state(3).repeat(100, axis=0)).outputs
    shares = [(samples == state).all(axis=1).mean() for state in bits("110", "011")]
    return np.allclose(shares, [0.75, 0.25], atol=0.1)


@pytest.mark.parametrize(
    "claim",
    [
        hebb_learns_and,
        error_correction_removes_crosstalk,
        covariance_ignores_a_large_mean,
        sutton_barto_credits_the_stimulus_that_comes_first,
        klopf_credits_a_change_and_not_a_constant,
        cheung_omidvar_multiplies_weights_by_the_outputs_rise,
        passive_decay_settles_at_the_correlation,
        signal_hebbian_saturates,
        differential_hebbian_sees_concomitant_change,
        competitive_finds_the_centres_of_clusters,
        cooperation_orders_the_units_along_a_line,
        boltzmann_learns_xor_with_hidden_units,
        boltzmann_learns_a_distribution,
    ],
)
def test_it_learns_and_only_by_its_updates(claim):
    assert claim()
    assert not claim(rate=0)


@pytest.mark.parametrize("who", ["ideal", "ngspice"])
def test_lateral_inhibition_leaves_the_strongest_unit_on(who):
    x, _ = clusters(4)
    network = cb.competitive(x, units=4)
    drive = np.c_[x[::15], np.ones(4)] @ weights_of(network).T
    assert_allclose(
        trace_of(who, network, x[::15]).outputs, np.eye(4)[drive.argmax(axis=1)], atol=1e-6
    )


def test_cooperation_leaves_one_bump_that_follows_the_input():
    x = np.linspace(-1, 1, 60)[:, None]
    on = cb.recall(cb.competitive(x, units=8, neighbours=1), [[-0.9], [0.05], [0.9]]).outputs > 0.5
    assert_array_equal(on.sum(axis=1), 2)
    assert_array_equal((on[:, 1:] & on[:, :-1]).sum(axis=1), 1)
    assert abs(np.sign(np.diff(on.argmax(axis=1))).sum()) == 2


@pytest.mark.parametrize("who", ["ideal", "native", "ngspice"])
def test_logistic_noise_at_a_comparator_gives_boltzmann_odds(who):
    field = cb.Field("s", 4, cb.activation("sign"), external=1.0)
    schedule = cb.Clocked("synchronous", 250, noise=1, final_noise=1, noise_shape="logistic")
    network = cb.Network([field], [cb.Connection("s", "s", np.zeros((4, 4)))], schedule)
    on = trace_of(who, network, np.ones((1, 4))).states[:, 1:] > 0
    assert on.mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=3 * np.sqrt(0.2 / 1000))
