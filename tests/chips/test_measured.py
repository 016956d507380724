"""Measured conductances, from a parts list or a map."""

from pathlib import Path

import numpy as np
from cases import THREE, layer
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb


def test_a_parts_list_comes_back_as_a_measured_map(cli):
    Path("w.csv").write_text("1,-0.5,0.25\n0.5,1,-1")
    Path("x.csv").write_text("1,0.5,-1")
    cli("train hardwired w.csv --activation linear -o model")
    tiled, rough = "--set tile.rows=2", "--set cell.programming_sigma=0.2 --seed 5"
    assert cli.json(f"parts model -o parts.csv {tiled} {rough}")["tiles"] == [[2, 4], [1, 4]]
    parts = cb.read_patterns("parts.csv")
    assert parts.header[:3] + parts.header[-2:] == ("tile", "row", "column", "target_S", "actual_S")
    assert parts.values[5, [0, 1, 2, -2]].tolist() == [1, 2, 2, 55e-6]
    drawn, measured = (
        cli.json(f"compare model x.csv {tiled} {each}")["probes"][0]
        for each in (rough, "--set cell.measured=parts.csv")
    )
    assert_allclose(measured["circuit"], drawn["circuit"], rtol=1e-9)
    assert not np.allclose(measured["circuit"], measured["ideal"], atol=0.01)
    assert "is an input too" in cli.error(
        f"parts model -o parts.csv {tiled} --set cell.measured=parts.csv"
    )


def test_parts_never_erases_measurements_unasked(cli):
    cb.save_network(cb.hopfield(THREE), "model")
    cli("parts model -o parts.csv")
    command = "parts model --hardware breadboard -o parts.csv"
    cli(command)
    cli(command)
    drawn = Path("parts.csv").read_text()
    typed = drawn.rstrip().rpartition(",")[0] + ",9.87e-05\n"
    for text in (typed, typed.replace(",", ";")):
        Path("parts.csv").write_text(text)
        assert "--overwrite" in cli.error(command)
        assert Path("parts.csv").read_text() == text
    cli(f"{command} --overwrite")
    assert Path("parts.csv").read_text() == drawn


def test_a_map_of_a_single_array_is_taken_as_it_is():
    g = np.arange(1, 13).reshape(3, 4) * 1e-5
    hardware = cb.Hardware().set({"cell.measured": g})
    assert_array_equal(cb.program(layer(np.ones((2, 3))), hardware).tiles[0].g, g)
