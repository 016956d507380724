"""The gradient from a layer's matrices back to its weights: through the wires, then the mapping.

Rounding to levels is passed straight through. The amplifiers' resistors and the converters' ranges
count as constants, apart from the weights' scale.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.choices import Choices
from crossbar.chips.plan import TilePlan
from crossbar.chips.scales import channel_scales, clipped
from crossbar.chips.schemes import scheme_of
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.groups import Summing, groups_of
from crossbar.circuit.reads.linear import LinearLayer
from crossbar.circuit.reads.transfers import first_array, like_banks, sensed_currents
from crossbar.errors import InputError
from crossbar.numeric import Floats, like
from crossbar.torch.reduction import terminal_conductances
from crossbar.torch.tensors import Tensors, on_device, straight_through

_CELLS_AT_ONCE = 2**17
"""Of the arrays that are differentiated together. Autograd keeps some 3 kB for each cell."""


class Scaling(NamedTuple):
    """How a layer's weights and bias become the matrix on its arrays.

    Attributes:
        bias_rows: how many rows share the bias.
        input_scale: the state that the reference on those rows stands for.
    """

    choices: Choices
    bias_rows: int
    input_scale: float

    @classmethod
    def of(cls, chip: Chip) -> "Scaling":
        (link,) = chip.network.connections
        (choices,) = chip.layout.choices
        bias_rows = chip.layout.tiles[0].bias_rows_on.shape[1]
        return cls(choices, bias_rows, chip.network[link.source].full_scale)

    def normalised(self, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """The matrix from −1 to 1, (channels, inputs + bias rows), and its scales, (channels,)."""
        weight = clipped(weight, self.choices)
        if self.bias_rows and bias is not None:
            one_row = bias[:, None] / (self.input_scale * self.bias_rows)
            weight = torch.cat([weight, one_row.expand(-1, self.bias_rows)], dim=1)
        scales = channel_scales(weight.abs().amax(dim=1), self.choices)
        return weight / scales[:, None], scales


class ThroughCells(torch.autograd.Function):
    """From the normalised weights to the `matrices` of a layer.

    Those are known already, so only the way back works anything out.
    """

    @staticmethod
    def forward(
        ctx: Any, normalised: Tensor, layer: LinearLayer, chip: Callable[[], Chip]
    ) -> tuple[Tensor, ...]:
        ctx.save_for_backward(normalised)
        ctx.layer = layer
        ctx.chip = chip
        return tuple(matrix.detach() for matrix in layer.matrices)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (normalised,) = ctx.saved_tensors
        keeps_graph = torch.is_grad_enabled()  # for a gradient of this gradient
        if not keeps_graph:
            normalised = normalised.detach().requires_grad_()
        with torch.enable_grad():
            gradient = _weight_gradient(normalised, ctx.layer, ctx.chip(), gradients, keeps_graph)
        return gradient, None, None


class Refused(torch.autograd.Function):
    """Gives the first tensor as a function of the others, whose gradient is an error."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, obstacle: str, *_: Tensor | None) -> Tensor:
        ctx.obstacle = obstacle
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise InputError(
            f"gradients do not pass through {ctx.obstacle}; train without that, and then give it "
            "to reprogram"
        )


def _weight_gradient(
    normalised: Tensor,
    layer: LinearLayer,
    chip: Chip,
    gradients: Sequence[Tensor],
    keeps_graph: bool,
) -> Tensor:
    (circuit,) = chip.circuit.layers.values()
    by_current = _current_gradients(layer, circuit, gradients)
    distinct = {first_array(bank): bank for bank in circuit.banks}
    total = torch.zeros_like(normalised)
    for banks in like_banks(distinct.values(), _CELLS_AT_ONCE):
        places = []
        weights = []
        cells = []
        for paths in zip(*(bank.paths for bank in banks), strict=True):
            by_tile = []
            for path in paths:
                plan = chip.layout.tiles[path.array.number]
                places.append(_weights_of(plan, normalised.device))
                weights.append(normalised[places[-1]].T.double())
                by_tile.append(_conductances(chip.tiles[path.array.number], plan, weights[-1]))
            g = torch.stack(by_tile)
            cells.append(g / (1 + g * paths[0].array.stack.r_switch))
        amperes, _ = sensed_currents(banks, cells, terminal_conductances, metered=False)
        incoming = torch.stack([by_current.pop(first_array(bank)) for bank in banks])
        by_weight = torch.autograd.grad(amperes, weights, incoming, create_graph=keeps_graph)
        for place, gradient in zip(places, by_weight, strict=True):
            total.index_put_(place, gradient.T.to(total.dtype), accumulate=True)
    return total


def _current_gradients(
    layer: LinearLayer, circuit: LayerCircuit, gradients: Sequence[Tensor]
) -> dict[CellArray, Tensor]:
    """By bank, the gradient for its `sensed_currents`, from those for the layer's matrices."""
    library = Tensors(gradients[0].device, torch.float64)
    groups = groups_of(circuit, Summing(circuit))
    by_bank: dict[CellArray, Tensor] = {}
    for group, part in zip(groups, layer.parts_of(groups, gradients), strict=True):
        by_tap, by_sensor = part.double().tensor_split([group.to_taps.shape[0]])
        by_line = library.sparse(group.to_taps.T.tocsc())(by_tap)
        if len(by_sensor):
            by_line += by_sensor
        for bank, lines in zip(group.banks, group.lines, strict=True):
            gradient = by_line[lines] * library.array(bank.sensors.linear.r_output[:, None])
            by_bank[first_array(bank)] = gradient + by_bank.get(first_array(bank), 0)
    return by_bank


def _weights_of(plan: TilePlan, device: torch.device) -> tuple[Tensor, Tensor]:
    """The index that picks a tile's weights, (channels, rows), from the normalised matrix."""
    return on_device(device, plan.columns.channels[:, None]), on_device(device, plan.rows.neuron)


def _conductances(tile: Tile, plan: TilePlan, weights: Tensor) -> Tensor:
    """The tile's present siemens, with their gradient for its weights, (rows, channels)."""
    scheme = scheme_of(tile.hardware)
    share = scheme.shares(weights * like(plan.rows.sign[:, None], weights))
    slope = like(scheme.g_range * _response(tile), share)
    return straight_through(like(tile.g, share), slope * share)


def _response(tile: Tile) -> Floats:
    """How far each cell's conductance follows its target.

    A relative programming error scales a change as drift does. A device's own error is added to
    the target, so it does not.
    """
    cell = tile.hardware.cell
    is_pulsed = tile.pulses is not None
    is_added = cell.base_device.defines("write") or cell.spread is not None or is_pulsed
    before = tile.written if is_added else tile.target
    response = np.divide(tile.g, before, out=np.ones(before.shape), where=before > 0)
    return np.where(tile.faults.stuck_on | tile.faults.stuck_off, 0, response)
