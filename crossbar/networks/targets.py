"""Right answers, as tables or class labels, and how close a recall came to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike, as_patterns
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, counted

Targets = PatternsLike | Sequence[str]


def as_table(targets: Targets, count: int) -> Patterns:
    """Targets with a row for each of `count` examples. A flat list has one number for each."""
    table = as_patterns(targets, "the targets")
    if table.values.shape == (1, count) and count > 1:
        return replace(table, values=table.values.T, labels=(), picture=None)
    return table


def class_labels(targets: Targets, count: int, two_level_too: bool = False) -> tuple[str, ...]:
    """The targets as labels, if they are words or one column of whole numbers; else nothing.

    Args:
        two_level_too: take even a column of 0 and 1, or of ±1, as labels.
    """
    if not isinstance(targets, Patterns):
        array = np.asarray(targets, dtype=object)
        is_a_list = array.shape in ((array.size,), (array.size, 1))
        if is_a_list and any(isinstance(each, str) for each in array.flat):
            if array.size == count + 1:
                raise InputError(
                    f"there are {count} patterns but {array.size} labels; if {array.flat[0]!r} is "
                    "a title or a header, put a row that says 'label' below it"
                )
            return tuple(map(str, array.flat))
    table = as_table(targets, count)
    is_whole_numbers = table.size == 1 and not (table.values % 1).any()
    if not is_whole_numbers or (table.coding().two_level and not two_level_too):
        return ()
    return tuple(str(int(value)) for value in table.values[:, 0])


def with_targets(
    network: Network, probes: Patterns, targets: Targets | None
) -> tuple[Network, Targets | None]:
    """The targets, or else the probes' labels if those are classes; and a network that has them.

    Graded outputs without class names take their numbers from 0, if that is what the labels are.
    """
    output = network[network.output]
    if not (network.classes or output.activation.two_level or network.streams) and output.size > 1:
        numbers = tuple(map(str, range(output.size)))
        labels = probes.labels if targets is None else class_labels(targets, len(probes), True)
        # Labelled pictures may also be the probes of a network that gives pictures.
        meant = targets is not None or (numbers[-1] in labels and output.memories is None)
        if meant and len(labels) == len(probes) and set(labels) <= set(numbers):
            network = replace(network, classes=numbers)
    if targets is None and probes.labels and set(probes.labels) <= set(network.classes):
        return network, probes.labels
    return network, targets


@dataclass(frozen=True)
class Score:
    """A recall against its targets.

    Attributes:
        right: (probes,).
        rms_error: of the outputs, in their own units; None for class labels.
    """

    right: Bools
    rms_error: float | None

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


def score(trace: Trace, targets: Targets, tolerance: float = 0.05) -> Score:
    """Which probes `trace` got right.

    Right is the labelled class; or the largest output, for one-hot targets; or the right side
    of the middle, for other two-level ones; or else within `tolerance` of the full scale.
    """
    count = len(trace.steps)
    labels = class_labels(targets, count, two_level_too=True) if trace.network.classes else ()
    if labels:
        return _score_classes(trace, labels)
    return _score_outputs(trace, as_table(targets, count), tolerance)


def _score_classes(trace: Trace, labels: Sequence[str]) -> Score:
    classes = trace.network.classes
    if len(labels) != len(trace.steps):
        raise InputError(f"there are {len(trace.steps)} probes but {counted(len(labels), 'label')}")
    # Classes with names may also be given by their numbers.
    by_number = {str(number): name for number, name in enumerate(classes)}
    if set(labels) <= set(by_number) and not any(map(str.isdecimal, classes)):
        labels = [by_number[label] for label in labels]
    if strange := set(labels) - set(classes):
        listed = ", ".join(map(repr, classes))
        raise InputError(
            f"the network was not trained on the label {min(strange)!r}; its classes are "
            f"{listed[:200]}"
        )
    return Score(np.array(trace.classes, dtype=object) == np.array(labels, dtype=object), None)


def _score_outputs(trace: Trace, table: Patterns, tolerance: float) -> Score:
    network = trace.network
    field = network[network.output]
    outputs = trace.outputs
    count = len(outputs)
    if network.streams and count == 1:
        table = Patterns(table.values.reshape(1, -1), source=table.source)
    if table.values.shape != outputs.shape:
        hint = "; class numbers count from 0" if table.values.shape == (count, 1) else ""
        raise InputError(
            f"{table.source}: {counted(len(table), 'row')} of {table.size}, but the outputs are "
            f"{counted(count, 'row')} of {outputs.shape[1]}{hint}"
        )
    coding = table.coding()
    wanted = table.coded(field.activation)
    is_one_hot = table.size > 1 and ((wanted > 0).sum(axis=1) == 1).all()
    if field.activation.two_level:
        right = (outputs == wanted).all(axis=1)
    elif not coding.two_level:
        right = (np.abs(outputs - wanted) <= tolerance * field.scale_for(wanted)).all(axis=1)
    elif is_one_hot:
        right = outputs.argmax(axis=1) == wanted.argmax(axis=1)
    else:
        middle = field.activation.middle if field.activation.bounded else coding.middle
        right = ((outputs > middle) == (wanted > 0)).all(axis=1)
    return Score(right & ~trace.died, float(np.sqrt(np.mean((outputs - wanted) ** 2))))
