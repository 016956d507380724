"""One layer while it learns on its chip: its reads both ways, and the pulses of its updates."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from crossbar.chips.pulses.array import WritingCost
from crossbar.chips.pulses.cells import State
from crossbar.chips.pulses.response import Response
from crossbar.engines.base import require_support
from crossbar.engines.native.engine import Native
from crossbar.errors import InputError
from crossbar.hardware.spec import Hardware
from crossbar.numeric import Floats, random_stream
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.precision import product
from crossbar.torch.recipe import LearntCells, Recipe, bare_layer
from crossbar.training.design import WEIGHT_ROOM, Reach, learning_chip
from crossbar.training.hardware import hardware_for_learning
from crossbar.training.matrix import PulsedMatrix, at_full_drive
from crossbar.training.reading import native_solvers
from crossbar.training.updates import Updates

_PROBES = 4
_SAME_GRADIENT = 1e-4
"""The relative difference that rounding explains."""
_NEARLY_FULL = 0.9
"""The share of a nominal cell's end at which a weight needs a wider range."""
_SHARE_PER_VARIANCE = 2.0
"""A clipped weight lacks about half of its end, and widening adds some half to the variance."""
_MOST_TOLERATED = 0.1


class Learner:
    """The cells of one matrix. Its bias is digital, so each read's inputs get the full drive.

    Args:
        weight: (outputs, inputs), to start from.
        learnt: the cells to go on from, which hold that weight.
        widens: its range grows with the weights. The cells are then taken nearer to their zero,
            and a digital gain makes up for that.

    Attributes:
        pending: the inputs and the outputs' gradients of each backward pass since the last step.
        has_changed: since its `cells` were last taken.
    """

    def __init__(
        self,
        recipe: Recipe,
        weight: Tensor,
        learnt: LearntCells | None,
        reach: Reach,
        updates: Updates,
        widens: bool,
    ) -> None:
        if recipe.own_hardware.mapping.bias == "analog":
            raise InputError("a layer that learns has a digital bias; leave out mapping.bias")
        network = bare_layer(_as_array(weight, "weights"))
        hardware = hardware_for_learning(recipe.own_hardware)
        chip = learning_chip(network, hardware, recipe.chip_seed(), {0: reach})
        require_support(Native(), chip.circuit)
        self._reach = reach
        self._before = learnt
        self._updates = updates
        self._widens = widens
        self._tolerated = _tolerated_share(hardware)
        self._gain = 1.0
        self._seed = chip.seed
        # Training that goes on must not repeat its first pulse trains, or their noise.
        so_far = learnt.writing.pulses if learnt else 0
        solvers = partial(native_solvers, metered=False)
        self._matrix = PulsedMatrix(chip, 0, reach, solvers, updates.needs_balance, so_far)
        if learnt:
            self._matrix.resume(learnt.g)
        else:
            self._matrix.start_at(network.connections[0].weights.T)
        self._update = updates.of(self._matrix, random_stream(chip.seed, "pulse trains", so_far))
        self._shown = weight.detach().clone()
        # What the kernel writes. In single or double precision on a CPU, it becomes `_shown` too.
        self._held = np.empty(weight.shape, float if weight.dtype == torch.float64 else np.float32)
        # The weights that ideal cells would have after the same updates.
        self._asked = weight.detach().to(torch.float32, copy=True)
        self._probes = random_stream(chip.seed, "probes").normal(size=(_PROBES, weight.shape[1]))
        self.pending: list[tuple[Floats, Floats]] = []
        self.has_changed = True

    def state(self) -> State:
        """A copy of all that it takes to go on exactly."""
        return {
            "weights": self._shown.double().numpy(force=True).copy(),
            "before": self._before and asdict(self._before),
            "reach": asdict(self._reach),
            "updates": asdict(self._updates),
            "widens": self._widens,
            "gain": self._gain,
            "asked": self._asked.numpy(force=True).copy(),
            "update": self._update.state(),
            "matrices": [each.state() for each in self._update.matrices],
        }

    @classmethod
    def resumed(cls, recipe: Recipe, weight: Tensor, state: State) -> Self:
        """The learner whose `state` this is. The layer must have been loaded already."""
        saved = torch.from_numpy(state["weights"]).to(weight)
        if saved.shape != weight.shape or not torch.allclose(saved, weight):
            raise InputError(
                "its weights are not those that the optimiser was saved with; load the model's "
                "state_dict of the same step first"
            )
        before = state["before"] and LearntCells.from_json(**state["before"])
        updates = Updates(**state["updates"])
        learner = cls(recipe, weight, before, Reach(**state["reach"]), updates, state["widens"])
        learner._gain = state["gain"]
        learner._asked.copy_(torch.from_numpy(state["asked"]))
        learner._update.restore(state["update"])
        for matrix, own in zip(learner._update.matrices, state["matrices"], strict=True):
            matrix.restore(own)
        return learner

    def read(self, inputs: Operand, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The outputs, with a way back through the circuit."""
        through_the_chip: Callable[..., Tensor] = _ThroughTheChip.apply
        if isinstance(inputs, Rows):  # which spares autograd four steps that change nothing
            return through_the_chip(inputs.values, weight, bias, self)
        return inputs.shaped(through_the_chip(inputs.by_line().T, weight, bias, self).T)

    def forward(self, rows: Floats) -> Floats:
        scaled, sizes = at_full_drive(rows)
        return self._gain * sizes * self._matrix.forward(scaled)

    def backward(self, errors: Floats) -> Floats:
        return self._gain * self._matrix.backward(errors)

    def step(self, gradient: Tensor, rate: float) -> None:
        """Pulse a gradient, (outputs, inputs), into the cells."""
        factors = self._factors_of(gradient)
        if self._widens:
            self._make_room(gradient, rate)
        steps = -rate / (self._gain * self._matrix.step)
        if factors:
            rows, errors = factors
            self._update.add_outer(rows, steps * errors)
        else:
            self._update.add(steps * _as_array(gradient, "gradients").T)
        self.has_changed = True

    def _make_room(self, gradient: Tensor, rate: float) -> None:
        """Widen the range if this step would take weights nearly to an end of it."""
        if self._updates.method == "manhattan":  # whose pulses follow the signs alone
            gradient, rate = gradient.sign(), self._gain * self._matrix.step
        self._asked = self._asked.to(gradient.device).sub_(gradient, alpha=rate)
        low, high = (self._gain * self._matrix.ends).tolist()
        lowest, highest = map(float, self._asked.aminmax())
        if max(lowest / low, highest / high) < _NEARLY_FULL:
            return
        # A weight must be both asked to go so far and about to. Noise alone takes some cells to
        # their ends, and soft bounds hold others back, and a wider range is only coarser for those.
        coming = self._shown.to(gradient).sub(gradient, alpha=rate)
        fullness = torch.maximum(
            torch.minimum(self._asked, coming) / high, torch.maximum(self._asked, coming) / low
        )
        full = fullness[fullness >= _NEARLY_FULL]
        if len(full) > self._tolerated * fullness.numel():
            factor = WEIGHT_ROOM * float(full.median())
            self._matrix.shrink(factor, random_stream(self._seed, "widening", self.writing.pulses))
            self._gain *= factor

    def _factors_of(self, gradient: Tensor) -> tuple[Floats, Floats] | None:
        """Inputs and errors whose outer product is the gradient, if the last passes give it.

        The user may have discarded earlier passes, scaled the gradient, or added anything to it.
        Random probes tell that without forming the products.
        """
        probes = torch.from_numpy(self._probes).to(gradient)
        wanted = _as_array(product(probes, gradient.T), "gradients").ravel()
        tolerance = max(_SAME_GRADIENT, 4 * torch.finfo(gradient.dtype).eps)
        found = np.zeros(wanted.shape)
        for count, (rows, errors) in enumerate(reversed(self.pending), 1):
            found += (self._probes @ rows.T @ errors).ravel()
            scale = found.dot(wanted) / (found.dot(found) or 1)
            missing = wanted - scale * found
            if missing.dot(missing) <= tolerance**2 * wanted.dot(wanted):
                all_rows, all_errors = map(np.concatenate, zip(*self.pending[-count:], strict=True))
                return all_rows, scale * all_errors
        return None

    def copy_weights_to(self, weight: Tensor) -> None:
        """Give a parameter, (outputs, inputs), what the cells stand for."""
        self._matrix.copy_changed_weights(self._gain, self._held)
        self._shown = torch.from_numpy(self._held).to(self._shown)
        weight.detach().copy_(self._shown)

    def holds(self, weight: Tensor) -> bool:
        """Whether nothing else has changed the parameter since."""
        shown = self._shown.to(weight)
        if weight.is_cpu and weight.itemsize >= 4:  # NumPy compares five times as fast
            return np.array_equal(weight.numpy(force=True), shown.numpy())
        return torch.equal(weight, shown)

    @property
    def writing(self) -> WritingCost:
        cost = WritingCost.side_by_side(each.writing_cost for each in self._update.matrices)
        return cost.after(self._before.writing) if self._before else cost

    @property
    def overranges(self) -> int:
        return self._matrix.overranges

    def cells(self) -> LearntCells:
        """A copy of them as they now are."""
        self.has_changed = False
        tiles = list(self._matrix.tiles())
        pulses = [np.asarray(tile.pulses) for tile in tiles]
        if self._before:
            pulses = [now + then for now, then in zip(pulses, self._before.pulses, strict=True)]
        return LearntCells(
            weight_range=self._gain * self._reach.weight,
            g=tuple(tile.written for tile in tiles),
            pulses=tuple(pulses),
            writing=self.writing,
        )


def _tolerated_share(hardware: Hardware) -> float:
    """The share of weights that may lie at an end before a wider range pays.

    Those few lose less than all would by the cells' noise, which grows with the range.
    """
    pulse = hardware.pulse
    step = Response(hardware).step / (hardware.cell.g_max - hardware.cell.g_min)
    # Of a cell that has gone from the middle to an end, in half ranges squared.
    variance = (2 * step * pulse.write_noise) ** 2 + 2 * step * pulse.step_noise**2
    return min(_SHARE_PER_VARIANCE * variance, _MOST_TOLERATED)


class _ThroughTheChip(torch.autograd.Function):
    """The learner keeps the two factors of the weight's gradient, for the pulse trains."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, learner: Learner
    ) -> Tensor:
        context.rows = _as_array(rows, "inputs")
        context.learner = learner
        context.save_for_backward(rows)
        products = torch.from_numpy(learner.forward(context.rows)).to(rows)
        return products if bias is None else products.add_(bias)

    @staticmethod
    # A compiled step would trace the way back.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError(
                "a layer that learns on its chip has no gradient of a gradient, as its way back is "
                "a read of the circuit; leave out create_graph"
            )
        errors = _as_array(gradient, "gradients")
        for_rows, for_weight, for_bias, _ = context.needs_input_grad
        by_rows = by_weight = None
        if for_rows:
            by_rows = torch.from_numpy(context.learner.backward(errors)).to(gradient)
        if for_weight:
            context.learner.pending.append((context.rows, errors))
            by_weight = product(gradient.T, context.saved_tensors[0])
        return by_rows, by_weight, gradient.sum(dim=0) if for_bias else None, None


def _as_array(values: Tensor, what: str) -> Floats:
    """A copy, laid out as the kernels take it."""
    array = np.empty(values.shape)
    torch.from_numpy(array).copy_(values.detach())
    if not np.isfinite(array).all():
        raise InputError(f"a layer's {what} are not finite; lower the learning rate")
    return array
