"""Every kind of network: from the command line, through a file, onto both engines."""

from pathlib import Path

import numpy as np
import pytest
from cases import (
    BIPOLAR_INPUTS,
    BIPOLAR_PAIRS,
    ROUGH,
    XOR,
    both_engines,
    clusters,
    net_difference,
    random_patterns,
)
from numpy.testing import assert_allclose

import crossbar as cb
from crossbar.networks.rules.catalogue import RULES

KINDS = {
    "hopfield": ["x.csv", "x.csv --order continuous"],
    "little": ["x.csv"],
    "bam": ["x.csv y.csv"],
    "sequence": ["x.csv"],
    "boltzmann": ["pairs.csv xor.csv --hidden 2 --sweeps 4", "y.csv --hidden 1 --sweeps 3"],
    "lam": ["x.csv y.csv", "x.csv"],
    "olam": ["points.csv labels.txt --method greville"],
    "boolean": ["x.csv y.csv"],
    "nearest": ["x.csv y.csv --metric hamming"],
    "interpolative": ["x.csv y.csv"],
    "perceptron": ["points.csv labels.txt --batch", "x.csv y.csv"],
    "pocket": ["points.csv labels.txt --no-ratchet"],
    "adaline": ["points.csv labels.txt"],
    "wiener": ["x.csv y.csv --output linear"],
    "madaline": ["pairs.csv xor.csv", "pairs.csv xor.csv --rule mrii"],
    "backprop": [
        "pairs.csv xor.csv --hidden 4",
        "points.csv labels.txt --hidden 5,4 --activation relu --momentum 0.5",
        "points.csv points.csv --hidden 3 --activation rational --epochs 20",
    ],
    "hebbian": ["x.csv y.csv --law error-correction --output linear"],
    "competitive": ["points.csv", "points.csv --units 5 --neighbours 1"],
    "reinforcement": ["points.csv labels.txt"],
    "anneal": ["pairs.csv xor.csv"],
    "gate": ["and-not"],
    "logic": ["y(t)=a(t-1)or(b(t-3)and(not(b(t-2))))"],
    "hardwired": ["x.csv --threshold 0.5", "loop.csv --activation tanh --order synchronous"],
    "random-net": ["--size 7 --no-symmetric --order synchronous"],
}


def test_every_rule_is_listed_here_and_in_the_manual():
    assert set(KINDS) == {rule.__name__.replace("_", "-") for rule in RULES}
    page = (Path(__file__).parents[3] / "docs" / "networks.md").read_text()
    assert [kind for kind in KINDS if f"| `{kind} " not in page and f"| `{kind}`" not in page] == []


@pytest.mark.parametrize("line", [f"{kind} {rest}" for kind in KINDS for rest in KINDS[kind]])
def test_every_kind_on_both_engines(cli, line):
    points, labels = clusters()
    tables = {"x": BIPOLAR_PAIRS[0], "y": BIPOLAR_PAIRS[1], "pairs": BIPOLAR_INPUTS, "xor": XOR}
    for name, rows in (tables | {"points": points, "loop": [[2, 0.4], [-0.3, 1.5]]}).items():
        np.savetxt(f"{name}.csv", rows, delimiter=",")
    Path("labels.txt").write_text("\n".join(labels))
    trained = cli.json(f"train {line} -o model")
    assert trained["rule"] in (line.split()[0], "logic")
    assert trained["history"]
    network = cb.load_network("model")
    width = network[network.input].size * (6 if network.streams else 1)
    probes = points[::15] if "points" in line else random_patterns(3, width, seed=1)
    if "continuous" in line:
        probes = cb.damage(BIPOLAR_PAIRS[0], 0.1)

    scales = cb.recall(network, probes).full_scales()[:, 0]
    for result in both_engines(network, probes, "ideal"):
        assert result.agreement == 1
        assert_allclose(result.circuit.last / scales, result.ideal.last / scales, atol=1e-4)
        assert result.follows is None or result.follows.all()
    native, spice = both_engines(network, probes, ROUGH)
    assert_allclose(native.circuit.last / scales, spice.circuit.last / scales, atol=1e-4)
    assert net_difference(native, spice) < (
        1e-2 if isinstance(network.schedule, cb.Continuous) else 1e-4
    )
    assert (
        np.abs(
            (spice.circuit.nets[:, 0] - spice.ideal.nets[:, 0]) * spice.chip.circuit.volts_per_net
        ).max()
        > 1e-4
    )

    np.savetxt("probes.csv", probes, delimiter=",")
    assert "Agreement" in cli("compare model probes.csv --engine native --hardware realistic")


def test_compare_reports_accuracy_and_the_size_of_the_error(cli):
    points, labels = clusters()
    np.savetxt("points.csv", points, delimiter=",")
    Path("labels.txt").write_text("\n".join(labels))
    Path("wrong.txt").write_text("\n".join(["b"] * 9 + list(labels[9:])))
    cli("train backprop points.csv labels.txt -o model")
    line = "compare model points.csv --targets wrong.txt --hardware realistic --engine native"
    result = cli.json(line)
    assert (result["ideal_accuracy"], result["circuit_accuracy"]) == (0.8, 0.8)
    assert 0 < result["rms_error"] < result["max_error"]
    assert result["probes"][0]["circuit_class"] == "a"
    assert "80.00%" in cli(f"{line} --report report.html")


def test_stability_command(cli):
    Path("three.csv").write_text("+-+\n-+-")
    cli("train hopfield three.csv -o model")
    assert [each["circuit_basin"] for each in cli.json("stability model")["attractors"]] == [4, 4]
    assert "never rose" in cli("stability model --hardware realistic")
