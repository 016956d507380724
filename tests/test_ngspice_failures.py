"""ngspice's failures become clear errors, and leave nothing behind."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import THREE, every_state, random_patterns

import crossbar as cb
from crossbar.engines.ngspice import library
from crossbar.engines.ngspice.session import Session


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
