"""The command's folder, and the list of measured resistors that goes back in."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from gallery import ROOT
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

XOR = f"{ROOT}/models/xor.npz {ROOT}/models/xor-inputs.csv --boards 0"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def fill_in(path, factor):
    """Give the output's feedback resistor a measured value."""
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    last = [row for row in rows if row["role"] == "feedback"][-1]
    last["measured_ohm"] = f"{float(last['nominal'][:-1]) * factor}k"
    with open(path, "w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]), delimiter=";")
        table.writeheader()
        table.writerows(rows)


def test_a_board_is_measured_and_simulated_again_in_its_own_folder(cli):
    nominal = cli.json(f"board {XOR} --out xor")
    before = contents("xor")
    assert {"bom.csv", "board.cir", "board.kicad_sch", "report.html"} < before.keys()
    assert "no measured value" in cli.error(f"board {XOR} -o xor --measured xor/resistors.csv")

    fill_in("xor/resistors.csv", 0.5)
    typed = Path("xor/resistors.csv").read_bytes()
    built = cli.json(f"board {XOR} -o xor --measured xor/resistors.csv --overwrite")
    outputs = [[probe["circuit"] for probe in each["probes"]] for each in (nominal, built)]
    assert_allclose(outputs[1], 0.5 * np.array(outputs[0]), rtol=0.03)
    after = contents("xor")
    assert after["resistors.csv"] == typed
    assert after["bom.csv"] == before["bom.csv"]

    other = f"board {XOR} --set cell.series=96"
    assert "another board" in cli.error(f"{other} -o e96 --measured xor/resistors.csv")
    assert "may hold your work" in cli.error(f"{other} -o xor")
    assert "own files" in cli.error(f"board {XOR} -o xor --waveforms xor/resistors.csv")
    assert contents("xor") == after


def test_the_list_of_a_board_with_the_same_values_and_other_wiring_is_not_kept(tmp_path):
    one, other = (cb.board(cb.hopfield([p]), boards=0) for p in ([1, -1, 1, 1], [1, 1, -1, 1]))
    cb.write_board(one, tmp_path)
    path = tmp_path / "resistors.csv"
    path.write_text(path.read_text().replace(",\n", ",99k\n", 1))
    with pytest.raises(cb.InputError, match="another board"):
        cb.read_resistors(path, other.design)
    with pytest.raises(cb.InputError, match="may hold your work"):
        cb.write_board(other, tmp_path)


def test_only_a_users_edits_are_protected(cli):
    cli(f"board {XOR} -o xor")
    cli(f"board {XOR} -o xor --set cell.series=96")
    Path("xor/board.kicad_sch").write_text("edited")
    assert "board.kicad_sch are kept" in cli(f"board {XOR} -o xor --set cell.series=96")
    assert "board.kicad_sch has been changed" in cli.error(f"board {XOR} -o xor")
    assert Path("xor/board.kicad_sch").read_text() == "edited"
    cli(f"board {XOR} -o xor --overwrite")
    cli(f"board {XOR} -o fresh")
    assert contents("xor") == contents("fresh")


def test_the_report_and_the_waveforms_need_no_probes(cli):
    out = cli(f"board {ROOT}/models/three-neurons.npz -o three --boards 2 --waveforms waves.csv")
    assert "2 of 2 boards" in out
    page = Path("three/report.html").read_text()
    for title in ("Yield", "Phase margins", "Output currents", "Noise", "Supply", "Test points"):
        assert title in page
    waves = np.genfromtxt("waves.csv", delimiter=",", names=True)
    first = waves[waves["probe"] == 1]
    assert_allclose([first["F1_1_V"][0], first["F1_1_V"][-1]], [-6, 6], rtol=0.03)


def test_a_fields_name_enters_no_file_but_the_report(tmp_path):
    name = "=1+1\n.control<b>"
    fields = [cb.Field("x", 1, peak=1), cb.Field(name, 1, cb.activation("sign"))]
    result = cb.board(cb.Network(fields, [cb.Connection("x", name, [[1]])]), boards=0)
    cb.write_board(result, tmp_path)
    for file, text in contents(tmp_path).items():
        assert b"<b>" not in text
        assert (b".control" in text) == (file == "report.html")


@pytest.mark.parametrize(
    "text",
    [
        "R1,26800\nR2,1020000\n",
        "measured,reference\n26800,R1\n1020000,R2\n",
        "r1 26.8K\r\n\r\nr2 1.02meg\r\n",
        "My board, 3 May\n\nRef;Value\nR1;26,8 kΩ\nR2;1,02 MOhm\nR3;\n",
        "part\tnominal\tMeasured (kΩ)\tremark\nR1\t27k\t26.8\tnew\nR2\t1M\t1M02\n",
        'reference,measured_ohm\nR1,"26,8k"\nR2,1.02e6\nR1,26k8\n',
    ],
)
def test_measured_resistors_as_people_write_them(text, tmp_path):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8-sig")
    assert cb.read_resistors(tmp_path / "list.csv") == {"R1": 26.8e3, "R2": 1.02e6}


def test_measured_resistors_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Title"],
        [None, "reference", "actual"],
        [None, "R1", 26800],
        [None, "R2", "1M02"],
    ):
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    assert cb.read_resistors(tmp_path / "list.xlsx") == {"R1": 26.8e3, "R2": 1.02e6}


@given(st.integers(100, 999), st.integers(0, 5))
def test_any_three_digits_are_read_back(tmp_path_factory, digits, decade):
    ohms = digits * 10**decade
    path = tmp_path_factory.getbasetemp() / "digits.csv"
    path.write_text(f"R1,{ohms}\nR2,{ohms / 1e3:g}k\nR3,{ohms / 1e6:g}M\n")
    assert set(cb.read_resistors(path).values()) == {ohms}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n", "no row has the reference"),
        ("R1,27k,26.8k\n", "head one column"),
        ("reference,nominal\nR1,27k\n", "head one column"),
        ("reference,measured\nR1,26,8k\n", "row 2: more cells"),
        ("R1,-5\n", "not a resistance"),
        ("R1,1k\nC2,1k\n", "row 2: 'C2' is not"),
        ("R1,1k\nR1,2k\n", "another value"),
    ],
)
def test_a_list_that_is_unclear_is_refused(text, cause, tmp_path):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(cb.InputError, match=cause):
        cb.read_resistors(tmp_path / "list.csv")
