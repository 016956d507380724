"""`crossbar explain`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    EngineName,
    Json,
    NgspiceOptions,
    RealisticOptions,
    Seed,
    Start,
    TargetsFile,
)
from crossbar.files.patterns import read_patterns, read_targets
from crossbar.report.page import write_report
from crossbar.studies.explain import explain


def command(
    model: Path,
    probes: Path,
    /,
    *,
    report: Path | None = None,
    targets: TargetsFile = None,
    engine: EngineName = "native",
    hardware: RealisticOptions = RealisticOptions(),
    seed: Seed = 0,
    start: Start = None,
    ngspice: NgspiceOptions = NgspiceOptions(),
    json: Json = False,
) -> None:
    """Rank the effects that make the circuit differ from the ideal.

    Args:
        model: A network from 'crossbar train'.
        probes: One probe a row.
        report: Write a self-contained HTML report to this file.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    if report:
        options.check_output(report, model, probes, targets, *hardware.files(spec))
    with options.progress_bar("effects") as progress:
        result = explain(
            options.open_model(model, start),
            read_patterns(probes),
            spec,
            targets=read_targets(targets) if targets else None,
            engine=ngspice.engine(engine),
            seed=seed,
            progress=progress,
        )
    if report:
        write_report(result, report)
    options.present(result, json, f"Wrote {report}" if report else "")
