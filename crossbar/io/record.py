"""The hidden record in a folder, which tells the files that we wrote there from a user's work."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from shutil import copyfileobj
from typing import IO, NamedTuple
from zlib import crc32

from crossbar.errors import InputError
from crossbar.io.disk import read_bytes

NAME = ".written.json"
FIGURE = "figure"
"""The `command` of a report's figures."""
_LOCK_SECONDS = 10


class Entry(NamedTuple):
    """What is known of one file.

    Attributes:
        sha256: the hash of its contents; while it is being replaced, of the old ones too.
        command: the command that chose its name; empty if the user did.
        source: the user's file that the command trained on, if any.
    """

    sha256: list[str]
    command: str = ""
    source: str = ""


class Record:
    """One folder's entries by file name. If its record is missing or damaged, there are none."""

    def __init__(self, folder: Path, partial_name: str) -> None:
        self._folder = folder
        self._partial = folder / partial_name
        self.entries: dict[str, Entry] = {}
        with suppress(InputError, ValueError, TypeError, AttributeError, RecursionError):
            saved = json.loads(read_bytes(folder / NAME))
            self.entries = {name: _entry(each) for name, each in saved.items()}

    def replace(self, name: str, contents: IO[bytes]) -> None:
        """Put the contents in the file's place, whole or not at all."""
        self._partial.unlink(missing_ok=True)
        try:
            with open(self._partial, "xb") as file:
                copyfileobj(contents, file)
            self._partial.replace(self._folder / name)
        finally:
            self._partial.unlink(missing_ok=True)

    def save(self) -> None:
        """Write the entries. If that fails, their files only count as the user's from now on."""
        saved = {
            name: {key: value for key, value in entry._asdict().items() if value}
            for name, entry in self.entries.items()
        }
        with suppress(OSError):  # as in /tmp, where the record may belong to another user
            if saved:
                self.replace(NAME, BytesIO(json.dumps(saved, sort_keys=True).encode()))
            else:
                (self._folder / NAME).unlink()

    def forget_missing(self) -> None:
        """Drop the entries of files that are gone."""
        for name in self.entries.keys() - os.listdir(self._folder):
            del self.entries[name]


@contextmanager
def locked_record(folder: Path) -> Iterator[Record]:
    """The folder's record, while other processes and threads wait for it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        descriptor = None
    try:
        # The lock's holders share one name, so each clears away what a killed one left. A lock
        # on a network drive's folder holds only within one machine.
        locked = descriptor is not None and _lock(descriptor)
        token = f"{crc32(os.uname().nodename.encode()):08x}" if locked else token_hex(6)
        yield Record(folder, f".{token}.partial")
    finally:
        if descriptor is not None:
            with suppress(OSError):  # a child that was forked meanwhile would keep the lock
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def sha256_of(path: Path) -> str:
    """The hash of a file's contents, as an `Entry` has it."""
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _lock(descriptor: int) -> bool:
    """Lock a folder, unless its file system has no locks or another program keeps it locked."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            time.sleep(0.005)
        except OSError:
            break
    return False


def _entry(saved: str | dict[str, str]) -> Entry:
    if isinstance(saved, str):  # Earlier records have bare hashes, of figures or a board's files.
        return Entry([saved], FIGURE)
    return Entry(list(saved.get("sha256", ())), saved.get("command", ""), saved.get("source", ""))
