"""`crossbar parts`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crossbar.cli import options
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import Calibration, HardwareOptions, Json, Out, Seed
from crossbar.files.networks import load_network
from crossbar.files.patterns import BY_THE_RULES
from crossbar.files.results import write_csv
from crossbar.hardware.mapping import program


def command(
    model: Path,
    probes: Path | None = None,
    /,
    *,
    out: Out,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
    layout: LayoutOptions = BY_THE_RULES,
    json: Json = False,
) -> None:
    """List every cell of a chip, with its target and its actual conductance.

    Args:
        model: A network from 'crossbar train' or 'crossbar import'.
        probes: Those of compare. They count only if the network has no ranges.
        out: The CSV file to write.
        overwrite: Replace that file, though it may hold your measurements.
    """
    spec = hardware.resolve()
    options.check_output(out, model, probes, calibration, *hardware.files(spec))
    network = load_network(model)
    inputs = Inputs(layout)
    patterns = inputs.main(probes) if probes else None
    chip = program(network, spec, seed, inputs.calibration(calibration, patterns), probes=patterns)
    write_csv(chip, out, overwrite=overwrite)
    shapes = [tile.g.shape for tile in chip.tiles]
    if json:
        options.print_json(
            {
                "parts": str(out),
                "tiles": shapes,
                "ranges": chip.ranges.to_dict(),
                "inputs": inputs.lines,
            }
        )
    else:
        inputs.show()
        print(f"Wrote {out}: {sum(r * c for r, c in shapes)} cells; arrays: {len(shapes)}.")
        print(f"Ranges: {chip.ranges}.")
