"""A `state_dict` gives back the chips that it was saved from, or is refused."""

import copy
import runpy
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as distributed
from cases import hardware
from torch import nn
from torch.testing import assert_close

import crossbar as cb

SAVED = Path(__file__).parents[1] / "saved" / "state-dict-2"
RELEASED = runpy.run_path(str(SAVED / "write.py"))


@pytest.mark.filterwarnings("ignore:inputs go far beyond")
@pytest.mark.parametrize("case", RELEASED["HARDWARE"])
def test_format_2_gives_the_outputs_that_it_had(case):
    state, outputs = torch.load(SAVED / "states.pt")[case]
    for _ in range(2):  # and so does the present format that it is then saved in
        analog = RELEASED["converted"](case)
        analog.load_state_dict(state)
        state = analog.state_dict()
        assert_close(analog(RELEASED["X"]), outputs)


def test_a_grouped_convolution_of_format_2_keeps_its_cells_between_the_groups():
    released = runpy.run_path(str(SAVED / "write_grouped.py"))
    state, outputs = torch.load(SAVED / "grouped.pt")
    analog = released["converted"]()
    analog.load_state_dict(state)
    assert_close(analog(released["X"]), outputs)


class Scattering(cb.Device):
    def __init__(self, sigma):
        self.sigma = sigma

    def write(self, target, draws):
        return target * (1 + self.sigma * draws.normal("write"))


@pytest.mark.parametrize("kind", ["table", "file", "device"])
def test_hardware_is_known_by_its_contents(kind, tmp_path):
    def converted(sigma, name):
        settings = {"cell.spread": [[1e-5, 1e-5 * sigma], [1e-4, 1e-4 * sigma]]}
        spec = hardware({"cell.device": Scattering(sigma)} if kind == "device" else settings)
        if kind == "file":
            (tmp_path / name).write_text(f"1e-5,{1e-5 * sigma}\n1e-4,{1e-4 * sigma}\n")
            (tmp_path / "own.toml").write_text(f'[cell]\nspread = "{name}"\n')
            spec = cb.read_hardware(tmp_path / "own.toml")
        return cb.torch.convert(nn.Linear(4, 3), spec)

    saved, x = converted(0.01, "cell.csv"), torch.randn(5, 4)
    with pytest.raises(cb.InputError, match="with other contents"):
        converted(0.3, "cell.csv").load_state_dict(saved.state_dict())
    restored = converted(0.01, "renamed.csv")
    restored.load_state_dict(saved.state_dict())
    assert torch.equal(restored(x), saved(x))


@pytest.mark.parametrize("shape", [(1, 1), (300, 2), (2, 300)])
def test_no_entry_changes_its_shape(shape):
    analog = cb.torch.convert(nn.Linear(*shape), "realistic")
    x = 1e-7 * torch.randn(40, shape[0])
    shapes = {key: value.shape for key, value in analog.state_dict().items()}
    cb.torch.age(cb.torch.calibrate(analog, x), 1 / 3)(x)
    assert {key: value.shape for key, value in analog.state_dict().items()} == shapes


def test_learnt_cells_keep_their_size_while_they_learn():
    analog = cb.torch.convert(nn.Linear(20, 10), "pulsed-ecram")
    optimiser = cb.torch.PulsedSGD(analog, 0.5)
    shapes = [value.shape for value in analog.state_dict().values()]
    analog(torch.randn(8, 20)).square().mean().backward()
    optimiser.step()
    assert [value.shape for value in analog.state_dict().values()] == shapes


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_distributed_checkpoint_loads_into_a_new_conversion(tmp_path):
    x = torch.randn(40, 4)
    saved = cb.torch.convert(nn.Linear(4, 3), "realistic", calibration=x, seed=5)
    distributed.save(saved.state_dict(), checkpoint_id=tmp_path)
    restored = cb.torch.convert(nn.Linear(4, 3), "realistic")
    state = restored.state_dict()
    distributed.load(state, checkpoint_id=tmp_path)
    restored.load_state_dict(state)
    assert torch.equal(restored(x), saved(x))


def test_a_moving_average_over_the_entries_averages_the_weights():
    plain, x = nn.Linear(4, 3), torch.randn(40, 4)
    analog = cb.torch.convert(plain, hardware({"dac.bits": 16}), calibration=x)
    average = copy.deepcopy(analog)
    analog.weight.data *= 3
    analog(x)
    for old, new in zip(average.state_dict().values(), analog.state_dict().values(), strict=True):
        old.copy_(0.5 * old + 0.5 * new)
    plain.weight.data *= 2
    assert_close(average(x), plain(x), atol=1e-3, rtol=0)


@pytest.mark.parametrize("cast", [torch.Tensor.half, lambda value: 0.9 * value + 0.1 * value])
def test_a_state_that_was_cast_to_floats_keeps_its_chips(cast):
    x = torch.randn(40, 4)
    saved = cb.torch.convert(nn.Linear(4, 3), "realistic", calibration=x, seed=5).half().float()
    restored = cb.torch.convert(nn.Linear(4, 3), "realistic")
    restored.load_state_dict({key: cast(value) for key, value in saved.state_dict().items()})
    assert_close(restored(x), saved(x))


def test_an_average_of_two_models_loads_as_its_error_says():
    x = torch.randn(40, 4)
    models = [cb.torch.convert(nn.Linear(4, 3), calibration=x * scale) for scale in (1, 10)]
    mean = (models[0](x) + models[1](x)) / 2
    one, other = (model.state_dict() for model in models)
    soup = {key: (one[key] + other[key]) / 2 for key in one}
    with pytest.raises(cb.InputError, match="averaged; leave out"):
        models[0].load_state_dict(soup)
    weights = {key: value for key, value in soup.items() if not key.endswith("_extra_state")}
    models[0].load_state_dict(weights, strict=False)
    assert_close(models[0](x), mean)


def test_cells_that_were_written_blind_do_not_load_into_verified_ones():
    blind = cb.preset("pulsed-ecram").set({"compensation.writes": 1})
    state = cb.torch.convert(nn.Linear(4, 3), blind).state_dict()
    with pytest.raises(cb.InputError, match=r"saved with compensation\.writes = 1,"):
        cb.torch.convert(nn.Linear(4, 3), "pulsed-ecram").load_state_dict(state)


@pytest.mark.parametrize("case", ["verified", "classic"])
def test_pulsed_cells_of_format_2_are_written_as_they_were(case):
    released = runpy.run_path(str(SAVED / "write_pulsed.py"))
    state, outputs = torch.load(SAVED / "pulsed.pt")[case]
    analog = released["converted"](case)
    analog.load_state_dict(state)
    assert_close(analog(released["X"]), outputs)
