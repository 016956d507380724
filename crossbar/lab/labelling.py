"""Reading a file as two-level pictures with labels.

The library's readers take any numbers, so they cannot tell a column of digits from data. The page
wants two levels, and that tells more: what cannot be a pixel is a label.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossbar.errors import Advice, InputError, Phrase
from crossbar.io.arrays import ARCHIVES, array_entries
from crossbar.io.disk import split_entry
from crossbar.io.heading import LABEL_NAMES
from crossbar.io.images import is_images
from crossbar.io.layout import TableLayout
from crossbar.io.rows import counts_up, has_fractions
from crossbar.io.tables import Table
from crossbar.lab.examples import MAX_PIXELS, require_within_limits
from crossbar.lab.widths import has_a_value_too_many
from crossbar.networks.files.patterns import as_laid_out, as_table, contents_of
from crossbar.networks.files.scans import read_examples
from crossbar.networks.patterns import Patterns
from crossbar.numeric import Floats

_TARGET_NAMES = ("y", "target", "output", "digit")
_MOST_SLIPS = 0.02
"""The share of the pixels that may be mistyped, and the labels beside them still be found."""
_FEW_SLIPS = 3
"""So many values in a column that are no pixels may be mistyped ones."""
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
    if is_images(path) or layout.label is not None:
        return read_examples(path, MAX_PIXELS, layout)
    contents = contents_of(path, layout)
    if isinstance(contents, Table) or not (contents.labels or contents.picture):
        layout = _with_labels_found(as_table(contents), layout)
    patterns = as_laid_out(contents, layout)
    if not (patterns.labels or patterns.picture) and patterns.size <= MAX_PIXELS + 1:
        pixels = _on_two_levels(patterns).values
        # Labels of 0 and 1 look like pixels, but leave the pictures with one pixel too many.
        if np.ptp(pixels[:, [0, -1]], axis=0).any() and has_a_value_too_many(pixels):
            raise InputError(
                f"{patterns.source}: its rows may be pictures of {patterns.size - 1} pixels and a ",
                Phrase("label; give {label} as first, last or none"),
            )
    return patterns


def _with_labels_found(table: Table, layout: TableLayout) -> TableLayout:
    """The layout with a first or last column as the labels, if it has numbers but no pixels."""
    first, last = table.columns[0], table.columns[-1]
    if len(table.columns) < 3 or any(x.name.lower() in LABEL_NAMES for x in table.columns):
        return layout
    if last.name.lower() in _TARGET_NAMES:
        return replace(layout, label="last")
    levels, counts = np.unique(table.values[:, 1:-1], return_counts=True)
    commonest = np.argsort(counts)[-2:]
    if len(levels) < 2 or counts[commonest].sum() < (1 - _MOST_SLIPS) * counts.sum():
        return layout
    is_counted = len(first.values) > 2 and counts_up(first.words)
    values = table.values[:, 1:] if is_counted else table.values
    if not last.has_numbers or _holds_labels(values, -1, levels[commonest]):
        return replace(
            layout, label="last", index=is_counted if layout.index is None else layout.index
        )
    # pandas heads its index with an empty cell, and that is the labels unless it counts the rows.
    if table.has_header and not first.name:
        return layout if counts_up(first.words) else replace(layout, label="first")
    return (
        replace(layout, label="first")
        if _holds_labels(table.values, 0, levels[commonest])
        else layout
    )


def _holds_labels(values: Floats, end: int, levels: Floats) -> bool:
    """Whether the column `end` has class numbers, and not pixels of two `levels` with a slip."""
    column = values[:, end]
    strays = np.sum(~np.isin(column, levels))
    if not strays or not np.isfinite(column).all() or has_fractions(column):
        return False
    are_consecutive = np.ptp(column) < len(set(column))
    return bool(
        strays > _FEW_SLIPS or are_consecutive or has_a_value_too_many(values == levels.max())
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
        advice = Advice("; if a column holds labels, give it as {label}")
        raise InputError(*error.args, advice) from None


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
