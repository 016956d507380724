"""The compiled kernels, in each build, against a plain nodal solve and against NumPy."""

import ctypes
import os
import platform
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nodal
import numpy as np
import pytest
from cases import hardware
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from threadpoolctl import threadpool_limits

import crossbar as cb
from crossbar.arrays import counter
from crossbar.arrays.solvers.compiled_steps import CompiledSteps
from crossbar.arrays.solvers.kernels import compiler, library
from crossbar.arrays.solvers.kernels.signatures import SIGNATURES, Array, Structure
from crossbar.arrays.solvers.marching import GROUNDED, March, Resistances
from crossbar.arrays.solvers.modes import Wires
from crossbar.arrays.solvers.reduction import terminal_conductances
from crossbar.circuit.reads import draws
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.library import ArrayLibrary
from crossbar.threads import thread_count, threaded

# Any machine can run the layout of AVX-512 and that of ARM, only with narrower instructions.
OTHER_LAYOUTS = [
    compiler.Build("wide", vector_bytes=64, strip=8, flags=("-O1",)),
    compiler.Build("arm", vector_bytes=16, strip=6, flags=("-O1",)),
]
ohms = st.sampled_from([0, 1e-6, 2, 50, 1e3])
seeds = st.integers(0, 2**32 - 1)
some_examples = settings(
    max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture(params=[*library.runnable_builds(), *OTHER_LAYOUTS], ids=lambda build: build.name)
def build(request, monkeypatch, tmp_path_factory):
    folder = compiler.COMPILED
    if request.param in OTHER_LAYOUTS:
        folder = tmp_path_factory.getbasetemp() / "kernels"
        compiler.compile_missing(folder, [request.param])
    loaded = library.load(folder / request.param.file_name)
    monkeypatch.setattr(library, "fastest_library", lambda: loaded)


def assert_close(actual, expected, tolerance=1e-9):
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@some_examples
@given(st.integers(1, 70), st.integers(1, 70), ohms, ohms, seeds)
def test_all_three_solvers_match_a_nodal_solve(build, rows, columns, r_row, r_col, seed):
    rng = np.random.default_rng(seed)
    g = rng.uniform(1e-5, 1e-4, (1, rows, columns)) * (rng.random((rows, columns)) > 0.2)
    v = rng.uniform(-1, 1, rows + columns)
    amperes = g[0] * nodal.cell_voltages(g[0], v[:rows], v[rows:], r_row, r_col)

    (mesh,) = terminal_conductances(g, r_row, r_col)
    entering = (mesh * (v[:, None] - v)).sum(axis=1)
    assert_close(entering, np.r_[amperes.sum(axis=1), -amperes.sum(axis=0)])
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 1e-5)):
        march = March(g.astype(dtype), Resistances.even(r_row, r_col, 0, 0), CompiledSteps(), True)
        transfer, _ = march.solve(GROUNDED)
        assert_close(transfer[0], mesh[:rows, rows:], tolerance)
        # A cell's gradient is the product of its volts under the two sides' drives.
        of_rows = nodal.cell_voltages(g[0], v[:rows], 0 * v[rows:], r_row, r_col)
        of_columns = nodal.cell_voltages(g[0], 0 * v[:rows], -v[rows:], r_row, r_col)
        upstream = np.outer(v[:rows], v[rows:])[None].astype(dtype)
        gradient = march.gradient(GROUNDED, upstream, GROUNDED)
        assert_close(gradient[0], of_rows * of_columns, 10 * tolerance)
    wires = Wires(rows, columns, r_row, r_col, 0, 0)
    assert_close(wires.currents(g, g * (v[:rows, None] - v[rows:]), 3e-10, 5000)[0], amperes)


def test_a_large_array_with_ends_is_the_same_on_any_threads(build, monkeypatch):
    rng = np.random.default_rng(0)
    g, v = rng.uniform(1e-5, 1e-4, (1, 301, 277)), rng.uniform(-1, 1, 301)
    wires = Wires(301, 277, 2, 3, 30, 7)
    answers = []
    for threads in (1, 5):
        monkeypatch.setattr(library, "thread_count", lambda threads=threads: threads)
        array = cb.Array(g[0], 2, 3, r_driver=30, r_sense=7)
        answers.append(
            (array.transfer, array.mesh, wires.currents(g, g * v[:, None], 3e-10, 5000)[0])
        )
    for alone, shared_out in zip(*answers, strict=True):
        assert_array_equal(shared_out, alone)
    transfer, mesh, amperes = answers[0]
    assert_close(v @ transfer, amperes.sum(axis=0))
    assert_close(v @ mesh[:301, 301:], amperes.sum(axis=0))


@some_examples
@given(st.tuples(*[st.integers(1, most) for most in (3, 150, 70, 19)]), st.booleans(), seeds)
def test_patches_are_multiplied_as_if_written_out(build, sizes, squares, seed):
    examples, inputs, positions, rows = sizes
    rng = np.random.default_rng(seed)
    nodes = rng.normal(size=(examples, 40))
    table = rng.integers(40, size=(inputs, positions), dtype=np.int32)
    patches = np.hstack([example[table] for example in nodes])
    matrix = rng.normal(size=(rows, inputs + (not squares)))
    expected = matrix @ (patches**2 if squares else np.vstack([patches, np.ones(patches.shape[1])]))
    offsets = rng.integers(0, 5, inputs, dtype=np.int32)
    for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-4)):
        gathered = Gathered(nodes.astype(dtype), table - offsets[:, None], offsets)
        product = gathered.times(matrix, squares, library.Pool(None, 3))
        assert product.dtype == dtype
        assert_allclose(product, expected, atol=tolerance * inputs)
    assert_array_equal(Gathered(nodes, table, 0 * offsets).written_out(), patches)


FUSED = [
    {"adc.bits": 5},
    {"adc.bits": 6, "adc.differential": False, "adc.coverage": 0.9, "mapping.scheme": "offset"},
    {"adc.bits": 6, "adc.noise": 0.3, "dac.bits": 3, "dac.serial": True, "tile.cols": 10},
    {"cell.read_sigma": 0.03, "wire.r": 40},
    {"cell.read_sigma": 0.03, "adc.bits": 7, "adc.noise": 0.1, "amplifier.rail": 1},
]


@pytest.mark.parametrize("effect", FUSED, ids=str)
@settings(some_examples, max_examples=3)
@given(st.integers(1, 50), st.integers(1, 30), st.integers(32, 150), seeds)
def test_the_fused_read_is_the_plain_one(build, effect, inputs, outputs, reads, seed):
    rng = np.random.default_rng(seed)
    fields = [cb.Field("x", inputs), cb.Field("y", outputs)]
    link = cb.Connection("x", "y", rng.normal(size=(outputs, inputs)))
    network = cb.Network(fields, [link], accelerator=True)
    probes = rng.uniform(-1, 1, (reads, inputs))
    chip = cb.program(network, hardware({"tile.rows": 20}, effect), samples=probes[:20] / 1.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(draws, "_SOLVED_READS", 5)
        fused = cb.compare(chip, probes, engine="native").circuit.outputs
        patch.setattr(ArrayLibrary, "fuses", lambda *_: False)
        plain = cb.compare(chip, probes, engine="native").circuit.outputs
    assert_close(fused, plain, 1e-7)  # the normal numbers are in single precision


def test_the_draws_are_independent_normal_numbers_that_each_read_keeps(build):
    normals = counter.normals(7, np.arange(100_000), 5, np.empty(0)).astype(float)
    assert stats.kstest(normals.ravel(), "norm").pvalue > 1e-3
    assert 10 < (np.abs(normals) > 4).sum() < 60  # 32 are expected
    others = [np.roll(normals, 1, axis=1), counter.normals(8, np.arange(100_000), 5, normals)]
    for values in (np.vstack([normals, *others]), normals**2):
        assert np.abs(np.corrcoef(values) - np.eye(len(values))).max() < 4.5 / np.sqrt(100_000)
    assert_allclose(
        counter.normals(7, np.array([99_999, 3]), 5, normals), normals[:, [99_999, 3]], atol=1e-6
    )
    assert_allclose(
        counter.plain_normals(7, np.arange(100_000), 3, normals)[:5], normals, atol=1e-5
    )


def test_the_builds_that_run_are_those_that_numpy_finds():
    has = np._core._multiarray_umath.__cpu_features__
    runs = {"baseline": True, "avx2": has["AVX2"] and has["FMA3"], "avx512": has["AVX512_SKX"]}
    assert [build.name for build in library.runnable_builds()] == [
        name for name in runs if runs[name]
    ]


def declared_in_c(parameter):
    """The type of a parameter such as `const double *g`, as `SIGNATURES` has it."""
    name = parameter.removeprefix("const ").split()[0]
    if "*" not in parameter:
        return {"long": ctypes.c_long, "double": ctypes.c_double}[name]
    if name.istitle():
        return Structure
    dtype = np.dtype({"float": "float32"}.get(name, name.removesuffix("_t")))
    return Array(dtype.type, not parameter.startswith("const "), parameter.endswith("_or_null"))


def test_the_signatures_are_those_of_the_c_prototypes():
    source = "".join(path.read_text() for path in compiler.SOURCES.glob("*.c"))
    prototypes = dict(re.findall(r"EXPORTED void (\w+)\(Job job,([^)]*)\)", source))
    for name, typed in re.findall(r"EXPORTED void TYPED\((\w+)\)\(\s*Job job,([^)]*)\)", source):
        prototypes[f"{name}_float32"] = typed.replace("REAL", "float")
        prototypes[f"{name}_float64"] = typed.replace("REAL", "double")
    in_c = {
        name: tuple(declared_in_c(parameter.strip()) for parameter in parameters.split(","))
        for name, parameters in prototypes.items()
    }
    assert in_c == SIGNATURES


@pytest.mark.parametrize(
    ("place", "wrong"),
    [
        (0, np.frombuffer(bytes(32))),  # read-only
        (1, np.ones(2, dtype=np.float32)),
        (1, np.ones(2, dtype=np.dtype(float).newbyteorder())),
        (1, np.ones(4)[::2]),
        (1, [1.0, 1.0]),
        (1, 1),
        (1, None),
        (3, 1.0),
        (3, np.ones(2, dtype=int)),
    ],
)
def test_an_argument_of_a_wrong_type_never_reaches_a_kernel(place, wrong):
    total = np.zeros((2, 2))
    arguments = [total, np.ones(2), np.broadcast_to(np.ones(2), 2), 1, 2, 2]
    library.run_kernel("add_outer", *arguments)  # an input may be read-only
    arguments[place] = wrong
    with pytest.raises(ctypes.ArgumentError):
        library.run_kernel("add_outer", *arguments)
    assert_array_equal(total, 1)


def test_an_array_is_not_taken_for_a_structure():
    with pytest.raises(ctypes.ArgumentError, match="expected a structure"):
        library.run_kernel("pulse_cells", np.zeros(50), np.zeros(0, dtype=int), np.zeros(0), 0)


@pytest.mark.parametrize("sizes", [(1, 2), (1, 2, 2, 2)])
def test_a_kernel_takes_neither_fewer_nor_more_arguments(sizes):
    with pytest.raises(TypeError, match="add_outer takes 6 arguments"):
        library.run_kernel("add_outer", np.zeros((2, 2)), np.ones(2), np.ones(2), *sizes)


def test_iterations_that_run_out_are_an_error():
    g = np.random.default_rng(0).uniform(0, 1e-3, (2, 40, 40))
    with pytest.raises(cb.SimulationError, match="did not converge"):
        Wires(40, 40, 100, 100, 0, 0).currents(g, g, 3e-10, limit=3)


def test_kernels_that_cannot_be_compiled_are_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(library, "COMPILED", tmp_path)
    monkeypatch.setenv("CC", "false")
    with pytest.raises(cb.SimulationError, match=r"could not be compiled.*false failed"):
        library.runnable_builds()
    assert not list(tmp_path.iterdir())


def test_a_library_of_other_sources_has_another_name(monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "SOURCES", tmp_path)
    names = set()
    for text in ("int a;", "int b;"):
        (tmp_path / "vectors.h").write_text(text)
        names.add(compiler.builds()[0].file_name)
    assert len(names) == 2


LARGE_REDUCTION = """
import numpy as np, crossbar
from crossbar.threads import threaded
g = np.full((5000, 5000), 1e-5)
crossbar.Array([[1.0]], 1, 1).mesh
"""


def test_a_lack_of_memory_is_an_error():
    code = LARGE_REDUCTION + (
        "import psutil, resource; array = crossbar.Array(g[:3000, :3000], 1, 1);"
        "limit = psutil.Process().memory_info().vms + 500_000_000;"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit)); array.mesh"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MemoryError: there is not enough memory to solve 9,000,000 cells" in finished.stderr


PAGE_FAULTS_OF_A_SOLVE = """
import numpy as np, crossbar, resource
faults = []
for _ in range(10):
    crossbar.Array(np.full((128, 128), 1e-5), 2, 2).currents(np.ones((1, 128)))
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
print(np.median(np.diff(faults)))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
@pytest.mark.parametrize(
    "tuning",
    [{}, {"MALLOC_TRIM_THRESHOLD_": "0"}, {"GLIBC_TUNABLES": "glibc.malloc.trim_threshold=0"}],
    ids=str,
)
def test_solves_reuse_freed_memory_unless_the_user_has_tuned_malloc(tuning):
    # A Dask cluster of an earlier test leaves its own tuning behind.
    untuned = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC")}
    environment = untuned | {"OPENBLAS_NUM_THREADS": "1"} | tuning
    command = [sys.executable, "-c", PAGE_FAULTS_OF_A_SOLVE]
    faults = float(subprocess.check_output(command, env=environment))
    assert faults > 100 if tuning else faults < 10


def test_overlapping_callers_leave_blas_its_threads():
    with threadpool_limits(2):
        before = thread_count()
        with ThreadPoolExecutor(4) as callers:
            list(callers.map(lambda _: threaded(time.sleep, [0, 1e-4]), range(400)))
        assert thread_count() == before


@pytest.mark.parametrize("work", ["reduce(g)", "threaded(reduce, [g, g, g])"])
def test_ctrl_c_stops_a_long_reduction(work):
    code = LARGE_REDUCTION + "reduce = lambda g: crossbar.Array(g, 1, 1).mesh;"
    code += f"print(flush=True); {work}; print('finished')"
    two_threads = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restored = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [sys.executable, "-c", code], preexec_fn=restored, env=two_threads, **pipes
    ) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        os.kill(process.pid, signal.SIGINT)
        try:
            out, err = process.communicate(timeout=30)  # all of it takes minutes
        finally:
            process.kill()
    assert "finished" not in out
    assert "KeyboardInterrupt" in err
