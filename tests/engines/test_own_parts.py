"""Circuits with users' op-amps, comparators and access transistors, in both engines."""

import re
import subprocess

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, THREE, layer, net_difference, plain_ngspice
from numpy.testing import assert_allclose
from own_models import ACCESS, COMPARATOR, OPAMP, PARTS, SINGLE, with_models

import crossbar as cb
from crossbar.engines.ngspice.session import Session
from crossbar.networks import batches

SLOW = {"clock.period": 1e-3, "neuron.tau": 1e-3}
CLASSIC = {"circuit.style": "classic"}
STYLES = [{}, CLASSIC]
X, Y = BIPOLAR_PAIRS
DAMAGED = X[:1] * [-1, 1, 1, 1, 1, 1, 1, 1]
LINEAR = layer([[1.0, -0.5, 0.25], [-0.75, 0.5, 1.0]])
INPUTS = np.array([[1, -1, 1], [0.3, 0.2, -0.9], [0, 0, 0]])
NETWORKS = {
    "layer": (LINEAR, INPUTS),
    "clocked": (cb.little(X), DAMAGED),
    "continuous": (cb.hopfield(X, order="continuous"), DAMAGED),
    "bam": (cb.bam(X, Y), DAMAGED),
}


@pytest.fixture(scope="module")
def measured():
    return cb.measure_opamp(with_models(OPAMP, SLOW))


@pytest.mark.parametrize("style", STYLES, ids=str)
@pytest.mark.parametrize("name", NETWORKS)
def test_the_fit_follows_the_model(name, style, measured):
    hardware = measured.set(style | {"amplifier.offset_sigma": 2e-3})
    native, ngspice = (
        cb.compare(*NETWORKS[name], hardware, engine=engine) for engine in ("native", "ngspice")
    )
    assert (native.agreement, ngspice.agreement) == (1, 1)
    assert net_difference(native, ngspice) < 1e-3
    assert "0.496 V/µs" in native.notes[0]
    assert not any("one-pole" in note or "retry" in note for note in ngspice.notes)


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_every_amplifier_is_the_users_and_stays_in_its_swing(style, tmp_path):
    chip = cb.program(LINEAR, with_models(OPAMP, SINGLE, style), probes=INPUTS)
    text = cb.netlist(chip, INPUTS)
    assert len(re.findall(r"(?m)^X.* user_opamp$", text)) == chip.circuit.counts()["amplifiers"]
    nets = plain_ngspice(text, tmp_path, "net")
    assert np.abs(nets).max() == pytest.approx(0.8 * (4.5 - 1) * 1.75 / 2.25, rel=0.02)


def test_the_systematic_offset_is_amplified_as_in_the_textbook(engine):
    hardware = with_models(OPAMP, CLASSIC, {"opamp.parameters": "vos=5m"})
    result = cb.compare(layer([[-1.0, 0]]), [[0, 0]], hardware, calibration=[[1, 1]], engine=engine)
    gain = result.chip.circuit.volts_per_net[-1]  # as a state of 1 is 1 V
    assert result.circuit.outputs[0, 0] * gain == pytest.approx(5e-3 * (1 + gain), rel=1e-3)


def test_a_deep_network_in_batches_has_the_op_amp_too(engine, measured, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES", 1)
    fields = [cb.Field("x", 3), cb.Field("h", 2), cb.Field("y", 1)]
    links = [cb.Connection("x", "h", LINEAR.connections[0].weights)]
    network = cb.Network(fields, links, digital=[cb.Digital("h", "y", "max", [[0, 1]])])
    result = cb.compare(network, INPUTS, measured, engine=engine)
    assert 1e-5 < np.abs(result.errors).max() < 1e-3
    assert any("one-pole" in note for note in result.notes) == (engine == "native")


def test_a_slow_op_amp_changes_the_result(engine):
    slow = with_models(OPAMP, SLOW, CLASSIC, {"opamp.parameters": "gbw=200"})
    swap = cb.sequence(X)
    assert cb.compare(swap, X[:1], slow.set({"opamp.parameters": None}), engine=engine).follows
    assert not cb.compare(swap, X[:1], slow, engine=engine).follows


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_the_comparator_decides_and_a_broken_one_changes_the_result(style):
    hardware = with_models(COMPARATOR, SINGLE, SLOW, style)
    assert cb.compare(cb.little(THREE), [[1, 1, 1]], hardware).follows
    gate = cb.hardwired([[1.0, 0.5]], activation="sign")
    assert cb.compare(gate, [[1, -1], [-1, 1]], hardware).agreement == 1
    swapped = hardware.set({"comparator.pins": "in-,in+,vcc,vee,out"})
    assert cb.compare(gate, [[1, -1], [-1, 1]], swapped).agreement == 0


def test_a_comparator_that_is_too_slow_for_the_clock_changes_the_result():
    hardware = with_models(COMPARATOR, {"clock.period": 1e-7, "amplifier.bandwidth": 1e11})
    swap = cb.sequence(X)
    assert cb.compare(swap, X[:1], hardware.set({"clock.period": 1e-5})).follows
    assert cb.compare(swap, X[:1], hardware.set({"comparator.model": None})).follows
    assert not cb.compare(swap, X[:1], hardware).follows


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_an_access_transistor_acts_as_its_on_resistance(style):
    small = style | {"array.v_read": 0.01, "wire.r_row": 2}
    transistors = with_models(ACCESS, SINGLE, small, {"access.parameters": "w=1u"})
    threshold = 0.7 + 0.4 * (np.sqrt(0.7 + 4.5) - np.sqrt(0.7))
    resistors = with_models(small, {"cell.r_switch": 1 / (100e-6 * (4.5 - threshold))})
    outputs = [cb.compare(LINEAR, INPUTS, h).circuit.outputs for h in (transistors, resistors)]
    assert_allclose(*outputs, atol=1e-3)
    assert outputs[0][0, 0] < 0.9 * 1.75
    with pytest.raises(cb.InputError, match="no terminal equivalent with access transistors"):
        cb.netlist(LINEAR, INPUTS, transistors, wires="terminal")


@pytest.mark.parametrize(("part", "key"), [(COMPARATOR, "comparator"), (ACCESS, "access")])
def test_native_refuses_what_it_cannot_follow(part, key):
    with pytest.raises(cb.SimulationError, match=f"native engine does not model.*{key}.model"):
        cb.compare(cb.little(THREE), THREE, with_models(part), engine="native")
    with pytest.raises(cb.InputError, match=f"set {key}.model=none"):
        cb.sweep(cb.little(THREE), THREE, {}, with_models(part))


def test_the_printed_command_runs_a_netlist_with_all_three(cli):
    cb.save_network(cb.little(THREE), "memory.npz")
    np.savetxt("probes.csv", [[1, 1, 1]], delimiter=",")
    settings = OPAMP | COMPARATOR | ACCESS | SINGLE | SLOW | {"opamp.mode": "ps"}
    options = " ".join(f"--set {key}={value}" for key, value in settings.items())
    command = cli.json(f"netlist memory.npz probes.csv {options} -o a.cir")["command"]
    assert command == "ngspice -D ngbehavior=psa -b a.cir"
    printed = subprocess.run(command.split(), capture_output=True, text=True).stdout
    states = re.findall(r"p1_out\d += +(\S+)", printed)
    assert_allclose(np.array(states, float), THREE[0], atol=1e-3)
    assert "is an input too" in cli.error(f"netlist memory.npz probes.csv {options} -o {PARTS}")


def test_a_retry_is_in_the_notes(tmp_path):
    (tmp_path / "fet.lib").write_text(".subckt fet d g s b\nR1 d s 1\nR2 x y 1\n.ends")
    result = cb.compare(LINEAR, INPUTS, with_models({"access.model": tmp_path / "fet.lib"}))
    assert result.agreement == 1
    assert "converged only on a retry" in result.notes[0]


def test_a_sweep_measures_once_for_each_supply_and_verifies_with_the_model(monkeypatch):
    started = []
    start = Session.__init__
    monkeypatch.setattr(Session, "__init__", lambda *given: started.append(start(*given)))
    vary = {"supply.positive": [6, 9], "cell.levels": [2, 0]}
    found = cb.sweep(LINEAR, INPUTS, vary, with_models(OPAMP, SINGLE), chips=2, workers=1, verify=1)
    assert [point["yield"] for point in found.points] == [0, 1, 0, 1]
    assert found.verified[0]["agrees"]
    assert len(started) == 2 + 1
    assert any("one-pole" in note for note in found.notes)


def test_workers_need_no_ngspice(measured, monkeypatch):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", "/nowhere/none.so")
    found = cb.sweep(LINEAR, INPUTS, {"wire.r": [0, 1]}, measured, chips=2, workers=2)
    assert [point["yield"] for point in found.points] == [1, 1]


def test_verify_finds_what_the_fit_leaves_out(tmp_path):
    # Its output gives the 1.1 mA that it is measured with, but not what an inverter has to give.
    limited = "Bout inner out I = min(max(v(inner,out)/75, -1.2m), 1.2m)"
    (tmp_path / "weak.lib").write_text(PARTS.read_text().replace("Rout inner out 75", limited))
    weak = {"opamp.model": tmp_path / "weak.lib", "array.v_read": 10}
    hardware = with_models(OPAMP, CLASSIC, weak)
    found = cb.sweep(LINEAR, INPUTS, {}, hardware, chips=1, workers=1, verify=1)
    assert (found.points[0]["yield"], found.verified[0]["agrees"]) == (1, False)


def test_a_saved_study_knows_a_model_by_its_content(tmp_path):
    def study(name, text):
        (tmp_path / name).write_text(text)
        hardware = with_models(OPAMP, {"opamp.model": tmp_path / name})
        return cb.sweep(LINEAR, INPUTS, {}, hardware, chips=1, workers=1, out=tmp_path / "study")

    text = PARTS.read_text()
    assert study("a.lib", text).cases == study("moved.lib", text).cases
    with pytest.raises(cb.InputError, match="a different study"):
        study("a.lib", text.replace("gain=1e5", "gain=2e5"))


def test_explain_blames_a_poor_op_amp_and_not_the_keys_that_it_replaces():
    poor = {"opamp.parameters": "vos=0.3", "amplifier.gain": 3, "wire.r_row": 1}
    found = cb.explain(LINEAR, INPUTS, with_models(OPAMP, CLASSIC, poor))
    causes = [(cause.effect, cause.alone > 0, cause.without > 0) for cause in found.causes]
    assert causes == [("op-amp model", True, False), ("wire resistance", False, True)]
    assert "amplifier.gain counts only without opamp.model." in found.comparison.notes


def test_supplies_bound_the_built_in_op_amp(engine):
    hardware = cb.Hardware().set({"supply.positive": 2, "supply.negative": 0, "cell.g_min": 0})
    result = cb.compare(layer([[1, 0]]), [[9, 0]], hardware, calibration=[[1, 0]], engine=engine)
    volts = result.circuit.nets * result.chip.circuit.volts_per_net
    assert volts.max() == pytest.approx(1, rel=1e-3)
    assert not any("supply" in note for note in result.notes)


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({}, "supply.positive and supply.negative count only for your own models"),
        (COMPARATOR, "comparator.model counts only with two-level neurons"),
        ({"access.mode": "hs"}, "access.mode counts only with access.model"),
    ],
)
def test_what_has_nothing_to_act_on_is_named(settings, note):
    result = cb.compare(LINEAR, INPUTS, with_models(settings), engine="native")
    assert any(note in each for each in result.notes)


def test_inverters_that_cannot_reach_the_read_voltage_are_refused(measured):
    with pytest.raises(cb.InputError, match=r"swings only to ±10.9 V.*lower array.v_read"):
        cb.compare(LINEAR, INPUTS, measured.set(CLASSIC | {"array.v_read": 11.5}))


def test_an_input_current_that_counts_is_refused_by_the_native_engine(tmp_path):
    text = PARTS.read_text().replace("Rsupply vcc vee 30k", "Ibias in- vee 20u")
    (tmp_path / "thirsty.lib").write_text(text)
    hardware = cb.measure_opamp(with_models(OPAMP, {"opamp.model": tmp_path / "thirsty.lib"}))
    assert hardware.amplifier_in_use.input_current == pytest.approx(20e-6, rel=1e-3)
    network = cb.hardwired([[1.0, -0.5]], activation="linear")
    result = cb.compare(network, [[1, 1]], hardware)
    assert "input current of opamp.model, 20 µA" in result.notes[0]
    # It cancels between the TIAs of a pair, but flows through the summing amplifier's feedback.
    layer = result.chip.circuit.layers["y"]
    error = 20e-6 * layer.summing.r_feedback / layer.volts_per_net
    assert result.circuit.outputs[0] == pytest.approx(0.5 + error, abs=1e-3)
    with pytest.raises(cb.SimulationError, match="input current"):
        cb.compare(network, [[1, 1]], hardware, engine="native")
