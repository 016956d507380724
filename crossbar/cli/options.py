"""Options and output that the commands share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from crossbar.engines.base import Engine, Progress
from crossbar.engines.native.engine import Native
from crossbar.engines.ngspice.engine import Ngspice, Wires
from crossbar.errors import InputError
from crossbar.files.hardware import find_hardware, with_tables
from crossbar.files.networks import load_network
from crossbar.hardware.spec import Hardware
from crossbar.networks.network import Network

EngineName = Literal["ngspice", "native"]
Json = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print one JSON object and nothing else.")
]
Seed = Annotated[int, Parameter(help="Draws the chip and the update order.")]
Calibration = Annotated[
    Path | None,
    Parameter(help="Sample inputs that set the converters' ranges; by default, the probes."),
]
Start = Annotated[
    str | None, Parameter(name="--from", help="The field to probe, such as y of a BAM.")
]


@Parameter(name="*")
@dataclass(frozen=True)
class HardwareOptions:
    """The choice of hardware.

    Attributes:
        hardware: A preset from 'crossbar hardware', such as realistic, or a TOML file.
        set: One setting as section.key=value, such as wire.r_row=2. Repeatable.
    """

    hardware: str = "ideal"
    set: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None

    def settings(self) -> dict[str, str]:
        settings = {}
        for text in self.set or ():
            key, equals, value = text.partition("=")
            if not equals:
                raise InputError(f"--set {text}: write section.key=value, such as wire.r_row=2")
            settings[key.strip().lower()] = value.strip()
        return settings

    def resolve(self) -> Hardware:
        return find_hardware(self.hardware).set(with_tables(self.settings(), Path()))

    def files(self, resolved: Hardware) -> list[str]:
        """The files that the hardware was read from, which no output may overwrite."""
        tables = resolved.cell.spread, resolved.cell.measured
        return [self.hardware, *(table.path for table in tables if table)]


@Parameter(name="*")
@dataclass(frozen=True)
class NgspiceOptions:
    """How ngspice is run.

    Attributes:
        wires: What ngspice gets of a wired array: every segment (full), the exact equivalent
            between its terminals, or whichever suits its size (auto).
        timeout: Seconds that one ngspice run may take.
    """

    wires: Wires = "auto"
    timeout: float = 600.0

    def engine(self, name: EngineName) -> Engine:
        if name == "ngspice":
            return Ngspice(self.wires, self.timeout)
        if self != NgspiceOptions():
            raise InputError("--wires and --timeout are ngspice's; add --engine ngspice")
        return Native()


def open_model(path: Path, start: str | None) -> Network:
    """The saved network, probed at field `start` if one is named."""
    network = load_network(path)
    return network.probed_at(start) if start else network


def check_output(path: Path, *inputs: Path | str | None) -> None:
    """Refuse, before any work, an output that is a folder or would overwrite an input."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if path.is_file() and any(
        each and Path(each).exists() and path.samefile(each) for each in inputs
    ):
        raise InputError(f"{path} is an input too; name another file to write")


def whole_numbers(text: str) -> list[int]:
    """The numbers in `3,12`."""
    if not re.fullmatch(r"\d+(,\s*\d+)*", text):
        raise InputError(f"{text!r}: give whole numbers between commas, such as 3,12")
    return [int(number) for number in text.split(",")]


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on standard error that goes when the work is done. Only a terminal shows it."""
    console = Console(stderr=True)
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Bar(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
