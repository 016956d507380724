"""The character recogniser and its glyphs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import crossbar as cb
from crossbar.networks.files.alphabet import TYPEFACES
from crossbar.networks.rules.catalogue import CLASSIFIERS
from crossbar.report.methods import METHODS
from crossbar.report.recognition_figures import confusion_figure

FEW = cb.alphabet(["plain", "serif"], "AXE1")


def test_no_two_characters_share_a_shape():
    glyphs, seen = cb.alphabet(TYPEFACES), {}
    assert (len(glyphs), glyphs.picture) == (5 * 36, (9, 7))
    for label, values in zip(glyphs.labels, glyphs.values, strict=True):
        assert seen.setdefault(values.tobytes(), label) == label
    trained = {each.tobytes() for each in cb.alphabet(TYPEFACES[:4]).values}
    assert not trained & {each.tobytes() for each in cb.alphabet("round").values}


@pytest.mark.parametrize("typeface", TYPEFACES)
def test_both_recognisers_know_one_typeface_perfectly(typeface):
    result = cb.ocr(
        cb.alphabet(typeface), None, "ideal", networks=["olam", "backprop"], studies=False
    )
    assert [each.accuracy("training") for each in result.trials.values()] == [(1, 1), (1, 1)]


@given(st.integers(0, 1000), st.floats(0, 1))
def test_erasing_and_shifting(seed, share):
    glyph = cb.alphabet("plain", "R")
    ink, erased = glyph.values > 0, cb.damage(glyph, share, kind="erase", seed=seed).values > 0
    assert not (erased & ~ink).any()
    assert (ink & ~erased).sum() == np.rint(share * ink.sum())
    picture = glyph.values.reshape(9, 7)
    moved = {np.roll(picture, step, axis).tobytes() for step in (-1, 1) for axis in (0, 1)}
    assert {
        row.tobytes() for row in cb.damage(glyph, kind="shift", copies=4, seed=seed).values
    } == moved


def test_accuracies_and_confusions_are_those_of_a_plain_pseudo_inverse():
    unseen = cb.alphabet("round", "AXE1")
    result = cb.ocr(FEW, unseen, "ideal", networks=["olam"])
    classes = np.array(sorted(set(FEW.labels)))
    weights = np.linalg.pinv(FEW.values) @ np.where(np.c_[list(FEW.labels)] == classes, 1, -1)
    right = []
    for name, glyphs in result.glyphs.items():
        hits = classes[(glyphs.values @ weights).round(9).argmax(axis=1)] == glyphs.labels
        assert result.trials["olam"].accuracy(name)[0] == hits.mean()
        right += hits.tolist() * (name != "training")
    assert f"{np.mean(right):.1%}" in confusion_figure(result.trials["olam"]).axes[0].get_title()


def test_a_ridge_is_the_regularised_least_squares():
    x, y = np.random.default_rng(0).normal(size=(2, 9, 5))
    wanted = np.linalg.solve(x.T @ x + 3 * np.eye(5), x.T @ y).T
    assert_allclose(cb.olam(x, y, ridge=3).connections[0].weights, wanted)


def test_every_recogniser_trains_and_is_explained():
    result = cb.ocr(FEW, networks=list(CLASSIFIERS), studies=False, augment=1, hardware="ideal")
    assert min(each.accuracy("training")[1] for each in result.trials.values()) >= 0.75
    assert set(CLASSIFIERS) <= set(METHODS)


def test_the_best_value_is_marked_and_a_diverged_one_is_kept():
    result = cb.ocr(FEW, networks=["adaline"], vary={"adaline.rate": [0, "0.005", 50]})
    assert result.best == "0.005"
    assert "diverged" in result.scan["50"].failure


def test_the_command_saves_reloads_and_reads_images(cli, tmp_path):
    rows = (
        label + "".join(f",{v:.0f}" for v in row)
        for label, row in zip(FEW.labels, FEW.values, strict=True)
    )
    (tmp_path / "mine.csv").write_text("\n".join(["label" + ",p" * 63, *rows]))
    line = "ocr mine.csv --size 7x9 --networks olam,backprop --param backprop.epochs=40 -o saved"
    first = cli.json(f"{line} --vary backprop.hidden=4,4+4")
    assert len(first["variants"]) > 4
    assert first["orders"]["grouped"]["history"] != first["orders"]["shuffled"]["history"]
    assert list(first["scan"]["values"]) == ["4", "4+4"]
    page = (tmp_path / "saved" / "report.html").read_text()
    for heading in ("Learning curves", "Grouped against", "against backprop.hidden", "Methods"):
        assert heading in page

    (tmp_path / "scans").mkdir()
    for name, ink, paper in (("A", 0, 255), ("X", 230, 20), ("E", 90, 200)):
        large = np.kron(cb.letters(name).values.reshape(7, 5) > 0, np.ones((13, 9)))
        grey = np.where(np.pad(large, ((31, 9), (4, 50))), ink, paper)
        Image.fromarray(grey.astype(np.uint8)).save(tmp_path / "scans" / f"{name}.jpg")
    assert_array_equal(cb.read_glyphs("scans", FEW), cb.alphabet("plain", "AEX"))
    again = cli.json("ocr --load saved --read scans")
    assert again["networks"] == first["networks"]
    assert again["read"]["backprop"]["circuit"] == again["read"]["olam"]["ideal"] == list("AEX")
    assert list(cli.json("ocr --load saved --networks olam")["networks"]) == ["olam"]
    assert not (tmp_path / "crossbar-ocr").exists()
    assert "3 characters of 63 pixels" in cli("ocr scans --networks olam")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--typefaces gothic", "unknown typeface"),
        ("--networks hopfield", "unknown recogniser"),
        ("--param rate=1", "as in backprop.rate"),
        ("--param backprop.rat=1", "did you mean 'rate'"),
        ("--vary backprop.rate=0.1,x", "rate = x"),
        ("--networks olam --param backprop.rate=1", "not among the networks"),
        ("--load nowhere", "glyphs.json"),
        ("--augment=-1", "augment must be from 0"),
        ("bare.csv", "bare.csv: each glyph needs a label"),
    ],
)
def test_bad_options(cli, tmp_path, options, message):
    (tmp_path / "bare.csv").write_text("1,0\n0,1")
    assert message in cli.error(f"ocr {options}")


def test_the_circuits_accuracy_is_the_circuits(engine):
    blind = cb.Hardware().set({"cell.stuck_off": 1})
    result = cb.ocr(FEW, None, blind, networks=["olam"], engine=engine)
    assert result.trials["olam"].accuracy("training") == (1, 0.25)
