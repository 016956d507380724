"""The boards whose schematics are checked: every kind of neuron, and every kind of supply."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import crossbar as cb
from crossbar.boards import catalogue
from crossbar.boards.conditions import conditions_for
from crossbar.boards.design import design_board

MODELS = Path(__file__).parents[2] / "models"
PATTERNS = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1, 1, -1, 1, -1, 1, -1.0]])
SUPPLIES = {"±6": (6, -6), "±12": (12, -12), "12": (12, 0), "24": (24, 0), "+9-5": (9, -5)}


def _saved(name):
    return cb.load_network(MODELS / f"{name}.npz")


def _continuous_bam():
    keys = cb.read_patterns(MODELS / "bam-x.csv")
    return cb.bam(keys, cb.read_patterns(MODELS / "bam-y.csv"), order="continuous")


def _relu():
    rng = np.random.default_rng(1)
    fields = [
        cb.Field("x", 3),
        cb.Field("hidden", 4, cb.activation("relu"), rng.normal(size=4)),
        cb.Field("y", 2, cb.activation("linear"), rng.normal(size=2)),
    ]
    links = [
        cb.Connection("x", "hidden", rng.normal(size=(4, 3))),
        cb.Connection("hidden", "y", rng.normal(size=(2, 4))),
    ]
    return cb.calibrated(cb.Network(fields, links), rng.normal(size=(16, 3)))


def _perceptron():
    """Its third input has no weight, which leaves a header pin open."""
    fields = [cb.Field("x", 3), cb.Field("y", 1, cb.activation("step"), -0.5)]
    return cb.Network(fields, [cb.Connection("x", "y", [[1, -1, 0]])])


NETWORKS = {
    "hopfield": lambda: cb.hopfield(PATTERNS),
    "continuous hopfield": lambda: cb.hopfield(PATTERNS, order="continuous"),
    "bam": lambda: _saved("bam-8x5"),
    "continuous bam": _continuous_bam,
    "xor": lambda: _saved("xor"),
    "relu": _relu,
    "perceptron": _perceptron,
    "letters": lambda: _saved("letters-hopfield"),
}
NAMES = [
    *(f"{network} on ±6" for network in NETWORKS),
    "continuous bam on 12",
    "xor on 12",
    "bam on ±12",
    "perceptron on 24",
]


def board_for(network, supply):
    positive, negative = SUPPLIES[supply]
    settings = {"supply.positive": positive, "supply.negative": negative}
    return design_board(network, conditions_for(cb.preset("breadboard").set(settings)))


@cache
def named_board(name):
    network, supply = name.split(" on ")
    return board_for(NETWORKS[network](), supply)


def with_type_name(board, name):
    """As if the op-amps and the comparators were the user's own models of that name."""
    amplifiers = (catalogue.OPAMP, catalogue.COMPARATOR)
    components = [
        replace(each, value=name) if each.package in amplifiers else each
        for each in board.components
    ]
    return replace(board, components=tuple(components))
