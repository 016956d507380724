"""Every rule that `crossbar train` offers. Its options and help come from the rule itself."""

from collections.abc import Mapping

from crossbar.learning.adaline import adaline, wiener
from crossbar.learning.associators import boolean, lam, olam
from crossbar.learning.backprop import backprop
from crossbar.learning.baselines import interpolative, nearest
from crossbar.learning.boltzmann import boltzmann
from crossbar.learning.competitive import competitive
from crossbar.learning.hebbian import hebbian
from crossbar.learning.logic import gate, logic
from crossbar.learning.madaline import madaline
from crossbar.learning.memories import bam, hopfield, little, sequence
from crossbar.learning.parameters import Rule
from crossbar.learning.perceptron import perceptron, pocket
from crossbar.learning.stochastic import anneal, reinforcement
from crossbar.learning.wiring import hardwired, random_net

_RECURRENT_MEMORIES = (hopfield, little, bam, sequence, boltzmann)
_ASSOCIATORS = (lam, olam, boolean, nearest, interpolative)
_ERROR_CORRECTING = (perceptron, pocket, adaline, wiener, madaline, backprop)
_OTHER_LAWS = (hebbian, competitive, reinforcement, anneal)
_WIRED = (gate, logic, hardwired, random_net)

RULES: tuple[Rule, ...] = (
    *_RECURRENT_MEMORIES,
    *_ASSOCIATORS,
    *_ERROR_CORRECTING,
    *_OTHER_LAWS,
    *_WIRED,
)
"""In the order in which the help lists them."""

CLASSIFIERS: Mapping[str, Rule] = {
    rule.__name__: rule
    for rule in (olam, backprop, perceptron, adaline, lam, pocket, wiener, nearest, interpolative)
}
"""The rules that learn any number of classes from labelled examples alone."""

ON_CHIP: tuple[Rule, ...] = (
    hopfield,
    little,
    bam,
    hebbian,
    competitive,
    perceptron,
    adaline,
    backprop,
)
"""The rules that a crossbar can do in place. Each takes a `substrate`."""
