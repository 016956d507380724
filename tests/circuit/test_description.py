"""The netlist, the counts, the schematic and the native engine all come from one description."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, FULL, INPUTS, LAYER, ROUGH, THREE, layer, net_difference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from random_cases import random_case

import crossbar as cb
from crossbar.chips.life import specified_style
from crossbar.circuit import parts
from crossbar.circuit.readouts.transimpedance import values
from crossbar.circuit.wiring import wire_circuit
from crossbar.report.schematic import schematic_figure


def with_summing(chip, change):
    """The chip in a style that passes each summing stage through `change`, and nothing else."""

    def lower(chip):
        circuit = specified_style(chip)
        layers = {
            name: replace(each, summing=change(each.summing))
            for name, each in circuit.layers.items()
        }
        return replace(circuit, layers=layers)

    return cb.write_cells(cb.fabricate(chip.layout, style=lower))


def drawn_resistors(chip):
    texts = schematic_figure(chip.circuit).axes[0].texts
    return Counter(text.get_text() for text in texts if text.get_gid() == "summing")


def test_one_changed_resistor_changes_the_netlist_the_schematic_and_the_native_result():
    usual = cb.program(layer([[1, -0.5, 0], [0.25, 1, 0]]))
    changed = with_summing(usual, lambda stage: replace(stage, r_feedback=np.array([150e3, 100e3])))
    probes = np.array([[1, 0.5, 0], [-0.2, 1, 0]])

    new_lines = set(cb.netlist(changed, probes).splitlines()) - set(
        cb.netlist(usual, probes).splitlines()
    )
    assert new_lines == {"Rfeedback_f2_1 minus_f2_1 net_f2_1 150000.0"}
    assert drawn_resistors(changed) - drawn_resistors(usual) == {"150k": 1}
    assert drawn_resistors(usual) - drawn_resistors(changed) == {"100k": 1}

    # A difference amplifier by hand, with equal input resistors r and 100 kΩ to ground.
    path, resistors = usual.circuit.paths[0], usual.circuit.layers["y"].summing.inputs[0].tiles[0]
    v_minus, v_plus = (-path.sensors.r_feedback[0] * 0.2 * probes @ usual.tiles[0].g[:, :2]).T
    r = resistors.ohms[0]
    volts = v_plus * 100e3 / (r + 100e3) * (1 + 150e3 / r) - v_minus * 150e3 / r
    for engine in (cb.Native(), FULL):
        outputs = cb.compare(changed, probes, engine=engine).circuit.outputs
        assert_allclose(outputs[:, 0] * usual.circuit.layers["y"].volts_per_net, volts, rtol=1e-6)
        assert_allclose(outputs[:, 1], probes @ [0.25, 1, 0], rtol=1e-6)
    assert np.abs(outputs[:, 0] / (probes @ [1, -0.5, 0]) - 1).min() > 0.1


def test_the_styles_own_value_stands_in_one_place(monkeypatch):
    hardware = cb.Hardware().set({"amplifier.r_out": 2e4, "amplifier.gain": 30})
    usual = cb.program(layer([[1, -0.5]]), hardware)
    before = cb.compare(usual, [[1, 0]], engine=cb.Native()).circuit.outputs
    monkeypatch.setattr(values, "R_SUMMING", 10e3)
    chip = cb.program(layer([[1, -0.5]]), hardware)
    assert "Rfeedback_f2_1 minus_f2_1 net_f2_1 10000.0" in cb.netlist(chip, [[1, 0]])
    assert drawn_resistors(chip)["10k"] == 2
    native, spice = (
        cb.compare(chip, [[1, 0]], engine=each).circuit.outputs for each in (cb.Native(), FULL)
    )
    assert_allclose(native, spice, rtol=1e-6)
    assert abs(native / before - 1) > 0.01


def off_by_up_to_a_tenth(stage):
    rng = np.random.default_rng(len(stage))

    def off(ohms):
        return ohms * rng.uniform(0.9, 1.1, ohms.shape)

    return replace(
        stage,
        inputs=tuple(replace(each, ohms=off(each.ohms)) for each in stage.inputs),
        r_feedback=off(stage.r_feedback),
        r_ground_plus=off(stage.r_ground_plus),
        r_ground_minus=off(np.full(len(stage), 1e6)),
    )


@pytest.mark.parametrize(
    ("network", "probes", "more", "limit"),
    [
        (LAYER, INPUTS[:3], {"tile.rows": 10, "mapping.scheme": "offset"}, 1e-6),
        (cb.bam(*BIPOLAR_PAIRS), BIPOLAR_PAIRS[0], {}, 1e-5),
        (cb.hopfield(THREE, sweeps=2), THREE[:1], {"clock.period": 1e-7}, 1e-3),
        (cb.hopfield(THREE, order="continuous"), THREE[:1], {}, 1e-3),
    ],
    ids=["one pass", "settled loop", "unsettled loop", "continuous"],
)
def test_the_engines_agree_for_any_summing_resistors(network, probes, more, limit):
    usual = cb.program(network, ROUGH.set({"amplifier.r_out": 2e3} | more))
    chip = with_summing(usual, off_by_up_to_a_tenth)
    native, spice = (cb.compare(chip, probes, engine=engine) for engine in (cb.Native(), FULL))
    assert net_difference(native, spice) < limit
    assert net_difference(native, cb.compare(usual, probes, engine=cb.Native())) > 10 * limit


def with_unequal_tias(chip):
    """The chip with each TIA's feedback resistor off by up to 30 %."""

    def off(path):
        factors = np.random.default_rng(path.array.number[0]).uniform(
            0.7, 1.3, path.sensors.r_feedback.shape
        )
        return replace(
            path, sensors=replace(path.sensors, r_feedback=path.sensors.r_feedback * factors)
        )

    circuit = chip.circuit
    layers = {
        name: replace(each, stacks=tuple(map(off, each.stacks)))
        for name, each in circuit.layers.items()
    }
    return replace(chip, style=lambda _: replace(circuit, layers=layers))


@pytest.mark.parametrize(
    ("network", "probes", "more", "limit"),
    [
        (LAYER, INPUTS[:3], {"amplifier.gain": 3, "array.r_sense": 200}, 1e-6),
        (LAYER, INPUTS[:3], {"amplifier.swing": 12, "cell.read_sigma": 0.05}, 1e-6),
        (LAYER, INPUTS[:3], {"amplifier.gain": 10, "cell.v0": 0.2}, 1e-6),
        (cb.bam(*BIPOLAR_PAIRS), BIPOLAR_PAIRS[0], {"amplifier.gain": 30}, 1e-5),
        (cb.hopfield(THREE, sweeps=2), THREE[:1], {"clock.period": 1e-7}, 1e-3),
        (cb.hopfield(THREE, order="continuous"), THREE[:1], {"wire.c_col": 1e-14}, 1e-3),
    ],
    ids=["low gain", "clipping", "sinh", "settled loop", "unsettled loop", "continuous"],
)
def test_the_engines_agree_for_any_tia_resistors(network, probes, more, limit):
    usual = cb.program(network, ROUGH.set(more), probes=probes)
    native, spice = (
        cb.compare(with_unequal_tias(usual), probes, engine=engine)
        for engine in (cb.Native(), FULL)
    )
    assert net_difference(native, spice) < limit
    assert net_difference(native, cb.compare(usual, probes, engine="native")) > 10 * limit
    assert native.cost.energy["arrays"] == pytest.approx(spice.cost.energy["arrays"], rel=0.02)


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_the_counts_and_the_netlist_have_the_same_parts(seed):
    case = random_case(seed)
    chip = cb.program(case.network, case.hardware, seed)
    found = [part for group in wire_circuit(chip.circuit) for part in group.parts]
    kinds = Counter(type(part) for part in found)
    cells = sum((part.array.g > 0).sum() for part in found if isinstance(part, parts.ArrayPart))
    assert chip.circuit.counts() == {
        "arrays": kinds[parts.ArrayPart],
        "cells": cells,
        "amplifiers": kinds[parts.OpAmp],
        "activations": kinds[parts.Neuron],
        "dacs": kinds[parts.Dac],
        "adcs": kinds[parts.Adc],
    }
    text = cb.netlist(chip, case.probes[:1], sweeps=1 if case.network.schedule.latched else None)
    assert len(re.findall(r"(?m)^X.* opamp ", text)) == kinds[parts.OpAmp]
    assert len(re.findall(r"(?m)^Bdac_", text)) == kinds[parts.Dac]
    assert len({(type(part), part.name) for part in found}) == len(found)


def test_a_netlist_has_a_copy_of_the_counted_parts_for_each_position_and_each_bit():
    fields = [cb.Field("x", 5, peak=1, signed=False), cb.Field("y", 2 * 4)]
    link = cb.Connection("x", "y", [[1, -1], [0.5, 1]], patches=cb.windows((1, 5), (2,)))
    serial = cb.Hardware().set({"dac.bits": 3, "dac.serial": True, "adc.bits": 8})
    circuit = cb.program(cb.Network(fields, [link]), serial).circuit
    kinds = Counter(type(part) for group in wire_circuit(circuit) for part in group.parts)
    counts = {"arrays": 1, "cells": 8, "amplifiers": 4 + 2, "activations": 2, "dacs": 2, "adcs": 4}
    assert circuit.counts() == counts
    copies = 4 * 3
    assert [kinds[kind] / copies for kind in (parts.ArrayPart, parts.Dac, parts.Adc)] == [1, 2, 4]
    assert kinds[parts.OpAmp] == 4 * copies + 2 * 4
