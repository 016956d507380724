"""Right answers, as tables or class labels, and how close a recall came to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossbar.errors import InputError
from crossbar.networks.answers import (
    ON_THE_CLASS,
    TAKEN_AS_CLASSES,
    above,
    blind_hits,
    blind_score,
    decision_threshold,
    is_one_hot,
    look_like_logits,
    narrowed,
    refuse_soft_labels,
)
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike, as_patterns
from crossbar.networks.trace import Trace
from crossbar.numeric import Bools, Floats, counted

Targets = PatternsLike | Sequence[str]

_EVERY_BIT = "on every bit"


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
    So do those of an imported network with one-hot targets.
    """
    output = network[network.output]
    if not (network.classes or output.activation.two_level or network.streams) and output.size > 1:
        numbers = tuple(map(str, range(output.size)))
        labels = probes.labels if targets is None else class_labels(targets, len(probes), True)
        # Labelled pictures may also be the probes of a network that gives pictures.
        meant = targets is not None or (numbers[-1] in labels and output.memories is None)
        are_classes = meant and len(labels) == len(probes) and set(labels) <= set(numbers)
        if targets is not None and not labels and _is_imported(network):
            table = as_table(targets, len(probes))
            are_classes = table.coding().two_level and is_one_hot(table.values, axis=1)
        if are_classes:
            network = replace(network, classes=numbers)
    if targets is None and probes.labels and set(probes.labels) <= set(network.classes):
        return network, probes.labels
    return network, targets


def with_guessed_classes(ideal: Trace) -> Trace:
    """An ideal recall without targets, with numbered classes if it gives imported logits."""
    network = ideal.network
    output = network[network.output]
    may_classify = _is_imported(network) and not (network.classes or output.axes)
    if not (may_classify and look_like_logits(ideal.outputs)):
        return ideal
    classifier = replace(network, classes=tuple(map(str, range(output.size))))
    return ideal.with_network(classifier).with_notes([TAKEN_AS_CLASSES])


def tolerance_for(ideal: Trace, tolerance: float = 0.05) -> float:
    """The share of full scale within which graded outputs count, for this ideal recall."""
    return narrowed(tolerance, [ideal.outputs]) if _gives_values(ideal.network) else tolerance


def blind_agreement(ideal: Trace, tolerance: float) -> float:
    """The agreement of a chip that always gives the commonest answer; 0 if that is unknown."""
    if ideal.network.classes:
        return blind_score(np.array(ideal.classes, dtype=str))
    return _blind_values(ideal.network, ideal.outputs, tolerance)


def _blind_values(network: Network, wanted: Floats, tolerance: float) -> float:
    if not _gives_values(network):
        return 0.0
    return float(blind_hits(wanted, tolerance * network[network.output].scale_for(wanted)).mean())


def _gives_values(network: Network) -> bool:
    """Whether it is an imported regression, whose full scale says little of its answers."""
    is_graded = not network[network.output].activation.two_level
    return _is_imported(network) and is_graded and not network.classes


def _is_imported(network: Network) -> bool:
    """Whether it was trained elsewhere, so that nothing says what its outputs were fitted to."""
    return network.training is not None and network.training.rule == "import"


@dataclass(frozen=True)
class Score:
    """A recall against its targets.

    Attributes:
        right: (probes,).
        rms_error: of the outputs, in their own units; None for class labels.
        criterion: what it takes to be right, in words.
        blind: the accuracy of always giving the commonest answer; 0 if that is unknown.
    """

    right: Bools
    rms_error: float | None
    criterion: str
    blind: float

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


def score(
    trace: Trace, targets: Targets, tolerance: float = 0.05, ideal: Trace | None = None
) -> Score:
    """Which probes `trace` got right.

    Right is the labelled class; or the largest output, for one-hot targets; or the right side
    of a threshold, for other two-level ones; or else within `tolerance` of the full scale.

    Args:
        ideal: the algorithm's recall, if `trace` is a circuit's. Its outputs set that threshold.
    """
    count = len(trace.steps)
    labels = class_labels(targets, count, two_level_too=True) if trace.network.classes else ()
    ideal = ideal or trace
    if labels:
        scored = _score_classes(trace, labels)
    else:
        scored = _score_outputs(trace, ideal, as_table(targets, count), tolerance)
    # A circuit that oscillates may be passing through the right answer as the recall ends.
    return replace(scored, right=scored.right & (ideal.unstable | ~trace.unstable))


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
    right = np.array(trace.classes, dtype=object) == np.array(labels, dtype=object)
    return Score(right, None, ON_THE_CLASS, blind_score(np.array(labels)))


def _score_outputs(trace: Trace, ideal: Trace, table: Patterns, tolerance: float) -> Score:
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
    if field.activation.two_level:
        right = (outputs == wanted).all(axis=1)
        criterion = _EVERY_BIT
    elif not coding.two_level:
        if _is_imported(network):
            refuse_soft_labels(ideal.outputs, wanted)
        right = (np.abs(outputs - wanted) <= tolerance * field.scale_for(wanted)).all(axis=1)
        criterion = _within(tolerance)
    elif is_one_hot(wanted, axis=1):
        right = outputs.argmax(axis=1) == wanted.argmax(axis=1)
        criterion = ON_THE_CLASS
    else:
        if field.activation.bounded:
            threshold = field.activation.middle
        elif _is_imported(network):
            threshold = decision_threshold(ideal.outputs, wanted)
        else:
            threshold = coding.middle
        right = ((outputs > threshold) == (wanted > 0)).all(axis=1)
        criterion = above(threshold, table.size)
    rms_error = float(np.sqrt(np.mean((outputs - wanted) ** 2)))
    blind = blind_score(wanted) if coding.two_level else _blind_values(network, wanted, tolerance)
    return Score(right & ~trace.died, rms_error, criterion, blind)


def agreement_criterion(network: Network, tolerance: float = 0.05) -> str:
    """What it takes for two recalls of a probe to agree, in words."""
    if network.classes:
        return ON_THE_CLASS
    return _EVERY_BIT if network[network.output].activation.two_level else _within(tolerance)


def _within(tolerance: float) -> str:
    return f"within {100 * tolerance:.3g}% of full scale"
