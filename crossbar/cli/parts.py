"""`crossbar parts`."""

from pathlib import Path

from crossbar.chips.parts_file import field_numbers
from crossbar.cli.inputs import Inputs, LayoutOptions
from crossbar.cli.options import Calibration, HardwareOptions, Json, Out, Overwrite, Seed
from crossbar.cli.output import checked_writer, print_json
from crossbar.cli.subject import open_subject
from crossbar.networks.files.patterns import BY_THE_RULES
from crossbar.numeric import printable
from crossbar.report.summary import mapping_text, writing_text
from crossbar.studies.csv_files import write_csv
from crossbar.studies.subject import chip_for


def command(
    model: Path,
    probes: Path | None = None,
    /,
    *,
    out: Out,
    hardware: HardwareOptions = HardwareOptions(),
    calibration: Calibration = None,
    seed: Seed = 0,
    layout: LayoutOptions = BY_THE_RULES,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """List every cell of a chip, with its role, its pulses and its conductance.

    Args:
        model: A network from 'crossbar train' or 'crossbar import', or a saved chip.
        probes: Those of compare. They count only if the network has no ranges.
        out: The CSV file to write.
    """
    subject = open_subject(model, hardware, seed, None)
    spec = subject.hardware
    read = [model, probes, calibration, *hardware.files(spec)]
    checked_writer(out, inputs=read, overwrite=overwrite)
    inputs = Inputs(layout)
    patterns = inputs.main(probes) if probes else None
    samples = inputs.calibration(calibration, patterns)
    chip = chip_for(subject.model, spec, subject.seed, samples, patterns)
    write_csv(chip, out, overwrite=overwrite)
    shapes = [tile.g.shape for tile in chip.tiles]
    if json:
        print_json(
            {
                "parts": str(out),
                "tiles": shapes,
                "fields": field_numbers(chip),
                "writing": chip.writing and chip.writing.to_dict(),
                "ranges": chip.ranges.to_dict(),
                "mapping": chip.mapping.to_dict(),
                "inputs": inputs.lines,
            }
        )
    else:
        inputs.show()
        places = sum(rows * columns for rows, columns in shapes)
        cells = sum(int((tile.g > 0).sum()) for tile in chip.tiles)
        empty = f", and {places - cells} open places" if cells < places else ""
        print(f"Wrote {out}: {cells} cells{empty}; arrays: {len(shapes)}.")
        numbered = [f"{number} {printable(name)}" for name, number in field_numbers(chip).items()]
        print(f"Layers and sources: {', '.join(numbered)}.")
        if chip.writing:
            print(f"Writing: {writing_text(chip.writing)}.")
        print(f"Ranges: {chip.ranges}.")
        print(f"Mapping: {mapping_text(chip.mapping)}.")
