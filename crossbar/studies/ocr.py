"""A character recogniser: several networks on the same glyphs, ideal beside circuit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Final

import numpy as np

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.errors import InputError, SimulationError, unknown
from crossbar.hardware.spec import Hardware
from crossbar.networks.damage import damage
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, joined
from crossbar.networks.rules.catalogue import CLASSIFIERS
from crossbar.networks.rules.parameters import parameters, parsed, spelled
from crossbar.studies.compare import compare
from crossbar.studies.comparison import Comparison
from crossbar.studies.measuring import measure_opamp
from crossbar.studies.recognition import PERTURBATIONS, Recognition, Trial

NETWORKS = ("olam", "backprop", "perceptron", "adaline", "lam")
COPIES = 4
"""Test copies of each glyph with each perturbation."""
VARIANTS: Final[Mapping[str, Mapping[str, object]]] = {
    "online": {},
    "momentum": {"momentum": 0.5},
    "smoothing": {"smoothing": 0.9},
    "batch": {"batch": 0},
    "delta-bar-delta": {"batch": 0, "delta_bar_delta": True, "decay": 0.0},
    "falling rate": {"decay": 0.05, "delta_bar_delta": False},
    "clipped loss": {"loss": "clipped"},
}
"""Variants of back-propagation by name, each as the parameters that it changes."""
MAX_GLYPHS = 20_000
MAX_VALUES = 100
_DEFAULT_SETTINGS: Final[Mapping[str, Mapping[str, object]]] = {
    "backprop": {"hidden": (48,), "rate": 0.1, "epochs": 200, "goal": 1e-3},
    "perceptron": {"shuffle": True, "epochs": 200},
    "adaline": {"shuffle": True, "epochs": 200},
}
_DEFAULT_SCAN: Final = {"backprop.rate": (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)}

_Jobs = dict[str, Callable[[], Trial]]
"""Trials that are yet to be run, by name."""


def ocr(
    training: Patterns,
    unseen: Patterns | None = None,
    hardware: Hardware | str = "realistic",
    *,
    networks: Sequence[str] | Mapping[str, Network] = NETWORKS,
    settings: Mapping[str, object] | None = None,
    vary: Mapping[str, Sequence[object]] | None = None,
    augment: int = 0,
    studies: bool = True,
    read: Patterns | None = None,
    engine: Engine | str = "native",
    seed: int = 0,
    progress: Progress = quiet,
) -> Recognition:
    """Train recognisers on labelled two-level glyphs, and test them and their circuits.

    Args:
        unseen: the same characters in shapes that are not trained on.
        networks: the rules to train; or networks by name, to test as they are.
        settings: learning parameters, such as `{"backprop.hidden": 20}`.
        vary: values of one such parameter to try; by default, of `backprop.rate`.
        augment: also train on this many copies of each glyph with each perturbation.
        studies: compare the variants of back-propagation, and the orders of presentation.
        read: glyphs for each network to name.

    Example:
        >>> glyphs = crossbar.alphabet("plain", "ABC")
        >>> result = crossbar.ocr(glyphs, hardware="ideal", networks=["olam"])
        >>> result.trials["olam"].accuracy("training")  # ideal, circuit
        (1.0, 1.0)
    """
    glyphs = _glyph_sets(training, unseen, seed)
    examples = _augmented(glyphs["training"], augment, seed)
    bench = _Bench(glyphs, measure_opamp(hardware), engine, seed, _by_rule(settings or {}))
    if isinstance(networks, Mapping):
        if settings or vary or augment:
            raise InputError("saved networks are not trained again, so they take no parameters")
        plan = _Plan({name: partial(bench.test, network) for name, network in networks.items()})
    else:
        plan = _training_plan(bench, networks, examples, vary, studies)
    if not plan.trials:
        raise InputError("name at least one network")
    trials, scan, orders, variants = _run(
        [plan.trials, plan.scan, plan.orders, plan.variants], progress
    )
    result = Recognition(glyphs, trials, variants, orders, plan.varied, scan, readings={})
    if read is None:
        return result
    readings = {name: bench.compare(network, read) for name, network in result.networks.items()}
    return replace(result, readings=readings)


@dataclass
class _Plan:
    """The trials to run, in the groups that a `Recognition` has."""

    trials: _Jobs
    variants: _Jobs = field(default_factory=dict)
    orders: _Jobs = field(default_factory=dict)
    varied: str = ""
    scan: _Jobs = field(default_factory=dict)


@dataclass(frozen=True)
class _Bench:
    """Trains networks, and tests them all on the same glyphs and hardware.

    Attributes:
        glyphs: the test sets by name.
        settings: the user's learning parameters, by rule.
    """

    glyphs: dict[str, Patterns]
    hardware: Hardware
    engine: Engine | str
    seed: int
    settings: dict[str, dict[str, Any]]
    _trained: dict[tuple[object, ...], Network] = field(default_factory=dict)

    def compare(self, network: Network, probes: Patterns) -> Comparison:
        """Compare on a chip whose ranges are set on the training glyphs, whatever the probes."""
        return compare(
            network,
            probes,
            self.hardware,
            engine=self.engine,
            calibration=self.glyphs["training"],
            seed=self.seed,
        )

    def test(self, network: Network) -> Trial:
        """Run the network and its circuit on every set of glyphs."""
        untrained = set(self.glyphs["training"].labels) - set(network.classes)
        if untrained:
            raise InputError(f"the network was not trained on the label {min(untrained)!r}")
        results = {name: self.compare(network, probes) for name, probes in self.glyphs.items()}
        return Trial(network, results)

    def train_and_test(self, rule_name: str, examples: Patterns) -> Trial:
        return self.test(self._train(rule_name, examples, {}))

    def attempt(self, rule_name: str, examples: Patterns, changes: Mapping[str, object]) -> Trial:
        """Train with some parameters changed, and test. Divergence is a finding, not an error."""
        try:
            network = self._train(rule_name, examples, changes)
        except SimulationError as error:
            return Trial(None, failure=str(error))
        return self.test(network)

    def _train(self, rule_name: str, examples: Patterns, changes: Mapping[str, object]) -> Network:
        rule = CLASSIFIERS[rule_name]
        accepted = parameters(rule)
        common = {"read_as": "classes", "seed": self.seed}
        chosen: dict[str, object] = {key: common[key] for key in common if key in accepted}
        chosen.update(_DEFAULT_SETTINGS.get(rule_name, {}))
        chosen.update(self.settings.get(rule_name, {}))
        chosen.update(changes)
        # One network can also be a variant, an order and a value of the scan. It is trained once.
        values = [chosen.get(key, parameter.default) for key, parameter in accepted.items()]
        identity = (rule_name, examples, *values)
        if identity not in self._trained:
            self._trained[identity] = rule(examples, **chosen)
        return self._trained[identity]


def _training_plan(
    bench: _Bench,
    networks: Sequence[str],
    examples: Patterns,
    vary: Mapping[str, Sequence[object]] | None,
    studies: bool,
) -> _Plan:
    """A trial for each rule in `networks`, and those of the studies and of the scan."""
    rule_names = [_rule_name(given) for given in networks]
    plan = _Plan({name: partial(bench.train_and_test, name, examples) for name in rule_names})
    rules_in_use = set(rule_names)
    if studies and "backprop" in rule_names:
        backprop = partial(bench.attempt, "backprop")
        plan.variants = {
            name: partial(backprop, examples, changes) for name, changes in VARIANTS.items()
        }
        grouped = examples.take(np.argsort(examples.labels, kind="stable").tolist())
        plan.orders = {
            "grouped": partial(backprop, grouped, {"shuffle": False, "batch": 1}),
            "shuffled": partial(backprop, examples, {"shuffle": True, "batch": 1}),
        }
        vary = vary or _DEFAULT_SCAN
    if vary:
        rule_name, key, values = _parse_scan(vary)
        rules_in_use.add(rule_name)
        plan.varied = f"{rule_name}.{key}"
        for value in values:
            plan.scan[spelled(value)] = partial(bench.attempt, rule_name, examples, {key: value})
    unused = set(bench.settings) - rules_in_use
    if unused:
        raise InputError(f"{min(unused)} has parameters, but is not among the networks")
    return plan


def _run(groups: Sequence[_Jobs], progress: Progress) -> list[dict[str, Trial]]:
    """Run the groups of jobs in order, and return the trials of each."""
    total = sum(map(len, groups))
    done = 0
    results = []
    for jobs in groups:
        trials = {}
        for name, job in jobs.items():
            progress(done, total)
            trials[name] = job()
            done += 1
        results.append(trials)
    return results


def _glyph_sets(training: Patterns, unseen: Patterns | None, seed: int) -> dict[str, Patterns]:
    """The test sets by name: the training glyphs, their perturbed copies, and the unseen ones."""
    for each in filter(None, (training, unseen)):
        if not isinstance(each, Patterns) or not each.labels:
            source = getattr(each, "source", "the glyphs")
            raise InputError(f"{source}: each glyph needs a label; head a column 'label'")
        if len(each) > MAX_GLYPHS:
            raise InputError(f"{each.source}: over {MAX_GLYPHS} glyphs; use 'train' and 'compare'")
    clean = training.as_bipolar()
    sets = {"training": clean, **_perturbed(clean, COPIES, seed)}
    if unseen is not None:
        untrained = set(unseen.labels) - set(clean.labels)
        if untrained:
            raise InputError(f"{unseen.source}: no training glyph has the label {min(untrained)!r}")
        sets["unseen"] = unseen.as_bipolar()
    return sets


def _augmented(glyphs: Patterns, copies: int, seed: int) -> Patterns:
    """The glyphs, followed by `copies` copies of each with each perturbation."""
    most = (MAX_GLYPHS // len(glyphs) - 1) // len(PERTURBATIONS)
    if not 0 <= copies <= most:
        raise InputError(
            f"augment must be from 0 to {max(most, 0)}, for {MAX_GLYPHS} glyphs in all"
        )
    if not copies:
        return glyphs
    # With the seed of the test sets, the networks would be trained on those very glyphs.
    return joined([glyphs, *_perturbed(glyphs, copies, seed + 1).values()])


def _perturbed(glyphs: Patterns, copies: int, seed: int) -> dict[str, Patterns]:
    """Damaged copies of the glyphs, by perturbation. Only pictures can be shifted."""
    one_pixel = 1 / glyphs.size
    return {
        name: damage(glyphs, max(share, one_pixel), kind=kind, copies=copies, seed=seed)
        for name, (kind, share) in PERTURBATIONS.items()
        if kind != "shift" or glyphs.picture
    }


def _rule_name(given: str) -> str:
    name = given.strip().lower()
    if name not in CLASSIFIERS:
        raise unknown("recogniser", given, CLASSIFIERS)
    return name


def _parse_setting(given: str, value: object) -> tuple[str, str, Any]:
    """The rule, the parameter and the typed value of a setting such as `backprop.rate`."""
    prefix, dot, parameter = given.partition(".")
    if not dot:
        raise InputError(f"{given}: name the network too, as in backprop.{given}")
    rule_name = _rule_name(prefix)
    [(key, typed)] = parsed(CLASSIFIERS[rule_name], {parameter: value}).items()
    return rule_name, key, typed


def _by_rule(settings: Mapping[str, object]) -> dict[str, dict[str, Any]]:
    """`{"backprop.rate": "0.1"}` as `{"backprop": {"rate": 0.1}}`."""
    by_rule: dict[str, dict[str, Any]] = {}
    for given, value in settings.items():
        rule_name, key, typed = _parse_setting(given, value)
        by_rule.setdefault(rule_name, {})[key] = typed
    return by_rule


def _parse_scan(vary: Mapping[str, Sequence[object]]) -> tuple[str, str, list[Any]]:
    """The rule, the parameter and the typed values of the one entry in `vary`."""
    (given, listed), *others = vary.items()
    if others or not 1 <= len(listed) <= MAX_VALUES:
        raise InputError(f"vary one learning parameter, over 1 to {MAX_VALUES} values")
    values = []
    for value in listed:
        rule_name, key, typed = _parse_setting(given, value)
        values.append(typed)
    return rule_name, key, values
