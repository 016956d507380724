"""Run with c53d964, this wrote states.pt: each case's `state_dict`, and its outputs for X."""

import torch
from torch import nn
from torch.nn.utils import parametrizations

import crossbar as cb

X = torch.linspace(-2, 3, 24).reshape(6, 4).sin() * 2
CONVERTERS = {"dac.bits": 6, "adc.bits": 6}
HARDWARE = {
    "aged": cb.preset("pcm-nandakumar").set(CONVERTERS),
    "first batch": cb.Hardware().set(CONVERTERS),
    "few rows": cb.Hardware().set(CONVERTERS),
    "parametrized": cb.preset("realistic"),
    "table": cb.Hardware().set({"cell.spread": [[1e-5, 1e-6], [1e-4, 5e-6]]}),
    "pulsed": cb.preset("pulsed-ecram"),
    "learnt": cb.preset("pulsed-ecram"),
}


def converted(case):
    first = nn.Linear(4, 3)
    if case == "parametrized":
        parametrizations.weight_norm(first)
    model = nn.Sequential(first, nn.ReLU(), nn.Linear(3, 2)).eval()
    return cb.torch.convert(model, HARDWARE[case])


def prepared(case):
    analog = converted(case)
    samples = 2 * torch.randn(40, 4)
    if case == "first batch":
        analog(samples / 4)
    elif case == "learnt":
        optimiser = cb.torch.PulsedSGD(analog.train(), 0.1)
        analog(samples).square().mean().backward()
        optimiser.step()
    else:
        cb.torch.calibrate(analog, samples[:5] if case == "few rows" else samples)
    return cb.torch.age(analog, 1e4) if case == "aged" else analog.eval()


if __name__ == "__main__":
    torch.manual_seed(0)
    models = {case: prepared(case) for case in HARDWARE}
    saved = {case: (each.state_dict(), each(X).detach()) for case, each in models.items()}
    torch.save(saved, "states.pt")
