"""The gradient from a layer's matrices back to its weights: through the wires, then the mapping.

Rounding to levels is passed straight through. The amplifiers' resistors and the converters' ranges
count as constants, apart from the weights' scale and the gains that trim or compensate.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossbar.chips.chip import Chip, Tile
from crossbar.chips.choices import Choices
from crossbar.chips.compensation import predistorted
from crossbar.chips.gain_trim import Trim, trimmed_gains
from crossbar.chips.lowering import Trims, layers_of
from crossbar.chips.plan import TilePlan
from crossbar.chips.scales import channel_scales, clipped
from crossbar.chips.schemes import scheme_of
from crossbar.chips.slopes import Fit
from crossbar.circuit.layer import Bank, SignalPath
from crossbar.circuit.readouts.plan import Reading
from crossbar.circuit.reads.groups import Summing, TileGroup, groups_of, sensor_count
from crossbar.circuit.reads.linear import LinearLayer
from crossbar.circuit.reads.transfers import (
    batches_of,
    same_tiles,
    sensed_currents,
    terminations_of,
)
from crossbar.errors import InputError
from crossbar.tensors import Array, as_slice, extremes, indices_for, like, namespace
from crossbar.torch.operands import transposed
from crossbar.torch.precision import full_precision
from crossbar.torch.recipe import OUTPUTS
from crossbar.torch.tensors import Tensors, straight_through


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
        if weight.T.is_contiguous():  # as Hugging Face's are
            weight = transposed(weight.T)
        weight = clipped(weight.to(torch.promote_types(weight.dtype, torch.float32)), self.choices)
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
        ctx: Any,
        normalised: Tensor,
        layer: LinearLayer,
        chip: Callable[[], Chip],
        trims: Trims,
    ) -> tuple[Tensor, ...]:
        ctx.save_for_backward(normalised)
        ctx.layer = layer
        ctx.chip = chip
        ctx.trims = trims
        return tuple(matrix.detach() for matrix in layer.matrices)

    @staticmethod
    # A compiled step would trace the way back.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (normalised,) = ctx.saved_tensors
        keeps_graph = torch.is_grad_enabled()  # for a gradient of this gradient
        if not keeps_graph:
            normalised = normalised.detach().requires_grad_()
        with torch.enable_grad(), full_precision(normalised.device):
            gradient = _weight_gradient(
                normalised, ctx.layer, ctx.chip(), ctx.trims, gradients, keeps_graph
            )
        return gradient, None, None, None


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
    trims: Trims,
    gradients: Sequence[Tensor],
    keeps_graph: bool,
) -> Tensor:
    (circuit,) = layers_of(chip, trims=trims).values()
    groups = groups_of(circuit, Summing(circuit))
    by_matrix = dict(zip(groups, layer.parts_of(groups, gradients), strict=True))
    places = _places_of_tiles(chip, trims)
    cells_at_once = Tensors(normalised.device, normalised.dtype).cells_at_once
    if chip.hardware.compensation.wires:  # autograd then keeps a march for each step of that
        cells_at_once //= 16
    total = torch.zeros_like(normalised)
    for same in same_tiles(groups):
        by_current = sum(_current_gradient(group, by_matrix[group]) for group in same)
        assert isinstance(by_current, Tensor)
        banks = list(batches_of(same[0], cells_at_once))
        for bank, incoming in zip(
            banks, by_current.split([*map(sensor_count, banks)]), strict=True
        ):
            runs = [_Run(places[path.array.number[0]], path, normalised) for path in bank.paths]
            amperes = runs[0].as_normalised(_transfer(bank, [run.cells(run.stack) for run in runs]))
            amperes = runs[0].as_trimmed(bank, amperes, circuit.volts_per_net)
            for run, path in zip(runs, bank.paths, strict=True):
                amperes = run.as_predistorted(amperes, path)
            if not bank.is_shared:
                amperes = runs[0].as_drift_corrected(amperes)
            weights = [run.weights for run in runs]
            # In this unit, nothing on the way back leaves the range of single precision.
            unit = incoming.detach().abs().amax().clip(min=torch.finfo(incoming.dtype).tiny)
            by_weight = torch.autograd.grad(
                amperes, weights, incoming / unit, create_graph=keeps_graph
            )
            for run, gradient in zip(runs, by_weight, strict=True):
                run.add_gradient(total, gradient * unit)
    return total


def _transfer(bank: Bank, cells: Sequence[Tensor]) -> Tensor:
    library = Tensors(cells[0].device, cells[0].dtype)
    return sensed_currents(bank, cells, library.solve_arrays, metered=False)[0]


def _current_gradient(group: TileGroup, by_matrix: Tensor) -> Tensor:
    """The gradient for a group's `Transfers.amperes`, from that for its matrix."""
    library = Tensors(by_matrix.device, by_matrix.dtype)
    by_adc_input, by_sensor = by_matrix.tensor_split([group.to_adc_inputs.shape[0]])
    by_volt = library.sparse(group.to_adc_inputs.T.tocsc())(by_adc_input)
    if len(by_sensor):
        by_volt = by_volt + by_sensor
    return by_volt * library.array(terminations_of(group).r_output[:, None])


class _Place(NamedTuple):
    """A tile as number `first` of its stack, with that stack's first reading and any trim."""

    stack: Tile
    plan: TilePlan
    reading: Reading
    choices: Choices
    trim: Trim | None
    first: int


def _places_of_tiles(chip: Chip, trims: Trims) -> dict[int, _Place]:
    """By the number of each tile."""
    layout = chip.layout
    stacks = {stack.number[0]: stack for stack in chip.stacks}
    places: dict[int, _Place] = {}
    for reading, trim in zip(layout.readings, trims[OUTPUTS], strict=True):
        stack, plan = stacks[reading.tile[0]], layout.stack_at(reading.tile[0])
        for first, number in enumerate(reading.tile.tolist()):
            place = _Place(stack, plan, reading, layout.choices_for(reading), trim, first)
            places.setdefault(number, place)
    return places


class _Run:
    """Some tiles of one stack, as functions of the normalised weights.

    Attributes:
        weights: those that it holds, (tiles, rows, channels).
    """

    def __init__(self, place: _Place, path: SignalPath, normalised: Tensor) -> None:
        self._place = place
        self._some = slice(place.first, place.first + len(path.array.number))
        self.stack = place.stack.part(self._some)
        self._plan = plan = place.plan.part(self._some)
        channels, inputs = plan.columns.channels, plan.rows.neuron
        self._block = (as_slice(channels.ravel()), as_slice(inputs[0]))
        if all(self._block) and (inputs == inputs[0]).all():  # much faster than any index
            self._index = None
            self.weights = normalised[self._block].unflatten(0, channels.shape).mT
        else:
            self._index = tuple(
                indices_for(each, normalised) for each in (channels[..., None], inputs[:, None])
            )
            self.weights = normalised[self._index].mT
        scheme = scheme_of(plan.hardware)
        signs = like(plan.rows.sign[..., None], self.weights)
        share = scheme.shares(self.weights * signs)
        self._usable_range = None
        if plan.hardware.compensation.wires:
            library = Tensors(share.device, share.dtype)
            share, self._usable_range = predistorted(share, plan.hardware, library.solve_arrays)
        self._above_zero = scheme.g_range * share

    def add_gradient(self, total: Tensor, gradient: Tensor) -> None:
        """Add that for its `weights` to that for all the normalised weights."""
        if self._index is None:
            total[self._block].add_(gradient.mT.flatten(0, 1))
        else:
            total.index_put_(self._index, gradient.mT, accumulate=True)

    def cells(self, stack: Tile) -> Tensor:
        """The siemens of these tiles with their switches, at the age that `stack` has."""
        g = self._bare_cells(stack)
        r_switch = stack.hardware.cell.r_switch
        return g / (1 + g * r_switch) if r_switch else g

    def _bare_cells(self, stack: Tile) -> Tensor:
        smooth = self._above_zero * self._own(_response(stack))
        return straight_through(self._own(stack.g), smooth)

    def _own(self, cells: Array) -> Tensor:
        """A chip's cells in the precision and on the device of the weights."""
        return cells.to(self.weights) if isinstance(cells, Tensor) else like(cells, self.weights)

    @property
    def _target(self) -> Tensor:
        return straight_through(self._own(self._plan.target), self._above_zero)

    def as_normalised(self, amperes: Tensor) -> Tensor:
        """The same `amperes`, whose gradient also has that of the gains of any floating lines."""
        readout = self._plan.hardware.circuit.readout
        if not readout.r_load:
            return amperes
        shares = readout.line_shares(self._target).reshape(-1, 1)
        return amperes * (shares.detach() / shares)

    def as_predistorted(self, amperes: Tensor, path: SignalPath) -> Tensor:
        """The same `amperes`, whose gradient also has that of the gains for a narrowed range."""
        if self._usable_range is None:
            return amperes
        lines = path.array.shape[1]
        gains = (self._usable_range.detach() / self._usable_range).repeat_interleave(lines)
        if path.leads_to is not None:
            own_sensors = (indices_for(path.leads_to.ravel(), amperes),)
            gains = gains.new_ones(len(amperes)).index_put(own_sensors, gains)
        return amperes * gains[:, None]

    def as_drift_corrected(self, amperes: Tensor) -> Tensor:
        """The same `amperes`, whose gradient also has that of any `Tile.drift_correction`."""
        choices = self._place.choices
        if self.stack.is_as_written or choices.gain_trimmed or not choices.drift_compensated:
            return amperes
        before = self._bare_cells(self.stack.as_written).sum(dim=(1, 2))
        now = self._bare_cells(self.stack).sum(dim=(1, 2))
        gains = before.where(now > 0, 1.0) / now.where(now > 0, 1.0)
        by_line = (gains / gains.detach()).repeat_interleave(len(amperes) // len(gains))
        return amperes * by_line[:, None]

    def as_trimmed(self, bank: Bank, amperes: Tensor, volts_per_net: float) -> Tensor:
        """The same `amperes`, whose gradient also has what a change does to any trimmed gains.

        A gain comes after the lines. So its change is put on the first line of its channel, which
        no other channel has.
        """
        if self._place.trim is None:
            return amperes
        fit = Fit.of(bank, self._place.reading.part(self._some), volts_per_net)
        terms = fit.built
        untrimmed = fit._replace(built=terms.over(self._place.trim.gain[self._some]))
        gains = self._gains(bank, amperes, untrimmed)
        tiles, lines = len(gains), len(bank.sensors)
        by_channel = terms.sums(amperes.reshape(tiles, lines, -1).mT).mT
        own_gain = like(np.where(terms.gain[..., 0], terms.gain[..., 0], np.inf), amperes)
        change = by_channel * ((gains / gains.detach() - 1).to(amperes.dtype) / own_gain)[..., None]
        own_line = terms.line[..., 0] + lines * np.arange(tiles)[:, None]
        return amperes.index_add(0, indices_for(own_line.ravel(), amperes), change.flatten(0, 1))

    def _gains(self, bank: Bank, amperes: Tensor, fit: Fit) -> Tensor:
        """(tiles, channels): the gains as `measured_trims` finds them."""
        now = first = fit.of_response(amperes, self._target)
        if not self.stack.is_as_written:
            at_first = self.as_normalised(_transfer(bank, [self.cells(self.stack.as_written)]))
            first = fit.of_response(at_first, self._target)
        return trimmed_gains(first, now, self._place.choices)


def _response(stack: Tile) -> Array:
    """How far the conductance of each of a stack's cells follows its target.

    A relative programming error scales a change as drift does. A device's own error is added to
    the target, so it does not.
    """
    cell = stack.hardware.cell
    g = stack.g
    xp = namespace(g)
    is_pulsed = stack.pulses is not None
    is_added = cell.base_device.defines("write") or cell.spread is not None or is_pulsed
    before = stack.written if is_added else stack.target
    if extremes(before)[0] > 0:
        response = g / before
    else:
        response = xp.where(before > 0, g / xp.where(before > 0, before, 1.0), 1.0)
    if not (cell.stuck_on or cell.stuck_off):
        return response
    return xp.where(stack.faults.stuck_on | stack.faults.stuck_off, 0.0, response)
