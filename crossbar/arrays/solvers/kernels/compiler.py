"""Compiles the kernels, once for each set of vector instructions that such a machine may have.

The build hook runs this file before anything is installed, so it needs the standard library alone.
"""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

SOURCES = Path(__file__).parent
COMPILED = SOURCES / "compiled"

# No -ffast-math: the solvers rely on the order of their sums, and on seeing a NaN.
_FLAGS = (
    "-std=gnu11 -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math -fvisibility=hidden "
    "-fPIC -pthread"
)


class Build(NamedTuple):
    """The kernels for one set of instructions. `processor.c` has a function `runs_<name>`.

    Attributes:
        strip: the rows of a product that fit in the registers, three vectors each.
    """

    name: str
    vector_bytes: int
    strip: int
    flags: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        """It changes with the sources, so that a library of older ones is never loaded."""
        digest = sha256(repr((self, _FLAGS, sys.platform, platform.machine())).encode())
        for source in sorted(SOURCES.glob("*.[ch]")):
            digest.update(source.read_bytes())
        return f"{self.name}-{digest.hexdigest()[:16]}.so"


def builds(machine: str = platform.machine()) -> list[Build]:
    """Those for a kind of machine, from the one that always runs to the fastest."""
    if machine != "x86_64":
        return [Build("baseline", vector_bytes=16, strip=6)]  # ARM has 32 registers
    return [
        Build("baseline", vector_bytes=16, strip=3),
        Build("avx2", vector_bytes=32, strip=4, flags=("-mavx2", "-mfma")),
        Build(
            "avx512",
            vector_bytes=64,
            strip=8,
            flags=("-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512bw"),
        ),
    ]


def find_compiler() -> list[str] | None:
    """The command of a C compiler: `$CC`, the system's, or the Clang in the package ziglang."""
    if os.environ.get("CC"):
        return shlex.split(os.environ["CC"])
    try:
        # Only linking a program shows that the headers and libraries are there too.
        probe = ["cc", "-x", "c", "-", "-o", os.devnull]
        program = b"#include <pthread.h>\nint main(void) { return 0; }"
        subprocess.run(probe, input=program, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        zig = [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]
        return zig if find_spec("ziglang") else None
    return ["cc"]


def compile_missing(folder: Path, wanted: Iterable[Build]) -> None:
    """Put those builds in a folder, if they are not there. Any failure is an `OSError`."""
    missing = [build for build in wanted if not (folder / build.file_name).exists()]
    if not missing:
        return
    compiler = find_compiler()
    if not compiler:
        raise OSError("there is no C compiler")
    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda build: _compile(compiler, build, folder), missing))


def _compile(compiler: list[str], build: Build, folder: Path) -> None:
    sizes = [f"-DVECTOR_BYTES={build.vector_bytes}", f"-DSTRIP={build.strip}"]
    options = [*_FLAGS.split(), *build.flags, *sizes, "-shared"]
    sources = sorted(map(str, SOURCES.glob("*.c")))
    # Another process may be loading or compiling the same file, so it appears only when whole.
    with TemporaryDirectory(dir=folder) as scratch:
        library = Path(scratch, build.file_name)
        command = [*compiler, *options, *sources, "-o", str(library), "-lm"]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode:
            raise OSError(f"{shlex.join(compiler)} failed: {finished.stderr.strip()}")
        library.replace(folder / library.name)
