"""Every rule that `crossbar train` offers. Its options and help come from the rule itself."""

from collections.abc import Mapping

from crossbar.learning.adaline import adaline, madaline, wiener
from crossbar.learning.associators import boolean, lam, olam
from crossbar.learning.backprop import backprop
from crossbar.learning.baselines import interpolative, nearest
from crossbar.learning.boltzmann import boltzmann
from crossbar.learning.competitive import competitive
from crossbar.learning.hebbian import hebbian
from crossbar.learning.logic import gate, logic
from crossbar.learning.memories import bam, hopfield, little, sequence
from crossbar.learning.parameters import Rule
from crossbar.learning.perceptron import perceptron, pocket
from crossbar.learning.stochastic import anneal, reinforcement
from crossbar.learning.wiring import hardwired, random_net

RULES: tuple[Rule, ...] = (
    *(hopfield, little, bam, sequence, boltzmann),
    *(lam, olam, boolean, nearest, interpolative),
    *(perceptron, pocket, adaline, wiener, madaline, backprop),
    *(hebbian, competitive, reinforcement, anneal),
    *(gate, logic, hardwired, random_net),
)

CLASSIFIERS: Mapping[str, Rule] = {
    rule.__name__: rule
    for rule in (olam, backprop, perceptron, adaline, lam, pocket, wiener, nearest, interpolative)
}
"""The rules that learn any number of classes from labelled examples alone."""
