"""What the character recogniser measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np

from crossbar.networks.damage import Damage
from crossbar.networks.network import Network
from crossbar.networks.patterns import Patterns
from crossbar.studies.comparison import Comparison

PERTURBATIONS: Final[Mapping[str, tuple[Damage, float]]] = {
    "flipped": ("flip", 0.05),
    "erased": ("erase", 0.2),
    "shifted": ("shift", 0.0),
}
"""By the name of its set of glyphs: the kind of damage, and its share."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One network, tested on every set of glyphs.

    Attributes:
        network: None if its training diverged; then `failure` says how.
        results: the comparison of algorithm and circuit, by the name of the set.
    """

    network: Network | None
    results: dict[str, Comparison] = field(default_factory=dict)
    failure: str = ""

    def accuracy(self, glyphs: str) -> tuple[float, float]:
        """The ideal and the circuit's accuracy on the set named `glyphs`; NaN if there is none.

        The name `perturbed` stands for the mean over the flipped, erased and shifted sets.
        """
        names = PERTURBATIONS if glyphs == "perturbed" else [glyphs]
        pairs = [_accuracies(self.results[name]) for name in names if name in self.results]
        if not pairs:
            return np.nan, np.nan
        ideal, circuit = np.mean(pairs, axis=0)
        return float(ideal), float(circuit)

    @property
    def history(self) -> tuple[float, ...]:
        """The training error in each epoch."""
        if self.network and self.network.training:
            return self.network.training.history
        return ()

    def to_dict(self) -> dict[str, Any]:
        accuracy = {}
        for name in self.results:
            ideal, circuit = self.accuracy(name)
            accuracy[name] = {"ideal": ideal, "circuit": circuit}
        return {"accuracy": accuracy, "history": self.history, "failure": self.failure or None}


@dataclass(frozen=True, eq=False, repr=False)
class Recognition:
    """Everything that `ocr` measured. Trials are by name, or by the value of the varied key.

    Attributes:
        glyphs: the sets: training, flipped, erased, shifted and unseen, where there are such.
        trials: the networks that were asked for.
        variants, orders: of back-propagation, and of how its examples are presented.
        varied: the learning parameter that was varied, such as `backprop.rate`, or "".
        scan: a trial for each of its values.
        readings: each network on the user's own glyphs.
    """

    glyphs: dict[str, Patterns]
    trials: dict[str, Trial]
    variants: dict[str, Trial]
    orders: dict[str, Trial]
    varied: str
    scan: dict[str, Trial]
    readings: dict[str, Comparison]

    def __repr__(self) -> str:
        scores = (
            f"{name} {each.accuracy('perturbed')[1]:.1%}" for name, each in self.trials.items()
        )
        return f"<Recognition: of the perturbed glyphs, {', '.join(scores)}>"

    @property
    def networks(self) -> dict[str, Network]:
        return {name: trial.network for name, trial in self.trials.items() if trial.network}

    @property
    def best(self) -> str | None:
        """The value whose circuit reads most perturbed glyphs; on a tie, the quickest to train.

        The unseen glyphs have no say, so that they stay a fair test.
        """

        def merit(value: str) -> tuple[float, int]:
            trial = self.scan[value]
            _, circuit_accuracy = trial.accuracy("perturbed")
            return circuit_accuracy, -len(trial.history)

        trained = [value for value, trial in self.scan.items() if trial.network]
        return max(trained, key=merit, default=None)

    @property
    def example(self) -> Comparison:
        """One of the comparisons, for what they all share."""
        return next(iter(self.trials.values())).results["training"]

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar ocr --json` prints."""
        chip = self.example.chip
        read = {
            name: {
                "labels": reading.probes.labels,
                "ideal": reading.ideal.classes,
                "circuit": reading.circuit.classes,
            }
            for name, reading in self.readings.items()
        }
        return {
            "engine": self.example.circuit.engine,
            "glyphs": {name: len(each) for name, each in self.glyphs.items()},
            "networks": _as_dicts(self.trials),
            "variants": _as_dicts(self.variants),
            "orders": _as_dicts(self.orders),
            "scan": {"parameter": self.varied, "best": self.best, "values": _as_dicts(self.scan)},
            "read": read,
            "ranges": chip.ranges.to_dict(),
            "mapping": chip.mapping.to_dict(),
            "seed": chip.seed,
            "hardware": chip.hardware.to_dict(),
        }


def _accuracies(comparison: Comparison) -> list[float]:
    return [score.accuracy for _, _, score in comparison.sides if score]


def _as_dicts(trials: Mapping[str, Trial]) -> dict[str, dict[str, Any]]:
    return {name: trial.to_dict() for name, trial in trials.items()}
