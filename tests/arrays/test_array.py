"""Bare arrays, against a plain nodal solve and against ngspice."""

import nodal
import numpy as np
import pytest
from cases import FULL
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.arrays.cells import CellStack, cell_currents
from crossbar.arrays.equivalent import TerminalEquivalent
from crossbar.arrays.model import Side, WiredArray
from crossbar.arrays.solvers.modes import Line, Wires
from crossbar.arrays.solvers.reduction import terminal_conductances
from crossbar.arrays.solving import solver_for

ohms = st.sampled_from([0, 1e-6, 1e-3, 2, 50, 1e3])


def assert_close(actual, expected, tolerance=1e-9):
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@st.composite
def arrays(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.integers(1, 19)), draw(st.integers(1, 19))
    g = rng.uniform(0.1, 1, shape) * draw(st.sampled_from([1e-9, 1e-4, 1e-2]))
    g *= rng.random(shape) >= draw(st.sampled_from([0, 0.3, 0.9]))
    return g, (draw(ohms), draw(ohms)), rng


def wired(r_row, r_col, **more):
    settings = {key.replace("__", "."): value for key, value in more.items()}
    return cb.Hardware().set({"wire.r_row": r_row, "wire.r_col": r_col} | settings)


PINNED = 1e-3 / np.array([[1, 2, 3], [4, 5, 6]])


def test_the_pinned_case(engine):
    solution = cb.solve(PINNED, [[1, 0.5]], wired(10, 20), engine=engine)
    assert solution.engine == engine
    assert_allclose(solution.currents * 1e3, [[1.061486291, 0.573581187, 0.400101755]], atol=5e-10)


def test_driver_resistance_is_on_the_rows(engine):
    solution = cb.solve(PINNED, [[1, 0.5]], wired(10, 20, array__r_driver=100), engine=engine)
    assert_allclose(solution.currents * 1e3, [[0.9155, 0.4976, 0.3484]], atol=5e-5)
    assert_allclose(cb.Array(PINNED, 10, 20, r_driver=100).currents([[1, 0.5]]), solution.currents)


@pytest.mark.parametrize("r_driver", [1e6, 1e9])
def test_the_cells_behind_a_huge_driver_resistance_have_their_currents(r_driver):
    g = np.random.default_rng(0).uniform(1e-4, 1e-3, (64, 64))
    solution = cb.solve(g, np.ones((1, 64)), wired(1, 0, array__r_driver=r_driver), nodes=True)
    _, into_columns = nodal.inflows(g, np.ones(64), np.zeros(64), 1, 0, [r_driver] * 64, [0] * 64)
    assert_close(solution.cell_currents[0].sum(axis=0), -into_columns, 1e-7)


def test_an_array_whose_sides_both_float_has_the_transfer_of_its_mesh():
    g = np.random.default_rng(0).uniform(1e-5, 1e-4, (20, 12))
    first, second = (cb.Array(g, 2, 2, r_driver=1e15, r_sense=1e15) for _ in range(2))
    assert_allclose(first.transfer, second.mesh[:20, 20:], rtol=1e-10)
    assert not first.transfer.flags.writeable


def test_sense_resistance_is_on_the_columns(engine):
    solution = cb.solve(PINNED, [[1, 0.5]], wired(0, 0, array__r_sense=100), engine=engine)
    assert_allclose(solution.currents[0], [1, 0.5] @ PINNED / (1 + 100 * PINNED.sum(axis=0)))


@given(arrays(), st.sampled_from([1e-9, 1.0]))
def test_currents_match_a_nodal_solve(case, volts):
    g, wires, rng = case
    v = volts * rng.uniform(-1, 1, (2, len(g)))
    assert_close(cb.Array(g, *wires).currents(v), nodal.currents(g, v, *wires))
    inside = cb.solve(g, v[:1], wired(*wires), nodes=True)
    across = nodal.cell_voltages(g, v[0], np.zeros(g.shape[1]), *wires)
    assert_close((inside.row_volts - inside.column_volts)[0], across)
    assert_close(inside.cell_currents[0], g * across)


@given(arrays())
def test_the_mesh_is_the_array_from_every_side(case):
    """Any voltages on rows and columns alike; reciprocity; and no current is lost."""
    g, wires, rng = case
    rows, mesh = len(g), cb.Array(g, *wires).mesh
    v = rng.uniform(-1, 1, len(mesh))
    flow = g * nodal.cell_voltages(g, v[:rows], v[rows:], *wires)
    entering = (mesh * (v[:, None] - v)).sum(axis=1)
    assert_close(entering, np.r_[flow.sum(axis=1), -flow.sum(axis=0)])
    assert_close(mesh.T, mesh, 1e-12)
    assert abs(entering.sum()) <= 1e-12 * np.abs(entering).sum()


def by_each_method(g, v, r_row, r_col):
    """Currents from the reduction, and from conjugate gradients in C and in the array API."""
    wires = Wires(*g.shape, r_row, r_col, 0, 0)
    applied = v[:, :, None] * np.ones(g.shape[1])
    iterated = cell_currents(CellStack(), wires, g[None], applied)
    plain = wires.currents_in_array_api(g[None], g * applied, tolerance=3e-10, limit=5000)
    reduced = v @ cb.Array(g, r_row, r_col).mesh[: len(g), len(g) :]
    return reduced, iterated.sum(axis=1), plain.sum(axis=1)


@given(arrays(), st.sampled_from([0, 1e-3, 50, 1e5]), st.sampled_from([0, 1e-3, 50, 1e5]))
def test_the_plain_iteration_is_the_kernels_behind_any_ends(case, row_end, column_end):
    g, segments, rng = case
    wires = Wires(*g.shape, *segments, row_end, column_end)
    cells = np.stack([g, g[::-1], 0 * g])
    source = cells * rng.integers(-1, 2, (3, len(g), 1))
    found = wires.currents_in_array_api(cells, source, tolerance=3e-10, limit=5000)
    assert_close(found, wires.currents(cells, source, tolerance=3e-10, limit=5000))


def test_a_line_with_no_wire_has_impedance_in_one_mode_alone():
    """The iteration cannot see an error in the others, so their rounding would stay in it."""
    uniform, *others = Line(64, segment=0, end=1e6).all_modes.ohms
    assert uniform == pytest.approx(64e6)
    assert not any(others)


@pytest.mark.parametrize("volts", [1e200, np.nan])
def test_an_iteration_that_overflows_is_an_error(volts):
    g = np.full((1, 4, 3), 1e-4)
    with np.errstate(all="ignore"), pytest.raises(cb.SimulationError, match="did not converge"):
        Wires(4, 3, 10, 10, 0, 0).currents_in_array_api(g, g * volts, tolerance=3e-10, limit=5000)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (784, 20), (65, 127)])
@pytest.mark.parametrize("wires", [(2, 5), (1e-6, 1e3), (1e3, 0)])
def test_lopsided_shapes_with_open_lines(shape, wires):
    rng = np.random.default_rng(0)
    g, v = rng.uniform(1e-5, 1e-4, shape), rng.uniform(-1e-9, 1e-9, (1, shape[0]))
    g[1::7], g[:, 2::5] = 0, 0
    expected = nodal.currents(g, v, *wires)
    for found in (*by_each_method(g, v, *wires), cb.Array(g, *wires).currents(v)):
        assert_close(found, expected)


@pytest.mark.parametrize("pattern", ["triangle", "checks", "diagonal", "far corner"])
@pytest.mark.parametrize("segment", [2, 1e3])
def test_structured_patterns(pattern, segment):
    i, j = np.indices((170, 200))
    on = {"triangle": i > j, "checks": (i + j) % 2, "diagonal": i == j, "far corner": j - i > 150}
    g, v = np.where(on[pattern], 1e-4, 1e-9), np.cos(np.arange(170.0))[None]
    expected = nodal.currents(g, v, segment, segment)
    assert_close(cb.Array(g, segment, segment).currents(v), expected)
    assert_close(cb.Array(g, segment, segment).currents(v.repeat(50, axis=0))[:1], expected)


@pytest.mark.parametrize(("shape", "ohms"), [((128, 1), 1e3), ((128, 4), 1e3), ((512, 8), 100)])
def test_the_faint_currents_from_the_far_row_of_a_tall_array(shape, ohms):
    """With perfect rows each column is a ladder, whose current is a product of dividers."""
    g = 1e-4
    amperes, g_beyond = g, 0.0
    for _ in range(shape[0]):
        divider = 1 / (1 + (g + g_beyond) * ohms)
        amperes, g_beyond = amperes * divider, (g + g_beyond) * divider
    array = cb.Array(np.full(shape, g), 0, ohms)
    assert amperes < 1e-15 * g
    assert_allclose(array.currents(np.eye(1, shape[0])), amperes, rtol=1e-9)


def test_the_library_iterates_for_a_few_inputs_and_reduces_once_that_stops_paying():
    rng = np.random.default_rng(0)
    g, v = rng.uniform(1e-5, 1e-4, (1, 128, 128)), rng.uniform(0, 1, (1, 128))
    array = WiredArray(g, Wires(128, 128, 2, 2, 0, 0), CellStack())
    equivalent = TerminalEquivalent(array)
    solver, grounded = solver_for(array, equivalent), np.zeros((1, 128))
    first = solver.outflow(Side.COLUMNS, grounded, v)
    assert not equivalent.has_transfer(0, 0)
    for volts in range(2, 20):
        assert_close(solver.outflow(Side.COLUMNS, grounded, volts * v), volts * first)
    assert equivalent.has_transfer(0, 0)
    assert not equivalent.is_reduced
    assert_close(solver.outflow(Side.COLUMNS, grounded - 1, v - 1), first)
    assert equivalent.is_reduced


@given(arrays())
def test_the_methods_agree_and_a_batch_is_its_members(case):
    g, wires, rng = case
    reduced, iterated, plain = by_each_method(g, rng.uniform(-1, 1, (3, len(g))), *wires)
    assert_close(iterated, reduced)
    assert_close(plain, reduced)
    batch = np.stack([g, g[::-1], 0 * g])
    for member, mesh in zip(batch, terminal_conductances(batch, *wires), strict=True):
        assert_close(mesh, cb.Array(member, *wires).mesh, 1e-12)


@pytest.mark.parametrize("wires", [(3, 7), (0, 7), (3, 0), (0, 0), (1000, 1000)])
def test_the_engines_agree(wires):
    rng = np.random.default_rng(1)
    g, v = rng.uniform(1e-5, 1e-4, (13, 22)), rng.uniform(-1, 1, (45, 13))
    g[4], g[:, 7] = 0, 0
    full = cb.solve(g, v, wired(*wires), engine=FULL)
    assert not full.notes
    assert_close(cb.Array(g, *wires).currents(v), full.currents)
    equivalent = cb.solve(g, v, wired(*wires), engine=cb.Ngspice("terminal"))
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


BARE_EFFECTS = {
    "ends": {"array__r_driver": 300, "array__r_sense": 500},
    "sinh": {"cell__v0": 0.25},
    "selector": {"selector__i0": "100n", "selector__v0": 0.1},
    "switch": {"cell__r_switch": "2k"},
    "floating": {"array__undriven": "floating"},
    "half": {"array__undriven": "half"},
}
BARE_EFFECTS["floating selectors"] = BARE_EFFECTS["floating"] | BARE_EFFECTS["selector"]
BARE_EFFECTS["all"] = {key: value for each in BARE_EFFECTS.values() for key, value in each.items()}


@pytest.mark.parametrize("effect", BARE_EFFECTS)
@pytest.mark.parametrize("wires", [(0, 0), (20, 50)])
def test_each_effect_on_a_bare_array(effect, wires):
    rng = np.random.default_rng(2)
    g, v = rng.uniform(1e-5, 1e-4, (6, 9)), rng.uniform(-1, 1, (3, 6))
    g[4], g[:, 7], v[:2, 3:], v[2, 0] = 0, 0, 0, 0
    hardware, read = wired(*wires, **BARE_EFFECTS[effect]), [1, 8, 2]
    native, spice = (
        cb.solve(g, v, hardware, columns=read, nodes=True, engine=e) for e in ("native", FULL)
    )
    for name in ("currents", "energy", "row_volts", "column_volts", "cell_currents"):
        assert_close(getattr(native, name), getattr(spice, name), 1e-6)
    plain = cb.solve(g, v, wired(*wires), columns=read).currents
    assert np.abs(native.currents - plain).max() > 0.01 * np.abs(plain).max()


def test_a_sneak_path_and_its_two_cures(engine):
    """One off cell among three on cells, which are in series round it."""

    def read(**settings):
        hardware = wired(0, 0, array__undriven="floating", **settings)
        return cb.solve(
            [[1e-6, 1e-4], [1e-4, 1e-4]], [[1, 0]], hardware, columns=[0], engine=engine
        ).currents[0, 0]

    assert read() == pytest.approx(1e-6 + 1e-4 / 3)
    assert read(cell__r_switch=1000) == pytest.approx(1 / 1.001e6)
    assert read(selector__i0="1n", selector__v0=0.08) < 1e-6


def test_one_volt_across_ten_kilohms_for_100_ns_is_10_pj(engine):
    solution = cb.solve([[1e-4]], [[1.0]], wired(0, 0, clock__period="100n"), engine=engine)
    assert solution.energy[0] == pytest.approx(10e-12, rel=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"cell__v0": 0.1},
        {
            "cell__v0": 0.3,
            "selector__i0": "10n",
            "selector__v0": 0.08,
            "array__undriven": "floating",
        },
    ],
    ids=["sinh", "floating selectors"],
)
def test_nonlinear_cells_converge_at_256(settings):
    """Checked by Kirchhoff's current law along every wire, and by each cell's own law."""
    rng = np.random.default_rng(0)
    g, v = (
        rng.uniform(1e-5, 1e-4, (256, 256)),
        rng.uniform(0.2, 0.8, (1, 256)) * (np.arange(256) % 2),
    )
    found = cb.solve(g, v, wired(2, 2, **settings), columns=range(0, 256, 2), nodes=True)
    rows, columns, i = found.row_volts[0], found.column_volts[0], found.cell_currents[0]
    assert_close(-np.diff(rows) / 2, np.cumsum(i[:, ::-1], axis=1)[:, -2::-1], 1e-7)
    assert_close(-np.diff(columns, axis=0) / 2, np.cumsum(i, axis=0)[:-1], 1e-7)
    assert_close(found.currents[0], i.sum(axis=0)[::2], 1e-7)
    across = rows - columns - (0.08 * np.arcsinh(i / 1e-8) if "selector__i0" in settings else 0)
    assert_close(i, g * settings["cell__v0"] * np.sinh(across / settings["cell__v0"]), 1e-7)


def test_a_nonlinear_solve_that_fails_says_so():
    with pytest.raises(cb.SimulationError, match="did not converge"):
        cb.solve([[1e-4]], [[100.0]], wired(0, 0, cell__v0="1m"))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_reduced_array_still_refuses_bad_voltages(bad):
    array = cb.Array([[0, 1e-3], [1e-3, 1e-3]], 1, 1)
    assert array.mesh[0, 2] < 1e-5
    with pytest.raises(cb.InputError, match=r"index \(1, 0\)"):
        array.currents(np.array([[1.0, 1], [bad, 1]]))


def test_changing_a_result_does_not_change_the_next():
    array, v = cb.Array(np.full((128, 128), 1e-5), 2, 2), np.ones((1, 128))
    first = array.currents(v)
    expected = first.copy()
    first *= 1e6
    assert_close(array.currents(v), expected)
