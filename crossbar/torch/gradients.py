"""The gradient from a layer's matrices back to its weights: through the wires, then the mapping.

Rounding to levels is passed straight through. The amplifiers' resistors and the converters' ranges
count as constants, apart from the weights' scale.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.choices import Choices
from crossbar.chips.lowering import layers_of
from crossbar.chips.scales import channel_scales, clipped
from crossbar.chips.schemes import scheme_of
from crossbar.circuit.cell_array import CellArray
from crossbar.circuit.reads.groups import Summing, TileGroup, groups_of, sensor_count
from crossbar.circuit.reads.linear import LinearLayer
from crossbar.circuit.reads.transfers import (
    batches_of,
    same_tiles,
    sensed_currents,
    terminations_of,
)
from crossbar.errors import InputError
from crossbar.tensors import Array, indices_for, like, namespace
from crossbar.torch.reduction import terminal_conductances
from crossbar.torch.tensors import Tensors, straight_through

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
        bias_rows = chip.layout.stacks[0].bias_rows_on.shape[1]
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
    (circuit,) = layers_of(chip).values()
    groups = groups_of(circuit, Summing(circuit))
    by_matrix = dict(zip(groups, layer.parts_of(groups, gradients), strict=True))
    cells = _Cells(chip)
    total = torch.zeros_like(normalised)
    for same in same_tiles(groups):
        by_current = sum(_current_gradient(group, by_matrix[group]) for group in same)
        assert isinstance(by_current, Tensor)
        banks = list(batches_of(same[0], _CELLS_AT_ONCE))
        for bank, incoming in zip(
            banks, by_current.split([*map(sensor_count, banks)]), strict=True
        ):
            places, weights, g = zip(
                *(cells.of(stack.array, normalised) for stack in bank.paths), strict=True
            )
            amperes, _ = sensed_currents(bank, g, terminal_conductances, metered=False)
            by_weight = torch.autograd.grad(amperes, weights, incoming, create_graph=keeps_graph)
            for place, gradient in zip(places, by_weight, strict=True):
                total.index_put_(place, gradient.to(total.dtype), accumulate=True)
    return total


def _current_gradient(group: TileGroup, by_matrix: Tensor) -> Tensor:
    """The gradient for a group's `Transfers.amperes`, from that for its matrix."""
    library = Tensors(by_matrix.device, torch.float64)
    by_adc_input, by_sensor = by_matrix.double().tensor_split([group.to_adc_inputs.shape[0]])
    by_volt = library.sparse(group.to_adc_inputs.T.tocsc())(by_adc_input)
    if len(by_sensor):
        by_volt = by_volt + by_sensor
    return by_volt * library.array(terminations_of(group).r_output[:, None])


class _Cells:
    """A chip's present conductances as functions of the normalised weights."""

    def __init__(self, chip: Chip) -> None:
        self._places = {
            number: (stack, plan, index)
            for stack, plan in zip(chip.stacks, chip.layout.stacks, strict=True)
            for index, number in enumerate(stack.number.tolist())
        }

    def of(
        self, array: CellArray, normalised: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Tensor, Tensor]:
        """For a run of one stack's tiles: its weights' index, those weights, and its siemens."""
        stack, plan, first = self._places[array.number[0]]
        some = slice(first, first + len(array.number))
        plan = plan.part(some)
        place = (
            indices_for(plan.columns.channels[:, None, :], normalised),
            indices_for(plan.rows.neuron[:, :, None], normalised),
        )
        weights = normalised[place].double()
        scheme = scheme_of(stack.hardware)
        share = scheme.shares(weights * like(plan.rows.sign[..., None], weights))
        slope = like(scheme.g_range * _response(stack.part(some), array.g), share)
        g = straight_through(like(array.g, share), slope * share)
        return (
            place,
            weights,
            g / (1 + g * array.cell_stack.r_switch) if array.cell_stack.r_switch else g,
        )


def _response(stack: Tile, g: Array) -> Array:
    """How far the conductance `g` of each of a stack's cells follows its target.

    A relative programming error scales a change as drift does. A device's own error is added to
    the target, so it does not.
    """
    cell = stack.hardware.cell
    xp = namespace(g)
    is_pulsed = stack.pulses is not None
    is_added = cell.base_device.defines("write") or cell.spread is not None or is_pulsed
    before = stack.written if is_added else stack.target
    response = xp.where(before > 0, g / xp.where(before > 0, before, 1.0), 1.0)
    if not (cell.stuck_on or cell.stuck_off):
        return response
    return xp.where(stack.faults.stuck_on | stack.faults.stuck_off, 0.0, response)
