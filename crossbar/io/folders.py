"""A folder with one pattern to a file, and perhaps a subfolder for each class."""

from collections.abc import Callable
from pathlib import Path

from crossbar.errors import InputError
from crossbar.io.disk import natural_sort_key

MAX_FILES = 200_000
_HIDDEN = (".", "__MACOSX")


def labelled_files(folder: Path, wanted: Callable[[Path], bool]) -> list[tuple[Path, str]]:
    """Each wanted file with its label: the name of its subfolder, or else its own."""
    found: list[tuple[Path, str]] = []
    for entry in _listed(folder):
        if entry.is_dir():
            files = _listed(entry)
            label = entry.name
        else:
            files = [entry]
            label = entry.stem
        for file in files:
            if file.is_dir():
                raise InputError(f"{file}: patterns go in the folder, or in one subfolder a class")
            if wanted(file):
                found.append((file, label))
        if len(found) > MAX_FILES:
            raise InputError(f"{folder}: over {MAX_FILES} files; save them as one .npy array")
    return found


def _listed(folder: Path) -> list[Path]:
    """The folder's entries in natural order, without the hidden ones."""
    try:
        shown = [entry for entry in folder.iterdir() if not entry.name.startswith(_HIDDEN)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return sorted(shown, key=lambda entry: natural_sort_key(entry.name))
