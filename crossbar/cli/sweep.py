"""`crossbar sweep`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    EngineOptions,
    HardwareOptions,
    Json,
    LiteralProbes,
    Out,
    Overwrite,
    Seed,
    Start,
    TargetsFile,
    Vary,
    WorkerOptions,
)
from crossbar.cli.output import checked_writer, present
from crossbar.cli.subject import open_subject
from crossbar.io.outputs import Output
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.studies import journal
from crossbar.studies.csv_files import rows_text
from crossbar.studies.sweep import sweep


def command(
    model: Path,
    probes: Path,
    /,
    *,
    out: Out,
    vary: Vary = None,
    chips: int | None = None,
    criterion: float | None = None,
    verify: int = 0,
    targets: TargetsFile = None,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    workers: WorkerOptions = WorkerOptions(),
    limits: EngineOptions = EngineOptions(),
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find recall, yield, energy and latency over many chips and settings.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: One probe a row.
        out: The folder for the tables and the report. The same command resumes in it.
        chips: Chips for each combination of values; 20 by default, or 1 of a saved chip.
        criterion: A chip counts towards the yield if its score is at least this; by default,
            95 % of the algorithm's own, or more where one answer is very common.
        verify: Check this many cases in ngspice, the tightest margins first.
    """
    subject = open_subject(model, hardware, seed, start, literal)
    report = out / "report.html"
    writer = checked_writer(
        out / "cases.csv",
        out / "points.csv",
        report=report,
        inputs=[model, probes, targets, calibration, *hardware.files(subject.hardware)],
        overwrite=overwrite,
        journal=out / journal.NAME,
    )
    inputs = Inputs(layout)
    patterns = inputs.main(probes)
    with options.progress_bar("cases") as progress:
        result = sweep(
            subject.model,
            patterns,
            options.varied(vary),
            subject.hardware,
            chips=chips,
            targets=inputs.targets(targets),
            criterion=criterion,
            verify=verify,
            out=out,
            calibration=inputs.calibration(calibration, patterns),
            seed=subject.seed,
            workers=workers.workers,
            scheduler=workers.scheduler,
            verifier=limits.engine("ngspice"),
            progress=progress,
        )
    writer.write(
        Output(out / "cases.csv", rows_text(result.cases)),
        Output(out / "points.csv", rows_text(result.points)),
    )
    present(
        result, inputs, json, f"In {out}: cases.csv, points.csv and report.html", report, writer
    )
