"""Activations, McCulloch-Pitts nets, users' graphs, and the stability analysis."""

import networkx as nx
import numpy as np
import pytest
from cases import (
    BINARY_INPUTS,
    BIPOLAR_PAIRS,
    THREE,
    bits,
    plain_ngspice,
    random_patterns,
    trace_of,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import crossbar as cb

HEAT = "N3(t) = N1(t−1) OR (N2(t−3) and not N2(t−2)); N4(t) = N2(t-1) and N2(t-2)"
NET = np.linspace(-3, 3, 13)[:, None]
FORMULAS = [
    (cb.activation("linear", 2), 2 * NET),
    (cb.activation("relu", 2), np.maximum(2 * NET, 0)),
    (cb.activation("ramp", 0.5), np.clip(NET / 2, -1, 1)),
    (cb.Activation("ramp", low=0, high=2, slope=2, centre=0.75), np.clip(2 * NET - 1.5, 0, 2)),
    (cb.activation("step"), NET > 0),
    (cb.activation("sign"), np.where(NET > 0, 1, -1)),
    (cb.activation("logistic", 3), 1 / (1 + np.exp(-3 * NET))),
    (cb.activation("tanh", 0.7), np.tanh(0.7 * NET)),
    (cb.activation("rational"), NET / (1 + abs(NET))),
]


@pytest.mark.parametrize(("activation", "expected"), FORMULAS)
def test_each_activation_and_its_circuit(activation, expected, engine):
    network = cb.Network(
        [cb.Field("x", 1), cb.Field("y", 1, activation)], [cb.Connection("x", "y", [[1.0]])]
    )
    result = cb.compare(network, NET, engine=engine)
    assert_allclose(result.ideal.outputs, expected, atol=1e-12)
    assert_allclose(result.circuit.outputs, expected, atol=1e-6)


@pytest.mark.parametrize("activation", [f for f, _ in FORMULAS if not f.two_level])
def test_each_integral(activation):
    grid = np.linspace(0, NET.ravel(), 20001)
    assert_allclose(
        activation.integral(NET.ravel()), np.trapezoid(activation(grid), grid, axis=0), atol=1e-6
    )


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("delay", "1100"), ("not", "0011"), ("and", "1000"), ("or", "1110"), ("and-not", "0100")],
)
@pytest.mark.parametrize("who", ["ideal", "ngspice"])
def test_gates(kind, expected, who):
    network = cb.gate(kind)
    stream = np.vstack([BINARY_INPUTS, [0, 0]])[:, : network["in"].size]
    assert_array_equal(trace_of(who, network, stream).outputs[:, 1:], bits(expected))


def past(values, delay):
    return np.r_[np.zeros(delay, bool), values > 0][: len(values)]


@pytest.mark.parametrize("who", ["ideal", "native", "ngspice", "netlist"])
def test_the_heat_and_cold_net(who, tmp_path):
    stream = random_patterns(30, 2) > 0
    n1, n2 = stream.T
    expected = np.c_[past(n1, 1) | (past(n2, 3) & ~past(n2, 2)), past(n2, 1) & past(n2, 2)]
    network = cb.logic(HEAT)
    assert network["hidden"].size == 2
    if who == "netlist":
        text = cb.netlist(network, stream).replace(" p1_t0_", " p30_")
        printed = plain_ngspice(text.replace(" p1_t", " p"), tmp_path)
        assert_allclose(printed[:29], expected[1:], atol=1e-4)
    else:
        assert_array_equal(trace_of(who, network, stream).outputs.reshape(30, 2), expected)


expressions = st.recursive(
    st.tuples(st.sampled_from("ab"), st.integers(12, 15)),
    lambda inner: (
        st.tuples(st.just("not"), inner) | st.tuples(st.sampled_from(["and", "or"]), inner, inner)
    ),
    max_leaves=5,
)


@given(expressions, st.integers(0, 2**32 - 1))
def test_synthesis_matches_the_expression(tree, seed):
    streams = dict(zip("ab", random_patterns(2, 40, seed), strict=True))

    def text_and_value(node):
        if node[0] in streams:
            return f"{node[0]}(t-{node[1]})", past(streams[node[0]], node[1])
        texts, values = zip(*map(text_and_value, node[1:]), strict=True)
        if node[0] == "not":
            return f"(not {texts[0]})", ~values[0]
        return f"({texts[0]} {node[0]} {texts[1]})", getattr(np, f"logical_{node[0]}")(*values)

    text, expected = text_and_value(tree)
    stream = np.c_[tuple(values for name, values in streams.items() if f"{name}(t" in text)]
    assert_array_equal(cb.recall(cb.logic(f"y(t) = {text}"), stream).outputs[0], expected)


def test_an_output_may_feed_back():
    latch = cb.logic("m(t) = s(t-1) or m(t-1)")
    assert_array_equal(cb.recall(latch, bits("00100").T).outputs, bits("00011"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y(t) = __import__('pathlib').Path('ran').touch()", "expected and, or, not"),
        ("y(t) = a(t)", r"write a\(t-1\)"),
        ("y(t) = a(t-1) or (b(t-1) and c(t-2))", r"write b\(t-2\)"),
        ("y(t) = a(t+1)", "expected"),
        ("y(t) = a(t-101)", "up to 100"),
        ("y(t) = (a(t-1)", "brackets"),
        ("y(t) = " + "(" * 3000 + "a(t-1)" + ")" * 3000, "cannot be read"),
        ("y = a(t-1)", "NAME"),
        ("y(t) = not y(t-1)", "no input"),
        ("", "at least one"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_equations(text, message):
    with pytest.raises(cb.InputError, match=message):
        cb.logic(text)


@pytest.mark.parametrize("who", ["ideal", "native", "ngspice"])
def test_hardwired_xor_with_a_skip_connection(who):
    graph = nx.DiGraph([("a", "hidden"), ("b", "hidden"), ("a", "out"), ("b", "out")])
    graph.add_edge("hidden", "out", weight=-2)
    nx.set_node_attributes(graph, {"hidden": 1.5, "out": 0.5}, "threshold")
    matrix = [[0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0], [1, 1, -2, 0]]
    for network in (
        cb.from_graph(graph, activation="step"),
        cb.hardwired(matrix, threshold=[0, 0, 1.5, 0.5], activation="step"),
    ):
        assert set(network.graph.edges) == {("x", "h1"), ("x", "y"), ("h1", "y")}
        assert_array_equal(trace_of(who, network, BINARY_INPUTS).outputs.T, bits("0110"))


def test_a_directed_ring_passes_its_state_round():
    ring = cb.from_graph(nx.cycle_graph(4, nx.DiGraph), schedule=cb.Clocked("synchronous"))
    assert_array_equal(cb.recall(ring, bits("+---")).states[0, :3], bits("+---", "-+--", "--+-"))


@pytest.mark.parametrize("generator", ["erdos-renyi", "small-world", "scale-free"])
def test_random_nets(generator):
    weights, again, other = (
        cb.random_net(size=200, generator=generator, inhibitory=0.2, seed=seed)
        .connections[0]
        .weights
        for seed in (1, 1, 2)
    )
    assert_array_equal(weights, again)
    assert_array_equal(weights, weights.T)
    assert (weights != other).any()
    assert np.abs(weights).sum() / 200 == pytest.approx(4, rel=0.15)
    assert (weights < 0).sum() / np.abs(weights).sum() == pytest.approx(0.2, abs=0.06)


def test_basins_of_the_three_neuron_memory(engine):
    result = cb.stability(cb.hopfield(THREE), engine=engine)
    found = [
        (a.states, a.outcome, a.energy, a.ideal_basin, a.circuit_basin) for a in result.attractors
    ]
    assert found == [(("+-+",), "stored #1", -2, 4, 4), (("-+-",), "stored #2", -2, 4, 4)]
    assert (result.ideal_rise, result.circuit_rise) == (0, 0)


def test_stability_finds_cycles_and_every_fixed_point():
    basins = {a.states: a.ideal_basin for a in cb.stability(cb.little(bits("+-"))).attractors}
    assert basins == {("++", "--"): 2, ("+-",): 1, ("-+",): 1}
    network = cb.bam(*BIPOLAR_PAIRS)
    attractors = cb.stability(network).attractors
    assert len(attractors) == len(cb.fixed_points(network))
    assert sum(each.circuit_basin for each in attractors) == 256


@pytest.mark.parametrize("order", ["random", "synchronous"])
def test_errors_break_the_symmetry_and_the_energy_rises(order):
    network = cb.hopfield(random_patterns(3, 8), order=order)
    result = cb.stability(network, cb.Hardware().set({"cell.programming_sigma": 0.6}))
    assert order == "synchronous" or result.ideal_rise == 0
    assert result.circuit_rise > 0
    trace = result.comparison.circuit
    expected = [max(np.diff(cb.energy_curve(trace, p)[1]).max(), 0) for p in range(256)]
    assert_allclose(cb.energy_rise(trace), expected, atol=1e-12)


def test_a_header_puts_named_inputs_in_order():
    network, rows = cb.logic("y(t) = cold(t-1) and not hot(t-1)"), bits("10", "10", "01", "00")
    assert_array_equal(
        cb.recall(network, cb.Patterns(rows, header=("Hot", "cold"))).outputs, bits("0001")
    )
    assert_array_equal(cb.recall(network, rows).outputs, bits("0110"))
