from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine

import crossbar as cb
from crossbar.engines.native.engine import Native
from crossbar.training import reading

rng = np.random.default_rng(0)
X = rng.normal(size=(24, 5)) + 1.5
Y = (X - 1.5) @ rng.normal(size=(5, 1))
TWO = np.where(Y[:, 0] > 0, "a", "b")
THREE = [str(each) for each in X[:, :3].argmax(axis=1)]
KEYS, VALUES = rng.choice([-1, 1], (4, 24)), rng.choice([-1, 1], (4, 9))
FINE = cb.Hardware().set({"pulse.step": 2e-5})
LAWS = [
    "hebb",
    "error-correction",
    "covariance",
    "sutton-barto",
    "klopf",
    "passive-decay",
    "signal",
]
RULES = {
    "perceptron": (cb.perceptron, (X, TWO), {"dead_zone": 0.1, "epochs": 4, "batch": True}),
    "adaline": (cb.adaline, (X, 3 * Y + 1), {"epochs": 4}),
    "binary adaline": (cb.adaline, (X, 1 * (Y > 0)), {"epochs": 4}),
    "backprop": (cb.backprop, (X, THREE), {"hidden": [5], "epochs": 5, "batch": 4}),
    "relu": (cb.backprop, (X, 5 * Y), {"hidden": [4, 3], "epochs": 4, "activation": "relu"}),
    "momentum": (cb.backprop, (X, THREE), {"hidden": [4], "epochs": 4, "momentum": 0.5}),
    "competitive": (cb.competitive, (X,), {"epochs": 3}),
    "hopfield": (cb.hopfield, (KEYS,), {}),
    "binary little": (cb.little, (1 * (KEYS > 0),), {"threshold": 0.1}),
    "bam": (cb.bam, (KEYS, VALUES), {"x_threshold": 1, "y_external": 0.5, "self_weight": 0.5}),
    **{law: (cb.hebbian, (X - 1.5, TWO), {"law": law, "epochs": 2}) for law in LAWS},
    **{
        law: (cb.hebbian, (X - 1.5, TWO), {"law": law, "epochs": 2, "rate": 0.02})
        for law in ("differential", "cheung-omidvar")
    },
}


def weights_of(network):
    parts = [link.weights.ravel() for link in network.connections]
    return np.concatenate(parts + [field.bias for field in network.fields])


@pytest.mark.parametrize(
    ("update", "tolerance"), [("stochastic", 0.03), ("mixed-precision", 0.002)]
)
@pytest.mark.parametrize("name", RULES)
def test_fine_ideal_steps_follow_the_ideal_rule(name, update, tolerance):
    rule, tables, settings = RULES[name]
    result = cb.train_on_chip(rule, *tables, hardware=FINE, update=update, **settings)
    plain = rule(*tables, **settings)
    expected = weights_of(plain)
    assert_allclose(weights_of(result.ideal), expected, atol=1e-12)
    assert_allclose(
        weights_of(result.chip.network), expected, atol=tolerance * np.abs(expected).max()
    )
    if result.ideal_curve.errors:
        history = plain.training.history
        assert_allclose(result.chip_curve.errors, history, atol=tolerance * max(history))
    assert result.chip_curve.accuracies == pytest.approx(result.ideal_curve.accuracies, abs=0.05)
    assert cb.compare(result.chip, tables[0][:3], engine="native").agreement == 1


def test_asymmetry_spoils_plain_descent_and_the_other_updates_mend_it():
    digits = load_digits()
    settings = {"hidden": [24], "batch": 10, "epochs": 6, "loss": "cross-entropy", "rate": 0.3}
    device = {"pulse.law": "soft-bounds", "pulse.step": 0.005, "pulse.asymmetry": 0.15}

    def accuracies(update):
        result = cb.train_on_chip(
            cb.backprop,
            digits.data[:800],
            digits.target[:800],
            hardware=cb.Hardware().set(device),
            update=update,
            test=digits.data[800:],
            test_targets=digits.target[800:],
            **settings,
        )
        return result.ideal_curve.accuracy, result.chip_curve.accuracy

    ideal, plain = accuracies("stochastic")
    _, mixed = accuracies("mixed-precision")
    _, tiki_taka = accuracies("tiki-taka")
    print(ideal, plain, mixed, tiki_taka)
    assert plain < ideal - 0.1
    assert ideal - mixed < (ideal - plain) / 4
    assert tiki_taka > plain


def test_the_manhattan_rule_gives_one_pulse_by_the_sign():
    hardware = cb.Hardware().set({"pulse.step": 0.01})
    result = cb.train_on_chip(
        cb.hebbian,
        [[3.0, -0.1, 0.0]],
        [[0.5]],
        hardware=hardware,
        update="manhattan",
        weight_range=1,
    )
    assert_allclose(result.chip.network.connections[0].weights, [[0.02, -0.02, 0]], atol=1e-12)
    assert result.chip.tiles[0].pulses.tolist() == [[1, 0], [1, 0], [0, 0]]


def letters():
    """z, v and n in 3×3 pixels, each as it is and with every one pixel flipped."""
    clean = {"z": "110010011", "v": "101101010", "n": "010101101"}
    flips = np.vstack([np.ones(9), 1 - 2 * np.eye(9)])
    pixels = [(2 * np.array(list(each), dtype=float) - 1) * flips for each in clean.values()]
    return np.vstack(pixels), np.repeat(list(clean), 10)


def test_a_perceptron_learns_letters_with_every_read_in_ngspice(monkeypatch):
    hardware = cb.preset("pulsed-ecram").set(
        {"wire.r_row": 30, "wire.r_col": 30, "pulse.step": 0.01, "pulse.scheme": "v/3"}
        | {"pulse.threshold": 0.45, "amplifier.gain": 1e4, "amplifier.offset_sigma": 1e-4}
    )
    settings = {"hardware": hardware, "dead_zone": 0.5, "shuffle": True}
    native = cb.train_on_chip(cb.perceptron, *letters(), **settings)
    monkeypatch.delattr(reading, "ChangingLayer")
    monkeypatch.delattr(Native, "recall")
    result = cb.train_on_chip(cb.perceptron, *letters(), engine="ngspice", **settings)
    print(result.chip.network.training.summary, result.reading, result.chip.writing)
    assert result.chip.network.training.converged
    assert result.chip_curve.accuracy == 1
    assert result.reading.reads == 30 * len(result.chip_curve.errors)
    assert_allclose(result.chip.tiles[0].g, native.chip.tiles[0].g, rtol=1e-9)
    assert result.reading.energy == pytest.approx(native.reading.energy, rel=1e-5)


@pytest.mark.parametrize("name", ["backprop", "competitive"])
def test_ngspice_reads_backward_as_the_native_engine_does(name):
    rule, tables, settings = RULES[name]
    hardware = FINE.set(
        {"wire.r_row": 40, "wire.r_col": 60, "tile.rows": 4, "dac.bits": 6 * (name == "backprop")}
    )
    hardware = hardware.set(
        {"amplifier.offset_sigma": 1e-3, "cell.tempco": 1e-3, "cell.temperature": 350}
    )
    settings = settings | {"epochs": 1, "update": "mixed-precision", "hardware": hardware}
    few = [table[:6] for table in tables]
    ours, theirs = (
        cb.train_on_chip(rule, *few, engine=each, **settings) for each in ("native", "ngspice")
    )
    expected = weights_of(theirs.chip.network)
    assert_allclose(weights_of(ours.chip.network), expected, atol=2e-4 * np.abs(expected).max())
    assert np.abs(weights_of(ours.ideal) - expected).max() > 2e-3 * np.abs(expected).max()


def test_a_chip_learns_round_its_wires_and_its_stuck_cells():
    hardware = cb.Hardware().set({"wire.r_row": 150, "wire.r_col": 150, "cell.stuck_on": 0.05})
    wide = np.c_[X, X + 0.1 * np.sin(X), X - 0.1 * np.cos(X)]
    result = cb.train_on_chip(
        cb.adaline, wide, Y, hardware=hardware, update="mixed-precision", epochs=60, weight_range=3
    )
    assert result.chip.tiles[0].faults.stuck_on.any()

    def error(subject, *rest):
        return cb.compare(subject, wide, *rest, targets=Y, engine="native").circuit_score.rms_error

    assert error(result.chip) < 0.3 * error(result.ideal, hardware)
    assert error(result.chip) ** 2 == pytest.approx(result.chip_curve.errors[-1], rel=1e-4)


@pytest.mark.parametrize(
    "settings", [{"mapping.bias": "digital"}, {"tile.rows": 5, "tile.cols": 2}]
)
def test_biases_learn_wherever_they_are(settings):
    rule, tables, own = RULES["backprop"]
    result = cb.train_on_chip(
        rule, *tables, hardware=FINE.set(settings), update="mixed-precision", **own
    )
    assert_allclose(weights_of(result.chip.network), weights_of(result.ideal), atol=0.01)
    assert cb.compare(result.chip, X, engine="native").relative_error < 1e-6


@pytest.mark.parametrize(
    "settings",
    [
        {"amplifier.offset_sigma": 5e-3, "amplifier.gain": 300},
        {"adc.bits": 5, "dac.bits": 5, "tile.rows": 3},
        {"cell.tempco": 2e-3, "cell.temperature": 380},
    ],
)
def test_the_saved_chip_is_the_circuit_that_learnt(settings, tmp_path):
    hardware = cb.Hardware().set(settings)
    result = cb.train_on_chip(cb.adaline, X, Y, hardware=hardware, epochs=10)
    cb.save_chip(result.chip, tmp_path / "chip.npz")
    for chip in (result.chip, cb.load_chip(tmp_path / "chip.npz")):
        error = cb.compare(chip, X, targets=Y, engine="native").circuit_score.rms_error
        assert error**2 == pytest.approx(result.chip_curve.errors[-1], rel=1e-4)


def test_a_train_has_no_more_slots_than_its_length():
    updates = cb.Updates(train_length=3)
    result = cb.train_on_chip(cb.hebbian, [[1.0, 1.0]], [[1.0]], update=updates, weight_range=1)
    assert result.chip.tiles[0].pulses.max() == 3


@pytest.mark.parametrize(
    ("inputs", "arguments", "note"),
    [
        (X + 300, {}, "a typical one's swing"),
        (np.tile(X, 8), {"update": "tiki-taka"}, "fewer updates than rows"),
        (
            X,
            {"hardware": cb.Hardware().set({"adc.bits": 6, "amplifier.offset_sigma": 0.1})},
            "clipped",
        ),
    ],
)
def test_what_limits_the_learning_is_named(inputs, arguments, note):
    assert note in " ".join(cb.train_on_chip(cb.adaline, inputs, Y, epochs=1, **arguments).notes)
    assert note not in " ".join(cb.train_on_chip(cb.adaline, X, Y, epochs=1).notes)


@pytest.mark.parametrize(("rule", "settings"), [(cb.adaline, {}), (cb.backprop, {"hidden": [6]})])
def test_uneven_inputs_are_scaled_on_the_chip_which_takes_raw_probes(
    rule, settings, engine, tmp_path
):
    wines, kinds = load_wine(return_X_y=True)
    kinds = [f"kind {each}" for each in kinds]
    result = cb.train_on_chip(rule, wines, kinds, epochs=3, **settings)
    assert "scales its inputs digitally" in result.notes[0]
    assert result.chip_curve.accuracy == pytest.approx(result.ideal_curve.accuracy, abs=0.03)
    exact = rule(wines, kinds, epochs=3, **settings)
    assert_allclose(cb.recall(result.ideal, wines).outputs, cb.recall(exact, wines).outputs)

    cb.save_chip(result.chip, tmp_path / "chip.npz")
    loaded = cb.compare(cb.load_chip(tmp_path / "chip.npz"), wines[::30], engine=engine)
    assert_allclose(loaded.circuit.outputs, loaded.ideal.outputs, atol=1e-4)
    assert_allclose(loaded.circuit.outputs, cb.recall(exact, wines[::30]).outputs, atol=0.2)


def test_backprop_goes_on_from_a_chip_that_scales_its_inputs():
    learnt = cb.train_on_chip(cb.backprop, X + 300, Y, epochs=1).chip.network
    again = cb.backprop(X + 300, Y, initial=learnt, epochs=1, rate=1e-14)
    assert learnt.digital
    assert_allclose(cb.recall(again, X + 300).outputs, cb.recall(learnt, X + 300).outputs)


@pytest.mark.parametrize("rule", [cb.perceptron, cb.competitive])
def test_uneven_inputs_drive_the_rows_if_the_rule_has_no_scaling_step(rule):
    tables = (X + 300, TWO) if rule is cb.perceptron else (X + 300,)
    result = cb.train_on_chip(rule, *tables, epochs=1)
    assert not result.chip.network.digital
    assert "with the inputs as they are" in result.notes[0]


@pytest.mark.parametrize(
    ("epochs", "checkpoints"), [(3, [1, 2, 3]), (7, [1, 2, 3, 4, 5, 6, 7])], ids=["on", "between"]
)
def test_each_accuracy_is_measured_once(epochs, checkpoints, monkeypatch):
    recalls = []
    recall = Native.recall
    monkeypatch.setattr(Native, "recall", lambda *given: recalls.append(given) or recall(*given))
    result = cb.train_on_chip(cb.backprop, X, THREE, hidden=[3], epochs=epochs)
    assert list(result.chip_curve.accuracies) == list(result.ideal_curve.accuracies) == checkpoints
    assert len(recalls) == len(checkpoints)


def test_the_chip_ages_after_it_has_learnt():
    def cells(seconds):
        hardware = cb.Hardware().set({"cell.drift_nu": 0.05, "cell.time": seconds})
        return cb.train_on_chip(cb.adaline, X, Y, hardware=hardware, epochs=1).chip.tiles[0].g

    assert (cells(1e6) < 0.8 * cells(0)).all()


def test_the_same_seed_gives_the_same_chip():
    def cells(seed):
        hardware = cb.preset("pulsed-rram").set({"cell.read_sigma": 0.01, "adc.bits": 8})
        result = cb.train_on_chip(
            cb.adaline, X, Y, hardware=hardware, update="tiki-taka", epochs=2, seed=seed
        )
        return result.chip.tiles[0].g

    assert_array_equal(cells(1), cells(1))
    assert (cells(1) != cells(2)).any()


@pytest.mark.parametrize(
    ("rule", "arguments", "message"),
    [
        (cb.olam, {}, "cannot do olam in place"),
        (cb.bam, {"storage": "projection"}, "only hebb"),
        (cb.bam, {"update": "tiki-taka"}, "never reach"),
        (
            cb.adaline,
            {
                "hardware": cb.Hardware().set(
                    {
                        "layer.y.cell.device": "pcm-nandakumar",
                        "cell.g_min": 1e-7,
                        "cell.g_max": 8e-6,
                    }
                )
            },
            "how it responds to pulses",
        ),
        (cb.bam, {"test": KEYS}, "patterns that it stores"),
        (cb.adaline, {"hardware": "rram-milo"}, "how it responds to pulses"),
        (cb.adaline, {"hardware": "breadboard"}, "fixed resistors"),
        (
            cb.adaline,
            {"hardware": cb.Hardware().set({"mapping.scheme": "offset"})},
            "mapping.scheme",
        ),
        (cb.adaline, {"update": "adam"}, "unknown update"),
        (cb.adaline, {"weight_range": 1e-12}, "slots"),
        (cb.adaline, {"test": KEYS}, "test_targets"),
        (cb.backprop, {"levels": 4}, "imitate a chip"),
    ],
)
def test_what_no_chip_can_do_is_refused(rule, arguments, message):
    with pytest.raises(cb.InputError, match=message):
        cb.train_on_chip(rule, KEYS, VALUES, **arguments)


def test_the_commands_take_a_trained_chip(cli):
    pixels, labels = letters()
    rows = [",".join([label, *map(str, row)]) for label, row in zip(labels, pixels, strict=True)]
    Path("letters.csv").write_text("\n".join(rows))
    train = "train perceptron letters.csv --dead-zone 1 -o chip.npz"
    hardware = "--hardware pulsed-ecram+22nm"
    assert "needs --on-chip" in cli.error(f"{train} {hardware}")
    assert "cannot do wiener" in cli.error("train wiener letters.csv -o w.npz --on-chip")
    trained = cli.json(f"{train} --on-chip {hardware} --seed 3 --report report.html")
    assert Path("report.html").read_text().count("<img") == 2

    compare = "compare chip.npz letters.csv --engine native"
    compared = cli.json(compare)
    assert (compared["seed"], compared["writing"]) == (3, trained["writing"])
    assert compared["circuit_accuracy"] == trained["chip"]["accuracy"] == 1
    assert cli.json(f"{compare} {hardware}") == compared
    assert cli.json(f"{compare} --set wire.r_row=3k")["rms_error"] > 10 * compared["rms_error"]
    assert "its own hardware" in cli.error(f"{compare} --hardware ideal")
    assert "has been written" in cli.error(f"{compare} --set pulse.step=0.1")
    assert "one chip" in cli.error(f"{compare} --seed 4")

    cli("netlist chip.npz letters.csv -o chip.cir")
    assert cli.json("parts chip.npz -o parts.csv")["writing"]["pulses"] == (
        cb.read_patterns("parts.csv").values[:, -3].sum()
    )
    assert [each["effect"] for each in cli.json("explain chip.npz letters.csv")["causes"]] == [
        "wire resistance"
    ]
    swept = cli.json("sweep chip.npz letters.csv --vary wire.r=1,1meg --workers 1 -o sweep")
    assert swept["points"][0]["score"] == 1 > swept["points"][1]["score"]


@pytest.mark.parametrize("rule", [cb.hopfield, cb.little, cb.bam])
def test_a_chip_is_not_advised_to_use_a_storage_that_it_cannot_do(rule):
    tables = [cb.letters("EFBPR")] * (2 if rule is cb.bam else 1)
    assert "projection" in rule(*tables).training.summary
    result = cb.train_on_chip(rule, *tables)
    assert "projection" not in result.chip.network.training.summary + result.ideal.training.summary


@pytest.mark.parametrize("zero", [0.2, 0.8])
def test_the_default_range_holds_both_signs_of_cells_whose_zero_is_off_centre(zero):
    inputs = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    hardware = cb.Hardware().set({"pulse.law": "constant", "pulse.step": 1e-4, "pulse.zero": zero})
    result = cb.train_on_chip(
        cb.adaline, inputs, inputs @ [[2.0], [-2.0]], hardware=hardware, epochs=10
    )
    learnt, ideal = (each.connections[0].weights for each in (result.chip.network, result.ideal))
    assert_allclose(learnt, ideal, atol=0.05)
