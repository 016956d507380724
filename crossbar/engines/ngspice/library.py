"""Finding ngspice's shared library."""

import os
import sys
import sysconfig
from ctypes.util import find_library
from pathlib import Path

from crossbar.errors import Advice, ResourceError

INSTALL = (
    "install it (Debian, Ubuntu: apt install ngspice libngspice0; Fedora: dnf install ngspice "
    "libngspice; macOS: brew install ngspice libngspice), or set NGSPICE_LIBRARY_PATH",
    Advice(", or use {engine}", engine="native"),
)
_FILE_NAMES = ("libngspice.so.0", "libngspice.so", "libngspice.dylib")


def library_path() -> str:
    """Where ngspice's shared library is: an absolute path, or a name that the loader knows.

    A relative path would not do, as ngspice runs in a folder of its own.
    """
    if given := os.environ.get("NGSPICE_LIBRARY_PATH"):
        path = Path(given).expanduser().absolute()
        if path.is_dir():
            return _first_in([path]) or str(path)
        return str(path) if path.exists() or os.sep in given else given
    found = _first_in(_usual_folders()) or find_library("ngspice")
    if not found:
        raise ResourceError("ngspice's shared library was not found; ", *INSTALL)
    return found


def _usual_folders() -> list[Path]:
    """The active conda environment's first, as its `ngspice` is the first on the PATH."""
    environments = os.environ.get("CONDA_PREFIX"), sys.prefix
    folders = [f"{prefix}/lib" for prefix in environments if prefix]
    folders += filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    folders += ["/opt/homebrew/lib", "/usr/local/lib"]
    folders += [f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib"]
    return [Path(folder).absolute() for folder in folders]


def _first_in(folders: list[Path]) -> str | None:
    paths = (folder / name for folder in folders for name in _FILE_NAMES)
    return next((str(path) for path in paths if path.exists()), None)
