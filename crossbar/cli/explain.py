"""`crossbar explain`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    EngineName,
    EngineOptions,
    Json,
    LiteralProbes,
    Overwrite,
    RealisticOptions,
    Report,
    Seed,
    Start,
    TargetsFile,
)
from crossbar.cli.output import checked_writer, present
from crossbar.cli.subject import open_subject
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.studies.explain import explain


def command(
    model: Path,
    probes: Path,
    /,
    *,
    report: Report = None,
    targets: TargetsFile = None,
    engine: EngineName = "native",
    hardware: RealisticOptions = RealisticOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    limits: EngineOptions = EngineOptions(),
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Rank the effects that make the circuit differ from the ideal.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: One probe a row.
        engine: The circuit simulator.
    """
    subject = open_subject(model, hardware, seed, start, literal)
    spec = subject.hardware
    read = [model, probes, targets, calibration, *hardware.files(spec)]
    writer = checked_writer(report=report, inputs=read, overwrite=overwrite)
    inputs = Inputs(layout)
    patterns = inputs.main(probes)
    with options.progress_bar("effects") as progress:
        result = explain(
            subject.model,
            patterns,
            spec,
            targets=inputs.targets(targets),
            engine=limits.engine(engine),
            calibration=inputs.calibration(calibration, patterns),
            seed=subject.seed,
            progress=progress,
        )
    present(result, inputs, json, report=report, writer=writer)
