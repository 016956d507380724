"""A record of the files that were written to a folder, to tell them later from a user's work."""

import json
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from crossbar.errors import InputError
from crossbar.files.disk import read_bytes, write_text

_NAME = ".written.json"
"""It holds the hash of each file as it was written."""


class Manifest:
    """That of one folder. If it is missing or damaged, no file counts as written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hashes: dict[str, str] = {}
        with suppress(InputError, ValueError, TypeError):
            self._hashes = dict(json.loads(read_bytes(folder / _NAME)))

    def wrote(self, name: str, contents: bytes) -> bool:
        """Whether this is what was written under that name."""
        return self._hashes.get(name) == _hash(contents)

    def is_edited(self, name: str, fresh: bytes | None = None) -> bool:
        """Whether the file exists, and holds neither what was written nor the `fresh` contents."""
        path = self._folder / name
        if not path.is_file():
            return False
        contents = read_bytes(path)
        return contents != fresh and not self.wrote(name, contents)

    def untouched_files(self) -> list[Path]:
        """Those that are still as they were written."""
        listed = (path for path in self._folder.iterdir() if path.name in self._hashes)
        return [path for path in listed if path.is_file() and not self.is_edited(path.name)]


def write_manifest(folder: Path, files: Mapping[str, bytes]) -> None:
    """Record these contents, by file name, in place of any earlier record."""
    hashes = {name: _hash(contents) for name, contents in files.items()}
    write_text(folder / _NAME, json.dumps(hashes, indent=1))


def _hash(contents: bytes) -> str:
    return sha256(contents).hexdigest()
