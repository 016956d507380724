"""The inputs of one layer, as probes for its chip."""

from typing import Any

import torch
from torch import Tensor, nn

from crossbar.errors import InputError, unknown
from crossbar.numeric import Floats
from crossbar.torch.batches import as_batches
from crossbar.torch.isolation import call_on_copy, scratch_copy
from crossbar.torch.modules import layers
from crossbar.torch.observing import observed
from crossbar.torch.operands import Operand
from crossbar.torch.tiles import Matrix


def layer_inputs(model: nn.Module, name: str, inputs: Any) -> Floats:
    """What one layer is given while a converted model runs on its chips, (reads, its inputs).

    Each row is a probe for that layer's chip: one position of a convolution, or one token.

    Example:
        >>> analog = crossbar.torch.convert(torch.nn.Sequential(torch.nn.Conv1d(1, 1, 2)))
        >>> crossbar.torch.layer_inputs(analog, "0", torch.tensor([[[1.0, 2.0, 3.0]]])).tolist()
        [[1.0, 2.0], [2.0, 3.0]]
    """
    by_name = layers(model)
    if name not in by_name:
        raise unknown("layer", name, by_name)
    scratch = scratch_copy(model)
    collectors = {each: _InputCollector(keeps=each == name) for each in by_name}
    with observed(scratch, collectors):
        for batch in as_batches(model, inputs):
            call_on_copy(scratch, batch)
    if not collectors[name].rows:
        raise InputError(f"the model never called layer {name}")
    return torch.cat(collectors[name].rows).double().numpy(force=True)


class _InputCollector:
    """An `Observer` that may keep all that a layer is given."""

    exact = False
    metered = False

    def __init__(self, keeps: bool) -> None:
        self._keeps = keeps
        self.rows: list[Tensor] = []

    def __call__(self, matrix: Matrix, inputs: Operand, outputs: Tensor, watts: float) -> None:
        if self._keeps:
            self.rows.append(inputs.by_line().T.clone())
