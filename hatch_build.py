"""The build hook. It compiles the solver's kernels, and puts the tutorials' files into a wheel."""

import runpy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNELS = "crossbar/arrays/solvers/kernels"
GALLERY = ("models", "circuits", "examples")
compiler = runpy.run_path(str(Path(__file__).parent / KERNELS / "compiler.py"))


class Kernels(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """A machine without a C compiler borrows one for the build."""
        return [] if compiler["find_compiler"]() else ["ziglang>=0.15"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        if version == "editable":
            compiler["compile_missing"](compiler["COMPILED"], compiler["builds"]())
            return
        compiler["compile_missing"](Path(self._scratch.name), compiler["builds"]())
        build_data["force_include"][self._scratch.name] = f"{KERNELS}/compiled"
        for folder in GALLERY:
            build_data["force_include"][folder] = f"crossbar/gallery/{folder}"
        build_data["pure_python"] = False
        build_data["infer_tag"] = True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
