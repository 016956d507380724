"""Reading a file as two-level pictures with labels.

The library's readers take any numbers, so they cannot tell a column of digits from data. The page
wants two levels, and that tells more: what cannot be a pixel is a label.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, array_entries
from crossbar.files.disk import split_entry
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.scans import read_examples
from crossbar.lab.examples import MAX_PIXELS, require_within_limits
from crossbar.lab.widths import has_a_value_too_many, needs_every_value
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

_TARGET_NAMES = ("y", "target", "output", "digit")
_MOST_SLIPS = 0.02
"""The share of the pixels that may be mistyped, and the labels beside them still be found."""
_FEW_SLIPS = 3
"""So many values in a column that are no pixels may be mistyped ones. The pictures then decide."""
_COPY_NUMBER = re.compile(r" ?\(\d+\)$")
_SERIAL_NUMBER = re.compile(r"[ _-]\d+$")
_SCIENTIFIC = re.compile(r"-?\d\.\d+e[-+]\d+")


def read_labelled(path: Path, layout: TableLayout, entry: str) -> Patterns:
    """Patterns of ±1 within the workbench's limits; `entry` may name a sheet or an array."""
    if path.suffix.lower() in ARCHIVES:
        patterns = _from_archive(path, layout, entry)
    else:
        patterns = _from_file(_with_entry(path, entry), layout)
    require_within_limits(patterns)
    if path.is_dir():
        patterns = _naming_lookalikes(patterns if layout.label else _without_numbers(patterns))
    # NumPy's savetxt writes the label 7 as 7.000000000000000000e+00.
    labels = [f"{float(x):.15g}" if _SCIENTIFIC.fullmatch(x) else x for x in patterns.labels]
    return replace(_on_two_levels(patterns), labels=tuple(labels))


def _with_entry(file: Path, entry: str) -> str:
    """`FILE:NAME`, if this kind of file has entries."""
    _, known = split_entry(f"{file}:{entry}")
    return f"{file}:{entry}" if known else str(file)


def _from_archive(file: Path, layout: TableLayout, entry: str) -> Patterns:
    """The labels may be an array too: the one that is named, or a vector beside one other."""
    arrays = array_entries(file)
    label = layout.label
    if label is None and len(arrays) == 2:
        vectors = [name for name, read in arrays.items() if _is_a_column(read())]
        label = vectors[0] if len(vectors) == 1 and vectors[0] != entry else None
    if label is None or label not in arrays:
        return _from_file(_with_entry(file, entry), layout)
    others = [name for name in arrays if name != label]
    pictures = entry or (others[0] if len(others) == 1 else "")
    patterns = read_examples(_with_entry(file, pictures), MAX_PIXELS, replace(layout, label=None))
    labels = np.ravel(arrays[label]())
    if len(labels) != len(patterns):
        raise InputError(f"{patterns.source}: {label} has not one label for each of its pictures")
    names = tuple(np.char.strip(labels.astype(str)).tolist())
    return replace(patterns, labels=names, reading=f"labels from the array {label}")


def _is_a_column(array: np.ndarray) -> bool:
    return array.ndim > 0 and array.shape[0] == np.prod(array.shape)


def _from_file(path: str, layout: TableLayout) -> Patterns:
    try:
        return _from_table(path, layout)
    except AmbiguousError as doubt:
        if layout.index is not None:
            raise
        # A first column of 0, 1, 2 is no pixel. It numbers the rows, or else it labels them.
        try:
            patterns = _from_table(path, replace(layout, index=True))
        except AmbiguousError:
            raise doubt from None
    if patterns.labels or layout.label:
        return patterns
    return read_examples(path, MAX_PIXELS, replace(layout, label="first"))


def _from_table(path: str, layout: TableLayout) -> Patterns:
    def read(label: str | None = layout.label, shape: str | None = layout.shape) -> Patterns:
        return read_examples(path, MAX_PIXELS, replace(layout, label=label, shape=shape))

    if layout.label is not None:
        return read()
    try:
        patterns = read(shape=None)
    except AmbiguousError:  # perhaps only the shape tells its pictures apart
        return read()
    if patterns.labels or patterns.picture or patterns.size < 3:
        return layout.shaped(patterns)
    if column := _label_column(patterns):
        return read(label=column)
    if patterns.places and patterns.places[1][0] == 2 and layout.index is None:
        by_index = read(label="first")  # pandas writes labels there if they are its index
        if not _counts_up(by_index.labels):
            return by_index
    if not layout.shape:
        _refuse_doubtful_column(patterns)
    return layout.shaped(patterns)


def _label_column(patterns: Patterns) -> str | None:
    """The number in the file of a first or last column that cannot be pixels, if there is one."""
    values = patterns.values
    numbers = patterns.places[1] if patterns.places else np.arange(1, patterns.size + 1)
    if patterns.header and patterns.header[-1].lower() in _TARGET_NAMES:
        return str(numbers[-1])
    for end, others in ((0, values[:, 1:]), (-1, values[:, :-1])):
        levels, counts = np.unique(others, return_counts=True)
        commonest = np.argsort(counts)[-2:]
        are_pixels = counts[commonest].sum() >= (1 - _MOST_SLIPS) * others.size
        if are_pixels and len(levels) > 1 and _are_labels(values, end, levels[commonest]):
            return str(numbers[end])
    return None


def _are_labels(values: Floats, end: int, levels: Floats) -> bool:
    """Whether the column `end` holds whole numbers, and not pixels of these two levels."""
    column = values[:, end]
    strays = int(np.sum(~np.isin(column, levels)))
    if not strays or (column != column.round()).any():
        return False
    if strays > _FEW_SLIPS:
        return True
    pixels = np.where(values == levels.max(), 1.0, -1.0)
    return has_a_value_too_many(pixels) if strays == 1 else not needs_every_value(pixels)


def _counts_up(labels: tuple[str, ...]) -> bool:
    return any(labels == tuple(map(str, range(start, start + len(labels)))) for start in (0, 1))


def _refuse_doubtful_column(patterns: Patterns) -> None:
    """Labels of 0 and 1 look like pixels, but leave the pictures with one pixel too many."""
    if patterns.size <= MAX_PIXELS + 1 and has_a_value_too_many(_on_two_levels(patterns).values):
        raise InputError(
            f"{patterns.source}: its rows look like pictures of {patterns.size - 1} pixels and one "
            "value more, which may be a label; give --label as first, last or none"
        )


def _on_two_levels(patterns: Patterns) -> Patterns:
    """As ±1. Of any two numbers, such as 0 and 255, the larger is on."""
    levels = np.unique(patterns.values)
    if len(levels) == 2 and not patterns.grey:
        return replace(patterns, values=np.where(patterns.values == levels[1], 1.0, -1.0))
    try:
        return patterns.as_bipolar()
    except InputError as error:
        if patterns.labels:
            raise
        raise InputError(f"{error}; if a column holds labels, give it as --label") from None


def _without_numbers(images: Patterns) -> Patterns:
    """`A` and `A (2)` get one label. So do `A_1` and `A_2`, if every name is numbered so."""
    labels = tuple(_COPY_NUMBER.sub("", name) or name for name in images.labels)
    if labels == images.labels and all(map(_SERIAL_NUMBER.search, labels)):
        labels = tuple(_SERIAL_NUMBER.sub("", name) or name for name in labels)
    if not 1 < len(set(labels)) < len(labels):
        return images
    reading = f"{images.reading}, labelled by their names without the numbers"
    return replace(images, labels=labels, reading=reading)


def _naming_lookalikes(images: Patterns) -> Patterns:
    """Cropping and stretching suits characters, but makes the same block of any two bars."""
    if images.grey:  # they have kept their size
        return images
    first_label: dict[bytes, str] = {}
    for pixels, label in zip(images.values, images.labels, strict=True):
        other = first_label.setdefault(pixels.tobytes(), label)
        if other != label:
            reading = (
                f"{images.reading}. Cropped to their ink and stretched, {other} and {label} are "
                f"the same picture; images of up to {MAX_PIXELS} pixels are kept as they are"
            )
            return replace(images, reading=reading)
    return images
