"""Explaining a chip's errors."""

import numpy as np
import pytest
from cases import INPUTS, LAYER, WEIGHTS, bits, hardware, random_patterns
from own_models import ACCESS, COMPARATOR, SPLIT

import crossbar as cb
from crossbar.studies.effects import EFFECTS

LOOP, PROBES = cb.little(random_patterns(3, 10), sweeps=3), random_patterns(6, 10, seed=1)
MILD = {
    "cell.levels": 256,
    "cell.programming_sigma": 0.003,
    "wire.r_row": 0.1,
    "amplifier.gain": 1e4,
    "amplifier.offset_sigma": 1e-5,
}
PLANTED = {
    "levels": {"cell.levels": 3},
    "weight clipping": {"mapping.clip": 0.3},
    "programming error": {"cell.programming_sigma": 0.3},
    "stuck cells": {"cell.stuck_on": 0.1},
    "drift": {"cell.time": 1e6, "cell.drift_nu": 0.05},
    "temperature": {"cell.temperature": 400, "cell.tempco": 0.005},
    "read noise": {"cell.read_sigma": 0.3},
    "nonlinear cells": {"cell.v0": 0.1},
    "selectors": {"selector.i0": "2u"},
    "access switches": {"cell.r_switch": "10k"},
    "wire resistance": {"wire.r_row": 100, "wire.r_col": 100},
    "driver and sense resistance": {"array.r_driver": "1k"},
    "DACs": {"dac.bits": 2},
    "ADCs": {"adc.bits": 2},
    "amplifier gain": {"amplifier.gain": 10},
    "amplifier offsets": {"amplifier.offset_sigma": 0.02},
    "clipping": {"amplifier.swing": 20},
    # Under a slower clock it takes more capacitance, whose ringing is far dearer to integrate.
    "line capacitance": {"wire.c_col": "3p", "clock.period": "50n"},
    "amplifier speed": {"clock.period": "100p"},
    "hysteresis": {"neuron.hysteresis": 1},
    "access transistors": SPLIT | ACCESS | {"access.parameters": "w=0.1u"},
    "comparator model": SPLIT | COMPARATOR | {"comparator.pins": "in-,in+,vcc,vee,out"},
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_explain_ranks_the_planted_effect_first(effect):
    in_a_loop = effect in ("line capacitance", "amplifier speed", "hysteresis")
    network, probes = (LOOP, PROBES) if in_a_loop else (LAYER, INPUTS)
    if effect == "line capacitance":  # each transient rings for long, so just one that it breaks
        probes = probes[[4]]
    engine = "native"
    if effect in ("access transistors", "comparator model"):
        activation = "sign" if effect == "comparator model" else "linear"
        network = cb.hardwired(WEIGHTS[:2, :4], activation=activation)
        probes = INPUTS[:8, :4]
        engine = "ngspice"
    result = cb.explain(network, probes, hardware(MILD, PLANTED[effect]), engine=engine)
    assert result.loss > 0.1
    assert len(result.causes) >= 5
    assert result.causes[0].effect == effect
    assert result.causes[0].without < result.loss


def test_explain_takes_a_devices_fit_apart():
    aged = cb.preset("pcm-nandakumar").set({"cell.time": 3e7})
    causes = cb.explain(LAYER, INPUTS, aged).causes
    assert [each.effect for each in causes[:1]] == ["drift"]
    assert {each.effect for each in causes[1:]} == {"programming error", "read noise"}
    assert causes[0].alone > 0.9
    assert causes[0].distortion == pytest.approx(1 - (3e7 / 20) ** -0.05, abs=0.05)
    assert min(each.distortion for each in causes) > 0.01


def test_explain_measures_distortion_in_every_layer():
    """The first array is tiny, and the second so long that its wires matter."""
    rng = np.random.default_rng(1)
    layers = [rng.normal(size=shape) for shape in ((2, 3), (3, 200), (200, 4))]
    network, probes = cb.from_weights(layers, activation="relu"), rng.normal(size=(20, 2))
    result = cb.explain(network, probes, hardware({"wire.r_col": 20}))
    ideal, circuit = result.comparison.ideal.outputs, result.comparison.circuit.outputs
    expected = np.linalg.norm(circuit - ideal) / np.linalg.norm(ideal)
    assert result.causes[0].distortion == pytest.approx(expected)
    assert expected > 0.3


@pytest.mark.parametrize(
    "more",
    [{"cell.levels": 4, "mapping.slices": 2}, {"compensation.wires": True}],
    ids=["slices", "predistortion"],
)
def test_explain_takes_measured_cells(more, tmp_path):
    base = hardware(more, {"wire.r_row": 1, "amplifier.gain": 1e5})
    cb.write_csv(cb.program(LAYER, base.set({"cell.programming_sigma": 0.3})), tmp_path / "p.csv")
    measured = base.set({"cell.measured": cb.read_patterns(tmp_path / "p.csv").values})
    worst = cb.explain(LAYER, INPUTS, measured).causes[0]
    assert (worst.effect, worst.without) == ("measured cells", 0)


def test_explain_blames_clipping_for_probes_beyond_the_range():
    result = cb.explain(LAYER, 30 * INPUTS, hardware(MILD), calibration=INPUTS)
    assert (result.causes[0].effect, result.causes[0].without) == ("clipping", 0)


def test_explain_finds_the_first_wrong_tick_and_neuron(engine):
    """From +++ only the second neuron should flip, on the second tick, at a net input of −4/3."""
    network = cb.hopfield(bits("+-+", "-+-"), order="sequential")
    [failure] = cb.explain(
        network, bits("+-+", "+++"), hardware({"neuron.hysteresis": 1.3}), engine=engine
    ).failures
    assert (failure.probe, failure.tick, failure.field, failure.neuron) == (2, 2, "s", 2)
    assert (failure.ideal_net, failure.margin) == pytest.approx((-4 / 3, 0.1), abs=1e-4)
