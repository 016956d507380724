"""An imported network's agreement and accuracy go by rules that a dead chip does not meet."""

import numpy as np
import pytest

import crossbar as cb

X = np.random.default_rng(0).normal(size=(100, 4))


@pytest.mark.parametrize("has_targets", [False, True])
def test_a_regression_with_an_offset_and_dead_cells_has_no_yield(has_targets):
    network = cb.from_weights([np.eye(4, 1), np.array([300.0])])
    result = cb.sweep(
        network,
        X,
        {"cell.stuck_off": [0, 1]},
        hardware=cb.Hardware().set({"mapping.bias": "digital"}),
        targets=X[:, :1] + 300 if has_targets else None,
        chips=1,
        workers=1,
    )
    assert [point["yield"] for point in result.points] == [1, 0]


def test_one_hot_targets_are_judged_as_class_numbers_are():
    network = cb.from_weights([np.eye(4), np.zeros(4)], rows="inputs")
    rough = cb.Hardware().set({"cell.programming_sigma": 0.2})
    for targets in (X.argmax(1), np.eye(4)[X.argmax(1)]):
        result = cb.compare(network, X, rough, targets=targets, engine="native")
        figures = result.to_dict()
        assert figures["agreement"] == np.mean(result.circuit.outputs.argmax(1) == X.argmax(1)) < 1
        assert figures["judged"] == figures["agreement_judged"] == "on the class"


def test_the_figures_name_their_rules():
    network = cb.from_weights([5 * np.eye(4, 1), np.zeros(1)])
    assert cb.compare(network, X, engine="native").to_dict()["judged"] == "within 5% of full scale"
    figures = cb.compare(network, X, targets=1 * (X[:, :1] > 0), engine="native").to_dict()
    assert figures["judged"] == "on the label, with yes above 0"
    assert figures["agreement_judged"] == "within 5% of full scale"
