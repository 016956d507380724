"""A table of levels brings its own range of conductances."""

import numpy as np
import pytest
from cases import hardware, layer
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.hardware.files import hardware_toml

LEVELS = [1e-6, 50.75e-6, 100.5e-6, 200e-6]
"""At 0, 1/4, 1/2 and all of their range."""
NETWORK = layer(np.array([[1, 0.5, -0.25], [0, -1, 0.5]]))
LAYER = f"layer.{NETWORK.analog[0].name}."
TABLE = {"cell.level_values": LEVELS}
USUAL_RANGE = {"cell.g_min": 10e-6, "cell.g_max": 100e-6}


@pytest.mark.parametrize(
    ("settings", "by_connection"),
    [(TABLE, None), ({f"{LAYER}cell.level_values": LEVELS}, None), ({}, {0: TABLE})],
    ids=["chip", "layer", "connection"],
)
def test_weights_that_lie_on_the_levels_are_exact(engine, settings, by_connection, tmp_path):
    layout = cb.map_network(NETWORK, hardware(settings), connection_settings=by_connection)
    chip = cb.write_cells(cb.fabricate(layout))
    assert_allclose(np.unique(chip.tiles[0].g), LEVELS)
    cb.save_chip(chip, tmp_path / "chip.npz")
    result = cb.compare(cb.load_chip(tmp_path / "chip.npz"), np.eye(3), engine=engine)
    assert_allclose(result.circuit.nets, result.ideal.nets, atol=1e-5)


def test_an_end_that_was_set_stays():
    cell = hardware({"cell.g_max": LEVELS[2]}).set(TABLE).cell
    assert (cell.g_min, cell.g_max) == (LEVELS[0], LEVELS[2])


@pytest.mark.parametrize("prefix", ["", LAYER])
def test_the_usual_range_beside_a_table_stays_in_files(prefix, tmp_path):
    given = hardware({f"{prefix}cell.level_values": LEVELS} | USUAL_RANGE)
    (tmp_path / "cells.toml").write_text(hardware_toml(given))
    assert cb.read_hardware(tmp_path / "cells.toml").settings() == given.settings()
    cb.save_chip(cb.program(NETWORK, given), tmp_path / "chip.npz")
    cell = cb.load_chip(tmp_path / "chip.npz").tiles[0].hardware.cell
    assert (cell.g_min, cell.g_max) == tuple(USUAL_RANGE.values())
