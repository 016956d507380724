"""The commands, as a user types them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cases import BINARY_PAIRS, THREE
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.networks.rules.catalogue import RULES


@pytest.fixture(autouse=True)
def files(cli):
    tables = {"three": THREE, "x": BINARY_PAIRS[0], "y": BINARY_PAIRS[1], "v": [[1, 0.5]]}
    tables["g"] = 1e-3 / np.array([[1, 2, 3], [4, 5, 6]])
    for name, rows in tables.items():
        np.savetxt(f"{name}.csv", rows, delimiter=",")
    cli("train bam x.csv y.csv -o bam.npz")


def test_compare_answers_in_the_coding_of_the_training(cli, engine):
    result = cli.json(f"compare bam.npz x.csv --engine {engine}")
    assert (result["engine"], result["agreement"], result["bit_errors"]) == (engine, 1, 0)
    assert [probe["circuit"] for probe in result["probes"]] == [[1, 1, 0, 0], [1, 0, 1, 0]]
    back = cli.json(f"compare bam.npz y.csv --engine {engine} --from y")
    assert back["probes"][0]["circuit"] == [1, 0, 1, 0, 1, 0]


def test_compare_uses_ngspice_by_default_and_prints_the_figures(cli):
    out = cli("compare bam.npz x.csv --hardware realistic --set wire.r_row=3 --set wire.r_col=4")
    for text in ("ngspice", "2 of 2", "Bit errors", "2 stored", "Settling", "margin", "r_col=4"):
        assert text in out


def test_the_seed_decides_the_chip(cli):
    runs = [
        cli.json(f"compare bam.npz x.csv --engine native --hardware realistic --seed {s}")
        for s in (1, 1, 2)
    ]
    assert runs[0] == runs[1]
    assert runs[0]["margin"] != runs[2]["margin"]


def test_train_passes_its_options_on(cli):
    Path("input.csv").write_text("1\n2\n3\n")
    report = cli.json(
        "train hopfield three.csv -o m --order sequential --threshold -1,0,1 --external input.csv"
    )
    assert report["fields"] == {"s": 3}
    network = cb.load_network("m")
    assert network.schedule.order == "sequential"
    assert_allclose(network["s"].bias, 2)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_help_lists_every_parameter_of_a_rule(cli, rule):
    out = cli(f"train {rule.__name__.replace('_', '-')} --help")
    for name in rule.__kwdefaults__ or ():
        assert (f"--{name.replace('_', '-')}" in out) == (name != "substrate")
        assert f" {name}: " in rule.__doc__


def test_solve(cli, engine):
    line = f"solve g.csv v.csv --set wire.r_row=10 --set wire.r_col=20 --engine {engine}"
    result = cli.json(line)
    assert result["engine"] == engine
    assert_allclose(
        result["currents"], [[1.061486291e-3, 0.573581187e-3, 0.400101755e-3]], rtol=2e-9
    )
    Path("out.csv").write_text(cli(line))
    assert_allclose(cb.read_patterns("out.csv"), result["currents"], rtol=1e-11)


def test_netlist(cli):
    assert cli.json("netlist bam.npz x.csv -o sub/bam.cir --seed 3")["probes"] == 2
    expected = cb.netlist(cb.load_network("bam.npz"), BINARY_PAIRS[0], seed=3)
    assert Path("sub/bam.cir").read_text() == expected


@pytest.mark.parametrize(
    ("kind", "sections"),
    [
        ("bam x.csv y.csv", ["Waveforms", "Energy"]),
        ("hopfield x.csv --order continuous", ["Waveforms", "Energy"]),
        ("olam x.csv y.csv", ["Output errors"]),
    ],
)
def test_the_report_is_self_contained_and_keeps_labels_as_text(cli, kind, sections):
    Path("p.csv").write_text('<script>$\\frac$,1,0,1,0,1,0\n"\x1b[31m[/b]",1,1,1,0,0,0\n')
    cli(f"train {kind} -o m")
    out = cli("compare m p.csv --engine native --hardware realistic --report r.html")
    assert "\x1b" not in out
    page = Path("r.html").read_text()
    shared = ["Schematic", "Conductances", "Voltage lost along the wires", "Topology"]
    assert re.findall(r'<img alt="([^"]+)"', page) == ["Patterns", *sections, *shared]
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare missing.npz x.csv", "missing.npz: No such file"),
        ("compare x.csv bam.npz", "x.csv: not a saved network"),
        (
            "compare bam.npz three.csv",
            "three.csv, row 1, column 3: a probe has width 3 but the network takes 6",
        ),
        ("compare bam.npz x.csv --hardware realstic", "did you mean 'realistic'"),
        ("compare bam.npz x.csv --set wire.r_row", "write key=value"),
        ("compare bam.npz x.csv --engine spice", "ngspice"),
        ("compare bam.npz x.csv --engine native --wires full", "--engine ngspice"),
        ("compare bam.npz x.csv --timeout 0.001", "did not finish"),
        ("compare bam.npz x.csv --report x.csv", "is an input too"),
        ("netlist bam.npz x.csv -o .", "is a folder"),
        ("train hopfield g.csv -o m", "g.csv, row 1, column 1 is 0.001"),
        ("train hopfield three.csv -o three.csv", "is an input too"),
        ("train hopfeld three.csv -o m", "hopfield"),
        ("train bam x.csv -o m", "TARGETS"),
        (
            "solve g.csv three.csv",
            "three.csv, row 1, column 3: an input has 3 values but g.csv has 2 rows",
        ),
        ("solve three.csv v.csv", "three.csv, row 1, column 2: -1"),
        ("solve g.csv v.csv --set cell.levels=4", "cell.levels has no effect"),
    ],
)
def test_bad_input_gets_one_clear_line(cli, line, message):
    assert message in cli.error(line)


def test_help_imports_nothing_heavy():
    code = "import sys, crossbar.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_output_that_cannot_be_written_is_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "crossbar", "hardware"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "crossbar: No space left on device\n")


def test_examples_are_copied_and_replace_nothing(cli, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "letters.txt").write_text("mine")
    assert "Kept your models/letters.txt" in cli("examples")
    assert (tmp_path / "models" / "letters.txt").read_text() == "mine"
    assert cli.json("compare models/xor.npz models/xor-inputs.csv --engine native")["agreement"]
    assert cli.json("examples") == {"written": [], "kept": ["models/letters.txt"]}
    assert "it is a file" in cli.error("examples models/letters.txt")
