import csv
from io import BytesIO
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

import crossbar as cb
from crossbar.report.figure_files import drawing_of, png

INPUTS = np.random.default_rng(0).normal(size=(20, 4))
NETWORK = cb.perceptron(INPUTS, np.where(INPUTS[:, 0] > 0, "=1+1", "b"))
# The network gets 17 of these 20 right.
TARGETS = np.where((INPUTS[:, 0] > 0) ^ (np.arange(20) < 3), "=1+1", "b")


def drawn(result, name):
    """The rows of one figure's table."""
    cb.write_report(result, "r.html")
    assert Path(f"r-figures/{name}.svg").read_text().startswith("<?xml")
    with open(f"r-figures/{name}.csv") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_sweep_draws_every_curve_and_judges_chips_by_the_ideal():
    vary = {
        "wire.r": [1, 900],
        "cell.levels": [2, 4, 8, 64],
        "cell.programming_sigma": [0, 0.1, 0.9],
    }
    result = cb.sweep(NETWORK, INPUTS, vary, targets=TARGETS, chips=2, workers=1)
    assert result.criterion == pytest.approx(0.95 * 0.85)
    assert {point["ideal_score"] for point in result.points} == {0.85}
    assert max(point["yield"] for point in result.points) == 1

    rows = [row for row in drawn(result, "curves") if row["y_axis"] == "accuracy"]
    assert {row["y"] for row in rows if row["series"] == "ideal"} == {"0.85"}
    curves = [row for row in rows if row["series"] != "ideal"]
    assert len({row["series"] for row in curves}) == 12
    assert {row["x_axis"] for row in curves} == {"wire.r (Ω)"}
    scores = [point["score"] for point in result.points]
    assert_allclose(sorted(float(row["y"]) for row in curves), sorted(scores))
    bars = [row for row in drawn(result, "curves") if row["y_axis"].startswith("energy")]
    energies = np.reshape([case["energy"] for case in result.cases], (-1, 2))
    spreads = sorted(float(row["high"]) - float(row["y"]) for row in bars)
    assert_allclose(spreads, sorted(energies.std(axis=1, ddof=1)), atol=1e-8 * energies.max())
    cells = [row for row in drawn(result, "heat-maps") if row["panel"].startswith("accuracy")]
    assert_allclose(sorted(float(row["value"]) for row in cells), sorted(scores))
    at = {(row["x"], row["y"], row["panel"].split("=")[1]): float(row["value"]) for row in cells}
    for point in result.points:
        place = tuple(f"{value:g}" for value in point["point"].values())
        assert at[place] == pytest.approx(point["score"])
    score_bars = [float(row["high"]) - float(row["y"]) for row in curves]
    deviations = [point["score_deviation"] for point in result.points]
    assert_allclose(sorted(score_bars), sorted(deviations), atol=1e-8)


def test_the_ideal_score_falls_with_the_probes_noise():
    letters = cb.letters("TEX")
    result = cb.sweep(cb.hopfield(letters), letters, {"noise": [0, 0.4]}, chips=4, workers=1)
    ideal = [point["ideal_score"] for point in result.points]
    assert ideal[0] == 1 > ideal[1]
    assert_allclose(ideal, [point["score"] for point in result.points])


def test_each_point_of_a_design_has_its_settings():
    choices = {"cell.levels": [2, 64], "wire.r": [5, 1]}
    result = cb.design(NETWORK, INPUTS, "ideal", choices=choices, chips=2, workers=1)
    series = " ".join(row["series"] for row in drawn(result, "trade-offs"))
    assert all(f"cell.levels={n}, wire.r={r} Ω" in series for n in (2, 64) for r in (1, 5))


def test_percentages_are_in_the_unit_of_their_axis():
    result = cb.ocr(cb.letters("TEX"), networks=["olam"])
    rows = [row for row in drawn(result, "accuracy") if row["panel"] == "training"]
    assert {(row["x_axis"], row["x"]) for row in rows} == {("right (%)", "100")}


@pytest.mark.parametrize("origin", ["upper", "lower"])
def test_a_heat_map_is_shapes_that_look_like_its_image(origin):
    figure = Figure((3, 2), dpi=100)
    values = np.ma.masked_greater(np.random.default_rng(0).integers(0, 5, (4, 6)), 3)
    figure.add_axes((0, 0, 1, 1)).imshow(values, origin=origin, interpolation="nearest")

    def middles():
        return np.asarray(Image.open(BytesIO(png(figure))))[32::65, 32::65].astype(int)

    before = middles()
    assert b"<image" not in drawing_of(figure).svg
    assert_allclose(middles(), before, atol=1)


def test_a_cut_is_drawn_at_its_value():
    result = cb.maxcut(nx.petersen_graph(), runs=12, sweeps=8)
    bars = [row for row in drawn(result, "annealing") if row["y_axis"] == "runs"]
    assert max(float(row["x"]) for row in bars) == 12
    assert sum(int(row["y"]) for row in bars) == 2 * 12


def test_scores_have_their_classes_names_as_text():
    rows = drawn(cb.compare(NETWORK, INPUTS[:2], engine="native"), "scores")
    assert {row["y"] for row in rows} == {"'=1+1", "b"}


def test_a_new_report_removes_only_its_own_old_figures():
    drawn(cb.compare(NETWORK, INPUTS[:2], engine="native"), "scores")
    Path("r-figures/mine.svg").write_text("mine")
    rows = drawn(cb.explain(NETWORK, INPUTS, cb.Hardware().set({"wire.r_row": 1})), "causes")
    assert float(rows[0]["x"]) > 0
    assert not Path("r-figures/scores.svg").exists()
    assert Path("r-figures/mine.svg").read_text() == "mine"


def test_a_result_shows_itself_in_one_line():
    compared = cb.compare(NETWORK, INPUTS, targets=TARGETS, engine="native")
    assert (
        repr(compared)
        == "<Comparison: 20 of 20 probes agree, in native; accuracy 85.0%, ideal 85.0%>"
    )
    memory = cb.hopfield([[1, -1, 1]])
    results = (
        *(compared.chip, compared.chip.layout, compared.circuit, NETWORK),
        cb.sweep(memory, [[1, 1, 1]], {"wire.r": [1]}, chips=1, workers=1),
        cb.design(memory, [[1, -1, 1]], choices={"cell.levels": [4]}, chips=2, workers=1),
        cb.explain(memory, [[1, 1, 1]], "22nm"),
        cb.stability(memory, engine="native"),
        cb.board(memory, boards=0),
        cb.maxcut(nx.path_graph(3), runs=2, sweeps=2),
        cb.ocr(cb.letters("TE"), networks=["olam"]),
        cb.solve(np.full((20, 20), 1e-5), np.ones((5, 20)), nodes=True),
        *(cb.Hardware(), cb.preset("realistic"), cb.letters("TEX")),
    )
    for result in results:
        assert repr(result).startswith(f"<{type(result).__name__}: ")
        assert len(repr(result)) < 100


def test_one_of_a_thing_is_singular():
    memory = cb.hopfield([[1, -1, 1]])
    swept = cb.sweep(memory, [[1, 1, 1]], {"wire.r": [1]}, chips=1, workers=1)
    assert repr(swept).startswith("<Sweep: 1 case at 1 point of")
    assert repr(cb.recall(memory, [[1, 1, 1]])).startswith("<Trace: 1 probe of 3 neurons")
