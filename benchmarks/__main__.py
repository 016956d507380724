"""Runs the benchmarks and prints Markdown tables: ./run bench [--quick] [--only PART]"""

import argparse
import platform
from functools import cache
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_info

from benchmarks import studies as study_work
from benchmarks import work
from benchmarks.lab import slider_seconds
from benchmarks.measure import measure, together
from benchmarks.networks import networks
from benchmarks.on_chip import learning
from benchmarks.tables import against, error, memory, row, seconds, table
from benchmarks.training import programming, transformer
from crossbar.arrays.solvers.kernels.library import runnable_builds
from crossbar.engines.ngspice.session import Session
from crossbar.numeric import engineering
from crossbar.threads import cores

once = cache(measure)
"""A measurement that two tables share. Its repeats are still made from scratch."""


def arrays(options):
    table(
        "Work", "Native", "badcrossbar", "Ratio (target)", "`splu`", "Ratio", "Error", "Peak memory"
    )
    cases = [((64, 64), 100, 60), ((60, 70), 100, 60), ((256, 256), 1000, 1000)]
    if not options.quick:
        cases += [((250, 262), 1000, 2500), ((512, 512), 1, 300), ((500, 520), 1, 300)]
        cases += [((1024, 1024), None, 150), ((1000, 1050), None, 150)]
    for shape, inputs, target in cases:
        name = f"{shape[0]}×{shape[1]}, "
        if inputs is None:
            name += "the whole transfer matrix (in 400 MB), against 1 input"
            native = (work.transfer_matrix, shape)
        else:
            name += f"{inputs:,} input" + ("s" if inputs > 1 else "")
            native = (work.native, shape, inputs)
        # The machine's speed drifts while the peer runs, so ours is timed on both sides.
        before = measure(*native)
        peer = once(work.badcrossbar, shape, inputs or 1)
        ours = together(before, measure(*native))
        second = ("-", "-")
        if shape[0] == shape[1] and (shape[0] == 64 or not options.quick):
            sparse = once(work.splu, shape, inputs or 1)
            error(ours, sparse, 1e-9)
            second = seconds(sparse), against(sparse.seconds / ours.seconds, None)
        first = seconds(peer), against(peer.seconds / ours.seconds, target)
        row(name, seconds(ours), *first, *second, error(ours, peer, 1e-9), memory(ours.peak))


def marching(options):
    table("Transfer matrix", "By marching", "By the reduction", "Ratio (target)", "Difference")
    cases = [((128, 128), 3), ((64, 64), None), ((100, 300), None), ((300, 100), None)]
    cases += [] if options.quick else [((512, 512), None), ((1024, 1024), 2)]
    for shape, target in cases:
        marched, reduced = (measure(work.transfer_matrix, shape, each) for each in (False, True))
        ratio = against(reduced.seconds / marched.seconds, target)
        name = "{}×{}".format(*shape)
        row(name, seconds(marched), seconds(reduced), ratio, error(marched, reduced, 1e-12))


def reuse(options):
    table("Further inputs on a solved array", "Native", "NumPy product", "Ratio (target)", "Error")
    for size in (256, 1024)[: 2 - options.quick]:
        ours, plain = (
            measure(work.further_inputs, (size, size), 1000, each) for each in (False, True)
        )
        ratio = against(ours.seconds / plain.seconds, 1.5, at_most=True)
        row(
            f"{size}², 1,000 inputs",
            seconds(ours),
            seconds(plain),
            ratio,
            error(ours, plain, 1e-12),
        )


def scaling(options):
    sizes = (256, 512) if options.quick else (256, 512, 1024, 2048)
    curves = {
        "native, 1 input": [once(work.native, (size, size), 1) for size in sizes],
        "native, transfer matrix": [once(work.transfer_matrix, (size, size)) for size in sizes],
    }
    table(
        "Four times the cells",
        "Time",
        "Ratio (target)",
        "Memory added",
        "Ratio (target)",
        "The two methods differ by",
    )
    for name, runs in curves.items():
        for k, (small, large) in enumerate(pairwise(runs), 1):
            time = against(large.seconds / small.seconds, 8, at_most=True)
            space = against(large.growth / small.growth, 4.5, at_most=True)
            agreement = error(*(curve[k] for curve in curves.values()), 1e-9)
            row(
                f"{name}, {sizes[k - 1]}² to {sizes[k]}²",
                seconds(large),
                time,
                memory(large.growth),
                space,
                agreement,
            )
    if options.plot:
        for name in ("badcrossbar", "splu"):
            curves[f"{name}, 1 input"] = [
                once(getattr(work, name), (size, size), 1) for size in sizes[:3]
            ]
        figure = Figure((7, 4), layout="constrained")
        ax = figure.subplots()
        for name, runs in curves.items():
            ax.loglog(sizes[: len(runs)], [run.seconds for run in runs], "o-", label=name)
        ax.set_xticks(sizes, [f"{size}²" for size in sizes])
        ax.set_xticks([], minor=True)
        ax.set(xlabel="cells", ylabel="seconds, set-up included")
        ax.legend(frameon=False)
        figure.savefig(options.plot)


def circuits(options):
    """The quick mode uses smaller circuits, which the targets do not apply to."""
    table("Work", "Time", "ngspice, full netlist", "Ratio (target)", "Error", "Peak memory")
    size, neurons = (24, 10) if options.quick else (64, 35)

    def compared(name, ours, full, count, target, difference):
        ratio = against(full.seconds * count / ours.seconds, None if options.quick else target)
        row(name, seconds(ours, count), seconds(full), ratio, difference, memory(ours.peak))

    ours, full = (measure(work.sinh_cells, size, 10, each) for each in ("native", "full"))
    compared(f"{size}², sinh cells, 10 inputs", ours, full, 1, 300, error(ours, full, 1e-6))
    # A whole clocked recall takes the full netlist many minutes, so all get one sweep of it.
    for order, limit, sweeps in (("continuous", 1e-2, 50), ("random", 1e-4, 1)):
        name = f"{neurons}-neuron Hopfield, {order.replace('random', 'one clocked sweep')}"
        full = once(work.hopfield, neurons, order, 1, "full", sweeps)
        for kind, engine, count, target in (
            ("native, for each of 100 probes", "native", 100, 1000),
            ("ngspice, terminal equivalent", "terminal", 1, 10),
        ):
            ours = measure(work.hopfield, neurons, order, count, engine, sweeps)
            compared(f"{name}: {kind}", ours, full, count, target, error(ours, full, limit, False))


def sizes(options):
    table("Work", "Time", "Peak memory")
    cases = [
        ("`crossbar --help` (target 0.3 s)", work.start_up),
        (
            "1000×1000 layer in 128² tiles, 1,000 inputs (target 1 GB)",
            work.layers,
            (1000, 1000),
            1000,
            {},
        ),
        ("Writing a 512² netlist", work.netlist, 512),
    ]
    if not options.quick:
        cases += [
            ("4096², 1 input", work.native, (4096, 4096), 1),
            (
                "1,024-neuron wired Hopfield, 1,000 probes",
                work.hopfield,
                1024,
                "random",
                1000,
                "native",
            ),
        ]
    for name, *arguments in cases:
        found = measure(*arguments)
        row(name, seconds(found), "-" if arguments[0] is work.start_up else memory(found.peak))


def studies(options):
    if options.quick:
        return
    table("35-neuron wired Hopfield, 100 probes a chip", "Time", "Ratio (target)", "Peak memory")
    few, serial, both = (
        measure(study_work.sweep, *case) for case in ((100, 1), (1000, 1), (1000, 2))
    )
    error(both, serial, 0)
    full = once(work.hopfield, 35, "random", 1, "full", 1)
    growth = against(serial.peak / few.peak, 1.1, at_most=True)
    row("ngspice, full netlist: only the first sweep of one probe", seconds(full), "-", "-")
    row("100 chips, one core", seconds(few), "-", memory(few.peak))
    row("1,000 chips, one core: memory against 100", seconds(serial), growth, memory(serial.peak))
    row(
        "1,000 chips, two cores: against one",
        seconds(both),
        against(serial.seconds / both.seconds, 1.6),
        "-",
    )
    row(
        "The same, against ngspice for all 100,000",
        seconds(both),
        against(1e5 * full.seconds / both.seconds, 100_000),
        "-",
    )


def compensation(options):
    if options.quick:
        return
    table("MNIST, 784-128-10 in 128² tiles", "Ideal", "Plain", "Pre-distorted")
    ideal, pairs = study_work.mnist_accuracies(segments := (5, 10))
    for ohms, pair in zip(segments, pairs, strict=True):
        row(f"{ohms} Ω a segment", *(f"{100 * share:.1f} %" for share in (ideal, *pair)))


def leaks(options):
    table("500 ngspice runs against 50", "Python", "Ratio (target)", "ngspice", "Ratio (target)")
    for name, apart in (("In one process", False), ("Each a call of its own", True))[
        : 2 - options.quick
    ]:
        few, many = (measure(study_work.ngspice_runs, count, apart) for count in (50, 500))
        if many.answer[1] > few.answer[1]:
            raise SystemExit("The runs left files open.")
        ours, theirs = many.peak / few.peak, many.answer[0] / few.answer[0]
        cells = memory(many.peak), against(ours, 1.1, True)
        row(name, *cells, memory(many.answer[0]), against(theirs, 1.1, True))


def lab(options):
    times = slider_seconds()
    table(
        "A slider on a wired 63-neuron memory",
        "Median",
        "95 % within",
        "Slowest",
        "Of 100 ms (target)",
    )
    figures = np.quantile(times, [0.5, 0.95, 1])
    share = against(figures[1] / 0.1, 1, at_most=True)
    row(f"{len(times)} moves, until drawn", *(engineering(each, "s") for each in figures), share)


def main():
    parts = {
        part.__name__: part
        for part in (
            arrays,
            marching,
            reuse,
            scaling,
            networks,
            transformer,
            programming,
            learning,
            circuits,
            sizes,
            studies,
            compensation,
            leaks,
            lab,
        )
    }
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the longest runs")
    parser.add_argument("--only", choices=parts, action="append", help="run just this part")
    parser.add_argument("--plot", help="draw the scaling plot in this PNG file")
    parser.add_argument(
        "--aihwkit-python", help="an interpreter with aihwkit 1.1 and PyTorch 2.10, for learning"
    )
    parser.add_argument("--device", default="cpu", help="where the transformer runs, such as cuda")
    options = parser.parse_args()
    with Session(60) as session:
        blas = ", ".join(
            sorted({f"{b['internal_api']} {b.get('architecture', '')}" for b in threadpool_info()})
        )
        print(
            f"{cores()} cores, {platform.machine()}, {runnable_builds()[-1].name} kernels;",
            f"NumPy {np.__version__}, {blas};",
            session.version(),
        )
    for name in options.only or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
