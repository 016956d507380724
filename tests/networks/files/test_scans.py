"""A character reads the same from a spoilt scan as from a clean one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import crossbar as cb
from crossbar.networks.files.scans import read_examples

SIDE = 120
DOWN, ACROSS = np.mgrid[:SIDE, :SIDE] / SIDE
LIKE = cb.alphabet()
DRAWINGS = {
    "E": "##### #.... #.... ####. #.... #.... #####",
    "O": ".###. #...# #...# #...# #...# #...# .###.",
    "box": "##### #...# #...# #...# #...# #...# #####",
    "thick": "####. ##.## ##.## ##.## ##.## ##.## ####.",
    "i": "..#.. ..... .##.. ..#.. ..#.. ..#.. #####",
    "umlaut": ".#.#. ..... #...# #...# #...# #...# .###.",
    "broken": "#...# #...# #...# #.#.# #...# #...# #...#",
    "bars": "##### ##### ..... ..... ..... ##### #####",
}


def pixels(name):
    return np.array([list(row) for row in DRAWINGS[name].split()]) == "#"


def page(name):
    """Grey levels of a glyph of 40 by 56 pixels, in the middle of white paper."""
    return np.where(np.pad(np.kron(pixels(name), np.ones((8, 8))), ((32,), (40,))), 30.0, 240.0)


def save(path, grey):
    Image.fromarray(np.clip(grey, 0, 255).astype(np.uint8)).save(path)
    return path


def read(path, grey):
    return cb.read_glyphs(save(path, grey), LIKE).values.reshape(9, 7)[1:-1, 1:-1] > 0


def framed(grey, inset):
    depth = SIDE * np.minimum.reduce([DOWN, ACROSS, DOWN[::-1], ACROSS[:, ::-1]])
    return np.where(abs(depth - inset) < 1.5, 0, grey)


def noisy(grey):
    return grey * (1 - DOWN / 2) + np.random.default_rng(0).normal(0, 6, grey.shape)


SPOILT = {
    "clean": lambda grey: grey,
    "cropped": lambda grey: grey[32:-32, 40:-40],
    "light on dark": lambda grey: (255 - grey) * (1 - ACROSS / 2),
    "frame": lambda grey: framed(grey, 0),
    "box of a form": lambda grey: framed(grey, 15),
    "light frame": lambda grey: 255 - framed(grey, 0),
    "scanner's edge": lambda grey: np.where(abs(ACROSS - 0.04) < 0.02, 0, grey),
    "on a desk": lambda grey: np.pad(grey, 30, constant_values=25),
    "uneven light": lambda grey: grey * (1 - 0.75 * ACROSS),
    "shadow": lambda grey: grey * np.where(ACROSS + DOWN / 3 > 0.7, 0.35, 1),
    "ruled": lambda grey: np.minimum(grey, np.where(DOWN * 4 % 1 < 0.05, 170, 255)),
    "pencil and a speck": lambda grey: np.where(
        np.hypot(DOWN - 0.1, ACROSS - 0.1) < 0.02, 0, 160 + grey / 3
    ),
    "noise": noisy,
}


@pytest.mark.parametrize("spoilt", SPOILT)
def test_only_the_character_is_read(tmp_path, spoilt):
    path = tmp_path / ("scan.jpg" if spoilt == "noise" else "scan.png")
    # A box that is cropped to its ink is also a light rectangle on dark, and is read as that.
    for name in DRAWINGS.keys() - ({"box"} if spoilt == "cropped" else set()):
        assert_array_equal(read(path, SPOILT[spoilt](page(name))), pixels(name), name)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(list(DRAWINGS)),
    specks=st.lists(st.tuples(st.integers(0, SIDE), st.integers(0, 30)), max_size=3),
    shade=st.floats(0, 0.7),
)
def test_specks_and_shade_change_no_pixel(tmp_path_factory, name, specks, shade):
    grey = page(name) * (1 - shade * DOWN)
    for row, column in specks:
        grey[row : row + 2, column : column + 2] = 0
    assert_array_equal(read(tmp_path_factory.getbasetemp() / "specks.png", grey), pixels(name))


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("margin", [2, 20])
def test_a_solid_shape_is_not_taken_for_its_ground(tmp_path, ink, margin):
    grey = np.pad(np.full((100, 100), ink), margin, constant_values=255 - ink)
    assert read(tmp_path / "square.png", grey).all()


def test_a_large_photograph(tmp_path):
    photograph = ImageOps.scale(Image.fromarray(noisy(page("E")).astype(np.float32)), 10)
    assert_array_equal(read(tmp_path / "e.jpg", np.asarray(photograph)), pixels("E"))


def test_a_thin_stroke_between_thick_ones_is_kept(tmp_path):
    grey = np.full((SIDE, SIDE), 255)
    grey[25:95, 35:45] = 0
    grey[25:95, 75:85] = 0
    grey[58:62, 35:85] = 0
    assert_array_equal(read(tmp_path / "h.png", grey), cb.letters("H").values.reshape(7, 5) > 0)


@pytest.mark.parametrize("margin", [4, 40])
def test_several_characters_are_refused_and_one_of_them_is_read(tmp_path, margin):
    first, second = (page(name)[:, 40 - margin : 80 + margin] for name in "EO")
    with pytest.raises(cb.InputError, match=r"several characters.*crop it to one"):
        read(tmp_path / "word.png", np.hstack([first, second]))
    assert_array_equal(read(tmp_path / "word.png", first), pixels("E"))


@pytest.mark.parametrize("shade", [0, 0.7])
def test_empty_paper_is_refused(tmp_path, shade):
    with pytest.raises(cb.InputError, match="blank"):
        read(tmp_path / "paper.png", 240 * (1 - shade * ACROSS))


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_mixed_sizes_are_fitted_in_any_order(tmp_path, names):
    small, large = names
    save(tmp_path / f"{small}.png", page("E")[::8, ::8])
    save(tmp_path / f"{large}.png", page("O"))
    examples = read_examples(tmp_path, most_pixels=400)
    glyphs = dict(zip(examples.labels, examples.values.reshape(2, 9, 7) > 0, strict=True))
    assert_array_equal(glyphs[small], np.pad(pixels("E"), 1))
    assert_array_equal(glyphs[large], np.pad(pixels("O"), 1))
