"""No command replaces a user's work unasked, or one of its own inputs at all."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import crossbar as cb
from crossbar.cli import options

ROOT = Path(__file__).parents[2]
OCR = "ocr --networks olam --hardware ideal"


@pytest.fixture(autouse=True)
def files(cli):
    Path("x.csv").write_text("1,-1,1\n")
    Path("g.csv").write_text("1e-5\n2e-5\n3e-5\n")
    Path("q.csv").write_text("-1,2\n2,-1\n")
    Path("glyphs.txt").write_text("A\n#..\n.#.\n..#\n\nB\n..#\n.#.\n#..\n")
    shutil.copy(ROOT / "circuits/pulse-curves.csv", "curves.csv")
    shutil.copy(ROOT / "models/petersen.txt", "graph.txt")
    cb.save_network(cb.hopfield([[1, -1, 1]]), "m.npz")


@pytest.fixture
def no_drawing(monkeypatch):
    from crossbar.report import page

    monkeypatch.setattr(page, "report_of", lambda _: page.Report("page", {"a.svg": b"figure"}))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "outputs"),
    [
        ("train hopfield x.csv -o a", "a"),
        ("train hopfield x.csv --on-chip --hardware pulsed-ecram -o a --report b", "a b"),
        ("import g.csv --rows inputs -o a", "a"),
        ("fit curves.csv -o a", "a a-fit.html"),
        ("compare m.npz x.csv --engine native --report a --waveforms b", "a b"),
        ("explain m.npz x.csv --hardware 22nm --report a", "a"),
        ("netlist m.npz x.csv -o a", "a"),
        ("parts m.npz -o a", "a"),
        ("hardware realistic -o a", "a"),
        ("solve g.csv x.csv --nodes a --picture b", "a b"),
        ("maxcut graph.txt --runs 1 --sweeps 2 -o a --report b", "a b"),
        ("qubo q.csv --runs 1 --sweeps 2 -o a --report b", "a b"),
        ("board m.npz --boards 0 -o d --waveforms a", "a d/board.cir d/report.html"),
        ("sweep m.npz x.csv --chips 1 --workers 1 -o d", "d/cases.csv d/points.csv d/report.html"),
        (
            "design m.npz x.csv --chips 1 --vary cell.levels=16 --workers 1 -o d",
            "d/hardware.toml d/points.csv d/report.html d/report-figures/a.svg",
        ),
        (f"{OCR} glyphs.txt -o d", "d/olam.npz d/glyphs.json d/report.html"),
    ],
    ids=lambda text: text.split()[0],
)
def test_an_edited_output_stops_a_command_before_its_work(
    cli, no_drawing, monkeypatch, line, outputs
):
    cli(line)
    cli(line)
    for path in map(Path, outputs.split()):
        written = path.read_bytes()
        path.write_text("mine")
        before = contents()
        with monkeypatch.context() as patch:
            patch.delattr(options, "Bar")  # all long work has a progress bar
            error = cli.error(line)
        assert f"{path} has been changed" in error
        assert "--overwrite" in error
        assert contents() == before
        path.write_bytes(written)
    for path in map(Path, outputs.split()):
        path.write_text("mine")
    cli(f"{line} --overwrite")
    assert b"mine" not in contents().values()


@pytest.mark.parametrize(
    "line",
    [
        "solve g.csv x.csv --hardware w.toml+22nm --nodes w.toml",
        "solve g.csv x.csv --nodes soft-link",
        "solve g.csv x.csv --nodes hard-link",
        "hardware w.toml --set wire.r=3 -o w.toml",
        "parts m.npz --hardware spread.toml -o spread.csv",
        "parts m.npz --hardware spread.toml+w.toml --set cell.spread=none -o spread.csv",
        "train hopfield pics -o pics/a/1.png",
        "train hopfield pics -o outside.png",
        "import g.csv --mean x.csv -o x.csv",
        "netlist m.npz probes.npz:x -o probes.npz",
        "design m.npz x.csv --hardware hardware.toml -o .",
        "sweep m.npz points.csv -o .",
        "board m.npz bom.csv -o .",
    ],
)
def test_an_input_is_never_replaced(cli, line):
    for name in ("w.toml", "hardware.toml"):
        Path(name).write_text("[wire]\nr_row = 2\n")
    for name in ("points.csv", "bom.csv"):
        shutil.copy("x.csv", name)
    Path("spread.toml").write_text('[cell]\nspread = "spread.csv"\n')
    Path("spread.csv").write_text("1e-5,1e-6\n1e-4,2e-6\n")
    np.savez("probes.npz", x=[[1, -1, 1]])
    os.symlink("g.csv", "soft-link")
    os.link("g.csv", "hard-link")
    Path("pics/a").mkdir(parents=True)
    for name in ("pics/a/1.png", "outside.png"):
        Image.fromarray(255 * np.eye(3, dtype=np.uint8)).save(name)
    os.symlink("../outside.png", "pics/b.png")
    before = contents()
    assert "is an input too" in cli.error(f"{line} --overwrite")
    assert contents() == before


def test_the_weights_beside_an_onnx_model_are_an_input(cli):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2]) for name in "xy")
    weights = numpy_helper.from_array(np.eye(2, dtype=np.float32), "w")
    graph = helper.make_graph([helper.make_node("MatMul", "xw", "y")], "g", [x], [y], [weights])
    beside = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(helper.make_model(graph), "m.onnx", **beside)
    assert "is an input too" in cli.error("import m.onnx -o weights --overwrite")


def test_the_default_folder_keeps_a_recogniser_of_your_own_glyphs(cli, no_drawing):
    shutil.copy("glyphs.txt", "other.txt")
    cli(f"{OCR} --typefaces plain")
    cli(f"{OCR} glyphs.txt")
    cli(f"{OCR} ./glyphs.txt --seed 1")
    before = contents()
    for line in (OCR, f"{OCR} other.txt"):
        assert "was made from your glyphs.txt" in cli.error(line)
    assert contents() == before
    cli(f"{OCR} other.txt -o crossbar-ocr")


def test_loaded_recognisers_get_only_a_new_report_in_their_folder(cli, no_drawing):
    cli("ocr glyphs.txt --networks olam,lam -o d")
    cli("ocr --load d --networks lam -o d")
    assert list(cli.json("ocr --load d")["networks"]) == ["olam", "lam"]


def test_a_name_that_a_command_chooses_replaces_no_trained_network(cli):
    cli("examples")
    for name in ("bam.npz", "olam.npz", "models/xor.npz"):
        cli(f"train hopfield x.csv -o {name}")
    before = contents()
    assert "bam.npz was written by another command" in cli.error("demo -o .")
    assert "olam.npz was written by another command" in cli.error(f"{OCR} -o .")
    assert cli.json("examples") == {"written": [], "kept": ["models/xor.npz"]}
    assert contents() == before
    assert cli.json("examples --overwrite") == {"written": ["models/xor.npz"], "kept": []}


def test_a_device_that_goes_to_a_stream_has_no_report_beside_it(cli):
    assert cli(f"fit curves.csv -o {os.devnull}").endswith(f"Wrote {os.devnull}\n")


def test_a_file_on_standard_output_has_it_to_itself(cli):
    Path("log").write_text("# before\n")
    with open("log", "a") as log:
        command = [sys.executable, "-m", "crossbar", "hardware", "22nm", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, stderr=subprocess.DEVNULL, check=True)
    assert Path("log").read_text() == "# before\n" + cli("hardware 22nm")
