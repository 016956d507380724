"""Saving the user's files for a moment, and making examples of them."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from werkzeug.datastructures import FileStorage

from crossbar.errors import InputError
from crossbar.io.images import IMAGES
from crossbar.io.layout import TableLayout
from crossbar.lab.examples import ExampleSet
from crossbar.lab.labelling import read_labelled
from crossbar.lab.messages import in_page_words
from crossbar.lab.widths import likeliest_width, possible_widths

_NAME_BYTES_LIMIT = 200


def uploaded(files: list[FileStorage], layout: TableLayout, entry: str) -> dict[str, Any]:
    """One file of any kind, or several images, whose names become labels and nothing else.

    Args:
        entry: the sheet or the array to read, if the file has several.

    Returns:
        The fields of `ExampleSet`, their `name`, the `reading` in words, and the `widths` that the
        user may choose from, if the file does not say.
    """
    names = _safe_names(files)
    several = len(names) > 1
    name = f"{len(names)} images" if several else names[0]
    with TemporaryDirectory(prefix="crossbar-") as folder:
        for file, file_name in zip(files, names, strict=True):
            file.save(Path(folder, file_name))
        path = Path(folder) if several else Path(folder, name)
        try:
            patterns = read_labelled(path, layout, entry)
        except InputError as error:
            # The temporary folder means nothing to the user.
            message = in_page_words(error).replace(f"{folder}/", "").replace(folder, "the images")
            raise InputError(message) from None
    widths = []
    if not patterns.picture:
        widths = possible_widths(patterns.size)
        width = likeliest_width(patterns.values)
        patterns = replace(patterns, picture=(patterns.size // width, width))
    reading = patterns.reading if patterns.labels else f"{patterns.reading}, no labels"
    description = {"name": name, "reading": reading.removeprefix(", "), "widths": widths}
    return ExampleSet.of(patterns).model_dump() | description


def _safe_names(files: list[FileStorage]) -> list[str]:
    """The files' names without folders or leading dots, so that they can be saved side by side."""
    paths = [Path((file.filename or "").replace("\\", "/")) for file in files]
    names = [path.name.lstrip(".") for path in paths]
    if not names or not all(map(_is_ordinary, names)):
        raise InputError("choose a file with an ordinary name")
    if len(names) > 1 and not all(name.lower().endswith(IMAGES) for name in names):
        raise InputError("choose one file of examples, or several images")
    if len({name.lower() for name in names}) < len(names):
        raise InputError("two of the images have the same name")
    return names


def _is_ordinary(name: str) -> bool:
    return 0 < len(name.encode()) < _NAME_BYTES_LIMIT and name.isprintable()
