"""Finished cases, saved as they come, so that an interrupted study resumes."""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossbar.errors import InputError
from crossbar.hardware.quantity import Table
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.studies.cases import Case, Row, Study

NAME = "cases.jsonl"
VERSION = 1


class Journal:
    """Rows by case. Its file has a line that identifies the study, then a line for each row."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file, self._rows = file, dict[str, Row]()

    def get(self, case: Case) -> Row | None:
        return self._rows.get(_key(case))

    def remember(self, row: Row) -> None:
        self._rows[_key((row["point"], row["chip"]))] = row

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            self.remember(row)
        if self._file:
            _append(self._file, "".join(json.dumps(row) + "\n" for row in rows).encode())


def _append(file: BinaryIO, data: bytes) -> None:
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        with suppress(OSError):
            file.close()  # else it tries again on the way out, and that error hides this one
        raise InputError(
            f"cannot write {file.name}: {error.strerror}; the cases before are saved, so make "
            "room and run the same command to go on"
        ) from None


def _key(case: Case) -> str:
    return json.dumps(case, sort_keys=True)


@contextmanager
def open_journal(folder: Path | None, study: Study, plan: Mapping[str, Any]) -> Iterator[Journal]:
    """The journal in `folder`, or one in memory. A folder with anything else in it is refused.

    Args:
        plan: what, beside the study itself, decides which cases are run.
    """
    if folder is None:
        yield Journal()
        return
    inputs = study.network, study.probes.values, study.targets, study.hardware.changes(), study.seed
    samples = study.calibration and study.calibration.values
    identity = sha256(json.dumps([inputs, plan, samples], default=_described).encode()).hexdigest()
    header, path = (
        json.dumps({"version": VERSION, "study": identity}).encode() + b"\n",
        folder / NAME,
    )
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
        file.seek(0)
        first, journal, kept = file.readline(), Journal(file), len(header)
        if not header.startswith(first):
            raise InputError(f"{folder} holds a different study; name another folder")
        for number, line in enumerate(file, 2):
            if line.endswith(b"\n"):  # a kill can cut the last line short
                try:
                    journal.remember(json.loads(line))
                except (ValueError, LookupError, TypeError):
                    raise InputError(f"{path}, line {number}: damaged; delete that line") from None
                kept += len(line)
        file.truncate(kept if first == header else 0)
        if first != header:
            _append(file, header)
        yield journal


def _described(value: Any) -> Any:
    """Whatever in a study JSON has no form for, as something that it has."""
    if isinstance(value, Table):
        value = value.values
    if isinstance(value, np.ndarray) and value.dtype.kind in "fi":
        return value.shape, sha256(value.tobytes()).hexdigest()
    if is_dataclass(value):
        # Where a table came from, and how a network was trained, change no result.
        parts = (
            each.name
            for each in fields(value)
            if each.name not in ("source", "places", "training")
            or not isinstance(value, Patterns | Network)
        )
        return type(value).__name__, {name: getattr(value, name) for name in parts}
    return np.asarray(value).tolist()
