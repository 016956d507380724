"""The exact run and the run on the chips differ by the hardware alone, and leave no trace."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.utils.data import DataLoader

import crossbar as cb


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.register_buffer("calls", torch.zeros(()))
        self.memory = [torch.zeros(4)]


class InPlace(Base):
    def forward(self, x):
        x += 1
        return self.layer(x)


class Sampling(Base):
    def forward(self, x):
        offset = np.random.normal() + random.random()  # noqa: NPY002
        return self.layer(x + torch.randn_like(x) + offset)


class SamplingPictures(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(3, 8, 3)

    def forward(self, x):
        means = self.layer(x)
        return means + torch.randn_like(means)


class Stateful(Base):
    def forward(self, x):
        self.calls += 1
        outputs = self.layer(x + self.memory[-1] + self.calls)
        self.memory.append(outputs.mean(0))
        return outputs


def random_states():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return (
        torch.get_rng_state().tolist(),
        numpy_state[1].tolist(),
        numpy_state[2],
        random.getstate(),
    )


@pytest.mark.parametrize("kind", [InPlace, Sampling, Stateful])
def test_ideal_hardware_gives_no_error_and_nothing_changes(kind):
    analog = cb.torch.convert(kind())
    x = torch.randn(30, 4)
    original, states = x.clone(), random_states()
    for inputs in (list(x.split(10)), DataLoader(x, 10)):
        assert cb.torch.compare(analog, inputs).relative_error < 1e-5
        swept = cb.sweep(analog, inputs, {}, calibration=x, chips=2, workers=1)
        assert swept.points[0]["score"] == 1
        assert cb.explain(analog, inputs).loss == 0
    assert torch.equal(x, original)
    assert random_states() == states
    assert (analog.calls, len(analog.memory)) == (0, 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_draws_fall_on_the_same_pixels(layout):
    x = torch.randn(4, 3, 8, 8).contiguous(memory_format=layout)
    assert cb.torch.compare(cb.torch.convert(SamplingPictures()), x).relative_error < 1e-5


def test_state_carries_over_from_batch_to_batch_as_in_pytorch():
    model = Stateful()
    batches = list(torch.randn(30, 4).split(10))
    analog = cb.torch.convert(model)
    for each in (model, analog):
        each(batches[0])  # which leaves a computed tensor in its memory
    targets = torch.cat([model(batch) for batch in batches])
    result = cb.torch.compare(analog, batches, targets=targets, tolerance=1e-5)
    assert (result.ideal_accuracy, result.circuit_accuracy) == (1, 1)


def test_the_sweep_of_a_model_that_samples_depends_on_its_seed_alone():
    analog = cb.torch.convert(Sampling(), "rram-milo")
    x = torch.randn(50, 4)
    first = cb.sweep(analog, x, {}, chips=6, workers=1)
    torch.manual_seed(1)
    assert cb.sweep(analog, x, {}, chips=6, workers=1).cases == first.cases
    with ThreadPoolExecutor(3) as threads:  # as on a Dask worker
        results = threads.map(first.study.compare, [({}, chip) for chip in range(6)])
    assert [each.agreement for each in results] == [case["agreement"] for case in first.cases]


def test_a_pruned_model_can_be_swept_after_a_training_pass():
    model = nn.Sequential(nn.Linear(4, 3))
    prune.l1_unstructured(model[0], "weight", 0.5)
    analog, x = cb.torch.convert(model), torch.randn(8, 4)
    analog(x).sum().backward()
    assert cb.sweep(analog, x, {}, chips=1, workers=1).points[0]["score"] == 1
