"""An error carries the names of its parameters, and each interface spells them."""

import ast
import io
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import crossbar as cb
from crossbar.errors import Advice, Phrase, ResourceError, prefixed
from crossbar.lab.messages import in_page_words
from crossbar.lab.server import create_app

PACKAGE = Path(cb.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z{]")


def nodes_below_the_command_line():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith("cli/"):
            yield name, list(ast.walk(ast.parse(path.read_text())))


def test_no_message_below_the_command_line_spells_a_flag():
    found = set()
    for name, nodes in nodes_below_the_command_line():
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (x for x in nodes if isinstance(x, ast.Constant | ast.JoinedStr))
        if any(FLAG.search(ast.unparse(x)) for x in texts if x not in docstrings):
            found.add(name)
    assert not found


def test_every_template_is_a_literal_that_its_arguments_fill():
    for name, nodes in nodes_below_the_command_line():
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if name != "errors.py" and getattr(call.func, "id", "") in ("Advice", "Phrase"):
                place = f"{name}:{call.lineno}"
                template, *texts = call.args
                assert isinstance(template, ast.Constant), place
                phrase = Phrase(template.value, *["TEXT"] * len(texts))
                assert str(cb.InputError(phrase)).count("TEXT") == len(texts), place
                assert {each.arg for each in call.keywords} <= phrase.values.keys(), place


def upload(name, text, **reading):
    data = {"files": [(io.BytesIO(text.encode()), name)]} | reading
    with create_app().test_client().post("/upload", data=data) as response:
        response.request.input_stream.close()
        return response.json


def refusal(function, *args, **kwargs):
    with pytest.raises(cb.CrossbarError) as raised:
        function(*args, **kwargs)
    return raised.value


@pytest.mark.parametrize("name", ["p.csv", "a--skip{label}{.csv", "a;--header.csv"])
@pytest.mark.parametrize(
    ("text", "keywords", "flags", "controls", "setting"),
    [
        (
            "1,0,1\n0,1,0\n\n1,1,1\n0,0,1\n",
            "say which with `shape='3x2'` or `shape='3x1'`",
            "say which with --shape 3x2 or --shape 3x1",
            "say which with “Picture size” 3x2 or “Picture size” 3x1",
            ("shape", "3x2"),
        ),
        (
            "2450,on\n1,0,1\n0,1,1\n",
            "give `skip=1` if the table starts here",
            "give --skip 1 if the table starts here",
            "give “Lines to skip” 1 if the table starts here",
            ("skip", 1),
        ),
        (
            "0,1,2,3\n1,0,1,1\n0,1,1,0\n",
            "say which with `header=True` or `header=False`",
            "say which with --header or --no-header",
            "say which with “Header row”",
            ("header", True),
        ),
    ],
    ids=["shape", "skip", "header"],
)
def test_one_error_in_three_interfaces(cli, name, text, keywords, flags, controls, setting):
    Path(name).write_text(text)
    train = f"train hopfield {name} -o m.npz"
    message = str(refusal(cb.read_patterns, name))
    problem = message.removesuffix(keywords)
    assert problem.startswith(name)
    assert message == problem + keywords
    assert cli.error(train) == f"crossbar: {problem}{flags}\n"
    assert upload(name, text)["error"] == f"{problem}{controls} (see “How to read the file”)"

    option, value = setting
    assert len(cb.read_patterns(name, **{option: value})) == 2
    cli(f"{train} --{option}={value}")
    assert len(upload(name, text, **{option: str(value)})["rows"]) == 2


def test_a_users_value_is_not_respelt(cli):
    Path("p.csv").write_text("1,0\n0,1\n")
    label = "{skip}--bits"
    assert f"`label='{label}'` is none" in str(refusal(cb.read_patterns, "p.csv", label=label))
    assert f"--label {label} is none" in cli.error(f"train hopfield p.csv -o m --label {label}")
    assert f"“Label column” {label} is none" in upload("p.csv", "1,0\n0,1", label=label)["error"]


def test_an_interface_leaves_out_advice_that_it_cannot_follow(cli):
    Path("m.onnx").write_text("1")
    cause = "m.onnx: this kind of file is not read here"
    assert str(refusal(cb.read_patterns, "m.onnx")).endswith("of it with `import_onnx`")
    assert cli.error("train hopfield m.onnx -o m.npz").endswith("of it with 'crossbar import'\n")
    assert upload("m.onnx", "1")["error"] == cause


def test_only_what_chooses_an_engine_advises_another(cli):
    network = cb.hopfield([[1, -1, 1]])
    cb.save_network(network, "m.npz")
    Path("p.csv").write_text("1,1,1")
    error = refusal(cb.compare, network, [[1, 1, 1]], engine=cb.Ngspice(timeout=1e-6))
    assert str(error).endswith("takes none), or use `engine='native'`")
    assert in_page_words(error) == "ngspice did not finish a run within 1e-06 s"
    assert cli.error("compare m.npz p.csv --timeout 1e-6").endswith(
        "; raise --timeout, or use --engine native\n"
    )
    assert cli.error("board m.npz --timeout 1e-6 -o board").endswith("; raise --timeout\n")
    assert str(refusal(cb.board, network, timeout=1e-6)).endswith("takes none)")


def test_a_command_advises_only_its_own_flags(cli, monkeypatch):
    def refuse(*_, **__):
        raise cb.InputError("no", Advice("; give {calibration}"), Advice("; or {probed_at}"))

    monkeypatch.setattr("crossbar.cli.stability.stability", refuse)
    cb.save_network(cb.hopfield([[1, -1, 1]]), "m.npz")
    assert cli.error("stability m.npz") == "crossbar: no; or --from\n"


def test_readers_with_no_such_option_advise_none(cli):
    Path("t.csv").write_text("2450,on\n1,0,1\n")
    assert "`" not in str(refusal(cb.read_targets, "t.csv"))
    assert "`" not in str(refusal(cb.read_glyphs, "t.csv", cb.alphabet()))
    assert "`skip=1`" in str(refusal(cb.fit, "t.csv"))
    Path("q.txt").write_text("a b\nc d\n")
    assert "`form='edges'`" in str(refusal(cb.read_graph, "q.txt"))
    assert "`form" not in str(refusal(cb.read_qubo, "q.txt"))


def test_a_function_with_no_calibration_can_follow_the_advice_on_it():
    fields = [cb.Field("x", 1), cb.Field("y", 1, peak=2.0)]
    network = cb.Network(fields, [cb.Connection("x", "y", np.ones((1, 1)))])
    assert "`calibration` (or use `calibrated`" in str(refusal(cb.program, network, "ideal"))
    cb.program(cb.calibrated(network, [[1.0]]), "ideal")
    assert cb.compare(network, [[1.0]], calibration=[[1.0]], engine="native").agrees.all()


def test_a_study_saves_a_failure_in_words_for_any_interface():
    network = cb.hopfield([[1, -1, 1]])
    slow = cb.Ngspice(timeout=1e-6)
    study = cb.sweep(network, [[1, 1, 1]], {}, chips=1, verify=1, workers=1, verifier=slow)
    assert study.verified[0]["notes"] == [
        "ngspice did not finish a run within 1e-06 s; raise the timeout"
    ]


def test_an_error_keeps_its_parameters_through_a_prefix_and_a_pickle():
    with pytest.raises(ResourceError) as raised, prefixed("{a}.csv: "):
        raise ResourceError("too slow", Advice("; give {skip} for {}", "{b}", skip=2))
    error = pickle.loads(pickle.dumps(raised.value))
    assert type(error) is ResourceError
    assert str(error) == "{a}.csv: too slow; give `skip=2` for {b}"
    assert in_page_words(error).startswith("{a}.csv: too slow; give “Lines to skip” 2 for {b}")


def test_a_long_table_says_where_the_rest_is(cli, capsys):
    network = cb.hopfield([[1, -1, 1]])
    probes = np.ones((40, 3))
    cb.show(cb.compare(network, probes, engine="native"))
    assert "to_dict() has them all" in capsys.readouterr().out
    cb.save_network(network, "m.npz")
    np.save("p.npy", probes)
    assert "--json has them all" in cli("compare m.npz p.npy --engine native")
