"""Binary files of named arrays: NumPy, MATLAB and safetensors. Nothing is ever unpickled."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from math import prod
from pathlib import Path
from typing import IO, Any
from warnings import catch_warnings
from zipfile import ZipFile

import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.io.disk import MAX_VALUES, read_bytes
from crossbar.numeric import Floats

ARCHIVES = (".npz", ".mat", ".safetensors")

Entries = Mapping[str, Callable[[], Any]]
"""For the name of each array in a file, the function that reads it."""


def drawn_arrays(path: Path, entry: str = "") -> dict[str, Floats]:
    """Every array of numbers in the file, or the one called `entry`."""
    arrays = {}
    total = 0
    for name, read in array_entries(path, entry).items():
        arrays[name] = numbers(read(), f"{path}:{name}")
        total += arrays[name].size
        _check_count(total, path)
    return arrays


def array_entries(path: Path, entry: str = "") -> Entries:
    """What the file holds, or only `entry`. An array is unpacked only when it is asked for."""
    data = read_bytes(path)
    kind, reader = {
        ".npy": ("NumPy array", _npy_entries),
        ".npz": ("NumPy archive", _npz_entries),
        ".mat": ("MATLAB file", _mat_entries),
        ".safetensors": ("safetensors file", _safetensors_entries),
    }[path.suffix.lower()]

    def guarded(read: Callable[[], Any]) -> Any:
        with damaged(path, kind):
            return read()

    entries = guarded(lambda: reader(data, path))
    if entry and entry not in entries:
        raise InputError(f"{path}: {unknown('array', entry, entries)}")
    names = [entry] if entry else list(entries)
    return {name: partial(guarded, entries[name]) for name in names}


def numbers(array: np.ndarray, source: str) -> Floats:
    """The array as floats, refused with the place of the first value that is not finite."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{source}: it holds {array.dtype.name}, not real numbers")
    with np.errstate(all="ignore"):
        values = array.astype(float)
    if values.size and not np.isfinite(values).all():
        table = values.reshape(len(values) if values.ndim > 1 else 1, -1)
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise InputError(
            f"{source}, row {row + 1}, column {column + 1}: {table[row, column]} is not a "
            "finite number"
        )
    return values


@contextmanager
def damaged(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library's parser raises, or warns of, into one clear error."""
    try:
        with catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:100] or type(error).__name__
        raise InputError(f"{path}: not a {kind}, or a damaged one: {reason}") from None


def _check_count(count: int, path: Path) -> None:
    if count > MAX_VALUES:
        raise InputError(f"{path}: it holds over {MAX_VALUES} values; split it into parts")


def _read_npy(file: IO[bytes], path: Path) -> np.ndarray:
    """The array in a `.npy` file. Its header is checked before any memory is allocated."""
    npy = np.lib.format
    if npy.read_magic(file) == (1, 0):
        shape, _, dtype = npy.read_array_header_1_0(file)
    else:
        shape, _, dtype = npy.read_array_header_2_0(file)
    if dtype.hasobject:
        raise InputError(f"{path}: it holds pickled objects, which are never loaded; save numbers")
    floats_per_item = max(dtype.itemsize // 8, 1)  # A long string counts as several values.
    _check_count(prod(shape) * floats_per_item, path)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _npy_entries(data: bytes, path: Path) -> Entries:
    return {"": lambda: _read_npy(BytesIO(data), path)}


def _npz_entries(data: bytes, path: Path) -> Entries:
    archive = ZipFile(BytesIO(data))
    if "network.npy" in archive.namelist():
        raise InputError(f"{path}: this is a saved network, where patterns are needed")

    def reader(name: str) -> Callable[[], np.ndarray]:
        return lambda: _read_npy(archive.open(name), path)

    return {name.removesuffix(".npy"): reader(name) for name in archive.namelist()}


def _mat_entries(data: bytes, path: Path) -> Entries:
    from scipy.io import loadmat, matlab, whosmat
    from scipy.sparse import issparse

    major_version, _ = matlab.matfile_version(BytesIO(data))
    if major_version == 2:
        raise InputError(f"{path}: MATLAB's -v7.3 files are not read; save it with -v7")

    def reader(name: str, shape: tuple[int, ...], kind: str) -> Callable[[], np.ndarray]:
        def read() -> np.ndarray:
            _check_count(prod(shape), path)
            if kind in ("cell", "struct", "object", "function", "opaque", "unknown"):
                raise InputError(f"{path}:{name} is a {kind}; save each matrix as a variable")
            array = loadmat(BytesIO(data), variable_names=[name])[name]
            return array.toarray() if issparse(array) else array

        return read

    return {name: reader(name, shape, kind) for name, shape, kind in whosmat(BytesIO(data))}


def _safetensors_entries(data: bytes, path: Path) -> Entries:
    from safetensors import deserialize

    tensors = dict(deserialize(data))  # type: ignore[no-untyped-call]
    return {name: partial(_read_safetensor, tensors[name], path) for name in sorted(tensors)}


def _read_safetensor(tensor: dict[str, Any], path: Path) -> np.ndarray:
    _check_count(prod(tensor["shape"]), path)
    kind = tensor["dtype"]
    if kind == "BF16":  # It is the upper half of a float32, which NumPy has no type for.
        flat = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
    elif kind == "BOOL":
        flat = np.frombuffer(tensor["data"], bool)
    else:  # A name such as F32 or U8 counts bits, where NumPy's f4 and u1 count bytes.
        byte_count = int(kind[1:]) // 8
        flat = np.frombuffer(tensor["data"], f"<{kind[0].lower()}{byte_count}")
    return flat.reshape(tensor["shape"])
