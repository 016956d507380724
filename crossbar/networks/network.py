"""The one type that every model is: fields of neurons, weights between them, a schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx
import numpy as np

from crossbar.errors import InputError, unknown
from crossbar.networks.activations import LINEAR, Activation
from crossbar.networks.field import Field, spans_of
from crossbar.networks.links import ALL, Connection, Digital, Link
from crossbar.networks.schedule import OnePass, Schedule
from crossbar.numeric import Floats, Ints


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


@dataclass(frozen=True, eq=False, repr=False)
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
        digital: the steps between arrays, such as pooling. No connection feeds their targets.
        accelerator: by default it is mapped as an accelerator maps a deep network, and not as an
            all-analog circuit. The importers set this.

    Example:
        >>> fields = [crossbar.Field("x", 2), crossbar.Field("y", 1, external=0.5)]  # both linear
        >>> network = crossbar.Network(fields, [crossbar.Connection("x", "y", [[1, 2]])])
        >>> crossbar.recall(network, [[1, 1]]).outputs.tolist()
        [[3.5]]
    """

    fields: Sequence[Field]
    connections: Sequence[Connection]
    schedule: Schedule = field(default_factory=OnePass)
    input: str = ""
    output: str = ""
    labels: tuple[str, ...] = ()
    training: Training | None = None
    classes: tuple[str, ...] = ()
    digital: Sequence[Digital] = ()
    accelerator: bool = False

    def __post_init__(self) -> None:
        if not self.fields or not self.connections:
            raise InputError("a network needs at least one field and one connection")
        object.__setattr__(self, "fields", tuple(self.fields))
        object.__setattr__(self, "connections", tuple(self.connections))
        object.__setattr__(self, "digital", tuple(self.digital))
        object.__setattr__(self, "input", self[self.input or self.fields[0].name].name)
        object.__setattr__(self, "output", self[self.output or self.fields[-1].name].name)
        if len({each.name for each in self.fields}) != len(self.fields):
            raise InputError("two fields have the same name")
        self._check_topology()
        self._check_labels()
        self._check_links()

    def __repr__(self) -> str:
        rule = f"{self.training.rule}, " if self.training else ""
        return f"<Network: {rule}{self.size} neurons, {self.schedule.description}>"

    def _check_topology(self) -> None:
        reached = nx.descendants(self.graph, self.input) | {self.input}
        if stranded := [name for name in self.graph if name not in reached]:
            raise InputError(f"no connection leads from {self.input!r} to {stranded[0]!r}")
        if not self.schedule.is_loop and not nx.is_directed_acyclic_graph(self.graph):
            raise InputError("a network with feedback needs a Clocked or Continuous schedule")
        input_updates = self.graph.in_degree(self.input) > 0
        if not input_updates and self[self.input].bias.any():
            raise InputError(f"field {self.input!r} only holds the probe, so it takes no bias")
        if self.streams and input_updates:
            raise InputError("a stream needs an input field that no connection leads into")

    def _check_labels(self) -> None:
        counts = {len(each.memories) for each in self.fields if each.memories is not None}
        if counts and self.labels:
            counts.add(len(self.labels))
        if len(counts) > 1:
            raise InputError("the fields' memories and their labels differ in number")
        outputs = self[self.output].size
        if self.classes and len(self.classes) != max(outputs, 2):
            raise InputError(f"{len(self.classes)} classes do not fit {outputs} outputs")

    def _check_links(self) -> None:
        if self.is_deep and self.schedule.is_loop:
            raise InputError("convolutions and digital steps are for feedforward networks")
        for link in self.connections:
            if link.positions != self.positions(link.target):
                raise InputError(f"the connections to {link.target!r} differ in their positions")
        for step in self.digital:
            if self.incoming(step.target) or self[step.target].activation.two_level:
                raise InputError(
                    f"field {step.target!r} is digital, so it takes only digital steps, and a "
                    "graded activation"
                )

    def __getitem__(self, name: str) -> Field:
        for each in self.fields:
            if each.name == name:
                return each
        raise unknown("field", name, (each.name for each in self.fields))

    @property
    def links(self) -> tuple[Link, ...]:
        return (*self.connections, *self.digital)

    @property
    def is_deep(self) -> bool:
        """Whether it has convolutions or digital steps, and so runs one layer at a time."""
        return any(link.patches is not None for link in self.links)

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        """The frozen topology. A node has its `field`; an edge its `link`, and any `weights`."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from((each.name, {"field": each}) for each in self.fields)
        backward = (
            Connection(link.target, link.source, link.weights.T)
            for link in self.connections
            if link.bidirectional
        )
        for link in (*self.links, *backward):
            self._check_fit(link)
            if graph.has_edge(link.source, link.target):
                raise InputError(f"two connections lead from {link.source!r} to {link.target!r}")
            weights = {"weights": link.weights} if isinstance(link, Connection) else {}
            graph.add_edge(link.source, link.target, link=link, **weights)
        return nx.freeze(graph)

    def _check_fit(self, link: Link) -> None:
        targets = self[link.target].size
        sources = self[link.source].size
        ends = f"from {link.source!r} to {link.target!r}"
        if link.patches is not None and (
            link.patches.max() >= sources or targets % len(link.patches)
        ):
            raise InputError(f"the patches {ends} do not fit {sources} and {targets} neurons")
        if isinstance(link, Digital):
            if len(link.patches) != targets:
                raise InputError(f"the digital step {ends} needs {targets} patches")
            return
        if link.patches is None:
            meaning = "target size, source size"
            shape = (targets, sources)
        else:
            meaning = "channels, patch size"
            shape = (targets // link.positions, link.patches.shape[1])
        if link.weights.shape != shape:
            raise InputError(
                f"the weights {ends} have shape {link.weights.shape}; "
                f"they need ({meaning}) = {shape}"
            )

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
        return spans_of(self.fields)

    @cached_property
    def size(self) -> int:
        """The number of neurons in all fields."""
        return sum(each.size for each in self.fields)

    @property
    def streams(self) -> bool:
        """Whether a probe is a sequence of inputs."""
        return self.schedule.stream

    @property
    def restores_probe(self) -> bool:
        """Whether the probed field is part of the answer beside the output, as in a BAM."""
        return self.input != self.output and self[self.input] in self.updating

    @property
    def answer_fields(self) -> tuple[Field, ...]:
        """The fields that a recall is judged by: the output, then a probed field that updates."""
        names = (self.output, self.input) if self.restores_probe else (self.output,)
        return tuple(self[name] for name in names)

    @property
    def digital_steps(self) -> list[str]:
        """What stays digital, in words: each step and the field that it gives."""
        steps = []
        for name, what in self.digital_fields.items():
            activated = self[name].activation != LINEAR
            steps.append(f"{what} and activation ({name})" if activated else f"{what} ({name})")
        return steps

    @property
    def digital_fields(self) -> dict[str, str]:
        """The fields that digital steps give, each with what users call its steps."""
        names = {}
        for step in self.digital:
            names[step.target] = "concatenation" if step.target in names else step.name
        return names

    @cached_property
    def analog(self) -> tuple[Field, ...]:
        """The updating fields that weights feed, which a chip puts on arrays as a rule."""
        digital = {step.target for step in self.digital}
        return tuple(each for each in self.updating if each.name not in digital)

    @cached_property
    def links_into(self) -> Mapping[str, list[Link]]:
        """The links into each field; a two-way connection is turned towards it."""
        return {
            name: [edge["link"] for edge in edges.values()]
            for name, edges in self.graph.pred.items()
        }

    def incoming(self, name: str) -> list[tuple[Field, Floats]]:
        """The fields that feed field `name` through weights, each with those."""
        links = self.links_into[name]
        return [(self[each.source], each.weights) for each in links if isinstance(each, Connection)]

    def positions(self, name: str) -> int:
        """How many neurons of field `name` share each set of weights."""
        links = self.links_into[name]
        return max((each.positions for each in links if isinstance(each, Connection)), default=1)

    def by_field(self, states: Floats) -> dict[str, Floats]:
        """Views of whole-network states (probes, neurons), each (probes, size), by field."""
        return {name: states[:, span] for name, span in self.spans.items()}

    def net(self, name: str, states: Mapping[str, Floats], which: Ints | slice = ALL) -> Floats:
        """The exact net inputs of some neurons of field `name`, (probes, those neurons).

        Args:
            states: of the fields that feed it, each (probes, size) or (probes, *shape).
        """
        parts = (link.net(states[link.source], which) for link in self.links_into[name])
        return sum(parts, self[name].bias[which])

    def activation(self, name: str) -> Activation:
        """The activation that field `name` runs with under this schedule."""
        return self.schedule.activation(self[name].activation)

    def largest_net(self, name: str) -> Floats:
        """The largest magnitude that each net input of field `name` can take, (size,)."""
        parts = (link.largest_net(self[link.source].full_scale) for link in self.links_into[name])
        return sum(parts, np.abs(self[name].bias))

    def with_schedule(self, schedule: Schedule) -> "Network":
        """The same weights, recalled in another way."""
        return replace(self, schedule=schedule)

    def without_recoding(self) -> "Network":
        """The network, with an analog input that takes two-level probes as the numbers they are.

        An analog input remembers, as `Field.coding`, the two levels that it was trained on.
        If those were ±1, it takes a probe of 0 and 1 as one of −1 and 1.
        """
        return replace(self, fields=[replace(each, coding=None) for each in self.fields])

    def probed_at(self, name: str) -> "Network":
        """The network probed at field `name`. Probed at its output, it answers at its input."""
        output = self.input if name == self.output else self.output
        return replace(self, input=name, output=output)


def require_network(given: object) -> None:
    """Refuse anything else that a user has put in a network's place."""
    if not isinstance(given, Network):
        raise InputError(
            f"a {type(given).__name__} is not a network; make one with a rule, load_network, "
            "import_onnx or from_sklearn"
        )
