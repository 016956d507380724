"""The output that a model is judged by, and the labels that belong with it."""

from collections.abc import Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crossbar.errors import InputError
from crossbar.torch.batches import Batch

NO_LABEL = -100
"""PyTorch's losses pass over this label."""


class Output(NamedTuple):
    """What one call of a model gave.

    Attributes:
        values: its logits, or else its first tensor that is no loss; on the CPU.
        is_logits: the model itself calls them so.
        loss: any that it worked out from the batch's labels.
    """

    values: Tensor
    is_logits: bool
    loss: float | None


def main_output(outputs: Any) -> Output:
    """Finds it in a tensor, or in nested tuples and mappings such as Hugging Face's."""
    name = ""
    loss: Any = None
    while not isinstance(outputs, Tensor):
        if isinstance(outputs, Mapping):
            names = [key for key in outputs if key != "loss"]
            name = "logits" if "logits" in outputs else next(iter(names), "")
            loss = outputs.get("loss", loss)
            outputs = outputs.get(name)
        elif isinstance(outputs, list | tuple) and outputs:
            if len(outputs) > 1 and _is_a_scalar(outputs[0]):
                loss, *outputs = outputs
            outputs = outputs[0]
        else:
            raise InputError("the model's output holds no tensor to compare")
    values = torch.atleast_1d(outputs.detach().to("cpu", copy=True))
    return Output(values, str(name).endswith("logits"), float(loss) if _is_a_scalar(loss) else None)


def _is_a_scalar(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 0


def as_targets(targets: Any) -> Tensor:
    """Labels or right outputs as a tensor on the CPU, whose first axis counts the samples."""
    if isinstance(targets, Tensor):
        return torch.atleast_1d(targets.detach().cpu())
    values = np.asarray(targets)
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise InputError("targets are class numbers, or right outputs, for each sample")
    return torch.tensor(values)


def are_whole(labels: Tensor) -> bool:
    return not (labels.is_floating_point() and labels.frac().any())


def aligned(labels: Tensor, output: Output, batch: Batch) -> Tensor:
    """The labels of a sequence, (samples, tokens), each at the position that predicts it.

    A causal language model is given its own tokens as labels, and shifts them by one inside its
    loss, whereas other models do not. That loss shows which kind this one is.
    """
    logits = output.values
    if logits.ndim != 3 or logits.shape[:2] != labels.shape or not are_whole(labels):
        return labels
    labels = labels.long()
    is_labelled = labels != NO_LABEL
    is_a_class = (labels >= 0) & (labels < logits.shape[2])
    if logits.shape[2] == 1 or not is_a_class[is_labelled].all():
        return labels
    if output.loss is not None and "labels" in batch.kwargs:
        shifted = functional.pad(labels[:, 1:], (0, 1), value=NO_LABEL)
        misfit, shifted_misfit = (
            abs(_loss(logits, each) - output.loss) for each in (labels, shifted)
        )
        # A loss of NaN had no label, as when the shift drops the only one.
        return shifted if shifted_misfit < misfit or isnan(output.loss) else labels
    tokens = batch.kwargs.get(
        "input_ids", batch.args[0] if output.is_logits and batch.args else None
    )
    if _repeats(labels, tokens, is_labelled):
        raise InputError(
            "these labels are the model's own input tokens, and it gave no loss that shows whether "
            "it predicts the next ones; give them to the model as labels, or shift them yourself"
        )
    return labels


def _loss(logits: Tensor, labels: Tensor) -> float:
    return float(functional.cross_entropy(logits.flatten(0, 1).float(), labels.ravel()))


def _repeats(labels: Tensor, tokens: Any, is_labelled: Tensor) -> bool:
    if not (isinstance(tokens, Tensor) and tokens.shape == labels.shape and is_labelled.any()):
        return False
    return bool((tokens.cpu() == labels)[is_labelled].all())
