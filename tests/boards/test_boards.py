"""Boards recall in plain ngspice, are made of real parts, and are checked truthfully."""

import csv
import re
from collections import Counter
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from cases import BINARY_PAIRS, BIPOLAR_PAIRS, THREE, every_state, plain_ngspice, random_patterns
from gallery import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from own_models import COMPARATOR, OPAMP, SINGLE, SPLIT

import crossbar as cb
from crossbar.boards.board import engineer_value
from crossbar.boards.conditions import conditions_for
from crossbar.boards.design import design_board
from crossbar.boards.lists import bill_of_materials
from crossbar.boards.phase_margins import phase_margins
from crossbar.circuit.series import nearest_stock
from crossbar.engines.ngspice.session import Session

MODELS = ROOT / "models"
BREADBOARD = cb.preset("breadboard")
EIGHT = cb.read_patterns(MODELS / "eight-neurons.csv")
DAMAGED = cb.read_patterns(MODELS / "eight-neurons-probes.csv").values[1:3]
XOR = cb.load_network(MODELS / "xor.npz"), cb.read_patterns(MODELS / "xor-inputs.csv")
JOBS = {
    "continuous": (cb.hopfield(EIGHT, order="continuous", duration=8), DAMAGED),
    "clocked": (cb.hopfield(EIGHT), DAMAGED),
    "bam": (cb.load_network(MODELS / "bam-8x5.npz"), cb.read_patterns(MODELS / "bam-probes.csv")),
    "xor": XOR,
}
SUFFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "": 1, "k": 1e3, "M": 1e6, "Meg": 1e6}


def value_of(text):
    number, suffix = re.fullmatch(r"([\d.]+)(\D*)", text).groups()
    return float(number) * SUFFIXES[suffix]


def elements(netlist):
    """The words of each line inside the board's subcircuit."""
    body = re.search(r"(?ms)^\.subckt board .*?\n(.*?)^\.ends", netlist)[1]
    return [line.split() for line in body.splitlines() if line and not line.startswith("*")]


def single(activation, weight=1.0):
    fields = [cb.Field("x", 1, peak=1), cb.Field("y", 1, cb.activation(activation))]
    return cb.Network(fields, [cb.Connection("x", "y", [[weight]])])


def mlp(activations, sizes, seed=0):
    """A network with random weights, and the inputs that it is calibrated on."""
    rng = np.random.default_rng(seed)
    fields = [cb.Field("x", sizes[0])]
    links = []
    for number, (name, size) in enumerate(zip(activations, sizes[1:], strict=True)):
        field = cb.Field(f"h{number}", size, cb.activation(name), 0.3 * rng.normal(size=size))
        links.append(
            cb.Connection(fields[-1].name, field.name, rng.normal(size=(size, fields[-1].size)))
        )
        fields.append(field)
    inputs = rng.uniform(-1, 1, (6, sizes[0]))
    return cb.calibrated(cb.Network(fields, links), inputs), inputs


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    "parts", [{}, SINGLE, SPLIT | OPAMP | COMPARATOR], ids=["built-in", "single supply", "own"]
)
def test_a_board_recalls_in_plain_ngspice(job, parts, tmp_path):
    network, probes = JOBS[job]
    result = cb.board(network, probes, BREADBOARD.set(parts), boards=0)
    assert [note for note in result.notes if "no use for comparator" not in note] == []
    ideal = cb.recall(network, probes)
    printed = plain_ngspice(result.netlist, tmp_path)
    assert_allclose(printed, ideal.outputs, atol=0.04)
    if network.restores_probe:
        assert_allclose(
            plain_ngspice(result.netlist, tmp_path, "probed"), ideal.final("x"), atol=0.04
        )
    if job == "continuous":
        assert_allclose(result.circuit.states, ideal.states, atol=0.1)
        assert result.counts["opamps"] == 2 * 8 + (parts is SINGLE)
    elif job != "xor":
        assert_array_equal(result.circuit.states, ideal.states)


@pytest.mark.parametrize(
    ("network", "probes"),
    [
        mlp(["relu", "linear"], [3, 4, 2]),
        mlp(["logistic", "relu"], [3, 4, 2]),
        mlp(["sign", "tanh"], [3, 4, 2]),
        mlp(["tanh", "step"], [3, 4, 2]),
        (cb.bam(*BINARY_PAIRS).probed_at("y"), None),
        (cb.bam(*BIPOLAR_PAIRS, order="continuous", duration=5), None),
        (cb.hopfield((THREE + 1) / 2, order="continuous", duration=5), None),
        (cb.little(random_patterns(2, 4)), every_state(4)),
    ],
    ids=["relu", "logistic", "sign", "step", "binary bam", "continuous bam", "binary", "ties"],
)
def test_every_kind_of_neuron_follows_the_algorithm(network, probes):
    result = cb.board(network, probes, BREADBOARD.set({"cell.series": 96}), boards=0)
    assert np.abs(result.answer_errors).max() < 0.02
    assert result.phase_margins[0].degrees > 60
    assert all(each.amperes < each.limit for each in result.output_currents)


@pytest.mark.parametrize("job", JOBS)
def test_the_netlist_has_the_parts_of_the_bill_and_nothing_else(job):
    result = cb.board(*JOBS[job], boards=0)
    bill = list(csv.DictReader(StringIO(bill_of_materials(result.board))))
    values = {reference: row["value"] for row in bill for reference in row["references"].split()}
    assert sum(int(row["quantity"]) for row in bill) == len(values)
    sections = Counter()
    for name, *words in elements(result.netlist):
        assert name[0] in "RCDX"
        if name[0] in "RC":
            value = value_of(values.pop(name))
            assert value == pytest.approx(value_of(words[2]))
            assert value == pytest.approx(float(nearest_stock(value, 24)))
        elif name[0] == "D":
            assert values.pop(name) == "1N4148"
        else:
            sections[name[1:-1]] += 1
    full = {"LM358": 2, "LM393": 2, "CD4013B": 2, "CD4066B": 4}
    assert sections == {name: full[values.pop(name)] for name in sections}
    assert {name[0] for name in values} == {"J"}
    assert [row["quantity"] for row in bill if row["value"] == "100n"] == [str(2 * len(sections))]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([12, 24, 96]), st.floats(-3, 3))
def test_a_linear_layer_has_its_weights_in_its_resistors(seed, series, log_scale):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 1, (3, 4)) * rng.integers(-1, 2, (3, 4)) * 10**log_scale
    network = cb.hardwired(weights, activation="linear")
    board = design_board(network, conditions_for(BREADBOARD.set({"cell.series": series})))
    named = {neuron.name: neuron for neuron in board.neurons}
    feedback = {part.neuron: part.value for part in board.components if part.role == "feedback"}
    built = np.zeros_like(weights)
    for part in board.components:
        if part.role == "weight":
            source = part.nets["a"].removesuffix("_INV")
            gain = feedback[part.neuron] / part.value * (1 if source == part.nets["a"] else -1)
            scales = named[source].volts_per_state / named[part.neuron].volts_per_state
            built[int(part.neuron[-1]) - 1, int(source[-1]) - 1] += gain * scales
    assert_allclose(built, weights, rtol={12: 0.12, 24: 0.08, 96: 0.016}[series])


@given(st.floats(1e-12, 1e9))
def test_values_are_written_as_engineers_write_them(value):
    text = engineer_value(value)
    number, prefix = re.fullmatch(r"([1-9]\d{0,2}(?:\.\d*[1-9])?)([pnumkMG]?)", text).groups()
    factor = (SUFFIXES | {"m": 1e-3, "G": 1e9})[prefix]
    assert float(number) * factor == pytest.approx(value, rel=1e-5)


def test_the_yield_is_that_of_netlists_with_their_resistors_drawn_here(tmp_path):
    result = cb.board(*XOR, boards=60, tolerance=0.08)
    rng = np.random.default_rng(1)

    def drawn(line):
        return f"{line[1]} {value_of(line[2]) * rng.uniform(0.95, 1.05)!r}"

    good = 0
    for _ in range(40):
        netlist = re.sub(r"(?m)^(R\d+ \S+ \S+) (\S+)$", drawn, result.netlist)
        good += np.abs(plain_ngspice(netlist, tmp_path) - result.ideal.outputs).max() <= 0.08
    predicted = result.to_dict()["yield"]
    assert 0.2 < predicted < 0.9
    # Three deviations of the difference between the two samples.
    assert abs(good / 40 - predicted) < 3 * np.sqrt(predicted * (1 - predicted) * (1 / 40 + 1 / 60))
    precise = BREADBOARD.set({"cell.tolerance": 0.01})
    assert cb.board(*XOR, precise, boards=10).batch.good == 10


def test_a_slow_op_amp_spoils_the_recall_and_a_broken_one_is_refused():
    own = BREADBOARD.set(SPLIT | OPAMP)
    slow = cb.board(*XOR, own.set({"opamp.parameters": "slew=500"}), boards=0)
    assert slow.agreement < 1
    assert "are not recalled as the algorithm does" in slow.notes[0]
    with pytest.raises(cb.InputError, match="no working op-amp"):
        cb.board(*XOR, own.set({"opamp.pins": "in-,in+,vcc,vee,out"}), boards=0)


def test_a_phase_margin_is_that_of_the_formula_and_needs_the_capacitor():
    board = design_board(XOR[0], conditions_for(BREADBOARD.set({"amplifier.r_out": 0.01})))
    bare = replace(board, components=[p for p in board.components if p.role != "compensation"])
    with Session(60) as session:
        found = [
            next(each.degrees for each in phase_margins(one, session) if each.role == "amplifier")
            for one in (board, bare)
        ]
    hertz = np.geomspace(1e3, 1e7, 20_000)
    s = 2j * np.pi * hertz
    opamp = 1 / (1e-5 + 1j * hertz / 1e6) / (1 + 1j * hertz / 3e6)
    for farads, degrees in zip((10e-12, 0), found, strict=True):
        feedback = 1 / 300e3 + s * farads
        loop = opamp * feedback / (feedback + s * 20e-12)
        assert degrees == pytest.approx(180 + np.degrees(np.angle(loop[abs(loop) < 1][0])), abs=1)
    assert found[1] < 10 < 60 < found[0]


def test_currents_noise_and_test_points_of_a_worked_example():
    result = cb.board(single("linear"), [[1.0], [-0.5]], boards=0)
    assert {part.value for part in result.board.components if part.name[0] == "R"} == {10e3}
    assert_allclose(result.test_points["F2_1"], [3, -1.5], rtol=1e-3)
    assert_allclose(result.test_points["F2_1_INV"], [-3, 1.5], rtol=1e-3)
    # The amplifier takes 0.3 mA from its feedback resistor, and as much from the inverter's input.
    assert_allclose([each.amperes for each in result.output_currents], [6e-4, 3e-4], rtol=1e-2)
    assert result.supply_currents["VEE"] == pytest.approx(2 * 1.25e-3 + 6e-4, rel=1e-2)
    thermal = 4 * 1.38e-23 * 300 * 2 * 10e3
    bandwidth = np.pi / 2 / (2 * np.pi * 10e3 * 47e-12)
    expected = np.sqrt((thermal + (2 * 40e-9) ** 2) * bandwidth)
    assert result.noise_margins[0].noise == pytest.approx(expected, rel=1e-2)
    assert result.noise_margins[0].margin == pytest.approx(0.05 * 3, rel=1e-2)


def test_the_board_works_in_a_bench_of_ones_own(tmp_path):
    result = cb.board(*XOR, boards=0)
    (tmp_path / "xor.lib").write_text(result.netlist.split("* The test bench.")[0])
    bench = """mine
.include xor.lib
X1 p n 0 a b y board
Vp p 0 6
Vn n 0 -6
Va a 0 3
Vb b 0 3
.dc Vb -6 6 3
.meas dc p1_out1 find v(y) at=-3
.meas dc p2_out1 find v(y) at=3
.end
"""
    assert_allclose(
        plain_ngspice(bench, tmp_path).ravel(), result.test_points["F3_1"][[1, 0]], 1e-2
    )


def test_a_board_can_be_changed_as_a_pyspice_circuit():
    text = cb.board(single("linear"), [[1.0]], boards=0).netlist
    circuit = text.to_pyspice()
    circuit["VF1_1"].dc_value = 1.5
    assert text.run(circuit)["p1_out1"] == pytest.approx(0.5, rel=1e-3)


def test_measured_resistors_are_simulated_and_not_drawn():
    network = single("linear")
    nominal = cb.board(network, [[1.0]], boards=0).board
    ohms = {part.name: part.value for part in nominal.components if part.name[0] == "R"}
    assert cb.board(network, [[1.0]], measured=ohms, boards=5, tolerance=0.01).batch.good == 5
    built = cb.board(network, [[1.0]], measured={"r1": 20e3}, boards=0)
    assert_allclose(built.circuit.outputs, [[0.5]], rtol=1e-3)
    assert ["R1", "F1_1", "F2_1_LINE", "20k"] in elements(built.netlist)
    shorted = cb.board(network, [[1.0]], measured={"R3": 330, "R4": 330}, boards=0)
    assert shorted.output_currents[0].amperes == pytest.approx(3 / 330, rel=0.05)
    assert "beyond the limit" in shorted.notes[-1]
    for wrong, message in (
        ({"R9": 1e4}, "no resistor R9"),
        ({"R1": 9.9}, "give ohms"),
        ({"R1": "1k"}, "a number"),
        ("list.csv", "read_resistors"),
    ):
        with pytest.raises(cb.InputError, match=message):
            cb.board(network, measured=wrong)


def test_ideal_hardware_gets_real_parts_and_idle_settings_are_named():
    result = cb.board(*XOR, cb.Hardware().set({"adc.bits": 4}), boards=0)
    assert result.netlist == cb.board(*XOR, boards=0).netlist
    assert "cell.series=24" in result.notes[0]
    assert "no use for adc.bits" in result.notes[1]


def test_a_setting_that_this_board_cannot_use_is_named():
    own = SPLIT | OPAMP | COMPARATOR | {"amplifier.bandwidth": 5e6, "neuron.tau": 0.01}
    (note,) = cb.board(*XOR, BREADBOARD.set(own), boards=0).notes
    for key in ("comparator.model", "amplifier.bandwidth", "neuron.tau"):
        assert key in note


def test_a_rectifier_has_room_for_its_diodes_on_a_low_supply():
    low = BREADBOARD.set({"supply.positive": 6, "supply.negative": 0})
    result = cb.board(single("relu"), [[1.0], [-1.0]], low, boards=0)
    assert_allclose(result.circuit.outputs, [[1], [0]], atol=0.02)


def test_clipping_and_ties_are_named_and_the_usual_probes_have_neither():
    network, _ = mlp(["relu", "linear"], [3, 4, 2])
    assert "to its rail" in cb.board(network, [[9, 9, 9], [-9, -9, -9]], boards=0).notes[-1]
    usual = cb.board(network, hardware=BREADBOARD.set({"cell.series": 96}), boards=0)
    assert usual.agreement == 1 and not any("rail" in note for note in usual.notes)

    patterns = [[1, 1, 1, 1], [1, 1, -1, -1]]
    memory = cb.hopfield(patterns, order="continuous", gain=8, duration=10)
    assert "near a tie" in cb.board(memory, [[1, 1, 1, -1]], boards=0).notes[0]
    usual = cb.board(memory, boards=0)
    assert (usual.probes.values.tolist(), usual.notes) == (patterns, [])


def test_the_clocks_are_listed_in_the_order_that_the_bench_pulses_them():
    result = cb.board(*JOBS["bam"], boards=0)
    assert result.board.clocking.startswith("Pulse F2_CLOCK, then F1_CLOCK.")
    first_edges = dict(re.findall(r"(?m)^V(F\d)_CLOCK .* PWL\(0 \S+ (\S+)", result.netlist))
    assert float(first_edges["F2"]) < float(first_edges["F1"])


def loop(activation, schedule, **field):
    fields = [cb.Field("s", 2, cb.activation(activation), peak=1, **field)]
    return cb.Network(fields, [cb.Connection("s", "s", [[0, 0.5], [0.5, 0]])], schedule)


@pytest.mark.parametrize(
    ("network", "hardware", "reason"),
    [
        (cb.hopfield(random_patterns(1, 65)), {}, "65 neurons"),
        (loop("sign", cb.Clocked(noise=1)), {}, "source of noise"),
        (loop("tanh", cb.Clocked()), {}, "graded and clocked"),
        (loop("relu", cb.Continuous()), {}, "runs continuously"),
        (single("rational"), {}, "circuits only for"),
        (single("tanh", 100), {}, "too large for a passive line"),
        (XOR[0], {"supply.positive": 3.3, "supply.negative": 0}, "cannot run on a single 3.3 V"),
        (XOR[0], {"supply.positive": 24, "supply.negative": -24}, "at most 30 V"),
        (single("relu"), {"supply.positive": 5, "supply.negative": 0}, "diodes leave too little"),
        (JOBS["continuous"][0], {"neuron.tau": 1}, "none above 10uF"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_built_is_refused_with_the_reason(network, hardware, reason):
    with pytest.raises(cb.InputError, match=reason):
        cb.board(network, hardware=BREADBOARD.set(hardware))
