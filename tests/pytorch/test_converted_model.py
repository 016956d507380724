"""A converted model is trained, reprogrammed, aged, saved and studied."""

import sys
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
import torch
from cases import hardware
from distributed import LocalCluster
from manual import ROOT, TORCH_PAGE, run, run_docstrings, snippets
from safetensors.torch import load_file, save_file
from sklearn.datasets import make_blobs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import crossbar as cb

_X, _Y = make_blobs(200, 16, centers=4, cluster_std=6, random_state=0)
X, Y = torch.tensor(_X, dtype=torch.float32) / 10, torch.tensor(_Y)


def fitted(model, steps, rate=0.03):
    optimiser = torch.optim.Adam(model.train().parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(X), Y).backward()
        optimiser.step()
    return model.eval()


@pytest.fixture
def model():
    return fitted(nn.Sequential(nn.Linear(16, 12), nn.ReLU(), nn.Linear(12, 4)), 60)


def test_a_stock_loop_fine_tunes_for_chips_that_it_has_not_seen(model):
    rough = hardware({"wire.r_row": 2000, "wire.r_col": 2000, "cell.programming_sigma": 0.05})
    analog = cb.torch.convert(model, rough, calibration=X, fresh_errors=True)

    def accuracy():
        found = cb.sweep(analog, X, {}, targets=Y, chips=5, seed=99, workers=1)
        return found.points[0]["score"]

    before = accuracy()
    fitted(analog, 200)
    lost = cb.torch.compare(cb.torch.convert(model), X, targets=Y).ideal_accuracy - before
    assert lost > 0.2
    assert accuracy() - before > 0.75 * lost


@pytest.mark.parametrize("spec", [cb.preset("realistic"), hardware({"adc.bits": 8})])
def test_gains_and_adcs_follow_weights_that_start_at_zero(spec):
    layer = nn.Linear(16, 4)
    nn.init.zeros_(layer.weight)
    result = cb.torch.compare(
        fitted(cb.torch.convert(layer, spec, calibration=X), 40), X, targets=Y
    )
    assert result.circuit_accuracy > 0.9
    assert result.relative_error < 0.1


def test_fresh_errors_are_for_training_alone(model):
    fixed, fresh = (
        cb.torch.convert(model, "rram-milo", fresh_errors=each).train() for each in (False, True)
    )
    assert torch.equal(fixed(X), fixed(X))
    assert not torch.equal(fresh(X), fresh(X))
    assert torch.equal(fresh.eval()(X), fixed(X))


def test_changed_weights_are_programmed(model):
    analog = cb.torch.convert(model)
    analog(X)
    for each in (model, analog):
        each[0].weight.data.mul_(2)
    torch.testing.assert_close(analog(X), model(X))


def test_read_noise_is_new_at_each_call_and_follows_the_seed(model):
    one, other = (cb.torch.convert(model, hardware({"cell.read_sigma": 0.1})) for _ in range(2))
    first = one(X)
    assert not torch.equal(one(X), first)
    assert torch.equal(other(X), first)


def test_writing_again_keeps_the_stuck_cells(model):
    analog = cb.torch.convert(
        model, hardware({"cell.stuck_on": 0.2, "cell.programming_sigma": 0.1})
    )
    layer = cb.torch.layers(analog)["0"]
    (before,) = layer.chip.tiles
    cb.torch.reprogram(analog)
    (after,) = layer.chip.tiles
    assert np.array_equal(after.g == before.g, before.faults.stuck_on)


def test_ageing_adds_up_until_the_next_writing(model):
    analog = cb.torch.convert(model, hardware({"cell.drift_nu": 0.1, "compensation.drift": False}))
    layer = cb.torch.layers(analog)["0"]
    fresh = layer.chip.tiles[0].g
    cb.torch.age(cb.torch.age(analog, 80), 100)
    np.testing.assert_allclose(layer.chip.tiles[0].g, fresh * 10**-0.1)
    assert cb.torch.compare(analog, X).relative_error > 0.1
    assert cb.torch.compare(cb.torch.reprogram(analog), X).relative_error < 1e-5


@pytest.mark.parametrize(
    ("save", "load"),
    [(torch.save, torch.load), (save_file, load_file)],
    ids=["torch", "safetensors"],
)
def test_a_state_dict_holds_the_chips(model, save, load, tmp_path):
    spec = cb.preset("pcm-nandakumar").set({"adc.bits": 6, "dac.bits": 6})
    analog = cb.torch.convert(model, spec, calibration=X, seed=3)
    cb.torch.age(cb.torch.reprogram(analog), 1e5)(X[:3])
    save(analog.state_dict(), tmp_path / "state")

    blank = nn.Sequential(nn.Linear(16, 12), nn.ReLU(), nn.Linear(12, 4))
    restored = cb.torch.convert(blank, spec)
    restored.load_state_dict(load(tmp_path / "state"))
    assert torch.equal(restored(X[:9]), analog(X[:9]))
    inside = cb.torch.convert(nn.Sequential(blank), spec)
    inside[0].load_state_dict(load(tmp_path / "state"))
    inside(X[:9])
    assert torch.equal(inside(X[:9]), analog(X[:9]))
    with pytest.raises(cb.InputError, match=r"layer 0: it was saved with adc\.bits = 6"):
        cb.torch.convert(blank, "pcm-nandakumar").load_state_dict(load(tmp_path / "state"))


def test_ranges_come_from_a_loader_of_samples(model):
    loader = DataLoader(TensorDataset(X, Y), 32)
    calibrated = cb.torch.convert(model, "realistic", calibration=loader)
    assert cb.torch.layers(calibrated)["0"].chip.network["x"].peak == X.abs().max()
    result = cb.torch.compare(calibrated, loader)
    assert (result.ranges.voltages, result.beyond_range) == ("calibration", [])
    assert result.ideal_accuracy == pytest.approx((model(X).argmax(1) == Y).double().mean().item())


def test_calibration_in_training_mode_leaves_no_trace():
    model = nn.Sequential(nn.Linear(16, 8), nn.BatchNorm1d(8), nn.Linear(8, 4))
    analog = cb.torch.convert(model, hardware({"dac.bits": 8}))
    assert (analog(X / 50) - model(X / 50)).abs().max() < 0.1
    assert analog[1].num_batches_tracked == 1


def test_a_comparison_does_not_depend_on_its_batches_and_leaves_no_ranges(model):
    analog = cb.torch.convert(model, hardware({"cell.programming_sigma": 0.4}))
    whole, *split = (cb.torch.compare(analog, each) for each in (X, X.split(50), list(X.split(1))))
    assert 0 < whole.agreement < 1
    assert [each.agreement for each in split] == [whole.agreement] * 2
    assert cb.torch.layers(analog)["0"].chip.ranges.voltages == "unit"


def test_classes_along_the_second_axis():
    model, x = nn.Conv2d(2, 3, 1), torch.randn(5, 2, 4, 4)
    assert cb.torch.compare(cb.torch.convert(model), [x, model(x).argmax(1)]).circuit_accuracy == 1
    square = x[..., :3, :3]
    with pytest.raises(cb.InputError, match="one-hot targets"):
        cb.torch.compare(cb.torch.convert(model), square, targets=model(square).argmax(1))


@pytest.mark.parametrize(
    ("targets", "message"),
    [(Y[:50], "only 50"), (Y.repeat(2), "400 targets"), (Y + 1, "from 0 to 3"), (Y / 2, "whole")],
)
def test_targets_that_do_not_fit(model, targets, message):
    with pytest.raises(cb.InputError, match=message):
        cb.torch.compare(cb.torch.convert(model), X, targets=targets)


@pytest.mark.filterwarnings("ignore")  # as Dask closes
def test_a_sweep_is_the_same_anywhere_and_resumes(model, tmp_path):
    analog = cb.torch.convert(model, "rram-milo", calibration=X)
    before = analog(X)

    def sweep(**options):
        return cb.sweep(analog, X, {"adc.bits": [2, 8]}, targets=Y, chips=2, **options)

    here = sweep(workers=1, out=tmp_path / "study")
    assert here.points[0]["score"] < here.points[1]["score"]
    assert sweep(workers=2).cases == here.cases
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(
        n_workers=1, threads_per_worker=2, local_directory=tmp_path, **options
    ) as cluster:
        assert sweep(scheduler=cluster.scheduler_address).cases == here.cases
    assert torch.equal(analog(X), before)
    cb.write_report(sweep(workers=1, out=tmp_path / "study"), tmp_path / "report.html")

    analog.register_forward_hook(lambda module, args, outputs: 2 * outputs)
    with pytest.raises(cb.InputError, match="different study"):
        sweep(workers=1, out=tmp_path / "study")


def test_a_saved_study_knows_its_targets_by_their_values(model, tmp_path):
    analog = cb.torch.convert(model, "ideal", calibration=X)
    outputs = model(X).detach().numpy()

    def sweep(targets):
        options = {"targets": cb.Patterns(targets), "chips": 1, "workers": 1, "out": tmp_path}
        return cb.sweep(analog, X, {"adc.bits": [8]}, **options)

    sweep(outputs)
    with pytest.raises(cb.InputError, match="different study"):
        sweep(outputs + 1e-3)


def test_explain_finds_the_planted_effect(model, tmp_path):
    spec = cb.preset("realistic").set({"layer.2.adc.bits": 1})
    analog = cb.torch.convert(model, spec, calibration=X, seed=2)
    result = cb.explain(analog, X, targets=Y)
    assert result.causes[0].effect == "ADCs"
    assert result.comparison.to_dict() == cb.torch.compare(analog, X, targets=Y).to_dict()
    assert result.comparison.layers["2"].snr < 10 < result.comparison.layers["0"].snr
    for each in (result, result.comparison):
        cb.write_report(each, tmp_path / "report.html")
        assert "SNR" in (tmp_path / "report.html").read_text()


def test_the_manual_and_the_docstrings(tmp_path):
    run([sys.executable, "-W", "error", "-c", snippets(TORCH_PAGE, "python")], tmp_path)
    modules = [
        f"crossbar.torch.{path.stem}" for path in (ROOT / "crossbar/torch").glob("[a-z]*.py")
    ]
    assert run_docstrings(modules, torch=torch) > 20
    assert [name for name in cb.torch.__all__ if f"`{name}" not in TORCH_PAGE.read_text()] == []


def test_the_language_example_trains_each_step_on_another_chip():
    from transformers import GPT2Config, GPT2LMHeadModel

    example = run_path(Path(__file__).parents[2] / "examples/language/fine_tune_gpt2.py")
    torch.manual_seed(0)
    sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "vocab_size": 50, "use_cache": False}
    exact = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).eval()
    windows = torch.randint(50, (80, 8))
    settings = cb.Hardware().set(example["HARDWARE"])
    analog = cb.torch.convert(exact, settings, calibration=windows[:8], fresh_errors=True)
    example["fine_tune"](analog, exact, windows, steps=20)
    layer, original = analog.transformer.h[0].mlp.c_fc, exact.transformer.h[0].mlp.c_fc
    assert layer.tiles["weight"].counters["draws"] == 20
    assert not torch.equal(layer.weight, original.weight)
    assert torch.equal(analog.lm_head.weight, exact.lm_head.weight)
    on_chips = example["on_test_chips"](analog, windows[:8], windows)
    assert on_chips == pytest.approx(example["perplexity"](exact, windows), rel=0.01)
