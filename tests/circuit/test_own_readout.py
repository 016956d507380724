"""A readout that the package has never heard of runs wherever the built-in ones do."""

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, FULL, THREE, layer, net_difference
from load_readout import LoadResistors
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.circuit.reads.linear import is_linear

LOADS = cb.Hardware().set({"circuit.style": LoadResistors(500.0)})
WIRED = LOADS.set({"wire.r": 20, "tile.rows": 4, "tile.cols": 4, "cell.programming_sigma": 0.05})
RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(3, 6))
PROBES = RNG.uniform(-1, 1, (40, 6))


@pytest.mark.parametrize("count", [3, 40], ids=["solved", "by matrices"])
def test_it_gives_a_dividers_volts(engine, count):
    result = cb.compare(layer(WEIGHTS), PROBES[:count], LOADS, engine=engine)
    g = result.chip.tiles[0].g
    amperes = PROBES[:count] @ g / (1 + 500 * g.sum(axis=0))
    expected = (amperes[:, ::2] - amperes[:, 1::2]) / 90e-6 * np.abs(WEIGHTS).max()
    assert is_linear(result.chip.circuit.layers["y"], metered=True)
    assert_allclose(result.circuit.outputs, expected, atol=1e-7)
    assert np.abs(expected - result.ideal.outputs).max() > 0.1


@pytest.mark.parametrize(
    ("network", "probes", "more"),
    [
        (layer(WEIGHTS), PROBES, {"cell.g_min": 0}),
        (layer(WEIGHTS), PROBES[:3], {"cell.v0": 0.3, "cell.read_sigma": 0.05}),
        (cb.hopfield(THREE), THREE[:2], {"tile.rows": 16, "tile.cols": 16}),
        (cb.bam(*BIPOLAR_PAIRS), BIPOLAR_PAIRS[0][:2], {}),
    ],
    ids=["one pass", "noisy nonlinear cells", "a loop", "both ways"],
)
def test_the_engines_agree_on_it(network, probes, more):
    chip = cb.program(network, WIRED.set(more), probes=probes)
    native, spice = (cb.compare(chip, probes, engine=engine) for engine in (cb.Native(), FULL))
    assert net_difference(native, spice) < 1e-5
    assert_allclose(
        native.cost.energy["arrays"],
        spice.cost.energy["arrays"],
        rtol=0.3 if network.schedule.is_loop else 1e-5,
    )


def test_its_netlist_has_its_parts_and_no_op_amp():
    netlist = cb.netlist(cb.program(layer(WEIGHTS), LOADS), PROBES[:1])
    assert "Rload_a1_c1 a1_c1 0 500.0" in netlist
    assert "Xtia" not in netlist
    assert "Xtia" in cb.netlist(layer(WEIGHTS), PROBES[:1])


def test_what_it_does_not_offer_is_refused_by_name(tmp_path):
    for key in ("adc.bits", "array.r_sense", "amplifier.gain"):
        with pytest.raises(cb.InputError, match=f"loads circuit cannot have {key}"):
            cb.program(layer(WEIGHTS), LOADS.set({key: 8}))
    memory = cb.hopfield(THREE, order="continuous")
    with pytest.raises(cb.InputError, match=r"no transient of circuit\.style = loads"):
        cb.compare(memory, THREE[:1], LOADS, engine="native")
    with pytest.raises(cb.InputError, match=r"circuit\.style is your own code"):
        cb.save_chip(cb.program(layer(WEIGHTS), LOADS), tmp_path / "chip.npz")
