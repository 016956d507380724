"""The files that the manual's tutorials use, which a wheel carries with it."""

from pathlib import Path
from typing import NamedTuple

from crossbar.io.outputs import Output, ProtectedError, Writer

FOLDERS = ("models", "circuits", "examples")
_PACKAGE = Path(__file__).parents[1]


class Copied(NamedTuple):
    """The files that were written, and the user's own that were kept in their place."""

    written: list[Path]
    kept: list[Path]


def copy_gallery(folder: Path, writer: Writer) -> Copied:
    """Copy the `FOLDERS` into `folder`, except for the files that `writer` must not replace."""
    copied = Copied([], [])
    for name, source in _gallery_files().items():
        target = folder / name
        contents = source.read_bytes()
        if target.is_file() and target.read_bytes() == contents:
            continue
        try:
            writer.write(Output(target, contents, "examples"))
            copied.written.append(target)
        except ProtectedError:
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
        if path.is_file() and path.parent.name != "__pycache__" and not path.name.startswith(".")
    }
