"""The tables of whole networks, beside PyTorch, the peers and this project's NumPy solvers."""

import io
import subprocess
import tarfile
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import work
from benchmarks.measure import measure, together
from benchmarks.tables import against, error, memory, row, seconds, table

BEFORE_THE_KERNELS = "2b4d534"
"""The last commit that solved arrays in NumPy, and read noise with a solve for each read."""
IMAGES = 64
COMPARED_IMAGES = 256
_ROUNDS = 3


def networks(options):
    _resnet20(1 if options.quick else _ROUNDS, options.quick)
    _programming()
    if not options.quick:
        _memory()
        _against_numpy()


def _resnet20(rounds, quick):
    from benchmarks import deep  # which needs PyTorch

    jobs = {
        "plain": (deep.plain, IMAGES),
        "no wires": (deep.ours, IMAGES, []),
        "wires": (deep.ours, IMAGES, ["wires"]),
        "wires and noise": (deep.ours, IMAGES, ["wires", "noise"]),
        "converters": (deep.ours, IMAGES, ["converters"]),
        "compare": (deep.compare, COMPARED_IMAGES, []),
        "torch compare": (deep.torch_compare, COMPARED_IMAGES, [], IMAGES),
        "aihwkit": (deep.aihwkit, IMAGES),
    }
    if find_spec("simulator"):
        jobs["CrossSim"] = (deep.crosssim, IMAGES, [])
        jobs["CrossSim, converters"] = (deep.crosssim, IMAGES, ["converters"])
        jobs["CrossSim, read noise"] = (deep.crosssim, 1, ["noise"])
        if not quick:
            jobs["CrossSim, wires"] = (deep.crosssim, 1, ["wires"])
    # In turns, as the machine's speed drifts.
    by_round = [[measure(*job) for job in jobs.values()] for _ in range(rounds)]
    runs = dict(zip(jobs, map(together, *by_round), strict=True))
    per_image = {name: run.seconds / jobs[name][1] for name, run in runs.items()}

    def compared(title, ours, peer, target):
        cells = ("not measured", "-")
        if peer in runs:
            ratio = against(per_image[peer] / per_image[ours], target)
            if peer == "plain":
                ratio = against(per_image[ours] / per_image[peer], target, at_most=True)
            cells = (seconds(runs[peer], jobs[peer][1]), ratio)
        name = "plain PyTorch" if peer == "plain" else peer
        row(title, seconds(runs[ours], jobs[ours][1]), name, *cells)

    table("ResNet-20, each image", "Ours", "Against", "Its time", "Ratio (target)")
    compared("No wires", "no wires", "aihwkit", 4)
    compared("No wires", "no wires", "CrossSim", 4)
    compared("Exact wires, as a multiple of its time", "wires", "plain", 3)
    compared("Exact wires", "wires", "CrossSim, wires", 1000)
    compared("Wires and read noise", "wires and noise", "CrossSim, read noise", 300)
    compared("8-bit DACs and ADCs", "converters", "CrossSim, converters", 2)
    compared("`crossbar.compare`, no wires", "compare", "CrossSim", 1)
    compared("`crossbar.torch.compare`, no wires", "torch compare", "CrossSim", 1)


def _programming():
    from benchmarks import deep

    table(
        "Programming without wires",
        "CPU time, a million weights",
        "Of 0.08 s",
        "Bytes kept, a weight",
        "Of 12",
    )
    for title, effects in (("3 % error", []), ("With 8-bit DACs and ADCs", ["converters"])):
        time, size = measure(deep.reprogramming, effects).answer
        row(
            title,
            f"{1e6 * time:.3f} s",
            against(1e6 * time / 0.08, 1, at_most=True),
            f"{size:.1f}",
            against(size / 12, 1, at_most=True),
        )


def _memory():
    from benchmarks import deep

    table("ResNet-20 with wires and read noise", "64 images", "640 images", "Ratio (target)")
    for title, prepare, *more in (
        ("`crossbar.compare`", deep.compare),
        ("`crossbar.torch.compare`, in batches of 32", deep.torch_compare, 32),
    ):
        few, many = (measure(prepare, count, ["wires", "noise"], *more) for count in (64, 640))
        row(title, memory(few.peak), memory(many.peak), against(many.peak / few.peak, 1.1, True))


def _against_numpy():
    from benchmarks import deep

    noisy = (work.layers, (784, 128, 10), 5000, {"cell.read_sigma": 0.02})
    table("Work", "Now", "In NumPy", "Ratio (target)", "Difference", "Peak memory")
    with TemporaryDirectory() as folder:
        archive = [
            "git",
            "-C",
            Path(__file__).parents[1],
            "archive",
            BEFORE_THE_KERNELS,
            "crossbar",
        ]
        sources = subprocess.run(archive, stdout=subprocess.PIPE, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(sources)) as files:
            files.extractall(folder, filter="data")
        for title, job, target, limit in (
            ("Programming ResNet-18 on wired 128² tiles", (deep.programming,), 4, 1e-4),
            ("784-128-10 in wired 128² tiles with read noise, 5,000 inputs", noisy, 50, 1e-2),
        ):
            first = measure(*job)
            before = measure(*job, package=folder)
            now = together(first, measure(*job))
            ratio = against(before.seconds / now.seconds, target)
            difference = error(now, before, limit)
            row(title, seconds(now), seconds(before), ratio, difference, memory(now.peak))
