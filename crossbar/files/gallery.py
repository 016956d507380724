"""The files that the manual's tutorials use, which a wheel carries with it."""

from pathlib import Path
from typing import NamedTuple

from crossbar.files.disk import require_folder, write_bytes

FOLDERS = ("models", "circuits", "examples")
_PACKAGE = Path(__file__).parents[1]


class Copied(NamedTuple):
    """The files that were written, and those of the same name that were there and differ."""

    written: list[Path]
    kept: list[Path]


def copy_gallery(folder: Path) -> Copied:
    """Copy the `FOLDERS` into `folder`. No file that is there already is replaced."""
    require_folder(folder)
    copied = Copied([], [])
    for name, source in _gallery_files().items():
        target = folder / name
        if not target.exists():
            write_bytes(target, source.read_bytes())
            copied.written.append(target)
        elif not target.is_file() or target.read_bytes() != source.read_bytes():
            copied.kept.append(target)
    return copied


def _gallery_files() -> dict[Path, Path]:
    """Each file, by its path from the top of the gallery."""
    # The build puts the folders into a wheel's package; in a clone they lie beside it.
    in_a_wheel = _PACKAGE / "gallery"
    top = in_a_wheel if in_a_wheel.is_dir() else _PACKAGE.parent
    paths = sorted(path for name in FOLDERS for path in (top / name).rglob("*"))
    return {
        path.relative_to(top): path
        for path in paths
        if path.is_file() and path.parent.name != "__pycache__"
    }
