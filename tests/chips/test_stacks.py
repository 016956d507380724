"""How tiles are stacked changes nothing, and groups get only their own cells."""

from unittest.mock import patch

import numpy as np
import pytest
from cases import FULL, hardware, layer, net_difference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.stats import kstest

import crossbar as cb
from crossbar.chips import plan
from crossbar.chips.draws import CounterSeed, TileDraws
from crossbar.chips.variants import made_anew

ERRORS = {
    "cell.programming_sigma": 0.1,
    "cell.stuck_off": 0.1,
    "cell.drift_nu": 0.05,
    "cell.drift_sigma": 0.02,
    "cell.time": 100,
    "amplifier.offset_sigma": 1e-3,
    "adc.bits": 7,
}
sizes = st.integers(1, 12)


@given(sizes, sizes, sizes, st.integers(2, 9), st.sampled_from([3, CounterSeed(3)]), st.booleans())
def test_a_chip_is_the_same_in_any_stacks(inputs, channels, rows, columns, seed, is_sliced):
    rng = np.random.default_rng(inputs)
    link = cb.Connection("x", "y", rng.normal(size=(channels, inputs)))
    network = cb.Network([cb.Field("x", inputs), cb.Field("y", channels)], [link])
    probes = rng.uniform(-1, 1, (40, inputs))
    slices = (
        {"cell.levels": 4, "mapping.slices": 2, "mapping.scheme": "offset"} if is_sliced else {}
    )
    settings = hardware(ERRORS, slices, {"tile.rows": rows, "tile.cols": columns})
    together = cb.program(network, settings, seed)
    with patch.object(plan, "_CELLS_IN_A_STACK", 1):
        apart = cb.program(network, settings, seed)
    assert len(together.stacks) <= 4
    for one, other in zip(together.tiles, apart.tiles, strict=True):
        assert_array_equal(one.g, other.g)
    for stack in together.stacks:
        assert_array_equal(stack.g, [tile.g for tile in stack.tiles])
    first, second = (cb.compare(chip, probes, engine="native") for chip in (together, apart))
    assert_allclose(first.circuit.nets, second.circuit.nets, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "law"), [("normal", ("norm",)), ("uniform", ("uniform", (-1, 2)))]
)
def test_the_counter_draws_independent_numbers(kind, law):
    def drawn(name="a", seed=1, **occasion):
        draws = TileDraws(CounterSeed(seed), np.arange(8), np.empty((8, 65, 64)), **occasion)
        return getattr(draws, kind)(name)

    values = drawn()
    assert kstest(values.ravel(), *law).pvalue > 1e-3
    others = [drawn("b"), drawn(seed=2), drawn(attempt=1), drawn(earlier_writes=1)]
    for other in others + [np.roll(values, 1, axis) for axis in range(3)]:
        assert abs(np.corrcoef(values.ravel(), other.ravel())[0, 1]) < 4 / np.sqrt(values.size)


def test_a_saved_chip_keeps_its_stacks_and_its_counter(tmp_path):
    network = layer(np.random.default_rng(0).normal(size=(9, 11)))
    chip = cb.program(network, hardware(ERRORS, {"tile.size": 4}), CounterSeed(3))
    cb.save_chip(chip, tmp_path / "chip.npz")
    loaded = cb.load_chip(tmp_path / "chip.npz")
    for again in (loaded, made_anew(loaded, {})):
        for one, other in zip(chip.stacks, again.stacks, strict=True):
            assert_array_equal(one.g, other.g)


def grouped(groups=3):
    rng = np.random.default_rng(0)
    weights = block_diag(*rng.normal(size=(3, 2, 4)))
    link = cb.Connection("x", "y", weights, patches=cb.windows((6, 3), (2,)), groups=groups)
    bias = rng.normal(size=6).repeat(2)
    return cb.Network([cb.Field("x", 18), cb.Field("y", 12, external=bias)], [link])


@pytest.mark.parametrize("tiles", [{}, {"tile.rows": 3, "tile.cols": 2}, {"tile.rows": 2}], ids=str)
def test_groups_get_only_their_own_cells(tiles):
    probes = np.random.default_rng(1).uniform(-1, 1, (20, 18))
    result = cb.compare(grouped(), probes, hardware(tiles), engine="native")
    assert_allclose(result.circuit.outputs, result.ideal.outputs, atol=1e-6)
    bias_rows = result.chip.layout.tiles[0].bias_rows_on.shape[1]
    assert result.cost.counts["cells"] == 3 * (4 + bias_rows) * 4

    chip = cb.program(grouped(), hardware(tiles, ERRORS, {"wire.r": 100}), probes=probes)
    native, spice = (cb.compare(chip, probes, engine=engine) for engine in (cb.Native(), FULL))
    assert net_difference(native, spice) < 1e-6


@pytest.mark.parametrize("groups", [0, 2, 5, 3.0])
def test_weights_between_the_groups_are_refused(groups):
    with pytest.raises(cb.InputError, match="diagonal blocks"):
        grouped(groups)
