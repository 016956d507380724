"""Users' models in ngspice: their wrappers, modes and retries, and measuring an op-amp."""

import re
import subprocess

import numpy as np
import pytest
from own_models import ACCESS, OPAMP, SINGLE, with_models

import crossbar as cb
from crossbar.engines.ngspice.decks import deck
from crossbar.engines.ngspice.opamp_bench import measured_amplifier
from crossbar.engines.ngspice.retries import RETRIES, with_retries
from crossbar.engines.ngspice.session import Session
from crossbar.engines.ngspice.user_models import batch_command, compatibility_mode, definitions


def solved(netlist, names, mode=None):
    with Session(30, mode) as session:
        session.load(netlist)
        session.run()
        return session.vectors(names)


def from_text(folder, text, *settings):
    (folder / "part.lib").write_text(text)
    return with_models({"opamp.model": folder / "part.lib"}, *settings)


def test_the_figures_that_a_model_was_written_with_are_measured():
    parameters = {"opamp.parameters": "gain=3e4 gbw=5meg slew=2e5 vos=-2m"}
    measured = measured_amplifier(with_models(OPAMP, SINGLE, parameters))
    figures = [measured.gain, measured.bandwidth, measured.slew_rate, measured.r_out]
    assert figures == pytest.approx([3e4, 5e6, 2e5, 75], rel=0.01)
    assert measured.offset == pytest.approx(-2e-3, rel=1e-3)
    assert measured.rail == pytest.approx((4.5 - 1) * 10_000 / 10_075, rel=1e-3)


def test_a_linear_model_has_no_slew_rate_and_swings_to_its_supplies(tmp_path):
    text = (
        ".subckt opamp out inn inp\nG1 0 x inp inn 1\nR1 x 0 1k\nC1 x 0 1u\nE1 out 0 x 0 1\n.ends"
    )
    measured = measured_amplifier(from_text(tmp_path, text, {"supply.negative": -5}))
    assert (measured.slew_rate, measured.lowest, measured.highest) == (None, -5, 12)
    assert measured.bandwidth == pytest.approx(1 / (2 * np.pi * 1e-6), rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "symptom"),
    [
        ({"opamp.pins": "in-,in+,vcc,vee,out"}, r"falls when in\+ rises"),
        ({"opamp.parameters": "gain=4 slew=1e9"}, "gain is only 3.9"),
        ({"opamp.subckt": "comparator"}, "output only goes from"),
    ],
)
def test_a_model_that_is_no_op_amp_is_refused(settings, symptom):
    with pytest.raises(cb.InputError, match=f"no working op-amp.*{symptom}.*opamp.pins"):
        measured_amplifier(with_models(OPAMP, settings))


PSPICE = ".subckt part p m c e o\nE1 o 0 VALUE={IF(V(p,m) > 0, V(c), V(e))}\n.ends"
BENCH = ["Vp p 0 1", "Vcc vcc 0 12", "Vee vee 0 -12", "X1 p 0 vcc vee out user_opamp", ".op"]


def test_a_mode_applies_in_the_library_and_on_the_command_line(tmp_path):
    with pytest.raises(cb.InputError, match=r"cannot read.*set opamp\.mode to ps"):
        measured_amplifier(from_text(tmp_path, PSPICE))
    hardware = from_text(tmp_path, PSPICE, {"opamp.mode": "ps"})
    netlist = deck(definitions(hardware, ["opamp"]), BENCH)
    assert solved(netlist, ["out"], compatibility_mode(hardware))[1] == 12
    (tmp_path / "deck.cir").write_text(netlist)
    command = batch_command(hardware, "deck.cir").split()
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.search(r"\bout +1\.20*e\+01", printed)


@pytest.mark.parametrize(("negative", "volts"), [(-12, 12 + 0), (0, 12 - 12)])
def test_spare_pins_are_tied_or_left_open(negative, volts, tmp_path):
    text = ".subckt part p m o a b c\nB1 o 0 V = v(a) + v(b)\nC1 c 0 1p\n.ends"
    settings = {"opamp.pins": "+ - out vdd gnd nc", "supply.negative": negative}
    netlist = deck(definitions(from_text(tmp_path, text, settings)), BENCH)
    assert solved(netlist, ["out"])[1] == volts


def test_an_access_transistor_is_on_and_has_its_size():
    hardware = with_models(OPAMP, ACCESS, {"access.parameters": "w=30u"})
    lines = definitions(hardware, ["access"])
    assert not any("opamp" in line for line in lines)
    bench = ["Vd d 0 1m", "Vcc vcc 0 5", "X1 d 0 vcc 0 user_access", ".op"]
    _, amperes = solved(deck(lines, bench), ["vd#branch"])
    assert -amperes[0, 0] / 1e-3 == pytest.approx(100e-6 * 30 * (5 - 0.7), rel=1e-3)


def test_an_ac_analysis_gives_complex_values():
    hertz, volts = solved(deck(["V1 a 0 ac 1", "R1 a b 1k", "C1 b 0 1u", ".ac dec 2 1 1k"]), ["b"])
    np.testing.assert_allclose(volts[:, 0], 1 / (1 + 2j * np.pi * hertz * 1e-3))


def job_for(*lines):
    def job(session):
        session.load(deck(lines))
        session.run()
        return session.sample(["a"], np.array([1.0]))[0, 0]

    return job


def test_a_retry_is_noted_and_does_not_outlast_its_job():
    floating = job_for("V1 a 0 1", "R1 a 0 1", "R2 b c 1", ".options klu", ".dc V1 0 1 1")
    with Session(30) as session:
        volts, (note,) = with_retries(floating, session)
        assert volts == 1
        assert "rshunt" in note
        with pytest.raises(cb.SimulationError, match="singular"):
            floating(session)
        assert with_retries(job_for("V1 a 0 2", "R1 a 0 1", ".tran 0.1 1"), session) == (2, ())


def test_a_crash_is_retried_in_a_new_process():
    def crashing_once(session):
        if session.rewrite is None:
            session._process.kill()
        return job_for("V1 a 0 2", "R1 a 0 1", ".tran 0.1 1")(session)

    with Session(30) as session:
        assert with_retries(crashing_once, session) == (2, (RETRIES[0].note,))
        session.kill()
        with pytest.raises(cb.SimulationError, match="was stopped"):
            with_retries(crashing_once, session)


def test_what_never_converges_is_an_error():
    chatter = "B1 a 0 V = time < 0.5 ? 1 : (v(a) > 0 ? -1 : 1)"
    with Session(30) as session, pytest.raises(cb.SimulationError, match=r"too small.*5 retries"):
        with_retries(job_for(chatter, "R1 a 0 1", ".tran 0.1 1 uic"), session)
