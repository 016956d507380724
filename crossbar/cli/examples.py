"""`crossbar examples`."""

from pathlib import Path

from crossbar.cli.options import Json
from crossbar.cli.output import print_json
from crossbar.files.gallery import FOLDERS, copy_gallery


def command(folder: Path = Path(), /, *, json: Json = False) -> None:
    """Copy the files that the tutorials use: models/, circuits/ and examples/.

    Args:
        folder: Where to put them. A file that is there already is never replaced.
    """
    written, kept = copy_gallery(folder)
    if json:
        print_json({"written": list(map(str, written)), "kept": list(map(str, kept))})
        return
    places = ", ".join(f"{folder / name}/" for name in FOLDERS)
    print(f"Copied the examples to {places}" if written else f"The examples are in {places}")
    for path in kept:
        print(f"Kept your {path}, which differs from the tutorials' own.")
