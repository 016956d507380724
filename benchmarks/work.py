"""The pieces of work. Each function makes its inputs, and returns what is to be timed.

Everything else, set-up included, happens inside the timed call, on objects made there.
"""

import logging
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

import crossbar

SEGMENT = 2.0
WIRED = {"wire.r_row": SEGMENT, "wire.r_col": SEGMENT}


def _problem(shape, inputs):
    rng = np.random.default_rng(shape[0])
    return rng.uniform(10e-6, 100e-6, shape), rng.uniform(0, 0.2, (inputs, shape[0]))


def native(shape, inputs):
    (g, v), array = _problem(shape, inputs), crossbar.Array
    return lambda: array(g, SEGMENT, SEGMENT).currents(v)


def transfer_matrix(shape, whole_mesh=False):
    """The answer is the matrix applied to the input that the peers get."""
    (g, v), array = _problem(shape, 1), crossbar.Array
    if whole_mesh:
        return lambda: v @ array(g, SEGMENT, SEGMENT).mesh[: len(g), len(g) :]
    return lambda: v @ array(g, SEGMENT, SEGMENT).transfer


def further_inputs(shape, inputs, plain):
    g, v = _problem(shape, inputs)
    array = crossbar.Array(g, SEGMENT, SEGMENT)
    matrix = array.transfer.copy()
    return (lambda: v @ matrix) if plain else (lambda: array.currents(v))


def badcrossbar(shape, inputs):
    with warnings.catch_warnings(record=True):  # it warns that it cannot plot
        from badcrossbar import compute
    logging.disable()  # and it turns on logging
    g, v = _problem(shape, inputs)
    options = {"node_voltages": False, "all_currents": False}
    return lambda: compute(v.T, 1 / g, SEGMENT, **options).currents.output


def splu(shape, inputs):
    """The nodal equations of a square array, factored by SuperLU in its symmetric mode."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    g, v = _problem(shape, inputs)
    size = len(g)

    def work():
        diagonal = np.r_[np.full(size - 1, 2.0), 1]
        row, column = (
            sparse.diags_array([-1.0, ends, -1.0], offsets=[-1, 0, 1], shape=(size, size)) / SEGMENT
            for ends in (diagonal, diagonal[::-1])
        )
        cells, same = sparse.diags_array(g.ravel()), sparse.eye_array(size)
        blocks = [
            [sparse.kron(same, row) + cells, -cells],
            [-cells, sparse.kron(column, same) + cells],
        ]
        matrix = sparse.block_array(blocks, format="csc")
        factors = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        currents = []
        for part in np.array_split(v, -(-inputs // 50)):
            sources = np.zeros((2 * size * size, len(part)), order="F")
            sources[: size * size : size] = part.T / SEGMENT
            currents.append(factors.solve(sources)[-size:].T / SEGMENT)
        return np.vstack(currents)

    return work


def _engine(name):
    return name if name == "native" else crossbar.Ngspice(name, timeout=7200, workers=1)


def sinh_cells(size, inputs, engine):
    (g, v), solve = _problem((size, size), inputs), crossbar.solve
    hardware, engine = crossbar.Hardware().set(WIRED | {"cell.v0": 0.1}), _engine(engine)
    return lambda: solve(g, v, hardware, engine=engine).currents


def noisy_memory(size, order, probes, **options):
    """A Hopfield memory, and damaged copies of its patterns."""
    patterns = np.random.default_rng(0).choice([-1, 1], (max(size // 12, 2), size))
    damaged = crossbar.damage(patterns, 0.15, copies=-(-probes // len(patterns))).values[:probes]
    return crossbar.hopfield(patterns, order=order, **options), damaged


def hopfield(size, order, probes, engine, sweeps=50):
    """The answer is the first probe's net inputs, in shares of full scale."""
    (memory, damaged), compare = noisy_memory(size, order, probes, sweeps=sweeps), crossbar.compare
    hardware, engine = crossbar.preset("realistic").set(WIRED), _engine(engine)
    import scipy.integrate  # noqa: F401  (imports are not part of the work)

    def work():
        result = compare(memory, damaged, hardware, engine=engine)
        nets = result.circuit.nets[0, : result.circuit.steps[0]]
        return nets * result.chip.circuit.volts_per_net / hardware.amplifier.full_scale

    return work


def layers(sizes, inputs, settings):
    """Random weights and inputs: the work does not depend on what a network has learnt."""
    rng, compare = np.random.default_rng(0), crossbar.compare
    kinds = ["linear", *["relu"] * (len(sizes) - 2), "linear"]
    fields = [crossbar.Field(str(k), n, crossbar.activation(kinds[k])) for k, n in enumerate(sizes)]
    links = [
        crossbar.Connection(str(k), str(k + 1), rng.normal(size=(sizes[k + 1], sizes[k])))
        for k in range(len(sizes) - 1)
    ]
    network, x = crossbar.Network(fields, links), rng.uniform(0, 1, (inputs, sizes[0]))
    hardware = crossbar.Hardware().set(WIRED | {"tile.rows": 128, "tile.cols": 128} | settings)
    return lambda: compare(network, x, hardware, engine="native").cost.total_energy


def netlist(size):
    weights, write = np.random.default_rng(0).normal(size=(size // 2, size)), crossbar.netlist
    network, hardware = crossbar.hardwired(weights), crossbar.Hardware().set(WIRED)
    return lambda: len(write(network, np.ones((1, size)), hardware))


def start_up():
    command = [Path(sys.executable).with_name("crossbar"), "--help"]
    return lambda: subprocess.run(command, capture_output=True, check=True).returncode
