"""A recall agrees only if the whole answer is there: in a loop that lives, and in both fields."""

from dataclasses import replace

import numpy as np
import pytest
from cases import THREE, plain_ngspice
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

import crossbar as cb
from crossbar.engines.native.engine import Native
from crossbar.lab.views import recall_view

LETTERS = cb.letters("TEXO")
BAM = cb.bam(LETTERS, hadamard(8)[[4, 2, 1, 3]], storage="projection")
CONTINUOUS = cb.hopfield(THREE, order="continuous")


def wires(ohms):
    return cb.Hardware().set({"wire.r_row": ohms, "wire.r_col": ohms})


def test_a_loop_that_has_died_is_not_its_probe(engine, tmp_path):
    result = cb.compare(CONTINUOUS, THREE, wires(1e5), engine=engine, targets=THREE)
    assert [each.kind for each in result.ideal_outcomes] == ["stored", "stored"]
    assert [each.kind for each in result.circuit_outcomes] == ["died", "died"]
    assert (result.agreement, result.circuit_score.accuracy) == (0, 0)
    assert "died away" in result.notes[-1]
    assert "died away" in recall_view(result, None, case="", label=None)["verdict"]
    printed = plain_ngspice(cb.netlist(CONTINUOUS, THREE, wires(1e5)), tmp_path)
    assert np.abs(printed).max() < 1e-3
    assert_array_equal(np.sign(printed), result.circuit.outputs)


def test_two_dead_loops_do_not_agree():
    weak = CONTINUOUS.with_schedule(cb.Continuous(gain=0.01))
    result = cb.compare(weak, THREE, engine="native")
    assert (result.ideal_outcomes[0].kind, result.agreement) == ("died", 0)
    assert ["on any hardware" in note for note in result.notes] == [True]
    assert cb.explain(weak, THREE, "realistic").loss == 0


@pytest.mark.parametrize("scale", [1e-6, 1e-2, 1])
def test_a_loop_that_small_inputs_hold_up_is_alive(scale):
    fields = [cb.Field("x", 2), cb.Field("y", 2, cb.activation("sign"))]
    network = cb.Network(fields, [cb.Connection("x", "y", np.eye(2))], cb.Continuous())
    probes = scale * np.array([[1, -0.5], [-0.7, 1]])
    result = cb.compare(network, probes, engine="native")
    assert_array_equal(result.circuit.outputs, np.sign(probes))
    assert result.agreement == 1


def test_a_loop_that_is_still_dying_does_not_agree():
    """Its cells give it a loop gain of 0.95, where the algorithm has 16 / 3."""
    hot = cb.Hardware().set({"cell.temperature": 301, "cell.tempco": 16 / 3 / 0.95 - 1})
    result = cb.compare(CONTINUOUS, THREE, hot, engine="native")
    assert (result.bit_errors.sum(), result.agreement) == (0, 0)
    assert "still moving, towards a dead loop" in result.notes[0]
    longer = CONTINUOUS.with_schedule(cb.Continuous(duration=200))
    assert cb.compare(longer, THREE, hot, engine="native").circuit.died.all()


def test_rounding_errors_in_a_silent_loop_are_not_movement():
    fields = [cb.Field("x", 2), cb.Field("y", 2)]
    links = [cb.Connection("x", "y", [[1, -1], [3, -3]]), cb.Connection("y", "y", 0.9 * np.eye(2))]
    network = cb.Network(fields, links, cb.Continuous(duration=5))
    hardware = cb.Hardware().set({"mapping.scheme": "offset"})
    assert cb.compare(network, [[1, 1], [1, 0]], hardware, engine="native").agreement == 1


def test_one_neuron_that_the_circuit_leaves_undriven_is_a_dead_loop():
    chip = cb.program(CONTINUOUS)
    g = chip.tiles[0].g.copy()
    g[:, 4:] = 10e-6  # the third neuron's columns
    result = cb.compare(CONTINUOUS, THREE, cb.Hardware().set({"cell.measured": g}), engine="native")
    assert (result.circuit_outcomes[0].kind, result.agreement) == ("died", 0)


def test_stability_and_sweep_count_dead_loops():
    largest = max(cb.stability(CONTINUOUS, wires(1e5)).attractors, key=lambda a: a.circuit_basin)
    assert (largest.outcome, largest.circuit_basin, largest.ideal_basin) == ("died", 8, 0)
    study = cb.sweep(CONTINUOUS, THREE, {}, wires(1e5), chips=1, workers=1, verify=1)
    assert study.points[0]["yield"] == 0
    assert study.verified[0]["agrees"]  # ngspice finds it dead too


def test_a_bam_agrees_only_in_both_fields(tmp_path):
    result = cb.compare(BAM, LETTERS, wires(1000), engine="native")
    wrong = [(result.circuit.final(f) != result.ideal.final(f)).sum(axis=1) for f in "xy"]
    only_probed = (wrong[0] > 0) & (wrong[1] == 0)
    assert only_probed.any()
    assert not result.agrees[only_probed].any()
    assert_array_equal(result.bit_errors, wrong[0] + wrong[1])
    probe = result.to_dict()["probes"][0]
    assert (len(probe["circuit"]), len(probe["circuit_probed"])) == (8, 35)
    text = cb.netlist(BAM, LETTERS, wires(1000), wires="terminal")
    assert_allclose(plain_ngspice(text, tmp_path, "probed"), result.circuit.final("x"), atol=1e-4)


def test_an_engine_that_differs_only_in_the_probed_field_does_not_confirm():
    class Contrary(Native):
        def recall(self, chip, stimulus):
            trace = super().recall(chip, stimulus)
            states = trace.states.copy()
            states[:, -1, 0] *= -1
            return replace(trace, states=states)

    study = cb.sweep(BAM, LETTERS, {}, chips=1, workers=1, verify=1, verifier=Contrary())
    assert study.verified[0]["difference"] == pytest.approx(2)
    assert not study.verified[0]["agrees"]
