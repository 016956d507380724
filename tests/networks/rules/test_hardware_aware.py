"""Training against the errors of the hardware."""

import pytest
from cases import hardware
from sklearn.datasets import load_digits

import crossbar as cb


@pytest.mark.parametrize(
    ("training", "settings"),
    [
        ({"levels": 2}, {"cell.levels": 2}),
        ({"programming_sigma": 0.3}, {"cell.programming_sigma": 0.3}),
    ],
    ids=["levels", "noise"],
)
def test_backprop_can_train_against_the_hardware(training, settings):
    x, labels = (part[:300] for part in load_digits(return_X_y=True))

    def errors(**options):
        network = cb.backprop(x, labels, hidden=16, epochs=100, batch=10, goal=0, **options)
        result = cb.sweep(network, x, {}, hardware(settings), targets=labels, workers=1)
        return 1 - result.points[0]["score"]

    assert errors(**training) < 0.75 * errors()
