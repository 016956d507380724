"""A folder with one pattern to a file, and perhaps a subfolder for each class."""

from collections.abc import Callable
from pathlib import Path

from crossbar.errors import InputError
from crossbar.files.disk import naturally

MAX_FILES = 200_000


def labelled_files(folder: Path, wanted: Callable[[Path], bool]) -> list[tuple[Path, str]]:
    """Each wanted file with its label: the name of its subfolder, or else its own."""
    found: list[tuple[Path, str]] = []
    for each in _listed(folder):
        for file in _listed(each) if each.is_dir() else [each]:
            if file.is_dir():
                raise InputError(f"{file}: patterns go in the folder, or in one subfolder a class")
            if wanted(file):
                found.append((file, each.stem if file == each else each.name))
        if len(found) > MAX_FILES:
            raise InputError(f"{folder}: over {MAX_FILES} files; save them as one .npy array")
    return found


def _listed(folder: Path) -> list[Path]:
    try:
        shown = [each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return sorted(shown, key=lambda each: naturally(each.name))
