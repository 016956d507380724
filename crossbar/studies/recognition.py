"""What the character recogniser measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np

from crossbar.networks.damage import Damage
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.studies.compare import Comparison

PERTURBATIONS: Final[Mapping[str, tuple[Damage, float]]] = {
    "flipped": ("flip", 0.05),
    "erased": ("erase", 0.2),
    "shifted": ("shift", 0.0),
}
"""By the name of its set of glyphs: the kind of damage, and its share."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One network on every set of glyphs. Without a network, `failure` says why."""

    network: Network | None
    results: dict[str, Comparison] = field(default_factory=dict)
    failure: str = ""

    def accuracy(self, glyphs: str) -> tuple[float, float]:
        """Ideal and circuit, on one set; or on `perturbed`, the mean of those sets. NaN if none."""
        names = PERTURBATIONS if glyphs == "perturbed" else [glyphs]
        runs = [self.results[name] for name in names if name in self.results]
        scores = [[score.accuracy for *_, score in run.sides if score] for run in runs]
        ideal, circuit = np.mean(scores, axis=0) if runs else (np.nan, np.nan)
        return float(ideal), float(circuit)

    @property
    def history(self) -> tuple[float, ...]:
        return self.network.training.history if self.network and self.network.training else ()

    def to_dict(self) -> dict[str, Any]:
        pairs = {name: self.accuracy(name) for name in self.results}
        accuracy = {name: {"ideal": a, "circuit": b} for name, (a, b) in pairs.items()}
        return {"accuracy": accuracy, "history": self.history, "failure": self.failure or None}


@dataclass(frozen=True, eq=False)
class Recognition:
    """Everything that `ocr` measured. Trials are by name, or by the value of the varied key.

    Attributes:
        glyphs: the sets: training, flipped, erased, shifted and unseen, where there are such.
        variants, orders: of back-propagation, and of how its examples are presented.
        readings: each network on the user's own glyphs.
    """

    glyphs: dict[str, Patterns]
    trials: dict[str, Trial]
    variants: dict[str, Trial]
    orders: dict[str, Trial]
    varied: str
    scan: dict[str, Trial]
    readings: dict[str, Comparison]

    @property
    def networks(self) -> dict[str, Network]:
        return {name: trial.network for name, trial in self.trials.items() if trial.network}

    @property
    def best(self) -> str | None:
        """The value whose circuit reads most perturbed glyphs; on a tie, the quickest to train.

        The unseen glyphs have no say, so that they stay a fair test.
        """
        trained = {value: trial for value, trial in self.scan.items() if trial.network}
        merit = {k: (v.accuracy("perturbed")[1], -len(v.history)) for k, v in trained.items()}
        return max(merit, key=merit.__getitem__, default=None)

    @property
    def example(self) -> Comparison:
        """One of the comparisons, for what they all share."""
        return next(iter(self.trials.values())).results["training"]

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar ocr --json` prints."""
        groups = {"networks": self.trials, "variants": self.variants, "orders": self.orders}
        read = {
            name: {"labels": run.probes.labels} | {side: t.classes for side, t, _ in run.sides}
            for name, run in self.readings.items()
        }
        values = {value: trial.to_dict() for value, trial in self.scan.items()}
        return {
            "engine": self.example.circuit.engine,
            "glyphs": {name: len(each) for name, each in self.glyphs.items()},
            **{key: {k: v.to_dict() for k, v in group.items()} for key, group in groups.items()},
            "scan": {"parameter": self.varied, "best": self.best, "values": values},
            "read": read,
            "ranges": self.example.chip.ranges.to_dict(),
            "seed": self.example.chip.seed,
            "hardware": self.example.chip.hardware.to_dict(),
        }
