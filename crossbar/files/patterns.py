"""The one way that patterns, probes, targets, conductances and voltages are read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Literal

import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, array_entries, numbers
from crossbar.files.disk import MAX_VALUES, PathLike, read_text, split_entry
from crossbar.files.folders import labelled_files
from crossbar.files.glyphs import ON_SPACES, glyphs_in, style_of
from crossbar.files.images import is_images, read_images
from crossbar.files.layout import AmbiguousError, TableLayout
from crossbar.files.rows import SAMPLE, Row, is_comment, lines, separator_of, text_rows
from crossbar.files.sheets import WORKBOOKS, has_numbers, read_sheet
from crossbar.files.tables import AS_BITS, labels_of, table_of
from crossbar.networks.patterns import Patterns, as_patterns
from crossbar.numeric import Floats

BY_THE_RULES = TableLayout()
"""The layout that overrides none of the rules."""
_NOT_PATTERNS = ("readme", "licen", "thumbs.db", "desktop.ini")
_NOT_READ = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "save it as .xlsx or CSV"),
    **dict.fromkeys((".zip", ".gz", ".tar", ".7z"), "unpack it first"),
    **dict.fromkeys(
        (".pt", ".pth", ".pkl", ".pickle", ".joblib", ".ckpt"),
        "it is a pickle, which can run code; export to ONNX, safetensors or .npz",
    ),
    **dict.fromkeys((".h5", ".hdf5", ".keras", ".pb", ".tflite"), "export it to ONNX or .npz"),
    ".onnx": "make a network of it with 'crossbar import'",
}
"""For each suffix of a file that cannot be read, what to do about it."""


def read_patterns(
    path: PathLike,
    *,
    label: str | int | None = None,
    shape: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    skip: int = 0,
    bits: bool | None = None,
) -> Patterns:
    """One vector a row, from a table, glyphs drawn in text, an array, or a folder of pictures.

    `FILE:NAME` picks one array of an archive, or one sheet of a workbook. The options override
    the rules that docs/files.md lists, and settle a file that fits two readings.

    Args:
        label: the column of labels: its name, its number from 1, `last` or `none`.
        shape: a picture's `WIDTHxHEIGHT`. Shorter rows are joined until they fill one.
        header: whether the first row, after any titles, names the columns.
        index: whether the first column only numbers the rows.
        skip: lines to pass over at the top.
        bits: whether a lone column of words such as 1010 holds bits, and not numbers.

    Example:
        >>> table = crossbar.read_patterns("models/cold-and-hot.csv")
        >>> table.header, table.values[0].tolist()
        (('cold', 'hot'), [1.0, 0.0])
    """
    column = None if label is None else str(label)
    return read_laid_out(path, TableLayout(column, shape, header, index, skip, bits))


def read_laid_out(path: PathLike, layout: TableLayout = BY_THE_RULES) -> Patterns:
    """`read_patterns`, with its options in one piece."""
    file, entry = split_entry(path)
    source = str(path)
    match _kind_of(file, source):
        case "folder" if not is_images(file):
            patterns = _one_to_a_file(file, replace(layout, shape=None))
        case "folder" | "image":
            patterns = read_images(file)
        case "array":
            values = numbers(_one_array(file, entry), source)
            patterns = _array_patterns(values, file, source, layout)
        case "workbook":
            patterns = _sheet_patterns(read_sheet(file, entry, numeric=True), source, layout)
        case "text":
            patterns = parse_text(read_text(file), source, layout)
    return layout.shaped(patterns)


def _kind_of(file: Path, source: str) -> Literal["folder", "image", "array", "workbook", "text"]:
    """Which reader a file needs. A kind of file that has none is refused."""
    suffix = file.suffix.lower()
    if file.is_dir():
        return "folder"
    if is_images(file):
        return "image"
    if suffix in _NOT_READ:
        raise InputError(f"{source}: this kind of file is not read here; {_NOT_READ[suffix]}")
    if suffix in (".npy", *ARCHIVES):
        return "array"
    return "workbook" if suffix in WORKBOOKS else "text"


def _sheet_patterns(rows: list[Row], source: str, layout: TableLayout) -> Patterns:
    """The table in a sheet. A sheet without numbers holds only notes, and counts as empty."""
    return table_of(iter(rows if has_numbers(rows) else []), source, layout)


def parse_text(text: str, source: str, layout: TableLayout = BY_THE_RULES) -> Patterns:
    """The glyphs or the table in a text."""
    if glyphs := glyphs_in(text, source, layout):
        return glyphs
    sample = islice(lines(text), layout.skip, layout.skip + SAMPLE)
    separator = separator_of(text, layout.skip)
    comments = " ".join(takewhile(is_comment, sample))
    return table_of(text_rows(text, separator, source), source, layout, separator, comments)


def read_targets(path: PathLike) -> Patterns | tuple[str, ...]:
    """Targets as `read_patterns` reads them, or class labels from a single column of words.

    A column such as 1000, 1100 holds numbers. It holds bits only if some word starts with 0.

    Example:
        >>> crossbar.read_targets("models/xor-targets.csv").values.tolist()
        [[-1.0], [1.0], [1.0], [-1.0]]
    """
    return targets_laid_out(path, BY_THE_RULES)


def targets_laid_out(path: PathLike, layout: TableLayout) -> Patterns | tuple[str, ...]:
    """`read_targets`, with the options of `read_patterns`."""
    file, entry = split_entry(path)
    source = str(path)
    match _kind_of(file, source):
        case "array":
            array = _one_array(file, entry)
            if labels := _labels_in_array(array):
                return labels
            array = numbers(array, source)
            return layout.shaped(_array_patterns(array, file, source, layout))
        case "workbook":
            rows = read_sheet(file, entry)
            return labels_of(rows) or _target_table(partial(_sheet_patterns, rows, source), layout)
        case "text":
            text = read_text(file)
            labels = _labels_in_text(text, source)
            return labels or _target_table(partial(parse_text, text, source), layout)
        case _:
            return read_laid_out(path, layout)


def _target_table(parse: Callable[[TableLayout], Patterns], layout: TableLayout) -> Patterns:
    """The targets that `parse` gives. Words that all start with 1 are numbers, and not bits."""
    targets = layout.shaped(parse(layout))
    guessed_bits = layout.bits is None and AS_BITS in targets.reading
    if guessed_bits and targets.values[:, 0].all():
        return layout.shaped(parse(replace(layout, bits=False)))
    return targets


def _labels_in_array(array: np.ndarray) -> tuple[str, ...]:
    """The labels, if the array is one row or column of strings."""
    is_vector = array.size == max(array.shape, default=0)
    if array.dtype.kind not in "US" or not is_vector:
        return ()
    return tuple(label.strip() for label in array.ravel().astype(str).tolist())


def _labels_in_text(text: str, source: str) -> tuple[str, ...]:
    """The labels, if those are all that the text holds."""
    if style_of(text):
        return ()
    separator = separator_of(text).replace(" ", ",")  # A label may have spaces in it.
    return labels_of(list(text_rows(text, separator, source)))


def _one_to_a_file(folder: Path, layout: TableLayout) -> Patterns:
    """A pattern from each file in a folder: its one glyph or row, or all of its grid or column."""
    files = labelled_files(folder, lambda file: not file.name.lower().startswith(_NOT_PATTERNS))
    if not files:
        raise InputError(f"{folder}: this folder holds no images, and no other files of patterns")
    grids = _read_grids([file for file, _ in files], folder, layout)
    first_file, _ = files[0]
    for (file, _), grid in zip(files, grids, strict=True):
        if grid.squeeze().shape != grids[0].squeeze().shape:
            raise InputError(
                f"{file}: its {grid.size} values are not laid out as the {grids[0].size} of "
                f"{first_file.name}; make all the files in the folder alike"
            )
    height, width = grids[0].shape
    picture = (height, width) if min(height, width) > 1 else None
    values = np.array([grid.ravel() for grid in grids])
    labels = tuple(label for _, label in files)
    return Patterns(values, labels, picture, str(folder), reading="one to a file")


def _read_grids(files: list[Path], folder: Path, layout: TableLayout) -> list[Floats]:
    """The values in each file, (height, width)."""
    layout = replace(layout, header=bool(layout.header), index=False)
    grids: list[Floats] = []
    all_on_spaces = True
    total = 0
    for file in files:
        part = read_laid_out(file, layout)
        if part.picture and len(part) > 1:
            raise InputError(f"{file}: it holds {len(part)} glyphs; in a folder, each has one")
        grids.append(part.values.reshape(part.picture or part.values.shape))
        all_on_spaces &= ON_SPACES in part.reading
        total += part.values.size
        if total > MAX_VALUES:
            raise InputError(f"{folder}: over {MAX_VALUES} values in all; split it into parts")
    if not all_on_spaces:
        return grids
    # The lines of a glyph on spaces end at its last ink, so the narrow glyphs are filled out.
    width = max(grid.shape[1] for grid in grids)
    return [
        np.pad(grid, [(0, 0), (0, width - grid.shape[1])], constant_values=-1) for grid in grids
    ]


def _one_array(file: Path, entry: str) -> np.ndarray:
    """The array called `entry`, or else the only one in the file."""
    entries = array_entries(file, entry)
    if not entries:
        raise InputError(f"{file}: it holds no array")
    if len(entries) > 1:
        names = list(entries)[:10]
        raise InputError(
            f"{file}: it holds the arrays {', '.join(names)}; name one, as {file}:{names[0]}"
        )
    (read,) = entries.values()
    return np.asarray(read())


def _pictures_first(values: Floats, source: str, layout: TableLayout) -> Floats:
    """MATLAB stacks pictures along the last axis, but arrays from NumPy have them on the first."""
    if values.ndim < 3:
        return values
    picture = layout.picture or (len(values), len(values))
    if values.ndim == 3 and values.shape[:2] == picture:
        return np.moveaxis(values, -1, 0)
    if values.ndim == 3 and values.shape[1:] == layout.picture:
        return values
    remedy = "save a matrix with one pattern a row"
    if values.ndim == 3:
        first, middle, last = values.shape
        remedy = (
            f"give --shape {middle}x{first} for {last} pictures, or --shape {last}x{middle} "
            f"for {first}"
        )
    raise AmbiguousError(
        f"{source}: in shape {values.shape}, the first axis or the last may count the pictures; "
        + remedy
    )


def _array_patterns(values: Floats, file: Path, source: str, layout: TableLayout) -> Patterns:
    """An array's patterns. It has labels only if the layout names their column."""
    if file.suffix.lower() == ".mat":
        values = _pictures_first(values, source, layout)
    patterns = as_patterns(values, source)
    column = layout.label_column([""] * patterns.size, source) if layout.label else None
    if column is None:
        return patterns
    labels = tuple(f"{value:.15g}" for value in patterns.values[:, column])
    values = np.delete(patterns.values, column, axis=1)
    return Patterns(values, labels, source=source, reading=f"labels from column {column + 1}")
