"""The networks that the page offers, their forms, and their training within its limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, NamedTuple

from pydantic import BaseModel, Field
from scipy.linalg import hadamard

from crossbar.errors import InputError, unknown
from crossbar.lab.examples import MAX_EXAMPLES, ExampleSet
from crossbar.lab.jobs import Job
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, PatternsLike
from crossbar.networks.rules.adaline import adaline
from crossbar.networks.rules.associators import lam, olam
from crossbar.networks.rules.backprop import backprop
from crossbar.networks.rules.catalogue import ON_CHIP
from crossbar.networks.rules.memories import bam, hopfield, little
from crossbar.networks.rules.parameters import Parameter, Rule, parameters, spelled
from crossbar.networks.rules.perceptron import perceptron
from crossbar.networks.rules.synapses import Substrate
from crossbar.numeric import Ints
from crossbar.report.methods import METHODS

_EPOCHS = 500
MAX_PRESENTATIONS = _EPOCHS * MAX_EXAMPLES
"""Epochs times examples."""
_MAX_SETTINGS: Final[Mapping[str, float]] = {"sweeps": 50, "duration": 100, "gain": 100}
_SMALLEST_NUMBER = 1e-9
_LARGEST_NUMBER = 1e6
_MAX_HIDDEN_NEURONS = 128
_MAX_HIDDEN_LAYERS = 3
_MAX_PAIRS = 63
"""Of a BAM, whose codes need a neuron more than there are pairs."""

_NOT_OFFERED = ("continuous", "step", "sign")
"""The continuous memories are methods of their own, and a step has no gradient to learn from."""
_OF_A_CLOCK = ("order", "sweeps")
_OF_NO_CLOCK = ("gain", "duration")
_ANSWER = Parameter(
    "answer",
    Literal["class", "picture"],
    "class",
    "What comes out: the example's label, or its picture, repaired. Examples without labels "
    "always give pictures.",
    ("class", "picture"),
)
_CONTINUOUS = (
    "The weights of the memory with a clock. Here each neuron is an amplifier with a smooth "
    "threshold and a capacitor, and all of them move at once until the circuit comes to rest."
)


@dataclass(frozen=True)
class OfferedRule:
    """A rule, as the page offers it.

    Attributes:
        defaults: the settings that it starts with here, where they are not the rule's own.
        hidden: the rule's parameters that its form leaves out.
        needs_labels: it can only classify.
        needs_classic: only the classic circuit can do it.
    """

    title: str
    rule: Rule
    defaults: Mapping[str, object] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    needs_labels: bool = False
    needs_classic: bool = False

    @property
    def is_continuous(self) -> bool:
        return self.defaults.get("order") == "continuous"

    @property
    def learns_on_chip(self) -> bool:
        return self.rule in ON_CHIP and not self.is_continuous

    @property
    def help(self) -> str:
        return _CONTINUOUS if self.is_continuous else METHODS[self.rule.__name__]

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those of its form."""
        shown = {"answer": _ANSWER} if "answer" in self.defaults else {}
        for name, parameter in parameters(self.rule).items():
            choices = tuple(each for each in parameter.choices if each not in _NOT_OFFERED)
            if name not in (*self.hidden, "read_as"):  # labels are always classes here
                shown[name] = replace(parameter, choices=choices)
        return shown


_PROJECTION = {"storage": "projection"}
_NO_CLOCK = _PROJECTION | {"order": "continuous"}
OFFERED: Final[Mapping[str, OfferedRule]] = {
    # In a fixed order, the algorithm's answer is the same beside every chip.
    "hopfield": OfferedRule(
        "Hopfield memory", hopfield, _PROJECTION | {"order": "sequential"}, _OF_NO_CLOCK
    ),
    "continuous-hopfield": OfferedRule(
        "Continuous Hopfield memory", hopfield, _NO_CLOCK, _OF_A_CLOCK
    ),
    "little": OfferedRule("Little memory", little, _PROJECTION),
    "bam": OfferedRule("Bidirectional memory (BAM)", bam, _PROJECTION, _OF_NO_CLOCK),
    "continuous-bam": OfferedRule(
        "Continuous BAM", bam, _NO_CLOCK, _OF_A_CLOCK, needs_classic=True
    ),
    "lam": OfferedRule("Linear associator (LAM)", lam, {"answer": "class"}),
    "olam": OfferedRule("Optimal linear associator (OLAM)", olam, {"answer": "class"}),
    "perceptron": OfferedRule("Perceptron", perceptron, {"epochs": _EPOCHS}, needs_labels=True),
    "adaline": OfferedRule("Adaline", adaline, {"epochs": _EPOCHS}, needs_labels=True),
    "backprop": OfferedRule(
        "Back-propagation", backprop, {"hidden": (8,), "epochs": _EPOCHS}, needs_labels=True
    ),
}


class Lesson(BaseModel):
    """All that a network is made from. The same lesson always gives the same network."""

    examples: ExampleSet
    method: str = Field(max_length=100)
    settings: dict[str, str] = {}


class RuleCall(NamedTuple):
    """A lesson as a call: `rule(*tables, **settings)`."""

    rule: Rule
    tables: tuple[PatternsLike, ...]
    settings: dict[str, Any]


class _Interruptible(Substrate):
    """Exact weights, whose training ends with the epoch in which its job is abandoned."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def record(self, done: int, error: float | None = None) -> None:
        self._job.check()


def method_of(lesson: Lesson) -> OfferedRule:
    if lesson.method not in OFFERED:
        raise unknown("method", lesson.method, OFFERED)
    return OFFERED[lesson.method]


def trained(lesson: Lesson, job: Job) -> Network:
    rule, tables, settings = call_for(lesson)
    if "epochs" in parameters(rule):
        settings["substrate"] = _Interruptible(job)
    network = rule(*tables, **settings)
    if network.schedule.is_loop and not any(link.weights.any() for link in network.connections):
        raise InputError(
            "these examples leave the memory with no weights, as there are too many for their "
            "pixels; use fewer examples, or a method that classifies, such as back-propagation"
        )
    return network


def call_for(lesson: Lesson) -> RuleCall:
    """Refuses settings that cannot be read, or that would keep the page waiting."""
    method = method_of(lesson)
    examples = lesson.examples.patterns()
    settings = {**method.defaults, **_parsed(method, lesson.settings)}
    _check_limits(settings, len(examples))
    has_classes = len(set(examples.labels)) > 1
    if method.needs_labels and not examples.labels:
        raise InputError(
            "this method learns to name its examples, and these have no labels; upload them with a "
            "column of labels, or choose a memory"
        )
    if settings.pop("answer", None) == "class" and has_classes:
        settings["read_as"] = "classes"
    tables = (examples, _partner_codes(examples)) if method.rule is bam else (examples,)
    return RuleCall(method.rule, tables, settings)


def _parsed(method: OfferedRule, typed: Mapping[str, str]) -> dict[str, Any]:
    known = method.parameters
    settings = {}
    for name, text in typed.items():
        if name not in known:
            raise unknown("parameter", name, known)
        parameter = known[name]
        value = parameter.parse(text)
        if parameter.choices and value is not None and value not in parameter.choices:
            raise unknown(name, text, map(spelled, parameter.choices))
        settings[name] = value
    return settings


def _partner_codes(examples: Patterns) -> Ints:
    """Orthogonal partners for a BAM's examples, which disturb each other least; one a row."""
    if len(examples) > _MAX_PAIRS:
        raise InputError(
            f"a BAM here holds up to {_MAX_PAIRS} examples, not {len(examples)}; use fewer, or a "
            "method that classifies, such as back-propagation"
        )
    next_power_of_two = 2 ** len(examples).bit_length()
    return hadamard(next_power_of_two)[1 : len(examples) + 1]  # row 0 is all ones


def _check_limits(settings: Mapping[str, Any], example_count: int) -> None:
    limits = {**_MAX_SETTINGS, "epochs": MAX_PRESENTATIONS // example_count}
    for name, value in settings.items():
        if name in limits and not 0 < value <= limits[name]:
            raise InputError(f"{name} must be above 0, and can be at most {limits[name]:,} here")
        is_number = isinstance(value, int | float) and value != 0
        if is_number and not _SMALLEST_NUMBER <= abs(value) <= _LARGEST_NUMBER:
            raise InputError(f"{name} must lie between a billionth and a million here")
    hidden = settings.get("hidden") or ()
    if len(hidden) > _MAX_HIDDEN_LAYERS or sum(hidden) > _MAX_HIDDEN_NEURONS:
        raise InputError(
            f"hidden can be at most {_MAX_HIDDEN_NEURONS} neurons "
            f"in {_MAX_HIDDEN_LAYERS} layers here"
        )


def forms() -> list[dict[str, Any]]:
    """For each method: its name, title and help, and the fields of its form."""
    found = []
    for name, method in OFFERED.items():
        fields = [
            {
                "name": key,
                "value": spelled(method.defaults.get(key, parameter.default)),
                "choices": _menu(parameter),
                "help": parameter.help,
            }
            for key, parameter in method.parameters.items()
        ]
        found.append({"name": name, "title": method.title, "help": method.help, "fields": fields})
    return found


def _menu(parameter: Parameter) -> list[str]:
    """The entries of a parameter's drop-down list; none if it is typed in."""
    entries = [spelled(choice) for choice in parameter.choices]
    if entries and parameter.default is None:
        entries.insert(0, spelled(None))
    return entries
