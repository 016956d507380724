"""One weight matrix as it is programmed on its chip, ready to be read with tensors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from crossbar.chips.chip import Chip
from crossbar.chips.lowering import Trims, layers_of, with_neurons
from crossbar.chips.offset_trim import volts_at_zero_input
from crossbar.chips.schemes import scheme_of
from crossbar.circuit.cell_array import reads_of
from crossbar.circuit.features import Feature
from crossbar.circuit.layer import LayerCircuit
from crossbar.circuit.reads.draws import solved_reads
from crossbar.circuit.reads.gathered import Gathered
from crossbar.circuit.reads.linear import FoldedLayer, LinearLayer, is_linear, linear_layer
from crossbar.circuit.reads.solved import SolvedLayer
from crossbar.circuit.scaler import InputScaler
from crossbar.numeric import NO_WEIGHT, Floats
from crossbar.studies.cost import layer_cost
from crossbar.tensors import to_numpy
from crossbar.torch.gradients import Refused, Scaling, ThroughCells
from crossbar.torch.operands import Operand
from crossbar.torch.recipe import INPUTS, OUTPUTS
from crossbar.torch.tensors import Tensors

Read = Callable[[Operand, int], tuple[Tensor, float]]
"""(some reads, the number of the first) → the outputs, and the arrays' watts summed over those
reads. The watts are 0 unless the layer is metered."""


class Programmed:
    """A chip of one layer. It keeps no more of that than reading needs, as a model has many.

    Args:
        make_chip: gives the same chip each time.
        metered: also find the arrays' power.

    Attributes:
        cost_per_read: the energy and time of one read, with the arrays' power set to 1 W; None
            unless it is metered.
        layer: what reads it.
        input_range: as in `Choices`.
        solved_reads: how many of its first reads draw their noise for each cell.
        largest_net: the output, without its bias, that takes an amplifier to its rail. If each read
            has a range of its own, that is for a largest input of 1.
    """

    def __init__(
        self, make_chip: Callable[[], Chip], device: torch.device, dtype: torch.dtype, metered: bool
    ) -> None:
        chip = make_chip()
        self._trims: Trims = {}
        self._library = Tensors(device, torch.promote_types(dtype, torch.float32))
        layers = layers_of(chip, self._library, self._trims, metered)
        layer = layers[OUTPUTS]
        self._make_chip = make_chip
        self._scaling = Scaling.of(chip)
        has_idle_lines = not all(
            lines.all() for path in layer.stacks for lines in path.array.used_lines
        )
        self._has_vacancies = has_idle_lines or scheme_of(chip.hardware).has_vacancies
        self._rows = layer.sources[INPUTS].wiring.shape[1]
        self._is_trimmed = False
        self._v_reference = layer.v_reference
        self.is_metered = metered
        limit = np.inf if layer.sums_digitally else chip.hardware.amplifier_in_use.limit
        self.largest_net = limit / layer.volts_per_net
        self.input_range = chip.layout.choices[0].input_range
        self.largest_net *= self.input_range or 1 / chip.network[INPUTS].full_scale
        self.converter_origin = chip.ranges.converters
        self.mapping = chip.mapping.layers[OUTPUTS]
        self.solved_reads = solved_reads(layer) if layer.noisy_cells else 0

        self.layer: LinearLayer | SolvedLayer
        if is_linear(layer, metered):
            self.layer = linear_layer(layer, self._library, metered)
        else:
            self.layer = SolvedLayer(layer)

        circuit = with_neurons(chip, layers, self._volts_at_zero_input)
        added = circuit.neurons[OUTPUTS].offset / layer.volts_per_net
        if OUTPUTS in circuit.digital:
            added += circuit.digital[OUTPUTS].bias
        self._added = self._library.array(added)
        scaler = circuit.scalers.get(OUTPUTS)
        self._scaler = scaler and replace(scaler, zero=self._library.array(scaler.zero))
        self.cost_per_read = None
        if metered:
            lowered = replace(chip, style=lambda _: circuit)
            self.cost_per_read = layer_cost(lowered, OUTPUTS, np.array([circuit.time_unit]))

    def _volts_at_zero_input(self, layer: LayerCircuit) -> Floats:
        """The read for the offset trim. Its matrices give it, unless they add noise."""
        self._is_trimmed = True
        is_noisy = layer.noisy_cells or any(path.adc and path.adc.noise for path in layer.stacks)
        if is_noisy or not isinstance(self.layer, LinearLayer):
            return volts_at_zero_input(layer)
        return to_numpy(self._nets_at_zero_input(self.layer.matrices)) * layer.volts_per_net

    def _nets_at_zero_input(self, matrices: Sequence[Tensor]) -> Tensor:
        assert isinstance(self.layer, LinearLayer)
        zeros = {INPUTS: self._library.array(np.zeros((self._rows, 1)))}
        reads = reads_of(self.solved_reads)  # the first whose noise needs no solve
        nets, _ = self.layer.read(zeros, lambda _, volts: volts, reads, matrices)
        return nets[:, 0]

    @property
    def is_one_product(self) -> bool:
        """Whether it runs as the plain layer does, only with other weights."""
        return isinstance(self.layer, FoldedLayer) and not (self.is_metered or self._scaler)

    def reader(self, weight: Tensor, bias: Tensor | None) -> Read:
        """A function that reads the layer. The parameters must be those that it was made of."""
        if isinstance(self.layer, SolvedLayer) or not torch.is_grad_enabled():
            return partial(self._read_without_gradient, weight, bias)
        normalised, scales = self._scaling.normalised(weight, bias)
        input_count = weight.shape[1]
        # These two are zero, and carry the gradients that do not pass through the cells.
        exact_weight = None
        exact_bias = weight.new_zeros(1)
        if self._has_vacancies and (is_vacant := normalised.abs() < NO_WEIGHT).any():
            # A zero weight may have no line to pass its gradient, so it gets the ideal one.
            normalised = torch.where(is_vacant, 0.0, normalised)
            exact_weight = (weight - weight.detach()) * is_vacant[:, :input_count]
            if bias is not None and self._scaling.bias_rows:
                exact_bias = (bias - bias.detach()) * is_vacant[:, input_count]
        matrices = ThroughCells.apply(normalised, self.layer, self._make_chip, self._trims)  # type: ignore[no-untyped-call]
        scaler = self._scaler
        if self._is_trimmed:  # the trim follows what the cells make of the amplifiers' offsets
            offsets = self._nets_at_zero_input(matrices)
            trim = offsets - offsets.detach()
            if scaler:
                scaler = replace(scaler, zero=scaler.zero + trim)
            else:
                exact_bias = exact_bias - trim
        # The arrays' part of the outputs grows with the scale, and a bias beside them does not.
        gain = self._library.cast(scales / scales.detach())
        growing = self._added
        if bias is not None and not self._scaling.bias_rows:
            growing = growing - bias.detach()
            exact_bias = exact_bias + (bias - bias.detach())
        added = self._library.cast(self._added + growing * (gain - 1) + exact_bias)

        def read(inputs: Operand, first: int) -> tuple[Tensor, float]:
            outputs, watts = self._by_matrices(inputs, first, matrices, scaler, gain, added)
            if exact_weight is not None:
                outputs = outputs + inputs.times(exact_weight, None)
            return outputs.to(inputs.values.dtype), watts

        return read

    def _read_without_gradient(
        self, weight: Tensor, bias: Tensor | None, inputs: Operand, first: int
    ) -> tuple[Tensor, float]:
        with torch.no_grad():
            if isinstance(self.layer, SolvedLayer):
                outputs, watts = self._by_solving(self.layer, inputs, first)
            else:
                outputs, watts = self._by_matrices(
                    inputs, first, self.layer.matrices, self._scaler, None, self._added
                )
        outputs = outputs.to(inputs.values.dtype)
        if torch.is_grad_enabled():
            outputs = Refused.apply(
                outputs, Feature.NONLINEAR_CELLS.value, inputs.values, weight, bias
            )  # type: ignore[no-untyped-call]
        return outputs, watts

    def _by_matrices(
        self,
        inputs: Operand,
        first: int,
        matrices: Sequence[Tensor],
        scaler: InputScaler | None,
        gain: Tensor | None,
        added: Tensor,
    ) -> tuple[Tensor, float]:
        """The net inputs times any `gain`, plus what is `added`; both are (channels,)."""
        layer = self.layer
        assert isinstance(layer, LinearLayer)
        states = {INPUTS: inputs.values}
        bias_rows = self._scaling.bias_rows
        if self.is_one_product:
            assert isinstance(layer, FoldedLayer)
            (folded,) = matrices
            if gain is not None:
                folded = folded * gain[:, None]
            weight, on_reference, constant = folded.tensor_split([-1 - bias_rows, -1], dim=1)
            bias = added + self._v_reference * on_reference.sum(dim=1) + constant[:, 0]
            return inputs.holding(layer.driven(states, *layer.drives)).times(weight, bias), 0.0

        def gather(_: str, volts: Tensor) -> Tensor | Gathered:
            return inputs.holding(volts).on_rows(bias_rows, self._v_reference)

        reads = reads_of(first + np.arange(inputs.reads))
        if scaler:
            on_rows = {INPUTS: gather(INPUTS, self._library.cast(inputs.values))}
            nets, watts = layer.scaled_read(on_rows, scaler, reads, matrices)
        else:
            nets, watts = layer.read(states, gather, reads, matrices)
        total = float(watts.sum(dtype=torch.float64)) if self.is_metered else 0.0
        if gain is not None:
            nets = nets * gain[:, None]
        return inputs.shaped(nets.add_(added[:, None])), total

    def _by_solving(self, layer: SolvedLayer, inputs: Operand, first: int) -> tuple[Tensor, float]:
        states = {INPUTS: self._library.numpy(inputs.by_line()).T}
        nets, watts = layer.read(states, first + np.arange(inputs.reads), self._scaler)
        outputs = self._library.array(nets.T) + self._added[:, None]
        return inputs.shaped(outputs), float(watts.sum())
