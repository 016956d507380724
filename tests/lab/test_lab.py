"""The workbench's requests: its guards, its limits and every method."""

import io
import socket
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_models import PARTS

import crossbar as cb
from crossbar.io.spice.includes import Includes
from crossbar.lab import methods, server
from crossbar.lab.examples import ExampleSet, as_bits
from crossbar.lab.jobs import AbandonedError, Job
from crossbar.lab.server import create_app, listen
from crossbar.lab.workbench import RecallCase, Workbench

SHAPES = "Two shapes of six pixels"


@pytest.fixture(scope="module")
def client():
    return create_app().test_client()


def case_for(client, method, name="plain", /, **settings):
    examples = client.post("/examples", json={"name": name, "text": "ABC"}).json
    lesson = {"examples": examples, "method": method, "settings": settings}
    return {"lesson": lesson, "probe": examples["rows"][1]}


def train(client, *arguments, **settings):
    return client.post("/train", json=case_for(client, *arguments, **settings)["lesson"]).json


def defaults(form):
    return {field["name"]: field["value"] for field in form["fields"]}


@pytest.mark.parametrize("form", methods.forms(), ids=lambda form: form["name"])
def test_each_method_with_its_form_as_it_comes(client, form):
    case = case_for(client, form["name"], SHAPES, **defaults(form))
    case["sliders"] = {"wire": 3, "error": 1, "offset": 1}
    network = client.post("/train", json=case["lesson"]).json
    for style in ["classic"] if network["needsClassic"] else ["transimpedance", "classic"]:
        view = client.post("/recall", json=case | {"style": style}).json
        assert (view["engine"], view["agrees"]) == ("native", True)
        assert view["circuit"]["says"] in ("stored hook", "class hook")
    confirmed = client.post("/confirm", json=case | {"style": "classic"}).json
    assert (confirmed["engine"], confirmed["agrees"]) == ("ngspice", True)
    assert confirmed["confirmation"].startswith("ngspice confirms")
    learnt = client.post("/learn", json=case | {"cells": "ideal", "update": "stochastic"}).json
    if network["learnsOnChip"]:
        assert learnt["circuit"]["accuracy"]["y"][-1] == 100
    else:
        assert "cannot learn on a chip" in learnt["error"]


@pytest.mark.parametrize("form", methods.forms(), ids=lambda form: form["name"])
def test_the_defaults_suit_the_most_examples(form):
    count = 62 if "bam" in form["name"] else 500
    labels = ["a", "b"] * (count // 2)
    examples = ExampleSet(rows=["01", "10"] * (count // 2), labels=labels, width=2)
    lesson = methods.Lesson(examples=examples, method=form["name"], settings=defaults(form))
    assert len(methods.call_for(lesson).tables[0]) == count


@pytest.mark.parametrize(
    ("method", "message"), [("little", "no weights"), ("continuous-bam", "up to 63 examples")]
)
def test_a_memory_of_far_too_many_examples_is_refused(client, method, message):
    rows = [f"{number:07b}" for number in range(100)]
    lesson = {"examples": {"rows": rows, "width": 7}, "method": method}
    assert message in client.post("/train", json=lesson).json["error"]


def test_the_verdict_says_when_the_algorithm_itself_is_wrong(client):
    case = case_for(client, "perceptron", "XOR")
    examples = case["lesson"]["examples"]
    views = [client.post("/recall", json=case | {"probe": row}).json for row in examples["rows"]]
    says = [view["ideal"]["says"].removeprefix("class ") for view in views]
    is_wrong = [said != label for said, label in zip(says, examples["labels"], strict=True)]
    assert any(is_wrong)
    assert ["itself is wrong" in view["verdict"] for view in views] == is_wrong


def test_learning_passes_on_the_librarys_warnings(client):
    case = case_for(client, "perceptron", epochs="5")
    view = client.post("/learn", json=case | {"cells": "ideal", "update": "tiki-taka"}).json
    assert "never reached some weights" in " ".join(view["notes"])
    assert "pulse.law" not in " ".join(view["notes"])


def test_associators_classify_labelled_examples(client):
    assert "3 of 3 examples are classified correctly" in train(client, "olam")["summary"]
    for method in ("lam", "olam"):  # no plane parts XOR's classes
        assert "2 of 4 examples are classified" in train(client, method, "XOR")["summary"]
    case = case_for(client, "olam", answer="picture")
    (picture,) = client.post("/recall", json=case).json["circuit"]["pictures"]
    assert as_bits(np.array(picture["pixels"])) == case["probe"]
    case["lesson"]["examples"]["labels"] = []
    unlabelled = case["lesson"] | {"settings": {}}
    assert "3 of 3 pairs" in client.post("/train", json=unlabelled).json["summary"]
    refusal = client.post("/train", json=unlabelled | {"method": "perceptron"}).json
    assert "have no labels; upload" in refusal["error"]


def test_the_page_shows_the_librarys_numbers(client):
    glyphs = cb.alphabet("plain", "ABC")
    probe = cb.damage(glyphs.take([0]), 0.2).values
    case = case_for(client, "hopfield", order="random") | {"probe": as_bits(probe[0]), "seed": 3}
    view = client.post("/recall", json=case | {"sliders": {"wire": 13, "levels": 8}}).json
    hardware = cb.Hardware().set({"wire.r_row": 1e3, "wire.r_col": 1e3, "cell.levels": 4})
    result = cb.compare(
        cb.hopfield(glyphs, storage="projection"), probe, hardware, engine="native", seed=3
    )
    assert not view["agrees"]
    assert view["circuit"]["pictures"][0]["pixels"] == result.circuit.outputs[0].tolist()
    assert view["circuit"]["energy"]["y"] == cb.energy_curve(result.circuit, 0)[1].tolist()


def test_another_chip_leaves_the_algorithms_answer_alone(client):
    case = case_for(client, "hopfield") | {"probe": "01" * 31 + "0"}
    views = [client.post("/recall", json=case | {"seed": seed}).json for seed in range(3)]
    assert views[0]["ideal"] == views[1]["ideal"] == views[2]["ideal"]
    assert not train(client, "hopfield")["hasRandomOrder"]
    assert train(client, "hopfield", order="random")["hasRandomOrder"]


def test_each_netlist_has_its_own_estimate(client):
    case = case_for(client, "hopfield") | {"sliders": {"wire": 5}}
    waits = client.post("/recall", json=case).json["waits"]
    assert waits["confirm"] == waits["terminal"] and waits["terminal"].endswith("seconds")
    assert waits["full"].endswith(("minutes", "hours", "days"))


def test_the_learning_curves_are_the_librarys(client):
    case = case_for(client, "perceptron") | {"sliders": {"wire": 4, "error": 5}, "seed": 2}
    view = client.post("/learn", json=case | {"cells": "pulsed-ecram", "update": "manhattan"}).json
    hardware = cb.preset("pulsed-ecram").set({"wire.r_row": 1, "wire.r_col": 1})
    letters = cb.alphabet("plain", "ABC")
    result = cb.train_on_chip(
        cb.perceptron, letters, hardware=hardware, update="manhattan", seed=2, epochs=500
    )
    assert view["circuit"]["errors"]["y"] == list(result.chip_curve.errors)
    assert view["ideal"]["errors"]["y"] == list(result.ideal_curve.errors)


def test_a_board_is_that_of_the_command(client, tmp_path):
    case = case_for(client, "perceptron", SHAPES)
    archive = zipfile.ZipFile(io.BytesIO(client.post("/board.zip", json=case).data))
    network = cb.perceptron(ExampleSet(**case["lesson"]["examples"]).patterns())
    cb.write_board(cb.board(network, boards=0), tmp_path)
    for name in ("bom.csv", "board.kicad_sch", "board.cir"):
        assert archive.read(f"board/{name}") == (tmp_path / name).read_bytes()
    assert "3906 weights" in train(client, "hopfield")["noBoard"]


def test_abandoned_work_ends_and_leaves_its_place(client):
    def abandoned():
        """A job whose page hangs up once it has begun."""
        return Job(iter([False, False, True]).__next__)

    bench = Workbench()
    endless = RecallCase(**case_for(client, "perceptron", "XOR", epochs="60000"))
    for _ in range(6):
        with pytest.raises(AbandonedError):
            bench.train(endless.lesson, abandoned())
    with pytest.raises(AbandonedError):
        bench.learn(
            RecallCase(**case_for(client, "perceptron")), "ideal", "stochastic", abandoned()
        )


@pytest.mark.parametrize("network", [cb.little, lambda x: cb.bam(x, x[:, :3])])
def test_settled_waveforms_are_ngspices_just_before_each_latch(network):
    patterns = np.array([[1, -1, 1, 1, -1], [-1, -1, 1, -1, 1]])
    result = cb.compare(network(patterns), [[1, 1, 1, 1, -1]], "realistic")
    waves = result.waveforms()
    settled = cb.Native().watch_settled(result.chip, result.circuit.stimulus)[1]
    sampled = np.searchsorted(waves.time, settled.time[:-1] + 0.75 * 2e-6)
    np.testing.assert_allclose(settled.net[:-1], waves.net[sampled], atol=5e-3)
    np.testing.assert_allclose(settled.state[:-1], waves.state[sampled], atol=1e-4)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_origins_are_refused(client, headers):
    assert client.post("/examples", json={"name": "XOR"}).status_code == 200
    refusal = client.post("/examples", json={"name": "XOR"}, headers=headers)
    assert (refusal.status_code, "answers only" in refusal.json["error"]) == (403, True)
    assert client.get("/", headers=headers).status_code == (
        200 if "Sec-Fetch-Site" in headers else 403
    )


def test_it_listens_on_loopback_and_says_if_the_port_is_taken(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(cb.InputError, match="in use"):
            listen(port)
        monkeypatch.setattr(server, "USUAL_PORT", port)
        second = listen(None)
    try:
        host, other_port = second.socket.getsockname()
        assert (second.socket.family, host) == (socket.AF_INET, "127.0.0.1")
        assert other_port != port
    finally:
        second.task_dispatcher.shutdown()
        second.close()


@pytest.mark.parametrize(
    ("rule", "settings", "message"),
    [
        ("backprop", {"epochs": "999999"}, "at most 83,333"),
        ("backprop", {"hidden": "9000"}, "hidden can be at most"),
        ("backprop", {"rate": "fast"}, "rate = fast: it must be a number, such as"),
        ("backprop", {"hidden": "4.5"}, "hidden = 4.5: it must be a whole number"),
        ("perceptron", {"rate": "nan"}, "finite"),
        ("adaline", {"rate": "50"}, "diverged; lower the learning rate"),
        ("hopfield", {"sweeps": "5000"}, "at most 50 here"),
        ("hopfield", {"patterns": "1"}, "unknown parameter"),
        ("logic", {}, "unknown method"),
        ("perceptron", {"rate": "1e308"}, "between a billionth and a million"),
        ("hopfield", {"order": "continuous"}, "unknown order"),
    ],
)
def test_work_is_limited_and_errors_are_plain(client, rule, settings, message):
    assert message in train(client, rule, **settings)["error"]


JSON = st.recursive(
    st.none() | st.integers(-2, 20) | st.text("aX1", max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["wire", "x"]), inner)
    ),
    max_leaves=4,
)


@given(st.sampled_from(["probe", "sliders", "seed", "lesson", "wires", "style"]), JSON)
def test_no_request_breaks_the_server(client, key, value):
    case = case_for(client, "little", "XOR") | {key: value}
    for path in ("/recall", "/circuit.cir", "/hardware.toml", "/damage", "/train", "/examples"):
        response = client.post(path, json=case)
        assert response.status_code == 200 or (response.status_code, len(response.json)) == (400, 1)


def test_the_workbench_takes_no_spice_model(client, monkeypatch):
    opened = []
    monkeypatch.setattr(Includes, "statements", lambda *arguments: opened.append(arguments))
    model = {"opamp.model": str(PARTS)}
    case = case_for(client, "hopfield", SHAPES)
    for path in ("/recall", "/confirm", "/circuit.cir", "/hardware.toml", "/schematic"):
        for sliders in (model, {"opamp.model": 1}):
            assert client.post(path, json=case | {"sliders": sliders}).status_code == 400
    for extra in (model, {"hardware": model}):
        assert b"parts.lib" not in client.post("/hardware.toml", json=case | extra).data
    assert "error" in train(client, "hopfield", **model)
    for name, data in (("parts.lib", PARTS.read_bytes()), ("my.toml", b"opamp.model = 'a.lib'")):
        assert client.post("/upload", data={"files": (io.BytesIO(data), name)}).status_code == 400
    assert opened == []
