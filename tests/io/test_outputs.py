"""The one rule of what an output may replace, through the Python writers."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crossbar as cb
from crossbar.io.outputs import Output, Writer, write_file
from crossbar.report import page

ROOT = Path(__file__).parents[2]
ONE, OTHER = cb.hopfield([[1, -1, 1]]), cb.hopfield([[1, 1, -1, -1]])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report(monkeypatch):
    """Writes a report with the named figures, without the time that drawing takes."""
    monkeypatch.setattr(page, "report_of", lambda result: result)

    def write(path, text, names, **options):
        figures = {name: text.encode() for name in names}
        cb.write_report(page.Report(text, figures), path, **options)

    return write


def contents(folder="."):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("write", "make"),
    [
        (cb.save_network, lambda network: network),
        (cb.save_chip, cb.program),
        (cb.write_csv, cb.program),
        (cb.write_csv, lambda network: [{"point": {}, "size": network.size}]),
        (cb.write_csv, lambda network: cb.solve([[1e-4]], [[network.size]], nodes=True)),
        (
            cb.write_device,
            lambda network: replace(
                cb.fit(ROOT / "circuits/pulse-curves.csv"),
                hardware=cb.Hardware().set({"cell.g_max": network.size * 1e-4}),
            ),
        ),
    ],
)
def test_a_writer_replaces_only_its_own_unchanged_file(write, make):
    one, other = make(ONE), make(OTHER)
    path = Path("out")
    write(one, path)
    first = path.read_bytes()
    write(other, path)
    assert path.read_bytes() != first

    path.write_bytes(first + b"mine")
    before = contents()
    with pytest.raises(cb.InputError, match=r"out has been changed.*overwrite=True"):
        write(one, path)
    assert contents() == before
    write(one, path, overwrite=True)
    assert path.read_bytes() == first


@given(st.lists(st.tuples(st.sampled_from(["write", "force", "edit", "delete"]), st.booleans())))
def test_no_history_loses_an_edit_or_refuses_our_own_file(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("history")
    expected = {}
    for number, (step, first) in enumerate(steps):
        path = folder / ("a" if first else "b")
        if step == "delete":
            path.unlink(missing_ok=True)
            expected.pop(path, None)
        elif step == "edit":
            expected[path] = f"mine {number}"
            path.write_text(expected[path])
        elif step == "write" and expected.get(path, "").startswith("mine"):
            with pytest.raises(cb.InputError, match="`overwrite=True`"):
                write_file(path, f"ours {number}", overwrite=False)
        else:
            expected[path] = f"ours {number}"
            write_file(path, expected[path], overwrite=step == "force")
        assert {each: each.read_text() for each in folder.glob("[ab]")} == expected


def test_a_file_with_nothing_to_lose_is_replaced():
    Path("empty").touch()
    cb.save_network(ONE, "empty")
    shutil.copy("empty", "same")
    cb.save_network(ONE, "same")
    assert cb.load_network("empty").size == cb.load_network("same").size == 3


@pytest.mark.parametrize("damage", ["", "[1]", '{"m": 3}', '{"m": {"sha256": 1}}', "[" * 10**5])
def test_a_damaged_record_proves_nothing(damage):
    cb.save_network(ONE, "m")
    Path(".written.json").write_text(damage)
    with pytest.raises(cb.InputError, match="no record"):
        cb.save_network(OTHER, "m")
    cb.save_network(OTHER, "m", overwrite=True)
    cb.save_network(ONE, "m")


def test_a_link_is_written_through():
    cb.save_network(ONE, "models/m")
    Path("link").symlink_to("models/m")
    cb.save_network(OTHER, "link")
    assert Path("link").is_symlink()
    assert cb.load_network("models/m").size == 4
    cb.save_network(ONE, "models/m")


def test_an_interrupted_write_leaves_the_old_file():
    def half(file):
        file.write(b"half")
        raise KeyboardInterrupt

    Path("result").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_file("result", half, overwrite=True)
    assert contents() == {"result": b"old"}


def test_a_kill_at_any_step_leaves_a_folder_that_the_next_run_finishes(report, monkeypatch):
    report("work/r.html", "first", ["a.svg", "b.svg"])
    moments = []

    def with_copies(step):
        def copying(*arguments, **options):
            moments.append(shutil.copytree("work", f"killed-{len(moments)}"))
            step(*arguments, **options)

        return copying

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):  # every change to a folder comes before or is one
            patch.setattr(Path, name, with_copies(getattr(Path, name)))
        report("work/r.html", "second", ["b.svg", "c.svg"])
    report("fresh/r.html", "third", ["d.svg"])
    assert any(list(Path(folder).rglob("*.partial")) for folder in moments)
    for folder in moments:
        assert Path(folder, "r.html").read_text() in ("first", "second")
        report(f"{folder}/r.html", "third", ["d.svg"])
        assert contents(folder) == contents("fresh")


def test_writers_share_a_folder():
    def write_twice(number):
        for network in (ONE, OTHER):
            cb.save_network(network, f"shared/{number}")
            cb.save_network(network, "shared/common")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_twice, range(24)))
    for number in range(24):
        cb.save_network(ONE, f"shared/{number}")
    assert len(os.listdir("shared")) == 24 + 2


def test_a_refused_report_writes_nothing(report):
    report("r.html", "first", ["a.svg", "b.svg"])
    Path("r-figures/b.svg").write_text("mine")
    Path("mine.html").write_text("mine")
    before = contents()
    for path in ("r.html", "mine.html"):
        with pytest.raises(cb.InputError, match="may hold your work"):
            report(path, "second", ["b.svg"])
    assert contents() == before
    assert not Path("mine-figures").exists()


def test_a_report_removes_its_old_figures_and_nothing_else(report):
    report("r.html", "first", ["a.svg", "b.svg"])
    Path("r-figures/b.svg").write_text("mine")
    cb.write_csv(cb.program(ONE), "r-figures/parts.csv")
    report("r.html", "second", [], overwrite=True)
    assert set(os.listdir("r-figures")) == {".written.json", "b.svg", "parts.csv"}


def test_a_stream_gets_no_record_and_no_figures(report):
    with open("log", "w") as log:
        print("before", file=log, flush=True)
        report(f"/dev/fd/{log.fileno()}", "page\n", ["a.svg"])
        print("after", file=log)
    Writer().write(Output(os.devnull, "a"), Output(os.devnull, "b"))
    assert contents() == {"log": b"before\npage\nafter\n"}


def test_the_records_of_an_earlier_release_hold(report):
    shutil.copytree(ROOT / "tests/saved/c53d964-outputs", ".", dirs_exist_ok=True)
    report("r.html", "new", ["a.svg"])
    assert set(os.listdir("r-figures")) == {".written.json", "a.svg"}

    result = cb.board(ONE, boards=0)
    shutil.copytree("board", "edited")
    Path("edited/bom.csv").write_text("mine")
    with pytest.raises(cb.InputError, match=r"bom\.csv has been changed"):
        write_file("edited/bom.csv", "new", overwrite=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "report_of", lambda _: page.Report("page", {}))
        cb.write_board(result, "board")
        cb.write_board(result, "fresh")
    assert contents("board") == contents("fresh")
