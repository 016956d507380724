"""`crossbar examples`."""

from pathlib import Path

from crossbar.cli.gallery import FOLDERS, copy_gallery
from crossbar.cli.options import Json, Overwrite
from crossbar.cli.output import print_json
from crossbar.io.outputs import Writer


def command(folder: Path = Path(), /, *, overwrite: Overwrite = False, json: Json = False) -> None:
    """Copy the files that the tutorials use: models/, circuits/ and examples/.

    Args:
        folder: Where to put them. A file of your own, or one that you have changed, is kept.
    """
    written, kept = copy_gallery(folder, Writer(overwrite))
    if json:
        print_json({"written": list(map(str, written)), "kept": list(map(str, kept))})
        return
    places = ", ".join(f"{folder / name}/" for name in FOLDERS)
    print(f"Copied the examples to {places}" if written else f"The examples are in {places}")
    for path in kept:
        print(f"Kept your {path}, which differs from the tutorials' own.")
