"""`crossbar demo`."""

from functools import partial
from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    EngineName,
    EngineOptions,
    Json,
    Out,
    Overwrite,
    RealisticOptions,
    Seed,
)
from crossbar.cli.output import checked_writer, print_json
from crossbar.io.outputs import Contents, Output, earlier_figures
from crossbar.networks.damage import damage
from crossbar.networks.files.alphabet import letters
from crossbar.networks.files.saved import network_archive
from crossbar.networks.rules.memories import bam, hopfield
from crossbar.report.figure_files import png
from crossbar.report.page import report_outputs
from crossbar.report.recall_figures import patterns_figure
from crossbar.report.terminal import print_result
from crossbar.studies.compare import compare
from crossbar.studies.netlist import netlist

_FLIPPED_SHARE = 0.12
_ENDINGS = (".npz", ".png", ".cir", "-terminal.cir")
"""Of each memory's files, beside its report."""


def command(
    *,
    out: Out = Path("crossbar-demo"),
    engine: EngineName = "ngspice",
    hardware: RealisticOptions = RealisticOptions(),
    seed: Seed = 0,
    limits: EngineOptions = EngineOptions(),
    overwrite: Overwrite = False,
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
    pages = {name: out / f"{name}.html" for name in memories}
    writer = checked_writer(
        *(_own_file(out / f"{name}{ending}") for name in memories for ending in _ENDINGS),
        *pages.values(),
        *(figure for page in pages.values() for figure in earlier_figures(page)),
        inputs=hardware.files(spec),
        overwrite=overwrite,
    )
    results = {}
    for name, (title, network) in memories.items():
        if not json:
            print(f"\n{title}\n", flush=True)
        with options.progress_bar(f"{name} in {engine}") as progress:
            result = compare(network, probes, spec, engine=simulator, seed=seed, progress=progress)
        if not json:
            print_result(result, "--json")
        with options.progress_bar("report and netlists"):
            first_probe_netlist = partial(netlist, network, probes.take([0]), spec, seed=seed)
            picture = patterns_figure(result, list(range(len(probes))))
            writer.write(
                *report_outputs(result, pages[name]),
                _own_file(out / f"{name}.npz", network_archive(network)),
                _own_file(out / f"{name}.png", png(picture)),
                _own_file(out / f"{name}.cir", first_probe_netlist(wires="full")),
                _own_file(out / f"{name}-terminal.cir", first_probe_netlist(wires="terminal")),
            )
        results[name] = result.to_dict()
    if json:
        print_json({"engine": engine, "out": str(out), **results})
    else:
        print(
            f"\nIn {out}: open hopfield.html and bam.html. The netlists (.cir) recall the first "
            "probe.\nRun one with 'ngspice -b'. The -terminal ones take seconds, the full minutes."
        )


def _own_file(path: Path, contents: Contents | None = None) -> Output:
    """A file that does not replace one of another command, such as a trained network."""
    return Output(path, contents, "demo")
