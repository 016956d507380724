"""Sweeps, on every kind of worker, and interrupted."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cases import clusters, random_patterns
from scipy.stats import binomtest

import crossbar as cb
from crossbar.engines.native.engine import Native
from crossbar.studies.journal import open_journal
from crossbar.studies.points import BaseStudy

PATTERNS = random_patterns(2, 12)
MEMORY = cb.little(PATTERNS)
PROBES = PATTERNS.repeat(5, axis=0)
VARY = {"cell.programming_sigma": [0, 0.9], "noise": [0, 0.25]}


def sweep(**options):
    return cb.sweep(MEMORY, PROBES, **{"vary": VARY, "chips": 8, "workers": 1} | options)


def saved(folder):
    return [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()[1:]]


def test_a_case_is_an_ordinary_comparison_and_the_yield_counts_good_chips():
    result = sweep(criterion=0.9)
    perfect, _, _, worst = result.points
    assert (perfect["score"], perfect["yield"], perfect["yield_high"]) == (1, 1, 1)
    assert max(worst["score"], worst["agreement"]) < 1
    for point in result.points:
        scores = [case["score"] for case in result.cases if case["point"] == point["point"]]
        interval = binomtest(sum(score >= 0.9 for score in scores), 8).proportion_ci()
        assert point["score"] == pytest.approx(np.mean(scores))
        assert (point["yield_low"], point["yield_high"]) == pytest.approx(tuple(interval))
    case = result.cases[-1]
    again = result.study.compare((case["point"], case["chip"]))
    assert again.chip.hardware.cell.programming_sigma == 0.9
    assert (again.probes.values != PROBES).sum() == 3 * 10
    assert case["score"] == (again.circuit.outputs == PROBES).all(axis=1).mean()
    assert case["energy"] == pytest.approx(again.cost.total_energy.mean())


def test_results_depend_on_the_seed_alone():
    serial = sweep().cases
    assert sweep(workers=2).cases == serial
    assert sweep(vary={key: values[::-1] for key, values in VARY.items()}).cases[:8] == serial[-8:]
    assert sweep(seed=1).cases != serial


def test_accuracy_against_time_and_analog_noise():
    x, labels = clusters()
    hardware = cb.Hardware().set({"cell.drift_nu": 0.3, "cell.drift_sigma": 0.5})
    vary = {"time": [0, "1meg"], "noise": [0, 1]}
    result = cb.sweep(cb.wiener(x, labels), x, vary, hardware, targets=labels, chips=4, workers=1)
    fresh, noisy, old, _ = (point["score"] for point in result.points)
    assert fresh == 1
    assert max(noisy, old) < 0.9
    assert not result.notes


def test_verify_takes_the_tightest_margins_to_ngspice():
    result = sweep(hardware="realistic", verify=3)
    assert [each["margin"] for each in result.verified] == sorted(
        c["margin"] for c in result.cases
    )[:3]
    assert all(each["agrees"] for each in result.verified)


def test_a_failed_case_is_recorded_and_counts_against_the_yield():
    result = sweep(vary={"amplifier.slew_rate": [1e9, 13]}, chips=2)
    assert [case["status"][:7] for case in result.cases] == ["ok", "ok", "failed:", "failed:"]
    assert [(p["failed"], p["yield"]) for p in result.points] == [(0, 1), (2, 0)]


@pytest.fixture
def dask(tmp_path):
    """Starts a cluster of so many workers."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    return partial(LocalCluster, threads_per_worker=1, local_directory=tmp_path, **options)


@pytest.mark.filterwarnings("ignore")
def test_a_dask_scheduler_of_another_version_is_refused(dask):
    with dask(n_workers=0) as cluster:
        cluster.scheduler.handlers["versions"] = lambda: {"packages": {"distributed": "2024.1.0"}}
        with pytest.raises(cb.InputError, match=r"runs distributed 2024\.1\.0.*same version"):
            sweep(workers=None, scheduler=cluster.scheduler_address)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_study_whose_last_worker_has_gone_says_so_and_ends(dask, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("crossbar.studies.cluster.REPLACEMENT_SECONDS", 2)
    with dask(n_workers=1, processes=False, protocol="tcp") as cluster:

        def close_the_worker(done, total):
            if done and cluster.workers:
                cluster.sync(cluster.workers[0].close)

        with pytest.raises(cb.SimulationError, match="last worker has gone"):
            sweep(
                chips=1000,
                workers=None,
                scheduler=cluster.scheduler_address,
                out=tmp_path / "out",
                progress=close_the_worker,
            )
    assert "has no workers" in caplog.text
    assert saved(tmp_path / "out")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_dask_gives_the_same_table_though_a_worker_is_killed(dask, tmp_path):
    from distributed import Client

    with dask(n_workers=2) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())

        def kill_one(done, total):
            if done >= 4 and len(victims) == 2:
                os.kill(victims.pop(), signal.SIGKILL)

        result = sweep(
            chips=60,
            workers=None,
            scheduler=cluster.scheduler_address,
            out=tmp_path / "out",
            progress=kill_one,
        )
    assert len(victims) == 1
    assert result.cases == sweep(chips=60).cases
    assert len(saved(tmp_path / "out")) == 240


@pytest.mark.slow
def test_a_killed_study_resumes(cli, tmp_path):
    cb.save_network(MEMORY, "model")
    np.savetxt("probes.csv", PROBES, delimiter=",")
    line = "sweep model probes.csv --vary cell.programming_sigma=0,0.9 --chips 100 --out"
    command = [sys.executable, "-m", "crossbar", *line.split(), "killed"]
    journal = Path("killed/cases.jsonl")
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as study:
        while study.poll() is None and (
            not journal.exists() or journal.read_text().count("\n") < 3
        ):
            time.sleep(0.005)
        os.killpg(study.pid, signal.SIGKILL)
    before = journal.read_text().rpartition("\n")[0]
    assert 2 <= before.count("\n") < 200
    journal.write_text(before + '\n{"point": {"cell.prog')
    cli(f"{line} killed")
    cli(f"{line} whole --workers 1")
    assert journal.read_text().startswith(before)
    assert len(saved(tmp_path / "killed")) == 200
    for name in ("cases.csv", "points.csv"):
        assert Path("killed", name).read_text() == Path("whole", name).read_text()


def test_a_study_on_a_full_disk_says_so_and_goes_on_later(cli):
    cb.save_network(MEMORY, "model")
    np.savetxt("probes.csv", PROBES, delimiter=",")
    line = "sweep model probes.csv --chips 50 --workers 1 --out full"
    full = subprocess.run(
        [sys.executable, "-B", "-m", "crossbar", *line.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert full.returncode
    assert full.stderr.startswith("crossbar: cannot write full/cases.jsonl: File too large")
    cli(line)
    assert len(saved(Path("full"))) == 50


def test_a_finished_study_is_not_run_again(tmp_path, monkeypatch):
    first = sweep(out=tmp_path)
    monkeypatch.delattr(BaseStudy, "run")
    assert sweep(out=tmp_path).cases == first.cases


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"chips": 9}, {"hardware": "realistic"}, {"vary": {}}, {"targets": PROBES}],
    ids=str,
)
def test_a_folder_with_a_different_study_is_refused(tmp_path, change):
    sweep(out=tmp_path)
    before = saved(tmp_path)
    with pytest.raises(cb.InputError, match="different study"):
        sweep(out=tmp_path, **change)
    with pytest.raises(cb.InputError, match="different study"):
        cb.sweep(cb.little(-PATTERNS[:1]), PROBES, VARY, chips=8, out=tmp_path)
    assert saved(tmp_path) == before


def test_a_folder_that_is_in_use_or_holds_other_files_is_refused(tmp_path):
    with (
        open_journal(tmp_path / "busy", sweep().study, {}),
        pytest.raises(cb.InputError, match="running"),
    ):
        sweep(out=tmp_path / "busy")
    with pytest.raises(cb.InputError, match="other files"):
        sweep(out=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary wire.rrow=1,2", "did you mean 'wire.r_row'"),
        ("--vary wire.r_row=1,1M", "1meg or 1m"),
        ("--vary wire.r_row=1,1.0", "each once"),
        ("--vary noise=5", "from 0 to 1"),
        ("--vary cell.g_min=1u,1m", "below g_max"),
        ("--vary wire.r", "KEY=A,B,C"),
        ("--chips 2000000", "1000000"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "--workers or --scheduler"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(cli, options, message):
    cb.save_network(MEMORY, "model")
    np.savetxt("probes.csv", PROBES, delimiter=",")
    assert message in cli.error(f"sweep model probes.csv --out out {options}")
    assert not list(Path().glob("out/*.csv"))


def test_the_commands_leave_tables_and_reports(cli):
    cb.save_network(MEMORY, "model")
    np.savetxt("probes.csv", PROBES, delimiter=",")
    swept = cli.json(
        "sweep model probes.csv --chips 2 --out s "
        "--vary wire.r=0,5k --vary mapping.scheme=offset,Differential"
    )
    assert [list(each["point"].values()) for each in swept["points"]][:2] == [
        [0, "offset"],
        [0, "differential"],
    ]
    assert Path("s/cases.csv").read_text().startswith("wire.r,mapping.scheme,chip,score,")
    assert 'alt="Heat maps"' in Path("s/report.html").read_text()
    assert "wire resistance" in cli("explain model probes.csv --set wire.r_row=5k --report e.html")
    assert 'alt="Causes"' in Path("e.html").read_text()
    assert cli.json("design model probes.csv --vary cell.levels=4,8 --chips 3 --out d")["met"]
    assert cb.read_hardware("d/hardware.toml").cell.levels in (4, 8)
    assert "Nothing met" in cli("design model probes.csv --vary wire.r=1meg --chips 3 --out none")
    assert not Path("none/hardware.toml").exists()


def test_verify_reports_an_engine_that_disagrees():
    class Contrary(Native):
        def recall(self, chip, stimulus):
            trace = super().recall(chip, stimulus)
            return replace(trace, states=-trace.states)

    assert [each["agrees"] for each in sweep(verify=2, verifier=Contrary()).verified] == [False] * 2
