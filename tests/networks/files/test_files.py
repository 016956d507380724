"""Users' files, as they really come."""

import json
import zipfile

import numpy as np
import pytest
from cases import BIPOLAR_PAIRS, THREE
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import crossbar as cb

TABLE = [[1, -0.5, 2], [0.25, 1, -1]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, reader=cb.read_patterns):
        path = tmp_path / "user.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(path)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "1,-0.5,2\n0.25,1,-1",
        "\ufeff1,-0.5,2\r\n0.25,1,-1\r\n",
        "1,-0.5,2\r0.25,1,-1\r",
        "1;-0,5;2\n0,25;1;-1\n",
        "1\t-0,5\t2\n0,25\t1\t-1\n",
        "  1   -0.5  2\n 0.25 \t 1    -1 \n",
        "1 -0,5 2\n0,25 1 -1\n",
        "1, -0.5, 2\n0.25, 1, -1\n",
        '"1","-0,5","2"\n"0,25","1","-1"\n',
        "\n1,-0.5,2,\n\n,,\n0.25,1,-1,,\n\n",
        "+1,−0.5,2.0\n2.5E-1,+1,−1\n",
        "My patterns; second try\n\na,b,c\n1,-0.5,2\n0.25,1,-1\n",
        "Run 7 of 2026\n1 -0.5 2\n0.25 1 -1\n",
        "# saved by numpy, 2 rows\n1 -0.5 2\n0.25 1 -1\n",
        "1 -0.5 2;\n0.25 1 -1;\n",
        "WL/BL,0,1,2\n0,1,-0.5,2\n1,0.25,1,-1",
        "row\\col,BL1,BL2,BL3\n7,1,-0.5,2\n8,0.25,1,-1",
        "WL/V,BL/V,I/V\n1,-0.5,2\n0.25,1,-1",
        "x/V,1,2\n1,-0.5,2\n0.25,1,-1",
        ",0,1,2,label\n0,1,-0.5,2,7\n1,0.25,1,-1,3",
        "WL/BL,1,2,3\nWL1,1,-0.5,2\nWL2,0.25,1,-1",
        "Row,a,b,c\n1,1,-0.5,2\n2,0.25,1,-1",
        ",0,1,2\n0,1,-0.5,2\n1,0.25,1,-1\n",
    ],
)
def test_forms_of_one_table(read, text):
    assert_array_equal(read(text), TABLE)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("A,1,-0.5,2\nB,0.25,1,-1", ("A", "B")),
        ("1;-0,5;2;cat\n0,25;1;-1;hot dog", ("cat", "hot dog")),
        ("Label,a,b,c\nA,1,-0.5,2\n7,0.25,1,-1", ("A", "7")),
        ('"=1+1",1,-0.5,2\n"two\nlines",0.25,1,-1', ("=1+1", "two\nlines")),
        ("#1,1,-0.5,2\n#2,0.25,1,-1", ("#1", "#2")),
    ],
)
def test_labels(read, text, labels):
    patterns = read(text)
    assert_array_equal(patterns, TABLE)
    assert patterns.labels == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,,2\n3,4,5", "row 1, column 2: the cell is empty"),
        (",1,2\n3,4,5\n3,4,5", "row 1, column 1: the cell is empty"),
        ("1,2,3\n\n4,5\n6,7,8", "row 3, column 3: the cell is empty"),
        ("1,l,1\n1,1,1", "row 1, column 2: 'l'"),
        ("l,1,1\n1,1,1", "row 1, column 1: 'l'"),
        ("1,2\n3,NaN", "row 2, column 2: 'NaN'"),
        ("1,2\n3,1e999", "row 2, column 2"),
        ("1,2\nx,y\n3,4", "row 1: these may be data, but row 2 is not"),
        ("1,234\t5\n2,500\t6", "decimals or thousands"),
        ("1,5;2.5\n1;2", "one decimal mark"),
        ("0,1,2\n0.5,0.1,0.2", "header or data"),
        ("a,b,c\n1,2,\n3,4,", "row 2, column 3: the cell is empty"),
        ("10u,2e-5\n30u,4e-5", "row 1, column 1: '10u'.*plain numbers"),
        ("10u,20u\n3e-5,4e-5", "row 1, column 1: '10u'"),
        ("0.1,200m\n0.2,100m", "row 1, column 2: '200m'"),
        ("A: 1,0,1\nB: 0,1,1", "row 1, column 1: 'A: 1'"),
        ("A 1,0,1\nB 0,1,1", "row 1, column 1: 'A 1'"),
        ("[1, -1, 1]\n[1, 1, 1]", "row 1, column 1"),
        ("1,2\n#N/A,#N/A\n3,4", "row 2, column 1: '#N/A'"),
        ("#DIV/0!,#DIV/0!\n3,4", "row 1, column 1: '#DIV/0!'"),
        ("label,a\n,1\nA,2", "row 2, column 1: no label"),
        ("A,1\nB,2\nTotal,3", "row 3: a total"),
        ("NA,NA\n1,2", "row 1, column 1: 'NA'"),
        ("1.0D-4 2.0D-4\n1 2", "row 1, column 1"),
        ("1,2,open\n3,4,open", "row 1, column 3: 'open'"),
        ("4,700\n1,000", "row 2, column 2: '000' looks like thousands"),
        ("only words", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("1,2\n3,4".encode("utf-16-le"), "no byte-order mark"),
        ("A\n#.#\n.#\n", "line 3: 2 pixels"),
        ("A\n#.#\n.#.\nB\n###\n", "line 5: this glyph has 1 row,"),
        ("A\n#o#\n.#.\n###\n", "line 2: '#o#'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_place(read, content, message):
    with pytest.raises(cb.InputError, match=rf"user\.txt.*{message}"):
        read(content)


@given(
    st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.lists(st.floats(-1e6, 1e6), min_size=width, max_size=width), min_size=1, max_size=5
        )
    ),
    st.sampled_from([",", ", ", ";", "\t", "   "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "Title\n"]),
)
def test_tables_round_trip(tmp_path_factory, rows, separator, newline, title):
    text = title + newline.join(separator.join(map(repr, row)) for row in rows)
    (path := tmp_path_factory.getbasetemp() / "t").write_bytes(text.encode())
    assert_array_equal(cb.read_patterns(path), rows)


@given(st.text('01-+.,;\t \n"e#xA', max_size=30))
def test_any_text_gives_numbers_or_a_clear_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "file").write_bytes(text.encode())
    try:
        assert np.isfinite(cb.read_patterns(path).values).all()
    except cb.InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("T\n###\n.#.\n\nL\n#..\n###\n", ("T", "L")),
        ("Two letters\n\nT\r\n ###\r\n\r\n .#.\r\nL\r\n #..\r\n ###", ("T", "L")),
        ("###\n.#.\n\n#..\n###\n", ()),
    ],
)
def test_glyphs(read, text, labels):
    patterns = read(text)
    assert_array_equal(patterns, [[1, 1, 1, -1, 1, -1], [1, -1, -1, 1, 1, 1]])
    assert (patterns.labels, patterns.picture) == (labels, (2, 3))


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "good.npy", np.ones((2, 3, 4), bool))
    assert cb.read_patterns(tmp_path / "good.npy").picture == (3, 4)
    np.save(tmp_path / "bad.npy", np.array([{}]))
    with pytest.raises(cb.InputError, match="pickled objects"):
        cb.read_patterns(tmp_path / "bad.npy")


def test_hardware_files(read):
    hardware = read('\ufeffpreset = "Realistic"\r\n[Wire]\r\nR_ROW = "1.5k"\r\n', cb.read_hardware)
    assert hardware == cb.preset("realistic").set({"wire.r_row": 1500})
    for text, message in [
        ("[wire]\nr_row = 10k", "needs its quotes"),
        ("[wires]\nr_row = 1", "wire.r_row"),
    ]:
        with pytest.raises(cb.InputError, match=rf"user\.txt.*{message}"):
            read(text, cb.read_hardware)


@pytest.mark.parametrize(
    "network",
    [
        cb.hopfield(cb.letters("AB"), order="continuous", threshold=0.1),
        cb.bam(*BIPOLAR_PAIRS, y_external=np.arange(5), self_weight=1).probed_at("y"),
        cb.olam(*BIPOLAR_PAIRS),
    ],
)
def test_a_saved_network_comes_back_whole(network, tmp_path):
    cb.save_network(network, tmp_path / "model")
    loaded = cb.load_network(tmp_path / "model")
    with np.printoptions(threshold=10**6, precision=17):
        assert repr(loaded) == repr(network)


def test_files_that_are_not_networks(read, tmp_path):
    cb.save_network(cb.little(THREE), tmp_path / "model.npz")
    whole = (tmp_path / "model.npz").read_bytes()
    for content in ("1,2,3", whole[:200], whole[:100] + bytes(50) + whole[150:]):
        with pytest.raises(cb.InputError, match="not a saved network"):
            read(content, cb.load_network)
    assert zipfile.is_zipfile(tmp_path / "model.npz")
    future = json.dumps({"format": "crossbar-sim network", "version": 99}).encode()
    np.savez(tmp_path / "future.npz", network=np.frombuffer(future, np.uint8))
    with pytest.raises(cb.InputError, match="version 99"):
        cb.load_network(tmp_path / "future.npz")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0011\n1010", [[0, 0, 1, 1], [1, 0, 1, 0]]),
        ("Title\nA +-+\nB --+", [[1, -1, 1], [-1, -1, 1]]),
        ("+ - +\n- - +", [[1, -1, 1], [-1, -1, 1]]),
        ("10\n11", [[10], [11]]),
        ("0.5,1000\n1,1010", [[0.5, 1000], [1, 1010]]),
    ],
)
def test_bits_written_as_strings_or_signs(read, text, values):
    assert_array_equal(read(text), values)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("cat\r\nhot dog\r\n\r\ncat\r\n", ("cat", "hot dog", "cat")),
        ("My classes\nLabel\nA\n7\n", ("A", "7")),
    ],
)
def test_a_column_of_labels_as_targets(read, text, labels):
    assert read(text, cb.read_targets) == labels
    assert_array_equal(read("Digits\n3\n7", cb.read_targets), [[3], [7]])


@pytest.mark.parametrize("rule", [cb.perceptron, cb.hopfield])
def test_probes_follow_the_training_tables_header(read, rule):
    table = read("label,a,b,c\nx,1,1,-1\ny,-1,-1,1")
    network, moved = rule(table), read("C,label,A,B\n-1,x,1,1\n1,y,-1,-1")
    assert_array_equal(cb.recall(network, moved).outputs, cb.recall(network, table).outputs)
