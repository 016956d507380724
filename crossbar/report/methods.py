"""What each method does, in words for a first reader."""

from collections.abc import Mapping
from typing import Final

METHODS: Final[Mapping[str, str]] = {
    "hopfield": (
        "Every neuron feeds every other. One at a time, each takes the sign of its weighted sum, "
        "which can only lower the network's energy, so a damaged pattern rolls down to a stored "
        "one. Hebb's rule adds up the patterns' outer products, and fails on patterns that are "
        "alike; projection holds those too."
    ),
    "little": (
        "Hopfield's weights, but all neurons update at once. That takes a few ticks instead of "
        "hundreds, at the price that the state can end up swinging between two patterns."
    ),
    "bam": (
        "A bidirectional memory links each pattern with a partner, here a short code. One array "
        "is driven from each side in turn, pattern to code and back, until neither changes."
    ),
    "lam": (
        "The linear associator adds up the outer product of each key and its answer, and recalls "
        "in one multiplication. Orthogonal keys give their answers exactly but for a scale; keys "
        "that are alike leak into each other's."
    ),
    "olam": (
        "The optimal linear associator takes the least-squares weights, through the "
        "pseudo-inverse. Independent keys are recalled exactly. The nearer they are to dependent, "
        "the larger the weights, and the more a wrong pixel or a wrong cell matters."
    ),
    "perceptron": (
        "After each mistake, the right class's weights move towards the example and its rival's "
        "move away. It stops once no example is wrong, however narrow the margin. It cannot "
        "learn what no plane separates, such as XOR."
    ),
    "pocket": "A perceptron that keeps the best weights it has met, for when none are perfect.",
    "adaline": (
        "Each example moves the weights against the error of the linear output. This descends "
        "the mean square error, towards the least-squares weights."
    ),
    "wiener": "The least-squares weights and bias that an Adaline tends to, found in one step.",
    "backprop": (
        "A hidden layer of graded neurons lies between input and output. The output error is "
        "passed back through the weights, and every weight steps down its gradient. It learns "
        "what one layer cannot, but takes many passes, and its rate has to be chosen."
    ),
    "nearest": "It keeps every example, and answers with the closest one's label.",
    "interpolative": "It splits a probe into shares of the examples, and blends their answers.",
}
