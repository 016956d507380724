"""Files as users upload them to the workbench."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import crossbar as cb
from crossbar.lab.routes import MAX_UPLOAD
from crossbar.lab.server import create_app
from crossbar.lab.widths import has_a_value_too_many, likeliest_width

UPRIGHT = (cb.letters("TEXL").values > 0).astype(int)
ON_THEIR_SIDES = UPRIGHT.reshape(-1, 7, 5).transpose(0, 2, 1).reshape(-1, 35)


@pytest.fixture(scope="module")
def upload():
    client = create_app().test_client()

    def post(files, **reading):
        data = {"files": [(io.BytesIO(content), name) for name, content in files.items()]}
        with client.post("/upload", data=data | reading) as response:
            response.request.input_stream.close()
            return response.json

    return post


def table(*columns):
    rows = np.column_stack(columns).astype(str)
    return {"p.csv": "\n".join(map(",".join, rows)).encode()}


def as_rows(pixels):
    return ["".join(map(str, row)) for row in pixels]


def archive(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def image(letter):
    """One of the `UPRIGHT` letters, large."""
    pixels = np.kron(np.pad(UPRIGHT[letter].reshape(7, 5), 1), np.ones((10, 10)))
    Image.fromarray((255 - 255 * pixels).astype(np.uint8)).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_a_table_and_images(upload):
    found = upload({"../../mine.csv": b"A;1;0;1;0\nB;0;0;1;1"})
    assert (found["name"], found["width"], found["widths"]) == ("mine.csv", 2, [1, 2, 4])
    assert (found["labels"], found["rows"]) == (["A", "B"], ["1010", "0011"])
    images = upload({"b.png": image(0), "a.png": image(1)})
    assert (images["width"], images["widths"], images["labels"]) == (7, [], ["a", "b"])


@pytest.mark.parametrize(("pixels", "width"), [(UPRIGHT, 5), (ON_THEIR_SIDES, 7)])
def test_the_width_is_found_from_the_strokes(upload, pixels, width):
    assert upload(table(pixels))["width"] == width
    assert upload(table(pixels), shape="35x1")["width"] == 35


@given(st.integers(5, 12), st.integers(5, 12), st.integers(0, 999))
def test_the_width_of_pictures_of_boxes_is_found(height, width, seed):
    rng = np.random.default_rng(seed)
    pictures = -np.ones((30, height, width))
    for picture in pictures:
        top, left = rng.integers(0, height - 2), rng.integers(0, width - 2)
        picture[top : rng.integers(top + 3, height + 1), left : rng.integers(left + 1, width)] = 1
    pixels = pictures.reshape(30, -1)
    assert likeliest_width(pixels) == width
    assert not has_a_value_too_many(pixels)


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [7, 1, 7, 0], [1, 2, 1, 2]])
@pytest.mark.parametrize("shape", ["", "5x7"])
def test_digits_are_labels_at_either_end(upload, labels, shape):
    counted = np.arange(4)
    for columns in ((labels, UPRIGHT), (UPRIGHT, labels), (counted, UPRIGHT, labels)):
        found = upload(table(*columns), shape=shape)
        assert (found["labels"], found["rows"]) == (list(map(str, labels)), as_rows(UPRIGHT))
        assert found["width"] == 5


def test_labels_that_look_like_pixels_are_asked_about(upload):
    file = table([0, 1, 0, 1], UPRIGHT)
    assert "“Label column” as first, last or none" in upload(file)["error"]
    assert upload(file, label="first")["rows"] == as_rows(UPRIGHT)
    assert len(upload(file, label="none")["rows"][0]) == 36


@pytest.mark.parametrize("typeface", ["plain", "bold", "square", "serif", "round"])
def test_the_digits_of_each_typeface_get_their_width(typeface):
    framed = cb.alphabet(typeface, "0123456789").values.reshape(10, 9, 7)
    for pictures in (framed, framed[:, 1:-1, 1:-1]):
        for turned in (pictures, pictures.transpose(0, 2, 1)):
            assert likeliest_width(turned.reshape(10, -1)) == turned.shape[2]


def test_labels_as_other_programs_save_them(upload):
    labels = np.array([7, 1, 7, 0])
    np.savetxt(text := io.BytesIO(), np.c_[labels, 255 * UPRIGHT])
    frame = pd.DataFrame(UPRIGHT)
    for files in (
        {"p.txt": text.getvalue()},
        {"p.npz": archive(X=UPRIGHT, y=labels)},
        {"p.csv": frame.set_index(labels).to_csv().encode()},
        {"p.csv": frame.assign(label=labels).to_csv().encode()},
    ):
        found = upload(files)
        assert (found["labels"], found["rows"]) == (["7", "1", "7", "0"], as_rows(UPRIGHT))
    assert upload({"xor.csv": b"a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0"})["labels"] == list("0110")
    assert upload({"p.npz": archive(X=UPRIGHT[:1], y=[3])})["labels"] == ["3"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("a_1 a_2 b-1", "a a b"),
        ("d_1 d_2 d_2(2)", "d_1 d_2 d_2"),
        ("d_1 d_2 d_3", "d_1 d_2 d_3"),
        ("d_1 d_2 plus", "d_1 d_2 plus"),
    ],
)
def test_images_share_a_label_only_if_their_numbers_count_copies(upload, names, labels):
    files = {f"{name}.png": image(k) for k, name in enumerate(names.split())}
    assert sorted(upload(files)["labels"]) == labels.split()
    assert sorted(upload(files, label="name")["labels"]) == names.split()


def test_images_that_scaling_makes_alike_are_named(upload):
    assert "a and b are the same" in upload({"a.png": image(0), "b.png": image(0)})["reading"]


def test_two_slips_in_the_first_column_are_no_labels(upload):
    pixels = UPRIGHT.copy()
    pixels[1:3, 0] = 11, 2
    assert "row 2, column 1 is 11" in upload(table(pixels))["error"]


@pytest.mark.parametrize(("labels", "column"), [([], 0), ([], -1), ([[5, 6, 7, 8]], 9)])
def test_a_slip_is_refused_at_its_place_and_is_no_label(upload, labels, column):
    pixels = UPRIGHT.copy()
    pixels[2, column] = 7
    place = f"row 3, column {column % 35 + 1 + len(labels)} is 7"
    assert place in upload(table(*labels, pixels))["error"]


def test_one_array_of_several_can_be_named(upload):
    several = {"p.npz": archive(x=UPRIGHT, y=list("TEXL"), z=np.eye(2))}
    assert upload(several, entry="x", label="y")["labels"] == list("TEXL")
    file = {"xy.npz": archive(x=UPRIGHT, y=np.eye(4))}
    assert upload(file)["error"] == (
        "xy.npz: it holds the arrays x, y; name one, as “Sheet or array” "
        "(see “How to read the file”)"
    )
    assert upload(file, entry="x")["rows"] == as_rows(UPRIGHT)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p.csv": b"1,0\n1,x"}, "p.csv, row 2, column 2"),
        ({"p.csv": b"1,0\n" * 501}, "p.csv: 501 examples"),
        ({"p.csv": b"1,0,1\n0,1,1\n" * 5 + b"11,0,0"}, "p.csv, row 11, column 1 is 11"),
        ({"p.csv": b"1,0,1\n0,1,0\n\n1,1,1\n0,0,1\n"}, "“Picture size” 3x2"),
        ({"p.csv": b"x" * 201 + b",1,0\nb,0,1"}, "at most 200 characters"),
        ({"p.npz": archive(x=np.array([["a", "b"]]))}, "p.npz"),
        ({"p.onnx": b"1"}, "is not read here"),
        ({"p.csv": bytes(MAX_UPLOAD)}, "an upload can be at most 8 MiB"),
        ({"p.csv": b"1,0", "q.csv": b"1,0"}, "choose one file"),
        ({"..": b"1,0"}, "choose a file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_are_in_the_pages_words(upload, files, message):
    error = upload(files)["error"]
    assert message in error
    assert not any(word in error for word in ("--", "crossbar", "convert", "float"))


@pytest.mark.parametrize("letters", ["TL", "ABCD", "OXHEZ", "CHIPSET"])
def test_a_last_column_of_few_classes_is_never_read_as_pixels(upload, letters):
    pixels = (cb.letters(letters).values > 0).astype(int)
    counted = np.arange(len(letters))
    assert "“Label column”" in upload(table(pixels, counted % 2))["error"]
    found = upload(table(pixels, counted + 1 if len(letters) < 3 else counted % 3))
    assert (found["rows"], found["width"]) == (as_rows(pixels), 5)
