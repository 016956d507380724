"""`crossbar demo`."""

from functools import partial
from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    Json,
    Out,
    RealisticOptions,
    Seed,
)
from crossbar.cli.output import print_json
from crossbar.files.alphabet import letters
from crossbar.files.disk import write_bytes, write_text
from crossbar.files.networks import save_network
from crossbar.learning.memories import bam, hopfield
from crossbar.networks.damage import damage
from crossbar.report.figure_files import png
from crossbar.report.page import write_report
from crossbar.report.recall_figures import patterns_figure
from crossbar.report.terminal import show
from crossbar.studies.compare import compare
from crossbar.studies.comparison import Comparison
from crossbar.studies.netlist import netlist

_FLIPPED_SHARE = 0.12


def command(
    *,
    out: Out = Path("crossbar-demo"),
    engine: EngineName = "ngspice",
    hardware: RealisticOptions = RealisticOptions(),
    seed: Seed = 0,
    limits: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Recall damaged letters with a Hopfield memory and a BAM, in ngspice.

    Args:
        out: The folder for the reports, pictures, networks and netlists.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    simulator = limits.engine(engine)
    stored = letters("CHIP")
    probes = damage(stored, _FLIPPED_SHARE, seed=seed)
    memories = {
        "hopfield": ("A Hopfield memory restores letters", hopfield(stored, storage="projection")),
        "bam": (
            "A BAM recalls the digit paired with each",
            bam(stored, letters("1234"), storage="projection"),
        ),
    }
    results = {}
    for name, (title, network) in memories.items():
        save_network(network, out / f"{name}.npz")
        if not json:
            print(f"\n{title}\n", flush=True)
        with options.progress_bar(f"{name} in {engine}") as progress:
            result = compare(network, probes, spec, engine=simulator, seed=seed, progress=progress)
        if not json:
            show(result)
        with options.progress_bar("report and netlists"):
            _write_report_and_picture(result, out, name)
            first_probe_netlist = partial(netlist, network, probes.take([0]), spec, seed=seed)
            write_text(out / f"{name}.cir", first_probe_netlist(wires="full"))
            write_text(out / f"{name}-terminal.cir", first_probe_netlist(wires="terminal"))
        results[name] = result.to_dict()
    if json:
        print_json({"engine": engine, "out": str(out), **results})
    else:
        print(
            f"\nIn {out}: open hopfield.html and bam.html. The netlists (.cir) recall the first "
            "probe.\nRun one with 'ngspice -b'. The -terminal ones take seconds, the full minutes."
        )


def _write_report_and_picture(result: Comparison, folder: Path, name: str) -> None:
    write_report(result, folder / f"{name}.html")
    every_probe = list(range(len(result.probes)))
    write_bytes(folder / f"{name}.png", png(patterns_figure(result, every_probe)))
