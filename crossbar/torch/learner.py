"""One layer while it learns on its chip: its reads both ways, and the pulses of its updates."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossbar.engines.base import require_support
from crossbar.engines.native.engine import Native
from crossbar.errors import InputError
from crossbar.networks.field import Field
from crossbar.networks.links import Connection
from crossbar.networks.network import Network
from crossbar.numeric import Floats, random_stream
from crossbar.onchip.design import Reach, hardware_for_learning, learning_chip
from crossbar.onchip.matrix import PulsedMatrix
from crossbar.onchip.reading import native_solvers
from crossbar.onchip.updates import Updates
from crossbar.pulses.array import WritingCost
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.recipe import INPUTS, OUTPUTS, LearntCells, Recipe


class Learner:
    """The cells of one matrix. Its bias is digital, so each read's inputs get the full drive.

    Args:
        weight: (outputs, inputs), to start from.

    Attributes:
        pending: the inputs and the outputs' gradients of each backward pass since the last step.
        has_changed: since its `cells` were last taken.
    """

    def __init__(self, recipe: Recipe, weight: Floats, reach: Reach, updates: Updates) -> None:
        if recipe.own_hardware.mapping.bias == "analog":
            raise InputError("a layer that learns has a digital bias; leave out mapping.bias")
        outputs, inputs = weight.shape
        fields = [Field(INPUTS, inputs, peak=1.0, signed=True), Field(OUTPUTS, outputs)]
        network = Network(fields, [Connection(INPUTS, OUTPUTS, weight)], accelerator=True)
        hardware = hardware_for_learning(recipe.own_hardware)
        chip = learning_chip(network, hardware, recipe.chip_seed(), {0: reach})
        require_support(Native(), chip.circuit)
        self._reach = reach
        self._matrix = PulsedMatrix(chip, 0, reach, native_solvers, updates.needs_balance)
        self._matrix.start_at(weight.T, resumes=recipe.learnt is not None)
        # Training that goes on from saved cells must not repeat its first pulse trains.
        so_far = recipe.learnt.writing.pulses if recipe.learnt else 0
        self._update = updates.of(self._matrix, random_stream(chip.seed, "pulse trains", so_far))
        self.pending: list[tuple[Floats, Floats]] = []
        self.has_changed = True

    def read(self, inputs: Operand, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The outputs, with a way back through the circuit."""
        through_the_chip: Callable[..., Tensor] = _ThroughTheChip.apply
        if isinstance(inputs, Rows):  # which spares autograd four steps that change nothing
            return through_the_chip(inputs.values, weight, bias, self)
        return inputs.shaped(through_the_chip(inputs.by_line().T, weight, bias, self).T)

    def forward(self, rows: Floats) -> Floats:
        sizes = np.abs(rows).max(axis=1, keepdims=True)
        return sizes * self._matrix.forward(rows / np.where(sizes > 0, sizes, 1))

    def backward(self, errors: Floats) -> Floats:
        return self._matrix.backward(errors)

    def step(self, rate: float) -> None:
        """Pulse the pending gradients into the cells."""
        if self.pending:
            rows, errors = map(np.concatenate, zip(*self.pending, strict=True))
            self._update.add_outer(rows, -rate / self._matrix.step * errors)
            self.pending.clear()
            self.has_changed = True

    def copy_weights_to(self, weight: Tensor) -> None:
        """Give a parameter, (outputs, inputs), what the cells stand for."""
        lines = self._matrix.take_changed_lines()
        changed = torch.from_numpy(self._matrix.weights_on(lines)).to(weight)
        weight.detach().index_copy_(1, torch.from_numpy(lines).to(weight.device), changed.T)

    @property
    def writing(self) -> WritingCost:
        return WritingCost.side_by_side(each.writing_cost for each in self._update.matrices)

    @property
    def overranges(self) -> int:
        return self._matrix.overranges

    def cells(self) -> LearntCells:
        """A copy of them as they now are."""
        self.has_changed = False
        tiles = list(self._matrix.tiles())
        return LearntCells(
            weight_range=self._reach.weight,
            g=tuple(tile.written for tile in tiles),
            pulses=tuple(np.asarray(tile.pulses) for tile in tiles),
            writing=self.writing,
        )


class _ThroughTheChip(torch.autograd.Function):
    """The weight gets no gradient: the learner keeps its two factors, for the pulses."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, learner: Learner
    ) -> Tensor:
        context.rows = _as_array(rows, "inputs")
        context.learner = learner
        products = torch.from_numpy(learner.forward(context.rows)).to(rows)
        return products if bias is None else products.add_(bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        errors = _as_array(gradient, "gradients")
        context.learner.pending.append((context.rows, errors))
        for_rows, _, for_bias, _ = context.needs_input_grad
        by_rows = (
            torch.from_numpy(context.learner.backward(errors)).to(gradient) if for_rows else None
        )
        return by_rows, None, gradient.sum(dim=0) if for_bias else None, None


def _as_array(values: Tensor, what: str) -> Floats:
    array = values.detach().to("cpu", torch.float64, copy=True).numpy()
    if not np.isfinite(array).all():
        raise InputError(f"a layer's {what} are not finite; lower the learning rate")
    return array
