"""The one type that every model is: fields of neurons, weights between them, a schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from math import prod

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from crossbar.errors import InputError, unknown
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.schedule import Clocked, Continuous, OnePass, Schedule
from crossbar.numeric import Floats, frozen, require_positive

MAX_NEURONS = 16_384


def check_size(size: int, what: str) -> None:
    """Refuse a field that is too large, before anything of its size squared is allocated."""
    if not 1 <= size <= MAX_NEURONS:
        raise InputError(f"{what}: a field has 1 to {MAX_NEURONS} neurons, not {size}")


@dataclass(frozen=True, eq=False)
class Field:
    """Neurons that share an activation: net = weights · states + external − threshold.

    Attributes:
        threshold: a scalar, or (size,).
        external: constant external input; a scalar, or (size,).
        picture: (height, width) to draw its states as an image.
        peak: the largest state that an unbounded activation is expected to reach.
        memories: the patterns stored in it, (patterns, size), to name the outcome of a recall.
        initial: its state before the first update, if it is not probed; off by default.
        coding: the two levels that an analog input was trained on. Probes in the other
            two-level coding are converted to them.
        names: of its neurons. A table of probes that is headed by these may have any order.
    """

    name: str
    size: int
    activation: Activation = LINEAR
    threshold: ArrayLike = 0.0
    external: ArrayLike = 0.0
    picture: tuple[int, int] | None = None
    peak: float | None = None
    memories: Floats | None = None
    initial: ArrayLike | None = None
    coding: Activation | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        owner = f"field {self.name!r}"
        check_size(self.size, owner)
        for key in ("threshold", "external", "initial")[: 2 + (self.initial is not None)]:
            values = frozen(getattr(self, key), f"the {key} of {owner}").ravel()
            if values.size not in (1, self.size):
                raise InputError(
                    f"{owner} has {self.size} neurons but {values.size} {key} values; "
                    "give one value, or one for each neuron"
                )
            object.__setattr__(self, key, np.broadcast_to(values, self.size))
        if self.picture and prod(self.picture) != self.size:
            raise InputError(f"{owner}: {self.size} neurons do not fill {self.picture}")
        if self.peak is not None:
            require_positive(peak=self.peak)
        if self.memories is not None:
            memories = frozen(self.memories, f"the memories of {owner}")
            if memories.shape[1:] != (self.size,):
                raise InputError(f"{owner}: memories of shape {memories.shape} do not fit it")
            object.__setattr__(self, "memories", memories)

    @cached_property
    def bias(self) -> Floats:
        """external − threshold, (size,)."""
        return frozen(np.asarray(self.external) - np.asarray(self.threshold), "a bias")

    @property
    def full_scale(self) -> float:
        """The largest magnitude of a state."""
        if self.activation.bounded:
            return max(abs(self.activation.low), abs(self.activation.high))
        return self.peak or 1.0


@dataclass(frozen=True, eq=False)
class Connection:
    """Weights from one field to another, or to itself.

    Attributes:
        weights: (target size, source size).
        bidirectional: the transposed weights also lead back from target to source, through
            the same devices.
    """

    source: str
    target: str
    weights: Floats
    bidirectional: bool = False

    def __post_init__(self) -> None:
        what = f"the weights from {self.source!r} to {self.target!r}"
        object.__setattr__(self, "weights", frozen(self.weights, what))


@dataclass(frozen=True)
class Training:
    """How a network was learnt.

    Attributes:
        rule: the rule's name, as `crossbar train` knows it.
        converged: whether the rule reached its own goal.
        summary: that goal and how far the rule got, in a sentence.
        history: the rule's measure of error, one value an epoch.
    """

    rule: str
    converged: bool
    summary: str
    history: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Network:
    """An immutable graph of fields and connections, with a schedule.

    A state of the whole network is one vector: the fields' states, in the order given.

    Attributes:
        input: the field that takes the probe; the first by default. If connections lead into
            it the probe is its initial state, otherwise it holds the probe.
        output: the field that is read out; the last by default.
        labels: names of the fields' memories.
        classes: what the outputs stand for, if the network classifies: one class for each
            output, or two for the two levels of a single one.
    """

    fields: Sequence[Field]
    connections: Sequence[Connection]
    schedule: Schedule = field(default_factory=OnePass)
    input: str = ""
    output: str = ""
    labels: tuple[str, ...] = ()
    training: Training | None = None
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.fields or not self.connections:
            raise InputError("a network needs at least one field and one connection")
        object.__setattr__(self, "fields", tuple(self.fields))
        object.__setattr__(self, "connections", tuple(self.connections))
        object.__setattr__(self, "input", self[self.input or self.fields[0].name].name)
        object.__setattr__(self, "output", self[self.output or self.fields[-1].name].name)
        if len({each.name for each in self.fields}) != len(self.fields):
            raise InputError("two fields have the same name")
        reached = nx.descendants(self.graph, self.input) | {self.input}
        if stranded := [name for name in self.graph if name not in reached]:
            raise InputError(f"no connection leads from {self.input!r} to {stranded[0]!r}")
        if isinstance(self.schedule, OnePass) and not nx.is_directed_acyclic_graph(self.graph):
            raise InputError("a network with feedback needs a Clocked or Continuous schedule")
        if not self.graph.in_degree(self.input) and self[self.input].bias.any():
            raise InputError(f"field {self.input!r} only holds the probe, so it takes no bias")
        stored = {len(each.memories) for each in self.fields if each.memories is not None}
        if stored and len(stored | ({len(self.labels)} - {0})) > 1:
            raise InputError("the fields' memories and their labels differ in number")
        outputs = self[self.output].size
        if self.classes and len(self.classes) != max(outputs, 2):
            raise InputError(f"{len(self.classes)} classes do not fit {outputs} outputs")
        if self.streams and self.graph.in_degree(self.input):
            raise InputError("a stream needs an input field that no connection leads into")

    def __getitem__(self, name: str) -> Field:
        for each in self.fields:
            if each.name == name:
                return each
        raise unknown("field", name, (each.name for each in self.fields))

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        """The frozen topology. A node has its `field`, an edge its `weights` (target, source)."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from((each.name, {"field": each}) for each in self.fields)
        for link in self.connections:
            shape = (self[link.target].size, self[link.source].size)
            if link.weights.shape != shape:
                raise InputError(
                    f"the weights from {link.source!r} to {link.target!r} have shape "
                    f"{link.weights.shape}; they need (target size, source size) = {shape}"
                )
            edges = [(link.source, link.target, link.weights)]
            if link.bidirectional:
                edges.append((link.target, link.source, link.weights.T))
            for source, target, weights in edges:
                if graph.has_edge(source, target):
                    raise InputError(f"two connections lead from {source!r} to {target!r}")
                graph.add_edge(source, target, weights=weights)
        return nx.freeze(graph)

    @cached_property
    def updating(self) -> tuple[Field, ...]:
        """The fields that have inputs, in the order in which a probe reaches them."""
        order = list(nx.dfs_postorder_nodes(self.graph, self.input))[::-1]
        if set(self.graph.predecessors(self.input)) - {self.input}:
            # The other fields have to see the probe before they overwrite it.
            order = [*order[1:], self.input]
        return tuple(self[name] for name in order if self.graph.in_degree(name))

    @cached_property
    def spans(self) -> Mapping[str, slice]:
        """Where each field lies in a state of the whole network."""
        ends = accumulate(each.size for each in self.fields)
        pairs = zip(self.fields, ends, strict=True)
        return {each.name: slice(end - each.size, end) for each, end in pairs}

    @property
    def size(self) -> int:
        return sum(each.size for each in self.fields)

    @property
    def streams(self) -> bool:
        """Whether a probe is a sequence of inputs."""
        return isinstance(self.schedule, Clocked) and self.schedule.stream

    def incoming(self, name: str) -> list[tuple[Field, Floats]]:
        """The fields that feed field `name`, each with its weights (target, source)."""
        return [(self[source], edge["weights"]) for source, edge in self.graph.pred[name].items()]

    def activation(self, name: str) -> Activation:
        """The activation that field `name` runs with under this schedule."""
        activation = self[name].activation
        if isinstance(self.schedule, Continuous):
            return activation.graded(self.schedule.gain)
        return activation

    def reach(self, name: str) -> Floats:
        """The largest magnitude that each net input of field `name` can take, (size,)."""
        parts = (np.abs(w).sum(axis=1) * source.full_scale for source, w in self.incoming(name))
        return sum(parts, np.abs(self[name].bias))

    def with_schedule(self, schedule: Schedule) -> "Network":
        """The same weights, recalled in another way."""
        return replace(self, schedule=schedule)

    def probed_at(self, name: str) -> "Network":
        """The network probed at field `name`. Probed at its output, it answers at its input."""
        return replace(self, input=name, output=self.input if name == self.output else self.output)
