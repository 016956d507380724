"""`crossbar solve`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from crossbar.cli import options
from crossbar.cli.options import EngineName, EngineOptions, HardwareOptions, Json
from crossbar.engines.native import array
from crossbar.errors import InputError
from crossbar.files.disk import writing
from crossbar.files.patterns import read_patterns
from crossbar.files.results import write_csv
from crossbar.hardware.fit import BARE_ARRAY
from crossbar.studies.solve import solve


def command(
    conductances: Path,
    voltages: Path,
    /,
    *,
    resistances: Annotated[bool, Parameter(negative=())] = False,
    columns: str | None = None,
    nodes: Path | None = None,
    picture: Path | None = None,
    engine: EngineName = "native",
    hardware: HardwareOptions = HardwareOptions(),
    limits: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Find the column currents of a bare array, with the columns that are read held at 0 V.

    The conductances are taken as given. Rows at 0 V and unread columns are as array.undriven says.

    Args:
        conductances: Siemens, laid out as the array is.
        voltages: Volts on the rows, one input a row.
        resistances: The first file holds ohms, not siemens.
        columns: The columns to read, counted from 1, such as 2,5. By default, all.
        nodes: Write every node voltage and cell current to this CSV file.
        picture: Draw those for the first input, in this PNG file.
        engine: The circuit simulator.
    """
    spec = hardware.resolve()
    if unused := [key for key in hardware.settings() if key not in BARE_ARRAY]:
        raise InputError(f"{unused[0]} has no effect on a bare array; use {', '.join(BARE_ARRAY)}")
    for path in filter(None, (nodes, picture)):
        options.check_output(path, conductances, voltages, hardware.hardware)
    table, v = read_patterns(conductances, bits=not resistances), read_patterns(voltages)
    if (wrong := np.argwhere(table.values <= 0 if resistances else table.values < 0)).size:
        rule = "above 0 Ω; an open cell is 1e30" if resistances else "0 S or more"
        raise InputError(
            f"{conductances}, {table.where(*wrong[0])}: {table.values[*wrong[0]]:g}; "
            f"a cell must be {rule}"
        )
    g = array.conductances(table) if resistances else table.values
    if v.size != len(g):
        raise InputError(
            f"{voltages}, {v.where(0, min(v.size - 1, len(g)))}: an input has {v.size} values but "
            f"{conductances} has {len(g)} rows; give one input a row"
        )
    read = [number - 1 for number in options.whole_numbers(columns)] if columns else None
    simulator, inside = limits.engine(engine), bool(nodes or picture)
    with options.progress_bar(engine) as progress:
        solution = solve(
            g, v, spec, columns=read, nodes=inside, engine=simulator, progress=progress
        )
    if nodes:
        write_csv(solution, nodes)
    if picture:
        from crossbar.report.chip_figures import nodes_figure  # matplotlib is slow to import
        from crossbar.report.page import png

        with writing(picture) as file:
            file.write(png(nodes_figure(solution)))
    if json:
        options.print_json(solution.to_dict())
        return
    energy = f"A read of {spec.clock.period:g} s takes {solution.energy.mean():.6g} J on average."
    which = f"columns {columns}" if columns else "every column"
    title = f"Currents of {which} in amperes, from the {engine} engine."
    for line in (title, energy, *solution.notes):
        print(f"# {line}")
    for row in solution.currents.tolist():
        print(",".join(f"{amperes:.12g}" for amperes in row))
