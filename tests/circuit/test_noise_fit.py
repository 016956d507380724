"""The fitted model of read noise, against the first-order spread from a nodal solve."""

import nodal
import numpy as np
import pytest
from cases import hardware
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.arrays.solvers.modes import Wires
from crossbar.circuit.reads.groups import Summing, groups_of
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.circuit.reads.noise_fit import ALLOWED_ERROR, fitted_noise_model

SIGMA, OHMS, ROWS = 0.02, 20.0, 16
RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(5, ROWS))
VOLTS = RNG.uniform(-0.2, 0.2, (4, ROWS))


def one_tile(weights, settings):
    """Its group, its cells, and the gains (outputs, columns) from the columns' amperes."""
    spec = hardware({"cell.read_sigma": SIGMA, "wire.r": OHMS}, settings)
    chip = cb.program(cb.hardwired(weights, activation="linear"), spec, samples=VOLTS)
    (layer,) = chip.circuit.layers.values()
    (group,) = groups_of(layer, Summing(layer))
    (path,) = layer.paths
    return group, path.array.g, group.to_adc_inputs.toarray() * path.sensors.linear.r_output


def matrix_of(g, gains):
    return np.c_[gains @ nodal.currents(g, np.eye(ROWS), OHMS, OHMS).T, np.zeros(len(gains))]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("weights", "settings"),
    [(WEIGHTS, {}), (WEIGHTS * np.logspace(0, -6, 5)[:, None], {"cell.g_min": 0})],
    ids=["usual cells", "faint and absent cells"],
)
def test_the_model_gives_the_spread_of_every_output(weights, settings, dtype):
    group, g, gains = one_tile(weights, settings)
    matrix = matrix_of(g, gains)
    model = fitted_noise_model(group, matrix.astype(dtype), 0.2, ArrayLibrary())
    found = model.unit * model.deviations(VOLTS.T, matrix[:, :-1] @ VOLTS.T)

    u = [nodal.cell_voltages(g, each, 0 * gains[0], OHMS, OHMS) for each in VOLTS]
    w = [nodal.cell_voltages(g, 0 * VOLTS[0], each, OHMS, OHMS) for each in gains]
    exact = np.linalg.norm(SIGMA * g * np.array(w)[:, None] * np.array(u), axis=(2, 3))
    assert_allclose(found, exact, rtol=ALLOWED_ERROR)


def test_a_check_that_cannot_be_solved_counts_as_failed(monkeypatch):
    def diverge(*_):
        raise cb.SimulationError("the cell currents did not converge")

    group, g, gains = one_tile(WEIGHTS, {})
    monkeypatch.setattr(Wires, "currents", diverge)
    assert fitted_noise_model(group, matrix_of(g, gains), 0.2, ArrayLibrary()) is None
