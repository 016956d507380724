"""Finding ngspice's shared library."""

import os
from ctypes.util import find_library
from pathlib import Path

from crossbar.errors import SimulationError

INSTALL = (
    "install it (Debian, Ubuntu: apt install ngspice libngspice0; Fedora: dnf install ngspice "
    "libngspice; macOS: brew install ngspice libngspice), set NGSPICE_LIBRARY_PATH, "
    "or use --engine native"
)


def library_path() -> str:
    """Where ngspice's shared library is."""
    homebrew = Path("/opt/homebrew/lib/libngspice.dylib")
    path = os.environ.get("NGSPICE_LIBRARY_PATH") or find_library("ngspice")
    if not path and not homebrew.exists():
        raise SimulationError(f"ngspice's shared library was not found; {INSTALL}")
    return path or str(homebrew)
