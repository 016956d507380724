"""The one way that patterns, probes, targets, conductances and voltages are read."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from crossbar.errors import Advice, InputError, Phrase
from crossbar.io.arrays import ARCHIVES, array_entries, numbers
from crossbar.io.disk import MAX_VALUES, PathLike, read_text, split_entry
from crossbar.io.folders import labelled_files
from crossbar.io.images import is_images, read_images
from crossbar.io.layout import AmbiguousError, TableLayout, without_options
from crossbar.io.rows import separator_of, text_rows
from crossbar.io.sheets import WORKBOOKS, as_text, read_sheet
from crossbar.io.tables import Table, table_of
from crossbar.networks.files.glyphs import ON_SPACES, glyphs_in, style_of
from crossbar.networks.files.pattern_tables import (
    AS_BITS,
    labels_of,
    patterns_of,
    with_signs_as_numbers,
)
from crossbar.networks.patterns import Patterns, as_patterns
from crossbar.numeric import Floats

BY_THE_RULES = TableLayout()
"""The layout that overrides none of the rules."""
_ENDS_IN_SIGNS = re.compile(r"[-+][ \t,;|]*[-+][\s,;]*$")
_NOT_PATTERNS = ("readme", "licen", "thumbs.db", "desktop.ini")
_NOT_READ = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "; save it as .xlsx or CSV"),
    **dict.fromkeys((".zip", ".gz", ".tar", ".7z"), "; unpack it first"),
    **dict.fromkeys(
        (".pt", ".pth", ".pkl", ".pickle", ".joblib", ".ckpt"),
        "; it is a pickle, which can run code; export to ONNX, safetensors or .npz",
    ),
    **dict.fromkeys((".h5", ".hdf5", ".keras", ".pb", ".tflite"), "; export it to ONNX or .npz"),
    ".onnx": Advice("; make a network of it with {import_onnx}"),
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
    return as_laid_out(contents_of(path, layout), layout)


def as_laid_out(contents: Table | Patterns, layout: TableLayout) -> Patterns:
    """The patterns in what `contents_of` found."""
    if isinstance(contents, Patterns) and layout.label not in (None, "name"):
        if layout.label == "none":
            contents = replace(contents, labels=())
        elif contents.picture:
            raise InputError(
                Phrase("{}: pictures have no column for {label}; leave it out", contents.source)
            )
        else:
            contents = as_table(contents)
    if isinstance(contents, Table):
        contents = patterns_of(contents, layout)
    return shaped(contents, layout.picture)


def shaped(patterns: Patterns, picture: tuple[int, int] | None) -> Patterns:
    """`patterns` as pictures of this (height, width), if one is given."""
    if not picture or patterns.picture == picture:
        return patterns
    height, width = picture
    if patterns.size == height * width and not patterns.picture:
        return replace(patterns, picture=picture)
    rows_per_picture = height * width // patterns.size
    joinable = patterns.size in (1, width) and not (patterns.picture or patterns.labels)
    if not joinable or len(patterns) % rows_per_picture:
        raise InputError(
            f"{patterns.source}: {len(patterns)} rows of {patterns.size} values are not "
            f"pictures {width} wide and {height} high"
        )
    values = patterns.values.reshape(-1, height * width)
    return Patterns(values, (), picture, patterns.source, reading=patterns.reading)


def read_table(path: PathLike, layout: TableLayout) -> Table:
    """The columns of any file, with no roles."""
    return as_table(contents_of(path, replace(layout, bits=False)))


def as_table(contents: Table | Patterns) -> Table:
    if isinstance(contents, Table):
        return contents
    return Table.of_numbers(contents.values, contents.source)


def contents_of(path: PathLike, layout: TableLayout) -> Table | Patterns:
    """A file's table; or its pictures, glyphs or array, which need no roles."""
    file, entry = split_entry(path)
    source = str(path)
    kind = _kind_of(file, source)
    if layout.skip and (kind == "array" or is_images(file)):
        raise InputError(
            Phrase("{}: it has no lines for {skip} to pass over; leave that out", source)
        )
    match kind:
        case "folder" if not is_images(file):
            return _one_to_a_file(file, replace(layout, shape=None))
        case "folder" | "image":
            images, labels = read_images(file)
            pictures = as_patterns(images, source)
            return replace(pictures, labels=labels, grey=True, reading="grey images")
        case "array":
            values = numbers(_one_array(file, entry), source)
            is_matlab = file.suffix.lower() == ".mat"
            return as_patterns(
                _pictures_first(values, source, layout) if is_matlab else values, source
            )
        case "workbook":
            rows = read_sheet(file, entry, numeric=True)
            return glyphs_in(as_text(rows), source, layout) or table_of(rows, source, layout)
        case "text":
            return _in_text(read_text(file), source, layout)


def _in_text(text: str, source: str, layout: TableLayout) -> Table | Patterns:
    if glyphs := glyphs_in(text, source, layout):
        return glyphs
    separator = separator_of(text, layout.skip)
    rows = text_rows(text, separator, source)
    if _ENDS_IN_SIGNS.search(text[-100:]):
        rows = with_signs_as_numbers(rows)
    return table_of(rows, source, layout, separator)


def _kind_of(file: Path, source: str) -> Literal["folder", "image", "array", "workbook", "text"]:
    """Which reader a file needs. A kind of file that has none is refused."""
    suffix = file.suffix.lower()
    if file.is_dir():
        return "folder"
    if is_images(file):
        return "image"
    if suffix in _NOT_READ:
        raise InputError(f"{source}: this kind of file is not read here", _NOT_READ[suffix])
    if suffix in (".npy", *ARCHIVES):
        return "array"
    return "workbook" if suffix in WORKBOOKS else "text"


@without_options()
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
    if labels := _class_labels(path):
        return labels
    targets = read_laid_out(path, layout)
    # Words that all start with 1 are numbers, and not bits.
    if layout.bits is None and AS_BITS in targets.reading and targets.values[:, 0].all():
        return read_laid_out(path, replace(layout, bits=False))
    return targets


def _class_labels(path: PathLike) -> tuple[str, ...]:
    """The labels, if those are all that a file holds."""
    file, entry = split_entry(path)
    match _kind_of(file, str(path)):
        case "array":
            array = _one_array(file, entry)
            if array.dtype.kind in "US" and array.size == max(array.shape, default=0):
                return tuple(label.strip() for label in array.ravel().astype(str).tolist())
        case "workbook":
            return labels_of(read_sheet(file, entry))
        case "text" if not style_of(text := read_text(file)):
            separator = separator_of(text).replace(" ", ",")  # A label may have spaces in it.
            return labels_of(text_rows(text, separator, str(path)))
    return ()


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
            f"{file}: it holds the arrays {', '.join(names)}; ",
            Phrase("name one, as {entry}", entry=f"{file}:{names[0]}"),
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
    problem = (
        f"{source}: in shape {values.shape}, the first axis or the last may count the pictures; "
        "save a matrix with one pattern a row"
    )
    if values.ndim > 3:
        raise InputError(problem)
    first, middle, last = values.shape
    raise AmbiguousError(
        problem,
        Advice("; or give {shape} for {} pictures", last, shape=f"{middle}x{first}"),
        Advice(" or {shape} for {}", first, shape=f"{last}x{middle}"),
    )
