"""Compiles the kernels for an H100 as they are launched, and prints their registers and spills.

It needs no GPU, and must run without Triton's interpreter:

    python tests/pytorch/compile_for_cuda.py 128 256
"""

import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas
from triton.compiler import ASTSource

from crossbar.torch.gpu import read, steps

POINTERS = {torch.float32: "*fp32", torch.float64: "*fp64", torch.int64: "*i64", torch.bool: "*i1"}


def compiled(name, arguments, num_warps, **sizes):
    module, function = name.split(".")
    kernel = getattr(import_module(f"crossbar.torch.gpu.{module}"), function)
    signature = dict.fromkeys(kernel.arg_names, "constexpr")
    aligned = {}
    for parameter, value in zip(kernel.params, arguments, strict=False):
        signature[parameter.name] = POINTERS[value.dtype] if torch.is_tensor(value) else "i32"
        if not parameter.do_not_specialize:
            assert torch.is_tensor(value), f"{parameter.name} would make unchecked binaries"
            aligned[parameter.num,] = [["tt.divisibility", 16]]
    source = ASTSource(kernel, signature, sizes, aligned)
    options = {"num_warps": num_warps, "enable_fp_fusion": True}
    return triton.compile(source, GPUTarget("cuda", 90, 32), options)


def figures(ptx):
    with TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [get_ptxas(90).path, "-v", "--gpu-name=sm_90a", "kernel.ptx"]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return {
        "registers": int(re.search(r"Used (\d+) registers", log)[1]),
        "spilled": int(re.search(r"(\d+) bytes spill stores", log)[1]),
        "has_tf32": "tf32" in ptx,
        "has_atomics": bool(re.search(r"\b(atom|red)\.", ptx)),
    }


def main(widths):
    found = {}

    def launch(name, grid, *arguments, **options):
        key = f"{name} {arguments[0].dtype} {options.get('width', '')}".strip()
        if key not in found:
            found[key] = figures(compiled(name, arguments, **options).asm["ptx"])

    steps.launch = read.launch = launch
    for dtype in (torch.float32, torch.float64):
        list(read._comparisons(torch.device("cpu"), dtype))
        for width in widths:
            list(steps._comparisons(torch.device("cpu"), dtype, width))
    print(json.dumps(found))


if __name__ == "__main__":
    main([int(width) for width in sys.argv[1:]])
