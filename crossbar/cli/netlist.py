"""`crossbar netlist`."""

import shlex
from pathlib import Path
from typing import Literal

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import (
    Calibration,
    HardwareOptions,
    Json,
    LiteralProbes,
    Out,
    Overwrite,
    Seed,
    Start,
)
from crossbar.cli.output import checked_writer, print_json
from crossbar.cli.subject import open_subject
from crossbar.engines.ngspice.effort import in_words
from crossbar.engines.ngspice.user_models import batch_command
from crossbar.io.outputs import Output
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.report.summary import mapping_text
from crossbar.studies.netlist import netlist

_SLOW_SECONDS = 60


def command(
    model: Path,
    probes: Path,
    /,
    *,
    out: Out,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    start: Start = None,
    literal: LiteralProbes = False,
    wires: Literal["full", "terminal"] = "full",
    sweeps: int | None = None,
    field: str | None = None,
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write the circuit as a netlist that plain ngspice runs.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: One probe a row. The netlist runs them one after another.
        out: The netlist to write.
        wires: Every wire segment, or the exact equivalent between each array's terminals,
            which ngspice runs much faster.
        sweeps: Length of a clocked recall; by default, as long as this chip takes to settle.
        field: Write only this layer of a feedforward network, with the inputs that it gets.
    """
    subject = open_subject(model, hardware, seed, start, literal)
    spec = subject.hardware
    read = [model, probes, calibration, *hardware.files(spec)]
    writer = checked_writer(out, inputs=read, overwrite=overwrite)
    inputs = Inputs(layout)
    patterns = inputs.main(probes)
    samples = inputs.calibration(calibration, patterns)
    with options.progress_bar("netlist"):
        text = netlist(
            subject.model,
            patterns,
            spec,
            calibration=samples,
            seed=subject.seed,
            wires=wires,
            sweeps=sweeps,
            field=field,
        )
    writer.write(Output(out, text))
    if json:
        written = {"netlist": str(out), "probes": len(patterns), "wires": wires}
        written["command"] = batch_command(spec, shlex.quote(str(out)))
        about = {"ranges": text.ranges.to_dict(), "mapping": text.mapping.to_dict()}
        print_json(written | about | {"inputs": inputs.lines})
        return
    inputs.show()
    print(f"Wrote {out}. Run it with: {batch_command(spec, shlex.quote(str(out)))}")
    print(f"Ranges: {text.ranges}.")
    print(f"Mapping: {mapping_text(text.mapping)}.")
    if text.seconds > _SLOW_SECONDS:
        if not field and any(link.positions > 1 for link in subject.network.connections):
            remedy = "--field"
        elif wires == "full" and (spec.wire.r_row or spec.wire.r_col):
            remedy = "--wires terminal"
        else:
            remedy = "fewer probes"
        print(f"That may take {in_words(text.seconds)}; it is quicker with {remedy}.")
