"""Run with c53d964, this wrote pulsed.pt: each case's `state_dict`, and its outputs for X."""

import torch
from torch import nn

import crossbar as cb

X = torch.linspace(-2, 3, 60).reshape(10, 6).sin()
HARDWARE = {
    "verified": cb.preset("pulsed-rram").set({"compensation.writes": 20, "tile.rows": 4}),
    "classic": cb.preset("pulsed-ecram").set({"circuit.style": "classic", "cell.stuck_on": 0.1}),
}


def converted(case):
    return cb.torch.convert(nn.Linear(6, 4).eval(), HARDWARE[case], calibration=X)


if __name__ == "__main__":
    torch.manual_seed(0)
    models = {case: converted(case) for case in HARDWARE}
    torch.save(
        {case: (each.state_dict(), each(X).detach()) for case, each in models.items()}, "pulsed.pt"
    )
