"""`crossbar board`."""

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crossbar.boards.lists import read_resistors
from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    HardwareOptions,
    Json,
    LiteralProbes,
    Out,
    Overwrite,
    Start,
)
from crossbar.cli.output import checked_writer, present
from crossbar.engines.ngspice.user_models import batch_command
from crossbar.errors import InputError
from crossbar.io.outputs import Output
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.report.board_folder import FILES, NETLIST, REPORT, design_outputs, write_folder
from crossbar.studies.board import board, designed
from crossbar.studies.csv_files import write_columns
from crossbar.studies.measuring import measure_opamp


@dataclass(frozen=True)
class BreadboardOptions(HardwareOptions):
    """The choice of hardware, for a command that needs parts which can be bought."""

    hardware: str = "breadboard"


def command(
    model: Path,
    probes: Path | None = None,
    /,
    *,
    out: Out,
    hardware: BreadboardOptions = BreadboardOptions(),
    measured: Path | None = None,
    boards: int = 100,
    waveforms: Path | None = None,
    calibration: Calibration = None,
    seed: int = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    tolerance: float = 0.05,
    timeout: float = 600.0,
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Make a small network into a board to solder, and test that in ngspice.

    Args:
        model: A network from 'crossbar train' or 'crossbar import'.
        probes: One probe a row. By default, the stored patterns with a bit flipped, or corners
            of the inputs' range.
        out: The folder for board.cir, bom.csv, board.kicad_sch, resistors.csv and report.html.
        measured: resistors.csv with the ohms that you measured, to simulate the board as built.
        boards: How many boards with random errors are simulated for the yield; 0 for none.
        waveforms: Write the volts at every test point in time to this CSV file.
        seed: Draws those boards and the update order. The design does not depend on it.
        tolerance: Analog outputs agree within this share of their full scale.
        timeout: Seconds that one ngspice run may take.
    """
    spec = measure_opamp(hardware.resolve())
    network = options.open_model(model, start, literal)
    inputs = Inputs(layout)
    patterns = inputs.main(probes) if probes else None
    samples = inputs.calibration(calibration, patterns)
    # The folder and the measurements are checked before the long simulation.
    design, _ = designed(network, patterns, spec, samples, timeout)
    files, kept = design_outputs(design, out, overwrite)
    if waveforms and waveforms.resolve() in ((out / name).resolve() for name in kept):
        raise InputError(f"{waveforms} is one of the board's own files; name another")
    ohms = {}
    if measured:
        ohms = read_resistors(measured, design)
        if not ohms:
            raise InputError(f"{measured} has no measured value yet; fill in measured_ohm")
        inputs.note(measured, f"the ohms of {len(ohms)} of the resistors")
    writer = checked_writer(
        *files,
        out / NETLIST,
        waveforms,
        report=out / REPORT,
        inputs=[model, probes, measured, calibration, *hardware.files(spec)],
        overwrite=overwrite,
    )

    with options.progress_bar("boards") as progress:
        result = board(
            network,
            patterns,
            spec,
            calibration=samples,
            measured=ohms,
            boards=boards,
            seed=seed,
            tolerance=tolerance,
            timeout=timeout,
            progress=progress,
        )
    kept = write_folder(result, out, writer)
    if waveforms:
        tables = map(result.waveform_columns, range(len(result.probes)))
        writer.write(Output(waveforms, partial(write_columns, tables, numbered_by="probe")))
    closing = f"In {out}: {', '.join(FILES)}."
    if kept:
        closing += f" Your changes to {' and '.join(kept)} are kept."
    run = batch_command(spec, shlex.quote(str(out / NETLIST)))
    present(result, inputs, json, f"{closing}\nRun it with: {run}")
