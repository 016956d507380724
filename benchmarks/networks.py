"""The tables of whole networks, beside PyTorch and the peers."""

from importlib.util import find_spec

from benchmarks.measure import measure, together
from benchmarks.tables import against, memory, row, seconds, table

IMAGES = 64
COMPARED_IMAGES = 256
_ROUNDS = 3


def networks(options):
    _resnet20(1 if options.quick else _ROUNDS, options.quick)
    _programming()
    if not options.quick:
        _memory()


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
    compared("`crossbar.compare`, no wires", "compare", "CrossSim", 2)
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
