"""Saves chips of every kind, and what they and their hardware give. Run it in this folder."""

import numpy as np

import crossbar as cb

rng = np.random.default_rng(0)
SAMPLES = rng.uniform(-1, 1, (120, 8))
KEYS = rng.choice([-1.0, 1.0], (2, 8))
VALUES = rng.choice([-1.0, 1.0], (2, 4))
WEIGHTS = [rng.normal(size=shape) for shape in [(6, 8), (3, 6), (2, 3), (3, 12)]]


def dense():
    fields = [
        cb.Field("x", 8),
        cb.Field("h", 6, cb.activation("relu"), external=0.2),
        cb.Field("y", 3, cb.activation("tanh"), threshold=0.1),
    ]
    links = [cb.Connection("x", "h", WEIGHTS[0]), cb.Connection("h", "y", WEIGHTS[1] / 8)]
    return cb.calibrated(cb.Network(fields, links), SAMPLES)


def convolution():
    fields = [cb.Field("x", 8), cb.Field("h", 12, cb.activation("relu")), cb.Field("y", 3)]
    patches = cb.windows(shape=(1, 8), kernel=(3,))
    links = [
        cb.Connection("x", "h", WEIGHTS[2], patches=patches),
        cb.Connection("h", "y", WEIGHTS[3]),
    ]
    return cb.calibrated(cb.Network(fields, links), SAMPLES)


NETWORKS = {
    "dense": dense,
    "convolution": convolution,
    "bam": lambda: cb.bam(KEYS, VALUES),
    "continuous": lambda: cb.hopfield(KEYS, order="continuous"),
}
WIRES = {"wire.r_row": 40, "wire.r_col": 60}
TILES = {"tile.rows": 5, "tile.cols": 4}
CONVERTERS = {"dac.bits": 5, "adc.bits": 6}
AMPLIFIERS = {"amplifier.gain": 300, "amplifier.r_out": 50, "amplifier.saturates": True}
WITHOUT_DRAWS = {
    "wires": ("dense", WIRES | TILES | {"array.r_driver": 30, "array.r_sense": 20}),
    "converters": ("dense", CONVERTERS | TILES | AMPLIFIERS),
    "serial": ("dense", CONVERTERS | WIRES | {"dac.serial": True}),
    "slices": ("dense", {"mapping.scheme": "offset", "mapping.slices": 2, "cell.levels": 4}),
    "channels": ("dense", {"mapping.scale": "column", "mapping.bias": "digital"} | WIRES),
    "predistorted": ("dense", WIRES | {"compensation.wires": True}),
    "nonlinear": ("dense", WIRES | {"cell.v0": 0.3, "cell.r_switch": 500}),
    "classic": ("dense", WIRES | AMPLIFIERS | {"circuit.style": "classic"}),
    "convolution": ("convolution", WIRES | CONVERTERS | {"adc.differential": True}),
    "bam": ("bam", WIRES | AMPLIFIERS),
    "continuous": ("continuous", WIRES),
}
ERRORS = {"cell.programming_sigma": 0.05, "amplifier.offset_sigma": 1e-3}
WITH_DRAWS = {
    "errors": ("dense", ERRORS | WIRES | TILES | {"compensation.offset": True}),
    "faults": ("dense", {"cell.stuck_on": 0.05, "compensation.placement": True}),
    "drift": ("dense", {"cell.drift_nu": 0.05, "cell.drift_sigma": 0.02, "cell.time": 1e4}),
    "pcm": ("convolution", {"cell.device": "pcm-joshi", "cell.g_min": 1e-6, "cell.g_max": 25e-6}),
    "noise": ("dense", WIRES | {"cell.read_sigma": 0.03}),
    "verified": ("dense", ERRORS | {"compensation.writes": 5}),
    "tolerance": ("bam", {"circuit.style": "classic", "cell.series": 24, "cell.tolerance": 0.05}),
}


def programmed(case):
    network, settings = (WITHOUT_DRAWS | WITH_DRAWS)[case]
    return cb.program(NETWORKS[network](), cb.Hardware().set(settings), seed=3)


def results(chip):
    probes = KEYS if chip.network.schedule.is_loop else SAMPLES[:4]
    result = cb.compare(chip, probes, engine="native")
    return {
        "cells": np.concatenate([tile.g.ravel() for tile in chip.tiles]),
        "nets": result.circuit.nets[:, -1],
        "outputs": result.circuit.outputs,
        "energy": np.array([result.cost.energy["arrays"]]),
    }


if __name__ == "__main__":
    found = {}
    for case in WITHOUT_DRAWS | WITH_DRAWS:
        cb.save_chip(programmed(case), f"{case}.npz")
        found |= {f"{case} {key}": x for key, x in results(cb.load_chip(f"{case}.npz")).items()}
    np.savez_compressed("results.npz", **found)
