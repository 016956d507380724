"""Bare arrays, against a plain nodal solve and against ngspice."""

import nodal
import numpy as np
import pytest
from cases import FULL
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb

ohms = st.sampled_from([0, 1e-6, 1e-3, 2, 50, 1e3])


def assert_close(actual, expected, tolerance=1e-9):
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@st.composite
def arrays(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.integers(1, 19)), draw(st.integers(1, 19))
    g = rng.uniform(0.1, 1, shape) * draw(st.sampled_from([1e-9, 1e-4, 1e-2]))
    g *= rng.random(shape) >= draw(st.sampled_from([0, 0.3, 0.9]))
    return cb.Array(g, draw(ohms), draw(ohms)), rng


def test_the_pinned_case(engine):
    array = cb.Array(1e-3 / np.array([[1, 2, 3], [4, 5, 6]]), r_row=10, r_col=20)
    solution = cb.solve(array, [[1, 0.5]], engine=engine)
    assert solution.engine == engine
    assert_allclose(solution.currents * 1e3, [[1.061486291, 0.573581187, 0.400101755]], atol=5e-10)


@given(arrays(), st.sampled_from([1e-9, 1.0]))
def test_currents_match_a_nodal_solve(case, volts):
    array, rng = case
    v = volts * rng.uniform(-1, 1, (2, len(array.g)))
    assert_close(array.currents(v), nodal.currents(array.g, v, *array.wires))


@given(arrays())
def test_the_mesh_is_the_array_from_every_side(case):
    """Any voltages on rows and columns alike; reciprocity; and no current is lost."""
    array, rng = case
    rows, mesh = len(array.g), array.mesh
    v = rng.uniform(-1, 1, len(mesh))
    across = nodal.cell_voltages(array.g, v[:rows], v[rows:], *array.wires)
    flow = array.g * across
    entering = (mesh * (v[:, None] - v)).sum(axis=1)
    assert_close(entering, np.r_[flow.sum(axis=1), -flow.sum(axis=0)])
    assert_close(mesh.T, mesh, 1e-12)
    assert abs(entering.sum()) <= 1e-12 * np.abs(entering).sum()
    assert_close(v[:rows, None] - v[rows:] - array.lost_voltage(v[:rows], v[rows:]), across)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (784, 20), (65, 127)])
def test_lopsided_shapes_with_open_lines(shape):
    rng = np.random.default_rng(0)
    g, v = rng.uniform(1e-5, 1e-4, shape), rng.uniform(0, 1, (1, shape[0]))
    g[1::7], g[:, 2::5] = 0, 0
    assert_close(cb.Array(g, 2, 5).currents(v), nodal.currents(g, v, 2, 5))


@pytest.mark.parametrize("wires", [(3, 7), (0, 7), (3, 0), (0, 0), (1000, 1000)])
def test_the_engines_agree(wires):
    rng = np.random.default_rng(1)
    g, v = rng.uniform(1e-5, 1e-4, (13, 22)), rng.uniform(-1, 1, (45, 13))
    g[4], g[:, 7] = 0, 0
    array = cb.Array(g, *wires)
    full = cb.solve(array, v, engine=FULL)
    assert not full.notes
    assert_close(array.currents(v), full.currents)
    equivalent = cb.solve(array, v, engine=cb.Ngspice("terminal"))
    assert bool(equivalent.notes) == any(wires)
    assert_close(equivalent.currents, full.currents)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cb.Array([[1e-3, -1e-3]]), "row 1, column 2"),
        (lambda: cb.Array([1e-3]), "rows, columns"),
        (lambda: cb.Array([[np.inf]]), "finite"),
        (lambda: cb.Array([[1e-3]], r_col=-1), "r_col"),
        (lambda: cb.Array(np.ones((2, 3))).currents(np.ones((1, 3))), r"\(batch, 2\)"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(cb.InputError, match=message):
        build()
