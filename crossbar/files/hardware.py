"""Hardware files: TOML, with a table for each section."""

import tomllib
from pathlib import Path

from crossbar.errors import InputError
from crossbar.files.disk import PathLike, read_text
from crossbar.hardware.presets import PRESETS, preset
from crossbar.hardware.spec import Hardware

_MAX_BYTES = 2**20


def read_hardware(path: PathLike) -> Hardware:
    """The file's settings, on top of its `preset`, or of ideal hardware if it names none."""
    text = read_text(path, _MAX_BYTES)
    try:
        settings: dict[str, object] = {}
        for section, table in tomllib.loads(text).items():
            keys = table.items() if isinstance(table, dict) else [("", table)]
            for key, value in keys:
                name = f"{section}.{key}".rstrip(".").lower()
                if settings.setdefault(name, value) != value:
                    raise InputError(f"{name} is set twice")
        if not settings:
            raise InputError("it holds no settings")
        return preset(str(settings.pop("preset", "ideal"))).set(settings)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{path}: not TOML: {error}; numbers take a decimal point, and "10k" needs its quotes'
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def find_hardware(name: str) -> Hardware:
    """The preset or the file called `name`."""
    is_file = Path(name).suffix or Path(name).exists()
    return read_hardware(name) if is_file and name.lower() not in PRESETS else preset(name)
