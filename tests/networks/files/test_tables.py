"""The rules for a table's header, index, labels and units, and the options that override them."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import bits
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

import crossbar as cb
from crossbar.io.layout import AmbiguousError


@pytest.fixture
def read(cli):
    def write_and_read(content, reader=cb.read_patterns, **options):
        Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader("t.csv", **options)

    return write_and_read


LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2026/01/05\n***End_of_Header***\t\n\n"
    "Channels\t1\nSamples\t2\nDelta_X\t1.000000\n***End_of_Header***\t\n"
    "X_Value\tVoltage\tComment\n0.1\t0.2\n0.3\t0.4\n"
)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (",a,b\n0,0.1,0.2\n1,0.3,0.4", ()),
        (",a,b,label\n7,0.1,0.2,0\n3,0.3,0.4,1", ("0", "1")),
        ("Id,a,b,Species\n1,0.1,0.2,x\n2,0.3,0.4,y", ("x", "y")),
        ("Unnamed: 0,a,id,b\n0,0.1,17,0.2\n1,0.3,18,0.4", ()),
        ("name,a,b,class\nAnn,0.1,0.2,1\nBo,0.3,0.4,2", ("1", "2")),
        (",a,b\np,0.1,0.2\nq,0.3,0.4", ("p", "q")),
        ('"a" "b"\n"1" 0.1 0.2\n"2" 0.3 0.4', ()),
        ('"","a","b"\n"1",0.1,0.2\n"2",0.3,0.4', ()),
        ("label,1,2\nup,0.1,0.2\ndown,0.3,0.4", ("up", "down")),
        ("label,1,2\n5,0.1,0.2\n6,0.3,0.4", ("5", "6")),
        ("cold,hot\n-,-\n0.1,0.2\n0.3,0.4", ()),
        ("a,b,class\n[cm],[cm],\n0.1,0.2,1\n0.3,0.4,2", ("1", "2")),
        ('"big A" 0.1 0.2\nC 0.3 0.4', ("big A", "C")),
        (LABVIEW, ()),
        ("x,y,kind\n0.1,0.2,+\n0.3,0.4,-", ("+", "-")),
        ("0.1,0.2,open\n0.3,0.4,short", ("open", "short")),
        ("0.1,0.2,x\n0.3,0.4,y;z", ("x", "y;z")),
        ("#a 0.1 0.2\nb 0.3 0.4", ("#a", "b")),
        ("#,a,b\n1,0.1,0.2\n2,0.3,0.4", ()),
        ("# row weights\n0.1 0.2\n0.3 0.4", ()),
        ("# name only\n0.1\t0.2\n0.3\t0.4", ()),
        ("name,x,y,class\n#1,0.1,0.2,a\n#2,0.3,0.4,b", ("a", "b")),
        ("caf\u00e9,0.1,0.2\ncafe\u0301,0.3,0.4", ("café", "café")),
        ("Vg,Id\n0.1,0.2\n0.3,0.4", ()),
        ("name,400,450\nx,0.1,0.2\ny,0.3,0.4", ("x", "y")),
        ("a,b,label\ncm,cm,\n0.1,0.2,0\n0.3,0.4,1", ("0", "1")),
        ("Model,2450\nCount,2\nReading,Value\n0.1,0.2\n0.3,0.4", ()),
        ("a\tb\tlabel\r\n0,1\t0,2\té\r\n0,3\t0,4\tΩ\r\n".encode("utf-16"), ("é", "Ω")),
        ("a;b;label\n0,1;0,2;é\n0,3;0,4;€".encode("cp1252"), ("é", "€")),
    ],
)
def test_tables_that_the_rules_settle(read, text, labels):
    table = read(text)
    assert_array_equal(table, [[0.1, 0.2], [0.3, 0.4]])
    assert table.labels == labels


@pytest.mark.parametrize(
    ("text", "settings", "values"),
    [
        ("0,1\n0.2,0.1\n0.1,0.5", {"header": True}, [[0.2, 0.1], [0.1, 0.5]]),
        ("0,1,2\n10,22,47", {"header": False}, [[0, 1, 2], [10, 22, 47]]),
        ("Cell,1,2,3\nc1,0.5,1,2", {"header": True}, [[0.5, 1, 2]]),
        ("0,5\n1,6\n2,8", {"index": True}, [[5], [6], [8]]),
        ("0,5\n1,6\n2,8", {"index": False}, [[0, 5], [1, 6], [2, 8]]),
        ("a b\n1 5 6\n2 7 8\n3 9 9", {"index": True}, [[5, 6], [7, 8], [9, 9]]),
        ("Room 1,0,1\nRoom 2,1,1", {"label": 1}, [[0, 1], [1, 1]]),
        ("3b,0,1\n4c,1,1", {"label": 1}, [[0, 1], [1, 1]]),
        ("2450,on\n1,2,3", {"skip": 1}, [[1, 2, 3]]),
        ("1 0\n1 1\n\n0 1\n1 1", {"shape": "2x2"}, [[1, 0, 1, 1], [0, 1, 1, 1]]),
        ("10\n01\n\n01\n11", {"shape": "2x1"}, [[1, 0], [0, 1], [0, 1], [1, 1]]),
    ],
)
def test_what_fits_two_readings_names_the_option_that_settles_it(read, text, settings, values):
    ((name, value),) = settings.items()
    with pytest.raises(cb.InputError, match=f"`{name}={value!r}`"):
        read(text)
    assert_array_equal(read(text, **settings), values)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("OVERFLOW,OVERFLOW\n22000,47000", "row 1, column 1: 'OVERFLOW'"),
        ("4k7,2k2\n22000,47000", "row 1, column 1: '4k7'"),
        ("A,4k7,2k2\nB,22000,47000", "row 1, column 2: '4k7'"),
        ("22000,47000,OL\n10000,12000,OL", "row 1, column 3: 'OL'"),
        ("big A 1 0 1\nbig B 0 1 1\nC 1 1 0", "quote a label"),
        ("A,1\nB,1,0,1", "row 2: 4 cells"),
        ("A,1,2\nB,3,4\nC,OL,OL\n5,6,7", "row 1, column 1: 'A'"),
        ("a,b\nerr,err\n1,2", "row 2, column 1: 'err'"),
        ("a,b,label\nlow,high,cat\n1,2,dog", "row 2: this is neither"),
        ("##\n.#\nT\n\n#.\n##\nL", "labels are below"),
        ("name,x,y\n#1,1,2\n#2,5,OL", "row 3, column 3: 'OL'"),
        ("a b c\n1 1 0\n0 1 1\nEnd", "row 4"),
        ("1_0,2\n3,4", "'1_0'"),
    ],
)
def test_a_bad_row_is_never_passed_over(read, text, place):
    with pytest.raises(cb.InputError, match=place):
        read(text)


def test_a_number_is_a_number(read, cli):
    assert_array_equal(read("1000\n1100\n1010", cb.read_targets), [[1000], [1100], [1010]])
    assert_array_equal(read("1000\n0110", cb.read_targets), [[1, 0, 0, 0], [0, 1, 1, 0]])
    assert_array_equal(read("1000\n1100", bits=False), [[1000], [1100]])
    Path("w.csv").write_text("1000\n1100\n1010\n1001")
    cli("import w.csv --rows inputs --mean 1000 --std 10,100,1000,1000 -o model")
    assert cb.recall(cb.load_network("model"), [[1010, 1100, 1000, 1000]]).outputs[
        0
    ] == pytest.approx([2100])


@pytest.mark.parametrize("text", ["0110,a\n1001,b", "a 0110\nb 1001", "bits,label\n0110,a\n1001,b"])
def test_bits_beside_their_labels(read, text):
    assert_array_equal(read(text), [[0, 1, 1, 0], [1, 0, 0, 1]])


def test_options_are_never_ignored(read):
    assert_array_equal(read("name,mass\na,1000\nb,1100"), [[1000], [1100]])
    assert_array_equal(read("1,2\n3,4", header=True), [[3, 4]])
    assert read("1, 2 and 3\n##\n.#", skip=1).picture == (2, 2)
    for text, options in [("1,2", {"bits": True}), ("a,b\n1,2,3,4\n5,6,7,8", {"header": True})]:
        with pytest.raises(cb.InputError):
            read(text, **options)


@pytest.mark.parametrize("text", [",label\n0,3\n1,7", "Id,Species\n1,3\n2,7"])
def test_labels_beside_an_index_as_targets(read, text):
    assert read(text, cb.read_targets) == ("3", "7")


def test_a_command_takes_the_label_column_and_says_what_it_read(cli):
    Path("uci.data").write_text("3,0,0\n4,1,0\n0,3,1\n1,4,1")
    assert "--label" in cli.error("train wiener uci.data -o model")
    said = "Read uci.data: 4 rows of 2 values, labels from column 3."
    assert said in cli("train wiener uci.data --label last -o model")
    assert said in cli("compare model uci.data --label 3 --calibration uci.data --engine native")
    result = cli.json("compare model uci.data --label 3 --engine native")
    assert (result["ideal_accuracy"], result["inputs"]) == (1, [said[5:-1]])
    assert "none of its 3 columns" in cli.error("compare model uci.data --label kind")


@pytest.mark.parametrize(
    ("cells", "more"),
    [
        ("R1 (kΩ),R2 (kΩ)\n10,20\n50,100", "--resistances"),
        ("R1 [kOhm],R2 [MΩ]\n10,0.02\n50,0.1", ""),
        ("G1,G2\nµS,µS\n100,50\n20,10", ""),
        ("G1_uS,G2_uS\n100,50\n20,10", ""),
        ("# G1 (uS),G2 (uS)\n100,50\n20,10", ""),
        ("G (uS),BL1,BL2\nWL1,100,50\nWL2,20,10", ""),
        ("Load 10 kOhm, read at 100 mV\n\nc1;c2\n1e-4;5e-5\n2e-5;1e-5", ""),
        ("# cells in kohm\n10 20\n50 100", ""),
        ("a,b,unit\n10,20,kohm\n50,100,kohm", ""),
        ("Measured, in kohms\n\n10;20\n50;100", ""),
    ],
)
def test_solve_applies_the_units_of_a_header(cli, cells, more):
    Path("g.csv").write_text(cells, encoding="utf-8")
    Path("v.csv").write_text("V1 (mV),V2 (mV)\n200,100")
    assert_allclose(cli.json(f"solve g.csv v.csv {more}")["currents"], [[22e-6, 11e-6]])


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("I (mA),I (mA)", "is in mA"),
        ("a (mVpp),b (mVpp)", "is in mVpp"),
        ("a (MV),b (MV)", "milli or mega"),
        ("V1 (mV),V2", "has no unit"),
        ("a (kΩ),b (kΩ)", "is in kΩ"),
    ],
)
def test_solve_refuses_units_that_do_not_fit(cli, header, message):
    Path("g.csv").write_text("1e-4\n1e-4")
    Path("v.csv").write_text(f"{header}\n200,100", encoding="utf-8")
    assert message in cli.error("solve g.csv v.csv")


def test_measured_cells_may_be_in_ohms(cli):
    cb.save_network(cb.hardwired([[1, -0.5]], activation="linear"), "model")
    cli("parts model -o parts.csv")
    parts = pd.read_csv("parts.csv")
    parts["actual (kΩ)"] = 1e-3 / parts.pop("actual_S")
    parts.to_csv("parts.csv", index=False)
    Path("x.csv").write_text("1,1")
    result = cli.json("compare model x.csv --engine native --set cell.measured=parts.csv")
    assert result["probes"][0]["circuit"] == pytest.approx([0.5])


GLYPHS = [[1, 1, 1, -1, 1, -1, -1, 1, -1], [1, -1, -1, 1, -1, -1, 1, 1, 1]]


@pytest.mark.parametrize("ink", "#*XO1x@")
@pytest.mark.parametrize("blank", ". ")
@pytest.mark.parametrize("labels", [(), ("T", "L")])
def test_glyphs_in_any_ink(read, ink, blank, labels):
    drawings = ["###\n.#.\n.#.", "#..\n#..\n###"]
    if labels:
        drawings = [f"{label}\n{each}" for label, each in zip(labels, drawings, strict=True)]
    text = "\n\n".join(drawings).replace(".", blank).replace("#", ink)
    glyphs = read("\n".join(line.rstrip() for line in text.splitlines()))
    assert_array_equal(glyphs, GLYPHS)
    assert (glyphs.labels, glyphs.picture) == (labels, (3, 3))


@pytest.mark.parametrize(
    "text",
    [
        "T\n111\n010\n010\n\nL\n100\n100\n111",
        "T\n1 1 1\n-1 1 -1\n-1 1 -1\nL\n1 -1 -1\n1 -1 -1\n1 1 1",
    ],
)
def test_labelled_grids_of_numbers_are_pictures(read, text):
    assert_array_equal(read(text), GLYPHS)


@pytest.mark.parametrize(("layout", "picture"), [((9, 1), None), ((3, 3), (3, 3)), ((1, 9), None)])
def test_a_folder_with_a_pattern_in_each_file(cli, layout, picture):
    Path("in").mkdir()
    Path("in/README.txt").write_text("Two letters")
    for name, values in zip("TL", GLYPHS, strict=True):
        np.savetxt(f"in/{name}.pat", np.reshape(values, layout), "%d")
    patterns = cb.read_patterns("in")
    assert_array_equal(patterns, GLYPHS[::-1])
    assert (patterns.labels, patterns.picture) == (("L", "T"), picture)
    assert "2 pictures of 3x3" in cli("train hopfield in --shape 3x3 -o model")


def test_a_folder_of_glyphs_on_spaces_keeps_their_places(cli):
    Path("in").mkdir()
    Path("in/i.txt").write_text(" X\n X\n XX")
    Path("in/l.txt").write_text("X\nX\nXX")
    assert_array_equal(cb.read_patterns("in").values > 0, bits("010010011", "100100110"))


def test_a_large_table_needs_little_more_than_its_array(read):
    pixels = np.random.default_rng(0).integers(256, size=(1000, 784))
    np.savetxt("large.csv", pixels, "%d", ",")
    tracemalloc.start()
    table = cb.read_patterns("large.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(table, pixels)
    assert peak < 4 * table.values.nbytes


def write_with_pandas(rng, values, labels):
    frame = pd.DataFrame(values)
    if rng.random() < 0.6:
        frame.columns = [
            pick(rng, ["x{}", "width {}", "V{} (mV)"]).format(k) for k in frame.columns
        ]
    header = rng.random() < 0.7
    if labels:
        frame.insert(pick(rng, [0, values.shape[1]]), "label", labels)
    frame.index.name = pick(rng, [None, None, "id", "index"])
    options = {"header": header, "index": rng.random() < 0.5}
    if rng.random() < 0.25:
        frame.to_excel("t.xlsx", engine=pick(rng, ["openpyxl", "xlsxwriter"]), **options)
        return "t.xlsx", options
    separator = pick(rng, [",", ",", ";", "\t", " ", "|"])
    frame.to_csv(
        "t.csv",
        sep=separator,
        decimal=pick(rng, ".," if separator in ";\t" else "."),
        quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        float_format=pick(rng, [None, "%.3f", "%.6e"]),
        encoding=pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        lineterminator=pick(rng, ["\n", "\r\n"]),
        **options,
    )
    return "t.csv", options


def write_with_numpy(rng, values, labels):
    separator = pick(rng, [" ", ",", ", ", "\t", ";"])
    names = separator.join(f"x{k}" for k in range(values.shape[1]))
    header, comments = pick(rng, [("", "# "), (names, "# "), (names, ""), ("Run 3, 2 h", "# ")])
    spelling = pick(rng, ["%.18e", "%g", "%12.3f", "%s"])
    np.savetxt("t.csv", values, spelling, separator, header=header, comments=comments)
    return "t.csv", {"header": bool(header and not comments), "index": False}


def as_rows(rng, values, labels):
    rows = values.tolist()
    names = [f"x{k}" for k in range(values.shape[1])]
    if labels:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
        names = ["Label", *names]
    header = rng.random() < 0.5
    title = [["My measurements"], []] if rng.random() < 0.3 else []
    return title + [names] * header + rows, {"header": header, "index": False}


def write_with_csv(rng, values, labels):
    rows, options = as_rows(rng, values, labels)
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(file, pick(rng, csv.list_dialects()), quoting=quoting).writerows(rows)
    return "t.csv", options


def write_with_openpyxl(rng, values, labels):
    rows, options = as_rows(rng, values, labels)
    book, margin = Workbook(), [None] * rng.integers(3)
    for row in rows:
        book.active.append(margin + row)
    book.save("t.xlsx")
    return "t.xlsx", options


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize(
    ("write", "count"),
    [
        (write_with_pandas, 500),
        (write_with_numpy, 200),
        (write_with_csv, 200),
        (write_with_openpyxl, 60),
    ],
)
@pytest.mark.usefixtures("cli")
def test_random_tables_come_back_as_written_or_are_refused(write, count):
    """A table has three rows and columns at least: in a smaller one, 0, 1 could be anything."""
    asked = refused = 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        shape = (250 if seed % 50 == 0 else rng.integers(3, 7), rng.integers(3, 7))
        kinds = [rng.integers(2, size=shape), rng.integers(-9, 256, shape)]
        values = pick(rng, [*kinds, rng.normal(0, 30, shape).round(3), kinds[1] * 1.0])
        labels = ()
        if write is not write_with_numpy and rng.random() < 0.5:
            labels = tuple(
                rng.choice(
                    ["cat", "hot dog", "café", "a-b", "x, y", "p;q", "C#"], shape[0]
                ).tolist()
            )
        path, options = write(rng, values, labels)
        try:
            try:
                table = cb.read_patterns(path)
            except AmbiguousError:
                asked += 1
                table = cb.read_patterns(path, **options)
        except cb.InputError:
            refused += 1
            continue
        assert_allclose(table.values, values, rtol=1e-6, strict=False, err_msg=f"seed {seed}")
        assert (table.values.shape, table.labels) == (values.shape, labels), seed
    assert asked < 0.35 * count
    assert refused < 0.1 * count


def test_a_header_of_numbers_that_is_too_short_is_refused(tmp_path):
    path = tmp_path / "ragged.csv"
    path.write_text("1,1,1\n-1,1,1,5\n")
    for read in (lambda: cb.read_patterns(path, header=True), lambda: cb.read_graph(path)):
        with pytest.raises(cb.InputError, match=r"has 3; (give every row|a matrix is square)"):
            read()


@pytest.mark.parametrize("text", ["0,1\n0.5,0.2\n0.1,0.3", "3b,1,2\n4c,1,2", "7,8,9\nV1,V2\n1,2"])
def test_a_second_file_is_advised_no_option_of_the_first(cli, text):
    Path("g.csv").write_text("1e-4\n1e-4")
    Path("t.csv").write_text(text)
    assert "--" in cli.error("solve t.csv g.csv")
    assert "--" not in cli.error("solve g.csv t.csv")
    assert "--" not in cli.error("hardware --set cell.measured=t.csv")


def test_options_that_contradict_a_file_are_refused(cli):
    Path("g.csv").write_text("G1 (uS)\n100")
    np.save("v.npy", [[1.0]])
    assert "leave out --resistances" in cli.error("solve g.csv v.npy --resistances")
    assert "--skip" in cli.error("solve v.npy v.npy --skip 1")
