"""The march, plain and compiled, against a nodal solve, ngspice and finite differences."""

from dataclasses import replace

import nodal
import numpy as np
import pytest
from cases import FULL, hardware
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.arrays.solvers.compiled_steps import CompiledSteps
from crossbar.arrays.solvers.marching import March, Resistances, Terminals, solve_arrays, stages_of
from crossbar.arrays.solvers.steps import Steps

segments = st.sampled_from([0, 1e-6, 1e-3, 2, 50, 1e3, 3e4])
ends = st.sampled_from([0, 1e-6, 30, 1e4])
FLOATING = 1e12
both_kinds_of_steps = pytest.mark.parametrize(
    "steps", [Steps(), CompiledSteps()], ids=["plain", "compiled"]
)


@st.composite
def wired_arrays(draw, most=40):
    """Two arrays, with unequal ends, and volts for each side."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    rows, columns = draw(st.integers(1, most)), draw(st.integers(1, most))
    g = rng.uniform(0.1, 1, (2, rows, columns)) * draw(st.sampled_from([1e-8, 1e-4, 1e-3]))
    r_row, r_col = draw(segments), draw(segments)
    column_end = draw(ends | st.just(FLOATING))
    if column_end != FLOATING:
        g[:, 1:] *= rng.random(g[:, 1:].shape) >= draw(st.sampled_from([0, 0.7]))
    ohms = Resistances(
        r_row,
        r_col,
        draw(ends) * rng.uniform(0.5, 1, (2, rows)),
        column_end * rng.uniform(0.5, 1, (2, columns)),
    )
    volts = Terminals(rng.uniform(-1, 1, (2, rows, 2)), rng.uniform(-1, 1, (2, columns, 3)))
    return g, ohms, volts


def solved(g, ohms, volts, steps):
    return solve_arrays(g, ohms, volts, lambda g, ohms, volts: March(g, ohms, steps).solve(volts))


def assert_close(actual, expected, tolerance):
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@both_kinds_of_steps
@given(case=wired_arrays())
def test_the_march_matches_a_nodal_solve(steps, case):
    g, ohms, volts = case
    # The nodal solve itself fails if a column spans more decades than a double has.
    ohms = replace(ohms, column_ends=ohms.column_ends.clip(max=1e13 * ohms.r_col or np.inf))
    transfer, entering = solved(g, ohms, volts, steps)
    on_rows, on_columns = volts.rows[1, :, 0], volts.columns[1, :, 0]
    wires = ohms.r_row, ohms.r_col, ohms.row_ends[1], ohms.column_ends[1]
    from_rows = nodal.inflows(g[1], on_rows, 0 * on_columns, *wires)
    from_columns = nodal.inflows(g[1], 0 * on_rows, on_columns, *wires)
    # Against the currents for inputs of one sign, which do not cancel.
    scale = (np.abs(on_rows) @ transfer[1]).max()
    assert_allclose(on_rows @ transfer[1], -from_rows[1], rtol=0, atol=1e-9 * scale)
    assert_allclose(entering.rows[1, :, 0], from_rows[0], rtol=0, atol=1e-10 * g.sum())
    assert_close(entering.columns[1, :, 0], from_columns[1], 1e-9)


@given(wired_arrays(most=150))
def test_single_precision_errs_by_its_rounding(case):
    g, ohms, _ = case
    exact, _ = solve_arrays(g, ohms)
    transfer, _ = solve_arrays(g.astype(np.float32), ohms)
    assert transfer.dtype == np.float32
    assert_close(transfer, exact, 1e-5)


@settings(max_examples=10)
@given(wired_arrays(most=12))
def test_the_march_matches_ngspice(case):
    (g, _), ohms, volts = case
    # ngspice rounds a line's end away if that is too many decades above its segments.
    r_driver = min(ohms.row_ends.max(), 1e8 * ohms.r_row or np.inf)
    r_sense = min(ohms.column_ends.max(), 1e8 * ohms.r_col or np.inf, 1e6)
    settings = {"wire.r_row": ohms.r_row, "wire.r_col": ohms.r_col}
    settings |= {"array.r_driver": r_driver, "array.r_sense": r_sense}
    v = np.abs(volts.rows[0].T)
    expected = cb.solve(g, v, hardware(settings), engine=FULL).currents
    transfer, _ = solve_arrays(g[None], Resistances.even(*settings.values()))
    assert_close(v @ transfer[0], expected, 1e-6)


@both_kinds_of_steps
@given(case=wired_arrays(), seed=st.integers(0, 99))
def test_the_gradient_matches_finite_differences(steps, case, seed):
    g, ohms, volts = case
    rng = np.random.default_rng(seed)
    by_transfer = rng.normal(size=g.shape)
    by_amperes = Terminals(*(rng.normal(size=side.shape) for side in volts))

    def terms(cells):
        transfer, entering = March(cells, ohms, steps).solve(volts)
        both = zip((transfer, *entering), (by_transfer, *by_amperes), strict=True)
        return np.concatenate([(value * weight).ravel() for value, weight in both])

    march = March(g, ohms, steps, for_gradient=True)
    march.solve(volts)
    gradient = march.gradient(volts, by_transfer, by_amperes)
    change = 1e-4 * g * rng.normal(size=g.shape)
    difference = (terms(g + change) - terms(g - change)).sum() / 2
    rounding = 1e-13 * (np.abs(terms(g)).sum() + g.sum())
    assert abs((gradient * change).sum() - difference) <= (
        1e-6 * np.abs(gradient * change).sum() + rounding
    )


def test_the_march_restarts_only_where_solutions_would_grow():
    assert stages_of(128, 2.0, 1e-4) == [range(128)]
    assert len(stages_of(128, 1e3, 1e-4)) == 6
    assert len(stages_of(128, 1e3, 1e-4, bits=32)) == 12
    assert len(stages_of(5, 1e30, 1.0)) == 5


def test_the_faint_currents_of_a_tall_array_keep_their_own_precision():
    g = np.random.default_rng(0).uniform(1e-5, 1e-4, (300, 6))
    (transfer,), _ = solve_arrays(g[None], Resistances.even(2, 1e3, 0, 0))
    assert transfer[0].max() < 1e-25 * transfer[-1].max()
    assert_allclose(transfer, cb.Array(g, 2, 1e3).mesh[:300, 300:], rtol=1e-9)


def test_a_square_that_needs_pivoting_is_still_divided_by():
    numerators, squares = np.array([[[1.0, 2.0]]]), np.array([[[1e-20, 1.0], [1.0, 1.0]]])
    assert_allclose(CompiledSteps().divide(numerators, squares), [[[1.0, 1.0]]])
