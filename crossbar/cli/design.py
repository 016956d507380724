"""`crossbar design`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    EngineOptions,
    Json,
    LiteralProbes,
    Out,
    Overwrite,
    RealisticOptions,
    Seed,
    Start,
    TargetsFile,
    Vary,
    WorkerOptions,
)
from crossbar.cli.output import checked_writer, present
from crossbar.cli.subject import open_subject
from crossbar.hardware.files import hardware_toml
from crossbar.io.outputs import Output
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.studies import journal
from crossbar.studies.csv_files import rows_text
from crossbar.studies.design import design


def command(
    model: Path,
    probes: Path,
    /,
    *,
    out: Out,
    criterion: float | None = None,
    wanted_yield: Annotated[float, Parameter(name="--yield")] = 0.95,
    vary: Vary = None,
    chips: int | None = None,
    targets: TargetsFile = None,
    hardware: RealisticOptions = RealisticOptions(),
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
    """Find the cheapest hardware that is good enough.

    Without --vary it searches tile size, levels, converter bits, amplifier gain, conductance
    range and clock, except for those that --set fixes. List your own values from easy to hard.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: One probe a row.
        out: The folder for the hardware file, the tables and the report.
        criterion: The recall or accuracy that a good chip has; by default, 99 % of the
            algorithm's own.
        wanted_yield: The share of chips that must be good.
        chips: Chips for each point; 20 by default, or 1 of a saved chip. The winner
            is confirmed on twice as many fresh ones.
    """
    subject = open_subject(model, hardware, seed, start, literal)
    report = out / "report.html"
    writer = checked_writer(
        out / "hardware.toml",
        out / "points.csv",
        report=report,
        inputs=[model, probes, targets, calibration, *hardware.files(subject.hardware)],
        overwrite=overwrite,
        journal=out / journal.NAME,
    )
    inputs = Inputs(layout)
    patterns = inputs.main(probes)
    with options.progress_bar("cases") as progress:
        result = design(
            subject.model,
            patterns,
            subject.hardware,
            choices=options.varied(vary) or None,
            fixed=list(hardware.settings()),
            criterion=criterion,
            wanted_yield=wanted_yield,
            chips=chips,
            targets=inputs.targets(targets),
            out=out,
            calibration=inputs.calibration(calibration, patterns),
            seed=subject.seed,
            workers=workers.workers,
            scheduler=workers.scheduler,
            verifier=limits.engine("ngspice"),
            progress=progress,
        )
    written = "points.csv and report.html"
    winner = None  # With none, that of an earlier run is removed.
    if result.hardware:
        winner = f"# This was designed with {result.ranges}.\n{hardware_toml(result.hardware)}"
        written = f"hardware.toml, {written}"
    points = Output(out / "points.csv", rows_text(result.tried))
    writer.write(points, Output(out / "hardware.toml", winner))
    present(result, inputs, json, f"In {out}: {written}", report, writer)
