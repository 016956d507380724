"""`crossbar fit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crossbar.cli.inputs import Inputs
from crossbar.cli.options import Json, Out, Overwrite, Repeated
from crossbar.cli.output import checked_writer, present
from crossbar.errors import InputError
from crossbar.fitting.device import fit, write_device
from crossbar.fitting.options import Kind
from crossbar.hardware.quantity import parse_quantity
from crossbar.io.outputs import is_stream
from crossbar.io.units import seconds_in
from crossbar.numeric import printable

Flag = Annotated[bool, Parameter(negative=())]


def command(
    *files: Path,
    out: Out,
    report: Path | None = None,
    kind: Kind | None = None,
    level: str | None = None,
    value: Repeated = None,
    time: str | None = None,
    voltage: str | None = None,
    current: str | None = None,
    up: str | None = None,
    down: str | None = None,
    unit: str | None = None,
    times: str | None = None,
    g_range: str | None = None,
    run: int | None = None,
    v_read: float | None = None,
    max_volts: float | None = None,
    symmetric: Flag = False,
    header: bool | None = None,
    skip: int = 0,
    seed: int = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Turn measurements of cells into a device, which any command takes as --hardware.

    Where the headers do not say what a column holds, name it, or give its number from 1. The
    name none takes a role from the column that has it.

    Args:
        files: Programmed levels, I-V sweeps, pulse curves or CrossSim's update tables.
        out: The TOML file to write.
        report: The HTML file that draws the model over the data; by default beside that file.
        kind: What a file holds whose columns do not say: levels (a column for each), iv or pulses.
        level: The column that says which level each cell was programmed to.
        value: A column of resistance or conductance. Repeat it for readings at later times.
        time: The column of the time since writing, if each reading has a row of its own.
        voltage: The column of voltages.
        current: The column of currents.
        up: The column of a potentiation curve.
        down: The column of a depression curve.
        unit: For columns whose header has none, such as kohm, or mV,uA for a sweep.
        times: When the later columns were read, if their headers do not say, such as 1800,2h.
        g_range: The lowest and the highest siemens of scaled pulse curves, such as 4u,12u.
        run: The pulses that go one way before a single curve turns; by default, up to its peak.
        v_read: The volts at which the cells were read, and at which the fitted current is g V.
        max_volts: Fit the I-V sweep up to ± this. By default, as far as one shape holds to 10 %.
        symmetric: Take a sweep of one polarity, or a curve of one direction, for the other too.
        header: Whether the first row, after any titles, names the columns.
        skip: Pass over this many lines at the top of each file.
        seed: Draws the readings that are left out to test the fit.
    """
    if not report and not is_stream(out):
        report = out.parent / f"{out.stem}-fit.html"
    writer = checked_writer(out, report=report, inputs=files, overwrite=overwrite)
    device = fit(
        *files,
        kind=kind,
        level=level,
        value=value or (),
        time=time,
        voltage=voltage,
        current=current,
        up=up,
        down=down,
        unit=unit,
        times=[_seconds(each) for each in times.split(",")] if times else (),
        g_range=_siemens(g_range) if g_range else None,
        run=run,
        v_read=v_read,
        max_volts=max_volts,
        symmetric=symmetric,
        header=header,
        skip=skip,
        seed=seed,
    )
    write_device(device, out, overwrite=overwrite)
    inputs = Inputs()
    inputs.lines += [printable(line, 400) for line in device.inputs]
    written = " and ".join(str(path) for path in (out, report) if path)
    present(device, inputs, json, f"Wrote {written}", report, writer)


def _seconds(text: str) -> float:
    try:
        return seconds_in(text) or float(text)
    except ValueError:
        raise InputError(f"--times {text}: give seconds, or a time such as 30min or 2h") from None


def _siemens(text: str) -> tuple[float, float]:
    try:
        low, high = (float(str(parse_quantity(each))) for each in text.split(","))
    except ValueError:
        raise InputError(f"--g-range {text}: give two conductances, such as 4u,12u") from None
    return low, high
