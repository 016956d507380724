"""Every rule that `crossbar train` offers. Its options and help come from the rule itself."""

from collections.abc import Mapping

from crossbar.networks.rules.adaline import adaline, wiener
from crossbar.networks.rules.associators import boolean, lam, olam
from crossbar.networks.rules.backprop import backprop
from crossbar.networks.rules.baselines import interpolative, nearest
from crossbar.networks.rules.boltzmann import boltzmann
from crossbar.networks.rules.competitive import competitive
from crossbar.networks.rules.hebbian import hebbian
from crossbar.networks.rules.logic import gate, logic
from crossbar.networks.rules.madaline import madaline
from crossbar.networks.rules.memories import bam, hopfield, little, sequence
from crossbar.networks.rules.parameters import Rule
from crossbar.networks.rules.perceptron import perceptron, pocket
from crossbar.networks.rules.stochastic import anneal, reinforcement
from crossbar.networks.rules.wiring import hardwired, random_net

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
