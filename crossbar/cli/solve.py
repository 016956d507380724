"""`crossbar solve`."""

from pathlib import Path

from crossbar.cli import options
from crossbar.cli.options import EngineName, HardwareOptions, Json, NgspiceOptions
from crossbar.engines.native.array import Array
from crossbar.errors import InputError
from crossbar.files.patterns import read_patterns
from crossbar.studies.solve import solve


def command(
    conductances: Path,
    voltages: Path,
    /,
    *,
    engine: EngineName = "native",
    hardware: HardwareOptions = HardwareOptions(),
    ngspice: NgspiceOptions = NgspiceOptions(),
    json: Json = False,
) -> None:
    """Find the column currents of a bare array, with its columns held at 0 V.

    The conductances are taken as given, so only the wire settings apply.

    Args:
        conductances: Siemens, laid out as the array is.
        voltages: Volts on the rows, one input a row.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    if unused := [key for key in hardware.settings() if not key.startswith("wire.")]:
        raise InputError(f"{unused[0]} has no effect on a bare array; solve takes only wire.*")
    g, v = read_patterns(conductances), read_patterns(voltages)
    try:
        array = Array(g, spec.wire.r_row, spec.wire.r_col)
    except InputError as error:
        raise InputError(f"{conductances}: {error}") from None
    if v.size != len(g):
        raise InputError(
            f"{voltages}: an input has {v.size} values but {conductances} has {len(g)} rows; "
            "give one input a row"
        )
    with options.progress_bar(engine) as progress:
        solution = solve(array, v, engine=ngspice.engine(engine), progress=progress)
    notes = list(solution.notes)
    if skipped := [key for key in spec.changes() if not key.startswith("wire.")]:
        notes.append(f"A bare array has no use for {', '.join(skipped)}.")
    currents = solution.currents.tolist()
    if json:
        options.print_json({"engine": solution.engine, "currents": currents, "notes": notes})
        return
    for line in (f"Column currents in amperes, from the {solution.engine} engine.", *notes):
        print(f"# {line}")
    for row in currents:
        print(",".join(f"{amperes:.12g}" for amperes in row))
