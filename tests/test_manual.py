"""The README, the docs, the examples and the galleries do what they say.

Each page is run as its reader would without a clone: by an installed wheel, in an empty folder.
"""

import inspect
import os
import re
import sys
import urllib.request

import gallery
import numpy as np
import pytest
from cases import plain_ngspice
from manual import TORCH_PAGE, linked_clone, run, run_docstrings, snippets
from numpy.testing import assert_allclose

import crossbar as cb
from benchmarks.browser import workbench

ROOT = gallery.ROOT
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_HERE = [page for page in PAGES if page != TORCH_PAGE]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
# These would run the tests from inside the tests, or need a network.
NOT_RUN = re.compile(r"\./run (test|lint|bench)|pip install")
# This one serves until it is interrupted, as the wheel's and the browser's tests do.
SERVES = re.compile("crossbar lab")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The environment in which an installed wheel takes the clone's place."""
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run([sys.executable, "-m", "pip", "install", *offline, "--target", site, ROOT], site)
    environment = {"PYTHONPATH": str(site)}
    whence = [sys.executable, "-c", "import crossbar; print(crossbar.__file__)"]
    assert run(whence, site.parent, **environment).startswith(str(site))
    return environment


@pytest.mark.parametrize("page", [p for p in RUN_HERE if snippets(p, "sh")], ids=lambda p: p.name)
def test_shell_commands(page, wheel, tmp_path):
    lines = [
        line
        for line in snippets(page, "sh").splitlines()
        if not NOT_RUN.search(line) and not SERVES.match(line)
    ]
    script = "\n".join(lines).replace("./run", f"'{ROOT}/run'")
    out = run(["bash", "-ec", script], tmp_path, **wheel)
    if page.name == "README.md":
        assert len(re.findall(r"Engine +ngspice", out)) >= 2
        assert out.count("4 of 4 probes") >= 2
        left = {path.name for path in (tmp_path / "crossbar-demo").iterdir()}
        assert {"hopfield.html", "hopfield.cir", "bam.html", "bam.cir"} <= left


@pytest.mark.parametrize(
    "page", [p for p in RUN_HERE if snippets(p, "python")], ids=lambda p: p.name
)
def test_python_snippets(page, wheel, tmp_path):
    if "crossbar examples" in snippets(page, "sh"):
        run(["crossbar", "examples"], tmp_path, **wheel)
    run([sys.executable, "-W", "error", "-c", snippets(page, "python")], tmp_path, **wheel)


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda p: p.name)
def test_examples(script, wheel, tmp_path):
    assert run([sys.executable, script], tmp_path, **wheel)


def test_links_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [each.replace(" ", "-") for each in headings], page.name


def test_every_hardware_key_and_public_name_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    public = [name for name in cb.__all__ if not inspect.ismodule(getattr(cb, name))]
    assert [name for name in [*cb.Hardware().settings(), *public] if f"`{name}" not in text] == []


def test_the_galleries_are_current(tmp_path):
    gallery.generate(tmp_path)
    number = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")
    for fresh in (tmp_path / "circuits" / "eight-neuron-board").iterdir():
        kept = ROOT / fresh.relative_to(tmp_path)
        assert fresh.read_text() == kept.read_text(), "run python tests/gallery.py"
    for fresh in (tmp_path / "circuits").glob("*.cir"):
        texts = fresh.read_text(), (ROOT / "circuits" / fresh.name).read_text()
        assert len({number.sub("#", text) for text in texts}) == 1, "run python tests/gallery.py"
        assert_allclose(*(np.array(number.findall(text), float) for text in texts), rtol=1e-9)
        assert_allclose(np.abs(plain_ngspice(texts[1], tmp_path)), 1, atol=1e-4)
    for fresh in (tmp_path / "models").iterdir():
        networks = cb.load_network(fresh), cb.load_network(ROOT / "models" / fresh.name)
        assert networks[0].schedule == networks[1].schedule
        for new, kept in zip(*(each.connections for each in networks), strict=True):
            assert_allclose(new.weights, kept.weights, atol=1e-6)


def test_a_wheel_serves_the_workbench(wheel, tmp_path):
    with workbench(cwd=tmp_path, env=os.environ | wheel) as address:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in (
            "",
            *(f"static/{each.name}" for each in (ROOT / "crossbar/lab/static").iterdir()),
        ):
            with direct.open(address + path) as response:
                assert response.read()


def test_every_model_in_the_gallery_runs_on_its_probes():
    rows = re.findall(
        r"\| `(\S+\.npz)` .* `(\S+)` \|\n", (ROOT / "models" / "README.md").read_text()
    )
    assert {model for model, _ in rows} == {path.name for path in (ROOT / "models").glob("*.npz")}
    for model, probes in rows:
        network, patterns = (
            cb.load_network(ROOT / "models" / model),
            cb.read_patterns(ROOT / "models" / probes),
        )
        assert cb.compare(network, patterns, engine="native").agreement == 1


def test_hardware_snippets_and_no_other_kind(tmp_path):
    fences = {kind for page in PAGES for kind in re.findall(r"(?m)^```(\w+)", page.read_text())}
    assert fences <= {"sh", "python", "toml"}
    for page in PAGES:
        if settings := snippets(page, "toml"):
            (tmp_path / "snippet.toml").write_text(settings)
            assert cb.read_hardware(tmp_path / "snippet.toml").changes()


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(linked_clone(tmp_path))
    paths = sorted((ROOT / "crossbar").rglob("*.py"))
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    left_out = re.compile(r"__main__|__init__|\.worker$|\.torch\.")  # programs, and the extra
    assert run_docstrings([name for name in modules if not left_out.search(name)]) > 100


def test_every_public_name_has_an_example():
    public = [getattr(cb, name) for name in cb.__all__ if not name.endswith("Error")]
    assert [x for x in public if not (inspect.ismodule(x) or ">>>" in x.__doc__)] == []
