"""The tiles of one weight matrix, as a module that takes the place of `functional.linear`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import replace
from functools import cache, partial
from math import inf
from threading import RLock
from typing import Any, NamedTuple, Protocol, Self
from warnings import warn

import torch
from torch import Tensor, nn

from crossbar.chips.chip import Chip
from crossbar.errors import InputError, prefixed
from crossbar.tensors import Array, to_numpy
from crossbar.torch.calibration import are_for_other_weights, following
from crossbar.torch.learner import Learner
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.precision import full_precision
from crossbar.torch.programmed import Programmed, Read
from crossbar.torch.recipe import Recipe
from crossbar.torch.replays import Call, CallLog, is_repeated_pass, may_be_repeated

_FAR = 3.0
"""An input of so many times the calibrated peak gets a warning."""

_SMALL = 2**18
"""On a CPU, a layer of up to so many weights is programmed in NumPy."""
Linear = Callable[[Tensor], Tensor]
"""(..., inputs) → (..., outputs)."""


class Matrix(NamedTuple):
    """Weights, (outputs, inputs), any bias, (outputs,), and the weights' diagonal blocks."""

    weight: Tensor
    bias: Tensor | None
    groups: int = 1

    def copy(self) -> "Matrix":
        bias = None if self.bias is None else self.bias.detach().clone()
        return Matrix(self.weight.detach().clone(), bias, self.groups)

    def equals(self, other: "Matrix") -> bool:
        if (self.weight.device, self.weight.dtype) != (other.weight.device, other.weight.dtype):
            return False
        if self.groups != other.groups:
            return False
        if self.bias is None or other.bias is None:
            return self.bias is other.bias and torch.equal(self.weight, other.weight)
        return torch.equal(self.weight, other.weight) and torch.equal(self.bias, other.bias)


class Observer(Protocol):
    """Watches the reads of one layer.

    Attributes:
        exact: the layer is worked out exactly meanwhile, and not on its chip.
        metered: it wants the arrays' power.
    """

    exact: bool
    metered: bool

    def __call__(self, matrix: Matrix, inputs: Operand, outputs: Tensor, watts: float) -> None:
        """Take note of some reads, their outputs, and the sum of their watts."""


def refuse_transforms() -> None:
    """A chip is made from the values of tensors, which these tools of PyTorch's do not follow."""
    is_traced = torch._C._is_tracing() or torch.compiler.is_exporting()
    if is_traced or torch._C._are_functorch_transforms_active():
        raise InputError(
            "a converted model does not run under vmap, torch.func's transforms or jit.trace, and "
            "cannot be exported; call it on a batch, and take gradients with torch.autograd"
        )


class Tiles(nn.Module):
    """It has no parameters. It programs its chip anew whenever it is given other weights.

    Args:
        shape: (outputs, inputs).
        fresh_errors: in training mode, each call is on another chip.

    Attributes:
        was_read, is_reading: whether it ever was, and whether it is now.
        learner: does its reads in training mode, while an optimiser pulses its cells.
        peers: the tiles of all the model's layers. A change to one moves the inputs of others.
        training_moves_inputs: the model has dropout or running statistics.
    """

    def __init__(self, recipe: Recipe, shape: tuple[int, int], fresh_errors: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.learner: Learner | None = None
        self.fresh_errors = fresh_errors
        self.observer: Observer | None = None
        self.was_read = False
        self.is_reading = False
        self.peers = [self]
        self.training_moves_inputs = False
        # The reads so far pick the read noise, and the training calls the fresh chips.
        self.counters = {"reads": 0, "draws": 0}
        self._shape = shape
        self._kept: tuple[Recipe, Matrix, Programmed] | None = None
        self._calls = CallLog()
        self._lock = RLock()

    def keep_learnt_cells(self) -> None:
        """Bring the recipe up to date with any learner. That is too slow to do at every step."""
        if self.learner and self.learner.has_changed:
            self.recipe = replace(self.recipe, learnt=self.learner.cells())

    def stop_learning(self) -> None:
        """Let any learner go, and keep its cells."""
        self.keep_learnt_cells()
        self.learner = None

    @property
    def has_fixed_ranges(self) -> bool:
        return bool(self.recipe.ranges and self.recipe.ranges.is_fixed)

    def notice_new_weights(self, matrix: Matrix) -> None:
        """Drop a chip that was made of other weights, and release ranges that were set for them."""
        if self._kept and self._kept[0] is self.recipe and matrix.equals(self._kept[1]):
            return
        self._kept = None
        ranges = self.recipe.ranges
        if ranges and ranges.is_fixed and are_for_other_weights(ranges, matrix.weight, matrix.bias):
            self.release_ranges()

    def release_ranges(self) -> None:
        """Let the whole model's ranges follow its inputs, as it is no longer as calibrated."""
        for each in self.peers:
            ranges = each.recipe.ranges
            if ranges and ranges.is_fixed:
                each.recipe = replace(each.recipe, ranges=replace(ranges, is_fixed=False))

    def product(self, matrix: Matrix, inputs: Tensor) -> Tensor:
        """What `functional.linear` gives, on the chip."""
        return self.reader(matrix, lambda: inputs)(inputs)

    def reader(self, matrix: Matrix, expected: Callable[[], Tensor]) -> Linear:
        """A function for any number of products with the matrix, all on one chip.

        Args:
            expected: gives about all the inputs of those products. It is called only where they
                are needed, as by ranges that follow them.
        """
        channels, size = matrix.weight.shape

        def as_rows(inputs: Tensor) -> Rows:
            if inputs.shape[-1] != size:
                raise InputError(
                    f"layer {self.recipe.name} takes {size} real numbers, not shape "
                    f"{tuple(inputs.shape)}"
                )
            return Rows(inputs if inputs.ndim == 2 else inputs.reshape(-1, size))

        read = self.operand_reader(matrix, lambda: as_rows(expected()))

        def linear(inputs: Tensor) -> Tensor:
            outputs = read(as_rows(inputs))
            return outputs if inputs.ndim == 2 else outputs.reshape(*inputs.shape[:-1], channels)

        return linear

    def operand_reader(
        self, matrix: Matrix, expected: Callable[[], Operand]
    ) -> Callable[[Operand], Tensor]:
        """The same for any `Operand` of the right size."""
        refuse_transforms()
        with self._reading():
            read = self._prepared_read(matrix, expected)

        def checked_read(inputs: Operand) -> Tensor:
            if not inputs.values.is_floating_point():
                raise InputError(
                    f"layer {self.recipe.name} takes real numbers, not {inputs.values.dtype}"
                )
            self.was_read = True
            with self._reading():
                outputs = read(inputs)
            device = outputs.device.type
            is_cast = torch.is_autocast_enabled(device) and outputs.dtype != torch.float64
            return outputs.to(torch.get_autocast_dtype(device)) if is_cast else outputs

        return checked_read

    def _prepared_read(
        self, matrix: Matrix, expected: Callable[[], Operand]
    ) -> Callable[[Operand], Tensor]:
        is_exact = self.observer and self.observer.exact
        if not is_exact:
            self.notice_new_weights(matrix)
        if is_exact or self.recipe.is_digital:
            return partial(self._read, matrix, None)
        if self.learner and not self.learner.holds(matrix.weight):
            self.stop_learning()
        if self.learner and self.training and not self.observer:
            if self.recipe.has_read_noise and is_repeated_pass():
                raise InputError(
                    f"layer {self.recipe.name} learns on a chip whose read noise cannot be "
                    "repeated; turn gradient checkpointing off"
                )
            return partial(self._learning_read, self.learner, matrix)
        with self.named_errors(), full_precision(matrix.weight.device):
            return self._for_call(matrix.weight, cache(expected))._chip_read(matrix)

    def _for_call(self, weight: Tensor, expected: Callable[[], Operand]) -> Self:
        """These tiles, or a copy with the ranges and draws that only this call has."""
        has_draws = self.recipe.has_read_noise or (self.training and self.fresh_errors)
        # A comparison is of one chip, whose ranges have been set for all its batches.
        may_follow = self.recipe.needs_ranges and not (self._is_metered and self.recipe.ranges)
        is_as_calibrated = self.has_fixed_ranges and not (
            self.training and self.training_moves_inputs
        )
        follows = may_follow and not is_as_calibrated
        if (has_draws or follows) and is_repeated_pass():
            recipe, counters = self._calls.take(weight, expected().values)
            return self._copy_with(recipe=recipe, counters=self.counters | counters)

        recipe = self.recipe
        if (
            follows
            and (ranges := following(recipe.ranges, weight, expected())) is not recipe.ranges
        ):
            recipe = replace(recipe, ranges=ranges)
        if not self.has_fixed_ranges:  # or else evaluation mode keeps its calibration
            self.recipe = recipe
        # Even fixed ranges may be released before the backward pass, by a later layer.
        if (has_draws or may_follow) and may_be_repeated():
            call = Call(recipe, dict(self.counters) if has_draws else {})
            self._calls.add(weight, expected().values, call)
        return self if recipe is self.recipe else self._copy_with(recipe=recipe)

    @property
    def _is_metered(self) -> bool:
        return bool(self.observer and self.observer.metered)

    def _copy_with(self, **changes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(changes, _kept=self._kept)
        return changed

    def _chip_read(self, matrix: Matrix) -> Callable[[Operand], Tensor]:
        if self.recipe.needs_ranges and not self.recipe.ranges:  # the first batch is empty
            return partial(self._read, matrix, None)
        programmed = self._programmed(matrix, self._is_metered)
        read = programmed.reader(matrix.weight, matrix.bias)

        def checked_read(inputs: Operand) -> Tensor:
            if inputs.reads and not self.observer:
                self._warn_if_far_out_of_range(inputs.values, bool(programmed.input_range))
            return self._read(matrix, read, inputs, in_pieces=not programmed.is_one_product)

        return checked_read

    def _read(
        self, matrix: Matrix, read: Read | None, inputs: Operand, in_pieces: bool = False
    ) -> Tensor:
        """The outputs from `read`, or else the exact ones."""
        if inputs.values.is_cpu and not (in_pieces or self.observer):
            return self._read_piece(matrix, read, inputs)
        pieces = inputs.pieces(sum(matrix.weight.shape))
        outputs = [self._read_piece(matrix, read, each) for each in pieces]
        return outputs[0].contiguous() if len(outputs) == 1 else torch.cat(outputs)

    def _read_piece(self, matrix: Matrix, read: Read | None, inputs: Operand) -> Tensor:
        observer = self.observer
        if read is None or not inputs.reads:
            outputs, watts = inputs.times(matrix.weight, matrix.bias), 0.0
        else:
            with self.named_errors(), full_precision(inputs.values.device):
                outputs, watts = read(inputs, self.counters["reads"])
            self.counters["reads"] += inputs.reads
        if observer and inputs.reads:
            with self.named_errors():
                observer(matrix, inputs.holding(inputs.values.detach()), outputs.detach(), watts)
        return outputs

    def _learning_read(self, learner: Learner, matrix: Matrix, inputs: Operand) -> Tensor:
        with self.named_errors():
            return (
                learner.read(inputs, matrix.weight, matrix.bias)
                if inputs.reads
                else inputs.times(matrix.weight, matrix.bias)
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock:
            self.is_reading = True
            try:
                yield
            finally:
                self.is_reading = False

    def chip(self, matrix: Matrix) -> Chip:
        """The chip that it reads in evaluation mode."""
        self.keep_learnt_cells()
        with self.named_errors():
            if self.recipe.is_digital:
                raise InputError("mapping.digital keeps it off the arrays, so it has no chip")
            return _chip(self.recipe, matrix, None, on_the_host=True)

    # What is made in inference mode could not be kept for training.
    @torch.inference_mode(False)
    def _programmed(self, matrix: Matrix, metered: bool) -> Programmed:
        """The chip for these weights. `notice_new_weights` has dropped any for others."""
        self.keep_learnt_cells()
        draw = None
        if self.training and self.fresh_errors:
            draw = self.counters["draws"]
            self.counters["draws"] += 1
        elif self._kept:
            recipe, _, programmed = self._kept
            if recipe is self.recipe and (programmed.is_metered or not metered):
                return programmed
        self._kept = None  # to free it first
        own = matrix.copy()
        make_chip: Callable[[], Chip] = partial(_chip, self.recipe, own, draw)
        if self.training:  # the way back needs it again
            make_chip = cache(make_chip)
        programmed = Programmed(make_chip, own.weight.device, own.weight.dtype, metered)
        if draw is None:
            self._kept = (self.recipe, own, programmed)
        return programmed

    def kept(self) -> Programmed:
        """What it has last read in evaluation mode."""
        assert self._kept
        return self._kept[-1]

    def get_extra_state(self) -> Tensor:
        """Bytes in a tensor, which any way of saving a `state_dict` takes."""
        self.keep_learnt_cells()
        saved = self.recipe.saved(self.counters, self._shape)
        return torch.frombuffer(bytearray(saved), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        if state.is_floating_point():  # the whole state_dict has been cast or averaged
            state = state.round().to(torch.uint8)
        with self.named_errors():
            self.recipe, self.counters = self.recipe.loaded(state.numpy(force=True).tobytes())
        self.learner = None

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        if f"{prefix}_extra_state" not in state:  # a plain model's, which brings no ranges
            self.release_ranges()
        super()._load_from_state_dict(state, prefix, *args)

    def _replicate_for_data_parallel(self) -> Self:
        """All replicas read the one chip in turn. A copy's ranges would be thrown away with it."""
        return self

    def extra_repr(self) -> str:
        return "digital" if self.recipe.is_digital else "analog"

    def __getstate__(self) -> dict[str, Any]:
        """A copy programs its own chip, and needs an optimiser of its own."""
        self.keep_learnt_cells()
        return vars(self) | {"_kept": None, "learner": None, "_calls": CallLog(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "peers" not in state:
            raise InputError(
                "an earlier release pickled this whole model; save its state_dict with that "
                "release, and load that into a new conversion"
            )
        vars(self).update(state, _lock=RLock())

    def _warn_if_far_out_of_range(self, inputs: Tensor, is_static: bool) -> None:
        ranges = self.recipe.ranges
        if not (ranges and ranges.is_fixed and self.recipe.needs_ranges):
            return
        lowest, highest = map(float, inputs.detach().aminmax())
        has_no_negative_codes = self.recipe.own_hardware.dac.bits and not ranges.signed
        most = _FAR * ranges.peak if is_static else inf
        least = -ranges.peak / _FAR if has_no_negative_codes else -most
        if lowest < least or highest > most:
            warn(
                "inputs go far beyond the ranges that the model was calibrated for, and may be "
                "clipped; give typical inputs to crossbar.torch.calibrate",
                stacklevel=2,
            )

    def named_errors(self) -> AbstractContextManager[None]:
        """Puts the layer's name in front of an error."""
        return prefixed(f"layer {self.recipe.name}: ")


def _chip(recipe: Recipe, matrix: Matrix, draw: int | None, on_the_host: bool = False) -> Chip:
    # A chip that is kept must be the same, to the last level of a cell, in any precision.
    least = torch.float64 if draw is None else torch.float32
    weight: Array = matrix.weight.contiguous().to(torch.promote_types(matrix.weight.dtype, least))
    # NumPy takes less time for each call, which is what counts in a small layer.
    if on_the_host or (weight.is_cpu and weight.numel() <= _SMALL):
        weight = weight.numpy(force=True)
    bias = 0.0 if matrix.bias is None else to_numpy(matrix.bias)
    return recipe.chip(weight, bias, draw, matrix.groups)
