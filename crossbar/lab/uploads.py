"""Examples from the user's files.

The page wants two-level pictures. That tells more than a table alone does: which column of
numbers holds the labels, and how wide the pictures are.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from werkzeug.datastructures import FileStorage

from crossbar.errors import InputError
from crossbar.files.disk import split_entry
from crossbar.files.images import IMAGES
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.scans import read_examples
from crossbar.lab.examples import MAX_PIXELS, ExampleSet, require_within_limits
from crossbar.lab.widths import has_a_value_too_many, likeliest_width, possible_widths
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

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
        path = folder if several else _with_entry(Path(folder, name), entry)
        try:
            patterns = _read(path, layout)
            require_within_limits(patterns)
            pixels = patterns.bipolar()
        except InputError as error:
            # The temporary folder means nothing to the user.
            message = str(error).replace(f"{folder}/", "").replace(folder, "the images")
            raise InputError(message) from None
    widths = []
    if not patterns.picture:
        widths = possible_widths(patterns.size)
        width = likeliest_width(pixels)
        patterns = replace(patterns, picture=(patterns.size // width, width))
    reading = patterns.reading if patterns.labels else f"{patterns.reading}, no labels"
    description = {"name": name, "reading": reading.removeprefix(", "), "widths": widths}
    return ExampleSet.of(patterns).model_dump() | description


def _with_entry(file: Path, entry: str) -> str:
    """`FILE:NAME`, if this kind of file has entries."""
    _, known = split_entry(f"{file}:{entry}")
    return f"{file}:{entry}" if known else str(file)


def _read(path: str, layout: TableLayout) -> Patterns:
    try:
        return _labelled(path, layout)
    except AmbiguousError:
        if layout.index is not None:
            raise
    # A first column of 0, 1, 2 is no pixel. It numbers the rows, or else it labels them.
    try:
        patterns = _labelled(path, replace(layout, index=True))
    except InputError:
        return _labelled(path, layout)
    if patterns.labels or layout.label:
        return patterns
    return read_examples(path, MAX_PIXELS, replace(layout, label="first"))


def _labelled(path: str, layout: TableLayout) -> Patterns:
    """The file's patterns, with the labels from a column of numbers that cannot be pixels."""
    if layout.label is not None:
        return read_examples(path, MAX_PIXELS, layout)
    try:
        patterns = read_examples(path, MAX_PIXELS, replace(layout, shape=None))
    except AmbiguousError:  # only the shape tells its pictures apart
        return read_examples(path, MAX_PIXELS, layout)
    if patterns.labels or patterns.picture or patterns.size < 3:
        return layout.shaped(patterns)
    values = patterns.values
    if _has_two_levels(values):
        if not layout.shape:
            _refuse_doubtful_column(patterns)
        return layout.shaped(patterns)
    for end, rest, column in (("first", np.s_[1:], 0), ("last", np.s_[:-1], -1)):
        if _has_two_levels(values[:, rest]) and _could_be_labels(values[:, column]):
            return read_examples(path, MAX_PIXELS, replace(layout, label=end))
    return layout.shaped(patterns)


def _has_two_levels(values: Floats) -> bool:
    return Patterns(values).coding().two_level


def _could_be_labels(column: Floats) -> bool:
    """Whether it holds whole numbers, and is not a column of pixels with one slip in it."""
    strays = ~np.isin(column, (-1, 0, 1))
    has_one_slip = strays.sum() == 1 and len(np.unique(column)) < len(column) / 2
    return bool((column == column.round()).all()) and not has_one_slip


def _refuse_doubtful_column(patterns: Patterns) -> None:
    """Labels of 0 and 1 look like pixels, but leave the pictures with one pixel too many."""
    if patterns.size <= MAX_PIXELS + 1 and has_a_value_too_many(patterns.bipolar()):
        raise InputError(
            f"{patterns.source}: its rows look like pictures of {patterns.size - 1} pixels and one "
            "value more, which may be a label; give --label as first, last or none"
        )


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
