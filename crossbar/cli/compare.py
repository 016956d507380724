"""`crossbar compare`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import (
    Calibration,
    EngineName,
    EngineOptions,
    HardwareOptions,
    Json,
    LiteralProbes,
    Report,
    Seed,
    Start,
    TargetsFile,
)
from crossbar.files.patterns import read_patterns, read_targets
from crossbar.studies.compare import compare


def command(
    model: Path,
    probes: Path,
    /,
    *,
    targets: TargetsFile = None,
    engine: EngineName = "ngspice",
    report: Report = None,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    tolerance: float = 0.05,
    limits: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Recall probes with the algorithm and with the circuit.

    Args:
        model: A network from 'crossbar train' or 'crossbar import'.
        probes: One probe a row, or glyphs drawn in text.
        engine: The circuit simulator.
        tolerance: Analog outputs agree within this share of their full scale.
    """
    spec = hardware.resolve()
    if report:
        options.check_output(report, model, probes, targets, calibration, *hardware.files(spec))
    network, patterns = options.open_model(model, start, literal), read_patterns(probes)
    samples = options.read_calibration(calibration)
    with options.progress_bar(engine) as progress:
        result = compare(
            network,
            patterns,
            spec,
            targets=read_targets(targets) if targets else None,
            engine=limits.engine(engine),
            calibration=samples,
            seed=seed,
            tolerance=tolerance,
            progress=progress,
        )
    options.present(result, json, report=report)
