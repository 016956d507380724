"""Workbooks, arrays and images read the same as a clean table."""

import zipfile

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook
from PIL import Image
from safetensors.numpy import save_file
from scipy.io import savemat
from scipy.sparse import csc_array

import crossbar as cb
from crossbar.io import sheets

TABLE = np.array([[1, -0.5, 2], [0.25, 1, -1]])
LETTERS = cb.letters("TLX")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(path, *pages):
    book = Workbook()
    for number, rows in enumerate(pages):
        sheet = book.create_sheet(f"page {number}") if number else book.active
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


WRITERS = {
    "csv": lambda path, x: np.savetxt(path, x, delimiter=","),
    "tsv": lambda path, x: np.savetxt(path, x, delimiter="\t"),
    "xlsx": lambda path, x: workbook(path, x.tolist(), []),
    "npy": np.save,
    "npz": np.savez_compressed,
    "mat": lambda path, x: savemat(path, {"x": x}, do_compression=True),
    "safetensors": lambda path, x: save_file({"x": x}, path),
}
TABLES = arrays(
    float, st.tuples(st.integers(1, 4), st.integers(1, 4)), elements=st.floats(-1e9, 1e9)
)


@given(st.sampled_from(list(WRITERS)), TABLES)
def test_every_kind_gives_back_what_was_written(tmp_path_factory, kind, table):
    WRITERS[kind](path := tmp_path_factory.getbasetemp() / f"table.{kind}", table)
    assert_allclose(cb.read_patterns(path).values, table, rtol=1e-15, strict=True)


@pytest.mark.parametrize("kind", ["xlsx", "npz", "mat", "png", "npy", "safetensors"])
@given(st.integers(0, 2**32 - 1))
def test_a_damaged_file_is_never_misread(tmp_path_factory, kind, seed):
    path, table = tmp_path_factory.getbasetemp() / f"damaged.{kind}", np.uint8([[1, 2, 30, 4]])
    WRITERS.get(kind, lambda path, x: Image.fromarray(x).save(path))(path, table)
    data, rng = bytearray(path.read_bytes()), np.random.default_rng(seed)
    # Two kinds have no checksum, so only a cut can be noticed.
    if seed % 2 and kind not in ("npy", "safetensors"):
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
    else:
        del data[rng.integers(len(data)) :]
    path.write_bytes(data)
    try:
        assert_array_equal(cb.read_patterns(path), table)
    except cb.InputError as error:
        assert str(error).startswith(str(path))


def test_a_workbook_as_people_lay_it_out():
    rows = [
        [],
        ["Trial 3"],
        [],
        ["Name", "a", "b", "c"],
        ["p", 1, "−0.5", 2],
        [],
        [7, 0.25, True, -1],
    ]
    patterns = cb.read_patterns(workbook("Book.XLSX", [[None, *row] for row in rows], [["Notes"]]))
    assert_array_equal(patterns, TABLE)
    assert (patterns.labels, patterns.where(1, 2)) == (("p", "7"), "row 7, column 5")
    assert cb.read_targets(workbook("y.xlsx", [["label"], ["cat"], [3]])) == ("cat", "3")


def test_entries_by_name():
    np.savez("both.npz", x=TABLE, y=["cat", "dog"])
    savemat("both.mat", {"x": csc_array(TABLE), "y": ["cat", "ox"]})
    workbook("both.xlsx", [[9]], TABLE.tolist())
    for path in ("both.npz:x", "both.mat:x", "both.xlsx:page 1"):
        assert_array_equal(cb.read_patterns(path), TABLE)
        with pytest.raises(cb.InputError, match=r"name one, as both\.\w+:"):
            cb.read_patterns(path.split(":")[0])
    assert [cb.read_targets(f"both.{kind}:y")[1] for kind in ("npz", "mat")] == ["dog", "ox"]


def test_matlab_stacks_pictures_along_the_last_axis():
    pictures = np.arange(18.0).reshape(2, 3, 3)
    savemat(
        "m.mat",
        {"last": np.moveaxis(pictures, 0, -1), "first": pictures, "odd": np.ones((2, 3, 4))},
    )
    assert_array_equal(cb.read_patterns("m.mat:last"), pictures.reshape(2, 9))
    assert_array_equal(cb.read_patterns("m.mat:first", shape="3x3"), pictures.reshape(2, 9))
    for name in ("first", "odd"):
        with pytest.raises(cb.InputError, match=r"first axis or the last.*`shape="):
            cb.read_patterns(f"m.mat:{name}")
    five = cb.letters("CHIPS")
    savemat("five.mat", {"g": np.moveaxis(five.values.reshape(5, 7, 5), 0, -1)})
    assert_array_equal(cb.read_patterns("five.mat", shape="5x7"), five)


def test_a_sparse_logical_matrix():
    savemat("m.mat", {"g": csc_array(np.eye(3, dtype=bool))})
    assert_array_equal(cb.read_patterns("m.mat"), np.eye(3))


def test_formulas_that_were_never_worked_out_are_refused():
    with xlsxwriter.Workbook("f.xlsx") as book:
        book.add_worksheet().write_row(0, 0, [0, "=1/20000"])
    with pytest.raises(cb.InputError, match="row 1, column 2: this formula"):
        cb.read_patterns("f.xlsx")


def test_sixteen_bit_images_and_every_suffix(tmp_path):
    grey = np.array([[0, 60, 255]], np.uint16)
    Image.fromarray(grey * 257).save("clear.png", transparency=0)
    assert_array_equal(cb.read_patterns("clear.png"), [[255, 60, 255]])
    Image.fromarray(grey * 257).save("plain.tif")
    photometric = b"\x06\x01\x03\x00\x01\x00\x00\x00"  # the tag's entry, before its value
    tiff = (tmp_path / "plain.tif").read_bytes()
    (tmp_path / "inverse.tif").write_bytes(tiff.replace(photometric + b"\1", photometric + b"\0"))
    assert_array_equal(cb.read_patterns("inverse.tif"), 255 - grey)
    (tmp_path / "in").mkdir()
    for name in ("a.png", "b.pnm", "c.jfif"):
        Image.fromarray(grey.astype(np.uint8)).save(tmp_path / "in" / name)
    assert cb.read_patterns("in").labels == ("a", "b", "c")


@pytest.mark.parametrize("ink", [(160, 160, 160), (255, 140, 0), (0, 220, 0)], ids=str)
def test_glyphs_in_light_ink(ink):
    on = LETTERS.values[0].reshape(7, 5, 1) > 0
    Image.fromarray(np.where(on, ink, 255).astype(np.uint8)).save("t.png")
    assert_array_equal(cb.read_patterns("t.png").bipolar(), LETTERS.values[:1])
    assert_array_equal(cb.read_glyphs("t.png", LETTERS), LETTERS.values[:1])


def draw(path, values, mode="L"):
    image = Image.fromarray(np.uint8(values.reshape(7, 5) < 0) * 255)
    if mode == "RGBA":
        image = Image.merge(
            "RGBA", [image.point(lambda _: 0)] * 3 + [image.point(lambda x: 255 - x)]
        )
    elif mode == "I;16":
        image = Image.fromarray(np.asarray(image, np.uint16) * 257)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.convert(mode).save(path)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("png", "L"), ("PNG", "RGBA"), ("png", "I;16"), ("bmp", "1"), ("gif", "P"), ("tif", "RGB")],
)
def test_a_folder_of_images(tmp_path, suffix, mode):
    for name, values in zip(("g1", "g2", "g10"), LETTERS.values, strict=True):
        draw(tmp_path / "in" / f"{name}.{suffix}", values, mode)
    for litter in (".DS_Store", "Thumbs.db", "._g1.png"):
        (tmp_path / "in" / litter).write_text("x")
    images = cb.read_patterns("in")
    assert_array_equal(images, 255 * (LETTERS.values < 0))
    assert (images.labels, images.picture) == (("g1", "g2", "g10"), (7, 5))
    assert_array_equal(images.bipolar(), LETTERS)


@pytest.mark.parametrize("rule", ["hopfield in --storage projection", "perceptron in", "bam in in"])
def test_images_in_a_subfolder_for_each_class_train_and_probe(cli, tmp_path, rule):
    for label, values in zip(LETTERS.labels, LETTERS.values, strict=True):
        draw(tmp_path / "in" / label / "1.png", values)
    cli(f"train {rule} -o m.npz")
    probes = cli.json("compare m.npz in --engine native")["probes"]
    assert [each.get("circuit_class") or each["circuit_memory"] for each in probes] == list("LTX")


def huge_npy(path):
    with open(path, "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)


def huge_npz(path):
    huge_npy("x.npy")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write("x.npy")


def unequal(path):
    draw(path / "a.png", LETTERS.values[0])
    Image.new("L", (7, 5)).save(path / "b.png")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        (
            "f.xlsx",
            lambda p: workbook(p, [[1, 2, 3], [4, None, 6]]),
            "row 2, column 2: the cell is",
        ),
        (
            "f.xlsx",
            lambda p: workbook(p, [[1, "=A1"], [3, "=A2"]]),
            "row 1, column 2: this formula",
        ),
        (
            "f.xlsx",
            lambda p: workbook(p, [[1, 2], ["=A1", "=B1"]]),
            "row 2, column 1: this formula",
        ),
        ("f.xlsx", lambda p: workbook(p, [[1, 2], [3, "#DIV/0!"]]), "row 2, column 2: '#DIV/0!'"),
        ("f.npy", lambda p: np.save(p, [[1, 2], [np.nan, 4]]), "row 2, column 1: nan"),
        ("f.npy", lambda p: np.save(p, [[1j]]), "complex128, not real"),
        ("f.npy", lambda p: np.save(p, np.ones((0, 3))), "one vector a row"),
        ("f.mat", lambda p: savemat(p, {"s": {"a": 1}}), "is a struct"),
        (
            "f.mat",
            lambda p: p.write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM"),
            "save it with -v7",
        ),
        ("f.xls", lambda p: p.write_text("x"), "save it as .xlsx"),
        ("f.npy", huge_npy, "over 268435456 values"),
        ("f.npz", huge_npz, "over 268435456 values"),
        ("f.png", lambda p: Image.new("1", (9000, 9000)).save(p), "over 67108864 pixels"),
        ("f.pgm", lambda p: p.write_bytes(b"P5 90000 90000 255 "), "over 67108864 pixels"),
        ("f", lambda p: p.mkdir(), "holds no images"),
        ("f", unequal, "7 by 5 pixels, but a.png has 5 by 7"),
    ],
)
def test_what_is_wrong_or_too_large_is_refused(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(cb.InputError, match=f"^{name}.*{message}"):
        cb.read_patterns(name)


def test_a_workbook_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TEXT_BYTES", 2**20)
    with zipfile.ZipFile(workbook("f.xlsx", [[1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2**21))
    with pytest.raises(cb.InputError, match="unpacks to over 1 MiB"):
        cb.read_patterns("f.xlsx")


def test_a_place_is_the_files_own_row_and_column(cli, tmp_path):
    (tmp_path / "p.csv").write_text("Title\n\nA,1,-1,-1\nB,1,0,-1\n")
    assert "p.csv, row 4, column 3 is 0 but" in cli.error("train hopfield p.csv -o m.npz")
    cb.save_network(cb.hopfield([[1, -1]]), "m.npz")
    assert "p.csv, row 3, column 4: a probe has width 3" in cli.error("compare m.npz p.csv")


def test_a_bare_array_in_ohms(cli, tmp_path):
    workbook("r.xlsx", [["Measured, in ohms"], [1e3, 2e3], [4e3, 1e30]])
    np.save("v.npy", [[1, 2]])
    assert_allclose(cli.json("solve r.xlsx v.npy --resistances")["currents"], [[1.5e-3, 5e-4]])
    assert_array_equal(cb.conductances([[2, np.inf]]), [[0.5, 0]])
    (tmp_path / "r.csv").write_text("1000\n1000")
    assert_allclose(cli.json("solve r.csv v.npy --resistances")["currents"], [[3e-3]])
    (tmp_path / "r.csv").write_text("Ohms\n1,2\n0,3")
    assert "r.csv, row 3, column 1: 0" in cli.error("solve r.csv v.npy --resistances")
