"""ngspice's failures become clear errors, and leave nothing behind."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import THREE, every_state, random_patterns
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.engines.ngspice import library
from crossbar.engines.ngspice.session import Session, has_klu


@pytest.fixture
def children(monkeypatch):
    started, start = [], subprocess.Popen

    def record(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    return started


def run(netlist, at=1.0):
    with Session(30) as session:
        session.load(f"title\n{netlist}\n.end\n")
        session.run()
        return session.sample(["a"], np.array([at]))


def test_a_missing_library(monkeypatch):
    monkeypatch.delenv("NGSPICE_LIBRARY_PATH", raising=False)
    monkeypatch.setattr(library, "find_library", lambda name: None)
    monkeypatch.setattr(library.Path, "exists", lambda path: False)
    with pytest.raises(cb.SimulationError, match=r"not found.*libngspice0"):
        cb.compare(cb.little(THREE), THREE)
    assert ".tran" in cb.netlist(cb.little(THREE), THREE)


def test_a_relative_path_to_the_library_or_its_folder(monkeypatch, tmp_path):
    (tmp_path / "spice").mkdir()
    (tmp_path / "spice" / "libngspice.so").symlink_to(library.library_path())
    monkeypatch.chdir(tmp_path)
    for path in ("spice/libngspice.so", "spice"):
        monkeypatch.setenv("NGSPICE_LIBRARY_PATH", path)
        assert run("V1 a 0 2\nR1 a 0 1\n.tran 0.1 1") == 2


def test_the_library_of_the_active_conda_environment_comes_first(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libngspice.so").symlink_to(library.library_path())
    monkeypatch.delenv("NGSPICE_LIBRARY_PATH", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    assert library.library_path() == str(tmp_path / "lib" / "libngspice.so")
    assert run("V1 a 0 2\nR1 a 0 1\n.tran 0.1 1") == 2


def test_klu_is_found_where_ngspice_uses_it():
    with Session(30) as session:
        session.load("title\nV1 a 0 2\nR1 a 0 1\n.options klu\n.op\n.end\n")
        assert ("Using KLU" in session.run()) == has_klu()


def test_each_library_is_asked_once_whether_it_has_klu(children, monkeypatch, tmp_path):
    expected = has_klu()
    (tmp_path / "libngspice.so").symlink_to(library.library_path())
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", str(tmp_path))
    children.clear()
    assert has_klu() == has_klu() == expected
    (child,) = children
    assert child.poll() is not None


def test_a_wired_netlist_needs_no_ngspice(monkeypatch, tmp_path):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", str(tmp_path / "none.so"))
    assert not has_klu()
    wired = cb.Hardware().set({"wire.r_row": 2})
    assert cb.netlist(cb.little(THREE), THREE, wired).seconds > 0


def test_a_library_that_does_not_load(monkeypatch, tmp_path):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", str(tmp_path / "none.so"))
    with pytest.raises(cb.SimulationError, match=r"none.so does not load"):
        cb.compare(cb.little(THREE), THREE)


def test_a_time_out_ends_every_process(children):
    patterns = random_patterns(4, 35)
    with pytest.raises(cb.SimulationError, match="within 1 s"):
        cb.compare(
            cb.hopfield(patterns), patterns, "realistic", engine=cb.Ngspice("full", timeout=1)
        )
    assert children
    assert all(child.poll() is not None for child in children)


def test_an_interrupt_ends_every_process(children):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cb.compare(cb.little(THREE), every_state(3), progress=interrupt)
    assert all(child.poll() is not None for child in children)


@pytest.mark.parametrize(
    ("netlist", "message"),
    [
        ("V1 a 0 1\nR1 a 0 1\nR2 b c 1\n.dc V1 0 1 1", "singular matrix"),
        ("B1 a 0 V = time < 0.5 ? 1 : (v(a) > 0 ? -1 : 1)\nR1 a 0 1\n.tran 0.1 1", "too small"),
        ("V1 a 0 1\nR1 a 0 1\n.tran 0.1 0.5", "before the end"),
        ("X1 a 0 nothing\n.tran 0.1 1", "subckt"),
    ],
)
def test_a_failed_solve_is_never_a_number(netlist, message):
    with pytest.raises(cb.SimulationError, match=message):
        run(netlist)


def test_a_spiceinit_of_the_user_is_not_run(tmp_path, monkeypatch):
    (tmp_path / ".spiceinit").write_text(f"* title\nshell touch {tmp_path}/ran\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("V1 a 0 2\nR1 a 0 1\n.tran 0.1 1") == 2
    assert not (tmp_path / "ran").exists()


def test_two_threads_at_once():
    with ThreadPoolExecutor(2) as threads:
        results = threads.map(
            lambda rule: cb.compare(rule(THREE), every_state(3)), [cb.little, cb.hopfield]
        )
        assert [each.agreement for each in results] == [1, 1]


def tanh_loop(weights):
    field = cb.Field("x", 3, cb.activation("tanh"))
    return cb.Network([field], [cb.Connection("x", "x", weights)], cb.Clocked("synchronous", 12))


# In each, a step of ngspice 39 ends a few picoseconds short of a clock's corner.
@pytest.mark.parametrize(
    ("weights", "probe"),
    [
        ([[-0.84, -0.73, -0.63], [0.01, -0.57, -1.01], [0.22, -0.68, -1.98]], [0.28, 0.24, 0.53]),
        ([[0.4, -0.56, 0.59], [0.04, -1.57, 1.0], [-0.1, 0.62, 1.84]], [0.3, 0.54, 0.71]),
    ],
)
def test_no_clock_pulse_is_lost_after_a_pause(weights, probe):
    result = cb.compare(tanh_loop(weights), [probe])
    assert_allclose(result.circuit.states, result.ideal.states, atol=1e-5)


def test_a_missed_clock_pulse_is_an_error(monkeypatch):
    load = Session.load

    def without_corners(session, netlist):
        load(session, re.sub(r"(?m)^(Vtrack_\S+ \S+ 0) PWL\([^)]*\)", r"\1 0", netlist))

    monkeypatch.setattr(Session, "load", without_corners)
    with pytest.raises(cb.SimulationError, match="stepped over a clock pulse in tick 1"):
        cb.compare(cb.little(THREE), THREE[:1])


@pytest.mark.parametrize("hardware", ["ideal", "realistic"])
def test_a_large_two_way_array_runs_whichever_solver_ngspice_has(hardware):
    letters = cb.letters("CHIP")
    network = cb.bam(letters, cb.letters("1234"), storage="projection")
    assert cb.compare(network, cb.damage(letters, 0.12).take([0]), hardware).agreement == 1


def test_klu_is_asked_for_except_in_the_transient_of_a_two_way_array():
    assert "klu" in cb.netlist(cb.little(THREE), THREE)
    assert "klu" in cb.netlist(cb.lam(THREE), THREE)
    assert "klu" not in cb.netlist(cb.bam(THREE, THREE), THREE)
