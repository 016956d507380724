"""Users' patterns as probes: checked against a network's input field, and in its coding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossbar.errors import Advice, InputError
from crossbar.networks.activations import Activation
from crossbar.networks.field import Field
from crossbar.networks.network import Network, require_network
from crossbar.networks.patterns import Patterns, PatternsLike, as_patterns
from crossbar.numeric import Floats

_PROBES_NAMED = 5
"""A note gives the numbers of this many probes."""


def as_probes(network: Network, probes: PatternsLike) -> Patterns:
    """`probes` checked against the input field, and in its coding.

    A probe of a stream is a whole sequence in one row. A table with one input a row is one probe.
    """
    require_network(network)
    patterns = as_patterns(probes, "the probes")
    field = network[network.input]
    if field.coding or field.activation.two_level:
        patterns = patterns.two_level()
    patterns = _in_order_of_names(patterns, field)
    if network.streams and patterns.size == field.size:
        sequence = patterns.values.reshape(1, -1)
        patterns = Patterns(sequence, (), (len(patterns), field.size), patterns.source)
    _check_width(network, patterns)
    _check_axes(patterns, field)
    if field.coding:
        return replace(patterns, values=_in_trained_coding(patterns.values, field.coding))
    return replace(patterns, values=patterns.coded(field.activation))


def _in_order_of_names(patterns: Patterns, field: Field) -> Patterns:
    """Columns that are headed by the names of the field's neurons, put in the neurons' order."""
    header = [name.lower() for name in patterns.header]
    names = [name.lower() for name in field.names]
    is_shuffled = header != names and sorted(header) == sorted(names) == sorted(set(names))
    if not is_shuffled:
        return patterns
    columns = [header.index(name) for name in names]
    return replace(patterns, values=patterns.values[:, columns], header=field.names)


def _check_width(network: Network, patterns: Patterns) -> None:
    width = network[network.input].size
    if patterns.size == width or (network.streams and patterns.size % width == 0):
        return
    remedy: str | Advice = "; give one probe a row"
    fitting = [field.name for field in network.updating if field.size == patterns.size]
    if fitting and any(link.bidirectional for link in network.connections):
        remedy = Advice("; to start from field {!r}, probe there ({probed_at})", fitting[0])
    raise InputError(
        f"{patterns.source}, {patterns.where(0, min(patterns.size - 1, width))}: "
        f"a probe has width {patterns.size} but the network takes {width}",
        remedy,
    )


def _check_axes(patterns: Patterns, field: Field) -> None:
    given = patterns.axes or patterns.picture or ()
    shape = tuple(length for length in given if length > 1)
    if len(shape) == len(field.axes) and shape != field.axes:
        raise InputError(
            f"{patterns.source}: a probe has shape {shape} but the network takes {field.axes}; "
            "put the axes in that order"
        )


def _in_trained_coding(probes: Floats, coding: Activation) -> Floats:
    """Probes (probes, inputs), with each one that is all binary or all bipolar put in `coding`."""
    on = probes == 1
    two_level = (on | (probes == 0)).all(axis=1) | (on | (probes == -1)).all(axis=1)
    return np.where(two_level[:, None], np.where(on, coding.high, coding.low), probes)


def recoded_probes(network: Network, probes: PatternsLike) -> list[int]:
    """The indices of the probes that an analog input takes in another coding than they have."""
    if not network[network.input].coding:
        return []
    patterns = as_patterns(probes)
    if patterns.grey:
        return list(range(len(as_probes(network, patterns))))
    given = as_probes(network.without_recoding(), patterns).values
    changed = as_probes(network, patterns).values != given
    return np.flatnonzero(changed.any(axis=1)).tolist()


def note_on_recoding(recoded: Sequence[int], count: int) -> str:
    """A sentence on the probes that `recoded_probes` found among `count`."""
    which = "The probes"
    if len(recoded) < count:
        numbers = [str(probe + 1) for probe in recoded[:_PROBES_NAMED]]
        if len(recoded) > _PROBES_NAMED:
            numbers.append("…")
        which = f"{len(recoded)} of the probes ({', '.join(numbers)})"
    return (
        f"{which} were converted to the two-level coding of the training; they can also be taken "
        "literally, without recoding."
    )
