"""Long jobs are refused or ended cleanly, and users' text stays text."""

import csv
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from cases import FULL, THREE, plain_ngspice, random_patterns
from jupyter_client.manager import run_kernel

import crossbar as cb
from crossbar.engines.ngspice import effort

WIRED = cb.Hardware().set({"wire.r_row": 1, "wire.r_col": 1})


@pytest.mark.parametrize(
    "job",
    [
        lambda: cb.solve(np.full((512, 512), 1e-5), np.ones((5000, 512)), WIRED, engine=FULL),
        lambda: cb.compare(cb.hopfield(p := random_patterns(3, 400)), p),
        lambda: cb.compare(cb.hopfield(p := random_patterns(2, 100)), p, WIRED, engine=FULL),
    ],
)
def test_a_job_of_hours_starts_no_simulation(job, monkeypatch):
    effort.has_klu()  # the estimate may ask ngspice for its version, once
    monkeypatch.delattr(subprocess, "Popen")
    with pytest.raises(cb.InputError, match=r"take about .* (hours|days); use `engine='native'`"):
        job()


@pytest.mark.parametrize("klu", [False, True])
def test_the_estimate_knows_where_klu_is_used(klu, monkeypatch):
    monkeypatch.setattr(effort, "has_klu", lambda: klu)
    seconds = effort.dc_seconds([(128, 128)], True, False, False, inputs=1000)
    assert (seconds < 600) == klu
    x, y = random_patterns(2, 48), random_patterns(2, 48, seed=1)
    one_way, two_way = (cb.netlist(each, x, WIRED).seconds for each in (cb.little(x), cb.bam(x, y)))
    assert (one_way < two_way / 10) == klu


def test_a_native_transient_has_a_time_limit():
    patterns, hurried = random_patterns(3, 30), cb.Hardware().set({"clock.period": 5e-9})
    with pytest.raises(cb.SimulationError, match=r"within 0\.01 s.*clock\.period"):
        cb.compare(cb.hopfield(patterns), patterns, hurried, engine=cb.Native(timeout=0.01))


def two_neurons(weights):
    field = cb.Field("x", 2, cb.activation("tanh"))
    return cb.Network([field], [cb.Connection("x", "x", weights)], cb.Continuous())


def test_the_ideal_continuous_recall_has_a_time_limit():
    fast_oscillator = two_neurons([[2e6, -4e6], [4e6, 2e6]])
    with pytest.raises(cb.SimulationError, match=r"ideal continuous recall .* within 0\.05 s"):
        cb.compare(fast_oscillator, [[0.5, 0.2]], engine=cb.Native(timeout=0.05))
    with pytest.raises(cb.SimulationError, match=r"within 0\.05 s"):
        cb.sweep(fast_oscillator, [[0.5, 0.2]], {}, verifier=cb.Ngspice(timeout=0.05))


def test_a_stiff_ideal_recall_is_solved():
    """Its external inputs are chosen to make `wanted` the fixed point."""
    weights, wanted = np.array([[-1e6, 2e5], [2e5, -1e6]]), np.array([0.3, -0.4])
    field = cb.Field("x", 2, cb.activation("tanh"), external=np.arctanh(wanted) - weights @ wanted)
    stiff = cb.Network([field], [cb.Connection("x", "x", weights)], cb.Continuous())
    assert cb.recall(stiff, [[0.5, 0.2]]).outputs[0] == pytest.approx(wanted, abs=1e-7)


@pytest.mark.parametrize("ending", ["ctrl-c", "time-out"])
def test_an_ended_command_leaves_nothing(ending, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    np.save(tmp_path / "p.npy", patterns := random_patterns(2, 25))
    cb.save_network(cb.hopfield(patterns), tmp_path / "m.npz")
    before = {each: each.is_file() and each.read_bytes() for each in tmp_path.rglob("*")}
    line = "-m crossbar compare m.npz p.npy --hardware 22nm --wires full --report r.html --timeout"
    arguments = [sys.executable, *line.split(), "60" if ending == "ctrl-c" else "1"]
    with psutil.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as command:
        while not (workers := [each for each in command.children() if each.cpu_times().user > 0.1]):
            assert command.poll() is None
            time.sleep(0.05)
        if ending == "ctrl-c":
            command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.communicate(timeout=30)[1]
    assert command.returncode == (130 if ending == "ctrl-c" else 1)
    assert not any(each.is_running() for each in workers)
    assert {each: each.is_file() and each.read_bytes() for each in tmp_path.rglob("*")} == before


def test_a_notebook(tmp_path, monkeypatch):
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cell = f"import crossbar as c; p = {THREE.tolist()}; c.show(c.compare(c.little(p), p))"
    shown = []
    with run_kernel() as kernel:
        for _ in range(2):
            reply = kernel.execute_interactive(cell, timeout=60, output_hook=shown.append)
            assert reply["content"]["status"] == "ok"
    assert sum("2 of 2 probes" in str(each["content"]) for each in shown) == 2


LABELS = [
    "=1+1",
    "<script>alert(1)</script>",
    "a\n.control\nshell touch ran\n.endc",
    "$\\oops{$ \x1b[2J",
]


def test_labels_stay_text(cli, tmp_path):
    with open("p.csv", "w", newline="") as file:
        rows = ([label, *bits] for label, bits in zip(LABELS, np.eye(4), strict=True))
        csv.writer(file).writerows([["label", *LABELS], *rows])
    shown = cli("train perceptron p.csv -o m.npz") + cli("compare m.npz p.csv --report r.html")
    assert cb.load_network("m.npz").classes == tuple(sorted(LABELS))
    shown += cli("sweep m.npz p.csv --chips 1 --workers 1 --out s") + cli(
        "parts m.npz -o s/parts.csv"
    )
    assert "\x1b" not in shown
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    for table in (tmp_path / "s").glob("*.csv"):
        assert not set("=@<") & set(table.read_text())
    cli("netlist m.npz p.csv -o n.cir")
    text = (tmp_path / "n.cir").read_text()
    assert not any(word in text for word in ("=1+1", "script", ".control", "oops"))
    assert [sorted(LABELS)[k] for k in plain_ngspice(text, tmp_path).argmax(axis=1)] == LABELS
