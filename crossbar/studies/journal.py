"""Finished cases, saved as they come, so that an interrupted study resumes."""

import fcntl
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import partial
from hashlib import sha256
from math import isclose
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossbar.devices.base import Device
from crossbar.devices.fingerprint import fingerprint
from crossbar.errors import InputError, ResourceError
from crossbar.hardware.layers import plain_key
from crossbar.hardware.quantity import Table
from crossbar.hardware.spec import Hardware
from crossbar.io.spice.subcircuit import Subcircuit
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.studies.cases import Study
from crossbar.studies.models import ModelStudy
from crossbar.studies.points import MEASURES, Case, Row, is_unfinished

NAME = "cases.jsonl"
VERSION = 6
"""Raised whenever a release changes the result of any case."""
_CHECKED = ".checked"
"""Holds the header of today's study, once an older journal has been found to give its results."""
_ADDED_IN_VERSION = {
    "Field.signed": 2,
    "Connection.statistics": 2,
    "Connection.peak": 4,
    "Connection.skip": 4,
    "Digital.parameter": 4,
    "Digital.run": 4,
    "Network.accelerator": 4,
    "Statistics.difference_tails": 4,
}
"""The attributes that the header of an earlier version's journal does not cover."""
_SAME_RESULT = 1e-6
_MACHINE_FAILURE = re.compile(
    "failed: .*(did not end within|MemoryError|Unable to allocate|could not be compiled)"
)
"""Up to version 5, an unfinished case was saved with such a status."""


class Journal:
    """Rows by case, in memory."""

    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}

    def get(self, case: Case) -> Row | None:
        return self._rows.get(_key(case))

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            self._rows[_key((row["point"], row["chip"]))] = row

    def check(self, run: Callable[[list[Case]], Iterable[list[Row]]]) -> None:
        """Make sure that new cases may join the saved ones, which `run` can run again."""


class _SavedJournal(Journal):
    """A file with a line that identifies the study, then a line for each finished case."""

    def __init__(self, file: BinaryIO, headers: Mapping[int, bytes]) -> None:
        super().__init__()
        self._file = file
        self._folder = Path(file.name).parent
        self._header = headers[VERSION]
        file.seek(0)
        first = file.readline()
        self._end = len(first)
        if first not in headers.values():
            # A kill can cut the first line short too.
            if not any(header.startswith(first) for header in headers.values()):
                raise InputError(
                    f"{self._folder} holds a different study, or one that another release set up "
                    "differently; name another folder"
                )
            first = self._header
            self._end = 0
            self._write(first)
        for number, line in enumerate(file, 2):
            if line.endswith(b"\n"):  # a kill can cut the last line short
                try:
                    row = json.loads(line)
                    if not _MACHINE_FAILURE.match(row["status"]):
                        super().add([row])
                except (ValueError, LookupError, TypeError):
                    raise InputError(
                        f"{file.name}, line {number}: damaged; delete that line"
                    ) from None
                self._end += len(line)
        marker = self._folder / _CHECKED
        self._current = first == self._header or (
            marker.is_file() and marker.read_bytes() == self._header
        )

    def add(self, rows: list[Row]) -> None:
        super().add(rows)
        finished = (row for row in rows if not is_unfinished(row))
        self._write("".join(json.dumps(row) + "\n" for row in finished).encode())

    def check(self, run: Callable[[list[Case]], Iterable[list[Row]]]) -> None:
        """An earlier release's cases are run again, once, and must come out as they were saved."""
        if self._current:
            return
        for rows in run([(row["point"], row["chip"]) for row in self._rows.values()]):
            for row in rows:
                if is_unfinished(row):
                    raise ResourceError(
                        f"the cases that an earlier release saved in {self._folder} must be "
                        f"checked, and one is {row['status']}"
                    )
                if not _same_result(row, self._rows[_key((row["point"], row["chip"]))]):
                    raise InputError(
                        f"{self._folder} holds this study as an earlier release ran it, and it "
                        "now comes out differently (see the changelog); the folder is kept as it "
                        "is, so name another"
                    )
        with suppress(OSError):  # then it is only checked again next time
            (self._folder / _CHECKED).write_bytes(self._header)
        self._current = True

    def _write(self, data: bytes) -> None:
        """Append after the last whole line."""
        try:
            self._file.truncate(self._end)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()  # else it tries again on the way out, and hides this error
            raise InputError(
                f"cannot write {self._file.name}: {error.strerror}; the cases before are saved, "
                "so make room and run the same command to go on"
            ) from None
        self._end += len(data)


def _same_result(new: Row, saved: Row) -> bool:
    for name in MEASURES:
        if None in (new[name], saved.get(name)):
            if new[name] != saved.get(name):
                return False
        elif not isclose(new[name], saved[name], rel_tol=_SAME_RESULT):
            return False
    return True


def _key(case: Case) -> str:
    return json.dumps(case, sort_keys=True)


@contextmanager
def open_journal(
    folder: Path | None, study: Study | ModelStudy, plan: Mapping[str, Any]
) -> Iterator[Journal]:
    """The journal in `folder`, or one in memory. A folder with anything else in it is refused.

    Args:
        plan: what, beside the study itself, decides which cases are run. The varied values are
            under `sweep` or `design`.
    """
    if folder is None:
        yield Journal()
        return
    path = folder / NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not path.exists() and any(not each.name.startswith(".") for each in folder.iterdir()):
            raise InputError(f"{folder} holds other files; name a new or empty folder")
        file = path.open("a+b")
    except OSError as error:
        raise InputError(f"cannot use {folder}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"a study is running in {folder} now") from None
        headers = {version: _header(study, plan, version) for version in range(1, VERSION + 1)}
        yield _SavedJournal(file, headers)


def _header(study: Study | ModelStudy, plan: Mapping[str, Any], version: int) -> bytes:
    """The first line of the study's journal, as the given version of the format has it."""
    varied = plan.get("sweep") or plan.get("design") or {}
    settings = _changes(study.hardware, varied)
    parts: list[Any]
    if isinstance(study, ModelStudy):
        parts = [study.subject.identity, settings, study.seed, plan]
    else:
        parts = [(study.network, study.probes.values, study.targets, settings, study.seed), plan]
        parts += _ranges_and_cells(study, varied)
    text = json.dumps(parts, default=partial(_described, version))
    identity = sha256(text.encode()).hexdigest()
    return json.dumps({"version": version, "study": identity}).encode() + b"\n"


def _ranges_and_cells(study: Study, varied: Mapping[str, Sequence[Any]]) -> list[Any]:
    """What else decides a network's chips: any calibration samples, and any chip that is given."""
    parts: list[Any] = []
    if study.calibration is not None:
        parts.append(study.calibration.values)
    if chip := study.given_chip:
        samples = chip.layout.samples
        parts.append(None if samples is None else samples.probes)
        parts.append(f"{chip.style.__module__}.{chip.style.__qualname__}")
        parts += [
            (tile.target, tile.written, _changes(tile.hardware, varied)) for tile in chip.tiles
        ]
    return parts


def _changes(hardware: Hardware, varied: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The settings that are not ideal, with a user's device as what it does in this study."""
    settings = hardware.settings()

    def used(key: str) -> list[float]:
        given = [value for name, value in settings.items() if plain_key(name) == key]
        return [*given, *varied.get(key, ())]

    changes = hardware.changes()
    for key, value in changes.items():
        if isinstance(value, Device):
            g_ends = used("cell.g_min") + used("cell.g_max")
            ages = [*used("cell.time"), *varied.get("time", ())]
            changes[key] = fingerprint(value, g_ends, used("array.v_read"), ages)
    return changes


def _described(version: int, value: Any) -> Any:
    """Whatever in a study JSON has no form for, as something that it has."""
    if isinstance(value, Subcircuit):
        return value.digest
    if isinstance(value, Table):
        value = value.values
    if isinstance(value, np.ndarray) and value.dtype.kind in "fi":
        return value.shape, sha256(value.tobytes()).hexdigest()
    if is_dataclass(value):
        kind = type(value).__name__
        left_out: tuple[str, ...] = ()
        if isinstance(value, Patterns | Network):
            # How a table was read, and how a network was trained, change no result.
            left_out = ("source", "places", "units", "reading", "training")
        return kind, {
            each.name: getattr(value, each.name)
            for each in fields(value)
            if each.name not in left_out
            and _ADDED_IN_VERSION.get(f"{kind}.{each.name}", 1) <= version
        }
    return np.asarray(value).tolist()
