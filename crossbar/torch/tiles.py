"""The tiles of one weight matrix, as a module that takes the place of `functional.linear`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol
from warnings import warn

import torch
from torch import Tensor, nn

from crossbar.chips.chip import Chip
from crossbar.errors import CrossbarError, InputError
from crossbar.torch.learner import Learner
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.programmed import Programmed
from crossbar.torch.recipe import Recipe

_FAR = 3.0
"""An input of so many times the first batch's peak gets a warning."""

Linear = Callable[[Tensor], Tensor]
"""(..., inputs) → (..., outputs)."""


class Matrix(NamedTuple):
    """Weights, (outputs, inputs), and any bias, (outputs,)."""

    weight: Tensor
    bias: Tensor | None

    def copy(self) -> "Matrix":
        bias = None if self.bias is None else self.bias.detach().clone()
        return Matrix(self.weight.detach().clone(), bias)

    def equals(self, other: "Matrix") -> bool:
        if (self.weight.device, self.weight.dtype) != (other.weight.device, other.weight.dtype):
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


class Tiles(nn.Module):
    """It has no parameters. It programs its chip anew whenever it is given other weights.

    Args:
        fresh_errors: in training mode, each call is on another chip.

    Attributes:
        was_read, is_reading: whether it ever was, and whether it is now.
        learner: does its reads in training mode, while an optimiser pulses its cells.
    """

    def __init__(self, recipe: Recipe, fresh_errors: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.learner: Learner | None = None
        self.fresh_errors = fresh_errors
        self.observer: Observer | None = None
        self.was_read = False
        self.is_reading = False
        # The reads so far pick the read noise, and the training calls the fresh chips.
        self.counters = {"reads": 0, "draws": 0}
        self._kept: tuple[Recipe, Matrix, Programmed] | None = None

    def keep_learnt_cells(self) -> None:
        """Bring the recipe up to date with any learner. That is too slow to do at every step."""
        if self.learner and self.learner.has_changed:
            self.recipe = replace(self.recipe, learnt=self.learner.cells())

    def stop_learning(self) -> None:
        """Let any learner go, and keep its cells."""
        self.keep_learnt_cells()
        self.learner = None

    def reader(self, matrix: Matrix) -> Linear:
        """A function for any number of products with the matrix, all on one chip."""
        read = self.operand_reader(matrix)
        channels, size = matrix.weight.shape

        def linear(inputs: Tensor) -> Tensor:
            if inputs.shape[-1] != size:
                raise InputError(
                    f"layer {self.recipe.name} takes {size} real numbers, not shape "
                    f"{tuple(inputs.shape)}"
                )
            if inputs.ndim == 2:
                return read(Rows(inputs))
            return read(Rows(inputs.reshape(-1, size))).reshape(*inputs.shape[:-1], channels)

        return linear

    def operand_reader(self, matrix: Matrix) -> Callable[[Operand], Tensor]:
        """The same for any `Operand` of the right size."""
        observer = self.observer
        if self.learner and not self.learner.holds(matrix.weight):
            self.stop_learning()
        if self.learner and self.training and not observer:
            return partial(self._learning_read, self.learner, matrix)
        read = None
        in_pieces = bool(observer)
        if not (self.recipe.is_digital or (observer and observer.exact)):
            with self.named_errors():
                programmed = self.programmed(matrix, bool(observer and observer.metered))
                read = programmed.reader(*matrix)
            in_pieces |= not programmed.is_one_product

        def read_piece(inputs: Operand) -> Tensor:
            if read is None or not inputs.reads:
                outputs, watts = inputs.times(*matrix), 0.0
            else:
                if not observer:
                    self._warn_if_far_out_of_range(inputs.values)
                # Half precision would add errors that are not the circuit's.
                with self.named_errors(), torch.autocast(inputs.values.device.type, enabled=False):
                    outputs, watts = read(inputs, self.counters["reads"])
                self.counters["reads"] += inputs.reads
            if observer and inputs.reads:
                observer(matrix, inputs.holding(inputs.values.detach()), outputs.detach(), watts)
            return outputs

        def read_all(inputs: Operand) -> Tensor:
            if not inputs.values.is_floating_point():
                raise InputError(
                    f"layer {self.recipe.name} takes real numbers, not {inputs.values.dtype}"
                )
            self.was_read = True
            self.is_reading = True
            try:
                if inputs.values.is_cpu and not in_pieces:
                    return read_piece(inputs)
                return torch.cat(
                    [read_piece(each) for each in inputs.pieces(sum(matrix.weight.shape))]
                )
            finally:
                self.is_reading = False

        return read_all

    def _learning_read(self, learner: Learner, matrix: Matrix, inputs: Operand) -> Tensor:
        self.was_read = True
        self.is_reading = True
        try:
            with self.named_errors():
                return learner.read(inputs, *matrix) if inputs.reads else inputs.times(*matrix)
        finally:
            self.is_reading = False

    def chip(self, matrix: Matrix) -> Chip:
        """The chip that it reads in evaluation mode."""
        self.keep_learnt_cells()
        with self.named_errors():
            if self.recipe.is_digital:
                raise InputError("mapping.digital keeps it off the arrays, so it has no chip")
            return _chip(self.recipe, matrix, None)

    # What is made in inference mode could not be kept for training.
    @torch.inference_mode(False)
    def programmed(self, matrix: Matrix, metered: bool) -> Programmed:
        """The chip for these weights, which is the one from before if nothing has changed."""
        self.keep_learnt_cells()
        draw = None
        if self.training and self.fresh_errors:
            draw = self.counters["draws"]
            self.counters["draws"] += 1
        elif self._kept:
            recipe, before, programmed = self._kept
            is_same = recipe is self.recipe and matrix.equals(before)
            if is_same and (programmed.is_metered or not metered):
                return programmed
        self._kept = None  # to free it first
        copy = matrix.copy()
        make_chip: Callable[[], Chip] = partial(_chip, self.recipe, copy, draw)
        if self.training:  # the way back needs it again
            make_chip = cache(make_chip)
        programmed = Programmed(make_chip, copy.weight.device, copy.weight.dtype, metered)
        if draw is None:
            self._kept = (self.recipe, copy, programmed)
        return programmed

    @property
    def kept(self) -> Programmed:
        """What it has last read in evaluation mode."""
        assert self._kept
        return self._kept[-1]

    def get_extra_state(self) -> Tensor:
        """Bytes in a tensor, which any way of saving a `state_dict` takes."""
        self.keep_learnt_cells()
        return torch.frombuffer(bytearray(self.recipe.saved(self.counters)), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        with self.named_errors():
            self.recipe, self.counters = self.recipe.loaded(state.numpy(force=True).tobytes())
        self.learner = None

    def extra_repr(self) -> str:
        return "digital" if self.recipe.is_digital else "analog"

    def __getstate__(self) -> dict[str, Any]:
        """A copy programs its own chip, and needs an optimiser of its own."""
        self.keep_learnt_cells()
        return vars(self) | {"_kept": None, "learner": None}

    def _warn_if_far_out_of_range(self, inputs: Tensor) -> None:
        """Nobody chose the ranges of a first batch, which may have been a dummy."""
        ranges = self.recipe.ranges
        if ranges and ranges.origin == "probes" and inputs.abs().max() > _FAR * ranges.peak:
            warn(
                "inputs go far beyond the ranges of the model's first batch, and are clipped; give "
                "typical inputs to crossbar.torch.calibrate",
                stacklevel=2,
            )

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        """Puts the layer's name in front of an error."""
        try:
            yield
        except CrossbarError as error:
            raise type(error)(f"layer {self.recipe.name}: {error}") from None


def _chip(recipe: Recipe, matrix: Matrix, draw: int | None) -> Chip:
    weight = matrix.weight.detach().double().numpy(force=True)
    bias = 0.0 if matrix.bias is None else matrix.bias.detach().double().numpy(force=True)
    return recipe.chip(weight, bias, draw)
