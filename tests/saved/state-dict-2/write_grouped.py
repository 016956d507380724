"""Run with c53d964, this wrote grouped.pt: a grouped convolution's state and its outputs."""

import torch
from torch import nn

import crossbar as cb

X = torch.linspace(-2, 3, 120).reshape(5, 4, 6).sin()
ERRORS = {"cell.programming_sigma": 0.1, "cell.stuck_on": 0.1, "tile.rows": 5, "adc.bits": 6}


def converted():
    return cb.torch.convert(
        nn.Conv1d(4, 6, 3, groups=2).eval(), cb.Hardware().set(ERRORS), calibration=X
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    analog = converted()
    torch.save((analog.state_dict(), analog(X).detach()), "grouped.pt")
