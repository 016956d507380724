"""Opening users' files."""

import os
import re
from pathlib import Path

from crossbar.errors import InputError

PathLike = str | os.PathLike[str]

MAX_BYTES = 2**31
MAX_TEXT_BYTES = 2**29
MAX_VALUES = 2**28


def split_entry(path: PathLike) -> tuple[Path, str]:
    """The file and the entry that `FILE:NAME` names in an archive or a workbook."""
    found = re.fullmatch(r"(.+?\.(?:npz|mat|safetensors|xls[xm])):(.+)", str(path), re.I)
    if found and not os.path.exists(path):
        return Path(found[1]), found[2]
    return Path(path), ""


def natural_sort_key(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    key = []
    for position, part in enumerate(re.split(r"([0-9]+)", name)):
        if position % 2:  # The split alternates between text and digits.
            digits = part.lstrip("0")
            key.append((len(digits), digits))
        else:
            key.append((0, part))
    return key


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    """A file's contents, refused if it is missing or larger than `limit`."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, and so is read up to the limit.
            data = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if max(size, len(data)) > limit:
        raise InputError(f"{path}: larger than the limit of {limit / 2**20:g} MiB for its kind")
    return data


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    """A file's text: Unicode as its byte-order mark says, or else UTF-8 or Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    data = read_bytes(path, limit)
    text = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
    assert text is not None
    if "\0" in text:
        raise InputError(f"{path}: not text, or UTF-16 with no byte-order mark; save it as UTF-8")
    return text
