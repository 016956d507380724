"""The march through wired arrays as a step of autograd, whose way back is the adjoint."""

from typing import Any

import torch
from torch import Tensor

from crossbar.arrays.solvers.marching import March, Resistances, Terminals
from crossbar.arrays.solvers.steps import Steps


def marched(
    steps: Steps, g: Tensor, ohms: Resistances, volts: Terminals
) -> tuple[Tensor, Terminals]:
    """What `March.solve` gives, with a gradient for the cells. The volts count as constants."""
    if not (g.requires_grad and torch.is_grad_enabled()):
        return March(g.detach(), ohms, steps).solve(volts)
    transfer, *amperes = _Marched.apply(g, ohms, volts, steps)  # type: ignore[no-untyped-call]
    return transfer, Terminals(*amperes)


class _Marched(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, g: Tensor, ohms: Resistances, volts: Terminals, steps: Steps
    ) -> tuple[Tensor | None, ...]:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(g)
        ctx.ohms = ohms
        ctx.volts = volts
        ctx.march = March(g.detach(), ohms, steps, for_gradient=True)
        transfer, amperes = ctx.march.solve(volts)
        # The march keeps these. As outputs they would point back to it, and never be freed.
        return tuple(None if each is None else each.detach() for each in (transfer, *amperes))

    @staticmethod
    def backward(
        ctx: Any, by_transfer: Tensor | None, *by_amperes: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        (g,) = ctx.saved_tensors
        march = ctx.march
        if torch.is_grad_enabled():  # for a gradient of this gradient, which no kernel gives
            march = March(g, ctx.ohms, Steps(), for_gradient=True)
            march.solve(ctx.volts)
        if by_transfer is None:
            by_transfer = torch.zeros_like(g)
        return march.gradient(ctx.volts, by_transfer, Terminals(*by_amperes)), None, None, None
