"""A continuous loop is judged by its operating point and its poles, and not by its speed."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_models import OPAMP, with_models

import crossbar as cb
from crossbar.lab.views import recall_view

TAU = 1e-6


def loop(weights, duration=20, activation="linear", external=0):
    peak = 2 if activation == "linear" else None
    field = cb.Field("x", len(weights), cb.activation(activation), external=external, peak=peak)
    return cb.Network([field], [cb.Connection("x", "x", weights)], cb.Continuous(duration=duration))


def relaxation(slowest, duration=20):
    """dx/dt = b − Ax, which ends at (1.5, 0.5). A has the eigenvalue `slowest`."""
    matrix = np.array([[1, 1 - slowest], [1 - slowest, 1]])
    return loop(np.eye(2) - matrix, duration, external=matrix @ [1.5, 0.5])


def ringing(duration):
    """Its poles are −0.5 ± 3j. A lag of τ / 10 in the amplifiers moves them across the axis."""
    return loop([[0.5, -3], [3, 0.5]], duration, "tanh", external=0.1)


SLOW_AMPLIFIERS = cb.Hardware().set({"amplifier.bandwidth": 5e6})


def frequency_of(times, signal):
    """Hz, from the last half of a waveform."""
    late = times > times[-1] / 2
    rising = np.flatnonzero(np.diff(1 * (signal[late] > signal[late].mean())) > 0)
    return (len(rising) - 1) / np.ptp(times[late][rising])


def test_a_slow_mode_is_on_its_way(engine):
    result = cb.compare(relaxation(8e-4), [[0, 0]], engine=engine)
    assert_allclose(result.circuit.outputs, [[1.008, 0.992]], atol=1e-3)
    for trace in (result.ideal, result.circuit):
        (ending,) = trace.endings
        assert (cb.outcomes(trace)[0].kind, ending.kind) == ("not settled", "moving")
        assert_allclose(ending.operating_point, [1.5, 0.5], atol=1e-4)
        assert ending.time_constant == pytest.approx(1250, rel=1e-2)
    assert np.isnan(result.settling_times).all()
    assert "towards the outputs (1.5, 0.5), with a time constant of 1.25 ms" in result.notes[-1]
    row = json.loads(json.dumps(result.to_dict(), allow_nan=False))["probes"][0]["circuit_ending"]
    assert row["time_constant"] == pytest.approx(1250 * TAU, rel=1e-2)
    assert_allclose(row["outputs"], [1.5, 0.5], atol=1e-4)


def test_the_duration_that_is_advised_is_enough():
    needed = cb.recall(relaxation(0.01), [[0, 0]]).endings[0].duration
    kinds = [
        cb.recall(relaxation(0.01, share * needed), [[0, 0]]).endings[0].kind for share in (0.8, 1)
    ]
    assert kinds == ["moving", "settled"]


@pytest.mark.parametrize("seed", range(12))
def test_a_linear_loop_is_judged_as_its_matrix_says(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(4, 4))
    rightmost = rng.choice([-2, -0.1, -1e-3, -1e-7, 0.05])
    weights += (1 + rightmost - np.linalg.eigvals(weights).real.max()) * np.eye(4)
    external = rng.normal(size=4)
    (ending,) = cb.recall(loop(weights, external=external), rng.normal(size=(1, 4))).endings
    expected = {-2: "settled", 0.05: "unstable"}.get(rightmost, "moving")
    assert ending.kind == expected
    if expected != "settled":
        assert ending.pole.real == pytest.approx(rightmost, rel=1e-4)
    exact = np.linalg.solve(np.eye(4) - weights, external)
    assert_allclose(ending.operating_point, exact, atol=1e-3 * np.abs(exact).max())


def test_an_integrator_that_holds_its_value_has_settled():
    result = cb.compare(loop(np.eye(2)), [[1, 0.5]], engine="native")
    assert [trace.endings[0].kind for _, trace, _ in result.sides] == ["settled", "settled"]
    assert (result.agreement, result.notes) == (1, [])


def test_a_loop_that_lingers_by_a_saddle_goes_on_to_its_own_side():
    rivals = [[0, -1.1], [-1.1, 0]]
    probes = [[0.5, 0.5001], [0.5001, 0.5], [0.5, 0.5]]
    first, second, tied = cb.recall(loop(rivals, activation="tanh"), probes).endings
    long_run = cb.recall(loop(rivals, 500, "tanh"), probes[:2]).outputs
    assert_allclose([first.operating_point, second.operating_point], long_run, atol=1e-6)
    assert (first.kind, tied.kind, tied.frequency) == ("moving", "unstable", 0)


def test_an_oscillation_is_named_with_its_frequency(engine):
    result = cb.compare(ringing(30), [[0.2, 0]], SLOW_AMPLIFIERS, engine=engine)
    assert [each[0].kind for each in (result.ideal_outcomes, result.circuit_outcomes)] == [
        "settled",
        "unstable",
    ]
    waves = result.waveforms()
    hertz = result.circuit.endings[0].frequency / TAU
    assert hertz == pytest.approx(frequency_of(waves.time, waves.state[:, 0]), rel=0.02)
    note = result.notes[-1]
    assert "oscillates at" in note
    assert "raise neuron.tau to" in note
    assert note in recall_view(result, None, case="", label=None)["verdict"]
    assert pickle.loads(pickle.dumps(result)).circuit.take([0]).unstable.all()


def test_each_cure_makes_ngspice_settle():
    short = cb.compare(ringing(1), [[0.2, 0]], SLOW_AMPLIFIERS, engine="native")
    cures = short.circuit.endings[0].cures
    assert set(cures) == {"neuron.tau", "amplifier.bandwidth"}
    for key, value in cures.items():
        cured = cb.compare(ringing(40), [[0.2, 0]], SLOW_AMPLIFIERS.set({key: value}))
        assert np.ptp(cured.circuit.states[0, -20:], axis=0).max() < 1e-4
        assert cured.agreement == 1


def test_an_unstable_circuit_is_wrong_even_while_its_outputs_look_right():
    network = ringing(1)
    probes = cb.recall(ringing(50), [[0, 0]]).nets[:, -1]
    targets = cb.recall(network, probes).outputs
    result = cb.compare(network, probes, SLOW_AMPLIFIERS, engine="native", targets=targets)
    assert (result.bit_errors[0], result.agreement, result.circuit_score.accuracy) == (0, 0, 0)


def test_a_circuit_that_is_about_to_settle_on_the_answer_agrees():
    weaker = cb.Hardware().set({"cell.temperature": 301, "cell.tempco": 1.5})
    sign = loop([[2.8]], activation="sign").with_schedule(cb.Continuous(gain=1, duration=10))
    result = cb.compare(sign, [[1]], weaker, engine="native")
    assert [trace.endings[0].kind for _, trace, _ in result.sides] == ["settled", "moving"]
    assert result.agreement == 1


def test_an_oscillator_is_unstable_on_any_hardware():
    result = cb.compare(loop([[1, -1], [1, 1]], 5), [[1, 0]], engine="native")
    assert result.ideal.endings[0].frequency == pytest.approx(1 / (2 * np.pi), rel=1e-3)
    assert "on any hardware: it oscillates at 159 kHz" in result.notes[0]
    assert result.agreement == 1


def test_nonlinear_cells_have_their_own_operating_point():
    hardware = cb.Hardware().set({"cell.v0": 0.5})
    short, long = (
        cb.compare(loop([[0.9]], duration, external=0.1), [[0.2]], hardware)
        for duration in (5, 200)
    )
    assert abs(long.circuit.outputs[0, 0] - 1) > 0.05
    assert_allclose(short.circuit.at_operating_point.outputs, long.circuit.outputs, atol=1e-4)


@pytest.mark.parametrize(
    ("network", "kind"),
    [
        (relaxation(1), "settled"),
        (relaxation(8e-4), "moving"),
        (loop([[0.9, -3], [3, 0.9]]), "moving"),
        (loop([[1, -3], [3, 1]]), "unstable"),
    ],
)
def test_a_recall_with_no_equations_is_judged_by_its_waveform(network, kind):
    trace = cb.recall(network, [[0.5, 0]])
    (exact,) = trace.endings
    (estimate,) = replace(trace, judge=None).endings
    assert (exact.kind, estimate.kind, estimate.estimated) == (kind, kind, True)
    assert_allclose(estimate.operating_point, exact.operating_point, atol=0.02)
    if kind == "moving":
        assert estimate.time_constant == pytest.approx(exact.time_constant, rel=0.2)
    if kind == "unstable":
        assert estimate.frequency == pytest.approx(3 / (2 * np.pi), rel=0.01)


def test_an_oscillation_through_a_users_opamp_is_found_in_its_waveform():
    hardware = with_models(OPAMP, {"neuron.tau": 1e-5})
    result = cb.compare(ringing(60), [[0.2, 0]], hardware)
    (ending,) = result.circuit.endings
    assert (ending.kind, ending.estimated, result.agreement) == ("unstable", True, 0)
    waves = result.waveforms()
    hertz = frequency_of(waves.time, waves.state[:, 0])
    assert ending.frequency / 1e-5 == pytest.approx(hertz, rel=0.03)
    assert any("judged from its waveform" in note for note in result.notes)


def test_looking_ahead_has_a_time_limit():
    chip = cb.program(relaxation(8e-4))
    stimulus = cb.recall(chip.network, [[0, 0]]).stimulus
    with pytest.raises(cb.SimulationError, match="where it leads took over 1e-09 s"):
        cb.Native(timeout=1e-9).recall(chip, stimulus)


def test_an_oscillation_with_sharp_edges_is_unstable():
    rng = np.random.default_rng(0)
    weights = rng.uniform(-20, 20, (5, 5))
    probe = rng.uniform(-1, 1, (1, 5))
    (ending,) = cb.recall(loop(weights, activation="tanh"), probe).endings
    assert ending.kind == "unstable"
    assert ending.frequency > 0


def test_a_runaway_that_overflows_is_named():
    with pytest.raises(cb.SimulationError, match="unstable: its states grow without bound"):
        cb.recall(loop([[40]]), [[1]])


def test_the_advised_duration_leaves_the_chip_as_it_was():
    weights = [[0, -0.95, -0.5], [-0.95, 0, -0.5], [-0.5, -0.5, 0]]
    short, long = (
        cb.compare(loop(weights, duration, "relu", [1, 0.99, 0.2]), [[0, 0, 0]], "realistic")
        for duration in (3, 220)
    )
    (ending,) = short.circuit.endings
    assert ending.kind == "moving"
    assert_allclose(ending.operating_point, long.circuit.outputs[0], atol=1e-3)
