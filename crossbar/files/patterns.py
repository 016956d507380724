"""The one way that patterns, probes, targets, conductances and voltages are read."""

from pathlib import Path

import numpy as np

from crossbar.errors import InputError
from crossbar.files.arrays import ARCHIVES, array_entries, numbers
from crossbar.files.disk import PathLike, read_text, split_entry
from crossbar.files.glyphs import looks_like_glyphs, parse_glyphs
from crossbar.files.images import is_images, read_images
from crossbar.files.rows import label_rows
from crossbar.files.sheets import WORKBOOKS, read_sheet
from crossbar.files.tables import labels_of, parse_table, table_of
from crossbar.networks.patterns import Patterns, as_patterns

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


def read_patterns(path: PathLike, *, bits: bool = True) -> Patterns:
    """One vector a row, from a table, glyphs drawn in text, an array, or a folder of images.

    `FILE:NAME` picks one array of an archive, or one sheet of a workbook.

    Args:
        bits: a single column of words such as 0110 holds bits. Not so for ohms.
    """
    patterns = _read(path, False, bits)
    assert isinstance(patterns, Patterns)
    return patterns


def read_targets(path: PathLike) -> Patterns | tuple[str, ...]:
    """Targets as `read_patterns` reads them, or class labels from a single column of words."""
    return _read(path, True, True)


def _read(path: PathLike, labels_too: bool, bits: bool) -> Patterns | tuple[str, ...]:
    (file, entry), source = split_entry(path), str(path)
    suffix = file.suffix.lower()
    if is_images(file):
        return read_images(file)
    if suffix in _NOT_READ:
        raise InputError(f"{path}: this kind of file is not read here; {_NOT_READ[suffix]}")
    if suffix in (".npy", *ARCHIVES):
        array = _one_array(file, entry)
        if labels_too and array.dtype.kind in "US" and array.size == max(array.shape, default=0):
            return tuple(label.strip() for label in array.ravel().astype(str).tolist())
        return _array_patterns(numbers(array, source), source, suffix == ".mat")
    if suffix in WORKBOOKS:
        rows = read_sheet(file, entry, numeric=not labels_too)
        return (labels_too and labels_of(rows)) or table_of(rows, source, bits=bits)
    text = read_text(file)
    if looks_like_glyphs(text):
        return parse_glyphs(text, source)
    return (labels_too and labels_of(label_rows(text))) or parse_table(text, source, bits)


def _one_array(file: Path, entry: str) -> np.ndarray:
    entries = array_entries(file, entry)
    if len(entries) != 1:
        names = list(entries)[:10]
        remedy = f"the arrays {', '.join(names)}; name one, as {file}:{names[0]}" if names else ""
        raise InputError(f"{file}: it holds {remedy or 'no array'}")
    return np.asarray(next(iter(entries.values()))())


def _array_patterns(values: np.ndarray, source: str, matlab: bool) -> Patterns:
    if matlab and values.ndim > 2:
        # MATLAB stacks pictures along the last axis, and arrays from NumPy along the first.
        a, b, c = values.shape[:3]
        if values.ndim > 3 or (a == b) == (b == c):
            raise InputError(
                f"{source}: in shape {values.shape}, the first axis or the last may count the "
                "pictures; save a matrix with one pattern a row"
            )
        values = np.moveaxis(values, -1, 0) if a == b else values
    return as_patterns(values, source)
