"""The options that the commands share, the parsing of their values, and the progress bar."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from crossbar.engines.base import Engine, Progress
from crossbar.engines.native.engine import Native, ReadNoise
from crossbar.engines.ngspice.engine import Ngspice, WireDetail
from crossbar.errors import InputError
from crossbar.hardware.files import find_hardware, with_tables
from crossbar.hardware.presets import PRESETS
from crossbar.hardware.quantity import Table
from crossbar.hardware.shorthands import spelled_out
from crossbar.hardware.spec import Hardware
from crossbar.networks.files.saved import load_network
from crossbar.networks.network import Network

EngineName = Literal["ngspice", "native"]
Json = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print one JSON object and nothing else.")
]
Overwrite = Annotated[
    bool,
    Parameter(
        negative=(),
        help="Also replace files that crossbar did not write, or that have been changed since.",
    ),
]
Out = Annotated[Path, Parameter(alias="-o")]
OptionalOut = Annotated[Path | None, Parameter(alias="-o")]
Model = Annotated[Path, Parameter(alias="-o", help="The file to save the network in.")]
Report = Annotated[Path | None, Parameter(help="Write a self-contained HTML report to this file.")]
Repeated = Annotated[list[str] | None, Parameter(consume_multiple=False)]
Seed = Annotated[int, Parameter(help="Draws the chip and the update order.")]
Calibration = Annotated[
    Path | None,
    Parameter(
        help="Typical inputs, such as the training set, that set the ranges of the voltages, "
        "the gains and the converters. By default, the ranges stored with the network."
    ),
]
TargetsFile = Annotated[
    Path | None,
    Parameter(
        help="Right outputs or class labels, to measure accuracy. By default, the probes' labels."
    ),
]
Vary = Annotated[
    list[str] | None,
    Parameter(
        consume_multiple=False,
        help="KEY=A,B,C for a hardware key, tile.size, wire.r, time or noise. Repeatable.",
    ),
]
Start = Annotated[
    str | None, Parameter(name="--from", help="The field to probe, such as y of a BAM.")
]
LiteralProbes = Annotated[
    bool,
    Parameter(
        name="--literal",
        negative=(),
        help="Take a probe of 0 and 1 as those numbers, though the network was trained on -1 and "
        "1, or the reverse.",
    ),
]


class Usual(str):
    """A command's default preset, which the user has not named."""


@Parameter(name="*")
@dataclass(frozen=True)
class HardwareOptions:
    """The choice of hardware.

    Attributes:
        hardware: A preset from 'crossbar hardware', such as realistic, or a TOML file. Join
            several with +.
        set: One setting as section.key=value, such as wire.r_row=2. Repeatable.
    """

    hardware: str = Usual("ideal")
    set: Repeated = None

    def settings(self) -> dict[str, str]:
        """The values of --set, by key, with any shorthand spelled out."""
        return spelled_out(assignments(self.set, "--set", "wire.r_row=2"))

    def resolve(self) -> Hardware:
        """The preset or file, with the settings applied."""
        return find_hardware(self.hardware).set(with_tables(self.settings(), Path()))

    def files(self, resolved: Hardware) -> list[str]:
        """The files that the hardware was read from, which no output may replace."""
        parts = [self.hardware] if os.path.exists(self.hardware) else self.hardware.split("+")
        files = _files_named_in(resolved)
        for count, part in enumerate(map(str.strip, parts), 1):
            if part.lower() in PRESETS or not os.path.isfile(part):
                continue
            files.append(part)
            # A later part, or --set, may have taken the place of a file that this one names.
            if self.set or count < len(parts):
                with suppress(InputError):
                    files += _files_named_in(find_hardware("+".join(parts[:count])))
        return files


def _files_named_in(hardware: Hardware) -> list[str]:
    tables = [value.path for value in hardware.settings().values() if isinstance(value, Table)]
    models = [file for each in hardware.own_models if each.model for file in each.model.files]
    return [*tables, *models]


@dataclass(frozen=True)
class RealisticOptions(HardwareOptions):
    """The same choice, for a command that has nothing to show on ideal hardware."""

    hardware: str = Usual("realistic")


@Parameter(name="*")
@dataclass(frozen=True)
class WorkerOptions:
    """Where a study runs.

    Attributes:
        workers: Local processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.
    """

    workers: int | None = None
    scheduler: str | None = None


@Parameter(name="*")
@dataclass(frozen=True)
class EngineOptions:
    """How an engine is run.

    Attributes:
        wires: What ngspice gets of a wired array: every segment (full), the exact equivalent
            between its terminals, or whichever suits its size (auto).
        timeout: Seconds that one ngspice run, or one native or ideal transient, may take.
    """

    wires: WireDetail = "auto"
    timeout: float = 600.0

    def engine(self, name: EngineName, read_noise: ReadNoise = "auto") -> Engine:
        if name == "ngspice":
            return Ngspice(self.wires, self.timeout)
        if self.wires != "auto":
            raise InputError("--wires is ngspice's; add --engine ngspice")
        return Native(self.timeout, read_noise)


def open_model(path: Path, start: str | None, literal: bool = False) -> Network:
    """The saved network, probed at field `start` if one is named."""
    return as_probed(load_network(path), start, literal)


def as_probed(network: Network, start: str | None, literal: bool) -> Network:
    """The network as the options --from and --literal have it."""
    if literal:
        network = network.without_recoding()
    return network.probed_at(start) if start else network


def whole_numbers(text: str) -> list[int]:
    """The numbers in `3,12`."""
    if not re.fullmatch(r"\d+(,\s*\d+)*", text):
        raise InputError(f"{text!r}: give whole numbers between commas, such as 3,12")
    return [int(number) for number in text.split(",")]


def assignments(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    """The value of each `KEY=VALUE`; the last one, if a key comes twice."""
    values = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{option} {text}: write key=value, such as {example}")
        values[key.lower()] = value
    return values


def varied(texts: list[str] | None) -> dict[str, list[str]]:
    """The values of each `KEY=A,B,C`."""
    listed = assignments(texts, "--vary", "KEY=A,B,C")
    if len(listed) < len(texts or ()):
        raise InputError("--vary: write KEY=A,B,C once for each key")
    return {key: [value.strip() for value in text.split(",")] for key, text in listed.items()}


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
