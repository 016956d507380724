"""`crossbar compare`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    EngineName,
    EngineOptions,
    HardwareOptions,
    Json,
    LiteralProbes,
    Overwrite,
    Report,
    Seed,
    Start,
    TargetsFile,
)
from crossbar.cli.output import checked_writer, present
from crossbar.cli.subject import open_subject
from crossbar.engines.base import Progress
from crossbar.engines.native.engine import ReadNoise
from crossbar.io.outputs import Output
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.numeric import Floats
from crossbar.studies.compare import compare
from crossbar.studies.comparison import Comparison, require_waveforms
from crossbar.studies.csv_files import write_columns


def command(
    model: Path,
    probes: Path,
    /,
    *,
    targets: TargetsFile = None,
    engine: EngineName = "ngspice",
    report: Report = None,
    waveforms: Path | None = None,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    tolerance: float = 0.05,
    limits: EngineOptions = EngineOptions(),
    read_noise: ReadNoise = "auto",
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Recall probes with the algorithm and with the circuit.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: One probe a row, or glyphs drawn in text.
        engine: The circuit simulator.
        waveforms: Write the voltages in a loop, for every probe, to this CSV file.
        read_noise: Whether the native engine may draw the read noise of a long job for the arrays'
            outputs (auto), or draws every cell for every read as ngspice does (solved).
        tolerance: Analog outputs agree within this share of their full scale.
    """
    subject = open_subject(model, hardware, seed, start, literal)
    spec = subject.hardware
    read = [model, probes, targets, calibration, *hardware.files(spec)]
    writer = checked_writer(waveforms, report=report, inputs=read, overwrite=overwrite)
    if waveforms:
        require_waveforms(subject.network)
    inputs = Inputs(layout)
    patterns = inputs.main(probes)
    samples = inputs.calibration(calibration, patterns)
    with options.progress_bar(engine) as progress:
        result = compare(
            subject.model,
            patterns,
            spec,
            targets=inputs.targets(targets),
            engine=limits.engine(engine, read_noise),
            calibration=samples,
            seed=subject.seed,
            tolerance=tolerance,
            progress=progress,
        )
    if waveforms:
        with options.progress_bar("waveforms") as progress:
            tables = _each_probes_columns(result, progress)
            writer.write(Output(waveforms, partial(write_columns, tables, numbered_by="probe")))
    written = " and ".join(str(path) for path in (report, waveforms) if path)
    present(result, inputs, json, f"Wrote {written}" if written else "", report, writer)


def _each_probes_columns(result: Comparison, progress: Progress) -> Iterator[dict[str, Floats]]:
    for probe in range(len(result.probes)):
        progress(probe, len(result.probes))
        yield result.waveforms(probe).columns()
