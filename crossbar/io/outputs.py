"""Writing files, by the one rule of what may be replaced: see "Outputs" in docs/files.md."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from crossbar.errors import Advice, InputError
from crossbar.io.disk import PathLike
from crossbar.io.record import FIGURE, NAME, Entry, Record, locked_record, sha256_of

Contents = str | bytes | Callable[[IO[bytes]], object]
"""Text, bytes, or a function that writes them to an open file."""

_DESCRIPTOR = re.compile(r"/dev/(?P<name>stdout|stderr)|/(?:dev|proc/self)/fd/(?P<number>\d+)")
_MOST_BYTES_IN_MEMORY = 2**26


class ProtectedError(InputError):
    """An output would replace a user's work."""


class Output(NamedTuple):
    """A file to write.

    Attributes:
        contents: None while they are unknown. To write None removes the file, if it is ours.
        command: the command that chose the name, if the user did not. Then the file replaces
            only that command's own.
        source: the user's file that the command trained on, if any.
        by_default: the user did not name the folder either. Then the file replaces none that has
            another `source`.
    """

    path: PathLike
    contents: Contents | None = None
    command: str = ""
    source: str = ""
    by_default: bool = False


class _Staged(NamedTuple):
    """An output that is ready. `target` is its path with the links followed."""

    output: Output
    target: Path
    contents: IO[bytes]
    sha256: str


class Writer:
    """Writes the outputs of one command or one call.

    Args:
        overwrite: also replace files that we did not write, or that have changed since.
        inputs: files that are never replaced, by whatever name.
        set_aside: files of unknown origin that are not refused, but kept under `earlier_name`.
    """

    def __init__(
        self,
        overwrite: bool = False,
        inputs: Iterable[PathLike] = (),
        set_aside: Iterable[Path] = (),
    ) -> None:
        self.overwrite = overwrite
        self._set_aside = {_target(path) for path in set_aside}
        self._inputs = {_identity(path) for path in inputs} - {None}

    def check(self, *outputs: Output) -> None:
        """Refuse, before any work, what `write` would refuse."""
        self._check_places(outputs)
        for output in outputs:
            if not is_stream(output.path):
                with locked_record(_target(output.path).parent) as record:
                    self._check_owner(output, record)

    def write(self, *outputs: Output) -> None:
        """Write each file whole, and none if one is refused."""
        self._check_places(outputs)
        files = [each for each in outputs if not is_stream(each.path)]
        for target in self._set_aside.intersection(_target(each.path) for each in files):
            with _errors_named(target):
                target.rename(earlier_name(target))
            self._set_aside.remove(target)
        with ExitStack() as stack:
            staged = [_stage(each, stack) for each in files if each.contents is not None]
            self._commit(staged, [Path(each.path) for each in files if each.contents is None])
        for output in outputs:
            if is_stream(output.path) and output.contents is not None:
                with _errors_named(output.path), _open_stream(output.path) as stream:
                    _fill(stream, output.contents)

    def _commit(self, staged: list[_Staged], stale: list[Path]) -> None:
        stale = [_target(path) for path in stale if path.is_file() and not path.is_symlink()]
        folders = {each.target.parent for each in staged} | {path.parent for path in stale}
        with ExitStack() as locks:
            for each in staged:  # before any folder is made
                with locked_record(each.target.parent) as record:
                    self._check_owner(each.output, record, each.sha256)
            records = {}
            for folder in sorted(folders):  # in one order, so that two writers cannot deadlock
                with _errors_named(folder):
                    folder.mkdir(parents=True, exist_ok=True)
                records[folder] = locks.enter_context(locked_record(folder))
            for each in staged:  # again, as another writer may have come between
                self._check_owner(each.output, records[each.target.parent], each.sha256)
            for folder, record in records.items():
                with _errors_named(folder):
                    _remove([path for path in stale if path.parent == folder], record)
                _replace([each for each in staged if each.target.parent == folder], record)

    def _check_places(self, outputs: Iterable[Output]) -> None:
        """Refuse what not even `overwrite` allows."""
        targets: set[Path] = set()
        for path in (each.path for each in outputs):
            if _identity(path) in self._inputs:
                raise InputError(f"{path} is an input too; name another file or folder to write")
            if os.path.isdir(path):
                raise InputError(f"cannot write {path}: it is a folder; name a file")
            if is_stream(path):
                continue
            target = _target(path)
            folder = _nearest_existing(target.parent)
            if not folder.is_dir():
                raise InputError(f"cannot write to {folder}: it is a file; name a folder")
            if not os.access(folder, os.W_OK):
                raise InputError(f"cannot write {path}: the folder {folder} is read-only")
            if target.name == NAME:
                raise InputError(f"cannot write {path}: that name is kept for the folder's record")
            if target in targets:
                raise InputError(f"two outputs name the same file, {path}; give each its own")
            targets.add(target)
        for target in targets.intersection(above for each in targets for above in each.parents):
            raise InputError(f"{target} is named as a file and as a folder; give each its own")

    def _check_owner(self, output: Output, record: Record, fresh: str = "") -> None:
        """Refuse to replace a user's work. `fresh` is the hash of the new contents, if known."""
        target = _target(output.path)
        is_empty = not os.path.isfile(target) or not os.path.getsize(target)
        if self.overwrite or is_empty or target in self._set_aside:
            return
        with _errors_named(output.path):
            present = sha256_of(target)
        entry = record.entries.get(target.name)
        if present == fresh:
            return
        if entry is None:
            problem = "exists, and there is no record that crossbar wrote it"
        elif present not in entry.sha256:
            problem = "has been changed since it was written"
        elif output.command and entry.command != output.command:
            problem = "was written by another command"
        elif output.by_default and entry.source not in ("", output.source):
            problem = f"was made from your {entry.source}"
        else:
            return
        raise ProtectedError(
            f"{output.path} {problem}, so it may hold your work; move it, name another output",
            Advice(", or replace it with {overwrite}", overwrite=True),
        )


def write_file(path: PathLike, contents: Contents, overwrite: bool) -> None:
    """Write one file that the user has named."""
    Writer(overwrite).write(Output(path, contents))


def earlier_name(path: Path) -> Path:
    """The name under which a file is set aside."""
    return path.with_suffix(f".earlier{path.suffix}")


def is_edited_copy(path: Path, text: str) -> bool:
    """Whether we wrote this very text to the file, and the user has changed it since."""
    target = _target(path)
    fresh = sha256(text.encode()).hexdigest()
    with _errors_named(path), locked_record(target.parent) as record:
        entry = record.entries.get(target.name, Entry([]))
        return entry.sha256 == [fresh] and target.is_file() and sha256_of(target) != fresh


def figure_folder(page: PathLike) -> Path:
    """The folder beside a report, for its figures."""
    return Path(page).parent / f"{Path(page).stem}-figures"


def earlier_figures(page: PathLike) -> list[Output]:
    """The figures that earlier reports of this name left, as outputs without contents."""
    folder = figure_folder(page)
    with locked_record(folder) as record:
        names = [name for name, entry in record.entries.items() if entry.command == FIGURE]
    paths = (folder / name for name in names if "/" not in name)
    return [Output(path, command=FIGURE) for path in paths if os.path.isfile(path)]


def is_stream(path: PathLike) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which cannot be replaced."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or _descriptor(path) is not None


def _descriptor(path: PathLike) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    found = _DESCRIPTOR.fullmatch(os.fspath(path))
    if not found:
        return None
    return {"stdout": 1, "stderr": 2}.get(found["name"]) or int(found["number"])


def _open_stream(path: PathLike) -> IO[bytes]:
    descriptor = _descriptor(path)
    if descriptor is None:
        return open(path, "wb")
    sys.stdout.flush()
    # To open it by name would empty a file that the shell has redirected it to.
    return open(descriptor, "wb", closefd=False)


def _stage(output: Output, stack: ExitStack) -> _Staged:
    """Make the contents in memory or in a nameless file, so that a kill leaves nothing behind."""
    assert output.contents is not None
    target = _target(output.path)
    folder = str(_nearest_existing(target.parent))
    with _errors_named(output.path):
        file = stack.enter_context(SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY, dir=folder))  # noqa: SIM115
        _fill(file, output.contents)
        file.seek(0)
        digest = file_digest(file, "sha256").hexdigest()
        file.seek(0)
    return _Staged(output, target, file, digest)


def _fill(file: IO[bytes], contents: Contents) -> None:
    if callable(contents):
        contents(file)
    else:
        file.write(contents.encode() if isinstance(contents, str) else contents)


def _replace(staged: list[_Staged], record: Record) -> None:
    """Replace files of one folder. At every moment its record knows each file that is ours."""
    entries = {
        each.target.name: Entry([each.sha256], each.output.command, each.output.source)
        for each in staged
    }
    for name, entry in entries.items():
        old_hashes = record.entries.get(name, entry).sha256
        record.entries[name] = entry._replace(sha256=sorted({*old_hashes, *entry.sha256}))
    record.save()
    for each in staged:
        with _errors_named(each.output.path):
            record.replace(each.target.name, each.contents)
    record.entries |= entries
    with suppress(OSError):
        record.forget_missing()
    record.save()


def _remove(paths: list[Path], record: Record) -> None:
    """Delete those files of one folder that are as we wrote them. The rest become the user's."""
    for path in paths:
        entry = record.entries.pop(path.name, None)
        with suppress(FileNotFoundError):
            if entry and sha256_of(path) in entry.sha256:
                path.unlink()


def _target(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def _identity(path: PathLike) -> tuple[int, int] | None:
    """What all the names and links of one regular file share."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino


@contextmanager
def _errors_named(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
