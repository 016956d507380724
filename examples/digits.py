"""Handwritten digits (scikit-learn's copy of the UCI set): train, then classify on a chip."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import crossbar

images, test_images, labels, test_labels = train_test_split(
    *load_digits(return_X_y=True), random_state=0
)
network = crossbar.backprop(images, labels)
print(network.training.summary)
for hardware in ("ideal", "realistic"):
    result = crossbar.compare(network, test_images, hardware, targets=test_labels, engine="native")
    circuit, ideal = result.circuit_score.accuracy, result.ideal_score.accuracy
    print(f"{hardware} hardware: {circuit:.1%} against {ideal:.1%}")
