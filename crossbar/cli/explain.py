"""`crossbar explain`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    Calibration,
    EngineName,
    EngineOptions,
    Json,
    LiteralProbes,
    RealisticOptions,
    Report,
    Seed,
    Start,
    TargetsFile,
)
from crossbar.files.patterns import read_patterns, read_targets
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
    json: Json = False,
) -> None:
    """Rank the effects that make the circuit differ from the ideal.

    Args:
        model: A network from 'crossbar train' or 'crossbar import'.
        probes: One probe a row.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    if report:
        options.check_output(report, model, probes, targets, calibration, *hardware.files(spec))
    with options.progress_bar("effects") as progress:
        result = explain(
            options.open_model(model, start, literal),
            read_patterns(probes),
            spec,
            targets=read_targets(targets) if targets else None,
            engine=limits.engine(engine),
            calibration=options.read_calibration(calibration),
            seed=seed,
            progress=progress,
        )
    options.present(result, json, report=report)
