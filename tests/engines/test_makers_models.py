"""What makers' models do to ngspice: false solutions, rounding errors and ignored parameters."""

import numpy as np
import pytest
from cases import layer, plain_ngspice
from numpy.testing import assert_allclose
from own_models import OPAMP, PARTS, with_models

import crossbar as cb
from crossbar.engines.ngspice import continuation

WEIGHTS = np.array([[1.0, -0.5, 0.25], [-0.75, 0.5, 1.0]])
LINEAR = layer(WEIGHTS)
INPUTS = np.array([[1, -1, 1], [0.3, 0.2, -0.9], [-1, 1, 0.5], [1, -1, 1]])
ENGINE = cb.Ngspice(workers=1)

AMPLIFIER = """\
.subckt amplifier in+ in- vcc vee out
{input}
Rpole pole 0 100meg
Cpole pole 0 160p
{clamp}
Eout inner 0 pole 0 1
Rout inner out 75
.ends
"""
INPUT = "Ginput 0 pole in+ in- 1m"
CLAMP = "Bclamp pole 0 I = uramp(v(pole) - 10) - uramp(-v(pole) - 10)"
# It starts latched, with no gain, and stays so until its inputs come together.
LATCHING = """\
Blatch latch 0 V = (v(vcc) < 1 || (v(latch) > 0.5 && abs(v(in+,in-)) > 10m)) ? 1 : 0
Binput 0 pole I = v(latch) > 0.5 ? 0 : 1m*v(in+,in-)"""
# No current flows while the pole is within 1 V of zero, so Newton's method finds no slope there.
DEAD_ZONE = """\
.subckt amplifier in+ in- vcc vee out
Binput 0 pole I = 100u*tanh(10*v(in+,in-))
Rpole pole 0 100meg
Cpole pole 0 160p
Bclamp pole 0 I = uramp(v(pole) - 11) - uramp(-v(pole) - 11)
Bout 0 out I = 0.02*(uramp(v(pole,out) - 1) - uramp(v(out,pole) - 1))
.ends
"""


def with_model(folder, role, text, *settings):
    path = folder / f"{role}.lib"
    path.write_text(text)
    return with_models({f"{role}.model": path}, *settings)


def outputs(network, inputs, hardware, **options):
    return cb.compare(network, inputs, hardware, engine=ENGINE, **options).circuit.outputs


@pytest.mark.parametrize(
    "text", [AMPLIFIER.format(input=LATCHING, clamp=CLAMP), DEAD_ZONE], ids=["latch", "dead zone"]
)
def test_a_hard_model_gives_the_right_outputs_in_either_order(text, tmp_path):
    hardware = cb.measure_opamp(with_model(tmp_path, "opamp", text))
    assert hardware.amplifier_in_use.bandwidth == pytest.approx(1e6, rel=0.05)
    for inputs in (INPUTS, INPUTS[::-1]):
        assert_allclose(outputs(LINEAR, inputs, hardware), inputs @ WEIGHTS.T, atol=2e-3)


def test_an_exported_netlist_comes_to_each_probe_from_rest_too(tmp_path):
    hardware = with_model(tmp_path, "opamp", AMPLIFIER.format(input=LATCHING, clamp=CLAMP))
    printed = plain_ngspice(cb.netlist(LINEAR, INPUTS, hardware), tmp_path, "out")
    assert_allclose(np.reshape(printed, (4, 2)), INPUTS @ WEIGHTS.T, atol=2e-3)


def test_an_op_amp_at_its_limit_is_trusted_only_if_two_approaches_agree(monkeypatch):
    hardware = cb.measure_opamp(with_models(OPAMP, {"cell.g_min": 0}))
    network = layer([[1.0, 0]])
    overdriven = [[0.5, 0], [9, 0], [-9, 0], [-0.5, 0]]
    found = outputs(network, overdriven, hardware, calibration=[[1, 0]])
    # A state of 1 takes 80 % of the swing.
    assert_allclose(found[:, 0], [0.5, 1 / 0.8, -1 / 0.8, -0.5], rtol=0.01)
    monkeypatch.setattr(continuation, "APPROACHES", [continuation.Approach(16, in_time=True)])
    with pytest.raises(cb.SimulationError, match=r"may be a false one: the op-amp X\w+ does not"):
        outputs(network, overdriven, hardware, calibration=[[1, 0]])


def test_a_comparator_with_hysteresis_does_not_remember_the_probe_before(tmp_path):
    text = (
        ".subckt schmitt in+ in- vcc vee out\nS1 out vee in- in+ band\n"
        ".model band sw vt=0 vh=0.3 ron=10 roff=1g\n.ends"
    )
    hardware = with_model(tmp_path, "comparator", text)
    gate = cb.hardwired([[1.0, 0.0]], activation="sign")
    found = outputs(gate, [[1, 0], [0.05, 0], [-1, 0], [0.05, 0]], hardware)[:, 0]
    assert (found[0], found[2]) == (1, -1)
    assert found[1] == found[3]


def test_an_op_amp_with_diodes_across_its_inputs_is_measured(tmp_path):
    guarded = "Rsupply vcc vee 30k\nD1 in+ in- guard\nD2 in- in+ guard\n.model guard d"
    text = PARTS.read_text().replace("Rsupply vcc vee 30k", guarded)
    hardware = with_model(tmp_path, "opamp", text, {"opamp.subckt": "slow_opamp"})
    assert cb.measure_opamp(hardware).amplifier_in_use.slew_rate == pytest.approx(5e5, rel=0.02)


IDEAL_DIODES = "D1 pole 0 clamp\nD2 0 pole clamp\n.model clamp D(Ron=1 Roff=1e12 Vfwd=3)"


def test_ideal_diodes_need_no_mode_and_are_not_ignored_in_a_wrong_one(tmp_path):
    hardware = with_model(tmp_path, "opamp", AMPLIFIER.format(input=INPUT, clamp=IDEAL_DIODES))
    measured = cb.measure_opamp(hardware).amplifier_in_use
    assert measured.rail == pytest.approx(3 * 10_000 / 10_075, rel=2e-3)
    with pytest.raises(cb.InputError, match=r"vfwd of the \.model clamp; set opamp\.mode to lt,"):
        cb.measure_opamp(hardware.set({"opamp.mode": "ps"}))


MEMORY = cb.little([[1, -1, 1]])
RUNS = {
    "one pass": lambda hardware: outputs(LINEAR, INPUTS, hardware),
    "loop": lambda hardware: outputs(MEMORY, [[1, 1, 1]], hardware),
    "netlist": lambda hardware: cb.netlist(LINEAR, INPUTS, hardware).run(),
    "board": lambda hardware: cb.board(MEMORY, [[1, 1, 1]], hardware, boards=0),
}


@pytest.mark.parametrize(
    ("role", "run"),
    [
        ("access", "one pass"),
        ("access", "netlist"),
        ("comparator", "loop"),
        ("comparator", "board"),
    ],
)
def test_a_parameter_that_no_mode_knows_is_named(role, run, tmp_path, monkeypatch):
    monkeypatch.setattr("crossbar.engines.ngspice.model_check._MODES", {"ps": "PSpice"})
    text = PARTS.read_text().replace("gamma=0.4", "gama=0.4")
    text = text.replace("Cout out vee 5p", "D1 vee out guard\n.model guard d(gama=1)")
    subcircuit = {"access": "nmos_switch", "comparator": "comparator"}[role]
    hardware = with_model(tmp_path, role, text, {f"{role}.subckt": subcircuit})
    with pytest.raises(cb.InputError, match=rf"{role}\.model .*ignore the parameter gama .*delete"):
        RUNS[run](hardware)


def test_summing_resistors_suit_the_op_amps_input_current(tmp_path):
    # On 100 kΩ, this current would be an error of 0.5 V, or 6 % of full scale.
    thirsty = AMPLIFIER.format(input=f"{INPUT}\nIbias in- vee 5u", clamp=CLAMP)
    result = cb.compare(LINEAR, INPUTS, with_model(tmp_path, "opamp", thirsty), engine=ENGINE)
    full_scale = np.abs(INPUTS @ WEIGHTS.T).max()
    assert np.abs(result.errors).max() < 0.015 * full_scale
    assert any("input current of opamp.model, 5 µA" in note for note in result.notes)
