"""Glyphs with empty rows, and labelled grids as spreadsheets save them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import crossbar as cb
from crossbar.io.layout import AmbiguousError, TableLayout
from crossbar.networks.files.glyphs import glyphs_in

T_AND_L = [[1, 1, 1, 0, 1, 0, 0, 1, 0], [1, 0, 0, 1, 0, 0, 1, 1, 1]]


def read(text, **options):
    return glyphs_in(text, "g.txt", TableLayout(**options))


@pytest.mark.parametrize(
    ("text", "skip", "first"),
    [
        ("XXX\nX\n\n\nX X\nXXX\nX X", 0, "111100000"),
        ("XXX\nX\n\n\n\nX X\nXXX\nX X\n", 0, "111100000"),
        ("\nXXX\nX\n\nX X\nXXX\nX X", 0, "000111100"),
        ("XXX\n\nXXX\n\nX X\nXXX\nX X", 0, "111000111"),
        ("1, 2\r\n\r\nXXX\r\nX\r\n\r\nX X\r\nXXX\r\nX X", 1, "000111100"),
        ("=\nXXX\n\nXXX\nH\nX X\nXXX\nX X", 0, "111000111"),
        ("r\n\nXXX\nX\n\nH\nX X\nXXX\nX X", 0, "000111100"),
        ("r,,\n1,1,1\n1,,\n,,\n,,\nH,,\n1,,1\n1,1,1\n1,,1", 0, "111100000"),
    ],
)
def test_the_advised_shape_restores_empty_rows(text, skip, first):
    with pytest.raises(AmbiguousError, match=r"give `shape='3x3'`$"):
        read(text, skip=skip)
    glyphs = read(text, skip=skip, shape="3x3")
    assert_array_equal(glyphs.values > 0, [list(map(int, first)), [1, 0, 1, 1, 1, 1, 1, 0, 1]])


@pytest.mark.parametrize(
    "text",
    [
        "XXX\nX\nXXX\n\n\nXXX\nX",  # A wide gap, or an empty top row?
        "A\n\n\nXXX\nX\nB\nXXX\nX\nXXX",
        "0,,\n1,1,1\n1,,1\n1,1,1\n1,,\n,1,\n,1,\n,1,\n7,,\n1,1,1\n,,1\n,,1",  # 1 is a label.
    ],
)
@pytest.mark.parametrize("shape", [None, "3x3"])
def test_no_shape_is_advised_that_would_not_settle_the_rows(text, shape):
    with pytest.raises(cb.InputError, match="on dots or zeros") as refusal:
        read(text, shape=shape)
    assert "`shape" not in str(refusal.value)


@settings(max_examples=40, derandomize=True)
@given(arrays(bool, (3, 4, 5)))
def test_labelled_glyphs_on_spaces_come_back_with_their_shape(pictures):
    pictures[:, 1:3, 1:3] = True  # Enough ink to be a drawing
    lines = []
    for label, picture in zip("ABC", pictures, strict=True):
        lines += [label, *("".join(np.where(row, "#", " ")).rstrip() for row in picture), ""]
    glyphs = read("\n".join(lines), shape="5x4")
    assert_array_equal(glyphs.values > 0, pictures.reshape(3, -1))
    assert glyphs.labels == ("A", "B", "C")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("blank", ["0", "-1", ""])
@pytest.mark.parametrize("gap", [",,\n", "\n", ""])
@pytest.mark.parametrize(("label", "margin"), [("T", ""), ('"T"', ",")])
def test_grids_from_a_spreadsheet(separator, blank, gap, label, margin):
    text = f"{label},,\n1,1,1\n_,1,_\n_,1,_\n{gap}L,,\n1,_,_\n1,_,_\n1,1,1\n"
    text = "".join(f"{margin}{line}\r\n" for line in text.splitlines())
    glyphs = read(text.replace("_", blank).replace(",", separator))
    assert_array_equal(glyphs.values > 0, T_AND_L)
    assert (glyphs.labels, glyphs.picture) == (("T", "L"), (3, 3))


def test_digits_label_grids_of_zeros_and_ones():
    assert read("0,,\n1,1,1\n1,0,1\n1,,\n0,1,0\n0,1,0").labels == ("0", "1")


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1,0,1\n0,1,1\n1,1,0",
        "My bits,,\n1,0,1\n0,1,1\n1,1,0",
        "My bits,,\na,b,c\n1,0,1\n0,1,1\n,,\na,b,c\n1,1,0\n0,0,1",
        "label,a,b\ncat,1,\ndog,,1\ncow,1,1",
        "class,\n1,\n1,\n2,\n1,\n1,\n3,",
        "Run 1,,\n1,0,2\n0,1,1\nRun 2,,\n1,1,0\n0,3,1",
        ",,\n,,",
        "",
    ],
)
def test_tables_are_not_drawings(text):
    assert read(text) is None
