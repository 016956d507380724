"""Pulse curves of cells that reach their ends before the pulses stop."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

LOW, HIGH = 4e-6, 12e-6


def fitted(folder, up, down, columns):
    """The fit of an up and a down curve, of which the second starts where the first ends."""
    path = folder / "curves.csv"
    if columns == 1:
        np.savetxt(path, np.r_[up, down[1:]], header="G (S)", comments="")
    else:
        np.savetxt(path, np.c_[up, down], delimiter=",", header="LTP (S),LTD (S)", comments="")
    return cb.fit(path, kind="pulses").hardware


def steps_at(hardware, g):
    array = cb.PulsedArray([[g, g]], hardware.set({"pulse.step_noise": 0, "pulse.write_noise": 0}))
    array.pulse([[1, -1]])
    return array.g[0] - g


@settings(max_examples=10)
@given(st.floats(10, 60), st.floats(1.1, 4), st.sampled_from([1, 2]))
def test_a_clean_cell_keeps_its_ends_and_its_steps(tmp_path_factory, steps, excess, columns):
    step = (HIGH - LOW) / steps
    moved = np.minimum(step * np.arange(int(steps * excess) + 3), HIGH - LOW)
    hardware = fitted(tmp_path_factory.mktemp("fit"), LOW + moved, HIGH - moved, columns)
    assert_allclose([hardware.cell.g_min, hardware.cell.g_max], [LOW, HIGH], rtol=1e-3)
    for g in (5e-6, 8e-6, 11e-6):
        assert_allclose(steps_at(hardware, g), [step, -step], rtol=2e-3)
    assert hardware.pulse.step_noise == hardware.pulse.write_noise == 0


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("soft", [False, True])
def test_noise_on_a_long_plateau_is_write_noise(tmp_path, soft, columns):
    pulses = np.arange(200)
    shares = 1 - 0.95**pulses if soft else np.minimum(pulses / 40, 1)
    noise = np.random.default_rng(0).normal(0, 0.1e-6, (2, len(pulses)))
    hardware = fitted(
        tmp_path, *([[LOW], [HIGH]] + 8e-6 * np.array([shares, -shares]) + noise), columns
    )
    assert_allclose([hardware.cell.g_min, hardware.cell.g_max], [LOW, HIGH], atol=0.15e-6)
    assert_allclose(steps_at(hardware, 8e-6), [0.2e-6, -0.2e-6], rtol=0.05)
    assert hardware.pulse.write_noise == pytest.approx(0.5, rel=0.25)
    assert hardware.pulse.step_noise < 0.25
