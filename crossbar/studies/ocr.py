"""A character recogniser: several networks on the same glyphs, ideal beside circuit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Final

import numpy as np

from crossbar.engines.base import Engine, Progress, quiet
from crossbar.errors import InputError, SimulationError, unknown
from crossbar.hardware.presets import as_hardware
from crossbar.hardware.spec import Hardware
from crossbar.learning.catalogue import CLASSIFIERS
from crossbar.learning.parameters import parameters, parsed, spelled
from crossbar.networks.damage import damage
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns, joined
from crossbar.studies.compare import Comparison, compare
from crossbar.studies.recognition import PERTURBATIONS, Recognition, Trial

NETWORKS = ("olam", "backprop", "perceptron", "adaline", "lam")
COPIES = 4
VARIANTS: Final[Mapping[str, Mapping[str, object]]] = {
    "online": {},
    "momentum": {"momentum": 0.5},
    "smoothing": {"smoothing": 0.9},
    "batch": {"batch": 0},
    "delta-bar-delta": {"batch": 0, "delta_bar_delta": True, "decay": 0.0},
    "falling rate": {"decay": 0.05, "delta_bar_delta": False},
    "clipped loss": {"loss": "clipped"},
}
MAX_GLYPHS, MAX_VALUES = 20_000, 100
_USUAL: Final[Mapping[str, Mapping[str, object]]] = {
    "backprop": {"hidden": (48,), "rate": 0.1, "epochs": 200, "goal": 1e-3},
    "perceptron": {"shuffle": True, "epochs": 200},
    "adaline": {"shuffle": True, "epochs": 200},
}
_USUAL_SCAN = "backprop.rate", (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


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
    """
    glyphs = _glyph_sets(training, unseen, seed)
    if not 0 <= augment <= (most := (MAX_GLYPHS // len(training) - 1) // len(PERTURBATIONS)):
        raise InputError(
            f"augment must be from 0 to {max(most, 0)}, for {MAX_GLYPHS} glyphs in all"
        )
    examples = glyphs["training"]
    if augment:
        examples = joined([examples, *_perturbed(examples, augment, seed + 1).values()])
    bench = _Bench(glyphs, as_hardware(hardware), engine, seed, _by_rule(settings or {}))
    jobs: dict[str, dict[str, Callable[[], Trial]]] = {"variants": {}, "orders": {}, "scan": {}}
    varied = ""
    if isinstance(networks, Mapping):
        if settings or vary or augment:
            raise InputError("saved networks are not trained again, so they take no parameters")
        jobs["trials"] = {name: partial(bench.test, each) for name, each in networks.items()}
    else:
        names = list(dict.fromkeys(map(_rule_name, networks)))
        jobs["trials"] = {name: partial(bench.train, name, examples) for name in names}
        attempt, studies = bench.attempt, studies and "backprop" in names
        if studies:
            jobs["variants"] = {
                name: partial(attempt, "backprop", examples, each)
                for name, each in VARIANTS.items()
            }
            grouped = examples.take(np.argsort(examples.labels, kind="stable").tolist())
            for name, given in (("grouped", grouped), ("shuffled", examples)):
                order = {"shuffle": name == "shuffled", "batch": 1}
                jobs["orders"][name] = partial(attempt, "backprop", given, order)
        if vary or studies:
            rule, key, values = _scan(vary or dict([_USUAL_SCAN]))
            varied = f"{rule}.{key}"
            jobs["scan"] = {spelled(v): partial(attempt, rule, examples, {key: v}) for v in values}
        if idle := set(bench.settings) - {*names, varied.partition(".")[0]}:
            raise InputError(f"{min(idle)} has parameters, but is not among the networks")
    if not jobs["trials"]:
        raise InputError("name at least one network")
    done: dict[str, dict[str, Trial]] = {group: {} for group in jobs}
    queue = [(group, *job) for group in reversed(jobs) for job in jobs[group].items()]
    for count, (group, name, job) in enumerate(queue):
        progress(count, len(queue))
        done[group][name] = job()
    result = Recognition(glyphs, varied=varied, readings={}, **done)
    if read is None:
        return result
    return replace(result, readings={k: bench.run(v, read) for k, v in result.networks.items()})


@dataclass(frozen=True)
class _Bench:
    glyphs: dict[str, Patterns]
    hardware: Hardware
    engine: Engine | str
    seed: int
    settings: dict[str, dict[str, Any]]
    _learnt: dict[tuple[object, ...], Network] = field(default_factory=dict)

    def run(self, network: Network, probes: Patterns) -> Comparison:
        """Every set meets the same chip, with its ranges set on the training glyphs."""
        chip: dict[str, Any] = {"calibration": self.glyphs["training"], "seed": self.seed}
        return compare(network, probes, self.hardware, engine=self.engine, **chip)

    def test(self, network: Network) -> Trial:
        if strange := set(self.glyphs["training"].labels) - set(network.classes):
            raise InputError(f"the network was not trained on the label {min(strange)!r}")
        return Trial(network, {name: self.run(network, each) for name, each in self.glyphs.items()})

    def train(self, name: str, examples: Patterns) -> Trial:
        return self.test(self._learn(name, examples, {}))

    def attempt(self, name: str, examples: Patterns, changes: Mapping[str, object]) -> Trial:
        """As `train`, but a rule that diverges is a finding of the study, not its end."""
        try:
            network = self._learn(name, examples, changes)
        except SimulationError as error:
            return Trial(None, failure=str(error))
        return self.test(network)

    def _learn(self, name: str, examples: Patterns, changes: Mapping[str, object]) -> Network:
        known = parameters(rule := CLASSIFIERS[name])
        fixed = {k: v for k, v in (("read_as", "classes"), ("seed", self.seed)) if k in known}
        chosen = {**fixed, **_USUAL.get(name, {}), **self.settings.get(name, {}), **changes}
        # The network itself is also a variant, an order and a value of the scan.
        key = name, examples, *(chosen.get(k, each.default) for k, each in known.items())
        if key not in self._learnt:
            self._learnt[key] = rule(examples, **chosen)
        return self._learnt[key]


def _glyph_sets(training: Patterns, unseen: Patterns | None, seed: int) -> dict[str, Patterns]:
    for each in filter(None, (training, unseen)):
        if not isinstance(each, Patterns) or not each.labels:
            source = getattr(each, "source", "the glyphs")
            raise InputError(f"{source}: each glyph needs a label; head a column 'label'")
        if len(each) > MAX_GLYPHS:
            raise InputError(f"{each.source}: over {MAX_GLYPHS} glyphs; use 'train' and 'compare'")
    clean = training.as_bipolar()
    sets = {"training": clean, **_perturbed(clean, COPIES, seed)}
    if unseen is not None:
        if strange := set(unseen.labels) - set(clean.labels):
            raise InputError(f"{unseen.source}: no training glyph has the label {min(strange)!r}")
        sets["unseen"] = unseen.as_bipolar()
    return sets


def _perturbed(glyphs: Patterns, copies: int, seed: int) -> dict[str, Patterns]:
    return {
        name: damage(glyphs, max(share, 1 / glyphs.size), kind=kind, copies=copies, seed=seed)
        for name, (kind, share) in PERTURBATIONS.items()
        if kind != "shift" or glyphs.picture
    }


def _rule_name(given: str) -> str:
    if (name := given.strip().lower()) not in CLASSIFIERS:
        raise unknown("recogniser", given, CLASSIFIERS)
    return name


def _by_rule(settings: Mapping[str, object]) -> dict[str, dict[str, Any]]:
    by_rule: dict[str, dict[str, Any]] = {}
    for given, value in settings.items():
        rule, dot, key = given.partition(".")
        if not dot:
            raise InputError(f"{given}: name the network too, as in backprop.{given}")
        by_rule.setdefault(rule := _rule_name(rule), {}).update(
            parsed(CLASSIFIERS[rule], {key: value})
        )
    return by_rule


def _scan(vary: Mapping[str, Sequence[object]]) -> tuple[str, str, list[Any]]:
    (given, listed), *others = vary.items()
    if others or not 1 <= len(listed) <= MAX_VALUES:
        raise InputError(f"vary one learning parameter, over 1 to {MAX_VALUES} values")
    values = []
    for value in listed:
        ((rule, setting),) = _by_rule({given: value}).items()
        ((key, typed),) = setting.items()
        values.append(typed)
    return rule, key, values
