"""Whether a device fitted to half of some measured cells predicts networks built of the others.

    python -m benchmarks.measured_rram FILE

FILE has a header, and for each cell its level and its ohms before and after a bake of 30 minutes.
docs/validation.md says where to find such a file.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

import crossbar
from benchmarks.tables import row, table

BAKE = 1800.0
CHIPS = 200
SPLITS = 20
BUILDS = 20
INTERVAL = (0.05, 0.95)


def digit_classifier():
    """Four digits in 4×4 pixels: 64 pairs, which half of the cells can build, each used once."""
    digits = load_digits(n_class=4)
    pictures = digits.images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) / 16
    pictures -= pictures[::2].mean(axis=0)
    # Without the ridge a few large weights would leave all the others on the lowest level.
    ridge = RidgeClassifier(alpha=30, fit_intercept=False).fit(pictures[::2], digits.target[::2])
    return crossbar.hardwired(ridge.coef_, activation="linear"), pictures[1::2]


def fitted(cells, folder):
    path = Path(folder, "half.csv")
    np.savetxt(path, cells, delimiter=",", header="level,written (ohm),baked (ohm)", comments="")
    return crossbar.fit(path, times=[BAKE]).hardware


def output_errors(chip, probes, reference):
    """The rms error of a chip's outputs, over the rms of the reference."""
    outputs = crossbar.compare(chip, probes, engine="native").circuit.outputs
    return np.sqrt(np.mean((outputs - reference) ** 2) / np.mean(reference**2))


def built_of(cells, target, rng):
    """Siemens before and after the bake, (2, rows, columns), of real cells of those levels."""
    levels = np.unique(cells[:, 0])
    by_level = [1 / cells[cells[:, 0] == level, 1:] for level in levels]
    means = np.array([own[:, 0].mean() for own in by_level])
    wanted = np.abs(target[..., None] - means).argmin(axis=-1)
    g = np.empty((*target.shape, 2))
    for level, own in enumerate(by_level):
        g[wanted == level] = rng.choice(own, (wanted == level).sum(), replace=False)
    return np.moveaxis(g, -1, 0)


def one_split(network, probes, fitted_cells, other_cells, rng):
    """For each reference: predicted errors (chips, 2), and those of real builds (builds, 2)."""
    with TemporaryDirectory() as folder:
        hardware = fitted(fitted_cells, folder)
    exact = crossbar.program(network, hardware.set({"cell.error_scale": 0}))
    references = (
        crossbar.recall(network, probes).outputs,
        crossbar.compare(exact, probes, engine="native").circuit.outputs,
    )
    fresh = [crossbar.program(network, hardware, seed) for seed in range(CHIPS)]
    predicted = [(chip, crossbar.age(chip, BAKE)) for chip in fresh]
    (tile,) = exact.tiles
    real = [
        [crossbar.write_cells(exact, [g]) for g in built_of(other_cells, tile.target, rng)]
        for _ in range(BUILDS)
    ]
    return [
        [
            np.array([[output_errors(chip, probes, reference) for chip in pair] for pair in chips])
            for chips in (predicted, real)
        ]
        for reference in references
    ]


def main(path):
    cells = np.loadtxt(path, delimiter=",", skiprows=1)
    network, probes = digit_classifier()
    rng = np.random.default_rng(0)
    results = []
    for _ in range(SPLITS):
        by_level = [rng.permutation(cells[cells[:, 0] == each]) for each in np.unique(cells[:, 0])]
        halves = zip(*(np.array_split(own, 2) for own in by_level), strict=True)
        results.append(one_split(network, probes, *map(np.vstack, halves), rng))

    table("Error against", "When", "Predicted, 90 %", "Real cells", "Within, of all builds")
    for index, name in enumerate(("The ideal network", "The network on exact levels")):
        for moment, when in enumerate(("Written", "Baked")):
            within = []
            for split in results:
                predicted, real = (errors[:, moment] for errors in split[index])
                low, high = np.quantile(predicted, INTERVAL)
                within += list((low <= real) & (real <= high))
            predicted, real = (100 * errors[:, moment] for errors in results[0][index])
            interval = "{:.1f} to {:.1f} %".format(*np.quantile(predicted, INTERVAL))
            row(name, when, interval, f"{np.median(real):.1f} %", f"{np.mean(within):.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
