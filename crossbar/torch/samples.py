"""A few real reads of each layer of a converted model, small enough to repeat in ngspice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from warnings import catch_warnings

import torch
from torch import Tensor, nn

from crossbar.studies.layer_checks import LayerSample, is_quick_to_check
from crossbar.tensors import to_numpy
from crossbar.torch.batches import Batch
from crossbar.torch.calibration import Largest, RangeFinder, fixed
from crossbar.torch.isolation import call_on_copy, scratch_copy, seeded_draws
from crossbar.torch.modules import Layer, layers
from crossbar.torch.observing import observed
from crossbar.torch.operands import Operand, Rows
from crossbar.torch.precision import product
from crossbar.torch.recipe import LayerRanges
from crossbar.torch.tiles import Matrix, Tiles

_CHECKED_READS = 2
_KEPT_READS = 64
"""Of each layer, to set the ranges of a part of it."""
_MOST_WEIGHTS = 2**16
"""A larger matrix is not even programmed to see how long ngspice would take."""
_FEWEST_WEIGHTS = 32
"""A smaller part would show too little, however long its pulses take."""


class _HeaviestReads:
    """An `Observer` that keeps the inputs with the largest total magnitude, the largest first."""

    exact = False
    metered = False

    def __init__(self) -> None:
        self.kept = Largest(_KEPT_READS)

    def __call__(self, matrix: Matrix, inputs: Operand, outputs: Tensor, watts: float) -> None:
        rows = inputs.by_line().T
        self.kept.add(rows, rows.float().abs().sum(dim=1))


def layer_samples(model: nn.Module, batches: Sequence[Batch]) -> Iterator[LayerSample]:
    """One for each layer on tiles, from what it is given while the model runs on its chips."""
    by_name = layers(model)
    observers = {name: _HeaviestReads() for name in by_name}
    scratch = scratch_copy(model)
    with observed(scratch, observers):
        for number, batch in enumerate(batches):
            with seeded_draws(number):
                call_on_copy(scratch, batch)
    for name, layer in by_name.items():
        rows = observers[name].kept.rows
        if rows and not layer.tiles.recipe.is_digital:
            yield _sample(layer, rows[0].double())


@torch.no_grad()
def _sample(layer: Layer, rows: Tensor) -> LayerSample:
    """Of the whole layer if ngspice is quick enough, and else of the first part for which it is."""
    weight, bias, groups = layer.matrix
    # In half precision, the rounding of the outputs would hide what the engines make of them.
    whole = Matrix(weight.double(), None if bias is None else bias.double(), groups)
    shape = tuple(weight.shape)
    for part in _ever_smaller(whole):
        if part.weight.numel() > _MOST_WEIGHTS:
            continue
        recipe = layer.tiles.recipe
        outputs, inputs = part.weight.shape
        if part is not whole:
            rows = rows[:, :inputs]
            rows = rows[rows.abs().sum(dim=1).argsort(descending=True, stable=True)]
            recipe = replace(recipe, ranges=_ranges_of(part, rows))
        tiles = Tiles(recipe, (outputs, inputs), fresh_errors=False).eval()
        chip = tiles.chip(part)
        reads = rows[:_CHECKED_READS]
        if is_quick_to_check(chip, to_numpy(reads)):
            break
    with catch_warnings(action="ignore"):  # the study has a note on inputs beyond their range
        found = tiles.product(part, reads)
    return LayerSample(recipe.name, shape, chip, to_numpy(reads), to_numpy(found))


def _ever_smaller(matrix: Matrix) -> Iterator[Matrix]:
    """The matrix, and then its first groups, outputs and inputs, halved until few are left."""
    yield matrix
    outputs, inputs = matrix.weight.shape
    groups = matrix.groups
    while outputs * inputs > _FEWEST_WEIGHTS:
        if groups > 1:
            kept = groups // 2
            outputs = outputs // groups * kept
            inputs = inputs // groups * kept
            groups = kept
        elif inputs > 2 * outputs or outputs == 1:  # an output usually takes two lines
            inputs //= 2
        else:
            outputs //= 2
        bias = None if matrix.bias is None else matrix.bias[:outputs]
        yield Matrix(matrix.weight[:outputs, :inputs], bias, groups)


def _ranges_of(matrix: Matrix, rows: Tensor) -> LayerRanges:
    finder = RangeFinder()
    finder.add(Rows(rows), product(rows, matrix.weight.T))
    ranges = finder.ranges(matrix.weight, "probes")
    assert ranges
    return fixed(ranges, matrix.weight, matrix.bias)
